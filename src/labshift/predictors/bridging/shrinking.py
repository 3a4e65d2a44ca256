"""Let markers borrow from each other, without dragging along one that is in other units."""

import numpy as np
from scipy.special import softmax

from labshift.core.arrays import Floats

_SPREADS = np.array([0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6])
_STEPS = np.linspace(-3, 3, 13)
_STRAY_SHARE, _STRAY_SCALE = 0.05, 2.0


def shrunk(estimates: Floats, variances: Floats) -> Floats:
    """Posterior means, where the true values are normal about a centre but for a few strays.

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
