"""The coefficients of the robust lasso and of the blend, for either kind of outcome."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from labshift.core.arrays import Floats
from labshift.estimators.loss import Loss, Tuned, free_columns
from labshift.estimators.path import Penalty
from labshift.estimators.shifts import Shifts

CAUTION = 1.5  # Variances from a few labs are uncertain, and too low a one costs the more.
MOST_GIVEN_UP = 0.02
"""Of a simpler model's held-out AUC or C within a lab."""

_MOST_OFFSET = 3.0  # As an SD in log odds. Past it, bold risks would only be boldly wrong.
_SHARES = np.linspace(0, 1, 11)
_FLATTENING = 0.346  # Normal noise of variance v flattens a logistic curve by √(1 + 0.346·v).


class Robust(NamedTuple):
    """The fits, the penalised one that they start from, and the plain lasso's share in them."""

    fits: Floats
    tuned: Tuned
    plain_share: float
    converged: bool


def robust_lasso(problem: Loss, X: Floats, penalty: Penalty, shifts: Shifts) -> Robust:
    """Penalise each marker by its variance between labs, but keep the scale and the ranking."""
    plain, aligned = problem.tuned(X, penalty), shifts.aligned
    plain_fits = problem.fits(X, plain)
    if not shifts.variance.any():
        return Robust(plain_fits, plain, 1.0, plain.path.converged)
    variance = CAUTION * shifts.variance
    charge = problem.curvature(aligned, penalty, variance) * variance
    tuned = problem.tuned(aligned, penalty, charge)
    # The charge is there to choose markers. It also shrinks every risk, which this undoes.
    offset = np.sqrt(shifts.of_score(tuned.coef))
    limits = 1.0, max(_MOST_OFFSET / max(offset, 1e-9), 1.0)
    fits = problem.calibrated(aligned, problem.fits(aligned, tuned), penalty, limits)
    fits, share = _no_worse(problem, aligned, fits, plain_fits)
    return Robust(fits, tuned, share, plain.path.converged and tuned.path.converged)


def blend(problem: Loss, X: Floats, penalty: Penalty, shifts: Shifts) -> tuple[Floats, bool]:
    """The mean of a sparse, a dense and a marginal model, and whether their fits converged."""
    sparse = robust_lasso(problem, X, penalty, shifts)
    dense = problem.tuned(X, replace(penalty, l1_ratio=0.0))
    mean = (sparse.fits + problem.fits(X, dense) + _marginal(problem, penalty, shifts)) / 3
    (coef, *_), _ = _no_worse(problem, shifts.aligned, mean, sparse.fits)
    flattened = coef / np.sqrt(1 + _FLATTENING * shifts.of_score(coef))
    return flattened, sparse.converged and dense.path.converged


def _marginal(problem: Loss, penalty: Penalty, shifts: Shifts) -> Floats:
    """Each marker by its own link with the outcome, over its variance within and between labs.

    It leans on no correlation between markers, and those travel worse than the links do.
    """
    centred, residuals = shifts.aligned - shifts.aligned.mean(axis=0), problem.residuals()
    rows = np.vstack([np.ones(len(centred)), problem.splits[0]])
    rows /= rows.sum(axis=1, keepdims=True)
    links = rows * (residuals - (rows @ residuals)[:, None]) @ centred
    variance = centred.var(axis=0) + CAUTION * shifts.variance
    if penalty.factor is not None:
        variance = variance * np.asarray(penalty.factor)
    usable = (np.ptp(centred, axis=0) > 0) & ~free_columns(penalty, len(variance))
    fits = links / np.where(usable, variance, np.inf)
    return problem.calibrated(shifts.aligned, fits, penalty, (0.0, np.inf))


def _no_worse(problem: Loss, X: Floats, fits: Floats, simpler: Floats) -> tuple[Floats, float]:
    """The fits with the least share of the simpler ones that ranks held-out rows about as well."""
    first, second = problem.held_out(X, fits), problem.held_out(X, simpler)
    enough = problem.concordance(second) - MOST_GIVEN_UP
    share = next(
        s for s in _SHARES if not problem.concordance((1 - s) * first + s * second) < enough
    )
    return (1 - share) * fits + share * simpler, float(share)
