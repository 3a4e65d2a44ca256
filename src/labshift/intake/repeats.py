"""Finding the column, if there is one, whose repeated values mark the rows of one patient."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.intake.kinds import ID_NAME, PATIENT_NAME
from labshift.intake.labels import Labels, natural_order
from labshift.intake.likeness import Groups, Likeness, Profile
from labshift.intake.markers import Markers
from labshift.intake.missing import BLANKS
from labshift.intake.numbers import matches

_LEAST_VALUES = 8
_EDGE = 50  # of a wide panel of numbers, only so many columns at each end can be an ID
_SURE = np.log(1e4)  # the evidence needed of one column, and more of each among many
_LIKELY = np.log(1e3)
_SURE_IF_NAMED = np.log(20)
_VISITS, _SERIES = 5, 20  # rows to a group: too few for a batch, and too few for a hospital
# Where a sample's ID may hold its patient's: P07a, P07_V2, TCGA-A2-A0T2-01A and V2_P07.
_PARTS = (
    r"^(\D*\d+).*$",
    *(rf"^((?:[^-_. ]+[-_. ]){{{fields}}}).*$" for fields in (1, 2, 3)),
    r"^[^-_. ]+[-_. ](.*)$",
)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A column of many values, some of which repeat.

    Attributes:
        codes: Each row's value as its place in their natural order, or -1 if it has none.
        marker: The column's position among the markers, or -1.
        numeric: It holds numbers that may be measurements.
        worded: Its values have no digits, as with names but also with diagnoses.
        parts: Each row's label, if that is only a part of its cell.
    """

    column: int
    name: str
    codes: Ints
    marker: int = -1
    numeric: bool = False
    worded: bool = False
    parts: Labels | None = None


@dataclass(frozen=True, eq=False)
class Repeats:
    """A column whose groups of rows are as alike as a patient's rows are."""

    by: Candidate
    outcome: Likeness
    markers: Likeness
    rows: int

    @property
    def strength(self) -> float:
        """How much the column explains. An ID beats a baseline measurement that does as well."""
        likeness = max(self.outcome.within, 0) + max(self.markers.within, 0)
        return self.rows * likeness * (0.9 if self.by.numeric or self.by.parts else 1)


def ordered_codes(labels: Labels) -> Ints:
    """Each row's label as its place in natural order, so that P9 lies beside P10."""
    order = sorted(range(len(labels.names)), key=lambda code: natural_order(labels.names[code]))
    return labels.recoded(np.argsort(order).tolist())


def at_sites(codes: Ints, site: Ints) -> Ints:
    """Codes under which one value at two sites is two values."""
    return np.where(codes < 0, -1, site * (codes.max() + 1) + codes)


def find_repeats(
    markers: Markers, cohort: Cohort, profile: Profile, taken: Sequence[int]
) -> Repeats | None:
    """The best such column among all that are not `taken`, be they markers or not."""
    candidates = list(_candidates(markers, cohort, taken))
    found = []
    for candidate in *candidates, *_parts_of_ids(markers):
        named = ID_NAME.fullmatch(candidate.name) and PATIENT_NAME.search(candidate.name)
        # To group by an identifier in error costs no marker, so less evidence will do.
        if candidate.parts:
            bar = _SURE + np.log(len(_PARTS))
        elif named:
            bar = _SURE_IF_NAMED
        elif candidate.column in markers.identifiers:
            bar = _LIKELY
        else:
            bar = _SURE + np.log(len(candidates))
        repeats = _judge(candidate, at_sites(candidate.codes, cohort.site), profile, bar)
        if repeats is None and len(cohort.site_names) > 1:
            repeats = _judge(candidate, candidate.codes, profile, bar, across_sites=True)
        if repeats is not None and not (markers.borrowed and _may_be_an_input(repeats, markers)):
            found.append(repeats)
    if not found:
        return None
    best, *others = sorted(found, key=lambda repeats: -round(repeats.strength, 6))
    for other in others:
        if not other.by.numeric and _gathers(other.by, best.by, cohort.site, profile):
            best = other
    return best


def _may_be_an_input(repeats: Repeats, markers: Markers) -> bool:
    """Rows of one age have like risks from a model of age, so risks alone prove nothing."""
    by = repeats.by
    identifier = by.column in markers.identifiers or ID_NAME.fullmatch(by.name)
    return not identifier and repeats.outcome.within < 0.7


