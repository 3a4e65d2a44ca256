"""Weights that undo censoring: Kaplan-Meier's, or a Cox model's where censoring can be predicted.

Only censoring before the horizon is modelled, since no other hides an outcome.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from labshift.core.arrays import Floats, Ints
from labshift.core.follow_up import CENSORED, EVENT, FollowUp
from labshift.metrics.cox import RiskSets, fit_cox

LEVEL = 0.01
"""Of the test that a predictor must pass to enter the model of censoring."""

OWN_COEFFICIENTS = 50
"""A site with this many rows censored before the horizon has coefficients of its own."""

SEPARATED_SD = 2.5
"""Of the prior on a log hazard ratio per SD, where the likelihood has no maximum."""


@dataclass(frozen=True, eq=False)
class Censoring:
    """One site's censoring, by its reverse Kaplan-Meier curve."""

    follow_up: FollowUp
    horizon: float

    @staticmethod
    def of(follow_up: FollowUp, horizon: float, score: Floats | None) -> "Censoring":
        """`score` is from `censoring_scores`."""
        if score is None or not score.any():
            return Censoring(follow_up, horizon)
        return CoxCensoring(follow_up, horizon, np.exp(np.maximum(score - score.max(), -300)))

    @cached_property
    def weights(self) -> Floats:
        """How many rows each stands for. Their mean is 1, if the site reaches the horizon."""
        return self.follow_up.weights(self.horizon)

    def risk(self) -> tuple[float, Floats]:
        """The risk of the event by the horizon, and each row's pull on it."""
        return self.follow_up.risk(self.horizon)

    def with_estimated_weights(self, pull: Floats) -> Floats:
        """Each row's pull on a weighted statistic, once the weights count as estimated too."""
        return self.follow_up.with_estimated_weights(pull, self.horizon)


@dataclass(frozen=True, eq=False)
class CoxCensoring(Censoring):
    """Each row's hazard of censoring is its `ratio` times the site's baseline, which is Efron's."""

    ratio: Floats

    @cached_property
    def _sets(self) -> RiskSets:
        return RiskSets(_reversed(self.follow_up, self.horizon))

    @cached_property
    def _jumps(self) -> Floats:
        return 1 / self._sets.sums(self.ratio[:, None])[:, 0]

    @cached_property
    def baseline(self) -> Floats:
        """The cumulative hazard at a ratio of 1, by the time at which each row left."""
        return self._sets.exposure(self._jumps)

    def inverse_chance(self, baseline: Floats | float) -> Floats:
        """Of each row's being uncensored. As with Kaplan-Meier's, it is at most the site's size."""
        return np.exp(np.minimum(self.ratio * baseline, np.log(len(self.ratio))))

    @cached_property
    def weights(self) -> Floats:
        weights = self.follow_up.known(self.horizon) * self.inverse_chance(self.baseline)
        return weights / weights.mean()

    def risk(self) -> tuple[float, Floats]:
        case = (self.follow_up.event == EVENT) & (self.follow_up.time <= self.horizon)
        shares = self.weights * case / len(case)
        pull = self.with_estimated_weights(shares)
        return min(float(shares.sum()), 1.0), pull - pull.mean()

    def with_estimated_weights(self, pull: Floats) -> Floats:
        """The ratios are taken as known, which errs toward a wide interval."""
        sets, mean = self._sets, pull.mean()
        pull = pull - self.weights * mean  # The weights were scaled to a mean of 1.
        shares = sets.sums((pull * self.ratio)[:, None])[:, 0] * self._jumps
        pull -= self.ratio * sets.exposure(shares * self._jumps)
        pull[sets.events] += shares
        return pull + mean


