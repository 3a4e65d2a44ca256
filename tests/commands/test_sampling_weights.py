"""Sampling weights through the commands: against R, repeated rows and a whole real cohort."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import overall, rows
from numpy.testing import assert_allclose

import labshift
from labshift.stats import ipcw

R = json.loads((Path(__file__).parents[1] / "reference" / "weighted.json").read_text())[0]
PLACE = np.arange(len(R["y"]))
TABLE = pd.DataFrame(np.array(R["X"])[:, :4], columns=[*"abcd"]).assign(
    y=R["y"], t=R["time"], w=R["weight"], lab=PLACE % 3, cluster=(PLACE + 1) // 2
)
QUIET = {"outcome": "y", "jobs": 1, "quiet": True}
TIMED = {"time": "t", "horizon": 5}


@pytest.mark.parametrize(
    ("options", "theirs"),
    [
        ({"model": "logistic"}, R["svyglm"]["rows"]),
        ({"model": "logistic", "patient": "cluster"}, R["svyglm"]["clusters"]),
        ({"model": "cox", **TIMED}, R["coxph"]["efron"]),
        ({"model": "cox", "site": "lab", **TIMED}, R["stratified"]),
    ],
    ids=["svyglm", "svyglm with clusters", "coxph", "coxph with strata"],
)
def test_fit_has_the_coefficients_and_errors_of_r(options, theirs):
    fitted = labshift.fit(TABLE, markers="a,b,c,d", weights="w", **QUIET, **options)
    ours = fitted.coefficients.dropna(subset="se").sort_values("marker")
    assert_allclose(ours.coefficient, theirs["coef"], atol=1e-5)
    assert_allclose(ours.se, theirs["error"], atol=1e-5)


@pytest.mark.parametrize("timed", [{}, TIMED], ids=["binary", "timed"])
def test_estimates_and_errors_are_those_of_one_patients_repeated_rows(timed, monkeypatch):
    # With weights, censoring is more readily modelled. Neither run may model it here.
    monkeypatch.setattr(ipcw, "SAMPLED_LEVEL", 0)
    table = TABLE.assign(cluster=PLACE, w=TABLE.w.round().clip(1))
    table = table.assign(risk=1 / (1 + np.exp(TABLE.b - TABLE.a)))
    if timed:
        table = table.assign(t=table.t.where(table.y == 1, 3 + PLACE % 7))
    options = {"risk": "risk", "threshold": 0.3, **QUIET, **timed}
    weighted, scaled = (
        labshift.validate(table.assign(w=table.w * scale), weights="w", **options).sites
        for scale in (1, 1000)
    )
    copies = table.loc[table.index.repeat(table.w)]
    repeated = labshift.validate(copies, patient="cluster", **options).sites
    assert_allclose(weighted[["estimate", "se"]], scaled[["estimate", "se"]], rtol=1e-6)
    same = weighted.metric != "hazard_slope"  # Efron's ties count rows.
    assert_allclose(weighted.estimate[same], repeated.estimate[same], atol=1e-6)
    errors = [rows(each, metric="auc").se.item() for each in (weighted, repeated)]
    assert errors[0] == pytest.approx(errors[1], rel=0.1)


def test_the_wilms_sample_gives_its_cohorts_risk(shared_data, tmp_path):
    sample, cohort = (
        pd.read_csv(shared_data / "designs" / f"wilms_casecohort{part}.csv").drop(
            columns="subcohort"
        )
        for part in ("", "_full")
    )
    options = {"outcome": "outcome", "time": "time", "horizon": 1096, "site": "site", "quiet": True}
    kaplan_meier = 0.1416  # Of the whole cohort, from R's survfit.
    fitted = labshift.fit(sample, weights="weight", jobs=1, **options)
    assert fitted.predict(cohort).risk.mean() == pytest.approx(kaplan_meier, abs=0.01)
    # A model that ignored the weights must be found out.
    labshift.fit(sample, exclude="weight", jobs=1, out=tmp_path / "naive", **options)
    naive = str(tmp_path / "naive" / "model.json")
    tested = labshift.validate(sample, weights="weight", models=naive, jobs=1, **options)
    assert overall(tested, "oe_ratio").estimate == pytest.approx(0.1416 / 0.45, abs=0.05)


def test_the_verdict_tells_a_sites_risks_as_its_populations():
    rng = np.random.default_rng(0)
    risk = rng.uniform(0.05, 0.35, 6000)
    lab = np.resize([*"PQR"], len(risk))
    cohort = pd.DataFrame(
        {"risk": risk, "lab": lab, "y": rng.random(6000) < risk / (1 + (lab == "R"))}
    )
    sample = cohort[cohort.y | (cohort.index % 4 == 0)].eval("w = 4 - 3 * y")
    result = labshift.validate(sample, **QUIET, site="lab", risk="risk", weights="w")
    (miss,) = (claim for claim in result.claims if claim.code == "risks_high")
    there = sample[sample.lab == "R"]
    assert miss["observed"] == pytest.approx(np.average(there.y, weights=there.w))
    assert miss["predicted"] == pytest.approx(np.average(there.risk, weights=there.w))


def test_a_number_is_described_as_its_population_has_it():
    options = {"outcome": "a", "continuous": True, "markers": "b,c", "weights": "w"}
    sites = labshift.check(TABLE, **QUIET | options, site="lab").sites.set_index("site")
    first = TABLE[TABLE.lab == 0]
    assert sites["mean"]["0"] == pytest.approx(np.average(first.a, weights=first.w))
