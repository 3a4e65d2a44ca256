"""Logistic regressions that share a small design and differ in their counts, one to a lane."""

from typing import NamedTuple

import numpy as np

from labshift.core.arrays import Floats, Ints
from labshift.estimators.kernels.jit import helper, kernel, one_type
from labshift.estimators.kernels.maths import clear, log_ratio, logistic, multiply
from labshift.estimators.kernels.simd import (
    Simd,
    Simds,
    aligned_zeros,
    any_lane,
    filled,
    lanes_of,
    numbers,
    simd,
    skip,
    where,
)

_MOST_STEPS = 60
_LANES = lanes_of(np.float64)
_SPARE = 4  # `multiply` works on rows in fours.


class _Batch(NamedTuple):
    """Each array's first axis runs over the designs."""

    designs: Floats
    totals: Floats
    events: Floats
    tolerances: Floats
    least_scores: Floats


class _Shared(NamedTuple):
    columns: Floats  # (terms and their products in pairs, cells)
    precisions: Floats
    cells: int


def fit_batched(
    design: Floats,
    totals: Floats,
    events: Floats,
    start: Floats,
    tolerance: Floats | float,
    precisions: Floats | float = 0.0,
    least_score: Floats | float = -np.inf,
) -> Floats:
    """Coefficients by term and weighting, by Newton's method. Under separation they are finite.

    `design` is cells by terms, and the counts are cells by weightings. Any axes before those run
    over separate problems.

    A fit ends with the step that expects the deviance to fall by under `tolerance`. What the
    first step expects is the score statistic, and under `least_score` the fit stays at its
    start. A term that adds nothing to those before it stays too. `precisions` are those of
    normal priors centred on 0.
    """
    *problems, cells, terms = design.shape
    tables = (one_type(table.reshape(-1, *table.shape[-2:])) for table in (design, totals, events))
    limits = (one_type(np.ravel(np.zeros(problems) + each)) for each in (tolerance, least_score))
    fitted = np.array(start.reshape(-1, *start.shape[-2:]), np.float64, order="C")
    rows = terms * (terms + 3) // 2 + _SPARE
    columns = aligned_zeros((rows, cells), np.float64)
    scratch = aligned_zeros((4 * cells + 5 * terms + 4 * _SPARE + rows, _LANES), np.float64)
    shared = _Shared(columns, np.zeros(terms) + precisions, cells)
    _fit_all(_Batch(*tables, *limits), shared, fitted, scratch, np.zeros(cells, np.int64))
    return fitted.reshape(start.shape)


@kernel
def _fit_all(batch: _Batch, room: _Shared, fitted: Floats, scratch: Floats, held: Ints) -> None:
    problems, terms, width = fitted.shape
    for r in range(problems):
        totals, events = batch.totals[r], batch.events[r]
        cells = _load(batch.designs[r], totals, room.columns, held)
        shared = _Shared(room.columns, room.precisions, cells)
        coefs, counts = scratch[:terms], scratch[terms : terms + 2 * cells]
        for first in range(0, width, _LANES):
            used = min(_LANES, width - first)
            clear(simd(scratch), terms + 2 * cells)
            for cell in range(cells):
                for k in range(used):
                    counts[cell, k] = totals[held[cell], first + k]
                    counts[cells + cell, k] = events[held[cell], first + k]
            for term in range(terms):
                for k in range(used):
                    coefs[term, k] = fitted[r, term, first + k]
            _minimise(shared, simd(scratch), batch.tolerances[r], batch.least_scores[r])
            for term in range(terms):
                for k in range(used):
                    fitted[r, term, first + k] = coefs[term, k]


@helper
def _load(design: Floats, totals: Floats, columns: Floats, held: Ints) -> int:
    """List the cells that hold anyone, lay out their terms and products, and count them."""
    cells, terms = 0, design.shape[1]
    for cell in range(len(totals)):
        for total in totals[cell]:
            if total > 0:
                held[cells] = cell
                cells += 1
                break
    pair = terms
    for i in range(terms):
        column = columns[i]
        for cell in range(cells):
            column[cell] = design[held[cell], i]
        for j in range(i + 1):
            other, product = columns[j], columns[pair]
            for cell in range(cells):
                product[cell] = column[cell] * other[cell]
            pair += 1
    return cells


