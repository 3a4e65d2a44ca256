"""Newton's method, for likelihoods from which each stratum's baseline has dropped out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from labshift.core.arrays import Floats, Ints
from labshift.stats.logistic import pseudo_inverse

_MOST_STEPS = 100
_RANK_TOLERANCE = 1e-9
_LONGEST_MOVE = 10.0  # In log hazards or log odds.

Likelihood = Callable[[Floats, Floats], tuple[float, Floats, Floats]]
"""From columns and scores: the log likelihood, each row's share of its slope, its information."""


@dataclass(frozen=True, eq=False)
class StratifiedFit:
    """As `LogisticFit`. `influences` has each row's influence on each coefficient."""

    coef: Floats
    covariance: Floats
    influences: Floats
    log_likelihood: float
    converged: bool
    separated: bool


def within(columns: Floats, strata: Ints) -> Floats:
    """The columns less their means in each stratum. One that is constant there is exactly 0."""
    _, first, place, sizes = np.unique(strata, True, True, True)
    moved, sums = columns - columns[first[place]], np.zeros((len(sizes), columns.shape[1]))
    np.add.at(sums, place, moved)
    return moved - (sums / sizes[:, None])[place]


def spanning(centred: Floats) -> Floats:
    """The directions in which the rows differ. Duplicated columns share each."""
    varies = centred.any(axis=0)
    size = np.linalg.norm(centred[:, varies], axis=0)
    _, sizes, axes = np.linalg.svd(centred[:, varies] / size, full_matrices=False)
    kept = axes[sizes > _RANK_TOLERANCE * sizes.max(initial=0)]
    directions = np.zeros((centred.shape[1], len(kept)))
    directions[varies] = (kept / size).T
    return directions


def maximise(likelihood: Likelihood, centred: Floats, ridge: ArrayLike = 0.0) -> StratifiedFit:
    """`ridge` is the precision of a normal prior centred on 0, for every coefficient or each."""
    size = np.where(centred.any(axis=0), centred.std(axis=0), np.inf)
    columns, precision = centred / size, np.asarray(ridge) / size**2

    def at(coef: Floats) -> tuple[float, Floats, Floats]:
        value, slopes, information = likelihood(columns, columns @ coef)
        return value - float(precision @ coef**2 / 2), slopes, information + np.diag(precision)

    coef, converged = np.zeros(columns.shape[1]), False
    value, slopes, information = at(coef)
    for _ in range(_MOST_STEPS):
        inverse = pseudo_inverse(information)
        step = inverse @ (slopes.sum(axis=0) - precision * coef)
        longest = float(np.abs(columns @ step).max())
        if converged or longest < 1e-10:
            converged = True
            break
        step *= min(1.0, max(_LONGEST_MOVE, np.abs(columns @ coef).max()) / longest)
        for _ in range(40):
            if (trial := at(coef + step))[0] >= value - 1e-12 * (1 - value):
                break
            step /= 2
        converged = trial[0] - value < 1e-10 * (0.1 - value)
        coef, (value, slopes, information) = coef + step, trial
    value += float(precision @ coef**2 / 2)
    covariance, influences = inverse / np.outer(size, size), slopes @ inverse / size
    separated = converged and longest > 0.1
    return StratifiedFit(coef / size, covariance, influences, value, converged, separated)
