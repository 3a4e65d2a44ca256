"""Sites whose markers are coded or measured unlike the training data's."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from labshift.core.arrays import Floats, Ints
from labshift.core.errors import counted, listed
from labshift.core.finding import Finding
from labshift.core.names import RARE
from labshift.core.nouns import Nouns
from labshift.metrics.sharing.ledger import FEWEST
from labshift.predictors.applicability.inputs import Column, ModelInputs, figure, present
from labshift.predictors.applicability.profile import FEWEST_TO_SUMMARISE, SHARES, Profile
from labshift.predictors.applicability.rows import OddRows
from labshift.predictors.applicability.shifts import (
    FEWEST_TO_JUDGE,
    SLIP_EFFECT,
    Shift,
    cause,
    other_width,
    shift_of,
)
from labshift.predictors.saved_model import CategoricalMarker, NumericMarker
from labshift.preprocessing.transform import unlogged
from labshift.stats.estimate import figures_apart

_SHIFT_EFFECT = 1.5  # the change in log odds that is refused though no slip is evident
_CATEGORY_EFFECT = 0.25
_MANY_MISCODED, _MANY_ODD = 0.1, 0.25
_MOST_NAMED = 3

_CONVERT = (
    "Convert the values to the training data's units. If the lab really reads differently, run "
    "labshift recalibrate: with --bridge on samples that the home lab also measured, with "
    "--controls-only on known controls, or on labelled samples."
)


def objections(inputs: ModelInputs, profile: Profile, odd: OddRows) -> list[Finding]:
    """Why sites cannot be served. Small sites are also judged together."""
    cohort, columns, flagged = inputs.cohort, inputs.in_use(profile), odd.flagged()

    def against(rows: Ints, where: str) -> list[Finding]:
        here = [column.take(rows) for column in columns]
        coding = [*_miscodings(here, cohort.levels, where), *_proportions(here, where)]
        shifts = [*_other_widths(inputs, here, where)] or [*_shifts(inputs, here, where)]
        shifts = shifts or [*_many_odd(odd, rows, where)]
        return coding or shifts or [*_moved_risks(inputs, profile, rows[~flagged[rows]], where)]

    sites = inputs.sites
    found = []
    for name, rows in sites.items():
        # The name of a site of a few patients would point to them.
        unnamed = len(sites) > 1 and len(rows) < FEWEST
        small_site = f"At the small site of row {cohort.rows[rows[0]]}"
        found += against(rows, small_site if unnamed else f"At site '{name}'")
    small = [rows for rows in sites.values() if len(rows) < FEWEST_TO_SUMMARISE]
    if found or len(small) < 2:
        return found
    return against(np.concatenate(small), "At the small sites taken together")


def _miscodings(
    columns: Sequence[Column], levels: Mapping[str, Sequence[str]], where: str
) -> Iterator[Finding]:
    for column in columns:
        name, raw = column.name, column.raw
        if isinstance(column.marker, CategoricalMarker):
            if not is_recoded(column, levels[name]):
                continue
            known = [f"'{category.label}'" for category in column.marker.categories]
            strays = raw[raw >= len(known)]
            labels = [levels[name][code] for code in np.unique(strays).astype(int)]
            shown = [f"'{label}'" for label in labels]
        elif column.known.codes and _are_many(len(strays := raw[column.miscoded]), raw):
            known = [f"{code:g}" for code in column.known.codes]
            labels = shown = [f"{value:g}" for value in np.unique(strays)]
        else:
            continue
        repeated = len(labels) <= min(len(strays) / 2, 5)  # Other values may be patients' own.
        remedy = "Recode it as in training."
        extra = len(np.unique(present(raw))) - len(labels) >= len(known)
        if repeated and extra and not labels[-1].startswith(RARE.split()[0]):
            remedy = f"If {shown[-1]} means unknown, give --missing '{name}={labels[-1]}'. "
            remedy += "Otherwise recode it as in training."
        yield Finding(
            "miscoded_marker",
            f"{where}, '{name}' holds {listed(shown) if repeated else 'other values'} in "
            f"{len(strays):,} of {counted(len(raw), 'row')}, where training had only "
            f"{listed(known)}.",
            remedy,
            urgent=True,
        )


def _are_many(strays: int, raw: Floats) -> bool:
    return strays >= max(2, _MANY_MISCODED * len(present(raw)))


def is_recoded(column: Column, levels: Sequence[str]) -> bool:
    """Whether unseen categories replace known ones, or are a third code beside two.

    A category that is merely new is filled in from the training data.
    """
    assert isinstance(column.marker, CategoricalMarker)
    shares, raw = column.marker.coding.shares, present(column.raw).astype(int)
    strays = raw[raw >= len(shares)]
    if column.known.pull < _CATEGORY_EFFECT or not _are_many(len(strays), column.raw):
        return False
    absent = shares[~np.isin(np.arange(len(shares)), raw)].sum()
    numbered = len(shares) == 2 and all(label.lstrip("-").isdigit() for label in levels)
    return numbered or len(strays) == len(raw) or (1 - absent) ** len(raw) < 0.001


def are_proportions(columns: Sequence[Column]) -> bool:
    """Whether markers that were large counts in training are now small fractions."""
    counts = [column for column in columns if column.known.mean_count]
    if len(counts) < 2:
        return False
    raw = np.column_stack([column.raw for column in counts])
    usual = np.broadcast_to([column.known.mean_count or 0 for column in counts], raw.shape)
    above = raw > 0
    if above.sum() < 2 or np.nansum(raw, axis=1).max() > 100.5:
        return False
    return bool((raw[above] % 1 > 0).mean() > 0.8 and np.median(usual[above] / raw[above]) > 10)


def _proportions(columns: Sequence[Column], where: str) -> Iterator[Finding]:
    if are_proportions(columns):
        names = listed((f"'{c.name}'" for c in columns if c.known.mean_count), _MOST_NAMED)
        yield Finding(
            "proportions_for_counts",
            f"{where}, {names} look like proportions, where training had counts.",
            "Give the counts, or fit with --transform log-relative, which takes either.",
            urgent=True,
        )


def _shifts(inputs: ModelInputs, columns: Sequence[Column], where: str) -> Iterator[Finding]:
    shifted = [
        (inputs.model.gain * column.known.pull, column, shift)
        for column in columns
        if (shift := shift_of(column.values, column.known.spread))
    ]
    shifted.sort(key=lambda item: -item[0] * item[2].distance)
    grave = [
        (column, shift)
        for influence, column, shift in shifted
        if influence * shift.excess >= _SHIFT_EFFECT
        or (
            influence * shift.distance >= SLIP_EFFECT
            and (shift.apart or _cause(inputs, column, shift))
        )
    ]
    joint = np.sqrt(sum((influence * shift.excess) ** 2 for influence, _, shift in shifted))
    if not grave and joint >= _SHIFT_EFFECT:
        grave = [(column, shift) for _, column, shift in shifted]
    if grave:
        clauses = "; ".join(_described(inputs, *item) for item in grave[:_MOST_NAMED])
        if (rest := len(grave) - _MOST_NAMED) > 0:
            clauses += f". {counted(rest, 'more marker is', 'more markers are')} as far out"
        yield Finding("shifted_marker", f"{where}, {clauses}.", _CONVERT, urgent=True)


def _in_units(inputs: ModelInputs, column: Column, shift: Shift) -> tuple[Floats, Floats, str]:
    """The quantiles here and in training, in the user's units unless the words say otherwise."""
    marker, spread = column.marker, column.known.spread
    assert isinstance(marker, NumericMarker) and spread is not None
    here, training = shift.quantiles, np.array(spread.quantiles)
    if marker.site_mean_and_sd:
        return here, training, " once harmonised"
    if marker.name in inputs.shares:
        return here, training, f" after the {inputs.model.transform} transform"
    if floor := inputs.model.floor_of(marker):
        return np.quantile(present(column.raw), SHARES), unlogged(training, floor), ""
    if marker.transformed:
        undo = np.exp if marker.zero_as else np.expm1
        return np.quantile(present(column.raw), SHARES), undo(training), ""
    return here, training, ""


