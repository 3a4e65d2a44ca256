"""Plots that suit a study's factors: curves, dots, or main effects when the grid is large."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from labshift.commands.simulate.outline import Results
from labshift.commands.simulate.tables import (
    cell,
    factor_name,
    heading,
    level,
    scale,
    title_of,
    unit,
)
from labshift.reporting.document import Figure
from labshift.reporting.figures.sheet import Sheet
from labshift.reporting.figures.style import (
    GREY,
    INK,
    MARKERS,
    label_panels,
    legend_above,
    model_colours,
    panels,
)
from labshift.reporting.words import shortened
from labshift.stats.estimate import Z

_MOST_PANELS = 12
_MOST_TICKS = 10


@dataclass(frozen=True, eq=False)
class Plotted:
    """What to draw, with a row a scenario and a column a series, on the scale of its label."""

    label: str
    estimates: pd.DataFrame
    errors: pd.DataFrame
    limit: pd.Series | None = None
    level_line: float | None = None


def figure_of(results: Results, name: str, caption: str, plotted: Plotted) -> Figure:
    factors = {key: levels for key, levels in results.outline.factors.items() if len(levels) > 1}
    colours = model_colours([*results.outline.models, *map(str, plotted.estimates.columns)])
    if not factors:
        reading = "Bars are 95% Monte Carlo intervals."
        return Figure(name, f"{caption} {reading}", partial(_dots, plotted, colours))
    # The numeric factor with the most levels runs along the axis, and the others make panels.
    along = max(factors, key=lambda key: (_are_numbers(factors[key]), len(factors[key])))
    count = results.outline.scenarios // len(factors[along])
    if count > _MOST_PANELS:
        reading = "Each panel averages over the other factors; the table has every scenario."
        draw = partial(_main_effects, results.grid, factors, plotted, colours)
    else:
        marks = "Bands" if _are_numbers(factors[along]) else "Bars"
        reading = f"{marks} are 95% Monte Carlo intervals, and may be too narrow to see."
        if _are_numbers(factors[along]) and not _fit_to_scale(factors[along]):
            reading += f" The levels of {factor_name(along)} are evenly spaced, not to scale."
        draw = partial(_curves, results.grid, factors, along, plotted, colours)
    return Figure(name, f"{caption} {reading}", draw)


def plotted_metric(results: Results, name: str) -> Plotted:
    factor = scale(results.outline.metrics[name])
    estimates, errors = (factor * results.wide(name, column) for column in ("estimate", "mcse"))
    limit = factor * results.grid["bayes_limit"] if name == "accuracy" else None
    return Plotted(heading(results.outline, name), estimates, errors, limit)


def contrast_figure(results: Results) -> Figure:
    outline, metric = results.outline, results.outline.leading
    estimates, errors = (
        scale(metric) * results.wide(outline.lead, column, "contrasts")
        for column in ("estimate", "mcse")
    )
    label = f"Difference from {shortened(outline.reference, 20)}{unit(metric, 'points')}"
    caption = (
        f"Each model's {title_of(outline.lead)} less that of {outline.reference}, on the same "
        "data. Above zero, the model has the higher value."
    )
    return figure_of(results, "contrasts", caption, Plotted(label, estimates, errors, level_line=0))


def _draw_series(
    axes: Axes, levels: list[Any], plotted: Plotted, colours: Mapping[str, str]
) -> None:
    """One panel, from values that have a row for each level."""
    joined, count = _are_numbers(levels), plotted.estimates.shape[1]
    order = np.argsort(levels) if joined else np.arange(len(levels))
    places = _places(axes, [levels[position] for position in order])
    for position, name in enumerate(map(str, plotted.estimates.columns)):
        values = plotted.estimates[name].to_numpy()[order]
        half = Z * plotted.errors[name].to_numpy()[order]
        if np.isnan(values).all():
            continue
        marker = MARKERS[position % len(MARKERS)]
        style: dict[str, Any] = {"color": colours[name], "marker": marker, "ms": 3.5}
        if joined:
            axes.plot(places, values, label=_legend_name(name), **style)
            band = (values - half, values + half)
            axes.fill_between(places, *band, color=colours[name], alpha=0.2, linewidth=0)
        else:
            dodged = places + (position - (count - 1) / 2) * 0.5 / count
            axes.errorbar(dodged, values, half, linestyle="", label=_legend_name(name), **style)
    if plotted.limit is not None and plotted.limit.notna().any():
        style = {"linestyle": "--"} if joined else {"linestyle": "", "marker": "_", "ms": 24}
        limit = plotted.limit.to_numpy()[order]
        axes.plot(places, limit, color=INK, linewidth=0.9, label="Bayes limit", **style)
    if plotted.level_line is not None:
        axes.axhline(plotted.level_line, color=GREY, linewidth=0.8)


def rows_of(plotted: Plotted, rows: pd.Index) -> Plotted:
    limit = None if plotted.limit is None else plotted.limit.loc[rows]
    estimates, errors = plotted.estimates.loc[rows], plotted.errors.loc[rows]
    return Plotted(plotted.label, estimates, errors, limit, plotted.level_line)


def _curves(
    grid: pd.DataFrame,
    factors: dict[str, list[Any]],
    along: str,
    plotted: Plotted,
    colours: Mapping[str, str],
) -> Sheet:
    others = [name for name in factors if name != along]
    parts = list(grid.groupby(others, sort=False)) if others else [((), grid)]
    last = len(factors[others[-1]]) if others else 1
    columns = last if 2 <= last <= 4 and len(parts) <= 4 * last else 3
    height = 3.2 if len(parts) <= 2 else 2.3
    figure, axes = panels(len(parts), columns, height, sharex=True, sharey=True)
    for ax, (key, part) in zip(axes, parts, strict=True):
        _draw_series(ax, factors[along], rows_of(plotted, part.index), colours)
        ax.set_title("\n".join(cell({name: v}) for name, v in zip(others, key, strict=True)))
    label_panels(figure, factor_name(along))
    return _finished(figure, plotted)


def _main_effects(
    grid: pd.DataFrame, factors: dict[str, list[Any]], plotted: Plotted, colours: Mapping[str, str]
) -> Sheet:
    figure, axes = panels(len(factors), 3, 2.4, sharey=True)
    for ax, (name, levels) in zip(axes, factors.items(), strict=True):
        means = _mean_by(plotted.estimates, grid[name])
        limit = None if plotted.limit is None else _mean_by(plotted.limit, grid[name])
        averaged = replace(plotted, estimates=means, errors=means * np.nan, limit=limit)
        _draw_series(ax, levels, averaged, colours)
        ax.set_xlabel(factor_name(name))
    return _finished(figure, plotted)


def _mean_by(values: Any, levels: pd.Series) -> Any:
    """A level with a gap has no mean, since it would be over other scenarios than the rest."""
    grouped = values.groupby(levels, sort=False)
    return grouped.mean().mask(values.isna().groupby(levels, sort=False).any())


def _dots(plotted: Plotted, colours: Mapping[str, str]) -> Sheet:
    names = list(map(str, plotted.estimates.columns))
    figure, (axes,) = panels(height=0.6 + 0.3 * len(names))
    for row, name in enumerate(names):
        value, error = plotted.estimates[name].iloc[0], plotted.errors[name].iloc[0]
        axes.errorbar(value, row, xerr=Z * error, marker="o", color=colours[name])
    if plotted.limit is not None and plotted.limit.notna().all():
        axes.axvline(plotted.limit.iloc[0], color=INK, linestyle="--", linewidth=0.9)
    if plotted.level_line is not None:
        axes.axvline(plotted.level_line, color=GREY, linewidth=0.8)
    axes.set_yticks(range(len(names)), [shortened(name) for name in names])
    axes.set(xlabel=plotted.label, ylim=(len(names) - 0.5, -0.5))
    return figure


def _finished(figure: Sheet, plotted: Plotted) -> Sheet:
    for row in figure.rows:
        row[0].set_ylabel(plotted.label)
    legend_above(figure)
    return figure


def _places(axes: Axes, levels: list[Any]) -> np.ndarray:
    """To scale where the labels fit, and otherwise evenly spaced."""
    places = np.arange(len(levels), dtype=float)
    if not _are_numbers(levels):
        axes.set_xlim(-0.5, len(levels) - 0.5)
    elif _fit_to_scale(levels):
        places = np.array(levels, dtype=float)
    step = -(-len(levels) // _MOST_TICKS)
    labels = [level(value) for value in levels[::step]]
    crowded = sum(map(len, labels)) > 26
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right"} if crowded else {}
    axes.set_xticks(places[::step], labels, **slanted)
    return places


def _fit_to_scale(levels: list[Any]) -> bool:
    return bool(np.diff(sorted(levels)).min() >= np.ptp(levels) / max(8, 2 * len(levels)))


def _are_numbers(levels: list[Any]) -> bool:
    return not isinstance(levels[0], str | bool)


def _legend_name(name: str) -> str:
    return shortened(name, 24).lstrip("_")  # matplotlib hides a label that starts with _.
