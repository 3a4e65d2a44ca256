"""Update the risks by a horizon from a new site's censored outcomes."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.metrics.recalibration import Recalibration
from labshift.outcomes.survival.metrics.estimates import calibration_slope, matching_shift
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.stats.cox import fit_cox
from labshift.stats.estimate import Estimate
from labshift.stats.log_hazard import log_hazard, log_odds_from, risk_from

_NUDGE = 1e-4


@dataclass(frozen=True)
class HazardRecalibration(Recalibration):
    """On the scale of log(−log(1 − risk)).

    Attributes:
        pivot: The old log hazard at which the slope's error does not matter.
        pivot_se: The SE of the new log hazard there.
    """

    REFITS = ("Any refit of every coefficient was a Cox model.",)

    pivot: float = 0.0
    pivot_se: float = 0.0

    def apply(self, risk: Floats) -> Floats:
        return self.moved(risk, 0.0)

    def moved(self, risk: Floats, errors: float) -> Floats:
        """The new risks, this many standard errors up."""
        old = log_hazard(risk)
        se = np.hypot(self.pivot_se, (old - self.pivot) * self.slope_se)
        return risk_from(self.intercept + self.slope * old + errors * se)

    @classmethod
    def fit(cls, sample: TimedSample, slope: bool = False) -> Self:
        """The calibration slope if asked, and then the intercept. It needs both classes."""

        def shift(slope: float) -> tuple[float, float]:
            return matching_shift(sample, slope * sample.log_hazards)[:2]

        found = calibration_slope(sample) if slope else Estimate()
        if math.isnan(found.estimate):
            intercept, se = shift(1.0)
            return cls(intercept, 1.0, se, pivot_se=se)
        intercept, se = shift(found.estimate)
        pivot = (intercept - shift(found.estimate + _NUDGE)[0]) / _NUDGE
        return cls(intercept, found.estimate, math.hypot(se, pivot * found.se), found.se, pivot, se)

    @classmethod
    def after_offset(cls, site: TimedSample, local: Bools) -> Floats:
        """Rows that lack a class change nothing."""
        if not (known := site.take(local)).has_both_classes:
            return site.logits
        offset = matching_shift(known, site.log_hazards[local]).estimate
        return log_odds_from(np.minimum(site.log_hazards + offset, 3.5))

    @classmethod
    def revised(
        cls, known: TimedSample, everyone: TimedSample, held: Bools, columns: Floats, ridge: Floats
    ) -> Floats:
        columns = np.column_stack([everyone.log_hazards, columns])
        fit = fit_cox(columns[~held], known.cut, None, np.append(0.01, ridge), **known.cox_kind)
        score = columns @ fit.coef
        risk = risk_from(score - score[~held].max() + 2)
        return cls.fit(replace(known, risk=risk[~held])).apply(risk[held])
