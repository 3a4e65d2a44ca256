"""The network's gradients, tuning and stored weights."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from labshift.core.errors import InputError
from labshift.estimators.network import Network


def cohort(n, p, logit=lambda X: 2 * X[:, 0], seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    y = (logit(X) + rng.logistic(size=n) > 0).astype(int)
    y[:2] = 0, 1
    return X, y


def flat(fit):
    layers = zip(fit.intercepts_, fit.coefs_, strict=True)
    return np.concatenate([np.column_stack([b, w.T]).ravel() for b, w in layers])


def error_gradient(fit, X, y):
    """By finite differences of the documented error."""

    def error(weights):
        signal, squares = X, 0.0
        for below, size in pairwise((X.shape[1], *fit.hidden_, 1)):
            layer, weights = np.split(weights, [(below + 1) * size])
            layer = layer.reshape(size, -1)
            score = signal @ layer[:, 1:].T + layer[:, 0]
            signal, squares = expit(score), squares + (layer[:, 1:] ** 2).sum()
        if fit.loss == "cross_entropy":
            return np.logaddexp(0, score[:, 0] * (1 - 2 * y)).sum() + fit.decay_ * squares / 2
        output = (signal if fit.output == "logistic" else score)[:, 0]
        return (((output - y) ** 2).sum() + fit.decay_ * squares) / 2

    return approx_fprime(flat(fit), error, 1e-7)


@given(
    hidden=st.lists(st.integers(1, 5), min_size=1, max_size=3),
    form=st.sampled_from(
        [("linear", "squared"), ("logistic", "squared"), ("logistic", "cross_entropy")]
    ),
    solver=st.sampled_from(["rprop", "lbfgs"]),
    size=st.sampled_from([(30, 3), (301, 6), (20, 40)]),
)
def test_training_ends_at_a_stationary_point(hidden, form, solver, size):
    X, y = cohort(*size)
    X = X * 1.5 + 0.3
    tol = 0.01 if solver == "rprop" else 1e-10
    fit = Network(hidden, 0.1, *form, False, solver, tol, random_state=0).fit(X, y)
    assert fit.converged_
    assert np.abs(error_gradient(fit, X, y)).max() < (0.0101 if solver == "rprop" else 0.05)


@pytest.mark.parametrize(
    "logit", [lambda X: 4 * X[:, 0] * X[:, 1], lambda X: 2 * X[:, 0]], ids=["xor", "linear"]
)
def test_default_network_comes_near_the_true_model(logit):
    fit = Network(random_state=0).fit(*cohort(600, 5, logit))
    X, y = cohort(4000, 5, logit, seed=1)
    risk = fit.predict_proba(X)[:, 1]
    assert fit.converged_
    assert roc_auc_score(y, risk) > roc_auc_score(y, logit(X)) - 0.03
    assert np.abs(risk - expit(logit(X))).mean() < 0.1


def test_default_network_learns_nothing_from_grouped_noise():
    X, y = (part.repeat(4, axis=0) for part in cohort(50, 30, lambda X: 0))
    grouped = Network(random_state=0).fit(X, y, groups=np.arange(50).repeat(4))
    assert grouped.decay_ > 10 * Network(random_state=0).fit(X, y).decay_


@pytest.mark.parametrize("p", [5, 300])
def test_column_order_and_units_do_not_matter(p):
    X, y = cohort(120, p, lambda X: X[:, :5].sum(axis=1))
    rng = np.random.default_rng(1)
    other = ((X + 100) * 10.0 ** rng.integers(-6, 6, p))[:, rng.permutation(p)]
    first, second = Network(random_state=0).fit(X, y), Network(random_state=0).fit(other, y)
    assert_allclose(first.predict_proba(X), second.predict_proba(other), atol=0.01)


@pytest.mark.parametrize("model", [Network(), Network.neuralnet(hidden=[3, 2], standardise=True)])
def test_stored_weights_apply_to_the_raw_columns(model):
    X, y = cohort(100, 4)
    X = X * [1, 100, 0.01, 0] + 7
    fit = model.set_params(random_state=0).fit(X, y)
    signal = X
    for coef, intercept in zip(fit.coefs_, fit.intercepts_, strict=True):
        score = signal @ coef + intercept
        signal = expit(score)
    risk = signal[:, 0] if fit.output == "logistic" else score[:, 0].clip(0, 1)
    assert_allclose(fit.predict_proba(X)[:, 1], risk, atol=1e-12)
    assert (fit.predict(X) == (risk > 0.5)).all()
    assert fit.score(X, y) > 0.7


@pytest.mark.parametrize("X", [np.full((12, 3), 0.1), np.eye(12)], ids=["constant", "sparse"])
def test_lopsided_data_gives_finite_risks(X):
    y = np.arange(12) == 3
    risk = Network(random_state=0).fit(X, y).predict_proba(X)[:, 1]
    assert risk.mean() == pytest.approx(1 / 12, abs=0.01)


@pytest.mark.parametrize("solver", ["rprop", "lbfgs"])
def test_giving_up_is_reported(solver):
    fit = Network(2, 0.01, solver=solver, max_steps=3, random_state=0).fit(*cohort(100, 4))
    assert (fit.converged_, fit.n_steps_) == (False, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": [3, 0]}, "hidden takes numbers from 1"),
        ({"hidden": 2.5}, "whole numbers"),
        ({"hidden": []}, "hidden takes numbers"),
        ({"decay": -1}, "decay takes numbers"),
        ({"solver": "rprop+"}, "Did you mean 'rprop'"),
        ({"output": "linear"}, "Cross-entropy needs"),
        ({"start": [0.0]}, "start needs"),
        ({"start": [0.0], "solver": "rprop", "hidden": 1}, "this network has 6"),
        ({"max_steps": 0}, "max_steps takes numbers"),
        ({"standardise": "no"}, "true or false"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        Network(**options).fit(*cohort(30, 3))
