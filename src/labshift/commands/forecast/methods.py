"""The forecast's methods, written from the settings that were used."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from labshift.commands.forecast.result import REMEDIES, Forecast
from labshift.core.claim import Claim
from labshift.core.errors import listed
from labshift.core.target import Target
from labshift.evaluation.stress import curve, remedies
from labshift.evaluation.stress.curve import ASSUMED_ERROR
from labshift.evaluation.stress.one_site import ASSUMED_LABS
from labshift.evaluation.stress.shifted import ROWS_A_CLASS
from labshift.evaluation.tuning import SHARED
from labshift.metrics.catalogue import PROPORTIONS
from labshift.metrics.summary import LARGE_CLASS
from labshift.reporting.claims import sentence
from labshift.reporting.metrics import goal, metric_name, worded_metric
from labshift.reporting.pooling import pooling_methods, widening_methods
from labshift.reporting.sections import Sections
from labshift.reporting.thresholds import REACHED_METHOD, threshold_method
from labshift.reporting.words import capitalised, given_percent

_REPORTED = ("auc", "uno_c", "sensitivity", "specificity", "calibration_slope")
_NOT_RESULTS = (
    *("may_be_chance", "threshold_fragile", "beats_chance", "over_time"),
    *("shift_assumed", "sites_suffice", "from_sites", "leading_markers", "basis"),
)


def methods(run: Forecast) -> list[str]:
    sections, weighted = Sections.of(run.outcome), [risks.cox_weighted for risks in run.held_out]
    calibration = "calibration_slope" in run.metrics
    weighting = sections.weighting_methods(run.outcome, weighted, run.sites > 1, calibration)
    paragraphs = [" ".join(_models(run, sections)), " ".join(weighting)]
    paragraphs += _assumed(run) if run.sites == 1 else _held_out(run)
    paragraphs += (" ".join(part(run)) for part in (_further, _marker_shifts, _stress, _remedies))
    return [paragraph for paragraph in paragraphs if paragraph]


def results(run: Forecast, verdict: Sequence[Claim]) -> str:
    """The forecast of each model, and then what the verdict says of the first."""
    sentences = []
    for model in run.models:
        rows = (run.forecast(model, metric) for metric in _REPORTED if metric in run.metrics)
        values = listed(
            f"{metric_name(row['metric'])} {worded_metric(row['metric'], row)}"
            for row in rows
            if not math.isnan(row["estimate"])
        )
        if values:
            sentences.append(
                f"The forecast for {model} at {run.lab}, with 95% ranges, was {values}."
            )
    told = (claim for claim in verdict if claim.code not in _NOT_RESULTS)
    return " ".join([*sentences, *map(sentence, told)])


def _models(run: Forecast, sections: Sections) -> Iterator[str]:
    if trained := sections.model_methods(run.compared.recipes, run.options):
        yield from (*trained, threshold_method(run.options.threshold, run.nouns))
    for about in (scored.about for scored in run.compared.scored):
        if about.threshold is None or isinstance(about.threshold, Target):
            aim = goal([about.threshold]) if about.threshold else "the best balanced accuracy"
            above = f"a value that was chosen in other patients for {aim}"
        else:
            above = f"{'a risk' if about.gives_risks else 'a value'} of {about.threshold:g}"
        yield f"{about.description} It was positive above {above}."
    if run.has("thresholds"):
        yield REACHED_METHOD


def _assumed(run: Forecast) -> Iterator[str]:
    tau2, auc_sd = run.options.tau2, run.options.auc_sd
    sentences = [
        f"The data hold one site, so the forecast assumes τ² = {tau2:g} between labs.",
        f"It is the distribution over {ASSUMED_LABS:,} simulated labs, each with "
        "Bayesian-bootstrap weights on the held-out rows and Jeffreys's prior for sampling error, "
        f"and restated for a prevalence of {run.prevalence}.",
    ]
    if tau2 and run.lead.can_shift and not run.lead.harmonised:
        sentences.append(
            "Each was shifted as in the stress test, with twice that variance, since the one site "
            "has an offset of its own."
        )
    spread = f"for an assumed SD of {auc_sd} in the AUC"
    if auc_sd is None:
        spread = "under the prior on its SD that was learned from public multi-site studies"
    slope = ["the calibration slope"] if "calibration_slope" in run.metrics else []
    if auc_sd == 0:
        sentences.append("The signal was assumed to be equally strong in every lab.")
    else:
        sentences.append(
            f"Each lab's probit of the AUC was then moved by the gap between two labs, {spread}. "
            f"{listed(['Sensitivity', 'specificity', *slope])} moved with it as they would for "
            "normal scores."
        )
    yield " ".join(sentences)


def _held_out(run: Forecast) -> Iterator[str]:
    rows, sites = run.rows("forecast", model=run.models[0]), run.rows("sites")
    small = (np.minimum(sites["events"], sites["n"] - sites["events"]) < LARGE_CLASS).any()
    pooled = dict(zip(rows["metric"], rows["method"], strict=True))
    sentences = [
        f"Each of the {run.sites:,} sites was predicted by {run.testing.predicted_by}.",
        *{finding.explanation for finding in run.findings if finding == SHARED},
        *pooling_methods(pooled, bool(small), run.prevalence_given),
        *widening_methods(run.rows("forecast").assign(scheme="external"), run.has("contrasts")),
        f"The forecast is the posterior predictive distribution of the true value at {run.lab}.",
        "The prior's share of a range was found by halving its scale.",
    ]
    aims = {target.metric for target in run.options.target}
    if len(aims) > 1 and (ordered := sorted(aims - {*PROPORTIONS})):
        sentences.append(
            f"For the joint target, the draws of {listed(map(metric_name, ordered))} were put in "
            "the order that those of sensitivity, specificity and prevalence imply."
        )
    yield " ".join(sentences)


def _further(run: Forecast) -> Iterator[str]:
    if run.has("prevalence"):
        others = listed(map(given_percent, run.rows("prevalence")["prevalence"].unique()))
        yield f"The forecast was restated for prevalences of {others}, by weighting each class."
    if run.has("net_benefit"):
        yield "Net benefit was taken at each site, and pooled by the same model."
    if run.has("contrasts"):
        pooled = ", taken within each site and pooled" if run.sites > 1 else ""
        yield f"Models were compared by paired differences{pooled}, not adjusted for multiplicity."
    if run.has("contrasts") and run.sites == 1:
        inflation = [risks.inflation for risks in run.held_out]
        if max(inflation) > 1:
            yield (
                f"Their variances were multiplied by up to {max(inflation):.2f}, as far as the "
                "folds' models disagreed, since each row both tests one and trains the others."
            )


def _marker_shifts(run: Forecast) -> Iterator[str]:
    if not run.rows("markers")["tau2"].notna().any():
        return
    yield (
        "A marker's τ² is its variance between sites over its variance within them, in a linear "
        "mixed model that adjusts for the outcome."
    )
    if run.lead.markers.labs.shrunk:
        yield (
            "Estimates are posterior medians, under a prior that the markers share and inform, so "
            "they are shrunk toward each other."
        )
    else:
        yield "Estimates are by restricted maximum likelihood, with posterior intervals."
    trained = [risks for risks in run.held_out if risks.fits]
    linear = {any(fit.effects is not None for fit in risks.fits) for risks in trained}
    weights = {True: "standardised coefficients", False: "correlations with its log odds"}
    if linear:
        by = " or, if it has none, ".join(weights[each] for each in sorted(linear, reverse=True))
        yield f"A trained model's τ² is the mean over markers, weighted by their squared {by}."


def _stress(run: Forecast) -> Iterator[str]:
    continuous, correlation = run.lead.markers.continuous, run.options.shift_correlation
    if not continuous.any():
        return
    if run.lead.harmonised:
        yield "Harmonising removes a lab's offsets, so the stress curve was drawn flat."
        return
    internal = run.lead.tested.risks.get("internal", run.lead.held_out)
    source = run.testing.predictions.format(folds=len(internal.fits))
    removed = ", with each site's own offset taken out" if run.sites > 1 else ""
    yield (
        f"The stress test started from {source}{removed}. A class of over {ROWS_A_CLASS} rows was "
        f"represented by {ROWS_A_CLASS}, at evenly spaced quantiles of their weighted scores."
    )
    scale = ", after its transform" if any(one.transform for one in run.compared.recipes) else ""
    shifts = f"correlated by {correlation:g}" if correlation else "independent"
    yield (
        f"Each of {curve.STRESS_LABS} simulated labs added a normal offset to every continuous "
        f"marker of those rows{scale}, with τ² times that marker's variance within a site and "
        f"class. The offsets were {shifts} across markers and the same for cases and controls. In "
        "the direction that moved the score most, they were evenly spaced normal quantiles."
    )
    if not continuous.all():
        yield "The other markers, being categorical, binary or clinical, were not shifted."
    yield from run.forecasting.stress_methods
    if run.compared.scored:
        yield (
            "In an existing model, what a marker adds to the score was shifted. One that is no "
            "plain sum over markers counted as a single marker."
        )
    if run.has("targets") and run.rows("targets")["bridge_samples"].notna().any():
        yield (
            "The number of bridging samples is the least that leaves an offset within the limit "
            f"for 9 labs in 10, if a repeated measurement has an error of {ASSUMED_ERROR:g} SDs."
        )


def _remedies(run: Forecast) -> Iterator[str]:
    if not run.has("remedies"):
        return
    rows = run.rows("remedies")
    tried = set(rows.loc[rows["effect"] != remedies.UNMEASURED, "remedy"])
    if not tried:
        return
    yield (
        "Each remedy was compared with the plain model on the same rows of each held-out site, "
        "at that site's own prevalence, and the differences were pooled by the same "
        "random-effects model."
    )
    if sizes := [size for size in remedies.LOCAL_SAMPLES if f"recalibrate_{size}" in tried]:
        yield (
            f"Recalibration fitted an offset to random samples of {listed(sizes)} patients, "
            f"{remedies.draws(remedies.LOCAL_DRAWS, run.sites)} times each, and was scored on the "
            f"site's other patients, of whom there had to be {remedies.FEWEST_TO_SCORE}."
        )
    if sizes and run.options.weights is not None:
        yield "Those patients were drawn from the study's own sample, and kept their weights."
    if len(sizes) > 1:
        yield "All the sample sizes were compared on the same sites."
    if sizes:
        yield from run.forecasting.recalibration_methods
    if f"controls_{remedies.CONTROLS}" in tried:
        yield (
            f"Adapting from controls drew {remedies.CONTROLS} of the site's controls "
            f"{remedies.draws(remedies.CONTROL_DRAWS, run.sites)} times, and was scored on the "
            "other patients."
        )
    if (groups := remedies.site_groups(run.sites)) and "robust" in tried:
        yield f"Except for recalibration, the sites were held out in {groups} groups."
    if harmonisers := [REMEDIES[name] for name in ("centre", "combat") if name in tried]:
        named = capitalised(listed(harmonisers))
        yield f"{named} used the held-out site's markers but not its outcomes."
    if "robust" in tried:
        yield "Robust training allowed for shifts like those between the training sites."
    yield (
        "A remedy helps or harms if the interval for log loss excludes 0 and the change is at "
        f"least {remedies.NEGLIGIBLE:g}."
    )
    if (rows["metric"] == "auc").any():
        yield (
            f"It also harms if it clearly lowers the AUC by {remedies.COSTLY:g} or more. It may "
            f"harm if the AUC falls by {remedies.WRECKING:g} on average, or by that much at a site "
            "whose own paired interval excludes 0 after Bonferroni's correction. It is mixed if it "
            "helps log loss at either cost."
        )
    if len(tried) > 1:
        yield "The intervals are not adjusted for trying several remedies."
