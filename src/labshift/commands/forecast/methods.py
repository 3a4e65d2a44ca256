"""The forecast's methods, written from the settings that were used."""

import math
from collections.abc import Iterator, Sequence

from labshift.commands.forecast import controls, remedies, stress
from labshift.commands.forecast.one_site import ASSUMED_LABS
from labshift.commands.forecast.view import View
from labshift.core.claim import Claim
from labshift.core.errors import listed
from labshift.evaluation.tuning import SHARED
from labshift.metrics.target import Target
from labshift.models.cox import HazardModel
from labshift.models.recipe import describe_preparation
from labshift.render.claims import sentence
from labshift.render.follow_up import BY_CAUSE, timed_methods
from labshift.render.metrics import goal, metric_name, worded_metric
from labshift.render.pooling import pooling_methods

_REPORTED = ("auc", "uno_c", "sensitivity", "specificity", "calibration_slope")
_NOT_RESULTS = (
    *("may_be_chance", "threshold_fragile", "beats_chance", "over_time"),
    *("shift_assumed", "sites_suffice", "basis"),
)


def methods(view: View) -> list[str]:
    recipes = view.result.recipes
    models = [
        *(recipe.describe_model() for recipe in recipes),
        *(describe_preparation(recipes) if recipes else ()),
    ]
    hazards = any(isinstance(recipe.estimator, HazardModel) for recipe in recipes)
    if hazards and view.options.competing:
        models.insert(len(recipes), BY_CAUSE)
    models += [_threshold(view)] * bool(recipes)
    for name, about in view.result.existing.items():
        models.append(f"{about.description} It was positive above {view.threshold_of(name)}.")
    paragraphs = [" ".join(models)]
    if view.timed:
        paragraphs.append(_censoring(view))
    paragraphs += _assumed(view) if view.sites == 1 else _held_out(view)
    paragraphs.append(_stress(view))
    if view.has("remedies"):
        paragraphs.append(_remedies(bool(view.timed), bool(recipes)))
    return paragraphs


def results(view: View, verdict: Sequence[Claim]) -> str:
    """The forecast of each model, and then what the verdict says of the first."""
    sentences = []
    for model in view.models:
        rows = (view.forecast(model, metric) for metric in _REPORTED if metric in view.metrics)
        values = listed(
            f"{metric_name(row['metric'])} {worded_metric(row['metric'], row)}"
            for row in rows
            if not math.isnan(row["estimate"])
        )
        sentences += [
            f"The forecast for {model} at {view.lab}, with 95% ranges, was {values}."
        ] * bool(values)
    told = (claim for claim in verdict if claim.code not in _NOT_RESULTS)
    return " ".join([*sentences, *map(sentence, told)])


def _censoring(view: View) -> str:
    assert view.timed
    competing = bool((view.timed.competing & (view.timed.time <= view.timed.horizon)).any())
    sentences = list(timed_methods(view.timed.horizon, competing, calibration=view.sites > 1))
    stress = "The stress test used the same weights, and for a Cox model log hazards for log odds."
    return " ".join([*sentences, stress])


def _threshold(view: View) -> str:
    threshold = view.options.threshold
    if threshold is None:
        usual = "observed risk" if view.timed else "share of cases"
        return f"A sample was called positive at a risk above the {usual} in training."
    if isinstance(threshold, Target):
        return (
            "A sample was called positive above a risk that was chosen within each training set, "
            f"to give a cross-validated {goal([threshold])}."
        )
    return f"A sample was called positive at a risk above {threshold:g}."


def _assumed(view: View) -> Iterator[str]:
    yield (
        f"The data hold one site, so the forecast assumes τ² = {view.options.tau2:g} between labs. "
        "That site has an offset of its own, so a new lab's shift from it has twice the variance. "
        f"The forecast is the distribution over {ASSUMED_LABS:,} such labs, simulated as in the "
        "stress test, each with Bayesian-bootstrap weights on the rows for sampling error and "
        f"restated for a prevalence of {view.prevalence}. Each lab's probit of the AUC was then "
        "moved by the gap between two labs, under the prior on its SD that was learned from public "
        "multi-site studies. Sensitivity, specificity and the calibration slope moved with it as "
        "they would for normal scores."
    )


