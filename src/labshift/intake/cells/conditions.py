"""A table's columns as terms need them, and the rows where a condition holds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted, unknown
from labshift.core.names import category_key, fold, quoted
from labshift.core.outcome import unlabelled
from labshift.intake.cells.numbers import NumberReader
from labshift.intake.cells.percentages import refuse_doubtful_scale
from labshift.intake.roles.markers import Markers
from labshift.intake.table import Table
from labshift.preprocessing.terms.parser import parse_term
from labshift.preprocessing.terms.term import Term

_EXAMPLE = "such as \"age >= 65\" or \"site in ('A', 'B') and sex == 'female'\""


def is_condition(text: str) -> bool:
    """Whether text that names no column was meant as a condition."""
    return bool(set(text) & set("<>=≤≥≠("))


def parse_condition(text: object, option: str) -> Term:
    try:
        term = parse_term(str(text))
    except InputError as error:
        raise InputError(f"{option} is not understood. {error}") from None
    if not term.is_condition:
        raise InputError(f"{option} needs a condition, {_EXAMPLE}, not {quoted([text])}.")
    return term


def labels_named(terms: Sequence[Term]) -> dict[str, list[str]]:
    """The labels that each marker is compared with, under every spelling of its name."""
    by_key: dict[str, list[str]] = {}
    for marker, label in (pair for term in terms for pair in term.labels):
        by_key.setdefault(fold(marker), []).append(label)
    names = (name for term in terms for name in term.markers)
    return {name: [*dict.fromkeys(by_key[fold(name)])] for name in names if fold(name) in by_key}


def absent(labels: Sequence[str], known: Sequence[str]) -> list[str]:
    keys = set(map(category_key, known))
    return [label for label in labels if category_key(label) not in keys]


def truth(term: Term, reader: NumberReader, option: str, *, strict: bool = True) -> Floats:
    """1 where it holds, 0 where it does not, and NaN where a missing value leaves it open.

    If `strict`, a label that no row has is taken for a misspelling.
    """
    index, named = reader.table.index, labels_named([term])
    for name in (name for name in term.markers if name not in index):
        raise InputError(
            f"{option}: {unknown('column', name, filter(None, index.names))} Text goes between "
            "quotes, as in \"sex == 'male'\", and a name with spaces or signs between backticks."
        )
    markers = Markers(reader)
    markers.add_known(term.markers, dict.fromkeys(named, ()))
    for name in named if strict else ():
        for label in absent(named[name], markers.levels[name]):
            raise InputError(f"{option}: {unknown(name, label, markers.levels[name])}")
    refuse_doubtful_scale([term], reader, option)
    bare = Cohort.from_arrays(markers.matrix(), unlabelled(reader.reading, len(reader.table)))
    bare = replace(bare, names=tuple(markers.names), levels=markers.levels, rows=reader.table.rows)
    (values,) = term.columns(bare).values()
    return values


def rows_where(term: Term, shown: str, reader: NumberReader, source: str, *, strict: bool) -> Table:
    """The rows that meet the condition, which keep their numbers. A report has it as `shown`."""
    table, holds = reader.table, truth(term, reader, "--where", strict=strict)
    if not (kept := holds == 1).any():
        raise InputError(f"No row of {source} has {term.text}. Check --where.")
    note = f"Only the {kept.sum():,} of {counted(len(table), 'row')} with {shown} were read."
    if open_ := int(np.isnan(holds).sum()):
        note += f" The rest include {open_:,} where a missing value leaves that open."
    return replace(table.take(kept), notes=(*table.notes, note))
