"""Who is still followed at each time, and the curves that come from that alone.

At equal times, events come before censorings: a row censored at u is at risk at u, and is known to
have had no event by u.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from labshift.core.arrays import Bools, Floats, Ints

CENSORED, EVENT, COMPETING = 0, 1, 2


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Rows with their times and event codes. Curves have a value for each of the `times`.

    With a `weight` for each row, counts are sums of weights, and curves are the population's.
    With an `entry`, a row is at risk only after it: in (entry, time]. That holds for hazards and
    what is made of them, and not for censoring weights or influences, which need time less entry.
    """

    time: Floats
    event: Ints
    weight: Floats | None = None
    entry: Floats | None = None

    @cached_property
    def mass(self) -> Floats:
        """The weights, which are 1 if there are none."""
        return np.ones(len(self.time)) if self.weight is None else self.weight

    @cached_property
    def _distinct(self) -> tuple[Floats, Ints]:
        return np.unique(self.time, return_inverse=True)

    @property
    def times(self) -> Floats:
        return self._distinct[0]

    @property
    def place(self) -> Ints:
        """Each row's position in `times`."""
        return self._distinct[1]

    @cached_property
    def entered(self) -> Ints:
        """Each row's first position in `times` at which it is at risk."""
        if self.entry is None:
            return np.zeros(len(self.time), np.int64)
        return self.times.searchsorted(self.entry, "right")

    @cached_property
    def counts(self) -> NDArray:
        """Rows by event code and time."""
        cells = np.bincount(3 * self.place + self.event, self.weight, 3 * len(self.times))
        return cells.reshape(-1, 3).T

    @cached_property
    def at_risk(self) -> NDArray:
        leaving = self.counts.sum(axis=0)
        if self.entry is None:
            return leaving[::-1].cumsum()[::-1]
        entering = np.bincount(self.entered, self.weight, len(self.times))
        return np.maximum((entering - leaving).cumsum(), 0) + leaving

    @cached_property
    def hazard(self) -> Floats:
        """Of an event of any cause."""
        return self.counts[EVENT:].sum(axis=0) / np.maximum(self.at_risk, 1e-300)

    @cached_property
    def incidence(self) -> Floats:
        """Aalen and Johansen's risk of the event, which with one cause is Kaplan-Meier's."""
        return (before(np.cumprod(1 - self.hazard)) * self.counts[EVENT] / self.at_risk).cumsum()

    @cached_property
    def uncensored(self) -> Floats:
        """The chance of not having been censored."""
        exposed = self.at_risk - self.counts[EVENT:].sum(axis=0)
        return np.cumprod(1 - self.counts[CENSORED] / np.maximum(exposed, 1e-300))

    def at(self, curve: Floats, time: float | Floats, start: float) -> Floats:
        """A curve's value at any time. Before the first it is `start`."""
        return np.append(start, curve)[self.times.searchsorted(time, "right")]

    def accrued(self, cumulative: Floats) -> Floats:
        """How much a cumulative hazard rises while each row is at risk."""
        return cumulative[self.place] - np.append(0, cumulative)[self.entered]

    def take(self, rows: Ints | Bools) -> "FollowUp":
        weight, entry = (None if v is None else v[rows] for v in (self.weight, self.entry))
        return FollowUp(self.time[rows], self.event[rows], weight, entry)

    def known(self, horizon: float) -> Bools:
        """The rows that were not censored before then."""
        return (self.time >= horizon) | (self.event != CENSORED)

    def followed(self, horizon: float) -> Bools:
        """The rows that were seen to be free of every event then."""
        return np.where(self.event == CENSORED, self.time >= horizon, self.time > horizon)

    def reaches(self, horizon: float) -> bool:
        """Whether the risk by then can be told: someone is followed to it, or all have events.

        A last row that happens to have the event is not enough, though it takes the curve to 1.
        """
        return bool(self.followed(horizon).any() or self.event.all())

    def of_cause(self, cause: int) -> "FollowUp":
        """With that cause as the event, and any other as censored."""
        return replace(self, event=(self.event == cause).astype(np.int64))

    def weights(self, horizon: float) -> Floats:
        """How many rows each stands for at the horizon: 0 for one that was censored before it."""
        place = np.minimum(self.place, self.times.searchsorted(horizon))
        return self.mass * self.known(horizon) / before(self.uncensored)[place]

    def risk(self, horizon: float) -> tuple[float, Floats]:
        """The risk of the event by the horizon, and each row's influence on it.

        With one cause, the pulls' squares sum to Greenwood's variance.
        """
        risk, within = float(self.at(self.incidence, horizon, 0)), self.times <= horizon
        own_cause = within * before(np.cumprod(1 - self.hazard)) / self.at_risk
        later = (risk - self.incidence) / np.maximum(1 - self.hazard, 1e-300)
        any_cause = np.where(within & (self.hazard < 1), later, 0) / self.at_risk
        expected = own_cause * self.counts[EVENT] / self.at_risk - any_cause * self.hazard
        seen = own_cause[self.place] * (self.event == EVENT)
        seen -= any_cause[self.place] * (self.event != CENSORED)
        return risk, self.mass * (seen - expected.cumsum()[self.place])

    def with_estimated_weights(self, influence: Floats, horizon: float) -> Floats:
        """Each row's influence on a weighted statistic, once the weights count as estimated too."""
        later = influence.sum() - np.bincount(self.place, influence).cumsum()
        share = (self.times < horizon) * later / self.at_risk
        expected = (share * self.counts[CENSORED] / self.at_risk).cumsum()
        own = share[self.place] * (self.event == CENSORED) - expected[self.place]
        return influence + self.mass * own


def before(curve: NDArray) -> Floats:
    """A falling curve's value just before each of its times."""
    return np.append(1.0, curve[:-1])
