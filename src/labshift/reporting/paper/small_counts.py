"""Which cells of a table of counts to withhold, so that no small count can be read or derived."""

import numpy as np

from labshift.core.arrays import Bools, Ints
from labshift.metrics.sharing.ledger import FEWEST


def withheld(patients: Ints, hidden: Bools) -> Bools:
    """`hidden`, the counts under `FEWEST`, and enough others that no total gives them away.

    `patients` has a row for each category and a column for each group, and the totals of both are
    taken to be known. What is withheld is a block, of two or more rows by two or more columns:
    scattered cells can often be solved for one by one, and a block's cannot.
    """
    secret = (hidden | ((patients > 0) & (patients < FEWEST))) & patients.any(axis=0)
    rows, columns = secret.sum(axis=1) > 0, secret.sum(axis=0) > 0
    while _widen(patients, rows, columns) or _widen(patients.T, columns, rows):
        pass
    return hidden | np.outer(rows, columns)


def _widen(counts: Ints, rows: Bools, columns: Bools) -> bool:
    """Add to `columns` the smallest that helps a row whose withheld cells are too few or small."""
    block = counts[rows]
    exposed = (block[:, columns].sum(axis=1) < FEWEST) | (columns.sum() < 2)
    helpful = np.flatnonzero(block[exposed].any(axis=0) & ~columns)
    if len(helpful):
        columns[helpful[block[:, helpful].sum(axis=0).argmin()]] = True
    return bool(len(helpful))
