"""Fit one model to many small data sets at once, for the simulator."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logit
from sklearn.base import clone

from labshift.core.arrays import Bools, Floats
from labshift.estimators.folds import FOLD_STREAM, deal, uniform_draws
from labshift.estimators.lasso import ElasticNet, Lasso, Ridge
from labshift.estimators.loss import choose_lambda, mean_and_error
from labshift.estimators.network import Network
from labshift.estimators.network_training import kernel_rows, layers_of, prepare, train
from labshift.estimators.path import GRID_SIZE, solve_paths

# Numbers that one pass may hold: enough to hide Python's share, and few enough to stay in cache.
_CHUNK = 250_000


class LinearRules(NamedTuple):
    """For each data set, the rule that calls class 1 where weights·x + intercept > 0.

    For a penalised model that score is the log odds. A rule that always gives one class has
    weights of 0. A data set with one class has no fit: its rule is NaN and has not converged.
    """

    weights: Floats
    intercepts: Floats
    converged: Bools


def has_linear_batch(estimator: Any) -> bool:
    """Whether `fit_linear_batch` can fit this estimator."""
    if type(estimator) is Network:
        return estimator.hidden is not None and np.ravel(estimator.hidden).tolist() == [1]
    return type(estimator) in (Lasso, ElasticNet, Ridge) and isinstance(estimator.cv, Integral)


def fit_linear_batch(estimator: Any, X: Floats, y: ArrayLike, seeds: ArrayLike) -> LinearRules:
    """Fit X[r] and the 0/1 outcome y[r] as the estimator would with `random_state=seeds[r]`."""
    sets, n, p = X.shape
    y, seeds = np.asarray(y, np.float64), np.asarray(seeds, np.uint64)
    rules = LinearRules(np.full((sets, p), np.nan), np.full(sets, np.nan), np.zeros(sets, np.bool_))
    usable = np.flatnonzero((np.ptp(y, axis=1) > 0) & np.isfinite(X).all(axis=(1, 2)))
    fit = _networks if isinstance(estimator, Network) else _penalised
    size = max(_CHUNK // ((n + GRID_SIZE) * p), 1)
    for start in range(0, len(usable), size):
        chunk = usable[start : start + size]
        found = fit(estimator, X[chunk], y[chunk], seeds[chunk])
        for whole, part in zip(rules, found, strict=True):
            whole[chunk] = part
    return rules


def _penalised(model: Lasso, X: Floats, y: Floats, seeds: NDArray) -> LinearRules:
    _, n, p = X.shape
    penalty, folds = model.checked_penalty(p), min(int(model.cv), n)
    keys = uniform_draws(seeds, n, FOLD_STREAM)
    if model.stratify:
        keys += y != y[:, :1]
    held_out = deal(keys, folds)[:, None] == np.arange(folds)[:, None]
    solved = solve_paths(
        X, y, (~held_out, held_out), model.lambdas, penalty, model.tol, model.stop_early
    )
    deviance, error = mean_and_error(solved.paths.deviance[:, 1:], held_out[0].sum(axis=1))
    deviance[np.arange(deviance.shape[1]) >= solved.paths.length[:, None]] = np.inf
    chosen = choose_lambda(deviance, error, model.rule)
    return LinearRules(*solved.at(chosen), solved.paths.converged)


def _networks(model: Network, X: Floats, y: Floats, seeds: NDArray) -> LinearRules:
    method = model.checked_method()
    if method.rprop and model.decay is not None and np.size(model.decay) == 1:
        inputs = prepare(X, method)
        (shape,) = model.candidates(inputs.values, y)
        start = model.start_weights(inputs, shape.hidden, seeds)
        weights, steps = train(kernel_rows(inputs.values, y, method), start, shape, method)
        first, last = layers_of(weights, X.shape[2], shape.hidden)
        unit, output, converged = (
            inputs.original(first)[:, 0],
            last[:, 0],
            steps <= method.max_steps,
        )
    else:  # Tuning and rotating cost far more than the loop does.
        fits = [
            clone(model).set_params(random_state=int(seed)).fit(markers, outcome)
            for markers, outcome, seed in zip(X, y, seeds, strict=True)
        ]
        unit, output = (
            np.array([np.append(fit.intercepts_[k], fit.coefs_[k]) for fit in fits]) for k in (0, 1)
        )
        converged = np.array([fit.converged_ for fit in fits])
    return LinearRules(*_unit_rule(unit, output, 0.0 if method.logistic_output else 0.5), converged)


def _unit_rule(unit: Floats, output: Floats, cut: float) -> tuple[Floats, Floats]:
    """The linear rule for bias + gain·logistic(unit's input) > cut. Biases come first."""
    low, gain = output[:, 0] - cut, output[:, 1]
    crosses = low * (low + gain) < 0
    level = np.divide(-low, gain, out=np.full_like(low, 0.5), where=crosses)
    side = np.where(crosses, np.sign(gain), 0.0)
    always = np.where(low + gain / 2 > 0, 1.0, -1.0)
    return side[:, None] * unit[:, 1:], np.where(
        crosses, side * (unit[:, 0] - logit(level)), always
    )
