"""Among very many sites, the fits that leave out one each share a few tunings of the network.

Tuning is fifty trainings, and its choice hardly depends on which small site is missing.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from labshift.core.cohort import Cohort
from labshift.engine.failures import Failure, attempt
from labshift.engine.seeds import derive
from labshift.engine.workers import Stage, Workers
from labshift.evaluation.splits import Split, site_splits
from labshift.models.network import Network
from labshift.models.recipe import Recipe
from labshift.models.registry import is_tuned
from labshift.models.trained import train

MANY_SITES, GROUPS = 40, 10
_FEWEST_SHARE = 0.8  # Of a fit's rows, which the tuning that it borrows must have had.


def _may_share(recipe: Recipe, sites: int) -> bool:
    network = isinstance(recipe.estimator, Network) and is_tuned(recipe.estimator)
    return network and sites > MANY_SITES


def describe_sharing(recipes: Sequence[Recipe], sites: int) -> list[str]:
    """For a methods paragraph."""
    sentence = (
        f"A network's size and decay were chosen once for each of {GROUPS} groups of sites, "
        "without that group's patients, except where it also screened columns. Its weights were "
        "fitted anew without each site."
    )
    return [sentence] if any(_may_share(recipe, sites) for recipe in recipes) else []


def shared_tuning(
    recipe: Recipe, cohort: Cohort, seed: int, splits: Sequence[Split], workers: Workers | None
) -> dict[str, Recipe]:
    """By a split's key, the recipe with a size and decay chosen from its own training rows alone.

    A split that is not here tunes for itself.
    """
    if not _may_share(recipe, len(cohort.sites)):
        return {}

    def tune(group: Split) -> Recipe | None:
        trained = attempt(train, recipe, cohort.take(group.train), derive(seed, "tune", group.key))
        if isinstance(trained, Failure):
            return None
        if recipe.estimator.screens_in(len(group.train), len(trained.spread)):
            return None  # Its columns are chosen with its shape.
        chosen = {"hidden": trained.estimator.hidden_, "decay": trained.estimator.decay_}
        return replace(recipe, estimator=clone(recipe.estimator).set_params(**chosen))

    groups, found = site_splits(cohort, seed, GROUPS), {}
    recipes = Stage(tune, groups, list).alone(workers, f"{recipe.name}: tuning")
    for split in splits:
        allowed = np.zeros(len(cohort), bool)
        allowed[split.train] = True
        for group, tuned in zip(groups, recipes, strict=True):
            enough = len(group.train) >= _FEWEST_SHARE * len(split.train)
            if tuned and enough and allowed[group.train].all():
                found[split.key] = tuned
    return found
