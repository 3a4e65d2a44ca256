"""Tables that spread one patient over several rows, as visits, intervals or endpoints."""

import re
import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.errors import InputError, counted
from labshift.intake.cells.kinds import ID_NAME, MOST_CATEGORIES, PATIENT_NAME, are_dates, numbering
from labshift.intake.cells.labels import Labels
from labshift.intake.cells.missing import BLANKS
from labshift.intake.roles.patients import Patients
from labshift.intake.roles.rows import Rows
from labshift.intake.table import Table
from labshift.outcomes.survival.outcome import TimeToEvent

_EDGE = 50  # of a wide panel, only so many columns at each end can describe the rows
_NEARLY_ALL = 0.9
_FEWEST = 10  # patients, to show a pattern


def refuse_outcome_elsewhere(rows: Rows) -> None:
    """Call it once the rows without an outcome are out, which may be those of the baseline."""
    kept, table = rows.kept, rows.table
    if kept.sum() < _FEWEST or (~kept).sum() < kept.sum() / 10:
        return
    site = rows.sites(table).codes
    for column, ids in _patient_ids(rows, site):
        # An export may give the site on a patient's first row alone.
        if (site[ids >= 0] >= 0).all():
            ids = np.where(ids < 0, -1, ids * (site.max() + 1) + site)
        both = np.intersect1d(ids[kept & (ids >= 0)], ids[~kept])
        if len(both) < len(np.unique(ids[kept])) / 2:
            continue
        outcome = table.names[rows.role["outcome"]]
        telling = _parting_column(rows, np.isin(ids, both))
        named = "" if telling is None else f", and '{table.names[telling]}' tells the rows apart"
        wanted = _where(table, rows.role["outcome"] if telling is None else telling, kept)
        raise InputError(
            f"{counted(len(both), 'patient')} in '{table.names[column]}' have the outcome "
            f"'{outcome}' on one row and not on another{named}. Only the rows with an outcome "
            "would be read, so markers that were measured with it would predict it. Put each "
            "patient's baseline markers and outcome on one row. If the rows with an outcome do "
            f"hold the markers to predict from, give {wanted}."
        )


def _patient_ids(rows: Rows, site: Ints) -> Iterator[tuple[int, Ints]]:
    """The columns that may hold patient IDs, to judge by the rows with an outcome."""
    table, kept = rows.table, rows.kept
    if (column := rows.role.get("patient")) is not None:
        yield column, Labels.read(table.text(column), BLANKS).codes
        return
    for column in _describing(rows):
        name, cells = table.names[column], table.text(column).filter(kept)
        distinct = cells.unique()
        if ID_NAME.fullmatch(name):
            plausible = len(distinct) >= max(kept.sum() / 4, _FEWEST)
        elif len(distinct) < _NEARLY_ALL * kept.sum() / (site.max() + 1 or 1):
            continue
        elif np.isfinite(numbers := _numbers(table, column)[kept]).any():
            known = np.isfinite(numbers)
            plausible = numbering(name, numbers[known], site[kept][known].clip(0)) is not None
        else:
            pairs = set(zip(cells.to_pylist(), site[kept].tolist(), strict=True))
            plausible = len(pairs) >= _NEARLY_ALL * kept.sum() and not are_dates(distinct)
        if plausible:
            yield column, Labels.read(table.text(column), BLANKS).codes


def _parting_column(rows: Rows, among: Bools) -> int | None:
    """The first column of a few values, each of which has rows with an outcome or without."""
    for column in _describing(rows):
        cells = rows.table.text(column)
        if len(cells.unique()) <= MOST_CATEGORIES:
            one, other = (set(cells.filter(r).to_pylist()) for r in (rows.kept, among & ~rows.kept))
            if not one & other and "" not in one | other:
                return column
    return None


def refuse_several_times(rows: Rows, table: Table, patients: Patients) -> None:
    """Each row is taken to be followed from the start, for the one event."""
    cohort = patients.cohort
    if not isinstance(outcome := cohort.outcome, TimeToEvent):
        return
    # A patient's visits need not be alike, so an ID counts even where nothing else bears it out.
    for column in _describing(rows) if patients.column is None else ():
        if not (ID_NAME.fullmatch(name := table.names[column]) and PATIENT_NAME.search(name)):
            continue
        if (ids := Labels.read(table.text(column), BLANKS).codes).max() >= _FEWEST:
            own = np.where(ids < 0, -1 - np.arange(len(ids)), ids * len(table) + cohort.site)
            _refuse_differing(rows, table, outcome, own, name)
    if cohort.patient is not None:
        _refuse_differing(rows, table, outcome, cohort.patient, patients.column)


