"""What a rule gains over treating all and treating none, in patients it was not fitted to.

The last axis runs over rows. Any before it run over a panel's markers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.special import stdtr, stdtrit

from labshift.core.arrays import Bools, Floats, Ints
from labshift.evaluation.treatment.ranks import flattened, percentile_bins
from labshift.evaluation.treatment.trial import Trial, by_patient, summed_by
from labshift.pooling.paired import PairedDifference, pool_gaps
from labshift.pooling.pooled import Pooled
from labshift.pooling.priors import SPREADS
from labshift.stats.estimate import Estimate, wald

_TIE = 1e-9


def treats(effect: Floats, least_benefit: float) -> Bools:
    """Who is marker-positive. A benefit of exactly the least counts, whatever the rounding."""
    return effect >= least_benefit - _TIE


@dataclass(frozen=True, eq=False)
class Advice:
    """What rules fitted without a patient say of that patient.

    Attributes:
        treat: The share of those rules that treat.
        untreated: Their mean risk without treatment.
        treated: Their mean risk with it.
        unrest: The sum of squares of all the folds' decisions about their mean.
        seen: The share that treat among the rules that were fitted to this patient.
    """

    treat: Floats
    untreated: Floats
    treated: Floats
    unrest: Floats
    seen: Floats

    @classmethod
    def of(cls, risks: Floats, place: Ints, fold: Ints, least_benefit: float) -> "Advice":
        """From risks by arm, place and fold left out, and each row's place and fold.

        `fold` may have a line for each of several draws, which are then averaged. Each draw's
        folds are numbered on from the last one's.
        """
        fold, width = np.atleast_2d(fold), risks.shape[-1]
        place, risks = flattened(place, risks.shape[-2]), risks.reshape(2, -1, width)
        held_out = place * width + fold.reshape(len(fold), *[1] * (place.ndim - 1), -1)
        folds = np.diff(fold.min(axis=1), append=width)
        decisions = treats(risks[0] - risks[1], least_benefit).astype(np.float64)
        votes, own = decisions @ np.eye(len(fold)).repeat(folds, axis=0), decisions.take(held_out)
        unrest = (votes * (folds - votes) @ (1 / folds)).take(place)
        seen = (votes @ (1 / (folds - 1))).take(place) - np.tensordot(1 / (folds - 1), own, 1)
        untreated, treated = (arm.take(held_out).sum(axis=0) for arm in risks)
        parts = own.sum(axis=0), untreated, treated, unrest, seen
        return cls(*(part / len(fold) for part in parts))

    @classmethod
    def mean(cls, repeats: Sequence["Advice"]) -> "Advice":
        if len(repeats) == 1:
            return repeats[0]
        names = [field.name for field in fields(cls)]
        return cls(*(np.mean([getattr(one, name) for one in repeats], axis=0) for name in names))


@dataclass(frozen=True)
class Gain:
    """A mean gain, with a t distribution for its error. For a panel, an array of them."""

    estimate: Any
    se: Any
    freedom: int

    def interval(self, level: float = 0.95) -> Estimate:
        half = float(stdtrit(self.freedom, (1 + level) / 2)) * self.se
        return Estimate(self.estimate, self.se, self.estimate - half, self.estimate + half)

    @property
    def p_value(self) -> Any:
        """Twice the one-sided p-value: under 0.05 just when the 95% interval is above zero."""
        errors = self.estimate / np.where(self.se > 0, self.se, np.inf)
        return np.minimum(1.0, 2 * stdtr(self.freedom, -errors))


@dataclass(frozen=True, eq=False)
class Scores:
    """Each row's advice, with an unbiased measure of its net benefit from treatment.

    Attributes:
        benefit: Randomisation makes its mean the true fall in risk, less the least benefit,
            however wrong the fitted risks are. They only take out noise.
        noise: Its variance if treatment gave just the least benefit.
    """

    treat: Floats
    seen: Floats
    unrest: Floats
    benefit: Floats
    noise: Floats
    patient: Ints

    @classmethod
    def of(cls, trial: Trial, advice: Advice, least_benefit: float) -> "Scores":
        arm, share, untreated, treated = trial.arm, trial.share, advice.untreated, advice.treated
        residual = trial.bad.astype(np.float64) - np.where(arm, treated, untreated)
        offset = _site_offsets(residual, trial).take(trial.site, axis=-1)
        contrast = np.where(arm, -1 / share, 1 / (1 - share))
        surprise = trial.stands_for * (residual - offset)
        benefit = untreated - treated + contrast * surprise - least_benefit
        pooled = share * treated + (1 - share) * untreated + offset
        low = np.clip(pooled - (1 - share) * least_benefit, 0, 1 - least_benefit)
        high = low + least_benefit
        noise = trial.inflation(1, low) * low * (1 - low) / share
        noise += trial.inflation(0, high) * high * (1 - high) / (1 - share)
        return cls(advice.treat, advice.seen, advice.unrest, benefit, noise, trial.patient)

    def take(self, rows: Bools) -> "Scores":
        return Scores(*(getattr(self, field.name)[rows] for field in fields(self)))

    def gain(self, treat_all: bool) -> Gain:
        """The rule's net gain over treating everyone, or over treating no one."""
        variance = self.sampling_variance(treat_all) + self.shared_training_variance
        return Gain(self.mean_gain(treat_all), np.sqrt(variance), max(self._patients - 1, 1))

    def mean_gain(self, treat_all: bool) -> Any:
        return np.vecdot(self.treat - treat_all, self.benefit) / len(self.patient)

    def sampling_variance(self, treat_all: bool) -> Any:
        """The variance of the mean gain, had the rules been fixed beforehand.

        A few patients can agree by luck, so it is never less than under the null hypothesis.
        """
        change = self.treat - treat_all
        gains = change * self.benefit
        observed = self._squares(gains - gains.mean(axis=-1, keepdims=True))
        return np.maximum(observed, np.vecdot(change**2, self.noise)) / len(self.patient) ** 2

    @cached_property
    def shared_training_variance(self) -> Any:
        """What the variance gains because each fold helps to train the others' rules.

        It is bounded by how much the folds' rules disagree (Efron and Stein's inequality), and
        to first order by the square of the rules' optimism. This is the smaller bound.
        """
        disagreement = self._squares(np.sqrt(self.unrest) * self.benefit)
        optimism = np.vecdot(self.seen - self.treat, self.benefit)
        return np.minimum(disagreement, optimism**2) / len(self.patient) ** 2

    @cached_property
    def _patients(self) -> int:
        return int(np.count_nonzero(np.bincount(self.patient)))

    def _squares(self, values: Floats) -> Floats:
        sums = by_patient(self.patient if self._patients < len(self.patient) else None, values)
        return np.vecdot(sums, sums)


