"""A methods paragraph for a paper, written from the run's own settings."""

from collections.abc import Iterator

from labshift.commands.validate import gaps_page, refitting_page, subgroups_page
from labshift.commands.validate.view import View
from labshift.estimators.cox import HazardModel
from labshift.evaluation.results.losses import OFFSET_FOLDS
from labshift.evaluation.risks import THRESHOLD_FOLDS
from labshift.evaluation.tuning import SHARED
from labshift.intake.checks.quality import controls_of
from labshift.metrics.summary import LARGE_CLASS
from labshift.metrics.target import Target
from labshift.outcomes.survival.follow_up_page import (
    BY_CAUSE,
    estimator,
    hazard_methods,
    short_site_methods,
    timed_methods,
)
from labshift.reporting import added_value
from labshift.reporting.pooling import pooling_methods, widening_methods
from labshift.reporting.thresholds import REACHED_METHOD
from labshift.training.recipe import describe_preparation
from labshift.training.registry import is_tuned


def methods(view: View) -> list[str]:
    """Paragraphs on the models, the validation, and the statistics."""
    paragraphs = (
        [*(_models(view) if view.validation.recipes else ()), *_given(view)],
        [*_schemes(view), *_threshold(view), *refitting_page.methods(view)],
        [*_metrics(view), *_pooling(view)],
        [
            *gaps_page.methods(view),
            *_markers(view),
            *subgroups_page.methods(view),
            *_comparisons(view),
        ],
    )
    return [" ".join(sentences) for sentences in paragraphs]


def topics(view: View) -> list[str]:
    """What those paragraphs cover, for the checklist."""
    covered = {
        "training": bool(view.validation.recipes),
        "testing": True,
        "pooling": len(view.sites("auc")) > 1,
        "updating": bool({"losses", "refitting"} & view.tables.keys()),
        "subgrouping": "subgroups" in view.tables,
    }
    return [topic for topic in covered if covered[topic]]


def _given(view: View) -> Iterator[str]:
    yield from (about.description for about in view.existing.values())
    if view.existing:
        together = ", and all models on the same samples" if len(view.models) > 1 else ""
        yield f"Existing predictors were tested as they stand{together}."
    if any(about.kind == "formula" for about in view.existing.values()):
        yield "No missing value was filled in for a formula."
    if view.validation.saved_filled:
        yield "A saved model filled in missing values by the rules that it had learned in training."
    if any(map(view.is_score, view.existing)):
        yield "A raw score is no probability, so only its ranking and its calls were assessed."


def _models(view: View) -> Iterator[str]:
    recipes = view.validation.recipes
    yield from (recipe.describe_model() for recipe in recipes)
    hazards = any(isinstance(recipe.estimator, HazardModel) for recipe in recipes)
    if hazards and view.options.competing:
        yield BY_CAUSE
    yield from describe_preparation(recipes)
    if view.validation.comparators:
        yield from added_value.methods(view.tables["added_value"], recipes)


def _schemes(view: View) -> Iterator[str]:
    if not view.validation.recipes:
        return
    first = view.validation.recipes[0].name
    folds = len(view.rows("fits", model=first, scheme="internal"))
    strata = "outcome and site" if view.development_sites > 1 else "outcome"
    same = "share of events" if view.timed else "prevalence"
    yield (
        f"Internal validity was assessed by {folds}-fold cross-validation, stratified by {strata}, "
        f"with training sets trimmed so that the {same} was the same in all of them."
    )
    if view.options.bootstrap:
        units = "sample groups" if _inferred(view) else "patients"
        yield (
            f"Optimism was estimated from {view.options.bootstrap:,} bootstrap resamples of "
            f"{units}, refitting the whole pipeline to each."
        )
    if view.validation.separate:
        yield "Models fitted to all the development data were then applied to the external data."
    elif view.scheme_of(first) == "external":
        yield (
            "Transportability was assessed by internal-external cross-validation, leaving out each "
            "site in turn."
        )
    if shared := SHARED in view.validation.findings:
        yield SHARED.explanation
    recipes = view.validation.recipes
    tuned = any(is_tuned(recipe.estimator) for recipe in recipes)
    learned = "preparation and tuning" if tuned else "preparation and fitting"
    yield f"All {'other ' if shared else ''}{learned} was repeated within each training set."
    if _inferred(view):
        yield (
            "No patient ID was given. Samples that were near copies of each other, or alike and "
            "under one identifier, were grouped, and each group stayed on one side of every split."
        )
    elif _repeats(view):
        yield "All samples of a patient stayed on one side of every split."


def _inferred(view: View) -> bool:
    return bool(view.tables["cohorts"]["patients"].isna().any())


def _repeats(view: View) -> bool:
    cohorts = view.tables["cohorts"]
    codes = {finding.code for finding in view.validation.findings}
    return (cohorts["patients"] < cohorts["n"]).any() or "patients_at_several_sites" in codes


