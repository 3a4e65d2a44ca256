"""What a fit to times adds to its page."""

from dataclasses import replace
from functools import partial

import matplotlib.figure
import numpy as np
import pandas as pd

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.outcomes.survival.cause_specific_cox import FEW_COMPETING
from labshift.outcomes.survival.metrics.term_trends import with_tests
from labshift.outcomes.survival.nouns import counted_from, moment
from labshift.outcomes.survival.outcome import times_of
from labshift.predictors.baseline_hazard import BaselineHazard, HazardGrid
from labshift.predictors.saved_model import SavedModel
from labshift.reporting.document import Figure, Section
from labshift.reporting.figures.style import GREY, model_colours, panels
from labshift.reporting.regression import Explaining, Explanation
from labshift.reporting.words import shortened
from labshift.stats.baselines import FEWEST_FOLLOWED
from labshift.stats.log_hazard import risk_from
from labshift.training.regression.tables import Regression

_CAPTION = (
    "The risk of the event by each time, for a patient with the training rows' mean score. "
    "The dashed line is the horizon."
)
_CAUSE_SPECIFIC = "They are of the event's cause-specific hazard."
_BOTH_CAUSES = (
    "A Cox model was fitted to each cause, with the other as censored, and the risk is their "
    f"Aalen-Johansen cumulative incidence. {FEW_COMPETING}"
)
HAZARDS = Explanation(
    scale="hazard",
    score="The score, or log hazard ratio, is",
    raised="hazard of the event",
    intercept=["The intercept only makes the training rows' mean score 0."],
)


class SurvivalExplaining(Explaining):
    def ratios_alone(self, cohort: Cohort, plain: Regression | None) -> Explanation:
        said = (
            "Each hazard ratio is for a marker's latest value. Since later values are unknown when "
            "a prediction is made, it gives no risks, and no model is saved."
        )
        tested = [_CAUSE_SPECIFIC] if times_of(cohort).competing.any() else []
        advice = "For risks, fit it again with --landmark and --horizon."
        score = "Each is a log hazard ratio, after any transform."
        words = replace(HAZARDS, score=score, intercept=(), tested=tested, verdict=[said, advice])
        return with_tests(words, cohort, plain)

    def examined(self, model: SavedModel, cohort: Cohort, plain: Regression | None) -> Explanation:
        words = self.explain(model)
        return with_tests(words, cohort, plain) if words.scale == HAZARDS.scale else words

    def explain(self, model: SavedModel) -> Explanation:
        time, outcome = model.time, model.outcome
        assert time is not None
        said = (
            f"Its risks are of the event ({outcome.column} '{outcome.positive}') by "
            f"{moment(time.horizon, model)}{counted_from(time)}, in the unit of '{time.column}'"
        )
        if (grid := time.baseline) is None:
            errors = "The errors are sandwich estimates, which take the censoring weights as known."
            return Explanation(errors=[errors], verdict=[f"{said}, and by no other time."])
        if time.entry is not None:
            return _from_entry(model.name, time, grid, said)
        said += f". With --horizon, predict gives them by any time up to {grid.end:g}."
        hazards = dict(zip(("hazard", "competing_hazard"), grid.hazards, strict=False))
        baseline = pd.DataFrame({"time": grid.times, **hazards, "risk": _typical_risks(grid)})
        draw = partial(_draw_baseline, model.name, time, baseline)
        cox = replace(
            HAZARDS,
            verdict=[said],
            sections=[Section("Risk over time", [Figure("baseline", _CAPTION, draw)])],
            tables={"baseline": baseline},
            methods=[_method(grid)],
        )
        if len(grid.hazards) == 1:
            return cox
        competing = "The competing event has a hazard of its own, and the risks allow for it."
        return replace(cox, tested=[_CAUSE_SPECIFIC], verdict=[said, competing])


def _from_entry(name: str, time: BaselineHazard, grid: HazardGrid, said: str) -> Explanation:
    hazards = dict(zip(("hazard", "competing_hazard"), grid.hazards, strict=False))
    first, last = grid.times[0], max(grid.times[-1] - time.horizon, grid.times[0])
    entries, scores = np.linspace(first, last, 100), np.zeros((100, len(hazards)))
    risks = risk_from(grid.log_hazards_after(scores, entries, time.horizon))
    caption = "The risk by the horizon after each entry, at the training rows' mean score."
    draw = partial(_draw_by_entry, name, str(time.entry), entries, risks)
    return replace(
        HAZARDS,
        tested=[] if len(hazards) == 1 else [_CAUSE_SPECIFIC],
        verdict=[f"{said}. So predict reads '{time.entry}', from {first:g} to {last:g}."],
        sections=[Section("Risk by time of entry", [Figure("baseline", caption, draw)])],
        tables={"baseline": pd.DataFrame({"time": grid.times, **hazards})},
        methods=[] if len(hazards) == 1 else [_BOTH_CAUSES],
    )


def _draw_by_entry(name: str, column: str, entry: Floats, risk: Floats) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=2.6)
    axes.plot(entry, risk, color=model_colours([name])[name])
    axes.set(xlabel=shortened(column, 40), ylabel="Risk", ylim=(0, None))
    return figure


def _method(grid: HazardGrid) -> str:
    risk = (
        _BOTH_CAUSES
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
