"""The verdict opens with the worst site, and claims only what the intervals show."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from made_up import answer, claimed, labs, overall, rows, validated
from scipy.special import expit, ndtr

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


def test_sites_that_get_one_label_open_the_verdict():
    result = judged(scored([0, -9, 9, 0]))
    assert result.claims[0].code == "failed"
    assert claimed(result, "all_negative", site="lab2")
    assert claimed(result, "all_positive", site="lab3")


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
    assert claimed(result, "risks_high")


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
