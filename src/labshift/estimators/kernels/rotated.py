"""Ridge paths on far more columns than rows.

A squared penalty is the same in any rotation of the standardised columns, and their principal
axes are no more than the rows. So each fit is solved on its own training rows' axes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labshift.core.arrays import Bools, Floats, Ints
from labshift.estimators.kernels import wide
from labshift.estimators.kernels.design import Design, Paths
from labshift.estimators.kernels.simd import aligned_zeros, round_up

_MOST_ROWS = 2_000  # With more, finding the axes costs what it saves.


class Fit(NamedTuple):
    """One fit's path, kept as weights of the rows, which are far fewer than the columns."""

    columns: NDArray
    weight: Floats  # Of each column, squared. It is 0 for those that were not turned
    of_rows: NDArray  # (lambdas, rows)
    others: Ints  # Those columns, with the intercept's
    of_others: NDArray  # (lambdas, others)

    def coefs(self, places: int | slice) -> Floats:
        found = self.of_rows[places] @ self.columns.T * self.weight
        found[..., self.others] = self.of_others[places]
        return found


Fits = list[list[Fit]]
"""By data set and fit."""


def suits(design: Design) -> bool:
    rows = design.train.shape[2]
    return design.l1_ratio == 0 and rows <= _MOST_ROWS and len(design.factor) > 2 * rows


def solve(design: Design, paths: Paths) -> Fits:
    """Fill in the paths of every data set in the design."""
    if design.own_grid:  # Its first fit scales the grid.
        first = {name: getattr(design, name)[:, :1].copy() for name in ("sd", "train", "held_out")}
        start = paths._replace(length=np.ones_like(paths.length))
        wide.solve(design._replace(**first), start)
    sets, fits, _ = design.train.shape
    solved = [[_solve_one(design, paths, r, fit) for fit in range(fits)] for r in range(sets)]
    for r, each in enumerate(solved):
        paths.coefs[r] = each[0].coefs(slice(None))
        paths.last[r] = [fit.coefs(paths.length[r] - 1) for fit in each]
    return solved


def _solve_one(design: Design, paths: Paths, r: int, fit: int) -> Fit:
    sd, train = design.sd[r, fit], design.train[r, fit]
    rows, columns = len(train), design.columns[r, : len(sd)]
    sign = columns[0, :rows].astype(np.float64)
    turned = (design.factor > 0) & (design.ridge[r] == 0) & (sd > 0)
    others = np.flatnonzero(~turned & (sd > 0))
    weight = np.divide(1, sd * np.sqrt(design.factor), out=np.zeros_like(sd), where=turned)
    weighted = columns[:, :rows] * weight[:, None].astype(columns.dtype)
    rounding = max(1e-10, 10 * np.finfo(columns.dtype).eps)
    products = weighted.T @ weighted * np.outer(sign, sign)
    scores, spread, mix, centre = _axes(products, train, rounding)
    axes = len(spread)
    width = 1 + axes + len(others)
    reduced = aligned_zeros((1, round_up(width, 4), rows), columns.dtype)
    reduced[0, :width, :rows] = np.vstack([sign, scores.T * sign, columns[others, :rows]])
    small = design._replace(
        columns=reduced,
        sd=np.concatenate([sd[:1], np.ones(axes), sd[others]])[None, None],
        ridge=np.concatenate([np.zeros(1 + axes), design.ridge[r, others]])[None],
        train=train[None, None],
        held_out=design.held_out[r, fit][None, None],
        factor=np.concatenate([[0], spread**-2, design.factor[others]]),
        own_grid=False,
    )
    found = Paths(
        paths.lambdas[r : r + 1],
        paths.length[r : r + 1],
        np.zeros((1, paths.lambdas.shape[1], width), columns.dtype),
        np.zeros((1, 1, width), columns.dtype),
        paths.deviance[r : r + 1, fit : fit + 1],
        paths.converged[r : r + 1],
    )
    wide.solve(small, found)
    intercepts, on_axes, rest = np.split(found.coefs[0], [1, 1 + axes], axis=1)
    of_rows = (on_axes @ mix.T * sign).astype(columns.dtype)
    of_others = np.column_stack([intercepts[:, 0] - on_axes @ centre, rest])
    return Fit(columns[:, :rows], weight**2, of_rows, np.append(0, others), of_others)


def _axes(products: Floats, train: Bools, rounding: float) -> tuple[Floats, Floats, Floats, Floats]:
    """From the rows' inner products: each row's standardised score on each axis, the axis's SD,
    the mix of rows that gives that score, and the training mean that was taken off it."""
    means = products[:, train].mean(axis=1)
    centred = products[:, train] - means[:, None] - means[train] + means[train].mean()
    squares, vectors = np.linalg.eigh(centred[train])
    kept = squares > max(rounding * squares[-1], 0)
    spread, mix = np.sqrt(squares[kept] / train.sum()), np.zeros((len(train), kept.sum()))
    mix[train] = vectors[:, kept] / np.sqrt(squares[kept]) / spread
    return centred @ mix[train], spread, mix, means @ mix
