"""A whole validation: every scheme for every model, and the tables that explain the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from labshift.commands.validate import over_time
from labshift.commands.validate.options import ValidateOptions
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.finding import Finding
from labshift.engine.workers import Workers
from labshift.evaluation import design
from labshift.evaluation.censoring import sharing_censoring
from labshift.evaluation.notes import model_findings
from labshift.evaluation.results import curves, losses, markers, notes
from labshift.evaluation.results.added_value import added_value
from labshift.evaluation.results.contrasts import contrasts
from labshift.evaluation.results.gaps import gap_table
from labshift.evaluation.results.leading import leading_markers
from labshift.evaluation.results.net_benefit import acting_risk
from labshift.evaluation.results.refitting import Gains, refitting_gains, refitting_table
from labshift.evaluation.results.subgroups import Grouped, group_summaries, subgroup_tables
from labshift.evaluation.results.summary import predictions, summary_tables
from labshift.evaluation.risks import Procedure
from labshift.evaluation.schemes import Evaluated, chosen_thresholds, given_risks, run_schemes
from labshift.intake.checks.cautions import data_findings
from labshift.intake.outline import Check, check_cohort
from labshift.intake.subgroups import Subgroups
from labshift.metrics.target import Target
from labshift.metrics.thresholds import threshold_for
from labshift.outcomes.survival.metrics.site_follow_up import SiteFollowUp
from labshift.predictors.predictor import Existing, Scored
from labshift.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Validation:
    """The result of a validation.

    Attributes:
        recipes: The models that were trained.
        models: The models' names, without the clinical-only comparators.
        comparators: Each model's clinical-only comparator, if there are clinical covariates.
        labels: The outcome's negative and positive label.
        separate: Whether `external` is a separate cohort, not each site left out in turn.
        tables: The tidy tables by name. One with nothing to say is absent.
        follow_up: That of every site, with a time-to-event outcome.
        existing: The models that were made elsewhere, by name.
        by: The column or condition of the subgroups, if any.
        leading: The markers that carry each model, where it has any.
        cox_weighted: For each test or site, whether a Cox model of censoring gave the weights.
            It is empty where summaries of format 1 came, which made no test.
        saved_filled: Whether a saved model met any missing value.
        from_summaries: Whether the sites sent summaries, and no rows.
        summary_methods: What the Methods say of those summaries.
    """

    options: ValidateOptions
    recipes: tuple[Recipe, ...]
    models: tuple[str, ...]
    comparators: Mapping[str, str]
    labels: tuple[str, str]
    separate: bool
    tables: Mapping[str, pd.DataFrame]
    findings: tuple[Finding, ...]
    follow_up: SiteFollowUp | None
    existing: Mapping[str, Existing] = field(default_factory=dict)
    by: str = ""
    leading: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    cox_weighted: tuple[bool, ...] = (False,)
    saved_filled: bool = False
    from_summaries: bool = False
    summary_methods: tuple[str, ...] = ()


def validate_models(
    given: Sequence[Recipe | Scored],
    cohort: Cohort,
    options: ValidateOptions,
    workers: Workers,
    external: Cohort | None = None,
    subgroups: Subgroups | None = None,
) -> Validation:
    """Test each model, after training those that are recipes. All are compared with the first."""
    if external is not None and cohort.site_names == ("all",):
        cohort = replace(cohort, site_names=("development",))
    whole = cohort if external is None else design.joined(cohort, external)
    tested = whole if external is None else whole.take(np.arange(len(cohort), len(whole)))
    recipes = [model for model in given if isinstance(model, Recipe)]
    existing = {model.name: model.among(tested) for model in given if isinstance(model, Scored)}
    if recipes:
        design.check_trainable(cohort)
    design.check_sites(whole)
    procedure = Procedure(
        options.seed, options.folds, options.threshold, prevalence=options.prevalence
    )

    def evaluated(recipe: Recipe, rows: Cohort) -> Evaluated:
        return run_schemes(recipe, rows, len(cohort), procedure, options.bootstrap, workers)

    fits = 1 + options.folds + options.bootstrap + len(whole.sites) * (external is None)
    workers.pace.expect(fits * len(recipes))
    made = {name: given_risks(scored, options.seed) for name, scored in existing.items()}
    trained = [evaluated(recipe, whole) for recipe in recipes]
    _refuse_total_failure(trained)
    plain = {
        recipe.name: evaluated(recipe.clinical_only(), whole.select(recipe.clinical))
        for recipe in recipes
        if recipe.clinical
    }
    weighted = sharing_censoring([*made.values(), *trained, *plain.values()])
    by_name = {model.name: model for model in weighted}
    models = [by_name[model.name] for model in given]
    comparators = {name: by_name[comparator.name] for name, comparator in plain.items()}
    pairs = [(model, models[0]) for model in models[1:]]
    pairs += [(by_name[name], comparator) for name, comparator in comparators.items()]
    everything, check = [*models, *comparators.values()], check_cohort(whole)
    abouts = {name: scored.predictor.about for name, scored in existing.items()}
    first = models[0]
    given_risk = abouts[first.name].threshold if first.name in abouts else options.threshold
    acting = acting_risk(given_risk, first.risks[first.hardest], options.prevalence)
    tables = _common_tables(models, everything, abouts, options, check) | {
        "net_benefit": curves.site_net_benefits(
            [model for model in models if not model.is_score], acting, options.prevalence
        ),
        "contrasts": contrasts(pairs, options.prevalence, acting),
        "cohorts": _cohorts(whole, check, len(cohort.site_names) if recipes else 0),
        **_existing_tables(existing, by_name, options),
        **(_subgroup_tables(models, subgroups, options.prevalence) if subgroups else {}),
    }
    if recipes:
        tables["selection"], tables["missing"] = markers.selection(trained), _missing(check)
        tables["fits"] = notes.fits_table(everything)
        tables["added_value"] = added_value(recipes, cohort, options.seed, workers)
    if recipes and len(whole.sites) > 1:
        tables["markers"] = markers.site_differences(whole, recipes[0])
    findings = (
        *(finding for model in everything for finding in model_findings(model)),
        *(_harmonising(recipes[0]) if recipes else ()),
        *notes.site_count_findings(models[0]),
        *notes.bootstrap_findings(tables["summary"]),
        *data_findings(whole, check, trained=bool(recipes)),
    )
    return Validation(
        options=options,
        recipes=tuple(recipes),
        models=tuple(model.name for model in models),
        comparators={name: comparator.name for name, comparator in comparators.items()},
        labels=cohort.labels,
        separate=external is not None or not recipes,
        tables=with_rows(tables),
        findings=findings,
        follow_up=check.follow_up,
        existing=abouts,
        by=subgroups.by if subgroups else "",
        cox_weighted=tuple(risks.cox_weighted for risks in first.risks.values()),
        saved_filled=any(np.isnan(one.cohort.markers).any() for one in existing.values()),
        leading={
            model.name: leading_markers(model.risks.get("internal") or model.risks["external"])
            for model in models
            if model.name not in existing or existing[model.name].predictor.model
        },
    )


def _common_tables(
    models: Sequence[Evaluated],
    everything: Sequence[Evaluated],
    existing: Mapping[str, Existing],
    options: ValidateOptions,
    check: Check,
) -> dict[str, pd.DataFrame]:
    def threshold(name: str) -> float | Target | None:
        return existing[name].threshold if name in existing else options.threshold

    of_risks = [model for model in everything if not model.is_score]
    repaired = {
        model.name: losses.after_offset(
            model.risks["external"], options.seed, options.prevalence, threshold(model.name)
        )
        for model in of_risks
        if "external" in model.risks
    }
    tables = {
        **summary_tables(everything, options.prevalence),
        "predictions": predictions(everything),
        "losses": losses.loss_split(models, repaired, options.prevalence),
        "thresholds": chosen_thresholds(models, {m.name: threshold(m.name) for m in models}),
        "gaps": gap_table(models, options.prevalence),
        **curves.site_curves(models, options.prevalence),
        "decision_curves": curves.decision_curves(of_risks, repaired, options.prevalence),
    }
    if check.follow_up:
        tables |= check.follow_up.tables | over_time.tables(models)
    return tables


def _existing_tables(
    existing: Mapping[str, Scored], made: Mapping[str, Evaluated], options: ValidateOptions
) -> dict[str, pd.DataFrame]:
    """What a refit of each model would gain, and each score's cut-off."""
    gains: dict[tuple[str, str], list[Gains]] = {}
    cutoffs = []
    for name, scored in existing.items():
        risks, cutoff = made[name].risks["external"], scored.predictor.about.threshold
        if not risks.is_score:
            columns = scored.predictor.design(scored.cohort)
            found = refitting_gains(risks, columns, options.seed, options.prevalence)
            gains |= {(name, source): sites for source, sites in found.items()}
            continue
        if cutoff is None or isinstance(cutoff, Target):
            cutoff = threshold_for(cutoff, risks.sample())
        cutoffs.append((name, cutoff, risks.threshold.min(), risks.threshold.max()))
    return {
        "refitting": refitting_table(gains),
        "cutoffs": pd.DataFrame(cutoffs, columns=["model", "cutoff", "lowest", "highest"]),
    }


