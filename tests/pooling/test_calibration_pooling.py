"""Pooled calibration where sites are small."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, logsumexp

from labshift.metrics.catalogue import METRICS
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import value_of
from labshift.pooling.labs import Labs

MEASURES = ("calibration_intercept", "calibration_slope", "oe_ratio")


def site(rng, size, mean=-2.0, shift=0.0):
    logits = rng.normal(mean, 1.3, size)
    return Sample((rng.random(size) < expit(logits + shift)).astype(int), expit(logits))


def flat_site(events, size, risk=0.2):
    return Sample((np.arange(size) < events).astype(int), np.full(size, risk))


def pool_sites(metric, sites):
    return Labs.of(sites, [metric]).pooled(metric)


@pytest.mark.parametrize(("metric", "truth"), list(zip(MEASURES, (0, 1, 1), strict=True)))
def test_many_small_sites_find_a_calibrated_model_calibrated(metric, truth):
    rng = np.random.default_rng(0)
    pooled = pool_sites(metric, [site(rng, 20) for _ in range(400)])
    assert pooled.estimate == pytest.approx(truth, abs=0.1)
    assert pooled.upper < pooled.lower + 0.25


def test_sites_alike_pool_to_the_value_of_all_their_rows():
    sites = [flat_site(events, 10) for events in (0, 1, 1, 2, 1, 1) * 20]
    intercept, ratio = (pool_sites(m, sites) for m in ("calibration_intercept", "oe_ratio"))
    assert intercept.sites == 120
    assert intercept.estimate == pytest.approx(logit(0.1) - logit(0.2), abs=0.02)
    assert intercept.se == pytest.approx((1200 * 0.1 * 0.9) ** -0.5, rel=0.05)
    assert ratio.estimate == pytest.approx(0.5, abs=0.01)


def test_the_slope_is_near_that_of_the_exact_conditional_likelihood():
    logits, cases = np.linspace(-3, 2, 12), [4, 8, 10]
    sums = np.array([sum(each) for each in combinations(logits, len(cases))])
    exact = minimize_scalar(lambda slope: logsumexp(slope * sums) - slope * logits[cases].sum()).x
    one = Sample(np.isin(range(12), cases).astype(int), expit(logits))
    pooled = pool_sites("calibration_slope", [one] * 100)
    assert pooled.estimate == pytest.approx(exact, abs=0.02)
    assert value_of("calibration_slope", one) > exact + 0.03


def test_a_site_of_controls_by_design_is_left_out_of_the_intercept():
    sites = [flat_site(events, 40) for events in (6, 9, 12)]
    with_controls = pool_sites("calibration_intercept", [*sites, flat_site(0, 100)])
    assert with_controls == pool_sites("calibration_intercept", sites)


@pytest.mark.parametrize("metric", MEASURES)
def test_copies_of_a_patients_row_add_nothing(metric):
    rng = np.random.default_rng(0)
    sites, patient = [site(rng, 40, mean=-1) for _ in range(6)], np.repeat(range(40), 4)
    copied = [Sample(s.outcome[patient], s.risk[patient], 0.5, patient) for s in sites]
    once, repeated = (pool_sites(metric, each) for each in (sites, copied))
    assert (repeated.estimate, repeated.se) == pytest.approx((once.estimate, once.se), abs=0.02)


@given(st.integers(0, 10**6), st.lists(st.integers(1, 60), min_size=2, max_size=5))
def test_swapping_the_classes_mirrors_the_intercept_and_keeps_the_slope(seed, sizes):
    rng = np.random.default_rng(seed)
    sites = [site(rng, size, mean=-1, shift=rng.normal()) for size in sizes]
    swapped = [Sample(1 - each.outcome, 1 - each.risk) for each in sites]
    for metric, sign in (("calibration_intercept", -1), ("calibration_slope", 1)):
        one, other = (pool_sites(metric, each) for each in (sites, swapped))
        assert sign * other.estimate == pytest.approx(one.estimate, abs=1e-2, rel=1e-2, nan_ok=True)


@pytest.mark.parametrize("metric", ["calibration_intercept", "oe_ratio"])
def test_sites_with_no_event_never_make_the_risks_look_too_low(metric):
    one = flat_site(3, 100, risk=0.02)
    pooled = pool_sites(metric, [one, *[flat_site(0, 10, risk=0.01)] * 5])
    assert pooled.estimate < value_of(metric, one)
    assert pooled.lower < METRICS[metric].ideal < pooled.upper


def test_no_event_anywhere_leaves_room_for_the_few_that_were_expected():
    pooled = pool_sites("oe_ratio", [flat_site(0, 25, risk=0.02)] * 4)
    assert pooled.estimate == 0 and pooled.upper > 1
