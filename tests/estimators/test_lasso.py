"""Penalised fits against their optimality conditions, on ordinary and awkward data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, PredefinedSplit

from labshift.core.errors import InputError
from labshift.estimators.kernels import rotated
from labshift.estimators.lasso import ElasticNet, Lasso, Ridge
from labshift.estimators.path import DEFAULT_TOL, NARROW_COLUMNS, Penalty, fit_path

# One width for each of the two solvers.
widths = pytest.mark.parametrize("p", [7, NARROW_COLUMNS + 20])


def lasso_path(X, y, lambdas=None, tol=DEFAULT_TOL):
    return fit_path(X, y, lambdas, Penalty(1, np.ones(X.shape[1]), np.zeros(X.shape[1])), tol)


def cohort(n, p, seed=0, shared=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + shared * rng.normal(size=(n, 1))
    y = (X[:, :3].sum(axis=1) + rng.logistic(size=n) > 0.5).astype(int)
    y[:2] = 0, 1
    return X * rng.uniform(0.1, 10, p) + rng.normal(size=p), y


def objectives(fit, X, y):
    score = X @ fit.coef_path_.T + fit.intercept_path_
    loss = (np.logaddexp(0, score) - y[:, None] * score).mean(axis=0)
    return loss + fit.lambdas_ * (np.abs(fit.coef_path_) @ X.std(axis=0))


@given(
    seed=st.integers(0, 10_000),
    n=st.integers(20, 150),
    p=st.sampled_from([1, 4, 9, 17, 60, 130]),
    l1_ratio=st.sampled_from([0.0, 0.3, 1.0]),
)
def test_fits_meet_the_optimality_conditions(seed, n, p, l1_ratio):
    X, y = cohort(n, p, seed)
    factor, ridge = np.random.default_rng(seed).uniform(0.2, 2, (2, p))
    ridge *= 0.01
    options = {"penalty_factor": factor, "ridge": ridge, "lambdas": [0.01, 0.2, 0.05]}
    fit = ElasticNet(cv=3, l1_ratio=l1_ratio, tol=1e-13, random_state=0, **options).fit(X, y)
    sd = X.std(axis=0)
    for lam, coef, intercept in zip(fit.lambdas_, fit.coef_path_, fit.intercept_path_, strict=True):
        residual = y - expit(X @ coef + intercept)
        strength = lam * factor / factor.mean()
        pull = (residual @ X / n - ridge * coef) / sd - strength * (1 - l1_ratio) * coef * sd
        slack = np.where(coef == 0, np.clip(pull / strength, -l1_ratio, l1_ratio), 0)
        assert abs(residual.mean()) < 1e-6
        assert_allclose(pull, strength * (l1_ratio * np.sign(coef) + slack), atol=1e-5)


@widths
def test_default_tolerance_is_close_to_the_exact_fit(p):
    X, y = cohort(400, p, shared=2)
    quick = Lasso(random_state=0).fit(X, y)
    exact = Lasso(random_state=0, lambdas=quick.lambdas_, tol=1e-13).fit(X, y)
    assert quick.converged_
    assert (objectives(quick, X, y) / objectives(exact, X, y)).max() < 1 + 1e-5
    assert_allclose(quick.cv_deviance_[:50], exact.cv_deviance_[:50], atol=1e-3)
    assert not quick.coef_path_[0].any()
    assert quick.coef_path_[1].any()


@widths
def test_held_out_deviance_is_that_of_separate_fits(p):
    X, y = cohort(150, p)
    fold = np.arange(150) % 21  # More folds than a vector has lanes.
    X[fold != 4, 3] = 1.0  # Constant in one fold.
    X[7, 0] = 1e9  # An outlier that one fold leaves out.
    fit = Lasso(cv=PredefinedSplit(fold), lambdas=[0.1, 0.06, 0.03]).fit(X, y)
    expected = np.zeros(3)
    for k in range(21):
        path = lasso_path(X[fold != k], y[fold != k], fit.lambdas_, tol=1e-13)
        risk = np.clip(expit(X[fold == k] @ path.coefs.T + path.intercepts), 1e-5, 1 - 1e-5)
        expected -= 2 * np.log(np.where(y[fold == k, None], risk, 1 - risk)).sum(axis=0) / 150
    assert_allclose(fit.cv_deviance_, expected, atol=1e-3)


def test_ridge_matches_scikit_learn():
    X, y = cohort(120, 8)
    fit = Ridge(random_state=0, tol=1e-12).fit(X, y)
    peer = LogisticRegression(C=1 / (120 * fit.lambda_), tol=1e-12, solver="newton-cholesky")
    peer.fit(X / X.std(axis=0), y)
    assert_allclose(fit.coef_ * X.std(axis=0), peer.coef_, atol=1e-5)


def test_ridge_path_is_not_cut_short_by_a_weak_signal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 1))
    y = 0.2 * X[:, 0] + rng.logistic(size=5000) > 0
    assert Ridge(random_state=0).fit(X, y).coef_[0, 0] == pytest.approx(0.2, abs=0.07)


@widths
def test_column_order_and_units_do_not_matter(p):
    X, y = cohort(200, p)
    rng = np.random.default_rng(1)
    other = ((X + 1e4) * 10.0 ** rng.integers(-9, 9, p))[:, rng.permutation(p)]
    first, second = Lasso(random_state=0).fit(X, y), Lasso(random_state=0).fit(other, y)
    assert first.lambda_ == pytest.approx(second.lambda_, rel=1e-5)
    assert_allclose(first.predict_proba(X), second.predict_proba(other), atol=1e-4)


AWKWARD = {
    "constant": lambda X, y: (np.full_like(X, 0.1), y),
    "duplicated": lambda X, y: (X[:, [0] * X.shape[1]], y),
    "separated": lambda X, y: (np.column_stack([y, y, X[:, 2:]]), y),
    "one case": lambda X, y: (X, np.arange(len(y)) == 3),
    "two rows": lambda X, y: (X[:2], y[:2]),
    "sparse": lambda X, y: (np.eye(*X.shape), y),
    "fill value": lambda X, y: (np.where(np.eye(*X.shape), 9.97e36, X), y),
}


@widths
@pytest.mark.parametrize("model", [Lasso, Ridge])
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_data_gives_finite_fits(kind, model, p):
    X, y = AWKWARD[kind](*cohort(40, p))
    fit = model(random_state=0).fit(X, y)
    assert fit.converged_
    assert np.isfinite([fit.cv_deviance_, fit.cv_se_]).all()
    assert fit.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=1e-3)


def test_one_class_path_predicts_that_class():
    path = lasso_path(cohort(20, 3)[0], np.ones(20))
    assert np.isfinite(path.lambdas).all()
    assert not path.coefs.any()
    assert (expit(path.intercepts) > 0.999).all()


def test_copies_of_a_row_do_not_leak_when_grouped():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 60)).repeat(4, axis=0), (np.arange(40) % 2).repeat(4)
    groups = np.arange(40).repeat(4)
    assert Lasso(random_state=0).fit(X, y).cv_deviance_.min() < 0.3
    assert Lasso(random_state=0).fit(X, y, groups=groups).cv_deviance_.min() > 1.1
    assert Lasso(cv=GroupKFold(5)).fit(X, y, groups=groups).cv_deviance_.min() > 1.1
    with pytest.raises(InputError, match="both sides"):
        Lasso(cv=[(np.arange(0, 160, 2), np.arange(1, 160, 2))]).fit(X, y, groups=groups)


def test_coefficients_anywhere_on_the_path():
    X, y = cohort(200, 6)
    fit = Lasso(random_state=0).fit(X, y)
    assert_array_equal(fit.coef_at(fit.lambda_)[0], fit.coef_[0])
    between = fit.lambdas_[20:22].mean()
    direct = lasso_path(X, y, [between])
    assert_allclose(fit.coef_at(between)[0] * X.std(0), direct.coefs[0] * X.std(0), atol=5e-3)
    assert not fit.coef_at(100.0)[0].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "2 or more"),
        ({"cv": "ten"}, "2 or more"),
        ({"rule": "1SD"}, "Did you mean '1se'"),
        ({"lambdas": [0.1, -1]}, "lambdas takes numbers"),
        ({"penalty_factor": [1, 1]}, "2 values, but there are 3"),
        ({"penalty_factor": [0, 0, 0]}, "at least one"),
        ({"ridge": [1, np.nan, 1]}, "ridge takes numbers"),
        ({"l1_ratio": 2}, "from 0 to 1"),
        ({"tol": "tight"}, "tol takes numbers"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        ElasticNet(**options).fit(*cohort(30, 3))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("model", [Lasso, ElasticNet])
def test_a_path_that_stops_early_chooses_the_same_fit(model, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 300))
    y = X[:, :3].sum(axis=1) / 2 + rng.logistic(size=200) > 0
    whole, short = (model(random_state=0, stop_early=stop).fit(X, y) for stop in (False, True))
    assert len(short.lambdas_) < len(whole.lambdas_)
    assert (short.coef_ == whole.coef_).all()
    given = model(lambdas=whole.lambdas_, random_state=0, stop_early=True).fit(X, y)
    assert len(given.lambdas_) == len(whole.lambdas_)


@pytest.mark.parametrize("seed", range(6))
def test_stopping_early_waits_for_markers_that_help_only_together(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 100))
    y = 1.5 * X[:, 5:10].sum(axis=1) + rng.logistic(size=300) > 0
    X[:, 5:10] = X[:, :5] + 0.25 * X[:, 5:10]
    whole, short = (Lasso(random_state=0, stop_early=stop).fit(X, y) for stop in (False, True))
    assert (short.coef_ == whole.coef_).all()


@pytest.mark.parametrize("tol", [1e-6, 1e-12])
@pytest.mark.parametrize("seed", range(3))
def test_a_wide_ridge_is_the_same_on_its_principal_axes(seed, tol, monkeypatch):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(size=(60, 300)) * rng.lognormal(0, 3, 300) + rng.normal(size=(60, 1))
    y = np.arange(60) % 3 == 0
    X[:, :20] *= 1 + y[:, None]
    X[:, 30], X[:, 31], X[1] = 7, np.arange(60) == 5, X[2]
    options = {"penalty_factor": np.r_[0, rng.uniform(0.5, 2, 299)], "random_state": 0}
    options["ridge"] = np.isin(np.arange(300), [3, 4]) * 0.1
    turned = Ridge(tol=tol, **options).fit(X, y)
    monkeypatch.setattr(rotated, "suits", lambda _: False)
    plain, close = Ridge(tol=1e-13, **options).fit(X, y), 10 * np.sqrt(tol)
    assert_allclose(turned.lambdas_, plain.lambdas_, rtol=close)
    assert_allclose(turned.cv_deviance_, plain.cv_deviance_, atol=close)
    scores = (X @ fit.coef_path_.T + fit.intercept_path_ for fit in (turned, plain))
    assert_allclose(*scores, atol=2 * close)
