"""Update the risks by a horizon from a new site's censored outcomes."""

import math
from dataclasses import dataclass

import numpy as np

from labshift.core.arrays import Floats
from labshift.metrics.recalibration import Recalibration
from labshift.outcomes.survival.metrics.estimates import calibration_slope, matching_shift
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.stats.estimate import Estimate
from labshift.stats.log_hazard import log_hazard, risk_from

_NUDGE = 1e-4


@dataclass(frozen=True)
class HazardRecalibration(Recalibration):
    """On the scale of log(−log(1 − risk)).

    Attributes:
        pivot: The old log hazard at which the slope's error does not matter.
        pivot_se: The SE of the new log hazard there.
    """

    pivot: float = 0.0
    pivot_se: float = 0.0

    def apply(self, risk: Floats) -> Floats:
        return self.moved(risk, 0.0)

    def moved(self, risk: Floats, errors: float) -> Floats:
        """The new risks, this many standard errors up."""
        old = log_hazard(risk)
        se = np.hypot(self.pivot_se, (old - self.pivot) * self.slope_se)
        return risk_from(self.intercept + self.slope * old + errors * se)


def fit_hazard_recalibration(sample: TimedSample, slope: bool = False) -> HazardRecalibration:
    """The sample's calibration slope if asked, and then its intercept. It needs both classes."""
    found = calibration_slope(sample) if slope else Estimate()
    if math.isnan(found.estimate):
        intercept, se = _intercept(sample, 1.0)
        return HazardRecalibration(intercept, 1.0, se, pivot_se=se)
    slope_se = found.se
    intercept, se = _intercept(sample, found.estimate)
    pivot = (intercept - _intercept(sample, found.estimate + _NUDGE)[0]) / _NUDGE
    intercept_se = math.hypot(se, pivot * slope_se)
    return HazardRecalibration(intercept, found.estimate, intercept_se, slope_se, pivot, se)


def _intercept(sample: TimedSample, slope: float) -> tuple[float, float]:
    return matching_shift(sample, slope * sample.log_hazards)[:2]
