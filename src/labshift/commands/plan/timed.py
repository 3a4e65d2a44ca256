"""What a pilot with times to an event can give: Riley's minimum size, and no simulated designs."""

import math
from dataclasses import dataclass

import numpy as np

from labshift.commands.plan.options import PlanOptions
from labshift.commands.plan.pilot import held_out
from labshift.commands.plan.sample_size import EventRate, RileySize, check_r2, riley_timed
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.engine.workers import Workers
from labshift.metrics.sample import safe_logit
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.preprocessing.preparation import Preparation
from labshift.stats.cox import fit_cox
from labshift.stats.estimate import Z, design_effect
from labshift.training.recipe import Recipe


@dataclass(frozen=True)
class TimedPlan:
    """`r2_limits` is the 95% interval of an R² that came from the pilot's `recipe`.

    `categories` says that some marker is categorical.
    """

    events: EventRate
    parameters: int
    r2: float
    r2_limits: tuple[float, float] | None
    recipe: Recipe
    categories: bool

    def sizes(self, r2: float | None = None) -> RileySize:
        return riley_timed(r2 or self.r2, self.parameters, self.events)


def plan_timed(recipe: Recipe, cohort: Cohort, options: PlanOptions, workers: Workers) -> TimedPlan:
    outcome = cohort.outcome
    assert isinstance(outcome, TimeToEvent)
    rate = float(outcome.event.sum() / outcome.time.sum())
    events = EventRate(rate, float(outcome.time.mean()), outcome.horizon)
    preparation = Preparation.learn(Recipe("", None), cohort)
    categories = preparation.categories.values()
    parameters = len(preparation.numeric) + sum(len(coding.codes) - 1 for coding in categories)
    if options.r2 is not None:
        check_r2(options.r2, events.largest_r2, "with this share of events")
        return TimedPlan(events, parameters, options.r2, None, recipe, bool(categories))
    r2, lower, upper = _validated_r2(recipe, cohort, options.seed, workers)
    return TimedPlan(events, parameters, r2, (lower, upper), recipe, bool(categories))


def _validated_r2(recipe: Recipe, cohort: Cohort, seed: int, workers: Workers) -> list[float]:
    """The Cox-Snell R² of held-out risks within sites, and its 95% limits."""
    risks = held_out(recipe, cohort, seed, workers)
    scored, root, reach = cohort.take(risks.scored), 0.0, Z
    assert isinstance(scored.outcome, TimeToEvent)
    score = np.log(np.logaddexp(0, safe_logit(risks.risk[risks.scored])))[:, None]
    if np.ptp(score):
        fit, null = (
            fit_cox(design, scored.outcome.follow_up, scored.site, ridge)
            for design, ridge in ((score, 0.0), (0 * score, 1.0))
        )
        # The likelihood ratio's signed root is about normal, with an SD of 1.
        root = np.sign(fit.coef[0]) * math.sqrt(2 * abs(fit.log_likelihood - null.log_likelihood))
        reach *= math.sqrt(design_effect(fit.pulls[:, 0], scored.patient))
    if not root > reach:
        raise InputError(
            f"The pilot shows no clear signal to plan from: the held-out risks of {recipe.name} "
            "are no better than chance would allow. State the R² that you expect with --r2."
        )
    return [-math.expm1(-((root + step) ** 2) / len(scored)) for step in (0, -reach, reach)]
