"""Score the validation schemes: what `validate` would have reported, against the truth."""

import math
from collections.abc import Mapping

import numpy as np

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.engine.workers import Workers
from labshift.evaluation.bootstrap import optimism
from labshift.evaluation.risks import Procedure, cross_validated, leave_one_site_out
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import estimate_of
from labshift.pooling.pooled import Pooled
from labshift.simulation.fitted import Scorable
from labshift.simulation.kind import Evaluation
from labshift.training.recipe import Recipe

SCHEMES = {
    "apparent": "on the training rows",
    "internal": "by 10-fold cross-validation over all rows",
    "internal_within": "by 10-fold cross-validation, within each lab and pooled",
    "bootstrap": "on the training rows, less the optimism found by the bootstrap",
    "external": "by leaving out each lab, and pooled",
}
POOLED = ("internal_within", "external")

MEASURES = {
    "reported": "the value that the scheme reported",
    "bias": "the reported value less the truth at new labs",
    "rmse": "the root mean square error of the reported value",
    "coverage": "how often the 95% confidence interval held the truth",
    "pi_coverage": "how often the 95% prediction interval held the value at one new lab",
}


def scheme_metric(scheme: str, metric: str, measure: str) -> str:
    return f"{scheme}_{metric}_{measure}"


def measures_of(scheme: str) -> list[str]:
    return [name for name in MEASURES if name != "pi_coverage" or scheme in POOLED]


def reported(
    recipe: Recipe, cohort: Cohort, fitted: Scorable, evaluation: Evaluation, seed: int
) -> dict[tuple[str, str], Pooled]:
    """Each scheme's estimates, by scheme and metric, from the code that validates real data."""
    assert fitted.trained is not None
    wanted, metrics = set(evaluation.schemes), fitted.scorable(evaluation.metrics)
    procedure = Procedure(seed, threshold=evaluation.threshold)
    found: dict[str, Mapping[str, Pooled]] = {}
    if wanted & {"apparent", "bootstrap"}:
        risk = fitted.trained.risk(cohort, same_sites=True)
        sample = Sample(cohort.events.event, risk, evaluation.threshold)
        apparent = {name: estimate_of(name, sample) for name in metrics}
        found["apparent"] = {name: Pooled.of_one(estimate) for name, estimate in apparent.items()}
        if "bootstrap" in wanted:
            drawn = optimism(recipe, cohort, procedure, evaluation.resamples, Workers())
            found["bootstrap"] = {
                name: Pooled.of_one(drawn.corrected(name, apparent[name])) for name in metrics
            }
    if wanted & {"internal", "internal_within"}:
        risks = cross_validated(recipe, cohort, procedure)
        found["internal"] = {name: Pooled.of_one(e) for name, e in risks.all_rows(metrics).items()}
        if "internal_within" in wanted:
            found["internal_within"] = risks.pooled(metrics)
    if "external" in wanted and len(cohort.sites) > 1:
        found["external"] = leave_one_site_out(recipe, cohort, procedure).pooled(metrics)
    return {(scheme, name): value for scheme in found for name, value in found[scheme].items()}


def judged(
    reports: Mapping[tuple[str, str], Pooled],
    truth: Mapping[str, float],
    by_lab: Mapping[str, Floats],
) -> dict[str, float]:
    values: dict[str, float] = {}
    for (scheme, metric), report in reports.items():
        error = report.estimate - truth[metric]
        measures = {
            "reported": report.estimate,
            "bias": error,
            "squared_error": error**2,
            "coverage": _share_within(np.array([truth[metric]]), report.lower, report.upper),
            "pi_coverage": _share_within(by_lab[metric], report.pi_lower, report.pi_upper),
        }
        values |= {scheme_metric(scheme, metric, name): value for name, value in measures.items()}
    return values


def _share_within(values: Floats, lower: float, upper: float) -> float:
    values = values[np.isfinite(values)]
    if math.isnan(lower) or math.isnan(upper) or not len(values):
        return math.nan
    return float(((lower <= values) & (values <= upper)).mean())
