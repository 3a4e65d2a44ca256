"""Tests of one marker: balance, the interaction, calibration by arm and separation."""

import numpy as np
from scipy.sparse import coo_array
from scipy.special import chdtrc

from labshift.core.arrays import Bools, Floats
from labshift.core.cohort import Cohort
from labshift.estimators.kernels.batched_logistic import fit_batched
from labshift.evaluation.treatment.marker import Marker, logistic, smallest_gain
from labshift.evaluation.treatment.ranks import at_rows, blocks_of, distinct, rows_below
from labshift.evaluation.treatment.trial import Trial, by_patient
from labshift.stats.estimate import Estimate, design_effect, kish_size, wilson
from labshift.stats.logistic import pseudo_inverse

_MOST_GROUPS = 10
_SMALLEST_GROUP = 20
_BEYOND_CHANCE = 1e-6


def balance_p(trial: Trial, values: Floats, categorical: bool) -> Floats:
    """The test that a marker is spread alike in both arms of each site, as randomising makes it.

    It takes the ranks of a number, or each category in turn with Bonferroni's correction.
    `values` has no gaps, and may have a line for each of several numeric markers.
    """
    position, chance = distinct(values)[1], trial.arm - trial.share
    if categorical:
        sums = coo_array((chance, (position, trial.patient))).tocsr()
    else:
        ranks = rows_below(position) - len(trial) / 2
        sums = by_patient(trial.repeats, chance * ranks)[..., None, :]
    statistics = sums.sum(axis=-1) ** 2 / np.maximum((sums**2).sum(axis=-1), 1e-300)
    p_value = np.minimum(1.0, statistics.shape[-1] * chdtrc(1, statistics.max(axis=-1)))
    return np.where(position.any(axis=-1), p_value, 1.0)


def unbalanced(cohort: Cohort, trial: Trial) -> list[str]:
    """The markers that differ between the arms, as only those measured after randomisation can."""
    p_values = _least_p(cohort, trial)
    beyond = np.flatnonzero(p_values * len(p_values) < _BEYOND_CHANCE)
    return [cohort.names[column] for column in beyond]


def _least_p(cohort: Cohort, trial: Trial) -> Floats:
    """A treatment may move a marker's level or its spread, or decide whether it is measured."""
    p_values, markers = np.ones((3, len(cohort.names))), cohort.markers.T
    gaps = np.isnan(markers)
    plain = cohort.numeric & ~gaps.any(axis=1)
    for block in blocks_of(np.flatnonzero(plain), len(trial)):
        p_values[:2, block] = _level_and_spread(trial, markers[block])
    for block in blocks_of(np.flatnonzero(gaps.any(axis=1)), len(trial)):
        p_values[2, block] = balance_p(trial, gaps[block].astype(float), False)
    for column in np.flatnonzero(~plain & ~gaps.all(axis=1)):
        known = np.flatnonzero(~gaps[column])
        if cohort.names[column] in cohort.levels:
            p_values[0, column] = balance_p(trial.take(known), markers[column, known], True)
        else:
            p_values[:2, column] = _level_and_spread(trial.take(known), markers[column, known])
    return p_values.min(axis=0)


def _level_and_spread(trial: Trial, values: Floats) -> tuple[Floats, Floats]:
    """The spread is the distance from the median, as in the test of Fligner and Killeen."""
    distances = np.abs(values - np.median(values, axis=-1, keepdims=True))
    return balance_p(trial, values, False), balance_p(trial, distances, False)


def interaction_p(marker: Marker) -> Floats:
    """The test of marker by treatment on the log-odds scale.

    It is the likelihood-ratio test or, where rows are weighted or share patients and so
    have no likelihood, the score test with a sandwich variance.
    """
    trial = marker.trial
    if marker.categorical:
        terms = np.eye(len(marker.values))[1:]
    else:
        terms = marker.scores(marker.values)[..., None, :]
    risk, freedom = _in_own_arm(marker, _additive_risks(marker, terms)), terms.shape[-2]
    if trial.has_likelihood:
        fits = np.stack([_in_own_arm(marker, marker.apparent.risks[..., 0]), risk])
        logs = np.log(np.where(trial.bad, fits, 1 - fits).clip(min=1e-300)).sum(axis=-1)
        return chdtrc(freedom, np.maximum(2 * (logs[0] - logs[1]), 0))
    basis = np.take_along_axis(terms, marker.position[..., None, :], axis=-1)
    weights, arms = (trial.weights * risk * (1 - risk))[..., None, :], np.eye(2)[trial.arm]
    # The products are cleared of what the arms and the marker explain, in that order.
    basis -= ((basis * weights) @ arms / np.maximum(weights @ arms, 1e-300)) @ arms.T
    products, weighted = basis * trial.arm, (basis * weights).mT
    products -= products @ weighted @ pseudo_inverse(basis @ weighted) @ basis
    rows = (trial.weights * (trial.bad - risk))[..., None, :] * products
    patients = by_patient(trial.repeats, rows)
    score = patients.sum(axis=-1, keepdims=True)
    return chdtrc(freedom, (score.mT @ pseudo_inverse(patients @ patients.mT) @ score)[..., 0, 0])


