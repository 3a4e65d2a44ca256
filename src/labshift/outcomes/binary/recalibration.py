"""Update risks on the scale of the log odds."""

from typing import Self

import numpy as np
from scipy.special import expit

from labshift.core.arrays import Bools, Floats
from labshift.metrics.calibration import varies
from labshift.metrics.recalibration import Recalibration
from labshift.metrics.sample import Sample, safe_logit
from labshift.stats.logistic import fit_logistic

# Wide normal priors centred on 'no change'. They keep the update finite when the samples hold
# one class or are separated, and count for less than one sample otherwise.
OFFSET_PRIOR_SD = 2.5
SLOPE_PRIOR_SD = 1.0

_RIDGE = np.array([OFFSET_PRIOR_SD**-2, SLOPE_PRIOR_SD**-2])


class LogisticRecalibration(Recalibration):
    def apply(self, risk: Floats) -> Floats:
        return expit(self.intercept + self.slope * safe_logit(risk))

    @classmethod
    def fit(cls, sample: Sample, slope: bool = False) -> Self:
        """Always finite. The slope stays 1 with one class or equal risks."""
        if not len(sample):
            return cls()
        outcome, logits, weights = sample.outcome, sample.logits, sample.weights
        ones = np.ones((len(logits), 1))
        if not (slope and sample.has_both_classes and varies(logits)):
            fit = fit_logistic(ones, outcome, logits, weights, _RIDGE[0])
            return cls(float(fit.coef[0]), 1.0, float(np.sqrt(fit.covariance[0, 0])))
        fit = fit_logistic(np.column_stack([ones, logits]), outcome, logits, weights, _RIDGE)
        intercept_se, slope_se = np.sqrt(np.diag(fit.covariance)).tolist()
        return cls(float(fit.coef[0]), 1 + float(fit.coef[1]), intercept_se, slope_se)

    @classmethod
    def after_offset(cls, site: Sample, local: Bools) -> Floats:
        return site.logits + cls.fit(site.take(local)).intercept

    @classmethod
    def revised(
        cls, known: Sample, everyone: Sample, held: Bools, columns: Floats, ridge: Floats
    ) -> Floats:
        logits, ridge = everyone.logits, np.append(_RIDGE, ridge)
        columns = np.column_stack([np.ones(len(logits)), logits, columns])
        fit = fit_logistic(columns[~held], known.outcome, logits[~held], known.weights, ridge)
        return expit(logits[held] + columns[held] @ fit.coef)