@helper
def _minimise(shared: _Shared, coefs: Simds, tolerance: float, least_score: float) -> None:
    """The counts follow the coefficients, and scratch space follows them."""
    terms = len(shared.precisions)
    counts = skip(coefs, terms)
    tried = skip(counts, 2 * shared.cells)
    step, newton = skip(tried, terms), skip(tried, 2 * terms)
    best, going = filled(tried, np.inf), filled(tried, 1)
    clear(step, terms)
    for taken in range(_MOST_STEPS):
        for term in range(terms):
            tried[term] = coefs[term] + step[term]
        loss, gain = _newton(shared, counts, tried, newton)
        if taken == 0:
            going = where(gain > least_score, going, 0.0)
        # In each lane, 1 where the step is kept, and 1 where the next one is the last.
        kept = where(loss < best + 1e-9, going, 0.0)
        last = where(gain > tolerance, 0.0, kept)
        for term in range(terms):
            reached = where(last > 0.0, tried[term] + newton[term], tried[term])
            coefs[term] = where(kept > 0.0, reached, coefs[term])
            step[term] = where(kept > 0.0, newton[term], step[term] * 0.25)
        best, going = where(kept > 0.0, loss, best), going - last
        if not any_lane(going > 0.0):
            break


@helper
def _newton(shared: _Shared, counts: Simds, coefs: Simds, step: Simds) -> tuple[Simd, Simd]:
    """Fill in Newton's step. Give the loss, and the fall in deviance that the step expects."""
    cells, terms, width = shared.cells, len(shared.precisions), shared.columns.shape[1]
    columns, gradient = numbers(simd(shared.columns)), skip(step, terms + _SPARE)
    residual = skip(gradient, terms + _SPARE)
    spread = skip(residual, cells + _SPARE)
    information, loss = skip(spread, cells + _SPARE), filled(coefs, 0)
    multiply(residual, cells, columns, (1, width), coefs, terms, False)
    for cell in range(cells):
        logit = residual[cell]
        total, events = counts[cell], counts[cells + cell]
        rarer = logistic(0.0 - abs(logit))
        loss += total * (max(logit, 0.0) + log_ratio(rarer / (2.0 - rarer))) - events * logit
        residual[cell] = events - total * where(logit < 0.0, rarer, 1.0 - rarer)
        spread[cell] = total * rarer * (1.0 - rarer)
    multiply(gradient, terms, columns, (width, 1), residual, cells, False)
    products = skip(columns, terms * width)
    multiply(information, terms * (terms + 1) // 2, products, (width, 1), spread, cells, False)
    for term in range(terms):
        pull = coefs[term] * shared.precisions[term]
        loss, gradient[term] = loss + pull * coefs[term] * 0.5, gradient[term] - pull
        information[term * (term + 3) // 2] += shared.precisions[term]
    return loss, _solve(information, gradient, step, terms)


@helper
def _solve(lower: Simds, gradient: Simds, step: Simds, terms: int) -> Simd:
    """Solve by LDLᵀ, overwriting the lower triangle with L and 1/D. Give gradient·step."""
    gain = filled(step, 0)
    for i in range(terms):
        row = skip(lower, i * (i + 1) // 2)
        for j in range(i):
            above = skip(lower, j * (j + 1) // 2)
            for k in range(j):
                row[j] -= row[k] * above[k]
        pivot = row[i]
        for j in range(i):
            share = row[j] * lower[j * (j + 3) // 2]
            pivot, row[j] = pivot - share * row[j], share
            gradient[i] -= share * gradient[j]
        row[i] = where(pivot > row[i] * 1e-9 + 1e-12, 1.0 / pivot, 0.0)
        step[i] = gradient[i] * row[i]
        gain += gradient[i] * step[i]
    for i in range(terms - 1, 0, -1):
        for j in range(i):
            step[j] -= lower[i * (i + 1) // 2 + j] * step[i]
    return gain
