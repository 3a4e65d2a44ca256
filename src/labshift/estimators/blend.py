"""`blend`: one linear equation, made to be used at a lab that it has not seen."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from labshift.estimators.base import LinearClassifier, inner_splits
from labshift.estimators.cox_lasso import TunedCox
from labshift.estimators.draws import seed_of
from labshift.estimators.lasso import checked_penalty
from labshift.estimators.loss import CoxLoss, LogisticLoss
from labshift.estimators.path import DEFAULT_TOL
from labshift.estimators.robust_fit import blend


class Blend(LinearClassifier):
    """The mean log odds of a robust lasso, a ridge regression and a sum of single-marker effects.

    The mean is flattened by as much as a new lab's offsets are expected to blur it. Predictions
    need no site. The options are those of `Lasso`.

    Attributes:
        coef_: On the original scale, with shape (1, p).
        intercept_: With shape (1,).
        tau2_: Each column's variance between labs over its variance within them.
        converged_: Whether the penalised fits met the tolerance.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"site": True, "continuous": True}

    lambdas = None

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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        site: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        continuous: ArrayLike | None = None,
    ) -> Self:
        """Fit to rows from these sites. Only `continuous` columns are taken to shift."""
        markers, outcome = self._training_data(X, y)
        penalty = checked_penalty(self, 1.0, markers.shape[1], self.ridge)
        splits = inner_splits(self, markers, outcome, groups, seed_of(self.random_state))
        problem = LogisticLoss(splits, None, self.rule, self.tol, outcome)
        shifts = problem.shifts(markers, site, continuous)
        coef, self.converged_ = blend(problem, markers, penalty, shifts)
        self.coef_, self.tau2_ = coef[None], shifts.tau2
        self.intercept_ = np.array([problem.intercept(shifts.aligned @ coef)])
        return self


class CoxBlend(TunedCox):
    """`Blend` for times to an event, with `CoxLasso`'s options."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"continuous": True}

    lambdas, l1_ratio = None, 1

    def __init__(
        self,
        cv: Any = 10,
        rule: str = "min",
        ties: str = "efron",
        penalty_factor: ArrayLike | None = None,
        tol: float = DEFAULT_TOL,
        random_state: Any = None,
        cv_ties: str = "efron",
    ) -> None:
        self.cv = cv
        self.rule = rule
        self.ties = ties
        self.penalty_factor = penalty_factor
        self.tol = tol
        self.random_state = random_state
        self.cv_ties = cv_ties

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        strata: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        site: ArrayLike | None = None,
        continuous: ArrayLike | None = None,
    ) -> Self:
        """Fit to rows from these sites. Only `continuous` columns are taken to shift."""
        data, penalty, splits = self._problem(X, y, strata, groups, site)
        problem = CoxLoss(splits, None, self.rule, self.tol, data)
        shifts = problem.shifts(data.X, site, continuous)
        self.coef_, self.converged_ = blend(problem, data.X, penalty, shifts)
        self.tau2_ = shifts.tau2
        return self
