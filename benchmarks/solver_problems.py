"""The data sets that solvers.py times, and the files in which it hands them to each solver."""

from pathlib import Path

import numpy as np
import pandas as pd

from labshift.core.arrays import Floats
from labshift.estimators.folds import assign_folds
from labshift.estimators.lasso import Lasso


def simulated(rows: int, columns: int) -> tuple[Floats, Floats]:
    """Standard normal markers, ten of them with class means 0.7 apart."""
    X, y = (
        np.random.default_rng(1).normal(size=(rows, columns)),
        np.arange(rows, dtype=np.float64) % 2,
    )
    X[:, :10] += 0.7 * y[:, None]
    return X, y


def crc(file: Path) -> tuple[Floats, Floats]:
    table = pd.read_csv(file)
    counts = table.drop(columns=["sample_id", "study", "crc"]).to_numpy(float)
    shares = counts / counts.sum(axis=1, keepdims=True)
    return np.log10(shares + 1e-5), table["crc"].to_numpy(float)


def ist(file: Path) -> tuple[Floats, Floats]:
    """The 14 largest countries, with each category but the first as a column of 0 and 1."""
    outcome = "dead_or_dependent_6m"
    table = pd.read_csv(file).dropna(subset=outcome)
    table = table[table["COUNTRY"].isin(table["COUNTRY"].value_counts().index[:14])]
    markers = table.drop(columns=["COUNTRY", "HOSPNUM", "RXASP", outcome])
    return pd.get_dummies(markers, drop_first=True).to_numpy(float), table[outcome].to_numpy(float)


def write_problem(folder: Path, X: Floats, y: Floats) -> Lasso:
    """Write raw doubles that R and NumPy both read. Returns the fit that gave the grid."""
    fold = assign_folds(y, 10, np.random.default_rng(1))
    fit = Lasso(cv=[(fold != k, fold == k) for k in range(10)]).fit(X, y)
    parts = {"rows": X, "columns": X.T, "y": y, "fold": fold, "lambdas": fit.lambdas_}
    for name, values in (parts | {"chosen": np.argmax(fit.lambdas_ == fit.lambda_)}).items():
        np.ascontiguousarray(values, np.float64).tofile(folder / name)
    return fit


def objective(X: Floats, y: Floats, lam: float, fit: list[float]) -> float:
    """glmnet's objective for an intercept and coefficients on the original scale."""
    intercept, coef = fit[0], np.array(fit[1:])
    score = X @ coef + intercept
    return float(np.mean(np.logaddexp(0, score) - y * score) + lam * np.abs(coef) @ X.std(axis=0))
