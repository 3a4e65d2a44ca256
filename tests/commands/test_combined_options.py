"""Options together, on simulated rows whose true risks are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import labshift
from labshift import InputError

QUIET = {"outcome": "y", "quiet": True}
TIMED = {"time": "t", "horizon": 5, **QUIET}


def binary(rows, level=-1.0, seed=0):
    rng = np.random.default_rng(seed)
    risk = expit(level + 1.6 * (x := rng.normal(size=rows)))
    return pd.DataFrame({"x": x, "risk": risk, "y": 1 * (rng.random(rows) < risk)})


def timed(x, hazard, leaving, rng):
    event, end = rng.exponential(1 / hazard), np.minimum(rng.exponential(1 / leaving), 9)
    columns = {"x": x, "risk": -np.expm1(-5 * hazard), "t": np.minimum(event, end)}
    return pd.DataFrame(columns | {"y": 1 * (event < end), "by_then": 1 * (event <= 5)})


def estimate(table, metric, **wanted):
    return table.set_index(["metric", *wanted]).estimate[(metric, *wanted.values())]


def copies(table, times):
    return pd.concat([table.assign(id=[f"P{k}" for k in range(len(table))])] * times)


def test_a_subgroup_is_weighted_for_its_own_censoring():
    rng = np.random.default_rng(1)
    x, male = rng.normal(size=20_000), rng.random(20_000) < 0.5
    table = timed(x, 0.04 * np.exp(0.7 * x + 1.5 * male), np.where(male, 0.25, 0.02), rng)
    table["sex"] = np.where(male, "m", "f")
    seen = labshift.validate(table, risk="risk", by="sex", **TIMED).subgroups
    true = labshift.validate(table[male], risk="risk", outcome="by_then", quiet=True).summary
    assert estimate(seen, "auc", group="m") == pytest.approx(
        estimate(true, "auc", model="risk"), abs=0.02
    )


def test_shorter_follow_up_in_rows_with_a_gap_is_not_taken_for_their_outcome():
    rng = np.random.default_rng(0)
    x, lacking = rng.normal(size=6000), rng.random(6000) < 0.5
    table = timed(x, 0.1 * np.exp(x), np.where(lacking, 0.15, 0.01), rng)
    table["noise"] = np.where(lacking, np.nan, rng.normal(size=6000))
    tested = labshift.validate(table, markers="x,noise", models="cox", folds=2, jobs=1, **TIMED)
    assert tested.gaps.p.min() > 0.01


def test_copies_of_each_patient_change_no_interval_of_a_timed_validation():
    rng = np.random.default_rng(2)
    table = timed(x := rng.normal(size=450), 0.1 * np.exp(x), np.full(450, 0.1), rng)
    table["lab"] = np.arange(450) % 3
    options = {"risk": "risk", "site": "lab", "patient": "id", **TIMED}
    once, often = (labshift.validate(copies(table, k), **options).summary for k in (1, 6))
    kept = once.metric.isin(["auc", "hazard_slope", "scaled_brier"])
    np.testing.assert_allclose(often.upper[kept], once.upper[kept], atol=0.03)  # Copies tie.


def test_copies_of_each_patient_do_not_narrow_an_update():
    model, local = labshift.fit(binary(400), markers="x", **QUIET), binary(150, seed=1)
    updates = (labshift.recalibrate(model, copies(local, k), patient="id", **QUIET) for k in (1, 4))
    once, often = (one.update.se.iloc[0] for one in updates)
    assert often == pytest.approx(once, rel=0.15)


def test_calibration_points_at_a_given_prevalence_lie_on_the_diagonal():
    everyone = binary(400_000, -5)
    sample = everyone.groupby("y").sample(6000, random_state=0)
    tested = labshift.validate(sample, risk="risk", prevalence=everyone.y.mean(), **QUIET)
    top = tested.calibration_groups.iloc[-1]
    above = everyone.risk >= sample.risk.quantile(0.9)
    assert top.predicted == pytest.approx(everyone.risk[above].mean(), rel=0.06)


def test_a_pooled_decision_curve_weights_each_site_by_its_cohort():
    large, small = binary(20_000, -3), binary(1000, 0, seed=1).assign(w=1)
    large["w"] = np.where(large.y, 4, 25)
    sample = large[np.random.default_rng(0).random(len(large)) < 1 / large.w]
    sent = [
        labshift.summarise(rows, risk="risk", weights="w", name=name, **QUIET)
        for name, rows in (("A", sample), ("B", small))
    ]
    share = labshift.pool(sent, quiet=True).decision_curves.prevalence.iloc[0]
    assert share == pytest.approx(pd.concat([large, small]).y.mean(), abs=0.02)


def test_a_model_that_harmonises_is_not_moved_to_another_mix_of_patients():
    table, options = binary(300).assign(lab=np.arange(300) % 2), {"site": "lab", **QUIET}
    with pytest.raises(InputError, match="mix of patients"):
        labshift.fit(table, markers="x", harmonise="centre", prevalence=0.05, **options)
    model = labshift.fit(table, markers="x", harmonise="centre", **options)
    with pytest.raises(InputError, match="mix of patients"):
        labshift.recalibrate(model, binary(200, seed=1), prevalence=0.05, **QUIET)


@pytest.fixture
def dropping_out():
    def draw(seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=4000)
        return timed(x, 0.1 * np.exp(0.9 * x), 0.12 * np.exp(1.1 * x), rng)

    return draw


def test_patients_at_high_risk_who_drop_out_are_not_taken_for_reversed_codes(dropping_out):
    model = labshift.fit(dropping_out(0), markers="x", model="cox", **TIMED)
    local = dropping_out(1)
    updated = labshift.recalibrate(model, local, quiet=True)
    assert updated.predict(local).risk.mean() == pytest.approx(local.risk.mean(), abs=0.04)


def test_a_forecasts_risk_of_the_event_allows_for_them(dropping_out):
    table = dropping_out(0)
    found = labshift.forecast(table, risk="risk", threshold=0.4, skip_remedies=True, **TIMED)
    assert found.forecast.prevalence.iloc[0] == pytest.approx(table.risk.mean(), abs=0.03)


def test_rows_that_would_get_no_prediction_do_not_widen_the_range():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1500, 2)), columns=["a", "b"])
    table["y"] = 2 * table.a + 0.5 * table.b + rng.normal(size=1500)
    gappy = table.assign(a=table.a.mask(rng.random(1500) < 0.3))
    told = labshift.fit(gappy, continuous=True, **QUIET).predict(table[:5])
    assert (told.upper - told.lower).mean() == pytest.approx(3.92, rel=0.15)