def _threshold(view: View) -> Iterator[str]:
    chosen = view.options.threshold
    if view.existing:
        yield f"A sample was called positive when above its threshold, using {view.thresholds}."
    elif isinstance(chosen, Target):
        yield (
            "A sample was called positive when its risk was above a threshold chosen to reach "
            f"{100 * chosen.value:g}% {chosen.metric} in {THRESHOLD_FOLDS}-fold cross-validation "
            "within each training set."
        )
    elif chosen is None:
        usual = "observed risk" if view.timed else "share of cases"
        yield (
            f"A sample was called positive when its risk was above the {usual} in the "
            "model's training set."
        )
    else:
        yield f"A sample was called positive when its risk was above {chosen:g}."
    if "thresholds" in view.tables:
        yield REACHED_METHOD
    if prevalence := view.options.prevalence:
        yield (
            "Accuracy, predictive values, calibration, the losses and net benefit "
            f"were restated for a prevalence of {100 * prevalence:g}%, by weighting each class."
        )


def _metrics(view: View) -> Iterator[str]:
    followed, by_cox = view.validation.follow_up, view.validation.cox_weighted
    is_score, several = view.is_score(view.lead), len(view.tables["cohorts"]) > 1
    if followed:
        yield from timed_methods(
            followed.horizon, followed.competing, not is_score and bool(by_cox), by_cox, several
        )
        if any(by_cox) and view.options.bootstrap:
            yield "The bootstrap's optimism was found with Kaplan-Meier weights."
    yield from view.validation.summary_methods
    curves = "bands of risk" if view.validation.from_summaries else "spline curves"
    if is_score:
        yield (
            "We report the area under the ROC curve (AUC)"
            + (", Uno's and Harrell's C" if followed else " with DeLong's variance")
            + ", and classification with Wilson intervals."
        )
    elif followed:
        yield hazard_methods(followed.competing)
        yield from short_site_methods(followed)
        observed = "weighted" if any(by_cox) else estimator(followed.competing)
        yield (
            "We also report Harrell's C, for description only; log loss; sensitivity and "
            "specificity, with Wilson intervals at the weights' effective size; calibration by "
            f"weighted {curves}; and decision curves, from the {observed} risk among those "
            "called positive."
        )
        if "proportional_hazards" in view.tables:
            each = ", with a baseline and a slope for each site" if _several(view) else ""
            yield (
                "Proportional hazards were checked by a score test for a linear trend over time in "
                f"the hazard slope{each}."
            )
    else:
        yield (
            "We report discrimination by the area under the ROC curve (AUC) with DeLong's "
            "variance; calibration by its intercept, its slope, the ratio of observed to expected "
            f"events and {curves}; the Brier score and log loss; classification with Wilson "
            "intervals; and decision curves."
        )
    if _inferred(view) or _repeats(view):
        yield "Variances were inflated by a cluster-robust design effect for repeated samples."


def _pooling(view: View) -> Iterator[str]:
    rows = view.rows("summary", model=view.lead, scheme=view.site_scheme)
    sites = view.sites("auc")
    small = bool((sites["events"].clip(upper=controls_of(sites)) < LARGE_CLASS).any())
    scales = dict(zip(rows["metric"], rows["method"], strict=True))
    yield from pooling_methods(scales, small, restated=view.options.prevalence is not None)
    yield from widening_methods(view.tables["summary"], compared="contrasts" in view.tables)
    if "classical" in view.tables:
        yield "REML with modified Hartung-Knapp intervals is given for comparison."
    if view.scheme == "external" and "losses" in view.tables:
        scale = " on the complementary log-log scale" if view.timed else ""
        yield (
            f"The gain from a local intercept{scale} was scored by {OFFSET_FOLDS}-fold "
            f"cross-validation within {'each' if _several(view) else 'the tested'} site."
        )


def _several(view: View) -> bool:
    return len(view.sites("auc")) > 1


def _markers(view: View) -> Iterator[str]:
    if "markers" in view.tables:
        yield (
            "Each marker's variance between sites was estimated relative to that within them, "
            "among patients of the same outcome."
        )
    if "selection" in view.tables:
        yield "Stability was the share of folds that gave a marker an effect of the same sign."


def _comparisons(view: View) -> Iterator[str]:
    if "contrasts" in view.tables:
        pooled = ", taken within each site and pooled" * (len(view.sites("auc")) > 1)
        yield f"Models were compared by paired differences{pooled}, not adjusted for multiplicity."
    if view.scheme == "external" and not view.is_score(view.lead):
        yield (
            "Miscalibration was reported where it was significant at the 5% level after "
            "Bonferroni's correction for the measures and sites examined."
        )
    yield "Intervals are 95%."
