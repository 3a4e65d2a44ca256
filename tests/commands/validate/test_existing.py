"""Formulas, saved models, risk columns and raw scores, alone and beside trained models."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import claimed, finding, labs, opens_with, overall, rows
from scipy.special import expit

import labshift
from labshift import InputError
from labshift.predictors.formula import Formula

QUIET = {"quiet": True, "jobs": 1}
BINARY = {"outcome": "y", "site": "lab", **QUIET}
TIMED = {"outcome": "event", "time": "time", "site": "site", **QUIET}
OLD = Formula(name="old", link="logit", intercept=-0.7, terms={"x1": 1.2, "x2": 0.3})
PAGE = (Path(__file__).parents[3] / "docs" / "existing.md").read_text("utf-8")


def from_the_manual(name, folder):
    (folder / name).write_text(PAGE.split(f'title="{name}"')[1].split("```")[0], "utf-8")
    return str(folder / name)


def test_the_rotterdam_formula_gives_the_published_figures_at_gbsg(shared_data, tmp_path):
    path = from_the_manual("rotterdam.toml", tmp_path)
    data = shared_data / "survival" / "rotterdam_gbsg.csv"
    result = labshift.validate(data, models=path, where="site == 'gbsg'", **TIMED)
    found = result.summary.set_index("metric")["estimate"]
    published = {"c_index": 0.6524, "uno_c": 0.6354, "auc": 0.6807, "oe_ratio": 1.0174}
    published |= {"hazard_slope": 1.0562, "brier": 0.2239, "scaled_brier": 0.1043}
    assert found[list(published)].to_dict() == pytest.approx(published, abs=1e-4)
    assert result.net_benefit.estimate[0] == pytest.approx(0.3615002, abs=1e-6)


def test_paired_differences_and_the_cutoff_are_those_of_proc(reference):
    data = reference / "paired_auc.csv"
    result = labshift.validate(data, outcome="y", risk="risk", score="count,level", **QUIET)
    gaps = rows(result.contrasts, metric="auc", reference="risk").set_index("model")
    found = gaps[["estimate", "se", "lower", "upper"]].to_numpy()
    expected = [
        [-0.122105263158, 0.037431913832, -0.195470466140, -0.048740060176],
        [-0.213684210526, 0.043791787266, -0.299514536387, -0.127853884666],
    ]
    assert found == pytest.approx(np.array(expected), abs=1e-10)
    assert rows(result.cutoffs, model="level").cutoff.item() == pytest.approx(66.35)


@pytest.fixture(scope="module")
def table():
    table = labs(size=60).assign(sex=np.resize(["f", "f", "m", "m", "m"], 180))
    table.loc[:3, "x2"] = np.nan
    return table.assign(p=expit(-0.7 + 1.2 * table.x1 + 0.3 * table.x2), count=100 * table.x1)


@pytest.fixture(scope="module")
def saved():
    return labshift.fit(labs(seed=1), model="logistic", **BINARY)


@pytest.fixture(scope="module")
def everything(table, saved):
    models = {"old": OLD, "kept": saved, "new": "logistic"}
    options = {"risk": "p", "score": "count", "threshold": 25, "by": "sex", "exclude": "count"}
    return labshift.validate(table, models=models, folds=2, **options, **BINARY)


def test_every_kind_is_tested_on_the_same_rows_and_compared_with_the_first(
    everything, table, saved
):
    external = rows(everything.predictions, scheme="external").pivot(index="row", columns="model")
    complete = table[4:]
    assert list(external.index) == list(complete.index + 1)
    assert list(external.risk.old) == pytest.approx(list(complete.p), abs=1e-12)
    applied = labshift.predict(saved, complete, extrapolate=True, **QUIET).predictions
    assert list(external.risk.kept) == pytest.approx(list(applied.risk), abs=1e-12)
    gaps = rows(everything.contrasts, metric="auc", reference="old", scheme="external")
    assert list(gaps.model) == ["kept", "new", "p", "count"]
    assert rows(gaps, model="p").estimate.item() == 0
    assert "x2 in 4" in finding(everything, "incomplete_rows")
    assert "p" not in set(everything.selection.marker)


def test_a_score_has_a_cutoff_in_its_units_and_no_calibration(everything, table):
    at_sites = rows(everything.sites, model="count")
    assert not {"brier", "log_loss", "calibration_slope", "oe_ratio"} & set(at_sites.metric)
    found = (table[4:].query("y == 1")["count"] > 25).groupby(table.lab).mean()
    assert list(rows(at_sites, metric="sensitivity").estimate) == pytest.approx(list(found))
    assert set(rows(everything.predictions, model="old").threshold) == {0.5}


def test_a_subgroup_has_the_figures_of_its_rows_alone(everything, table):
    alone = labshift.validate(table, risk="p", where="sex == 'f'", **BINARY).summary
    found = rows(everything.subgroups, model="old", group="f")
    columns = ["estimate", "lower", "upper"]
    assert found[columns].to_numpy() == pytest.approx(alone[columns].to_numpy())
    assert claimed(everything, "subgroups_alike")


def test_the_report_of_them_all_is_written(everything, tmp_path):
    page = (everything.save(tmp_path) / "report.html").read_text("utf-8")
    assert all(title in page for title in ("Subgroups", "What refitting would gain"))


def test_losing_a_whole_site_opens_the_verdict(table):
    result = labshift.validate(
        table.assign(x2=table.x2.where(table.lab != "lab2")), models=OLD, **BINARY
    )
    assert "every row of lab2" in str(opens_with(result))
    assert json.dumps(result.record)


def test_subgroups_are_compared_within_sites():
    """The model is as right for both sexes, but men are mostly where its risks are too low."""
    rng, site = np.random.default_rng(0), np.arange(6000) % 2
    x, male = rng.normal(size=6000), rng.random(6000) < 0.1 + 0.8 * site
    y = rng.random(6000) < expit(x + 2 * site - 1)
    table = pd.DataFrame({"y": y, "lab": site, "male": male, "p": expit(x), "x": x})
    fair = labshift.validate(table, risk="p", by="male", **BINARY).subgroup_differences
    gap = rows(fair, metric="calibration_intercept").iloc[0]
    assert -0.6 < gap.lower < 0 < gap.upper < 0.6
    noisy = table.assign(x=x + 3 * male * rng.normal(size=6000))
    result = labshift.validate(noisy, score="x", by="male", **BINARY)
    assert claimed(result, "subgroups_differ")


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(
    ("needed", "shift", "weights"),
    [("intercept", 1, (1.0, 0.0)), ("slope", 0, (2.5, 0.0)), ("coefficients", 0, (0.6, 0.6))],
)
def test_refitting_finds_what_is_wrong_with_a_formula(timed, needed, shift, weights):
    rng = np.random.default_rng(1)
    (a, b), end = rng.normal(size=(2, 900)), rng.uniform(0, 4, 900)
    event = rng.exponential(np.exp(-a) / -np.log(0.6))
    table = pd.DataFrame({"a": a, "b": b, "site": np.arange(900) % 2, "time": event.clip(0, end)})
    table["event"] = event < end if timed else rng.random(900) < expit(a)
    top = {"link": "logit", "intercept": 0}
    if timed:
        top = {"link": "cox", "horizon": 1, "baseline_survival": 0.6}
    formula = Formula(name="f", centre=shift, terms=dict(zip("ab", weights, strict=True)), **top)
    result = labshift.validate(table, models=formula, **TIMED | {"time": "time" if timed else None})
    assert claimed(result, "refit_gains")["gain"]["refit"] == needed
    assert (rows(result.refitting, refit=needed, metric="log_loss").estimate < -0.02).sum() == 2


def test_a_refit_is_never_scored_on_its_own_rows():
    """On noise, 25 coefficients would seem to help if it were."""
    rng = np.random.default_rng(2)
    table = pd.DataFrame(rng.normal(size=(160, 25))).add_prefix("x")
    formula = Formula(name="f", link="logit", intercept=0, terms=dict.fromkeys(table, 0.001))
    table = table.assign(y=rng.random(160) < 0.5, lab=np.arange(160) % 2)
    gains = labshift.validate(table, models=formula, **BINARY).refitting
    assert (rows(gains, refit="coefficients", metric="log_loss").estimate > 0).sum() == 2


def test_with_one_site_a_formula_meets_the_cross_validated_risks(table):
    options = {"models": ["logistic", OLD], "markers": "x1,x3", "folds": 2}
    result = labshift.validate(table, outcome="y", **options, **QUIET)
    gap = rows(result.contrasts, metric="auc", scheme="internal").estimate.item()
    areas = overall(result, "auc", model="old"), overall(result, "auc", "internal")
    assert gap == pytest.approx(areas[0].estimate - areas[1].estimate)
    assert claimed(result, "comparisons")


def test_with_a_separate_cohort_only_it_needs_the_score():
    home, away = labs(sites=1), labs(sites=1, seed=3).assign(tmb=np.arange(40.0) % 7)
    options = {"models": "logistic", "score": "tmb", "by": "x2 > 0", "folds": 2}
    result = labshift.validate(home, external=away, **options, **BINARY)
    assert list(rows(result.predictions, model="tmb").risk) == list(away.tmb)
    assert rows(result.subgroups, model="tmb", metric="auc").n.sum() == 40
    assert claimed(result, "comparisons")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": "count"}, "--score"),
        ({"risk": "p", "score": "p"}, "twice"),
        ({"score": "y"}, "both the outcome"),
        ({"score": "count", "cutoff": "cont=3"}, "Did you mean 'count'"),
        ({"risk": "p", "cutoff": 3}, "--cutoff cannot apply"),
        ({"risk": "p", "by": "x1"}, "too many for subgroups"),
        ({"risk": "p", "by": "sexx"}, "Did you mean 'sex'"),
        ({"models": OLD, "bootstrap": 20}, "nothing is trained"),
        ({"models": "absent.toml"}, "cannot be read"),
        ({"models": OLD.model_copy(update={"link": "cox", "horizon": 2})}, "--time"),
    ],
)
def test_faults_are_named(table, options, message):
    with pytest.raises(InputError, match=message):
        labshift.validate(table, **options, **BINARY)


def test_a_saved_model_is_not_tested_against_the_reverse_of_its_outcome(table, saved):
    with pytest.raises(InputError, match="--positive 1"):
        labshift.validate(table, models=saved.model, positive=0, **BINARY)


@pytest.mark.parametrize("timed", [False, True])
def test_a_recalibrated_formula_is_calibrated_on_its_samples(timed, tmp_path):
    table = labshift.example("survival")
    options = {"outcome": "relapse", "time": "years" if timed else None, **QUIET}
    top = {"link": "logit", "intercept": 0}
    if timed:
        top = {"link": "cox", "horizon": 5, "baseline_survival": 0.9}
    formula = Formula(name="f", centre=12, terms={"marker_01": 1.0, "age": 0.03}, **top)
    folder = labshift.recalibrate(formula, table, slope=True, **options).save(tmp_path)
    files = {name: folder / name for name in ("model.json", "formula.toml")}
    found = labshift.validate(table, models=files, **options).summary
    assert list(rows(found, metric="calibration_slope").estimate) == pytest.approx([1, 1], abs=0.02)
    assert list(rows(found, metric="oe_ratio").estimate) == pytest.approx([1, 1], abs=0.05)
