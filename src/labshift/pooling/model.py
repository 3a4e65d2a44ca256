"""The one random-effects model: sites' true values are normal about a mean.

The SDs between sites lie on a grid, and the mean is integrated out exactly. A likelihood that is
not normal is replaced by the normal that acts like it near the fit (expectation propagation).
The answer is a set of evenly spread quasi-random draws, so it depends on no seed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import beta, ndtri, softmax
from scipy.stats import qmc

from labshift.core.arrays import Floats, Ints

DRAWS = 4096

_CORRELATIONS = np.array([-0.85, -0.45, 0.0, 0.45, 0.85])
_GRID_POINTS = {1: 48, 2: 12}
_NODES = np.linspace(-6, 6, 37)
_ROUNDS, _SWEEPS = 3, 2
_CREDIBLE = 9.0  # Grid points whose log posterior is within this of the best.
_VAGUE = 1e6  # A site's variance is at most this many times what the others leave unknown.

Likelihood = Callable[[Floats], Floats]
"""From candidate true values, by quantity, site and candidate, to their log likelihoods."""


class Evidence(NamedTuple):
    """Estimates by quantity and site. With a likelihood, they are only where the fit starts."""

    values: Floats
    variances: Floats
    likelihood: Likelihood | None = None


@dataclass(frozen=True)
class Prior:
    """What is believed before the sites are seen.

    Attributes:
        spreads: The scale of the half-t prior on the SD of each way in which sites differ.
        freedom: Its degrees of freedom.
        mean_sd: The SD of a normal prior, about 0, on each quantity's mean.
        trends: The same for each way's slope on a covariate.
        ways: What one unit of each way adds to each quantity.
    """

    spreads: tuple[float, ...]
    freedom: float
    mean_sd: float = np.inf
    trends: tuple[float, ...] = ()
    ways: tuple[tuple[float, ...], ...] = ((1.0,),)

    def density(self, sds: Floats) -> Floats:
        """The half-t density of each SD, by way and candidate."""
        scales, df = np.array(self.spreads)[:, None], self.freedom
        shape = (1 + (sds / scales) ** 2 / df) ** (-(df + 1) / 2)
        return 2 * shape / beta(df / 2, 0.5) / df**0.5 / scales


class Posterior(NamedTuple):
    """Equally likely populations of labs. The draws' arrays run over quantity and draw.

    Attributes:
        trend: The slope on the covariate. `mean` is where the covariate is 0.
        sd: The SD between labs that share a value of the covariate.
        effect: How far one new lab lies from its population's mean and trend.
        spare: Independent standard normals, for an error that all the sites share.
        sites: Each seen site's likeliest true values, with their variances in `doubts`.
        narrower: Each draw's weight, had the prior on the SDs had half the scale.
        log_evidence: The log probability of the data, by which priors are compared.
        tau2: The square of the median SD between labs, in the first way.
    """

    mean: Floats
    trend: Floats
    sd: Floats
    effect: Floats
    spare: Floats
    sites: Floats
    doubts: Floats
    narrower: Floats
    log_evidence: float
    tau2: float


def fit(
    evidence: Evidence, prior: Prior, covariate: Floats | None = None, stream: int = 0
) -> Posterior:
    """Fit one or two quantities. Fits with different `stream`s, 0 to 2, draw independently."""
    ones = np.ones(evidence.values.shape[1])
    design = np.array([ones] if covariate is None else [ones, covariate])
    grid = _Grid.wide(evidence, prior)
    normal = evidence
    for _ in range(_ROUNDS if evidence.likelihood else 1):
        weights = _Fit.of(normal, prior, design, grid.between).log_evidence + grid.log_prior
        between = grid.central(softmax(weights))
        for _ in range(_SWEEPS if evidence.likelihood else 0):
            normal = _matched(evidence, normal, _Fit.of(normal, prior, design, between))
        grid = grid.closed_in(weights)
    found = _Fit.of(normal, prior, design, grid.between)
    weights = found.log_evidence + grid.log_prior
    uniform, normals = _even_draws(stream)
    chosen = softmax(weights).cumsum().searchsorted(uniform).clip(max=len(weights) - 1)
    size, terms = len(prior.spreads), len(found.coefficients)
    drawn = found.coefficients[:, chosen] + _correlated(found.uncertainty, chosen, normals[:terms])
    gap, variance = _Fit.of(normal, prior, design, grid.central(softmax(weights))).surprise()
    noise = np.minimum(normal.variances / variance, 1)
    sds = grid.unit * np.sinh(grid.places)
    return Posterior(
        mean=drawn[:size],
        trend=drawn[size:] if terms > size else np.zeros((size, DRAWS)),
        sd=np.sqrt(np.einsum("iig->ig", grid.between))[:, chosen],
        effect=_correlated(grid.between, chosen, normals[-size:]),
        spare=normals[4],
        sites=normal.values - noise * gap,
        doubts=normal.variances * (1 - noise),
        narrower=(prior.density(2 * sds) / prior.density(sds)).prod(axis=0)[chosen],
        log_evidence=float(np.logaddexp.reduce(weights)),
        tau2=grid.median_sd(softmax(weights)) ** 2,
    )


@dataclass(frozen=True, eq=False)
class _Grid:
    """Candidate covariances between sites. Each SD is unit × sinh(u), with u evenly spaced."""

    prior: Prior
    unit: float
    ends: Floats
    places: Floats
    correlation: Floats
    between: Floats
    log_prior: Floats

    @classmethod
    def wide(cls, evidence: Evidence, prior: Prior) -> "_Grid":
        unit = min(*prior.spreads, np.sqrt(evidence.variances.min())) / 2
        widest = 40 * max(prior.spreads) + 10 * evidence.values.std(axis=1).max()
        return cls.of(prior, unit, np.array([[0, np.arcsinh(widest / unit)]] * len(prior.spreads)))

    @classmethod
    def of(cls, prior: Prior, unit: float, ends: Floats) -> "_Grid":
        count = _GRID_POINTS[len(ends)]
        steps = np.diff(ends) / count
        axes = ends[:, :1] + steps * (np.arange(count) + 0.5)
        correlations = _CORRELATIONS if len(ends) > 1 else np.ones(1)
        *mesh, correlation = (part.ravel() for part in np.meshgrid(*axes, correlations))
        places = np.array(mesh)
        sds = unit * np.sinh(places)
        shares = prior.density(sds) * unit * np.cosh(places) * steps
        log_prior = np.log(shares).sum(axis=0) - np.log(len(correlations))
        between = _covariances(prior, sds, correlation)
        return cls(prior, unit, ends, places, correlation, between, log_prior)

    def central(self, shares: Floats) -> Floats:
        """The one covariance in the middle of a posterior."""
        sds = self.unit * np.sinh(self.places @ shares)
        return _covariances(self.prior, sds[:, None], self.correlation[None] @ shares)

    def median_sd(self, shares: Floats) -> float:
        """In the first way. Read between the grid's points, it does not jump as the data change."""
        low, high = self.ends[0]
        edges = np.linspace(low, high, _GRID_POINTS[len(self.ends)] + 1)
        below = np.bincount(edges.searchsorted(self.places[0]), shares).cumsum()
        return float(self.unit * np.sinh(np.interp(0.5, below, edges)))

    def closed_in(self, log_weights: Floats) -> "_Grid":
        credible = self.places[:, log_weights > log_weights.max() - _CREDIBLE]
        margin = 1.5 * np.diff(self.ends)[:, 0] / _GRID_POINTS[len(self.ends)]
        ends = [(credible.min(axis=1) - margin).clip(min=0), credible.max(axis=1) + margin]
        return _Grid.of(self.prior, self.unit, np.transpose(ends))


