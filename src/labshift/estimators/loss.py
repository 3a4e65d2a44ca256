"""What a penalised regression needs of its outcome. A new kind of regression is a new `Loss`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import has_three_values
from labshift.core.errors import InputError
from labshift.estimators.cox_path import CoxData, cox_path
from labshift.estimators.folds import codes_of
from labshift.estimators.logistic import intercept_beside
from labshift.estimators.path import Path, Penalty, fit_path, last_of_each, solve_paths
from labshift.estimators.shifts import Shifts, estimate_shifts
from labshift.metrics.discrimination import auc
from labshift.metrics.sample import Sample
from labshift.stats.concordance import concordance
from labshift.stats.estimate import centred, variances

_WARM_STEPS = 6
_FLATTENING = 0.346  # Normal noise of variance v flattens a logistic curve by √(1 + 0.346·v).
SLOPE_SD = 1.0  # The prior on a score's log odds per SD. Tuning flatters held-out scores a little.


class Tuned(NamedTuple):
    """A path, its held-out deviance and standard error, and the place of the chosen lambda."""

    path: Path
    penalty: Penalty
    deviance: Floats
    error: Floats
    chosen: int

    @property
    def coef(self) -> Floats:
        return self.path.coefs[self.chosen]


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    """An outcome, its rows' weights and its folds.

    `fits` are all the rows' coefficients, then each fold's. Their last axis is the columns'.
    """

    splits: tuple[Bools, Bools]
    lambdas: ArrayLike | None
    rule: str
    tol: float
    weight: Floats

    def __post_init__(self) -> None:
        if not (self.splits[0] @ self.weight).all():
            raise InputError("A tuning fold has no training row with a weight above 0.")

    @abstractmethod
    def residuals(self) -> Floats:
        """Each row's events less those expected without any marker."""

    @abstractmethod
    def curvature(self, X: Floats, penalty: Penalty, variance: Floats) -> float:
        """Noise of variance v in the score adds about ½·v times this to a row's loss."""

    @abstractmethod
    def concordance(self, score: Floats) -> float:
        """The AUC, or Harrell's C."""

    @abstractmethod
    def intercept(self, score: Floats) -> float | Floats:
        """Those that fit best beside this score."""

    @abstractmethod
    def _path(self, X: Floats, penalty: Penalty, sizes: Floats | None) -> tuple[Path, Floats]:
        """With each fold's summed held-out deviance. `sizes` divide each fit's penalties."""

    @abstractmethod
    def _last(self, X: Floats, penalty: Penalty, lambdas: Floats, train: Bools) -> Floats:
        """For each mask of training rows, the coefficients at the last lambda."""

    def shifts(self, X: Floats, site: ArrayLike | None, continuous: ArrayLike | None) -> Shifts:
        """How the labs differ, apart from their case mix."""
        if continuous is None:
            continuous = has_three_values(X)
        adjusted = X if site is None else self._without_case_mix(X, codes_of("site", site, len(X)))
        shifts = estimate_shifts(adjusted, np.zeros(len(X)), site, continuous)
        return shifts._replace(aligned=X - (adjusted - shifts.aligned))

    def _without_case_mix(self, X: Floats, site: Ints) -> Floats:
        """The markers less what the outcome explains within sites: a sicker site is no shifted lab.

        With times, the event alone would not do: it marks other patients where follow-up is short.
        """
        excess = self.residuals().reshape(len(X), -1)
        within = np.array([centred(each, np.ones(len(X)), site) for each in excess.T])
        inverse = np.linalg.pinv(within @ within.T, 1e-10, hermitian=True)
        return X - excess @ (inverse @ (within @ (X - X[0])))

    def offset_variance(self, shifts: Shifts, coef: Floats) -> float:
        """That of the score, over new labs."""
        return shifts.of_score(coef)

    def flattening(self, shifts: Shifts, coef: Floats) -> float:
        """What to divide the score by, for the offsets that a new lab will add to it."""
        return float(np.sqrt(1 + _FLATTENING * self.offset_variance(shifts, coef)))

    def tuned(
        self, X: Floats, penalty: Penalty, charge: Floats | None = None, sizes: Floats | None = None
    ) -> Tuned:
        """Any `charge` times the squared coefficients is added to the loss, held out or not."""
        if charge is not None:
            penalty = replace(penalty, ridge=charge + penalty.ridge)
        path, sums = self._path(X, penalty, sizes)
        deviance, error = mean_and_error(sums, self.splits[1] @ self.weight)
        if charge is not None:
            deviance = deviance + (path.coefs**2 @ charge).reshape(len(deviance), -1).sum(axis=1)
        return Tuned(path, penalty, deviance, error, int(choose_lambda(deviance, error, self.rule)))

    def standardised_fits(self, X: Floats, tuned: Tuned) -> Floats:
        """The fits at the chosen lambda, per SD of each one's own rows."""
        train = np.vstack([np.ones(len(X), bool), self.splits[0]])
        fits = self._last(X, tuned.penalty, tuned.path.lambdas[[tuned.chosen]], train)
        sds = (np.sqrt(variances(X[rows], self.weight[rows])) for rows in train)
        return np.array([fit * sd for fit, sd in zip(fits, sds, strict=True)])

    def fits(self, X: Floats, tuned: Tuned) -> Floats:
        """The tuned coefficients, and each fold's at the same lambda."""
        if tuned.path.folds:
            folds = tuned.path.folds(tuned.chosen)
        else:
            steps = np.unique(np.linspace(0, tuned.chosen, _WARM_STEPS).round().astype(int))
            folds = self._last(X, tuned.penalty, tuned.path.lambdas[steps], self.splits[0])
        return np.concatenate([tuned.coef[None], folds])

    def held_out(self, X: Floats, fits: Floats) -> Floats:
        """Each row's score from the fold that did not train on it, about a mean of 0."""
        scores, held_out = fits[1:] @ X.T, self.splits[1]
        scores -= np.average(scores, axis=1, weights=self.weight, keepdims=True)
        return (scores * held_out).sum(axis=0) / np.maximum(held_out.sum(axis=0), 1)

    def calibrated(
        self, X: Floats, fits: Floats, penalty: Penalty, limits: tuple[float, float]
    ) -> Floats:
        """The fits times the slope of their held-out scores, kept within these limits.

        Unpenalised columns are fitted anew beside that score, unless a limit above 0 is reached.
        """
        free = penalty.factor == 0
        score, slope, others = self.held_out(X, fits * ~free), 0.0, fits[0][..., free]
        if np.ptp(score, axis=0).any() or np.ptp(X[:, free], axis=0).any():
            slope, others = self._slope(score, X[:, free], penalty.ridge[free])
        kept = float(np.clip(slope, *limits))
        scaled = kept * fits
        scaled[..., free] = others if kept in (slope, 0) else fits[..., free]
        return scaled

    def _slope(self, score: Floats, free: Floats, ridge: Floats) -> tuple[float, Floats]:
        """The score's coefficient, and those of the free columns beside it."""
        columns, width = np.column_stack([score, free]), 1 + len(ridge)
        prior = Penalty(0.0, np.eye(width)[0], np.append(0, ridge))
        strength = np.array([1 / (len(score) * width * SLOPE_SD**2)])
        (found,) = self._last(columns, prior, strength, np.ones((1, len(score)), bool))
        return found[0], found[1:]


