"""A small site's likelihoods for the calibration measures, as short tables.

Its standard errors move with its estimates, so weighting by them would bias a pooled mean.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import expit, logit

from labshift.core.arrays import Floats
from labshift.metrics.calibration import calibration_slope, log_losses, log_oe_ratio
from labshift.metrics.sample import Sample
from labshift.stats.logistic import fit_logistic

STEPS = np.sinh(np.linspace(-4.5, 4.5, 31))
"""Where a likelihood is tabled, in standard errors from the estimate."""

FEW_KNOTS, MANY_KNOTS = np.array([8, 11, 15, 19, 22]), np.arange(4, 27)
"""The steps that a `Shape` keeps. They reach about 4 and 14 standard errors to each side."""

_WIDEST = 3.0  # In logits. Risks near 0 and 1 make the top flat, and its curvature misleads.


class Curve(NamedTuple):
    """The log likelihood at centre + width × each of `STEPS`, on the scale of the pooling."""

    centre: float
    width: float
    heights: tuple[float, ...]

    def roots(self) -> Floats:
        """The signed root of the deviance, which is nearly straight and so interpolates well."""
        heights = np.array(self.heights)
        top = int(heights.argmax())
        place, peak = STEPS[top], heights[top]
        if 0 < top < len(STEPS) - 1:  # The peak lies between steps.
            bend, slope, level = np.polyfit(STEPS[top - 1 : top + 2], heights[top - 1 : top + 2], 2)
            if -2 < bend < -1e-12:  # A sharper bend is a corner, which no parabola fits.
                place, peak = -slope / (2 * bend), level - slope**2 / (4 * bend)
        return np.sign(STEPS - place) * np.sqrt(2 * np.abs(peak - heights))


class Shape(NamedTuple):
    """A `Curve` by its roots at some steps alone, which are too few to give the risks back."""

    centre: float
    width: float
    knots: tuple[float, ...]

    def roots(self) -> Floats:
        """Beyond the knots they run straight, or level where the likelihood has no peak."""
        known = np.array(self.knots)
        places = STEPS[FEW_KNOTS if len(known) == len(FEW_KNOTS) else MANY_KNOTS]
        inside = STEPS.clip(places[0], places[-1])
        slopes = (np.diff(known) / np.diff(places))[[0, -1]] * (known[[0, -1]] * [-1, 1] >= 1)
        smooth = scipy.interpolate.CubicSpline(places, known)
        rising = np.maximum.accumulate(smooth(inside).clip(*known[[0, -1]]))
        return rising + (STEPS - inside) * slopes[1 * (STEPS > 0)]


def of_intercept(sample: Sample) -> Curve:
    """A site of one class has one too, centred as if half a row were of the other class."""
    rows = len(sample)
    outcome = sample.outcome if sample.has_both_classes else np.abs(sample.outcome - 0.5 / rows)
    fit = fit_logistic(np.ones((rows, 1)), outcome, sample.logits, sample.weights)
    inflation = sample.inflation(sample.outcome - expit(sample.logits + fit.coef[0]))
    centre, width = fit.coef[0], min(math.sqrt(fit.covariance[0, 0] * inflation), _WIDEST)
    logits = sample.logits + centre + width * STEPS[:, None]
    return tabled(centre, width, -log_losses(sample.outcome, logits) @ sample.weights / inflation)


def of_slope(sample: Sample) -> Curve | None:
    """The likelihood given the site's number of events, which removes its intercept."""
    centre, width, *_ = calibration_slope(sample)
    if math.isnan(centre):
        return None
    inflation = _slope_inflation(sample, width)
    weights, events = sample.weights / inflation, sample.prevalence * len(sample) / inflation
    logits = (centre + width * STEPS[:, None]) * (sample.logits - sample.logits.mean())
    reach = np.abs(logits).max(axis=1)
    logits += logit(sample.prevalence)
    for _ in range(14):  # Bisection for the intercept that expects the events seen.
        reach /= 2
        logits -= (reach * np.sign(expit(logits) @ weights - events))[:, None]
    risk = expit(logits)
    # The chance of exactly that many events: a normal density, amended to reach 1 at no variance.
    log_chance = -np.log1p(2 * np.pi * (risk * (1 - risk)) @ weights) / 2
    return tabled(centre, width, -log_losses(sample.outcome, logits) @ weights - log_chance)


def of_ratio(sample: Sample) -> Curve | None:
    """The events are binomial, at the mean risk times the ratio."""
    centre, variance = log_oe_ratio(sample)
    if math.isnan(centre):
        return None
    width, share = math.sqrt(variance), sample.prevalence
    log_risk = math.log(np.average(sample.risk, weights=sample.weights))
    log_rate = np.minimum(log_risk + centre + width * STEPS, -1e-3 / len(sample))
    of_a_row = share * log_rate + (1 - share) * np.log(-np.expm1(log_rate))
    return tabled(centre, width, of_a_row * len(sample) / sample.inflation(sample.outcome - share))


def _slope_inflation(sample: Sample, se: float) -> float:
    """How many rows are worth one: the slope's variance over that of independent, equal rows."""
    if sample.patient is None and sample.weight is None:
        return 1.0
    plain = calibration_slope(replace(sample, patient=None, weight=None))
    return max(1.0, (se / plain.se) ** 2)


def tabled(centre: float, width: float, heights: Floats) -> Curve:
    return Curve(float(centre), float(width), tuple((heights - heights.max()).tolist()))
