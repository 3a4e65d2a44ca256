"""How a linear rule performs in a scenario, with no sampling of patients.

A rule's score is weights·x + intercept. Rules and labs may have leading axes, which broadcast.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtr

from labshift.core.arrays import Floats
from labshift.metrics.catalogue import (
    METRICS,
    PROPORTIONS,
    RISK_METRICS,
    exact_values,
    proportions,
)
from labshift.metrics.score_model import (
    NORMAL_NODES,
    NORMAL_WEIGHTS,
    ScoreModel,
    orthant_covariance,
    standardised,
)
from labshift.populations.labs import Lab
from labshift.populations.scenario import (
    Scenario,
    batch_loadings,
    best_weights,
    case_means,
    case_spreads,
    lab_variances,
    loadings,
    severity,
)

_ADDITIVE = [name for name in PROPORTIONS if METRICS[name].additive]
CLOSED_OVER_LABS = (*_ADDITIVE, "auc", "accuracy_variance")


def at_lab(
    scenario: Scenario,
    lab: Lab,
    rule: tuple[Floats, ArrayLike],
    metrics: Iterable[str] = RISK_METRICS,
    threshold: float = 0.5,
) -> dict[str, Floats]:
    """The true metrics at a given lab, of the rule (weights, intercept) for the log odds."""
    if not is_exact_at_a_lab(scenario):
        raise ValueError("a sum of skewed markers has no closed form")
    weights, intercept = rule[0], np.asarray(rule[1])
    scaled = weights * lab.scale
    signal = lab.signal * _dot(scaled, case_means(scenario))
    control_variance, case_variance = _within_variances(scenario, scaled)
    if scenario.case_spread_sd:
        widening = (lab.spread**2 - 1) * _dot(scaled, severity(scenario)[1]) ** 2
        control_variance = case_variance = case_variance + widening
    model = ScoreModel(
        control_mean=intercept + _dot(weights, lab.offset[..., 0, :]) - signal,
        control_sd=np.sqrt(control_variance),
        case_mean=intercept + _dot(weights, lab.offset[..., 1, :]) + signal,
        case_sd=np.sqrt(case_variance),
        prevalence=lab.prevalence,
        df=scenario.df,
        threshold=threshold,
    )
    return exact_values(model, metrics)


def is_exact_at_a_lab(scenario: Scenario) -> bool:
    """Whether `at_lab` applies. If not, sample patients."""
    return not (scenario.skew or scenario.adapts)


def has_closed_form(scenario: Scenario) -> bool:
    """Whether `over_labs` applies. If not, average `at_lab` over drawn labs."""
    uneven = scenario.scale_sd or scenario.signal_sd or scenario.has_case_mix
    return is_exact_at_a_lab(scenario) and math.isinf(scenario.df) and not uneven


def over_labs(
    scenario: Scenario, rule: tuple[Floats, ArrayLike], threshold: float = 0.5
) -> dict[str, Floats]:
    """The mean over all new labs of each metric within a lab, and accuracy's variance over them."""
    if not has_closed_form(scenario):
        raise ValueError("the mean over these labs has no closed form")
    weights, intercept = rule
    signal, margin = _dot(weights, case_means(scenario)), intercept - logit(threshold)
    separate, batch = _dot(weights**2, lab_variances(scenario)), batch_loadings(scenario, weights)
    between = separate + _dot(batch, batch)
    by_class = separate * (scenario.shift == "by_class")
    controls, cases = _within_variances(scenario, weights)
    case_sd, control_sd = np.sqrt(cases + between), np.sqrt(controls + between)
    hit, clear = standardised(margin + signal, case_sd), -standardised(margin - signal, control_sd)
    sensitivity, specificity = ndtr(hit), ndtr(clear)

    gap_sd = np.sqrt(controls + cases + 2 * by_class)
    case_loading = standardised(np.sqrt(between), case_sd, tie=0)
    control_loading = standardised(np.sqrt(between), control_sd, tie=0)
    share, share_variance = _prevalence_moments(scenario)
    square = share**2 + share_variance
    variance = (
        square * orthant_covariance(hit, hit, case_loading**2)
        + (1 - 2 * share + square) * orthant_covariance(clear, clear, control_loading**2)
        + share_variance * (sensitivity - specificity) ** 2
    )
    # What an offset of both classes adds to sensitivity, it takes from specificity.
    trade = case_loading * control_loading * (1 - standardised(by_class, between, tie=0))
    variance += 2 * (share - square) * orthant_covariance(hit, clear, -trade)
    table = proportions(sensitivity, specificity, np.asarray(share))
    return {
        **{name: table[name] for name in _ADDITIVE},
        "auc": ndtr(standardised(2 * signal, gap_sd, tie=0)),
        "accuracy_variance": np.maximum(variance, 0),
    }


def bayes_limit(scenario: Scenario) -> float:
    """The best mean accuracy of any rule fixed before seeing the lab; NaN if it is not known."""
    if not has_closed_form(scenario) or not scenario.is_discriminant:
        return math.nan
    means = case_means(scenario)
    share, _ = _prevalence_moments(scenario)
    if not means.any():
        return max(share, 1 - share)
    distance = math.sqrt(means @ best_weights(scenario, over_labs=True))
    lean = logit(share) / (2 * distance)
    return float(share * ndtr(distance + lean) + (1 - share) * ndtr(distance - lean))


def _within_variances(scenario: Scenario, weights: Floats) -> tuple[Floats, Floats]:
    """The score's variance within a lab, among controls and among cases."""

    def variance(weighted: Floats, link: float) -> Floats:
        load = loadings(scenario, weighted)
        return _dot(load, load) + (2 * link * load[..., 0] * load[..., 1] if link else 0)

    link = scenario.interaction
    return variance(weights, -link), variance(weights * case_spreads(scenario), link)


def _prevalence_moments(scenario: Scenario) -> tuple[float, float]:
    if not scenario.prevalence_sd:
        return scenario.prevalence, 0.0
    shares = expit(logit(scenario.prevalence) + scenario.prevalence_sd * NORMAL_NODES)
    mean = float(_dot(shares, NORMAL_WEIGHTS))
    return mean, float(_dot((shares - mean) ** 2, NORMAL_WEIGHTS))


def _dot(first: Floats, second: Floats) -> Floats:
    # Not a matrix product, whose rounding would depend on the size of the batch.
    return np.multiply(first, second, order="C").sum(axis=-1)
