"""`labshift.forecast`: what will the next lab see, and what would help?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd

from labshift.commands.forecast.options import ForecastOptions
from labshift.commands.forecast.page import document
from labshift.commands.forecast.result import Forecast, assumed_shift
from labshift.commands.keywords import ForecastKeywords
from labshift.commands.predictors import read_for_models
from labshift.commands.result import Result
from labshift.commands.run import Run
from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.finding import Finding
from labshift.core.options.base import ASSUMED_TAU2
from labshift.core.target import Target
from labshift.engine.seeds import stream
from labshift.engine.workers import Workers
from labshift.evaluation.notes import model_findings
from labshift.evaluation.risks import Procedure
from labshift.evaluation.schemes import chosen_thresholds, held_out
from labshift.evaluation.splits import check_sites, check_trainable
from labshift.evaluation.stress import next_lab
from labshift.evaluation.stress.curve import (
    STRESS_LABS,
    STRESS_METRICS,
    TAU2_GRID,
    Experiment,
    target_table,
)
from labshift.evaluation.stress.next_lab import OF_RISKS, Forecasting
from labshift.evaluation.stress.one_site import ASSUMED_LABS, assumed_draws, assumed_table
from labshift.evaluation.stress.remedies import LOCAL_SAMPLES, remedies
from labshift.evaluation.stress.shifted import Subject
from labshift.intake.checks.quality import check_cohort, data_findings
from labshift.intake.sources import Source
from labshift.metrics.catalogue import METRICS
from labshift.metrics.scoring import sample_of
from labshift.predictors.about import About
from labshift.predictors.compared import Compared, Model


@ForecastOptions.of_function
def forecast(data: Source, **keywords: Unpack[ForecastKeywords]) -> Result:
    """Forecast a model's true performance at a new lab, stress it, and try the remedies.

    Returns:
        The verdict, figures and tables. `forecast` holds each metric's estimate and 95% range,
        `markers` each continuous marker's τ², and `stress` the curve. `targets`, `remedies`,
        `sites`, `contrasts`, `thresholds`, `prevalence` and `net_benefit` are there where they
        apply.

    Examples:
        >>> import labshift
        >>> labs = labshift.example("labs")
        >>> result = labshift.forecast(labs, outcome="disease", site="lab", quiet=True)
        >>> found = result.forecast.set_index(["model", "metric"])["estimate"]
        >>> print(round(found["lasso", "auc"], 2))
        0.85
    """
    options = ForecastOptions.of(keywords)
    with Run("forecast", options, data) as run:
        loaded = read_for_models(data, options)
        options, intake = loaded.options, run.understood(loaded.intakes[0])
        models = loaded.models()
        compared = Compared.of(models, options.threshold)
        intake = run.preparing(intake, compared.recipes)
        run.begin(options.recorded() | compared.recorded())
        result = _analysed(models, intake.cohort, options, run.workers)
        return run.finish(document(result, intake, loaded.table, options))


def _analysed(
    given: Sequence[Model], cohort: Cohort, options: ForecastOptions, workers: Workers
) -> Forecast:
    """Forecast each model's true performance at a lab that is like the cohort's sites."""
    compared, stated = Compared.of(given, options.threshold), options.prevalence
    check_trainable(cohort)
    check_sites(cohort)
    _check_targets(options.target, cohort, compared.lead)
    options = _filled_in(options, cohort)
    # Each site is left out once for the model, and once more for each remedy that is learned.
    fits = options.folds + len(cohort.sites) * (1 if options.skip_remedies else 5)
    others = len(TAU2_GRID) + len(cohort.sites) * len(LOCAL_SAMPLES) * (not options.skip_remedies)
    workers.pace.expect(fits * len(compared.recipes) + others * len(given))
    keep = ("internal",) if options.skip_remedies else ("internal", "external")
    tested = held_out(given, cohort, _procedure(options), workers, keep)
    if stated is None:  # The weights for any censoring depend on the risks.
        lead_risks = tested.models[0].risks[tested.models[0].hardest]
        everyone = sample_of(cohort, np.zeros(len(cohort)), censoring=lead_risks.censoring)
        options = replace(options, prevalence=everyone.prevalence)
    made = {one.name: Subject.of_recipe(one, cohort, tested[one.name]) for one in tested.recipes}
    made |= {one.name: Subject.of_scored(one, tested[one.name]) for one in tested.scored}
    subjects, draws = {name: made[name] for name in tested.about}, {}
    acting = compared.lead.threshold if compared.lead.gives_risks else options.threshold
    parts: dict[str, dict[str, pd.DataFrame]] = {}
    for name, subject in subjects.items():
        draws[name], found = _one_model(subject, options, stated, acting, workers)
        for title, table in found.items():
            parts.setdefault(title, {})[name] = table
    tables = {
        title: pd.concat(each, names=["model", None]).reset_index("model").reset_index(drop=True)
        for title, each in parts.items()
    }
    lead = subjects[compared.lead.name]
    tables["markers"] = lead.markers.table()
    if len(given) > 1:
        tables["contrasts"] = next_lab.contrast_table(tested.models, stated)
    if len(chosen := chosen_thresholds(tested.models)):
        tables["thresholds"] = chosen
    trained, restated = bool(compared.recipes), stated is not None
    findings = (
        *_shift_findings(lead, urgent=len(cohort.sites) == 1, restated=restated),
        *(finding for model in tested.models for finding in model_findings(model)),
        *data_findings(cohort, check_cohort(cohort), trained),
    )
    return Forecast(options, restated, compared, subjects, draws, tables, findings)


def _check_targets(targets: Sequence[Target], cohort: Cohort, lead: About) -> None:
    possible = Forecasting.of(cohort).metrics(len(cohort.sites))
    for target in targets:
        if METRICS[target.metric].needs_risks and not lead.gives_risks:
            raise InputError(f"The target '{target}' needs risks, and '{lead.name}' is a score.")
        if target.metric not in possible:
            needs = "" if target.metric in OF_RISKS else "It needs --time and several sites. "
            raise InputError(
                f"The target '{target}' cannot be forecast from these data. {needs}Choose from "
                f"{', '.join(possible)}."
            )


def _filled_in(options: ForecastOptions, cohort: Cohort) -> ForecastOptions:
    if options.auc_sd is not None and len(cohort.sites) > 1:
        raise InputError(
            "--auc-sd is for data from one site, and these sites show how much the AUC varies. "
            "Leave it out."
        )
    if len(cohort.sites) == 1 and options.tau2 is None:
        options = replace(options, tau2=ASSUMED_TAU2)
    if not sample_of(cohort, np.zeros(len(cohort))).has_both_classes:
        raise InputError(
            "The sites that reach the horizon need rows both with and without the event by then. "
            "Choose another --horizon."
        )
    return options


def _procedure(options: ForecastOptions) -> Procedure:
    return Procedure(options.seed, options.folds, options.threshold)


def _one_model(
    subject: Subject,
    options: ForecastOptions,
    stated: float | None,
    acting: float | Target | None,
    workers: Workers,
) -> tuple[dict[str, Floats], dict[str, pd.DataFrame]]:
    """Its draws and its tables. `stated` is the prevalence that the user gave, if any."""
    prevalence, rows, rng = options.prevalence, subject.rows, stream(options.seed, "stress")
    assert prevalence is not None

    def experiment(labs: int) -> Experiment:
        return Experiment(rows, rows.draw_labs(labs, options.shift_correlation, rng), prevalence)

    risks, cohort = subject.held_out, subject.held_out.cohort
    forecasting = Forecasting.of(cohort)
    possible = forecasting.metrics(len(cohort.sites))
    wanted = [name for name in possible if name in risks.metrics]
    if len(cohort.sites) > 1:
        labs = risks.labs(wanted, stated)
        draws = next_lab.joint_draws(labs, wanted)
        tables = {
            "forecast": next_lab.forecast_table(labs, wanted, prevalence),
            "sites": next_lab.site_table(risks, labs),
            **forecasting.tables(risks, acting),
        }
        if not (options.skip_remedies or risks.is_score):
            tables["remedies"] = remedies(
                subject.recipe, risks, _procedure(options), subject.can_shift, workers
            )
    else:
        assert options.tau2 is not None
        alone = assumed_draws(experiment(ASSUMED_LABS), cohort, options.tau2, options.auc_sd, rng)
        draws = {name: alone[name] for name in wanted}
        tables = {"forecast": assumed_table(draws, prevalence, risks)}
    marked = [value for value in (subject.tau2, assumed_shift(options, cohort)) if value >= 0]
    metrics = dict.fromkeys([*STRESS_METRICS, *(each.metric for each in options.target)])
    stressed = [name for name in metrics if name in forecasting.simulated and name in wanted]
    stress = experiment(STRESS_LABS).curve(marked, stressed, workers)
    tables["stress"] = stress.table().assign(estimated_tau2=subject.tau2)
    draws = {name: draws.get(name, np.nan * draws["auc"]) for name in possible}
    if options.target:
        tables["targets"] = target_table(options.target, draws, stress, subject.harmonised)
    return draws, tables


def _shift_findings(lead: Subject, urgent: bool, restated: bool) -> Iterator[Finding]:
    if not lead.can_shift:
        yield Finding(
            "no_continuous_markers",
            "No marker is continuous, so there is nothing to shift and the stress curve is flat. "
            "That does not show that labs would code these markers alike.",
            urgent=urgent,
        )
    elif lead.harmonised:
        yield Finding(
            "uses_site_markers",
            "Harmonising uses the new lab's markers, though never its outcomes. It removes an "
            "offset, so the stress curve is drawn flat. It removes real differences in prevalence "
            "too, which neither the curve nor a restated prevalence shows.",
            urgent=urgent or restated,
        )
