"""Net benefit and its gain over treating everyone, with 95% limits, for any family of risks."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.core.capability import Capability
from labshift.metrics.sample import Sample
from labshift.stats.estimate import Estimate, Z


class Thresholds(Capability):
    """What follows from cutting a family's risks into groups, and acting on the higher."""

    FILE, NAME = "scoring", "Net benefit"

    @abstractmethod
    def telling(self, sample: Any, prevalence: float | None) -> Sample:
        """The rows that can tell a net benefit, if any, in the order of the influences."""

    @abstractmethod
    def benefit(self, sample: Any, threshold: float) -> tuple[float, Floats]:
        """The net benefit, and influences whose squares sum to its variance."""

    @abstractmethod
    def curve(self, sample: Any, thresholds: Floats) -> Floats:
        """True positives a patient, less false ones weighted by the odds of each threshold."""

    @abstractmethod
    def estimates(
        self, sample: Any, thresholds: Floats, prevalence: float | None, inflation: float
    ) -> Floats:
        """As `benefit_estimates` gives them."""

    @abstractmethod
    def observed(self, site: Any, groups: Iterable[Bools]) -> list[Estimate]:
        """The risk that was seen in each group of rows."""


def benefit_estimates(
    sample: Sample, thresholds: Floats, prevalence: float | None = None, inflation: float = 1.0
) -> Floats:
    """By measure (net benefit, then its gain), by the fields of an `Estimate`, by threshold.

    `inflation` multiplies each variance.
    """
    return Thresholds.of(sample).estimates(sample, thresholds, prevalence, inflation)


def odds(risk: Floats) -> Floats:
    return risk / (1 - risk)


def timed_limits(values: Floats, errors: Floats, threshold: Floats | float, size: float) -> Floats:
    """The lower and upper limits of both measures, which are the first axis of the `values`.

    They are Wald's, widened so that they are Wilson's where no row is called, or every row.
    """
    price, unseen = threshold / (1 - threshold), Z**2 / (size + Z**2)
    worth = np.array([price, np.ones_like(price)])
    below, above = (np.hypot(Z * errors, unseen * side) for side in (worth, worth[::-1]))
    return np.array([values - below, values + above])
