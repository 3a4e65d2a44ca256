"""ROC, calibration and decision curves."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from labshift.commands.validate.view import MOST_DRAWN_MODELS, ValidationView
from labshift.reporting.figures.sheet import Sheet
from labshift.reporting.figures.style import (
    GREY,
    INK,
    MARKERS,
    SERIES,
    broken,
    label_panels,
    legend_above,
    panels,
    shade,
)
from labshift.reporting.metrics import matching
from labshift.reporting.words import shortened, site_name

MOST_COLOURED_SITES = 7
MOST_PANELS = 6

_MOST_GREY_SITES = 40
_DIAGONAL: dict = {"color": GREY, "linewidth": 0.8, "linestyle": "--"}
_AXIS_ENDS = (0.004, 0.008, 0.02, 0.04, 0.08, 0.12, 0.2, 0.4, 0.6, 0.8, 1)
_SPREAD_DEPTH = 0.17


def curved_sites(view: ValidationView) -> list[str]:
    """Those with curves: any that the verdict names, and then the largest."""
    sizes, curved = view.sites("auc")["n"], set(view.tables["roc"]["site"].unique())
    sites = sizes[sizes.index.isin(curved)].nlargest(_MOST_GREY_SITES)
    named = [site for site in view.named_sites if site in curved]
    return list(dict.fromkeys([*named, *sites.index]))


def roc(view: ValidationView) -> Sheet:
    sites, drawn = curved_sites(view), view.having("roc")[:MOST_DRAWN_MODELS] or view.drawn[:1]
    figure, axes = _squares(len(drawn))
    for ax, model in zip(axes, drawn, strict=True):
        ax.plot([0, 1], [0, 1], **_DIAGONAL)
        lines = _lines(view.rows("roc", model=model), "false_positive_rate", "sensitivity")
        lines = {site: np.c_[[0, 0], line] for site, line in lines.items()}
        marker = "." if view.validation.from_summaries else ""
        for site, colour in zip(sites[:MOST_COLOURED_SITES], SERIES, strict=False):
            if site in lines:  # A legend hides a label that starts with an underscore.
                label = f"\N{ZERO WIDTH SPACE}{site_name(site, 22)}"
                ax.plot(*lines[site], marker=marker, color=colour, label=label)
        _in_grey(ax, [lines[s] for s in sites[MOST_COLOURED_SITES:] if s in lines], "Other sites")
        ax.set(title=shortened(model), xlim=(-0.01, 1), ylim=(0, 1.01))
    label_panels(figure, "1 − specificity", "Sensitivity")
    if view.several:
        legend_above(figure)
    return figure


def calibration(view: ValidationView) -> Sheet:
    """A panel a site. With many sites, the last panel has the first model's curve at each."""
    sites = curved_sites(view)
    own = sites if len(sites) <= MOST_PANELS else sites[: MOST_PANELS - 1]
    everywhere = view.sites("auc").index
    own = list(everywhere[everywhere.isin(own)])
    models = [model for model in view.models if not view.is_score(model)][:MOST_DRAWN_MODELS]
    curves, groups, bars = (
        view.rows(name).reindex(columns=["model", "site", *columns])
        for name, columns in (
            ("calibration", ("risk", "observed", "lower", "upper")),
            ("calibration_groups", ("predicted", "observed", "lower", "upper")),
            ("risk_spread", ("above", "up_to", "n")),
        )
    )
    seen = np.r_[curves[["risk", "observed"]].max(), groups[["predicted", "observed"]].max(), 0]
    end = next((end for end in _AXIS_ENDS if end >= np.nanmax(seen)), 1)
    figure, axes = _squares(min(len(sites), MOST_PANELS), 1 + _SPREAD_DEPTH)
    ticks = np.linspace(0, end, 5)
    for ax in axes:
        ax.set(xlim=(-0.02 * end, 1.02 * end), ylim=(-_SPREAD_DEPTH * end, 1.02 * end))
        ax.plot([0, end], [0, end], **_DIAGONAL)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(ticks, [f"{100 * risk:.3g}%" for risk in ticks])
    for ax, site in zip(axes, own, strict=False):
        ax.set_title(site_name(site, 26) if len(everywhere) > 1 else "")
        for model, marker in zip(models, MARKERS, strict=False):
            curve, points, spread = (
                matching(table, site=site, model=model) for table in (curves, groups, bars)
            )
            colour, label = view.colours[model], shortened(model)
            if view.validation.from_summaries:
                points = curve.rename(columns={"risk": "predicted"})
            else:
                _band(ax, curve[["risk", "lower", "upper"]], colour)
                ax.plot(*curve[["risk", "observed"]].to_numpy(float).T, color=colour)
            x, y, lower, upper = (
                points[["predicted", "observed", "lower", "upper"]].to_numpy(float).T
            )
            ax.plot(broken(x, x), broken(lower, upper), color=colour, linewidth=0.6)
            ax.plot(x, y, marker, color=colour, mfc="white", ms=3.5, label=label)
            _spread(ax, spread, end, colour)
    if len(own) < len(sites):
        lines = _lines(matching(curves, model=models[0]), "risk", "observed")
        _in_grey(axes[-1], [lines[site] for site in sites if site in lines])
        axes[-1].set_title(f"{len(sites)} sites: {shortened(models[0], 16)}")
    label_panels(figure, "Predicted risk", view.say("observed"))
    legend_above(figure)
    return figure


