"""Fits that have no optimum, because some training rows can be predicted without error."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import listed
from labshift.core.finding import Finding
from labshift.preprocessing.preparation import Preparation

ONE_OUTCOME = "one_outcome_category"


def is_complete(estimator: Any, design: Floats, case: Ints) -> bool:
    """Whether the fit splits all the training rows without error."""
    coefficients = np.ravel(getattr(estimator, "coef_", ()))
    rows, columns = design.shape
    # With few rows a column any labels can be separated, which harms only an unpenalised fit.
    if len(coefficients) != columns or not getattr(estimator, "separated_", rows >= 5 * columns):
        return False
    score = design @ coefficients
    return bool(score[case == 0].max() < score[case == 1].min())


def categories(
    estimator: Any, preparation: Preparation, cohort: Cohort, one_outcome: Callable[[Bools], bool]
) -> tuple[str, ...]:
    """The model's categories, and values of two-valued markers, whose rows have `one_outcome`."""
    found = []
    in_terms = [preparation.names.index(name) for name in preparation.expansion.markers]
    used = np.unique(preparation.sources[np.ravel(estimator.coef_) != 0])
    for column in np.union1d(used[used >= 0], in_terms).astype(np.int64):
        name, values = preparation.names[column], cohort.markers[:, column]
        seen, levels = np.unique(values[~np.isnan(values)]), preparation.levels.get(name)
        for value in seen if levels or len(seen) == 2 else ():
            if one_outcome(values == value):
                found.append(f"{name} = {levels[int(value)] if levels else format(value, 'g')}")
    return tuple(found)


def one_outcome_finding(model: str, categories: Iterable[str]) -> Finding:
    return Finding(
        ONE_OUTCOME,
        f"For {model}, the training rows with {listed(categories)} have one outcome only, so the "
        "risks of such rows are near 0 or 1, and the data do not say how near they should be.",
        "Merge a rare category with another, or prefer a penalised model.",
    )


def finding(opening: str, leak: str = "is a copy of the outcome") -> Finding:
    return Finding(
        "separation",
        f"{opening} perfectly. Its risks are finite, but the data do not say how extreme they "
        "should be.",
        f"Check that no marker {leak}, and prefer a penalised model.",
    )


def complete(model: str) -> Finding:
    return finding(f"For {model}, the markers separate the training classes")


def quasi_complete(model: str) -> Finding:
    some = "some of the training rows from the other class"
    return finding(f"For {model}, the markers separate {some}")