def _cause(inputs: ModelInputs, column: Column, shift: Shift) -> str | None:
    here, training, other_scale = _in_units(inputs, column, shift)
    return None if other_scale else cause(here, training, len(present(column.raw)))


def _other_widths(inputs: ModelInputs, columns: Sequence[Column], where: str) -> Iterator[Finding]:
    clauses = [f"'{c.name}' is {words}" for c in columns if (words := other_width(inputs, c))]
    if clauses:
        yield Finding(
            "shifted_marker",
            f"{where}, the spread of {listed(clauses, _MOST_NAMED)}, as if in other units, and "
            "harmonising does not make up for it.",
            _CONVERT,
            urgent=True,
        )


def _described(inputs: ModelInputs, column: Column, shift: Shift) -> str:
    here, training, scale = _in_units(inputs, column, shift)
    scale = scale or column.once_mapped
    slip = _cause(inputs, column, shift)
    shown = partial(figure, digits=figures_apart(training))
    if len(present(column.raw)) >= FEWEST_TO_SUMMARISE:
        values = f"lies mostly from {shown(here[0])} to {shown(here[-1])}"
    else:  # The ends of so few values would be patients' own.
        values = f"has a median of {shown(here[2])}"
    return (
        f"'{column.name}' {values}{scale}, against {shown(training[0])} to "
        f"{shown(training[-1])} in training{f' ({slip})' if slip else ''}"
    )


