"""A study's report, arranged by aims, data, estimands, methods and performance."""

from collections.abc import Sequence

import pandas as pd

from labshift.commands.simulate import tables, verdict
from labshift.commands.simulate import thesis_page as thesis
from labshift.commands.simulate.figures import Plotted, contrast_figure, figure_of, plotted_metric
from labshift.commands.simulate.outline import Outline, Results
from labshift.commands.simulate.tables import SHARE, factor_name, level, scale, title_of, unit
from labshift.core.claim import Claim
from labshift.core.errors import counted
from labshift.core.finding import Finding
from labshift.metrics.catalogue import METRICS, PROPORTIONS
from labshift.reporting.document import Block, Bullets, Document, Figure, Section, ShownTable
from labshift.reporting.words import duration, scheme_name
from labshift.simulation.runner import Extent
from labshift.simulation.schemes import MEASURES, SCHEMES, measures_of, scheme_metric

_MOST_PICTURED = 5
_MOST_ROWS = 60
_MOST_MODELS_PICTURED = 2


def document(results: Results, findings: Sequence[Finding] = ()) -> Document:
    outline = results.outline
    if "printed" in results.tables:
        answer, headline = thesis.verdict(results), thesis.headline(results)
        performance = thesis.sections(results)
    else:
        answer, headline = verdict.verdict(results), tables.headline(results)
        performance = [_performance(results)]
        if outline.schemes:
            performance.append(_schemes(results))
    return Document(
        title=outline.title,
        subtitle=(
            f"A simulation of {counted(outline.scenarios, 'scenario')} and "
            f"{counted(len(outline.models), 'model')}, with "
            f"{counted(results.replications, 'replication')}"
        ),
        verdict=answer,
        headline=headline,
        sections=[*_design(outline), *performance, _failures(results)],
        findings=[*verdict.findings(results), *findings],
        tables=results.tables,
    )


def dry_run_document(
    outline: Outline, grid: pd.DataFrame, extent: Extent, seconds: float, jobs: int
) -> Document:
    """What a study would do. `seconds` is for one replication of every scenario, on one core."""
    count, models = extent.replications, list(outline.models)
    fits, total = count * outline.training_sets * len(models), seconds * count
    most = "at most " if extent.target_mcse else ""
    times = {"seconds": total, "shared": total / jobs, "jobs": jobs}
    worded = {"alone": duration(total), "together": duration(total / jobs)}
    claims = [
        Claim("simulate.size", scenarios=outline.scenarios, count=len(models), models=models),
        Claim("simulate.work", most=most, replications=count, fits=fits),
        Claim("simulate.time", most=most, **times, **worded),
        Claim("simulate.dry_run"),
    ]
    if len(grid) <= _MOST_ROWS:
        frame = tables.factor_columns(outline, grid.set_index("scenario"))
        table = ShownTable("grid", "The scenarios", frame)
    else:
        rows = [
            (factor_name(name), ", ".join(map(level, v))) for name, v in outline.factors.items()
        ]
        frame = pd.DataFrame(rows, columns=["Factor", "Levels"])
        table = ShownTable("grid", "The scenarios are every combination of these", frame)
    return Document(outline.title, "A dry run", claims, table, tables={"scenarios": grid})


def _design(outline: Outline) -> list[Section]:
    aim = outline.aim or f"To compare the models' {title_of(outline.lead)} across the scenarios."
    sharing = "Every replication draws new training data, and all models get the same."
    if outline.training_sets < outline.scenarios:
        sharing += " Scenarios that differ only at the new lab share their fits."
    definitions = [
        f"{title_of(name, capital=True)}: {metric.definition}."
        for name, metric in outline.metrics.items()
    ]
    estimand = (
        "Each measure of performance is taken within a new lab, then averaged over labs, and then "
        "over replications. Patients of different labs are never pooled."
    )
    if set(outline.metrics) & set(PROPORTIONS):
        estimand += f" A patient is called positive when the output is above {outline.threshold:g}."
    errors = (
        "A Monte Carlo error is the SD over replications divided by the root of their number. "
        "Differences between models are taken within each replication. Their 95% intervals are "
        "not adjusted for the number of scenarios."
    )
    settings = [tables.settings_table(outline)] if outline.factors or outline.settings else []
    return [
        Section("Aims", [aim]),
        Section("Data", [f"{outline.story} {sharing}", *settings]),
        Section("Estimands", [estimand, Bullets(definitions)]),
        Section(
            "Methods",
            [Bullets(list(outline.models.values())), f"{outline.scoring} {errors}".strip()],
        ),
    ]


