"""What happened to each patient."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.follow_up import COMPETING, EVENT, FollowUp


@dataclass(frozen=True, eq=False)
class Outcome:
    """A binary outcome. `event` is 1 for the positive label, 0 for the other, and -1 if unknown."""

    event: Ints

    def __len__(self) -> int:
        return len(self.event)

    def at(self, horizon: float | None = None) -> tuple[Ints, Floats]:
        """Who is a case, and how much each row counts. A binary outcome has no use for a time."""
        return self.event, np.ones(len(self))

    def known(self) -> Bools | slice:
        """The rows that are known to be cases or controls."""
        return slice(None)

    def strata(self) -> Ints:
        """The classes that folds should share out evenly."""
        return self.event

    @property
    def can_teach(self) -> bool:
        """Whether a model could learn anything from these rows."""
        return bool(0 < self.event.sum() < len(self))

    def default_threshold(self) -> float:
        """The risk of a patient of whom nothing is known, which is the share of cases.

        A higher risk means that the markers speak for the outcome, however rare it is.
        """
        case, weight = self.at()
        return float(np.average(case, weights=weight))

    def for_estimator(self) -> NDArray:
        """The `y` that `fit` takes."""
        return self.event

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, **{name: values[rows] for name, values in self._by_row().items()})

    def joined(self, other: Self) -> Self:
        by_row = self._by_row().items()
        return replace(
            self, **{name: np.append(mine, getattr(other, name)) for name, mine in by_row}
        )

    def hidden(self) -> Self:
        """For rows that a model is to score."""
        blank: dict[str, Any] = {
            name: np.zeros_like(values) for name, values in self._by_row().items()
        }
        return replace(self, **blank | {"event": np.full(len(self), -1)})

    def _by_row(self) -> dict[str, Any]:
        return {name: values for name, values in vars(self).items() if np.ndim(values)}


@dataclass(frozen=True, eq=False)
class TimeToEvent(Outcome):
    """`event` says whether the event was seen at all. Risks are of the event by the `horizon`.

    Attributes:
        time: Of the event, of a competing event, or at which the row was censored.
        competing: Whether another event came first, and ruled this one out.
    """

    time: Floats
    competing: Bools
    horizon: float

    @property
    def codes(self) -> Ints:
        """0 for censored, 1 for the event and 2 for a competing one."""
        return self.event + COMPETING * self.competing

    @property
    def follow_up(self) -> FollowUp:
        return FollowUp(self.time, self.codes)

    def cases(self, horizon: float | None = None) -> Ints:
        return self.event * (self.time <= (horizon or self.horizon))

    def at(self, horizon: float | None = None) -> tuple[Ints, Floats]:
        """A row censored before then counts for nothing, and the others stand in for it."""
        return self.cases(horizon), self.follow_up.weights(horizon or self.horizon)

    def known(self) -> Bools:
        return self.follow_up.known(self.horizon)

    def strata(self) -> Ints:
        return self.codes

    @property
    def can_teach(self) -> bool:
        return bool(self.cases().any() and len(self) > 1)

    def for_estimator(self, cause: int = EVENT) -> NDArray:
        return np.column_stack([self.time, self.codes == cause])
