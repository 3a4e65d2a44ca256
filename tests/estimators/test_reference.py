"""The solvers against values from R's glmnet and neuralnet."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit

from labshift.estimators.lasso import ElasticNet
from labshift.estimators.network import Network


def cases(name):
    found = json.loads((Path(__file__).parents[1] / "reference" / name).read_text())
    return pytest.mark.parametrize("case", found, ids=[case["name"] for case in found])


@cases("glmnet.json")
@pytest.mark.parametrize("rule", ["min", "1se"])
def test_cross_validated_path_matches_glmnet(case, rule):
    X = np.array(case["X"])
    fit = ElasticNet(
        cv=PredefinedSplit(case["fold"]),
        rule=rule,
        lambdas=case["lambda"],
        l1_ratio=case["alpha"],
        penalty_factor=case["penalty_factor"],
        tol=1e-13,
    ).fit(X, case["y"])

    def standardised(intercept, coef):
        return np.r_[intercept + X.mean(axis=0) @ coef, coef * X.std(axis=0)]

    assert fit.converged_
    assert fit.lambda_ == case[f"lambda_{rule}"]
    assert_allclose(fit.cv_deviance_, case["cv_deviance"], rtol=0, atol=1e-4)
    assert_allclose(fit.cv_se_, case["cv_se"], rtol=0, atol=1e-4)
    for ours, theirs in [
        ((fit.intercept_[0], fit.coef_[0]), case[f"coef_{rule}"]),
        ((fit.intercept_path_[19], fit.coef_path_[19]), case["coef_20th"]),
    ]:
        expected = standardised(theirs[0], np.array(theirs[1:]))
        assert_allclose(standardised(*ours), expected, rtol=0, atol=1e-4)


@cases("glmnet.json")
def test_default_settings_give_the_grid_and_choice_of_glmnet(case):
    options = {"l1_ratio": case["alpha"], "penalty_factor": case["penalty_factor"]}
    fit = ElasticNet(cv=PredefinedSplit(case["fold"]), **options).fit(case["X"], case["y"])
    count = len(case["lambda"])
    # R made these grids at its default threshold. That ends one of them at 72 values, where
    # glmnet at a tight threshold goes on to 75.
    assert len(fit.lambdas_) == (75 if case["name"] == "rare_correlated_unscaled" else count)
    assert_allclose(fit.lambdas_[:count], case["lambda"], rtol=1e-5)
    assert fit.lambda_ == pytest.approx(case["lambda_min"], rel=1e-5)
    assert_allclose(fit.cv_deviance_[:count], case["cv_deviance"], rtol=0, atol=5e-3)


@cases("neuralnet.json")
def test_network_takes_the_steps_of_neuralnet(case):
    fit = Network.neuralnet(
        hidden=case["hidden"],
        output="linear" if case["linear_output"] else "logistic",
        loss={"sse": "squared", "ce": "cross_entropy"}[case["loss"]],
        start=case["start"],
    ).fit(case["X"], case["y"])
    layers = zip(fit.intercepts_, fit.coefs_, strict=True)
    weights = np.concatenate([np.column_stack([b, w.T]).ravel() for b, w in layers])
    assert fit.converged_
    assert fit.n_steps_ == case["steps"]
    assert_allclose(weights, case["weights"], rtol=0, atol=1e-6)
    assert_allclose(fit.predict_proba(case["X"])[:, 1], np.clip(case["output"], 0, 1), atol=1e-6)
