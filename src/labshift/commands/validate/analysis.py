"""A whole validation: every scheme for every model, and the tables that explain the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from labshift.commands.predictors import ModelsAndData
from labshift.commands.validate.external import KNOWN_SITES, NEW_SITES, ExternalTest
from labshift.commands.validate.options import ValidateOptions
from labshift.core.cohort import Cohort
from labshift.core.finding import Finding
from labshift.engine.workers import Workers
from labshift.evaluation import notes
from labshift.evaluation.panels.sizes import panel_tables
from labshift.evaluation.results import curves, losses, markers
from labshift.evaluation.results.added_value import added_value
from labshift.evaluation.results.baseline import baseline
from labshift.evaluation.results.contrasts import contrasts
from labshift.evaluation.results.gaps import gap_table
from labshift.evaluation.results.net_benefit import acting_risk
from labshift.evaluation.results.refitting import refitting
from labshift.evaluation.results.risk_groups import risk_groups
from labshift.evaluation.results.subgroups import Grouped, group_summaries, subgroup_tables
from labshift.evaluation.results.summary import family_tables, predictions, summary_tables
from labshift.evaluation.risks import Procedure, Risks
from labshift.evaluation.schemes import Comparison, Evaluated, chosen_thresholds, compare, cutoffs
from labshift.intake.checks.quality import Check, check_cohort, data_findings
from labshift.intake.subgroups import Subgroups
from labshift.metrics.recalibration import Recalibration
from labshift.metrics.scoring import Scoring
from labshift.metrics.thresholds import Thresholds
from labshift.predictors.about import About
from labshift.predictors.compared import Model
from labshift.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Validation:
    """The result of a validation.

    Attributes:
        outcome: Anything that holds the outcome's family and its settings.
        about: Every model by its name, without the clinical-only comparators. The first leads.
        recipes: The models that were trained.
        comparators: Each model's clinical-only comparator, if there are clinical covariates.
        labels: The outcome's labels, if it has any. Of two, the positive one is the last.
        separate: Whether `external` is a separate cohort, not each site left out in turn.
        external: What that test shows, which is less if it was split off at the training sites.
        training_share: With a given prevalence, the training rows' weighted share of cases.
        tables: The tidy tables by name. One with nothing to say is absent.
        by: The column or condition of the subgroups, if any.
        leading: The markers that carry each model, where it has any.
        cox_weighted: For each test or site, whether a Cox model of censoring gave the weights.
            It is empty where summaries of format 1 came, which made no test.
        saved_filled: Whether a saved model met any missing value.
        from_summaries: Whether the sites sent summaries, and no rows.
        summary_methods: What the Methods say of those summaries.
    """

    options: ValidateOptions
    labels: tuple[str, ...]
    tables: Mapping[str, pd.DataFrame]
    findings: tuple[Finding, ...]
    outcome: Any
    about: Mapping[str, About]
    recipes: tuple[Recipe, ...] = ()
    comparators: Mapping[str, str] = field(default_factory=dict)
    separate: bool = True
    external: ExternalTest = NEW_SITES
    training_share: float = np.nan
    by: str = ""
    leading: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    cox_weighted: tuple[bool, ...] = (False,)
    saved_filled: bool = False
    from_summaries: bool = False
    summary_methods: tuple[str, ...] = ()


def validate_models(
    given: Sequence[Model],
    cohort: Cohort,
    options: ValidateOptions,
    workers: Workers,
    external: Cohort | None = None,
    subgroups: Subgroups | None = None,
) -> Validation:
    """Test each model, after training those that are recipes. All are compared with the first."""
    procedure = _procedure(options)
    tested = compare(given, cohort, procedure, workers, external, options.bootstrap)
    whole, first, check = tested.cohort, tested.models[0], check_cohort(tested.cohort)
    tables = _tables(tested, check, options.seed, options.prevalence)
    if Thresholds.offered(whole) and not options.prevalence:
        tables |= risk_groups(tested.models, options.risk_groups or ())
    tables |= panel_tables(tested, procedure, workers)
    if subgroups:
        tables |= _subgroup_tables(tested.models, subgroups, options.prevalence)
    findings = [
        finding
        for model in tested.everything
        for finding in notes.model_findings(model)
        if finding.code != "nothing_selected" or model in tested.models  # No comparator selects.
    ]
    if recipes := tested.recipes:
        tables["selection"], tables["missing"] = markers.selection(tested.models), _missing(check)
        tables["fits"] = notes.fits_table(tested.everything)
        tables["added_value"] = added_value(recipes, cohort, options.seed, workers)
        if len(whole.sites) > 1:
            tables["markers"] = markers.site_differences(whole, recipes[0])
        findings += _harmonising(recipes[0])
    scoring = Scoring.of(whole)
    findings += notes.site_count_findings(first)
    findings += notes.bootstrap_findings(tables["summary"], scoring.metrics[scoring.ranking])
    findings += data_findings(whole, check, trained="fits" in tables)
    shared = external is not None and set(cohort.site_names) & set(external.site_names)
    test = KNOWN_SITES if options.external_where and options.site and shared else NEW_SITES
    findings += test.findings
    scored = (tested[one.name].risks["external"].cohort for one in tested.scored)
    return Validation(
        options=options,
        outcome=whole.outcome,
        about=tested.about,
        recipes=recipes,
        comparators={name: comparator.name for name, comparator in tested.comparators.items()},
        labels=cohort.labels,
        separate=tested.separate,
        external=test,
        training_share=cohort.events.default_threshold(cohort.weight)
        if options.prevalence
        else np.nan,
        tables=with_rows(tables if Thresholds.offered(whole) else _without_cases(tables)),
        findings=tuple(findings),
        by=subgroups.by if subgroups else "",
        cox_weighted=tuple(risks.cox_weighted for risks in first.risks.values()),
        saved_filled=any(np.isnan(rows.markers).any() for rows in scored),
        leading=markers.leading(tested),
    )


def _procedure(options: ValidateOptions) -> Procedure:
    return Procedure(options.seed, options.folds, options.threshold, prevalence=options.prevalence)


def with_horizons(
    first: Validation, later: Sequence[ModelsAndData[ValidateOptions]], workers: Workers
) -> Validation:
    """With the table `horizons`, which is `summary` at each. Some models learn only one horizon."""
    found = {first.options.horizon: first.tables["summary"]}
    for loaded in later:
        cohort, *external = (intake.cohort for intake in loaded.intakes)
        tested = compare(
            loaded.models(), cohort, _procedure(loaded.options), workers, next(iter(external), None)
        )
        found[loaded.options.horizon] = summary_tables(tested.everything, None)["summary"]
    table = pd.concat(found, names=["horizon"]).reset_index(0).reset_index(drop=True)
    return replace(first, tables={**first.tables, "horizons": table}) if later else first


def _tables(
    tested: Comparison, check: Check, seed: int, prevalence: float | None
) -> dict[str, pd.DataFrame]:
    models, everything, first = tested.models, tested.everything, tested.models[0]
    repaired = _repaired(tested, seed, prevalence)
    acting, of_risks = None, {}
    if Thresholds.offered(tested.cohort):
        acting = acting_risk(first.threshold, first.risks[first.hardest], prevalence)
        of_risks = _risk_tables(tested, repaired, acting, seed, prevalence)
    return {
        **summary_tables(everything, prevalence),
        "predictions": predictions(everything),
        "losses": losses.loss_split(models, repaired, prevalence),
        "baseline": baseline(models),
        **of_risks,
        **check.tables,
        **family_tables(models),
        "contrasts": contrasts(tested.pairs, prevalence, acting),
        "cohorts": _cohorts(tested.cohort, check, tested.developed_sites),
    }


def _repaired(tested: Comparison, seed: int, prevalence: float | None) -> dict[str, Risks]:
    """Each model's predictions at new sites after a local offset, where they can take one."""
    if not Recalibration.offered(tested.cohort):
        return {}
    return {
        model.name: losses.after_offset(risks, seed, prevalence, model.threshold)
        if Thresholds.offered(tested.cohort)
        else losses.recalibrated(risks, seed)
        for model in tested.everything
        if (risks := model.risks.get("external")) and not model.is_score
    }


