"""Faults in data that read well: a copy of the outcome, and misspelt sites."""

import re
import shlex
from collections.abc import Set
from difflib import get_close_matches

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, listed
from labshift.core.finding import Finding
from labshift.core.names import quoted

LEAST_FOR_A_COPY = 50  # rows in each class; fewer can be separated by a merely strong marker
FEW_VALUES = 12  # a marker with no more than these is a code or a score, not continuous


def find_misspelt_sites(cohort: Cohort) -> list[Finding]:
    """A finding for sites of a row or two whose names are nearly those of large ones."""
    sizes, names = np.bincount(cohort.site), cohort.site_names
    large = [names[site] for site in np.argsort(-sizes)[:200] if sizes[site] >= 20]
    pairs = [
        f"{quoted([names[site]])} beside {quoted([near])}"
        for site in np.flatnonzero(sizes <= 2)[:200]
        for near in get_close_matches(names[site], large, n=1, cutoff=0.8)
        if re.findall(r"\d+", near) == re.findall(r"\d+", names[site])
    ]
    explanation = f"A site of a row or two has nearly the name of a large one: {listed(pairs, 4)}."
    remedy = "It was merged as a small site. If it is a misspelling, correct it."
    return [Finding("similar_sites", explanation, remedy, urgent=True)] if pairs else []


def refuse_copies(cohort: Cohort, named: Set[str]) -> None:
    """Refuse markers that alone give the outcome away, unless the user named them."""
    case = cohort.events.event == 1
    if min(case.sum(), (~case).sum()) < LEAST_FOR_A_COPY:
        return
    values = cohort.markers
    copies = [
        name
        for j in np.flatnonzero(~(cohort.numeric & _plainly_overlap(values, case)))
        if (name := cohort.names[j]) not in named
        if _separates(values[case, j], values[~case, j], name in cohort.levels)
    ]
    if copies:
        subject = f"Each of {quoted(copies)}" if copies[1:] else quoted(copies)
        raise InputError(
            f"{subject} alone separates the outcome perfectly, "
            "so it is likely a copy of the outcome. Leave it out with --exclude "
            f"{shlex.quote(','.join(copies[:8]))}, or name it in --markers if it is a real marker."
        )


def _plainly_overlap(values: Floats, case: Bools) -> Bools:
    """The columns whose first rows show many values and classes that overlap, as most do."""
    one, other = (np.sort(values[np.flatnonzero(rows)[:30]], axis=0) for rows in (case, ~case))
    many = (one[1:] > one[:-1]).sum(axis=0) >= FEW_VALUES
    return many & (one[0] <= np.fmax.reduce(other)) & (other[0] <= np.fmax.reduce(one))


def _separates(cases: Floats, controls: Floats, categorical: bool) -> bool:
    one, other = cases[~np.isnan(cases)], controls[~np.isnan(controls)]
    if min(len(one), len(other)) < LEAST_FOR_A_COPY:
        # A tumour stage is recorded for every case and for no control.
        return {len(one) / len(cases), len(other) / len(controls)} == {0, 1}
    if not categorical and (one.min() > other.max() or one.max() < other.min()):
        return True
    if (other == one[0]).any() or not (categorical or len(set(one[:30].tolist())) <= FEW_VALUES):
        return False
    few = categorical or len(np.union1d(one, other)) <= FEW_VALUES
    return few and not np.isin(one, other).any()
