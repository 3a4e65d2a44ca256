"""Weights that undo censoring: Kaplan-Meier's, or a Cox model's where censoring can be predicted.

Only censoring before the horizon is modelled, since no other hides an outcome.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from labshift.core.arrays import Floats, Ints
from labshift.stats.cox import RiskSets, fit_cox
from labshift.stats.follow_up import CENSORED, EVENT, FollowUp
from labshift.stats.newton import StratifiedFit

LEVEL = 0.01
"""Of the test that a predictor must pass to enter the model of censoring."""

SAMPLED_LEVEL = 0.2
"""The same for the first predictor under sampling weights. Few censored rows are sampled, so the
test has little power, while the bias that it guards against is as large as in the whole cohort."""

OWN_COEFFICIENTS = 50
"""A site with this many rows censored before the horizon has coefficients of its own."""

PERIODS = 4
"""Coefficients may differ between so many equal parts of the time to the horizon. They do where
patients first drop out by their risk, and later are censored by the end of the study."""

_FEWEST_IN_A_PERIOD = 10  # Censored rows for each coefficient.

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
        score = score.reshape(len(score), -1)
        score = score if np.ptp(score, axis=1).any() else score[:, :1]
        return CoxCensoring(follow_up, horizon, np.exp(np.maximum(score - score.max(), -300)))

    @cached_property
    def weights(self) -> Floats:
        """How many rows each stands for. They keep the site's total, if it reaches the horizon."""
        return self.follow_up.weights(self.horizon)

    def risk(self) -> tuple[float, Floats]:
        """The risk of the event by the horizon, and each row's influence on it."""
        return self.follow_up.risk(self.horizon)

    def with_estimated_weights(self, influence: Floats) -> Floats:
        """Each row's influence on a weighted statistic, once the weights count as estimated too."""
        return self.follow_up.with_estimated_weights(influence, self.horizon)


@dataclass(frozen=True, eq=False)
class CoxCensoring(Censoring):
    """A row's hazard of censoring is a ratio times the site's baseline, which is Efron's.

    `ratios` has a column for each period.
    """

    ratios: Floats

    @cached_property
    def _periods(self) -> list[tuple[RiskSets, Floats, Floats]]:
        """Each period's censorings, its ratios, and the baseline's jump at each censoring."""
        periods = _by_period(self.follow_up, self.horizon, self.ratios.shape[1])
        return [
            (sets, ratio, 1 / sets.sums(ratio[:, None])[:, 0])
            for sets, ratio in zip(map(RiskSets, periods), self.ratios.T, strict=True)
        ]

    @cached_property
    def baseline(self) -> Floats:
        """The cumulative hazard at a ratio of 1 in each period, by the time that each row left."""
        return np.column_stack([sets.exposure(jumps) for sets, _, jumps in self._periods])

    def inverse_chance(self, baseline: Floats) -> Floats:
        """Of each row's being uncensored. As with Kaplan-Meier's, it is at most the site's size."""
        size = self.follow_up.mass.sum() / self.follow_up.mass.min()
        return np.exp(np.minimum(np.vecdot(self.ratios, baseline), np.log(size)))

    @cached_property
    def weights(self) -> Floats:
        mass = self.follow_up.mass
        weights = mass * self.follow_up.known(self.horizon) * self.inverse_chance(self.baseline)
        return weights / weights.mean() * mass.mean()

    def risk(self) -> tuple[float, Floats]:
        case = (self.follow_up.event == EVENT) & (self.follow_up.time <= self.horizon)
        mass = self.follow_up.mass
        shares = self.weights * case / mass.sum()
        influence = self.with_estimated_weights(shares)
        return min(float(shares.sum()), 1.0), influence - mass * influence.sum() / mass.sum()

    def with_estimated_weights(self, influence: Floats) -> Floats:
        """The ratios are taken as known, which errs toward a wide interval."""
        mass = self.follow_up.mass
        mean = influence.sum() / mass.sum()  # The weights were scaled to keep their total.
        centred = influence - self.weights * mean
        influence = centred + mass * mean
        for sets, ratio, jumps in self._periods:
            shares = sets.sums((centred * ratio / mass)[:, None])[:, 0] * jumps
            influence -= mass * ratio * sets.exposure(shares * jumps)
            influence[sets.events] += mass[sets.events] * shares
        return influence


