"""A whole forecast: the markers, and for each model the next lab, the stress and the remedies."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labshift.commands.forecast import notes
from labshift.commands.forecast.bridging import with_bridge_samples
from labshift.commands.forecast.markers import MarkerShifts
from labshift.commands.forecast.next_lab import OF_CLASSES, forecast_metrics, joint_draws
from labshift.commands.forecast.one_site import ASSUMED_LABS, TWO_LABS, OneSite
from labshift.commands.forecast.options import ForecastOptions
from labshift.commands.forecast.remedies import LOCAL_SAMPLES, remedies
from labshift.commands.forecast.stress import (
    STRESS_LABS,
    STRESS_METRICS,
    TAU2_GRID,
    Experiment,
    Stress,
)
from labshift.commands.forecast.subject import Subject, procedure_of, subjects
from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.finding import Finding
from labshift.core.options import ASSUMED_TAU2
from labshift.engine.seeds import stream
from labshift.engine.workers import Workers
from labshift.evaluation import design
from labshift.evaluation.results.net_benefit import acting_risk, net_benefits
from labshift.evaluation.risks import (
    Risks,
    paired_sites,
)
from labshift.evaluation.schemes import Evaluated, chosen_thresholds
from labshift.metrics.catalogue import METRICS
from labshift.metrics.target import Target
from labshift.outcomes.survival.metrics.sample import sample_of
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.pooling.classical import classical
from labshift.pooling.evidence import PROBIT
from labshift.pooling.labs import Labs
from labshift.pooling.paired import paired_difference, paired_metrics
from labshift.predictors.predictor import Existing, Scored
from labshift.reporting.pooling import LEADING
from labshift.training.recipe import Recipe

OTHER_PREVALENCES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9)

_OF_A_CONTRAST = ("estimate", "lower", "upper", "pi_lower", "pi_upper", "sites")
_MOVED_BY_PREVALENCE = ("accuracy", "ppv", "npv", "calibration_intercept")


@dataclass(frozen=True, eq=False)
class Forecast:
    """The result of a forecast.

    Attributes:
        options: With the prevalence filled in, and for one site the assumed τ².
        prevalence_given: Whether the user gave the prevalence.
        recipes: The models that were trained, and `existing` the others.
        tested: Each model's held-out risks.
        harmonised: Whether the first model removes a lab's offsets.
        markers: The variance between labs of the first model's markers.
        tau2: For each model, the τ² of the markers that it leans on; NaN with one site.
        draws: For each model and metric, the true values at equally likely new labs.
        tables: The tidy tables by name.
    """

    options: ForecastOptions
    prevalence_given: bool
    recipes: tuple[Recipe, ...]
    existing: Mapping[str, Existing]
    tested: tuple[Evaluated, ...]
    harmonised: bool
    markers: MarkerShifts
    tau2: Mapping[str, float]
    draws: Mapping[str, Mapping[str, Floats]]
    tables: Mapping[str, pd.DataFrame]
    findings: tuple[Finding, ...]

    @property
    def sites(self) -> int:
        return len(self.markers.cohort.sites)


@dataclass(frozen=True, eq=False)
class _OneModel:
    subject: Subject
    draws: dict[str, Floats]
    tables: dict[str, pd.DataFrame]


def forecast(
    given: Sequence[Recipe | Scored], cohort: Cohort, options: ForecastOptions, workers: Workers
) -> Forecast:
    """Forecast each model's true performance at a lab that is like the cohort's sites."""
    design.check_trainable(cohort)
    design.check_sites(cohort)
    _check_targets(options.target, cohort, given[0])
    if options.auc_sd is not None and len(cohort.sites) > 1:
        raise InputError(
            "--auc-sd is for data from one site, and these sites show how much the AUC varies. "
            "Leave it out."
        )
    stated = options.prevalence is not None
    if not stated:
        options = replace(options, prevalence=_usual_risk(cohort))
    if len(cohort.sites) == 1 and options.tau2 is None:
        options = replace(options, tau2=ASSUMED_TAU2)
    existing = {one.name: one.predictor.about for one in given if isinstance(one, Scored)}
    lead = existing.get(given[0].name)
    acting = lead.threshold if lead and not lead.is_score else options.threshold
    # Each site is left out once for the model, and once more for each remedy that is learned.
    fits = options.folds + len(cohort.sites) * (1 if options.skip_remedies else 5)
    others = len(TAU2_GRID) + len(cohort.sites) * len(LOCAL_SAMPLES) * (not options.skip_remedies)
    workers.pace.expect(fits * (len(given) - len(existing)) + others * len(given))
    models = {
        subject.tested.name: _one_model(subject, options, stated, acting, workers)
        for subject in subjects(given, cohort, options, workers)
    }
    tables = {
        table: pd.concat(
            {name: model.tables[table] for name, model in models.items() if table in model.tables},
            names=["model", None],
        )
        .reset_index("model")
        .reset_index(drop=True)
        for table in dict.fromkeys(table for model in models.values() for table in model.tables)
    }
    first, tested = models[given[0].name].subject, [one.subject.tested for one in models.values()]
    tables["markers"] = first.markers.table()
    if len(tested) > 1:
        tables["contrasts"] = _contrasts(tested, options.prevalence if stated else None)
    thresholds = {name: about.threshold for name, about in existing.items()}
    chosen = chosen_thresholds(tested, dict.fromkeys(models, options.threshold) | thresholds)
    if len(chosen):
        tables["thresholds"] = chosen
    recipes = tuple(one for one in given if isinstance(one, Recipe))
    return Forecast(
        options=options,
        prevalence_given=stated,
        recipes=recipes,
        existing=existing,
        tested=tuple(tested),
        harmonised=first.harmonised,
        markers=first.markers,
        tau2={name: model.subject.tau2 for name, model in models.items()},
        draws={name: model.draws for name, model in models.items()},
        tables=tables,
        findings=tuple(notes.findings(cohort, first, tested, stated, bool(recipes))),
    )


def _contrasts(tested: Sequence[Evaluated], prevalence: float | None) -> pd.DataFrame:
    """Each model less the first, on the same patients."""
    rows = []
    for model in tested[1:]:
        both = [each.risks[each.hardest] for each in (model, tested[0])]
        sites, widening = paired_sites(*both), max(risks.gap_widening for risks in both)
        for metric in paired_metrics(both[0].sample().timed):
            if all(metric in risks.metrics for risks in both):
                gap = paired_difference(metric, sites, prevalence).stretched(widening)
                named = {"model": model.name, "reference": tested[0].name, "metric": metric}
                rows.append(named | {key: getattr(gap, key) for key in _OF_A_CONTRAST})
    return pd.DataFrame(rows)


def _metrics(cohort: Cohort) -> tuple[str, ...]:
    return forecast_metrics(isinstance(cohort.outcome, TimeToEvent), len(cohort.sites))


def _check_targets(targets: Sequence[Target], cohort: Cohort, lead: Recipe | Scored) -> None:
    is_score = isinstance(lead, Scored) and lead.predictor.about.is_score
    for target in targets:
        if is_score and METRICS[target.metric].needs_risks:
            raise InputError(f"The target '{target}' needs risks, and '{lead.name}' is a score.")
        if target.metric not in _metrics(cohort):
            raise InputError(
                f"The target '{target}' cannot be forecast from these data. "
                + (
                    "It needs --time and several sites. "
                    if target.metric in ("uno_c", "oe_ratio", "brier")
                    else ""
                )
                + f"Choose from {', '.join(_metrics(cohort))}."
            )


def _usual_risk(cohort: Cohort) -> float:
    everyone = sample_of(cohort, np.zeros(len(cohort)))
    if not everyone.has_both_classes:
        raise InputError(
            "The sites that reach the horizon need rows both with and without the event by then. "
            "Choose another --horizon."
        )
    return everyone.prevalence


def assumed_shift(options: ForecastOptions, cohort: Cohort) -> float:
    """Where the assumed τ² lies on the stress curve, whose shifts are from the user's own rows."""
    if options.tau2 is None:
        return math.nan
    return options.tau2 * (TWO_LABS if len(cohort.sites) == 1 else 1)


