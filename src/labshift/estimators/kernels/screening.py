"""Check every column's optimality while reading only those that could be near to entering.

If the residuals go from r to c·r + e, a column x's descent is at most c times what it was, plus
|x|·|e|. Along the path e is small, so a column that is far from its barrier stays short of it for
several lambdas, and that bound stands in for its descent.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labshift.core.arrays import Ints
from labshift.estimators.kernels.design import Design
from labshift.estimators.kernels.jit import helper
from labshift.estimators.kernels.maths import multiply
from labshift.estimators.kernels.simd import (
    Simds,
    aligned_zeros,
    any_lane,
    filled,
    lanes_of,
    numbers,
    simd,
    skip,
)

_TILE = 2048
_WORTH_PICKING = 0.6  # A pass over all the columns is quicker than picking a larger share.


class Screen(NamedTuple):
    """What is kept from one check to the next."""

    norms: NDArray  # (sets, columns)
    barrier: NDArray  # (columns, lanes): the descent per lambda that admits a column, or inf
    wrong: NDArray  # (rows + 1, lanes): at the last check, and then a vector of scratch space
    near: Ints  # (columns + 3,): scratch space


def screen_for(design: Design) -> Screen:
    columns, rows = design.columns, design.train.shape[2]
    width, count = columns.shape[1], lanes_of(columns.dtype)
    barrier, wrong = (aligned_zeros((size, count), columns.dtype) for size in (width, rows + 1))
    norms = np.sqrt(np.vecdot(columns, columns))
    return Screen(norms, barrier, wrong, np.zeros(width + 3, np.int64))


@helper
def bound_descent(
    design: Design, r: int, screen: Screen, new: Simds, descent: Simds, lam: float
) -> None:
    """From the `new` residuals, fill in each column's descent in each fit: exactly, or as a bound
    that admits nothing down to this lambda."""
    rows, old, norms = design.train.shape[2], simd(screen.wrong), screen.norms[r]
    overlap = before = moved = filled(new, 0)
    for i in range(rows):
        overlap, before = overlap + new[i] * old[i], before + old[i] * old[i]
    kept = max(overlap, 0.0) / (before + 1e-30)
    for i in range(rows):
        gap, old[i] = new[i] - kept * old[i], new[i]
        moved += gap * gap
    old[rows] = moved
    for at in range(screen.wrong.shape[1]):
        screen.wrong[rows, at] = np.sqrt(screen.wrong[rows, at])
    barrier, count = simd(screen.barrier), 0
    for j in range(1, len(design.factor)):
        descent[j] = kept * abs(descent[j]) + norms[j] * old[rows]
        screen.near[count] = j
        count += any_lane(descent[j] > barrier[j] * lam)
    data, stride, near = numbers(simd(design.columns[r])), design.columns.shape[2], screen.near
    if count > _WORTH_PICKING * len(design.factor) or lam == 0:
        for start in range(0, rows, _TILE):
            tile = min(_TILE, rows - start)
            multiply(
                descent, len(design.factor), skip(data, start), (stride, 1), skip(new, start), tile,
                start > 0,
            )  # fmt: skip
        return
    # Four at a time. Any past the count are columns too, and are only made exact.
    for k in range(0, count, 4):
        a, b = skip(data, near[k] * stride), skip(data, near[k + 1] * stride)
        c, d = skip(data, near[k + 2] * stride), skip(data, near[k + 3] * stride)
        s0 = s1 = s2 = s3 = filled(new, 0)
        for i in range(rows):
            v = new[i]
            s0, s1, s2, s3 = s0 + a[i] * v, s1 + b[i] * v, s2 + c[i] * v, s3 + d[i] * v
        descent[near[k]], descent[near[k + 1]] = s0, s1
        descent[near[k + 2]], descent[near[k + 3]] = s2, s3