def _held_out(view: View) -> Iterator[str]:
    rows = view.rows("forecast", model=view.models[0])
    sentences = [
        f"Each of the {view.sites:,} sites was predicted by "
        + ("a model trained on the others." if view.trained else "the model as it stands."),
        *[SHARED.explanation] * (SHARED in view.result.findings),
        *pooling_methods(dict(zip(rows["metric"], rows["method"], strict=True))),
        f"The forecast is the posterior predictive distribution of the true value at {view.lab}.",
        "For joint targets, the AUC and the slope were taken to rise with the sum of the probits "
        "of sensitivity and specificity, and the intercept to fall with their difference.",
    ]
    if view.timed:
        sentences.append(
            "Uno's C went with the AUC, observed/expected with the intercept, and the Brier score "
            "with the variance of the outcome that the calls leave unexplained."
        )
    yield " ".join(sentences)
    if view.has("markers"):
        estimate = (
            "Estimates are posterior medians, under a prior that the markers share and "
            "inform, so they are shrunk toward each other."
            if view.result.markers.labs.shrunk
            else "Estimates are by restricted maximum likelihood, with posterior intervals."
        )
        yield (
            "A marker's τ² is its variance between sites over its variance within them, in a "
            f"linear mixed model that adjusts for the outcome. {estimate} A model's τ² is the mean "
            "over markers, weighted by their squared standardised coefficients or, if it has none, "
            "their squared correlation with its log odds."
        )


def _stress(view: View) -> str:
    correlation = view.options.shift_correlation
    shifts = f"correlated by {correlation:g}" if correlation else "independent"
    source = f"{view.options.folds}-fold cross-validated" if view.trained else "the model's"
    removed = ", with each site's own offset taken out of the log odds" * (view.sites > 1)
    return (
        f"The stress test started from {source} predictions"
        f"{removed}. Each of {stress.STRESS_LABS} simulated labs added a normal offset to every "
        "continuous marker of the held-out rows, after any transform, with τ² times that marker's "
        f"variance within a site and class. The offsets were {shifts} across markers and the same "
        "for cases and controls. Categorical, binary and clinical markers were not shifted."
    ) + (
        " In an existing model, what a marker adds to the score was shifted. A column, or a saved "
        "model that is no plain sum over its markers, counted as one marker."
    ) * bool(view.result.existing)


def _remedies(timed: bool, trained: bool) -> str:
    from_controls = (
        f"Adapting from controls drew {controls.CONTROLS} of the site's controls "
        f"{controls.DRAWS} times, and was scored on the other patients. "
    )
    harmonising = "Centring and ComBat used the held-out site's markers but not its outcomes. "
    if timed:
        from_controls = (
            "A sample with no event, or nobody known to be free of it, changed nothing. "
        )
    return (
        "Each remedy was compared with the plain model on the same rows of each held-out site, "
        "at that site's own prevalence, and the differences were pooled by the same "
        "random-effects model. Recalibration fitted an offset to random samples of "
        f"{listed(remedies.LOCAL_SAMPLES)} patients, {remedies.LOCAL_DRAWS} times each, and was "
        f"scored on the site's other patients, of whom there had to be {remedies.FEWEST_TO_SCORE}. "
        "All the sample sizes were compared on the same sites. "
        f"{from_controls * (timed or trained)}{harmonising * trained}"
        "A remedy helps or harms if the interval for "
        f"log loss excludes 0 and the change is at least {remedies.NEGLIGIBLE:g}. It also harms if "
        f"it clearly lowers the AUC by {remedies.COSTLY:g} or more. It may harm if the AUC falls "
        f"by {remedies.WRECKING:g} on average, or by that much at a site whose own paired interval "
        "excludes 0 after Bonferroni's correction. It is mixed if it helps log loss at either "
        "cost. The intervals are not adjusted for trying several remedies."
    )
