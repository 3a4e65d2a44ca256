"""Means, variances and correlations of columns with gaps, within each site's classes."""

import numpy as np

from labshift.core.arrays import Floats, Ints

CLASSES = 3
"""Controls, cases, and rows that are neither, such as those censored too early to tell."""

_FEWEST_OF_A_CLASS = 5


class Within:
    """`columns` has a row for each column, and may be a stack of such tables.

    The entries are sorted by `cell`, which is `CLASSES` × site + class, so that every sum runs over
    neighbours in memory.
    """

    def __init__(self, columns: Floats, cell: Ints) -> None:
        starts = np.flatnonzero(np.diff(cell, prepend=-1))
        self._sizes = np.diff(starts, append=len(cell))
        self._classes = np.eye(CLASSES)[cell[starts] % CLASSES]
        self._seen = seen = (columns == columns).astype(np.float64)
        self._count = np.add.reduceat(seen, starts, axis=-1)
        # Gaps become 0. This is several times as quick as a mask with no pattern.
        self._centred = centred = np.fmax(columns, 0) + np.fmin(columns, 0)
        self._mean = np.add.reduceat(centred, starts, axis=-1) / np.maximum(self._count, 1)
        centred -= self._mean.repeat(self._sizes, axis=-1)
        centred *= seen
        self._squares = np.vecdot(centred, centred)
        # What rounding leaves of a column that is constant in each cell.
        constant = self._squares <= 1e-24 * (self._count * self._mean**2).sum(axis=-1)
        centred[constant], self._squares[constant] = 0, 0

    def summaries(self) -> Floats:
        """Each column's centre, and its variance within classes, and within their sites too.

        The centre is between the classes' means; or the plain mean, if a class is a few patients.
        """
        count, total = self._count @ self._classes, self._count * self._mean @ self._classes
        means = total / np.maximum(count, 1)
        plain = total.sum(axis=-1) / np.maximum(count.sum(axis=-1), 1)
        enough = count[..., :2].min(axis=-1) >= _FEWEST_OF_A_CLASS
        apart = self._mean - means @ self._classes.T
        apart[np.abs(apart) < 1e-12 * np.abs(self._mean)] = 0
        between = (self._count * apart**2).sum(axis=-1)
        return np.array(
            [
                np.where(enough, means[..., :2].mean(axis=-1), plain),
                (self._squares + between) / _freedom(count),
                self._squares / _freedom(self._count),
            ]
        )

    def correlations(self) -> tuple[Floats, Floats]:
        """Of each pair of columns in the rows that have both, with their degrees of freedom."""
        centred, counts = self._centred, self._count.reshape(-1, *self._count.shape[-2:])
        gappy = (counts < self._sizes).any(axis=(0, 2))
        # The first column without gaps stands for all of them.
        kinds = np.where(gappy, np.arange(gappy.size), gappy.argmin())
        kinds, kind = np.unique(kinds, return_inverse=True)
        # The root of the degree of freedom that each value brings.
        root = np.sqrt(1 - 1 / np.maximum(self._count[..., kinds, :], 1))
        root = root.repeat(self._sizes, axis=-1) * self._seen.take(kinds, axis=-2)
        freedom = (root @ root.mT).take(kind, axis=-1).take(kind, axis=-2)
        sizes = np.sqrt(centred**2 @ np.sign(root).mT).take(kind, axis=-1)
        sizes = sizes * sizes.mT
        return centred @ centred.mT / np.where(sizes > 0, sizes, np.inf), freedom


def _freedom(count: Floats) -> Floats:
    return np.maximum((count - 1).clip(min=0).sum(axis=-1), 1)
