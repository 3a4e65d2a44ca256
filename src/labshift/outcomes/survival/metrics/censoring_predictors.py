"""What may predict censoring, where there are markers but no risks yet."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.outcomes.survival.outcome import TimeToEvent, follow_up_in
from labshift.stats.follow_up import FollowUp
from labshift.stats.ipcw import PERIODS, censoring_scores, rows_by, standardised


def censoring_by_markers(cohort: Cohort, site: Ints, arm: Ints | None) -> Floats:
    """The scores of `censoring_scores`. A trial's arms never share a model."""
    outcome, scores = cohort.outcome, np.zeros((len(cohort), PERIODS))
    if not isinstance(outcome, TimeToEvent) or outcome.known().all():
        return scores
    predictors = _normal_scores_and_categories(cohort)
    if len(cohort.names) > 1:  # Many weak markers can together predict what none does alone.
        index = _prognostic_index(predictors, outcome, cohort.patient)
        predictors = np.column_stack([predictors, index])
    for rows in rows_by(0 * site if arm is None else arm):
        followed = follow_up_in(cohort).take(rows), site[rows], outcome.horizon
        scores[rows] = censoring_scores(predictors[rows], *followed, cohort.patients[rows])
    return scores


def _normal_scores_and_categories(cohort: Cohort) -> Floats:
    ranks = pd.DataFrame(cohort.markers[:, cohort.numeric]).rank().to_numpy()
    columns = [ndtri((ranks - 0.5) / np.maximum(np.isfinite(ranks).sum(axis=0), 1))]
    for name, levels in cohort.levels.items():
        columns.append(cohort.markers[:, [cohort.position[name]]] == np.arange(len(levels)))
    return standardised(np.column_stack(columns))


def _prognostic_index(markers: Floats, outcome: TimeToEvent, patient: Ints | None) -> Floats:
    """The markers summed with their log-rank scores as weights, from the other patients alone."""
    events = FollowUp(outcome.time, outcome.cases())
    scores = markers * (events.event - events.hazard.cumsum()[events.place])[:, None]
    own = scores if patient is None else pd.DataFrame(scores).groupby(patient).transform("sum")
    return np.vecdot(markers, scores.sum(axis=0) - np.asarray(own))
