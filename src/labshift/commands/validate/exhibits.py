"""The tables and figures of a validation's manuscript: discrimination and calibration first."""

from collections.abc import Iterator
from copy import copy
from functools import partial

import pandas as pd

from labshift.commands.validate import curves_page, figures, tables
from labshift.commands.validate.view import ValidationView
from labshift.core.errors import listed
from labshift.reporting.document import Block, Document, Figure, ShownTable
from labshift.reporting.metrics import metric_name, metric_span, worded_metric
from labshift.reporting.words import UNDEFINED, capitalised, shortened

_OWN_FIGURES = ("calibration", "group_curves", "decisions", "errors", "roc")
_OWN_TABLES = ("horizons", "added_gain", "risk_groups", "confusion", "contrasts")
_MOST_MODELS = 3


def exhibits(view: ValidationView, report: Document) -> Iterator[Block | None]:
    view = copy(view)
    view.named_sites = []  # A paper has no verdict to single them out.
    yield _performance(view)
    yield _forest(view)
    own = (block for blocks in view.sections.performance(view).values() for block in blocks)
    blocks = [*curves_page.curves(view), *curves_page.decisions(view), *own]
    drawn = {block.name: block for block in blocks if isinstance(block, Figure)}
    yield from map(drawn.get, _OWN_FIGURES)
    yield from map(report.shown_tables.get, _OWN_TABLES)


def _performance(view: ValidationView) -> ShownTable:
    measures = tables.leading_measures(view)
    frame = pd.DataFrame({"Measure": [metric_name(name, capital=True) for name in measures]})
    for model in view.models[:_MOST_MODELS]:
        found = [view.overall(name, model) for name in measures]
        frame[shortened(model, 32)] = [*map(worded_metric, measures, found)]
        ranges = [metric_span(row["metric"], row["pi_lower"], row["pi_upper"]) for row in found]
        if model == view.lead and set(ranges) != {UNDEFINED} and view.external.new:
            frame["Range at a new site"] = ranges
    note = "Values are estimates with 95% confidence intervals."
    if "Range at a new site" in frame:
        note += f" The range is the 95% prediction interval of {view.lead}."
    where = "in external validation" if view.external.new else view.external.where
    where = "in cross-validation" if view.scheme == "internal" else where
    where = "at held-out sites" if view.left_out(view.lead) else where
    return ShownTable("leading", f"Performance{view.nouns.at} {where}", frame, note)


def _forest(view: ValidationView) -> Figure:
    had = set(view.rows("summary", model=view.lead)["metric"])
    calibration = [name for name in view.sections.calibration if name in had][-2:]
    measures = [view.leading, *calibration] if calibration else view.sections.drawn
    where = " at each site" if view.several else ""
    caption = (
        f"{capitalised(listed(map(metric_name, measures)))}{where}"
        f"{tables.which(view.sites(), figures.MOST_FOREST_SITES)}, with 95% confidence intervals. "
        f"{view.sizes(view.nouns.by_short)}"
    )
    if view.several:
        caption += f" {view.external.range_key}"
    return Figure("leading", caption, partial(figures.site_forest, view, measures))
