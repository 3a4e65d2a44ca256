"""The compiled kernels against the same mathematics in plain NumPy."""

from itertools import pairwise, product
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from labshift.estimators import network_training, path
from labshift.estimators.kernels import narrow, optimisers, wide
from labshift.estimators.network_training import Method, Shape, kernel_rows, train, weight_count


def plain_path(X, y, lambdas, penalty):
    """Rows of intercept and coefficients, by Newton's method with coordinate descent inside."""
    n, p = X.shape
    centre, sd = X.mean(axis=0), X.std(axis=0)
    sd[sd == 0] = np.inf  # A constant column stays out of the model.
    Z = np.column_stack([np.ones(n), (X - centre) / sd])
    factor = np.append(0, penalty.factor * p / penalty.factor.sum())
    beta, fits = np.zeros(p + 1), []
    for lam in lambdas:
        l1 = lam * factor * penalty.l1_ratio
        l2 = lam * factor * (1 - penalty.l1_ratio) + np.append(0, penalty.ridge / sd**2)
        for _ in range(500):
            risk = expit(Z @ beta)
            slope = Z.T @ (risk - y) / n + l2 * beta
            # The conditions for a minimum, which hold however it was found.
            unmet = np.where(beta == 0, np.abs(slope) - l1, np.abs(slope + l1 * np.sign(beta)))
            if unmet.max() < 1e-9:
                break
            hessian = Z.T * (risk * (1 - risk)) @ Z / n + np.diag(l2)
            for j in np.tile(np.flatnonzero((beta != 0) | (unmet > 0)), 5):
                pull = hessian[j, j] * beta[j] - slope[j]
                moved = np.sign(pull) * max(abs(pull) - l1[j], 0) / hessian[j, j]
                slope += hessian[j] * (moved - beta[j])
                beta[j] = moved
        else:
            raise AssertionError("the reference did not converge")
        coefs = beta[1:] / sd
        fits.append(np.append(beta[0] - coefs @ centre, coefs))
    return np.array(fits)


def log_odds(fits, X):
    return fits[:, :1] + fits[:, 1:] @ X.T


def deviance(fits, X, y):
    likelihood = expit(log_odds(fits, X) * (2 * y - 1)).clip(1e-5, 1 - 1e-5)
    return -2 * np.log(likelihood).sum(axis=1)


