"""Finding the identifier, if there is one, whose repeated values mark rows that belong together.

It finds what the test for near copies cannot: visits that differ widely, and narrow tables.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.intake.cells.kinds import ID_NAME, PATIENT_NAME, are_measurements
from labshift.intake.cells.labels import Labels, natural_order
from labshift.intake.cells.missing import BLANKS
from labshift.intake.roles.icc import Groups, Profile
from labshift.intake.roles.markers import Markers

_LEAST_VALUES = 8
_EDGE = 50  # of a wide panel of numbers, only so many columns at each end can be an ID
_VISITS, _SERIES = 5, 20  # rows to a group: too few for a batch, and too few for a hospital
# Where a sample's ID may hold its patient's: P07a, P07_V2, TCGA-A2-A0T2-01A and V2_P07.
_PARTS = (
    r"^(\D*\d+).*$",
    *(rf"^((?:[^-_. ]+[-_. ]){{{fields}}}).*$" for fields in (1, 2, 3)),
    r"^[^-_. ]+[-_. ](.*)$",
)


class Candidate(NamedTuple):
    """A column of many labels, some of which repeat.

    Attributes:
        known: It is an identifier by its name or its many labels, and not a marker.
        numeric: It holds whole numbers, which may yet be a count of something.
        part: Each label is only a part of its cell.
    """

    name: str
    labels: Labels
    known: bool
    numeric: bool = False
    part: bool = False


def ordered_codes(labels: Labels) -> Ints:
    """Each row's label as its place in natural order, so that P9 lies beside P10."""
    order = sorted(range(len(labels.names)), key=lambda code: natural_order(labels.names[code]))
    return labels.recoded(np.argsort(order).tolist())


def at_sites(codes: Ints, site: Ints) -> Ints:
    """Codes under which one value at two sites is two values."""
    return np.where(codes < 0, -1, site * (codes.max() + 1) + codes)


def find_repeats(markers: Markers, cohort: Cohort, taken: Sequence[int]) -> Candidate | None:
    """Of the columns not `taken` whose rows are as alike as a patient's, that which joins most."""
    candidates = [*_columns(markers, cohort, taken), *_parts_of_ids(markers)]
    if not candidates:
        return None
    profile, best, most = Profile.of(cohort), None, 0.0
    for one in candidates:
        # To group by an identifier in error costs no marker, so less evidence will do.
        named = ID_NAME.fullmatch(one.name) and PATIENT_NAME.search(one.name)
        odds = (20 if named else 1e3) if one.known and not one.part else 1e4 * len(candidates)
        codes, marker = ordered_codes(one.labels), cohort.position.get(one.name, -1)
        for across_sites in (False, True)[: len(cohort.site_names)]:
            groups = Groups(codes if across_sites else at_sites(codes, cohort.site))
            strength = _strength(one, groups, profile, marker, np.log(odds), across_sites)
            if strength > most + 1e-6:
                best, most = one, strength
    return best


def _strength(
    by: Candidate, groups: Groups, profile: Profile, marker: int, bar: float, across_sites: bool
) -> float:
    """The rows that the groups join, times their ICC. It is 0 unless that is a patient's."""
    sizes = groups.sizes[groups.repeated]
    if len(sizes) < 3:
        return 0
    size, outcome = np.median(sizes.repeat(sizes)), profile.in_outcome(groups)
    worded = not any(re.search(r"\d", label) for label in by.labels.names)
    if size > _VISITS and (outcome.within < 0.25 or (worded and len(by.labels.names) < 15)):
        return 0  # a batch, a hospital or a diagnosis
    if size > _SERIES and (outcome.within < 0.9 or worded):
        return 0
    # Cases are often numbered first, but a count of something, or one that restarts, must beat its
    # neighbours.
    agreement = outcome.excess if by.numeric or across_sites else outcome.within
    steady = agreement >= 0.7 and size <= (_VISITS if by.numeric or worded else _SERIES)
    markers = profile.in_markers(groups, marker)
    alike = markers.excess >= (0.1 if outcome.within >= 0.9 else 0.2 if agreement >= 0.25 else 0.3)
    evidence = (max(outcome.evidence, 0) if steady else 0) + (markers.evidence if alike else 0)
    icc = max(outcome.within, 0) + max(markers.within, 0)
    return (sizes - 1).sum() * icc if evidence >= bar else 0


def _columns(markers: Markers, cohort: Cohort, taken: Sequence[int]) -> Iterator[Candidate]:
    table, position = markers.table, cohort.position
    panel = [j for j in range(len(table.names)) if j not in table.aside]
    columns, identifiers = {*panel[:_EDGE], *panel[-_EDGE:], *table.aside}, set(markers.identifiers)
    for column, name in enumerate(table.names):
        known = column in identifiers or bool(ID_NAME.fullmatch(name))
        if column in taken or not (known or column in columns or name in cohort.levels):
            continue
        if name in cohort.levels:
            if len(cohort.levels[name]) < _LEAST_VALUES:
                continue
        elif name in position and not _are_codes(cohort.markers[:, position[name]]):
            continue
        text = table.text(column)
        if not _LEAST_VALUES <= len(text.unique()) < len(text):
            continue
        labels = Labels.read(text, BLANKS | markers.reader.missing.own(name))
        numbers = pd.to_numeric(np.char.replace(labels.names, ",", "."), errors="coerce")
        numeric = not known and name not in cohort.levels and np.isfinite(numbers).mean() > 0.5
        if not (_are_codes(numbers) if numeric else known or not are_measurements(text.unique())):
            continue
        yield Candidate(name or f"column {column + 1}", labels, known, bool(numeric))


def _are_codes(values: Floats) -> bool:
    """Whether numbers were given out and not measured: in turn, at one length, or evenly."""
    if (values % 1 > 0).any() or len(known := np.unique(values[~np.isnan(values)])) < _LEAST_VALUES:
        return False
    low, high = known[0], known[-1]
    if (np.diff(known) == 1).mean() >= 0.8:
        return not 1 < low < 100  # as an age is
    uneven = np.abs((known - low) / (high - low) - np.linspace(0, 1, len(known))).max()
    # Kolmogorov's test at 1%, over a range that starts near 0, as a weight's does not.
    even = uneven < 1.63 / np.sqrt(len(known)) and 0 <= low < high / 10
    return bool(even or (low >= 1000 and len(f"{low:.0f}") == len(f"{high:.0f}")))


def _parts_of_ids(markers: Markers) -> Iterator[Candidate]:
    for column in markers.identifiers:
        name, text = markers.table.names[column], markers.table.text(column)
        counts = {len(text.unique())}
        for pattern in _PARTS:
            parts = pc.replace_substring_regex(text, pattern, r"\1")
            if (count := len(parts.unique())) >= _LEAST_VALUES and count not in counts:
                counts.add(count)
                yield Candidate(name, Labels.read(parts, BLANKS), known=True, part=True)
