from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_up import answer, claimed
from scipy.special import logit, ndtr, ndtri
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import labshift
from labshift import InputError
from labshift.pooling.priors import SPREADS
from labshift.populations.labs import draw_training
from labshift.populations.scenario import Scenario
from labshift.reporting.words import UNDEFINED

SHIFTED = Scenario(labs=8, patients=150, markers=4, informative=2, mu=0.7, tau2=1)
ONE_LAB = Scenario(patients=6000, markers=2, informative=2, mu=0.5**0.5)


def table(scenario, seed=0):
    cohort = draw_training(scenario, np.random.default_rng(seed))
    frame = pd.DataFrame(cohort.markers, columns=list(cohort.names))
    return frame.assign(y=cohort.outcome.event, lab=cohort.site)


def forecast(data, **options):
    usual = {"outcome": "y", "site": "lab", "jobs": 1, "quiet": True, "skip_remedies": True}
    return labshift.forecast(data, **{**usual, "models": "logistic", **options})


def metrics(result):
    return result.forecast.set_index("metric")[["estimate", "lower", "upper"]]


def effects(result):
    return result.remedies.query("metric == 'log_loss'").set_index("remedy")


@pytest.fixture(scope="module")
def shifted():
    return forecast(table(SHIFTED), skip_remedies=False, target="sensitivity>=0.7,specificity>=0.7")


def test_a_shift_trades_sensitivity_for_specificity(shifted):
    width = metrics(shifted).eval("upper - lower")
    assert width["accuracy"] < 0.7 * width["sensitivity"]
    assert width["auc"] < 0.3 * width["sensitivity"]
    first, second, both = shifted.targets["probability"]
    assert both < first * second - 0.04


def test_centring_and_recalibrating_help_when_labs_only_shift(shifted):
    helped = effects(shifted).query("effect == 'helps'").index
    assert {"centre", "combat", "recalibrate_100"} <= set(helped)
    assert effects(shifted).loc["centre", "sites_better"] >= 7
    assert "auc" not in set(shifted.remedies.query("remedy == 'recalibrate_20'")["metric"])


def test_centring_harms_when_only_prevalence_differs_and_small_sites_are_counted():
    data = table(replace(SHIFTED, tau2=0, confounding=0.7))
    data = data.drop(data.index[data["lab"] == 0][45:])
    result = forecast(data, skip_remedies=False)
    assert effects(result).loc["centre", "effect"] == "harms"
    assert effects(result)["left_out"].tolist() == [1, 1, 1, 4, 0, 0, 0]
    assert result.markers["tau2"].max() < 0.02


def test_recalibration_is_scored_on_other_patients():
    data = table(replace(SHIFTED, tau2=0, labs=12, patients=45))
    change = effects(forecast(data, skip_remedies=False)).loc["recalibrate_20", "estimate"]
    assert change > 0.005  # With nothing to repair, an offset from 20 samples is only noise.


def test_prevalence_moves_what_it_should(shifted):
    usual, rare = metrics(shifted), metrics(forecast(table(SHIFTED), prevalence="10%"))
    fixed = ["auc", "sensitivity", "specificity", "calibration_slope"]
    assert rare.loc[fixed].to_numpy() == pytest.approx(usual.loc[fixed].to_numpy(), abs=0.01)
    assert rare.loc["ppv", "estimate"] < usual.loc["ppv", "estimate"] - 0.3
    moved = (rare - usual).loc["calibration_intercept", "estimate"]
    assert moved == pytest.approx(logit(0.1), abs=0.3)


@pytest.mark.parametrize("model", ["lasso", make_pipeline(LogisticRegression())])
def test_the_stress_curve_is_the_closed_form(model):
    result = forecast(table(ONE_LAB), models=model, target="sensitivity>=0.7")
    curve = result.stress.query("metric == 'accuracy'")
    distance = ndtri(curve["estimate"].iloc[0])
    assert distance == pytest.approx(1, abs=0.05)
    expected = ndtr(distance / np.sqrt(1 + curve["tau2"]))
    assert curve["estimate"].to_numpy() == pytest.approx(expected, abs=0.006)
    row = result.targets.iloc[0]
    assert row["tau2_most_labs"] == pytest.approx(((1 - ndtri(0.7)) / ndtri(0.9)) ** 2, rel=0.25)
    # The gap between two labs has a variance of 1, and the signal's spread adds a little.
    assert row["probability"] == pytest.approx(ndtr((1 - ndtri(0.7)) / 1.05), abs=0.03)
    assert claimed(result, "stressed", tau2=1)
    assert claimed(result, "shift_assumed", tau2=0.5)


def test_one_site_allows_for_the_spread_of_the_auc_and_gives_one_table():
    found = metrics(forecast(table(ONE_LAB), tau2=0, prevalence=0.2))
    prior = SPREADS["probit"]
    rng, probit = np.random.default_rng(0), ndtri(found.loc["auc", "estimate"])
    spread = prior.scale * (1 + prior.growth * probit) * rng.standard_t(prior.freedom, 100_000)
    reach = np.quantile(spread * (rng.normal(size=(100_000, 2)) @ [1, -1]), 0.975)
    lower, upper = ndtri(found.loc["auc", ["lower", "upper"]])
    assert (upper - lower) / 2 == pytest.approx(reach, rel=0.2)
    rates = found["estimate"]
    assert rates["accuracy"] == pytest.approx(
        0.2 * rates["sensitivity"] + 0.8 * rates["specificity"]
    )


