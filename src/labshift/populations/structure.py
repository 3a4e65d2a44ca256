"""The means, variances and correlations that a scenario states, as arrays."""

import math
from functools import lru_cache

import numpy as np
import scipy

from labshift.core.arrays import Floats
from labshift.populations.scenario import Scenario


def case_means(scenario: Scenario) -> Floats:
    """μ: each marker's mean among cases. That of controls is −μ."""
    sharing = math.sqrt(scenario.informative or 1) if scenario.mu_is == "total" else 1
    return np.where(np.arange(scenario.markers) < scenario.informative, scenario.mu / sharing, 0.0)


def case_spreads(scenario: Scenario) -> Floats:
    """Each marker's SD among cases. That of controls is 1."""
    informative = np.arange(scenario.markers) < scenario.informative
    return np.where(informative, math.sqrt(scenario.variance_ratio), 1.0)


def lab_variances(scenario: Scenario) -> Floats:
    """Each marker's τ²."""
    reached = np.ceil(np.round(np.arange(scenario.markers + 1) * scenario.shifted_share, 9))
    return np.where(np.diff(reached) > 0, scenario.tau2, scenario.tau2_rest)


def batch_count(scenario: Scenario) -> int:
    """How many batch factors reach a marker. Marker j has factor j modulo this."""
    return min(scenario.batch_factors, scenario.markers) if scenario.batch_sd else 0


def batch_loadings(scenario: Scenario, weights: Floats) -> Floats:
    """What a weighted sum of the markers puts on each standard normal batch factor."""
    count = batch_count(scenario)
    if not count:
        return weights[..., :0]
    padding = [(0, 0)] * (weights.ndim - 1) + [(0, -scenario.markers % count)]
    dealt = np.pad(weights, padding).reshape(*weights.shape[:-1], -1, count)
    return scenario.batch_sd * dealt.sum(axis=-2)


def batch_offsets(scenario: Scenario, factors: Floats) -> Floats:
    """What those factors add to each marker."""
    return scenario.batch_sd * factors[..., np.arange(scenario.markers) % batch_count(scenario)]


def best_weights(scenario: Scenario, over_labs: bool) -> Floats:
    """Σ⁻¹μ, where Σ is the covariance within a class: of one lab, or of all labs together."""
    between = lab_variances(scenario) * over_labs

    def covariance(weights: Floats) -> Floats:
        product = correlate(scenario, loadings(scenario, weights)) + between * weights
        if over_labs and scenario.batch_sd:
            product += batch_offsets(scenario, batch_loadings(scenario, weights))
        return product

    operator = scipy.sparse.linalg.LinearOperator((scenario.markers,) * 2, covariance, dtype=float)
    return scipy.sparse.linalg.cg(operator, case_means(scenario), rtol=1e-10)[0]


@lru_cache(maxsize=64)
def severity(scenario: Scenario) -> tuple[Floats, Floats]:
    """The true log odds in SDs within a class: its weights, and the markers' rise with one SD."""
    weights, means = best_weights(scenario, over_labs=False), case_means(scenario)
    distance = math.sqrt(means @ weights) or math.inf
    return weights / distance, means / distance


def correlate(scenario: Scenario, noise: Floats) -> Floats:
    """L·noise along the last axis, where L·L′ is the markers' correlation matrix."""
    if not scenario.rho:
        return noise
    if scenario.correlation == "ar1":
        return _carry_forward(scenario.rho, noise * _innovation_spreads(scenario))
    width = scenario.block_size if scenario.correlation == "blocks" else scenario.markers
    starts = np.arange(0, scenario.markers, width)
    sizes = np.diff(starts, append=scenario.markers)
    unshared = math.sqrt(1 - scenario.rho)
    common = (np.sqrt(unshared**2 + sizes * scenario.rho) - unshared) / sizes
    sums = np.add.reduceat(noise, starts, axis=-1)
    return unshared * noise + np.repeat(common * sums, sizes, axis=-1)


def loadings(scenario: Scenario, weights: Floats) -> Floats:
    """L′·weights: what a weighted sum of the markers puts on each independent source of noise."""
    if scenario.rho and scenario.correlation == "ar1":
        backward = _carry_forward(scenario.rho, weights[..., ::-1])[..., ::-1]
        return backward * _innovation_spreads(scenario)
    return correlate(scenario, weights)  # The other roots are symmetric.


def _innovation_spreads(scenario: Scenario) -> Floats:
    return np.where(np.arange(scenario.markers) == 0, 1.0, math.sqrt(1 - scenario.rho**2))


def _carry_forward(rho: float, values: Floats) -> Floats:
    from scipy.signal import lfilter  # Slow to import, and few studies need it.

    return lfilter([1.0], [1.0, -rho], values, axis=-1)
