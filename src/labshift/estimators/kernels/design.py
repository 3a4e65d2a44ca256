"""What both path solvers work on, and the rules of the path that they share.

A batch holds several data sets of one shape. Each has several fits: the first on all rows,
then one for each fold. Column 0 is the intercept's. Losses are weighted sums over rows.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labshift.core.arrays import Bools, Floats, Ints
from labshift.estimators.kernels.jit import helper, inlined, kernel
from labshift.estimators.kernels.maths import logistic
from labshift.estimators.kernels.simd import Simd, Simds, filled, lane, lanes, simd, total, where

# So large that every penalised coefficient is 0.
NULL_LAMBDA = 1e15
MAX_NEWTON_STEPS = 200
GATHERED = 8
# Probabilities are clipped to [1e-5, 1 − 1e-5] in the held-out deviance.
_CLIP = math.log(1e5 - 1)
# The held-out deviance has turned once it is this many lambdas past its least, and this far above.
_PATIENCE, _CLEAR_RISE = 10, 10.0


class Design(NamedTuple):
    """The batch's data. Every fit shares the columns, and has its own SDs in its penalty."""

    columns: NDArray  # (sets, columns, rows): centred, scaled, and negated in rows of class 0
    sd: Floats  # (sets, fits, columns): on that scale; 0 where constant in the fit's rows
    ridge: Floats  # (sets, columns): on that scale
    train: Bools  # (sets, fits, rows)
    held_out: Bools  # (sets, fits, rows)
    weight: Floats  # (rows,): with a mean of 1
    weighted: bool  # Whether any differs from 1. If not, many rows' losses share a logarithm
    factor: Floats  # (columns,)
    l1_ratio: float
    tol: float
    own_grid: bool  # Whether the lambdas are shares of the largest, and the path may end early
    stop_early: bool  # Whether it may also end once the held-out deviance has turned


class Paths(NamedTuple):
    """What a solver fills in."""

    lambdas: Floats  # (sets, lambdas)
    length: Ints  # (sets,): how many lambdas were fitted
    coefs: NDArray  # (sets, lambdas, columns): of the first fit, on the design's scale
    last: NDArray  # (sets, fits, columns): the same of every fit, at the last lambda
    deviance: Floats  # (sets, fits, lambdas): summed over the held-out rows
    converged: Bools  # (sets,)


@kernel
def standardise(
    X: Floats, y: Floats, design: Design, centre: Floats, scale: Floats, scratch: Floats
) -> None:
    """Fill in the design's columns and SDs, and record each column's centre and scale.

    The centre is the mean in the fit where the column varies least. An outlier that one fold
    leaves out then costs that fold no precision. `scratch` has a run of vectors for each of
    `GATHERED` columns, and one for each fit's rows.
    """
    sets, n, p = X.shape
    for r in range(sets):
        sd, train, out = design.sd[r], design.train[r], design.columns[r]
        for i in range(n):
            out[0, i] = 2 * y[r, i] - 1
        for fit in range(len(train)):
            for i in range(n):
                scratch[GATHERED + fit, i] = train[fit, i] * design.weight[i]
        for j in range(p):
            if j % GATHERED == 0:  # Neighbours share a cache line, so they are fetched together.
                for i in range(n):
                    for k in range(min(GATHERED, p - j)):
                        scratch[k, i] = X[r, i, j + k]
            column = scratch[j % GATHERED]
            least, centre[r, j] = np.inf, 0.0
            for fit in range(len(train)):
                mean, sd[fit, j + 1] = _moments(column, scratch[GATHERED + fit])
                if 0 < sd[fit, j + 1] < least:
                    least, centre[r, j] = sd[fit, j + 1], mean
            scale[r, j] = sd[0, j + 1] if sd[0, j + 1] > 0 else np.inf
            middle, shrink = centre[r, j], 1 / scale[r, j]
            for fit in range(len(train)):
                # Beside an outlier this far out, the other rows are as good as constant.
                sd[fit, j + 1] = sd[fit, j + 1] * shrink if sd[fit, j + 1] * shrink > 1e-14 else 0.0
            for i in range(n):
                out[j + 1, i] = (column[i] - middle) * shrink * (2 * y[r, i] - 1)


