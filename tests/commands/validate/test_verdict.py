"""The verdict opens with the worst site, and claims only what the intervals show."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from made_up import answer, claimed, labs, overall, rows, validated
from scipy.special import expit, ndtr

import labshift
from labshift.commands.validate.verdict import _prevalences_differ


def scored(offsets=(0, 0, 0, 0), gaps=1.5, size=200, seed=0):
    """Risks that are right for as many cases as controls, but for each site's offset and gap."""
    site, y = np.arange(len(offsets)).repeat(size), np.resize([0, 1], len(offsets) * size)
    gap = np.broadcast_to(gaps, len(offsets))[site]
    x = np.random.default_rng(seed).normal(size=len(y)) + gap * (y - 0.5)
    risk = expit(1.5 * x + np.array(offsets)[site])
    return pd.DataFrame({"y": y, "lab": [f"lab{k + 1}" for k in site], "p": risk})


def judged(table, **options):
    return validated(table, risk="p", **options)


@pytest.mark.parametrize(("sites", "size"), [(4, 200), (30, 16)])
def test_a_sound_model_has_no_fault(sites, size):
    result = judged(scored([0] * sites, size=size))
    assert result.claims[0].code == "separates"
    assert claimed(result, "no_clear_miscalibration")
    area = overall(result, "auc")
    assert claimed(result, "next_site_range", auc=(area.pi_lower, area.pi_upper))


def true_risks(means, spreads=1.0, size=600, ratio=1.0, slopes=1.0, seed=0):
    rng, site = np.random.default_rng(seed), np.arange(len(means)).repeat(size)
    means, spreads, slopes = (
        np.broadcast_to(v, len(means))[site] for v in (means, spreads, slopes)
    )
    score = rng.normal(means, spreads)
    y = rng.random(len(site)) < ratio * expit(slopes * score)
    return pd.DataFrame({"y": 1 * y, "lab": [f"lab{k + 1}" for k in site], "p": expit(score)})


def test_wrong_risks_open_the_verdict_and_the_labels_illustrate_them():
    result = judged(scored([0, -9, 9, 0]))
    assert result.claims[0].code == "miscalibrated"
    assert claimed(result, "all_negative", site="lab2")
    assert claimed(result, "all_positive", site="lab3")
    assert not claimed(result, "case_mix")


def test_a_threshold_that_nobody_chose_makes_no_fault():
    result = judged(true_risks([-3.2] * 4))
    assert overall(result, "sensitivity").upper < 0.2
    assert result.claims[0].code == "separates"
    assert result.document.brief.answer.startswith("Probably")
    assert not any("site" in claim.facts for claim in result.claims)


def test_a_chosen_threshold_that_fails_everywhere_blames_no_site():
    result = judged(true_risks([-3.2] * 4), threshold=0.4)
    assert result.claims[0].code == "failed"
    assert result.document.brief.answer.startswith("Not as it stands")
    assert "at site" not in result.verdict


def test_case_mix_is_named_where_calibration_holds():
    result = judged(true_risks([-2.5, 0, 0, 0.5], [1.5, 0.3, 1.5, 1.5], seed=1))
    assert result.claims[0].code == "separates"
    assert claimed(result, "ranks_poorly", site="lab2")
    assert claimed(result, "low_sensitivity", site="lab1")
    assert {site["site"] for site in claimed(result, "case_mix")["sites"]} == {"lab1", "lab2"}


def test_a_certain_small_miss_is_told_with_its_size():
    result = judged(true_risks([-1.5] * 4, size=3000, ratio=0.8))
    assert claimed(result, "odds_high", way="slightly too high")["ratio"]["upper"] < 0.9
    assert not claimed(result, "no_clear_miscalibration") and not claimed(result, "miscalibrated")
    assert "slightly off" in result.document.brief.answer


def test_slopes_that_cancel_in_the_mean_are_judged_site_by_site():
    result = judged(true_risks([0] * 4, 1.3, size=1500, slopes=[0.55, 0.55, 1.6, 1.6]))
    assert (
        overall(result, "calibration_slope").lower < 1 < overall(result, "calibration_slope").upper
    )
    assert claimed(result, "site_slope", way="too extreme", others=1)
    assert claimed(result, "site_slope", way="too cautious", others=1)
    assert "intercept and slope" in result.verdict


