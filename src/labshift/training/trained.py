"""Train a recipe on some rows, and get risks for others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, listed
from labshift.core.finding import Finding
from labshift.engine.seeds import stream
from labshift.estimators.kernels.moments import moments
from labshift.estimators.sklearn_adapter import routing
from labshift.estimators.sklearn_adapter.inner_folds import (
    group_splitter,
    keep_groups_together,
    refuse_misrouting,
)
from labshift.preprocessing.imputation.mice import Imputations, impute
from labshift.preprocessing.preparation import SITE, Preparation
from labshift.preprocessing.terms.expansion import sway
from labshift.stats.estimate import variances
from labshift.training.learning import Fit, Learning, TrainingSet, one_outcome_finding
from labshift.training.panels.selection import Panel, choose_panel, without_offsets
from labshift.training.recipe import Recipe
from labshift.training.registry import is_ours

_SITE_INTERCEPT_SD = 5.0


@dataclass(frozen=True, eq=False)
class Trained:
    """A fitted estimator with the preparation that was learned beside it.

    Attributes:
        spread: The SD of each column of the design in training, or 0 if a penalty dropped it.
        default_threshold: The prediction without markers: a risk, a mean, or the classes' shares.
        imputations: What the gaps in the training rows were, in each of the fits that were pooled.
        term_effects: The `effects` of the markers that terms name, by position.
        panel: Any that was chosen. The preparation then knows only its markers and the covariates.
    """

    recipe: Recipe
    preparation: Preparation
    fit: Fit
    spread: Floats
    default_threshold: Any
    imputations: Imputations | None = None
    term_effects: Mapping[int, float] = field(default_factory=dict)
    panel: Panel | None = None

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def family(self) -> str:
        return self.recipe.family

    @property
    def names(self) -> tuple[str, ...]:
        """The markers that it reads, as any `Predictor` tells."""
        return self.preparation.names

    @property
    def estimator(self) -> Any:
        return self.fit.estimator

    def lightened(self) -> "Trained":
        """The same model, fit to be kept: it holds no copy of a wide training table."""
        preparation = replace(self.preparation, imputer=self.preparation.imputer.lightened())
        return replace(self, preparation=preparation)

    def risk(self, cohort: Cohort, same_sites: bool = False) -> Floats:
        """Each row's risk, expected value or row of the classes' risks. Outcomes are never read.

        `same_sites` says that the rows come from the training rows' own table, so that a site
        seen in training keeps its intercept and correction. Otherwise every site is new.
        """
        adjusted = self.preparation.adjusted(cohort, same_sites)
        return self.fit.predict(self.preparation, adjusted, same_sites)

    @property
    def findings(self) -> tuple[Finding, ...]:
        name, fit, found = self.name, self.fit, []
        if fit.one_outcome:
            found = [one_outcome_finding(name, fit.one_outcome)]
        elif fit.separation:
            found = [fit.separation(name)]
        elif not fit.converged:
            explanation = f"A fit of {name} stopped before it converged. Its risks were still used."
            found = [Finding("not_converged", explanation)]
        return (*found, *(caveat(name) for caveat in fit.caveats))

    def column_effects(self) -> Floats | None:
        """The log odds ratio per SD of each column of the design, if the model is linear."""
        coefficients = _coefficients(self.estimator, len(self.spread))
        return coefficients * self.spread if len(coefficients) == len(self.spread) else None

    def effects(self) -> Floats | None:
        """Each marker's log odds ratio per SD, or None unless the model is linear.

        A categorical marker gets that of its strongest category.
        """
        standardised, sources = self.column_effects(), self.preparation.sources
        if standardised is None:
            return None
        weakest_first = np.argsort(np.abs(standardised))
        weakest_first = weakest_first[sources[weakest_first] >= 0]
        effects = np.zeros(len(self.preparation.names))
        effects[sources[weakest_first]] = standardised[weakest_first]
        effects[list(self.term_effects)] = list(self.term_effects.values())
        return effects

    def category_effects(self) -> dict[int, Floats]:
        """For each categorical marker of a linear model, the log odds that each category adds.

        Only their differences mean anything. A category that training did not have gets NaN.
        A marker that a term names is left out, since its own columns are not its whole effect.
        """
        if self.column_effects() is None:
            return {}
        preparation, effects = self.preparation, {}
        for column, coding in preparation.categories.items():
            if preparation.names[column] in preparation.expansion.markers:
                continue
            added = np.full(len(preparation.levels[preparation.names[column]]), np.nan)
            added[coding.codes] = 0
            pairs = _by_pair(self.estimator)[:, preparation.sources == column]
            added[coding.codes[coding.kept]] = max(pairs, key=np.linalg.norm)
            effects[column] = added
        return effects

    def effects_in(self, cohort: Cohort) -> tuple[Floats | None, dict[int, Floats]]:
        """`effects` and `category_effects` by this cohort's markers, of which it may read few."""
        own, by_category = self.effects(), self.category_effects()
        if own is None or self.panel is None:
            return own, by_category
        places, effects = [cohort.position[n] for n in self.names], np.zeros(len(cohort.names))
        effects[places] = own
        unread = {cohort.position[n]: np.zeros(len(kinds)) for n, kinds in cohort.levels.items()}
        unread = {column: added for column, added in unread.items() if column not in places}
        return effects, unread | {places[column]: added for column, added in by_category.items()}