@helper
def _moments(column: Floats, used: Floats) -> tuple[float, float]:
    first = 0
    while not used[first]:
        first += 1
    origin, values, weights = column[first], simd(column), simd(used)
    rows = gaps = squares = filled(values, 0)
    for i in range(len(used) // lanes(rows)):
        gap = where(weights[i] > 0.0, values[i] - origin, 0.0)
        rows += weights[i]
        gaps += weights[i] * gap
        squares += weights[i] * gap * gap
    count, linear, square = total(rows), total(gaps), total(squares)
    shift = linear / count
    sd = math.sqrt(max(square / count - shift * shift, 0.0))
    # Values that differ only by rounding, like 0.3 and 0.1 + 0.2, are a constant.
    return origin + shift, sd if sd > 1e-14 * abs(origin) else 0.0


@helper
def null_fit(design: Design, r: int, fit: int) -> tuple[float, float, float]:
    """The intercept and loss without markers, and the rows' weight: 0 if one class is absent."""
    signs, rows, count, cases = design.columns[r, 0], design.train[r, fit], 0.0, 0.0
    for i in range(len(rows)):
        count += design.weight[i] * rows[i]
        cases += design.weight[i] * (rows[i] & (signs[i] > 0))
    if cases == 0 or cases == count:
        return (20.0 if cases else -20.0), 0.0, 0.0
    share = cases / count
    loss = -cases * math.log(share) - (count - cases) * math.log1p(-share)
    return math.log(share / (1 - share)), loss, count


@helper
def scale_grid(lambdas: Floats, design: Design, descent: Simds, n: float) -> None:
    """Start the grid where the column with the steepest loss is just held at 0."""
    steepest = 1e-6  # With nothing to select, any grid serves.
    for j in range(1, len(design.factor)):
        if design.factor[j] > 0 and n > 0:
            steepest = max(steepest, abs(lane(descent[j], 0)) / design.factor[j] / n)
    # The slight excess outweighs rounding.
    top = steepest * (1 + 1e-6) / max(design.l1_ratio, 1e-3)
    for k in range(len(lambdas)):
        lambdas[k] *= top


@inlined
def path_ends(k: int, explained: float, before: float, l1_ratio: float) -> bool:
    """glmnet's rule, except that a ridge-like path, which starts slowly, goes on."""
    return k >= 4 and (explained > 0.999 or (explained - before < 1e-5 and l1_ratio >= 0.1))


@kernel
def has_turned(deviance: Floats, k: int, share: float, amount: float) -> bool:
    """Whether the held-out deviance is rising at lambda k, and clearly past its least.

    `deviance` is fits by lambdas, and its first fit holds nothing out. The rise must also be over
    this `share` of the least, and over this `amount`.
    """
    folds, best, least, last, rises = len(deviance) - 1, 0, np.inf, np.inf, 0
    for place in range(k + 1):
        summed = 0.0
        for fold in range(1, folds + 1):
            summed += deviance[fold, place]
        if summed < least:
            best, least = place, summed
        last, rises = summed, rises + 1 if summed > last else 0
    if k - best < _PATIENCE or rises < _PATIENCE // 2 - 1:
        return False
    rise, squares = last - least, 0.0
    for fold in range(1, folds + 1):
        squares += (deviance[fold, k] - deviance[fold, best] - rise / folds) ** 2
    noise = 2 * math.sqrt(squares * folds / max(folds - 1, 1))
    return rise > max(_CLEAR_RISE, noise, share * least, amount)


@inlined
def momentum(lambdas: Floats, k: int) -> float:
    """The share of the last step along the path to repeat as the start for lambda k."""
    if k < 2:
        return 0.0
    last, coming = lambdas[k - 1] / lambdas[k - 2], lambdas[k] / lambdas[k - 1]
    return 1.0 if coming > 0.7 and abs(coming - last) < 0.1 * (1 - last) else 0.0


@inlined
def ceiling(objective: Simd) -> Simd:
    """What a step may raise the objective to before it counts as worse, allowing for rounding."""
    return objective * (1 + 1e-5) + 1e-5


@inlined
def negligible(objective: Simd, tol: Simd) -> Simd:
    """A gap too small to close. The floor ends a fit whose objective falls to 0 for ever."""
    return tol * (objective + 0.01)


@inlined
def clipped_likelihood(margin: Simd) -> Simd:
    return logistic(min(max(margin, -_CLIP), _CLIP))
