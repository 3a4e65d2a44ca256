"""Unpenalised logistic regression on a few columns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from labshift.core.arrays import Floats

_MOST_STEPS = 200
_LONGEST_MOVE = 30.0  # In logits. Newton's step is wild where the fitted risks are near 0 or 1.


@dataclass(frozen=True, eq=False)
class LogisticFit:
    """A fit whose numbers are always finite.

    Attributes:
        coef: One per column. Collinear columns share their effect.
        covariance: The inverse information, or its pseudo-inverse under collinearity.
        deviance: Twice the negative log-likelihood, without any penalty.
        converged: The objective stopped improving.
        separated: No finite maximum exists, so some coefficients are large and arbitrary.
    """

    coef: Floats
    covariance: Floats
    deviance: float
    converged: bool
    separated: bool


def fit_logistic(
    design: ArrayLike,
    outcome: ArrayLike,
    offset: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    ridge: ArrayLike = 0.0,
) -> LogisticFit:
    """Maximum likelihood by Newton's method. The design holds its own intercept column.

    `ridge` is the precision of a normal prior centred on 0, for every coefficient or for each.
    """
    columns = np.asarray(design, np.float64)
    y = np.asarray(outcome, np.float64)
    mass = np.ones(len(y)) if weights is None else np.asarray(weights, np.float64)
    # Columns of one size let the pseudo-inverse tell collinearity from mere units.
    size = np.sqrt((columns**2).mean(axis=0))
    size[size == 0] = 1.0
    columns = columns / size
    precision = np.asarray(ridge, np.float64) / size**2

    def deviance(logits: Floats) -> float:
        return 2 * float(mass @ (softplus(logits) - y * logits))

    coef = np.zeros(columns.shape[1])
    logits = np.zeros(len(y)) + (0.0 if offset is None else np.asarray(offset, np.float64))
    objective, converged, counted = deviance(logits), False, mass > 0
    for _ in range(_MOST_STEPS):
        odds = np.exp(logits.clip(-700, 700))
        complement = 1 / (1 + odds)
        risk = odds * complement
        spread = np.maximum(risk * complement, 1e-30)
        information = (columns.T * (mass * spread)) @ columns + np.diag(precision)
        inverse = pseudo_inverse(information)
        score = columns.T @ (mass * (y * complement - (1 - y) * risk)) - precision * coef
        step = inverse @ score
        move = columns @ step
        longest = float(np.abs(move * counted).max(initial=0))
        if converged or longest < 1e-10:
            converged = True
            break
        share = min(1.0, max(_LONGEST_MOVE, np.abs(logits).max()) / longest)
        for _ in range(40):
            trial = deviance(logits + share * move) + precision @ (coef + share * step) ** 2
            if trial <= objective + 1e-12 * (1 + objective):
                break
            share /= 2
        coef, logits = coef + share * step, logits + share * move
        converged = objective - trial < 1e-10 * (objective + 0.1)
        objective = trial
    # At a true maximum the next step is nothing; under separation it stays about one logit.
    separated = converged and longest > 0.1
    covariance = inverse / np.outer(size, size)
    return LogisticFit(coef / size, covariance, deviance(logits), bool(converged), bool(separated))


def fit_firth(design: ArrayLike, outcome: ArrayLike, weights: ArrayLike = 1.0) -> LogisticFit:
    """Firth's penalised fit, which has a finite and sensible maximum under separation."""
    columns, y = np.asarray(design, np.float64), np.asarray(outcome, np.float64)
    mass = np.asarray(weights, np.float64)
    leverage = np.full(len(y), columns.shape[1] / len(y))
    for _ in range(_MOST_STEPS):
        # Jeffreys' prior acts as half a case and half a control, shared out by leverage.
        fit = fit_logistic(
            columns, (mass * y + leverage / 2) / (mass + leverage), None, mass + leverage
        )
        logits = columns @ fit.coef
        spread = mass * expit(logits) * expit(-logits)
        covariance = pseudo_inverse((columns.T * spread) @ columns)
        previous, leverage = leverage, spread * ((columns @ covariance) * columns).sum(axis=1)
        if converged := bool(np.abs(leverage - previous).max() < 1e-7):
            break
    deviance = float(2 * (mass * (softplus(logits) - y * logits)).sum())
    return LogisticFit(fit.coef, covariance, deviance, converged, separated=False)


def softplus(logits: Floats) -> Floats:
    """log(1 + exp(x)), several times as fast as `logaddexp`."""
    return np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))


def pseudo_inverse(symmetric: Floats) -> Floats:
    """Of each matrix in the last two axes."""
    if symmetric.shape[-1] == 1:
        return 1 / np.where(symmetric > 1e-300, symmetric, np.inf)
    values, vectors = np.linalg.eigh(symmetric)
    kept = values > np.maximum(1e-14 * values[..., -1:], 1e-300)
    return (vectors / np.where(kept, values, np.inf)[..., None, :]) @ vectors.mT
