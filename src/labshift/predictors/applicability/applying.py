"""A saved model's risks in a table, with what the user should know of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import counted, listed
from labshift.core.finding import Finding
from labshift.predictors.applicability.mirrors import swapped_codes
from labshift.predictors.applicability.view import View
from labshift.predictors.saved_model import NumericMarker, SavedModel

_FEWEST_TO_HARMONISE = 20
_FEWEST_TO_JUDGE_A_LAB = 5


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's risks at a new lab.

    Attributes:
        risk: NaN where it is withheld.
        medians: Each numeric marker's median at the new lab, on the model's scale.
        notes: For each row, why it is withheld or what was filled in; or empty text.
    """

    model: SavedModel
    cohort: Cohort
    risk: Floats
    medians: dict[str, float]
    findings: tuple[Finding, ...]
    notes: list[str]


def applied(model: SavedModel, cohort: Cohort) -> Prediction:
    """Every row's risk, whatever the profile would say of it."""
    values, medians = model.transformed(cohort), {}
    for marker, column in zip(model.markers, values.T, strict=True):
        if isinstance(marker, NumericMarker) and not np.isnan(column).all():
            medians[marker.name] = float(np.nanmedian(column))
    findings = (
        *(
            swapped_codes(View(model, cohort.select(model.names)), model.profile)
            if model.profile
            else _without_profile(model, medians, len(cohort))
        ),
        *_gaps(model, cohort),
        *_small_batches(model, cohort),
    )
    return Prediction(model, cohort, model.risk(cohort), medians, findings, [""] * len(cohort))


def _without_profile(model: SavedModel, medians: dict[str, float], rows: int) -> Iterator[Finding]:
    """Format 1 kept only usual ranges. A median far outside one most often means other units."""
    yield Finding(
        "no_profile",
        "This model was saved without a profile of its training data, so other units, other codes "
        "and impossible values may pass unseen.",
        "Fit it again to have them checked.",
    )
    if rows < _FEWEST_TO_JUDGE_A_LAB and model.shares:
        return  # A species that is usually absent may well abound in one patient.
    strange = []
    for marker in model.weighted:
        if not isinstance(marker, NumericMarker) or marker.name not in medians:
            continue
        (low, high), median = marker.usual_range, medians[marker.name]
        # One patient may well be extreme; the median of a lab should not be.
        margin = (high - low) * (0.25 if rows >= _FEWEST_TO_JUDGE_A_LAB else 0.75)
        if low < high and not low - margin <= median <= high + margin:
            strange.append(f"{marker.name} (median {median:.3g}; usually {low:g} to {high:g})")
    if strange:
        scale = f" after the {model.transform} transform" if model.transform else ""
        yield Finding(
            "outside_training_range",
            f"Far from the training data{scale}: {listed(strange, most=4)}.",
            "Check the units and the codes for missing values. If the lab really reads "
            "differently, recalibrate on local samples.",
            urgent=model.harmonise is None,
        )


def _gaps(model: SavedModel, cohort: Cohort) -> Iterator[Finding]:
    names = tuple(marker.name for marker in model.weighted)
    if not names:
        return
    missing = np.isnan(cohort.select(names).markers)
    if (empty := np.isnan(cohort.select(model.informing).markers).all(axis=1)).any():
        yield Finding(
            "no_markers_measured",
            f"{counted(int(empty.sum()), 'row')} had none of the model's markers "
            f"(row {listed(cohort.rows[empty], most=5)}).",
            "Their risk is that of a typical training patient, and says nothing about them.",
            urgent=True,
        )
    if mostly := [name for name, gone in zip(names, missing.mean(0), strict=True) if gone > 0.5]:
        yield Finding(
            "mostly_missing",
            f"Missing in most rows, and so filled in: {listed(mostly)}.",
            "The model tells patients apart less well without them.",
        )


def _small_batches(model: SavedModel, cohort: Cohort) -> Iterator[Finding]:
    if model.harmonise is None:
        return
    yield Finding(
        "uses_site_markers",
        "This model corrects each site from the rows that are given together, so one patient's "
        "risk depends on the others in the file.",
    )
    if (smallest := int(np.bincount(cohort.site).min())) < _FEWEST_TO_HARMONISE:
        yield Finding(
            "small_batch",
            f"A site has only {counted(smallest, 'row')}, too few to tell the lab's shift from "
            "the patients' own values. A single row is left uncorrected.",
            f"Give at least {_FEWEST_TO_HARMONISE} typical samples of the lab together.",
            urgent=True,
        )
