"""How much of a row's score is left unknown once its gaps are filled in.

The score is a sum of parts, one a marker. Each part is a multiple of the score, plus a remainder,
and the remainders are taken as exchangeable. So two numbers a marker stand for their covariances.
"""

from dataclasses import replace

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.core.errors import listed
from labshift.predictors.applicability.inputs import ModelInputs
from labshift.predictors.applicability.profile import Contribution, MarkerProfile, Profile
from labshift.predictors.saved_model import CategoricalMarker, NumericMarker
from labshift.preprocessing.imputation.regression import ImputationModel
from labshift.preprocessing.imputation.single import helper_values

MOST_UNKNOWN = 2 / 3
_CENTRAL_80 = 2.563  # in SDs


def contributions(inputs: ModelInputs, gradients: Floats) -> dict[str, Contribution]:
    """Learn them from the training rows. `gradients` are the score's, by the first layer."""
    parts = _parts(inputs, gradients)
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


def _parts(inputs: ModelInputs, gradients: Floats) -> Floats:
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
        moves = inputs.log_odds - inputs.score(replace(inputs.cohort, markers=held))
        parts[place] = moves - moves.mean()
    return parts.T


def _restored(inputs: ModelInputs, marker: NumericMarker | CategoricalMarker) -> float:
    if marker.guess is None or not marker.guess.helpers:
        return 0.0
    place, filled = inputs.cohort.position[marker.name], inputs.filled
    rows = np.flatnonzero(~filled.gaps[:, place])
    true = filled.shares.get(place, inputs.values[:, [place]])[rows]
    errors = true - marker.guess.of(helper_values(marker.guess, inputs.adjusted, rows, filled.gaps))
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
