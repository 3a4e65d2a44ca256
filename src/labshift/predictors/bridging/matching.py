"""Adapt a saved model from a new lab's known controls."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, ndtri

from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted
from labshift.core.finding import Finding
from labshift.core.names import quoted
from labshift.core.target import Target
from labshift.predictors.applicability.applying import judge, odd_samples
from labshift.predictors.bridging.controls import FEWEST_CONTROLS, control_lines, score_update
from labshift.predictors.bridging.parts import Adaptation, KnownControls
from labshift.predictors.bridging.scales import Scales, with_lines
from labshift.predictors.saved_model import SavedModel, Update
from labshift.stats.estimate import Z


@dataclass(frozen=True, eq=False)
class Matching:
    """`controls` are those that were used, and `target` is a specificity that set the threshold."""

    model: SavedModel
    known: KnownControls
    controls: Cohort
    target: Target | None
    findings: tuple[Finding, ...]


def matched(model: SavedModel, local: Cohort, asked: Target | None) -> Matching:
    known = _known(model)
    if asked and asked.metric != "specificity":
        raise InputError(
            f"Controls cannot show a {asked.metric}. Give a specificity, or give the target to fit."
        )
    cases = local.events.event == 1
    given = _enough(local.take(~cases), "")
    # One impossible value would bend its marker's mean and SD for every later patient.
    odd = judge(from_controls(model, known, given, robustly=True), given).odd
    controls = _enough(given.take(~odd), " with credible values")
    adapted = from_controls(model, known, controls)
    own = model.target if model.target and model.target.metric == "specificity" else None
    if target := asked or own:
        adapted = adapted.deciding_at(threshold_of_controls(known, target), str(target))
    findings = (
        *_left_out(local.rows[cases]),
        *odd_samples("map", "control", "adapted", given.rows[odd]),
        *_unmapped(adapted, known),
        *(f for f in judge(adapted, controls).objections if f.code == "miscoded_marker"),
    )
    return Matching(adapted, known, controls, target, findings)


def from_controls(
    model: SavedModel, known: KnownControls, local: Cohort, robustly: bool = False
) -> SavedModel:
    """Map the markers, and then the score. The threshold is left as it is."""
    lines = control_lines(Scales.of_saved(model), known.markers, local, robustly)
    mapped = with_lines(model, lines, Adaptation(method="controls", samples=len(local)))
    intercept, slope = score_update(known, mapped.first_log_odds(local))
    update = Update(intercept=intercept, slope=slope, samples=len(local), events=0)
    return mapped.model_copy(update={"recalibrations": [update]})


def threshold_of_controls(known: KnownControls, specificity: Target) -> float:
    """Training's own threshold allows for differences between labs, which the map removes."""
    return float(expit(known.log_odds.mean + ndtri(specificity.value) * known.log_odds.sd))


def specificity_range(specificity: float, controls: int) -> tuple[float, float]:
    """The 95% range that errors in a normal score's mean and SD leave."""
    cut = float(ndtri(specificity))
    error = Z * ((1 + cut**2 / 2) / controls) ** 0.5
    return float(ndtr(cut - error)), float(ndtr(cut + error))


def _known(model: SavedModel) -> KnownControls:
    if model.harmonise:
        raise InputError(
            "This model corrects each lab from its own markers, which would undo the map. Fit it "
            "without --harmonise, or recalibrate it on labelled samples."
        )
    if model.recalibrations:
        raise InputError(
            "This model was already recalibrated, so its risks are no longer those of its "
            "training controls. Start from the model.json that fit wrote."
        )
    if model.controls is None:
        raise InputError(
            "This model holds no summary of its training controls. That takes a binary outcome, "
            f"{FEWEST_CONTROLS} controls, and a model saved in format 2 or later. Fit it again, "
            "or use --bridge."
        )
    return model.controls


def _enough(controls: Cohort, which: str) -> Cohort:
    if len(controls) < FEWEST_CONTROLS:
        raise InputError(
            f"The table has {counted(len(controls), 'control')}{which}, and --controls-only "
            f"needs {FEWEST_CONTROLS} or more; 20 to 40 are usual."
        )
    return controls


def _left_out(cases: np.ndarray) -> Iterator[Finding]:
    if len(cases):
        yield Finding(
            "cases_left_out",
            f"Left out, since the table's outcome says so: {counted(len(cases), 'case')}.",
            "To use them too, recalibrate the adapted model without --controls-only.",
        )


def _unmapped(model: SavedModel, known: KnownControls) -> Iterator[Finding]:
    lacking = (m.name for m in model.weighted if not getattr(m, "line", None))
    if names := [name for name in lacking if name in known.markers]:
        yield Finding(
            "constant_markers",
            f"{quoted(names, 5)} cannot be mapped, being constant or mostly missing in these "
            "controls. That is used as the lab reads it.",
            "Check its units, or use --bridge.",
        )
