"""The report's subgroups."""

from collections.abc import Iterator
from functools import partial

import matplotlib.figure
import pandas as pd

from labshift.commands.validate.figures import metric_panel
from labshift.commands.validate.view import ValidationView
from labshift.core.claim import Claim
from labshift.evaluation.results.subgroups import FEWEST_IN_GROUP, FEWEST_OF_A_CLASS
from labshift.metrics.grading import graded
from labshift.reporting.document import Block, Figure, ShownTable
from labshift.reporting.figures.forest import Series, forest
from labshift.reporting.metrics import metric_name, worded, worded_metric
from labshift.reporting.words import UNDEFINED, shortened

_GAP = ("group", "reference", "metric", "estimate", "lower", "upper")


def claim(view: ValidationView) -> Claim | None:
    """A difference must stand out by more than chance among all that were looked at."""
    if "subgroups" not in view.tables:
        return None
    by = view.validation.by
    gaps = view.rows("subgroup_differences", model=view.lead).reindex(columns=_GAP).dropna()
    gaps = gaps[gaps["metric"].isin(view.sections.judged)]
    if gaps.empty:
        return Claim("validate.subgroups_not_compared", by=by)
    misses = {label: graded(gap, 0.0, len(gaps)) for label, gap in gaps.iterrows()}
    clearest = max(misses, key=misses.__getitem__)
    if misses[clearest].certain:
        return Claim("validate.subgroups_differ", by=by, gap=gaps.loc[clearest])
    areas = gaps[gaps["metric"] == view.leading]
    most = None if areas.empty else max(-areas["lower"].min(), areas["upper"].max())
    return Claim("validate.subgroups_alike", by=by, count=len(gaps), most=most, metric=view.leading)


def section(view: ValidationView) -> Iterator[Block]:
    if "subgroups" not in view.tables:
        return
    caption = f"Performance by {view.validation.by}{view.pooled}, with 95% confidence intervals. "
    if view.options.prevalence:
        yield (
            "The given prevalence does not tell each subgroup's, so the measures that depend on it "
            "are left out. To compare the subgroups' calibration, run again without --prevalence."
        )
    yield Figure("subgroups", caption + view.sizes(), partial(_forest, view))
    for place, model in enumerate(view.models, start=1):
        rows = view.rows("subgroups", model=model)
        metrics = [m for m in view.sections.by_subgroup if m in set(rows["metric"])]
        yield ShownTable(
            f"subgroups_{place}",
            f"Each subgroup's results for {model}, with 95% confidence intervals",
            _wide(rows, metrics, differences=False),
            f"A subgroup of under {FEWEST_IN_GROUP} rows is not shown. subgroups.csv has every "
            "metric.",
            folded=model != view.lead,
        )
        if len(gaps := view.rows("subgroup_differences", model=model)):
            yield ShownTable(
                f"subgroup_differences_{place}",
                f"Each subgroup less the largest, '{gaps['reference'].iloc[0]}', for {model}",
                _wide(gaps, metrics, differences=True),
                "Subgroups are compared only within a site, so these need not be the differences "
                f"of the figures above. {view.say('subgroup_sites', fewest=FEWEST_OF_A_CLASS)} The "
                "95% intervals are not adjusted for making many comparisons.",
                folded=model != view.lead,
            )


def methods(view: ValidationView) -> Iterator[str]:
    if "subgroups" in view.tables:
        same = "predictions and thresholds" if view.has_thresholds else "predictions"
        pooled = (
            " within each site, and the differences were pooled by the same random-effects model"
        )
        yield (
            f"Subgroups by {view.validation.by} were scored with the same {same}. Each was "
            f"compared with the largest{pooled if view.several else ''}."
        )


def _wide(rows: pd.DataFrame, metrics: list[str], differences: bool) -> pd.DataFrame:
    groups = rows["group"].unique()
    frame = pd.DataFrame({"Subgroup": [shortened(group) for group in groups]})
    for metric in metrics:
        found = {row["group"]: row for _, row in rows[rows["metric"] == metric].iterrows()}
        words = worded if differences else partial(worded_metric, metric)
        name = metric_name(metric.removeprefix("calibration_"), capital=True)
        frame[name] = [words(found[group]) if group in found else UNDEFINED for group in groups]
    return frame


def _forest(view: ValidationView) -> matplotlib.figure.Figure:
    groups = view.rows("subgroups", model=view.lead, metric=view.leading).set_index("group")

    def series(model: str, metric: str) -> Series:
        rows = view.rows("subgroups", model=model, metric=metric).set_index("group")
        limits = (rows[column].reindex(groups.index) for column in ("estimate", "lower", "upper"))
        estimate, lower, upper = limits
        return Series(estimate, lower, upper, shortened(model), view.colours[model])

    panels = [
        metric_panel(
            metric,
            [series(model, metric.name) for model in view.drawn],
            metric.drawn or (metric.range if metric.range[1] == 1 else None),
        )
        for metric in map(view.metrics.__getitem__, view.sections.drawn)
        if len(view.rows("subgroups", metric=metric.name))
    ]
    labels = [view.sized(shortened(name, 22), row) for name, row in groups.iterrows()]
    return forest(labels, panels)
