"""What a fit to times adds to its page."""

from dataclasses import replace
from functools import partial

import matplotlib.figure
import numpy as np
import pandas as pd

from labshift.predictors.baseline_hazard import FEWEST_FOLLOWED, BaselineHazard, HazardGrid
from labshift.predictors.saved_model import SavedModel
from labshift.reporting.document import Figure, Section
from labshift.reporting.figures.style import GREY, model_colours, panels
from labshift.reporting.regression import Explaining, Explanation
from labshift.reporting.words import shortened

_CAPTION = (
    "The risk of the event by each time, for a patient with the training rows' mean score. "
    "The dashed line is the horizon."
)


class SurvivalExplaining(Explaining):
    def explain(self, model: SavedModel) -> Explanation:
        time, outcome = model.time, model.outcome
        assert time is not None
        said = (
            f"Its risks are of the event ({outcome.column} '{outcome.positive}') by time "
            f"{time.horizon:g}, in the unit of '{time.column}'"
        )
        if (grid := time.baseline) is None:
            errors = "The errors are sandwich estimates, which take the censoring weights as known."
            return Explanation(errors=[errors], verdict=[f"{said}, and by no other time."])
        said += f". With --horizon, predict gives them by any time up to {grid.end:g}."
        hazards = dict(zip(("hazard", "competing_hazard"), grid.hazards, strict=False))
        baseline = pd.DataFrame({"time": grid.times, **hazards, "risk": _typical_risks(grid)})
        draw = partial(_draw_baseline, model.name, time, baseline)
        survival = np.exp(-np.exp(grid.typical(time.horizon)))
        cox = Explanation(
            scale="hazard",
            score="The score, or log hazard ratio, is",
            raised="hazard of the event",
            equation=[f"risk by time {time.horizon:g} = 1 - {survival:.6g}^exp(score)"],
            intercept=["The intercept only makes the training rows' mean score 0."],
            verdict=[said],
            sections=[Section("Risk over time", [Figure("baseline", _CAPTION, draw)])],
            tables={"baseline": baseline},
            methods=[_method(grid)],
        )
        if len(grid.hazards) == 1:
            return cox
        competing = "The competing event has a Cox model of its own, and the risks allow for it."
        tested = "They are of the event's cause-specific hazard."
        return replace(cox, equation=(), tested=[tested], verdict=[said, competing])


def _method(grid: HazardGrid) -> str:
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


def _typical_risks(grid: HazardGrid) -> list[float]:
    baselines, scores = grid.until(grid.end), np.zeros((len(grid.hazards), 1))
    return [float(baselines.risk(scores, time)[0]) for time in grid.times]


def _draw_baseline(
    name: str, time: BaselineHazard, table: pd.DataFrame
) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=2.6)
    axes.plot([0, *table.time], [0, *table.risk], color=model_colours([name])[name])
    axes.axvline(time.horizon, color=GREY, linestyle="--", linewidth=1)
    axes.set(xlabel=f"Time, in the unit of '{shortened(time.column, 40)}'", ylabel="Risk")
    axes.set(xlim=(0, None), ylim=(0, None))
    return figure
