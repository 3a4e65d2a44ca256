"""Update a model's risks from a few labelled samples at a new site."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from labshift.core.arrays import Floats, Ints
from labshift.metrics.calibration import varies
from labshift.metrics.sample import Sample, safe_logit
from labshift.stats.logistic import fit_logistic

# Wide normal priors centred on 'no change'. They keep the update finite when the samples hold
# one class or are separated, and count for less than one sample otherwise.
OFFSET_PRIOR_SD = 2.5
SLOPE_PRIOR_SD = 1.0


@dataclass(frozen=True)
class Recalibration:
    """New log odds = intercept + slope × old log odds. The slope's SE is 0 when it is fixed."""

    intercept: float = 0.0
    slope: float = 1.0
    intercept_se: float = 0.0
    slope_se: float = 0.0

    def apply(self, risk: Floats) -> Floats:
        return expit(self.intercept + self.slope * safe_logit(risk))


def fit_recalibration(sample: Sample, slope: bool = False) -> Recalibration:
    """A local offset or, if asked, an intercept and a slope; always finite.

    The slope stays 1 where the samples cannot inform it: with one class or equal risks.
    """
    if not len(sample):
        return Recalibration()
    outcome, logits, weights = sample.outcome, sample.logits, sample.weights
    ones = np.ones((len(logits), 1))
    if not (slope and sample.has_both_classes and varies(logits)):
        fit = fit_logistic(ones, outcome, logits, weights, OFFSET_PRIOR_SD**-2)
        return Recalibration(float(fit.coef[0]), 1.0, float(np.sqrt(fit.covariance[0, 0])))
    ridge = [OFFSET_PRIOR_SD**-2, SLOPE_PRIOR_SD**-2]
    fit = fit_logistic(np.column_stack([ones, logits]), outcome, logits, weights, ridge)
    intercept_se, slope_se = np.sqrt(np.diag(fit.covariance)).tolist()
    return Recalibration(float(fit.coef[0]), 1 + float(fit.coef[1]), intercept_se, slope_se)


def cross_fitted_offsets(sample: Sample, fold: Ints) -> Floats:
    """For each row, the local offset fitted to the rows of the other folds."""
    offsets = np.zeros(len(sample))
    for number in np.unique(fold):
        held = fold == number
        offsets[held] = fit_recalibration(sample.take(~held)).intercept
    return offsets
