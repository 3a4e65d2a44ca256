"""The report's forest plots, and the steps from the easiest test to the hardest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from labshift.commands.validate.tables import MOST_MARKERS, largest
from labshift.commands.validate.view import ValidationView
from labshift.evaluation.results.net_benefit import MEASURES
from labshift.metrics.metric import Metric
from labshift.reporting.figures.forest import NAMED_ROWS, Panel, Series, forest
from labshift.reporting.figures.style import FAINT, MARKERS, broken, legend_above, panels
from labshift.reporting.metrics import digits_of, forest_rows, metric_name, short_name
from labshift.reporting.words import shortened, site_name

MOST_FOREST_SITES = 40
BENEFITS = dict(zip(MEASURES, ("Net benefit", "Gain over treating all"), strict=True))


def only(view: ValidationView, drawn: Sequence[str]) -> str:
    return f" The first {len(drawn)} models are drawn." if len(drawn) < len(view.models) else ""


def named_rows(view: ValidationView) -> str:
    return NAMED_ROWS if view.named_sites else ""


def forest_models(view: ValidationView) -> list[str]:
    return view.drawn[: 2 if len(view.sites()) > 16 else None]


class _SiteRows:
    """The rows of a forest: the largest sites, any that the verdict names, and the summaries."""

    def __init__(self, view: ValidationView) -> None:
        self.view, everywhere = view, view.sites()
        names = dict.fromkeys([*largest(everywhere, MOST_FOREST_SITES).index, *view.named_sites])
        self.sites = everywhere.loc[list(names)]
        self.summaries = ["Pooled", view.external.range] if view.several else []

    def series(self, model: str, by_site: pd.DataFrame, overall: pd.Series) -> Series:
        rows = forest_rows(by_site.reindex(self.sites.index), overall)
        estimate, lower, upper = rows[: len(self.sites) + len(self.summaries)].T
        return Series(estimate, lower, upper, shortened(model), self.view.colours[model])

    def forest(self, measures: Sequence[Panel]) -> Figure:
        labels = [self.view.sized(site_name(name, 22), row) for name, row in self.sites.iterrows()]
        named = [self.sites.index.get_loc(site) for site in self.view.named_sites]
        return forest([*labels, *self.summaries], measures, len(self.summaries), named)


def site_forest(view: ValidationView, metrics: Sequence[str]) -> Figure:
    rows, measures = _SiteRows(view), []
    for metric in metrics:
        about = view.metrics[metric]
        series = [
            rows.series(
                model,
                view.sites(metric, model),
                view.overall(metric, model, view.site_scheme_of(model)),
            )
            for model in forest_models(view)
            if not (view.is_score(model) and about.needs_risks)
        ]
        measures.append(metric_panel(about, series, _limits(about, series)))
    return rows.forest(measures)


def metric_panel(
    metric: Metric, series: Sequence[Series], limits: tuple[float, float] | None
) -> Panel:
    values = np.concatenate([one.values[0] for one in series])
    digits = digits_of(metric.name, *values, usual=metric.digits)
    title = metric_name(metric.name, capital=True)
    return Panel(title, series, _reference(metric), limits, metric.per_cent, digits)


def _reference(metric: Metric) -> float | None:
    return metric.ideal if metric.chance is None else metric.chance


def benefit_forest(view: ValidationView) -> Figure:
    rows, measures = _SiteRows(view), []
    models = view.having("net_benefit")[: len(forest_models(view))]
    for measure, title in BENEFITS.items():
        found = {
            model: view.rows("net_benefit", model=model, measure=measure).set_index("site")
            for model in models
        }
        series = [rows.series(model, table, table.loc[""]) for model, table in found.items()]
        measures.append(Panel(title, series, reference=0, digits=3))
    return rows.forest(measures)


def _limits(metric: Metric, series: Sequence[Series]) -> tuple[float, float] | None:
    """Wide enough for the intervals, but not for a tiny site's."""
    reference = _reference(metric)
    if metric.drawn is None and metric.range[1] > 1:
        # Nothing bounds it, so the estimates and the next site's range set the scale.
        values = np.concatenate([[0, *one.values[0], *one.values[1:, -1]] for one in series])
        low, high = 1.15 * np.nanmin(values), 1.15 * np.nanmax(values)
        return (low, high) if low < high else None
    if metric.best == "low":
        return 0, min(np.nanmax(np.append([np.asarray(one.upper) for one in series], 0.1)), 0.6)
    if metric.drawn is None or reference is None:
        return metric.range
    least, most = metric.drawn
    ends = np.append([np.append(one.lower, one.upper) for one in series], reference)
    low, high = max(np.nanmin(ends), least), min(np.nanmax(ends), most)
    return (low, high) if low < high else (least, most)


