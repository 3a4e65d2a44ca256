"""Rows that sum up other rows, as a spreadsheet's subtotals do, and are no patients."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.errors import InputError, listed
from labshift.intake.cells.kinds import is_number, shape
from labshift.intake.cells.numbers import NumberReader, matches
from labshift.intake.table import TEXT, Table
from labshift.metrics.sharing.ledger import FEWEST

_WORD = r"(grand |sub-?)?totals?|mean|average|median"
_LABEL = rf"(?i)^(({_WORD})( \(.*\)| (of|for) .*|:.*)?|\S+ ({_WORD}))$"
_COLUMNS_SEEN, _COLUMNS_SUMMED = 40, 8
_FEWEST_SUMMED = 3
_CHANCE = 1e-4  # that any patient of the table would match so well


def refuse_totals(reader: NumberReader, site: int | None, source: str) -> None:
    """They are told by their label, or in any language by their values."""
    table = reader.table
    seen = range(min(len(table.names), _COLUMNS_SEEN))
    found = np.zeros(len(table), bool)
    for column in {0, site or 0}:
        found |= _labelled(table, column, is_site=column == site)
    texts = [column for column in seen if _is_text(table, column)]
    values = _varied_numbers(reader, [column for column in seen if column not in texts])
    if values.shape[1] > 1 and len(table) > _FEWEST_SUMMED:
        blocks = [np.zeros(len(table), np.int64), *_blocks(table, texts)]
        for row, is_sum in _summing_rows(values, blocks):
            found[row] |= is_sum or any(_stands_out(table, column, row) for column in seen)
    if not found.any():
        return
    rows = np.flatnonzero(found)
    opening = table.text(0)[int(rows[0])].as_py()
    first = f"{table.cite(0, rows[0])}, and" if opening else f"Row {table.rows[rows[0]]}"
    more = f" Others like it: row {listed(table.rows[rows[1:]])}." if len(rows) > 1 else ""
    raise InputError(
        f"{first} is a total or a mean of other rows, not a patient.{more} Delete every such row "
        f"from {source}, or leave them out with --where."
    )


def _labelled(table: Table, column: int, *, is_site: bool) -> Bools:
    """Among sites, IDs or numbers. Among categories, `total` may be a kind of surgery."""
    cells = table.cells(column)
    if cells.type != TEXT or not matches(distinct := cells.unique(), _LABEL).any():
        return np.zeros(len(table), bool)
    labelled = matches(cells, _LABEL)
    others = distinct.filter(~matches(distinct, _LABEL)).to_pylist()
    named = is_site or len(others) > (~labelled).sum() / FEWEST or all(map(is_number, others))
    return labelled & (named and labelled.mean() <= 0.5)


def _is_text(table: Table, column: int) -> bool:
    cells = table.cells(column)
    if cells.type != TEXT:
        return False
    filled = cells.filter(pc.not_equal(cells, ""))[:20].to_pylist()
    return sum(map(is_number, filled)) < len(filled) / 2


def _varied_numbers(reader: NumberReader, columns: list[int]) -> Floats:
    kept: list[Floats] = []
    for column in columns:
        with suppress(InputError):  # raised again if the column is used
            values = reader.read(column).values
            if len(np.unique(values[:200][~np.isnan(values[:200])])) > 2:
                kept.append(values)
        if len(kept) == _COLUMNS_SUMMED:
            break
    return np.reshape(kept, (len(kept), len(reader.table))).T


def _blocks(table: Table, texts: list[int]) -> Iterator[Ints]:
    """For each column that the table is sorted by, the number of each row's run of one label."""
    for column in texts:
        codes = np.asarray(pc.dictionary_encode(table.cells(column)).indices)
        runs = np.cumsum(np.diff(codes, prepend=codes[0]) != 0)
        if 0 < runs[-1] < min(len(table) / 2, 4 * (codes.max() + 1)):
            yield runs


def _summing_rows(values: Floats, blocks: list[Ints]) -> Iterator[tuple[int, bool]]:
    """The rows that hold the sum (true) or the mean of the block above or below, or of all."""
    size, known = len(values), ~np.isnan(values)
    start = np.zeros((1, values.shape[1]))
    sums, counts = (
        np.vstack([start, np.cumsum(x, axis=0)]) for x in (np.nan_to_num(values), known)
    )
    rows, slack = np.arange(size), _rounding(values)
    spans = [(sums[-1] - np.nan_to_num(values), counts[-1] - known, False)]
    for block in blocks:
        first = np.searchsorted(block, np.roll(block, 1)).clip(max=rows)
        end = np.searchsorted(block, np.roll(block, -1), "right").clip(min=rows + 1)
        for low, high in (first, rows), (rows + 1, end):
            spans.append((sums[high] - sums[low], counts[high] - counts[low], True))
    for total, count, adjacent in spans:
        # Gaps are often filled with the mean of all other rows, so that alone tells nothing.
        for expected in (total, total / count.clip(1)) if adjacent else (total,):
            agrees = (
                (np.abs(values - expected) <= slack) & (count >= _FEWEST_SUMMED) & (values != 0)
            )
            most = 2 * agrees.sum(axis=1) > (known & (values != 0)).sum(axis=1)
            for row in _beyond_chance(values, slack, agrees, np.flatnonzero(most)):
                yield row, expected is total


def _beyond_chance(values: Floats, slack: Floats, agrees: Bools, rows: Ints) -> Iterator[int]:
    """Of these rows, those that agree in values that few others come as near to."""
    chance = np.full(len(rows), float(len(values)))
    for j in range(values.shape[1] if len(rows) else 0):
        ordered, own, within = np.sort(values[:, j]), values[rows, j], slack[rows, j]
        ordered = ordered[~np.isnan(ordered)]
        low, high = ordered.searchsorted(own - within), ordered.searchsorted(own + within, "right")
        # Where values are sparse, the room up to the next ones shows how rare such a match is.
        room = ordered[high.clip(max=len(ordered) - 1)] - ordered[(low - 1).clip(0)]
        near = (high - low) * np.minimum(4 * within / np.fmax(room, 1e-300), 1)
        chance *= np.where(agrees[rows, j], near / len(values), 1)
    for row in rows[chance < _CHANCE].tolist():
        alike = (np.abs(values - values[row]) <= slack[row])[:, agrees[row]].all(axis=1)
        if alike.sum() == 1:  # columns that go together agree together
            yield row


def _rounding(values: Floats) -> Floats:
    """Half of each value's last digit."""
    slack = np.abs(values) * 1e-6
    for digits in range(4, -1, -1):
        slack[np.round(values, digits) == values] = 0.5001 / 10**digits
    return slack


def _stands_out(table: Table, column: int, row: int) -> bool:
    """A patient may happen to be average, but has an ID, a sex and an outcome like the others'."""
    near = table.text(column)[max(row - 20, 0) : row + 21].to_pylist()
    kinds = pd.Series([shape(cell) if re.search(r"\d", cell) else cell for cell in near])
    own = kinds[min(row, 20)]
    return bool((kinds == own).mean() < 0.2 and kinds.nunique() < len(kinds) / 2)
