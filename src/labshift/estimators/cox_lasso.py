"""Cross-validated Cox regression with a lasso, elastic-net or ridge penalty."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from labshift.core.arrays import Bools, Ints
from labshift.core.errors import unknown
from labshift.estimators.base import inner_splits, number
from labshift.estimators.cox import TIES, HazardModel
from labshift.estimators.cox_path import CoxData, CoxPath, cox_path
from labshift.estimators.draws import seed_of
from labshift.estimators.lasso import checked_penalty, choose_lambda, mean_and_error
from labshift.estimators.loss import CoxLoss
from labshift.estimators.path import DEFAULT_TOL, Penalty
from labshift.estimators.robust_fit import robust_lasso
from labshift.estimators.shifts import codes_of


class TunedCox(HazardModel):
    """A Cox model with a penalty and inner folds."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"site": True}

    stratify = True
    cv_ties: str
    l1_ratio: float
    random_state: Any

    def _problem(
        self,
        X: ArrayLike,
        y: ArrayLike,
        strata: ArrayLike | None,
        groups: ArrayLike | None,
        site: ArrayLike | None,
    ) -> tuple[CoxData, Penalty, tuple[Bools, Bools]]:
        markers, follow_up, codes = self._training_data(X, y, strata)
        if self.cv_ties not in TIES:
            raise unknown("cv_ties", str(self.cv_ties), TIES)
        rows, columns = markers.shape
        penalty = checked_penalty(self, number("l1_ratio", self.l1_ratio, 0, 1), columns)
        sites: Ints | None = codes if site is None else codes_of("site", site, rows)
        seed = seed_of(self.random_state)
        splits = inner_splits(self, markers, follow_up.event, groups, seed, sites)
        codes = np.zeros(rows, np.int64) if codes is None else codes
        efron = self.ties == "efron", self.cv_ties == "efron"
        return CoxData(markers, follow_up, codes, *efron), penalty, splits


class CoxLasso(TunedCox):
    """Cox regression with a penalty whose strength is chosen by cross-validation.

    The objective, the standardisation, the grid and the held-out deviance are those of R's
    `cv.glmnet`. `y` is two columns, time and event, or scikit-survival's structured array.

    Args:
        cv: The number of folds, a scikit-learn splitter, or a list of (train, test) rows.
        rule: `"min"` takes the lambda of least held-out deviance, and `"1se"` the largest
            within one standard error of it.
        lambdas: The lambdas to try. By default up to 100, from the data, and with under five
            events a column only until the held-out deviance has clearly turned.
        l1_ratio: 1 for the lasso, 0 for ridge, and between them for the elastic net.
        ties: `"efron"` or `"breslow"`.
        penalty_factor: A weight on each column's penalty; 0 leaves a column unpenalised.
        tol: A fit stops once further steps would gain about this much log likelihood an event.
        random_state: The seed of the folds.
        cv_ties: The ties of the held-out deviance. Breslow's is what glmnet uses for any fit. With
            many ties it shrinks an Efron fit too far, so labshift's commands use `"efron"`.

    Attributes:
        coef_: The log hazard ratios at `lambda_`, on the original scale, with shape (p,).
        lambda_: The chosen lambda.
        lambdas_: The lambdas tried, from the largest down.
        cv_deviance_: The held-out deviance a row at each lambda.
        cv_se_: Its standard error.
        coef_path_: A row of coefficients for each lambda.
        converged_: Whether every fit met the tolerance.
    """

    def __init__(
        self,
        cv: Any = 10,
        rule: str = "min",
        lambdas: ArrayLike | None = None,
        l1_ratio: float = 1,
        ties: str = "efron",
        penalty_factor: ArrayLike | None = None,
        tol: float = DEFAULT_TOL,
        random_state: Any = None,
        cv_ties: str = "breslow",
    ) -> None:
        self.cv = cv
        self.rule = rule
        self.lambdas = lambdas
        self.l1_ratio = l1_ratio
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
    ) -> Self:
        """Fit the path and choose a lambda. Each stratum has its own baseline.

        Rows of one group stay in one fold. Folds share out the events, and the sites or strata.
        """
        data, penalty, splits = self._problem(X, y, strata, groups, site)
        return self._choose(self._path(data, penalty, splits), splits)

    def _path(self, data: CoxData, penalty: Penalty, splits: tuple[Bools, Bools]) -> CoxPath:
        return cox_path(data, splits, self.lambdas, penalty, self.tol)

    def _choose(self, path: CoxPath, splits: tuple[Bools, Bools]) -> Self:
        self.cv_deviance_, self.cv_se_ = mean_and_error(path.deviance, splits[1].sum(axis=1))
        chosen = choose_lambda(self.cv_deviance_, self.cv_se_, self.rule)
        self.lambdas_, self.lambda_ = path.lambdas, float(path.lambdas[chosen])
        self.coef_path_, self.coef_ = path.coefs, path.coefs[chosen].copy()
        self.converged_ = path.converged
        return self


class AdaptiveCoxLasso(CoxLasso):
    """`AdaptiveLasso` for times to an event, with `CoxLasso`'s options and attributes."""

    def _path(self, data: CoxData, penalty: Penalty, splits: tuple[Bools, Bools]) -> CoxPath:
        squared = replace(penalty, l1_ratio=0.0)
        pilot = cox_path(data, splits, None, squared, self.tol)
        best = pilot.lambdas[pilot.deviance.sum(axis=0).argmin()]
        sizes = np.abs(cox_path(data, splits, [best], squared, self.tol).last_fits)
        floor = np.maximum(1e-4 * sizes.max(axis=1, keepdims=True), 1e-12)
        return cox_path(data, splits, self.lambdas, penalty, self.tol, 1 / np.maximum(sizes, floor))


class RobustCoxLasso(CoxLasso):
    """`RobustLasso` for times to an event, with `CoxLasso`'s options and attributes.

    Attributes:
        plain_share_: How far it was moved toward the plain lasso, from 0 to 1.
        tau2_: Each column's variance between labs over its variance within them.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"continuous": True}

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
        problem = CoxLoss(splits, self.lambdas, self.rule, self.tol, data)
        shifts = problem.shifts(data.X, site, continuous)
        found = robust_lasso(problem, data.X, penalty, shifts)
        path, _, self.cv_deviance_, self.cv_se_, chosen = found.tuned
        self.lambdas_, self.lambda_ = path.lambdas, float(path.lambdas[chosen])
        self.coef_path_, self.coef_, self.converged_ = path.coefs, found.fits[0], found.converged
        self.plain_share_, self.tau2_ = found.plain_share, shifts.tau2
        return self
