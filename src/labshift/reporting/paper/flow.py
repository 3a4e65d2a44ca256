"""The flow of rows from each file to the analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from labshift.core.cohort import Cohort
from labshift.core.errors import counted, listed
from labshift.reporting.document import ShownTable
from labshift.reporting.paper.description import Description
from labshift.reporting.words import share

Counts = tuple[tuple[str, int], ...]

INDENT = "\N{EM SPACE}"


@dataclass(frozen=True)
class Flow:
    """What became of one table's rows.

    Attributes:
        losses: Each reason for leaving rows out, worded to follow 'with', and its count.
        patients: None if their number is unknown.
        ends: The analysed rows by their outcome, with the cases first.
        role: `development` or `external`, where there are two tables.
        exact: False if some of the rows left out were not counted.
    """

    source: str
    losses: Counts
    rows: int
    patients: int | None
    sites: int
    ends: Counts
    role: str = ""
    exact: bool = True

    @classmethod
    def of(cls, source: str, losses: Counts, cohort: Cohort, role: str = "") -> "Flow":
        classes = Description.of(cohort).classes(cohort)
        ends = tuple((name, int(rows.sum())) for name, rows in classes.items())
        return cls(source, losses, len(cohort), cohort.patient_count, len(cohort.sites), ends, role)

    @property
    def read(self) -> int:
        return self.rows + sum(count for _, count in self.losses)

    @property
    def size(self) -> str:
        """'920 samples from 800 patients at 4 sites'."""
        count = self.patients or self.rows
        patients = f" from {counted(count, 'patient')}" if count < self.rows else ""
        sites = f" at {self.sites:,} sites" if self.sites > 1 else ""
        return f"{counted(self.rows, 'sample')}{patients}{sites}"

    def sentences(self) -> Iterator[str]:
        """For a paper's results."""
        data = f"the {self.role} data" if self.role else "the data"
        if self.losses:
            reasons = listed(f"{count:,} with {reason}" for reason, count in self.losses)
            opening = "Of" if self.exact else "Of at least"
            yield f"{opening} {counted(self.read, 'sample')} in {data}, we left out {reasons}."
        ends = listed(f"{n:,} ({share(n / self.rows)}) {_verb(name)}" for name, n in self.ends)
        analysis = f"The analysis of {data}" if self.role else "The analysis"
        yield f"{analysis} included {self.size}: {ends}."


def _verb(end: str) -> str:
    verbs = {"Event": "had the", "No": "had", "Competing": "had a"}
    return f"{verbs.get(end.split()[0], 'were')} {end.lower()}"


def flow_table(flows: Sequence[Flow]) -> ShownTable:
    rows = []
    for flow in flows:
        role = f" ({flow.role})" if flow.role else ""
        rows.append((f"In {flow.source}{role}", f"{'' if flow.exact else '≥'}{flow.read:,}"))
        rows += [(f"{INDENT}Left out, with {why}", f"−{count:,}") for why, count in flow.losses]
        rows.append((f"Analysed: {flow.size}", f"{flow.rows:,}"))
        rows += [(INDENT + name, f"{count:,}") for name, count in flow.ends]
    notes = []
    if any(len(flow.losses) > 1 for flow in flows):
        notes.append("A row is counted under the first reason that applies.")
    if not all(flow.exact for flow in flows):
        notes.append("A site that left out under 5 rows did not send their number.")
    frame = pd.DataFrame(rows, columns=["Step", "Rows"])
    return ShownTable("flow", "From the file to the analysis", frame, " ".join(notes))
