"""The methods and the results for a paper, written from the run's own settings and tables."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from labshift.commands.validate import refitting_page, subgroups_page
from labshift.commands.validate.view import ValidationView
from labshift.core.claim import Claim
from labshift.core.errors import counted, listed
from labshift.evaluation.results.losses import OFFSET_FOLDS
from labshift.evaluation.tuning import SHARED
from labshift.intake.checks.quality import FEW
from labshift.metrics.summary import LARGE_CLASS
from labshift.reporting import added_value, panels
from labshift.reporting.claims import sentence
from labshift.reporting.metrics import (
    metric_name,
    metric_span,
    metric_value,
    with_article,
    with_ci,
    worded,
    worded_metric,
)
from labshift.reporting.pooling import pooling_methods, widening_methods
from labshift.reporting.thresholds import REACHED_METHOD, threshold_method
from labshift.reporting.words import capitalised, given_percent, site_name
from labshift.training.registry import is_tuned

_MOST_MODELS = 6
_FURTHER_RESULTS = ("other_horizon", "risk_groups", "comparisons")
_CALLS = {"sensitivity": "sensitivity", "specificity": "specificity"}


def methods(view: ValidationView, supplement: bool = True) -> list[str]:
    """Paragraphs on the models, the validation and the statistics, and what a `supplement` adds."""
    further = [*_further(view), *refitting_page.methods(view), *_gaps(view), *_markers(view)]
    paragraphs = (
        [*_models(view), *_given(view)],
        [
            *_schemes(view),
            *panels.methods(view.tables),
            *_threshold(view),
        ],
        [*_metrics(view), *_pooling(view)],
        [*(further if supplement else ()), *subgroups_page.methods(view), *_comparisons(view)],
    )
    return [" ".join(sentences) for sentences in paragraphs]


def topics(view: ValidationView) -> list[str]:
    """What those paragraphs cover, for the checklist."""
    covered = {
        "training": "fits" in view.tables,
        "testing": True,
        "pooling": view.several,
        "updating": bool({"losses", "refitting"} & view.tables.keys()),
        "subgrouping": "subgroups" in view.tables,
    }
    return [topic for topic in covered if covered[topic]]


def _given(view: ValidationView) -> Iterator[str]:
    if not view.existing:
        return
    yield from (about.description for about in view.existing)
    together = ", and all models on the same samples" if len(view.models) > 1 else ""
    yield f"Existing predictors were tested as they stand{together}."
    yield from {one.caveat: None for one in view.existing if one.caveat and one.has_markers}
    if view.validation.saved_filled:
        yield "A saved model filled in missing values by the rules that it had learned in training."
    yield from {one.caveat: None for one in view.existing if one.caveat and not one.has_markers}


def _models(view: ValidationView) -> Iterator[str]:
    recipes = view.validation.recipes
    yield from view.sections.model_methods(recipes, view.options)
    if "added_value" in view.tables:
        yield from added_value.methods(view.tables["added_value"], recipes)
    elif view.validation.comparators:
        yield "The markers' gain was measured against risks from the baseline hazard alone."


def _schemes(view: ValidationView) -> Iterator[str]:
    if "fits" not in view.tables:
        return
    first = next(iter(view.recipes))
    folds = len(view.rows("fits", model=first, scheme="internal"))
    strata = "outcome and site" if view.development_sites > 1 else "outcome"
    same = view.say("kept_equal")
    trimmed = f", with training sets trimmed so that the {same} was the same in all of them"
    yield (
        f"Internal validity was assessed by {folds}-fold cross-validation, stratified by {strata}"
        f"{trimmed if same else ''}."
    )
    if "horizons" in view.tables:
        horizons = listed(map("{:g}".format, view.tables["horizons"]["horizon"].unique()), 10)
        yield (
            f"The models were fitted and tested at each of the horizons {horizons}, and the "
            "further analyses were made at the first."
        )
    if view.options.bootstrap:
        units = "sample groups" if _inferred(view) else "patients"
        yield (
            f"Optimism was estimated from {view.options.bootstrap:,} bootstrap resamples of "
            f"{units}, refitting the whole pipeline to each."
        )
    if view.validation.separate:
        yield "Models fitted to all the development data were then applied to the external data."
        yield from view.external.methods
    elif view.left_out(first):
        yield (
            "Transportability was assessed by internal-external cross-validation, leaving out each "
            "site in turn."
        )
    if shared := SHARED in view.validation.findings:
        yield SHARED.explanation
    tuned = any(is_tuned(recipe.estimator) for recipe in view.validation.recipes)
    learned = "preparation and tuning" if tuned else "preparation and fitting"
    yield f"All {'other ' if shared else ''}{learned} was repeated within each training set."
    if _inferred(view):
        yield (
            "No patient ID was given. Samples that were near copies of each other, or alike and "
            "under one identifier, were grouped, and each group stayed on one side of every split."
        )
    elif _repeats(view):
        yield "All samples of a patient stayed on one side of every split."


def _inferred(view: ValidationView) -> bool:
    return bool(view.tables["cohorts"]["patients"].isna().any())


def _repeats(view: ValidationView) -> bool:
    cohorts = view.tables["cohorts"]
    codes = {finding.code for finding in view.validation.findings}
    return (cohorts["patients"] < cohorts["n"]).any() or "patients_at_several_sites" in codes


def _threshold(view: ValidationView) -> Iterator[str]:
    if not view.has_thresholds:
        return
    if view.existing:
        yield f"A sample was called positive when above its threshold, using {view.thresholds}."
    else:
        yield threshold_method(view.options.threshold, view.nouns)
    if "thresholds" in view.tables:
        yield REACHED_METHOD
    if prevalence := view.options.prevalence:
        yield (
            "Accuracy, predictive values, calibration, the losses and net benefit were "
            f"restated for a prevalence of {given_percent(prevalence)}, by weighting each class."
        )


def _metrics(view: ValidationView) -> Iterator[str]:
    curves = "bands of risk" if view.validation.from_summaries else "spline curves"
    resampled, sharing = bool(view.options.bootstrap), view.validation.summary_methods
    yield from view.sections.measure_methods(view, curves, resampled, sharing)
    if (_inferred(view) or _repeats(view)) and not view.options.matched:
        yield "Variances were inflated by a cluster-robust design effect for repeated samples."


def _pooling(view: ValidationView) -> Iterator[str]:
    rows = view.rows("summary", model=view.lead, scheme=view.site_scheme)
    tabled = any(metric.tabled for metric in view.metrics.values())
    small = tabled and bool((view.fewest(view.sites()) < LARGE_CLASS).any())
    scales = dict(zip(rows["metric"], rows["method"], strict=True))
    restated = view.options.prevalence is not None
    yield from pooling_methods(scales, small, restated, own=view.has_thresholds)
    yield from widening_methods(view.tables["summary"], compared="contrasts" in view.tables)


def _further(view: ValidationView) -> Iterator[str]:
    if "classical" in view.tables:
        yield "REML with modified Hartung-Knapp intervals is given for comparison."
    if view.scheme == "external" and "losses" in view.tables:
        yield (
            f"The gain from a local intercept{view.nouns.on_link} was scored by "
            f"{OFFSET_FOLDS}-fold cross-validation within "
            f"{'each' if view.several else 'the tested'} site."
        )


def _gaps(view: ValidationView) -> Iterator[str]:
    if "gaps" in view.tables:
        within = " within each site that had both" if view.several else ""
        yield (
            f"Observed/expected was compared between rows with and without missing values{within}, "
            "by a score test adjusted for the predicted risk, with Bonferroni's correction for the "
            "markers examined."
        )


def _markers(view: ValidationView) -> Iterator[str]:
    if "markers" in view.tables:
        yield (
            "Each marker's variance between sites was estimated relative to that within them, "
            "among patients of the same outcome."
        )
    if "selection" in view.tables:
        yield "Stability was the share of folds that gave a marker an effect of the same sign."


def _comparisons(view: ValidationView) -> Iterator[str]:
    if "contrasts" in view.tables:
        yield (
            f"Models were compared by paired differences{view.pooled}, not adjusted for "
            "multiplicity."
        )
    if view.scheme == "external" and not view.is_score(view.lead):
        yield (
            "Miscalibration was reported where it was significant at the 5% level after "
            "Bonferroni's correction for the measures and sites examined."
        )
    yield "Intervals are 95%."


def results(view: ValidationView, verdict: Sequence[Claim]) -> list[str]:
    """A paragraph for each model, and one that compares them."""
    compared = (sentence(claim) for claim in verdict if claim.code in _FURTHER_RESULTS)
    each = (_results_of(view, name) for name in view.models[:_MOST_MODELS])
    return [" ".join(sentences) for sentences in (*each, compared)]


def _results_of(view: ValidationView, model: str) -> Iterator[str]:
    metric, name = view.leading, metric_name(view.leading)
    area, sites = view.overall(metric, model), view.sites(metric, model).dropna(subset="estimate")
    external = view.scheme_of(model) == "external"
    where = "In cross-validation"
    if external:
        kind = view.external.site or ("external site" if view.cross_validated(model) else "site")
        kind = "held-out site" if view.left_out(model) else kind
        where = f"Pooled over {counted(len(sites), kind)}" if len(sites) > 1 else f"At the {kind}"
    called = view.about[model].called
    if np.isnan(area["estimate"]):
        yield f"The {name} of {called} could not be estimated."
    else:
        yield f"{where}, {called} had {with_article(metric)}{view.nouns.at} of {with_ci(area)}."
    if measures := list(_values(view, model, view.sections.reported)):
        yield f"{capitalised(listed(measures))}."
    if calls := list(_values(view, model, _CALLS)):
        yield f"With {view.threshold_of(model)}, {listed(calls)}."
    large = sites[view.fewest(sites) >= FEW]
    if external and len(large) > 1:
        low, high = large["estimate"].idxmin(), large["estimate"].idxmax()
        ends = (
            f"{metric_value(metric, sites.loc[s, 'estimate'])} at {site_name(s)}"
            for s in (low, high)
        )
        text = f"Its {name} ranged from {' to '.join(ends)}"
        if len(large) < len(sites):
            counted_by = "of each outcome" if "events" in sites else "rows"
            text += f" among the sites with {FEW} or more {counted_by}"
        if view.external.new and not np.isnan(area["pi_lower"]):
            text += ", and the 95% prediction interval for a new site was "
            text += metric_span(metric, area["pi_lower"], area["pi_upper"])
        yield f"{text}."
    mixed = view.overall(metric, model, "internal")
    if external and not np.isnan(mixed["estimate"]):
        gave = f"{with_article(metric)} of {worded(mixed)}"
        yield f"Cross-validation over all the development rows gave {gave}."


def _values(view: ValidationView, model: str, names: Mapping[str, str]) -> Iterator[str]:
    """A small site may give one measure and not another, so a differing count is stated."""
    usual = view.overall(view.leading, model)["sites"]
    for metric, name in names.items():
        if not np.isnan((row := view.overall(metric, model))["estimate"]):
            text = f"{name} was {worded_metric(metric, row)}"
            differs = view.scheme_of(model) == "external" and row["sites"] != usual
            yield f"{text} over {counted(int(row['sites']), 'site')}" if differs else text
