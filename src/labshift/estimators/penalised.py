"""The one penalised estimator, and its adaptive, robust and blended kinds, over any `Loss`."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from labshift.core.arrays import Floats
from labshift.core.errors import InputError, unknown
from labshift.estimators.base import OwnEstimator, check_folds, number, numbers
from labshift.estimators.loss import Loss, Tuned
from labshift.estimators.path import Penalty
from labshift.estimators.robust_fit import blend, robust_lasso

RULES = ("min", "1se")


class Penalised(OwnEstimator, ABC):
    """An elastic net whose lambda is chosen by cross-validation.

    A public class declares the options, and joins a kind of `_solve` to a supplier of `_loss`.
    """

    lambdas: ArrayLike | None = None
    l1_ratio: float = 1
    rule: str
    penalty_factor: ArrayLike | None
    tol: float

    @abstractmethod
    def _loss(self, X: ArrayLike, y: ArrayLike, **metadata: Any) -> tuple[Floats, Loss]:
        """The checked markers, and the loss with its folds."""

    @abstractmethod
    def _keep(self, coef: Floats, intercept: float) -> None:
        """Set the attributes that predictions use."""

    def checked_penalty(self, n_columns: int) -> Penalty:
        """The penalty that the options describe. Raises `InputError` if any option is bad."""
        l1_ratio = number("l1_ratio", self.l1_ratio, 0, 1)
        number("tol", self.tol, 0, 1)
        if self.rule not in RULES:
            raise unknown("rule", str(self.rule), RULES)
        if self.lambdas is not None:
            numbers("lambdas", self.lambdas, 0, 1e12)
        factor = _per_column("penalty_factor", self.penalty_factor, n_columns)
        if factor is not None and not factor.any():
            raise InputError("penalty_factor is 0 for every column. Penalise at least one.")
        ridge = _per_column("ridge", getattr(self, "ridge", None), n_columns)
        return Penalty(l1_ratio, factor, ridge)

    def _fit(self, X: ArrayLike, y: ArrayLike, **metadata: Any) -> Self:
        check_folds(self)
        markers, loss = self._loss(X, y, **metadata)
        self._solve(loss, markers, self.checked_penalty(markers.shape[1]), **metadata)
        return self

    def _solve(self, loss: Loss, X: Floats, penalty: Penalty, **metadata: Any) -> None:
        self._keep_path(loss.tuned(X, penalty))

    def _keep_path(self, tuned: Tuned) -> None:
        path, _, self.cv_deviance_, self.cv_se_, chosen = tuned
        self.lambdas_, self.lambda_ = path.lambdas, float(path.lambdas[chosen])
        self.coef_path_, self.converged_ = path.coefs, path.converged
        self._keep(tuned.coef.copy(), path.intercepts[chosen])


class Adaptive(Penalised):
    """The adaptive lasso of Zou (2006), whose weights come from a ridge fit in each fold."""

    def _solve(self, loss: Loss, X: Floats, penalty: Penalty, **metadata: Any) -> None:
        pilot = replace(loss, lambdas=None, rule="min").tuned(X, replace(penalty, l1_ratio=0.0))
        sizes = np.abs(loss.standardised_fits(X, pilot))
        floor = np.maximum(1e-4 * sizes.max(axis=1, keepdims=True), 1e-12)
        self._keep_path(loss.adaptively_tuned(X, penalty, np.maximum(sizes, floor)))


class Robust(Penalised):
    """It prefers the markers on which the training labs agree."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"site": True, "continuous": True}

    def _solve(self, loss: Loss, X: Floats, penalty: Penalty, **metadata: Any) -> None:
        shifts = loss.shifts(X, metadata["site"], metadata["continuous"])
        (coef, *_), tuned, self.plain_share_, converged = robust_lasso(loss, X, penalty, shifts)
        self._keep_path(tuned)
        self.converged_, self.tau2_ = converged, shifts.tau2
        if shifts.variance.any():
            self._keep(coef, loss.intercept(shifts.aligned @ coef))


class Blended(Robust):
    """The mean of the robust fit and two others, which has no path."""

    def _solve(self, loss: Loss, X: Floats, penalty: Penalty, **metadata: Any) -> None:
        shifts = loss.shifts(X, metadata["site"], metadata["continuous"])
        (coef, self.converged_), self.tau2_ = blend(loss, X, penalty, shifts), shifts.tau2
        self._keep(coef, loss.intercept(shifts.aligned @ coef))


def _per_column(name: str, values: ArrayLike | None, n_columns: int) -> Floats | None:
    if values is None:
        return None
    array = numbers(name, values)
    if len(array) != n_columns:
        raise InputError(f"{name} has {len(array)} values, but there are {n_columns} columns.")
    return array
