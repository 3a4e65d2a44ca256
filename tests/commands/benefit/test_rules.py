"""Held-out gains: the verdict, rules from many markers, and sites."""

import numpy as np
import pandas as pd
import pytest
from made_up import answer, claimed
from scipy.special import expit, ndtri
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from labshift import InputError
from labshift.evaluation.treatment.gain import Advice, Scores, pool_gains
from labshift.evaluation.treatment.trial import Trial
from labshift.models import Network

NORMAL = ndtri((np.arange(10_000) + 0.5) / 10_000)
BENEFIT = expit(-0.7 + (0.3 + 1.5 * NORMAL) / 2) - expit(-0.7 - (0.3 + 1.5 * NORMAL) / 2)


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize("cost", [0, 0.15])
def test_gains_reach_their_true_values_with_unequal_arms(make_trial, run, cost):
    trial = make_trial(30_000)
    trial = trial[(trial.arm == 1) | (trial.index % 3 == 0)]
    result = run(trial, least_benefit=cost, bootstrap=20)
    gain = result.gains.iloc[0]
    assert gain["over_all"] == pytest.approx(np.maximum(cost - BENEFIT, 0).mean(), abs=0.012)
    assert gain["over_none"] == pytest.approx(np.maximum(BENEFIT - cost, 0).mean(), abs=0.012)
    assert gain["events_over_none"] == pytest.approx(BENEFIT @ (cost < BENEFIT) / 1e4, abs=0.012)
    assert gain["gain"] == min(gain["over_all"], gain["over_none"])
    assert answer(result) == "beats_both"
    assert claimed(result, "net_gains" if cost else "gains")["over_all"][0] == gain["over_all"]


def test_no_evidence_of_gain_is_not_evidence_of_no_gain(make_trial, run):
    def helpful(x, arm):
        return -0.5 - 0.5 * arm + 0 * x

    small, large = (run(make_trial(size, logits=helpful), bootstrap=100) for size in (150, 6000))
    assert answer(small) == "no_evidence"
    assert claimed(small, "gain_possible")["most"] > 0.01
    assert answer(large) == "no_gain" and claimed(large, "gain_ruled_out")["most"] < 0.01


def test_the_best_of_many_useless_markers_is_not_claimed(make_trial, run):
    trial = make_trial(300, logits=lambda x, arm: 0 * x)
    noise = pd.DataFrame(np.random.default_rng(1).standard_normal((300, 300))).add_prefix("m")
    result = run(trial[["arm", "event"]].join(noise), markers=None, models="none", bootstrap=20)
    assert result.gains["p_value"].min() < 0.05
    assert not result.gains["beats_both"].any()
    assert claimed(result, "best_by_chance", rules=300)["p"] > 0.05
    assert result.summary.dropna(subset="estimate")["marker"].nunique() == 50
    assert result.summary["marker"].nunique() == 300
    assert max(len(table.frame) for table in result.document.shown_tables.values()) <= 100


def test_any_classifier_makes_a_rule(trial, run):
    by_name = make_pipeline(make_column_transformer(("passthrough", ["x"])), LogisticRegression())
    models = {"lasso": "lasso", "network": Network(hidden=2, decay=0.1), "pipeline": by_name}
    result = run(trial, markers="x,noise", models=models)
    gains = result.gains.set_index("rule").loc[list(models)]
    assert gains["beats_both"].all()
    assert gains["over_all"].to_numpy() == pytest.approx(np.maximum(-BENEFIT, 0).mean(), abs=0.05)
    strongest = result.modifiers.iloc[0]
    assert (strongest["term"], strongest["folds"]) == ("x", 5)
    assert strongest["log_odds_ratio"] == pytest.approx(-1.5, abs=0.5)


def test_a_model_that_memorises_gains_nothing(make_trial, run, measure):
    trial = make_trial(logits=lambda x, arm: 0 * x).assign(
        id=lambda own: "p" + own.index.astype(str)
    )
    models = {"memory": KNeighborsClassifier(1)}
    result = run(pd.concat([trial] * 2), patient="id", markers="x,noise", models=models)
    theta = measure(result, "theta", marker="memory")
    assert theta["lower"] < 0 < theta["upper"] < theta["apparent"] + 0.1
    assert theta["apparent"] > 0.1


