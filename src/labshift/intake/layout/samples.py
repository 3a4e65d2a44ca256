"""Joining measurements to their sample sheet, by sample ID and never by position."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

import numpy as np

from labshift.core.arrays import Ints
from labshift.core.errors import InputError, listed
from labshift.core.finding import Finding
from labshift.core.names import fold, quoted
from labshift.core.reading import Reading
from labshift.intake.sources import Loaded, Source, load
from labshift.intake.table import IN_SHEET, SAMPLE_ID, Table


def load_samples(
    source: Source, reading: Reading, wanted: Set[str]
) -> tuple[Loaded, list[Finding]]:
    """One table with a row per sample, in the order of the measurements."""
    if reading.sample_sheet is None:
        loaded = load(source, reading, set() if reading.markers_in_rows else wanted, wanted)
        if not reading.markers_in_rows and reading.sample_id is None:
            return loaded, []
        column = _id_column(loaded.table, reading.sample_id, reading, strict=True)
        table = replace(loaded.table, aside={**loaded.table.aside, column: SAMPLE_ID})
        return replace(loaded, table=table), []
    plainly = replace(reading, markers_in_rows=False, sheet=None, long=None)
    sheet = load(reading.sample_sheet, plainly, wanted)
    key = 0 if reading.sample_id is None else sheet.table.index.find(reading.sample_id)
    theirs = sheet.table.text(key).to_pylist()
    described = rows_by_id(theirs, sheet.name)
    numbered = [str(number) for number in range(len(theirs) + 1)]
    if reading.sample_id is None and set(described) in (set(numbered[:-1]), set(numbered[1:])):
        raise InputError(
            f"The first column of {sheet.name} only numbers its rows. "
            "Name the column of sample IDs with --sample-id."
        )
    id_name = sheet.table.names[key]
    header = set(described) if reading.markers_in_rows else {fold(id_name)}
    data = load(source, reading, header, wanted)
    column = _id_column(data.table, id_name, reading, strict=False)
    ours = data.table.text(column).to_pylist()
    measured = rows_by_id(ours, data.name)
    shared = [sample for sample in measured if sample in described]
    if not shared:
        turn = "; and give --markers-in-rows if the samples are columns"
        raise InputError(
            f"No sample ID in {data.name} ({quoted(ours, 3)}) is in the column '{id_name}' of "
            f"{sheet.name} ({quoted(theirs, 3)}). Spell them alike, or name the column of IDs with "
            f"--sample-id{'' if data.table.turned else turn}."
        )
    here, there = (np.array([rows[sample] for sample in shared]) for rows in (measured, described))
    checksum = hashlib.sha256((data.checksum + sheet.checksum).encode()).hexdigest()
    findings = [*_unmatched(data, here, sheet.name), *_unmatched(sheet, there, data.name)]
    takes = data.takes | (sheet.takes - {"sheet"})
    table = _side_by_side(data.table.take(here), column, sheet.table.take(there), key)
    unmatched = len(ours) - len(shared)
    return replace(data, table=table, checksum=checksum, takes=takes, unmatched=unmatched), findings


def _id_column(table: Table, name: str | None, reading: Reading, *, strict: bool) -> int:
    if reading.markers_in_rows or not (strict or name in table.index):
        return 0
    return table.index.find(name)


def rows_by_id(ids: Sequence[str], source: str) -> dict[str, int]:
    """Each sample's row, by its folded ID. A row without an ID matches nothing."""
    keys = [fold(text or "") for text in ids]
    times = Counter(filter(None, keys))
    if repeated := dict.fromkeys(i for i, key in zip(ids, keys, strict=True) if times[key] > 1):
        raise InputError(
            f"{source} repeats the sample ID {quoted(repeated, 4)}. Give each sample its own ID "
            "and one row, with the mean of any replicates, or name the right column with "
            "--sample-id."
        )
    return {key: row for row, key in enumerate(keys) if key}


def _unmatched(loaded: Loaded, used: Ints, other: str) -> Iterator[Finding]:
    if len(rows := np.delete(loaded.table.rows, used)):
        # By position, since findings go into reports, which hold nothing that identifies a patient.
        yield Finding(
            "unmatched_samples",
            f"{len(rows):,} of the {len(loaded.table):,} samples in {loaded.name} "
            f"had no match in {other} and had to be left out: number {listed(rows, most=20)}.",
            "Check that both files spell the IDs alike.",
        )


def _side_by_side(left: Table, left_id: int, right: Table, right_id: int) -> Table:
    width = len(left.names)
    extra = [column for column in range(len(right.names)) if column != right_id]
    names = [*left.names, *(right.names[column] for column in extra)]
    names[left_id] = right.names[right_id]
    return replace(
        left,
        names=tuple(names),
        cells=lambda j: left.cells(j) if j < width else right.cells(extra[j - width]),
        notes=(*left.notes, *right.notes),
        # A sheet describes samples (batch, stage, treatment), and much of that betrays the outcome.
        aside={
            **left.aside,
            **dict.fromkeys(range(width, len(names)), IN_SHEET),
            left_id: SAMPLE_ID,
        },
        percentages=left.percentages | right.percentages,
        value_labels={**left.value_labels, **right.value_labels},
        categories=left.categories
        | {width + j for j, column in enumerate(extra) if column in right.categories},
    )
