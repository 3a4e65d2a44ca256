"""The path of penalised logistic fits, as glmnet defines it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from labshift.core.arrays import Bools, Floats, Ints
from labshift.estimators.kernels import narrow, rotated, wide
from labshift.estimators.kernels.design import GATHERED, Design, Paths, standardise
from labshift.estimators.kernels.jit import one_type
from labshift.estimators.kernels.simd import aligned_zeros, round_up

DEFAULT_TOL = 1e-6
GRID_SIZE = 100
NARROW_COLUMNS = 50


@dataclass(frozen=True)
class Penalty:
    """λ·Σ factor_j·[l1_ratio·|β_j| + (1 − l1_ratio)·β_j²/2] on standardised columns.

    `ridge` adds ½·Σ ridge_j·β_j² on the original scale, whatever λ is.
    """

    l1_ratio: float
    factor: Floats
    ridge: Floats


@dataclass(frozen=True)
class Path:
    """One fit for each lambda, from the largest down, on the columns' original scale.

    `folds` gives each fold's coefficients at a place, if the solver could keep them in little room.
    """

    lambdas: Floats
    coefs: Floats
    intercepts: Floats
    converged: bool
    folds: Callable[[int], Floats] | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Solved:
    """The paths of a batch of data sets, with what brings them back to the original scale."""

    paths: Paths
    centre: Floats
    scale: Floats
    kept: rotated.Fits

    def path(self, r: int) -> Path:
        """The whole path of one data set."""
        length = self.paths.length[r]
        coefs, intercepts = _unscale(self.paths.coefs[r, :length], self.centre[r], self.scale[r])
        found = self.paths.lambdas[r, :length], coefs, intercepts, bool(self.paths.converged[r])
        return Path(*found, folds=partial(self._folds, r) if self.kept else None)

    def _folds(self, r: int, place: int) -> Floats:
        return np.array([fit.coefs(place)[1:] for fit in self.kept[r][1:]]) / self.scale[r]

    def at(self, places: Ints) -> tuple[Floats, Floats]:
        """Each data set's coefficients and intercept at one place on its path."""
        return _unscale(self.paths.coefs[np.arange(len(places)), places], self.centre, self.scale)


def fit_path(
    X: Floats,
    y: Floats,
    lambdas: Floats | None,
    penalty: Penalty,
    tol: float,
    weight: Floats | None = None,
) -> Path:
    """Fit a 0/1 outcome at each lambda, or on glmnet's grid, without cross-validation."""
    no_folds = np.zeros((1, 0, len(y)), np.bool_)
    splits = no_folds, no_folds
    return solve_paths(X[None], y[None], splits, lambdas, penalty, tol, weight=weight).path(0)


def solve_paths(
    X: Floats,
    y: Floats,
    splits: tuple[Bools, Bools],
    lambdas: ArrayLike | None,
    penalty: Penalty,
    tol: float,
    stop_early: bool = False,
    weight: Floats | None = None,
) -> Solved:
    """Fit each data set X[r], y[r] on all its rows and in each of its folds.

    `splits` holds the training and held-out masks, shaped (sets, folds, rows). `stop_early`
    lets a path on many columns end once its held-out deviance has clearly turned. Any `weight`
    has a mean of about 1, and is that of each row in every data set.
    """
    design, centre, scale = design_of(X, y, splits, penalty, _precision(tol, y.shape[1]), weight)
    paths, kept = _solved(design._replace(stop_early=bool(stop_early)), lambdas, tol)
    return Solved(paths, centre, scale, kept)


def last_of_each(
    X: Floats,
    y: Floats,
    train: Bools,
    lambdas: Floats,
    penalty: Penalty,
    tol: float,
    weight: Floats,
) -> Floats:
    """For each mask of training rows, the coefficients at the last lambda. They share a design."""
    splits = train[None], np.zeros_like(train)[None]
    design, _, scale = design_of(X[None], y[None], splits, penalty, _precision(tol, len(y)), weight)
    folds = {name: getattr(design, name)[:, 1:] for name in ("sd", "train", "held_out")}
    return _solved(design._replace(**folds), lambdas, tol)[0].last[0, :, 1:] / scale[0]


def _precision(tol: float, rows: int) -> DTypeLike:
    """Single precision doubles the speed, and its rounding is far below an ordinary tolerance."""
    return np.float32 if tol >= 1e-8 and rows <= 200_000 else np.float64


def _solved(design: Design, lambdas: ArrayLike | None, tol: float) -> tuple[Paths, rotated.Fits]:
    design = design._replace(tol=max(float(tol), 1e-16), own_grid=lambdas is None)
    (sets, _, n), p, dtype = design.train.shape, len(design.factor) - 1, design.columns.dtype
    grid = grid_of(lambdas, n, p)
    paths = Paths(
        lambdas=np.tile(grid, (sets, 1)),
        length=np.full(sets, len(grid), np.int64),
        coefs=np.zeros((sets, len(grid), p + 1), dtype),
        last=np.zeros((sets, design.train.shape[1], p + 1), dtype),
        deviance=np.zeros((sets, design.train.shape[1], len(grid))),
        converged=np.ones(sets, np.bool_),
    )
    # A Hessian for every lane pays only with few columns, and with folds to fill the lanes.
    if p <= NARROW_COLUMNS and design.train.shape[1] > 2:
        narrow.solve(design, paths)
    elif rotated.suits(design):
        return paths, rotated.solve(design, paths)
    else:
        wide.solve(design, paths)
    return paths, []


def grid_of(lambdas: ArrayLike | None, n: int, p: int) -> Floats:
    """The lambdas from the largest down or, without any, glmnet's as shares of the largest."""
    if lambdas is None:
        return (1e-2 if n < p else 1e-4) ** (np.arange(GRID_SIZE) / (GRID_SIZE - 1))
    return -np.sort(-np.array(lambdas, np.float64, ndmin=1))


def design_of(
    X: Floats,
    y: Floats,
    splits: tuple[Bools, Bools],
    penalty: Penalty,
    dtype: DTypeLike,
    weight: Floats | None,
) -> tuple[Design, Floats, Floats]:
    """The solvers' design, with each column's centre and scale."""
    sets, n, p = X.shape
    everything = np.ones((sets, 1, n), np.bool_)
    train = np.concatenate([everything, splits[0]], axis=1)
    factor = np.append(0.0, penalty.factor)
    weight = np.ones(n) if weight is None else np.array(weight, np.float64)
    design = Design(
        columns=aligned_zeros((sets, round_up(p + 1, 4), n), dtype),
        sd=np.zeros((sets, train.shape[1], p + 1)),
        ridge=np.zeros((sets, p + 1)),
        train=np.ascontiguousarray(train),
        held_out=np.ascontiguousarray(np.concatenate([~everything, splits[1]], axis=1)),
        weight=weight,
        weighted=bool((weight != 1).any()),
        factor=factor * (p / (factor.sum() or 1.0)),
        l1_ratio=float(penalty.l1_ratio),
        tol=0.0,
        own_grid=False,
        stop_early=False,
    )
    centre, scale = np.empty((2, sets, p))
    scratch = aligned_zeros((GATHERED + train.shape[1], n), np.float64)
    standardise(one_type(X), one_type(y), design, centre, scale, scratch)
    design.ridge[:, 1:] = np.minimum(penalty.ridge / scale / scale, 1e15)
    return design, centre, scale


def _unscale(fits: NDArray, centre: Floats, scale: Floats) -> tuple[Floats, Floats]:
    coefs = fits[:, 1:] / scale
    return coefs, fits[:, 0] - np.einsum("...j,...j->...", coefs, centre)
