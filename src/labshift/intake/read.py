"""From a table with an outcome to a cohort, with an account of what was understood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted, listed
from labshift.core.finding import Finding
from labshift.core.names import NameIndex, fold, split_typed
from labshift.core.options.comparing import Comparing
from labshift.core.options.reading import Batching, Reading
from labshift.intake.cells.numbers import NumberReader
from labshift.intake.checks import screening
from labshift.intake.checks.batches import Batches, suggest_batch
from labshift.intake.checks.beyond import describe_beyond, informative_gaps
from labshift.intake.checks.designs import design_findings, refuse_sets, refuse_weights
from labshift.intake.existing import column_predictors, read_scored
from labshift.intake.layout.differences import find_differences
from labshift.intake.outcome import OutcomeReader
from labshift.intake.roles import columns as roles
from labshift.intake.roles import small_sites
from labshift.intake.roles.batches import with_batches
from labshift.intake.roles.design import describe_design, read_design
from labshift.intake.roles.markers import Markers
from labshift.intake.roles.patients import settle_patients
from labshift.intake.roles.privacy import Published
from labshift.intake.roles.rare import without_rare_labels
from labshift.intake.roles.references import read_references, refuse_lost_references
from labshift.intake.roles.rows import Rows
from labshift.intake.sources import Source
from labshift.intake.subgroups import Subgroups, read_subgroups
from labshift.intake.table import ORIGIN
from labshift.predictors.about import About
from labshift.predictors.predictor import Given, Scored

_SPLITS = "in the condition of the split; to keep it, give its full name to --clinical"


@dataclass(frozen=True, eq=False)
class Wanted:
    """What to read beside the outcome.

    Attributes:
        columns: The options that name columns of risks and of scores.
        existing: Formulas and saved models.
        by: The column, or the condition, of the subgroups.
        markers: Whether to read markers to train on. If not, the predictors' stand in.
        elsewhere: The predictors and the subgroups are for another table.
        inferred: The patient column was found in another table, and not named by the user.
        splitting: The columns that part the test's rows from these. A model would have to
            extrapolate in them, so they are markers only if they are named.
    """

    columns: Comparing | None = None
    existing: Sequence[Given] = ()
    by: str | None = None
    markers: bool = True
    elsewhere: bool = False
    inferred: bool = False
    splitting: Sequence[str] = ()

    @property
    def names(self) -> set[str]:
        typed = (self.columns.risk, self.columns.score) if self.columns else ()
        return folded_names(*typed, self.by, *(one.names for one in self.existing))

    def scored(self, rows: Rows, labels: Sequence[str]) -> list[Scored]:
        if self.elsewhere:
            return []
        columns = column_predictors(self.columns, rows.table.index, labels) if self.columns else []
        return read_scored(rows, [*self.existing, *columns])

    def subgroups(self, rows: Rows, markers: Markers, cohort: Cohort) -> Subgroups | None:
        if self.by is None or self.elsewhere:
            return None
        return read_subgroups(self.by, markers.reader, rows.privacy, cohort.patient)


MARKERS_ALONE = Wanted()


@dataclass(frozen=True, eq=False)
class Intake:
    """A cohort, with all that there is to say about how it was read.

    Attributes:
        cohort: The rows that can be used.
        findings: What the user should know. Rows left out have the code `rows_left_out`.
        account: Sentences on the rows, sites, events and markers, and on what was left out.
        checksum: The SHA-256 of the input.
        source: The file's name, without its folder.
        takes: Whichever of the options `sheet` and `encoding` apply to its files.
        files: The name and SHA-256 of each file, if the input was a folder or a list.
        dropped: How many rows were left out.
        losses: Their counts by reason, after those that `--where` or a sample sheet kept unread.
        arms: In a trial, the labels of the untreated and the treated.
        missing: The missing-value codes by column, with `*` for all; fit for `Reading.missing`.
        ids: Each row's sample ID, if a column holds them.
        patient_column: The column of patient IDs, whether it was named or found.
        patient_keys: Each row's patient ID, in the form in which IDs are compared.
        scored: The existing predictors, with a value for every row of the cohort.
        left_out: The columns that were not taken as markers.
        published: What a report or a model may say of the options that quote cells.
    """

    cohort: Cohort
    findings: tuple[Finding, ...]
    account: tuple[str, ...]
    checksum: str
    source: str
    takes: frozenset[str] = frozenset()
    files: tuple[tuple[str, str], ...] = ()
    dropped: int = 0
    losses: tuple[tuple[str, int], ...] = ()
    arms: tuple[str, ...] | None = None
    missing: dict[str, list[str]] = field(default_factory=dict)
    ids: tuple[str, ...] | None = None
    patient_column: str | None = None
    patient_keys: tuple[str, ...] = ()
    scored: tuple[Scored, ...] = ()
    subgroups: Subgroups | None = None
    left_out: tuple[str, ...] = ()
    published: Published = field(default_factory=Published)
    batches: Batches | None = None

    @property
    def unread(self) -> tuple[tuple[str, int], ...]:
        """The `losses` that come before those that were `dropped`."""
        later = np.cumsum([count for _, count in self.losses[::-1]])
        return self.losses[: int((later > self.dropped).sum())]

    def resolve(self, names: str | Sequence[str] | None) -> tuple[str, ...]:
        """The markers' own names for names as the user typed them."""
        known = self.cohort.names
        return tuple(known[j] for j in NameIndex(known, "marker").find_all(names))


