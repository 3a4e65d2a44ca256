"""Set an estimator up for a design: its inputs, penalties, metadata and inner folds."""

from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.base import clone

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.estimators.sklearn_adapter import routing
from labshift.estimators.sklearn_adapter.inner_folds import group_splitter, keep_groups_together
from labshift.estimators.sklearn_adapter.nested import parts
from labshift.preprocessing.preparation import SITE, Preparation
from labshift.training.recipe import Recipe
from labshift.training.registry import is_ours

_SITE_INTERCEPT_SD = 5.0


def metadata_for(
    recipe: Recipe, estimator: Any, preparation: Preparation, cohort: Cohort, seed: int
) -> dict[str, Any]:
    """What the estimator may ask for. Its inner folds are made to respect any groups."""
    metadata = {
        "site": cohort.site,
        "continuous": preparation.made_of(preparation.continuous),
    }
    if recipe.stratified:
        metadata["strata"] = cohort.own_site
    if (groups := group_inner_folds(recipe, estimator, cohort, seed)) is not None:
        metadata["groups"] = groups
    return metadata


def group_inner_folds(recipe: Recipe, estimator: Any, cohort: Cohort, seed: int) -> Ints | None:
    groups = _groups(recipe, cohort)
    if groups is None and (splitter := group_splitter(estimator)) is not None:
        if cohort.patient is None and not recipe.tune_by_site:
            raise InputError(
                f"In {recipe.name}, {type(splitter).__name__} needs groups of rows. Give --patient "
                "to keep patients together, --tune-by-site for sites, or a number of folds as cv."
            )
        groups = np.arange(len(cohort))
    if groups is not None:
        keep_groups_together(estimator, cohort.events.event, groups, seed, _has_repeats(cohort))
    return groups


def inputs_for(
    estimator: Any, preparation: Preparation, cohort: Cohort, same_sites: bool
) -> pd.DataFrame | Floats:
    """For an `adjusted` cohort. A pipeline that imputes, or picks and encodes columns by name, is
    left those jobs."""
    design = preparation.encoded(cohort, same_sites)
    if is_ours(estimator):
        return design
    design, steps = np.require(design, requirements="W"), parts(estimator, tried=False)
    imputes = any(type(step).__module__.startswith("sklearn.impute") for step in steps)
    by_name = any(isinstance(step, sklearn.compose.ColumnTransformer) for step in steps)
    if not (imputes or by_name):
        return design
    markers, numeric = cohort.markers, preparation.numeric
    if imputes:
        design[:, : len(numeric)] = markers[:, numeric]
    if not by_name:
        return design
    table = pd.DataFrame(design, columns=preparation.columns)
    table = table.loc[:, ~np.isin(preparation.sources, list(preparation.categories))]
    for column in preparation.categories:
        name = preparation.names[column]
        labels = dict(enumerate(cohort.levels[name]))
        table[name] = pd.Series(markers[:, column]).map(labels).astype(object)
    names = [name for name in preparation.names if name in table]
    return table[[*names, *table.columns.difference(names)]]


def configured(recipe: Recipe, preparation: Preparation, rows: int, seed: int) -> Any:
    estimator = fresh(recipe)
    routing.make_repeatable(estimator, seed)
    free = preparation.sources == SITE
    if recipe.clinical:
        free |= preparation.made_of(np.isin(preparation.names, recipe.clinical))
    if recipe.penalised and free.any():
        factor = 1.0 if estimator.penalty_factor is None else np.asarray(estimator.penalty_factor)
        estimator.penalty_factor = np.where(free, 0.0, factor)
    if preparation.sites is not None and getattr(estimator, "ridge", 0) is None:
        # A vague prior keeps the intercepts identified when tuning leaves a whole site out.
        estimator.ridge = (preparation.sources == SITE) / (rows * _SITE_INTERCEPT_SD**2)
    return estimator


def fresh(recipe: Recipe) -> Any:
    estimator = clone(recipe.estimator)
    return estimator if is_ours(estimator) else routing.with_probabilities(estimator)


def _has_repeats(cohort: Cohort) -> bool:
    return cohort.patient is not None and len(np.unique(cohort.patient)) < len(cohort)


def _groups(recipe: Recipe, cohort: Cohort) -> Ints | None:
    """The rows that must share an inner fold."""
    patients = cohort.patient if _has_repeats(cohort) else None
    if not recipe.tune_by_site:
        return patients
    sites = cohort.site
    if patients is not None:  # A patient seen at two sites counts with the first.
        _, first, patient = np.unique(patients, return_index=True, return_inverse=True)
        sites = sites[first][patient]
    return sites if sites.min() < sites.max() else patients
