"""What a pipeline or a vendor writes beside the measurements, and is no sample and no marker."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from labshift.core.names import quoted
from labshift.intake.cells.kinds import is_number, is_word
from labshift.intake.table import Table

_COUNTER = re.compile(
    r"__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)"
)
_OLINK_RUN = re.compile(
    r"(plate|well)[ _]?id|(qc|assay)[ _]warning|qc deviation.*|sample(qc|[ _]?type)|index"
    r"|panel([ _].*)?|normalization",
    re.I,
)
_ABOUT_MARKERS = re.compile(
    r"chr(om(osome)?)?|start|end|strand|(gene[ _.]?|effective_)?length|description|taxonomy"
    r"|(gene|transcript|entrez(_gene)?|ncbi_tax)[ _.]?(ids?|id\(s\)|name|symbol|(bio)?type)|symbol",
    re.I,
)
_MARKERS_JUDGED, _EDGE = 20, 15


def without_annotations(table: Table, name: str) -> Table:
    """The table without columns that describe its rows of markers, and with counters set aside."""
    aside = {
        column: "a count of reads that belong to no marker"
        for column, title in enumerate(table.names)
        if _COUNTER.fullmatch(title)
    }
    if "OlinkID" in table.annotations:
        about_run = (j for j, title in enumerate(table.names) if _OLINK_RUN.fullmatch(title))
        aside |= dict.fromkeys(about_run, "about the run")
    table = replace(table, aside={**aside, **table.aside})
    if not table.turned:
        return table
    ids = table.text(0).to_pylist()
    markers = [table.text(j) for j in range(1, min(len(table.names), _MARKERS_JUDGED))]

    def share(sample: int, test: Callable[[str], bool]) -> float:
        return sum(test(cells[sample].as_py()) for cells in markers) / max(len(markers), 1)

    numeric = share(len(ids) // 2, is_number) > 0.5
    edges = {*range(len(ids))[:_EDGE], *range(len(ids))[-_EDGE:]}
    gone = sorted(
        sample
        for sample in edges
        if _ABOUT_MARKERS.fullmatch(ids[sample])
        or (numeric and share(sample, is_word) > 0.5 and not share(sample, is_number))
    )
    if not gone or len(gone) == len(ids):
        return table
    table = table.take(np.setdiff1d(np.arange(len(ids)), gone))
    note = f"Left out of the samples in {name}: {quoted(ids[j] for j in gone)} (annotations)."
    return replace(table, rows=np.arange(1, len(table) + 1), notes=(*table.notes, note))