def read_cohort(
    source: Source,
    reading: Reading,
    *,
    treatment: str | None = None,
    treated: str | None = None,
    wanted: Wanted = MARKERS_ALONE,
    keep: str | Sequence[str] | None = (),
) -> Intake:
    """Read a table with an outcome.

    Args:
        source: A file or a DataFrame.
        reading: What its columns mean.
        treatment: The column of trial arms.
        treated: The treated arm's label, or the treated and the untreated as A,B.
        wanted: Any existing predictors and subgroups.
        keep: Columns that are markers even if `reading.markers` does not list them.
    """
    if reading.outcome is None:
        raise InputError("Name the column of the outcome with --outcome.")
    typed = {
        "outcome": reading.outcome,
        "site": reading.site,
        "patient": reading.patient,
        "treatment": treatment,
        "time": reading.time,
        **reading.design_columns,
    }
    rows = Rows(source, reading, typed, folded_names(reading.markers, keep) | wanted.names)
    reader = OutcomeReader.of(reading)
    recorded = reader.read(rows)
    rows.require_site()
    read_design(rows)
    arm = None
    if treatment is not None:
        arm = roles.read_arm(rows.table, rows.role["treatment"], rows.missing, treated)
        rows.require(arm.codes >= 0, "neither of the two arms")
    scored = wanted.scored(rows, recorded.labels)
    markers = Markers(NumberReader(rows.kept_table(), reading, rows.missing))
    markers.site = rows.sites(markers.table).codes.clip(0)
    for one in () if wanted.markers else scored:
        markers.borrow(one.cohort)
    named = _add_markers(markers, rows, keep, wanted) if wanted.markers else markers.named
    cohort = rows.cohort(markers, "all", recorded, arm)
    reader.refuse_unusable(cohort, rows)
    if cohort.arm is not None:
        rows.refuse_one_value(cohort.arm, "treatment")
    arms = arm.labels if arm else None
    intake = intake_of(rows, markers, cohort, recorded.findings, arms, wanted, scored)
    refuse_lost_references(markers.references, intake.cohort)
    refuse_weights(intake.cohort, named)
    if wanted.markers:
        refuse_sets(intake.cohort, rows, markers.table, named)
    if not named >= set(intake.cohort.names):
        reader.SCREEN(intake.cohort, named, markers.reader).refuse()
    screening.refuse_copies(intake.cohort, named)
    return intake


def folded_names(*typed: object) -> set[str]:
    return {fold(name) for names in typed for name in split_typed(names, lambda _: False)}


