"""The summary that may leave a site, and the page that tells its data officer what is in it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import ValidationError

from labshift.commands.validate.consortium.options import SummariseOptions
from labshift.commands.validate.consortium.selection import conditions
from labshift.core.claim import Claim
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted, listed
from labshift.core.finding import Finding
from labshift.core.names import quoted
from labshift.core.nouns import Nouns
from labshift.evaluation.sharing.at_site import Tested
from labshift.evaluation.sharing.summary import SharedModel, Sharing, SiteFile
from labshift.intake.read import Intake
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import censoring_by
from labshift.metrics.sharing.ledger import FEWEST, Ledger, classes_of, patients_in, shared_groups
from labshift.metrics.sharing.rounding import coarse_count
from labshift.metrics.summary import SiteSummary
from labshift.predictors.predictor import Scored
from labshift.reporting.document import Block, Bullets, Document, Section, ShownTable
from labshift.reporting.metrics import metric_name, worded_metric
from labshift.reporting.words import UNDEFINED, capitalised, shortened
from labshift.stats.estimate import kish_size
from labshift.storage.site_summary import FILE_NAME, first_fault

_FEW_ROWS = 30
_FEW_VALUES = 20
_HEADLINE = ("auc", "sensitivity", "specificity", "oe_ratio")
_LIMITS = (
    "The rules hold within one file. Summaries with other thresholds or subgroups can be "
    "subtracted too, so agree on the options first. This page and run.json may name rows and "
    "files: keep them at the site."
)


def site_file(
    models: Sequence[Scored], intake: Intake, options: SummariseOptions, name: str
) -> SiteFile:
    censoring = censoring_by(intake.cohort, [model.values for model in models])
    tested = [Tested.of(model, censoring, options.prevalence) for model in models]
    _refuse_small(tested[0].sample, intake.cohort, options.horizon)
    try:
        return _site_file(tested, intake, options, name)
    except ValidationError as error:
        raise InputError(
            f"These results cannot be put in a summary ({first_fault(error)}). Look at them with "
            "labshift validate, and check the names and the risks."
        ) from None


def _refuse_small(site: Sample, cohort: Cohort, horizon: float | None) -> None:
    cases, controls = (patients_in(rows, site.patient) for rows in classes_of(site))
    if min(cases, controls) >= FEWEST:
        return
    fault = f"This site has {counted(cases, 'case')} ('{cohort.labels[1]}') and "
    fault += counted(controls, "control") + Nouns.of(cohort.outcome).by
    if not site.weights.any():
        fault = f"Nobody at this site is followed to time {horizon:g}"
    rule = (
        f"{fault}. A summary needs {FEWEST} patients of each class, since with fewer it would come "
        "close to showing them. Join the site with another, or leave it out."
    )
    raise InputError(" ".join([rule, *Sharing.of(site).few_advice]))


def _site_file(
    tested: Sequence[Tested], intake: Intake, options: SummariseOptions, name: str
) -> SiteFile:
    site, subgroups = tested[0].sample, intake.subgroups
    classes, calls = classes_of(site), [one.sample.called for one in tested]
    ledger, members, with_calls = Ledger(classes, site.patient, calls), {}, False
    if subgroups:  # Before the bands, which can be made coarser where a subgroup cannot.
        codes, with_calls = shared_groups(site, subgroups.codes, calls, ledger)
        members = {subgroups.names[code]: subgroups.codes == code for code in codes}

    def shared(one: Tested) -> SharedModel:
        groups = {group: one.among(rows, with_calls) for group, rows in members.items()}
        return one.shared(tested[0], ledger, groups, options.seed, options.threshold)

    return SiteFile(
        site=name,
        outcome=str(options.outcome),
        negative=intake.cohort.labels[0],
        positive=intake.cohort.labels[1],
        horizon=options.horizon,
        same_time_unit=options.same_time_unit,
        judged_at=options.prevalence,
        subgroups_by=subgroups.by if subgroups else None,
        where=conditions(intake.published.where, options.site, name),
        rows=len(site),
        patients=site.patient_count,
        inferred=intake.cohort.inferred,
        effective_rows=coarse_count(kish_size(site.mass)) if site.sampled else None,
        stands_for=float(f"{intake.cohort.weights.sum():.2g}") if site.sampled else None,
        cases=int(classes[0].sum()),
        controls=int(classes[1].sum()),
        left_out=None if 0 < intake.dropped < FEWEST else int(intake.dropped),
        warnings=sorted({finding.code for finding in intake.findings if finding.urgent}),
        models=list(map(shared, tested)),
        **Sharing.of(site).site_parts(intake.cohort, site),
    )


def site_name(data: object, intake: Intake, options: SummariseOptions) -> str:
    names = intake.cohort.site_names
    if len(names) > 1:
        raise InputError(
            f"A summary is of one site, and this table has {len(names):,}: {quoted(names, 5)}. "
            "Summarise each in turn with --where, or leave out --site to take them as one."
        )
    if options.name is not None and str(options.name).strip():
        return str(options.name).strip()
    if options.site is not None:
        return names[0]
    if not isinstance(data, str | Path):
        raise InputError("Give the site a name, as name='Basel'.")
    return Path(data).stem


def document(summary: SiteFile, models: Sequence[Scored], intake: Intake) -> Document:
    sections: dict[str, Sequence[Block]] = {
        "What leaves the site": [Bullets([*_leaving(summary, intake.cohort.unit)]), _LIMITS],
        "The counts in the file": list(_counts(summary)),
        "The estimates in the file": [
            _estimates(m, i, summary.judged_at) for i, m in enumerate(summary.models, 1)
        ],
        "How the table was read": [Bullets(intake.account)],
    }
    rows = []
    for model in summary.models:
        site = model.summary(summary.judged_at)
        cells = {metric_name(name, True): _worded(site, name) for name in _HEADLINE}
        rows.append({"Model": shortened(model.name, 24), **cells})
    return Document(
        title="What leaves this site?",
        subtitle=f"{summary.site}: {counted(summary.rows, 'row')}",
        verdict=list(_verdict(summary, intake)),
        headline=ShownTable("performance", "At this site, with 95% intervals", pd.DataFrame(rows)),
        sections=Section.each(sections),
        findings=tuple(_cautions(summary, models)),
    )


def _verdict(summary: SiteFile, intake: Intake) -> Iterator[Claim]:
    facts = summary.model_dump(include={"site", "rows", "cases", "outcome", "positive", "horizon"})
    yield Claim("summarise.send", file=FILE_NAME, by=Nouns.of(summary).by, **facts)
    yield Claim("summarise.send_once")
    yield Claim("summarise.holds", fewest=FEWEST)
    tables = [model.two_by_two.model_dump() for model in summary.models if model.two_by_two]
    small = [cell for table in tables for cell in table.values() if 0 < cell < FEWEST]
    yield Claim("summarise.exempt", least=min(small, default=None))
    if intake.subgroups:
        given = summary.models[0].subgroups
        seen = (intake.subgroups.names[code] for code in set(intake.subgroups.codes) - {-1})
        if withheld := sorted(name for name in seen if name not in given):
            yield Claim("summarise.subgroups_withheld", names=withheld)


def _leaving(summary: SiteFile, unit: str) -> Iterator[str]:
    first, sharing = summary.models[0], Sharing.of(summary)
    yield (
        "Names: of the site, of the outcome's column and its labels, and of each model, with its "
        "threshold and, for a model file, a checksum. No ID."
    )
    if summary.where:
        yield f"The conditions that chose the rows: {listed(summary.where, 100)}."
    yield (
        f"The numbers of rows, {unit}s, cases and controls{sharing.counts_note}. The number of "
        f"rows left out, unless it is 1 to {FEWEST - 1}."
    )
    if summary.effective_rows:
        yield (
            "The sample's effective size and the sum of its weights to two figures, but no row's "
            "weight. The estimates, the bands and each two-by-two table are weighted, and that "
            "table is given as rates."
        )
    table = (
        "One two-by-two table for each model: cases and controls, above and below its threshold."
    )
    exempt = f"It is exempt from the rule of {FEWEST}, so a cell may be small."
    yield " ".join([table, *sharing.table_note, exempt])
    yield (
        "Each model's estimates with their errors, and what a refit at this site would gain. They "
        "have no digit beyond a twentieth of their standard error. At a small site, five numbers "
        "outline the likelihood of each calibration measure."
    )
    yield (
        f"Cases and controls in wide bands of risk, for the curves. A band has {FEWEST} or more of "
        "each, or is a side of the two-by-two table. Its edges are round numbers or the threshold, "
        "and it has a coarsely rounded mean risk. A score's bands have neither."
    )
    if len(summary.models) > 1:
        yield "Each model's differences from the first, without small counts of how they overlap."
    yield from sharing.leaving(summary)
    if first.subgroups:
        calls = all(group.has_calls for group in first.subgroups.values())
        yield (
            f"The same estimates by {summary.subgroups_by}, for {listed(first.subgroups, 40)}"
            + ("." if calls else ", without their two-by-two tables.")
            + f" Each has {FEWEST} or more of each class, and so do any rows left over."
        )
    if summary.warnings:
        yield f"The codes of this page's warnings about the data: {listed(summary.warnings)}."


def _counts(summary: SiteFile) -> Iterator[Block]:
    for place, model in enumerate(summary.models, start=1):
        if table := model.two_by_two:
            cells = np.reshape(list(table.model_dump().values()), (2, 2))
            frame = pd.DataFrame({"Class": ["Cases", "Controls"]})
            frame[["Called positive", "Called negative"]] = cells
            caption = f"The two-by-two table of {model.name}, at {model.threshold:g} (exempt)"
            yield ShownTable(f"two_by_two_{place}", caption, frame)
        rows = [
            (
                f"{number}" if band.above is None else f"{band.above:g} to {band.up_to:g}",
                *(f"{count:,.1f}".removesuffix(".0") for count in (band.cases, band.controls)),
            )
            for number, band in enumerate(model.bands, start=1)
        ]
        frame = pd.DataFrame(rows, columns=["Band", "Cases", "Controls"])
        if model.gives_risks:
            frame["Typical risk"] = [f"{band.typical_risk:g}" for band in model.bands]
        yield ShownTable(
            f"bands_{place}",
            f"The bands of {model.name}, lowest first",
            frame,
            Sharing.of(summary).bands_note,
        )


def _estimates(model: SharedModel, place: int, judged_at: float | None) -> ShownTable:
    parts = [("All", model.results), *model.subgroups.items()]
    sites = [model.summary(judged_at), *(one.summary(judged_at) for _, one in parts[1:])]
    rows = [
        ["Cases/rows", *(f"{part.cases:,}/{part.rows:,}" for _, part in parts)],
        *(
            [capitalised(metric_name(metric)), *(_worded(site, metric) for site in sites)]
            for metric in model.results.metrics
        ),
    ]
    frame = pd.DataFrame(rows, columns=["Metric", *(shortened(name, 16) for name, _ in parts)])
    caption = f"{model.name}, with 95% confidence intervals"
    return ShownTable(f"estimates_{place}", caption, frame, folded=place > 1)


def _worded(site: SiteSummary, metric: str) -> str:
    if metric not in site.estimates:
        return UNDEFINED
    return worded_metric(metric, pd.Series(site.estimates[metric]._asdict()))


def _cautions(summary: SiteFile, models: Sequence[Scored]) -> Iterator[Finding]:
    """Where the estimates themselves, which any validation reports, say much about few patients."""
    remedy = "Tell your data officer before you send it."
    groups = [group.rows for group in summary.models[0].subgroups.values()]
    fewest = min(filter(None, [summary.rows - sum(groups), *groups]))
    if fewest < _FEW_ROWS:
        where = " in a subgroup" if groups else ""
        yield Finding(
            "few_rows",
            f"With only {fewest} rows{where}, the estimates together "
            "narrow down what risks the patients have, though not whose they are.",
            remedy,
            urgent=True,
        )
    coarse = []
    for model in models:
        _, level = np.unique(model.values, return_inverse=True)
        cells = np.bincount(2 * level + model.cohort.events.at()[0])
        if 2 <= level.max() + 1 <= _FEW_VALUES and ((cells > 0) & (cells < FEWEST)).any():
            coarse.append(model.name)
    if coarse and fewest >= _FEW_ROWS:
        yield Finding(
            "few_values",
            f"There are few distinct values of {quoted(coarse)}, and under {FEWEST} cases or "
            "controls at some. Someone who knows the values might solve the estimates for those "
            "counts.",
            remedy,
            urgent=True,
        )
