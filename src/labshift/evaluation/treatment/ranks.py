"""Scales that depend only on the order of a marker's values. None reads an outcome.

The last axis runs over rows, or over distinct values. Any before it run over markers.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from labshift.core.arrays import Floats, Ints

_BINS_A_SIDE = 50
_VALUES_A_BLOCK = 30_000


def blocks_of(columns: Ints, rows: int) -> Iterator[Ints]:
    """So many markers at a time that little is spent in Python, and they stay in the cache."""
    size = max(_VALUES_A_BLOCK // rows, 1)
    return (columns[start : start + size] for start in range(0, len(columns), size))


def distinct(values: Floats) -> tuple[Floats, Ints]:
    """The distinct values in ascending order and padded with NaN, and each row's position."""
    order = values.argsort(axis=-1)
    ordered = np.take_along_axis(values, order, axis=-1)
    place, position = np.zeros((2, *values.shape), np.int64)
    np.cumsum(ordered[..., 1:] != ordered[..., :-1], axis=-1, out=place[..., 1:])
    np.put_along_axis(position, order, place, axis=-1)
    found = np.full((*values.shape[:-1], place.max(initial=-1) + 1), np.nan)
    np.put(found, flattened(place, found.shape[-1]), ordered)
    return found, position


def flattened(position: Ints, width: int) -> Ints:
    """Positions in a table that has `width` places for each marker in turn."""
    markers = np.arange(position.size // max(position.shape[-1], 1))
    return position + width * markers.reshape(*position.shape[:-1], 1) if markers.size else position


def at_rows(by_value: np.ndarray, position: Ints) -> np.ndarray:
    return by_value.take(flattened(position, by_value.shape[-1]))


def sizes_of(position: Ints) -> Ints:
    """How many rows have each value."""
    width = position.max() + 1
    places = position.size // position.shape[-1] * width
    sizes = np.bincount(flattened(position, width).ravel(), minlength=places)
    return sizes.reshape(*position.shape[:-1], width)


def rows_below(position: Ints) -> Floats:
    """For each row, how many have a lower value, with half of those that have the same."""
    sizes = sizes_of(position)
    return at_rows(sizes.cumsum(axis=-1) - sizes / 2, position)


def normal_scores(markers: Floats) -> Floats:
    """The normal quantile of each value's mid-rank. Missing values stay missing."""
    missing = np.isnan(markers)
    known = np.maximum((~missing).sum(axis=-1, keepdims=True), 1)
    return ndtri(np.where(missing, np.nan, rows_below(distinct(markers)[1]) / known))


def percentile_bins(position: Ints) -> Ints:
    """Each row's bin, from its position among the distinct values. Equal values share a bin.

    Bins are counted outward from the median, so that a reversed marker gets the same ones.
    """
    sizes, rows = sizes_of(position), position.shape[-1]
    from_median = 2 * sizes.cumsum(axis=-1) - sizes - rows
    bins = np.sign(from_median) * np.ceil(np.abs(from_median) * _BINS_A_SIDE / rows)
    return at_rows(np.cumsum(np.diff(bins, prepend=bins[..., :1]) > 0, axis=-1), position)
