"""The labels that SPSS, Stata and haven give to a column's codes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from labshift.core.errors import listed
from labshift.intake.cells.kinds import MOST_CATEGORIES
from labshift.intake.table import Table, trimmed


def with_labels(table: Table, declared: Mapping[str, Mapping[Any, str]]) -> Table:
    """A column is categorical if all its values have labels, and else stays as its numbers."""
    labelled, partly, categories, aside = {}, [], set(table.categories), dict(table.aside)
    for column, name in enumerate(table.names):
        if not declared.get(name) or table.turned:
            continue
        labels = {_written(code): str(label).strip() for code, label in declared[name].items()}
        labels = {code: label for code, label in labels.items() if code and label}
        seen = set(table.text(column).unique().to_pylist()) - {""}
        if seen <= labels.keys():
            labelled[name] = labels
            categories.add(column)
            if len(seen) > MOST_CATEGORIES:
                aside[column] = "too many different labels to be categories"
        elif used := sorted(seen & labels.keys()):
            partly.append(f"{name} ({used[-1]} is '{labels[used[-1]]}')")
    note = (
        f"Only some values have labels in {listed(partly, 4)}, so the codes were read. "
        "Give --missing for any that means missing."
    )
    return replace(
        table,
        value_labels=labelled,
        categories=frozenset(categories),
        aside=aside,
        notes=(*table.notes, note) if partly else table.notes,
    )


def _written(code: Any) -> str:
    value = code if isinstance(code, str) else float(code)
    return trimmed(pa.array([value], from_pandas=True))[0].as_py()
