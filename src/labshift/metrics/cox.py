"""Unpenalised Cox regression on a few columns, and the baseline hazard of any score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from labshift.core.arrays import Floats, Ints
from labshift.core.follow_up import CENSORED, COMPETING, EVENT, FollowUp, before
from labshift.metrics.newton import StratifiedFit, maximise, within


@dataclass(frozen=True, eq=False)
class RiskSets:
    """One stratum's events, each with the rows that were at risk of it.

    Attributes:
        efron: Tied events leave the risk set a share at a time, where Breslow's all stay.
        lingering: A row with a competing event stays at risk, as in Fine and Gray's model.
    """

    follow_up: FollowUp
    efron: bool = True
    lingering: bool = False

    @cached_property
    def events(self) -> Ints:
        """Their rows, in order of time."""
        rows = np.flatnonzero(self.follow_up.event == EVENT)
        return rows[self.follow_up.place[rows].argsort(kind="stable")]

    @cached_property
    def _place(self) -> Ints:
        return self.follow_up.place[self.events]

    @cached_property
    def _gone(self) -> Floats:
        """For each event, the share of its tied events that have left the risk set."""
        turn = np.arange(len(self._place)) - self._place.searchsorted(self._place)
        return self.efron * turn / self.follow_up.counts[EVENT, self._place]

    @cached_property
    def _fading(self) -> tuple[Floats, Floats]:
        """A lingering row's weight at a time is the first at that time, times its own second."""
        follow_up = self.follow_up
        followed = before(np.cumprod(1 - follow_up.counts[CENSORED] / follow_up.at_risk))
        return followed, (follow_up.event == COMPETING) / followed[follow_up.place]

    def sums(self, values: Floats) -> Floats:
        """For each event, the sum over its risk set of each column."""
        at_risk = self._by_time(values)[::-1].cumsum(axis=0)[::-1]
        if self.lingering:
            followed, stays = self._fading
            left = self._by_time(values * stays[:, None])
            at_risk = at_risk + followed[:, None] * (left.cumsum(axis=0) - left)
        tied = self._by_time(values * (self.follow_up.event == EVENT)[:, None])
        return at_risk[self._place] - self._gone[:, None] * tied[self._place]

    def exposure(self, jumps: Floats) -> Floats:
        """For each row, the sum of a value of each event over the risk sets that hold the row."""
        place, size = self.follow_up.place, len(self.follow_up.times)
        by_time = np.bincount(self._place, jumps, size)
        missed = np.bincount(self._place, jumps * self._gone, size)
        total = by_time.cumsum()[place] - missed[place] * (self.follow_up.event == EVENT)
        if not self.lingering:
            return total
        followed, stays = self._fading
        faded = (followed * by_time).cumsum()
        return total + stays * (faded[-1] - faded[place])

    def baseline(self, score: Floats) -> Floats:
        """The cumulative hazard at a score of 0, at each of the follow-up's times."""
        top = score.max()
        jumps = np.exp(-top) / self.sums(np.exp(score - top)[:, None])[:, 0]
        return np.bincount(self._place, jumps, len(self.follow_up.times)).cumsum()

    def likelihood(self, design: Floats, score: Floats) -> tuple[float, Floats, Floats]:
        """The log partial likelihood, each row's share of its slope, and its information."""
        score = np.maximum(score - score.max(), -600)
        hazard = np.exp(score)
        sums = self.sums(np.column_stack([hazard, hazard[:, None] * design]))
        total, means = sums[:, 0], sums[:, 1:] / sums[:, :1]
        expected = hazard * self.exposure(1 / total)
        drawn = np.column_stack([self.exposure(mean / total) for mean in means.T])
        slopes = hazard[:, None] * drawn - expected[:, None] * design
        tied = np.zeros((len(self.follow_up.times), design.shape[1]))
        np.add.at(tied, self._place, means / self.follow_up.counts[EVENT, self._place, None])
        slopes[self.events] += design[self.events] - tied[self._place]
        information = (design.T * expected) @ design - means.T @ means
        return float(score[self.events].sum() - np.log(total).sum()), slopes, information

    def _by_time(self, values: Floats) -> Floats:
        sums = np.zeros((len(self.follow_up.times), values.shape[1]))
        np.add.at(sums, self.follow_up.place, values)
        return sums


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
    members = [np.flatnonzero(codes == code) for code in np.unique(codes[follow_up.event == EVENT])]
    sets = [RiskSets(FollowUp(follow_up.time[m], follow_up.event[m]), **kind) for m in members]

    def likelihood(columns: Floats, score: Floats) -> tuple[float, Floats, Floats]:
        value, slopes, information = 0.0, 0 * columns, np.zeros((columns.shape[1],) * 2)
        for rows, stratum in zip(members, sets, strict=True):
            part, slopes[rows], curvature = stratum.likelihood(columns[rows], score[rows])
            value, information = value + part, information + curvature
        return value, slopes, information

    telling = np.isin(codes, codes[follow_up.event == EVENT])
    return maximise(likelihood, within(design, codes) * telling[:, None], ridge)
