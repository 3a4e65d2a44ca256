"""What the three solvers share: the working sets, and the check of the columns outside them."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labshift.core.arrays import Floats
from labshift.estimators.kernels.design import NULL_LAMBDA, Design, momentum
from labshift.estimators.kernels.jit import inlined, kernel
from labshift.estimators.kernels.simd import aligned_zeros, round_up
from labshift.estimators.kernels.wide import Work, admit, drop_idle, fill_descent, reach, work_for

LEAST_RISK = 1e-5
"""Held-out probabilities are clipped to this, as in glmnet."""


class Solver(ABC):
    """Up to a vector of fits, moved along the path one lambda at a time.

    Attributes:
        sizes: The weight of each fit's training rows.
        tols: Each fit's tolerance.
        held_out: The fit and the row of each held-out score.
    """

    def __init__(self, design: Design, y: NDArray, sizes: Floats, tols: Floats) -> None:
        self.design, self.y, self.sizes, self.tols = design, y, sizes, tols
        self.work = work = work_for(design)
        self.held_out = np.nonzero(design.held_out[0])
        work.lanes["n"][: len(sizes)], work.lanes["size"] = sizes, 1
        work.lanes["loss"] = np.inf
        work.by_row[: len(sizes), 0, : len(y)] = design.train[0] * design.weight
        strength = sizes * design.sd[0].T
        work.barrier[:] = np.inf
        work.barrier[: len(strength), : len(sizes)] = np.where(
            strength > 0, strength * design.factor[:, None] * design.l1_ratio, np.inf
        )
        work.screen.barrier[:] = work.barrier

    @classmethod
    def arranged(cls, design: Design, y: NDArray) -> tuple[Design, NDArray]:
        """The rows, or rows that stand for them, as the solver needs them."""
        return design, y

    @classmethod
    def for_fits(cls, design: Design, y: NDArray) -> list[Self]:
        """As many as the design's fits need. The first fit is reported, so it is held to more."""
        sizes = design.train[0] @ design.weight
        tols = design.tol * np.append(0.03, np.ones(len(sizes) - 1))
        design, y = cls.arranged(design, y)
        count, solvers = aligned_zeros((1,), design.columns.dtype).size, []
        for part in (slice(first, first + count) for first in range(0, len(sizes), count)):
            own = {key: getattr(design, key)[:, part].copy() for key in ("sd", "train", "held_out")}
            solvers.append(cls(design._replace(**own), y, sizes[part], tols[part]))
        return solvers

    def fit(self, lambdas: Floats, k: int) -> bool:
        """Solve at the lambda in place k, or with no penalised column if k is −1."""
        # That first fit sets the grid, and the momentum of the next ones.
        lam, tols = (lambdas[k], self.tols) if k >= 0 else (NULL_LAMBDA, self.tols * 1e-2)
        share = _begin(self.design, self.work, len(tols), lambdas, k)
        converged = self._minimise(lam, tols, share)
        while self._lacks_columns() and self._admits(lambdas, k, lam):
            converged &= self._minimise(lam, tols, -1.0)
        return converged

    def deviance(self) -> Floats:
        """Each fit's sum over its held-out rows."""
        fits, rows = self.held_out
        losses = self._row_deviance(fits, rows) * self.design.weight[rows]
        return np.bincount(fits, losses, len(self.sizes)).astype(np.float64)

    def coefs(self, at: int) -> Floats:
        """One fit's, on the design's scale. Those of column 0 are intercepts."""
        slots = self.work.slots[at, : self.work.lanes["size"][at]]
        coefs = np.zeros(len(self.design.factor))
        coefs[slots["column"]] = slots["beta"]
        return coefs

    def intercepts(self) -> Floats:
        """What the first fit adds to its intercept."""
        return np.zeros(1)

    @abstractmethod
    def _minimise(self, lam: float, tols: Floats, share: float) -> bool:
        """Solve the unsolved fits on their working sets. `share` is as for `extrapolate`."""

    @abstractmethod
    def _row_deviance(self, fits: NDArray, rows: NDArray) -> NDArray: ...

    def _lacks_columns(self) -> bool:
        return bool(self.work.lanes["size"][: len(self.sizes)].min() < len(self.design.factor))

    def _admits(self, lambdas: Floats, k: int, lam: float) -> bool:
        """Whether a column outside a working set would improve its fit, and so has joined it."""
        return _check(self.design, self.work, lambdas, k, lam)


def with_rows(design: Design, columns: NDArray, like: NDArray, weight: Floats) -> Design:
    """The design with other rows, each in the same folds as the old row that it is `like`."""
    padded = aligned_zeros((1, round_up(len(columns), 4), len(like)), design.columns.dtype)
    padded[0, : len(columns), : len(like)] = columns
    train, held_out = (masks.take(like, axis=2) for masks in (design.train, design.held_out))
    return design._replace(columns=padded, train=train, held_out=held_out, weight=weight)


@inlined
def keep_residuals(design: Design, work: Work, at: int) -> None:
    """Hand a solved fit's residuals to the check."""
    work.lanes[at].unsolved = 0
    for i in range(design.train.shape[2]):
        work.wrong[i, at] = work.by_row[at, 2, i]


@kernel
def _begin(design: Design, work: Work, count: int, lambdas: Floats, k: int) -> float:
    drop_idle(work, count)
    admit(design, work, np.int64(0), np.int64(0), reach(lambdas, k))
    for at in range(count):
        work.lanes[at].unsolved = 1
    return momentum(lambdas, k)


@kernel
def _check(design: Design, work: Work, lambdas: Floats, k: int, lam: float) -> bool:
    fill_descent(design, work, np.int64(0), lambdas, k)
    return admit(design, work, np.int64(0), np.int64(0), lam)


@kernel
def admit_at(design: Design, work: Work, lam: float) -> bool:
    return admit(design, work, np.int64(0), np.int64(0), lam)
