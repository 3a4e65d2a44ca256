"""Risk and treatment effect along a marker, and the values at which the decision changes."""

from typing import NamedTuple

import numpy as np

from labshift.core.arrays import Floats
from labshift.evaluation.treatment.diagnostics import observed_rate
from labshift.evaluation.treatment.marker import Marker
from labshift.evaluation.treatment.rules import treats


class Cutoff(NamedTuple):
    """A value where the decision changes.

    From `lower` to `upper` the effect's 95% band holds the least benefit. A limit is infinite
    where the band holds it as far as the marker was seen.
    """

    value: float
    lower: float
    upper: float
    treat_above: bool


def curve_bands(marker: Marker, resampled_lines: Floats, values: Floats) -> Floats:
    """Untreated risk, treated risk and effect; by estimate, lower and upper limit; by value."""
    assert marker.apparent.lines is not None
    fitted, resampled = (
        np.stack([*risks, risks[0] - risks[1]])
        for risks in (
            marker.curves(fitted_lines, values)
            for fitted_lines in (marker.apparent.lines, resampled_lines)
        )
    )
    limits = np.quantile(np.sort(resampled), [0.025, 0.975], axis=2, method="weibull")
    return np.stack([fitted[..., 0], *limits], axis=1)


def level_bands(marker: Marker) -> Floats:
    """As `curve_bands`, for categories: Wilson's intervals, and Newcombe's for the difference."""
    trial = marker.trial
    bands = np.empty((3, 3, len(marker.values)))
    for arm, level in np.ndindex(2, len(marker.values)):
        rows = np.flatnonzero((trial.arm == arm) & (marker.position == level))
        rate = observed_rate(trial.take(rows), trial.weights[rows])
        bands[arm, :, level] = rate.estimate, rate.lower, rate.upper
    effect, reach = bands[0, 0] - bands[1, 0], bands[:2, 1:] - bands[:2, :1]
    down, up = np.hypot(reach[0, 0], reach[1, 1]), np.hypot(reach[0, 1], reach[1, 0])
    bands[2] = effect, effect - down, effect + up
    return bands


def cutoffs(
    marker: Marker, resampled_lines: Floats, values: Floats, least_benefit: float
) -> list[Cutoff]:
    """Where a ranked marker's rule changes its advice, on the scale of the rows' `values`."""
    effect, lower, upper = curve_bands(marker, resampled_lines, marker.values)[2]
    certainty = np.maximum(lower - least_benefit, least_benefit - upper)
    positive = treats(effect, least_benefit)
    ordered, sizes = np.sort(values), np.bincount(marker.position)
    ends = sizes.cumsum()
    middles = ordered[ends - 1 - sizes // 2]
    found = []
    for left in np.flatnonzero(np.diff(positive)).tolist():
        value = _roundest_between(ordered[ends[left] - 1], ordered[ends[left]])
        below = _first_certain(middles[left::-1], certainty[left::-1], -np.inf)
        above = _first_certain(middles[left + 1 :], certainty[left + 1 :], np.inf)
        found.append(Cutoff(value, below, above, bool(positive[left + 1])))
    return found


def _roundest_between(low: float, high: float) -> float:
    """A cut-off that can be printed in full, so that the rule as printed is the rule as fitted."""
    middle = (low + high) / 2
    rounded = (float(f"{middle:.{figures}g}") for figures in range(1, 16))
    return next((value for value in (0.0, *rounded) if low < value < high), float(middle))


def _first_certain(values: Floats, certainty: Floats, otherwise: float) -> float:
    certain = np.flatnonzero(certainty > 0)
    if not len(certain):
        return otherwise
    around = slice(max(certain[0] - 1, 0), certain[0] + 1)
    return float(np.interp(0, certainty[around], values[around]))
