"""How the odds or the hazard change along each marker that a term shapes."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from labshift.commands.fit.contrasts import design_of, typical_patient
from labshift.commands.fit.regression import exponentiated
from labshift.commands.fit.regression_page import ratio_name
from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort, has_three_values
from labshift.evaluation.controls import log_odds
from labshift.predictors.saved_model import SavedModel
from labshift.preprocessing.preparation import Preparation
from labshift.reporting.document import Figure, Section
from labshift.reporting.figures.style import GREY, SERIES, panels
from labshift.reporting.words import shortened
from labshift.training.inference import Contrasts, Inference
from labshift.training.trained import Trained

_POINTS, _MOST_PANELS, _MOST_LINES = 81, 12, 6
_ROWS_BEYOND = 10


def effect_curves(
    trained: Trained, cohort: Cohort, inference: Inference | None
) -> pd.DataFrame | None:
    """Ratios against the typical patient."""
    preparation = trained.preparation
    if not preparation.expansion.terms:
        return None
    adjusted = preparation.adjusted(cohort, same_sites=True)
    typical, design = (
        typical_patient(preparation, adjusted),
        partial(design_of, preparation, adjusted),
    )

    def score(columns: Floats) -> Floats:
        if trained.column_effects() is None:
            return log_odds(trained.estimator.predict_proba(columns)[:, 1])
        return columns @ np.ravel(trained.estimator.coef_)

    curves, base = [], design(typical[None])
    for column, partner in islice(_panels(preparation, adjusted), _MOST_PANELS):
        seen = adjusted.markers[:, column]
        tail = min(max(0.01, _ROWS_BEYOND / (~np.isnan(seen)).sum()), 0.25)
        low, high = np.nanquantile(seen, [tail, 1 - tail])
        values = np.linspace(low, high, _POINTS)
        for given, level in _lines(adjusted, partner):
            markers = np.tile(typical, (_POINTS, 1))
            markers[:, column] = values
            if partner is not None:
                markers[:, partner] = level
            columns, unknown = design(markers), np.full(_POINTS, np.nan)
            found = Contrasts(score(columns) - score(base), unknown, unknown)
            if inference:
                found = inference.contrasts(np.pad(columns - base, ((0, 0), (1, 0))))
            by = "" if partner is None else cohort.names[partner]
            labels = {"marker": cohort.names[column], "value": values, "by": by, "given": given}
            curves.append(pd.DataFrame(labels).join(exponentiated(found)))
    return pd.concat(curves, ignore_index=True) if curves else None


def _panels(preparation: Preparation, cohort: Cohort) -> Iterator[tuple[int, int | None]]:
    """Each marker that has a scale, with each marker that shares a term with it."""
    scaled = cohort.numeric & has_three_values(cohort.markers)
    for name in preparation.expansion.markers:
        if scaled[column := cohort.names.index(name)]:
            partners = preparation.expansion.partners(name)
            others: list[int | None] = [*map(cohort.names.index, partners)]
            yield from ((column, other) for other in others or [None])


def _lines(cohort: Cohort, partner: int | None) -> list[tuple[str, float]]:
    """A partner's commonest categories, its two values, or its quartiles."""
    if partner is None:
        return [("", np.nan)]
    seen = cohort.markers[~np.isnan(cohort.markers[:, partner]), partner]
    values, counts = np.unique(seen, return_counts=True)
    if labels := cohort.levels.get(cohort.names[partner]):
        commonest = np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_LINES]])
        return [(labels[int(code)], code) for code in commonest]
    if len(values) > 2:
        values = np.unique([float(f"{q:.3g}") for q in np.quantile(seen, [0.25, 0.5, 0.75])])
    return [(f"{value:g}", value) for value in values]


def section(model: SavedModel, curves: pd.DataFrame) -> Section:
    caption = (
        f"The {ratio_name(model)} along each marker in a term, against a patient with every "
        "median and every reference category."
    ) + " Bands are 95% intervals." * bool(curves.lower.notna().any())
    draw = partial(_draw, ratio_name(model).capitalize(), curves)
    return Section("Effects of the terms", [Figure("terms", caption, draw)])


def _draw(ratio: str, curves: pd.DataFrame) -> matplotlib.figure.Figure:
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
