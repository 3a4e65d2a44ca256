"""Cross-validated lasso, elastic net and ridge logistic regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from labshift.core.arrays import Floats, Ints
from labshift.core.errors import InputError, unknown
from labshift.estimators.base import LinearClassifier, check_folds, inner_splits, number, numbers
from labshift.estimators.draws import seed_of
from labshift.estimators.path import DEFAULT_TOL, Penalty, solve_paths

RULES = ("min", "1se")


class Lasso(LinearClassifier):
    """Logistic regression with an L1 penalty whose strength is chosen by cross-validation.

    The objective, the standardisation and the grid of lambdas are those of R's `cv.glmnet`.

    Args:
        cv: The number of folds, a scikit-learn splitter, or a list of (train, test) rows.
        rule: `"min"` takes the lambda of least held-out deviance, and `"1se"` the largest
            within one standard error of it.
        lambdas: The lambdas to try. By default up to 100, from the data.
        penalty_factor: A weight on each column's penalty; 0 leaves a column unpenalised.
        tol: A fit stops once further steps would lower its objective by about this share.
        random_state: The seed of the folds.
        stratify: Whether folds keep the classes' shares.
        ridge: For each column, a fixed ½·ridge·β² added to the mean loss, with β on the
            column's original scale.
        stop_early: Whether the default path on over 50 columns ends once the held-out deviance has
            clearly turned. The rest of a path takes most of its time. Commands turn this on.

    Attributes:
        coef_: The coefficients at `lambda_`, on the original scale, with shape (1, p).
        intercept_: The intercept at `lambda_`, with shape (1,).
        lambda_: The chosen lambda.
        lambdas_: The lambdas tried, from the largest down.
        cv_deviance_: The mean held-out deviance at each lambda.
        cv_se_: Its standard error.
        coef_path_: A row of coefficients for each lambda.
        intercept_path_: The intercept at each lambda.
        converged_: Whether every fit met the tolerance.
    """

    def __init__(
        self,
        cv: Any = 10,
        rule: str = "min",
        lambdas: ArrayLike | None = None,
        penalty_factor: ArrayLike | None = None,
        tol: float = DEFAULT_TOL,
        random_state: Any = None,
        stratify: bool = True,
        ridge: ArrayLike | None = None,
        stop_early: bool = False,
    ) -> None:
        self.cv = cv
        self.rule = rule
        self.lambdas = lambdas
        self.penalty_factor = penalty_factor
        self.tol = tol
        self.random_state = random_state
        self.stratify = stratify
        self.ridge = ridge
        self.stop_early = stop_early

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Fit the path and choose a lambda. Rows of one group stay in one fold."""
        X, y = self._training_data(X, y)
        penalty = self.checked_penalty(X.shape[1])
        train, held_out = inner_splits(self, X, y, groups, seed_of(self.random_state))
        splits = train[None], held_out[None]
        solved = solve_paths(
            X[None], y[None], splits, self.lambdas, penalty, self.tol, self.stop_early
        )
        path = solved.path(0)
        sums = solved.paths.deviance[0, 1:, : len(path.lambdas)]
        self.cv_deviance_, self.cv_se_ = mean_and_error(sums, held_out.sum(axis=1))
        chosen = choose_lambda(self.cv_deviance_, self.cv_se_, self.rule)
        self.lambdas_, self.lambda_ = path.lambdas, float(path.lambdas[chosen])
        self.coef_path_, self.intercept_path_ = path.coefs, path.intercepts
        self.coef_, self.intercept_ = path.coefs[[chosen]], path.intercepts[[chosen]]
        self.converged_ = path.converged
        return self

    def coef_at(self, lam: float) -> tuple[Floats, float]:
        """The coefficients and intercept at any lambda, interpolated along the fitted path."""
        check_is_fitted(self)
        place = np.interp(-lam, -self.lambdas_, np.arange(len(self.lambdas_)))
        around, part = [int(place), int(np.ceil(place))], place % 1
        blend = np.array([1 - part, part])
        return blend @ self.coef_path_[around], float(blend @ self.intercept_path_[around])

    def checked_penalty(self, n_columns: int) -> Penalty:
        """The penalty that the options describe. Raises `InputError` if any option is bad."""
        return checked_penalty(self, self._l1_ratio(), n_columns, self.ridge)

    def _l1_ratio(self) -> float:
        return 1.0


class ElasticNet(Lasso):
    """`Lasso` with a mix of penalties: `l1_ratio` is 1 for the lasso and 0 for ridge."""

    def __init__(
        self,
        cv: Any = 10,
        rule: str = "min",
        lambdas: ArrayLike | None = None,
        penalty_factor: ArrayLike | None = None,
        tol: float = DEFAULT_TOL,
        random_state: Any = None,
        stratify: bool = True,
        ridge: ArrayLike | None = None,
        l1_ratio: float = 0.5,
        stop_early: bool = False,
    ) -> None:
        super().__init__(
            cv, rule, lambdas, penalty_factor, tol, random_state, stratify, ridge, stop_early
        )
        self.l1_ratio = l1_ratio

    def _l1_ratio(self) -> float:
        return number("l1_ratio", self.l1_ratio, 0, 1)


class Ridge(Lasso):
    """`Lasso`'s options and attributes, with a squared penalty that keeps every column."""

    def _l1_ratio(self) -> float:
        return 0.0


def checked_penalty(
    estimator: Any, l1_ratio: float, n_columns: int, ridge: ArrayLike | None = None
) -> Penalty:
    """Check the options that the logistic and Cox lassos share."""
    check_folds(estimator)
    number("tol", estimator.tol, 0, 1)
    if estimator.rule not in RULES:
        raise unknown("rule", str(estimator.rule), RULES)
    if estimator.lambdas is not None:
        numbers("lambdas", estimator.lambdas, 0, 1e12)
    factor = _per_column("penalty_factor", estimator.penalty_factor, n_columns)
    if factor is not None and not factor.any():
        raise InputError("penalty_factor is 0 for every column. Penalise at least one.")
    return Penalty(l1_ratio, factor, _per_column("ridge", ridge, n_columns))


def mean_and_error(sums: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """Deviance per row and its standard error, from sums shaped (..., folds, lambdas)."""
    shares = (sizes / sizes.sum())[:, None]
    means = sums / sizes[:, None]
    mean = (shares * means).sum(axis=-2)
    spread = (shares * (means - mean[..., None, :]) ** 2).sum(axis=-2)
    return mean, np.sqrt(spread / max(len(sizes) - 1, 1))


def choose_lambda(deviance: Floats, error: Floats, rule: str) -> Ints:
    """The place along the last axis of the largest lambda that the rule accepts."""
    best = deviance.argmin(axis=-1, keepdims=True)
    # Fits that differ only by rounding, such as several empty ones, are a tie.
    limit = np.take_along_axis(deviance, best, axis=-1) * (1 + 1e-12)
    if rule == "1se":
        limit += np.take_along_axis(error, best, axis=-1)
    return (deviance <= limit).argmax(axis=-1)


def _per_column(name: str, values: ArrayLike | None, n_columns: int) -> Floats | None:
    if values is None:
        return None
    array = numbers(name, values)
    if len(array) != n_columns:
        raise InputError(f"{name} has {len(array)} values, but there are {n_columns} columns.")
    return array
