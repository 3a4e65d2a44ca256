"""The penalised path for few columns: the folds go side by side, and reuse their Hessians."""

import numpy as np
from numpy.typing import NDArray

from labshift.core.arrays import Bools, Floats, Ints
from labshift.estimators.kernels.design import (
    NULL_LAMBDA,
    Design,
    Paths,
    clipped_likelihood,
    momentum,
    null_fit,
    path_ends,
    scale_grid,
)
from labshift.estimators.kernels.jit import helper, inlined, kernel
from labshift.estimators.kernels.maths import clear, log
from labshift.estimators.kernels.newton import TILE, VECTORS, State, minimise, penalty_of
from labshift.estimators.kernels.simd import (
    aligned_zeros,
    any_lane,
    filled,
    lane,
    lanes,
    lanes_of,
    numbers,
    round_up,
    simd,
    skip,
    where,
)

# Lambdas that share a Hessian, unless one of them needs a third step.
HESSIAN_LIFE = 6
_STALE = 1.01  # The factor by which the loss must have fallen.


def solve(design: Design, paths: Paths) -> None:
    """Fill in the paths of every data set in the design."""
    _, width, rows = design.columns.shape
    dtype = design.columns.dtype
    count = lanes_of(dtype)
    vectors = aligned_zeros((VECTORS + width, width, count), dtype)
    by_row = aligned_zeros((3 * TILE + rows, count), dtype)
    trail = aligned_zeros((count, width, round_up(paths.lambdas.shape[1], count)), dtype)
    _solve_batch(design, paths, vectors, by_row, trail, np.zeros(rows, np.int64))


@kernel
def _solve_batch(
    design: Design, paths: Paths, vectors: NDArray, by_row: NDArray, trail: NDArray, picked: Ints
) -> None:
    sets, fits, _ = design.train.shape
    for r in range(sets):
        s = state_of(design, r, vectors, by_row)
        for first in range(0, fits, len(trail)):
            _load(s, design, r, first)
            _follow_path(s, design, paths, r, first, trail)
            for k in range(min(len(trail), fits - first)):
                held_out, deviance = design.held_out[r, first + k], paths.deviance[r, first + k]
                _score(s, trail[k], held_out, design.weight, deviance[: paths.length[r]], picked)
                for j in range(s.columns):
                    paths.last[r, first + k, j] = trail[k, j, paths.length[r] - 1]


@inlined
def state_of(design: Design, r: int, vectors: NDArray, by_row: NDArray) -> State:
    _, width, stride = design.columns.shape
    v, tile = simd(vectors), simd(by_row)
    return State(
        v, skip(v, width), skip(v, 2 * width), skip(v, 3 * width), skip(v, 4 * width),
        skip(v, 5 * width), skip(v, 6 * width), skip(v, 7 * width), skip(v, 8 * width),
        skip(v, 9 * width), skip(v, 10 * width), skip(v, 11 * width), skip(v, 12 * width),
        skip(v, 13 * width), skip(v, 14 * width),
        tile, skip(tile, 3 * TILE), numbers(simd(design.columns[r])),
        stride, design.train.shape[2], len(design.factor), width, design.weighted,
    )  # fmt: skip


@helper
def _load(s: State, design: Design, r: int, first: int) -> None:
    """Put the next fits in the lanes. Spare lanes and one-class fits have no rows."""
    count = lanes(s.beta[0])
    clear(s.beta, VECTORS * s.width)
    clear(s.used, s.rows)
    for k in range(min(count, design.train.shape[1] - first)):
        train, sd = design.train[r, first + k], design.sd[r, first + k]
        numbers(s.beta)[k], _, n = null_fit(design, r, first + k)
        if n == 0:
            continue
        for i in range(s.rows):
            numbers(s.used)[i * count + k] = train[i] * design.weight[i]
        for j in range(s.columns):
            at, strength = j * count + k, n * design.factor[j] * sd[j]
            numbers(s.l1)[at] = strength * design.l1_ratio
            numbers(s.l2)[at] = strength * (1 - design.l1_ratio) * sd[j]
            numbers(s.ridge)[at] = n * design.ridge[r, j]
            numbers(s.free)[at] = sd[j] > 0


