"""What the families' estimates of calibration share, and a small site's likelihoods as tables.

Such a site's standard errors move with its estimates, so weighting by them would bias a mean.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit

from labshift.core.arrays import Floats, Ints
from labshift.stats.estimate import Estimate, Z
from labshift.stats.logistic import softplus

STEPS = np.sinh(np.linspace(-4.5, 4.5, 31))
"""Where a likelihood is tabled, in standard errors from the estimate."""

FEW_KNOTS, MANY_KNOTS = np.array([8, 11, 15, 19, 22]), np.arange(4, 27)
"""The steps that a `Shape` keeps. They reach about 4 and 14 standard errors to each side."""


def log_losses(outcome: Ints, logits: Floats) -> Floats:
    """Each row's negative log-likelihood."""
    return softplus(np.where(outcome == 1, -logits, logits))


def varies(logits: Floats) -> bool:
    """Whether predictions differ by more than rounding, as a slope needs."""
    return bool(np.ptp(logits) > 1e-9)


def separates(outcome: Ints, score: Floats) -> bool:
    """Whether some cut puts the cases on one side and the controls on the other, ties aside."""
    cases, controls = score[outcome == 1], score[outcome == 0]
    return bool(cases.min() >= controls.max() or cases.max() <= controls.min())


def ratio_estimate(ratio: float, logged: float, variance: float) -> Estimate:
    """From the ratio, its log with any correction for no events, and that log's variance."""
    se = math.sqrt(variance)
    lower = min(ratio, math.exp(logged - Z * se))
    return Estimate(ratio, math.exp(logged) * se, lower, math.exp(logged + Z * se))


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
        smooth = CubicSpline(places, known)
        rising = np.maximum.accumulate(smooth(inside).clip(*known[[0, -1]]))
        return rising + (STEPS - inside) * slopes[1 * (STEPS > 0)]


def tabled(centre: float, width: float, heights: Floats) -> Curve:
    return Curve(float(centre), float(width), tuple((heights - heights.max()).tolist()))


def given_cases(
    centre: float,
    width: float,
    scores: Floats,
    level: Floats | float,
    outcome: Ints,
    weights: Floats,
    log_odds: Callable[[Floats], Floats] = np.positive,
) -> Curve:
    """A slope's likelihood given the number of cases. `level` is their share, on the link."""
    linear = (centre + width * STEPS[:, None]) * (scores - scores.mean())
    reach = np.abs(linear).max(axis=1)
    linear += level
    for _ in range(14):  # Bisection for the intercept that expects the cases seen.
        reach /= 2
        linear -= (reach * np.sign((expit(log_odds(linear)) - outcome) @ weights))[:, None]
    logits = log_odds(linear)
    risk = expit(logits)
    # The chance of exactly that many cases: a normal density, amended to reach 1 at no variance.
    log_chance = -np.log1p(2 * np.pi * (risk * (1 - risk)) @ weights) / 2
    return tabled(centre, width, -log_losses(outcome, logits) @ weights - log_chance)
