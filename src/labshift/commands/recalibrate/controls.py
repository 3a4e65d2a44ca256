"""Adapt a saved model from a new lab's known controls."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted, listed
from labshift.core.finding import Finding
from labshift.core.names import quoted
from labshift.metrics.target import Target, threshold_target
from labshift.predictors.applicability.judging import judge
from labshift.predictors.bridging.controls import FEWEST_CONTROLS
from labshift.predictors.bridging.parts import KnownControls
from labshift.predictors.bridging.saving import from_controls, threshold_of_controls
from labshift.predictors.saved_model import AT_PREVALENCE, SavedModel


@dataclass(frozen=True, eq=False)
class Matching:
    """`controls` are those that were used, and `target` is a specificity that set the threshold."""

    original: SavedModel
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
    target = asked or _own_specificity(model)
    if target:
        aim = {"threshold": threshold_of_controls(known, target), "threshold_target": str(target)}
        adapted = adapted.model_copy(update=aim)
    findings = (
        *_left_out(local.rows[cases], given.rows[odd]),
        *_unmapped(adapted, known),
        *(f for f in judge(adapted, controls).objections if f.code == "miscoded_marker"),
    )
    return Matching(model, adapted, known, controls, target, findings)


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


def _own_specificity(model: SavedModel) -> Target | None:
    if model.threshold_target in (None, AT_PREVALENCE):
        return None
    target = threshold_target(model.threshold_target)
    return target if isinstance(target, Target) and target.metric == "specificity" else None


def _left_out(cases: np.ndarray, odd: np.ndarray) -> Iterator[Finding]:
    if len(cases):
        yield Finding(
            "cases_left_out",
            f"Left out, since the table's outcome says so: {counted(len(cases), 'case')}.",
            "To use them too, recalibrate the adapted model without --controls-only.",
        )
    if len(odd):
        yield Finding(
            "odd_samples",
            f"The map leaves out {counted(len(odd), 'control')} with values that are not credible "
            f"at this lab either (row {listed(odd, most=5)}).",
            "labshift predict with the adapted model names the values.",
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
