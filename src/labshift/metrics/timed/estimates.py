"""The measures whose estimates differ with a time-to-event outcome, beyond their weights."""

import math

import numpy as np

from labshift.core.arrays import Floats
from labshift.core.follow_up import EVENT
from labshift.core.roots import zero_between
from labshift.metrics.calibration import ratio_estimate, varies
from labshift.metrics.cox import RiskSets, fit_cox
from labshift.metrics.discrimination import rank_estimate
from labshift.metrics.estimate import Estimate, design_effect, wald
from labshift.metrics.timed.concordance import concordance
from labshift.metrics.timed.sample import TimedSample

_SEPARATED_SD = 2.5  # Of the prior on the log hazard ratio per SD, where there is no maximum.


def harrell_c(sample: TimedSample) -> Estimate:
    return _concordance(sample, math.inf, weighted=False)


def uno_c(sample: TimedSample) -> Estimate:
    return _concordance(sample, sample.horizon, weighted=True)


def _concordance(sample: TimedSample, horizon: float, weighted: bool) -> Estimate:
    value, pull = concordance(sample.follow_up, sample.risk, horizon, weighted)
    return rank_estimate(value, pull, *pair_sizes(sample, horizon), sample.patient)


def pair_sizes(sample: TimedSample, horizon: float) -> tuple[int, int]:
    """How many rows can be the earlier of a pair, and how many on average the later."""
    cases = int(((sample.event == EVENT) & (sample.time <= horizon)).sum())
    return cases, len(sample) - (cases + 1) // 2


def scaled_brier(sample: TimedSample) -> Estimate:
    """1 less the Brier score over that of giving everyone the observed risk."""
    if not sample.has_both_classes:
        return Estimate()
    model, null = (
        sample.weights * (sample.outcome - risk) ** 2 for risk in (sample.risk, sample.prevalence)
    )
    ratio = model.sum() / null.sum()
    pull = sample.with_estimated_weights((model - ratio * null) / null.sum())
    found = wald(1 - ratio, float(pull @ pull) * design_effect(pull, sample.patient))
    return found._replace(upper=min(found.upper, 1.0))


def observed_risk(sample: TimedSample) -> tuple[float, float, float]:
    """The observed and the mean predicted risk by the horizon, and the former's variance."""
    judged, observed, expected = sum(len(rows) for rows, _ in sample.reaching), 0.0, 0.0
    pull = np.zeros(len(sample))
    for rows, follow_up in sample.reaching:
        risk, pull[rows] = follow_up.risk(sample.horizon)
        pull[rows] *= len(rows) / judged
        observed += risk * len(rows) / judged
        expected += sample.risk[rows].sum() / judged
    return observed, expected, float(pull @ pull) * design_effect(pull, sample.patient)


def oe_ratio(sample: TimedSample) -> Estimate:
    """No events count as half of one, and so do no non-events."""
    observed, expected, variance = observed_risk(sample)
    if expected < 1e-100:
        return Estimate()
    ratio = observed / expected
    if variance < 1e-20:
        size = int(np.count_nonzero(sample.weights))
        observed = min(max(observed, 0.5 / size), 1)
        variance = observed * max(1 - observed, 0.5 / size) / size
    return ratio_estimate(ratio, math.log(observed / expected), variance / observed**2)


def calibration_intercept(sample: TimedSample, efron: bool = False) -> Estimate:
    """The log of the factor by which the hazards are too low.

    Breslow's is the one that is published, but many tied times pull it down. So an update of the
    risks takes Efron's.
    """
    if not sample.has_both_classes:
        return Estimate()
    if sample.competing:
        return _matching_shift(sample)
    sets, hazards = RiskSets(sample.cut, efron), np.exp(sample.log_hazards)
    jumps = 1 / sets.sums(hazards[:, None])[:, 0]
    pull = -hazards * sets.exposure(jumps**2)
    pull[sets.events] += jumps
    variance = jumps @ jumps / jumps.sum() ** 2 * design_effect(pull, sample.patient)
    return wald(math.log(jumps.sum()), variance)


def _matching_shift(sample: TimedSample) -> Estimate:
    """With competing events, the shift that makes the mean risk the observed one."""
    observed, _, variance = observed_risk(sample)
    scores = sample.log_hazards[np.concatenate([rows for rows, _ in sample.reaching])]
    shift, rise = shift_to(observed, scores)
    return wald(shift, variance / rise**2)


def shift_to(risk: float, scores: Floats) -> tuple[float, float]:
    """The shift of the log hazards that gives this mean risk, and how fast the mean rises there."""

    def hazards(shift: float) -> Floats:
        return np.exp(np.minimum(scores + shift, 50))

    ends = -scores.max() - 50, -scores.min() + 50
    shift = zero_between(lambda shift: -np.expm1(-hazards(shift)).mean() - risk, *ends)
    return shift, float((hazards(shift) * np.exp(-hazards(shift))).mean())


def calibration_slope(sample: TimedSample) -> Estimate:
    """Cox's slope on the log hazards up to the horizon; with competing events Fine and Gray's."""
    scores, competing = sample.log_hazards, sample.competing
    if not (sample.case.any() and varies(scores)):
        return Estimate()
    kind = {"efron": not competing, "lingering": competing}
    fit = fit_cox(scores[:, None], sample.cut, None, 0.0, **kind)
    if fit.separated:
        fit = fit_cox(scores[:, None], sample.cut, None, scores.var() / _SEPARATED_SD**2, **kind)
    variance = fit.covariance[0, 0] * design_effect(fit.pulls[:, 0], sample.patient)
    return wald(fit.coef[0], variance) if variance > 0 else Estimate()
