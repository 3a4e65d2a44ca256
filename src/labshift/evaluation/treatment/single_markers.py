"""The tables that describe one marker at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from labshift.core.arrays import Floats
from labshift.evaluation.treatment import curves, diagnostics
from labshift.evaluation.treatment.ceiling import range_ceiling
from labshift.evaluation.treatment.gain import Advice, Scores
from labshift.evaluation.treatment.marker import Marker
from labshift.evaluation.treatment.measures import Bootstrap, Policy, within_range
from labshift.evaluation.treatment.ranking import Row
from labshift.evaluation.treatment.rules import treats

ARMS = ("untreated", "treated")
CURVES = [f"{name}{end}" for name in (*ARMS, "effect") for end in ("", "_lower", "_upper")]
LIMITS = ("estimate", "lower", "upper")

_PERCENTILES = np.arange(1, 100, 2)


def reported_measures(policy: Policy) -> list[tuple[str, str]]:
    decision = ["theta", "p_neg", "b_neg", "b_pos", *(["net_gain"] if policy.least_benefit else [])]
    model = [("model", name) for name in (*decision, "variance", "total_gain")]
    return model + [("empirical", name) for name in decision]


def corrected_rows(draws: Bootstrap, policy: Policy) -> list[Row]:
    return [
        {"estimator": key[0], "measure": key[1], "apparent": measure.apparent}
        | dict(zip(LIMITS, within_range(key[1], measure.corrected()), strict=True))
        for key in reported_measures(policy)
        for measure in [draws.measures[key]]
    ]


def difference_rows(first: Bootstrap, second: Bootstrap, policy: Policy) -> list[Row]:
    return [
        {"estimator": key[0], "measure": key[1], "apparent": gap.apparent}
        | dict(zip(LIMITS, gap.corrected(), strict=True))
        for key in reported_measures(policy)
        for gap in [first.measures[key] - second.measures[key]]
    ]


def ceiling(rule: Marker, draws: Bootstrap, least_benefit: float) -> float:
    """An upper limit for the gain of the best rule on this marker, whether or not it was found."""
    if not rule.categorical:
        untreated, treated = rule.apparent.risks[:, rule.position, 0]
        nothing = np.zeros(len(rule.rows))
        advice = Advice(nothing, untreated, treated, nothing, nothing)
        return range_ceiling(
            Scores.of(rule.trial, advice, least_benefit), rule.values[rule.position]
        )
    limit = np.nanquantile(draws.measures["model", "gain"].own, 0.975, method="weibull")
    # A small category with no events looks certain to the bootstrap, but not to its own interval.
    _, lower, upper = curves.level_bands(rule)[2] - least_benefit
    shares = np.bincount(rule.position) / len(rule.position)
    return float(max(limit, min((-shares * lower).max(), (shares * upper).max())))


@dataclass(frozen=True, eq=False)
class Described:
    """A marker as its user knows it.

    Attributes:
        rule: The marker as its rule sees it.
        values: Each row's value, in the units of the cut-offs.
        levels: The names of its categories, if it has any.
        event_is_bad: If not, the user's event is the opposite of the outcome that is modelled.
    """

    marker: Marker
    rule: Marker
    values: Floats
    draws: Bootstrap
    levels: tuple[str, ...] | None
    event_is_bad: bool

    def curve_rows(self, least_benefit: float) -> Iterator[Row]:
        """The chance of the user's event in each arm, and the benefit, along the marker."""
        rule, places = self.rule, list[Row]()
        if self.draws.lines is None:
            bands = curves.level_bands(rule)
            for value, size in zip(*np.unique(self.values, return_counts=True), strict=True):
                level = self.levels[int(value)] if self.levels else f"{value:g}"
                places.append({"level": level, "n": size})
        else:
            rows = np.argsort(self.values)[_PERCENTILES * len(self.values) // 100]
            bands = curves.curve_bands(rule, self.draws.lines, rule.values[rule.position[rows]])
            for percentile, value in zip(_PERCENTILES, self.values[rows], strict=True):
                places.append({"percentile": percentile, "value": value})
        bands[:2] = self._chances(bands[:2])
        for place, band in zip(places, bands.reshape(len(CURVES), -1).T, strict=True):
            row = place | dict(zip(CURVES, band, strict=True))
            yield row | {"treat": bool(treats(row["effect"], least_benefit))}

    def cutoff_rows(self, least_benefit: float) -> Iterator[Row]:
        if self.draws.lines is None:
            return
        for cutoff in curves.cutoffs(self.rule, self.draws.lines, self.values, least_benefit):
            yield {
                "cutoff": cutoff.value,
                "lower": cutoff.lower,
                "upper": cutoff.upper,
                "percentile": 100 * np.mean(self.values < cutoff.value),
                "treat": "above" if cutoff.treat_above else "below",
            }

    def share_treated(self, least_benefit: float) -> float:
        return float(treats(self.rule.apparent.effect, least_benefit)[self.rule.position].mean())

    def calibration_rows(self) -> Iterator[Row]:
        """Nothing for categories, whose fitted risks are the observed ones."""
        for arm, name in enumerate(() if self.marker.categorical else ARMS):
            groups, p_value = diagnostics.calibration(self.marker, arm)
            for size, expected, (observed, _, lower, upper) in groups:
                rates = self._chances(np.array([[observed, lower, upper]]))[0]
                yield {
                    "arm": name,
                    "n": size,
                    "expected": expected if self.event_is_bad else 1 - expected,
                    **dict(zip(("observed", "lower", "upper"), rates, strict=True)),
                    "p_value": p_value,
                }

    def _chances(self, risks: Floats) -> Floats:
        """Along the second axis run an estimate, its lower limit and its upper."""
        return risks if self.event_is_bad else 1 - risks[:, [0, 2, 1]]
