"""The table of a run's plates or runs."""

from dataclasses import replace

import pandas as pd

from labshift.reporting.document import Document, Section, ShownTable
from labshift.reporting.words import capitalised, number, shortened

_MOST_SHOWN = 100
_NOTE = (
    "Shift is the mean over the continuous markers, and each distance is their root mean square, "
    "in SDs. Both allow for the outcome or, without one, for what a mix of patients can explain. A "
    "batch of under five rows is not shown, and batches.csv has the others."
)
_TITLES = {
    "n": "Rows",
    "distance": "Distance from the site's others",
    "from_training": "Distance from training",
    "from_others": "Distance from the others",
}


def with_batches(document: Document, table: pd.DataFrame | None) -> Document:
    if table is None:
        return document
    shown = table.head(_MOST_SHOWN)
    frame = pd.DataFrame(
        {
            _TITLES.get(name, capitalised(name.replace("_", " "))): column.map(
                (lambda value: number(value, 2)) if column.dtype.kind == "f" else _worded
            )
            for name, column in ((str(name), shown[name]) for name in shown)
        }
    )
    caption = f"The first {_MOST_SHOWN} plates or runs" if len(table) > _MOST_SHOWN else None
    block = ShownTable(
        "batches", caption or "Each plate or run", frame, _NOTE, folded=len(frame) > 30
    )
    return replace(
        document,
        sections=[*document.sections, Section("Batches", [block])],
        tables={**document.tables, "batches": table.reset_index(drop=True)},
    )


def _worded(value: object) -> str:
    return shortened(str(value))
