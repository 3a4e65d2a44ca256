"""What it takes to declare a metric."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from labshift.core.arrays import Floats, Ints
from labshift.metrics.likelihoods import Curve
from labshift.metrics.sample import Sample
from labshift.metrics.score_model import Rates, ScoreModel
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.stats.estimate import Estimate, centred, design_effect, kish_size, wald, wilson

Scale = Literal["proportion", "probit", "log", "ratio", "identity"]


@dataclass(frozen=True, kw_only=True)
class Measure:
    """Anything that is reported or aimed at.

    Attributes:
        label: Its name in a sentence.
        meaning: Its definition, as a phrase that follows the label.
        best: Whether a good model makes it high, low, or near a value. None if none of these.
        per_cent: Whether it is shown as a percentage.
    """

    name: str
    meaning: str
    label: str = ""
    best: Literal["high", "low"] | float | None = "high"
    range: tuple[float, float] = (0.0, 1.0)
    per_cent: bool = False

    @property
    def better(self) -> int:
        """1 if more is better, −1 if less is, and 0 if neither."""
        return (self.best == "high") - (self.best == "low")

    @property
    def ideal(self) -> float | None:
        return self.best if isinstance(self.best, float) else None


def by_name(*measures: Measure) -> dict[str, Measure]:
    return {measure.name: measure for measure in measures}


class RowScores(NamedTuple):
    """The rows that count toward a mean, with their scores, weights and patients.

    `strata` are groups whose shares of the weight were fixed, and so add no error.
    """

    scores: Floats
    weights: Floats
    patient: Ints | None
    strata: Ints | None = None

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
        pull = self.weights * centred(self.scores, self.weights, self.strata)
        if self.strata is not None and pull @ pull > 1e-20:
            error = pull @ pull / self.weights.sum() ** 2
            return self.variance / error / design_effect(pull, self.patient)
        return kish_size(self.weights) / design_effect(pull, self.patient)

    def less(self, other: "RowScores") -> "RowScores":
        return self._replace(scores=self.scores - other.scores)


@dataclass(frozen=True, kw_only=True)
class Metric(Measure):
    """A measure of performance that can be estimated from a weighted sample.

    Attributes:
        scale: On which it is pooled.
        estimate: Its value in a sample that has rows, with a standard error and 95% interval.
        timed: The same for a time-to-event sample, where its weights alone are not enough.
        needs_time: It is only for such samples.
        quick: The value alone, where that is much cheaper.
        exact: Its true value when the score's distribution is known.
        rows: If it is a mean over rows, gives their scores.
        from_rates: If sensitivity, specificity and prevalence fix it, gives it from them.
        additive: It is a mean over rows that the model does not choose. So two models' rows can
            be paired, and its mean over labs is its value at their mean rates.
        likelihood: Gives a site's log likelihood, where a small one's is far from normal.
        timed_likelihood: The same for a time-to-event sample.
        descriptive: It depends on how long a site follows its patients, so it is not forecast.
        with_prevalence: It moves with the prevalence, though each class's risks stay the same.
        needs_risks: It means nothing for a score that is not a probability.
        chance: Its value for a model that guesses, where that is one number.
        drawn: The widest axis that is worth drawing, where that is narrower than its range.
        digits: The decimals that it is shown with.
    """

    scale: Scale
    estimate: Callable[[Sample], Estimate]
    exact: Callable[[ScoreModel], Floats]
    timed: Callable[[TimedSample], Estimate] | None = None
    needs_time: bool = False
    quick: Callable[[Sample], float] | None = None
    rows: Callable[[Sample], RowScores] | None = None
    from_rates: Callable[[Rates], Floats] | None = None
    additive: bool = False
    likelihood: Callable[[Sample], Curve | None] | None = None
    timed_likelihood: Callable[[TimedSample], Curve | None] | None = None
    descriptive: bool = False
    with_prevalence: bool = False
    needs_risks: bool = False
    chance: float | None = None
    drawn: tuple[float, float] | None = None
    digits: int = 2

    def of(self, sample: Sample) -> Estimate:
        """NaN where it is undefined."""
        if self.timed and isinstance(sample, TimedSample) and len(sample):
            return sample.estimated(self.timed)
        return sample.estimated(self.estimate) if sample.weights.any() else Estimate()

    def curve(self, sample: Sample) -> Curve | None:
        """A site's log likelihood, if the metric declares one."""
        if isinstance(sample, TimedSample):
            return self.timed_likelihood(sample) if self.timed_likelihood else None
        return self.likelihood(sample) if self.likelihood else None

    def value(self, sample: Sample) -> float:
        return (
            self.quick(sample) if self.quick and sample.weights.any() else self.of(sample).estimate
        )


def proportion(
    from_rates: Callable[[Rates], Floats], among: Callable[[Sample], Any], **about: Any
) -> Metric:
    """A share of right calls. `among` gives each row's weight in it, or whether it counts."""

    def rows(sample: Sample) -> RowScores:
        weights = sample.weights * among(sample)
        counts, right = weights > 0, (sample.called == sample.case).astype(np.float64)
        patient = None if sample.patient is None else sample.patient[counts]
        strata = None if sample.strata is None else sample.strata[counts]
        return RowScores(right[counts], weights[counts], patient, strata)

    def estimate(sample: Sample) -> Estimate:
        counted = rows(sample)
        share, size = min(counted.mean, 1.0), counted.size
        return wilson(share * size, size)._replace(estimate=share)

    return Metric(
        scale="proportion",
        per_cent=True,
        estimate=estimate,
        quick=lambda sample: rows(sample).mean,
        exact=lambda model: from_rates(model.rates),
        rows=rows,
        from_rates=from_rates,
        **about,
    )


def loss(of_rows: Callable[[Sample], Floats], most: float, **about: Any) -> Metric:
    """The mean of a loss that each row has, from 0 to `most`."""

    def rows(sample: Sample) -> RowScores:
        return RowScores(of_rows(sample), sample.weights, sample.patient, sample.strata)

    def estimate(sample: Sample) -> Estimate:
        losses, count = rows(sample), len(sample)
        if count == 1:
            return Estimate(losses.mean)
        variance = losses.variance * count / (count - 1) / losses.size
        if sample.timed:
            pull = sample.with_estimated_weights(losses.weights * losses.scores / count)
            variance = float(pull @ pull) * design_effect(pull, sample.patient)
        found = wald(losses.mean, variance)
        return found._replace(lower=max(found.lower, 0.0), upper=min(found.upper, most))

    return Metric(
        scale="log",
        with_prevalence=True,
        best="low",
        range=(0.0, most),
        estimate=estimate,
        quick=lambda sample: rows(sample).mean,
        rows=rows,
        additive=True,
        needs_risks=True,
        **about,
    )


def concordance_of(timed: Callable[[TimedSample], Estimate], **about: Any) -> Metric:
    """A share of pairs of patients whose events came in the order of their risks."""
    return Metric(
        scale="probit",
        needs_time=True,
        timed=timed,
        estimate=lambda sample: Estimate(),
        exact=lambda model: np.nan * model.prevalence,
        chance=0.5,
        drawn=(0.2, 1),
        **about,
    )