def _judge(
    by: Candidate, codes: Ints, profile: Profile, bar: float, *, across_sites: bool = False
) -> Repeats | None:
    groups = Groups(codes)
    if groups.repeated.sum() < 3:
        return None
    size, outcome = groups.usual_size, profile.in_outcome(groups)
    coded = not by.numeric and not by.worded
    many = by.codes.max() + 1 >= 15 or not by.worded
    if size > _VISITS and (outcome.within < 0.25 or not many):
        return None  # a batch, a hospital or a category
    if size > _SERIES and (outcome.within < 0.9 or by.worded):
        return None
    markers = profile.in_markers(groups, by.marker)
    # Cases are often numbered first, but a measurement or a restarted count must beat its
    # neighbours.
    agreement = outcome.excess if by.numeric or across_sites else outcome.within
    small = size <= _VISITS or (coded and size <= _SERIES)
    by_outcome = small and agreement >= 0.7 and outcome.evidence >= bar
    # A measurement's ties gather at the sites that round it, which makes them a little alike.
    mixed = 0.4 if by.numeric else 0.3
    needed = 0.1 if outcome.within >= 0.9 else 0.2 if agreement >= 0.25 else mixed
    support = outcome.evidence if small and agreement >= 0.7 else 0
    by_markers = markers.excess >= needed and markers.evidence + max(support, 0) >= bar
    if by.numeric and outcome.within < 0.9:
        by_markers &= markers.excess >= markers.within / 2
    return Repeats(by, outcome, markers, groups.repeated_rows) if by_outcome or by_markers else None


def _gathers(coarse: Candidate, fine: Candidate, site: Ints, profile: Profile) -> bool:
    """Whether `fine` marks only the replicates of a sample, and `coarse` a patient's samples."""
    samples = Groups(at_sites(fine.codes, site))
    patients = at_sites(coarse.codes, site).astype(float)
    of_sample = samples.mean(patients)
    if (samples.mean(patients**2) > of_sample**2 + 0.1).any():
        return False
    repeats = _judge(coarse, of_sample.round().astype(np.int64), profile.merged(samples), _SURE)
    return repeats is not None and repeats.outcome.within >= 0.7


def _candidates(markers: Markers, cohort: Cohort, taken: Sequence[int]) -> Iterator[Candidate]:
    table, position = markers.table, cohort.position
    panel = [j for j in range(len(table.names)) if j not in table.aside]
    columns = {*panel[:_EDGE], *panel[-_EDGE:], *table.aside, *markers.identifiers}
    for column, name in enumerate(table.names):
        wanted = column in columns or len(cohort.levels.get(name, ())) >= _LEAST_VALUES
        if column in taken or not (wanted or ID_NAME.fullmatch(name)):
            continue
        marker = position.get(name, -1)
        candidate = (
            Candidate(column, name, _ranks(cohort.markers[:, marker]), marker, numeric=True)
            if marker >= 0 and name not in cohort.levels
            else _labelled(markers, column, marker)
        )
        if candidate and _LEAST_VALUES <= candidate.codes.max() + 1 < (candidate.codes >= 0).sum():
            yield candidate


def _parts_of_ids(markers: Markers) -> Iterator[Candidate]:
    for column in markers.identifiers:
        name, text = markers.table.names[column], markers.table.text(column)
        counts = {len(text.unique())}
        for pattern in _PARTS:
            parts = pc.replace_substring_regex(text, pattern, r"\1")
            if (count := len(parts.unique())) >= _LEAST_VALUES and count not in counts:
                counts.add(count)
                labels = Labels.read(parts, BLANKS)
                yield Candidate(column, name, ordered_codes(labels), parts=labels)


def _ranks(values: Floats) -> Ints:
    return np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1])


def _labelled(markers: Markers, column: int, marker: int) -> Candidate | None:
    name, text = markers.table.names[column], markers.table.text(column)
    spellings = text.unique()
    if not _LEAST_VALUES <= len(spellings) < len(text):
        return None
    if pc.any(pc.match_substring_regex(spellings, r"^-?\d*[.,]\d*[1-9]$")).as_py():
        return None  # a measurement that is not among the markers
    labels = Labels.read(text, BLANKS | markers.reader.missing.own(name))
    numbers = matches(spellings, r"^-?\d+$").mean() > 0.8
    numeric = bool(numbers) and marker < 0 and column not in markers.identifiers
    worded = not any(re.search(r"\d", label) for label in labels.names)
    return Candidate(column, name, ordered_codes(labels), marker, numeric, worded)