def _performance(results: Results) -> Section:
    outline = results.outline
    blocks: list[Block] = []
    for place, name in enumerate(outline.metrics):
        if place < _MOST_PICTURED and results.wide(name).notna().any(axis=None):
            blocks.append(_metric_figure(results, name))
        blocks.append(tables.metric_table(results, name))
        if place == 0 and results.wide(name, table="contrasts").notna().any(axis=None):
            blocks += [contrast_figure(results), tables.contrast_table(results)]
    return Section("Performance", blocks)


def _metric_figure(results: Results, name: str) -> Figure:
    plotted = plotted_metric(results, name)
    caption = f"{title_of(name, capital=True)}: {results.outline.metrics[name].definition}."
    if plotted.limit is not None and plotted.limit.notna().any():
        caption += " No rule fixed before seeing the lab can average more than the Bayes limit."
    return figure_of(results, name, caption, plotted)


def _schemes(results: Results) -> Section:
    """How well each validation scheme tells the truth."""
    outline = results.outline
    judged = [name for name in outline.metrics if name in METRICS]
    blocks: list[Block] = [
        "Each scheme ran on the training data alone, with the code of labshift validate. Its "
        "estimate is judged against the truth: the mean, over new labs, of the model that was "
        "fitted to all the training data.",
        Bullets([f"{scheme_name(scheme)}: {SCHEMES[scheme]}." for scheme in outline.schemes]),
    ]
    for place, model in enumerate(list(outline.models)[:_MOST_MODELS_PICTURED], start=1):
        blocks += [
            _scheme_figure(results, f"scheme-{measure}-{place}", (model, judged[0], measure))
            for measure in ("bias", "coverage")
        ]
    blocks += [
        _scheme_table(results, name, measure)
        for name in judged
        for measure in MEASURES
        if any(measure in measures_of(scheme) for scheme in outline.schemes)
    ]
    return Section("Validation schemes", blocks)


def _scheme_figure(results: Results, slug: str, subject: tuple[str, str, str]) -> Block:
    model, name, measure = subject
    metric = results.outline.metrics[name] if measure == "bias" else SHARE
    judging = {scheme_name(s): scheme_metric(s, name, measure) for s in results.outline.schemes}
    estimates, errors = (
        pd.DataFrame({title: results.wide(key, column)[model] for title, key in judging.items()})
        * scale(metric)
        for column in ("estimate", "mcse")
    )
    if measure == "bias":
        label, line = f"Bias in {title_of(name)}{unit(metric, 'points')}", 0
        reading = "Above zero, the scheme overstates it."
    else:
        label, line, reading = "Coverage (%)", 95, "A sound interval reaches the line at 95%."
    caption = f"For the {title_of(name)} of {model}: {MEASURES[measure]}. {reading}"
    return figure_of(results, slug, caption, Plotted(label, estimates, errors, level_line=line))


def _scheme_table(results: Results, name: str, measure: str) -> ShownTable:
    outline = results.outline
    metric = SHARE if measure.endswith("coverage") else outline.metrics[name]
    columns = [
        tables.worded(results, scheme_metric(scheme, name, measure), metric).add_suffix(
            f", {scheme_name(scheme).lower()}"
        )
        for scheme in outline.schemes
        if measure in measures_of(scheme)
    ]
    caption = f"{title_of(name, capital=True)}: {MEASURES[measure]}{unit(metric)}"
    frame = tables.beside_factors(results, *columns)
    return ShownTable(f"schemes-{name}-{measure}", caption, frame, tables.ERROR_NOTE, folded=True)


def _failures(results: Results) -> Section:
    if results.tables["failures"].empty:
        return Section("Failures", ["No fit failed."])
    handling = "A failed fit is counted and left out of that model's means. It is never redrawn."
    return Section("Failures", [handling, tables.failure_table(results)])
