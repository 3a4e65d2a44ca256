"""Cox fits for few columns: Newton's method with the folds side by side."""

import numpy as np
from numpy.typing import NDArray

from labshift.core.arrays import Floats
from labshift.estimators.kernels.cox.likelihood import (
    DECAY,
    EVENTS,
    JUMP,
    KEPT,
    MISSED,
    NEXT_TO_NONE,
    Rows,
    differentiate,
    loss_of,
    score,
    two_sum,
)
from labshift.estimators.kernels.design import (
    MAX_NEWTON_STEPS,
    NULL_LAMBDA,
    Design,
    ceiling,
    momentum,
)
from labshift.estimators.kernels.jit import helper, inlined, kernel
from labshift.estimators.kernels.maths import clear, multiply
from labshift.estimators.kernels.narrow import HESSIAN_LIFE, extrapolate, state_of
from labshift.estimators.kernels.newton import TILE, VECTORS, State, newton_step, penalty_of
from labshift.estimators.kernels.simd import (
    Simd,
    Simds,
    aligned_zeros,
    any_lane,
    filled,
    lanes,
    simd,
    skip,
    where,
)

# Neighbouring risk sets have nearly one mean, so the Hessian takes them in about this many groups.
_GROUPS = 64
_STALE = 0.05  # The share of the loss's whole fall that must have come since the last Hessian.


class Solver:
    """Up to a vector of fits, moved along the path one lambda at a time."""

    def __init__(self, design: Design, rows: Rows, sizes: Floats) -> None:
        self.design, self.rows = design, rows
        width, count = design.columns.shape[1], len(rows.enough)
        self.vectors = aligned_zeros((VECTORS + width, width, count), rows.used.dtype)
        self.tile = aligned_zeros((3 * TILE, count), rows.used.dtype)
        runs = self.vectors[:, : len(design.factor), : len(sizes)]
        self.runs = dict(zip(State._fields[:VECTORS], runs, strict=False))
        sd = design.sd[0].T
        strength = sizes * design.factor[:, None] * sd
        self.runs["l1"][:] = strength * design.l1_ratio
        self.runs["l2"][:] = strength * (1 - design.l1_ratio) * sd
        self.runs["ridge"][:] = sizes * design.ridge[0, :, None]
        self.runs["free"][:] = sizes * sd > 0
        self.null = self.renewed_at = rows.losses[0].copy()

    def fit(self, lambdas: Floats, k: int) -> bool:
        """Solve at the lambda in place k, or with no penalised column if k is −1."""
        losses = self.rows.losses[0]
        # Far along the path the fits hardly move, and nor does their Hessian.
        stale = (self.renewed_at - losses > _STALE * (self.null - losses)).any()
        renew = bool(k < 0 or (k % HESSIAN_LIFE == 2 and stale))
        converged = _fit(self.design, self.rows, self.vectors, self.tile, lambdas, k, renew)
        self.renewed_at = losses.copy() if renew else self.renewed_at
        self.null = self.renewed_at if k < 0 else self.null
        return converged

    def coefs(self, at: int) -> NDArray:
        return self.runs["beta"][1:, at].copy()

    def descent(self) -> NDArray:
        return self.runs["slope"][1:, 0]


@kernel
def _fit(
    design: Design,
    rows: Rows,
    vectors: NDArray,
    tile: NDArray,
    lambdas: Floats,
    k: int,
    renew: bool,
) -> bool:
    s = state_of(design, 0, vectors, tile)
    extrapolate(s, momentum(lambdas, k))
    lam = lambdas[k] if k >= 0 else NULL_LAMBDA
    converged = _minimise(s, rows, lam, renew)
    _fill_margins(s, rows)
    score(rows)
    return converged


@helper
def _fill_margins(s: State, rows: Rows) -> None:
    multiply(simd(rows.margin), s.rows, s.data, (1, s.stride), s.beta, s.columns, False)


@helper
def _minimise(s: State, rows: Rows, lam: float, renew: bool) -> bool:
    """Newton's method from `beta`, halving any step that raises the objective."""
    best, enough = filled(s.beta, np.inf), simd(rows.enough)[0]
    for step in range(MAX_NEWTON_STEPS):
        _fill_margins(s, rows)
        loss = loss_of(rows, simd(rows.used), rows.efron)
        objective = loss + penalty_of(s, lam)
        worse = objective > ceiling(best)
        if any_lane(worse):
            for j in range(s.columns):
                s.beta[j] = where(worse, 0.5 * (s.beta[j] + s.accepted[j]), s.beta[j])
            continue
        best, simd(rows.losses)[0] = objective, loss
        differentiate(rows)
        for start in range(0, s.rows, TILE):
            count, data = min(TILE, s.rows - start), skip(s.data, start)
            wrong = skip(simd(rows.wrong), start)
            _correlate(s, s.descent, s.columns, data, wrong, count, start > 0)
        if (renew and step == 0) or step >= 2:
            _second_moments(s, rows)
            if len(rows.until):
                _centre_late(s, rows)
            else:
                _centre_on_risk_sets(s, rows)
        size, fall = newton_step(s, lam, enough)
        if not any_lane(size > 10.0 * enough):
            simd(rows.losses)[0] = loss - fall
            return True
    for j in range(s.columns):
        s.beta[j] = s.accepted[j]
    return False