def _one_model(
    subject: Subject,
    options: ForecastOptions,
    prevalence_given: bool,
    acting: float | Target | None,
    workers: Workers,
) -> _OneModel:
    prevalence, rows, rng = options.prevalence, subject.rows, stream(options.seed, "stress")
    assert prevalence is not None

    def experiment(labs: int) -> Experiment:
        return Experiment(rows, rows.draw_labs(labs, options.shift_correlation, rng), prevalence)

    risks = subject.tested.risks[subject.tested.hardest]
    cohort, suited, timed = risks.cohort, risks.metrics, risks.sample().timed
    wanted = [name for name in _metrics(cohort) if name in suited]
    if len(cohort.sites) > 1:
        labs = risks.labs(wanted, prevalence if prevalence_given else None)
        draws = joint_draws(labs, wanted)
        tables = {
            "forecast": _from_sites(labs, wanted, prevalence).assign(
                method=[labs.pooled(name).method for name in wanted],
                prior_share=[labs.prior_share(name) for name in wanted],
                i2=[classical(METRICS[name], labs.sites).i2 for name in wanted],
                inflation=labs.overlap.mean_inflation,
            ),
            "sites": _sites(risks, labs),
        }
        if not timed:
            moved = [name for name in _MOVED_BY_PREVALENCE if name in suited]
            tables["prevalence"] = pd.concat(
                _from_sites(risks.labs(moved, other), moved, other) for other in OTHER_PREVALENCES
            )
        elif not risks.is_score:
            tables["net_benefit"] = net_benefits(risks, acting_risk(acting, risks))
        if not (options.skip_remedies or risks.is_score):
            can_shift = bool(subject.markers.continuous.any())
            tables["remedies"] = remedies(
                subject.recipe, risks, procedure_of(options), can_shift, workers
            )
    else:
        assert options.tau2 is not None
        alone = OneSite.of(experiment(ASSUMED_LABS), cohort, options.tau2, options.auc_sd, rng)
        draws = {name: alone.draws[name] for name in wanted}
        tables = {"forecast": _from_one_site(alone, wanted, risks)}
    marked = [value for value in (subject.tau2, assumed_shift(options, cohort)) if value >= 0]
    metrics = dict.fromkeys([*STRESS_METRICS, *(each.metric for each in options.target)])
    stressed = [name for name in metrics if name in OF_CLASSES or (name in suited and not timed)]
    stress = experiment(STRESS_LABS).curve(marked, stressed, workers)
    tables["stress"] = stress.table().assign(estimated_tau2=subject.tau2)
    draws = {name: draws.get(name, np.nan * draws["auc"]) for name in _metrics(cohort)}
    if options.target:
        met = _targets(options.target, draws, stress)
        tables["targets"] = with_bridge_samples(met, subject.harmonised)
    return _OneModel(subject, draws, tables)


