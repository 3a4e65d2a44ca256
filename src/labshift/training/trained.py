"""Train a recipe on some rows, and get risks for others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils import get_tags

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, listed
from labshift.core.finding import Finding
from labshift.engine.seeds import stream
from labshift.estimators.base import BinaryClassifier, LinearClassifier
from labshift.estimators.cox import HazardModel
from labshift.estimators.kernels.moments import moments
from labshift.estimators.sklearn_adapter import routing
from labshift.estimators.sklearn_adapter.convergence import all_converged, convergence_warnings
from labshift.estimators.sklearn_adapter.inner_folds import keep_groups_together, refuse_misrouting
from labshift.estimators.sklearn_adapter.weights import (
    fit_weighted,
    short_sites_finding,
    training_weights,
)
from labshift.outcomes.survival.cause_specific_cox import CauseSpecificCox
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.preprocessing.imputation.mice import Imputations, impute
from labshift.preprocessing.preparation import Preparation
from labshift.preprocessing.terms.expansion import sway
from labshift.stats.conditional import random_intercepts
from labshift.training import separation
from labshift.training.configuring import (
    configured,
    fresh,
    group_inner_folds,
    inputs_for,
    metadata_for,
)
from labshift.training.recipe import Recipe
from labshift.training.rubin import mean_estimator, mean_timing


@dataclass(frozen=True, eq=False)
class Trained:
    """A fitted estimator with the preparation that was learned beside it.

    Attributes:
        spread: The SD of each column of the design in training, or 0 if a penalty dropped it.
        default_threshold: That of the training rows' outcome.
        separated: Whether the classes could be split without error, so the fit has no optimum.
        one_outcome: Short of that, the categories that left an unpenalised fit with no optimum.
        timing: For a Cox model, what turns its scores into risks.
        short_sites: Whether a classifier had to do without sites that fell short of the horizon.
        site_intercepts: After a conditional fit, those that training sites keep, by their codes.
        imputations: What the gaps in the training rows were, in each of the fits that were pooled.
        others: The fits to the later imputations, if they are not linear. Risks are their mean.
        term_effects: The `effects` of the markers that terms name, by position.
    """

    recipe: Recipe
    preparation: Preparation
    estimator: Any
    spread: Floats
    default_threshold: float
    separated: bool
    converged: bool = True
    one_outcome: tuple[str, ...] = ()
    timing: CauseSpecificCox | None = None
    short_sites: bool = False
    site_intercepts: Mapping[int, float] = field(default_factory=dict)
    imputations: Imputations | None = None
    others: tuple["Trained", ...] = ()
    term_effects: Mapping[int, float] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.recipe.name

    def lightened(self) -> "Trained":
        """The same model, fit to be kept: it holds no copy of a wide training table."""
        preparation = replace(self.preparation, filling=self.preparation.filling.lightened())
        others = tuple(replace(other, preparation=preparation) for other in self.others)
        return replace(self, preparation=preparation, others=others)

    def risk(self, cohort: Cohort, same_sites: bool = False) -> Floats:
        """Each row's predicted risk. Outcomes are never read.

        `same_sites` says that the rows come from the training rows' own table, so that a site
        seen in training keeps its intercept and correction. Otherwise every site is new.
        """
        adjusted = self.preparation.adjusted(cohort, same_sites)
        inputs = inputs_for(self.estimator, self.preparation, adjusted, same_sites)
        if not self.others:
            return self._risk(inputs, cohort, same_sites)
        return np.mean([fit._risk(inputs, cohort, same_sites) for fit in (self, *self.others)], 0)

    def _risk(self, inputs: Any, cohort: Cohort, same_sites: bool) -> Floats:
        if self.timing is not None:
            return self.timing.risk(inputs, site=cohort.site if same_sites else None)
        if same_sites and self.site_intercepts:
            usual = self.estimator.intercept_[0]
            own = [self.site_intercepts.get(code, usual) for code in cohort.site.tolist()]
            return expit(inputs @ self.estimator.coef_[0] + own)
        site = cohort.site if same_sites else -1 - cohort.site
        with routing.routed(self.estimator, "predict_proba", {"site": site}) as metadata:
            risk = np.asarray(self.estimator.predict_proba(inputs, **metadata), np.float64)[:, 1]
        if not np.isfinite(risk).all():
            raise FloatingPointError("the model's risks are not all finite")
        return np.clip(risk, 0, 1)

    @property
    def findings(self) -> tuple[Finding, ...]:
        short = (short_sites_finding(self.name),) if self.short_sites else ()
        return (*self._fit_findings(), *short)

    def _fit_findings(self) -> tuple[Finding, ...]:
        name = self.recipe.name
        if self.one_outcome:
            return (separation.one_outcome_finding(name, self.one_outcome),)
        if self.timing is not None and getattr(self.estimator, "separated_", False):
            return (separation.ordering_finding(name),)
        if self.separated or getattr(self.estimator, "separated_", False):
            return (separation.separation_finding(name, complete=self.separated),)
        if not self.converged:
            explanation = f"A fit of {name} stopped before it converged. Its risks were still used."
            return (Finding("not_converged", explanation),)
        return ()

    def column_effects(self) -> Floats | None:
        """The log odds ratio per SD of each column of the design, if the model is linear."""
        coefficients = np.ravel(getattr(self.estimator, "coef_", ()))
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
            coefficients = np.ravel(self.estimator.coef_)[preparation.sources == column]
            added[coding.codes[coding.kept]] = coefficients
            effects[column] = added
        return effects


def train(recipe: Recipe, cohort: Cohort, seed: int) -> Trained:
    """Learn the preparation and fit the estimator, from these rows and nothing else."""
    if not cohort.outcome.can_teach:
        raise ValueError("the training rows hold only one class")
    preparation, adjusted = Preparation.learn_and_adjust(recipe, cohort)
    imputations = None
    if recipe.imputations:
        imputations = impute(preparation, adjusted, recipe.imputations, stream(seed, "imputation"))
    versions = imputations.completed(adjusted) if imputations else [adjusted]
    fits = [_fitted(recipe, preparation, cohort, version, seed) for version in versions]
    trained = replace(_pooled(fits), imputations=imputations) if imputations else fits[0]
    if preparation.expansion.terms and trained.column_effects() is not None:
        return replace(trained, term_effects=_term_effects(trained, adjusted))
    return trained


def _pooled(fits: Sequence[Trained]) -> Trained:
    first = replace(
        fits[0],
        separated=any(fit.separated for fit in fits),
        converged=all(fit.converged for fit in fits),
        one_outcome=tuple(dict.fromkeys(name for fit in fits for name in fit.one_outcome)),
    )
    if timings := [fit.timing for fit in fits if fit.timing]:
        timing = mean_timing(timings)
        return replace(first, estimator=timing.causes[0], timing=timing)
    if isinstance(first.estimator, LinearClassifier):
        estimator = mean_estimator([fit.estimator for fit in fits])
        own = {k: fmean(fit.site_intercepts[k] for fit in fits) for k in first.site_intercepts}
        return replace(first, estimator=estimator, site_intercepts=own)
    return replace(first, others=tuple(fits[1:]))


def _term_effects(trained: Trained, adjusted: Cohort) -> dict[int, float]:
    """The SD that a marker gives the score, with the sign of its trend: for a line, its effect."""
    preparation, effects = trained.preparation, {}

    def score(cohort: Cohort) -> Floats:
        return preparation.encoded(cohort, same_sites=True) @ np.ravel(trained.estimator.coef_)

    for column in map(preparation.names.index, preparation.expansion.markers):
        steps, moves = sway(score, adjusted, column)
        effects[column] = float(np.copysign(np.sqrt(np.mean(moves**2) / 2), steps @ moves))
    return effects


def _fitted(
    recipe: Recipe, preparation: Preparation, cohort: Cohort, adjusted: Cohort, seed: int
) -> Trained:
    design = preparation.encoded(adjusted, same_sites=True)
    if not design.shape[1]:
        raise ValueError("no marker varies in the training rows")
    estimator = configured(recipe, preparation, len(cohort), seed)
    outcome, timing, separated, short = cohort.outcome, None, False, False
    rows: Ints | slice = slice(None)
    own: dict[int, float] = {}
    if isinstance(estimator, HazardModel):
        assert isinstance(outcome, TimeToEvent)
        metadata = metadata_for(recipe, estimator, preparation, cohort, seed)
        sites = cohort.site if recipe.site_intercepts else None
        timing, case = (
            CauseSpecificCox.learn(estimator, design, outcome, metadata, sites),
            outcome.event,
        )
        converged = all(map(all_converged, timing.causes))
    else:
        ours = isinstance(estimator, BinaryClassifier)
        inputs = design if ours else inputs_for(estimator, preparation, adjusted, same_sites=True)
        known, case, weights = cohort, outcome.event, None
        if isinstance(outcome, TimeToEvent):
            weights, short = training_weights(cohort)
            rows = np.flatnonzero(weights)
            known, case, weights = cohort.take(rows), outcome.cases()[rows], weights[rows]
            inputs = inputs.take(rows, axis=0)
            if len(np.unique(case)) < 2:
                raise ValueError("no training site has both events and follow-up to the horizon")
        metadata = metadata_for(recipe, estimator, preparation, known, seed)
        with convergence_warnings() as warned:
            fit_weighted(estimator, inputs, case, metadata, weights)
        converged = not warned and all_converged(estimator)
        separated = separation.is_separated(estimator, design[rows], case)
        if recipe.stratified and recipe.site_intercepts:
            own = random_intercepts(inputs @ estimator.coef_[0], case, known.site, weights)
    one_outcome: tuple[str, ...] = ()
    if getattr(estimator, "separated_", False) and not separated:
        one_outcome = separation.one_outcome_categories(
            preparation, cohort.markers[rows], case, np.ravel(estimator.coef_), timing is not None
        )
    learned = (
        preparation,
        estimator,
        _spread(recipe, estimator, design),
        outcome.default_threshold(),
    )
    return Trained(recipe, *learned, separated, converged, one_outcome, timing, short, own)


def _spread(recipe: Recipe, estimator: Any, design: Floats) -> Floats:
    """Fits to several imputations share the first one's, and may each use other columns."""
    coefficients = np.ravel(getattr(estimator, "coef_", ()))
    used, spread = np.flatnonzero(coefficients), np.zeros(len(coefficients))
    sparse = recipe.penalised and 2 * len(used) < len(spread) == design.shape[1]
    if recipe.imputations or not sparse:
        return moments(design).sd
    spread[used] = moments(design.take(used, axis=1)).sd
    return spread


def check_recipe(recipe: Recipe, cohort: Cohort, resampled: bool = False) -> None:
    """Refuse, before anything is fitted, what training on these rows or on resamples would."""
    estimator = fresh(recipe)
    grouped = group_inner_folds(recipe, estimator, cohort, seed=0) is not None or resampled
    refuse_misrouting(estimator, dict.fromkeys(["site", "groups"] if grouped else ["site"]))
    if resampled:
        keep_groups_together(
            estimator, cohort.events.event, np.arange(len(cohort)), 0, would_leak=True
        )
    if get_tags(recipe.estimator).input_tags.positive_only:
        preparation = Preparation.learn(recipe, cohort)
        negative = (preparation.design(cohort, same_sites=True) < 0).any(axis=0)
        if names := [preparation.columns[column] for column in np.flatnonzero(negative)]:
            raise InputError(
                f"{recipe.name} takes no negative numbers, and there are some in {listed(names)}. "
                "Choose another model, or put a MinMaxScaler(clip=True) before it in a pipeline."
            )
