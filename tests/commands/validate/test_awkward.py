"""Awkward data, each with its right result."""

import numpy as np
import pandas as pd
import pytest
from made_up import answer, claimed, finding, labs, opens_with, overall, rows, validated
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from labshift import InputError
from labshift.models import Lasso, Network


def test_a_one_class_site_keeps_what_is_defined():
    table = labs(sites=4).query("lab != 'lab4' or y == 0").iloc[:125]
    result = validated(table)
    own = rows(result.sites, scheme="external", site="lab4").set_index("metric")
    undefined = own.loc[["auc", "calibration_slope"]]
    assert undefined.estimate.isna().all()
    assert set(undefined.note) == {"one class only"}
    assert own.estimate[["specificity", "brier", "oe_ratio"]].notna().all()
    assert (overall(result, "auc").sites, overall(result, "specificity").sites) == (3, 4)
    assert "lab4" in finding(result, "one_class_site")


@pytest.mark.parametrize("options", [{}, {"site": None, "exclude": "lab"}])
def test_one_site_gets_internal_validation_and_says_why(options):
    result = validated(labs(sites=1), **options)
    assert set(result.summary.scheme) == {"apparent", "internal", "internal_within"}
    assert answer(result) == "internal_only"
    assert "one site" in finding(result, "one_site")


def test_two_sites_get_a_prediction_interval_and_say_what_it_rests_on():
    result = validated(labs(sites=2, size=80))
    assert rows(result.summary, scheme="external").pi_lower.notna().all()
    assert rows(result.sites, scheme="external").estimate.notna().all()
    assert "say little" in finding(result, "two_sites")
    assert answer(result) == "separates"


def test_sites_of_one_class_each_are_refused():
    table = labs(sites=2)
    with pytest.raises(InputError, match="site"):
        validated(table.assign(y=(table.lab == "lab1").astype(int)))


def test_a_lone_site_with_both_classes_is_flagged_and_its_failed_fit_is_shown():
    result = validated(labs().query("lab == 'lab1' or y == 0"))
    assert "lab1" in finding(result, "one_mixed_site")
    assert "one class" in finding(result, "failed_fits")
    assert set(rows(result.sites, scheme="external", site="lab1").note) == {"the fit failed"}
    assert answer(result) == "auc_unknown"


def test_too_few_cases_are_refused():
    with pytest.raises(InputError, match="only 2 patients"):
        validated(labs(sites=1).assign(y=[1, 1] + [0] * 38))


def test_pure_noise_averages_a_half():
    results = [validated(labs(1, 300, effect=0, seed=seed), models="lasso") for seed in range(10)]
    areas = [overall(result, "auc", "internal").estimate for result in results]
    assert np.mean(areas) == pytest.approx(0.5, abs=0.025)
    assert min(areas) < 0.5


def test_constant_missing_and_unseen_values_in_a_fold_run_with_findings():
    table = labs()
    first = table.lab == "lab1"
    table["only_here"] = table.x2.where(first) * 2
    table["flat_elsewhere"] = (table.x3 + 1).where(first, 1.0)
    table["kind"] = np.where(first & (table.index % 3 == 0), "odd", np.resize(["a", "b", "b"], 120))
    table.loc[119, "kind"] = "rare"
    result = validated(table, models="ridge", bootstrap=10)
    assert result.predictions.risk.notna().all()
    assert not result.fits.failure.any()
    assert "only_here" in finding(result, "missing_at_site")
    assert "flat_elsewhere" in finding(result, "constant_at_site")
    assert "odd" in finding(result, "category_at_one_site")


def test_separation_with_a_duplicated_column_is_finite_and_flagged():
    table = labs(size=24, effect=12)
    result = validated(table.assign(twin=table.x1))
    assert result.predictions.risk.between(0, 1).all()
    assert finding(result, "separation")
    assert overall(result, "auc").lower > 0.85
    assert not np.isinf(result.summary.select_dtypes("number")).any(axis=None)


