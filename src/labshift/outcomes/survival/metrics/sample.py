"""Risks by a horizon, beside the follow-up that judges them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort
from labshift.metrics.sample import RowScores, Sample, Threshold, safe_logit
from labshift.outcomes.survival.outcome import TimeToEvent, follow_up_in
from labshift.stats.follow_up import COMPETING, FollowUp
from labshift.stats.ipcw import Censoring, censoring_scores, rows_by
from labshift.stats.logistic import softplus
from labshift.stats.splines import restricted_cubic, usual_knots

KNOTS = 4
"""Of the spline by which censoring may depend on a risk."""


@dataclass(frozen=True, eq=False, kw_only=True)
class TimedSample(Sample):
    """`outcome` says who is a case by the horizon. The weights undo any sampling, and censoring.

    Attributes:
        event: 0 for censored, 1 for the event and 2 for a competing one.
        site: The censoring is estimated within each.
        censoring: From `censoring_by`. Unless it is None or all 0, the weights are a Cox model's.
    """

    family: ClassVar[str] = "survival"

    time: Floats
    event: Ints
    site: Ints
    horizon: float
    censoring: Floats | None = None

    @property
    def cox_weighted(self) -> bool:
        return self.censoring is not None and bool(self.censoring.any())

    @cached_property
    def follow_up(self) -> FollowUp:
        return FollowUp(self.time, self.event, self.mass if self.sampled else None)

    @cached_property
    def cut(self) -> FollowUp:
        """The follow-up as if it had ended at the horizon."""
        time, event = np.minimum(self.time, self.horizon), self.event * (self.time <= self.horizon)
        return replace(self.follow_up, time=time, event=event)

    @property
    def competing(self) -> bool:
        return bool((self.cut.event == COMPETING).any())

    @property
    def cox_kind(self) -> dict[str, Any]:
        """How a model of the hazard is fitted: Cox's, or with competing events Fine and Gray's."""
        return {"efron": not self.competing, "lingering": self.competing}

    @cached_property
    def weights(self) -> Floats:
        """0 for a row censored before the horizon, and at a site whose follow-up ends earlier."""
        weights = np.zeros(len(self))
        for rows, site in self.reaching:
            weights[rows] = site.weights
        return weights / weights.mean() if weights.any() else weights

    @cached_property
    def reaching(self) -> list[tuple[Ints, Censoring]]:
        """The rows and censoring of each site that can tell its risk at the horizon."""
        sites = []
        for rows in rows_by(self.site):
            if (follow_up := self.follow_up.take(rows)).reaches(self.horizon):
                score = None if self.censoring is None else self.censoring[rows]
                sites.append((rows, Censoring.of(follow_up, self.horizon, score)))
        return sites

    @cached_property
    def log_hazards(self) -> Floats:
        """log(−log(1 − risk)), the scale on which a Cox model's risks are linear."""
        return np.log(np.logaddexp(0, self.logits))

    def part(self, rows: Ints | Bools) -> Self:
        own = self.take(rows)
        followed = own.follow_up, own.site, own.horizon, own.patient
        scores = censoring_scores(_with_bends(_as_predictor(own.risk)), *followed, own.cox_weighted)
        return replace(own, censoring=scores)

    def with_estimated_weights(self, influence: Floats) -> Floats:
        """Influences on a weighted statistic, so that their squares sum to its variance."""
        influence = influence.copy()
        for rows, site in self.reaching:
            influence[rows] = site.with_estimated_weights(influence[rows])
        judged = np.concatenate([rows for rows, _ in self.reaching])
        mass = self.mass[judged]
        influence[judged] -= mass * influence[judged].sum() / mass.sum()
        return influence * np.sqrt(len(judged) / max(len(judged) - 1, 1))

    def bessel(self, shares: Floats) -> float:
        """`with_estimated_weights` has a correction of its own."""
        return 1.0

    def variance_of_mean(self, rows: RowScores) -> float:
        return self.variance_of(self.with_estimated_weights(rows.weights * rows.scores / len(self)))

    @property
    def judged(self) -> Self:
        """The rows of the sites that reach the horizon."""
        return self.take(np.concatenate([np.arange(0), *(rows for rows, _ in self.reaching)]))


def censoring_by_risks(cohort: Cohort, risks: Sequence[Floats]) -> Floats:
    """Each row's log hazard ratios of censoring, as far as these risks or scores predict it."""
    outcome = cohort.outcome
    assert isinstance(outcome, TimeToEvent)
    predictors = np.column_stack([_with_bends(_as_predictor(values)) for values in risks])
    follow_up = follow_up_in(cohort)
    return censoring_scores(predictors, follow_up, cohort.site, outcome.horizon, cohort.patient)


def _as_predictor(values: Floats) -> Floats:
    """Risks as log hazards, and a score that cannot be a risk as it is."""
    if (values < 0).any() or (values > 1).any():
        return values
    return np.log(softplus(safe_logit(values)))


def _with_bends(x: Floats) -> Floats:
    """x, and what a spline adds to it, in columns that are orthogonal to it and to each other."""
    there = np.isfinite(x)
    if len(np.unique(x[there])) <= 2 * KNOTS or len(knots := usual_knots(x[there], KNOTS)) < 3:
        return x[:, None]
    basis = np.column_stack([np.ones(there.sum()), restricted_cubic(x[there], knots)])
    columns = np.full((len(x), len(knots) - 1), np.nan)
    columns[there] = np.linalg.qr(basis)[0][:, 1:]
    return columns


def timed_sample(
    cohort: Cohort, risk: Floats, threshold: Threshold = 0.5, censoring: Floats | None = None
) -> TimedSample:
    outcome = cohort.outcome
    assert isinstance(outcome, TimeToEvent)
    return TimedSample(
        outcome.cases(),
        risk,
        threshold,
        cohort.patient,
        cohort.weight,
        sampled=cohort.weight is not None,
        time=outcome.time,
        event=outcome.codes,
        site=cohort.site,
        horizon=outcome.horizon,
        censoring=censoring_by_risks(cohort, [risk]) if censoring is None else censoring,
    )