def _refuse_differing(
    rows: Rows, table: Table, outcome: TimeToEvent, patient: Ints, id_column: str | None
) -> None:
    order = np.lexsort((outcome.time, patient))
    same = patient[order][1:] == patient[order][:-1]
    earlier, later = order[:-1][same], order[1:][same]
    apart = outcome.time[earlier] < outcome.time[later]
    differ = apart | (outcome.codes[earlier] != outcome.codes[later])
    if not differ.any():
        return
    count = len(np.unique(patient[later[differ]]))
    whose = counted(count, "patient") + (f" in '{id_column}'" if id_column else "")
    fault = f"The rows of {whose} differ in their time or status"
    one_row = (
        "Keep one row for each patient, with the markers of the first visit and the time and "
        "status of the last."
    )
    for column in _describing(rows) if apart.sum() >= _FEWEST else ():
        starts = _numbers(table, column)[later[apart]]
        if np.isclose(starts, outcome.time[earlier[apart]]).mean() >= _NEARLY_ALL:
            raise InputError(
                f"{fault}: they are intervals, each of which starts at '{table.names[column]}'. "
                f"Read as patients, they would make the risk far too low. {one_row}"
            )
    if rows.reading.clustered:
        return
    telling = _telling_column(rows, table, earlier[differ], later[differ])
    if id_column is None and (telling is None or count < len(np.unique(patient)) / 2):
        return  # rows that are merely alike may be different people's
    if telling is not None:
        fault += f", and '{table.names[telling]}' tells them apart"
    # After an event there are no more visits, whereas other endpoints go on.
    ended = outcome.codes[earlier[apart]].any() or outcome.codes[later[apart]].sum() < _FEWEST
    remedy = one_row
    if ended and telling is not None:
        first = np.arange(len(table)) == later[differ][0]
        remedy = (
            f"If they are different endpoints, choose one, as in {_where(table, telling, first)}."
        )
    elif ended:
        remedy = "Keep one row for each patient."
    if not {"site", "patient"} & rows.role.keys():
        remedy += " If the IDs start anew at each site, give --site."
    ids = shlex.quote(id_column) if id_column else "COLUMN"
    raise InputError(
        f"{fault}. {remedy} If each row was followed by itself from the start, as two eyes or two "
        f"kidneys are, give --patient {ids} --clustered."
    )


def _telling_column(rows: Rows, table: Table, earlier: Ints, later: Ints) -> int | None:
    """Of the columns that differ between a patient's rows, the one with the fewest values."""
    counts = {}
    for column in _describing(rows):
        cells = table.text(column).dictionary_encode()
        codes = np.asarray(cells.indices)
        if (codes[earlier] != codes[later]).mean() >= _NEARLY_ALL:
            counts[column] = len(cells.dictionary)
    few = (column for column in counts if counts[column] <= min(MOST_CATEGORIES, len(table) / 4))
    return min(few, key=counts.__getitem__, default=None)


def _describing(rows: Rows) -> list[int]:
    columns = range(len(rows.table.names))
    return sorted({*columns[:_EDGE], *columns[-_EDGE:], *rows.table.aside} - {*rows.role.values()})


def _numbers(table: Table, column: int) -> Floats:
    cells = table.text(column).to_pandas().str.replace(",", ".")
    return pd.to_numeric(cells, errors="coerce").to_numpy(float)


def _where(table: Table, column: int, chosen: Bools) -> str:
    """The option that keeps the rows with the values that the chosen rows have in this column."""
    name, values = table.names[column], table.text(column).filter(chosen).unique().to_pylist()
    name = name if re.fullmatch(r"[A-Za-z]\w*", name) else f"`{name}`"
    labels = [f'"{value}"' if "'" in value else f"'{value}'" for value in values]
    test = f"{name} == {labels[0]}" if len(labels) == 1 else f"{name} in ({', '.join(labels)})"
    return "--where " + (shlex.quote(test) if re.search(r'["`$!\\]', test) else f'"{test}"')
