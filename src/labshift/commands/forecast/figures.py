"""The forecast's figures."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

from labshift.commands.forecast.result import REMEDIES, Forecast
from labshift.core.arrays import Floats
from labshift.evaluation.stress.next_lab import FORECAST_METRICS
from labshift.metrics.catalogue import METRICS, PROPORTIONS
from labshift.reporting.figures.forest import Panel, Series, forest
from labshift.reporting.figures.style import (
    FAINT,
    GREY,
    INK,
    MARKERS,
    NAMED,
    label_panels,
    legend_above,
    model_colours,
    panels,
)
from labshift.reporting.metrics import matching, metric_name
from labshift.reporting.words import capitalised, shortened, site_name

DRAWN_MARKERS = 20

_DRAWN = ("auc", "sensitivity", "specificity", "accuracy")
_IDEAL = {name: best for name in FORECAST_METRICS if (best := METRICS[name].ideal) is not None}
_TAU2_TICKS = (0, 0.1, 0.5, 1, 2, 5, 10, 20, 50, 100, 1000)


def distributions(run: Forecast, named: Sequence[str]) -> Figure:
    """A ridge for each model in each metric's panel, over its interval and the held-out sites."""
    wanted = (target.metric for target in run.options.target)
    drawn = dict.fromkeys([*_DRAWN, "uno_c", *_IDEAL, "brier", *wanted])
    metrics = [metric for metric in drawn if metric in run.metrics]
    models, colours = run.models, model_colours(run.models)
    figure, axes = panels(len(metrics), 3, min(1.3 + 0.55 * len(models), 3.2), sharey=True)
    for ax, metric in zip(axes, metrics, strict=True):
        ax.set_title(metric_name(metric, capital=True))
        ax.grid(visible=False, axis="y")
        ax.tick_params(axis="y", length=0)
        ax.spines["left"].set_visible(False)
        ax.set_xlim(_limits(run, metric))
        _in_percent(ax.xaxis, metric)
        for place, model in enumerate(models):
            _ridge(ax, run.draws[model][metric], -place, colours[model])
            _interval_and_sites(ax, run, model, metric, -place, named)
        if metric in _IDEAL:
            ax.axvline(_IDEAL[metric], color=GREY, linewidth=0.8, linestyle=":")
        for target in run.options.target:
            if target.metric == metric:
                ax.axvline(target.value, color=INK, linewidth=1, linestyle="--", label="Target")
    names = [shortened(model, 16) for model in models] if len(models) > 1 else [""]
    axes[0].set_yticks(0.2 - np.arange(len(models)), names)
    axes[0].set_ylim(0.7 - len(models), 0.72)
    legend_above(figure)
    return figure


def stress(run: Forecast) -> Figure:
    metrics, colours = run.rows("stress")["metric"].unique(), model_colours(run.models)
    figure, axes = panels(len(metrics), 2, 2.3, sharex=True)
    for ax, metric in zip(axes, metrics, strict=True):
        ax.set_title(metric_name(metric, capital=True))
        _in_percent(ax.yaxis, metric)
        for model in run.models:
            rows, colour = run.rows("stress", model=model, metric=metric), colours[model]
            if rows.empty:  # A raw score has no calibration.
                continue
            tau = np.sqrt(rows["tau2"])
            ax.fill_between(tau, rows["lower"], rows["upper"], color=colour, alpha=0.15, lw=0)
            ax.plot(tau, rows["estimate"], color=colour, label=shortened(model))
            if not math.isnan(estimated := run.subjects[model].tau2):
                value = run.stressed(model, metric, estimated)["estimate"]
                ax.plot(math.sqrt(estimated), value, "o", color=colour, ms=7, mec=INK, zorder=3)
        if not all(math.isnan(subject.tau2) for subject in run.subjects.values()):
            ax.plot([], [], "o", color=FAINT, ms=7, mec=INK, label="Estimated τ²")
        if run.options.tau2 is not None:
            label = "Assumed τ²" if run.sites > 1 else "Twice the assumed τ²"
            ax.axvline(math.sqrt(run.assumed_shift), color=INK, ls=":", label=label)
        for target in run.options.target:
            if target.metric == metric:
                ax.axhline(target.value, color=INK, linewidth=1, linestyle="--", label="Target")
        low, high = ax.get_ylim()
        if high - low < 0.2:  # A flat curve should look flat.
            middle = (low + high) / 2 if metric in _IDEAL else min((low + high) / 2, 0.91)
            ax.set_ylim(middle - 0.1, middle + 0.1)
    end = max(run.curve_end(model) for model in run.models)
    ticks = [tick for tick in _TAU2_TICKS if tick == 0 or end / 40 <= tick <= end]
    axes[0].set_xticks(np.sqrt(ticks), [f"{tick:g}" for tick in ticks])
    axes[0].set_xlim(0, math.sqrt(end))
    label_panels(figure, "τ² of the simulated labs (square-root scale)")
    legend_above(figure)
    return figure


