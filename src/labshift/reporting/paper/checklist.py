"""One checklist for the reporting guidelines that apply, with where the report answers each item.

In `checklist.csv`, `answered_by` names tables, figures or topics of the methods. An item points to
the first that the report really has, and is otherwise left to the authors.
"""

import csv
from collections.abc import Mapping, Sequence
from importlib.resources import files

import pandas as pd

from labshift.reporting.document import ShownTable
from labshift.reporting.words import UNDEFINED

_ELSEWHERE = {
    "coefficients": "Write this. labshift fit gives the model",
    "ratios": "Write this. labshift fit --model cox gives them",
    "testing": "Write this. labshift validate tests the model",
    "performance|forecast": "Write this. labshift validate gives it",
    "subgrouping": "Write this, or say that there was none. See validate --by",
    **dict.fromkeys(
        ("pooling", "pooled_1|between_sites", "updating", "losses_1|refitting_1|remedies"),
        "Write this, or say that there was none",
    ),
}


def checklist(guidelines: Sequence[str], places: Mapping[str, str], trained: bool) -> ShownTable:
    """`places` gives the part of the report that holds each table, figure and topic."""
    text = files("labshift.reporting.paper").joinpath("checklist.csv").read_text("utf-8")
    rows = []
    for item in csv.DictReader(text.splitlines()):
        if not any(numbers := [item[guideline] for guideline in guidelines]):
            continue
        where = next((places[key] for key in item["answered_by"].split("|") if key in places), "")
        for_markers = "REMARK" in guidelines and item["REMARK"]  # Asked of any marker study.
        if item["needs"] == "trained" and not trained and not for_markers:
            where, to_add = "", "Does not apply: no model was trained"
        elif where or not item["answered_by"]:
            to_add = item["to_add"] or ("Nothing" if where else "Write this")
        else:
            to_add = _ELSEWHERE.get(item["answered_by"], "Write this")
        rows.append([*(n or UNDEFINED for n in numbers), item["topic"], where or UNDEFINED, to_add])
    columns = [*guidelines, "What to report", "Where it is here", "What you must add"]
    note = "The wording is ours, and shorter than the guidelines'. Submit the journal's own form."
    frame = pd.DataFrame(rows, columns=columns)
    return ShownTable("checklist", "Item by item", frame, note, folded=True)