@dataclass(frozen=True, eq=False)
class LogisticLoss(Loss):
    y: Floats
    stop_early: bool

    def shifts(self, X: Floats, site: ArrayLike | None, continuous: ArrayLike | None) -> Shifts:
        return estimate_shifts(X, self.y, site, continuous)

    def residuals(self) -> Floats:
        return self.y - np.average(self.y, weights=self.weight)

    def curvature(self, X: Floats, penalty: Penalty, variance: Floats) -> float:
        """The mean p(1 − p) of a rough fit, which takes every p to be the prevalence."""
        train, held_out = self.splits
        quick = replace(self, splits=(train[:3], held_out[:3]), rule="min")
        score = X @ quick.tuned(X, penalty, variances(self.y, self.weight) * variance).coef
        risk = expit(score + self.intercept(score))
        return float(np.average(risk * (1 - risk), weights=self.weight))

    def concordance(self, score: Floats) -> float:
        sample = Sample(self.y.astype(np.int64), expit(score / (score.std() or 1.0)))
        return auc(replace(sample, weight=self.weight).take(self.weight > 0))

    def intercept(self, score: Floats) -> float:
        return intercept_beside(score, self.y, self.weight)

    def _path(self, X: Floats, penalty: Penalty, sizes: Floats | None) -> tuple[Path, Floats]:
        if sizes is not None:
            return self._adaptive_path(X, penalty, sizes)
        splits = self.splits[0][None], self.splits[1][None]
        settings = self.lambdas, penalty, self.tol, self.stop_early, self.weight
        solved = solve_paths(X[None], self.y[None], splits, *settings)
        path = solved.path(0)
        return path, solved.paths.deviance[0, 1:, : len(path.lambdas)]

    def _adaptive_path(self, X: Floats, penalty: Penalty, sizes: Floats) -> tuple[Path, Floats]:
        y, weight, (train, held_out) = self.y, self.weight, self.splits
        whole, *folds = penalty.factor / sizes
        top = fit_path(X, y, None, replace(penalty, factor=whole), self.tol, weight).lambdas[0]
        # Weighting spreads the columns' points of entry, so the grid runs lower than the lasso's.
        lambdas = top / whole.mean() * np.geomspace(1, 1e-3 if len(y) < X.shape[1] else 1e-5, 60)

        def weighted(rows: Bools | slice, factor: Floats) -> Path:
            # The solver rescales factors to average 1. Undo that, so that folds share a lambda.
            grid, scaled = lambdas * factor.mean(), replace(penalty, factor=factor)
            return fit_path(X[rows], y[rows], grid, scaled, self.tol, weight[rows])

        sums = []
        for fitted, scored, factor in zip(train, held_out, folds, strict=True):
            fold = weighted(fitted, factor)
            risk = np.clip(expit(X[scored] @ fold.coefs.T + fold.intercepts), 1e-5, 1 - 1e-5)
            cases, controls = (weight * y)[scored], (weight * (1 - y))[scored]
            sums.append(-2 * (cases @ np.log(risk) + controls @ np.log1p(-risk)))
        return replace(weighted(slice(None), whole), lambdas=lambdas), np.array(sums)

    def _last(self, X: Floats, penalty: Penalty, lambdas: Floats, train: Bools) -> Floats:
        return last_of_each(X, self.y, train, lambdas, penalty, self.tol, self.weight)


