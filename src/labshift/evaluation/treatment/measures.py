"""The summary measures of a treatment-selection marker, and their bootstrap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labshift.core.arrays import Floats
from labshift.engine.seeds import stream
from labshift.engine.workers import Workers
from labshift.evaluation.treatment.gain import treats
from labshift.evaluation.treatment.marker import Marker, MarkerFit, for_rule, over_values
from labshift.evaluation.treatment.trial import Trial

Measures = dict[tuple[str, str], Floats]
"""One value for each weighting, and any panel's markers, by estimator and measure."""

_CELLS_A_BATCH = 200_000  # Rows times samples: enough to vectorise, and little enough for a cache.
_FEWEST_A_BATCH = 8  # The solver fits so many side by side.

_Batch = tuple[Measures, Measures, Floats | None]


@dataclass(frozen=True)
class Policy:
    """What is done without a marker, and the least fall in risk that is worth treating for."""

    treat_all: bool = True
    least_benefit: float = 0.0


def measures(rule: MarkerFit, judge: MarkerFit, policy: Policy) -> Measures:
    """How the rule from one fit does on the patients and risks of another, or of the same.

    `gain` is the net gain over the better of treating all and treating none.
    """
    positive = treats(rule.effect, policy.least_benefit).astype(np.float64)
    sides = 1 - positive, positive
    with np.errstate(invalid="ignore", divide="ignore"):
        mass = judge.present / over_values(judge.present)[..., None, :]
        shares = [_sum(side, mass) for side in sides]
        p_neg, p_pos = shares / np.add(*shares)  # Exactly 1 where the other is 0.
        gained = mass * judge.effect
        benefits = {
            "model": [_sum(side, gained) / p for side, p in zip(sides, shares, strict=True)],
            "empirical": [_difference(judge, side) for side in sides],
        }
        spread, judged = rule.effect - rule.average, gained - mass * judge.average
    found: Measures = {}
    for estimator, (among_negative, among_positive) in benefits.items():
        decision = _decision_measures(p_neg, p_pos, -among_negative, among_positive, policy)
        found |= {(estimator, name): values for name, values in decision.items()}
    found["model", "variance"] = _sum(spread, judged)
    found["model", "total_gain"] = _sum(np.sign(spread), judged)
    return found


def _decision_measures(
    p_neg: Floats, p_pos: Floats, b_neg: Floats, b_pos: Floats, policy: Policy
) -> dict[str, Floats]:
    # A rule that changes nobody's treatment gains exactly nothing, though its subgroup is empty.
    over_all = np.where(p_neg == 0, 0, b_neg * p_neg)
    over_none = np.where(p_pos == 0, 0, b_pos * p_pos)
    net_all = over_all + policy.least_benefit * p_neg
    net_none = over_none - policy.least_benefit * p_pos
    return {
        "theta": over_all if policy.treat_all else over_none,
        "p_neg": p_neg,
        "b_neg": b_neg,
        "b_pos": b_pos,
        "net_gain": net_all if policy.treat_all else net_none,
        "gain": np.minimum(net_all, net_none),
    }


def _difference(fit: MarkerFit, subgroup: Floats) -> Floats:
    """The observed rate untreated less treated, which is undefined if an arm is empty."""
    untreated, treated = (
        _sum(subgroup, fit.events[arm]) / _sum(subgroup, fit.totals[arm]) for arm in (0, 1)
    )
    return untreated - treated


def _sum(left: Floats, right: Floats) -> Floats:
    if right.shape[-1] == 1:
        return (right.mT @ left)[..., 0, :]
    return np.einsum("...vw,...vw->...w", left, right)


@dataclass(frozen=True, eq=False)
class Resampled:
    """One measure in the trial, and in each bootstrap sample.

    Attributes:
        own: Each sample's rule, judged on that sample.
        original: The same rules, judged on the trial.
    """

    apparent: float
    own: Floats
    original: Floats

    def __sub__(self, other: "Resampled") -> "Resampled":
        return Resampled(
            self.apparent - other.apparent, self.own - other.own, self.original - other.original
        )

    def corrected(self) -> tuple[float, float, float]:
        """The estimate and its percentile interval, all moved down by the optimism.

        They are undefined when the measure is, in the trial or in most samples.
        """
        defined = np.isfinite(self.own - self.original)
        if np.isnan(self.apparent) or defined.mean() < 0.5:
            return np.nan, np.nan, np.nan
        optimism = (self.own - self.original)[defined].mean()
        lower, upper = np.quantile(self.own[defined], [0.025, 0.975], method="weibull") - optimism
        return float(self.apparent - optimism), float(lower), float(upper)


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """One marker's measures, and the lines of a continuous marker's rule, in every sample."""

    measures: dict[tuple[str, str], Resampled]
    lines: Floats | None


def bootstrap(
    trial: Trial,
    markers: Sequence[Marker],
    policy: Policy,
    samples: int,
    seed: int,
    workers: Workers,
) -> list[Bootstrap]:
    size = max(_CELLS_A_BATCH // len(trial), _FEWEST_A_BATCH)
    rules = [for_rule(marker) for marker in markers]

    def refit(marker: Marker, rule: Marker, counts: Floats, balanced: Floats) -> _Batch:
        if marker.trial is not trial:
            balanced = marker.trial.balanced(counts[marker.rows])
        fit, lines = marker.fit(balanced), None if rule.categorical else rule.fit(balanced).lines
        return measures(fit, fit, policy), measures(fit, marker.apparent, policy), lines

    def batch(start: int) -> list[_Batch]:
        rng = stream(seed, "bootstrap", start)
        counts = trial.resampled(min(size, samples - start), rng)
        balanced = trial.balanced(counts)
        return [refit(*pair, counts, balanced) for pair in zip(markers, rules, strict=True)]

    if not markers:
        return []
    batches = workers.map(batch, range(0, samples, size), "Bootstrapping the markers")
    return [
        _joined(measures(marker.apparent, marker.apparent, policy), refits)
        for marker, refits in zip(markers, zip(*batches, strict=True), strict=True)
    ]


def _joined(apparent: Measures, batches: Sequence[_Batch]) -> Bootstrap:
    in_sample, original, lines = zip(*batches, strict=True)
    resampled = {
        key: Resampled(
            float(values[0]),
            np.concatenate([batch[key] for batch in in_sample]),
            np.concatenate([batch[key] for batch in original]),
        )
        for key, values in apparent.items()
    }
    # The share that is negative flatters no rule, so it has no optimism to take off.
    for key, one in resampled.items():
        if key[1] == "p_neg":
            resampled[key] = Resampled(one.apparent, one.own, one.own)
    return Bootstrap(resampled, None if lines[0] is None else np.concatenate(lines, axis=2))
