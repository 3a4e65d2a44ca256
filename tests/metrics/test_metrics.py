"""Per-site metrics, against closed forms and other libraries."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn import metrics as sk

from labshift.core.errors import InputError
from labshift.core.target import Target
from labshift.metrics import curves
from labshift.metrics.catalogue import METRICS, RISK_METRICS, metric_values
from labshift.metrics.discrimination import auc
from labshift.metrics.sample import Sample, safe_logit
from labshift.metrics.scoring import estimate_of, value_of
from labshift.metrics.summary import summarise
from labshift.metrics.thresholds import benefit_estimates, predictive_value, threshold_for

rows = st.lists(
    st.tuples(st.integers(0, 1), st.sampled_from([0, 1e-300, 0.01, 0.3, 0.5, 0.7, 1 - 1e-16, 1])),
    min_size=1,
    max_size=12,
)


def net_benefit(sample):
    return benefit_estimates(sample, curves.RISK_GRID)[0, 0]


def metric_estimates(*arrays, **keywords):
    sample = Sample(*arrays, **keywords)
    return {name: estimate_of(name, sample) for name in RISK_METRICS}


def calibrated(size, seed=0):
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-0.5, 1.3, size))
    return (rng.random(size) < risk).astype(int), risk


def test_values_match_scikit_learn():
    outcome, risk = calibrated(300)
    risk = risk.round(2).clip(0.01, 0.99)
    called = risk > 0.3
    expected = {
        "accuracy": sk.accuracy_score(outcome, called),
        "sensitivity": sk.recall_score(outcome, called),
        "specificity": sk.recall_score(outcome, called, pos_label=0),
        "ppv": sk.precision_score(outcome, called),
        "npv": sk.precision_score(outcome, called, pos_label=0),
        "balanced_accuracy": sk.balanced_accuracy_score(outcome, called),
        "auc": sk.roc_auc_score(outcome, risk),
        "brier": sk.brier_score_loss(outcome, risk),
        "log_loss": sk.log_loss(outcome, risk),
    }
    assert metric_values(Sample(outcome, risk, 0.3), expected) == pytest.approx(expected)


def test_proportions_get_wilson_intervals():
    ours = metric_estimates(np.ones(20, int), np.repeat([0.9, 0.1], [17, 3]))["sensitivity"]
    assert ours[2:] == pytest.approx(tuple(binomtest(17, 20).proportion_ci(method="wilson")))


@given(rows)
def test_any_rows_give_finite_or_undefined_estimates_inside_their_intervals(pairs):
    outcome, risk = (np.array(column) for column in zip(*pairs, strict=True))
    for metric, own in metric_estimates(outcome, risk.astype(float)).items():
        assert not np.isinf(own).any(), metric
        assert not own.lower > own.estimate + 1e-12, metric
        assert not own.upper < own.estimate - 1e-12, metric


def test_the_direction_of_the_auc_is_fixed():
    outcome, risk = calibrated(200)
    assert auc(Sample(outcome, 1 - risk)) == pytest.approx(1 - auc(Sample(outcome, risk)))


def test_a_perfect_site_has_a_sensible_interval_and_a_finite_slope():
    found = metric_estimates(np.repeat([0, 1], 30), np.linspace(0.1, 0.9, 60))
    assert found["auc"].estimate == found["auc"].upper == 1
    assert 0.9 < found["auc"].lower < 0.99
    assert found["auc"].se > 0
    assert 1 < found["calibration_slope"].estimate < 100


def test_one_class_leaves_only_some_metrics_undefined():
    values = metric_values(Sample(np.zeros(3, int), np.array([0.2, 0.4, 0.7])))
    undefined = {metric for metric in RISK_METRICS if np.isnan(values[metric])}
    assert undefined == {
        "sensitivity",
        "balanced_accuracy",
        "auc",
        "calibration_intercept",
        "calibration_slope",
    }


def test_certain_risks_move_inward_by_half_the_nearest_distance():
    moved = expit(safe_logit(np.array([0, 0.1, 0.96, 1])))
    assert moved == pytest.approx([0.02, 0.1, 0.96, 0.98])


def test_copies_of_a_patient_add_no_precision():
    outcome, risk = calibrated(400)
    once = metric_estimates(outcome, risk)
    thrice = metric_estimates(outcome.repeat(3), risk.repeat(3), patient=np.arange(400).repeat(3))
    for metric in RISK_METRICS:
        assert thrice[metric].se == pytest.approx(once[metric].se, rel=0.1), metric


@given(st.integers(0, 100), st.sampled_from(["sensitivity", "specificity"]), st.floats(0, 1))
def test_a_threshold_just_reaches_its_target(seed, metric, goal):
    outcome, risk = calibrated(60, seed)
    threshold = threshold_for(Target(metric, ">=", goal), Sample(outcome, risk))
    reached = value_of(metric, Sample(outcome, risk, threshold))
    assert goal <= reached <= goal + 1 / (outcome == (metric == "sensitivity")).sum() + 1e-12


def test_predictive_values_follow_bayes_rule():
    sensitivity, specificity = (0.9, 0.8, 0.95), (0.8, 0.8, 0.8)
    ppv = [0.1 * own / (0.1 * own + 0.9 * 0.2) for own in sensitivity]
    npv = [0.9 * 0.8 / (0.9 * 0.8 + 0.1 * (1 - own)) for own in sensitivity]
    assert predictive_value("ppv", sensitivity, specificity, 0.1) == pytest.approx(ppv)
    assert predictive_value("npv", sensitivity, specificity, 0.1) == pytest.approx(npv)
    value, lower, upper = predictive_value("ppv", sensitivity, (1, 0.9, 1), 0.1)
    assert value == upper == 1
    assert 0.3 < lower < 0.7


def test_curves_of_a_calibrated_model():
    outcome, risk = calibrated(20_000)
    area = np.trapezoid(curves.roc_curve(Sample(outcome, risk)), curves.FALSE_POSITIVE_GRID)
    assert area == pytest.approx(auc(Sample(outcome, risk)), abs=0.003)
    observed = curves.calibration_curve(Sample(outcome, risk))[0]
    assert np.nanmax(np.abs(observed - curves.RISK_GRID)) < 0.02
    shifted = curves.calibration_curve(Sample(outcome, expit(logit(risk) - 1)))
    assert shifted[0, 29] == pytest.approx(expit(logit(0.3) + 1), abs=0.02)
    called = risk > 0.2
    by_hand = (called & (outcome == 1)).mean() - (called & (outcome == 0)).mean() / 4
    assert net_benefit(Sample(outcome, risk))[19] == pytest.approx(by_hand)


def test_equal_risks_give_the_diagonal():
    found = curves.roc_curve(Sample(np.array([0, 1, 0, 1]), np.full(4, 0.3)))
    assert found == pytest.approx(curves.FALSE_POSITIVE_GRID)


@pytest.mark.parametrize(
    ("text", "meant"),
    [("auc>=0.8", "auc>=0.8"), (" AUC = 80% ", "auc>=0.8"), ("brier=0,2", "brier<=0.2")],
)
def test_targets_as_people_type_them(text, meant):
    assert str(Target.parse(text, METRICS)) == meant


@pytest.mark.parametrize("text", ["auc", "acu>=0.8", "auc>=80", "auc>=high", "auc>=nan"])
def test_bad_targets_are_refused(text):
    with pytest.raises(InputError, match="--target"):
        Target.parse(text, METRICS)


@given(st.integers(0, 1000))
def test_a_whole_weight_is_that_many_copies_of_the_row(seed):
    outcome, risk = calibrated(80, seed)
    times = np.random.default_rng(seed).integers(1, 5, 80)
    weighted = Sample(outcome, risk.round(2), weight=times * 0.37)
    copied = Sample(outcome.repeat(times), risk.round(2).repeat(times))
    assert metric_values(weighted) == pytest.approx(metric_values(copied), nan_ok=True)
    for curve in (curves.roc_curve, net_benefit):
        assert curve(weighted) == pytest.approx(curve(copied))


def test_weighted_standard_errors_match_the_spread_of_estimates():
    rng = np.random.default_rng(0)
    found = pd.DataFrame(
        (name, *estimate)
        for seed in range(300)
        for name, estimate in metric_estimates(
            *calibrated(400, seed), weight=rng.lognormal(0, 0.7, 400)
        ).items()
    ).groupby(0)
    assert found[2].mean().to_dict() == pytest.approx(found[1].std().to_dict(), rel=0.13)


def test_a_weighted_rate_allows_for_errors_that_the_heavy_rows_happen_to_lack():
    rng, covered = np.random.default_rng(0), []
    weight, chance = np.repeat([12.5, 1.1], [60, 80]), np.repeat([0.025, 0.15], [60, 80])
    true = 1 - weight @ chance / weight.sum()
    for _ in range(400):
        risk = np.where(rng.random(140) < chance, 0.9, 0.1)
        sample = Sample(np.zeros(140, np.int64), risk, weight=weight, sampled=True)
        found = summarise(sample, ["specificity"]).estimates["specificity"]
        covered.append(found.lower <= true <= found.upper)
    assert 0.93 < np.mean(covered) < 0.995
