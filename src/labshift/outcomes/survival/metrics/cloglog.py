"""Binomial regression of being a case by the horizon on one score, with a cloglog link."""

from typing import NamedTuple

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.stats.log_hazard import log_hazard
from labshift.stats.logistic import pseudo_inverse

_MOST_STEPS = 100
_MOST_LEVERAGE = 0.75  # Fay and Graubard's bound.


class CloglogFit(NamedTuple):
    """The intercept and the slope, and how far leaving out each row would move them (as in HC3)."""

    coef: Floats
    covariance: Floats
    pulls: Floats


def fit_cloglog(score: Floats, case: Bools, weights: Floats, ridge: float = 0.0) -> CloglogFit:
    """Weighted maximum likelihood by Newton's method. Both classes must have weight.

    `ridge` is the precision of a normal prior on the slope, centred on 0.
    """
    design, precision = np.column_stack([np.ones(len(score)), score]), np.array([0, ridge])

    def at(coef: Floats) -> tuple[float, Floats, Floats, Floats]:
        hazard = np.exp((design @ coef).clip(-600, 50))
        risk = -np.expm1(-hazard)
        rise = hazard * np.exp(-hazard) / risk
        value = weights @ np.where(case, np.log(risk), -hazard) - precision @ coef**2 / 2
        slopes = (weights * np.where(case, rise, -hazard))[:, None] * design
        bend = weights * np.where(case, rise * (hazard / risk - 1), hazard)
        return float(value), slopes, (design.T * bend) @ design + np.diag(precision), bend

    coef = np.array([float(log_hazard(np.average(case, weights=weights))), 0.0])
    value, slopes, information, bend = at(coef)
    for _ in range(_MOST_STEPS):
        step = pseudo_inverse(information) @ (slopes.sum(axis=0) - precision * coef)
        if np.abs(step).max() < 1e-9:
            break
        for _ in range(40):
            if (trial := at(coef + step))[0] >= value - 1e-12 * (1 - value):
                break
            step /= 2
        coef, (value, slopes, information, bend) = coef + step, trial
    inverse = pseudo_inverse(information)
    leverage = np.minimum(bend * np.vecdot(design @ inverse, design), _MOST_LEVERAGE)
    return CloglogFit(coef, inverse, slopes @ inverse / (1 - leverage[:, None]))
