"""How much each marker differs between labs, on the scale of its variance within a lab.

A marker is a + b·outcome + u + e, where u is its lab's offset. τ² is var(u) / var(e), so labs
that differ only in prevalence have τ² = 0. Each marker's restricted likelihood is laid on one
grid of τ², and the markers share a prior that they inform: a log-normal, or a mixture of them.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import softmax

from labshift.core.arrays import Floats, Ints

MANY_MARKERS = 5
"""With fewer markers than this, an estimate is the marker's own."""

_STEP = 0.15
_LOG_GRID = np.arange(np.log(1e-4), np.log(1e4), _STEP)
_SPREADS = (0.15, 0.3, 0.5, 0.8, 1.2, 1.8, 2.6)
_OUTLYING = 0.02  # The prior share of markers that are unlike the rest.
_NEGLIGIBLE = 1e-3  # A log grid cannot reach 0, so a lower limit under this stands for it.
_FEWEST_FOR_GROUPS = 20
_COST_OF_GROUPS = 5.0  # In log likelihood, for being fitted and not integrated out.
_BLOCK = 2048
_OUT_OF_REACH = 100.0  # In log likelihood.


@dataclass(frozen=True, eq=False)
class LabVariance:
    """One value a marker. τ² is NaN for a marker that is constant or seen at only one site.

    Attributes:
        tau2: The posterior median if `shrunk`, and otherwise the REML estimate.
        lower: The lower end of the 95% posterior interval.
        upper: Its upper end.
        within: The variance within a site and class.
        effect: The difference between the classes' means within a site.
        offsets: Each site's shrunken offset, in the marker's units, with a row per site code.
        shrunk: Whether there were enough markers to shrink them toward each other.
    """

    tau2: Floats
    lower: Floats
    upper: Floats
    within: Floats
    effect: Floats
    offsets: Floats
    shrunk: bool

    @property
    def between(self) -> Floats:
        """The variance between labs in the marker's units; 0 where it cannot be estimated."""
        return np.nan_to_num(self.tau2 * self.within)


@dataclass(frozen=True, eq=False)
class _Sums:
    """Per site and marker: rows, mean outcome and mean. Per marker: within-site products.

    Without gaps, what the markers' values play no part in has one column for them all.
    """

    rows: Floats
    share: Floats
    mean: Floats
    xx: Floats
    xy: Floats
    yy: Floats

    def for_each_marker(self) -> list[Floats]:
        return [np.broadcast_to(v, (*v.shape[:-1], len(self.xx))) for v in vars(self).values()]


def lab_variance(markers: Floats, outcome: Ints | Floats, site: Ints) -> LabVariance:
    """Estimate τ² for each column. NaN is missing, and `site` holds codes from 0."""
    blocks = [
        _sums(markers[:, start : start + _BLOCK], outcome, site)
        for start in range(0, max(markers.shape[1], 1), _BLOCK)
    ]
    parts = zip(*(block.for_each_marker() for block in blocks), strict=True)
    sums = _Sums(*(np.concatenate(part, axis=-1) for part in parts))
    effect = _ratio(sums.xy, sums.yy)
    sites = (sums.rows > 0).sum(axis=0)
    freedom = sums.rows.sum(axis=0) - sites - (sums.yy > 0)
    within = np.where(freedom > 0, _ratio(sums.xx - effect * sums.xy, freedom), np.nan)
    known = (sites > 1) & (within > 0)
    shrunk = bool(known.sum() >= MANY_MARKERS)
    summary = np.full((3, len(known)), np.nan)
    if known.any():
        fit = np.vstack([_log_likelihood(block) for block in blocks])[known]
        summary[:, known] = _quantiles(_posterior(fit), (0.5, 0.025, 0.975))
        if not shrunk:
            summary[0, known] = _maximum(fit)
    tau2, lower, upper = summary
    offsets = _offsets(sums, np.nan_to_num(tau2))
    lower = np.minimum(lower * (lower > _NEGLIGIBLE), tau2)
    upper = np.maximum(upper, tau2)
    return LabVariance(tau2, lower, upper, within, effect, offsets, shrunk)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.inf)


def _sums(markers: Floats, outcome: Ints | Floats, site: Ints) -> _Sums:
    size = len(site)
    member = sparse.csr_array((np.ones(size), (site, np.arange(size))))
    seen = ~np.isnan(markers)
    seen = seen[:, :1] if seen.all() else seen
    # Measuring from a value that occurs keeps a constant marker exactly constant.
    origin = markers[seen.argmax(axis=0), np.arange(markers.shape[1])]
    values = np.where(seen, markers - origin, 0.0)
    rows = member @ seen.astype(float)
    share = _ratio(member @ (seen * outcome[:, None].astype(float)), rows)
    mean = _ratio(member @ values, rows)
    centred = (values - mean[site]) * seen
    mean -= _ratio((rows * mean).sum(axis=0), rows.sum(axis=0))
    # A marker that is constant within each site and class gets a very large τ², not none.
    floor = 1e-4 * (rows * mean**2).sum(axis=0)
    xx = np.einsum("ij,ij->j", centred, centred) + floor
    yy = (member @ (seen * outcome[:, None] ** 2.0) - rows * share**2).sum(axis=0)
    return _Sums(rows, share, mean, xx, outcome @ centred, yy)


