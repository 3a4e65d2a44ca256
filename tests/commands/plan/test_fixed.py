"""The plan for validating a model that already exists."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import labshift
from labshift import InputError

TESTS = Path(__file__).parents[2]
PEER = json.loads((TESTS / "reference" / "validation_sizes.json").read_text())
CRITERIA = ("oe_ratio", "calibration_slope", "auc", "standardised_net_benefit")
STATED = {"auc": 0.75, "prevalence": 0.25, "quiet": True}


def sizes(result):
    return result.riley.set_index("criterion")["patients"]


def claims(result):
    return {claim.code: claim for claim in result.claims}


@pytest.mark.parametrize("case", PEER)
def test_one_lab_needs_what_pmvalsampsize_says(case):
    given = case["given"]
    widths = [
        given.get(f"{n}ciwidth", 0.1 if n == "cstat" else 0.2) for n in ("oe", "cs", "cstat", "nb")
    ]
    shapes = [f"{f}{tuple(given['lp' + f])}" for f in ("beta", "normal") if "lp" + f in given]
    result = labshift.plan(
        auc=given["cstatistic"],
        prevalence=given["prevalence"],
        threshold=given["threshold"],
        risk_distribution=shapes[0] if shapes else None,
        target=[f"{name}_width<={width}" for name, width in zip(CRITERIA, widths, strict=True)],
        labs=1,
        quiet=True,
    )
    expected = list(case["patients"].values())
    assert list(sizes(result)[list(CRITERIA)]) == pytest.approx(expected, rel=0.03, abs=1)
    assert claims(result)["riley"]["needed"] == sizes(result).max()
    # Those log odds imply three times the prevalence that goes with them.
    assert bool(result.findings) == ("lpnormal" in given)


def test_stated_rates_give_marshs_size_for_net_benefit():
    found, cleared, share, odds = 0.53, 0.96, 0.25, 0.08 / 0.92
    w = odds * (1 - share) / share
    unit = found * (1 - found) / share + w**2 * cleared * (1 - cleared) / (1 - share)
    unit += w**2 * (1 - cleared) ** 2 / (share * (1 - share))
    result = labshift.plan(**STATED, sensitivity=found, specificity=cleared, threshold=0.08, labs=1)
    assert sizes(result)["standardised_net_benefit"] == pytest.approx(unit * 19.6**2, abs=1)


@pytest.mark.parametrize(("metric", "timed"), [("auc", True), ("oe_ratio", False)])
def test_planned_widths_are_those_of_simulated_validations(metric, timed):
    check = runpy.run_path(str(TESTS.parent / "checks" / "labs" / "plan_validation.py"))
    planned = labshift.plan(
        **STATED,
        censored=check["CENSORED"] if timed else None,
        between_labs=check["BETWEEN"],
        target=f"{metric}_width<=0.5",
        labs=6,
        patients=200,
    ).plan.set_index("metric")["estimate"]
    found = np.mean([check["width"](metric, 6, 200, timed, seed) for seed in range(30)])
    assert planned[f"{metric}_width"] == pytest.approx(found, rel=0.12)


def test_the_sizes_named_are_the_least_that_meet_the_target():
    asked = STATED | {"target": "auc_width<=0.08", "between_labs": "auc=0.03"}
    result = labshift.plan(**asked, labs="2,8", patients=50)
    needs = result.sizes.set_index("labs")["patients"]
    assert pd.isna(needs[2])
    assert claims(result)["labs_needed"]["design"] == (8, needs[8])
    near = labshift.plan(**asked, labs=8, patients=[int(needs[8] * 0.95), int(needs[8])])
    assert list(near.designs["status"]) == ["misses", "meets"]
    labs = claims(result)["fewest_labs"]["labs"]
    near = labshift.plan(**asked, labs=[labs - 1, labs], patients=50)
    assert list(near.designs["status"]) == ["misses", "meets"]


@pytest.fixture(scope="module")
def pilot():
    rng = np.random.default_rng(3)
    distance = 0.954  # An AUC of 0.75.
    case = rng.random(8000) < 0.25
    risk = expit(-np.log(3) + distance * (rng.normal(size=8000) + distance * (case - 0.5)))
    time, end = rng.exponential(size=8000) / -np.log1p(-risk), rng.random(8000) / 0.3
    seen = {"time": np.minimum(time, end), "event": time <= end}
    return pd.DataFrame({"p": risk, "case": case, "lab": np.arange(8000) % 4, **seen})


@pytest.mark.parametrize("timed", [False, True])
def test_a_pilot_gives_what_its_own_figures_would(pilot, timed):
    reading = {"outcome": "event", "time": "time", "horizon": 1} if timed else {"outcome": "case"}
    result = labshift.plan(pilot, risk="p", site="lab", labs=5, quiet=True, **reading)
    stated = labshift.plan(**STATED, censored=0.3 if timed else None, labs=1)
    assert list(sizes(result)) == pytest.approx(list(sizes(stated)), rel=0.12)
    assert claims(result)["shift_estimated"]["sites"] == 4
    assert (result.riley["between_labs"] < stated.riley["between_labs"] / 2).all()


def test_a_formula_gives_the_plan_of_its_risks_at_its_own_threshold(pilot, tmp_path):
    lines = ["version = 1", 'name = "f"', 'link = "logit"', "intercept = 0", "threshold = 0.4"]
    (path := tmp_path / "f.toml").write_text("\n".join([*lines, "[terms]", "x = 1"]))
    table, usual = pilot[:500].eval("x = log(p / (1 - p))"), {"outcome": "case", "labs": 1}
    one, other = (
        labshift.plan(table, **usual, **given, quiet=True)
        for given in ({"model": path}, {"risk": "p", "threshold": 0.4})
    )
    assert list(sizes(one)) == list(sizes(other))


def test_the_command_line_needs_no_file(cli):
    words = ["--auc", "0.8", "--prevalence", "20%", "--target", "net_benefit_width<=0.05"]
    status, _, errors = cli("plan", *words, "--labs", "1,4", "--out", "p")
    assert status == 0, errors
    assert list(pd.read_csv("p/sizes.csv")["labs"]) == [1, 4]
    assert cli("plan")[0] == 2


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"prevalence": None}, "--auc needs --prevalence"),
        ({"prevalence": 1e-5}, "--prevalence must be from"),
        ({"target": "auc>=0.8"}, "cannot aim at"),
        ({"tau2": 1}, "--tau2 cannot apply"),
        ({"outcome": "y"}, "--outcome cannot apply"),
        ({"between_labs": "slope=0.1"}, "no --between-labs metric"),
        ({"risk_distribution": "beta(0,1)"}, "--risk-distribution must be"),
        ({"auc": None, "censored": 0.2}, "--censored cannot apply"),
    ],
)
def test_refusals_name_the_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        labshift.plan(**STATED | given)


def test_a_pilot_too_small_and_a_target_for_the_wrong_kind_of_plan_are_refused(pilot):
    with pytest.raises(InputError, match="No site of the pilot"):
        labshift.plan(pilot[:60], outcome="case", risk="p", site="lab", quiet=True)
    with pytest.raises(InputError, match="for validating a fixed model"):
        labshift.plan(pilot, outcome="case", target="oe_ratio_width<=0.2", quiet=True)
