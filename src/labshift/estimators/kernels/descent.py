"""One penalised fit on a working set of columns, by coordinate descent with rows in the lanes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labshift.core.arrays import Bools, Floats, Ints
from labshift.estimators.kernels.design import (
    MAX_NEWTON_STEPS,
    ceiling,
    clipped_likelihood,
    negligible,
)
from labshift.estimators.kernels.jit import helper, inlined
from labshift.estimators.kernels.maths import clear, dot, log, misfit, shuffle
from labshift.estimators.kernels.simd import Simds, filled, lane, lanes, simd, skip, total

_FIELDS = (
    "beta",
    "earlier",  # The solution before the latest
    "accepted",  # The last value that lowered the objective
    "l1",  # The penalties for a lambda of 1
    "l2",
    "ridge",
    "mean",  # The weighted mean of the column
    "curvature",
    "inverse",
)
SLOT = np.dtype([("column", "i8"), *((name, "f8") for name in _FIELDS)])
_MAX_SWEEPS = 2000


class Fit(NamedTuple):
    """A working set, and runs of vectors that cover the rows."""

    data: Simds
    length: int  # Vectors in a column
    slots: NDArray
    order: Ints  # Of the slots in a sweep
    weighted: bool
    used: Simds  # The training rows' weights, and 0 in the others
    margin: Simds
    wrong: Simds  # The wrong class's probability, or its linear model during sweeps
    variance: Simds
    spare: Simds


@helper
def minimise(fit: Fit, lam: float, loss: float, tol: float, share: float) -> tuple[float, bool]:
    """Newton's method from the latest solution, whose loss is given.

    `share` of the last step along the path is repeated first; if negative, the lambda is not new.
    """
    best = loss + penalty_of(fit, lam)
    extrapolate(fit, share)
    settled = False
    for _ in range(MAX_NEWTON_STEPS):
        loss, surprise = _evaluate(fit)
        objective = loss + penalty_of(fit, lam)
        enough = negligible(objective, tol)
        worse = objective > ceiling(best)
        if loss == 0 or (settled and not worse and surprise <= enough):
            return loss, True
        for slot in fit.slots:
            if worse:
                slot.beta = 0.5 * (slot.beta + slot.accepted)
            else:
                slot.accepted = slot.beta
        best = best if worse else objective
        settled = not worse and _newton_step(fit, lam, enough)
    for slot in fit.slots:
        slot.beta = slot.accepted
    return _evaluate(fit)[0], False


@inlined
def extrapolate(fit: Fit, share: float) -> None:
    for place in range(len(fit.slots)):
        slot = fit.slots[place]
        slot.accepted = slot.beta
        if share >= 0:
            ahead, slot.earlier = slot.beta + share * (slot.beta - slot.earlier), slot.beta
            slot.beta = ahead if place == 0 or ahead * slot.beta > 0 else 0.0


@helper
def penalty_of(fit: Fit, lam: float) -> float:
    penalty = 0.0
    for slot in fit.slots:
        size = abs(slot.beta)
        penalty += size * (lam * slot.l1 + 0.5 * size * (lam * slot.l2 + slot.ridge))
    return penalty


@inlined
def _column(fit: Fit, place: int) -> Simds:
    return skip(fit.data, fit.slots[place].column * fit.length)


@helper
def fill_margins(fit: Fit) -> None:
    clear(fit.margin, fit.length)
    last = len(fit.slots) - 1
    for place in range(0, len(fit.slots), 2):  # Two columns share a pass over the margins.
        first, second = _column(fit, place), _column(fit, min(place + 1, last))
        a = filled(fit.data, fit.slots[place].beta)
        b = filled(fit.data, fit.slots[place + 1].beta if place < last else 0.0)
        for i in range(fit.length):
            fit.margin[i] = fit.margin[i] + a * first[i] + b * second[i]


@helper
def _evaluate(fit: Fit) -> tuple[float, float]:
    """The loss, and a bound on what is left to gain because the quadratic model was off."""
    fill_margins(fit)
    loss = surprise = 0.0
    for start in range(0, fit.length, 64):
        product = filled(fit.data, 1)
        shortfall = gaps = filled(fit.data, 0)
        for i in range(start, min(start + 64, fit.length)):
            wrong, variance, likelier = misfit(fit.margin[i], fit.used[i])
            gap = wrong - fit.wrong[i]
            gaps += gap * gap / (max(variance, fit.variance[i]) + 1e-9)
            fit.wrong[i], fit.variance[i] = wrong, variance
            if fit.weighted:
                shortfall += fit.used[i] * log(likelier)
            else:
                product *= likelier
            shortfall += fit.used[i] * min(fit.margin[i], 0.0)
        loss -= total(log(product) + shortfall)
        surprise += total(gaps)
    return loss, surprise


@helper
def weigh_columns(fit: Fit, lam: float) -> float:
    """Give each slot its curvature in the quadratic model, and return the rows' total weight.

    Each column is centred on its weighted mean, in effect, which takes the intercept out.
    """
    signs = fit.data
    for i in range(fit.length):
        fit.spare[i] = fit.variance[i] * signs[i]
    weight = dot(fit.spare, signs, fit.length)
    for place in range(1, len(fit.slots), 2):  # Two at a time, so that no sum waits for its last.
        other = min(place + 1, len(fit.slots) - 1)
        a, b = _column(fit, place), _column(fit, other)
        linear_a = square_a = linear_b = square_b = filled(signs, 0)
        for i in range(fit.length):
            linear_a += fit.spare[i] * a[i]
            linear_b += fit.spare[i] * b[i]
            square_a += fit.variance[i] * a[i] * a[i]
            square_b += fit.variance[i] * b[i] * b[i]
        _weigh(fit.slots[place], total(linear_a), total(square_a), weight, lam)
        _weigh(fit.slots[other], total(linear_b), total(square_b), weight, lam)
    return weight


@inlined
def _weigh(slot: Any, linear: float, square: float, weight: float, lam: float) -> None:
    slot.mean = linear / weight
    slot.curvature = square * (1 + 1e-6) - weight * slot.mean * slot.mean
    slot.inverse = 1 / (slot.curvature + lam * slot.l2 + slot.ridge + 1e-300)


@helper
def _newton_step(fit: Fit, lam: float, enough: float) -> bool:
    """Move towards the quadratic model's minimum, and say whether it was reached."""
    weight = weigh_columns(fit, lam)
    pull, size = dot(fit.wrong, fit.data, fit.length), 0.0
    for sweep in range(_MAX_SWEEPS):
        shuffle(fit.order, sweep)
        moved, pull = sweep_once(fit, lam, pull, weight)
        size += moved
        if moved <= max(enough, 1e-4 * size):
            break
    fit.slots[0].beta += pull / weight
    for i in range(fit.length):
        fit.wrong[i] -= fit.spare[i] * (pull / weight)
    return moved <= enough


