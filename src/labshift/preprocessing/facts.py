"""What a run's data give the steps of training to do, so that the methods describe no idle one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.censoring import awaiting
from labshift.core.cohort import Cohort
from labshift.core.outcome import Events

FEWEST_SHARE, FEWEST_VALUES = 0.05, 50
NEITHER = 2


@dataclass(frozen=True)
class Facts:
    """The defaults are those of simulated labs.

    Attributes:
        sited: Whether there are several sites to train on.
        rows: How many training rows there are, and `markers` how many markers.
        categories: Whether any marker is categorical.
        gaps: Whether a training row lacks a value.
        gaps_in_tests: Whether a row that is held out lacks one, or has an unseen category.
        sparse: Whether a marker has too few values to be learned from.
        sparse_in_tests: Whether one has, once a site is held out.
        cases: Whether the outcome parts cases from controls.
        stand_ins: Whether any value beyond an assay's limit needs one.
        weighted: Whether the rows have sampling weights.
        matched: Whether they are in matched sets.
        lone_in_tests: Whether a single site is left to train on once another is held out.
    """

    sited: bool = True
    rows: int = 0
    markers: int = 0
    categories: bool = False
    gaps: bool = False
    gaps_in_tests: bool = False
    sparse: bool = False
    sparse_in_tests: bool = False
    cases: bool = True
    stand_ins: bool = False
    weighted: bool = False
    matched: bool = False
    lone_in_tests: bool = False

    @property
    def varied(self) -> str:
        """Which patients a site needs a few of, to have an intercept of its own."""
        return "of each outcome" if self.cases else "whose outcome is not the site's commonest"

    @classmethod
    def of(cls, training: Cohort, external: Cohort | None = None) -> Self:
        seen, rows = ~np.isnan(training.markers), len(training)
        count, sited = seen.sum(axis=0), len(np.unique(training.own_site)) > 1
        kept = enough_values(count, rows)
        gaps, lost = not seen[:, kept].all(), not kept.all()
        groups = [training.patients]
        if len(training.sites) > 1 and external is None:
            groups.append(training.site)
            for site in (training.site == code for code in training.sites if gaps):
                lost |= not enough_values(count - seen[site].sum(axis=0), rows - site.sum()).all()
        unknown = any(_has_lone_category(training, group) for group in groups)
        if external is not None:
            new = external.select(training.names)
            unknown |= bool(np.isnan(new.markers[:, kept]).any()) or new.levels != training.levels
        shape = rows, len(training.names), bool(training.levels)
        cases = bool((case_status(training) != NEITHER).any())
        marks = (m for part in (training, external or training) for m in part.beyond.values())
        stand_ins = any(awaiting(one).any() for one in marks)
        lacking = gaps, gaps or unknown, not kept.all(), lost
        design = training.weight is not None, training.matched is not None
        lone = len(training.sites) == 2 and external is None
        return cls(sited, *shape, *lacking, cases, stand_ins, *design, lone)


def case_status(cohort: Cohort) -> Ints:
    """1 for a case and 0 for a control. A row may be `NEITHER`, as all are of some outcomes."""
    if not isinstance(cohort.outcome, Events):
        return np.full(len(cohort), NEITHER)
    case, weight = cohort.outcome.at()
    return np.where(weight > 0, case, NEITHER).astype(np.int64)


def enough_values(count: Ints | Floats, rows: int) -> Bools:
    """Whether markers with so many values in so many rows can be learned from."""
    return count >= min(FEWEST_SHARE * rows, FEWEST_VALUES)


def _has_lone_category(cohort: Cohort, group: Ints) -> bool:
    """Whether all the rows of some category are in one group, and so are held out together."""
    for values in cohort.markers[:, ~cohort.numeric].T:
        seen = ~np.isnan(values)
        pairs = np.unique(values[seen].astype(np.int64) * (group.max() + 1) + group[seen])
        if (np.bincount(pairs // (group.max() + 1)) == 1).any():
            return True
    return False