def _add_markers(markers: Markers, rows: Rows, keep: object, wanted: Wanted) -> set[str]:
    """Read the columns that the options choose. Gives the names of those named outright."""
    table, reading = markers.table, rows.reading
    (chosen, families), kept = table.index.choose(reading.markers), table.index.find_all(keep)
    (unwanted, unwanted_families), named = table.index.choose(reading.exclude), {*chosen, *kept}
    excluded = {*unwanted, *set(chain(*unwanted_families)) - named}
    # A pattern vouches for no column, but one that matches only columns set aside must mean them.
    recalled = {j for family in families if table.aside.keys() >= set(family) for j in family}
    taken = {column: f"the {role}" for role, column in rows.role.items()}
    for column, use in (dict.fromkeys(excluded, "in --exclude") | taken).items():
        if column in named:
            raise InputError(
                f"The column '{table.names[column]}' is {use}, so it cannot be a marker too. "
                "Name it in one place only."
            )
    if table.origin is not None:
        taken[table.origin] = ORIGIN
    risks = split_typed(wanted.columns and wanted.columns.risk, table.index.__contains__)
    unfit = dict.fromkeys(wanted.splitting, _SPLITS) | dict.fromkeys(risks, "a column of risks")
    for name in filter(table.index.__contains__, unfit):
        if (column := table.index.find(name)) not in named and column not in taken:
            markers.leave_out(column, unfit[name])
            taken[column] = unfit[name]
    for column in sorted(excluded - taken.keys()):
        markers.leave_out(column, "excluded")
    asked = dict.fromkeys(chain(chosen, *families, kept))
    columns = range(len(table.names)) if reading.markers is None else asked
    markers.references = read_references(reading.reference, table.index)
    markers.add_all(
        [column for column in columns if column not in taken and column not in excluded],
        named,
        {*table.index.find_all(reading.categorical), *map(table.index.find, markers.references)},
        recalled,
    )
    if not markers.names:
        raise markers.none_left(rows.source)
    return {table.names[column] for column in named}


def intake_of(
    rows: Rows,
    markers: Markers,
    cohort: Cohort,
    findings: Sequence[Finding] = (),
    arms: tuple[str, ...] | None = None,
    wanted: Wanted = MARKERS_ALONE,
    scored: Sequence[Scored] = (),
) -> Intake:
    patients = settle_patients(rows, markers, cohort, wanted.inferred)
    reader = OutcomeReader.of(cohort) if "outcome" in rows.role else None
    if reader:
        reader.refuse_repeats(patients, rows, markers.table)
    unmerged = patients.cohort
    if not (rows.second or markers.borrowed):
        unmerged = without_rare_labels(markers, unmerged, rows.source)
    unmerged = with_batches(rows, markers.table, unmerged)
    cohort = small_sites.merged(unmerged)
    name = {role: rows.table.names[column] for role, column in rows.role.items()}
    sentences = [_describe_rows(cohort, rows.source, "site" in name)]
    if reader:
        sentences.append(reader.account(cohort, name["outcome"]))
        sentences += describe_design(cohort, rows)
    if rows.reading.site is not None and "site" not in name:
        sentences.append(f"It has no column '{rows.reading.site}', so all its rows are one site.")
    sentences += small_sites.describe_merging(cohort)
    sentences += patients.account
    batches = Batches(cohort, name["batch"]) if reader and "batch" in name else None
    sentences += batches.account() if batches else ()
    if arms:
        sentences.append(_describe_arms(cohort, name["treatment"], arms))
    if any(one.about.has_markers for one in scored) or not markers.borrowed:
        sentences += _describe_markers(cohort, markers)
    sentences += _describe_predictors([one.about for one in scored])
    sentences += dict.fromkeys(rows.notes)
    if subgroups := wanted.subgroups(rows, markers, cohort):
        sentences.append(subgroups.account)
    columns = (one for one in scored if one.about.gives_risks and not one.about.has_markers)
    risks = {name for one in columns for name in one.names}
    others = tuple(marker for marker in cohort.names if marker not in risks)
    measured = replace(cohort, markers=cohort.only_measured())
    sentinels = screening.find_sentinel_values(measured.select(others) if risks else measured)
    if reader:
        sentinels += reader.sentinel_values(cohort, rows)
        findings = [*findings, *reader.findings(cohort, rows.reading)]
        sentinels += design_findings(cohort, rows, markers.reader)
    if reader and not (markers.borrowed or rows.second):
        sentinels += informative_gaps(cohort, rows.missing)
    if batches:
        sentinels += batches.findings()
    elif isinstance(rows.reading, Batching) and rows.reading.batch is None:
        sentinels += suggest_batch(markers.table, rows.role, cohort, labelled=bool(reader))
    left_out = [item.explanation for item in rows.findings if item.code == "rows_left_out"]
    return Intake(
        # With no outcome to hide, a saved model judges each lab by itself.
        cohort=cohort if reader else unmerged,
        findings=(
            *find_differences(markers.table, cohort),
            *sentinels,
            *screening.find_misspelt_sites(unmerged),
            *rows.findings,
            *findings,
            *markers.findings,
            *patients.findings,
        ),
        account=(*sentences, *left_out, *rows.table.notes),
        checksum=rows.checksum,
        source=rows.source,
        takes=rows.takes,
        files=rows.files,
        dropped=int((~rows.kept).sum()),
        losses=rows.losses,
        arms=arms,
        missing=rows.missing.by_column,
        ids=rows.ids(markers),
        patient_column=patients.column,
        patient_keys=patients.keys,
        scored=tuple(one.among(cohort) for one in scored),
        subgroups=subgroups,
        left_out=tuple(name for names in markers.left_out.values() for name in names),
        published=rows.published(wanted.by),
        batches=batches,
    )


