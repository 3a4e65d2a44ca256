"""Intervals, ratios and tests for `logistic` and `cox`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd

from labshift.core.cohort import Cohort
from labshift.core.errors import counted
from labshift.core.finding import Finding
from labshift.preprocessing.imputation.auxiliary import MOST_MARKERS
from labshift.preprocessing.preparation import Preparation
from labshift.stats.newton import within
from labshift.training.inference import Contrasts, Inference
from labshift.training.recipe import Recipe
from labshift.training.regression.contrasts import (
    INTERCEPT,
    comparisons,
    hypotheses,
    of_coefficients,
)
from labshift.training.trained import Trained

FEWEST_IMPUTATIONS, MOST_IMPUTATIONS = 20, 50
TOO_WIDE, NOT_IMPUTED = "too wide", "not imputed"
_MOST_COLUMNS = 500
_FEW_CLUSTERS = 30


@dataclass(frozen=True, eq=False)
class Regression:
    """Without `inference`, `obstacle` says why there is none.

    Attributes:
        ratios: For reading: a `term`, a `comparison`, and its `ratio`, `lower`, `upper` and `p`.
        incomplete: The share of rows with a gap.
        within_sites: Whether the model adjusts for the site, or None if there is only one.
        absorbed: The markers that differ between sites only, and so get no weight.
    """

    coefficients: pd.DataFrame
    incomplete: float
    obstacle: str | None = None
    inference: Inference | None = None
    ratios: pd.DataFrame = field(default_factory=pd.DataFrame)
    tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    within_sites: bool | None = None
    absorbed: tuple[str, ...] = ()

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
    if not (recipe.is_plain_regression and np.isnan(cohort.markers).any()):
        return 0
    preparation = Preparation.learn(recipe, cohort)
    if _too_wide(preparation, cohort) or not (share := _incomplete(preparation, cohort)):
        return 0
    return min(max(math.ceil(100 * share), FEWEST_IMPUTATIONS), MOST_IMPUTATIONS)


def regression_of(trained: Trained, cohort: Cohort, table: pd.DataFrame) -> Regression:
    preparation, imputations = trained.preparation, trained.imputations
    incomplete = _incomplete(preparation, cohort)
    if _too_wide(preparation, cohort):
        return Regression(table, incomplete, TOO_WIDE)
    if incomplete and not imputations:
        return Regression(table, incomplete, NOT_IMPUTED)
    inference = inference_of(trained, cohort)
    adjusted = preparation.adjusted(cohort, same_sites=True)
    contrasts = of_coefficients(preparation, adjusted)
    rows = np.array([contrasts[key] for key in zip(table.marker, table.category, strict=True)])
    # The saved intercept may have been moved to another prevalence.
    found = inference.contrasts(rows)._replace(estimate=table.coefficient.to_numpy())
    splines = [
        preparation.columns[place]
        for term, places in preparation.term_columns
        if any(node.knots for node in term)
        for place in places
    ]
    ratios = exponentiated(found).mask(table.marker.isin([INTERCEPT, *splines]), axis=0)
    table = table.assign(
        se=found.se,
        lower=found.estimate - found.margin,
        upper=found.estimate + found.margin,
        p=found.p,
        ratio=ratios.ratio,
        ratio_lower=ratios.lower,
        ratio_upper=ratios.upper,
        reference=table.groupby("marker").category.transform("first"),
    )
    scales = dict(zip(table.marker, table["transform"], strict=True))
    compared = list(comparisons(preparation, adjusted, contrasts, scales))
    shown = inference.contrasts(np.reshape([row for *_, row in compared], (-1, rows.shape[1])))
    labels = pd.DataFrame([label for *label, _ in compared], columns=["term", "comparison"])
    ratios = labels.join(exponentiated(shown)).assign(p=shown.p)
    tests = pd.DataFrame(
        [(*label, *inference.test(rows)) for *label, rows in hypotheses(preparation, contrasts)],
        columns=["term", "part", "statistic", "df", "denominator_df", "p"],
    ).replace(np.inf, np.nan)
    within_sites = trained.recipe.stratified if trained.recipe.facts.sited else None
    absorbed = _absorbed(preparation, cohort) if within_sites else ()
    return Regression(table, incomplete, None, inference, ratios, tests, within_sites, absorbed)


def inference_of(trained: Trained, cohort: Cohort) -> Inference:
    """For the rows that it was trained on, as they were imputed."""
    preparation, imputations = trained.preparation, trained.imputations
    adjusted = preparation.adjusted(cohort, same_sites=True)
    versions = imputations.completed(adjusted) if imputations else [adjusted]
    designs = (preparation.encoded(version, same_sites=True) for version in versions)
    return Inference.of(trained.recipe, designs, cohort)


def exponentiated(found: Contrasts) -> pd.DataFrame:
    logs = found.estimate[:, None] + found.margin[:, None] * [0, -1, 1]
    logs[:, 0] = found.estimate
    return pd.DataFrame(np.exp(logs.clip(max=700)), columns=["ratio", "lower", "upper"])


def _absorbed(preparation: Preparation, cohort: Cohort) -> tuple[str, ...]:
    differs = within(cohort.markers, cohort.own_site).any(axis=0)
    return tuple(compress(cohort.names, preparation.imputer.varies & ~differs))


def _incomplete(preparation: Preparation, cohort: Cohort) -> float:
    return float(np.isnan(cohort.markers[:, preparation.imputer.varies]).any(axis=1).mean())


def _too_wide(preparation: Preparation, cohort: Cohort) -> bool:
    varies = preparation.imputer.varies
    width = preparation.made_of(varies).sum()
    return bool(varies.sum() > MOST_MARKERS or width >= min(_MOST_COLUMNS, len(cohort) - 1))