def _spread(axes: Axes, bars: pd.DataFrame, end: float, colour: str) -> None:
    """A histogram under the curve, whose bars' areas are their counts."""
    above, up_to, count = bars[["above", "up_to", "n"]].to_numpy(float).T
    if len(count):
        heights, floor = count / (up_to - above), np.full(len(count), -_SPREAD_DEPTH * end)
        tops = floor * (1 - 0.8 * heights / heights.max())
        corners = np.c_[above, above, up_to, up_to].ravel(), np.c_[floor, tops, tops, floor].ravel()
        shade(axes, *corners, colour, 0.4)


def decisions(view: ValidationView) -> Sheet:
    table = view.tables["decision_curves"]
    comparator = view.validation.comparators.get(view.lead)
    titles = {"net_benefit": "As the risks stand", "gain": "Gain over treating all or none"}
    if view.scheme == "external" or view.options.prevalence is not None:
        titles["recalibrated"] = "After recalibration"
    prevalence = table["prevalence"].iloc[0]
    table = table[table["threshold"] <= min(0.95, max(0.2, 6 * prevalence))]
    # Treating all is the better of the two below the prevalence, and treating none above it.
    below = table["treat_all"] > 0
    table = table.assign(
        gain=table["over_treat_all"].where(below, table["net_benefit"]),
        gain_lower=table["over_treat_all_lower"].where(below, table["lower"]),
        gain_upper=table["over_treat_all_upper"].where(below, table["upper"]),
    )
    limits = {"net_benefit": ["lower", "upper"], "gain": ["gain_lower", "gain_upper"]}
    models = [*view.having("decision_curves")[:MOST_DRAWN_MODELS], *filter(None, [comparator])]
    curves = {model: matching(table, model=model) for model in models}
    first = curves[models[0]]
    figure, axes = panels(len(titles), 3, height=2.8)
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        reach = max(table["gain_upper"].max(), 0.1 * prevalence) if column == "gain" else prevalence
        ax.set(title=title, xlim=(0, table["threshold"].max()))
        ax.set_ylim((-0.5 if column == "gain" else -0.15) * reach, 1.05 * reach)
        ax.axhline(0, color=INK, linewidth=1, linestyle=":", label="Treat none")
        if column != "gain":
            ax.plot(
                *first[["threshold", "treat_all"]].to_numpy().T, c=GREY, lw=1, label="Treat all"
            )
        for model, curve in curves.items():
            line, colour = "--" if model == comparator else "-", view.colours[model]
            if column in limits:
                _band(ax, curve[["threshold", *limits[column]]], colour)
            x, y = curve[["threshold", column]].to_numpy().T
            ax.plot(x, y, line, color=colour, label=shortened(model))
        ax.locator_params(axis="x", nbins=4, steps=[1, 2, 2.5, 5, 10])
        ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
    label_panels(figure, "Risk at which one would act", "Net benefit")
    legend_above(figure)
    return figure


def _squares(count: int, taller: float = 1.0) -> tuple[Sheet, list[Axes]]:
    figure, axes = panels(count, 2 if count in (2, 4) else 3, sharey=True)
    figure.plot_width = {1: 250.0, 2: 220.0, 4: 190.0}.get(count, 160.0)
    figure.plot_heights = [taller * figure.plot_width] * len(figure.rows)
    return figure, axes


def _lines(curves: pd.DataFrame, *columns: str) -> dict[str, np.ndarray]:
    points = curves[list(columns)].to_numpy(float)
    return {site: points[rows].T for site, rows in curves.groupby("site").indices.items()}


def _in_grey(axes: Axes, lines: list[np.ndarray], label: str = "") -> None:
    if lines:
        joined = np.hstack([np.c_[line, [np.nan, np.nan]] for line in lines])
        axes.plot(*joined, color="#aab2bb", linewidth=0.7, zorder=1.5, label=label)


def _band(axes: Axes, limits: pd.DataFrame, colour: str) -> None:
    x, lower, upper = limits.to_numpy(float).T
    if len(x):
        shade(axes, np.r_[x, x[::-1]], np.r_[lower, upper[::-1]], colour, 0.16)