def censoring_scores(predictors: Floats, follow_up: FollowUp, site: Ints, horizon: float) -> Floats:
    """Each row's log hazard ratio of censoring, from a Cox model that is stratified by site.

    The columns of `predictors` enter one at a time, while a score test finds that one of them
    predicts censoring. If none does, every score is 0. A gap counts as the column's mean.
    """
    leaving, score = _reversed(follow_up, horizon), np.zeros(len(site))
    if not leaving.event.any():
        return score
    columns, site = standardised(predictors), np.unique(site, return_inverse=True)[1]
    large = np.bincount(site, leaving.event) >= OWN_COEFFICIENTS
    group = np.where(large[site], site + 1, 0)
    own = [
        group == code
        for code in np.flatnonzero(np.bincount(group, leaving.event) >= OWN_COEFFICIENTS)
    ]
    sites = [(rows, RiskSets(leaving.take(rows))) for rows in rows_by(site)]
    chosen: list[int] = []
    while len(chosen) < columns.shape[1]:
        p_values = _score_tests(columns, chosen, score, sites, group)
        if p_values.min() * len(p_values) >= LEVEL:
            break
        chosen.append(int(p_values.argmin()))
        design = columns[:, chosen]
        if sum(rows.sum() for rows in own) < len(site):
            score = _fitted(design, leaving, site)
        for rows in own:
            score[rows] = _fitted(design[rows], leaving.take(rows), site[rows])
    return score


def rows_by(group: Ints) -> list[Ints]:
    """The rows of each code that occurs, in ascending order."""
    order = np.argsort(group, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(group[order])) + 1) if len(group) else []


def _reversed(follow_up: FollowUp, horizon: float) -> FollowUp:
    """Censoring before the horizon as the event. At equal times it comes after the true events."""
    turn = 2.0 * follow_up.place + (follow_up.event == CENSORED)
    return FollowUp(turn, 1 * ~follow_up.known(horizon))


def standardised(columns: Floats) -> Floats:
    """Gaps, and columns that do not vary, become 0."""
    there = np.isfinite(columns)
    filled = np.where(there, columns, 0.0)
    centred = there * (filled - filled.sum(axis=0) / np.maximum(there.sum(axis=0), 1))
    spread = centred.std(axis=0)
    return centred / np.where(spread > 1e-9 * np.abs(filled).max(axis=0), spread, np.inf)


def _fitted(design: Floats, leaving: FollowUp, site: Ints) -> Floats:
    fit = fit_cox(design, leaving, site)
    if fit.separated:
        fit = fit_cox(design, leaving, site, SEPARATED_SD**-2)
    return design @ fit.coef


def _score_tests(
    columns: Floats,
    chosen: list[int],
    score: Floats,
    sites: list[tuple[Ints, RiskSets]],
    group: Ints,
) -> Floats:
    """For each column, a p-value for adding it: with one coefficient, or one for each group."""
    expected, residual, centred = np.zeros(len(score)), np.zeros(len(score)), 0 * columns
    for rows, sets in sites:
        if len(sets.events):
            ratio = np.exp(np.maximum(score[rows] - score[rows].max(), -300))
            expected[rows] = ratio * sets.exposure(1 / sets.sums(ratio[:, None])[:, 0])
            residual[rows] = sets.follow_up.event - expected[rows]
            centred[rows] = columns[rows] - np.average(columns[rows], 0, expected[rows])
    sums, own = [], []
    for rows in rows_by(group):
        new, weight = centred[rows], expected[rows]
        weighted = new[:, chosen].T * weight
        new = new - new[:, chosen] @ np.linalg.lstsq(weighted @ new[:, chosen], weighted @ new)[0]
        sums.append([residual[rows] @ new, weight @ new**2])
        own.append(round(weight.sum()) >= OWN_COEFFICIENTS)
    slopes, variances = np.transpose(sums, (1, 0, 2))
    slopes, variances = slopes * (variances > 1e-9), np.maximum(variances, 1e-9)
    common = chdtrc(1, slopes.sum(axis=0) ** 2 / variances.sum(axis=0))
    if len(own) == 1 or not any(own):
        return common
    return 2 * np.minimum(common, chdtrc(sum(own), (slopes**2 / variances)[own].sum(axis=0)))
