"""The batched route gives the fits that the estimators give one by one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import KFold

from labshift.estimators.batch import fit_linear_batch, has_linear_batch
from labshift.estimators.lasso import ElasticNet, Lasso, Ridge
from labshift.estimators.network import Network

MODELS = [
    Lasso(),
    Lasso(stratify=False, rule="1se"),
    ElasticNet(cv=20),
    Ridge(cv=3, lambdas=[1, 0.1]),
    Network.neuralnet(),
    Network.neuralnet(standardise=True, decay=0.1, output="logistic"),
    Network(hidden=[1]),
]


def batch(sets, p, mu=0.6):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, (sets, 45))
    X = rng.normal(1, 1, size=(sets, 45, p))
    X[:, :, 0] += mu * (2 * y - 1)
    return X, y, rng.integers(0, 2**64, sets, dtype=np.uint64)


@pytest.mark.parametrize("p", [6, 70])
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_batch_equals_single_fits_whatever_its_neighbours(model, p):
    X, y, seeds = batch(5, p)
    new = np.random.default_rng(1).normal(1, 1, size=(300, p))
    assert has_linear_batch(model)
    rules = fit_linear_batch(model, X, y, seeds)
    for r, seed in enumerate(seeds):
        fit = clone(model).set_params(random_state=int(seed)).fit(X[r], y[r])
        score = new @ rules.weights[r] + rules.intercepts[r]
        assert_array_equal(score > 0, fit.predict(new))
        assert rules.converged[r] == fit.converged_
        if isinstance(fit, Lasso):
            assert_allclose(score, fit.decision_function(new), rtol=0, atol=1e-12)
        alone = fit_linear_batch(model, X[[r]], y[[r]], seeds[[r]])
        for whole, part in zip(rules, alone, strict=True):
            assert_array_equal(whole[r], part[0])


def test_network_that_always_gives_one_class():
    X, y, seeds = batch(2, 3, mu=0)
    y[0], y[1] = np.arange(45) < 5, np.arange(45) >= 5
    rules = fit_linear_batch(Network.neuralnet(decay=100), X, y, seeds)
    assert not rules.weights.any()
    assert_array_equal(rules.intercepts, [-1, 1])


@pytest.mark.parametrize("model", [Lasso(), Network.neuralnet()], ids=str)
def test_one_class_data_set_has_no_rule(model):
    X, y, seeds = batch(3, 4)
    y[1] = 0
    rules = fit_linear_batch(model, X, y, seeds)
    assert_array_equal(np.isnan(rules.intercepts), [False, True, False])
    assert_array_equal(rules.converged, [True, False, True])


def test_other_models_have_no_batch():
    class Changed(Lasso):
        pass

    others = [Network(), Network.neuralnet(hidden=[1, 1]), Lasso(cv=KFold(3)), Changed()]
    assert not any(map(has_linear_batch, others))