def _in_own_arm(marker: Marker, risks: Floats) -> Floats:
    untreated, treated = (at_rows(arm, marker.position) for arm in risks)
    return np.where(marker.trial.arm, treated, untreated)


def _additive_risks(marker: Marker, terms: Floats) -> Floats:
    """By arm and value, if the treatment has one odds ratio. `terms` runs over the values."""
    *panel, count, width = terms.shape
    design, fit = np.ones((*panel, 2, width, 2 + count)), marker.apparent
    design[..., 0, :, 1], design[..., 2:] = 0, terms.mT[..., None, :, :]
    design, start = design.reshape(*panel, 2 * width, -1), np.zeros((*panel, 2 + count, 1))
    totals, events = (np.concatenate(counts, axis=-2) for counts in (fit.totals, fit.events))
    fitted = fit_batched(design, totals, events, start, smallest_gain(terms).min(axis=-1))
    return np.moveaxis(logistic(design @ fitted).reshape(*panel, 2, width), -2, 0)


def observed_rate(group: Trial, weights: Floats) -> Estimate:
    """A group's weighted event rate, with Wilson's interval for its effective size."""
    rate = weights @ group.bad / weights.sum()
    size = _effective_size(group, weights, weights * (group.bad - rate), rate)
    return wilson(min(rate, 1) * size, size)


def _effective_size(group: Trial, weights: Floats, influence: Floats, rate: float) -> float:
    size = kish_size(weights)
    # Censoring weights go with the outcome, so Kish's size can be too large.
    if group.censoring is not None and 0 < group.bad[group.known].mean() < 1:
        size = min(size, rate * (1 - rate) * weights.sum() ** 2 / (influence @ influence))
    return size / design_effect(influence, group.repeats)


def calibration(marker: Marker, arm: int) -> tuple[list[tuple[int, float, Estimate]], float]:
    """Size, expected and observed rate in up to ten groups of an arm, and Hosmer-Lemeshow's p."""
    rows = np.flatnonzero((marker.trial.arm == arm) & marker.trial.known)
    position, weights = marker.position[rows], marker.trial.weights
    count = min(_MOST_GROUPS, len(rows) // _SMALLEST_GROUP)
    # Cut by mid-ranks, so that equal values stay together whichever way the marker runs.
    group = count * rows_below(position) // len(rows)
    groups, statistic = [], 0.0
    for number in np.unique(group):
        members = rows[group == number]
        part = marker.trial.take(members)
        risk = marker.apparent.risks[arm, marker.position[members], 0]
        expected = float(np.average(risk, weights=weights[members]))
        observed = observed_rate(part, weights[members])
        influence = weights[members] * (part.bad - risk)
        size = _effective_size(part, weights[members], influence, expected)
        spread = max(expected * (1 - expected), 1e-9)
        statistic += size * (observed.estimate - expected) ** 2 / spread
        groups.append((len(members), expected, observed))
    if len(groups) < 3:
        return [], np.nan
    return groups, float(chdtrc(len(groups) - 2, statistic))


def separated(marker: Marker) -> Bools:
    """Whether, in some arm, the marker's values or one of its categories fix the outcome."""
    fit = marker.apparent
    held = np.stack([fit.events, fit.totals - fit.events])[..., 0] > 0
    if marker.categorical:
        return np.asarray(~held.all(axis=(0, 1, -1)))
    first, last = held.argmax(axis=-1), held.shape[-1] - 1 - held[..., ::-1].argmax(axis=-1)
    return np.asarray((~held.any(axis=-1) | (first >= last[::-1])).any(axis=(0, 1)))
