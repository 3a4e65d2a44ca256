"""The tables of any study."""

import pandas as pd

from labshift.commands.simulate.outline import Described, Outline, Results
from labshift.commands.simulate.wording import amount, factor_name, heading, level, with_error
from labshift.metrics.catalogue import METRICS
from labshift.reporting.document import ShownTable
from labshift.reporting.words import UNDEFINED, number, scheme_name, shortened
from labshift.simulation.schemes import scheme_metric

ERROR_NOTE = "± is one Monte Carlo standard error."

_MOST_HEADLINE_ROWS = 24
_HEADLINE_WIDTH = 90


def factor_columns(outline: Outline, grid: pd.DataFrame) -> pd.DataFrame:
    columns = {factor_name(name): grid[name].map(level) for name in outline.factors}
    return pd.DataFrame(columns or {"Scenario": grid.index}, index=grid.index)


def worded(results: Results, name: str, metric: Described, table: str = "summary") -> pd.DataFrame:
    """A column of 'estimate ± error' for each model."""
    estimates, errors = (results.wide(name, column, table) for column in ("estimate", "mcse"))
    signed = table == "contrasts" or name.endswith("_bias")
    cells = {
        model: [
            with_error(metric, value, error, signed)
            for value, error in zip(estimates[model], errors[model], strict=True)
        ]
        for model in estimates
    }
    return pd.DataFrame(cells, index=estimates.index)


def beside_factors(results: Results, *frames: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([factor_columns(results.outline, results.grid), *frames], axis=1)


def headline(results: Results) -> ShownTable:
    outline = results.outline
    metric, title = outline.leading, heading(outline, outline.lead)
    cells = worded(results, outline.lead, metric)
    if outline.schemes and outline.lead in METRICS:
        sources = {"Truth": cells}
        for scheme in outline.schemes:
            reported = scheme_metric(scheme, outline.lead, "reported")
            sources[scheme_name(scheme)] = worded(results, reported, metric)
        cells = pd.DataFrame({name: frame[outline.reference] for name, frame in sources.items()})
        title += f" of {outline.reference} at a new lab, and as each scheme reports it"
    frame = beside_factors(results, cells)
    text = frame.astype(str)
    width = sum(3 + max(len(name), *map(len, cells)) for name, cells in text.items())
    if len(frame) <= _MOST_HEADLINE_ROWS and width <= _HEADLINE_WIDTH:
        return ShownTable("headline", title, frame, ERROR_NOTE)
    spread = results.wide(outline.lead).agg(["mean", "min", "max"]).T
    frame = spread.map(lambda value: UNDEFINED if pd.isna(value) else amount(metric, value))
    frame.columns = pd.Index(["Mean over scenarios", "Lowest", "Highest"])
    frame.insert(0, "Model", [shortened(name) for name in outline.models])
    return ShownTable(
        "headline", heading(outline, outline.lead), frame, "The report has every scenario."
    )


def metric_table(results: Results, name: str) -> ShownTable:
    outline = results.outline
    frame = beside_factors(results, worded(results, name, outline.metrics[name]))
    limits = results.grid["bayes_limit"]
    if name == "accuracy" and limits.notna().any():
        frame["Bayes limit"] = [number(100 * limit) for limit in limits]
    note = f"{ERROR_NOTE} {UNDEFINED} marks a value that is undefined."
    return ShownTable(
        name, f"{heading(outline, name)}, by scenario and model", frame, note, folded=True
    )


def contrast_table(results: Results) -> ShownTable:
    outline = results.outline
    cells = worded(results, outline.lead, outline.leading, "contrasts")
    caption = f"{heading(outline, outline.lead)}: each model less {outline.reference}"
    note = f"Differences are paired within replications. {ERROR_NOTE}"
    return ShownTable("contrasts", caption, beside_factors(results, cells), note, folded=True)


def settings_table(outline: Outline) -> ShownTable:
    values = {name: ", ".join(map(level, levels)) for name, levels in outline.factors.items()}
    values |= {name: level(value) for name, value in outline.settings.items()}
    roles = {name: "varied" if name in outline.factors else "fixed" for name in values}
    rows = [(name, roles[name], values[name], outline.meanings.get(name, "")) for name in values]
    frame = pd.DataFrame(rows, columns=["Setting", "Role", "Values", "Meaning"])
    return ShownTable(
        "settings", "The settings of the scenarios", frame, "Others are at their defaults."
    )


def failure_table(results: Results) -> ShownTable:
    failures = results.tables["failures"]
    scenarios = factor_columns(results.outline, results.grid).loc[failures["scenario"]]
    details = failures[["model", "count", "reason"]].rename(columns=str.capitalize)
    frame = pd.concat([scenarios.set_axis(failures.index), details], axis=1)
    caption = f"Failed fits, out of {results.replications:,} in each scenario"
    return ShownTable("failures", caption, frame, folded=len(frame) > _MOST_HEADLINE_ROWS)