def test_the_verdict_leads_with_the_worst_site():
    data = table(replace(SHIFTED, labs=4, tau2=0))
    assert answer(forecast(data)) == "weakest_site"
    data.loc[data["lab"] == 2, ["x1", "x2"]] -= 3
    result = forecast(data)
    assert answer(result) == "failed_at_a_site"
    assert claimed(result, "missed_cases", site="2")["at"]["upper"] < 0.5


def test_a_site_that_is_ranked_backwards_comes_first():
    data = table(replace(SHIFTED, labs=5, patients=80, tau2=0))
    data.loc[data["lab"] == 1, "y"] = 1 - data["y"]
    first = forecast(data).claims[0]["failures"][0]
    assert (first.code, first["site"]) == ("ranked_backwards", "1")


def test_correlated_shifts_add_up():
    result = forecast(table(ONE_LAB), shift_correlation=1, tau2=1)
    accuracy = result.stress.query("metric == 'accuracy' and tau2 == 1")["estimate"].item()
    assert accuracy == pytest.approx(ndtr(1 / 3**0.5), abs=0.012)


def test_no_shift_counts_twice(shifted):
    start = shifted.stress.query("metric == 'auc' and tau2 == 0")["estimate"].item()
    assert start == pytest.approx(metrics(shifted).loc["auc", "estimate"], abs=0.015)


def test_two_sites_say_what_they_rest_on():
    result = forecast(table(replace(SHIFTED, labs=2)), skip_remedies=False)
    assert claimed(result, "mostly_prior", sites=2)
    assert np.isfinite(metrics(result)).all(axis=None)
    assert effects(result).loc["robust", "effect"] == "not measured"


def test_repeated_rows_of_a_patient_add_no_certainty():
    data = table(replace(SHIFTED, patients=30, tau2=0)).rename_axis("id").reset_index()
    once = metrics(forecast(data, patient="id")).eval("upper - lower")
    often = metrics(forecast(pd.concat([data] * 4), patient="id")).eval("upper - lower")
    assert often["auc"] == pytest.approx(once["auc"], rel=0.15)
    assert often["sensitivity"] == pytest.approx(once["sensitivity"], rel=0.3)


def odd_sites(data):
    data.loc[data["lab"] == 0, "y"] = 0
    data.loc[0, "lab"] = 99
    return data.assign(x2=data["x2"].where(data["lab"] != 1))


AWKWARD = {
    "odd sites": odd_sites,
    "noise": lambda data: data.drop(columns=["x1", "x2"]),
    "binary": lambda data: data[["y", "lab"]].assign(b=data["x1"] > 0),
    "binary at one site": lambda data: data[["y"]].assign(b=data["x1"] > 0, lab=0),
}


@pytest.mark.parametrize("change", AWKWARD.values(), ids=AWKWARD)
def test_awkward_data_give_a_whole_report(change, tmp_path):
    data = change(table(replace(SHIFTED, labs=4, patients=50)))
    result = forecast(data, models="lasso", skip_remedies=False, target="npv>=0.6", out=tmp_path)
    rates = metrics(result).loc[["auc", "sensitivity", "specificity", "accuracy"]]
    assert (rates["lower"] < rates["upper"]).all()
    (expected,) = (claim for claim in result.claims if "sensitivity" in claim.facts)
    told = [expected[metric] for metric in ("auc", "sensitivity", "specificity")]
    assert all(row["lower"] <= row["estimate"] <= row["upper"] for row in told)
    assert 0 <= claimed(result, "chance")["probability"] <= 1
    assert UNDEFINED not in result.verdict


@pytest.mark.parametrize("prevalence", [None, "5%"])
def test_validate_gives_the_same_answer_for_the_next_site(prevalence):
    data = table(replace(SHIFTED, labs=3, patients=60))
    options = {"outcome": "y", "site": "lab", "models": "logistic", "prevalence": prevalence}
    ours = metrics(labshift.forecast(data, skip_remedies=True, quiet=True, **options))
    summary = labshift.validate(data, quiet=True, **options).summary.query("scheme == 'external'")
    theirs = summary.set_index("metric").loc[ours.index, ["estimate", "pi_lower", "pi_upper"]]
    assert ours.to_numpy() == pytest.approx(theirs.to_numpy())


def test_jobs_change_nothing(shifted):
    again = forecast(table(SHIFTED), skip_remedies=False, jobs=2)
    for name in ("forecast", "stress", "remedies"):
        pd.testing.assert_frame_equal(again.tables[name], shifted.tables[name])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "brier<=0.2"}, "needs --time"),
        ({"target": "sensitivity"}, "quotes"),
        ({"tau2": -1}, "--tau2"),
        ({"prevalence": 20}, "--prevalence"),
        ({"shift_correlation": 2}, "--shift-correlation"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        forecast(table(SHIFTED), **options)


def test_the_command_writes_its_tables(cli, tmp_path):
    table(replace(SHIFTED, labs=3, patients=50)).to_csv(tmp_path / "d.csv", index=False)
    words = ["--outcome", "y", "--site", "lab", "--jobs", 1, "--out", "o"]
    status, out, _ = cli(
        "forecast", "d.csv", *words, "--target", "auc>=0,7", "--target", "npv>=60%"
    )
    assert status == 0
    assert "AUC ≥ 0.7 and NPV ≥ 60%" in out
    columns = ["model", "metric", "estimate", "lower", "upper"]
    assert list(pd.read_csv(tmp_path / "o" / "forecast.csv"))[:5] == columns
    assert list(pd.read_csv(tmp_path / "o" / "markers.csv"))[:4] == ["marker", "tau2", *columns[3:]]
