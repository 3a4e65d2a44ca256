"""Validation with a time-to-event outcome."""

import numpy as np
import pandas as pd
import pytest

import labshift
from labshift.models import Cox

TIMED = {"outcome": "event", "time": "time", "site": "site", "horizon": 5, "quiet": True, "jobs": 1}
ROTTERDAM = ["size_20_50", "size_over_50", "nodes2", "nodes3", "grade3"]


def external(result):
    return result.summary.query("scheme == 'external'").set_index("metric")["estimate"]


def test_the_published_rotterdam_model_at_gbsg(shared_data):
    rows = pd.read_csv(shared_data / "survival" / "rotterdam_gbsg.csv")
    home, away = rows[rows.site == "rotterdam"], rows[rows.site != "rotterdam"]
    home = home.assign(event=home.event * (home.time <= 5), time=home.time.clip(upper=5))
    coefficients = Cox().fit(home[ROTTERDAM], home[["time", "event"]]).coef_
    assert coefficients == pytest.approx([0.34184, 0.57355, 0.30397, -0.81117, 0.36171], abs=1e-4)
    options = {"models": "cox", "markers": ROTTERDAM, "threshold": 0.23, "folds": 2}
    result = labshift.validate(home, external=away, **options, **TIMED)
    found = external(result)
    assert result.tables["net_benefit"].estimate[0] == pytest.approx(0.3615002, abs=1e-6)
    published = {"uno_c": 0.6354, "auc": 0.6807, "oe_ratio": 1.0174, "hazard_slope": 1.0562}
    published |= {"c_index": 0.6524, "brier": 0.2239, "scaled_brier": 0.1043}
    assert found[list(published)].to_dict() == pytest.approx(published, abs=1e-4)


@pytest.mark.parametrize("competing", [None, 2])
def test_a_right_model_is_calibrated_whatever_the_sites_follow_up(competing):
    rng, size = np.random.default_rng(0), 3000
    x, site = rng.normal(size=(2, size)), np.arange(size) % 4
    other = rng.exponential(10 * np.exp(-x[1])) if competing else np.full(size, np.inf)
    ends = [
        rng.uniform(0, np.array([4, 8, 15, 40])[site]),
        rng.exponential(8 * np.exp(-x[0])),
        other,
    ]
    columns = {"time": np.min(ends, axis=0), "event": np.argmin(ends, axis=0), "site": site}
    table = pd.DataFrame(columns | {"a": x[0], "b": x[1]})
    result = labshift.validate(table, models="cox", competing=competing, folds=2, **TIMED)
    found = external(result)
    assert found[["oe_ratio", "calibration_slope"]].tolist() == pytest.approx([1, 1], abs=0.1)
    short = result.sites.query("scheme == 'external' and site == '0'").set_index("metric")
    assert set(short["estimate"].dropna().index) == {"c_index", "uno_c", "hazard_slope"}


@pytest.fixture(scope="module")
def censored():
    """True risks by time 5. Site 0 ends at 4, on an event, and site 1 loses most rows early."""
    rng, size = np.random.default_rng(1), 6000
    x, site = rng.normal(size=size), np.arange(size) % 3
    event, end = rng.exponential(10 * np.exp(-x)), rng.uniform(0, np.array([4, 7, 40])[site])
    event[0], end[0] = 4.5, 5
    columns = {"time": np.minimum(event, end), "event": (event < end) * 1, "site": site}
    return pd.DataFrame(columns | {"risk": -np.expm1(-np.exp(x) / 2), "truth": (event <= 5) * 1})


@pytest.fixture(scope="module")
def given(censored):
    return labshift.validate(censored.drop(columns="truth"), risk="risk", threshold=0.4, **TIMED)


def test_curves_and_net_benefit_are_those_of_the_uncensored_outcome(censored, given):
    reaching = censored[censored.site > 0]
    benefit = ((reaching.truth - 0.4) / 0.6 * (reaching.risk > 0.4)).mean()
    curve = given.tables["decision_curves"].set_index("threshold").loc[0.4]
    pooled = given.tables["net_benefit"].query("site == '' and measure == 'net_benefit'")
    assert [curve.net_benefit, *pooled.estimate] == pytest.approx([benefit] * 2, abs=0.015)
    assert curve.prevalence == pytest.approx(reaching.truth.mean(), abs=0.015)
    for name, risk in (("calibration", "risk"), ("risk_groups", "predicted")):
        assert (given.tables[name].observed - given.tables[name][risk]).abs().mean() < 0.03
    assert given.tables["proportional_hazards"].p_value.item() > 0.01


def test_a_site_that_ends_early_has_no_risk_even_if_its_last_row_is_an_event(given):
    assert given.tables["follow_up"].risk.isna().tolist() == [True, False, False]
    assert set(given.tables["calibration"].site) == {"1", "2"}
    assert "short_follow_up" in {finding.code for finding in given.findings}


def test_harrells_c_has_no_range_for_the_next_site(given):
    ranges = given.summary.set_index("metric")["pi_lower"]
    assert ranges.index[ranges.isna()].tolist() == ["c_index"]


def test_a_fault_is_told_with_the_risk_and_not_the_share_of_events(censored):
    table = censored.assign(risk=censored.risk / np.where(censored.site == 1, 3, 1))
    result = labshift.validate(table.drop(columns="truth"), risk="risk", threshold=0.1, **TIMED)
    (fault,) = (claim for claim in result.claims if claim.code == "risks_low")
    assert fault.facts["observed"] == pytest.approx(table.truth[table.site == 1].mean(), abs=0.04)


def test_check_gives_each_sites_risk_on_a_grid(censored):
    tables = labshift.check(censored.drop(columns="truth"), **TIMED).tables
    truth = censored.groupby("site").truth.mean()
    assert tables["sites"].prevalence[1:].tolist() == pytest.approx(truth[1:].tolist(), abs=0.04)
    counts = tables["follow_up"][["events", "competing", "censored", "beyond"]].sum(axis=1)
    assert counts.tolist() == [2000] * 3
    curves = tables["site_curves"]
    assert np.allclose(curves.time * 4, (curves.time * 4).round())
    assert curves.query("site == '2' and time == 5").risk.item() == tables["follow_up"].risk[2]


def test_no_risk_comes_from_training_rows_that_end_before_the_horizon(censored):
    table = censored[censored.site < 2].head(300).drop(columns="truth")
    result = labshift.validate(table, models="cox", folds=2, **TIMED)
    failures = result.tables["fits"].query("scheme == 'external'").failure.tolist()
    assert failures[0] == ""
    assert "followed past the horizon" in failures[1]
