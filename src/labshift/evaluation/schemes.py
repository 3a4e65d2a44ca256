"""Run the validation schemes for one model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.engine.seeds import stream
from labshift.engine.workers import Workers
from labshift.estimators.folds import assign_folds
from labshift.evaluation.bootstrap import Optimism, optimism
from labshift.evaluation.risks import (
    FitRecord,
    Procedure,
    Risks,
    in_folds,
    one_fit,
    without_each_site,
)
from labshift.evaluation.splits import Split
from labshift.metrics.scoring import sample_of
from labshift.metrics.target import Target
from labshift.metrics.thresholds import rate_reached, threshold_for
from labshift.predictors.predictor import Scored
from labshift.stats.estimate import Estimate
from labshift.training.recipe import Recipe

CUTOFF_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Evaluated:
    """A model's risks under `apparent`, `internal` and `external`, as far as they were run."""

    name: str
    risks: Mapping[str, Risks]
    optimism: Optimism | None = None

    @property
    def fits(self) -> list[tuple[str, FitRecord]]:
        """Every fit, with its scheme."""
        fits = [(scheme, fit) for scheme, risks in self.risks.items() for fit in risks.fits]
        return fits + [("bootstrap", fit) for fit in (self.optimism.fits if self.optimism else ())]

    @property
    def is_score(self) -> bool:
        return self.risks[self.hardest].is_score

    @property
    def hardest(self) -> str:
        """The scheme that comes closest to a new site."""
        return "external" if "external" in self.risks else "internal"

    def reached(self, target: Target) -> Estimate:
        """The true rate at a threshold that all the rows, held out, choose for a target."""
        risks = self.risks.get("internal") or self.risks["external"]
        if not (sample := risks.sample()).has_both_classes:
            return Estimate()
        return rate_reached(target, sample, threshold_for(target, sample), risks.inflation)


def chosen_thresholds(
    models: Iterable[Evaluated], thresholds: Mapping[str, float | Target | None]
) -> pd.DataFrame:
    """For each model whose threshold was chosen for a target, the rate that it truly has."""
    rows = []
    for model in models:
        if isinstance(target := thresholds[model.name], Target):
            estimate, _, lower, upper = model.reached(target)
            rows.append((model.name, target.metric, target.value, estimate, lower, upper))
    return pd.DataFrame(rows, columns=["model", "metric", "target", "estimate", "lower", "upper"])


def run_schemes(
    recipe: Recipe,
    cohort: Cohort,
    developed: int,
    procedure: Procedure,
    resamples: int,
    workers: Workers,
) -> Evaluated:
    """Rows after the first `developed` are a separate cohort, and are then the external test."""
    first, separate = np.arange(developed), np.arange(developed, len(cohort))
    development = cohort.take(first) if len(separate) else cohort
    # With fit's key it has fit's seed, so fit saves the model that is tested here.
    whole = Split("all", first, np.arange(len(cohort)))
    stages = [
        one_fit(recipe, cohort, procedure, whole),
        in_folds(recipe, development, procedure),
    ]
    if not len(separate) and len(cohort.sites) > 1:
        stages.append(without_each_site(recipe, cohort, procedure, workers))
    (fit, risk), *held_out = workers.together(stages, f"{recipe.name}: fitting and testing")
    threshold = np.full(len(cohort), fit.threshold)
    risks = {"apparent": Risks(development, risk[first], threshold[first], (fit,))}
    risks |= zip(("internal", "external"), held_out, strict=False)
    if len(separate):
        risks["external"] = Risks(cohort.take(separate), risk[separate], threshold[separate])
    if not resamples:
        return Evaluated(recipe.name, risks)
    drawn = optimism(recipe, development, procedure, resamples, workers)
    return Evaluated(recipe.name, risks, drawn)


def given_risks(scored: Scored, seed: int) -> Evaluated:
    """A predictor that was made elsewhere, so that every site is external to it."""
    about, cohort = scored.predictor.about, scored.cohort
    if about.threshold is None or isinstance(about.threshold, Target):
        thresholds = _from_other_rows(about.threshold, scored, seed)
    else:
        thresholds = np.full(len(cohort), about.threshold)
    risks = Risks(cohort, scored.values, thresholds, is_score=about.is_score)
    return Evaluated(about.name, {"external": risks})


def _from_other_rows(target: Target | None, scored: Scored, seed: int) -> Floats:
    """Each site's threshold from the others. A lone site's score is cross-validated instead."""
    cohort, everyone = scored.cohort, sample_of(scored.cohort, scored.values)
    part, thresholds, is_score = cohort.site, np.empty(len(cohort)), scored.predictor.about.is_score
    elsewhere = (everyone.take(part != site).has_both_classes for site in cohort.sites)
    if is_score and not all(elsewhere):
        part = assign_folds(everyone.outcome, CUTOFF_FOLDS, stream(seed, "cutoff"), cohort.patient)
    for held in (part == number for number in np.unique(part)):
        if not (known := everyone.take(~held)).has_both_classes:
            raise InputError(
                f"There are too few of each outcome to choose a cut-off for '{scored.name}'. Give "
                "one with --cutoff."
                if is_score
                else f"For '{scored.name}', --threshold '{target}' is chosen for each site from "
                "the other sites, which must hold both outcomes. Give a fixed threshold, such as "
                "0.3."
            )
        thresholds[held] = threshold_for(target, known)
    return thresholds
