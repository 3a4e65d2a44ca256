"""Look up results in tidy tables, and word them. Proportions always read as percentages."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from labshift.core.arrays import Floats
from labshift.core.errors import listed
from labshift.core.target import Target
from labshift.metrics.catalogue import METRICS, PROPORTIONS
from labshift.reporting.words import (
    UNDEFINED,
    capitalised,
    given_percent,
    number,
    percent,
    percent_span,
    with_interval,
)


def matching(table: pd.DataFrame, **wanted: object) -> pd.DataFrame:
    """The rows whose columns have these values."""
    same = [np.asarray(table[column].array == value, bool) for column, value in wanted.items()]
    return table.take(np.flatnonzero(np.logical_and.reduce(same))) if same else table


def forest_rows(sites: pd.DataFrame, pooled: pd.Series) -> Floats:
    """The estimate and limits of each site, then of their mean, and last a new site's range."""
    columns = ["estimate", "lower", "upper"]
    next_site = [np.nan, pooled["pi_lower"], pooled["pi_upper"]]
    return np.vstack([sites[columns], pooled[columns], next_site]).astype(np.float64)


def metric_value(metric: str, value: float, digits: int = 2) -> str:
    """`digits` is the precision on the scale from 0 to 1."""
    return percent(value, digits - 2) if metric in PROPORTIONS else number(value, digits)


def worded(row: pd.Series, digits: int = 2) -> str:
    """A row's estimate and interval."""
    return with_interval(row["estimate"], row["lower"], row["upper"], digits)


def with_ci(row: pd.Series, digits: int = 2) -> str:
    """The same, for a sentence: '0.80 (95% CI 0.72 to 0.86)'."""
    return worded(row, digits).replace("(", "(95% CI ")


def worded_metric(metric: str, row: pd.Series) -> str:
    """A row's estimate and interval, with proportions as percentages."""
    if metric not in PROPORTIONS:
        return worded(row, METRICS[metric].digits)
    # Predictive values at a low prevalence crowd against 0% and 100%.
    digits = int(not METRICS[metric].additive and not 0.1 <= row["estimate"] <= 0.95)
    interval = percent_span(row["lower"], row["upper"], digits)
    return percent(row["estimate"], digits) + ("" if interval == UNDEFINED else f" ({interval})")


def goal(targets: Sequence[Target]) -> str:
    """'sensitivity ≥ 80% and AUC ≥ 0.7'."""

    def one(target: Target) -> str:
        value = given_percent(target.value) if target.metric in PROPORTIONS else f"{target.value:g}"
        sign = "≥" if target.direction == ">=" else "≤"
        return f"{metric_name(target.metric)} {sign} {value.replace('-', '−')}"

    return listed(map(one, targets))


def metric_name(metric: str, capital: bool = False) -> str:
    if metric.endswith("_width"):
        return f"{metric_name(metric.removesuffix('_width'), capital)} CI width"
    name = (metric in METRICS and METRICS[metric].label) or metric.replace("_", " ")
    return capitalised(name) if capital else name
