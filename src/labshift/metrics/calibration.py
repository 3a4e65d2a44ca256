"""Whether risks are too high or too low, and too extreme or too timid."""

import math

import numpy as np
from scipy.special import expit

from labshift.core.arrays import Floats, Ints
from labshift.metrics.sample import Sample
from labshift.stats.estimate import Estimate, Z, wald
from labshift.stats.logistic import fit_firth, fit_logistic, softplus


def log_losses(outcome: Ints, logits: Floats) -> Floats:
    """Each row's negative log-likelihood."""
    return softplus(np.where(outcome == 1, -logits, logits))


def varies(logits: Floats) -> bool:
    """Whether predictions differ by more than rounding, as a slope needs."""
    return bool(np.ptp(logits) > 1e-9)


def calibration_intercept(sample: Sample) -> Estimate:
    """The shift in log odds that makes the mean risk right; positive when risks are too low."""
    if not sample.has_both_classes:
        return Estimate()
    ones, logits, weights = np.ones((len(sample), 1)), sample.logits, sample.weights
    fit = fit_logistic(ones, sample.outcome, logits, weights)
    shift = fit.coef[0]
    residuals = sample.outcome - expit(logits + shift)
    if np.isin(sample.risk, (0, 1)).any() and 0 < sample.risk.mean() < 1:
        # Moving those risks inward changed the mean, which is no part of the shift.
        shift -= fit_logistic(ones, sample.risk, logits, weights).coef[0]
    if sample.strata is not None:
        return wald(shift, fit.covariance[0, 0] ** 2 * sample.variance_of_sum(residuals))
    return wald(shift, fit.covariance[0, 0] * sample.inflation(residuals))


def calibration_slope(sample: Sample) -> Estimate:
    """The slope on logit(risk); under 1 when risks are too extreme.

    Where the risks separate the classes, the plain slope is infinite and Firth's is given.
    """
    return sample.estimated(_slope)


def _slope(sample: Sample) -> Estimate:
    outcome, logits = sample.outcome, sample.logits
    if not (sample.has_both_classes and varies(logits)):
        return Estimate()
    scale = logits.std()
    design = np.column_stack([np.ones(len(sample)), (logits - logits.mean()) / scale])
    fitter = fit_firth if separates(outcome, logits) else fit_logistic
    fit = fitter(design, outcome, weights=sample.weights)
    pull = (design @ fit.covariance[1]) * (outcome - expit(design @ fit.coef))
    return wald(fit.coef[1] / scale, fit.covariance[1, 1] * sample.inflation(pull) / scale**2)


def separates(outcome: Ints, score: Floats) -> bool:
    """Whether some cut puts the cases on one side and the controls on the other, ties aside."""
    cases, controls = score[outcome == 1], score[outcome == 0]
    return bool(cases.min() >= controls.max() or cases.max() <= controls.min())


def oe_ratio(sample: Sample) -> Estimate:
    """Observed over expected events, with an interval formed on the log scale."""
    value, variance = log_oe_ratio(sample)
    if math.isnan(value):
        return Estimate()
    ratio = float(sample.weights @ sample.outcome / (sample.weights @ sample.risk))
    return ratio_estimate(ratio, value, variance)


def ratio_estimate(ratio: float, logged: float, variance: float) -> Estimate:
    """From the ratio, its log with any correction for no events, and that log's variance."""
    se = math.sqrt(variance)
    lower = min(ratio, math.exp(logged - Z * se))
    return Estimate(ratio, math.exp(logged) * se, lower, math.exp(logged + Z * se))


def log_oe_ratio(sample: Sample) -> tuple[float, float]:
    """The log ratio and its variance. No events count as half of one, and so do no non-events."""
    size, expected = len(sample), float(sample.weights @ sample.risk)
    if expected < 1e-100:
        return math.nan, math.nan
    observed = float(sample.weights @ sample.outcome) or 0.5
    others = float(sample.weights @ (1 - sample.outcome)) or 0.5
    if sample.strata is not None:  # The events are fixed, so the error is in the risks.
        return math.log(observed / expected), sample.variance_of_sum(sample.risk / expected)
    inflation = sample.inflation(sample.outcome - sample.prevalence)
    return math.log(observed / expected), others / (size * observed) * inflation


def has_both_classes(outcome: Ints) -> bool:
    return bool(0 < np.sum(outcome) < len(outcome))