def test_an_empty_lasso_has_an_auc_of_a_half_and_no_slope():
    result = validated(labs(size=37), models=Lasso(lambdas=[10.0, 5.0]), folds=10)
    for table in (result.summary, result.sites):
        assert rows(table, metric="auc").estimate.to_numpy() == pytest.approx(0.5, abs=1e-9)
        assert rows(table, metric="calibration_slope").estimate.isna().all()
    assert "no marker was selected" in finding(result, "nothing_selected")
    assert answer(result) == "nothing_selected"


@pytest.mark.parametrize("method", ["centre", "combat"])
def test_batch_correction_copes_with_a_site_of_one_sample(method):
    result = validated(labs(sites=4, shift=1).iloc[:121], harmonise=method)
    assert result.predictions.risk.notna().all()
    assert "never its outcomes" in finding(result, "uses_site_markers")


def test_identical_sites_have_no_spread_and_an_interval_of_some_width():
    one = labs(sites=1, size=80)
    table = pd.concat([one.assign(lab=name, p=expit(one.x1)) for name in "abcd"])
    result = validated(table, risk="p")
    summary = result.summary
    assert (result.classical.tau2 == 0).all()
    assert (summary.tau2 < 0.03).all()
    assert (summary.upper - summary.lower > 0.01).all()


def test_a_site_with_zero_variance_does_not_take_all_the_weight():
    table = labs(sites=4, size=80, effect=2)
    table["p"] = expit(table.x1).where(table.lab != "lab4", 0.5)
    result = validated(table, risk="p")
    assert rows(result.sites, site="lab4", metric="auc").se.item() > 0.05
    assert overall(result, "auc").estimate > 0.75
    assert overall(result, "log_loss").estimate < 0.62


def test_fits_that_do_not_converge_are_counted_and_stand():
    result = validated(labs(), models=Network(hidden=2, decay=0.01, max_steps=2))
    assert "9 of the 9 fits" in finding(result, "not_converged")
    assert not result.fits.converged.any()
    assert result.predictions.risk.notna().all()


class Fussy(LogisticRegression):
    def fit(self, X, y):
        if len(y) == 80:
            raise ArithmeticError("no luck")
        return super().fit(X, y)


def test_failed_fits_are_shown_and_the_other_models_stand():
    result = validated(labs(), models={"fussy": Fussy(), "logistic": "logistic"})
    assert "3 of the 9 fits of fussy failed" in finding(result, "failed_fits")
    assert overall(result, "auc", model="fussy").n == 0
    assert overall(result, "auc", model="logistic").estimate > 0.7
    assert claimed(result, answer(result))["model"] == "logistic"


def test_repeated_rows_of_a_patient_widen_the_intervals():
    table = labs(size=60).assign(id=range(180))
    table = table.assign(p=expit(table.x1))
    once = validated(table, risk="p").sites
    thrice = validated(pd.concat([table] * 3), risk="p", patient="id").sites
    np.testing.assert_allclose(thrice.se, once.se, rtol=0.25)


def test_risks_of_the_wrong_outcome_are_flagged_not_flipped():
    table = labs(sites=4, size=60)
    result = validated(table.assign(p=expit(-table.x1)), risk="p")
    assert overall(result, "auc").estimate < 0.3
    assert opens_with(result).code == "reversed_risk"


def test_hostile_names_stay_text(cli, tmp_path):
    hostile = ["<script>alert(1)</script>", "=1+1", "$x_1$", "_[red]\x1b[2J"]
    table = labs(sites=4, size=30, shift=1.5).rename(columns={"x1": hostile[0], "x2": hostile[2]})
    table["lab"] = np.repeat(hostile, 30)
    table.to_csv(tmp_path / "odd.csv", index=False)
    options = ("--outcome", "y", "--site", "lab", "--models", "logistic", "--jobs", 1)
    status, out, err = cli("validate", "odd.csv", *options, "--out", "run")
    report = (tmp_path / "run" / "report.html").read_text("utf-8")
    assert status == 0
    assert "<script" not in report
    assert "&lt;script" in report
    assert "$x_1$ (15/30)</text>" in report
    assert "\x1b" not in out + err
    assert ",=1+1" not in (tmp_path / "run" / "sites.csv").read_text("utf-8")
