"""The thesis's Figures 1 to 7, redrawn, and the ranges of its small protocol."""

from functools import partial

import matplotlib.axes
import matplotlib.figure
import numpy as np
import pandas as pd

from labshift.commands.simulate.figures import Plotted, plotted_metric, rows_of
from labshift.commands.simulate.outline import Results
from labshift.commands.simulate.tables import level
from labshift.reporting.document import Figure
from labshift.reporting.figures.style import (
    GREY,
    INK,
    MARKERS,
    label_panels,
    legend_above,
    model_colours,
    panels,
)
from labshift.reporting.words import number
from labshift.stats.estimate import Z

_POSITIVE, _NEGATIVE = "#332288", "#e69f00"


def setting(grid: pd.DataFrame) -> str:
    tau2 = grid["tau2"].iloc[0]
    return f"external validation, τ² = {level(tau2)}" if tau2 else "internal validation, τ² = 0"


def network(results: Results) -> Figure:
    caption = (
        "Figure 1. The network fitted in the first replication at μ = 1. Each line is a weight, "
        "thicker when larger, and dashed when negative. Only x1 carries a signal, so the weights "
        "on the other nine markers are fitted noise."
    )
    return Figure("figure-1", caption, partial(_network, results.tables["network_weights"]))


def accuracy_curves(results: Results, printed: pd.DataFrame, rows: pd.Index, place: int) -> Figure:
    grid = results.grid.loc[rows]
    caption = (
        f"Figure {place}. Accuracy in {setting(grid)}. The dark band is the 95% Monte Carlo "
        "interval of the mean, and the light band one SD between training sets. Open marks are "
        "the printed values."
    )
    plotted = rows_of(plotted_metric(results, "accuracy"), rows)
    spread = 100 * results.wide("accuracy", "sd").loc[rows]
    draw = partial(_curves, 2 * grid["mu"], plotted, spread, 100 * printed.loc[rows])
    return Figure(f"figure-{place}", caption, draw)


def protocol_ranges(results: Results) -> Figure:
    caption = (
        "Where a small run lands. Thick bars hold 95% of runs of the protocol as described, and "
        "thin bars 95% of single runs with a shift for each lab and class. Open marks are the "
        "printed values."
    )
    return Figure("protocol", caption, partial(_ranges, results.tables["protocol"]))


def _curves(
    gaps: pd.Series, plotted: Plotted, spread: pd.DataFrame, printed: pd.DataFrame
) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=2.9)
    for marker, (model, colour) in zip(MARKERS, model_colours(spread).items(), strict=False):
        mean = plotted.estimates[model]
        for half, alpha in ((spread[model], 0.13), (Z * plotted.errors[model], 0.4)):
            axes.fill_between(
                gaps, mean - half, mean + half, color=colour, alpha=alpha, linewidth=0
            )
        axes.plot(gaps, mean, color=colour, marker=marker, markersize=3, label=model)
        axes.plot(
            gaps, printed[model], marker, color=colour, mfc="none", ms=6, label=f"{model}, printed"
        )
    axes.plot(gaps, np.asarray(plotted.limit), "--", color=INK, linewidth=0.9, label="Bayes limit")
    axes.set(xlabel="Difference between the class means, 2μ", ylabel=plotted.label, ylim=(44, 102))
    axes.set_xticks(gaps, [level(value) for value in gaps])
    legend_above(figure)
    return figure


def _ranges(protocol: pd.DataFrame) -> matplotlib.figure.Figure:
    figure, axes = panels(protocol["tau2"].nunique(), 2, 2.3, sharex=True, sharey=True)
    colours = model_colours(protocol["model"])
    for ax, (tau2, panel) in zip(axes, protocol.groupby("tau2"), strict=True):
        for side, (model, colour) in enumerate(colours.items()):
            ranges = panel[panel["model"] == model].groupby(["protocol", "shift"])
            described = ranges.get_group(("described", "shared"))
            single = ranges.get_group(("single", "by_class"))
            places = np.arange(len(single)) + 0.36 * (side - 0.5)
            thin, thick = ((100 * run["lower"], 100 * run["upper"]) for run in (single, described))
            ax.vlines(places, *thin, colors=colour, lw=0.9)
            ax.vlines(places, *thick, colors=colour, lw=5, alpha=0.6, label=model)
            printed = 100 * single["printed"]
            ax.plot(places, printed, "o", color=INK, mfc="white", ms=3.5, label="printed")
        ax.set_xticks(range(len(single)), [level(mu) for mu in single["mu"]])
        ax.set_title(f"τ² = {level(tau2)}")
    label_panels(figure, "μ", "Accuracy (%)")
    legend_above(figure)
    return figure


def _network(weights: pd.DataFrame) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=3.8)
    inputs = [name for name in weights["source"] if name.startswith("x")]
    middle = -(len(inputs) - 1) / 2
    places = {name: (0.0, -float(row)) for row, name in enumerate(inputs)}
    places |= {"hidden": (2.0, middle), "output": (3.2, middle)}
    largest = weights["weight"].abs().max()
    for source, target, weight in weights.itertuples(index=False):
        end = np.array(places[target])
        start = np.array(places.get(source, (end[0], -0.6)))
        colour, dashes = (_NEGATIVE, "--") if weight < 0 else (_POSITIVE, "-")
        axes.plot(*np.c_[start, end], dashes, color=colour, lw=0.6 + 3.4 * abs(weight) / largest)
        at = start + (0.2 if source in inputs else 0.45) * (end - start)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
        axes.text(at[0], at[1], number(weight), ha="center", va="center", bbox=backing)
        if source == "bias":
            _node(axes, start, "bias")
    for name, place in places.items():
        _node(axes, np.array(place), name)
    axes.set(xlim=(-0.2, 3.5), ylim=(2 * middle - 0.6, 0.6))
    axes.set_axis_off()
    return figure


def _node(axes: matplotlib.axes.Axes, place: np.ndarray, name: str) -> None:
    box = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": GREY}
    axes.text(place[0], place[1], name, ha="center", va="center", bbox=box)
