"""Intervals, ratios and tests for `logistic` and `cox`, and the curves of any model's terms."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort, has_three_values
from labshift.core.errors import counted
from labshift.core.finding import Finding
from labshift.preprocessing.imputation.auxiliary import MOST_MARKERS
from labshift.preprocessing.preparation import Preparation
from labshift.stats.newton import within
from labshift.training.inference import Contrasts, Inference
from labshift.training.recipe import Recipe
from labshift.training.regression.contrasts import (
    INTERCEPT,
    Comparison,
    columns_of_terms,
    comparisons,
    design_of,
    hypotheses,
    of_coefficients,
    typical_patient,
)
from labshift.training.regression.univariable import univariable
from labshift.training.trained import Trained

FEWEST_IMPUTATIONS, MOST_IMPUTATIONS = 20, 50
_MOST_COLUMNS = 500
_FEW_CLUSTERS = 30
_POINTS, _MOST_PANELS, _MOST_LINES = 81, 12, 6
_ROWS_BEYOND = 10
_SUREST = 1e-12

CLASS = "class"
ALONE = "univariable_"


class Design(NamedTuple):
    """What a check of the model's assumptions needs. `versions` gives each imputation's."""

    versions: Callable[[], Iterator[Floats]]
    terms: Mapping[str, Bools]
    strata: Ints
    estimator: Any


@dataclass(frozen=True, eq=False)
class Regression:
    """Without `inference`, the model is `too_wide`, or else its gaps were not imputed.

    Attributes:
        ratios: For reading: a `term`, a `comparison`, and its `ratio`, `lower`, `upper` and `p`.
            Several classes add the `class`. For a continuous outcome, a `ratio` is a difference.
            With several markers, the last four come again after `ALONE`.
        incomplete: The share of rows with a gap.
        within_sites: Whether the model adjusts for the site, or None if there is only one.
        absorbed: The markers that differ between sites only, and so get no weight.
        compared: The parts of each row of `ratios`.
    """

    coefficients: pd.DataFrame
    incomplete: float
    too_wide: bool = False
    inference: Inference | None = None
    ratios: pd.DataFrame = field(default_factory=pd.DataFrame)
    tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    within_sites: bool | None = None
    absorbed: tuple[str, ...] = ()
    design: Design | None = None
    compared: Sequence[Comparison] = ()

    @property
    def findings(self) -> Iterator[Finding]:
        if self.inference and (count := self.inference.clusters) and count < _FEW_CLUSTERS:
            yield Finding(
                "few_clusters",
                f"Cluster-robust errors from only {counted(count, self.inference.unit)} tend to "
                "be too small.",
                "Take the intervals as optimistic.",
                urgent=True,
            )


def usual_imputations(recipe: Recipe, cohort: Cohort) -> int:
    """About one for each percent of rows with a gap (White, Royston and Wood, 2011)."""
    if recipe.max_markers or not (recipe.is_plain_regression and np.isnan(cohort.markers).any()):
        return 0
    preparation = Preparation.learn(recipe, cohort)
    if _too_wide(preparation, cohort) or not (share := _incomplete(preparation, cohort)):
        return 0
    return min(max(math.ceil(100 * share), FEWEST_IMPUTATIONS), MOST_IMPUTATIONS)


def regression_of(trained: Trained, cohort: Cohort, table: pd.DataFrame) -> Regression:
    preparation, imputations = trained.preparation, trained.imputations
    incomplete = _incomplete(preparation, cohort)
    if (wide := _too_wide(preparation, cohort)) or (incomplete and not imputations):
        return Regression(table, incomplete, wide)
    inference = inference_of(trained, cohort)
    adjusted = preparation.adjusted(cohort, same_sites=True)
    contrasts = of_coefficients(preparation, adjusted)
    first = table.head(len(table) // inference.blocks)
    rows = np.array([contrasts[key] for key in zip(first.marker, first.category, strict=True)])
    # The saved intercept may have been moved to another prevalence.
    found = inference.contrasts(rows)._replace(estimate=table.coefficient.to_numpy())
    splines = [
        preparation.columns[place]
        for term, places in preparation.term_columns
        if any(node.knots for node in term)
        for place in places
    ]
    ratios = as_effects(found).mask(table.marker.isin([INTERCEPT, *splines]), axis=0)
    table = table.assign(
        se=found.se,
        lower=found.estimate - found.margin,
        upper=found.estimate + found.margin,
        p=found.p,
    )
    if multiplies := trained.recipe.learner.multiplies:
        table = table.assign(ratio=ratios.ratio, ratio_lower=ratios.lower, ratio_upper=ratios.upper)
    table["reference"] = table.groupby("marker").category.transform("first")
    scales = dict(zip(table.marker, table["transform"], strict=True))
    compared = list(comparisons(preparation, adjusted, contrasts, scales))
    rows = np.reshape([one.weights for one in compared], (-1, rows.shape[1]))
    shown, terms = inference.contrasts(rows), columns_of_terms(preparation, contrasts)
    worded = [(one.term, one.words + one.held) for one in compared]
    labels = pd.DataFrame(worded, columns=["term", "comparison"])
    if CLASS in table:
        labels = table[[CLASS]].drop_duplicates().merge(labels, how="cross")
    references = np.tile(~rows.any(axis=1), inference.blocks)

    def effects(found: Contrasts) -> pd.DataFrame:
        known = pd.Series(references | ~np.isnan(found.se))
        return as_effects(found, multiplies).assign(p=found.p).where(known, axis=0)

    ratios = labels.join(effects(shown))
    designs = partial(_designs, trained, cohort)
    if len({term.markers for term in terms}) > 1:
        alone = univariable(trained.recipe, cohort, designs(), terms, rows, inference.blocks)
        ratios = ratios.join(effects(alone).add_prefix(ALONE))
    tests = pd.DataFrame(
        [(*label, *inference.test(rows)) for *label, rows in hypotheses(preparation, contrasts)],
        columns=["term", "part", "statistic", "df", "denominator_df", "p"],
    ).replace(np.inf, np.nan)
    within_sites = trained.recipe.stratified if trained.recipe.facts.sited else None
    absorbed = _absorbed(preparation, cohort) if within_sites else ()
    named = {term.text: columns for term, columns in terms.items()}
    design = Design(designs, named, trained.recipe.strata(cohort), trained.estimator)
    parts = inference, ratios, tests, within_sites, absorbed, design, compared * inference.blocks
    return Regression(table, incomplete, False, *parts)


def inference_of(trained: Trained, cohort: Cohort) -> Inference:
    return Inference.of(trained.recipe, _designs(trained, cohort), cohort)


def _designs(trained: Trained, cohort: Cohort) -> Iterator[Floats]:
    """Of the rows that it was trained on, as they were imputed."""
    preparation, imputations = trained.preparation, trained.imputations
    adjusted = preparation.adjusted(cohort, same_sites=True)
    versions = imputations.completed(adjusted) if imputations else [adjusted]
    return (preparation.encoded(version, same_sites=True) for version in versions)


def as_effects(found: Contrasts, multiplies: bool = True) -> pd.DataFrame:
    logs = found.estimate[:, None] + found.margin[:, None] * [0, -1, 1]
    logs[:, 0] = found.estimate
    effects = np.exp(logs.clip(max=700)) if multiplies else logs
    return pd.DataFrame(effects, columns=["ratio", "lower", "upper"])


def _absorbed(preparation: Preparation, cohort: Cohort) -> tuple[str, ...]:
    differs = within(cohort.markers, cohort.own_site).any(axis=0)
    return tuple(compress(cohort.names, preparation.imputer.varies & ~differs))


def _incomplete(preparation: Preparation, cohort: Cohort) -> float:
    return float(np.isnan(cohort.markers[:, preparation.imputer.varies]).any(axis=1).mean())


def _too_wide(preparation: Preparation, cohort: Cohort) -> bool:
    varies = preparation.imputer.varies
    width = preparation.made_of(varies).sum()
    return bool(varies.sum() > MOST_MARKERS or width >= min(_MOST_COLUMNS, len(cohort) - 1))


def effect_curves(
    trained: Trained, cohort: Cohort, inference: Inference | None
) -> pd.DataFrame | None:
    """Ratios against the typical patient."""
    preparation = trained.preparation
    if not preparation.expansion.terms:
        return None
    adjusted = preparation.adjusted(cohort, same_sites=True)
    typical = typical_patient(preparation, adjusted)
    design = partial(design_of, preparation, adjusted)

    several = len(np.atleast_2d(getattr(trained.estimator, "coef_", ()))) > 1

    def score(columns: Floats) -> Floats:
        """A row for each class after the first, or else one."""
        if trained.column_effects() is None:
            risk = trained.estimator.predict_proba(columns)[:, 1]
            return logit(risk.clip(_SUREST, 1 - _SUREST))[None]
        scores = (columns @ trained.fit.layers()[0][0]).T
        return scores[1:] if several else scores[:1]

    curves, base = [], design(typical[None])
    for column, partner in islice(_panels(preparation, adjusted), _MOST_PANELS):
        seen = adjusted.markers[:, column]
        tail = min(max(0.01, _ROWS_BEYOND / (~np.isnan(seen)).sum()), 0.25)
        low, high = np.nanquantile(seen, [tail, 1 - tail])
        values = np.linspace(low, high, _POINTS)
        for given, level in _lines(adjusted, partner):
            markers = np.tile(typical, (_POINTS, 1))
            markers[:, column] = values
            if partner is not None:
                markers[:, partner] = level
            changes = np.ravel(score(columns := design(markers)) - score(base))
            found = Contrasts(changes, np.nan * changes, np.nan * changes)
            if inference:
                found = inference.contrasts(np.pad(columns - base, ((0, 0), (1, 0))))
            by = "" if partner is None else cohort.names[partner]
            labels = {"marker": cohort.names[column], "value": values, "by": by, "given": given}
            points = pd.DataFrame(labels)
            if several:
                points = pd.DataFrame({CLASS: cohort.labels[1:]}).merge(points, how="cross")
            curves.append(points.join(as_effects(found, trained.recipe.learner.multiplies)))
    return pd.concat(curves, ignore_index=True) if curves else None


def _panels(preparation: Preparation, cohort: Cohort) -> Iterator[tuple[int, int | None]]:
    """Each marker that has a scale, with each marker that shares a term with it."""
    scaled = cohort.numeric & has_three_values(cohort.markers)
    for name in preparation.expansion.markers:
        if scaled[column := cohort.names.index(name)]:
            partners = preparation.expansion.partners(name)
            others: list[int | None] = [*map(cohort.names.index, partners)]
            yield from ((column, other) for other in others or [None])


def _lines(cohort: Cohort, partner: int | None) -> list[tuple[str, float]]:
    """A partner's commonest categories, its two values, or its quartiles."""
    if partner is None:
        return [("", np.nan)]
    seen = cohort.markers[~np.isnan(cohort.markers[:, partner]), partner]
    values, counts = np.unique(seen, return_counts=True)
    if labels := cohort.levels.get(cohort.names[partner]):
        commonest = np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_LINES]])
        return [(labels[int(code)], code) for code in commonest]
    if len(values) > 2:
        values = np.unique([float(f"{q:.3g}") for q in np.quantile(seen, [0.25, 0.5, 0.75])])
    return [(f"{value:g}", value) for value in values]
