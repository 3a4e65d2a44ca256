"""Unpenalised Cox regression on a few columns, and the baseline hazard of any score."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labshift.core.arrays import Floats, Ints
from labshift.stats.follow_up import CENSORED, COMPETING, EVENT, FollowUp, before
from labshift.stats.intervals import Intervals
from labshift.stats.logistic import pseudo_inverse
from labshift.stats.newton import StratifiedFit, maximise, within


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Events, each with the rows that were at risk of it.

    Attributes:
        efron: Tied events leave the risk set a share at a time, where Breslow's all stay.
        lingering: A row with a competing event stays at risk, as in Fine and Gray's model.
            It does not go with late entry.
        starts: With strata, the place in the follow-up's times at which each begins.
    """

    follow_up: FollowUp
    efron: bool = True
    lingering: bool = False
    starts: tuple[int, ...] = field(default=(0,), kw_only=True)

    @classmethod
    def stratified(
        cls, follow_up: FollowUp, strata: Ints, efron: bool = True, lingering: bool = False
    ) -> Self:
        """The strata's times are laid end to end, so that many cost little more than one."""
        span = len(follow_up.times)
        laid = replace(follow_up, time=(strata * span + follow_up.place).astype(np.float64))
        if follow_up.entry is not None:
            laid = replace(laid, entry=strata * span + follow_up.entered - 0.5)
        starts = tuple(laid.times.searchsorted(np.unique(strata) * span).tolist())
        return cls(laid, efron, lingering, starts=starts)

    @cached_property
    def events(self) -> Ints:
        """Their rows, in order of time."""
        rows = np.flatnonzero((self.follow_up.event == EVENT) & (self.follow_up.mass > 0))
        return rows[self.follow_up.place[rows].argsort(kind="stable")]

    @cached_property
    def _place(self) -> Ints:
        return self.follow_up.place[self.events]

    @cached_property
    def _ties(self) -> Ints:
        """For each event, how many share its time."""
        return np.bincount(self._place)[self._place]

    @cached_property
    def _counted(self) -> Floats:
        """Tied events each count by their mean weight, as in R's coxph."""
        return self.follow_up.counts[EVENT, self._place] / self._ties

    @cached_property
    def _gone(self) -> Floats:
        """For each event, the share of its tied events that have left the risk set."""
        turn = np.arange(len(self._place)) - self._place.searchsorted(self._place)
        return self.efron * turn / self._ties

    @cached_property
    def _fading(self) -> tuple[Floats, Floats]:
        """A lingering row's weight at a time is the first at that time, times its own second."""
        follow_up = self.follow_up
        at_risk = self._running(follow_up.counts.sum(axis=0).astype(np.float64), -1)
        followed = before(self._running(1 - follow_up.counts[CENSORED] / at_risk, 1, np.multiply))
        followed[list(self.starts)] = 1
        return followed, (follow_up.event == COMPETING) / followed[follow_up.place]

    @cached_property
    def _intervals(self) -> Intervals | None:
        """With late entry, the times at which each row is at risk."""
        follow_up = self.follow_up
        if follow_up.entry is None:
            return None
        return Intervals.of(follow_up.entered, follow_up.place + 1, len(follow_up.times))

    def sums(self, values: Floats) -> Floats:
        """For each event, the weighted sum over its risk set of each column."""
        values = values * self.follow_up.mass[:, None]
        late = self._intervals
        at_risk = late.covering(values) if late else self._running(self._by_time(values), -1)
        if self.lingering:
            followed, stays = self._fading
            left = self._by_time(values * stays[:, None])
            at_risk = at_risk + followed[:, None] * (self._running(left) - left)
        tied = self._by_time(values[self.events], self.events)
        return at_risk[self._place] - self._gone[:, None] * tied[self._place]

    def exposure(self, jumps: Floats) -> Floats:
        """For each row, the sum of a value of each event over the risk sets that hold the row."""
        place, size, jumps = self.follow_up.place, len(self.follow_up.times), jumps * self._counted
        by_time = np.bincount(self._place, jumps, size)
        missed = np.bincount(self._place, jumps * self._gone, size)
        late = self._intervals
        total = late.covered(by_time.astype(np.float64)) if late else self._running(by_time)[place]
        total = total - missed[place] * (self.follow_up.event == EVENT)
        if not self.lingering:
            return total
        followed, stays = self._fading
        faded = followed * by_time
        return total + stays * (self._running(faded, -1) - faded)[place]

    def baseline(self, score: Floats) -> Floats:
        """The cumulative hazard at a score of 0, at each of the follow-up's times."""
        top = score.max()
        jumps = self._counted * np.exp(-top) / self.sums(np.exp(score - top)[:, None])[:, 0]
        return self._running(np.bincount(self._place, jumps, len(self.follow_up.times)))

    def likelihood(
        self, design: Floats, score: Floats, by: Floats | None = None
    ) -> tuple[float, Floats, Floats]:
        """The log partial likelihood, each row's share of its slope, and its information.

        In the last two, each event may count `by` a function of its time.
        """
        by = np.ones(len(self.events)) if by is None else by
        score = np.maximum(score - score.max(), -600)
        hazard = np.exp(score)
        sums = self.sums(np.column_stack([hazard, hazard[:, None] * design]))
        total, means = sums[:, 0], sums[:, 1:] / sums[:, :1]
        expected = hazard * self.exposure(by / total)
        drawn = np.reshape([self.exposure(by * m / total) for m in means.T], design.shape[::-1]).T
        slopes = hazard[:, None] * drawn - expected[:, None] * design
        tied = self._by_time(means / self._ties[:, None], self.events)
        slopes[self.events] += by[:, None] * (design[self.events] - tied[self._place])
        mass, counted = self.follow_up.mass, self._counted
        information = (design.T * (mass * expected)) @ design - (means.T * counted * by) @ means
        value = (mass * score)[self.events].sum() - counted @ np.log(total)
        return float(value), mass[:, None] * slopes, information

    def trend(self, design: Floats, score: Floats, time: Floats) -> tuple[Floats, Floats]:
        """For Grambsch and Therneau's test that no coefficient changes linearly with `time`.

        Gives each row's share of the efficient score, and the score's variance under the model.
        """
        at = time[self.events] - time[self.events].mean()
        (_, own, first), (_, timed, mixed), (*_, second) = (
            self.likelihood(design, score, at**power) for power in range(3)
        )
        explained = pseudo_inverse(first) @ mixed
        return timed - own @ explained, second - mixed @ explained

    def _running(self, values: NDArray, step: int = 1, by: np.ufunc = np.add) -> Floats:
        """Accumulated over the times of each stratum, forward or with a `step` of −1 backward."""
        found = np.empty(values.shape)
        for start, end in pairwise((*self.starts, len(values))):
            by.accumulate(values[start:end][::step], out=found[start:end][::step])
        return found

    def _by_time(self, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """The values of these rows, summed at each of the follow-up's times."""
        place, size = self.follow_up.place[rows], len(self.follow_up.times)
        sums = [np.bincount(place, column, size) for column in values.T]
        return np.reshape(sums, (-1, size)).T.astype(np.float64, "C")


def fit_cox(
    design: Floats,
    follow_up: FollowUp,
    strata: Ints | None = None,
    ridge: ArrayLike = 0.0,
    **kind: bool,
) -> StratifiedFit:
    """Maximum partial likelihood by Newton's method. `kind` holds the options of `RiskSets`.

    `ridge` is the precision of a normal prior centred on 0, for every coefficient or for each.
    """
    codes = np.zeros(len(design), np.int64) if strata is None else strata
    sets = RiskSets.stratified(follow_up, codes, **kind)
    telling = np.isin(codes, codes[follow_up.event == EVENT])
    return maximise(sets.likelihood, within(design, codes) * telling[:, None], ridge)
