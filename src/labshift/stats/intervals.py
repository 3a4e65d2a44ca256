"""Sums over intervals of positions that subtract nothing, so that a small one keeps its digits."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy

from labshift.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Intervals:
    """A segment tree, as two sparse matrices of 0 and 1.

    Attributes:
        pieces: Nodes by intervals: the few nodes that make up each.
        above: Positions by nodes: the nodes that hold each.
    """

    pieces: Any
    above: Any

    @classmethod
    def of(cls, start: Ints, stop: Ints, size: int) -> Self:
        """Each is from its `start` to just before its `stop`, among `size` positions."""
        low, high, leaves = start + size, stop + size, np.arange(size) + size
        pieces, above = [(low[:0], low[:0])], [(low[:0], low[:0])]
        for level in range((2 * size).bit_length()):
            if not (left_over := low < high).any():
                break
            left, right = (np.flatnonzero(left_over & (end & 1 == 1)) for end in (low, high))
            pieces += [(low[left], left), (high[right] - 1, right)]
            above.append((leaves - size, leaves >> level))
            low, high = (low + 1) >> 1, high >> 1
        return cls(_ones(pieces, (2 * size, len(start))), _ones(above, (size, 2 * size)))

    def covering(self, values: Floats) -> Floats:
        """For each position, the sum of a value of each interval that holds it."""
        return self.above @ (self.pieces @ values)

    def covered(self, values: Floats) -> Floats:
        """For each interval, the sum of a value of each of its positions."""
        return self.pieces.T @ (self.above.T @ values)


def _ones(cells: list[tuple[Ints, Ints]], shape: tuple[int, int]) -> Any:
    rows, columns = np.hstack(cells)
    return scipy.sparse.coo_array((np.ones(len(rows)), (rows, columns)), shape)
