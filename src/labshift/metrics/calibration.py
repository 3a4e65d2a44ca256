"""What the families' estimates of calibration have in common."""

import math

import numpy as np

from labshift.core.arrays import Floats, Ints
from labshift.stats.estimate import Estimate, Z
from labshift.stats.logistic import softplus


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


def has_both_classes(outcome: Ints) -> bool:
    return bool(0 < np.sum(outcome) < len(outcome))
