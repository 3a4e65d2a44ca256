"""Restate one lab's table in the terms of the other labs' or of the training data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted, listed, plural
from labshift.core.names import NameIndex, category_key, fold, marker_key, quoted
from labshift.intake.table import TEXT, Table

_ANSWERS = {"no": 0, "n": 0, "0": 0, "yes": 1, "y": 1, "1": 1}


@dataclass(frozen=True)
class Known:
    """The markers as training had them. `read_aligned` says what each field means."""

    names: Sequence[str]
    levels: Mapping[str, Sequence[str]]
    zero_or_one: Set[str]
    zero_if_absent: Set[str]
    optional: Set[str] = frozenset()

    def measured_in(self, table: Table) -> "Known":
        """Without the optional markers that the table lacks."""
        absent = {name for name in self.optional if name not in table.index}
        if not self.zero_if_absent <= absent:
            absent -= set(self.zero_if_absent)
        names = [name for name in self.names if name not in absent]
        levels = {name: self.levels[name] for name in names if name in self.levels}
        return Known(names, levels, self.zero_or_one - absent, self.zero_if_absent - absent)

    def respelt(self, table: Table, source: str) -> Table:
        """The table with a column for each marker, spelt as in training."""
        table = _with_zeros(table, source, self.names, self.zero_if_absent)
        table = with_known_answers(table, self.zero_or_one, self.levels)
        return with_known_codes(table, self.levels)

    def widened(self, cohort: Cohort) -> Cohort:
        """With an empty column for each marker that the cohort lacks."""
        read = set(cohort.names)
        absent = [name for name in self.names if name not in read]
        return replace(
            cohort,
            markers=np.hstack([cohort.markers, np.full((len(cohort), len(absent)), np.nan)]),
            names=(*cohort.names, *absent),
            levels={name: tuple(labels) for name, labels in self.levels.items()}
            | {**cohort.levels},
        ).select(tuple(self.names))


def _with_zeros(table: Table, source: str, names: Sequence[str], zero_if_absent: Set[str]) -> Table:
    """With zeros for the absent markers that count as zero. Any other that it lacks is refused."""
    if not (absent := [name for name in names if name not in table.index]):
        return table
    if lacking := [name for name in absent if name not in zero_if_absent]:
        raise InputError(
            f"{source} lacks the {plural('marker', len(lacking))} {quoted(lacking)}. "
            "Add or rename the column; if it was not measured, leave its cells empty."
        )
    known, found = NameIndex(names), len(zero_if_absent) - len(absent)
    others = [name for name in table.names if name not in known]
    if not found or found < min(len(absent), len(others) / 2):
        unmatched = f", and has others such as {quoted(others[-3:])}" if others else ""
        raise InputError(
            f"{source} lacks {len(absent):,} of the model's {len(names):,} markers, such as "
            f"{quoted(absent[:3])}{unmatched}. Name the columns as in training. If those markers "
            "were truly never seen, add them as zeros."
        )
    width, zeros = len(table.names), pa.array(np.zeros(len(table)))
    note = (
        f"{counted(len(absent), 'marker')} of the model {'are' if absent[1:] else 'is'} not "
        f"in the table, and counted as zero: {listed(absent, most=3)}."
    )
    return replace(
        table,
        names=(*table.names, *absent),
        cells=lambda column: table.cells(column) if column < width else zeros,
        notes=(*table.notes, note),
    )


def with_known_codes(table: Table, known: Mapping[str, Sequence[str]]) -> Table:
    """The table with codes in place of value labels, in columns where training saw the codes."""
    seen = {fold(name): set(map(category_key, values)) for name, values in known.items()}

    def matched(name: str, values: Iterable[str]) -> int:
        return len(seen.get(fold(name), set()) & set(map(category_key, values)))

    kept = {
        name: labels
        for name, labels in table.value_labels.items()
        if matched(name, labels.values()) >= matched(name, labels)
    }
    return replace(table, value_labels=kept) if table.value_labels else table


def with_known_answers(
    table: Table, zero_or_one: Set[str], levels: Mapping[str, Sequence[str]]
) -> Table:
    """The table with yes and no for 1 and 0, or the other way, as training spelt them."""
    spellings = dict.fromkeys(zero_or_one, ("0", "1"))
    for name, labels in levels.items():
        by_answer = {_ANSWERS.get(category_key(label)): label for label in labels}
        if len(labels) == 2 and by_answer.keys() == {0, 1}:
            spellings[name] = by_answer[0], by_answer[1]
    respelt, names = {}, []
    for name in sorted(spellings):
        column, known = table.index.find(name), spellings[name]
        cells = table.text(column).dictionary_encode()
        written = cells.dictionary.to_pylist()
        keys = set(map(category_key, written)) - set(map(category_key, known))
        # Beside other numbers, such as 2, 1 need not mean yes.
        if not keys & _ANSWERS.keys() or any(key.isdigit() for key in keys - _ANSWERS.keys()):
            continue
        answers = (_ANSWERS.get(category_key(cell)) for cell in written)
        words = [cell if a is None else known[a] for cell, a in zip(written, answers, strict=True)]
        respelt[column] = pa.array(words, TEXT).take(cells.indices)
        names.append(name)
    if not respelt:
        return table
    return replace(
        table,
        value_labels={
            name: labels for name, labels in table.value_labels.items() if name not in names
        },
        cells=lambda column: respelt[column] if column in respelt else table.cells(column),
        notes=(*table.notes, f"Yes was read as 1, and no as 0, in {listed(names)}."),
    )


def usual_spelling(counts: Mapping[str, int], wanted: Set[str]) -> str:
    """Of one name's spellings, that which an option or a model has, or else the commonest."""
    return max(counts, key=lambda name: (fold(name) in wanted, counts[name]))


def describe_respelling(respelt: Mapping[str, str]) -> Iterator[str]:
    if respelt:
        pairs = (f"{quoted([old])} as {quoted([new])}" for old, new in respelt.items())
        yield f"Read as other spellings of one name: {listed(pairs, 4)}."


def with_known_names(table: Table, names: Sequence[str]) -> Table:
    """The table with a model's spelling of each marker that it has under just one other."""
    if not (lacking := [name for name in names if name not in table.index]):
        return table
    known, spellings = NameIndex(names), dict[str, tuple[list[str], list[str]]]()
    for side, group in enumerate([(name for name in table.names if name not in known), lacking]):
        for name in group:
            spellings.setdefault(marker_key(name), ([], []))[side].append(name)
    respelt = {old[0]: new[0] for old, new in spellings.values() if len(old) == len(new) == 1}
    return replace(
        table,
        names=tuple(respelt.get(name, name) for name in table.names),
        percentages=frozenset(respelt.get(name, name) for name in table.percentages),
        value_labels={respelt.get(name, name): v for name, v in table.value_labels.items()},
        notes=(*table.notes, *describe_respelling(respelt)),
    )