def train(recipe: Recipe, cohort: Cohort, seed: int) -> Trained:
    """Learn the preparation and fit the estimator, from these rows and nothing else."""
    if not cohort.outcome.can_teach:
        raise ValueError("the training rows hold only one class")
    recipe = replace(recipe, family=cohort.family)
    if panel := _panel(recipe, cohort, seed):
        kept = {*recipe.clinical, *panel.markers}
        cohort = cohort.select(tuple(sorted(kept, key=cohort.position.__getitem__)))
        terms = tuple(term for term in recipe.terms if kept.issuperset(term.markers))
        recipe = replace(recipe, terms=terms)
    preparation, adjusted = Preparation.learn_and_adjust(recipe, cohort)
    imputations = imputed(recipe, preparation, adjusted, stream(seed, "imputation"))
    versions = imputations.completed(adjusted) if imputations else [adjusted]
    fitted = [_fitted(recipe, preparation, cohort, version, seed, panel) for version in versions]
    (fit, spread), usual = fitted[0], Learning.of(cohort).usual(cohort)
    fit = fit.pooled([each for each, _ in fitted]) if imputations else fit
    trained = Trained(recipe, preparation, fit, spread, usual, imputations, panel=panel)
    if preparation.expansion.terms and trained.column_effects() is not None:
        return replace(trained, term_effects=_term_effects(trained, adjusted))
    return trained


def _panel(recipe: Recipe, cohort: Cohort, seed: int) -> Panel | None:
    if recipe.max_markers is None:
        return None
    if recipe.panels is not None:
        return recipe.panels[cohort.rows.tobytes()].first(recipe.max_markers)
    groups = _groups(recipe, cohort)
    return choose_panel(recipe, cohort, recipe.max_markers, seed, groups, recipe.adjusts)


def imputed(
    recipe: Recipe, preparation: Preparation, adjusted: Cohort, rng: np.random.Generator
) -> Imputations | None:
    """None if the recipe asks for none, or the rows have no gap."""
    if not recipe.imputations:
        return None
    outcome = Learning.of(adjusted).outcome_columns(adjusted)
    if adjusted.weight is not None:  # They carry whatever the sampling depended on.
        outcome = np.column_stack([outcome, np.log(adjusted.weight)])
    return impute(preparation, adjusted, outcome, recipe.imputations, rng)


def _fitted(
    recipe: Recipe,
    preparation: Preparation,
    cohort: Cohort,
    adjusted: Cohort,
    seed: int,
    panel: Panel | None,
) -> tuple[Fit, Floats]:
    design = preparation.encoded(adjusted, same_sites=True)
    if not design.shape[1]:
        raise ValueError("no marker varies in the training rows")
    estimator = _configured(recipe, preparation, len(cohort), seed)
    if panel and recipe.shrinks:
        estimator.shrinkage = panel.shrinkage[-1]
    if recipe.aligns_sites:
        design = without_offsets(design, preparation.made_of(preparation.continuous), cohort)
    metadata = partial(_metadata_for, recipe, estimator, preparation, seed=seed)
    own_levels = recipe.stratified and bool(recipe.site_intercepts)
    scale_seed = seed if recipe.transforms_outcome else None
    rows = TrainingSet(cohort, preparation, adjusted, design, metadata, own_levels, scale_seed)
    return recipe.learner.fit(estimator, rows), _spread(recipe, estimator, design, cohort.weight)


def _term_effects(trained: Trained, adjusted: Cohort) -> dict[int, float]:
    """The SD that a marker gives the score, with the sign of its trend: for a line, its effect."""
    preparation, effects = trained.preparation, {}

    def score(coefficients: Floats, cohort: Cohort) -> Floats:
        return preparation.encoded(cohort, same_sites=True) @ coefficients

    for column in map(preparation.names.index, preparation.expansion.markers):
        pairs = (sway(partial(score, row), adjusted, column) for row in _by_pair(trained.estimator))
        steps, moves = max(pairs, key=lambda pair: pair[1] @ pair[1])
        effects[column] = float(np.copysign(np.sqrt(np.mean(moves**2) / 2), steps @ moves))
    return effects


