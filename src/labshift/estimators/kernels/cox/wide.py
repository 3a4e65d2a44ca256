"""Cox fits for many columns: coordinate descent on each fit's working set.

The fits keep in step, so that one pass over the risk sets serves them all. That pass costs far
less than a sweep, so the quadratic model is renewed after every few sweeps.
"""

import numpy as np
from numpy.typing import NDArray

from labshift.core.arrays import Floats
from labshift.estimators.kernels.cox.likelihood import Rows, differentiate, loss_of, score
from labshift.estimators.kernels.descent import (
    Fit,
    extrapolate,
    fill_margins,
    penalty_of,
    sweep_once,
    weigh_columns,
)
from labshift.estimators.kernels.design import NULL_LAMBDA, Design, ceiling, momentum
from labshift.estimators.kernels.jit import helper, kernel
from labshift.estimators.kernels.maths import shuffle
from labshift.estimators.kernels.simd import lane, numbers, simd
from labshift.estimators.kernels.wide import (
    Work,
    admit,
    drop_idle,
    fill_descent,
    fit_in_lane,
    reach,
    work_for,
)

_MAX_STEPS = 2000
_MAX_SWEEPS = 20
_CURVATURE_LIFE = 4  # Steps that share the rows' weights.
_PROGRESS = np.dtype([("best", "f8"), ("weight", "f8"), ("streak", "i8"), ("settled", "i8")])


class Solver:
    """Up to a vector of fits, moved along the path one lambda at a time."""

    def __init__(self, design: Design, rows: Rows, sizes: Floats) -> None:
        self.design, self.rows = design, rows
        self.work = work = work_for(design)._replace(wrong=rows.wrong)
        self.progress = np.zeros(len(sizes), _PROGRESS)
        self.reached = np.zeros(work.slots.shape)
        work.lanes["n"][: len(sizes)], work.lanes["size"] = sizes, 1
        strength = sizes * design.sd[0].T
        work.barrier[:] = np.inf
        work.barrier[: len(strength), : len(sizes)] = np.where(
            strength > 0, strength * design.factor[:, None] * design.l1_ratio, np.inf
        )
        work.screen.barrier[:] = work.barrier

    def fit(self, lambdas: Floats, k: int) -> bool:
        """Solve at the lambda in place k, or with no penalised column if k is −1."""
        return _fit(self.design, self.rows, self.work, self.progress, self.reached, lambdas, k)

    def coefs(self, at: int) -> NDArray:
        slots = self.work.slots[at, : self.work.lanes["size"][at]]
        coefs = np.zeros(len(self.design.factor), self.rows.used.dtype)
        coefs[slots["column"]] = slots["beta"]
        return coefs[1:]

    def descent(self) -> NDArray:
        return self.work.descent[1 : len(self.design.factor), 0]


@kernel
def _fit(
    design: Design,
    rows: Rows,
    work: Work,
    progress: NDArray,
    reached: Floats,
    lambdas: Floats,
    k: int,
) -> bool:
    """Solve on the working sets, and again for any fit that a column outside would improve."""
    lam, zero = lambdas[k] if k >= 0 else NULL_LAMBDA, np.int64(0)
    drop_idle(work, len(progress))
    admit(design, work, zero, zero, reach(lambdas, k))
    for at in range(len(progress)):
        work.lanes[at].unsolved = 1
        extrapolate(fit_in_lane(design, work, zero, at), momentum(lambdas, k))
    converged = True
    while True:
        converged &= _minimise(design, rows, work, progress, reached, lam)
        fill_descent(design, work, zero, lambdas, k)
        if not admit(design, work, zero, zero, lam):
            score(rows)
            return converged


@helper
def _minimise(
    design: Design, rows: Rows, work: Work, progress: NDArray, reached: Floats, lam: float
) -> bool:
    """Step the unsolved fits until each settles, halving any step that raises its objective."""
    zero, count = np.int64(0), design.train.shape[2]
    for state in progress:
        state.best, state.streak, state.settled = np.inf, 0, 0
    for step in range(_MAX_STEPS):
        for at in range(len(progress)):
            if work.lanes[at].unsolved:
                fill_margins(fit_in_lane(design, work, zero, at))
                for i in range(count):
                    rows.margin[i, at] = work.by_row[at, 1, i]
        loss, busy = loss_of(rows, simd(rows.used), rows.efron), False
        simd(rows.losses)[0] = loss
        differentiate(rows)
        for at in range(len(progress)):
            if not work.lanes[at].unsolved:
                continue
            fit, state = fit_in_lane(design, work, zero, at), progress[at]
            objective = lane(loss, at) + penalty_of(fit, lam)
            if objective > ceiling(state.best):
                state.streak, state.settled = 0, 0
                for slot in fit.slots:
                    slot.beta = 0.5 * (slot.beta + slot.accepted)
            elif state.settled:
                work.lanes[at].unsolved = 0
                continue
            else:
                for i in range(count):
                    numbers(fit.wrong)[i] = rows.wrong[i, at]
                if state.streak % _CURVATURE_LIFE == 0:
                    for i in range(count):
                        numbers(fit.variance)[i] = rows.curvature[i, at]
                    state.weight = weigh_columns(fit, lam)
                size = _descend(fit, lam, state.weight, rows.enough[at], step)
                state.best, state.settled = objective, size <= rows.enough[at]
                state.streak = _carry_on(fit, reached[at], 0 if state.settled else state.streak)
            busy = True
        if not busy:
            return True
    return False


@helper
def _descend(fit: Fit, lam: float, weight: float, enough: float, step: int) -> float:
    """Go most of the way to the quadratic model's minimum. Returns the size of the move."""
    for slot in fit.slots:
        slot.accepted = slot.beta
    pull = size = 0.0
    for sweep in range(_MAX_SWEEPS):
        shuffle(fit.order, step + sweep)
        moved, pull = sweep_once(fit, lam, pull, weight)
        size += moved
        if moved <= max(enough, 0.2 * size):
            break
    return size


@helper
def _carry_on(fit: Fit, reached: Floats, streak: int) -> int:
    """Nesterov's momentum, from where the last descent `reached`, for as long as descents agree.

    The model overstates the curvature, so descents alone would crawl. Returns the new streak.
    """
    agreement = 0.0
    for place in range(len(fit.slots)):
        slot = fit.slots[place]
        agreement += (slot.beta - slot.accepted) * (slot.beta - reached[place]) * slot.curvature
    share = streak / (streak + 2) if agreement > 0 else 0.0
    for place in range(len(fit.slots)):
        slot = fit.slots[place]
        ahead, reached[place] = slot.beta + share * (slot.beta - reached[place]), slot.beta
        slot.beta = ahead if ahead * slot.beta > 0 else 0.0
    return streak + 1 if agreement > 0 or streak == 0 else 0