def _covariances(prior: Prior, sds: Floats, correlation: Floats) -> Floats:
    of_ways = sds * sds[:, None] * np.where(np.eye(len(sds))[..., None], 1, correlation)
    return np.einsum("ai,bj,abg->ijg", prior.ways, prior.ways, of_ways)


class _Fit(NamedTuple):
    """Generalised least squares at each covariance. Arrays end in covariance, then any site.

    Attributes:
        precision: The inverse of each site's covariance about the fitted mean.
        score: That precision times the site's residuals.
    """

    design: Floats
    coefficients: Floats
    uncertainty: Floats
    precision: Floats
    score: Floats
    log_evidence: Floats

    @classmethod
    def of(cls, evidence: Evidence, prior: Prior, design: Floats, between: Floats) -> "_Fit":
        size = len(evidence.values)
        terms, eye = size * len(design), np.eye(size)
        sampling = eye[..., None, None] * evidence.variances[:, None]
        precision, log_volume = _inverse(between[..., None] + sampling)
        belief, log_belief = np.eye(terms) / prior.mean_sd**2, 0.0
        if len(design) > 1:
            ways = np.array(prior.ways)
            belief[size:, size:] = np.linalg.inv(ways.T * np.square(prior.trends) @ ways)
            log_belief = np.linalg.slogdet(belief[size:, size:])[1]
        sums = precision @ (design * design[:, None]).reshape(-1, design.shape[1]).T
        sums = sums.reshape(size, size, -1, len(design), len(design)).transpose(3, 0, 4, 1, 2)
        uncertainty, log_information = _inverse(sums.reshape(terms, terms, -1) + belief[..., None])
        weighted = (precision * evidence.values[:, None]).sum(axis=1)
        totals = (weighted @ design.T).transpose(2, 0, 1).reshape(terms, -1)
        coefficients = (uncertainty * totals).sum(axis=1)
        fitted = coefficients.reshape(len(design), size, -1).transpose(1, 2, 0) @ design
        residuals = evidence.values[:, None] - fitted
        score = (precision * residuals).sum(axis=1)
        misfit = (score * residuals).sum(axis=(0, 2)) + (belief @ coefficients * coefficients).sum(
            0
        )
        cost = misfit + log_volume.sum(axis=1) + log_information - log_belief
        return cls(design, coefficients, uncertainty, precision, score, -cost / 2)

    def surprise(self) -> tuple[Floats, Floats]:
        """At one covariance: each estimate less its prediction from the rest, and the variance."""
        precision = self.precision[:, :, 0]
        reach = np.einsum("mk,ijk->mijk", self.design, precision).reshape(-1, *precision.shape[1:])
        shared = np.einsum("ajk,ab,bjk->jk", reach, self.uncertainty[..., 0], reach)
        alone = np.einsum("iik->ik", precision)
        variance = 1 / np.maximum(alone - shared, 1e-12 * alone)
        return self.score[:, 0] * variance, variance


