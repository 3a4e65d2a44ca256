"""Outcomes that are coded or timed unlike those that a model predicts."""

from collections.abc import Iterator

import numpy as np
import scipy

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.predictors.applicability.view import places
from labshift.predictors.formula import Formula
from labshift.predictors.saved_model import SavedModel
from labshift.predictors.time_unit import refuse_other_unit


def followed(outcome: TimeToEvent) -> float:
    """How long the rows were followed, in the way that a saved model records it."""
    return float(np.quantile(outcome.time, 0.9))


def refuse_other_time_unit(model: Formula | SavedModel, cohort: Cohort, risk: Floats) -> None:
    """A formula does not tell its follow-up, but that was no shorter than its horizon."""
    if isinstance(model, Formula):
        usual, there = model.horizon, f"for the horizon of {model.name}"
    else:
        usual = model.time.followed if model.time else None
        there = f"in the training of {model.name}"
    if not (usual and isinstance(cohort.outcome, TimeToEvent)):
        return
    for where, rows in places(cohort):
        outcome = cohort.outcome.take(rows)
        observed, expected = outcome.follow_up.risk(outcome.horizon)[0], float(risk[rows].mean())
        refuse_other_unit(followed(outcome), usual, observed, expected, where, there)


def reversals(cohort: Cohort, risk: Floats, level: float) -> Iterator[str]:
    """Where the rows with the event have the lower risks, by a one-sided Mann-Whitney test.

    With times, they are set against the censored rows, which is what swapped codes would swap.
    """
    everywhere, status = places(cohort), cohort.outcome.strata()
    for where, rows in everywhere:
        without, having = (risk[rows][status[rows] == code] for code in (0, 1))
        if not (len(having) and len(without) and np.ptp(risk[rows])):
            continue
        test = scipy.stats.mannwhitneyu(having, without, alternative="less")
        if test.pvalue < (level if len(rows) == len(cohort) else level / len(everywhere) ** 2):
            yield (
                f"{where}, the rows with the event have the lower risks (AUC "
                f"{test.statistic / len(having) / len(without):.2f}), so the outcome's codes may "
                "be reversed."
            )
