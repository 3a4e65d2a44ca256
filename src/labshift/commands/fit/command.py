"""`labshift.fit`: a model that can travel to a new lab."""

from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
from threadpoolctl import threadpool_limits

from labshift.commands.doubts import remembering
from labshift.commands.fit import analysis, page
from labshift.commands.fit.options import FitOptions
from labshift.commands.keywords import FitKeywords
from labshift.commands.run import Run
from labshift.commands.saved import ModelResult
from labshift.core.errors import InputError
from labshift.core.outcome import Outcome
from labshift.core.reading import Reading
from labshift.evaluation.risks import Procedure
from labshift.intake.read import Intake, read_cohort
from labshift.intake.sources import Source
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.predictors.applicability.outcomes import followed
from labshift.predictors.baseline_hazard import BaselineHazard
from labshift.predictors.export import check_exportable
from labshift.predictors.saved_model import Origin, OutcomeLabels
from labshift.preprocessing.terms.asked import named_markers
from labshift.training.choosing import recipes
from labshift.training.regression.tables import usual_imputations


@FitOptions.of_function
def fit(data: Source, **keywords: Unpack[FitKeywords]) -> ModelResult:
    """Fit one model to every row, with its preprocessing, ready to be saved as JSON."""
    options = FitOptions.of(keywords)
    with Run("fit", options, data) as run:
        intake = run.understood(read_cohort(data, options, keep=named_markers(options)))
        recipe, *others = recipes(options.model, options, intake.cohort)
        if others:
            raise InputError("fit saves one model. Compare several with labshift validate.")
        check_exportable(recipe)
        if options.imputations is None:
            recipe = replace(recipe, imputations=usual_imputations(recipe, intake.cohort))
        intake = run.preparing(intake, [recipe])
        run.begin(options.recorded() | {"model": recipe})
        procedure = Procedure(run.seed, threshold=options.threshold, keep_models=True)
        about = *_origin(intake, options), _timeline(intake.cohort.outcome, options)
        with threadpool_limits(1):  # More would change the last digits with the machine's cores.
            made = analysis.fit(
                recipe, intake.cohort, procedure, options.prevalence, *about, run.workers
            )
        made = replace(made, model=remembering(made.model, intake, options))
        document = page.document(made, options, intake, recipe.clinical)
        return run.finish_as(partial(ModelResult, model=made.model), document)


def _timeline(outcome: Outcome, reading: Reading) -> BaselineHazard | None:
    if not isinstance(outcome, TimeToEvent):
        return None
    events, competing = (
        None if typed is None else np.asarray(typed).astype(str).tolist()
        for typed in (reading.positive, reading.competing)
    )
    return BaselineHazard(
        column=str(reading.time),
        horizon=outcome.horizon,
        followed=float(f"{followed(outcome):.1g}"),
        events=events,
        competing=competing,
    )


def _origin(intake: Intake, reading: Reading) -> tuple[OutcomeLabels, Origin]:
    cohort = intake.cohort
    negative, positive = cohort.labels
    origin = Origin(
        rows=len(cohort),
        events=int(cohort.events.event.sum()),
        sites=len(cohort.sites),
        site_column=None if reading.site is None else str(reading.site),
        missing=intake.published.missing,
        detection_limits=reading.detection_limits,
    )
    return OutcomeLabels(column=str(reading.outcome), negative=negative, positive=positive), origin
