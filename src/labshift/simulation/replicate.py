"""Compute one chunk: draw the data, fit every model to it, and score each fit at new labs.

Linear rules take a fast route, which draws, fits and scores the whole chunk with a few array calls.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from labshift.core.arrays import Floats, Ints
from labshift.core.errors import InputError
from labshift.engine.failures import Failure, attempt
from labshift.estimators.batch import LinearRules, fit_linear_batch, has_linear_batch
from labshift.populations.exact import CLOSED_OVER_LABS, over_labs
from labshift.populations.labs import training_draws, training_from
from labshift.simulation.factorial import Chunk, Factorial, Replications, Task
from labshift.simulation.fitted import NEED_PROBABILITIES, Scorable, gives_probabilities, recovery
from labshift.simulation.kinds.labs import LABS, RECOVERY_METRICS, is_closed
from labshift.training.recipe import Recipe

ONE_CLASS = "ValueError: the training rows hold only one class"


def replicate(task: Task) -> Replications:
    rows = Replications.empty(task)
    rules = _fit_batches(task, rows)
    singly = [model for model in range(len(task.recipes)) if model not in rules]
    closed = [bool(rules) and _is_all_closed(item, task) for item in task.scenarios]
    for place in np.flatnonzero(closed).tolist():
        for model, batch in rules.items():
            values = _closed_values(task.recipes[model], batch, task.scenarios[place], task)
            _put(task, rows, (place, model, slice(None)), values)
    if singly or not all(closed):
        for offset in range(task.chunk.size):
            fits = _fit_singly(task, rows, offset, singly)
            from_batches = {
                model: _one_of_batch(task.recipes[model], batch, offset)
                for model, batch in rules.items()
            }
            for place, done in enumerate(closed):
                _score(task, rows, (place, offset), fits if done else fits | from_batches)
    for where in rows.failures:
        rows.values[:, *where] = np.nan
    return rows


def is_vectorised(task: Task) -> bool:
    """Whether the chunk runs with next to no Python for each replication."""
    return all(_is_batched(recipe, task) for recipe in task.recipes) and all(
        _is_all_closed(scenario, task) for scenario in task.scenarios
    )


def is_study_vectorised(study: Factorial) -> bool:
    tasks = (Task.of(study, 0, Chunk(group, 0, 1)) for group in range(len(study.groups)))
    return all(map(is_vectorised, tasks))


def _fit_batches(task: Task, rows: Replications) -> dict[int, LinearRules]:
    models = [m for m, recipe in enumerate(task.recipes) if _is_batched(recipe, task)]
    data = training_sets(task) if models else ()
    rules = {}
    for model in models:
        rules[model], reasons = _fit_batch(task.recipes[model].estimator, *data)
        rows.converged[model] = rules[model].converged
        for offset in np.flatnonzero(np.isnan(rules[model].intercepts)).tolist():
            _fail(task, rows, model, offset, reasons.get(offset, ONE_CLASS))
    return rules


def _fit_batch(estimator: Any, *data: Any) -> tuple[LinearRules, dict[int, str]]:
    """If the batch fails, fit each data set alone, so that only those at fault are lost."""
    together = _attempt(fit_linear_batch, estimator, *data)
    if not isinstance(together, Failure):
        return together, {}
    count, _, width = data[0].shape
    rules = LinearRules(np.zeros((count, width)), np.full(count, np.nan), np.ones(count, bool))
    reasons = {}
    for offset in range(count):
        alone = _attempt(fit_linear_batch, estimator, *(part[[offset]] for part in data))
        if isinstance(alone, Failure):
            reasons[offset] = alone.reason
            continue
        for whole, part in zip(rules, alone, strict=True):
            whole[offset] = part[0]
    return rules, reasons


def _fit_singly(task: Task, rows: Replications, offset: int, models: list[int]) -> dict[int, Any]:
    if not models:
        return {}
    rng, seed = next(task.streams("training", offset))
    data = task.kind.draw(task.scenarios[0], rng)
    fits = {}
    for model in models:
        fitted = _attempt(task.kind.fit, task.recipes[model], data, task.evaluation, seed)
        if isinstance(fitted, Failure):
            _fail(task, rows, model, offset, fitted.reason)
        else:
            fits[model] = fitted
            rows.converged[model, offset] = getattr(fitted, "converged", True)
    return fits


def _score(task: Task, rows: Replications, where: tuple[int, int], fits: dict[int, Any]) -> None:
    place, offset = where
    # Scenarios of a group share their random numbers, which keeps curves across them smooth.
    rng, _ = next(task.streams("evaluation", offset))
    examine = task.kind.examiner(task.scenarios[place], task.evaluation, rng)
    for model, fitted in fits.items():
        if (place, model, offset) in rows.failures:
            continue
        values = _attempt(examine, fitted)
        if isinstance(values, Failure):
            rows.failures[place, model, offset] = values.reason
        else:
            _put(task, rows, (place, model, offset), values)


def _put(task: Task, rows: Replications, where: tuple[Any, ...], values: Mapping[str, Any]) -> None:
    for column, name in enumerate(task.columns):
        rows.values[column, *where] = values.get(name, np.nan)


def _fail(task: Task, rows: Replications, model: int, offset: int, reason: str) -> None:
    rows.converged[model, offset] = True  # A failure is counted once, as a failure.
    rows.failures.update({(place, model, offset): reason for place in range(len(task.scenarios))})


def _attempt(work: Callable[..., Any], *arguments: Any) -> Any:
    """Simulated data that a model refuses is a failed fit, since the user cannot put it right."""
    try:
        return attempt(work, *arguments)
    except InputError as error:
        return Failure(f"InputError: {error}")


def _is_batched(recipe: Recipe, task: Task) -> bool:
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


def _is_all_closed(scenario: Any, task: Task) -> bool:
    closed = {*CLOSED_OVER_LABS, *RECOVERY_METRICS}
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


def _closed_values(
    recipe: Recipe, rules: LinearRules, scenario: Any, task: Task
) -> dict[str, Floats]:
    values = over_labs(scenario, (rules.weights, rules.intercepts), task.evaluation.threshold)
    return values | (recovery(rules.weights != 0, scenario.informative) if recipe.penalised else {})


def _one_of_batch(recipe: Recipe, rules: LinearRules, offset: int) -> Scorable:
    weights = rules.weights[offset]
    return Scorable(
        rule=(weights, float(rules.intercepts[offset])),
        selected=weights != 0 if recipe.penalised else None,
        probabilities=recipe.penalised,
    )
