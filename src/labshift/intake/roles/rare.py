"""Labels that few patients have. One could be a name, and its effect would give their outcome."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import listed
from labshift.core.finding import Finding
from labshift.core.names import RARE, category_key, quoted
from labshift.intake.roles.markers import Markers
from labshift.metrics.sharing.ledger import FEWEST

NEW_AND_RARE = "(rare new labels)"
_NOTHING_LEFT = f"no two labels that {FEWEST} patients have"


def holders(codes: Ints, count: int, patient: Ints | None) -> Ints:
    """How many patients have each of `count` labels. A code of -1 is missing."""
    known = codes >= 0
    if patient is None:
        return np.bincount(codes[known], minlength=count)
    pairs = np.unique(patient[known] * count + codes[known])
    return np.bincount(pairs % max(count, 1), minlength=count)


def merged(
    values: Floats, labels: Sequence[str], patient: Ints | None, known: Iterable[str] | None = None
) -> tuple[Floats, tuple[str, ...]]:
    """With the rare labels as one, which comes last, or as missing if they are too few together.

    Where a model is applied, those that are `known` to it stay, and the rest are never missing.
    """
    codes = np.where(np.isnan(values), -1, values).astype(np.int64)
    rare = holders(codes, len(labels), patient) < FEWEST
    if known is not None and rare.any():
        keys = set(map(category_key, known))
        rare &= [category_key(label) not in keys for label in labels]
    if not rare.any():
        return values, tuple(labels)
    kept = tuple(label for label, gone in zip(labels, rare, strict=True) if not gone)
    recoded = np.where(rare, len(kept), np.cumsum(~rare) - 1.0)
    if known is not None:
        kept += (NEW_AND_RARE,)
    elif holders(np.append(rare, False)[codes] - 1, 1, patient)[0] >= FEWEST:
        kept += (RARE,)
    else:
        recoded[rare] = np.nan
    return np.append(recoded, np.nan)[codes], kept


def without_rare_labels(markers: Markers, cohort: Cohort, source: str) -> Cohort:
    """For training rows. `markers` keeps the account of what was done."""
    levels, columns, lost = dict(cohort.levels), {}, []
    for name, labels in list(levels.items()):
        column = cohort.position[name]
        values, levels[name] = merged(cohort.markers[:, column], labels, cohort.patient)
        if levels[name] == labels:
            continue
        columns[column] = values
        if len(levels[name]) < 2 and name not in markers.named:
            markers.withdraw(name, _NOTHING_LEFT)
        elif RARE in levels[name]:
            remark = f"Labels that under {FEWEST} patients have were merged as {RARE}"
            markers.remarks.setdefault(remark, []).append(name)
        else:
            rows = cohort.rows[np.isnan(values) & ~np.isnan(cohort.markers[:, column])]
            lost.append(f"{name} (row {listed(rows, 4)})")
    if lost:
        text = f"Labels that under {FEWEST} patients have were taken as missing: {listed(lost, 6)}."
        markers.findings.append(Finding("rare_label", text, "Check their spelling."))
    if not columns:
        return cohort
    if not markers.names:
        raise markers.none_left(source)
    matrix = cohort.markers.copy()
    matrix[:, list(columns)] = np.transpose(list(columns.values()))
    cohort = replace(cohort, markers=matrix, levels=levels)
    return cohort.select(tuple(markers.names)) if len(markers.names) < len(cohort.names) else cohort


def hide_new_labels(
    markers: Markers, known: Mapping[str, Sequence[str]], patient: Ints | None
) -> None:
    """Of the labels that a model or a formula does not know, merge those that are rare here."""
    for place, name in enumerate(markers.names):
        if name in known:
            markers.columns[place], markers.levels[name] = merged(
                markers.columns[place], markers.levels[name], patient, known[name]
            )


def unseen_labels(markers: Markers, known: Mapping[str, Sequence[str]]) -> Iterator[Finding]:
    """The `known` labels come first among each marker's."""
    for name, values in zip(markers.names, markers.columns, strict=True):
        if not (trained := known.get(name)) or not (new := values >= len(trained)).any():
            continue
        labels = markers.levels[name][len(trained) :]
        shown = [quoted([label]) for label in labels if label != NEW_AND_RARE]
        if NEW_AND_RARE in labels:
            rows = markers.table.rows[values == np.nanmax(values)]
            shown.append(f"a rare label (row {listed(rows, 3)})")
        fate = f"count as {RARE}" if RARE in trained else "are filled in as if missing"
        yield Finding(
            "unseen_category",
            f"'{name}' holds {listed(shown)} in {new.sum():,} of {len(new):,} rows, where the "
            f"model knows only {quoted(trained)}. They {fate}.",
            "If these are other spellings of the same categories, recode them.",
            urgent=bool(new.mean() > 0.5),
        )