def _from_one_site(site: OneSite, metrics: Sequence[str], risks: Risks) -> pd.DataFrame:
    """The assumptions' share of a range is what sampling error leaves of its width."""
    rows = [
        (name, value, *pd.Series(site.draws[name]).quantile([0.025, 0.975]), site.prevalence)
        for name, value in site.expected().items()
        if name in metrics
    ]
    table = pd.DataFrame(rows, columns=["metric", "estimate", "lower", "upper", "prevalence"])
    ranges, shares = table.set_index("metric")[["lower", "upper"]], {}
    for name, seen in risks.all_rows(LEADING).items():
        sampled, whole = np.ptp(PROBIT.to(np.array([seen[2:], ranges.loc[name]])), axis=1)
        shares[name] = max(1 - sampled / whole, 0.0) if whole else 0.0
    return table.assign(prior_share=table["metric"].map(shares))


def _from_sites(labs: Labs, metrics: Sequence[str], prevalence: float) -> pd.DataFrame:
    """The mean over labs and the next lab's range, just as `validate` gives them."""
    pooled = {name: labs.pooled(name) for name in metrics}
    rows = [(name, p.estimate, p.pi_lower, p.pi_upper, prevalence) for name, p in pooled.items()]
    return pd.DataFrame(rows, columns=["metric", "estimate", "lower", "upper", "prevalence"])


def _sites(external: Risks, labs: Labs) -> pd.DataFrame:
    names = external.cohort.site_names
    rows = [
        (names[code], site.rows, site.events, metric, found.estimate, found.lower, found.upper)
        for code, site in zip(external.by_site(), labs.sites, strict=True)
        for metric, found in site.estimates.items()
    ]
    return pd.DataFrame(
        rows, columns=["site", "n", "events", "metric", "estimate", "lower", "upper"]
    )


def _targets(
    targets: Sequence[Target], draws: Mapping[str, Floats], stress: Stress
) -> pd.DataFrame:
    """Each target alone and, last, all of them together."""
    groups = [[target] for target in targets] + [list(targets)] * (len(targets) > 1)
    rows = []
    for group in groups:
        met = np.all([target.met(draws[target.metric]) for target in group], axis=0)
        known = all(np.isfinite(draws[target.metric]).any() for target in group)
        probability = met.mean() if known else math.nan
        stressed = all(target.metric in stress.values for target in group)
        limits = stress.limits(group) if stressed else (math.nan, math.nan)
        rows.append((",".join(map(str, group)), probability, *limits))
    return pd.DataFrame(rows, columns=["target", "probability", "tau2_average", "tau2_most_labs"])