def _many_odd(odd: OddRows, rows: Ints, where: str) -> Iterator[Finding]:
    """When so many rows are past a marker's limits, the site's other rows are suspect too."""
    counts = {name: int(flagged[rows].sum()) for name, flagged in odd.by_marker.items()}
    if not counts:
        return
    total = int(np.any([flagged[rows] for flagged in odd.by_marker.values()], axis=0).sum())
    if total >= max(FEWEST_TO_JUDGE, _MANY_ODD * len(rows)):
        names = sorted(filter(counts.get, counts), key=lambda name: -counts[name])
        yield Finding(
            "many_odd_rows",
            f"{where}, {total:,} of {counted(len(rows), 'row')} have a value far outside "
            f"the training data, in {listed((f'{name!r}' for name in names), _MOST_NAMED)}.",
            f"Give any code for unknown with --missing. {_CONVERT}",
            urgent=True,
        )


def _moved_risks(
    inputs: ModelInputs, profile: Profile, rows: Ints, where: str
) -> Iterator[Finding]:
    """Many small shifts can add up, though no marker stands out."""
    for scores, spread in zip(inputs.log_odds[rows].T, profile.scores, strict=False):
        shift = shift_of(scores, spread)
        if not shift or inputs.model.gain * shift.excess < _SHIFT_EFFECT:
            continue
        above, nouns = shift.quantiles[2] > spread.quantiles[2], Nouns.of(inputs.model)
        way = "above" if above else "below"
        moves = {
            column.name: column.known.pull * abs(np.median(seen) - column.known.spread.quantiles[2])
            for column in inputs.in_use(profile)
            if column.known.spread and len(seen := present(column.values[rows]))
        }
        names = [f"'{name}'" for name in sorted(moves, key=lambda name: -moves[name])]
        most = f" Furthest from training: {listed(names[:_MOST_NAMED])}." if names else ""
        yield Finding(
            "shifted_risks",
            f"{where}, the markers together give {nouns.scores} far {way} "
            f"those of any training lab, and of its {nouns.ends[int(above)]}.{most}",
            _CONVERT,
            urgent=True,
        )
        return
