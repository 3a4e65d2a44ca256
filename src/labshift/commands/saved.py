"""What the commands share that write a saved model, or read a table for one."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from labshift.commands.doubts import doubts_about
from labshift.commands.result import Result, text_writer
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.names import fold
from labshift.core.options import split_names
from labshift.core.reading import Reading
from labshift.intake.align import read_aligned
from labshift.intake.read import Intake
from labshift.intake.sources import Source
from labshift.predictors.baseline_hazard import BaselineHazard
from labshift.predictors.formula import Formula
from labshift.predictors.horizons import at_horizon, horizon_of
from labshift.predictors.predictor import GIVEN_RISK_THRESHOLD
from labshift.predictors.saved_model import AT_PREVALENCE, SavedModel
from labshift.reporting.document import Document
from labshift.storage import formula_file, model_file
from labshift.storage.run_folder import Writer
from labshift.storage.run_record import Record

LOW_RISK, HIGH_RISK = "low risk", "high risk"
"""The labels with a time to an event, where a status such as 'censored' would predict nothing."""


Saved = Formula | SavedModel


class ModelResult(Result):
    """A result that holds a model. `save` writes it as `model.json`, and a formula as TOML too.

    Attributes:
        model: The model's content. `predict` and `recalibrate` take the result itself.
    """

    def __init__(self, document: Document, record: Record, model: Saved) -> None:
        super().__init__(document, record)
        self.model = model

    def _files(self) -> dict[str, Writer]:
        texts = {model_file.FILE_NAME: model_file.model_text(self.model)}
        if isinstance(self.model, Formula):
            texts[formula_file.FILE_NAME] = formula_file.formula_text(self.model)
        return super()._files() | {name: text_writer(text) for name, text in texts.items()}


Model = str | Path | ModelResult | Saved


def opened(model: Model, reading: Reading, threshold: float | None) -> Saved:
    """The model, at any horizon and threshold that were asked for."""
    if isinstance(model, str | Path):
        model = model_file.open_model(Path(model).expanduser())
    saved = model.model if isinstance(model, ModelResult) else model
    if not isinstance(saved, Saved):
        raise InputError(
            "Give the model first: a model.json, a formula file, or the result of labshift.fit."
        )
    if horizon_of(saved) is None:
        reading.refuse(["time", "horizon", "competing"], "the model is of a binary outcome")
    elif isinstance(saved, SavedModel) and saved.time and saved.time.competing is None:
        reading.refuse(["competing"], "the model was fitted without a competing event")
    saved = at_horizon(saved, reading.horizon)
    if threshold is None:
        return saved
    changes = {} if isinstance(saved, Formula) else {"threshold_target": None}
    return saved.model_copy(update={"threshold": threshold, **changes})


def _as_in_training(reading: Reading, model: SavedModel) -> Reading:
    """Read the new table as the training table was read, with any options of its own."""
    return replace(
        reading,
        site=reading.site or model.training.site_column,
        missing=_all_codes(reading, model),
        detection_limits=reading.detection_limits or model.training.detection_limits,
    )


def _all_codes(reading: Reading, model: SavedModel) -> Any:
    """The model's codes for missing values and the user's: a new code must not cancel an old."""
    typed: Any = reading.missing
    saved = model.training.missing
    if typed is None:
        return saved
    if isinstance(typed, Mapping):
        typed = [f"{name}={code}" for name in typed for code in np.ravel(typed[name]).tolist()]
    present = {"*", *model.names, reading.outcome}
    known = [f"{name}={code}" for name in saved if name in present for code in saved[name]]
    return [*known, *split_names(typed if isinstance(typed, list | tuple) else str(typed))]


def read_for(data: Source, reading: Reading, model: Saved, *, labelled: bool) -> Intake:
    """Read the samples for an update. Their outcomes must be fit to learn from."""
    intake = read_as_model(data, reading, model, labelled=labelled)
    doubts = doubts_about(model, intake, reading, updating=True) if labelled else ()
    return replace(intake, findings=(*doubts, *intake.findings))


def read_as_model(data: Source, reading: Reading, model: Saved, *, labelled: bool) -> Intake:
    if isinstance(model, Formula):
        return _read_for_formula(data, reading, model, labelled)
    timeline = model.time if labelled else None
    intake = read_aligned(
        data,
        _as_in_training(_with_times(reading, timeline) if timeline else reading, model),
        names=model.names,
        levels=model.levels,
        labels=(model.outcome.negative, model.outcome.positive) if labelled else None,
        zero_or_one=model.zero_or_one,
        zero_if_absent=model.zero_if_absent,
        optional=model.optional,
    )
    if timeline and (timeline.events or timeline.competing) and reading.positive is None:
        _refuse_other_codes(intake.cohort, model)
    return intake


def _with_times(reading: Reading, timeline: BaselineHazard) -> Reading:
    return replace(
        reading,
        time=reading.time or timeline.column,
        horizon=timeline.horizon,
        positive=timeline.events if reading.positive is None else reading.positive,
        competing=timeline.competing if reading.competing is None else reading.competing,
    )


def _refuse_other_codes(cohort: Cohort, model: SavedModel) -> None:
    """Training's 1 for the event, out of 0 and 1, would reverse a table of 1 and 2."""
    censored, known = cohort.labels[0], model.outcome.negative
    if not set(fold(censored).split(" or ")) <= set(fold(known).split(" or ")):
        raise InputError(
            f"In training, the censored rows had the status '{known}', and here they do not. "
            "Say which value is the event in this table with --positive."
        )


def _read_for_formula(data: Source, reading: Reading, formula: Formula, labelled: bool) -> Intake:
    if labelled and formula.horizon and reading.time is None:
        raise InputError("A Cox formula is of a time to an event. Name its column with --time.")
    return read_aligned(
        data,
        replace(reading, horizon=formula.horizon),
        names=formula.names,
        levels={},
        labels=("0", "1") if labelled else None,
        formula=formula,
    )


def threshold_of(model: Saved) -> float:
    return GIVEN_RISK_THRESHOLD if model.threshold is None else model.threshold


def labels_of(model: Saved) -> tuple[str, str]:
    """For a risk up to the threshold, and for one above it."""
    if isinstance(model, Formula) or model.time:
        return LOW_RISK, HIGH_RISK
    return model.outcome.negative, model.outcome.positive


def by_when(model: Saved) -> str:
    return f" by time {horizon:g}" if (horizon := horizon_of(model)) else ""


def subtitle(model: Saved) -> str:
    outcome = "the outcome" if isinstance(model, Formula) else model.outcome.column
    return f"{model.name}, predicting {outcome}{by_when(model)}"


def rule(model: Saved) -> str:
    why, label = "", labels_of(model)[1]
    if isinstance(model, SavedModel) and model.threshold_target == AT_PREVALENCE:
        why = ", the share of cases that it expects,"
        if model.time:
            why = ", the share expected to have the event by then,"
    meaning = "" if label == HIGH_RISK else ", the positive outcome"
    above = f"{threshold_of(model):.3g}{by_when(model)}{why}"
    return f"A risk above {above} is labelled '{label}'{meaning}."
