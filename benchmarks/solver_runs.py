"""Time one Python solver's 10-fold lasso on a problem that solvers.py wrote.

    python solver_runs.py SOLVER FOLDER RUNS

Prints what solvers.R prints: the median processor seconds, the megabytes added at the peak, and
the intercept and coefficients at the chosen lambda. Only the named solver need be installed.
"""

import re
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from time import process_time

import numpy as np

# A solver that needs longer for one cross-validation is stopped, and its time is a lower bound.
PATIENCE = 15.0
PROCESS = Path("/proc/self")

Array = np.ndarray


def labshift(X: Array, y: Array, fold: Array, lambdas: Array, chosen: int) -> Array:
    from labshift.estimators.lasso import Lasso

    fit = Lasso(cv=[(fold != k, fold == k) for k in range(10)], lambdas=lambdas).fit(X, y)
    return np.append(fit.intercept_path_[chosen], fit.coef_path_[chosen])


def adelie_path(Z: Array, y: Array, lambdas: Array) -> tuple[Array, Array]:
    import adelie

    options = {"lmda_path": lambdas, "early_exit": False, "progress_bar": False}
    state = adelie.grpnet(np.asfortranarray(Z), adelie.glm.binomial(y), **options)
    return state.intercepts, state.betas.toarray()


def sklearn_path(Z: Array, y: Array, lambdas: Array, deadline: float) -> tuple[Array, Array]:
    """By liblinear, its quickest here. A large constant all but frees the intercept."""
    from sklearn.linear_model import LogisticRegression

    l1 = {"penalty": "l1"} if LogisticRegression().penalty == "l2" else {"l1_ratio": 1}
    model = LogisticRegression(solver="liblinear", intercept_scaling=100, random_state=0, **l1)
    intercepts, coefs = np.zeros(len(lambdas)), np.zeros((len(lambdas), Z.shape[1]))
    for k, lam in enumerate(lambdas):
        if process_time() > deadline:
            break
        model.set_params(C=1 / (lam * len(y))).fit(Z, y)
        intercepts[k], coefs[k] = model.intercept_[0], model.coef_[0]
    return intercepts, coefs


def standardised(path: Callable, X: Array, y: Array, lambdas: Array) -> tuple[Array, Array]:
    """Give a peer glmnet's problem: standardise within the fit, and undo it afterwards."""
    mean, sd = X.mean(axis=0), X.std(axis=0)
    sd[sd < 1e-12] = np.inf
    intercepts, coefs = path((X - mean) / sd, y, lambdas)
    return intercepts - (coefs / sd) @ mean, coefs / sd


def by_folds(path: Callable, X: Array, y: Array, fold: Array, lambdas: Array) -> None:
    for k in range(10):
        intercepts, coefs = standardised(path, X[fold != k], y[fold != k], lambdas)
        score = X[fold == k] @ coefs.T + intercepts
        (np.logaddexp(0, score) - y[fold == k, None] * score).sum(axis=0)


def adelie(X: Array, y: Array, fold: Array, lambdas: Array, chosen: int) -> Array:
    intercepts, coefs = standardised(adelie_path, X, y, lambdas)
    by_folds(adelie_path, X, y, fold, lambdas)
    return np.append(intercepts[chosen], coefs[chosen])


def sklearn(X: Array, y: Array, fold: Array, lambdas: Array, chosen: int) -> Array:
    path = partial(sklearn_path, deadline=process_time() + PATIENCE)
    # It has no warm starts, so the chosen fit can go first, whatever there is time for after it.
    intercepts, coefs = standardised(path, X, y, np.roll(lambdas, -chosen))
    by_folds(path, X, y, fold, lambdas)
    return np.append(intercepts[0], coefs[0])


def megabytes(field: str) -> float:
    if not PROCESS.exists():
        return np.nan
    return int(re.findall(rf"{field}:\s*(\d+)", (PROCESS / "status").read_text())[0]) * 1024 / 1e6


def main(name: str, folder: Path, runs: int) -> None:
    solver = {"labshift": labshift, "adelie": adelie, "sklearn": sklearn}[name]
    import_module(name)
    y, fold, lambdas, chosen = (np.fromfile(folder / f) for f in ("y", "fold", "lambdas", "chosen"))
    few = np.arange(40)
    for width in (5, 100):  # Loads all the code, so that only the fit's own memory is counted.
        solver(
            np.sin(np.outer(few, 1.0 + np.arange(width))),
            few % 3 // 2.0,
            few % 10,
            np.array([0.1]),
            0,
        )
    if PROCESS.exists():
        (PROCESS / "clear_refs").write_text("5")  # Forgets the peak so far.
    before = megabytes("VmRSS")
    seconds: list[float] = []
    X = np.fromfile(folder / "rows").reshape(len(y), -1)
    while len(seconds) < runs and sum(seconds) < PATIENCE:
        began = process_time()
        fit = solver(X, y, fold, lambdas, int(chosen[0]))
        seconds.append(process_time() - began)
    print(np.median(seconds), megabytes("VmHWM") - before, *fit)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