def remedies(run: Forecast) -> Figure:
    table, colours = run.rows("remedies").dropna(subset="lower"), model_colours(run.models)
    names = [name for name in REMEDIES if name in set(table["remedy"])]

    def series(model: str, metric: str) -> Series:
        rows = matching(table, model=model, metric=metric).set_index("remedy").reindex(names)
        label = shortened(model) if len(run.models) > 1 else ""
        return Series(rows["estimate"], rows["lower"], rows["upper"], label, colours[model])

    titles = {"log_loss": "Log loss (← better)", "accuracy": "Accuracy (better →)"}
    titles["auc"] = "AUC (better →)"
    measures = [
        Panel(title, [series(model, metric) for model in run.models], 0, digits=3)
        for metric, title in titles.items()
    ]
    return forest([capitalised(REMEDIES[name]) for name in names], measures)


def markers(run: Forecast) -> Figure:
    rows = run.rows("markers").dropna(subset="tau2").head(DRAWN_MARKERS)
    reach = min(rows["upper"].max(), 3 * rows["tau2"].max() + 0.1)
    series = Series(rows["tau2"], rows["lower"], rows["upper"])
    panel = Panel("τ²: variance between labs over variance within", [series], 0, (0, reach))
    return forest([shortened(name, 40) for name in rows["marker"]], [panel])


def _in_percent(axis: Axis, metric: str) -> None:
    if metric in PROPORTIONS:
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


def _limits(run: Forecast, metric: str) -> tuple[float, float]:
    rows = run.rows("forecast", metric=metric)
    shown = [*rows["lower"], *rows["upper"], _IDEAL.get(metric, math.nan)]
    shown += [target.value for target in run.options.target if target.metric == metric]
    if np.isnan(shown).all():
        return 0, 1
    low, high = np.nanmin(shown), np.nanmax(shown)
    margin = max(0.25 * (high - low), 0.02)
    if metric in _IDEAL:
        return low - margin, high + margin
    return max(low - margin, 0), min(high + margin, 1)


def _ridge(axes: Axes, draws: Floats, base: float, colour: str) -> None:
    counts, edges = np.histogram(draws[np.isfinite(draws)], bins=120, range=axes.get_xlim())
    if counts.any():
        density = gaussian_filter1d(counts.astype(float), 45 / len(draws) ** 0.3)
        heights = base + 0.65 * density / density.max()
        middles = (edges[1:] + edges[:-1]) / 2
        axes.fill_between(middles, base, heights, color=colour, alpha=0.45, linewidth=0)


def _interval_and_sites(
    axes: Axes, run: Forecast, model: str, metric: str, base: float, named: Sequence[str]
) -> None:
    row = run.forecast(model, metric)
    ends = [row["lower"], row["estimate"], row["upper"]]
    label = "Expected value and 95% forecast interval"
    axes.plot(ends, [base] * 3, "o-", color=INK, markevery=[1], label=label)
    if run.has("sites"):
        sites = run.rows("sites", model=model, metric=metric)
        sizes = 8 + 50 * np.sqrt(sites["n"] / sites["n"].max())
        places = np.full(len(sites), base - 0.15)
        values = sites["estimate"].clip(*axes.get_xlim())
        dots = {"s": sizes, "alpha": 0.55, "linewidth": 0, "clip_on": False}
        axes.scatter(values, places, color=GREY, label="Held-out sites", **dots)
        for site, marker in zip(named, MARKERS[2:], strict=False):
            at = values[sites["site"] == site]
            look: dict = {"color": NAMED, "mec": INK, "mew": 0.6, "ms": 6, "clip_on": False}
            label = f"\N{ZERO WIDTH SPACE}{site_name(site, 22)}"
            axes.plot(at, places[: len(at)], marker, label=label, **look)
