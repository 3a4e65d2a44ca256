"""Look over paired samples with a line that a few bad samples cannot bend."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, stdtrit

from labshift.core.arrays import Bools, Floats
from labshift.predictors.bridging.columns import (
    counts,
    log_normal_gain,
    logs,
    means,
    medians,
    ratio,
)

FEWEST_PAIRS = 6

_FORMS = np.array([(False, False), (True, True), (False, True), (True, False)])
_MARGIN, _MIXED_MARGIN = 2.0, 6.0  # in log likelihood, to leave the form that is expected
_TAILS = 4
_MOST_SLOPES = 600
_CHANCE = 0.001
_CAP = 25.0
_SWAP_GAIN = 30.0
_MOST_SUSPECTS = 40


@dataclass(frozen=True, eq=False)
class Screening:
    """What the pairs show before any line is kept.

    Attributes:
        logs: For each marker, whether it is straightest in the new lab's logs, and in the home's.
        swaps: Two pairs each, whose samples match each other's better than their own.
        outlying: The other pairs that disagree over the markers as a whole.
        wild: Pairs by markers: single values far off the line, in pairs that are otherwise good.
    """

    logs: Bools
    swaps: tuple[tuple[int, int], ...]
    outlying: Bools
    wild: Bools

    @property
    def good(self) -> Bools:
        return ~self.outlying & ~np.isin(np.arange(len(self.outlying)), self.swaps)


def screened(new: Floats, home: Floats, logged: Bools, may_log: Bools) -> Screening:
    """`logged` marks the markers that the model logs, where logs get the benefit of the doubt."""
    new, home = as_given = paired(new, home)
    forms = _forms(new, home, logged, may_log)
    new, home = paired(logs(new, forms[:, 0]), logs(home, forms[:, 1]))
    expected = _robustly_mapped(new, home)
    scale = _robust_sd(home - expected)
    # Among many ties, as at a detection floor, a residual's size says little.
    judged = (scale > 1e-9 * _robust_sd(home - medians(home))) & _untied(new) & _untied(home)
    scale = np.where(judged & (counts(new) >= FEWEST_PAIRS), scale, np.nan)
    expected, home = expected / scale, home / scale
    swaps = _swaps(expected, home)
    swapped = np.isin(np.arange(len(new)), swaps)
    distance = np.abs(home - expected)
    outlying = _outlying(distance) & ~swapped
    # A robust SD is rough, so it is given half of its degrees of freedom.
    limit = -stdtrit(np.maximum(counts(new) - 2, 1) / 2, _CHANCE / 2 / len(new) ** 0.5)
    good = ~(outlying | swapped)
    wild = (distance > limit) & good[:, None]
    if good.any() and (wild.any() or not good.all()):
        new, home = (np.where(wild, np.nan, lab)[good] for lab in as_given)
        forms = _forms(new, home, logged, may_log)
    return Screening(forms, swaps, outlying, wild)


def paired(new: Floats, home: Floats) -> tuple[Floats, Floats]:
    """A value counts only if both labs have it."""
    lacking = np.isnan(new) | np.isnan(home)
    return np.where(lacking, np.nan, new), np.where(lacking, np.nan, home)


def _forms(new: Floats, home: Floats, logged: Bools, may_log: Bools) -> Bools:
    """The form under which the home values are likeliest, each judged on the same pairs."""
    can_log = [may_log & ~(values < 0).any(axis=0) for values in (new, home)]
    usable = ~((new == 0) & can_log[0] | (home == 0) & can_log[1])
    new, home = np.where(usable, new, np.nan), np.where(usable, home, np.nan)
    count, fits = counts(new), np.full((len(_FORMS), new.shape[1]), -np.inf)
    for fit, (log_new, log_home) in zip(fits, _FORMS, strict=True):
        able = (can_log[0] | ~log_new) & (can_log[1] | ~log_home) & (count >= FEWEST_PAIRS)
        if not able.any():
            continue
        x, y = logs(new[:, able], log_new), logs(home[:, able], log_home)
        mapped = _robustly_mapped(x, y)
        # An exact fit in both forms must tie, and not be settled by rounding.
        error = np.maximum(_robust_sd(y - mapped), 1e-6 * _robust_sd(y - medians(y)))
        # Student's t forgives one wild value, but not errors that grow with the level.
        misfit = (_TAILS + 1) / 2 * np.log1p(ratio(y - mapped, error) ** 2 / _TAILS)
        likelihood = -count[able] * logs(error) - np.nansum(misfit + log_home * y, axis=0)
        if log_new:  # A power must carry zero to zero.
            likelihood[means((x - means(x)) * (y - means(y))) <= 0] = np.nan
        fit[able] = np.where(np.isnan(likelihood), -np.inf, likelihood)
    # Over a narrow range the forms fit alike, and the plain line is then the one to keep.
    skew = np.nan_to_num(log_normal_gain(home) / _MARGIN).clip(0, 1)
    fits[1] += _MARGIN * (3 * np.maximum(skew, logged) - 2)
    fits[2:] -= _MIXED_MARGIN + _MARGIN * ~logged
    return _FORMS[fits.argmax(axis=0)]


def _robustly_mapped(new: Floats, home: Floats) -> Floats:
    """By the median size of the slopes between pairs (Passing and Bablok), whatever the units."""
    size = len(new)
    lags = range(1, max(1, min(size // 2, _MOST_SLOPES // size)) + 1)
    across, up = (np.vstack([v - np.roll(v, lag, axis=0) for lag in lags]) for v in (new, home))
    way = np.where(np.nansum(np.sign(across * up), axis=0) < 0, -1, 1)
    mapped = new * way * medians(ratio(np.abs(up), np.abs(across)))
    return mapped + medians(home - mapped)


def _robust_sd(residuals: Floats) -> Floats:
    """Without the values past three rough SDs."""
    size = np.abs(residuals)
    limit = 3 * 1.4826 * medians(size) * (1 + 5 / np.maximum(counts(size), 1))
    inside = np.where(size <= limit, size, np.nan)
    return np.sqrt(ratio(np.nansum(inside**2, axis=0), counts(inside) - 2))


def _untied(values: Floats) -> Bools:
    ties = (values == np.fmin.reduce(values)) | (values == np.fmax.reduce(values))
    return ties.sum(axis=0) <= 2 + 0.2 * counts(values)


def _cost(expected: Floats, home: Floats) -> Floats:
    return np.nansum(np.minimum((home - expected) ** 2, _CAP), axis=-1)


def _swaps(expected: Floats, home: Floats) -> tuple[tuple[int, int], ...]:
    suspects = np.argsort(-_cost(expected, home), kind="stable")[:_MOST_SUSPECTS]
    cost = np.array([_cost(expected[row], home[suspects]) for row in suspects])
    as_given, exchanged = np.add.outer(cost.diagonal(), cost.diagonal()), cost + cost.T
    gain = np.where(exchanged < as_given / 2, as_given - exchanged, 0)
    swaps = []
    while gain.max() >= _SWAP_GAIN:
        both = list(np.unravel_index(gain.argmax(), gain.shape))
        swaps.append((int(suspects[both].min()), int(suspects[both].max())))
        gain[both], gain[:, both] = 0, 0
    return tuple(sorted(swaps))


def _outlying(distance: Floats) -> Bools:
    """Errors may be shared between markers, so many markers count for no more than a few."""
    freedom = counts(distance.T).clip(1, 8)
    limit = 2 * chdtri(freedom, _CHANCE / len(distance)) / freedom
    return means(np.minimum(distance.T**2, _CAP)) > limit