def _coefficients(estimator: Any, columns: int) -> Floats:
    """One for each column, which for several classes is that of the two that it parts most."""
    found = _by_pair(estimator)
    if found.shape[1] != columns:
        return found.ravel()
    return found[np.abs(found).argmax(axis=0), np.arange(columns)]


def _by_pair(estimator: Any) -> Floats:
    """The coefficients as one row, or with a row for each class against each earlier one."""
    found = np.atleast_2d(getattr(estimator, "coef_", ()))
    earlier, later = np.triu_indices(len(found), 1)
    return found[later] - found[earlier] if len(later) else found


def _spread(recipe: Recipe, estimator: Any, design: Floats, weight: Floats | None) -> Floats:
    """Fits to several imputations share the first one's, and may each use other columns."""
    if weight is not None:
        return np.sqrt(variances(design, weight))
    coefficients = _coefficients(estimator, design.shape[1])
    used, spread = np.flatnonzero(coefficients), np.zeros(len(coefficients))
    sparse = recipe.penalised and 2 * len(used) < len(spread) == design.shape[1]
    if recipe.imputations or not sparse:
        return moments(design).sd
    spread[used] = moments(design.take(used, axis=1)).sd
    return spread


def check_recipe(recipe: Recipe, cohort: Cohort, resampled: bool = False) -> None:
    """Refuse, before anything is fitted, what training on these rows or on resamples would."""
    estimator = _fresh(recipe)
    recipe.learner.check(recipe.name, estimator, cohort)
    grouped = _group_inner_folds(recipe, estimator, cohort, seed=0) is not None or resampled
    refuse_misrouting(estimator, dict.fromkeys(["site", "groups"] if grouped else ["site"]))
    if resampled:
        keep_groups_together(
            estimator, cohort.outcome.groups(), np.arange(len(cohort)), 0, would_leak=True
        )
    if get_tags(recipe.estimator).input_tags.positive_only:
        preparation = Preparation.learn(recipe, cohort)
        negative = (preparation.design(cohort, same_sites=True) < 0).any(axis=0)
        if names := [preparation.columns[column] for column in np.flatnonzero(negative)]:
            raise InputError(
                f"{recipe.name} takes no negative numbers, and there are some in {listed(names)}. "
                "Choose another model, or put a MinMaxScaler(clip=True) before it in a pipeline."
            )


def _metadata_for(
    recipe: Recipe, estimator: Any, preparation: Preparation, cohort: Cohort, seed: int
) -> dict[str, Any]:
    """What the estimator may ask for. Its inner folds are made to respect any groups."""
    metadata = {
        "site": cohort.site,
        "continuous": preparation.made_of(preparation.continuous),
    }
    if recipe.stratified or cohort.matched is not None:
        metadata["strata"] = recipe.strata(cohort)
    if (groups := _group_inner_folds(recipe, estimator, cohort, seed)) is not None:
        metadata["groups"] = groups
    return metadata


def _group_inner_folds(recipe: Recipe, estimator: Any, cohort: Cohort, seed: int) -> Ints | None:
    groups = _groups(recipe, cohort)
    if groups is None and (splitter := group_splitter(estimator)) is not None:
        if cohort.patient is None and not recipe.tune_by_site:
            raise InputError(
                f"In {recipe.name}, {type(splitter).__name__} needs groups of rows. Give --patient "
                "to keep patients together, --tune-by-site for sites, or a number of folds as cv."
            )
        groups = np.arange(len(cohort))
    if groups is not None:
        keep_groups_together(estimator, cohort.outcome.groups(), groups, seed, _has_repeats(cohort))
    return groups


def _configured(recipe: Recipe, preparation: Preparation, rows: int, seed: int) -> Any:
    estimator = _fresh(recipe)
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


def _fresh(recipe: Recipe) -> Any:
    estimator = clone(recipe.estimator)
    return estimator if is_ours(estimator) else routing.with_probabilities(estimator)


def _has_repeats(cohort: Cohort) -> bool:
    return cohort.patient is not None and len(np.unique(cohort.patient)) < len(cohort)


def _groups(recipe: Recipe, cohort: Cohort) -> Ints | None:
    """The rows that must share an inner fold."""
    patients = cohort.patient if _has_repeats(cohort) and cohort.matched is None else cohort.matched
    if not (recipe.tune_by_site or cohort.confounded):
        return patients
    by_site = recipe.tune_by_site and (len(cohort.sites) > 1 or not cohort.confounded)
    sites = cohort.site if by_site else cohort.batches
    if (
        patients is not None
    ):  # A patient seen at two sites, or in two batches, counts with the first.
        _, first, patient = np.unique(patients, return_index=True, return_inverse=True)
        sites = sites[first][patient]
    return sites if sites.min() < sites.max() else patients