def _some(names: Sequence[str]) -> str:
    """As many names as fill about two lines."""
    fitting = np.searchsorted(np.cumsum([len(name) + 2 for name in names[:40]]), 180)
    return listed(names, most=max(int(fitting), 2))


def _describe_rows(cohort: Cohort, source: str, sited: bool) -> str:
    sizes = zip(cohort.site_labels, np.bincount(cohort.site), strict=True)
    sites = listed((f"{name} ({size:,})" for name, size in sizes), most=6)
    patients = ""
    if cohort.patient is not None and (count := cohort.patient_count):
        patients = f" from {counted(count, 'patient')}"
    where = f" at {counted(len(cohort.site_names), 'site')}: {sites}" if sited else ""
    return f"{source}: {counted(len(cohort), 'row')}{patients}{where}."


def _describe_arms(cohort: Cohort, treatment: str, arms: tuple[str, ...]) -> str:
    treated = int(np.sum(cohort.arm == 1))
    return (
        f"Treatment {treatment}: '{arms[1]}' is treated ({counted(treated, 'row')}) and "
        f"'{arms[0]}' is untreated ({len(cohort) - treated:,})."
    )


def _describe_markers(cohort: Cohort, markers: Markers) -> Iterator[str]:
    yield f"{counted(len(cohort.names), 'marker')}: {_some(cohort.names)}."
    if cohort.levels:
        yield f"Read as categories: {_some(list(cohort.levels))}."
    for remark, names in markers.remarks.items():
        yield f"{remark} in {listed(names)}."
    gaps = np.isnan(cohort.markers)
    if gaps.any():
        yield (
            f"Missing: {counted(int(gaps.sum()), 'value')} ({gaps.mean():.1%}), "
            f"in {counted(int(gaps.any(axis=0).sum()), 'marker')}."
        )
    yield from describe_beyond(cohort)
    for reason, names in markers.left_out.items():
        yield f"Left out of the markers: {listed(names)} ({reason})."


def _describe_predictors(predictors: Sequence[About]) -> Iterator[str]:
    for value, title in ("risk", "Predictions made elsewhere"), ("score", "Scores"):
        if names := [one.name for one in predictors if one.value == value and not one.has_markers]:
            yield f"{title}: {listed(names)}."
    yield from (one.description for one in predictors if one.has_markers)
