"""Whether each row is a case."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.outcome import Events


@dataclass(frozen=True, eq=False)
class Binary(Events):
    """`event` is 1 for the positive label."""

    family: ClassVar[str] = "binary"

    @classmethod
    def blank(cls, size: int, settings: Any) -> Self:
        return cls(np.full(size, -1))

    def at(self) -> tuple[Ints, Floats]:
        return self.event, np.ones(len(self))

    def known(self) -> slice:
        return slice(None)

    def known_controls(self) -> Bools:
        return self.event == 0

    def strata(self) -> Ints:
        return self.event

    @property
    def can_teach(self) -> bool:
        return bool(0 < self.event.sum() < len(self))

    def for_estimator(self) -> NDArray:
        return self.event


def binary_cohort(
    markers: Floats, outcome: Ints, site: Ints | None = None, arm: Ints | None = None
) -> Cohort:
    return Cohort.from_arrays(markers, Binary(np.asarray(outcome, np.int64)), site, arm)
