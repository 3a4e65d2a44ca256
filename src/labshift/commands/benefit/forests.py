"""Gains over treating all and treating none: rule by rule, and site by site."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from labshift.commands.benefit.view import POLICIES, View
from labshift.reporting.figures.forest import Panel, Series, forest
from labshift.reporting.figures.style import SERIES, label_panels
from labshift.reporting.words import site_name

MOST_SITES = 40


def rules(view: View, shown: pd.DataFrame) -> Figure:
    limits = {
        policy: shown[[f"over_{policy}{end}" for end in ("", "_lower", "_upper")]].to_numpy(float)
        for policy in POLICIES
    }
    return _forest(view, [view.label(rule) for rule in shown.itertuples()], limits, 0)


def sites(view: View, rule: str, named: Sequence[str]) -> Figure:
    limits = {}
    for policy in POLICIES:
        rows = view.table("sites", rule=rule, over=policy)
        rows = rows.sort_values("n", ascending=False, kind="stable")
        shown = (np.arange(len(rows)) < MOST_SITES) | rows["site"].isin(named)
        rows = rows[shown & rows["lower"].notna()]
        pooled = view.table("pooled", rule=rule, over=policy).iloc[0]
        limits[policy] = np.vstack(
            [
                rows[["estimate", "lower", "upper"]],
                [pooled["estimate"], pooled["lower"], pooled["upper"]],
                [np.nan, pooled["pi_lower"], pooled["pi_upper"]],
            ]
        )
    labels = [f"{site_name(row.site, 24)} ({row.n:,})" for row in rows.itertuples()]
    marked = np.flatnonzero(rows["site"].isin(named)).tolist()
    return _forest(view, [*labels, "Pooled", "A new site"], limits, 2, marked)


def _forest(
    view: View,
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
