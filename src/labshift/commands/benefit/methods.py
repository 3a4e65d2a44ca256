"""The methods appendix, written from the settings of the run."""

from collections.abc import Iterator

from labshift.commands.benefit.view import TrialView
from labshift.evaluation.treatment.design import (
    DETAILED_MARKERS,
    MOST_SITE_FOLDS,
    REPEATS,
    Treatment,
)
from labshift.evaluation.treatment.marker import BEND_LEVEL
from labshift.evaluation.treatment.ranking import negligible_gain
from labshift.evaluation.treatment.rules import fits_arms_jointly, uses_ranks
from labshift.preprocessing.transform import OF_SHARES, TRANSFORMS
from labshift.reporting.words import number
from labshift.training.recipe import describe_preparation


def methods(view: TrialView) -> list[str]:
    cohort = view.intake.cohort
    outcome = " ".join(Treatment.of(cohort).methods(cohort, view.trial, view.options))
    models = " ".join(_models(view))
    paragraphs = _single_markers(view), _rules(view), models, _held_out(view), _sites(view)
    return [paragraph for paragraph in (outcome, *paragraphs) if paragraph]


def _single_markers(view: TrialView) -> str:
    options, plain = view.options, view.trial.has_likelihood
    transform = f"{TRANSFORMS[options.transform]}. " if options.transform in TRANSFORMS else ""
    if options.transform in OF_SHARES:
        transform += "Cut-offs and curves are on that scale. "
    many = len(view.intake.cohort.names) > DETAILED_MARKERS
    which = f"For the {DETAILED_MARKERS} markers of greatest gain, the" if many else "The"
    return (
        f"{transform}Each marker's measures were those of Janes and others (2014), from a "
        "logistic model of arm, marker and their interaction, in the rows that had its value. A "
        "patient was marker-negative when the fitted benefit of treatment was under "
        f"{options.least_benefit:g}. The interaction was tested by "
        f"{'the likelihood ratio' if plain else 'a score test with a sandwich variance'}. {which} "
        f"model and its rule were refitted to {options.bootstrap:,} bootstrap samples of "
        f"{view.intake.cohort.unit}s. The optimism, a rule's mean advantage on its own sample over "
        "the trial, was taken off each measure and its percentile interval, but for the share of "
        "patients who were marker-negative."
    )


def _rules(view: TrialView) -> str:
    if not (view.table("markers")["type"] == "continuous").any():
        return ""
    return (
        "A numeric marker's rule, cut-offs and curves came from its ranks, grouped by percentile. "
        "The log odds were a natural cubic spline with five knots in the ranks' normal scores, "
        "with a weak ridge penalty. The arms differed by a straight line or, where a score test "
        f"rejected that at the {BEND_LEVEL:.0%} level, by a second spline. The rule treated where "
        f"the fitted benefit was at least {view.options.least_benefit:g}. The stated rule "
        "is this procedure's fit to all patients, and its gain is that of the same procedure, "
        "test included, in held-out patients."
    )


def _models(view: TrialView) -> Iterator[str]:
    for recipe in view.recipes:
        yield recipe.describe_model()
        if uses_ranks(recipe):
            yield "Numeric markers were replaced by the normal scores of their ranks in the trial."
        yield (
            "Its inputs were the markers, the arm and their products; a regression left the arm "
            "unpenalised."
            if fits_arms_jointly(recipe)
            else "It was fitted to each arm separately."
        )
    if view.recipes:
        yield from describe_preparation(view.recipes)


def _held_out(view: TrialView) -> str:
    options, least = view.options, view.options.least_benefit
    cost = f" Each treatment cost {least:g} of an event." if least else ""
    return (
        f"Each rule's gain over treating everyone and over treating no one was estimated by "
        f"{options.folds}-fold cross-fitting, repeated {REPEATS} times for single markers, with "
        f"augmented inverse-probability weighting.{cost} The variance was clustered by "
        f"{view.intake.cohort.unit}, and widened because folds share training data. A rule was "
        "said to beat both policies "
        "only if both gains were above zero at the one-sided 2.5% level, after Bonferroni's "
        "correction, with that level split equally between single markers and models where both "
        "were tried. Evidence of no gain required every rule's upper 95% limit to be under "
        f"{number(1000 * negligible_gain(view.trial), 1)} per 1,000, and likewise "
        "that of every rule that treats or spares one range of a marker's percentiles, or of a "
        "model's held-out benefit. Intervals were not adjusted for multiplicity, so the best of "
        "several rules tends to look better than it is."
    )


def _sites(view: TrialView) -> str:
    if len(view.trial.sizes) == 1:
        return ""
    grouped = len(view.intake.cohort.sites) > MOST_SITE_FOLDS
    each = f"each of {MOST_SITE_FOLDS} groups of sites" if grouped else "each site"
    return (
        "Arms were compared within sites, by weighting for each site's share of treated patients. "
        f"Each model and reported marker was also refitted without {each} and judged there. The "
        "sites' gains were pooled by Bayesian random-effects meta-analysis, using one variance per "
        "patient for all sites, with a half-t prior on the SD between them."
    )
