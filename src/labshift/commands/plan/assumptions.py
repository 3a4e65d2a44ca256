"""What a plan assumed, and its methods."""

from collections.abc import Iterator

import numpy as np

from labshift.commands.plan.analysis import RISK_OF_ERROR, Plan
from labshift.commands.plan.matching import MOST_HIDDEN
from labshift.commands.plan.pilot import FEWEST_SITES
from labshift.commands.plan.view import Basis, FromPilot, FromStudy
from labshift.core.errors import counted, listed
from labshift.populations.population import Size
from labshift.populations.scenario import Scenario
from labshift.reporting.words import number, share, variance, with_interval
from labshift.simulation.labs_kind import LABS

_SET_BY_THE_PLAN = (*Size._fields, "effects_in_training")


def assumptions(basis: Basis) -> list[str]:
    return list(_study(basis) if isinstance(basis, FromStudy) else _pilot(basis))


def methods(plan: Plan, basis: Basis) -> list[str]:
    options, threshold = plan.options, plan.world.threshold
    above = "the share of cases in training" if threshold is None else f"{threshold:g}"
    recipe = basis.recipe if isinstance(basis, FromPilot) else plan.recipe
    model = recipe.describe() if isinstance(basis, FromPilot) else recipe.describe_model()
    paragraphs = [
        f"{model} A sample was called positive at a risk above {above}.",
        " ".join(_simulation(plan)),
    ]
    if options.target:
        paragraphs.append(
            "A design meets a target if its mean does so by a one-sided t bound on its Monte Carlo "
            f"error, at the level {RISK_OF_ERROR:g}/{len(options.designs)}. The chance that such "
            f"error lets any design pass wrongly is then at most {RISK_OF_ERROR:.0%}. A target "
            "concerns the mean over studies and labs: a single study or lab can fall short of it."
        )
    if plan.riley:
        source = "a given Cox-Snell R²" if options.r2 else "the Cox-Snell R² that the AUC implies"
        paragraphs.append(
            f"The minimum size follows Riley's criteria for development, at {source}."
        )
    return paragraphs


def _simulation(plan: Plan) -> Iterator[str]:
    options = plan.options
    how = "exactly" if plan.exact else "on sampled patients"
    yield (
        f"Each of {counted(len(options.designs), 'design')} was simulated "
        f"{options.replications:,} times. In each replication the model was trained on all the "
        f"labs and scored at new ones, {how}."
    )
    if max(options.labs) > 1:
        which = ", where there were several," if min(options.labs) == 1 else ""
        yield (
            f"In {options.validations:,} of them each lab{which} was also left out in turn, and "
            "the results were pooled by Bayesian random-effects meta-analysis, to give the width "
            "of the 95% confidence interval. That interval was widened as far as the models "
            "disagreed, by Nadeau and Bengio's correction for correlated errors."
        )


def _study(basis: FromStudy) -> Iterator[str]:
    scenario = basis.world.population
    assert isinstance(scenario, Scenario)
    names = dict.fromkeys(["markers", "informative", "mu", "prevalence", "tau2"])
    names |= {name: None for name in scenario.changed() if name not in _SET_BY_THE_PLAN}
    yield LABS.story
    yield f"The scenario has {listed((f'{n} = {getattr(scenario, n)}' for n in names), most=30)}."


def _pilot(basis: FromPilot) -> Iterator[str]:
    pilot, world = basis.pilot, basis.pilot.world
    several = pilot.sites >= FEWEST_SITES
    yield (
        f"Within a lab and class, the {counted(world.markers, 'encoded marker')} are normal, with "
        "the pilot's correlations shrunk by Ledoit and Wolf's rule."
    )
    if basis.recipe.facts.gaps:
        yield "Gaps are filled in first, so new data is taken to be as incomplete as the pilot's."
    if basis.recipe.facts.categories:
        yield "Categories stand in as normal scores, with their indicators' means and correlations."
    yield (
        "The signal is linear, along the direction that a lasso finds in the pilot. Its strength "
        "is not the pilot's apparent one: it is set so that the model, trained on a study of the "
        f"pilot's size, has the pilot's {'leave-one-site-out' if several else 'cross-validated'} "
        f"AUC of {with_interval(pilot.auc.estimate, pilot.auc.lower, pilot.auc.upper)}, up to "
        f"{MOST_HIDDEN:g} times the strength that this AUC itself implies. Markers "
        "too weak for the pilot to find are left without a signal, so a much larger study may gain "
        "more than is shown."
    )
    source = "as estimated from the pilot's sites"
    if pilot.assumed_tau2 is not None:
        source = f"with {pilot.assumed_tau2:g} assumed for every continuous marker"
    yield (
        "Each lab adds independent normal offsets to the markers. Their τ² runs from "
        f"{variance(world.tau2.min())} to {variance(world.tau2.max())} with a median of "
        f"{variance(float(np.median(world.tau2)))}, {source}."
    )
    if world.shared_sd:
        yield (
            "The pilot's sites moved the model's score by more than such offsets would. So each "
            "lab also adds one offset that moves all the markers as disease does, with an SD of "
            f"{number(world.shared_sd)} times the best score's SD within a lab and class."
        )
    yield (
        "Real scores are not quite normal. To give the pilot's balance of sensitivity and "
        f"specificity, the threshold at new labs is {'lowered' if world.lean > 0 else 'raised'} by "
        f"{number(abs(world.lean))} of the score's SD."
    )
    if several:
        yield (
            f"A typical lab has {share(world.prevalence)} cases. Between labs, the logit of "
            f"prevalence has an SD of {number(world.prevalence_sd)} and the log of the signal's "
            f"strength an SD of {number(world.signal_sd)}, as estimated from the pilot. A lab's "
            f"logit prevalence correlates by {number(world.case_mix)} with its offset in the score."
        )
    else:
        yield (
            f"Every lab has {share(world.prevalence)} cases and an equally strong signal, since "
            f"{counted(pilot.sites, 'site')} cannot show how these vary. If they do vary, the "
            "validation will be less precise than is shown."
        )
    yield "Each patient gives one sample."
