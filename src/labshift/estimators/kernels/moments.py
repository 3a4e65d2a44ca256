"""Summaries of every column of a table, without a copy of it. Missing values are skipped."""

from typing import NamedTuple

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.estimators.kernels.jit import helper, kernel, one_type

_BLOCK = 256  # Columns, so that a wide table's later passes find them in the cache.


class Extent(NamedTuple):
    """Of each column: how many values it has, their ends, and whether three of them differ."""

    seen: Floats
    least: Floats
    most: Floats
    three_values: Bools


class ColumnMoments(NamedTuple):
    """Of each column. A constant's SD, skewness and score are 0.

    `score` is the score test of a difference in mean between the cases and the other rows.
    """

    least: Floats
    sd: Floats
    skewness: Floats
    score: Floats


def extent(table: Floats) -> Extent:
    seen, least, most, three_values = _sums(table, np.zeros(0))[:4]
    return Extent(seen, least, most, three_values > 0)


def moments(table: Floats, case: Bools | None = None) -> ColumnMoments:
    sums = _sums(table, np.zeros(len(table)) if case is None else case)
    count, least, _, _, scale, _, squares, cubes, cases, excess = sums
    rows = np.maximum(count, 1)
    variance, share = squares / rows, cases / rows
    skewness = cubes / rows / np.maximum(variance * np.sqrt(variance), 1e-150)
    score = excess / np.sqrt(np.maximum(squares * share * (1 - share), 1e-100))
    return ColumnMoments(least, np.sqrt(variance) / scale, skewness, score * (share < 1))


def _sums(table: Floats, case: Bools | Floats) -> Floats:
    """Without any `case`, only the extent."""
    sums = np.zeros((10, table.shape[1]))
    sums[1], sums[2], sums[4] = np.inf, -np.inf, 1
    _add_up(one_type(table), one_type(case), sums)
    return sums


@kernel
def _add_up(table: Floats, case: Floats, sums: Floats) -> None:
    for first in range(0, table.shape[1], _BLOCK):
        end = min(first + _BLOCK, table.shape[1])
        _add_extent(table, sums, first, end)
        if len(case):
            _add_powers(table, case, sums, first, end)


@helper
def _add_extent(table: Floats, sums: Floats, first: int, end: int) -> None:
    count, least, most = sums[0, first:end], sums[1, first:end], sums[2, first:end]
    three_values = sums[3, first:end]
    for i in range(len(table)):
        row = table[i, first:end]
        for j in range(len(row)):
            value, low, high = row[j], least[j], most[j]
            third = (low < high) & (value == value) & (value != low) & (value != high)
            count[j] += value == value
            three_values[j] += third
            least[j] = value if value < low else low
            most[j] = value if value > high else high


@helper
def _add_powers(table: Floats, case: Floats, sums: Floats, first: int, end: int) -> None:
    """Values are scaled to run from 0 to 1, so that no power of them overflows."""
    count, least, most = sums[0, first:end], sums[1, first:end], sums[2, first:end]
    scale, mean, squares = sums[4, first:end], sums[5, first:end], sums[6, first:end]
    cubes, cases, excess = sums[7, first:end], sums[8, first:end], sums[9, first:end]
    for j in range(end - first):
        scale[j] = 1 / max(most[j] - least[j], 1e-300)
    for i in range(len(table)):
        row, weight = table[i, first:end], case[i]
        for j in range(len(row)):
            mean[j] += (row[j] - least[j]) * scale[j] if row[j] == row[j] else 0.0
            cases[j] += weight if row[j] == row[j] else 0.0
    for j in range(end - first):
        mean[j] /= max(count[j], 1.0)
    for i in range(len(table)):
        row, weight = table[i, first:end], case[i]
        for j in range(len(row)):
            centred = (row[j] - least[j]) * scale[j] - mean[j] if row[j] == row[j] else 0.0
            squares[j] += centred * centred
            cubes[j] += centred * centred * centred
            excess[j] += weight * centred
