"""What a fit to times adds to the report."""

from collections.abc import Iterator
from functools import partial

import matplotlib.figure
import numpy as np
import pandas as pd

from labshift.predictors.baseline_hazard import FEWEST_FOLLOWED, BaselineHazard, Grid
from labshift.predictors.saved_model import OutcomeLabels, SavedModel
from labshift.reporting.document import Figure, Section
from labshift.reporting.figures.style import GREY, model_colours, panels
from labshift.reporting.words import shortened


def horizons(outcome: OutcomeLabels, timeline: BaselineHazard) -> Iterator[str]:
    said = (
        f"Its risks are of the event ({outcome.column} '{outcome.positive}') by time "
        f"{timeline.horizon:g}, in the unit of '{timeline.column}'"
    )
    if (grid := timeline.baseline) is None:
        yield f"{said}, and by no other time."
        return
    yield f"{said}. With --horizon, predict gives them by any time up to {grid.end:g}."
    if len(grid.hazards) > 1:
        yield "The competing event has a Cox model of its own, and the risks allow for it."


def method(grid: Grid) -> str:
    risk = (
        "A Cox model was fitted to each cause, with the other as censored, and the risk is their "
        "Aalen-Johansen cumulative incidence."
        if len(grid.hazards) > 1
        else "The risk by a time is 1 − exp(−baseline × exp(score))."
    )
    return (
        f"{risk} The baseline cumulative hazard was saved at {len(grid.times):,} evenly spaced "
        f"times, as far as the horizon or while {FEWEST_FOLLOWED} patients were still followed, "
        "and is taken as linear between them."
    )


def baseline_table(grid: Grid) -> pd.DataFrame:
    hazards = dict(zip(("hazard", "competing_hazard"), grid.hazards, strict=False))
    return pd.DataFrame({"time": grid.times, **hazards, "risk": _typical_risks(grid)})


def baseline_section(model: SavedModel, timeline: BaselineHazard, grid: Grid) -> Section:
    caption = (
        "The risk of the event by each time, for a patient with the training rows' mean score. "
        "The dashed line is the horizon."
    )
    draw = partial(_draw_baseline, model.name, timeline, grid)
    return Section("Risk over time", [Figure("baseline", caption, draw)])


def _typical_risks(grid: Grid) -> list[float]:
    baselines, scores = grid.until(grid.end), np.zeros((len(grid.hazards), 1))
    return [float(baselines.risk(scores, time)[0]) for time in grid.times]


def _draw_baseline(name: str, timeline: BaselineHazard, grid: Grid) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=2.6)
    axes.plot([0, *grid.times], [0, *_typical_risks(grid)], color=model_colours([name])[name])
    axes.axvline(timeline.horizon, color=GREY, linestyle="--", linewidth=1)
    axes.set(xlabel=f"Time, in the unit of '{shortened(timeline.column, 40)}'", ylabel="Risk")
    axes.set(xlim=(0, None), ylim=(0, None))
    return figure
