"""One marker at a time: its tests, its held-out gain, its measures, its curves and cut-offs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from labshift.core.arrays import Bools, Floats, Ints
from labshift.engine.workers import Workers
from labshift.evaluation.splits import Folds
from labshift.evaluation.treatment.design import MOST_CATEGORIES
from labshift.evaluation.treatment.diagnostics import (
    calibration,
    interaction_p,
    observed_rate,
    separated,
)
from labshift.evaluation.treatment.gain import Advice, Scores, range_ceiling, treats
from labshift.evaluation.treatment.marker import Marker, for_rule
from labshift.evaluation.treatment.measures import Bootstrap, Policy, measures
from labshift.evaluation.treatment.ranking import Row, gain_row
from labshift.evaluation.treatment.ranks import blocks_of
from labshift.evaluation.treatment.trial import Trial

_MOST_ROWS_TOGETHER = 2_000  # With more, all the draws at once would outgrow the cache.

ARMS = ("untreated", "treated")
CURVES = [f"{name}{end}" for name in (*ARMS, "effect") for end in ("", "_lower", "_upper")]
LIMITS = ("estimate", "lower", "upper")

_NEVER_NEGATIVE = ("p_neg", "variance", "total_gain")
_PERCENTILES = np.arange(1, 100, 2)


class Draws(NamedTuple):
    """Draws of folds side by side: each fold's balanced training rows, and each row's folds."""

    counts: Floats
    folds: Ints


def draws_among(trial: Trial, rows: Ints, draws: Sequence[Folds]) -> list[Draws]:
    """Draws of folds of the whole trial, for the part of it that is in these rows."""
    batches = [draws] if len(rows) <= _MOST_ROWS_TOGETHER else [[folds] for folds in draws]
    return [_side_by_side(trial, rows, batch) for batch in batches]


def _side_by_side(trial: Trial, rows: Ints, draws: Sequence[Folds]) -> Draws:
    numbers, training = zip(*(folds.among(rows) for folds in draws), strict=True)
    starts = np.cumsum([0, *(masks.shape[1] for masks in training[:-1])])
    counts = trial.balanced(np.hstack(training).astype(np.float64))
    return Draws(counts, np.stack(numbers) + starts[:, None])


def marker_advice(marker: Marker, batches: Sequence[Draws], least_benefit: float) -> Advice:
    """The advice of one marker's rule, averaged over draws of folds of its own rows."""
    return Advice.mean(
        [
            Advice.of(marker.fit(counts).risks, marker.position, folds, least_benefit)
            for counts, folds in batches
        ]
    )


