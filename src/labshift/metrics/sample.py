"""Scored rows: the unit that metrics are estimated from."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from labshift.core.arrays import Bools, Floats, Ints
from labshift.stats.estimate import Estimate, centred, design_effect

Threshold = float | Floats
"""One decision threshold for all rows, or one for each."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Outcomes with their risks.

    Attributes:
        patient: Rows that share a number share a patient.
        weight: How many of the population each row stands for, above 0 and on any scale.
        strata: Groups of rows whose shares of the weight were fixed, and not sampled.
    """

    timed: ClassVar[bool] = False

    outcome: Ints
    risk: Floats
    threshold: Threshold = 0.5
    patient: Ints | None = None
    weight: Floats | None = None
    strata: Ints | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    @cached_property
    def weights(self) -> Floats:
        """The weights, with a mean of 1."""
        if self.weight is None or not len(self):
            return np.ones(len(self))
        return self.weight / self.weight.mean()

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

    def by(self, group: Ints) -> dict[int, Self]:
        """One sample for each code that occurs, in ascending order."""
        order = np.argsort(group, kind="stable")
        codes, starts = np.unique(group[order], return_index=True)
        parts = np.split(order, starts)[1:]
        return {int(code): self.take(rows) for code, rows in zip(codes, parts, strict=True)}

    def at_prevalence(self, prevalence: float) -> Self:
        """The same cases and controls, weighted to stand for a population of this prevalence."""
        weight = 1 if self.weight is None else self.weight
        return replace(self, weight=weight * self.balancing(prevalence), strata=self.outcome)

    def balancing(self, prevalence: float) -> Floats:
        """The factor on each row's weight that gives this prevalence."""
        totals = np.bincount(self.outcome, self.weights, minlength=2)
        return np.array([1 - prevalence, prevalence])[self.outcome] / totals[self.outcome]

    def with_estimated_weights(self, pull: Floats) -> Floats:
        """Pulls on a weighted statistic, where the weights came from these rows themselves."""
        return pull

    def variance_of_sum(self, values: Floats) -> float:
        """The sampling variance of the values' weighted sum."""
        pull = self.weights * centred(values, self.weights, self.strata)
        return float(pull @ pull) * design_effect(pull, self.patient)

    def inflation(self, pull: NDArray) -> float:
        """How many times a weighted fit's variance grows, for its weights and shared patients.

        `pull` is each row's unweighted influence on the estimate.
        """
        weighted = self.weights * pull
        unequal = (weighted @ weighted + 1e-300) / (weighted @ pull + 1e-300)
        return float(unequal) * design_effect(weighted, self.patient)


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
