"""A saved model's risks in a table, what stands against them, and what the user should know."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted, listed
from labshift.core.finding import Finding
from labshift.core.nouns import Nouns
from labshift.core.outcome import Events
from labshift.metrics.scoring import Scoring, estimate_of, sample_of
from labshift.predictors.applicability.batches import BatchVerdicts, judge_batches
from labshift.predictors.applicability.inputs import ModelInputs, places
from labshift.predictors.applicability.limits import other_limits
from labshift.predictors.applicability.rows import (
    MOST_UNKNOWN,
    OddRows,
    filled_in,
    odd_rows,
    unknown_share,
)
from labshift.predictors.applicability.shifts import swapped_codes
from labshift.predictors.applicability.sites import objections
from labshift.predictors.bridging.parts import Adaptation
from labshift.predictors.saved_model import NumericMarker, SavedModel

_FEWEST_TO_HARMONISE = 20
_FEWEST_TO_JUDGE_A_LAB = 5
_MOST_OBJECTIONS = 3
_FAILED_BATCH = "its batch failed"


@dataclass(frozen=True, eq=False)
class Judgement:
    """What stands against giving risks.

    Attributes:
        objections: Each reason why a whole site cannot be served.
        odd: The rows that are unlike the training data, or whose batch is.
        sparse: The other rows of which too little was measured.
        notes: For each row, why it is odd or sparse, or what was filled in; or empty text.
    """

    objections: tuple[Finding, ...]
    odd: Bools
    sparse: Bools
    notes: list[str]
    batches: BatchVerdicts | None = None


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
    batches: pd.DataFrame | None = None


def predict(model: SavedModel, cohort: Cohort, extrapolate: bool = False) -> Prediction:
    """Refuse a site, or withhold a batch or a row, where the training data cannot vouch for it."""
    travelling, judgement = verdict_on_map(model.adaptation, extrapolate), judge(model, cohort)
    if judgement.objections and not extrapolate:
        raise _refusal(judgement.objections)
    odd, prediction = judgement.odd, applied(model, cohort)
    risk = prediction.risk.copy() if extrapolate else np.nan * prediction.risk
    if not odd.all():
        if odd.any():  # A harmoniser must not learn a site's shift from the odd rows.
            prediction = applied(model, cohort.take(~odd))
        risk[~odd] = prediction.risk
    if not extrapolate:
        risk[judgement.sparse] = np.nan
    batches, singly = judgement.batches, odd | judgement.sparse
    findings = (
        *travelling,
        *judgement.objections,
        *(batches.findings if batches else ()),
        *_odd_rows(cohort, singly & ~batches.failed if batches else singly, extrapolate),
        *(() if odd.all() else prediction.findings),
    )
    table = batches.table if batches else None
    return Prediction(model, cohort, risk, prediction.medians, findings, judgement.notes, table)


def verdict_on_map(how: Adaptation | None, extrapolate: bool) -> tuple[Finding, ...]:
    """Refuse a model whose bridge failed, and give the doubt about any other."""
    if how and how.failed and not extrapolate:
        raise _refusal(how.findings)
    return how.findings if how else ()


def _refusal(against: Sequence[Finding]) -> InputError:
    shown, rest = against[:_MOST_OBJECTIONS], len(against) - _MOST_OBJECTIONS
    sentences = [finding.explanation for finding in shown]
    if rest > 0:
        sentences.append(f"There {'is' if rest == 1 else 'are'} {rest:,} more like these.")
    sentences += dict.fromkeys(finding.remedy for finding in shown)
    return InputError(" ".join([*sentences, "--extrapolate predicts regardless."]))


def _odd_rows(cohort: Cohort, odd: Bools, extrapolate: bool) -> Iterator[Finding]:
    if not odd.any():
        return
    noun = Nouns.of(cohort.outcome).prediction
    rows = f"{counted(int(odd.sum()), 'row')} (row {listed(cohort.rows[odd], most=5)})"
    if extrapolate:
        doubt = f"The training data cannot vouch for the {noun} of {rows}."
        yield Finding("rows_extrapolated", doubt, "The note column says why.", urgent=True)
    else:
        yield Finding(
            "rows_withheld",
            f"No {noun} is given for {rows}.",
            "Correct or measure the values, give a code for unknown with --missing, or give "
            "--extrapolate.",
        )


def judge(model: SavedModel, cohort: Cohort) -> Judgement:
    """A batch that fails does not count against its site, unless no other is left."""
    inputs = ModelInputs(model, cohort.select(model.names))
    whole = _judge_rows_and_sites(inputs)
    if cohort.batch is None:
        return whole
    batches, against = judge_batches(inputs, model.profile), whole.objections
    failed = batches.failed
    if failed.any() and not failed.all():
        rest = ModelInputs(model, inputs.cohort.take(~failed))
        against = _judge_rows_and_sites(rest).objections
    notes = [_FAILED_BATCH if out else note for out, note in zip(failed, whole.notes, strict=True)]
    return Judgement(against, whole.odd | failed, whole.sparse & ~failed, notes, batches)


def _judge_rows_and_sites(inputs: ModelInputs) -> Judgement:
    """A model of format 1 has no profile, and so objects to no value."""
    model, cohort, profile = inputs.model, inputs.cohort, inputs.model.profile
    odd = odd_rows(inputs, profile) if profile else OddRows(len(cohort))
    unknown = unknown_share(inputs, profile) if profile else np.zeros(len(cohort))
    flagged, sparse = odd.flagged(), unknown > MOST_UNKNOWN
    notes = [
        why or _about_gaps(names, share)
        for why, names, share in zip(odd.notes(), filled_in(inputs), unknown.tolist(), strict=True)
    ]
    beyond = model.saving.beyond_training(model, cohort)
    notes = [why or note for why, note in zip(beyond, notes, strict=True)]
    flagged = flagged | np.array(beyond, object).astype(bool)
    against = objections(inputs, profile, odd) if profile else ()
    return Judgement(tuple(against), flagged, sparse & ~flagged, notes)


def odd_samples(what: str, noun: str, model: str, rows: Ints) -> Iterator[Finding]:
    """Of the rows that an update or a map leaves out."""
    if len(rows):
        yield Finding(
            "odd_samples",
            f"The {what} leaves out {counted(len(rows), noun)} with values that are not credible "
            f"at this lab either (row {listed(rows, most=5)}).",
            f"labshift predict with the {model} model names the values.",
        )


def _about_gaps(names: str, unknown: float) -> str:
    if unknown > MOST_UNKNOWN:
        return f"{unknown:.0%} of the score's variance is unknown without {names}"
    return names and f"filled in: {names}"


def applied(model: SavedModel, cohort: Cohort) -> Prediction:
    """Every row's risk, whatever the profile would say of it."""
    values, medians = model.transformed(cohort), {}
    for marker, column in zip(model.markers, values.T, strict=True):
        if isinstance(marker, NumericMarker) and not np.isnan(column).all():
            medians[marker.name] = float(np.nanmedian(column))
    findings = (
        *(
            swapped_codes(ModelInputs(model, cohort.select(model.names)), model.profile)
            if model.profile
            else _without_profile(model, medians, len(cohort))
        ),
        *other_limits(model, cohort),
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


def reversals(cohort: Cohort, risk: Floats, level: float) -> Iterator[str]:
    """Where the rows with the event have the lower risks, by a one-sided Mann-Whitney test.

    With times, they are set against the censored rows, which is what swapped codes would swap. That
    also happens where patients at high risk drop out, so a model that clearly ranks is let be.
    """
    everywhere, status = places(cohort), cohort.outcome.strata()
    for where, rows in everywhere if isinstance(cohort.outcome, Events) else ():
        without, having = (risk[rows][status[rows] == code] for code in (0, 1))
        if not (len(having) and len(without) and np.ptp(risk[rows])):
            continue
        test = scipy.stats.mannwhitneyu(having, without, alternative="less")
        if test.pvalue < (level if len(rows) == len(cohort) else level / len(everywhere) ** 2):
            site = sample_of(cohort.take(rows), risk[rows])
            if estimate_of(Scoring.of(site).ranking, site).lower > 0.5:
                continue
            yield (
                f"{where}, the rows with the event have the lower risks (AUC "
                f"{test.statistic / len(having) / len(without):.2f}), so the outcome's codes may "
                "be reversed."
            )