@pytest.mark.parametrize("sites", [1, 3])
@pytest.mark.parametrize(("in_cases", "told"), [(0.1, True), (0.45, False)])
def test_gaps_that_go_with_the_outcome_open_the_verdict(sites, in_cases, told):
    table, rng = labs(sites, 900 // sites), np.random.default_rng(3)
    table.loc[rng.random(900) < np.where(table["y"], in_cases, 0.45), "x1"] = np.nan
    table.loc[rng.random(900) < 0.2, "x2"] = np.nan
    result = validated(table)
    assert (result.claims[0].code == "miscalibrated") == told
    assert bool(claimed(result, "off_with_gaps", marker="x1")) == told
    assert "Rows with missing values" in [section.title for section in result.document.sections]
    if told and sites == 1:
        risks = rows(result.predictions, scheme="internal")[table["x1"].isna().to_numpy()]
        ratio = rows(result.gaps, marker="x1", rows="missing").estimate.item()
        assert ratio == pytest.approx(risks["outcome"].sum() / risks["risk"].sum())


@pytest.mark.parametrize("model", ["lasso", "network", "forest"])
@pytest.mark.parametrize("words", [False, True])
def test_the_marker_that_carries_the_model_is_named(model, words):
    table = labs(size=60, effect=0.3)
    late = np.where(np.arange(180) % 9, table["y"], 1 - table["y"])
    table["seen"] = np.array(["free", "present"])[late] if words else late + 0.1 * table["x3"]
    result = validated(table, models=model, folds=3)
    assert claimed(result, "leading_markers")["markers"][0] == "seen"
    assert any("seen" in text for text in result.document.screen_details)


@pytest.mark.parametrize(("shift", "loses"), [(0, False), (2, True)])
def test_why_it_loses_is_asked_only_where_it_does(shift, loses):
    result = validated(labs(6, 200, shift=shift))
    assert ("Why it loses" in [section.title for section in result.document.sections]) == loses


@pytest.mark.parametrize(("gap", "code"), [(-1, "ranks_backwards"), (0, "ranks_poorly")])
def test_a_site_that_is_ranked_badly_is_not_put_down_to_calibration(gap, code):
    result = judged(scored([0] * 8, [1.5] * 7 + [gap]))
    assert result.claims[0]["faults"][0].code == code
    assert claimed(result, code, site="lab8")
    assert not claimed(result, "refit")


def test_a_rate_that_a_target_gave_up_is_no_fault():
    result = judged(scored(), threshold="sensitivity>=0.99")
    assert overall(result, "specificity").upper < 0.5
    assert not claimed(result, "failed")


@pytest.mark.parametrize(("offsets", "clear"), [([1.2] * 4, True), ([1.2, 0, 0, 0], False)])
def test_a_gain_from_a_local_intercept_is_a_fact_only_if_its_interval_shows_it(offsets, clear):
    result = judged(scored(offsets))
    assert (rows(result.losses, metric="log_loss", part="offset").lower.item() > 0) == clear
    assert claimed(result, "offset_helps" if clear else "offset_unclear")
    assert claimed(result, "odds_high" if clear else "risks_high")


@pytest.mark.parametrize("sites", [1, 4])
def test_matched_samples_are_judged_at_the_prevalence_of_use(sites):
    result = validated(labs(sites, 300), prevalence="2%")
    assert result.claims[0].code == "miscalibrated"
    assert claimed(result, "odds_high")["factor"] == pytest.approx(49, rel=0.15)
    assert claimed(result, "move_intercept")["shift"] == pytest.approx(-np.log(49))
    assert not claimed(result, "refit")
    if sites > 1:  # The cut midway between the classes, and not one that calls nobody.
        repaired = rows(result.losses, metric="accuracy", part="after_offset").estimate.item()
        assert repaired == pytest.approx(ndtr(0.6), abs=0.04)


def test_losses_and_curves_are_at_that_prevalence_too():
    result = judged(scored(size=2000), prevalence=0.02)
    curve = rows(result.calibration, risk=0.5)
    assert curve.observed.mean() == pytest.approx(0.02, abs=0.003)
    loss = rows(result.losses, metric="log_loss").set_index("part").estimate
    assert loss.external == pytest.approx(overall(result, "log_loss").estimate)
    x = np.random.default_rng(1).normal(size=200_000)
    cases, controls = (1.5 * (x + side) - np.log(49) for side in (0.75, -0.75))
    best = 0.02 * np.logaddexp(0, -cases).mean() + 0.98 * np.logaddexp(0, controls).mean()
    assert loss.after_offset == pytest.approx(best, rel=0.03)


def test_noise_is_not_shown_to_work():
    result = validated(labs(effect=0, seed=1))
    assert answer(result) == "not_shown"
    assert claimed(result, "do_not_use")


def test_sites_that_are_alike_are_not_said_to_be_told_apart(shared_data):
    timed = {"outcome": "event", "site": "site", "time": "time", "horizon": 365}
    result = validated(shared_data / "survival" / "lung_ncctg.csv", models="cox", **timed)
    assert np.ptp(result.tables["cohorts"]["prevalence"].dropna()) > 0.1
    assert not claimed(result, "site_mixing") and not claimed(result, "auc_rises", mixing=True)


def test_a_site_without_a_known_risk_hides_no_difference_between_the_others():
    sites = pd.DataFrame({"n": 200, "events": [20, 100, 30], "prevalence": [0.1, 0.5, np.nan]})
    assert _prevalences_differ(SimpleNamespace(rows=lambda *_, **__: sites))


@pytest.mark.parametrize(("outcome", "code"), [(0, "risks_high"), (1, "risks_low")])
@pytest.mark.parametrize(("size", "told"), [(300, True), (5, False)])
def test_a_site_with_one_outcome_is_judged_by_the_chance_of_that(outcome, code, size, told):
    table = true_risks([0.0] * 4, size=300).drop(range(size, 300))
    table.loc[table["lab"] == "lab1", "y"] = outcome
    result = judged(table)
    assert bool(claimed(result, code, site="lab1")) == told
    assert bool(claimed(result, "no_clear_miscalibration")) != told


def test_risks_in_the_wrong_order_are_worse_than_chance():
    result = judged(true_risks([0.0] * 4, slopes=-1.0))
    assert result.document.brief.answer.startswith("No:")
    assert claimed(result, "slope_off", way="in the wrong order")
    assert "includes chance" not in result.verdict


def test_extreme_risks_do_not_swell_a_slight_miss_of_the_level():
    result = judged(true_risks([-3.0] * 4, spreads=10.0, slopes=0.1, size=2000, ratio=1.1))
    assert overall(result, "calibration_intercept").lower > np.log(1.5)
    assert claimed(result, "odds_low", way="slightly too low")["ratio"]["estimate"] < 1.5


def test_one_label_for_a_few_rows_is_no_fault_among_many_sites():
    table = scored([0] * 30, size=8)
    table.loc[table["lab"] == "lab1", "p"] = np.linspace(0.51, 0.6, 8)
    assert not claimed(judged(table, threshold=0.5), "all_positive")


def with_gaps(missing, **options):
    """A saved model that is too high at one site, where `missing` picks rows from their x1."""
    table = labs(3, 900)
    model = labshift.fit(table, outcome="y", site="lab", model="logistic", jobs=1)
    table = labs(3, 900, seed=5)
    first = table["lab"] == table["lab"][0]
    table.loc[first & (np.random.default_rng(0).random(2700) < 0.7), "y"] = 0
    table.loc[first & missing(table["x1"]), "x3"] = np.nan
    return labshift.validate(table, outcome="y", site="lab", models=[model], jobs=1, **options)


def test_gaps_are_compared_among_rows_of_the_same_site_and_risk():
    result = with_gaps(lambda x1: x1 > x1.median())
    assert result.gaps["n"].sum() == 900
    assert not claimed(result, "informative_gaps")


def test_gaps_at_a_given_prevalence_leave_their_rows_events_to_chance():
    gaps = with_gaps(lambda x1: x1.index % 100 == 0, prevalence=0.1).gaps.set_index("rows")
    assert gaps["upper"]["missing"] > 3 * gaps["lower"]["missing"]
