"""The time-to-event data that solvers.py times, and the objective that it compares."""

from pathlib import Path

import numpy as np

from labshift.core.arrays import Floats
from labshift.estimators.folds import assign_folds
from labshift.models import CoxLasso

SIZES = [(3_000, 20), (600, 2_000), (200, 20_000)]


def simulated(rows: int, columns: int) -> tuple[Floats, Floats]:
    """Standard normal markers, ten with log hazard ratios of 0.4. About 40% are censored."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, columns))
    ends = rng.exponential(np.exp(-0.4 * X[:, :10].sum(axis=1))), rng.exponential(1.8, rows)
    return X, np.column_stack([np.minimum(*ends), ends[0] < ends[1]])


def write_problem(folder: Path, X: Floats, y: Floats) -> CoxLasso:
    """Write raw doubles for R. Returns a model with the same folds and grid."""
    fold = assign_folds(y[:, 1], 10, np.random.default_rng(1))
    model = CoxLasso(cv=[(fold != k, fold == k) for k in range(10)])
    lambdas = model.fit(X, y).lambdas_
    if X.shape[1] > len(X):  # Further down, glmnet takes minutes.
        lambdas = lambdas[0] * np.geomspace(1, 0.1, 100)
    parts = {"columns": X.T, "time": y[:, 0], "event": y[:, 1], "fold": fold, "lambdas": lambdas}
    for name, values in parts.items():
        np.ascontiguousarray(values, np.float64).tofile(folder / name)
    return model.set_params(lambdas=lambdas)


def objectives(X: Floats, y: Floats, lambdas: Floats, path: Floats) -> Floats:
    """glmnet's objective at each lambda, where no times are tied."""
    latest_first = np.argsort(-y[:, 0])
    scores = X[latest_first] @ path.T
    loss = y[latest_first, 1] @ (np.logaddexp.accumulate(scores) - scores) / len(X)
    return loss + lambdas * (np.abs(path) @ X.std(axis=0))
