"""One model made ready for a forecast, whether it is trained here or was made elsewhere."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from labshift.commands.forecast.existing import ShiftedScore, harmonises, part_shifts, score_tau2
from labshift.commands.forecast.markers import MarkerShifts
from labshift.commands.forecast.options import ForecastOptions
from labshift.commands.forecast.shifted import ShiftedRows
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.engine.workers import Workers
from labshift.evaluation.censoring import sharing_censoring
from labshift.evaluation.risks import Procedure, Risks, cross_validated, leave_one_site_out
from labshift.evaluation.schemes import Evaluated, given_risks
from labshift.predictors.predictor import Scored
from labshift.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Subject:
    """`tau2` is that of the markers that it leans on, and NaN with one site."""

    tested: Evaluated
    markers: MarkerShifts
    rows: ShiftedRows
    tau2: float
    harmonised: bool
    recipe: Recipe | None = None


def procedure_of(options: ForecastOptions) -> Procedure:
    return Procedure(options.seed, options.folds, options.threshold)


def subjects(
    models: Sequence[Recipe | Scored], cohort: Cohort, options: ForecastOptions, workers: Workers
) -> list[Subject]:
    tested = sharing_censoring([_tested(model, cohort, options, workers) for model in models])
    return [_subject(model, cohort, each) for model, each in zip(models, tested, strict=True)]


def _tested(
    model: Recipe | Scored, cohort: Cohort, options: ForecastOptions, workers: Workers
) -> Evaluated:
    if isinstance(model, Scored):
        return given_risks(model, options.seed)
    procedure = procedure_of(options)
    keeping = replace(procedure, keep_models=True)
    risks = {"internal": _usable(cross_validated(model, cohort, keeping, workers), model)}
    if len(cohort.sites) > 1:
        kept = procedure if options.skip_remedies else keeping
        risks["external"] = _usable(leave_one_site_out(model, cohort, kept, workers), model)
    return Evaluated(model.name, risks)


def _subject(model: Recipe | Scored, cohort: Cohort, tested: Evaluated) -> Subject:
    if isinstance(model, Scored):
        parts = part_shifts(model)
        shifted = ShiftedScore(model, tested.risks["external"], parts)
        return Subject(tested, parts, shifted, score_tau2(parts), harmonises(model))
    markers = MarkerShifts.of(cohort, model)
    tau2 = markers.tau2(tested.risks["external"]) if len(cohort.sites) > 1 else math.nan
    rows = ShiftedRows(tested.risks["internal"], markers)
    return Subject(tested, markers, rows, tau2, model.uses_site_markers, model)


def _usable(risks: Risks, recipe: Recipe) -> Risks:
    if risks.sample().has_both_classes:
        return risks
    reason = next((fit.failure for fit in risks.fits if fit.failure), "no row is a known control")
    remedy = "Leave out --site to forecast from an assumed --tau2, or choose another model."
    raise InputError(
        f"Too few fits of {recipe.name} worked to forecast from: {reason}. "
        + (remedy if risks.fits[0].split.site is not None else "Choose another model.")
    )