@helper
def _correlate(
    s: State, out: Simds, columns: int, data: Simds, values: Simds, count: int, adds: bool
) -> None:
    multiply(out, columns, data, (s.stride, 1), values, count, adds)


@helper
def _second_moments(s: State, rows: Rows) -> None:
    """The lower triangle of Σ expected·x·x'."""
    for start in range(0, s.rows, TILE):
        count, data = min(TILE, s.rows - start), skip(s.data, start)
        for j in range(1, s.columns):
            for i in range(count):
                s.tile[i] = simd(rows.expected)[start + i] * data[j * s.stride + i]
            _correlate(s, skip(s.hessian, j * s.width), j + 1, data, s.tile, count, start > 0)
    for j in range(1, s.columns):
        # Keeps the matrix positive definite when columns are collinear or rounding errs.
        s.hessian[j * s.width + j] *= 1 + (1e-5 if lanes(s.beta[0]) == 16 else 1e-12)


@helper
def _centre_on_risk_sets(s: State, rows: Rows) -> None:
    """Take each risk set's mean out of the Hessian, and mirror its lower triangle."""
    at_risk, means, hazard = s.tile, skip(s.tile, TILE), simd(rows.hazard)
    blocks, events = len(rows.first_event), filled(s.beta, 0)
    group = 1 + blocks // _GROUPS
    clear(means, s.columns)
    for block in range(blocks):
        kept, first = skip(simd(rows.by_block), KEPT * block), rows.first_event[block]
        if rows.opens[block]:
            clear(at_risk, s.columns)
        for j in range(1, s.columns):
            at_risk[j] *= kept[DECAY]
            means[j] += kept[JUMP] * at_risk[j]
        for i in range(rows.starts[block], rows.starts[block + 1]):
            share = hazard[i] * (kept[JUMP] if i < first else kept[JUMP] - kept[MISSED])
            for j in range(1, s.columns):
                at_risk[j] += hazard[i] * s.data[j * s.stride + i]
                means[j] += share * s.data[j * s.stride + i]
        events += kept[EVENTS]
        if rows.opens[block + 1] or block % group == 0:
            _subtract_square(s, means, 1.0 / max(events, NEXT_TO_NONE))
            clear(means, s.columns)
            events = filled(s.beta, 0)


@helper
def _centre_late(s: State, rows: Rows) -> None:
    """The same with late entry. A group of risk sets ends when too many rows have come or gone."""
    means, hazard, zero = s.tile, simd(rows.hazard), filled(s.beta, 0)
    events, moves_before = zero, 0
    totals, errors = skip(s.tile, TILE), skip(s.tile, 2 * TILE)
    clear(totals, s.columns)
    clear(errors, s.columns)
    clear(means, s.columns)
    for block in range(len(rows.first_event)):
        kept, first = skip(simd(rows.by_block), KEPT * block), rows.first_event[block]
        come, gone = rows.starts[block + 1], rows.first_leaving[block + 1]
        if _GROUPS * (come + gone - moves_before) > come - gone:
            _subtract_square(s, means, 1.0 / max(events, NEXT_TO_NONE))
            clear(means, s.columns)
            events, moves_before = zero, come + gone
        for j in range(1, s.columns):
            total, error, tied, column = totals[j], errors[j], zero, skip(s.data, j * s.stride)
            for k in range(rows.first_leaving[block], rows.first_leaving[block + 1]):
                i = rows.leaving[k]
                total, error = two_sum(total, error, zero - hazard[i] * column[i])
            for i in range(rows.starts[block], rows.starts[block + 1]):
                total, error = two_sum(total, error, zero + hazard[i] * column[i])
                if i >= first:
                    tied += hazard[i] * column[i]
            totals[j], errors[j] = two_sum(total, zero, error)
            means[j] += kept[JUMP] * totals[j] - kept[MISSED] * tied
        events += kept[EVENTS]
    _subtract_square(s, means, 1.0 / max(events, NEXT_TO_NONE))


@inlined
def _subtract_square(s: State, vector: Simds, times: Simd) -> None:
    for j in range(1, s.columns):
        for k in range(1, j + 1):
            entry = s.hessian[j * s.width + k] - vector[j] * times * vector[k]
            s.hessian[j * s.width + k] = s.hessian[k * s.width + j] = entry