def _matched(evidence: Evidence, normal: Evidence, found: _Fit) -> Evidence:
    """Normals that move what the other sites say of each site as its own likelihood does."""
    assert evidence.likelihood
    gap, variance = found.surprise()
    expected = normal.values - gap
    unknown = np.maximum(variance - normal.variances, 1e-9 * variance)
    share = unknown / variance
    nodes = (expected + share * gap)[..., None]
    nodes = nodes + np.sqrt(share * normal.variances)[..., None] * _NODES
    log_belief = -((nodes - expected[..., None]) ** 2) / (2 * unknown[..., None])
    density = softmax(evidence.likelihood(nodes) + log_belief, axis=-1)
    mean = (density * nodes).sum(axis=-1)
    spread = (density * (nodes - mean[..., None]) ** 2).sum(axis=-1)
    spread = np.maximum(spread, share * normal.variances / 9)
    slope = (mean - expected) / unknown
    # Far from its peak a log likelihood is nearly straight, which would put the normal's far away.
    farthest = np.abs(evidence.values - mean) + 3 * np.sqrt(evidence.variances)
    least = np.maximum(np.abs(slope) / farthest, 1 / (_VAGUE * unknown))
    precision = np.maximum(1 / spread - 1 / unknown, least)
    return Evidence(mean + slope / precision, 1 / precision)


def _inverse(matrices: Floats) -> tuple[Floats, Floats]:
    """Inverses and log determinants over the first two axes, which is quick for tiny matrices."""
    swept, log_determinant = matrices.copy(), np.zeros(matrices.shape[2:])
    for place in range(len(swept)):
        pivot, column = swept[place, place].copy(), swept[:, place].copy()
        log_determinant += np.log(pivot)
        swept -= column[:, None] * (column / pivot)
        swept[place] = swept[:, place] = column / pivot
        swept[place, place] = -1 / pivot
    return -swept, log_determinant


def _correlated(covariances: Floats, chosen: Ints, normals: Floats) -> Floats:
    used, place = np.unique(chosen, return_inverse=True)
    roots = np.linalg.cholesky(covariances[..., used].T)
    return np.einsum("dij,jd->id", roots[place], normals)


@cache
def _even_draws(stream: int) -> tuple[Floats, Floats]:
    """Uniforms, and normals in mirrored pairs, so that a symmetric answer is exactly so."""
    # A grid point, a spare, and two each of means, trends and new labs.
    uniform, *rest = qmc.Sobol(24, scramble=False).random(DRAWS // 2).T[stream::3] + 1 / DRAWS
    return np.tile(uniform, 2), np.hstack([ndtri(rest), -ndtri(rest)])
