"""The summary measures of a treatment-selection marker, and their bootstrap."""

from dataclasses import dataclass

import numpy as np

from labshift.core.arrays import Floats
from labshift.evaluation.treatment.marker import MarkerFit, over_values
from labshift.evaluation.treatment.rules import treats

Measures = dict[tuple[str, str], Floats]
"""One value for each weighting, and any panel's markers, by estimator and measure."""

_NEVER_NEGATIVE = ("p_neg", "variance", "total_gain")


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


def within_range(measure: str, values: tuple[float, ...]) -> tuple[float, ...]:
    """Corrected values, kept to what the measure can be."""
    return tuple(np.clip(values, 0 if measure in _NEVER_NEGATIVE else -1, 1).tolist())
