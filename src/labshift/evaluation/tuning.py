"""Among very many sites, the fits that leave out one each share a few tunings of the network.

Tuning is fifty trainings, and its choice hardly depends on which small site is missing.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from labshift.core.cohort import Cohort
from labshift.core.finding import Finding
from labshift.engine.failures import Failure, attempt
from labshift.engine.seeds import derive
from labshift.engine.workers import Stage, Workers
from labshift.estimators.network import Network
from labshift.evaluation.splits import Split, site_splits
from labshift.preprocessing.preparation import Preparation
from labshift.training.recipe import Recipe
from labshift.training.registry import is_tuned
from labshift.training.trained import train

MANY_SITES, GROUPS = 40, 10
_FEWEST_SHARE = 0.8  # Of a fit's rows, which the tuning that it borrows must have had.


SHARED = Finding(
    "shared_tuning",
    f"With over {MANY_SITES} sites, a network that was fitted without one site took its size and "
    "decay, where it could, from a tuning without a whole group of sites, that one among them.",
)
"""Marks each fit that borrowed a tuning. It also serves as a sentence of the methods."""


def shared_tuning(
    recipe: Recipe, cohort: Cohort, seed: int, splits: Sequence[Split], workers: Workers | None
) -> dict[str, Recipe]:
    """By a split's key, the recipe with a size and decay chosen from its own training rows alone.

    A split that is not here tunes for itself.
    """
    network = isinstance(recipe.estimator, Network) and is_tuned(recipe.estimator)
    if not network or len(cohort.sites) <= MANY_SITES:
        return {}

    def tune(group: Split) -> Recipe | None:
        found = attempt(_tuned, recipe, cohort.take(group.train), derive(seed, "tune", group.key))
        return None if isinstance(found, Failure) else found

    groups = site_splits(cohort, seed, GROUPS)
    lenders = {split.key: _lender(split, groups, len(cohort)) for split in splits}
    needed = [group for group in groups if group in lenders.values()]
    recipes = Stage(tune, needed, list).alone(workers, f"{recipe.name}: tuning")
    tuned = dict(zip(needed, recipes, strict=True))
    return {key: tuned[group] for key, group in lenders.items() if group and tuned[group]}


def _tuned(recipe: Recipe, rows: Cohort, seed: int) -> Recipe | None:
    if recipe.estimator.screens_in(len(rows), len(Preparation.learn(recipe, rows).sources)):
        return None  # Its columns are chosen with its shape.
    network = train(recipe, rows, seed).estimator
    chosen = {"hidden": network.hidden_, "decay": network.decay_}
    return replace(recipe, estimator=clone(recipe.estimator).set_params(**chosen))


def _lender(split: Split, groups: Sequence[Split], rows: int) -> Split | None:
    """A group whose training rows are most of the split's, and no others."""
    allowed = np.zeros(rows, bool)
    allowed[split.train] = True
    large = (group for group in groups if len(group.train) >= _FEWEST_SHARE * len(split.train))
    return next((group for group in large if allowed[group.train].all()), None)