@st.composite
def problems(draw):
    """Correlated columns in any units. Over 16 folds need a second pass of the lanes."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, p = draw(st.sampled_from([(45, 1), (64, 4), (131, 9), (50, 23), (40, 55)]))
    folds = draw(st.sampled_from([3, 5, 17] if p < 10 else [3]))
    X = rng.normal(size=(n, p)) + draw(st.sampled_from([0, 0.7])) * rng.normal(size=(n, 1))
    y = (X[:, 0] + rng.logistic(size=n) > 0.5).astype(float)
    y[:6] = 0, 0, 0, 1, 1, 1
    X = (X + rng.normal(0, 3, p)) * 10.0 ** rng.integers(-2, 3, p)
    ridge = X.var(axis=0) * rng.choice([0, 0.3], p) * draw(st.booleans())
    factor = rng.uniform(0.4, 2, p) if draw(st.booleans()) else np.ones(p)
    if p > 2 and draw(st.booleans()):
        factor[1] = 0
    if p > 2 and draw(st.booleans()):
        X[1:, 2] = 0  # Constant in the one fold that leaves out the first row.
    held_out = np.arange(n) % folds == np.arange(folds)[:, None]
    return X, y, held_out, path.Penalty(draw(st.sampled_from([1, 0.5, 0.05, 0])), factor, ridge)


def solved_by(solver, tol, X, y, held_out, penalty, lambdas):
    """Either solver can take any problem, so the choice between them is overruled."""
    splits = ~held_out[None], held_out[None]
    with patch.multiple(path, narrow=solver, wide=solver):
        return path.solve_paths(X[None], y[None], splits, lambdas, penalty, tol)


@given(problems(), st.sampled_from([None, [0.3, 0.1, 0.09, 0.08, 0.02]]))
def test_both_solvers_paths_and_held_out_deviances(problem, lambdas):
    X, y, held_out, penalty = problem
    grid = solved_by(wide, 1e-14, *problem, lambdas).path(0).lambdas
    places = np.arange(5) if lambdas else np.arange(min(len(grid), 40))[::8]
    expected = plain_path(X, y, grid[places], penalty)
    deviances = [
        deviance(plain_path(X[~rows], y[~rows], grid[places], penalty), X[rows], y[rows])
        for rows in held_out
    ]
    # A strict tolerance runs in double precision, and the default one in single.
    for solver, (tol, error) in product([narrow, wide], [(1e-14, 1e-4), (path.DEFAULT_TOL, 0.02)]):
        solved = solved_by(solver, tol, *problem, lambdas)
        ours = solved.path(0)
        fits, sd = np.column_stack([ours.intercepts, ours.coefs])[places], X.std(axis=0)
        assert ours.converged
        assert_allclose(ours.lambdas[places], grid[places], rtol=error)
        assert_allclose(log_odds(fits, X), log_odds(expected, X), atol=error)
        assert_allclose(fits[:, 1:] * sd, expected[:, 1:] * sd, atol=error)
        assert_allclose(solved.paths.deviance[0, 1:][:, places], deviances, rtol=error)
    if not lambdas and penalty.l1_ratio:
        # The grid starts just where the first penalised column is about to enter.
        around = plain_path(X, y, grid[0] * np.array([1.01, 0.99]), penalty)
        assert around[:, 1:][:, penalty.factor > 0].any(axis=1).tolist() == [False, True]


def plain_gradient(weights, X, y, counts, shape, method):
    """One forward and one backward pass. Each unit's weights follow its bias."""
    layers, signals, signal = [], [], X
    for below, size in pairwise((X.shape[1], *shape.hidden, 1)):
        layer, weights = np.split(weights, [(below + 1) * size])
        layers.append(layer.reshape(size, below + 1))
        signals.append(np.column_stack([np.ones(len(X)), signal]))
        score = signals[-1] @ layers[-1].T
        signal = expit(score)
    blame = counts[:, None] * ((signal if method.logistic_output else score) - y[:, None])
    if method.logistic_output and not method.cross_entropy:
        blame *= signal * (1 - signal)
    parts = []
    for layer, signal in zip(layers[::-1], signals[::-1], strict=True):
        part = blame.T @ signal
        part[:, 1:] += shape.decay * layer[:, 1:]
        parts.insert(0, part.ravel())
        blame = (blame @ layer * signal * (1 - signal))[:, 1:]
    return np.concatenate(parts)


@pytest.mark.parametrize(("optimiser", "row", "error"), [("rprop", 0, 1e-12), ("lbfgs", 1, 1e-5)])
@pytest.mark.parametrize("form", [(False, False), (True, False), (True, True)])
@given(
    hidden=st.just([1]) | st.lists(st.integers(1, 5), min_size=1, max_size=3),
    size=st.sampled_from([(7, 1), (30, 3), (301, 6), (20, 41)]),
    decay=st.sampled_from([0.0, 0.3]),
    seed=st.integers(0, 10**6),
)
def test_the_networks_gradient(optimiser, row, error, form, hidden, size, decay, seed):
    rng, shape = np.random.default_rng(seed), Shape(tuple(hidden), decay)
    X, y = rng.normal(size=size), rng.integers(2, size=size[0])
    counts = rng.uniform(0, 3, len(y)) if seed % 2 else np.ones(len(y))
    start = rng.normal(0, 0.5, weight_count(size[1], shape.hidden))
    # With this tolerance an optimiser stops at once, and its first gradient stays in `work`.
    method = Method(*form, standardise=False, rprop=optimiser == "rprop", tol=1e20, max_steps=1)
    with patch.object(network_training, optimiser, wraps=getattr(optimisers, optimiser)) as spy:
        train(kernel_rows(X[None], y[None], method, counts), start[None], shape, method)
    *_, work, _ = spy.call_args.args
    expected = plain_gradient(start, X, y, counts, shape, method)
    assert_allclose(work[row, : len(start)], expected, rtol=error, atol=error * len(X))
