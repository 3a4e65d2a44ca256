"""Summaries of each column's values that are present. An empty column gives NaN, in silence."""

import numpy as np

from labshift.core.arrays import Bools, Floats, Ints


def counts(values: Floats) -> Ints:
    return (~np.isnan(values)).sum(axis=0)


def ratio(above: Floats, below: Floats | Ints) -> Floats:
    """NaN where `below` is not positive."""
    return above / np.where(below > 0, below, np.nan)


def means(values: Floats) -> Floats:
    return ratio(np.nansum(values, axis=0), counts(values))


def sds(values: Floats) -> Floats:
    """Exactly 0 for a constant, which rounding in its mean would not give."""
    squares = np.nansum((values - means(values)) ** 2, axis=0)
    return np.sqrt(ratio(squares, counts(values) - 1)) * varies(values)


def varies(values: Floats) -> Bools:
    return np.fmin.reduce(values) < np.fmax.reduce(values)


def above_floor(values: Floats) -> Ints:
    """How many values are above the least, which in a sparse marker are all that tell anything."""
    return (values > np.fmin.reduce(values)).sum(axis=0)


def medians(values: Floats) -> Floats:
    ordered, columns, count = np.sort(values, axis=0), np.arange(values.shape[1]), counts(values)
    return (ordered[(count - 1) // 2, columns] + ordered[count // 2, columns]) / 2


def log_normal_gain(values: Floats) -> Floats:
    """The log likelihood of the positive values as log-normal, less that as normal."""
    in_logs, positive = logs(values), np.where(values > 0, values, np.nan)
    return counts(in_logs) * (logs(ratio(sds(positive), sds(in_logs))) - means(in_logs))


def logs(values: Floats, which: Bools | bool = True) -> Floats:
    """The logarithm of these columns, in which a value that has none is missing."""
    return np.where(which, np.log(np.where(values > 0, values, np.nan)), values)
