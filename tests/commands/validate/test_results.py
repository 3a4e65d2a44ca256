"""What `validate` reports, and whether it is right."""

import json

import numpy as np
import pandas as pd
import pytest
from made_up import answer, claimed, finding, labs, overall, rows, validated
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.metrics import roc_auc_score

from labshift import InputError
from labshift.metrics.catalogue import RISK_METRICS

COLUMNS = {
    "summary": "model scheme metric estimate lower upper pi_lower pi_upper tau2 sites",
    "sites": "model scheme site n events metric estimate se lower upper",
    "predictions": "row site outcome model scheme risk",
}


@pytest.fixture(scope="module")
def shifted():
    models = {"logistic": "logistic", "guess": DummyClassifier()}
    return validated(labs(sites=5, size=120, effect=1.5, shift=1.2), models=models, bootstrap=10)


def test_given_risks_match_r_through_the_command(cli, reference, tmp_path):
    options = ("--outcome", "outcome", "--site", "site", "--risk", "risk", "--out", "run")
    status, _, _ = cli("validate", reference / "risks.csv", *options)
    assert status == 0
    for name, ours, keys in (
        ("sites", "sites", ["site", "metric"]),
        ("pooled", "classical", "metric"),
    ):
        expected = pd.read_csv(reference / f"risks_{name}.csv").set_index(keys)
        found = pd.read_csv(tmp_path / "run" / f"{ours}.csv")
        assert set(zip(found.model, found.scheme, strict=True)) == {("risk", "external")}
        found = found.set_index(keys).loc[expected.index, expected.columns]
        np.testing.assert_allclose(found.where(expected.notna()), expected, atol=1e-4)
    assert json.loads((tmp_path / "run" / "run.json").read_text())["settings"]["risk"] == "risk"


def test_tables_have_their_public_columns_schemes_and_metrics(shifted):
    for name, columns in COLUMNS.items():
        assert list(shifted.tables[name].columns[: len(columns.split())]) == columns.split()
    schemes = ["apparent", "internal", "internal_within", "bootstrap", "external"]
    assert list(shifted.summary.scheme.unique()) == schemes
    assert len(shifted.summary) == 2 * len(schemes) * len(RISK_METRICS)
    assert len(shifted.sites) == 2 * 3 * 5 * len(RISK_METRICS)


def test_the_summary_follows_from_the_predictions(shifted):
    own = rows(shifted.predictions, model="logistic")
    for scheme in ("apparent", "internal"):
        area = roc_auc_score(*rows(own, scheme=scheme)[["outcome", "risk"]].to_numpy().T)
        assert overall(shifted, "auc", scheme, model="logistic").estimate == pytest.approx(area)
    for scheme, source in ("internal_within", "internal"), ("external", "external"):
        areas = [
            roc_auc_score(s.outcome, s.risk) for _, s in rows(own, scheme=source).groupby("site")
        ]
        mean = overall(shifted, "auc", scheme, model="logistic").site_mean
        assert mean == pytest.approx(np.mean(areas))


def test_a_lab_shift_costs_calibration_that_an_offset_repairs(shifted):
    loss = rows(shifted.losses, model="logistic", metric="log_loss").set_index("part").estimate
    assert loss[["mixing", "offset", "rest"]].sum() == pytest.approx(loss.external - loss.internal)
    assert loss.offset > 0.05 > loss.rest
    gain = claimed(shifted, "refit")["gain"]
    assert (gain["before"], gain["after"]) == (loss.external, loss.after_offset)
    assert shifted.markers.tau2.min() > 0.1
    assert shifted.selection.marker[0] == "x1"


def test_mixing_sites_of_different_prevalence_is_told_apart():
    table = labs(sites=4, size=100, effect=0)
    high = table.lab.isin(["lab1", "lab2"])
    table["y"] = (np.random.default_rng(1).random(400) < np.where(high, 0.85, 0.15)).astype(int)
    result = validated(table.assign(x2=table.x2 + 3 * high))
    assert rows(result.losses, metric="auc", part="mixing").estimate.item() > 0.2
    assert answer(result) == "not_shown"
    assert any(claim.facts.get("mixing") for claim in result.claims)
    assert result.markers.marker[0] == "x2"


def test_a_difference_is_claimed_only_when_the_interval_shows_it(shifted):
    assert rows(shifted.contrasts, scheme="external", metric="auc").upper.item() < 0
    assert claimed(shifted, "worse", model="guess", metric="auc")
    twins = validated(labs(), models={"a": "logistic", "b": "logistic"})
    assert claimed(twins, "alike", model="b", reference="a")


@pytest.mark.parametrize(("clinical", "adds"), [("x2", True), ("x1", False)])
def test_added_value_over_clinical_covariates(clinical, adds):
    result = validated(labs(sites=5, size=60, seed=1), clinical=clinical)
    assert set(result.contrasts.reference) == {"logistic_clinical_only"}
    assert claimed(result, "markers_matter" if adds else "no_added_value")
    assert bool(claimed(result, "better", metric="auc")) == adds


