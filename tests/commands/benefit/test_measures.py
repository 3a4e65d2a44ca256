"""Single markers against published values, direct calculation and a general logistic fit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import answer, claimed
from scipy.special import expit
from scipy.stats import chi2

from labshift.evaluation.treatment.diagnostics import interaction_p
from labshift.evaluation.treatment.marker import Marker, fit_lines
from labshift.evaluation.treatment.trial import Trial
from labshift.stats.logistic import fit_logistic

# From the R package TreatmentSelection: model-based, then empirical.
PUBLISHED = {
    "Y1": {
        "p_neg": (0.461, 0.461),
        "b_neg": (0.02253, 0.02865),
        "b_pos": (0.09846, 0.08867),
        "theta": (0.01039, 0.01321),
        "variance": (0.00742,),
        "total_gain": (0.06579,),
    },
    "Y2": {
        "p_neg": (0.377, 0.377),
        "b_neg": (0.26190, 0.23790),
        "b_pos": (0.21114, 0.20310),
        "theta": (0.09874, 0.08969),
        "variance": (0.08045,),
        "total_gain": (0.22418,),
    },
}


def codes(result):
    return {finding.code for finding in result.findings}


def counted_trial(cells):
    """Rows from {(level, arm): (events, patients)}."""
    rows = [
        {"x": level, "arm": arm, "event": int(patient < events)}
        for (level, arm), (events, patients) in cells.items()
        for patient in range(patients)
    ]
    return pd.DataFrame(rows)


def test_apparent_values_match_the_published_ones(shared_data, run, measure):
    result = run(shared_data / "tsdata.csv", treatment="trt", markers="Y1,Y2", models="none")
    for marker, published in PUBLISHED.items():
        for name, values in published.items():
            for estimator, value in zip(("model", "empirical"), values, strict=False):
                found = measure(result, name, estimator, marker)["apparent"]
                assert found == pytest.approx(value, abs=1e-4)
    assert list(result.gains["beats_both"]) == [True, False]
    assert result.gains["rule"][0] == "Y2"


@given(st.integers(0, 10_000), st.floats(0.1, 3), st.floats(-4, 1))
def test_batched_lines_are_the_maximum_likelihood_ones(seed, skew, intercept):
    rng = np.random.default_rng(seed)
    x = np.exp(skew * rng.standard_normal(300))
    y = rng.random(300) < expit(intercept + np.log(x) / skew)
    counts = rng.poisson(1.0, (300, 3)).astype(float)
    lines = fit_lines(x, counts, counts * y[:, None])
    design = np.column_stack([np.ones(300), x])
    for line, weights in zip(lines.T, counts.T, strict=True):
        logits = design @ line
        deviance = 2 * weights @ (np.logaddexp(0, logits) - y * logits)
        assert deviance == pytest.approx(
            fit_logistic(design, y, weights=weights).deviance, abs=1e-4
        )


def test_a_normal_markers_cutoff_and_interaction_match_the_logistic_model(make_trial, run):
    trial = make_trial(logits=lambda x, arm: -0.7 - (arm - 0.5) * (0.1 + 0.5 * x))
    design = np.column_stack([np.ones(len(trial)), trial.x, trial.arm, trial.x * trial.arm])
    full, additive = fit_logistic(design, trial.event), fit_logistic(design[:, :3], trial.event)
    result = run(trial)
    cutoff = result.cutoffs.iloc[0]
    assert cutoff["cutoff"] == pytest.approx(-full.coef[2] / full.coef[3], abs=0.05)
    assert cutoff["lower"] < cutoff["cutoff"] < cutoff["upper"]
    assert cutoff["treat"] == "above"
    expected = chi2.sf(additive.deviance - full.deviance, 1)
    assert result.markers["interaction_p"][0] == pytest.approx(expected, rel=1e-5)
    by_site = run(trial, site="site").markers["interaction_p"][0]
    assert chi2.isf(by_site, 1) == pytest.approx(chi2.isf(expected, 1), rel=0.2)


def test_three_categories_by_hand(run, measure):
    cells = {
        ("low", 0): (10, 50),
        ("low", 1): (25, 50),
        ("mid", 0): (30, 100),
        ("mid", 1): (25, 100),
        ("top", 0): (30, 50),
        ("top", 1): (5, 50),
    }
    result = run(counted_trial(cells))
    for estimator in ("model", "empirical"):
        found = [
            measure(result, name, estimator)["apparent"]
            for name in ("p_neg", "b_neg", "b_pos", "theta")
        ]
        assert found == pytest.approx([0.25, 0.3, 0.2, 0.075])
    assert list(result.curves["treat"]) == [False, True, True]
    assert claimed(result, "marker_rule", when="'mid' or 'top'", treats=pytest.approx(0.75))
    costly = run(counted_trial(cells), least_benefit=0.1)
    assert measure(costly, "theta")["apparent"] == pytest.approx(0.075 - 0.5 * 0.05)
    assert measure(costly, "net_gain")["apparent"] == pytest.approx(0.05 + 0.1 * 0.75)
    none = run(counted_trial(cells), default="treat-none")
    assert measure(none, "theta")["apparent"] == pytest.approx(0.2 * 0.75)


def test_a_marker_whose_levels_both_benefit_has_no_negatives(run, measure):
    cells = {(0, 0): (40, 100), (0, 1): (20, 100), (1, 0): (70, 100), (1, 1): (20, 100)}
    result = run(counted_trial(cells))
    assert measure(result, "p_neg")["apparent"] == 0
    assert measure(result, "theta")["apparent"] == 0
    assert measure(result, "b_neg")[["apparent", "estimate", "lower"]].isna().all()
    assert "empty_subgroup" in codes(result)
    assert not result.gains["beats_both"].any()


def test_a_small_category_without_events_does_not_rule_out_a_gain(run):
    cells = {(0, 0): (0, 6), (0, 1): (0, 6), (1, 0): (45, 50), (1, 1): (5, 50)}
    result = run(counted_trial(cells))
    assert result.gains["ceiling"][0] > 0.03
    assert claimed(result, "gain_possible", most=result.gains["ceiling"][0])


def test_a_few_patients_without_events_do_not_prove_a_net_gain(run):
    cells = {(0, 0): (0, 15), (0, 1): (0, 15), (1, 0): (80, 100), (1, 1): (20, 100)}
    gain = run(counted_trial(cells), least_benefit=0.05).gains.iloc[0]
    assert gain["over_all_lower"] < 0 < gain["over_all"]


def test_a_level_with_one_arm_is_undefined_and_not_zero(run):
    result = run(counted_trial({(0, 0): (20, 60), (0, 1): (10, 60), (1, 1): (5, 30)}))
    assert result.summary["apparent"].isna().all()
    assert "marker_undefined" in codes(result)
    assert answer(result) == "none_judged"


def test_negatives_in_one_arm_have_no_observed_benefit(make_trial, run, measure):
    trial = make_trial(logits=lambda x, arm: -0.5 - arm * (2.5 + 0.6 * x))
    trial["x"] = trial.x.clip(-1.5)
    trial.loc[trial.index[trial.arm == 1][:2], ["x", "event"]] = -30.0, 1
    result = run(trial)
    assert measure(result, "p_neg")["apparent"] == pytest.approx(2 / len(trial))
    assert np.isnan(measure(result, "theta")["apparent"])
    assert "subgroup_lacks_arm" in codes(result)


def test_a_rare_category_with_one_arm_is_left_out(run, measure):
    cells = {("a", 0): (10, 50), ("a", 1): (25, 50), ("b", 0): (30, 50), ("b", 1): (5, 50)}
    result = run(counted_trial(cells | {("c", 1): (2, 2)}))
    assert measure(result, "theta")["apparent"] == pytest.approx(0.15)
    assert result.markers["left_out"][0] == 2


def test_missing_values_give_the_result_of_the_complete_rows(trial, run):
    holed = trial.assign(x=trial.x.mask((trial.index % 3 == 0) & (trial.arm == 1)))
    result, complete = run(holed), run(holed.dropna())
    assert result.summary["apparent"].to_numpy() == pytest.approx(complete.summary["apparent"])
    assert result.gains["gain"][0] == pytest.approx(complete.gains["gain"][0], abs=0.01)
    assert claimed(result, "gains", patients=len(holed.dropna()))


@pytest.mark.parametrize("treated_event", [lambda x: x < 0, lambda x: x * 0], ids=["cut", "never"])
def test_separation_in_an_arm_is_finite_and_reported(trial, run, measure, treated_event):
    trial["event"] = np.where(trial.arm, treated_event(trial.x), trial.event).astype(int)
    result = run(trial)
    assert "separation" in codes(result)
    assert np.isfinite(result.gains[["gain", "gain_lower", "gain_upper"]].to_numpy()).all()
    withheld = np.mean(treated_event(trial.x))
    assert measure(result, "p_neg")["apparent"] == pytest.approx(withheld, abs=0.01)


def test_the_correction_takes_optimism_off_a_useless_marker(make_trial, run, measure):
    results = [run(make_trial(200, seed, lambda x, arm: 0 * x)) for seed in range(12)]
    thetas = pd.DataFrame([measure(result, "theta", "model") for result in results])
    assert (thetas["estimate"] < thetas["apparent"]).all()
    assert (thetas["lower"] < 0).sum() >= 10


def test_paired_differences_use_the_same_samples(trial, run, measure):
    result = run(
        trial.assign(twin=3 * trial.x + 1), markers="x,twin,noise", compare="x,twin", models="none"
    )
    assert result.comparison[["apparent", "lower", "upper"]].abs().max().max() < 1e-6
    result = run(trial, markers="x,noise", models="none")
    theta = result.comparison.query("measure == 'theta' and estimator == 'empirical'").iloc[0]
    own = [measure(result, "theta", marker=marker)["apparent"] for marker in ("x", "noise")]
    assert theta["apparent"] == pytest.approx(own[0] - own[1])
    assert theta["lower"] > 0


def test_calibration_finds_a_curve_of_the_wrong_shape(make_trial, trial, run):
    assert "poor_calibration" not in codes(run(trial))
    bent = run(make_trial(logits=lambda x, arm: -1.5 + arm * 1.5 * x**2))
    p_values = bent.calibration.groupby("arm")["p_value"].first()
    assert p_values["treated"] < 0.001 < p_values["untreated"]
    assert "poor_calibration" in codes(bent)


@pytest.mark.parametrize("code", [999_999_999, 1e12])
def test_a_far_outlier_on_the_side_of_its_outcome_leaves_the_test_as_it_was(code):
    rng = np.random.default_rng(0)
    x, arm, rows = rng.normal(size=200), np.arange(200) % 2, np.arange(200)
    bad = (rng.random(200) < expit(x * (1.5 - arm))).astype(int)
    x[:2], bad[:2] = code, 1
    trial = Trial(bad, arm, np.zeros(200, int), rows)
    without = interaction_p(Marker.of(trial.take(rows[2:]), x[2:]))
    assert interaction_p(Marker.of(trial, x)) == pytest.approx(without, rel=1e-4)
