"""Every performance metric. Each is declared here once, and every command takes it from here."""

import math
from collections.abc import Iterable

import numpy as np

from labshift.core.arrays import Floats
from labshift.metrics import calibration, discrimination, likelihoods
from labshift.metrics.metric import Metric, concordance_of, loss, proportion
from labshift.metrics.sample import Sample
from labshift.metrics.score_model import Rates, ScoreModel
from labshift.outcomes.survival.metrics import estimates as timed
from labshift.outcomes.survival.metrics import likelihoods as timed_likelihoods
from labshift.stats.estimate import Estimate

_DECLARED = (
    proportion(
        name="accuracy",
        meaning="the share of a new lab's patients who are classified rightly",
        from_rates=lambda rates: rates.hits + rates.passes,
        among=lambda sample: True,
        with_prevalence=True,
        additive=True,
    ),
    proportion(
        name="sensitivity",
        meaning="the share of its cases who are called positive",
        from_rates=lambda rates: rates.sensitivity,
        among=lambda sample: sample.case,
        additive=True,
    ),
    proportion(
        name="specificity",
        meaning="the share of its controls who are called negative",
        from_rates=lambda rates: rates.specificity,
        among=lambda sample: ~sample.case,
        additive=True,
    ),
    proportion(
        name="ppv",
        label="PPV",
        meaning="the share of those called positive who are cases",
        from_rates=lambda rates: rates.hits / (rates.hits + rates.false_alarms),
        among=lambda sample: sample.called,
        with_prevalence=True,
    ),
    proportion(
        name="npv",
        label="NPV",
        meaning="the share of those called negative who are controls",
        from_rates=lambda rates: rates.passes / (rates.passes + rates.misses),
        among=lambda sample: ~sample.called,
        with_prevalence=True,
    ),
    proportion(
        name="balanced_accuracy",
        meaning="the mean of sensitivity and specificity",
        from_rates=lambda rates: (rates.sensitivity + rates.specificity) / 2,
        among=lambda sample: sample.has_both_classes and sample.balancing(0.5),
        additive=True,
    ),
    Metric(
        name="auc",
        label="AUC",
        meaning="the chance that a case outranks a control of the same lab",
        scale="probit",
        estimate=discrimination.auc_estimate,
        quick=discrimination.auc,
        exact=ScoreModel.auc,
        chance=0.5,
        drawn=(0.2, 1),
    ),
    concordance_of(
        name="uno_c",
        label="Uno's C",
        meaning="the chance that the earlier of two events by the horizon has the higher risk",
        timed=timed.uno_c,
    ),
    concordance_of(
        name="c_index",
        label="Harrell's C",
        meaning="the same over the pairs that the follow-up orders, so it depends on follow-up",
        timed=timed.harrell_c,
        descriptive=True,
    ),
    loss(
        name="brier",
        label="Brier score",
        meaning="the mean squared difference between risk and outcome",
        of_rows=lambda sample: (sample.risk - sample.outcome) ** 2,
        most=1.0,
        exact=ScoreModel.brier,
        digits=3,
    ),
    Metric(
        name="scaled_brier",
        label="scaled Brier score",
        meaning="how much of the Brier score of one risk for everyone the model removes",
        range=(-math.inf, 1.0),
        scale="identity",
        needs_time=True,
        timed=timed.scaled_brier,
        estimate=lambda sample: Estimate(),
        exact=lambda model: 1 - model.brier() / (model.prevalence * (1 - model.prevalence)),
        needs_risks=True,
        drawn=(-0.5, 1),
    ),
    loss(
        name="log_loss",
        meaning="the mean negative log-likelihood of the risks",
        of_rows=lambda sample: calibration.log_losses(sample.outcome, sample.logits),
        most=math.inf,
        exact=ScoreModel.log_loss,
    ),
    Metric(
        name="calibration_intercept",
        meaning="the shift in log odds, or log hazard, that makes the mean risk right; 0 is best",
        best=0.0,
        range=(-math.inf, math.inf),
        scale="identity",
        with_prevalence=True,
        estimate=calibration.calibration_intercept,
        likelihood=likelihoods.of_intercept,
        timed_likelihood=timed_likelihoods.of_intercept,
        timed=timed.calibration_intercept,
        exact=ScoreModel.calibration_intercept,
        needs_risks=True,
        drawn=(-4, 4),
    ),
    Metric(
        name="calibration_slope",
        meaning="the slope of the outcome on the log odds, or log hazard; 1 is best",
        best=1.0,
        range=(-math.inf, math.inf),
        scale="identity",
        estimate=calibration.calibration_slope,
        likelihood=likelihoods.of_slope,
        timed_likelihood=timed_likelihoods.of_slope,
        timed=timed.calibration_slope,
        exact=ScoreModel.calibration_slope,
        needs_risks=True,
        drawn=(-1, 3),
    ),
    Metric(
        name="hazard_slope",
        meaning="Cox's slope on the log hazard; for right risks 1 only if hazards are proportional",
        best=1.0,
        range=(-math.inf, math.inf),
        scale="identity",
        needs_time=True,
        estimate=lambda sample: Estimate(),
        likelihood=lambda sample: None,
        timed_likelihood=timed_likelihoods.of_hazard_slope,
        timed=timed.hazard_slope,
        exact=lambda model: np.nan * model.prevalence,
        needs_risks=True,
        drawn=(-1, 3),
    ),
    Metric(
        name="oe_ratio",
        label="observed/expected",
        meaning="cases observed over cases expected; 1 is best",
        best=1.0,
        range=(0.0, math.inf),
        scale="ratio",
        with_prevalence=True,
        likelihood=likelihoods.of_ratio,
        timed_likelihood=timed_likelihoods.of_ratio,
        estimate=calibration.oe_ratio,
        timed=timed.oe_ratio,
        exact=ScoreModel.oe_ratio,
        needs_risks=True,
        drawn=(0, 3),
    ),
)
METRICS = {metric.name: metric for metric in _DECLARED}
BINARY_METRICS = {name: metric for name, metric in METRICS.items() if not metric.needs_time}
PROPORTIONS = tuple(metric.name for metric in _DECLARED if metric.from_rates)


def metrics_for(sample: Sample) -> dict[str, Metric]:
    return METRICS if sample.timed else BINARY_METRICS


def metric_values(sample: Sample, metrics: Iterable[str] | None = None) -> dict[str, float]:
    """Point values, NaN where undefined."""
    return {
        name: METRICS[name].value(sample)
        for name in (metrics_for(sample) if metrics is None else metrics)
    }


def exact_values(model: ScoreModel, metrics: Iterable[str] = BINARY_METRICS) -> dict[str, Floats]:
    """What an endless sample would give."""
    with np.errstate(invalid="ignore"):
        return {name: METRICS[name].exact(model) for name in metrics}


def proportions(sensitivity: Floats, specificity: Floats, prevalence: Floats) -> dict[str, Floats]:
    """Every metric of a 2×2 table. A predictive value with nobody called is NaN."""
    rates = Rates(sensitivity, specificity, prevalence)
    with np.errstate(invalid="ignore"):
        return {metric.name: metric.from_rates(rates) for metric in _DECLARED if metric.from_rates}
