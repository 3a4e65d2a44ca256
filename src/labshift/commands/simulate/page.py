"""A study's report, arranged by aims, data, estimands, methods and performance."""

from collections.abc import Sequence

import pandas as pd

from labshift.commands.simulate import tables, verdict
from labshift.commands.simulate import thesis_page as thesis
from labshift.commands.simulate.figures import contrast_figure, figure_of, plotted_metric
from labshift.commands.simulate.outline import Outline, Results
from labshift.commands.simulate.schemes import scheme_section
from labshift.commands.simulate.wording import factor_name, level, title_of
from labshift.core.claim import Claim
from labshift.core.errors import counted
from labshift.core.finding import Finding
from labshift.metrics.catalogue import PROPORTIONS
from labshift.reporting.document import Block, Bullets, Document, Figure, Section, ShownTable
from labshift.reporting.words import duration
from labshift.simulation.runner import Extent

_MOST_PICTURED = 5
_MOST_ROWS = 60


def document(results: Results, findings: Sequence[Finding] = ()) -> Document:
    outline = results.outline
    if "printed" in results.tables:
        answer, headline = thesis.verdict(results), thesis.headline(results)
        performance = thesis.sections(results)
    else:
        answer, headline = verdict.verdict(results), tables.headline(results)
        performance = [_performance(results)]
        if outline.schemes:
            performance.append(scheme_section(results))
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


def _failures(results: Results) -> Section:
    if results.tables["failures"].empty:
        return Section("Failures", ["No fit failed."])
    handling = "A failed fit is counted and left out of that model's means. It is never redrawn."
    return Section("Failures", [handling, tables.failure_table(results)])
