"""The fast route: draw, fit and score a whole chunk of linear rules with a few array calls."""

from typing import Any

import numpy as np

from labshift.core.arrays import Floats, Ints
from labshift.estimators.batch import LinearRules, has_linear_batch
from labshift.populations.exact import CLOSED_OVER_LABS, over_labs
from labshift.populations.labs import training_draws, training_from
from labshift.simulation.fitted import (
    NEED_PROBABILITIES,
    RECOVERY,
    Scorable,
    gives_probabilities,
    recovery,
)
from labshift.simulation.kinds.labs import LABS, is_closed
from labshift.simulation.rows import Task
from labshift.training.recipe import Recipe


def is_batched(recipe: Recipe, task: Task) -> bool:
    """Whether the model has a batched fit whose rule can give every metric that is wanted."""
    evaluation, estimator = task.evaluation, recipe.estimator
    plain = recipe == Recipe(recipe.name, estimator) and not evaluation.schemes
    if not (task.kind == LABS and plain and has_linear_batch(estimator)):
        return False
    if estimator.random_state is not None or any(item.adapts for item in task.scenarios):
        return False
    # A network's rule gives its calls at one half and its ranking, but not its risks.
    wants_risks = gives_probabilities(estimator) and set(task.columns) & set(NEED_PROBABILITIES)
    return recipe.penalised or (evaluation.threshold == 0.5 and not wants_risks)


def is_all_closed(scenario: Any, task: Task) -> bool:
    closed = {*CLOSED_OVER_LABS, *RECOVERY}
    return is_closed(scenario, task.evaluation) and set(task.columns) <= closed


def training_sets(task: Task) -> tuple[Floats, Ints, Ints]:
    """The markers, outcomes and fitting seeds of each replication."""
    scenario, count = task.scenarios[0], task.chunk.size
    draws, seeds = np.empty((count, *training_draws(scenario))), []
    for of_replication, (rng, seed) in zip(draws, task.streams("training"), strict=True):
        rng.standard_normal(out=of_replication)
        seeds.append(seed)
    markers, outcome = training_from(scenario, draws)
    return markers.reshape(count, -1, scenario.markers), outcome.reshape(count, -1), np.array(seeds)


def closed_values(
    recipe: Recipe, rules: LinearRules, scenario: Any, task: Task
) -> dict[str, Floats]:
    values = over_labs(scenario, (rules.weights, rules.intercepts), task.evaluation.threshold)
    return values | (recovery(rules.weights != 0, scenario.informative) if recipe.penalised else {})


def one_of_batch(recipe: Recipe, rules: LinearRules, offset: int) -> Scorable:
    weights = rules.weights[offset]
    return Scorable(
        rule=(weights, float(rules.intercepts[offset])),
        selected=weights != 0 if recipe.penalised else None,
        probabilities=recipe.penalised,
    )
