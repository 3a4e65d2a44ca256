"""Fits that have no optimum, because some training rows can be classified without error."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from labshift.core.arrays import Floats, Ints
from labshift.core.errors import listed
from labshift.core.finding import Finding
from labshift.preprocessing.preparation import Preparation

ONE_OUTCOME = "one_outcome_category"


def is_separated(estimator: Any, design: Floats, outcome: Ints) -> bool:
    """Whether the fit splits all the training rows without error."""
    coefficients = np.ravel(getattr(estimator, "coef_", ()))
    rows, columns = design.shape
    # With few rows a column any labels can be separated, which harms only an unpenalised fit.
    if len(coefficients) != columns or not getattr(estimator, "separated_", rows >= 5 * columns):
        return False
    score = design @ coefficients
    return bool(score[outcome == 0].max() < score[outcome == 1].min())


def one_outcome_categories(
    preparation: Preparation, markers: Floats, outcome: Ints, coefficients: Floats, timed: bool
) -> tuple[str, ...]:
    """The model's categories, and values of two-valued markers, whose rows share an outcome.

    For a Cox model, which is `timed`, only a lack of events leaves the fit without an optimum.
    """
    found = []
    in_terms = [preparation.names.index(name) for name in preparation.expansion.markers]
    used = np.unique(preparation.sources[coefficients != 0])
    for column in np.union1d(used[used >= 0], in_terms).astype(np.int64):
        name, values = preparation.names[column], markers[:, column]
        seen, levels = np.unique(values[~np.isnan(values)]), preparation.levels.get(name)
        for value in seen if levels or len(seen) == 2 else ():
            shared = outcome[values == value]
            if not (shared.any() if timed else np.ptp(shared)):
                found.append(f"{name} = {levels[int(value)] if levels else format(value, 'g')}")
    return tuple(found)


def one_outcome_finding(model: str, categories: Iterable[str]) -> Finding:
    return Finding(
        ONE_OUTCOME,
        f"For {model}, the training rows with {listed(categories)} have one outcome only, so the "
        "risks of such rows are near 0 or 1, and the data do not say how near they should be.",
        "Merge a rare category with another, or prefer a penalised model.",
    )


def ordering_finding(model: str) -> Finding:
    return Finding(
        "separation",
        f"For {model}, some markers order the training rows' events perfectly. Its risks are "
        "finite, but the data do not say how extreme they should be.",
        "Check that no marker was measured after the event, and prefer a penalised model.",
    )


def separation_finding(model: str, complete: bool) -> Finding:
    what = "the training classes" if complete else "some of the training rows from the other class"
    return Finding(
        "separation",
        f"For {model}, the markers separate {what} perfectly. Its risks are finite, but the data "
        "do not say how extreme they should be.",
        "Check that no marker is a copy of the outcome, and prefer a penalised model.",
    )
