"""Each marker's risks, benefit and calibration, and the gains by rule and by site."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labshift.commands.benefit.view import POLICIES, TrialView, gain_over
from labshift.reporting.figures.forest import Panel, Series, forest
from labshift.reporting.figures.style import GREY, INK, SERIES, label_panels, legend_above, panels
from labshift.reporting.metrics import forest_rows
from labshift.reporting.words import shortened, site_name

MOST_SITES = 40

_LOOKS = {
    "untreated": (SERIES[1], "--", "s"),
    "treated": (SERIES[0], "-", "o"),
    "effect": (SERIES[2], "-", "D"),
}
_TICKS = [5, 25, 50, 75, 95]
_MOST_LEVELS = 12


def risk_and_benefit(view: TrialView, markers: list[str]) -> Figure:
    figure, axes = panels(2 * len(markers), 2, height=2.3 if len(markers) > 1 else 3.0)
    for marker, risk, benefit in zip(markers, axes[::2], axes[1::2], strict=True):
        rows = view.table("curves", marker=marker)
        if rows["level"].notna().all():
            rows = rows.nlargest(_MOST_LEVELS, "n").sort_index()
        _draw(risk, rows, "untreated", 100, shift=-0.1)
        _draw(risk, rows, "treated", 100, shift=0.1)
        _draw(benefit, rows, "effect", 1000)
        least = 1000 * view.options.least_benefit
        benefit.axhline(least, color=INK, linewidth=0.9, label="least benefit")
        risk.set(title=shortened(marker, 40), ylabel="Chance of the event, %")
        benefit.set_ylabel("Benefit per 1,000 treated")
        for ax in (risk, benefit):
            _mark_axis(ax, view, marker, rows)
    legend_above(figure)
    return figure


def _draw(axes: Axes, rows: pd.DataFrame, curve: str, scale: int, shift: float = 0.0) -> None:
    colour, line, symbol = _LOOKS[curve]
    middle, lower, upper = (scale * rows[curve + end] for end in ("", "_lower", "_upper"))
    label = "benefit" if curve == "effect" else curve
    if rows["level"].isna().all():
        axes.fill_between(rows["percentile"], lower, upper, color=colour, alpha=0.15, linewidth=0)
        axes.plot(rows["percentile"], middle, line, color=colour, label=label)
    else:
        places = np.arange(len(rows)) + shift
        axes.vlines(places, lower, upper, color=colour)
        axes.plot(places, middle, symbol, color=colour, label=label)


def _mark_axis(axes: Axes, view: TrialView, marker: str, rows: pd.DataFrame) -> None:
    if rows["level"].notna().all():
        names = [shortened(level, 12) for level in rows["level"]]
        crowded = len(names) * max(map(len, names)) > 36
        axes.set_xticks(range(len(rows)), names, rotation=60 * crowded)
        axes.set_xlim(-0.6, len(rows) - 0.4)
        return
    values = np.interp(_TICKS, rows["percentile"].astype(float), rows["value"].astype(float))
    axes.set_xticks(_TICKS, [view.value(marker, value) for value in values])
    axes.set(xlim=(0, 100), xlabel="Value, spaced by percentile")
    for percentile in view.table("cutoffs", marker=marker)["percentile"]:
        axes.axvline(percentile, color=GREY, linestyle=":", label="decision changes")


def calibration(view: TrialView, markers: list[str]) -> Figure:
    figure, axes = panels(len(markers), 3, height=2.7)
    for marker, ax in zip(markers, axes, strict=True):
        rows = view.table("calibration", marker=marker)
        for arm, groups in rows.groupby("arm", sort=False):
            colour, _, symbol = _LOOKS[str(arm)]
            expected = 100 * groups["expected"]
            ax.vlines(expected, 100 * groups["lower"], 100 * groups["upper"], colour, linewidth=0.8)
            ax.plot(expected, 100 * groups["observed"], symbol, color=colour, label=arm)
        ax.axline((100 * rows["expected"].mean(),) * 2, slope=1, color=GREY, linewidth=0.9)
        ax.set(title=shortened(marker, 28), xlabel="Fitted, %", ylabel="Observed, %")
    legend_above(figure)
    return figure


def rules(view: TrialView, shown: pd.DataFrame) -> Figure:
    rows = list(shown.itertuples())
    limits = {policy: np.array([gain_over(rule, policy) for rule in rows]) for policy in POLICIES}
    return _forest(view, list(map(view.label, rows)), limits, 0)


def sites(view: TrialView, rule: str, named: Sequence[str]) -> Figure:
    limits = {}
    for policy in POLICIES:
        rows = view.table("sites", rule=rule, over=policy)
        rows = rows.sort_values("n", ascending=False, kind="stable")
        shown = (np.arange(len(rows)) < MOST_SITES) | rows["site"].isin(named)
        rows = rows[shown & rows["lower"].notna()]
        limits[policy] = forest_rows(rows, view.table("pooled", rule=rule, over=policy).iloc[0])
    labels = [f"{site_name(row.site, 24)} ({row.n:,})" for row in rows.itertuples()]
    marked = np.flatnonzero(rows["site"].isin(named)).tolist()
    return _forest(view, [*labels, "Pooled", "A new site"], limits, 2, marked)


def _forest(
    view: TrialView,
    labels: list[str],
    limits: dict[str, np.ndarray],
    summaries: int,
    named: Sequence[int] = (),
) -> Figure:
    panels = [
        Panel(
            f"Over {POLICIES[policy]}",
            [Series(*1000 * ends.T, colour=SERIES[0])],  # type: ignore[misc]
            reference=0,
            digits=0,
        )
        for policy, ends in limits.items()
    ]
    figure = forest(labels, panels, summaries, named)
    label_panels(figure, view.unit.capitalize())
    return figure