@helper
def _follow_path(
    s: State, design: Design, paths: Paths, r: int, first: int, trail: NDArray
) -> None:
    """Fit every lambda. If these lanes lead, the first has all rows and settles the grid."""
    lambdas, leads = paths.lambdas[r], first == 0
    own_grid, fits = leads and design.own_grid, min(len(trail), design.train.shape[1] - first)
    apart = trail.shape[1] * trail.shape[2]
    # The fit on all rows is the one that is reported, so it is held to more.
    s.tile[0] = filled(s.tile, 4 * design.tol)
    numbers(s.tile)[0] *= 0.25 if leads else 1.0
    tol = s.tile[0]
    _, null_loss, n = null_fit(design, r, np.int64(0))
    loss, explained = filled(s.beta, np.inf), 0.0
    renewed_at = loss
    for k in range(-1, paths.length[r]):
        lam = lambdas[k] if k >= 0 else NULL_LAMBDA
        best = loss + penalty_of(s, lam)
        extrapolate(s, momentum(lambdas, k))
        # Far along the path the fits hardly move, and nor does their Hessian.
        renew = k < 0 or (k % HESSIAN_LIFE == 2 and any_lane(renewed_at > _STALE * loss))
        loss, converged = minimise(s, lam, best, tol, renew)
        renewed_at = loss if renew else renewed_at
        paths.converged[r] &= converged
        if k < 0:
            if own_grid:
                scale_grid(lambdas, design, s.slope, n)
            continue
        for j in range(s.columns):
            betas, entry = numbers(skip(s.beta, j)), numbers(simd(trail[0, j]))
            for fit in range(fits):
                entry[fit * apart + k] = betas[fit]
            if leads:
                paths.coefs[r, k, j] = trail[0, j, k]
        before, explained = explained, 1 - lane(loss, 0) / null_loss
        if own_grid and path_ends(k, explained, before, design.l1_ratio):
            paths.length[r] = k + 1
            return


@helper
def extrapolate(s: State, share: float) -> None:
    """Carry on along the path, but take no coefficient through 0."""
    for j in range(s.columns):
        now = s.beta[j]
        step = now - s.earlier[j]
        bend = where(s.earliest[j] * now > 0.0, step - (s.earlier[j] - s.earliest[j]), 0.0)
        # The whole bend would magnify the last solutions' own errors too much.
        ahead = now + share * (step + 0.7 * bend)
        s.earliest[j] = s.earlier[j]
        s.beta[j] = where(ahead * now > 0.0, ahead, 0.0) if j else ahead
        s.accepted[j] = s.earlier[j] = now


@helper
def _score(
    s: State, coefs: NDArray, held_out: Bools, weight: Floats, deviance: Floats, rows: Ints
) -> None:
    """One fold's held-out deviance, with a lambda in each lane. `rows` is scratch space."""
    path, count = simd(coefs), lanes(s.beta[0])
    across, found = coefs.shape[1] // count, 0
    for i in range(s.rows):
        rows[found] = i
        found += held_out[i]
    # Seven clipped likelihoods can be multiplied without underflow, and share a logarithm.
    together = 1 if s.weighted else 7
    for block in range(0, len(deviance), count):
        summed, at = filled(path, 0), skip(path, block // count)
        for start in range(0, found, together):
            product = filled(path, 1)
            for place in range(start, min(start + together, found)):
                margin = filled(path, 0)
                for j in range(s.columns):
                    margin += s.data[j * s.stride + rows[place]] * at[j * across]
                product *= clipped_likelihood(margin)
            summed -= 2.0 * weight[rows[start]] * log(product)
        for k in range(min(count, len(deviance) - block)):
            deviance[block + k] = lane(summed, k)