def _risk_tables(
    tested: Comparison,
    repaired: dict[str, Risks],
    acting: float,
    seed: int,
    prevalence: float | None,
) -> dict[str, pd.DataFrame]:
    """Those that need cases, controls and one risk that a threshold can cut."""
    models, of_risks = tested.models, [model for model in tested.everything if not model.is_score]
    return {
        "thresholds": chosen_thresholds(models),
        "gaps": gap_table(models, prevalence),
        **curves.site_curves(models, prevalence),
        "decision_curves": curves.decision_curves(of_risks, repaired, prevalence),
        "net_benefit": curves.site_net_benefits(
            [model for model in models if not model.is_score], acting, prevalence
        ),
        "refitting": refitting(tested, seed, prevalence),
        "cutoffs": cutoffs(models),
    }


def _without_cases(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    unused = {"summary": "events", "subgroups": "events", "fits": "threshold"}
    return tables | {
        name: tables[name].drop(columns=unused[name]) for name in unused.keys() & tables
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
    patients = pd.Series(cohort.patients).groupby(cohort.site).nunique()
    table.insert(3, "patients", np.nan if cohort.inferred else patients)
    incomplete = pd.Series(np.isnan(cohort.markers).any(axis=1))
    return table.assign(incomplete=incomplete.groupby(cohort.site).mean())


def _missing(check: Check) -> pd.DataFrame:
    """The share missing, for each site and marker where there is any."""
    shares = check.missing.to_numpy()
    marker, site = np.nonzero(shares.T)
    names = {"marker": check.missing.columns[marker], "site": check.missing.index[site]}
    return pd.DataFrame({**names, "missing": shares[site, marker]})
