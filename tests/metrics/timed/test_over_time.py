"""Curves, net benefit, proportional hazards and likelihoods, against R and the truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labshift.metrics.calibration import STEPS
from labshift.metrics.curves import RISK_GRID
from labshift.metrics.discrimination import rank_estimate
from labshift.metrics.scoring import estimate_of, estimator_of
from labshift.metrics.summary import summarise
from labshift.metrics.thresholds import benefit_estimates
from labshift.outcomes.survival.metrics.incidence import Incidence
from labshift.outcomes.survival.metrics.proportional import slope_drift
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.pooling.labs import Labs
from labshift.stats.follow_up import FollowUp

ROWS = st.lists(
    st.tuples(st.integers(0, 8), st.integers(0, 2), st.sampled_from([0, 0.1, 0.3, 0.5, 0.9, 1])),
    min_size=1,
    max_size=25,
)
CALIBRATION = ("oe_ratio", "calibration_intercept", "calibration_slope", "hazard_slope")
ZPH = [1.302958, 0.206918, 0.002606, 0.096577, 0.311185, 0.006596]


def timed(time, event, risk, site=0):
    time, event, risk = np.asarray(time, float), np.asarray(event), np.asarray(risk, float)
    case = (event == 1) * (time <= 5) * 1
    return TimedSample(case, risk, time=time, event=event, site=site + 0 * event, horizon=5)


def sites(reference, kind):
    rows = pd.read_csv(reference / "survival" / f"{kind}_risks.csv")
    for expected in pd.read_csv(reference / "survival" / f"{kind}_sites.csv").itertuples():
        site = rows[rows.site == expected.site]
        yield timed(site.time, site.event, site.risk), expected


@pytest.mark.parametrize("kind", ["survival", "competing"])
def test_risk_and_net_benefit_match_r(reference, kind):
    for site, expected in sites(reference, kind):
        incidence = Incidence(site)
        risk = incidence.estimate(np.ones(len(site), bool))
        assert risk[:2] == pytest.approx((expected.observed, expected.observed_se), abs=1e-8)
        benefit, gain = benefit_estimates(site, np.array([0.2]))[:, 0, 0]
        assert benefit == pytest.approx(expected.net_benefit_20, abs=1e-8)
        assert benefit - gain == pytest.approx(expected.net_benefit_all_20)
        curve = benefit_estimates(site, RISK_GRID)[0, 0]
        assert curve[RISK_GRID == 0.4] == pytest.approx(expected.net_benefit_40)


@given(ROWS)
def test_at_one_site_a_group_has_its_own_plain_curve(rows):
    site = timed(*zip(*rows, strict=True))
    members = site.risk > 0.2
    if site.reaching and members.any():
        risk, pull = Incidence(site).risk(members)
        plain, plain_pull = FollowUp(site.time[members], site.event[members]).risk(5)
        assert risk == pytest.approx(plain, abs=1e-9)
        assert pull[members] == pytest.approx(plain_pull, abs=1e-6)


def test_a_site_with_long_follow_up_does_not_decide_the_curve():
    rng, site = np.random.default_rng(0), np.arange(40_000) % 2
    event, end = rng.exponential(np.where(site, 2, 40)), rng.exponential(np.where(site, 2, 100))
    sample = timed(np.minimum(event, end), (event < end) * 1, 0 * event, site)
    truth = (event <= 5).mean()
    assert Incidence(sample).estimate(site >= 0).estimate == pytest.approx(truth, abs=0.01)
    assert sample.follow_up.risk(5)[0] < truth - 0.08


def test_the_errors_of_net_benefit_are_its_spread():
    rng, found = np.random.default_rng(1), []
    for _ in range(400):
        x, end = rng.normal(size=300), rng.uniform(0, 15, 300)
        event = rng.exponential(10 * np.exp(-x))
        site = timed(np.minimum(event, end), (event < end) * 1, -np.expm1(-np.exp(x) / 2))
        found.append(benefit_estimates(site, np.array([0.35]))[:, :2, 0])
    values, errors = np.transpose(found)
    assert errors.mean(axis=1) == pytest.approx(values.std(axis=1), rel=0.1)


def test_the_trend_in_the_slope_is_tested_as_by_cox_zph(reference):
    # survival 3.8: cox.zph(coxph(Surv(cut time, cut event) ~ cloglog(risk)), "identity")
    drifts = [slope_drift([site]) for site, _ in sites(reference, "survival")]
    assert [(one.estimate / one.se) ** 2 for one in drifts] == pytest.approx(ZPH, abs=1e-5)


def test_a_fading_effect_is_found_and_sites_that_differ_are_not_taken_for_one():
    rng = np.random.default_rng(2)
    x, draw = rng.normal(size=4000), rng.exponential(size=4000)
    risk, early = -np.expm1(-np.exp(x) / 2), draw * 5 / np.exp(x)
    fading = np.where(early < 1, early, 1 + rng.exponential(5, 4000))
    assert slope_drift([timed(fading, np.ones(4000, int), risk)]).upper < -1
    strong = timed(draw / np.exp(2 * x), np.ones(4000, int), risk)
    weak = timed(rng.exponential(8, 4000), np.ones(4000, int), risk)
    drift = slope_drift([strong, weak])
    assert drift.lower < 0 < drift.upper


@pytest.mark.parametrize("kind", ["survival", "competing"])
def test_likelihoods_peak_at_the_estimates_and_fall_as_their_errors_say(reference, kind):
    for site, _ in sites(reference, kind):
        for name in ("oe_ratio", "calibration_intercept", "hazard_slope"):
            curve, (value, se, *_) = (
                estimator_of(name, site).likelihood(site),
                estimate_of(name, site),
            )
            if name == "oe_ratio":
                value, se = np.log(value), se / value
            assert (curve.centre, np.argmax(curve.heights)) == pytest.approx((value, 15))
            assert curve.width == pytest.approx(se, rel=0.2)
            fall = -(curve.heights[14] + curve.heights[16])
            assert fall == pytest.approx(STEPS[16] ** 2, rel=0.1)


def test_the_slopes_likelihood_is_near_its_estimate_and_error(reference):
    for site, _ in sites(reference, "survival"):
        curve, found = (
            estimator_of("calibration_slope", site).likelihood(site),
            estimate_of("calibration_slope", site),
        )
        lower, middle, upper = np.interp([-1, 0, 1], curve.roots(), STEPS)
        assert abs(middle) < 0.5
        assert (curve.width * (upper - lower) / 2) == pytest.approx(found.se, rel=0.25)


def test_many_small_sites_near_the_end_of_follow_up_pool_without_bias():
    rng, site = np.random.default_rng(0), np.arange(8000) // 40
    hazard, end = np.exp(rng.normal(-0.8, 0.9, 8000)), rng.uniform(0, 5.3, 8000)
    event = 5 * rng.exponential(1 / hazard)
    sample = timed(np.minimum(event, end), (event < end) * 1, -np.expm1(-hazard), site)
    pooled = Labs.of(sample.by(site).values(), ["oe_ratio"]).pooled("oe_ratio")
    assert len(sample.reaching) < 170
    assert pooled.sites > 190
    assert pooled.estimate == pytest.approx(1, abs=0.04)


def test_a_site_that_closes_well_before_the_horizon_stays_out_of_the_pooled_ratio():
    time = np.linspace(0.1, 3, 40)
    assert not summarise(timed(time, np.arange(40) % 3 % 2, time / 5), ["oe_ratio"]).curves


def test_a_perfect_order_that_weights_leave_just_short_of_1_has_an_interval():
    found = rank_estimate(1 - 2e-16, np.zeros(9), 1, 8, None)
    assert 0 < found.lower < found.estimate == found.upper == 1


@given(ROWS, st.booleans())
def test_any_small_site_has_finite_likelihoods(rows, repeated):
    site = timed(*zip(*rows, strict=True))
    site = replace(site, patient=np.arange(len(site)) // 2) if repeated else site
    for curve in summarise(site, CALIBRATION).curves.values():
        assert np.isfinite([curve.centre, *curve.heights]).all()
        assert curve.width > 0
