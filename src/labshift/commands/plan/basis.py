"""What a plan rests on, a study or a pilot, and what it assumed of that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labshift.core.claim import Claim
from labshift.core.errors import counted, listed
from labshift.intake.read import Intake
from labshift.reporting.words import number, share, variance, with_interval
from labshift.simulation.kinds.labs import STORY
from labshift.simulation.planning.designs import Size
from labshift.simulation.planning.matching import MOST_HIDDEN
from labshift.simulation.planning.pilot import FEWEST_SITES, Pilot
from labshift.training.recipe import Recipe

_SET_BY_THE_PLAN = (*Size._fields, "effects_in_training")


@dataclass(frozen=True, eq=False)
class Basis:
    """`model` describes the model for the methods, and `account` any data that were read."""

    name: str
    model: str
    claims: list[Claim]
    assumptions: list[str]
    account: Sequence[str] = ()


def from_study(name: str, scenario: Any, recipe: Recipe) -> Basis:
    names = dict.fromkeys(["markers", "informative", "mu", "prevalence", "tau2"])
    names |= {key: None for key in scenario.changed() if key not in _SET_BY_THE_PLAN}
    settings = listed((f"{key} = {getattr(scenario, key)}" for key in names), most=30)
    claims = [Claim("plan.from_study", study=name)]
    return Basis(name, recipe.describe_model(), claims, [STORY, f"The scenario has {settings}."])


def from_pilot(intake: Intake, pilot: Pilot, recipe: Recipe) -> Basis:
    """The `recipe` is as the user gave it."""
    auc = {"estimate": pilot.auc.estimate, "lower": pilot.auc.lower, "upper": pilot.auc.upper}
    tau2 = pilot.assumed_tau2
    interval = with_interval(pilot.auc.estimate, pilot.auc.lower, pilot.auc.upper)
    key = "plan.shift_estimated" if tau2 is None else "plan.shift_assumed"
    facts = {"prevalence": pilot.world.prevalence, "left_out": intake.dropped}
    claims = [
        Claim(key, auc=auc, sites=pilot.sites, tau2=tau2, interval=interval),
        Claim("plan.basis", positive=intake.cohort.labels[1], **facts),
    ]
    assumed = list(_assumed_of_pilot(pilot, recipe, interval))
    return Basis(intake.source, recipe.describe(), claims, assumed, intake.account)


def _assumed_of_pilot(pilot: Pilot, recipe: Recipe, interval: str) -> Iterator[str]:
    world, several = pilot.world, pilot.sites >= FEWEST_SITES
    yield (
        f"Within a lab and class, the {counted(world.markers, 'encoded marker')} are normal, with "
        "the pilot's correlations shrunk by Ledoit and Wolf's rule."
    )
    if recipe.facts.gaps:
        yield "Gaps are filled in first, so new data is taken to be as incomplete as the pilot's."
    if recipe.facts.categories:
        yield "Categories stand in as normal scores, with their indicators' means and correlations."
    yield (
        "The signal is linear, along the direction that a lasso finds in the pilot. Its strength "
        "is not the pilot's apparent one: it is set so that the model, trained on a study of the "
        f"pilot's size, has the pilot's {'leave-one-site-out' if several else 'cross-validated'} "
        f"AUC of {interval}, up to "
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
            f"strength an SD of {number(world.signal_sd)}, chosen to match the pilot. A lab's "
            f"logit prevalence correlates by {number(world.case_mix)} with its offset in the score."
        )
    else:
        yield (
            f"Every lab has {share(world.prevalence)} cases and an equally strong signal, since "
            f"{counted(pilot.sites, 'site')} cannot show how these vary. If they do vary, the "
            "validation will be less precise than is shown."
        )
    yield "Each patient gives one sample."
