"""Rows that are too unlike the training data, or too incomplete, to be given a risk.

The score is a sum of parts, one a marker. Each part is a multiple of the score, plus a remainder,
and the remainders are taken as exchangeable. So two numbers a marker stand for their covariances.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.core.errors import listed
from labshift.predictors.applicability.inputs import Column, ModelInputs, figure, present
from labshift.predictors.applicability.profile import SHARES, Contribution, MarkerProfile, Profile
from labshift.predictors.saved_model import CategoricalMarker, NumericMarker
from labshift.preprocessing.imputation.regression import ImputationModel
from labshift.preprocessing.imputation.single import from_auxiliaries
from labshift.preprocessing.terms.expansion import undefined_rows
from labshift.preprocessing.transform import unlogged

LEAST_EFFECT = 0.5  # in log odds
RARE_SHARE = 0.005
_FEWEST_TO_ALIGN = 10

MOST_UNKNOWN = 2 / 3
_CENTRAL_80 = 2.563  # in SDs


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
    if profile.empty_share < RARE_SHARE:
        odd.add(inputs.empty, "none of the model's markers was measured")
    zeros = inputs.all_zeros & bool(inputs.shares or profile.zero_share < RARE_SHARE)
    odd.add(zeros, "every measured marker is 0 or below its limit")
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
    matters = inputs.model.gain * moves >= LEAST_EFFECT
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


def contributions(inputs: ModelInputs, gradients: Floats) -> dict[str, Contribution]:
    """Learn them from the training rows. `gradients` are each score's, by the first layer."""
    parts = np.vstack([_parts(inputs, each, k) for k, each in enumerate(gradients)])
    score = parts.sum(axis=1)
    if not (total := score @ score) > 0:
        return {}
    variances, covariances = np.einsum("ij,ij->j", parts, parts) / total, score @ parts / total
    place = inputs.cohort.position
    return {
        marker.name: Contribution(
            variance=float(f"{variances[place[marker.name]]:.3g}"),
            covariance=float(f"{covariances[place[marker.name]]:.3g}") + 0.0,
            restored=_restored(inputs, marker),
        )
        for marker in inputs.model.weighted
    }


def _parts(inputs: ModelInputs, gradients: Floats, score: int) -> Floats:
    """What each marker adds to each row's score, less its mean."""
    model, preparation = inputs.model, inputs.preparation
    design, own = preparation.encoded(inputs.adjusted, False), preparation.sources >= 0
    by_column = (design - design.mean(axis=0)) * (gradients @ model.first_weights.T)
    parts = np.zeros((len(model.markers), len(design)))
    np.add.at(parts, preparation.sources[own], by_column.T[own])
    for name in model.expansion.markers:
        place, held = inputs.cohort.position[name], inputs.values.copy()
        marker = model.markers[place]
        held[:, place] = (
            marker.fill if isinstance(marker, NumericMarker) else marker.coding.shares.argmax()
        )
        moves = inputs.log_odds - inputs.score(replace(inputs.adjusted, markers=held))
        parts[place] = moves[:, score] - moves[:, score].mean()
    return parts.T


def _restored(inputs: ModelInputs, marker: NumericMarker | CategoricalMarker) -> float:
    if marker.guess is None or not marker.guess.helpers:
        return 0.0
    place, filled = inputs.cohort.position[marker.name], inputs.filled
    rows = np.flatnonzero(~filled.gaps[:, place])
    true = filled.shares.get(place, inputs.values[:, [place]])[rows]
    errors = true - from_auxiliaries([marker.guess], 0 * rows, inputs.adjusted, rows, filled.gaps)
    return round(max(1 - float(errors.var(axis=0).sum() / true.var(axis=0).sum()), 0.0), 2)


def unknown_share(inputs: ModelInputs, profile: Profile) -> Floats:
    """For each row, the variance of what imputation gets wrong, over that of the score."""
    markers = [marker for marker in inputs.model.weighted if marker.name in profile.markers]
    place, gaps = inputs.cohort.position, inputs.filled.gaps
    lost = gaps[:, [place[marker.name] for marker in markers]].astype(np.float64)
    if not lost.any():
        return np.zeros(len(gaps))
    known = _known(markers, profile)
    for column, marker in enumerate(markers):
        rows = np.flatnonzero(lost[:, column])
        if len(rows) and marker.guess and known[column].restored:
            present = ~gaps[rows[:, None], [place[part.name] for part in marker.guess.helpers]]
            patterns, pattern = np.unique(present, axis=0, return_inverse=True)
            share = _explained(marker.guess, patterns) / _explained_by_all(marker.guess)
            lost[rows, column] = np.sqrt(1 - known[column].restored * share.clip(0, 1))[pattern]
    along = np.array([part.covariance for part in known])
    across = (np.array([part.variance for part in known]) - along**2).clip(1e-12)
    shares = across / across.sum()
    # The remainders sum to 0, so they are drawn as from a finite population.
    scatter = (lost**2 @ across - (lost @ across) ** 2 / across.sum()).clip(0)
    return ((lost @ along) ** 2 + scatter / max(1 - shares @ shares, 1e-9)).clip(0, 1)


def _explained(imputation: ImputationModel, patterns: Bools) -> Floats:
    return (imputation.weights(patterns) * imputation.covariances).sum(axis=(1, 2))


def _explained_by_all(imputation: ImputationModel) -> float:
    return max(
        float(_explained(imputation, np.ones((1, len(imputation.helpers)), bool))[0]), 1e-300
    )


def _known(
    markers: list[NumericMarker | CategoricalMarker], profile: Profile
) -> list[Contribution]:
    """Format 2 has no contributions, so its markers are taken to be independent."""
    known = [profile.markers[marker.name] for marker in markers]
    if stored := [one.contribution for one in known if one.contribution]:
        return stored
    sds = np.array([_sd(one) for one in known])
    variances = (np.array([one.pull for one in known]) * sds) ** 2
    return [
        Contribution(
            variance=share,
            covariance=share,
            restored=min(_explained_by_all(imputation) / sd**2, 1)
            if imputation and imputation.helpers
            else 0,
        )
        for imputation, sd, share in zip(
            (marker.guess for marker in markers),
            sds.clip(1e-100),
            variances / (variances.sum() or 1),
            strict=True,
        )
    ]


def _sd(known: MarkerProfile) -> float:
    if known.spread:
        return float(np.ptp(known.spread.quantiles)) / _CENTRAL_80
    return float(np.ptp(known.codes or (0, 1))) / 2


def filled_in(inputs: ModelInputs) -> list[str]:
    """For each row, its missing markers that have a weight, in words; or empty text."""
    names = np.array([marker.name for marker in inputs.model.weighted])
    gaps = inputs.filled.gaps[:, [inputs.cohort.position[name] for name in names]]
    notes = [""] * len(gaps)
    for row in np.flatnonzero(gaps.any(axis=1)).tolist():
        notes[row] = listed(names[gaps[row]])
    return notes
