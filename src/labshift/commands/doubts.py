"""What every command checks when an existing model meets a table with outcomes."""

import numpy as np

from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.finding import Finding
from labshift.core.reading import Reading
from labshift.intake.read import Intake
from labshift.predictors.applicability.outcomes import refuse_other_time_unit, reversals
from labshift.predictors.fingerprint import Fingerprint, Sketch, table_digest
from labshift.predictors.formula import Formula
from labshift.predictors.predictor import Scored
from labshift.predictors.saved_model import SavedModel

_LEVEL_TO_UPDATE, _LEVEL_TO_TEST = 0.05, 0.001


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
    model: Formula | SavedModel,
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
    findings = []
    if isinstance(model, SavedModel) and (fact := _own_rows(model, cohort, intake, reading)):
        remedy = "Give it other patients."
        findings.append(Finding("training_rows", f"{name} {fact}", remedy, urgent=True))
    risk = scored.values if scored else model.risk(cohort)
    if not (known := ~np.isnan(risk)).any():
        return findings
    cohort, risk = cohort.take(known), risk[known]
    if updating and (fault := next(reversals(cohort, risk, _LEVEL_TO_UPDATE), None)):
        raise InputError(
            f"{fault} If they are, name the value that means the event here with --positive. If "
            "not, the model does not work at this lab, and no update can mend that."
        )
    if not reading.same_time_unit:
        refuse_other_time_unit(model, cohort, risk)
    if fault := next(reversals(cohort, risk, 0.5 if updating else _LEVEL_TO_TEST), None):
        remedy = "If they are, code the outcome as it was for the model."
        findings.append(Finding("reversed_outcome", f"For {name}: {fault}", remedy, urgent=True))
    return findings


def _own_rows(model: SavedModel, cohort: Cohort, intake: Intake, reading: Reading) -> str:
    table, origin = _digest(intake, reading), model.training
    known, counts = origin.fingerprint, (len(cohort), cohort.events.event.sum())
    if known and known.recognises(table, cohort):
        return "was trained on some or all of these rows, which flatter it."
    if not (known and known.sketch) and counts == (origin.rows, origin.events):
        return (
            "was trained on just as many rows and events, so these may be its own training data, "
            "which flatter it."
        )
    updates = (update.fingerprint for update in model.recalibrations)
    if any(update.recognises(table, cohort) for update in updates if update):
        return "was recalibrated on some or all of these rows, which flatter its risks."
    return ""