def censoring_scores(
    predictors: Floats,
    follow_up: FollowUp,
    site: Ints,
    horizon: float,
    patient: Ints | None = None,
    suspected: bool = False,
) -> Floats:
    """Log hazard ratios of censoring by row and period, from a Cox model stratified by site.

    The columns of `predictors` enter one at a time, while a score test finds that one of them
    predicts censoring. If none does, every score is 0. A gap counts as the column's mean.

    A patient's rows mostly leave together, so the tests count them as copies. Where a larger cohort
    has made it `suspected`, the first column needs only the `SAMPLED_LEVEL`.
    """
    copies = 1.0 if patient is None else len(patient) / len(np.unique(patient))
    (leaving,), scores = _by_period(follow_up, horizon, 1), np.zeros((len(site), PERIODS))
    if not leaving.event.any():
        return scores
    columns, site = standardised(predictors), np.unique(site, return_inverse=True)[1]
    large = np.bincount(site, leaving.event) >= OWN_COEFFICIENTS
    group = np.where(large[site], site + 1, 0)
    own = [
        group == code
        for code in np.flatnonzero(np.bincount(group, leaving.event) >= OWN_COEFFICIENTS)
    ]
    sites = [(rows, RiskSets(leaving.take(rows))) for rows in rows_by(site)]
    # The fit to all rows serves only those that have none of their own.
    parts = own if np.any(own, axis=0).all() else [np.ones(len(site), bool), *own]
    chosen: list[int] = []
    score = np.zeros(len(site))
    while len(chosen) < columns.shape[1]:
        p_values = _score_tests(columns, chosen, score, sites, group, follow_up.weight, copies)
        level = (
            SAMPLED_LEVEL if not chosen and (suspected or follow_up.weight is not None) else LEVEL
        )
        if p_values.min() * len(p_values) >= level:
            break
        chosen.append(int(p_values.argmin()))
        for rows in parts:
            design = columns[:, chosen][rows]
            score[rows] = design @ _fitted(design, leaving.take(rows), site[rows]).coef
    for rows in parts if chosen else ():
        design = columns[:, chosen][rows]
        coefficients = _coefficients(design, follow_up.take(rows), site[rows], horizon, copies)
        scores[rows] = design @ coefficients.T
    return scores


def rows_by(group: Ints) -> list[Ints]:
    """The rows of each code that occurs, in ascending order."""
    order = np.argsort(group, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(group[order])) + 1) if len(group) else []


def _by_period(follow_up: FollowUp, horizon: float, periods: int) -> list[FollowUp]:
    """With censoring in each period as the event. At equal times it comes after the true events."""
    turn = 2.0 * follow_up.place + (follow_up.event == CENSORED)
    period = np.where(follow_up.known(horizon), -1, follow_up.time * periods // horizon)
    return [FollowUp(turn, 1 * (period == number), follow_up.weight) for number in range(periods)]


def standardised(columns: Floats) -> Floats:
    """Gaps, and columns that do not vary, become 0."""
    there = np.isfinite(columns)
    filled = np.where(there, columns, 0.0)
    centred = there * (filled - filled.sum(axis=0) / np.maximum(there.sum(axis=0), 1))
    spread = centred.std(axis=0)
    return centred / np.where(spread > 1e-9 * np.abs(filled).max(axis=0), spread, np.inf)


def _fitted(design: Floats, leaving: FollowUp, site: Ints) -> StratifiedFit:
    fit = fit_cox(design, leaving, site)
    fit = fit_cox(design, leaving, site, SEPARATED_SD**-2) if fit.separated else fit
    if leaving.weight is None:
        return fit
    return replace(fit, covariance=fit.influences.T @ fit.influences)


def _coefficients(
    design: Floats, follow_up: FollowUp, site: Ints, horizon: float, copies: float
) -> Floats:
    """By period. They are the same in all, unless a Wald test finds that they differ."""
    common = _fitted(design, _by_period(follow_up, horizon, 1)[0], site).coef
    same, apart = np.tile(common, (2, PERIODS, 1))
    statistic, freedom = 0.0, -len(common)
    for number, period in enumerate(_by_period(follow_up, horizon, PERIODS)):
        if period.event.sum() >= _FEWEST_IN_A_PERIOD * len(common):
            fit = _fitted(design, period, site)
            apart[number], gap = fit.coef, fit.coef - common
            statistic += float(gap @ np.linalg.pinv(fit.covariance) @ gap)
            freedom += len(common)
    return apart if freedom > 0 and chdtrc(freedom, statistic / copies) < LEVEL else same


def _score_tests(
    columns: Floats,
    chosen: list[int],
    score: Floats,
    sites: list[tuple[Ints, RiskSets]],
    group: Ints,
    sampling: Floats | None,
    copies: float,
) -> Floats:
    """For each column, a p-value for adding it: with one coefficient, or one for each group.

    With `sampling` weights, the variance is the sandwich.
    """
    expected, residual, centred = np.zeros(len(score)), np.zeros(len(score)), 0 * columns
    for rows, sets in sites:
        if len(sets.events):
            ratio = np.exp(np.maximum(score[rows] - score[rows].max(), -300))
            mass = sets.follow_up.mass
            expected[rows] = mass * ratio * sets.exposure(1 / sets.sums(ratio[:, None])[:, 0])
            residual[rows] = mass * sets.follow_up.event - expected[rows]
            centred[rows] = columns[rows] - np.average(columns[rows], 0, expected[rows])
    sums, own = [], []
    for rows in rows_by(group):
        new, weight = centred[rows], expected[rows]
        weighted = new[:, chosen].T * weight
        new = new - new[:, chosen] @ np.linalg.lstsq(weighted @ new[:, chosen], weighted @ new)[0]
        spread = weight if sampling is None else residual[rows] ** 2
        sums.append([residual[rows] @ new, copies * spread @ new**2])
        own.append(round(weight.sum()) >= OWN_COEFFICIENTS)
    slopes, variances = np.transpose(sums, (1, 0, 2))
    slopes, variances = slopes * (variances > 1e-9), np.maximum(variances, 1e-9)
    common = chdtrc(1, slopes.sum(axis=0) ** 2 / variances.sum(axis=0))
    if len(own) == 1 or not any(own):
        return common
    return 2 * np.minimum(common, chdtrc(sum(own), (slopes**2 / variances)[own].sum(axis=0)))
