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


class RobustFit(NamedTuple):
    """The fits, the penalised one that they start from, and the plain lasso's share in them."""

    fits: Floats
    tuned: Tuned
    plain_share: float
    converged: bool


def robust_lasso(loss: Loss, X: Floats, penalty: Penalty, shifts: Shifts) -> RobustFit:
    """Penalise each marker by its variance between labs, but keep the scale and the ranking."""
    plain, aligned = loss.tuned(X, penalty), shifts.aligned
    plain_fits = loss.fits(X, plain)
    if not shifts.variance.any():
        return RobustFit(plain_fits, plain, 1.0, plain.path.converged)
    variance = CAUTION * shifts.variance
    charge = loss.curvature(aligned, penalty, variance) * variance
    tuned = loss.tuned(aligned, penalty, charge)
    # The charge is there to choose markers. It also shrinks every risk, which this undoes.
    offset = np.sqrt(shifts.of_score(tuned.coef))
    limits = 1.0, max(_MOST_OFFSET / max(offset, 1e-9), 1.0)
    fits = loss.calibrated(aligned, loss.fits(aligned, tuned), penalty, limits)
    fits, share = _no_worse(loss, aligned, fits, plain_fits)
    return RobustFit(fits, tuned, share, plain.path.converged and tuned.path.converged)


def blend(loss: Loss, X: Floats, penalty: Penalty, shifts: Shifts) -> tuple[Floats, bool]:
    """The mean of a sparse, a dense and a marginal model, and whether their fits converged."""
    sparse = robust_lasso(loss, X, penalty, shifts)
    dense = loss.tuned(X, replace(penalty, l1_ratio=0.0))
    mean = (sparse.fits + loss.fits(X, dense) + _marginal(loss, penalty, shifts)) / 3
    (coef, *_), _ = _no_worse(loss, shifts.aligned, mean, sparse.fits)
    flattened = coef / np.sqrt(1 + _FLATTENING * shifts.of_score(coef))
    return flattened, sparse.converged and dense.path.converged


def _marginal(loss: Loss, penalty: Penalty, shifts: Shifts) -> Floats:
    """Each marker by its own link with the outcome, over its variance within and between labs.

    It leans on no correlation between markers, and those travel worse than the links do.
    """
    centred, residuals = shifts.aligned - shifts.aligned.mean(axis=0), loss.residuals()
    rows = np.vstack([np.ones(len(centred)), loss.splits[0]])
    rows /= rows.sum(axis=1, keepdims=True)
    links = rows * (residuals - (rows @ residuals)[:, None]) @ centred
    variance = centred.var(axis=0) + CAUTION * shifts.variance
    if penalty.factor is not None:
        variance = variance * np.asarray(penalty.factor)
    usable = (np.ptp(centred, axis=0) > 0) & ~free_columns(penalty, len(variance))
    fits = links / np.where(usable, variance, np.inf)
    return loss.calibrated(shifts.aligned, fits, penalty, (0.0, np.inf))


def _no_worse(loss: Loss, X: Floats, fits: Floats, simpler: Floats) -> tuple[Floats, float]:
    """The fits with the least share of the simpler ones that ranks held-out rows about as well."""
    first, second = loss.held_out(X, fits), loss.held_out(X, simpler)
    enough = loss.concordance(second) - MOST_GIVEN_UP
    share = next(s for s in _SHARES if not loss.concordance((1 - s) * first + s * second) < enough)
    return (1 - share) * fits + share * simpler, float(share)
