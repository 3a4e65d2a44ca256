"""The data of a run as a paper tells them: who was analysed, the outcome and the predictors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd

from labshift.core.arrays import Bools
from labshift.core.censoring import BY_RULE
from labshift.core.cohort import Cohort
from labshift.core.errors import counted, listed
from labshift.core.names import RARE, quoted, site_label
from labshift.core.options.reading import Reading
from labshift.intake.cells.labels import natural_order
from labshift.intake.read import Intake
from labshift.intake.roles.small_sites import describe_merging
from labshift.metrics.sharing.ledger import FEWEST
from labshift.reporting.document import Block, Bullets, Section, ShownTable
from labshift.reporting.paper.characteristics import (
    INDENT,
    SITES_IN_A_TABLE,
    Groups,
    characteristics,
    described_markers,
)
from labshift.reporting.paper.description import Description
from labshift.reporting.paper.design import design_sentences
from labshift.reporting.words import percent, share

Counts = tuple[tuple[str, int], ...]
_MOST_NAMED = 30
_ROLES = ("development", "external")


@dataclass(frozen=True)
class Flow:
    """What became of one table's rows.

    Attributes:
        losses: Each reason for leaving rows out, worded to follow 'with', and its count.
        patients: None if their number is unknown.
        ends: The analysed rows by their outcome, with the cases first.
        role: `development` or `external`, where there are two tables.
        population: With sampling weights, how many each of the `ends` stands for.
        exact: False if some of the rows left out were not counted.
        split_off: How many of the table's rows went to the external data.
    """

    source: str
    losses: Counts
    rows: int
    patients: int | None
    sites: int
    ends: Counts
    role: str = ""
    exact: bool = True
    population: tuple[float, ...] = ()
    split_off: int = 0

    @classmethod
    def of(cls, source: str, losses: Counts, cohort: Cohort, role: str = "") -> "Flow":
        classes = Description.of(cohort).classes(cohort)
        ends = tuple((name, int(rows.sum())) for name, rows in classes.items())
        flow = cls(source, losses, len(cohort), cohort.patient_count, len(cohort.sites), ends, role)
        if (weight := cohort.weight) is None:
            return flow
        return replace(flow, population=tuple(float(weight @ rows) for rows in classes.values()))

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
        reasons = listed(f"{count:,} with {reason}" for reason, count in self.losses)
        if self.split_off:
            lost = f", and we left out {reasons}" if reasons else ""
            whole = counted(self.read + self.split_off, "sample")
            yield f"Of {whole}, {self.split_off:,} formed the external data{lost}."
        elif reasons:
            opening = "Of" if self.exact else "Of at least"
            yield f"{opening} {counted(self.read, 'sample')} in {data}, we left out {reasons}."
        ends = listed(f"{n:,} ({share(n / self.rows)}) {_verb(name)}" for name, n in self.ends)
        analysis = f"The analysis of {data}" if self.role else "The analysis"
        yield f"{analysis} included {self.size}{ends and ': '}{ends}."
        if total := sum(self.population):
            first = f"{share(self.population[0] / total)} {_verb(self.ends[0][0])}"
            yield f"By their weights they stood for {total:,.0f}, of whom {first}."


def _verb(end: str) -> str:
    verbs = {"Event": "had the", "No": "had", "Competing": "had a"}
    return f"{verbs.get(end.split()[0], 'were')} {end[0].lower()}{end[1:]}"


def flow_table(flows: Sequence[Flow]) -> ShownTable:
    rows: list[tuple[str, str]] = []
    population: dict[int, str] = {}
    for flow in flows:
        role = f" ({flow.role})" if flow.role else ""
        if flow.split_off:
            rows.append((f"In {flow.source}", f"{flow.read + flow.split_off:,}"))
            rows.append((f"{INDENT}Set aside as the external data", f"−{flow.split_off:,}"))
        else:
            rows.append((f"In {flow.source}{role}", f"{'' if flow.exact else '≥'}{flow.read:,}"))
        rows += [(f"{INDENT}Left out, with {why}", f"−{count:,}") for why, count in flow.losses]
        if total := sum(flow.population):
            parts = (f"{count:,.0f} ({percent(count / total, 1)})" for count in flow.population)
            population |= dict(enumerate([f"{total:,.0f}", *parts], start=len(rows)))
        rows.append((f"Analysed: {flow.size}", f"{flow.rows:,}"))
        rows += [(INDENT + name, f"{count:,}") for name, count in flow.ends]
    notes = []
    if any(len(flow.losses) > 1 for flow in flows):
        notes.append("A row is counted under the first reason that applies.")
    if not all(flow.exact for flow in flows):
        notes.append("A site that left out under 5 rows did not send their number.")
    frame = pd.DataFrame(rows, columns=["Step", "Rows"])
    if population:
        frame["Stand for"] = [population.get(row, "") for row in frame.index]
        notes.append("Rows stand for the sum of their sampling weights.")
    return ShownTable("flow", "From the file to the analysis", frame, " ".join(notes))


@dataclass(frozen=True, eq=False)
class Data:
    """Without rows, as when sites sent summaries, there are no `tables` or `predictors`.

    Attributes:
        account: How the tables were read.
        definitions: Sentences that define the outcome, and any arms.
        guidelines: The reporting guidelines that the outcome calls for.
        predictors: Sentences that name the candidates.
        tables: Of the patients' characteristics.
        found: Sentences on the follow-up and the missing values.
    """

    flows: Sequence[Flow]
    sites: Sequence[str]
    account: Sequence[str]
    definitions: Sequence[str]
    guidelines: Sequence[str]
    predictors: Sequence[str] = ()
    tables: Sequence[ShownTable] = ()
    found: Sequence[str] = ()

    @classmethod
    def read(
        cls,
        intakes: Sequence[Intake],
        reading: Reading,
        clinical: Sequence[str] = (),
        leading: Sequence[str] = (),
        trained: bool = True,
    ) -> "Data":
        """`leading` names the markers that matter most, for a table that cannot hold them all.

        Unless something is `trained`, the markers are those that the existing predictors read.
        """
        first, cohort = intakes[0], intakes[0].cohort
        roles = _ROLES if intakes[1:] else ("",)
        names = described_markers(cohort.names, [*clinical, *leading])
        parts = [one.cohort.select(names) for one in intakes]
        if reading.site is None:
            parts = list(map(_named, parts, roles))
        whole = reduce(Cohort.joined, parts)
        description = Description.of(cohort)
        found = [*description.summary(whole)]
        if trained:
            predictors = [*_candidates(cohort, clinical), *_batches(cohort)]
            predictors += _by_rule(reading, intakes)
            found.append(_missing([np.isnan(one.cohort.markers) for one in intakes]))
            found += _beyond_limits(intakes)
        else:
            predictors = [f"The predictions came from {listed(cohort.names, _MOST_NAMED)}."]
        note = _selection_note(len(names), len(cohort.names), bool(leading))
        flows = [
            Flow.of(i.source, i.losses, i.cohort, r) for i, r in zip(intakes, roles, strict=True)
        ]
        sites = [whole.site_names[code] for code in whole.sites]
        if split := getattr(reading, "external_where", None):
            flows[0] = replace(flows[0], split_off=flows[1].read)
            sites = [*{part.site_names[code] for part in parts for code in part.sites}]
        return cls(
            flows=flows,
            sites=sites,
            account=[sentence for intake in intakes for sentence in intake.account],
            definitions=[
                *(said for one in intakes for said in describe_merging(one.cohort)),
                *description.definition(reading, cohort.labels, bool(first.arms)),
                *_arms(first, reading),
                *design_sentences(reading),
                *(_split(*intakes) if split else ()),
            ],
            guidelines=description.GUIDELINES,
            predictors=predictors,
            tables=characteristics(whole, *_groups(whole, len(cohort), first.arms), note),
            found=found,
        )

    @property
    def left_out(self) -> int:
        return sum(flow.read - flow.rows for flow in self.flows)

    def section(self, *more: Block) -> Section:
        return Section("Data", [flow_table(self.flows), *self.tables, *more, Bullets(self.account)])

    def methods(self) -> str:
        """The first paragraph of the methods."""
        sizes = [f"{f.size} as the {f.role} data" if f.role else f.size for f in self.flows]
        sentences = [f"We analysed {', and '.join(sizes)}."]
        if 1 < len(self.sites) <= _MOST_NAMED and set(self.sites) != set(_ROLES):
            names = sorted(self.sites, key=natural_order)
            sentences.append(f"The sites were {listed(map(site_label, names), _MOST_NAMED)}.")
        if reasons := dict.fromkeys(why for flow in self.flows for why, _ in flow.losses):
            sentences.append(f"We left out samples with {', or with '.join(reasons)}.")
        return " ".join([*sentences, *self.definitions, *self.predictors])

    def results(self, *more: str) -> str:
        """The first paragraph of the results."""
        return " ".join(
            [*(text for flow in self.flows for text in flow.sentences()), *self.found, *more]
        )


def only(intake: Intake, kept: Cohort, losses: Counts) -> Intake:
    """After an analysis has left out more rows."""
    lost = tuple((why, count) for why, count in losses if count)
    return replace(intake, cohort=kept, losses=intake.losses + lost)


def _selection_note(shown: int, count: int, favoured: bool) -> str:
    note = f"These are {shown} of the {count:,} markers: any demographic or clinical ones, then "
    if favoured:
        note += "those that the analysis favoured, then the first in the file. The favoured ones "
        note += "were picked for their link to the outcome."
    else:
        note += "the first in the file."
    return note if shown < count else ""


def _split(development: Intake, external: Intake) -> Iterator[str]:
    yield (
        f"The external data were the samples with {external.published.where}, and the "
        f"development data were those with {development.published.where}."
    )


def _arms(intake: Intake, reading: Reading) -> Iterator[str]:
    if intake.arms and (arm := intake.cohort.arm) is not None:
        untreated, treated = (
            f"{quoted([label])} ({counted(int((arm == code).sum()), 'sample')})"
            for code, label in enumerate(intake.arms)
        )
        column = quoted([getattr(reading, "treatment", "")])
        yield f"By {column}, the treated arm was {treated} and the untreated arm {untreated}."


def _candidates(cohort: Cohort, clinical: Sequence[str]) -> Iterator[str]:
    count, names = len(cohort.names), listed(cohort.names, _MOST_NAMED)
    if count == 1:
        yield f"The one candidate predictor was {names}."
    else:
        yield f"The {count:,} candidate predictors were {names}."
    if cohort.levels:
        yield f"We took {listed(cohort.levels, _MOST_NAMED)} as categorical."
    if merged := [name for name, labels in cohort.levels.items() if RARE in labels]:
        yield (
            f"In {listed(merged, _MOST_NAMED)}, the categories of under {FEWEST} patients were "
            "merged into one, which also took any category that was new in other data."
        )
    if clinical and count > _MOST_NAMED:
        yield f"They included {listed(clinical, _MOST_NAMED)}."


def _by_rule(reading: Reading, intakes: Sequence[Intake]) -> Iterator[str]:
    marks = (marks for one in intakes for marks in one.cohort.beyond.values())
    if any((np.abs(each) == BY_RULE).any() for each in marks):
        below = "half that limit" if reading.detection_limits == "half" else "that limit"
        yield f"A value below a stated limit was set to {below}, and one above to the limit."


def _beyond_limits(intakes: Sequence[Intake]) -> Iterator[str]:
    counts: Counter[str] = Counter()
    for one in intakes:
        counts += Counter({n: int((marks != 0).sum()) for n, marks in one.cohort.beyond.items()})
    if counts:
        (name, most), *_ = counts.most_common(1)
        rows = sum(len(one.cohort) for one in intakes)
        yield (
            f"In {counted(len(counts), 'predictor')}, {counted(counts.total(), 'value')} lay "
            f"beyond an assay's limit, most often in {name} ({share(most / rows)} of the samples)."
        )


def _batches(cohort: Cohort) -> Iterator[str]:
    if cohort.batch is not None:
        how = "were not evidently confounded with the outcome"
        if cohort.confounded:
            how = "were confounded with the outcome, so each was held out whole in cross-validation"
        yield (
            f"They were measured in {counted(len(cohort.batch_names), 'batch', 'batches')}. By "
            f"an analysis of variance within sites, the batches {how}."
        )


def _missing(gaps: Sequence[Bools]) -> str:
    """`gaps` marks the missing values of each table."""
    if not (values := sum(map(np.count_nonzero, gaps))):
        return "No value of a predictor was missing."
    lacking = np.concatenate([table.any(axis=1) for table in gaps])
    return (
        f"Of the predictors' values, {percent(values / sum(table.size for table in gaps), 1)} "
        f"were missing, in {counted(int(lacking.sum()), 'sample')} ({percent(lacking.mean())})."
    )


def _named(cohort: Cohort, role: str) -> Cohort:
    return replace(cohort, site_names=(role,)) if role and len(cohort.site_names) == 1 else cohort


def _groups(cohort: Cohort, developed: int, arms: tuple[str, ...] | None) -> tuple[Groups, str]:
    """What the first table is divided by, if not by site."""
    if arms and cohort.arm is not None:
        return {"Untreated": cohort.arm == 0, "Treated": cohort.arm == 1}, "arm"
    if developed < len(cohort):
        first = np.arange(len(cohort)) < developed
        return {"Development": first, "External": ~first}, "cohort"
    ends = Description.of(cohort).dividing_classes(cohort)
    if 1 < len(cohort.sites) <= SITES_IN_A_TABLE or not ends:
        return {}, ""
    return ends, "outcome"