@dataclass(frozen=True, eq=False)
class CoxLoss(Loss):
    data: CoxData

    def residuals(self) -> Floats:
        follow_up = self.data.follow_up
        return follow_up.event - follow_up.accrued(follow_up.hazard.cumsum())

    def curvature(self, X: Floats, penalty: Penalty, variance: Floats) -> float:
        return float(np.average(self.data.follow_up.event, weights=self.weight))

    def concordance(self, score: Floats) -> float:
        return concordance(self.data.follow_up, score)[0]

    def intercept(self, score: Floats) -> float:
        return 0.0

    def standardised_fits(self, X: Floats, tuned: Tuned) -> Floats:
        data, best = replace(self.data, X=X), tuned.path.lambdas[[tuned.chosen]]
        return cox_path(data, self.splits, best, tuned.penalty, self.tol).last_fits

    def _path(self, X: Floats, penalty: Penalty, sizes: Floats | None) -> tuple[Path, Floats]:
        data, adaptive = replace(self.data, X=X), None if sizes is None else 1 / sizes
        path = cox_path(data, self.splits, self.lambdas, penalty, self.tol, adaptive)
        return path, path.deviance

    def _last(self, X: Floats, penalty: Penalty, lambdas: Floats, train: Bools) -> Floats:
        path = cox_path(replace(self.data, X=X), (train, ~train), lambdas, penalty, self.tol)
        return path.fold_coefs


def mean_and_error(sums: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Deviance per row and its standard error, from sums shaped (..., folds, lambdas)."""
    sums, sizes = sums[..., sizes > 0, :], sizes[sizes > 0]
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
