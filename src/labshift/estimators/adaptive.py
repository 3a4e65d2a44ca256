"""The adaptive lasso of Zou (2006)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from labshift.core.arrays import Floats
from labshift.estimators.base import LinearClassifier, inner_splits
from labshift.estimators.draws import seed_of
from labshift.estimators.lasso import Ridge, choose_lambda, mean_and_error
from labshift.estimators.path import DEFAULT_TOL, Path, Penalty, fit_path


class AdaptiveLasso(LinearClassifier):
    """A lasso that penalises each column by the inverse of its standardised ridge coefficient.

    The weights are learned again in every tuning fold. Weights that had seen the held-out rows
    would flatter small penalties, and so select noise. Options and attributes are `Lasso`'s.
    """

    def __init__(
        self,
        cv: Any = 10,
        rule: str = "min",
        penalty_factor: ArrayLike | None = None,
        tol: float = DEFAULT_TOL,
        random_state: Any = None,
        stratify: bool = True,
        ridge: ArrayLike | None = None,
    ) -> None:
        self.cv = cv
        self.rule = rule
        self.penalty_factor = penalty_factor
        self.tol = tol
        self.random_state = random_state
        self.stratify = stratify
        self.ridge = ridge

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Fit the path and choose a lambda. Rows of one group stay in one fold."""
        X, y = self._training_data(X, y)
        seed = seed_of(self.random_state)
        pilot = Ridge(**self.get_params(deep=False) | {"random_state": seed})
        pilot.checked_penalty(X.shape[1])
        pilot.set_params(rule="min", stop_early=True).fit(X, y, groups=groups)
        weights = self._weights(X, y, pilot)
        top = fit_path(X, y, None, Penalty(1.0, weights, self.ridge), self.tol).lambdas[0]
        # Weighting spreads the columns' points of entry, so the grid runs lower than the lasso's.
        lowest = 1e-3 if len(y) < X.shape[1] else 1e-5
        self.lambdas_ = top / weights.mean() * np.geomspace(1, lowest, 60)

        training, held_out = inner_splits(self, X, y, groups, seed)
        sums = []
        for fitted, scored in zip(training, held_out, strict=True):
            fold = self._path(X[fitted], y[fitted], self._weights(X[fitted], y[fitted], pilot))
            risk = np.clip(expit(X[scored] @ fold.coefs.T + fold.intercepts), 1e-5, 1 - 1e-5)
            sums.append(-2 * (y[scored] @ np.log(risk) + (1 - y[scored]) @ np.log1p(-risk)))
        self.cv_deviance_, self.cv_se_ = mean_and_error(np.array(sums), held_out.sum(axis=1))
        chosen = choose_lambda(self.cv_deviance_, self.cv_se_, self.rule)

        path = self._path(X, y, weights)
        self.lambda_, self.converged_ = float(self.lambdas_[chosen]), path.converged
        self.coef_, self.intercept_ = path.coefs[[chosen]], path.intercepts[[chosen]]
        return self

    def _weights(self, X: Floats, y: Floats, pilot: Ridge) -> Floats:
        penalty = pilot.checked_penalty(X.shape[1])
        coefficients = fit_path(X, y, [pilot.lambda_], penalty, self.tol).coefs[0]
        size = np.abs(coefficients) * X.std(axis=0)
        factor = 1.0 if penalty.factor is None else np.asarray(penalty.factor)
        return factor / np.maximum(size, max(1e-4 * size.max(), 1e-12))

    def _path(self, X: Floats, y: Floats, weights: Floats) -> Path:
        # The solver rescales weights to average 1. Undo that, so a lambda is the same in each fold.
        penalty = Penalty(1.0, weights, self.ridge)
        return fit_path(X, y, self.lambdas_ * weights.mean(), penalty, self.tol)
