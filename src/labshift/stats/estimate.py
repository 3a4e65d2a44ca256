"""An estimate with its 95% interval, and what repeated rows of a patient do to its variance."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from labshift.core.arrays import Floats, Ints, sorted_quantile

Z = 1.959963984540054


class Estimate(NamedTuple):
    """A value, its standard error on the same scale, and a 95% interval. NaN where undefined."""

    estimate: float = math.nan
    se: float = math.nan
    lower: float = math.nan
    upper: float = math.nan


def wald(estimate: float, variance: float) -> Estimate:
    se = math.sqrt(variance)
    return Estimate(float(estimate), se, float(estimate - Z * se), float(estimate + Z * se))


def wilson(successes: float, total: float, z: float = Z) -> Estimate:
    """A proportion with Wilson's score interval. The counts may be fractional."""
    if total <= 0:
        return Estimate()
    share = float(successes / total)
    centre = (successes + z**2 / 2) / (total + z**2)
    half = z * math.sqrt(successes * (1 - share) + z**2 / 4) / (total + z**2)
    lower = 0.0 if share == 0 else float(centre - half)
    upper = 1.0 if share == 1 else float(centre + half)
    return Estimate(share, math.sqrt(share * (1 - share) / total), lower, upper)


def design_effect(influence: Floats, patient: Ints | None) -> float:
    """How many times larger a variance is because rows share patients; at least 1.

    It is the ratio of the cluster-robust variance to the one for independent rows, given each
    row's influence on the estimate. Where the rows cannot show how alike a patient's rows are,
    they count as copies.
    """
    if patient is None or len(patient) == 0:
        return 1.0
    _, member, sizes = np.unique(patient, return_inverse=True, return_counts=True)
    rows, patients = len(patient), len(sizes)
    if patients == rows:
        return 1.0
    independent = float(influence @ influence)
    if patients == 1 or independent < 1e-20:
        return float(sizes @ sizes / rows)
    clustered = float((np.bincount(member, influence) ** 2).sum())
    return max(1.0, clustered * patients / (patients - 1) / (independent * rows / (rows - 1)))


def kish_size(weights: Floats | Ints) -> float:
    """How many rows of equal weight are worth as much as rows with these weights."""
    return float(weights.sum() ** 2 / (weights @ weights))


def variances(values: Floats, weights: Floats) -> Floats:
    """Of each column, with the divisor of a population."""
    gaps = values - np.average(values, axis=0, weights=weights)
    return np.average(gaps * gaps, axis=0, weights=weights)


def quantiles(values: Floats, shares: Floats | Sequence[float], weights: Floats | None) -> Floats:
    """NumPy's usual ones, with each value at the middle of its weight. Gaps are left out."""
    there = ~np.isnan(values)
    if weights is None or there.sum() < 2:
        return np.quantile(values[there] if there.any() else [np.nan], shares)
    order = np.lexsort((weights[there], values[there]))
    values, weights = values[there][order], weights[there][order]
    middles = weights.cumsum() - (weights + weights[0]) / 2
    return np.interp(shares, middles / middles[-1], values)


def figures_apart(values: Floats) -> int:
    """The significant figures that show how these differ. The years 2011 and 2014 need four."""
    closeness = np.abs(values).max() / (np.ptp(values) or np.inf)
    return 2 + int(np.log10(max(closeness, 10)))


def column_quantiles(table: Floats, shares: Iterable[float], weights: Floats | None) -> Floats:
    """The same, by share and column."""
    if weights is None:
        ordered = np.sort(table, axis=0)
        return np.array([sorted_quantile(ordered, share) for share in shares])
    return np.apply_along_axis(quantiles, 0, table, list(shares), weights)


def centred(values: Floats, weights: Floats, strata: Ints | None) -> Floats:
    """Values less their weighted mean, within each stratum if there are any."""
    strata = np.zeros(len(values), np.int64) if strata is None else strata
    sums, totals = np.bincount(strata, weights * values), np.bincount(strata, weights)
    return values - sums[strata] / totals[strata]
