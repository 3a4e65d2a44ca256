"""The penalised path for many columns: coordinate descent on a working set, fit by fit.

The fits advance along the path together, so that one pass over all columns, with a fit in each
lane, checks every fit's optimality and picks its working set for the next lambda.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labshift.core.arrays import Floats
from labshift.estimators.kernels.descent import SLOT, Fit, held_out_deviance, minimise
from labshift.estimators.kernels.design import (
    NULL_LAMBDA,
    Design,
    Paths,
    has_turned,
    momentum,
    null_fit,
    path_ends,
    scale_grid,
)
from labshift.estimators.kernels.jit import helper, inlined, kernel
from labshift.estimators.kernels.maths import clear
from labshift.estimators.kernels.screening import Screen, bound_descent, screen_for
from labshift.estimators.kernels.simd import (
    aligned_zeros,
    any_lane,
    lanes_of,
    simd,
)

_LANE = np.dtype([("n", "f8"), ("size", "i8"), ("loss", "f8"), ("unsolved", "i8")])
# Markers that help only together, as in a ratio or under a batch effect, enter after much noise.
# The held-out deviance may by then have risen by a fifth, and yet fall to a new least.
_HUMP = 0.25


class Work(NamedTuple):
    """The working sets, and scratch space."""

    lanes: NDArray  # (lanes,) of _LANE
    slots: NDArray  # (lanes, columns) of SLOT: each fit's working set, the intercept first
    order: NDArray  # (columns,): a Fit's
    ranked: NDArray  # (sets, columns): the order in which columns join a working set
    wanted: NDArray  # (columns,)
    by_row: NDArray  # (lanes, 5, rows): the runs of a Fit
    wrong: NDArray  # (rows, lanes)
    descent: NDArray  # (columns, lanes): minus the loss's gradient
    barrier: NDArray  # (columns, lanes): the descent per lambda that admits a column, or inf
    screen: Screen  # Its barrier is the same whether or not a column is in a working set


def solve(design: Design, paths: Paths) -> None:
    """Fill in the paths of every data set in the design."""
    _solve_batch(design, paths, work_for(design))


def work_for(design: Design) -> Work:
    _, width, rows = design.columns.shape
    dtype = design.columns.dtype
    count = lanes_of(dtype)
    return Work(
        np.zeros(count, _LANE),
        np.zeros((min(count, design.train.shape[1]), width), SLOT),
        np.zeros(width, np.int64),
        _rank_columns(design),
        np.zeros(width, np.bool_),
        aligned_zeros((count, 5, rows), dtype),
        aligned_zeros((rows, count), dtype),
        aligned_zeros((width, count), dtype),
        aligned_zeros((width, count), dtype),
        screen_for(design),
    )


def _rank_columns(design: Design) -> NDArray:
    """Order the columns by their values, so that their places in the table change no fit.

    Any order would do within the tolerance, but that can be enough to tip the choice of lambda.
    """
    columns = design.columns[:, : len(design.factor)]
    weights = np.sin(np.arange(columns.shape[2]) ** 2).astype(columns.dtype)
    return np.abs(np.einsum("rji,i->rj", columns, weights)).argsort(axis=1, kind="stable")


@kernel
def _solve_batch(design: Design, paths: Paths, work: Work) -> None:
    sets, fits, _ = design.train.shape
    for r in range(sets):
        lambdas = paths.lambdas[r]
        _, null_loss, n = null_fit(design, r, np.int64(0))
        for first in range(0, fits, len(work.lanes)):
            count, own_grid = min(len(work.lanes), fits - first), design.own_grid and first == 0
            _load(design, work, r, first, count)
            explained = 0.0
            for k in range(-1, paths.length[r]):
                converged = _fit_lambda(design, work, r, first, lambdas, k)
                paths.converged[r] &= converged
                if k < 0:
                    if own_grid:
                        scale_grid(lambdas, design, simd(work.descent), n)
                    continue
                for at in range(count):
                    held_out = design.held_out[r, first + at]
                    deviance = held_out_deviance(work.by_row[at], held_out, design.weight)
                    paths.deviance[r, first + at, k] = deviance
                for slot in range(work.lanes[0].size if first == 0 else 0):
                    paths.coefs[r, k, work.slots[0, slot].column] = work.slots[0, slot].beta
                before, explained = explained, 1 - work.lanes[0].loss / null_loss
                may_stop = design.stop_early and count == fits
                turned = may_stop and has_turned(paths.deviance[r], k, _HUMP, 0.0)
                if own_grid and (turned or path_ends(k, explained, before, design.l1_ratio)):
                    paths.length[r] = k + 1
                    break
            for at in range(count):
                for slot in range(work.lanes[at].size):
                    kept = work.slots[at, slot]
                    paths.last[r, first + at, kept.column] = kept.beta


@inlined
def reach(lambdas: Floats, k: int) -> float:
    """The lambda to admit columns at for the fit in place k. The check catches what this misses."""
    if k < 0:
        return NULL_LAMBDA
    lam, last = lambdas[min(k, len(lambdas) - 1)], lambdas[max(k - 1, 0)]
    return max(1.5 * lam - 0.5 * last, 0.8 * lam)  # Narrower than the strong rule's.


@helper
def _load(design: Design, work: Work, r: int, first: int, count: int) -> None:
    """Put the next fits in the lanes, each with the intercept alone."""
    clear(simd(work.descent), len(work.descent))
    for j in range(len(work.barrier)):
        for at in range(len(work.lanes)):
            work.barrier[j, at] = np.inf
    for at in range(count):
        state, slot, train = work.lanes[at], work.slots[at, 0], design.train[r, first + at]
        slot.beta, state.loss, state.n = null_fit(design, r, first + at)
        state.size, slot.earlier = 1, slot.beta
        for i in range(len(train)):
            work.by_row[at, 0, i] = design.weight[i] * (train[i] and state.n > 0)
        for j in range(1, len(design.factor)):
            sd = design.sd[r, first + at, j]
            if sd > 0 and state.n > 0:
                work.barrier[j, at] = state.n * design.factor[j] * sd * design.l1_ratio
    for j in range(len(work.barrier)):
        simd(work.screen.barrier)[j] = simd(work.barrier)[j]


@helper
def drop_idle(work: Work, count: int) -> None:
    for at in range(count):
        slots, kept = work.slots[at], 1
        for place in range(1, work.lanes[at].size):
            if slots[place].beta == 0:
                work.barrier[slots[place].column, at] = slots[place].l1
            else:
                slots[kept] = slots[place]
                kept += 1
        work.lanes[at].size = kept


@helper
def admit(design: Design, work: Work, r: int, first: int, lam: float) -> bool:
    """Add to the working sets each column that would leave 0 at this lambda."""
    descent, barrier, found = simd(work.descent), simd(work.barrier), False
    for j in range(1, len(design.factor)):
        work.wanted[j] = any_lane(abs(descent[j]) > barrier[j] * lam)
    for j in work.ranked[r]:
        if not work.wanted[j]:
            continue
        for at in range(len(work.lanes)):
            if abs(work.descent[j, at]) > work.barrier[j, at] * lam:
                state, sd = work.lanes[at], design.sd[r, first + at, j]
                slot, strength = work.slots[at, state.size], state.n * design.factor[j] * sd
                slot.column, slot.beta, slot.earlier, slot.accepted = j, 0.0, 0.0, 0.0
                slot.l1, slot.ridge = strength * design.l1_ratio, state.n * design.ridge[r, j]
                slot.l2 = strength * (1 - design.l1_ratio) * sd
                work.barrier[j, at] = np.inf
                state.size += 1
                state.unsolved, found = 1, True
    return found


@helper
def _fit_lambda(design: Design, work: Work, r: int, first: int, lambdas: Floats, k: int) -> bool:
    """Solve on the working sets, and again for any fit that a column outside would improve."""
    count = min(len(work.lanes), design.train.shape[1] - first)
    lam, share = lambdas[k] if k >= 0 else NULL_LAMBDA, momentum(lambdas, k)
    rows, converged, fresh = design.train.shape[2], True, True
    drop_idle(work, count)
    admit(design, work, r, first, reach(lambdas, k))
    while fresh or admit(design, work, r, first, lam):
        for at in range(count):
            state, runs = work.lanes[at], work.by_row[at]
            if not (fresh or state.unsolved):
                continue
            fit = fit_in_lane(design, work, r, at)
            # The fit on all rows is the one that is reported, and its start sets the grid.
            tol = design.tol * (1.0 if first + at else 1e-4 if lam == NULL_LAMBDA else 0.03)
            state.loss, done = minimise(fit, lam, state.loss, tol, share if fresh else -1.0)
            state.unsolved, converged = 0, converged and done
            for i in range(rows):
                work.wrong[i, at] = runs[2, i]
        fresh = False
        fill_descent(design, work, r, lambdas, k)
    return converged


@inlined
def fit_in_lane(design: Design, work: Work, r: int, at: int) -> Fit:
    columns, size, runs = design.columns[r], work.lanes[at].size, work.by_row[at]
    return Fit(
        simd(columns), columns.shape[1] // len(work.lanes), work.slots[at, :size],
        work.order[:size], design.weighted,
        simd(runs[0]), simd(runs[1]), simd(runs[2]), simd(runs[3]), simd(runs[4]),
    )  # fmt: skip


@inlined
def fill_descent(design: Design, work: Work, r: int, lambdas: Floats, k: int) -> None:
    """From `wrong` at the lambda in place k, as far as the check and the next fit need."""
    # The fit without penalised columns sets the grid, so it needs every descent exactly.
    coming = reach(lambdas, k + 1) if k >= 0 else 0.0
    bound_descent(design, r, work.screen, simd(work.wrong), simd(work.descent), coming)
