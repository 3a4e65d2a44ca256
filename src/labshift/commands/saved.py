"""What the commands share that write a saved model, or read a table for one."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from labshift.core.arrays import known_rows
from labshift.core.errors import InputError
from labshift.core.finding import Finding
from labshift.core.nouns import Nouns
from labshift.core.options.base import split_names
from labshift.core.options.reading import Reading
from labshift.intake.align import read_aligned
from labshift.intake.read import Intake
from labshift.intake.sources import Source
from labshift.predictors.applicability.applying import reversals
from labshift.predictors.fingerprint import Fingerprint, Sketch, table_digest
from labshift.predictors.formula import Formula
from labshift.predictors.predictor import Saved, Scored
from labshift.predictors.saved_model import Origin, SavedModel
from labshift.predictors.saving import ModelSaving
from labshift.storage import model_file

_LEVEL_TO_UPDATE, _LEVEL_TO_TEST = 0.05, 0.001
_MOST_SITES_NAMED = 12


def opened(model: object, reading: Reading, threshold: float | None) -> Saved:
    """The model, at any horizon and threshold that were asked for."""
    if isinstance(model, str | Path):
        model = model_file.open_model(Path(model).expanduser())
    if (saved := model_file.opened(model)) is None:
        raise InputError(
            "Give the model first: a model.json, a formula file, or the result of labshift.fit."
        )
    saved.saving.refuse_other_kinds(saved, reading)
    saved = saved.saving.to_apply(saved, reading)
    return saved if threshold is None else saved.deciding_at(threshold)


def provenance(intake: Intake, reading: Reading) -> dict[str, Any]:
    """The keys of a saved model that say what its training table was, and how it was read."""
    cohort = intake.cohort
    names = [cohort.site_names[code] for code in cohort.sites]
    origin = Origin(
        rows=len(cohort),
        events=cohort.outcome.event_count,
        sites=len(cohort.sites),
        site_names=names if 1 < len(names) <= _MOST_SITES_NAMED else [],
        site_column=None if reading.site is None else str(reading.site),
        missing=intake.published.missing,
        detection_limits=reading.detection_limits,
        below_limit=intake.published.limits.get("below_limit", {}),
        above_limit=intake.published.limits.get("above_limit", {}),
    )
    labels = dict(zip(("negative", "positive"), cohort.labels, strict=False))
    own = ModelSaving.of(cohort).provenance(cohort, reading)
    return {"outcome": {"column": str(reading.outcome), **labels}, "training": origin, **own}


def _as_in_training(reading: Reading, model: SavedModel) -> Reading:
    """Read the new table as the training table was read, with any options of its own."""
    return replace(
        reading,
        site=reading.site or model.training.site_column,
        missing=_all_codes("missing", reading, model),
        below_limit=_all_codes("below_limit", reading, model),
        above_limit=_all_codes("above_limit", reading, model),
        detection_limits=reading.detection_limits or model.training.detection_limits,
    )


def _all_codes(option: str, reading: Reading, model: SavedModel) -> Any:
    """The model's codes for this option and the user's: a new code must not cancel an old."""
    typed, saved = getattr(reading, option), getattr(model.training, option)
    if typed is None:
        return saved
    if isinstance(typed, Mapping):
        typed = [f"{name}={code}" for name in typed for code in np.ravel(typed[name]).tolist()]
    present = {"*", *model.names, reading.outcome}
    known = [f"{name}={code}" for name in saved if name in present for code in saved[name]]
    return [*known, *split_names(typed if isinstance(typed, list | tuple) else str(typed))]


def read_for(data: Source, reading: Reading, model: Saved, *, labelled: bool) -> Intake:
    """Read the samples for an update. Their outcomes must be fit to learn from."""
    intake = read_as_model(model, data, reading, labelled=labelled)
    doubts = doubts_about(model, intake, reading, updating=True) if labelled else ()
    return replace(intake, findings=(*doubts, *intake.findings))


def read_as_model(model: Saved, data: Source, reading: Reading, *, labelled: bool) -> Intake:
    asked = (model.saving.reading if labelled else model.saving.unlabelled_reading)(model, reading)
    if isinstance(model, Formula):
        labels = ("0", "1") if labelled else None
        return read_aligned(data, asked, names=model.names, levels={}, labels=labels, formula=model)
    intake = read_aligned(
        data,
        _as_in_training(asked, model),
        names=model.names,
        levels=model.levels,
        labels=model.outcome.names if labelled else None,
        zero_or_one=model.zero_or_one,
        zero_if_absent=model.zero_if_absent,
        optional=model.optional,
    )
    if labelled:
        model.saving.check_labels(model, intake.cohort, reading)
    return intake


def remembering(model: SavedModel, intake: Intake, reading: Reading) -> SavedModel:
    """The model, with a fingerprint of the rows that it was just fitted to or updated from."""
    sketch = Sketch.of(intake.cohort, [marker.name for marker in model.weighted])
    known = Fingerprint(table=_digest(intake, reading), unused=_unused(intake), sketch=sketch)
    change = {"fingerprint": known}
    if not model.recalibrations:
        return model.model_copy(update={"training": model.training.model_copy(update=change)})
    *earlier, last = model.recalibrations
    return model.model_copy(update={"recalibrations": [*earlier, last.model_copy(update=change)]})


def _unused(intake: Intake) -> int:
    return sum(count for _, count in intake.losses)


def _digest(intake: Intake, reading: Reading) -> str:
    return table_digest(intake.checksum, reading.sheet, len(intake.cohort) + _unused(intake))


def doubts_about(
    model: Saved,
    intake: Intake,
    reading: Reading,
    scored: Scored | None = None,
    updating: bool = False,
) -> list[Finding]:
    """Refuse times in another unit, and give what else would mislead.

    Args:
        scored: The model's own markers and risks, if the table was read for others too.
        updating: A test may show that a model ranks backwards, but no update is made from that.
    """
    name, cohort = (scored.name, scored.cohort) if scored else (model.name, intake.cohort)
    findings = model.saving.check_design(model, cohort)
    if updating and findings:
        raise InputError(f"{findings[0].explanation} {findings[0].remedy}")
    if fact := model.overlap(_digest(intake, reading), cohort):
        remedy = "Give it other patients."
        findings.append(Finding("training_rows", f"{name} {fact}", remedy, urgent=True))
    risk = scored.values if scored else model.risk(cohort)
    if not (known := known_rows(risk)).any():
        return findings
    cohort, risk = cohort.take(known), risk[known]
    if updating and (fault := next(reversals(cohort, risk, _LEVEL_TO_UPDATE), None)):
        raise InputError(
            f"{fault} If they are, name the value that means the event here with --positive. If "
            "not, the model does not work at this lab, and no update can mend that."
        )
    if not reading.same_time_unit:
        model.saving.check_units(model, cohort, risk)
    if fault := next(reversals(cohort, risk, 0.5 if updating else _LEVEL_TO_TEST), None):
        remedy = "If they are, code the outcome as it was for the model."
        findings.append(Finding("reversed_outcome", f"For {name}: {fault}", remedy, urgent=True))
    return findings


def subtitle(model: Saved) -> str:
    return f"{model.name}, predicting {model.predicts}{Nouns.of(model).by}"
