"""Rows that repeat others value for value, where chance does not explain it."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from labshift.core.arrays import Bools, Floats, Ints

_MOST_MARKERS = 200
_MOST_DECIMALS = 6
FEW_VALUES = 10
_MOST_DIGITS = 7
_BLOCKS = 3
_MARGIN = 7  # of surprise, beyond what so many pairs of rows explain
_RARE = 3.0  # the surprise of a value that one stranger in 20 has


def copied_rows(first: Floats, second: Floats) -> Bools:
    """The rows of `second` that are in `first`, or none if chance could explain them all."""
    richness = (np.diff(np.sort(first, axis=0), axis=0) > 0).sum(axis=0)
    measured = np.flatnonzero(np.isfinite(second).any(axis=0) & (richness > 0))
    columns = measured[np.argsort(-richness[measured], kind="stable")[:_MOST_MARKERS]]
    if not len(columns):
        return np.zeros(len(second), bool)
    codes = np.column_stack([_value_codes(first[:, j], second[:, j]) for j in columns])
    patterns, pattern = np.unique(codes, axis=0, return_inverse=True)
    here, there = (
        np.bincount(part, minlength=len(patterns)) for part in np.split(pattern, [len(first)])
    )
    both = (here > 0) & (there > 0)
    enough = np.log(len(first) * len(second)) + _MARGIN
    telling = (_detail(patterns)[both] > enough).any()
    # Rows without such detail are judged by how often rows agree within each table.
    twins = max((counts[counts > 1].sum() + 1) / (counts.sum() + 1) for counts in (here, there))
    too_many = bdtrc(both.sum() - 1, (there > 0).sum(), min(2 * twins, 1)) < 1e-6
    exact = both[pattern[len(first) :]] & (telling or too_many)
    rich = richness[columns] >= FEW_VALUES
    if rich.sum() < 2 * _BLOCKS:
        return exact
    known = np.isfinite(np.vstack([first[:, columns[rich]], second[:, columns[rich]]]))
    return exact | _edited_copies(codes[:, rich], known, len(first), enough)


def _edited_copies(codes: Ints, known: Bools, size: int, enough: float) -> Bools:
    """The rows after the first `size` that repeat one of those, but for a few changed cells.

    Such a row still agrees with its original in a whole block of the columns.
    """
    surprise = np.column_stack([_surprise(column) for column in codes.T])[size:]
    copied = np.zeros(len(codes) - size, bool)
    for block in range(_BLOCKS):
        _, earliest, pattern = np.unique(
            codes[:, block::_BLOCKS], axis=0, return_index=True, return_inverse=True
        )
        original = earliest[pattern[size:]]
        rare = (surprise > _RARE) & known[size:] & known[original]
        agree = rare & (codes[size:] == codes[original])
        mostly = agree.sum(axis=1) >= 0.7 * rare.sum(axis=1)
        copied |= (original < size) & mostly & ((surprise * agree).sum(axis=1) > enough)
    return copied


def repeated_rows(values: Floats) -> Ints:
    """A number that equal rows share, or -1. Unlike near copies, they show in a narrow table."""
    pattern = pd.factorize(np.array([hash(row.tobytes()) for row in values]))[0]
    _, first, counts = np.unique(pattern, return_index=True, return_counts=True)
    repeated = counts > 1
    if repeated.any() and values.size:
        codes = [np.unique(column, return_inverse=True)[1] for column in values[first].T]
        repeated &= _detail(np.column_stack(codes)) > 2 * np.log(len(values)) + _MARGIN
    return np.where(repeated[pattern] & (repeated.sum() >= 3), pattern, -1)


def _detail(patterns: Ints) -> Floats:
    """The surprise of each of these distinct rows of codes."""
    surprise = np.array([_surprise(column) for column in patterns.T])
    rich = patterns.max(axis=0) >= FEW_VALUES
    # Markers of few values go together, so their agreement counts for little.
    return surprise[rich].sum(axis=0) + np.minimum(surprise[~rich].sum(axis=0), 5)


def _value_codes(first: Floats, second: Floats) -> Ints:
    """Equal codes for values that agree to the figures of the table that was saved with fewer."""
    decimals = min(_decimals(first), _decimals(second))
    digits = min(_digits(first), _digits(second))
    values = np.concatenate([first, second])
    most = decimals if decimals <= _MOST_DECIMALS else np.inf
    return np.unique(_rounded(values, digits, most).astype(np.float32), return_inverse=True)[1]


def _rounded(values: Floats, digits: float, decimals: float = np.inf) -> Floats:
    """To so many significant digits or so many decimals, whichever keeps less."""
    size = np.floor(np.log10(np.abs(values).clip(1e-30)))
    scale = 10.0 ** np.minimum(min(digits, 15) - 1 - size, decimals)
    return (values * scale).round() / scale


def _digits(values: Floats) -> float:
    known = np.unique(values[~np.isnan(values)])
    counts = range(2, _MOST_DIGITS + 1)
    exact = (n for n in counts if np.allclose(_rounded(known, n), known, rtol=1e-12, atol=0))
    return next(exact, np.inf)


def _decimals(values: Floats) -> int:
    known = values[~np.isnan(values)]
    exact = (places for places in range(_MOST_DECIMALS + 1) if (known.round(places) == known).all())
    return next(exact, _MOST_DECIMALS + 1)


def _surprise(codes: Ints) -> Floats:
    """Minus the logarithm of the chance that a stranger has each row's value."""
    others = np.bincount(codes)[codes] - 1
    return -np.log((others + ((others > 0).sum() + 1) / len(codes)) / (len(codes) + 1))