class Judged(NamedTuple):
    """Each table has a row for each marker, in order. `apparent` has a column for each measure."""

    about: pd.DataFrame
    gains: pd.DataFrame
    apparent: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Judge:
    trial: Trial
    values: Floats
    categorical: Bools
    folds: Sequence[Folds]
    policy: Policy

    def all(self, workers: Workers) -> Judged:
        blocks = list(blocks_of(np.arange(self.values.shape[1]), len(self.trial)))
        done = workers.map(self._block, blocks, "Judging the markers")
        owners, answers = zip(*(part for parts in done for part in parts), strict=True)
        return Judged(*(_stacked(owners, rows) for rows in zip(*answers, strict=True)))

    def _block(self, columns: Ints) -> list[tuple[Ints, list[Row]]]:
        return [(own, self._judged(marker)) for own, marker in self._markers(columns)]

    def _markers(self, columns: Ints) -> Iterator[tuple[Ints, Marker]]:
        """One panel of all that can be in it, and the rest one by one."""
        numeric = columns[~self.categorical[columns]]
        panel, kept = Marker.panel(self.trial, self.values.T[numeric])
        if kept.any():
            yield numeric[kept], panel
        for column in np.setdiff1d(columns, numeric[kept]):
            categorical = bool(self.categorical[column])
            yield column[None], Marker.of(self.trial, self.values[:, column], categorical)

    def _judged(self, marker: Marker) -> list[Row]:
        about: Row = {
            "type": "categorical" if marker.categorical else "continuous",
            "n": len(marker.rows),
            "left_out": len(self.trial) - len(marker.rows),
            "separated": False,
        }
        if not self._can_judge(marker):
            return [about, {}, {}]
        about["interaction_p"] = interaction_p(marker)
        about["separated"] = separated(marker)
        found = measures(marker.apparent, marker.apparent, self.policy)
        apparent = {" ".join(key): found[key][..., 0] for key in reported_measures(self.policy)}
        least = self.policy.least_benefit
        advice = marker_advice(for_rule(marker), self._draws(marker), least)
        return [about, gain_row(marker.trial, advice, least), apparent]

    def _can_judge(self, marker: Marker) -> bool:
        too_many = marker.categorical and len(marker.values) > MOST_CATEGORIES
        if too_many or not marker.usable.all():
            return False
        whole = marker.trial is self.trial
        return whole or all(np.ptp(folds.number[marker.rows]) for folds in self.folds)

    def _draws(self, marker: Marker) -> list[Draws]:
        if marker.trial is self.trial:
            return self._whole_draws
        return draws_among(marker.trial, marker.rows, self.folds)

    @cached_property
    def _whole_draws(self) -> list[Draws]:
        return draws_among(self.trial, np.arange(len(self.trial)), self.folds)


def _stacked(owners: Sequence[Ints], rows: Sequence[Row]) -> pd.DataFrame:
    """Each of `rows` has one value for all its owners, or one for each."""

    def column(name: str) -> np.ndarray:
        pairs = zip(owners, rows, strict=True)
        return np.concatenate([np.full(len(own), row.get(name, np.nan)) for own, row in pairs])

    names = dict.fromkeys(name for row in rows for name in row)
    return pd.DataFrame({name: column(name) for name in names}, np.concatenate(owners)).sort_index()


def reported_measures(policy: Policy) -> list[tuple[str, str]]:
    decision = ["theta", "p_neg", "b_neg", "b_pos", *(["net_gain"] if policy.least_benefit else [])]
    model = [("model", name) for name in (*decision, "variance", "total_gain")]
    return model + [("empirical", name) for name in decision]