def _site_offsets(residual: Floats, trial: Trial) -> Floats:
    """How far each large site's event rate is from the fitted risks, with arms counted equally."""
    sums, totals = (
        summed_by(trial.stratum, trial.stands_for * each, trial.sizes.size)
        for each in (residual, 1)
    )
    rates = sums / np.maximum(totals, 1)
    return (rates[..., ::2] + rates[..., 1::2]) / 2 * trial.large_sites


def average_effect(trial: Trial) -> Estimate:
    """The fall in risk from treating everyone, with the arms compared within sites."""
    untreated, treated = (np.full(len(trial), rate) for rate in trial.rates)
    everyone = np.ones(len(trial))
    advice = Advice(everyone, untreated, treated, 0 * everyone, everyone)
    return Estimate(*map(float, Scores.of(trial, advice, 0).gain(treat_all=False).interval()))


def pool_gains(trial: Trial, scores: Scores, treat_all: bool) -> tuple[Pooled, dict[int, Estimate]]:
    """The gain pooled over sites, and at each. A small site has no interval of its own.

    A site's own variance shrinks to nothing as the rule comes to equal the default there, so
    weights from it would favour sites that gain nothing. These depend on the arms' sizes and
    their censoring alone.
    """
    codes = np.flatnonzero(trial.sizes.all(axis=1))
    sites = [scores.take(trial.site == code) for code in codes]
    gains = np.array([site.mean_gain(treat_all) for site in sites])
    sampling = np.array([site.sampling_variance(treat_all) for site in sites])
    estimates = {
        int(code): wald(gain, variance if trial.large_sites[code] else np.nan)
        for code, gain, variance in zip(codes, gains, sampling, strict=True)
    }
    sizes = trial.sizes[codes].sum(axis=1)
    by_arm = [
        np.bincount(trial.site, trial.inflation(arm, rate))[codes] / sizes / trial.sizes[codes, arm]
        for arm, rate in enumerate(trial.rates)
    ]
    design = np.sum(by_arm, axis=0)
    # With equal arms and no censoring, 4 / design is the number of patients.
    unit = 4 * (sizes**2 @ sampling) / (sizes**2 @ design) if len(codes) else 0.0
    gaps = [
        PairedDifference(gain, unit, size, 1) for gain, size in zip(gains, 4 / design, strict=True)
    ]
    pooled = pool_gaps(gaps, SPREADS["gain"], scores.shared_training_variance)
    return pooled.mapped(lambda gain: np.clip(gain, -1, 1)), estimates


def range_ceiling(scores: Scores, values: Floats) -> float:
    """The most that a marker could gain, with no curve assumed.

    It is the largest upper 95% limit among all rules that treat, or spare, one range of the values.
    The truly best of them is among those tried, so its limit needs no allowance for their number.
    """
    bins = percentile_bins(np.unique(values, return_inverse=True)[1])
    # Sums over the bins below each edge. A range is the difference between two edges.
    benefit, noise = (
        np.concatenate([[0], np.bincount(bins, each).cumsum()])
        for each in (scores.benefit, scores.noise)
    )
    by_patient = coo_array((scores.benefit, (scores.patient, bins + 1))).tocsr()
    products = (by_patient.T @ by_patient).toarray().cumsum(axis=0).cumsum(axis=1)
    low, high = np.triu_indices(len(benefit), 1)
    squares = products[high, high] + products[low, low] - 2 * products[low, high]
    other_squares = products[-1, -1] + squares - 2 * (products[-1, high] - products[-1, low])
    inside, inside_noise = benefit[high] - benefit[low], noise[high] - noise[low]
    outside = benefit[-1] - inside
    reach = stdtrit(len(np.unique(scores.patient)) - 1, 0.975)
    inside_reach = reach * np.sqrt(np.maximum(squares, inside_noise))
    outside_reach = reach * np.sqrt(np.maximum(other_squares, noise[-1] - inside_noise))
    treating = np.minimum(inside_reach + inside, outside_reach - outside)
    sparing = np.minimum(inside_reach - inside, outside_reach + outside)
    return float(max(treating.max(), sparing.max(), 0) / len(values))