def test_a_model_that_fails_is_reported_and_the_rest_stand(trial, run):
    result = run(trial, markers="x,noise", models={"greedy": KNeighborsClassifier(10_000)})
    assert "failed_fits" in codes(result)
    assert np.isnan(result.gains.set_index("rule")["gain"]["greedy"])
    assert claimed(result, "beats_both")["best"]["name"] == "x"


def test_a_sites_outcomes_never_shape_its_own_rule(trial, run):
    options = {"site": "site", "markers": "x,noise", "models": "logistic"}
    flipped = trial.assign(event=trial.event.where(trial.site != "s0", 1 - trial.event))
    before, after = (
        run(own, **options).sites.set_index(["site", "rule", "over"]).sort_index()
        for own in (trial, flipped)
    )
    pd.testing.assert_series_equal(before.loc["s0", "treats"], after.loc["s0", "treats"])
    assert not before.loc["s1", "treats"].equals(after.loc["s1", "treats"])
    assert (
        after.loc[("s0", "x", "all"), "estimate"] < 0 < before.loc[("s0", "x", "all"), "estimate"]
    )


def test_randomisation_that_differs_by_site_makes_no_false_gain(run, measure):
    rng = np.random.default_rng(0)
    site = np.arange(4000) % 4
    arm = rng.random(4000) < np.array([0.2, 0.8, 0.8, 0.2])[site]
    event = rng.random(4000) < np.array([0.2, 0.6, 0.2, 0.6])[site]
    trial = pd.DataFrame(
        {"site": site, "arm": arm, "event": event, "x": rng.normal(site // 2, 0.3)}
    )
    assert answer(run(trial)) == "beats_both"
    result = run(trial, site="site", models="logistic")
    assert not result.gains["beats_both"].any()
    assert abs(measure(result, "theta")["apparent"]) < 0.03


def test_a_site_that_lacks_an_arm_is_left_out(trial, run):
    lacking = trial[(trial.site != "s3") | (trial.arm == 1)]
    result, without = run(lacking, site="site"), run(trial[trial.site != "s3"], site="site")
    pd.testing.assert_frame_equal(result.pooled, without.pooled)
    pd.testing.assert_frame_equal(result.summary, without.summary)
    assert "'s3'" in next(str(own) for own in result.findings if own.code == "site_lacks_arm")
    assert claimed(result, "basis", left_out=len(lacking) - 450)


def test_sites_that_each_have_one_arm_are_refused(trial, run):
    with pytest.raises(InputError, match="No site has both arms"):
        run(trial.assign(site=trial.site + trial.arm.astype(str)), site="site")


def test_two_sites_give_a_range_wider_than_the_pooled_interval(trial, run):
    result = run(trial[trial.site.isin(["s0", "s1"])], site="site")
    assert (result.pooled["pi_lower"] < result.pooled["lower"]).all()
    assert claimed(result, "across_sites", sites=2)


def test_many_tiny_sites_give_the_gain_of_the_whole(make_trial, run):
    trial = make_trial(1800)
    result = run(trial.assign(site=trial.index // 12), site="site")
    pooled = result.pooled.set_index("over").loc["all"]
    assert pooled["lower"] < np.maximum(-BENEFIT, 0).mean() < pooled["upper"]
    assert pooled["lower"] > 0.04
    assert {"small_sites", "sites_grouped"} <= codes(result)


def test_a_site_where_the_rule_is_the_default_does_not_take_all_the_weight():
    rows = np.arange(800)
    site, arm, half = rows // 200, rows % 2, np.full(800, 0.5)
    treat = (site == 0).astype(float)
    harm = arm * (rows % 5 > 0)
    trial = Trial(harm, arm, site, rows)
    scores = Scores.of(trial, Advice(treat, half, half, 0 * half, treat), 0)
    pooled, sites = pool_gains(trial, scores, treat_all=True)
    assert sites[0] == (0, 0, 0, 0)
    assert pooled.estimate == pytest.approx(0.8 * 3 / 4)


def test_a_rule_that_treats_everyone_is_called_that(run):
    rng = np.random.default_rng(0)
    arm, marker = rng.integers(2, size=(2, 400))
    trial = pd.DataFrame({"arm": arm, "x": marker, "event": rng.random(400) < 0.7 - 0.5 * arm})
    result = run(trial.assign(site=trial.index % 4), site="site")
    assert claimed(result, "same_as_policy", treats=1) and not claimed(result, "gains")
    assert not claimed(result, "across_sites")
