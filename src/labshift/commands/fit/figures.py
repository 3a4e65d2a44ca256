"""A model's effects: a bar for each straight one, and curves for the terms."""

from functools import partial

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from labshift.core.errors import counted
from labshift.predictors.saved_model import SavedModel
from labshift.reporting.document import Figure
from labshift.reporting.figures.style import GREY, SERIES, model_colours, panels
from labshift.reporting.regression import Explanation
from labshift.reporting.words import number, shortened

MOST_DRAWN = 25


def bars(model: SavedModel, effects: dict[str, float], words: Explanation) -> list[Figure]:
    strongest = sorted((name for name in effects if effects[name]), key=lambda n: -abs(effects[n]))
    if not (drawn := {name: effects[name] for name in strongest[:MOST_DRAWN]}):
        return []
    which = counted(len(drawn), "strongest effect" if model.terms else "strongest term")
    apart = ", apart from those that are plotted above" if model.terms else ""
    caption = (
        f"The {which}{apart}. A bar to the right raises the {words.raised}, and its label is the "
        f"{words.scale} ratio per SD."
    )
    return [Figure("effects", caption, partial(_draw_bars, model.name, words.scale, drawn))]


def curves(table: pd.DataFrame, scale: str) -> Figure:
    bands = " Bands are 95% intervals." if table.lower.notna().any() else ""
    caption = (
        f"The {scale} ratio along each marker in a term, against a patient with every median and "
        f"every reference category.{bands}"
    )
    return Figure("terms", caption, partial(_draw_curves, f"{scale.capitalize()} ratio", table))


def _draw_bars(name: str, ratio: str, effects: dict[str, float]) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=0.5 + 0.24 * len(effects))
    places, sizes = -np.arange(len(effects)), np.array(list(effects.values()))
    bars = axes.barh(places, sizes, height=0.6, color=model_colours([name])[name])
    ratios = np.exp(sizes.clip(max=700))
    axes.bar_label(bars, [number(r) if r < 1000 else ">1,000" for r in ratios], padding=3)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(places, [shortened(marker, 40) for marker in effects])
    axes.set_xlabel(f"Change in log {ratio} per SD of the marker")
    axes.grid(axis="y", visible=False)
    axes.margins(x=0.2, y=0.02)
    return figure


def _draw_curves(ratio: str, curves: pd.DataFrame) -> matplotlib.figure.Figure:
    groups = list(curves.groupby(["marker", "by"], sort=False))
    figure, all_axes = panels(len(groups), 2 if len(groups) in (2, 4) else 3, height=2.6)
    for axes, ((marker, by), panel) in zip(all_axes, groups, strict=True):
        for colour, (given, line) in zip(SERIES, panel.groupby("given", sort=False), strict=False):
            axes.plot(line.value, line.ratio, color=colour, label=f" {shortened(str(given), 16)}")
            line = line.dropna()
            axes.fill_between(line.value, line.lower, line.upper, color=colour, alpha=0.15, lw=0)
        axes.axhline(1, color=GREY, linewidth=0.8)
        axes.set(xlabel=shortened(str(marker), 30), ylabel=ratio, yscale="log")
        low, high = axes.get_ylim()
        axes.set_ylim(low := min(max(low, 1e-4), 0.45), high := max(min(high, 1e4), 2.2))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
        if by:
            axes.legend(title=shortened(str(by), 20))
    return figure