def test_a_target_threshold_is_reached_on_new_patients_even_by_a_model_that_overfits():
    table = labs(sites=4, size=150, effect=1.5)
    noise = np.random.default_rng(1).normal(size=(600, 100))
    table = table.join(pd.DataFrame(noise).add_prefix("n"))
    result = validated(table, threshold="sensitivity=0.9", folds=2)
    assert overall(result, "sensitivity").estimate > 0.87
    assert overall(result, "sensitivity", "apparent").estimate > 0.95


def test_prevalence_restates_predictive_values_and_net_benefit():
    result = validated(labs(size=80), prevalence="5%", threshold=0.3)
    for table in (result.summary, rows(result.sites, site="lab2")):
        own = table.pivot(index="scheme", columns="metric", values="estimate")
        true, false = 0.05 * own.sensitivity, 0.95 * (1 - own.specificity)
        np.testing.assert_allclose(own.ppv, true / (true + false))
    called = rows(result.predictions, scheme="external").eval("risk > 0.3")
    outcome = rows(result.predictions, scheme="external").outcome
    expected = 0.05 * called[outcome == 1].mean() - 0.95 * called[outcome == 0].mean() * 3 / 7
    assert rows(result.decision_curves, threshold=0.3).net_benefit.item() == pytest.approx(expected)


def test_bootstrap_optimism_brings_noise_back_toward_a_half():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 15))).add_prefix("n")
    result = validated(noise.assign(y=[0, 1] * 100), site=None, bootstrap=40)
    apparent, corrected = (overall(result, "auc", scheme) for scheme in ("apparent", "bootstrap"))
    assert corrected.estimate == pytest.approx(apparent.estimate - corrected.optimism)
    assert corrected.optimism > 0.05
    assert corrected.lower < 0.56


def test_a_separate_cohort_is_scored_by_the_model_of_all_rows():
    table = labs(sites=4)
    own, new = table[:80], table[80:].replace({"lab": {"lab3": "lab1"}})
    result = validated(own, external=new[new.columns[::-1]])
    apparent, external = (rows(result.predictions, scheme=s) for s in ("apparent", "external"))
    markers = np.column_stack([np.ones(160), table[["x1", "x2", "x3"]]])
    logits = np.log(apparent.risk / (1 - apparent.risk))
    coefficients = np.linalg.lstsq(markers[:80], logits)[0]
    np.testing.assert_allclose(external.risk, expit(markers[80:] @ coefficients), atol=1e-8)
    assert list(external.row) == list(range(1, 81))
    assert list(external.site.unique()) == ["lab1 (external)", "lab4"]
    assert finding(result, "two_sites")


def test_lost_discrimination_in_a_separate_cohort_is_not_put_down_to_chance():
    result = validated(labs(1, 200, effect=2), external=labs(1, 200, effect=0.5, seed=1))
    assert rows(result.losses, metric="auc", part="rest").lower.item() > 0.1
    assert claimed(result, "auc_falls")["by"] > 0.1


def test_a_separate_cohort_must_hold_other_patients():
    table = labs().assign(id=np.arange(120) % 100)
    with pytest.raises(InputError, match="20 patient IDs"):
        validated(table[:80], external=table[80:], patient="id")
    with pytest.raises(InputError, match="same table"):
        validated(table, external=table)


def test_the_seed_fixes_the_result_whatever_the_jobs():
    one, two, other = (
        validated(labs(), models="lasso", folds=3, seed=seed, jobs=jobs).predictions
        for seed, jobs in ((1, 1), (1, 2), (2, 1))
    )
    assert one.equals(two)
    assert not one.equals(other)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "--folds"),
        ({"bootstrap": True}, "--bootstrap"),
        ({"threshold": 50}, "--threshold"),
        ({"threshold": "auc>=0.8"}, "--threshold"),
        ({"prevalence": 0}, "--prevalence"),
        ({"models": "laso"}, "lasso"),
        ({"risk": "p", "folds": 4, "bootstrap": 50}, "--folds and --bootstrap"),
        ({"risk": "p", "site": None, "threshold": "sensitivity>=0.9"}, "fixed threshold"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        validated(labs().assign(p=0.4), **options)


def test_heart_shows_the_fall_and_its_repair(shared_data):
    result = validated(shared_data / "heart.csv", outcome="disease", site="site", models="lasso")
    assert overall(result, "auc", "internal").estimate == pytest.approx(0.89, abs=0.015)
    assert 0.74 < overall(result, "auc").site_mean < 0.81
    loss = rows(result.losses, metric="log_loss").set_index("part").site_mean
    assert (loss.external, loss.after_offset) == pytest.approx((0.525, 0.416), abs=0.02)
