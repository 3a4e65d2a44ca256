"""Pooling at its edges, and paired differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit, ndtri

from labshift.metrics.catalogue import RISK_METRICS
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import value_of
from labshift.pooling.classical import reml
from labshift.pooling.labs import Labs
from labshift.pooling.overlap import Overlap
from labshift.pooling.paired import Pair, paired_difference
from labshift.pooling.priors import SPREADS


def site(rng, size, area=0.8):
    outcome = np.repeat([0, 1], size)
    gap = np.sqrt(2) * ndtri(area)
    return Sample(outcome, expit(gap * (rng.normal(size=2 * size) + gap * (outcome - 0.5))))


def pool_sites(metric, sites):
    return Labs.of(sites, [metric]).pooled(metric)


def test_a_variance_of_zero_does_not_take_all_the_weight():
    assert reml([1.0, 1.2, 1.2], [0.0, 0.1, 0.1]).estimate == pytest.approx(3.4 / 3)


@given(st.lists(st.tuples(st.floats(-5, 5), st.floats(1e-4, 10)), min_size=3, max_size=9))
def test_classical_pooling_moves_and_scales_with_its_values(pairs):
    values, variances = np.array(pairs).T
    plain, moved = reml(values, variances), reml(3 + 10 * values, 100 * variances)
    assert moved.lower == pytest.approx(3 + 10 * plain.lower, abs=1e-3)
    assert plain.pi_lower < plain.lower < plain.estimate < plain.upper < plain.pi_upper


def test_i_squared_does_not_depend_on_the_unit():
    values, variances = np.array([0.1, 0.5, 0.9, 0.2]), np.array([0.02, 0.05, 0.03, 0.04])
    tiny = reml(1e-7 * values, 1e-14 * variances)
    assert tiny.i2 == pytest.approx(reml(values, variances).i2, rel=1e-9)


def test_many_small_sites_pool_without_bias():
    rng = np.random.default_rng(0)
    assert pool_sites("auc", [site(rng, 6, 0.85) for _ in range(600)]).estimate == pytest.approx(
        0.85, abs=0.012
    )


def test_a_perfect_site_stays_in_and_raises_the_pooled_auc():
    rng = np.random.default_rng(0)
    sites = [site(rng, 60) for _ in range(4)]
    perfect = Sample(np.repeat([0, 1], 60), np.linspace(0.1, 0.9, 120))
    before, after = (pool_sites("auc", each) for each in (sites, [*sites, perfect]))
    assert after.sites == 5
    assert before.estimate + 0.015 < after.estimate < 0.9


def test_a_tiny_separated_site_barely_moves_the_pooled_slope():
    rng = np.random.default_rng(0)
    sites = [site(rng, 100) for _ in range(4)]
    tiny = Sample(np.array([0, 0, 1]), np.array([0.49, 0.5, 0.51]))
    before, after = (pool_sites("calibration_slope", each) for each in (sites, [*sites, tiny]))
    assert after.sites == 5
    assert after.estimate == pytest.approx(before.estimate, abs=0.01)


@pytest.mark.parametrize("metric", RISK_METRICS)
def test_identical_sites_pool_to_their_own_value(metric):
    one = site(np.random.default_rng(0), 200)
    pooled = pool_sites(metric, [one] * 4)
    assert pooled.estimate == pytest.approx(value_of(metric, one), abs=0.01)
    assert pooled.pi_lower < pooled.lower < pooled.estimate < pooled.upper < pooled.pi_upper


def test_a_site_without_events_stays_in_the_pooled_ratio():
    rng = np.random.default_rng(0)
    empty = Sample(np.zeros(20, int), np.full(20, 0.3))
    pooled = pool_sites("oe_ratio", [site(rng, 40), site(rng, 40), empty])
    assert pooled.sites == 3
    assert pooled.estimate < 0.8


@pytest.mark.parametrize("metric", ["auc", "log_loss"])
def test_the_paired_standard_error_matches_the_spread_of_differences(metric):
    rng = np.random.default_rng(0)
    gaps = []
    for _ in range(400):
        truth = site(rng, 60)
        noisy = [expit(logit(truth.risk) + rng.normal(0, 0.5, 120)) for _ in range(2)]
        gaps.append(paired_difference(metric, [Pair(*(Sample(truth.outcome, r) for r in noisy))]))
    spread = np.std([gap.estimate for gap in gaps])
    assert np.mean([gap.se for gap in gaps]) == pytest.approx(spread, rel=0.1)


def test_a_model_does_not_differ_from_itself():
    sites = [site(np.random.default_rng(seed), 30) for seed in range(3)]
    gap = paired_difference("auc", [Pair(one, one) for one in sites])
    assert (gap.estimate, gap.lower, gap.upper, gap.sites) == (0, 0, 0, 3)


def test_a_clear_gap_in_auc_is_found_with_two_sites():
    rng = np.random.default_rng(0)
    pairs = [Pair(site(rng, 200, 0.85), site(rng, 200, 0.7)) for _ in range(2)]
    gap = paired_difference("auc", pairs)
    assert 0 < gap.lower < 0.15 < gap.upper


@given(st.integers(0, 10**6), st.lists(st.integers(1, 40), min_size=2, max_size=4), st.booleans())
@settings(max_examples=15)
def test_any_small_sites_give_ordered_limits_within_the_range(seed, sizes, restated):
    rng = np.random.default_rng(seed)
    sites = [
        Sample(rng.binomial(1, rng.random(), n), expit(rng.normal(0, 10 * rng.random() ** 3, n)))
        for n in sizes
    ]
    labs = Labs.of(sites, prevalence=0.05 if restated else None)
    for name, metric in RISK_METRICS.items():
        pooled = labs.pooled(name)
        if pooled.method not in ("", "one site"):
            limits = [pooled.pi_lower, pooled.lower, pooled.estimate, pooled.upper, pooled.pi_upper]
            assert (np.diff([metric.range[0], *limits, metric.range[1]]) >= 0).all(), name


def test_a_tiny_site_leaves_equal_rankings_equal():
    rng = np.random.default_rng(0)
    pairs = [Pair(one, Sample(one.outcome, one.risk**2)) for one in (site(rng, 40), site(rng, 1))]
    assert paired_difference("auc", pairs).upper == pytest.approx(0)


def test_risks_that_are_all_nearly_certain_and_right_are_not_called_miscalibrated():
    rng = np.random.default_rng(0)
    pooled = pool_sites("calibration_intercept", [site(rng, 30, 1 - 1e-10) for _ in range(3)])
    assert -100 < pooled.lower < 0 < pooled.upper < 100


@pytest.mark.parametrize(("sites", "correlation"), [(3, 0.2), (10, 0.05)])
def test_the_allowance_for_overlap_is_what_correlated_errors_need(sites, correlation):
    covariance = correlation + (1 - correlation) * np.eye(sites)
    rng = np.random.default_rng(0)
    errors = rng.multivariate_normal(np.zeros(sites), covariance, 100_000)
    scatter, means = errors.var(axis=1, ddof=1).mean(), errors.mean(axis=1)
    overlap = Overlap(sites, correlation)
    assert means.var() == pytest.approx(overlap.mean_inflation * scatter / sites, rel=0.02)
    missed = rng.standard_normal(len(means)) - means
    plain = scatter * (1 + 1 / sites)
    assert missed.var() == pytest.approx(overlap.range_inflation * plain, rel=0.02)


@pytest.mark.parametrize("metric", ["auc", "sensitivity", "calibration_slope"])
def test_correlated_sites_keep_their_estimate_and_widen_both_intervals(metric):
    rng = np.random.default_rng(0)
    sites = [site(rng, 100) for _ in range(3)]
    plain, wide = (Labs.of(sites, correlation=each).pooled(metric) for each in (0, 0.2))
    assert wide.estimate == plain.estimate
    assert wide.se == pytest.approx(plain.se * 1.75**0.5)
    assert wide.pi_lower < plain.pi_lower < plain.pi_upper < wide.pi_upper


@pytest.mark.parametrize("metric", ["auc", "specificity"])
def test_the_priors_share_of_a_range_is_what_a_refit_with_half_its_scale_shows(metric):
    rng = np.random.default_rng(0)
    sites = [site(rng, 200) for _ in range(20)]
    halved = {name: each._replace(scale=each.scale / 2) for name, each in SPREADS.items()}
    halved["prevalence"], shares = SPREADS["prevalence"], []
    for count in (2, 3, 20):
        labs = Labs.of(sites[:count], ["auc"])
        pooled = (each.pooled(metric) for each in (replace(labs, spreads=halved), labs))
        narrow, wide = (ndtri(each.pi_upper) - ndtri(each.pi_lower) for each in pooled)
        shares.append(labs.prior_share(metric))
        assert shares[-1] == pytest.approx(2 * (1 - narrow / wide), abs=0.15)
    assert shares[0] > 0.5 > shares[-1]