def steps(view: ValidationView) -> Figure:
    figure, axes = panels(len(view.sections.steps), 3, height=2.7)
    levels = {
        "internal": "All\nrows",
        "internal_within": "Within\na site",
        "external": view.external.step.replace(" ", "\n"),
        "after_offset": "After\noffset",
    }
    for ax, metric in zip(axes, view.sections.steps, strict=True):
        for position, model in enumerate(view.having("losses")):
            values = view.parts(metric, model)["estimate"].reindex(levels)
            values = values.drop([] if view.development_sites > 1 else "internal_within")
            ax.plot(
                values.to_numpy(),
                marker=MARKERS[position % len(MARKERS)],
                color=view.colours[model],
                label=shortened(model),
            )
        ax.xaxis.set_ticks(range(len(values)), [levels[level] for level in values.index])
        ax.xaxis.set_tick_params(labelsize=8)
        about = view.metrics[metric]
        ax.set_title(short_name(metric) + (" (lower is better)" if about.better < 0 else ""))
        ax.set_xlim(-0.3, len(values) - 0.7)
        _at_least(ax, 0.2 * ax.get_ylim()[1] if about.in_units else 0.1)
    legend_above(figure)
    return figure


def _at_least(axes: Axes, height: float) -> None:
    """Keep a trifling change from filling the panel."""
    low, high = axes.get_ylim()
    spare = max(height - (high - low), 0) / 2
    axes.set_ylim(low - spare, high + spare)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def site_differences(view: ValidationView) -> Figure:
    shown = view.tables["markers"].dropna().head(MOST_MARKERS)
    series = Series(*(np.sqrt(shown[column]) for column in ("tau2", "lower", "upper")))
    widest = min(np.max(series.upper), 2 * np.max(series.estimate))
    title = "SD between sites, in within-site SDs (τ)"
    return forest(
        list(shown["marker"].map(shortened)), [Panel(title, [series], None, (0, max(widest, 0.5)))]
    )


def effect_names(selection: pd.DataFrame) -> list[str]:
    """'age', or 'Killip: III vs I'."""
    return [
        f"{shortened(row.marker, 20)}: {shortened(row.category, 16)} vs "
        f"{shortened(row.compared_with, 16)}"
        if row.category
        else shortened(row.marker)
        for row in selection.itertuples()
    ]


def stability(view: ValidationView, model: str) -> Figure:
    shown = view.rows("selection", model=model).head(MOST_MARKERS)
    colour = view.colours[model]
    effects = Series(shown["effect"], shown["lowest"], shown["highest"], colour=colour)
    nothing = np.full(len(shown), np.nan)
    chosen = Series(shown["selected"], nothing, nothing, colour="none")
    ratio = view.say("effect", scale=view.recipes[model].learner.scale)
    measures = [
        Panel("Folds that chose it", [chosen], None, (0, 1), True),
        Panel(ratio if any(shown["category"]) else f"{ratio} per SD", [effects], reference=0),
    ]
    figure = forest(effect_names(shown), measures)
    rows = np.arange(len(shown))
    for column, shade in ("selected", FAINT), ("same_sign", colour):
        bars = broken(0, shown[column]), broken(rows, rows)
        figure.rows[0][0].plot(*bars, color=shade, linewidth=8, solid_capstyle="butt")
    return figure