def _subgroup_tables(
    models: Sequence[Evaluated], subgroups: Subgroups, prevalence: float | None
) -> dict[str, pd.DataFrame]:
    grouped = []
    for model in models:
        risks = model.risks[model.hardest]
        if sites := group_summaries(risks, subgroups.codes, subgroups.names, prevalence):
            about = model.name, model.hardest, risks.metrics
            grouped.append(Grouped(*about, sites, risks.correlation))
    return subgroup_tables(grouped, subgroups.names) if grouped else {}


def with_rows(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    return {name: table for name, table in tables.items() if len(table)}


def _refuse_total_failure(models: Sequence[Evaluated]) -> None:
    internal = [model.risks["internal"] for model in models]
    if internal and not any(len(risks.scored) for risks in internal):
        raise InputError(
            f"No model could be fitted. For {models[0].name}: {internal[0].fits[0].failure}."
        )


def _harmonising(recipe: Recipe) -> list[Finding]:
    if not recipe.uses_site_markers:
        return []
    explanation = (
        f"--harmonise {recipe.harmonise} uses the held-out site's markers, though never its "
        "outcomes, so a patient's risk depends on who else was measured there."
    )
    remedy = "It also removes real differences in prevalence: compare with a run without it."
    return [Finding("uses_site_markers", explanation, remedy)]


def _cohorts(cohort: Cohort, check: Check, developed_sites: int) -> pd.DataFrame:
    table = check.sites.copy()
    table.insert(1, "role", np.where(table.index < developed_sites, "development", "external"))
    patients = pd.Series(design.patients(cohort)).groupby(cohort.site).nunique()
    table.insert(3, "patients", np.nan if cohort.inferred else patients)
    incomplete = pd.Series(np.isnan(cohort.markers).any(axis=1))
    return table.assign(incomplete=incomplete.groupby(cohort.site).mean())


def _missing(check: Check) -> pd.DataFrame:
    """The share missing, for each site and marker where there is any."""
    shares = check.missing.to_numpy()
    marker, site = np.nonzero(shares.T)
    names = {"marker": check.missing.columns[marker], "site": check.missing.index[site]}
    return pd.DataFrame({**names, "missing": shares[site, marker]})
