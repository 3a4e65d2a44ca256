"""The area under the ROC curve. A higher risk always means a case, and ties count a half."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from labshift.core.arrays import Bools, Floats, Ints
from labshift.metrics.sample import Sample
from labshift.stats.estimate import Estimate, Z, design_effect, kish_size


class Ranking(NamedTuple):
    """A share of pairs in the right order, with the rows' influences and each side's size."""

    value: float
    influence: Floats
    cases: float
    controls: float


def auc(sample: Sample) -> float:
    """The chance that a case has a higher risk than a control; NaN with one class."""
    if not sample.has_both_classes:
        return math.nan
    area = np.average(_placements(sample, sample.case, 1), weights=sample.weights[sample.case])
    return min(float(area), 1.0)


def auc_ranking(sample: Sample) -> Ranking | None:
    """The squares of its influences sum to DeLong's variance."""
    if not sample.has_both_classes:
        return None
    influence = np.zeros(len(sample))
    for members, sign in ((sample.case, 1), (~sample.case, -1)):
        if members.sum() > 1:
            placements = _placements(sample, members, sign)
            shares = sample.weights[members] / sample.weights[members].sum()
            influence[members] = shares * (placements - shares @ placements) / sample.bessel(shares)
    if influence.any():
        influence = sample.with_estimated_weights(influence)
    cases, controls = (kish_size(sample.weights[rows]) for rows in (sample.case, ~sample.case))
    return Ranking(auc(sample), influence, cases, controls)


def rank_estimate(
    area: float, influence: Floats, cases: float, controls: float, patient: Ints | None
) -> Estimate:
    """A share of pairs in the right order, with an interval formed on the logit scale.

    Where the rows' influences give no variance, Hanley and McNeil's stands in, with a score
    interval, which still has a sensible width at 1.
    """
    if min(area, 1 - area) < 1e-12:  # Weights can leave a perfect order a rounding error short.
        area = float(round(area))
    variance, inflation = float(influence @ influence), design_effect(influence, patient)
    if min(cases, controls) < 2 or variance < 1e-20:
        variance = float(hanley_mcneil(inward_auc(area, cases, controls), cases, controls))
        lower = _score_limit(area, cases, controls, inflation)
        upper = 1 - _score_limit(1 - area, cases, controls, inflation)
        return Estimate(area, math.sqrt(variance * inflation), lower, upper)
    se = math.sqrt(variance * inflation)
    reach = Z * se / (area * (1 - area))
    return Estimate(area, se, float(expit(logit(area) - reach)), float(expit(logit(area) + reach)))


def inward_auc(area: float, cases: float, controls: float) -> float:
    """An AUC of 0 or 1 moved inward by half a pair, so that it has a logit."""
    edge = 0.5 / (cases * controls + 1)
    return min(max(area, edge), 1 - edge)


def hanley_mcneil(area: float | Floats, cases: float | Floats, controls: float | Floats) -> Any:
    """The variance of an AUC from its value and the two counts alone."""
    two_cases = area / (2 - area) - area**2
    two_controls = 2 * area**2 / (1 + area) - area**2
    spread = area * (1 - area) + (cases - 1) * two_cases + (controls - 1) * two_controls
    return spread / (cases * controls)


def expected_variance(area: float | Floats, cases: float | Floats, controls: float | Floats) -> Any:
    """Hanley and McNeil's variance, made the same whichever class is called the cases."""
    half = (cases + controls) / 2
    return hanley_mcneil(area, half, half) * half**2 / (cases * controls)


def _score_limit(area: float, cases: float, controls: float, inflation: float) -> float:
    """The lowest true AUC from which the observed one is not too far."""

    def excess(true: float) -> float:
        return (area - true) ** 2 - Z**2 * inflation * expected_variance(true, cases, controls)

    return brentq(excess, 0, area - 1e-9) if area > 0 else 0.0


def _placements(sample: Sample, members: Bools, sign: int) -> Floats:
    """For each member of a class, the share of the other class whose sign × risk is lower."""
    values, others = sign * sample.risk[members], sign * sample.risk[~members]
    order = np.argsort(others)
    ordered, below = others[order], np.append(0, sample.weights[~members][order].cumsum())
    rising, shares = np.argsort(values), np.empty(len(values))  # Searches in order are quicker.
    ends = (below[ordered.searchsorted(values[rising], side)] for side in ("left", "right"))
    shares[rising] = np.add(*ends) / (2 * below[-1])
    return shares
