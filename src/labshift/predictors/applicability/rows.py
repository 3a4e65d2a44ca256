"""Rows that are too unlike the training data to be given a risk."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.core.errors import listed
from labshift.predictors.applicability.inputs import Column, ModelInputs, figure, present
from labshift.predictors.applicability.profile import SHARES, Profile
from labshift.predictors.saved_model import NumericMarker
from labshift.preprocessing.terms.expansion import undefined_rows
from labshift.preprocessing.transform import unlogged

_LEAST_EFFECT = 0.5  # in log odds
_RARE = 0.005
_FEWEST_TO_ALIGN = 10


@dataclass
class OddRows:
    """`reasons` has the clauses for each odd row, and `by_marker` the rows that a marker flags."""

    size: int
    reasons: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    by_marker: dict[str, Bools] = field(default_factory=dict)

    def flagged(self) -> Bools:
        return np.isin(np.arange(self.size), list(self.reasons))

    def notes(self) -> list[str]:
        """For each row, why it is odd; or empty text."""
        return [listed(self.reasons.get(row, ()), most=3) for row in range(self.size)]

    def add(self, rows: Bools, reason: str) -> None:
        for row in np.flatnonzero(rows).tolist():
            self.reasons[row].append(reason)


def odd_rows(inputs: ModelInputs, profile: Profile) -> OddRows:
    odd = OddRows(len(inputs.cohort))
    if profile.empty_share < _RARE:
        odd.add(inputs.empty, "none of the model's markers was measured")
    zeros = inputs.all_zeros & bool(inputs.shares or profile.zero_share < _RARE)
    odd.add(zeros, "every measured marker is 0")
    for term in inputs.model.expansion.terms:
        undefined = undefined_rows(term, replace(inputs.cohort, markers=inputs.raw))
        odd.add(undefined, f"{term.text} has no value")
    for column in inputs.in_use(profile):
        if not isinstance(column.marker, NumericMarker):
            continue
        if codes := column.known.codes:
            rows = high = column.miscoded
            whys = ("", "where training had only {:g} and {:g}".format(*codes))
        else:
            values = _aligned(inputs, column) if column.marker.site_mean_and_sd else column.values
            if floor := inputs.model.floor_of(column.marker):
                values = _unfloored(column, values, floor)
            low, high = _past_limits(inputs, column, values)
            if floor and (spread := column.known.spread):
                # A little under 0 is a blank taken off. Further under is a code for missing.
                low |= column.raw < -np.exp(spread.quantiles[2])
            rows, whys = low | high, ("far below the training data", "far above the training data")
        if (rows := rows & ~zeros).any():
            odd.by_marker[column.name] = rows
        for row in np.flatnonzero(rows).tolist():
            value = figure(column.raw[row], 6) + column.once_mapped
            odd.reasons[row].append(f"{column.name} is {value}, {whys[int(high[row])]}")
    return odd


def _past_limits(inputs: ModelInputs, column: Column, values: Floats) -> tuple[Bools, Bools]:
    """Values that are not credible, and that give another risk than the nearest usual value."""
    known, spread = column.known, column.known.spread
    usual = values.clip(spread.quantiles[0], spread.quantiles[-1]) if spread else values
    in_term = inputs.beyond_usual(column)
    moves = in_term[1] if in_term else known.pull * np.abs(values - usual)
    matters = inputs.model.gain * moves >= _LEAST_EFFECT
    least = -np.inf if known.least is None else known.least
    most = np.inf if known.most is None else known.most
    return matters & (values < least), matters & (values > most)


def _unfloored(column: Column, values: Floats, floor: float) -> Floats:
    """The floor would hide a value in other units, unless training too had many at the floor."""
    assert isinstance(column.marker, NumericMarker)
    if not unlogged(column.marker.usual_range[0], floor):
        return values
    return values + np.log(np.where(column.raw > 0, np.minimum(column.raw / floor, 1), 1))


def _aligned(inputs: ModelInputs, column: Column) -> Floats:
    """Harmonised values, moved by quantiles: a wild value drags its site's mean and SD along."""
    values, spread = column.values.copy(), column.known.spread
    for rows in inputs.sites.values():
        if spread is None or len(seen := present(values[rows])) < _FEWEST_TO_ALIGN:
            continue
        low, middle, high = np.quantile(seen, SHARES[::2])
        width = spread.quantiles[-1] - spread.quantiles[0]
        rescaled = inputs.model.harmonise == "combat" and high > low and width > 0
        scale = width / (high - low) if rescaled else 1.0
        values[rows] = spread.quantiles[2] + (values[rows] - middle) * scale
    return values
