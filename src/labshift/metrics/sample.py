"""Scored rows: the unit that metrics are estimated from."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from labshift.core.arrays import Bools, Floats, Ints
from labshift.stats.estimate import Estimate, centred, design_effect, kish_size
from labshift.stats.ipcw import rows_by

Threshold = float | Floats
"""One decision threshold for all rows, or one for each."""


class RowScores(NamedTuple):
    """The rows that count toward a mean, with their scores, weights and patients.

    `strata` are groups whose shares of the weight were fixed, and so add no error.
    `sampled` is as in `Predicted`, and `is_share` says that each score is 0 or 1.
    """

    scores: Floats
    weights: Floats
    patient: Ints | None
    strata: Ints | None = None
    sampled: bool = False
    is_share: bool = False

    @property
    def mean(self) -> float:
        return (
            float(self.weights @ self.scores / self.weights.sum())
            if self.weights.any()
            else math.nan
        )

    @property
    def rows(self) -> int:
        return len(self.scores)

    @property
    def variance(self) -> float:
        """Of one row's score, with the divisor of a population."""
        return self._replace(scores=(self.scores - self.mean) ** 2).mean

    @property
    def size(self) -> float:
        """How many independent rows of equal weight would give the mean the same precision."""
        if not self.weights.any():
            return 0.0
        influence = self.weights * centred(self.scores, self.weights, self.strata)
        if (self.sampled or self.strata is not None) and influence @ influence > 1e-20:
            # Heavy rows may by chance hold none of a rare score, and the sandwich would then be far
            # too small. So one more is supposed, with the weight of the population's usual row.
            unseen = (self.sampled and self.is_share) / kish_size(self.weights)
            error = influence @ influence / self.weights.sum() ** 2 + unseen**2
            return (self.variance + unseen) / error / design_effect(influence, self.patient)
        return kish_size(self.weights) / design_effect(influence, self.patient)

    def less(self, other: "RowScores") -> "RowScores":
        return self._replace(scores=self.scores - other.scores)


@dataclass(frozen=True, eq=False)
class Predicted:
    """Outcomes with their predictions. Each family derives its own.

    Attributes:
        risk: The predictions: a number for each row, or a row of them.
        threshold: NaN, unless the family has `Thresholds`.
        patient: Rows that share a number share a patient.
        weight: How many of the population each row stands for, above 0 and on any scale.
        strata: Groups of rows whose shares of the weight were fixed, and not sampled.
        sampled: `weight` undoes a sampling that may follow the outcome. The weights' spread then
            says little of an estimate's precision, and only the rows' influences do.
    """

    family: ClassVar[str]

    outcome: NDArray
    risk: Floats
    threshold: Threshold = 0.5
    patient: Ints | None = None
    weight: Floats | None = None
    strata: Ints | None = None
    sampled: bool = False

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def weights(self) -> Floats:
        """What each row counts for in an estimate, with a mean of 1."""
        return self.mass

    @cached_property
    def mass(self) -> Floats:
        """`weight` alone, before any allowance for censoring, with a mean of 1."""
        if self.weight is None or not len(self):
            return np.ones(len(self))
        return self.weight / self.weight.mean()

    @property
    def cox_weighted(self) -> bool:
        """Whether censoring was found to depend on risk, so that a Cox model gave the weights."""
        return False

    @property
    def patient_count(self) -> int:
        return len(self) if self.patient is None else len(np.unique(self.patient))

    def estimated(self, estimate: Callable[[Self], Estimate]) -> Estimate:
        """Several tables ask for the same estimate, which is made once."""
        if estimate not in self._estimates:
            self._estimates[estimate] = estimate(self)
        return self._estimates[estimate]

    @cached_property
    def _estimates(self) -> dict[Callable, Estimate]:
        return {}

    def take(self, rows: Ints | Bools) -> Self:
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return replace(self, **{name: v[rows] for name, v in values.items() if np.ndim(v)})

    def part(self, rows: Ints | Bools) -> Self:
        """The same rows as a population of their own, whose censoring may follow other rules."""
        return self.take(rows)

    def by(self, group: Ints) -> dict[int, Self]:
        """One sample for each code that occurs, in ascending order."""
        return {int(group[rows[0]]): self.take(rows) for rows in rows_by(group)}

    def with_estimated_weights(self, influence: Floats) -> Floats:
        """Influences on a weighted statistic, where the weights came from these rows themselves."""
        return influence

    def bessel(self, shares: Floats) -> float:
        """The divisor that frees influences of the bias from centring rows with these shares."""
        return math.sqrt(max(1 - float(shares @ shares), 1e-12))

    def variance_of(self, influence: Floats) -> float:
        """Of an estimate on which the rows have these influences."""
        return float(influence @ influence) * design_effect(influence, self.patient)

    def variance_of_mean(self, rows: RowScores) -> float:
        """Of a score that every row has."""
        return rows.variance * len(self) / (len(self) - 1) / rows.size

    def variance_of_sum(self, values: Floats) -> float:
        """The sampling variance of the values' weighted sum."""
        return self.variance_of(self.weights * centred(values, self.weights, self.strata))

    def inflation(self, influence: NDArray) -> float:
        """How many times a weighted fit's variance grows, for its weights and shared patients.

        `influence` is each row's unweighted influence on the estimate.
        """
        weighted = self.weights * influence
        unequal = (weighted @ weighted + 1e-300) / (weighted @ influence + 1e-300)
        return float(unequal) * design_effect(weighted, self.patient)

    @cached_property
    def size(self) -> float:
        """How many independent rows of equal weight would give the mean outcome as precisely."""
        return self.scored(self.outcome.astype(np.float64))._replace(strata=None).size

    @property
    def worth(self) -> float:
        """The size in proportion to which one site's variance is set against another's."""
        return self.size if self.sampled else kish_size(self.weights)

    def scored(self, scores: Floats) -> RowScores:
        """With a score for every row."""
        return RowScores(scores, self.weights, self.patient, self.strata, self.sampled)

    @property
    def cases(self) -> tuple[int, float]:
        """Their number and their share, where the outcome has any such thing."""
        return 0, math.nan


