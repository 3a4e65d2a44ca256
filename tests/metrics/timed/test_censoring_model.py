"""Censoring that depends on risk, and hazards that are not proportional, in the commands."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import labshift
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.outcomes.survival.learning import training_weights
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.stats.follow_up import FollowUp
from labshift.stats.ipcw import censoring_scores

TIMED = {"outcome": "event", "time": "time", "horizon": 1, "jobs": 1}


def patients(size, leaving, seed=0):
    """`leaving` is the log hazard ratio of censoring per SD of x. `whole` is uncensored."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, size))
    whole, end = rng.exponential(np.exp([0.8 - 0.9 * x, 0.7 - leaving * x]))
    risk, rough = (-np.expm1(-np.exp(0.9 * score - 0.8)) for score in (x, 0.5 * x + 0.8 * noise))
    columns = {"time": np.minimum(whole, end), "event": 1 * (whole < end), "whole": whole}
    return pd.DataFrame(columns | {"x": x, "noise": noise, "risk": risk, "rough": rough})


def scores(table, columns, site=0):
    follow_up = FollowUp(table.time.to_numpy(), table.event.to_numpy())
    return censoring_scores(table[columns].to_numpy(), follow_up, site + 0 * follow_up.event, 1)


def test_unrelated_censoring_seldom_gets_a_model():
    used = [scores(patients(300, 0, seed), ["x", "noise"]).any() for seed in range(200)]
    assert np.mean(used) <= 0.03


def test_only_the_column_that_predicts_censoring_enters_though_it_has_gaps_and_a_copy():
    table = patients(4000, 0.7).assign(copy=lambda table: table.x, same=1.0)
    table.loc[:20, "noise"] = np.nan
    found = scores(table, ["noise", "x", "copy", "same"])[:, 0]
    assert np.corrcoef(found, table.x)[0, 1] == pytest.approx(1)
    assert found.std() == pytest.approx(0.7, abs=0.07)


def test_sites_where_censoring_runs_opposite_ways_have_their_own_coefficients():
    table = pd.concat([patients(1500, 0.7), patients(1500, -0.7, 1)])
    site = np.arange(3000) // 1500
    found = scores(table, ["x"], site)[:, 0]
    slopes = [np.polyfit(table.x[site == k], found[site == k], 1)[0] for k in (0, 1)]
    assert slopes == pytest.approx([0.7, -0.7], abs=0.1)


def test_the_coefficient_falls_once_the_study_begins_to_close():
    table = patients(4000, 0.7)
    assert not np.ptp(scores(table, ["x"]), axis=1).any()
    close = np.random.default_rng(1).uniform(0.5, 1.5, 4000)
    table = table.assign(
        event=table.event * (table.time < close), time=table.time.clip(upper=close)
    )
    first, *_, last = scores(table, ["x"]).std(axis=0)
    assert first == pytest.approx(0.7, abs=0.1)
    assert last < 0.3


def test_a_classifiers_weights_stand_for_those_who_left_at_each_level_of_risk():
    table = patients(8000, 0.7)
    outcome = TimeToEvent(table.event.to_numpy(), table.time.to_numpy(), np.zeros(8000, bool), 1)
    cohort = binary_cohort(table[["x", "noise"]].to_numpy(), outcome.event)
    weights, _ = training_weights(replace(cohort, outcome=outcome))
    for rows in (table.x < 0, table.x > 0):
        risk = np.average(outcome.cases()[rows], weights=weights[rows])
        assert risk == pytest.approx((table.whole[rows] <= 1).mean(), abs=0.015)
        assert weights[rows].mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("leaving", [0.7, -0.7])
def test_validate_finds_what_uncensored_rows_show_even_for_the_weaker_model(leaving, tmp_path):
    table = patients(8000, leaving)
    found = []
    for number, rows in enumerate((table, table.assign(time=table.whole, event=1))):
        rows = rows[["time", "event", "risk", "rough"]]
        rows = rows.assign(event=rows.event * (rows.time < 3), time=rows.time.clip(upper=3))
        result = labshift.validate(rows, risk="risk,rough", out=tmp_path / str(number), **TIMED)
        summary = result.summary.query("metric in ['auc', 'uno_c', 'oe_ratio']")
        groups = result.risk_groups.observed
        found.append((summary.estimate.to_numpy(), groups.to_numpy()))
    assert found[0][0] == pytest.approx(found[1][0], abs=0.02)
    assert found[0][1] == pytest.approx(found[1][1], abs=0.035)


def test_true_risks_of_a_marker_that_acts_late_are_calibrated_at_the_horizon(tmp_path):
    rng = np.random.default_rng(0)
    late = 0.5 * np.exp(1.5 * rng.normal(size=6000))
    time, end = rng.exponential(2, 6000), rng.uniform(0, 3, 6000)
    time = np.where(time < 0.5, time, 0.5 + rng.exponential(1 / late))
    risk = -np.expm1(-(0.5 + late) / 2)
    table = pd.DataFrame({"time": np.minimum(time, end), "event": 1 * (time < end), "risk": risk})
    result = labshift.validate(table, risk="risk", out=tmp_path, **TIMED)
    found = result.summary.set_index("metric").estimate
    assert found["calibration_slope"] == pytest.approx(1, abs=0.08)
    assert found["hazard_slope"] < 0.7
    assert "not proportional" in result.verdict