def corrected_rows(draws: Bootstrap, policy: Policy, less: Bootstrap | None = None) -> list[Row]:
    """One marker's measures, kept to what each can be, or their differences from another's."""
    rows = []
    for key in reported_measures(policy):
        measure = draws.measures[key] - less.measures[key] if less else draws.measures[key]
        limits = np.array(measure.corrected())
        if less is None:
            limits = limits.clip(0 if key[1] in _NEVER_NEGATIVE else -1, 1)
        row = {"estimator": key[0], "measure": key[1], "apparent": measure.apparent}
        rows.append(row | dict(zip(LIMITS, limits.tolist(), strict=True)))
    return rows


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
    _, lower, upper = level_bands(rule)[2] - least_benefit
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
    least_benefit: float

    def curve_rows(self) -> Iterator[Row]:
        """The chance of the user's event in each arm, and the benefit, along the marker."""
        rule, places = self.rule, list[Row]()
        if self.draws.lines is None:
            bands = level_bands(rule)
            for value, size in zip(*np.unique(self.values, return_counts=True), strict=True):
                level = self.levels[int(value)] if self.levels else f"{value:g}"
                places.append({"level": level, "n": size})
        else:
            rows = np.argsort(self.values)[_PERCENTILES * len(self.values) // 100]
            bands = curve_bands(rule, self.draws.lines, rule.values[rule.position[rows]])
            for percentile, value in zip(_PERCENTILES, self.values[rows], strict=True):
                places.append({"percentile": percentile, "value": value})
        bands[:2] = self._chances(bands[:2])
        for place, band in zip(places, bands.reshape(len(CURVES), -1).T, strict=True):
            row = place | dict(zip(CURVES, band, strict=True))
            yield row | {"treat": bool(treats(row["effect"], self.least_benefit))}

    def cutoff_rows(self) -> Iterator[Row]:
        """Where a ranked marker's rule changes its advice.

        From `lower` to `upper` the effect's 95% band holds the least benefit. A limit is infinite
        where the band holds it as far as the marker was seen.
        """
        if self.draws.lines is None:
            return
        effect, lower, upper = curve_bands(self.rule, self.draws.lines, self.rule.values)[2]
        certainty = np.maximum(lower - self.least_benefit, self.least_benefit - upper)
        positive = treats(effect, self.least_benefit)
        ordered, sizes = np.sort(self.values), np.bincount(self.rule.position)
        ends = sizes.cumsum()
        middles = ordered[ends - 1 - sizes // 2]
        for left in np.flatnonzero(np.diff(positive)).tolist():
            cutoff = _roundest_between(ordered[ends[left] - 1], ordered[ends[left]])
            yield {
                "cutoff": cutoff,
                "lower": _first_certain(middles[left::-1], certainty[left::-1], -np.inf),
                "upper": _first_certain(middles[left + 1 :], certainty[left + 1 :], np.inf),
                "percentile": 100 * np.mean(self.values < cutoff),
                "treat": "above" if positive[left + 1] else "below",
            }

    def share_treated(self) -> float:
        treated = treats(self.rule.apparent.effect, self.least_benefit)
        return float(treated[self.rule.position].mean())

    def calibration_rows(self) -> Iterator[Row]:
        """Nothing for categories, whose fitted risks are the observed ones."""
        for arm, name in enumerate(() if self.marker.categorical else ARMS):
            groups, p_value = calibration(self.marker, arm)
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


def curve_bands(marker: Marker, resampled_lines: Floats, values: Floats) -> Floats:
    """Untreated risk, treated risk and effect; by estimate, lower and upper limit; by value."""
    assert marker.apparent.lines is not None
    fitted, resampled = (
        np.stack([*risks, risks[0] - risks[1]])
        for risks in (
            marker.curves(fitted_lines, values)
            for fitted_lines in (marker.apparent.lines, resampled_lines)
        )
    )
    limits = np.quantile(np.sort(resampled), [0.025, 0.975], axis=2, method="weibull")
    return np.stack([fitted[..., 0], *limits], axis=1)


def level_bands(marker: Marker) -> Floats:
    """As `curve_bands`, for categories: Wilson's intervals, and Newcombe's for the difference."""
    trial = marker.trial
    bands = np.empty((3, 3, len(marker.values)))
    for arm, level in np.ndindex(2, len(marker.values)):
        rows = np.flatnonzero((trial.arm == arm) & (marker.position == level))
        rate = observed_rate(trial.take(rows), trial.weights[rows])
        bands[arm, :, level] = rate.estimate, rate.lower, rate.upper
    effect, reach = bands[0, 0] - bands[1, 0], bands[:2, 1:] - bands[:2, :1]
    down, up = np.hypot(reach[0, 0], reach[1, 1]), np.hypot(reach[0, 1], reach[1, 0])
    bands[2] = effect, effect - down, effect + up
    return bands


def _roundest_between(low: float, high: float) -> float:
    """A cut-off that can be printed in full, so that the rule as printed is the rule as fitted."""
    middle = (low + high) / 2
    rounded = (float(f"{middle:.{figures}g}") for figures in range(1, 16))
    return next((value for value in (0.0, *rounded) if low < value < high), float(middle))


def _first_certain(values: Floats, certainty: Floats, otherwise: float) -> float:
    certain = np.flatnonzero(certainty > 0)
    if not len(certain):
        return otherwise
    around = slice(max(certain[0] - 1, 0), certain[0] + 1)
    return float(np.interp(0, certainty[around], values[around]))