@dataclass(frozen=True, eq=False)
class Sample(Predicted):
    """Cases and controls with their risks. A family whose rows say more derives its own."""

    family: ClassVar[str] = "binary"

    @cached_property
    def case(self) -> Bools:
        return self.outcome == 1

    @property
    def called(self) -> Bools:
        return called_positive(self.risk, self.threshold)

    @cached_property
    def logits(self) -> Floats:
        return safe_logit(self.risk)

    @cached_property
    def prevalence(self) -> float:
        return float(self.weights @ self.outcome / len(self))

    @cached_property
    def has_both_classes(self) -> bool:
        return bool(self.weights[self.case].any() and self.weights[~self.case].any())

    @property
    def sizes_by_class(self) -> Floats:
        """The rows that it would be worth if all were sampled like its controls, or its cases."""
        if not (self.sampled and self.has_both_classes):
            return np.full(2, kish_size(self.weights))
        totals, squares = (np.bincount(self.outcome, self.weights**power) for power in (1, 2))
        return len(self) * totals / squares

    @property
    def rarer_count(self) -> int:
        """How many rows are known to be of the rarer class."""
        return int(np.bincount(self.outcome[self.weights > 0], minlength=2).min())

    def at_prevalence(self, prevalence: float) -> Self:
        """The same cases and controls, weighted to stand for a population of this prevalence."""
        weight = 1 if self.weight is None else self.weight
        return replace(self, weight=weight * self.balancing(prevalence), strata=self.outcome)

    def balancing(self, prevalence: float) -> Floats:
        """The factor on each row's weight that gives this prevalence."""
        totals = np.bincount(self.outcome, self.weights, minlength=2)
        return np.array([1 - prevalence, prevalence])[self.outcome] / totals[self.outcome]

    @property
    def cases(self) -> tuple[int, float]:
        return int(self.case.sum()), self.prevalence


def called_positive(risk: Floats, threshold: Threshold = 0.5) -> Bools:
    """A row is called positive when its risk is above the threshold."""
    return risk > threshold


def safe_logit(risk: Floats) -> Floats:
    """Logits, with a risk of 0 or 1 moved inward to half the least distance of any other risk.

    Where every risk is 0 or 1, they move by half a row's share.
    """
    risk = np.asarray(risk, np.float64)
    logits = logit(risk)
    certain = np.isinf(logits)
    if certain.any():
        others = risk[np.isfinite(logits)]
        nearest = np.minimum(others, 1 - others).min() if others.size else 1 / (risk.size + 1)
        logits[certain] = np.sign(logits[certain]) * -logit(max(nearest / 2, 5e-324))
    return logits
