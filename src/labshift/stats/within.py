"""Means, variances and correlations of columns with gaps, within each site's classes."""

import numpy as np

from labshift.core.arrays import Floats, Ints

CLASSES = 3
"""Controls, cases, and rows that were censored too early to tell."""

_FEWEST_OF_A_CLASS = 5


class Within:
    """`columns` has a row for each column. Its entries are sorted by `cell`, which is
    `CLASSES` × site + class, so that every sum runs over neighbours in memory."""

    def __init__(self, columns: Floats, cell: Ints) -> None:
        starts = np.flatnonzero(np.diff(cell, prepend=-1))
        self._sizes = np.diff(starts, append=len(cell))
        self._classes = np.eye(CLASSES)[cell[starts] % CLASSES]
        self._gaps = np.isnan(columns)
        self._centred = centred = columns.copy()
        centred[self._gaps] = 0
        self._count = np.tile(self._sizes.astype(np.float64), (len(columns), 1))
        self._gappy = gappy = self._gaps.any(axis=1)
        self._count[gappy] -= np.add.reduceat(self._gaps[gappy], starts, axis=1, dtype=np.int64)
        self._mean = np.add.reduceat(centred, starts, axis=1) / np.maximum(self._count, 1)
        centred -= self._mean.repeat(self._sizes, axis=1)
        centred[self._gaps] = 0
        self._squares = np.einsum("ij,ij->i", centred, centred)
        # What rounding leaves of a column that is constant in each cell.
        constant = self._squares <= 1e-24 * (self._count * self._mean**2).sum(axis=1)
        centred[constant], self._squares[constant] = 0, 0

    def summaries(self) -> Floats:
        """Each column's centre, and its variance within classes, and within their sites too.

        The centre is between the classes' means; or the plain mean, if a class is a few patients.
        """
        count, total = self._count @ self._classes, self._count * self._mean @ self._classes
        means = total / np.maximum(count, 1)
        plain = total.sum(axis=1) / np.maximum(count.sum(axis=1), 1)
        enough = count[:, :2].min(axis=1) >= _FEWEST_OF_A_CLASS
        apart = self._mean - means @ self._classes.T
        apart[np.abs(apart) < 1e-12 * np.abs(self._mean)] = 0
        between = (self._count * apart**2).sum(axis=1)
        return np.array(
            [
                np.where(enough, means[:, :2].mean(axis=1), plain),
                (self._squares + between) / _freedom(count),
                self._squares / _freedom(self._count),
            ]
        )

    def correlations(self) -> tuple[Floats, Floats]:
        """Of each pair of columns in the rows that have both, with their degrees of freedom."""
        centred, gappy = self._centred, self._gappy
        # The root of the degree of freedom that each value brings.
        root = np.sqrt(1 - 1 / np.maximum(self._count, 1))
        freedom = root * self._count @ root.T
        squares = np.tile(self._squares[:, None], len(centred))
        if gappy.any():
            root = root.repeat(self._sizes, axis=1)
            root[self._gaps] = 0
            freedom[gappy] = root[gappy] @ root.T
            freedom[:, gappy] = freedom[gappy].T
            squares[:, gappy] = centred**2 @ (root[gappy] > 0).T.astype(np.float64)
        sizes = np.sqrt(squares) * np.sqrt(squares.T)
        return centred @ centred.T / np.where(sizes > 0, sizes, np.inf), freedom


def _freedom(count: Floats) -> Floats:
    return np.maximum((count - 1).clip(min=0).sum(axis=1), 1)
