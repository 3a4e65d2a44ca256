"""fit, predict and recalibrate with times to an event, against R's survival package."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import labshift
from labshift import InputError
from labshift.models import CoxLasso
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.outcomes.survival.saving import on_grid
from labshift.stats.baselines import Baselines
from labshift.stats.follow_up import FollowUp

QUIET = {"quiet": True, "jobs": 1}
TIMED = {"outcome": "status", "positive": 1, "time": "time", "horizon": 4, **QUIET}
COLUMNS = ["x", "z", "stage", "time", "status"]


@pytest.fixture(scope="module")
def labs(reference):
    table = pd.read_csv(reference / "survival" / "saved_model.csv")
    return table[table.lab == "home"][COLUMNS], table[table.lab == "new"].reset_index(drop=True)


@pytest.fixture(scope="module")
def cox(labs):
    return labshift.fit(one_cause(labs[0]), model="cox", **TIMED)


@pytest.fixture(scope="module")
def competing(labs):
    return labshift.fit(labs[0], model="cox", competing=2, **TIMED)


@pytest.fixture
def new(labs):
    return labs[1]


def one_cause(table):
    return table.assign(status=table.status % 2)


def risks(model, table, **options):
    return labshift.predict(model, table, **QUIET, **options).predictions.risk.to_numpy()


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize("horizon", [2, 3.3, 4, 7])
def test_risks_are_those_of_survfit(cox, competing, new, horizon):
    between = 0.01 * (horizon == 3.3)
    for model, name, within in (cox, "cox", 1e-6), (competing, "competing", 2e-3):
        found = risks(model, new, horizon=horizon)
        assert found == pytest.approx(new[f"{name}_{horizon}"].to_numpy(), abs=between or within)


def test_the_file_is_enough_to_compute_a_risk(cox, new, tmp_path):
    cox.save(tmp_path / "model")
    saved = json.loads((tmp_path / "model" / "model.json").read_text("utf-8"))
    score, grid = saved["intercept"], saved["time"]["baseline"]
    for marker in saved["markers"]:
        weights = {part["label"]: part["coefficient"] for part in marker.get("categories", ())}
        column = new[marker["name"]]
        score += column.map(weights) if weights else column * marker["coefficient"]
    by_hand = 1 - np.exp(-np.interp(3.3, grid["times"], grid["hazards"][0]) * np.exp(score))
    assert risks(tmp_path / "model", new, horizon=3.3) == pytest.approx(by_hand.to_numpy())


@given(st.integers(0, 999), st.integers(3, 400), st.floats(0.001, 2), st.sampled_from([1, 365.25]))
def test_the_grid_is_even_holds_the_horizon_and_shows_no_time(seed, rows, horizon, unit):
    rng = np.random.default_rng(seed)
    time, event = unit * rng.exponential(size=rows), np.append(1, rng.integers(0, 2, rows - 1))
    outcome = TimeToEvent(event, time, np.zeros(rows, bool), unit * horizon)
    grid = on_grid(Baselines.learn(outcome.follow_up, np.zeros((1, rows))), outcome)
    assert outcome.horizon in grid.times
    assert not np.isin(grid.times, time).any()
    assert len(grid.times) <= 301
    assert grid.end == outcome.horizon or (time >= grid.end).sum() >= min(5, rows)


def test_another_horizon_keeps_the_labels(cox, new):
    first, second = (labshift.predict(cox, new, horizon=h, **QUIET).predictions for h in (4, 1))
    assert set(first.label) == {"high risk", "low risk"}
    assert first.label.equals(second.label)
    fixed = labshift.predict(cox, new, horizon=1, threshold=0.1, **QUIET).predictions
    assert (fixed.label == "high risk").equals(fixed.risk > 0.1)


@pytest.mark.parametrize(("slope", "column"), [(False, "updated_score"), (True, "updated_scaled")])
def test_an_update_is_that_of_r_and_keeps_the_baselines_shape(cox, new, slope, column):
    local = labshift.recalibrate(cox, one_cause(new), slope=slope, **QUIET)
    assert risks(local, new) == pytest.approx(new[column].to_numpy(), abs=1e-6)
    shape = np.log1p(-new.cox_2) / np.log1p(-new.cox_4)
    early = 1 - (1 - new[column]) ** shape
    assert risks(local, new, horizon=2) == pytest.approx(early.to_numpy(), abs=1e-5)
    again = labshift.recalibrate(local, one_cause(new), slope=slope, **QUIET)
    assert risks(again, new) == pytest.approx(risks(local, new), abs=1e-6)


def test_yearly_visits_give_no_update_to_the_rows_that_a_model_was_fitted_to(labs):
    yearly = one_cause(labs[0]).assign(time=np.ceil(labs[0].time))
    local = labshift.recalibrate(labshift.fit(yearly, model="cox", **TIMED), yearly, **QUIET)
    assert local.model.recalibrations[0].intercept == pytest.approx(0, abs=0.02)


def test_with_competing_events_the_mean_risk_becomes_the_observed_one(competing, new):
    follow_up = FollowUp(new.time.to_numpy(), new.status.to_numpy())
    local = labshift.recalibrate(competing, new, horizon=2, slope=True, **QUIET)
    assert local.model.time.horizon == 2
    assert risks(local, new).mean() == pytest.approx(follow_up.risk(2)[0])
    assert local.model.threshold == pytest.approx(follow_up.risk(2)[0])
    with pytest.raises(InputError, match="holds only there"):
        risks(local, new, horizon=4)


def test_a_target_is_reached_with_censoring_weights(cox, new):
    table = one_cause(new)
    local = labshift.recalibrate(cox, table, threshold="sensitivity>=0.8", **QUIET)
    weights = FollowUp(table.time.to_numpy(), table.status.to_numpy()).weights(4)
    cases = weights * table.status * (table.time <= 4)
    assert 0.8 <= np.average(risks(local, new) > local.model.threshold, weights=cases) < 0.83


def test_a_classifier_serves_its_own_horizon_alone(labs, new):
    model = labshift.fit(labs[0], model="logistic", competing=2, **TIMED)
    assert np.abs(risks(model, new) - new.competing_4).mean() < 0.04
    observed = FollowUp(new.time.to_numpy(), new.status.to_numpy()).risk(4)[0]
    assert risks(labshift.recalibrate(model, new, **QUIET), new).mean() == pytest.approx(observed)
    with pytest.raises(InputError, match="learned only the risk by 4"):
        risks(model, new, horizon=2)


def test_a_bridge_gives_back_the_home_labs_risks(competing, new):
    home = new[["x", "z", "stage"]].assign(tube=new.index.map("T{}".format))
    there = home.assign(x=2 * home.x + 3, z=home.z - 4)
    options = {"bridge": home.head(20), "sample_id": "tube", **QUIET}
    bridged = labshift.recalibrate(competing, there.head(20), **options)
    assert risks(bridged, there, horizon=2) == pytest.approx(new.competing_2.to_numpy(), abs=0.01)


def test_outcomes_are_carried_along_with_their_times(competing, new):
    table = new.assign(status=new.status.map({0: "alive", 1: "relapse", 2: "dead"}))
    table = table.rename(columns={"time": "years"})
    options = {"outcome": "status", "time": "years", "positive": "relapse", "competing": "dead,x"}
    rows = labshift.predict(competing, table, **options, **QUIET).predictions
    assert (rows.outcome.tolist(), rows.time.tolist()) == (new.status.tolist(), new.time.tolist())


def test_thin_samples_are_named(cox, new):
    table = one_cause(new)
    assert not codes(labshift.recalibrate(cox, table, **QUIET))
    assert "few_events" in codes(labshift.recalibrate(cox, table.head(12), **QUIET))


def test_refusals(cox, new, reference):
    table = one_cause(new)
    short = table.assign(time=table.time.clip(upper=3), status=table.status * (table.time < 3))
    binary = reference.parent / "stored" / "version1" / "lasso.json"
    cases = [
        (labshift.predict, cox, new, {"horizon": 12, "extrapolate": True}, "past the model's"),
        (labshift.predict, cox, new.assign(x=100 * new.x), {"horizon": 1}, "'x'"),
        (labshift.predict, binary, new, {"horizon": 2}, "binary outcome"),
        (labshift.recalibrate, cox, table, {"prevalence": 0.1}, "--prevalence cannot"),
        (labshift.recalibrate, cox, table, {"controls_only": True}, "no known controls"),
        (labshift.recalibrate, cox, new, {"competing": 2}, "without a competing"),
        (labshift.recalibrate, cox, table.assign(status=table.status + 1), {}, "with --positive"),
        (labshift.recalibrate, cox, short, {}, "Nobody is followed to 4"),
    ]
    for command, model, data, options, message in cases:
        with pytest.raises(InputError, match=message):
            command(model, data, **options, **QUIET)
    with pytest.raises(InputError, match="--prevalence cannot"):
        labshift.fit(table, prevalence=0.1, **TIMED)


@pytest.mark.parametrize("both", [False, True], ids=["one cause", "competing"])
def test_an_empty_model_calls_nobody_high_risk_at_any_horizon(labs, new, both):
    table, options = (labs[0], {"competing": 2}) if both else (one_cause(labs[0]), {})
    empty = labshift.fit(table, model=CoxLasso(lambdas=[10.0]), **options, **TIMED)
    local = labshift.recalibrate(empty, new if both else one_cause(new), slope=True, **QUIET)
    for model, horizon in product((empty, local), (1, 4, 6.1)):
        rows = labshift.predict(model, new, horizon=horizon, **QUIET).predictions
        assert (set(rows.label), rows.risk.nunique()) == ({"low risk"}, 1)


def test_the_published_rotterdam_model_at_gbsg(shared_data):
    """The figures are those of McLernon and others (2023), who cut follow-up at five years."""
    table = pd.read_csv(shared_data / "survival" / "rotterdam_gbsg.csv")
    home, there = table[table.site == "rotterdam"], table[table.site != "rotterdam"]
    home = home.assign(event=home.event * (home.time <= 5), time=home.time.clip(upper=5))
    markers = ["size_20_50", "size_over_50", "nodes2", "nodes3", "grade3"]
    options = {"outcome": "event", "time": "time", "horizon": 5, "markers": markers, **QUIET}
    model = labshift.fit(home, model="cox", **options)
    observed = FollowUp(there.time.to_numpy(), there.event.to_numpy()).risk(5)[0]
    assert observed / risks(model, there).mean() == pytest.approx(1.0173902, abs=1e-6)
    local = labshift.recalibrate(model, there, slope=True, **QUIET)
    slope = local.model.recalibrations[0].slope
    assert slope == pytest.approx(0.978532, abs=1e-5)  # R's weighted glm.