def _fit(sums: _Sums, tau2: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Least squares at τ² shaped (..., 1, markers): site weights, intercept, effect, deviance."""
    inflation = 1 + sums.rows * tau2
    weight = sums.rows / inflation
    total = weight.sum(axis=-2)
    x, y = (_ratio(_over_sites(weight, each), total) for each in (sums.mean, sums.share))
    apart = sums.share - y[..., None, :]
    yy = sums.yy + (weight * apart**2).sum(axis=-2)
    xy = sums.xy + _over_sites(weight * apart, sums.mean)
    effect = _ratio(xy, yy)
    squares = sums.xx + _over_sites(weight, sums.mean**2) - total * x**2 - effect * xy
    freedom = sums.rows.sum(axis=0) - 1 - (yy > 0)
    deviance = (
        np.log(inflation).sum(axis=-2)
        + np.log(np.maximum(total * np.where(yy > 0, yy, 1), 1e-300))
        + freedom * np.log(np.maximum(squares, 1e-300))
    )
    return weight, x - effect * y, effect, deviance


def _over_sites(weight: Floats, values: Floats) -> Floats:
    """Weighted sums, which are one product of matrices where the markers share their weights."""
    return weight[..., 0] @ values if weight.shape[-1] == 1 else (weight * values).sum(axis=-2)


def _log_likelihood(sums: _Sums) -> Floats:
    """Markers by grid points."""
    size = max(sums.rows.size, len(sums.xx))
    pieces = min(len(_LOG_GRID), 1 + size * len(_LOG_GRID) // 50_000)
    grid = np.array_split(np.exp(_LOG_GRID)[:, None, None], pieces)
    return np.vstack([_fit(sums, part)[-1] for part in grid]).T / -2


def _offsets(sums: _Sums, tau2: Floats) -> Floats:
    weight, intercept, effect, _ = _fit(sums, tau2)
    return weight * tau2 * (sums.mean - intercept - effect * sums.share)


@cache
def _priors() -> tuple[Floats, Floats]:
    """Candidate priors on the grid, one a row, and the log of each one's own probability."""
    shapes, credence = [], []
    for spread in _SPREADS:
        centres = np.arange(_LOG_GRID[0], _LOG_GRID[-1], spread / 4)
        shapes.append(_log_normals(centres, spread))
        credence.append(_half_cauchy(centres))
    return _with_outliers(np.vstack(shapes)), np.log(np.concatenate(credence))


def _log_normals(centres: Floats, spread: float) -> Floats:
    return softmax(-(((_LOG_GRID - centres[:, None]) / spread) ** 2) / 2, axis=1)


def _with_outliers(priors: Floats) -> Floats:
    return (1 - _OUTLYING) * priors + _OUTLYING * _half_cauchy(_LOG_GRID)


def _half_cauchy(log_tau2: Floats) -> Floats:
    """A half-Cauchy(0.5) prior on τ, as probabilities on an even grid of log τ²."""
    density = 1 / np.cosh(log_tau2 / 2 - np.log(0.5))
    return density / density.sum()


def _posterior(log_likelihood: Floats) -> Floats:
    """Each marker's posterior, averaged over the priors that all the markers make credible."""
    priors, log_credence = _priors()
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
    blocks = np.array_split(likelihood, 1 + len(likelihood) // _BLOCK)
    # A prior that an even sample of the markers puts far behind does not make that up on the rest.
    evidence, left = log_credence.copy(), np.arange(len(priors))
    for start in range(len(blocks)):
        evidence[left] += np.log(likelihood[start :: len(blocks)] @ priors[left].T).sum(axis=0)
        left = left[evidence[left] > evidence[left].max() - _OUT_OF_REACH]
    priors, evidence = priors[left], evidence[left]
    if len(likelihood) >= _FEWEST_FOR_GROUPS:
        grouped = _grouped_prior(likelihood)
        priors = np.vstack([priors, grouped])
        evidence = np.append(evidence, np.log(likelihood @ grouped).sum() - _COST_OF_GROUPS)
    credence = softmax(evidence)
    credible = credence > 1e-9
    priors, credence = priors[credible], credence[credible]
    return np.vstack([part * ((credence / (part @ priors.T)) @ priors) for part in blocks])


def _grouped_prior(likelihood: Floats) -> Floats:
    """The mixture of log-normals that fits best, for markers that fall into groups."""
    shapes = _with_outliers(_log_normals(_LOG_GRID[::3], 0.4))
    fit, shares = likelihood @ shapes.T, np.full(len(shapes), 1 / len(shapes))
    for _ in range(100):
        shares = shares * ((1 / (fit @ shares)) @ fit) / len(fit)
    return shares @ shapes


def _quantiles(posterior: Floats, levels: tuple[float, ...]) -> Floats:
    cumulative = posterior.cumsum(axis=1)
    wanted = np.array(levels)[:, None]
    cell = (cumulative < wanted[..., None]).sum(axis=2)
    marker = np.arange(len(posterior))
    beyond = (cumulative[marker, cell] - wanted) / posterior[marker, cell]
    return np.exp(_LOG_GRID[cell] + _STEP * (0.5 - beyond))


def _maximum(log_likelihood: Floats) -> Floats:
    """The top of a parabola through the best grid point and its neighbours."""
    best = log_likelihood.argmax(axis=1)
    cell = best.clip(1, len(_LOG_GRID) - 2)
    before, at, after = np.take_along_axis(log_likelihood, cell[:, None] + [-1, 0, 1], axis=1).T
    move = _ratio((after - before) / 2, 2 * at - before - after).clip(-1, 1)
    return np.where(best > 0, np.exp(_LOG_GRID[cell] + _STEP * move), 0.0)
