"""Factors, levels and metrics as a reader sees them, and the tables of any study."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from labshift.commands.simulate.outline import Described, Outline, Results
from labshift.metrics.catalogue import METRICS
from labshift.reporting.document import ShownTable
from labshift.reporting.metrics import metric_name
from labshift.reporting.words import UNDEFINED, capitalised, number, scheme_name, shortened
from labshift.simulation.schemes import scheme_metric

ERROR_NOTE = "± is one Monte Carlo standard error."

_MOST_HEADLINE_ROWS = 24
_HEADLINE_WIDTH = 90
SHARE = Described("", per_cent=True, better=1)

_SYMBOLS = {"mu": "μ", "tau2": "τ²", "rho": "ρ"}
_METRICS = {"accuracy_sd": "SD of accuracy between labs", "selected": "number of markers selected"}


def factor_name(factor: str) -> str:
    return _SYMBOLS.get(factor) or shortened(factor)


def level(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:,.10g}" if isinstance(value, int | float) else shortened(str(value), 24)


def cell(levels: Mapping[Any, Any]) -> str:
    """'μ = 1, τ² = 0.5'."""
    return ", ".join(f"{factor_name(name)} = {level(value)}" for name, value in levels.items())


def scenario_name(results: Results, scenario: Any) -> str:
    return cell({name: results.grid.at[scenario, name] for name in results.outline.factors})


def title_of(metric: str, capital: bool = False) -> str:
    name = _METRICS.get(metric) or metric_name(metric)
    return capitalised(name) if capital else name


def heading(outline: Outline, metric: str) -> str:
    return title_of(metric, capital=True) + unit(outline.metrics[metric])


def unit(metric: Described, of_per_cent: str = "%") -> str:
    return f" ({of_per_cent})" if metric.per_cent else ""


def scale(metric: Described) -> int:
    return 100 if metric.per_cent else 1


def amount(metric: Described, value: float) -> str:
    """'78.1%' or '0.842'."""
    return f"{number(100 * value, 1)}%" if metric.per_cent else number(value, 3)


def gap(metric: Described, value: float) -> str:
    """'4.9 points' or '0.012', with more digits where it would otherwise read as nothing."""
    scaled, digits = abs(value) * scale(metric), 1 if metric.per_cent else 3
    if 0 < scaled < 10 ** (1 - digits) / 2:
        digits = min(digits + 3, max(digits + 1, -math.floor(math.log10(scaled))))
    return number(scaled, digits) + (" points" if metric.per_cent else "")


def with_error(metric: Described, value: float, mcse: float, signed: bool = False) -> str:
    """'78.13 ± 0.09', on the scale of the metric's heading."""
    if math.isnan(value):
        return UNDEFINED
    factor, digits = scale(metric), 2 if metric.per_cent else 3
    error = "" if math.isnan(mcse) else f" ± {number(factor * mcse, digits)}"
    return number(factor * value, digits, signed) + error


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