@helper
def sweep_once(fit: Fit, lam: float, pull: float, weight: float) -> tuple[float, float]:
    """Update each coefficient once. `pull` is the intercept's descent."""
    moved, change, changed = 0.0, 0.0, fit.data
    for turn in range(1, len(fit.slots)):
        slot, column = fit.slots[fit.order[turn]], _column(fit, fit.order[turn])
        descent = _update_then_dot(fit, change, changed, column)
        target = descent + (slot.curvature * slot.beta - slot.mean * pull)
        limit = lam * slot.l1
        new = (target - min(max(target, -limit), limit)) * slot.inverse
        change, changed, slot.beta = new - slot.beta, column, new
        moved += change * change * slot.curvature
        pull -= change * slot.mean * weight
    _update_then_dot(fit, change, changed, changed)
    return moved, pull


@inlined
def _update_then_dot(fit: Fit, change: float, changed: Simds, column: Simds) -> float:
    """Apply one coefficient's change and find the next one's descent, in one pass over the rows."""
    wrong, variance, step = fit.wrong, fit.variance, filled(column, change)
    even = odd = filled(column, 0)
    for i in range(0, fit.length - 1, 2):
        first = wrong[i] - step * (variance[i] * changed[i])
        second = wrong[i + 1] - step * (variance[i + 1] * changed[i + 1])
        even += first * column[i]
        odd += second * column[i + 1]
        wrong[i], wrong[i + 1] = first, second
    if fit.length & 1:
        i = fit.length - 1
        wrong[i] -= step * (variance[i] * changed[i])
        even += wrong[i] * column[i]
    return total(even + odd)


@helper
def held_out_deviance(runs: NDArray, held_out: Bools, weight: Floats) -> float:
    """The summed deviance of the held-out rows, from the runs of a solved `Fit`."""
    margins, gathered, found = runs[1], runs[4], 0
    for i in range(len(held_out)):
        gathered[found] = margins[i]
        found += held_out[i]
    run = simd(gathered)
    count, deviance, row = lanes(run[0]), 0.0, 0
    for start in range(0, found, count):
        rows = -2.0 * log(clipped_likelihood(run[start // count]))
        for k in range(min(count, found - start)):
            while not held_out[row]:
                row += 1
            deviance += weight[row] * lane(rows, k)
            row += 1
    return deviance
