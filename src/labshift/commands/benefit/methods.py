"""The methods appendix, written from the settings of the run."""

from labshift.commands.benefit.design import REPEATS
from labshift.commands.benefit.many_markers import uses_ranks
from labshift.commands.benefit.verdict import negligible_gain
from labshift.commands.benefit.view import View
from labshift.evaluation.treatment.censoring import OWN_CURVE
from labshift.evaluation.treatment.rule import BEND_LEVEL
from labshift.evaluation.treatment.rules import fits_arms_jointly
from labshift.outcomes.survival.follow_up_page import BY_PERIOD
from labshift.preprocessing.transform import OF_SHARES, TRANSFORMS
from labshift.reporting.words import number
from labshift.stats.ipcw import LEVEL
from labshift.training.recipe import describe_preparation


def methods(view: View) -> list[str]:
    paragraphs = [_single_markers(view), _rules(view), _models(view), _held_out(view), _sites(view)]
    return [paragraph for paragraph in (_censoring(view), *paragraphs) if paragraph]


def _censoring(view: View) -> str:
    options, trial = view.result.options, view.result.trial
    if options.horizon is None:
        return ""
    text = f"The outcome was the event by {options.horizon:g} in '{options.time}'."
    text += " A competing event counted as no event." * (options.competing is not None)
    if trial.censoring is None:
        return f"{text} Nobody was censored before then."
    text += " Rows whose outcome was known were weighted by the inverse of their chance of not "
    text += "being censored, estimated within each arm"
    if len(trial.sizes) > 1:
        text += f", at each site with {OWN_CURVE} rows in each arm and at any others together"
    tried = "each marker (a number by the normal scores of its ranks)"
    if len(view.intake.cohort.names) > 1:
        tried += " and a leave-one-out prognostic index of them all"
    sentences = [
        f"{text}.",
        f"Score tests at the {LEVEL:.0%} level, with Bonferroni's correction, tried {tried} as a "
        "predictor of censoring.",
    ]
    if cox := view.arms_weighted(by_cox=True):
        sentences.append(
            f"In {cox} the chance came from a Cox model on those that entered in turn, which "
            f"assumes that censoring there depends on risk only through them. {BY_PERIOD}"
        )
    if plain := view.arms_weighted(by_cox=False):
        sentences.append(
            f"In {plain} none passed and the chance was Kaplan-Meier's, which assumes that "
            "censoring there is unrelated to risk."
        )
    known = "Variances and the bootstrap took the weights as known."
    return " ".join([*sentences, known])


def _single_markers(view: View) -> str:
    options, plain = view.result.options, view.result.trial.has_likelihood
    transform = f"{TRANSFORMS[options.transform]}. " if options.transform in TRANSFORMS else ""
    if options.transform in OF_SHARES:
        transform += "Cut-offs and curves are on that scale. "
    return (
        f"{transform}Each marker's measures were those of Janes and others (2014), from a "
        "logistic model of arm, marker and their interaction, in the rows that had its value. A "
        "patient was marker-negative when the fitted benefit of treatment was under "
        f"{options.least_benefit:g}. The interaction was tested by "
        f"{'the likelihood ratio' if plain else 'a score test with a sandwich variance'}. The "
        f"model and its rule were refitted to {options.bootstrap:,} bootstrap samples of "
        f"{view.intake.cohort.unit}s. The optimism, a rule's mean advantage on its own sample over "
        "the trial, was taken off each measure and off its percentile interval."
    )


def _rules(view: View) -> str:
    if not (view.table("markers")["type"] == "continuous").any():
        return ""
    return (
        "A numeric marker's rule, cut-offs and curves came from its ranks, grouped by percentile. "
        "The log odds were a natural cubic spline with five knots in the ranks' normal scores, "
        "with a weak ridge penalty. The arms differed by a straight line or, where a score test "
        f"rejected that at the {BEND_LEVEL:.0%} level, by a second spline. The rule treated where "
        f"the fitted benefit was at least {view.result.options.least_benefit:g}. The stated rule "
        "is this procedure's fit to all patients, and its gain is that of the same procedure, "
        "test included, in held-out patients."
    )


def _models(view: View) -> str:
    recipes = view.result.recipes
    sentences = [
        recipe.describe_model()
        + " Numeric markers were replaced by the normal scores of their ranks in the trial."
        * uses_ranks(recipe)
        + (
            " Its inputs were the markers, the arm and their products; a regression left the arm "
            "unpenalised."
            if fits_arms_jointly(recipe)
            else " It was fitted to each arm separately."
        )
        for recipe in recipes
    ]
    return " ".join([*sentences, *describe_preparation(recipes)]) if recipes else ""


def _held_out(view: View) -> str:
    options = view.result.options
    cost = f" Each treatment cost {options.least_benefit:g} of an event." * bool(
        options.least_benefit
    )
    return (
        f"Each rule's gain over treating everyone and over treating no one was estimated by "
        f"{options.folds}-fold cross-fitting, repeated {REPEATS} times for single markers, with "
        f"augmented inverse-probability weighting.{cost} The variance was clustered by "
        f"{view.intake.cohort.unit}, and widened because folds share training data. A rule was "
        "said to beat both policies "
        "only if both gains were above zero at the one-sided 2.5% level, after Bonferroni's "
        "correction, with that level split equally between single markers and models where both "
        "were tried. Evidence of no gain required every rule's upper 95% limit to be under "
        f"{number(1000 * negligible_gain(view.result.trial), 1)} per 1,000, and likewise "
        "that of every rule that treats or spares one range of a marker's percentiles, or of a "
        "model's held-out benefit. Intervals were not adjusted for multiplicity, so the best of "
        "several rules tends to look better than it is."
    )


def _sites(view: View) -> str:
    if len(view.result.trial.sizes) == 1:
        return ""
    return (
        "Arms were compared within sites, by weighting for each site's share of treated patients. "
        "Each rule was also refitted without each site and judged there. The sites' gains were "
        "pooled by Bayesian random-effects meta-analysis, using one variance per patient for all "
        "sites, with a half-t prior on the SD between them."
    )
