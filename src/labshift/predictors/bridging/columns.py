"""Summaries of each column's values, and their shrinkage. An empty column gives NaN, in silence."""

import numpy as np
from scipy.special import softmax

from labshift.core.arrays import Bools, Floats, Ints

_SPREADS = np.array([0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6])
_STEPS = np.linspace(-3, 3, 13)
_STRAY_SHARE, _STRAY_SCALE = 0.05, 2.0


def counts(values: Floats) -> Ints:
    return (~np.isnan(values)).sum(axis=0)


def ratio(above: Floats, below: Floats | Ints) -> Floats:
    """NaN where `below` is not positive."""
    return above / np.where(below > 0, below, np.nan)


def means(values: Floats) -> Floats:
    return ratio(np.nansum(values, axis=0), counts(values))


def sds(values: Floats) -> Floats:
    """Exactly 0 for a constant, which rounding in its mean would not give."""
    squares = np.nansum((values - means(values)) ** 2, axis=0)
    return np.sqrt(ratio(squares, counts(values) - 1)) * varies(values)


def varies(values: Floats) -> Bools:
    return np.fmin.reduce(values) < np.fmax.reduce(values)


def above_floor(values: Floats) -> Ints:
    """How many values are above the least, which in a sparse marker are all that tell anything."""
    return (values > np.fmin.reduce(values)).sum(axis=0)


def medians(values: Floats) -> Floats:
    ordered, columns, count = np.sort(values, axis=0), np.arange(values.shape[1]), counts(values)
    return (ordered[(count - 1) // 2, columns] + ordered[count // 2, columns]) / 2


def log_normal_gain(values: Floats) -> Floats:
    """The log likelihood of the positive values as log-normal, less that as normal."""
    in_logs, positive = logs(values), np.where(values > 0, values, np.nan)
    return counts(in_logs) * (logs(ratio(sds(positive), sds(in_logs))) - means(in_logs))


def logs(values: Floats, which: Bools | bool = True) -> Floats:
    """The logarithm of these columns, in which a value that has none is missing."""
    return np.where(which, np.log(np.where(values > 0, values, np.nan)), values)


def shrunk(estimates: Floats, variances: Floats) -> Floats:
    """Posterior means, where the true values are normal about a centre but for a few strays.

    So markers borrow from each other, without dragging along one that is in other units.
    The centre is as likely to be 0 as not, and it and the spread are averaged over. A stray keeps
    its estimate. So does a value without a variance, or with none to speak of.
    """
    result, known = estimates.copy(), np.isfinite(estimates) & (variances > 1e-12)
    if not known.any():
        return result
    values, noise = estimates[known], variances[known]
    stray = _STRAY_SHARE * _cauchy(values)
    evidence, means = [], []
    for spread in _SPREADS:
        total = noise + spread**2
        error = np.sqrt(np.median(total) / len(values))
        centres = np.append(0.0, np.median(values) + error * _STEPS)
        prior = np.append(1.0, _cauchy(centres[1:]) * error * (_STEPS[1] - _STEPS[0]))
        away = values - centres[:, None]
        usual = (1 - _STRAY_SHARE) * np.exp(-(away**2) / (2 * total)) / np.sqrt(2 * np.pi * total)
        evidence.append(np.log(prior) + np.log(usual + stray).sum(axis=1))
        means.append(values - usual / (usual + stray) * away * noise / total)
    result[known] = softmax(np.concatenate(evidence)) @ np.concatenate(means)
    return result


def _cauchy(values: Floats) -> Floats:
    return 1 / (np.pi * _STRAY_SCALE * (1 + (values / _STRAY_SCALE) ** 2))
