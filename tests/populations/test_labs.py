"""Generated data has the stated moments, and every closed form agrees with sampling."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import block_diag, toeplitz
from scipy.special import expit, logit

import labshift
from labshift.metrics.catalogue import metric_values
from labshift.metrics.sample import Sample
from labshift.metrics.score_model import orthant_covariance
from labshift.populations.exact import at_lab, bayes_limit, over_labs
from labshift.populations.labs import draw_lab, draw_patients, draw_training, reference_lab
from labshift.populations.scenario import Scenario, lab_variances

RULE = np.array([1.0, 0.6, -0.4, 0.0, 0.3]), 0.3


def exchangeable(size, rho):
    return np.full((size, size), rho) + (1 - rho) * np.eye(size)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, np.eye(5)),
        ({"df": 10}, np.eye(5)),
        ({"rho": 0.6}, exchangeable(5, 0.6)),
        ({"rho": 0.6, "correlation": "ar1"}, toeplitz(0.6 ** np.arange(5))),
        (
            {"rho": 0.6, "correlation": "blocks", "block_size": 3},
            block_diag(exchangeable(3, 0.6), exchangeable(2, 0.6)),
        ),
    ],
)
def test_classes_have_the_stated_means_and_covariance(rng, settings, expected):
    scenario = Scenario(patients=80_000, markers=5, informative=2, prevalence=0.3, **settings)
    cohort = draw_training(scenario, rng)
    assert cohort.outcome.event.sum() == 24_000
    for outcome, sign in enumerate([-1, 1]):
        markers = cohort.markers[cohort.outcome.event == outcome]
        assert markers.mean(axis=0) == pytest.approx([sign, sign, 0, 0, 0], abs=0.03)
        assert np.cov(markers.T) == pytest.approx(expected, abs=0.04)


def test_heavy_tails_follow_t(rng):
    noise = draw_training(Scenario(patients=20_000, markers=1, mu=0, df=4), rng).markers[:, 0]
    assert stats.kstest(noise, stats.t(4, scale=math.sqrt(0.5)).cdf).pvalue > 0.01


def test_non_linear_truths_differ_in_covariance_only(rng):
    scenario = Scenario(patients=80_000, markers=3, mu=0, interaction=0.7, variance_ratio=4)
    cohort = draw_training(scenario, rng)
    controls, cases = (cohort.markers[cohort.outcome.event == outcome].T for outcome in (0, 1))
    assert np.corrcoef(controls)[0, 1] == pytest.approx(-0.7, abs=0.01)
    assert np.corrcoef(cases)[0, 1] == pytest.approx(0.7, abs=0.01)
    assert cases.var(axis=1) / controls.var(axis=1) == pytest.approx([4, 1, 1], rel=0.04)


def test_a_total_signal_keeps_the_bayes_limit():
    dense = Scenario(informative=10, mu_is="total")
    assert bayes_limit(dense) == pytest.approx(stats.norm.cdf(1))


def test_labs_have_the_stated_effects(rng):
    effects = {"scale_sd": 0.2, "prevalence_sd": 0.5, "signal_sd": 0.3}
    scenario = Scenario(markers=4, tau2=2, shifted_share=0.5, tau2_rest=0.05, **effects)
    labs = draw_lab(scenario, rng, 40_000)
    assert labs.offset[:, 0].var(axis=0) == pytest.approx([2, 0.05, 2, 0.05], rel=0.03)
    assert np.array_equal(labs.offset[:, 0], labs.offset[:, 1])
    spreads = [np.log(labs.scale).std(), logit(labs.prevalence).std(), np.log(labs.signal).std()]
    assert spreads == pytest.approx(list(effects.values()), rel=0.02)


def test_several_training_labs_are_shifted_and_one_is_not(rng):
    cohort = draw_training(Scenario(labs=500, patients=200, markers=2, tau2=2), rng)
    assert pd.Series(cohort.markers[:, 1]).groupby(cohort.site).mean().var() == pytest.approx(
        2, 0.2
    )
    one = [draw_training(Scenario(tau2=tau2), np.random.default_rng(3)) for tau2 in (0, 2)]
    assert np.array_equal(one[0].markers, one[1].markers)


def test_markers_share_their_batch_factor(rng):
    scenario = Scenario(markers=3, tau2=0.1, batch_sd=0.5, batch_factors=2)
    covariance = 0.1 * np.eye(3) + 0.25 * np.array([[1, 0, 1], [0, 1, 0], [1, 0, 1]])
    offsets = draw_lab(scenario, rng, 40_000).offset[:, 0]
    assert np.cov(offsets.T) == pytest.approx(covariance, abs=0.01)
    distance = math.sqrt(np.linalg.inv(np.eye(3) + covariance)[0, 0])
    assert bayes_limit(scenario) == pytest.approx(stats.norm.cdf(distance))


def test_skewed_markers_are_the_normal_ones_exponentiated():
    plain, skewed = (
        draw_training(Scenario(labs=3, tau2=1, skew=skew), np.random.default_rng(3))
        for skew in (0, 1.5)
    )
    assert np.log(skewed.markers) == pytest.approx(1.5 * plain.markers)


def test_a_study_of_skewed_markers_is_scored_on_them():
    study = labshift.Study({"markers": 1, "mu": 0.5, "patients": 300, "skew": [0, 2]}, "lasso")
    summary = labshift.simulate(study, replications=20, jobs=1, quiet=True).summary
    plain, skewed = (summary.query(f"skew == {skew}").set_index("metric") for skew in (0, 2))
    assert skewed.loc["auc", "estimate"] == pytest.approx(stats.norm.cdf(0.5**0.5), abs=0.015)
    assert skewed.loc["sensitivity", "estimate"] < plain.loc["sensitivity", "estimate"] - 0.1


@given(st.floats(0, 1), st.floats(0, 0.5), st.floats(0, 0.8), st.floats(0.1, 0.9))
def test_case_mix_keeps_the_true_model_calibrated(mix, spread, rho, prevalence):
    settings = {"case_mix_sd": mix, "case_spread_sd": spread, "prevalence": prevalence}
    scenario = Scenario(markers=3, mu=0.4, rho=rho, correlation="ar1", **settings)
    true = np.linalg.solve(toeplitz(rho ** np.arange(3)), [0.8, 0, 0]), logit(prevalence)
    values = at_lab(scenario, draw_lab(scenario, np.random.default_rng(0), 5), true)
    assert values["calibration_intercept"] == pytest.approx(0, abs=1e-5)
    assert values["calibration_slope"] == pytest.approx(1)


def test_case_mix_moves_the_calls_and_spread_the_auc(rng):
    scenario = Scenario(markers=1, mu=0.5, case_mix_sd=0.6)
    values = at_lab(scenario, draw_lab(scenario, rng, 5000), ([1.0], 0), ["sensitivity"])
    assert stats.norm.ppf(values["sensitivity"]).std() == pytest.approx(0.6, rel=0.05)
    scenario = Scenario(markers=1, mu=0.5, case_spread_sd=0.2)
    values = at_lab(scenario, draw_lab(scenario, rng, 5000), ([1.0], 0), ["auc"])
    assert np.log(stats.norm.ppf(values["auc"])).std() == pytest.approx(0.2, rel=0.05)
    with pytest.raises(labshift.InputError, match="cannot go with df"):
        Scenario(case_mix_sd=0.5, df=5)


@pytest.mark.parametrize("effect", ["batch_sd", "case_mix_sd", "case_spread_sd"])
def test_an_effect_at_new_labs_alone_leaves_the_training_data(effect):
    plain, other = Scenario(), Scenario(**{effect: 0.5})
    assert plain.training_key() == other.training_key()
    drawn = [draw_training(each, np.random.default_rng(3)).markers for each in (plain, other)]
    assert np.array_equal(*drawn)


def test_confounding_ties_outcome_to_site(rng):
    cohort = draw_training(Scenario(labs=4, confounding=0.8), rng)
    assert np.bincount(cohort.site, cohort.outcome.event).tolist() == [90, 10, 90, 10]


@given(st.integers(1, 300), st.floats(0, 1))
def test_the_shifted_share_is_met(markers, share):
    shifted = lab_variances(Scenario(markers=markers, tau2=1, shifted_share=share)).sum()
    assert abs(shifted - markers * share) < 1


@pytest.mark.parametrize(
    "settings",
    [
        {"tau2": 0.5},
        {"tau2": 0.3, "shift": "by_class", "prevalence": 0.2},
        {"rho": 0.5, "correlation": "ar1", "scale_sd": 0.3, "signal_sd": 0.3},
        {"rho": 0.4, "interaction": 0.6, "variance_ratio": 2.5},
        {"rho": 0.5, "correlation": "blocks", "block_size": 2, "df": 5, "prevalence_sd": 0.5},
        {"rho": 0.4, "case_mix_sd": 0.5, "case_spread_sd": 0.5, "scale_sd": 0.3, "batch_sd": 0.3},
    ],
)
def test_every_metric_at_a_lab_agrees_with_sampling(rng, settings):
    scenario = Scenario(markers=5, informative=2, mu=0.5, **settings)
    lab = draw_lab(scenario, rng)
    cohorts = [draw_patients(scenario, lab, 10_000, rng) for _ in range(12)]
    sampled = pd.DataFrame(
        metric_values(Sample(c.outcome.event, expit(c.markers @ RULE[0] + RULE[1]), 0.4))
        for c in cohorts
    )
    for metric, exact in at_lab(scenario, lab, RULE, threshold=0.4).items():
        assert abs(sampled[metric].mean() - exact) < 4.5 * sampled[metric].sem(), metric


@pytest.mark.parametrize(
    "settings",
    [
        {"tau2": 2},
        {"tau2": 1, "shift": "by_class", "prevalence": 0.3},
        {"tau2": 2, "shifted_share": 0.5, "rho": 0.5, "prevalence": 0.2, "prevalence_sd": 1},
        {"tau2": 0.5, "interaction": 0.5, "variance_ratio": 3},
        {"batch_sd": 0.8},
        {"batch_sd": 0.8, "batch_factors": 2, "tau2": 0.3, "shift": "by_class"},
    ],
)
def test_the_mean_over_labs_agrees_with_drawn_labs(rng, settings):
    scenario = Scenario(markers=5, informative=2, **settings)
    closed = over_labs(scenario, RULE, 0.4)
    variance = closed.pop("accuracy_variance")
    drawn = at_lab(scenario, draw_lab(scenario, rng, 100_000), RULE, list(closed), 0.4)
    for metric, exact in closed.items():
        assert abs(drawn[metric].mean() - exact) < 4 * stats.sem(drawn[metric]) + 1e-12, metric
    assert drawn["accuracy"].var() == pytest.approx(variance, rel=0.03)


@given(st.floats(-3, 3), st.floats(-3, 3), st.floats(-0.9, 0.9))
def test_orthant_covariance_matches_the_bivariate_normal(first, second, rho):
    joint = stats.multivariate_normal(cov=exchangeable(2, rho)).cdf([first, second])
    ours = orthant_covariance(np.array(first), np.array(second), np.array(rho))
    assert ours == pytest.approx(joint - stats.norm.cdf(first) * stats.norm.cdf(second), abs=2e-5)


def test_a_rule_without_weights_calls_everyone_the_same():
    scenario, empty = Scenario(tau2=1, prevalence=0.3), (np.zeros(10), 0.0)
    at_reference = at_lab(scenario, reference_lab(scenario), empty)
    for values in (over_labs(scenario, empty), at_reference):
        assert (values["sensitivity"], values["specificity"], values["auc"]) == (0, 1, 0.5)
    assert np.isnan([at_reference["ppv"], at_reference["calibration_slope"]]).all()


def test_the_bayes_limit_matches_r(reference):
    for cell in pd.read_csv(reference / "thesis_r.csv").itertuples():
        limit = bayes_limit(Scenario(mu=cell.mu, tau2=cell.tau2))
        assert limit == pytest.approx(cell.bayes, abs=1e-6)


def test_the_best_linear_rule_attains_the_bayes_limit():
    scenario = Scenario(markers=5, rho=0.6, correlation="ar1", tau2=0.5, prevalence=0.2)
    best = 2 * np.linalg.solve(toeplitz(0.6 ** np.arange(5)) + 0.5 * np.eye(5), np.eye(5)[0])
    assert over_labs(scenario, (best, logit(0.2)))["accuracy"] == pytest.approx(
        bayes_limit(scenario)
    )
