import numpy as np
import pandas as pd
import pytest

from labshift.core.errors import InputError
from labshift.stats.follow_up import FollowUp

TIMED = {"time": "time", "horizon": 1}


def censor(trial, untreated=0.1, treated=0.6, seed=1):
    rng = np.random.default_rng(seed)
    due = np.where(trial["event"], rng.random(len(trial)), 1 + rng.exponential(size=len(trial)))
    with np.errstate(divide="ignore"):
        last = rng.random(len(trial)) / np.where(trial["arm"], treated, untreated)
    return trial.assign(event=(due <= last).astype(int), time=np.minimum(due, last))


def claim(result, code):
    return next(each for each in result.claims if each.code == code)


@pytest.mark.parametrize("event", ["bad", "good"])
def test_with_no_censoring_before_the_horizon_it_is_the_binary_result(trial, run, event):
    options = {"markers": "x,noise", "site": "site", "event": event}
    binary, timed = run(trial, **options), run(censor(trial, 0, 0), **options, **TIMED)
    for name, table in binary.tables.items():
        pd.testing.assert_frame_equal(timed.tables[name], table)


def test_the_average_effect_is_the_gap_between_the_arms_aalen_johansen_risks(trial, run):
    table = censor(trial)
    table.loc[(table["event"] == 1) & (table["noise"] > 1), "event"] = 2
    result = run(table, markers="noise", positive=1, competing=2, **TIMED)
    (untreated, first), (treated, second) = (
        FollowUp(rows["time"].to_numpy(), rows["event"].to_numpy()).risk(1)
        for _, rows in table.groupby("arm")
    )
    gain, lower, upper = claim(result, "average_effect").facts["gain"]
    assert gain == pytest.approx(untreated - treated)
    assert 1 <= (upper - lower) / 3.92 / np.sqrt(first @ first + second @ second) < 1.15


def test_unequal_censoring_moves_no_figure_but_widens_the_intervals(make_trial, run):
    whole = make_trial(30_000).assign(high=lambda table: (table["x"] > 0) * 1)
    options = {"markers": "x,high", "models": "none", "site": "site", "bootstrap": 20}
    binary, timed = run(whole, **options), run(censor(whole), **options, **TIMED)
    for name, columns, within in [
        ("gains", ["over_all", "over_none"], 0.01),
        ("summary", ["estimate"], 0.02),
        ("curves", ["untreated", "treated"], 0.03),
        ("pooled", ["estimate"], 0.01),
    ]:
        assert np.allclose(timed.tables[name][columns], binary.tables[name][columns], atol=within)
    before, after = (each.gains.eval("over_all_upper - over_all_lower") for each in (binary, timed))
    assert (after > 1.1 * before).all()
    assert "poor_calibration" not in {finding.code for finding in timed.findings}


def test_models_learn_from_censored_times_whichever_way_the_event_is(make_trial, run):
    table = censor(make_trial(1500))
    options = {"markers": "x,noise", "models": "lasso,logistic", **TIMED}
    bad, good = run(table, **options), run(table, event="good", **options)
    assert bad.gains.set_index("rule").loc[["lasso", "logistic"], "beats_both"].all()
    assert np.allclose(bad.predictions["treated"], good.predictions["treated"])
    assert (bad.predictions["treat"] != good.predictions["treat"]).all()
    terms = bad.modifiers.set_index(["rule", "term"])
    assert terms.loc[("lasso", "x"), "log_hazard_ratio"] < -0.5
    assert terms.loc[("logistic", "x"), "log_odds_ratio"] < -0.5


def test_a_site_whose_arm_stops_short_is_left_out_and_a_whole_arm_is_refused(trial, run):
    table = censor(trial)
    stopped = table.assign(
        event=table["event"] * (table["time"] < 0.8), time=table["time"].clip(upper=0.8)
    )
    short = table.mask((table["arm"] == 1) & (table["site"] == "s0"), stopped)
    result = run(short, site="site", **TIMED)
    assert "site_lacks_follow_up" in {finding.code for finding in result.findings}
    assert claim(result, "basis").facts["left_out"] == 150
    with pytest.raises(InputError, match=r"earlier --horizon.*0\.8"):
        run(table.mask(table["arm"] == 1, stopped), **TIMED)


def test_a_category_with_no_known_outcome_in_an_arm_is_left_out(trial, run):
    table = censor(trial)
    lost = (table["event"] == 0) & (table["time"] < 0.2)
    table["kind"] = np.where(lost, "lost", np.where(table["x"] > 0, "high", "low"))
    result = run(table, markers="kind", **TIMED)
    assert sorted(result.curves["level"]) == ["high", "low"]
    assert np.isfinite(result.curves["effect_lower"]).all()


def test_an_inert_drug_gains_nothing_from_losing_its_high_risk_patients(run):
    rng, arm = np.random.default_rng(0), np.arange(6000) % 2
    x = rng.normal(size=len(arm))
    time, end = rng.exponential(np.exp([0.8 - 0.9 * x, 0.5 - x * arm]))
    table = pd.DataFrame({"x": x, "arm": arm, "time": np.minimum(time, end), "event": time < end})
    result = run(table, **TIMED)
    gain, lower, upper = claim(result, "average_effect").facts["gain"]
    assert lower < 0 < upper
    assert gain == pytest.approx(np.mean((time <= 1) * (2 - 4 * arm)), abs=0.02)
    assert "The markers predict that in the treated arm" in result.verdict
