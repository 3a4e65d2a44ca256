"""Patients with their markers, outcomes and sites, whether real or simulated."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from labshift.core.arrays import Bools, Floats, Ints, by_columns
from labshift.core.capability import refusal
from labshift.core.censoring import Beyond, Marks, awaiting
from labshift.core.names import quoted, site_label
from labshift.core.outcome import Events, Outcome


@dataclass(frozen=True, eq=False)
class Cohort:
    """One row per sample.

    Attributes:
        markers: Rows by markers. NaN is missing; a category is its position in `levels`.
        names: The markers' names.
        site: Each row's position in `site_names`. Sites are numbered as they first appear,
            so renaming them changes no fold and no seed.
        site_names: One name per site. Data without a site column has a single site.
        rows: Each row's number in the user's table, where 1 is the first data row.
        levels: The categories of each categorical marker, by the marker's name.
        labels: The outcome's labels in the order of its codes, as the user wrote them. Where there
            are cases, they are the negative and the positive one.
        patient: Rows that share a number share a fold and a bootstrap draw. They are one patient's,
            unless the numbers were `inferred`.
        arm: 1 for treated and 0 for untreated, in a trial.
        inferred: `patient` groups rows that were found to be alike. Nobody said that the groups are
            patients, so no report may count them as such.
        unmerged: Each row's site before small ones were merged, if any were. No report shows it.
        weight: How many of the population each row stands for, or None if all count alike.
        matched: Each row's matched set, if there are any. A set lies within a site.
        beyond: The values that lay beyond an assay's limits, and have no stand-in yet.
        batch: Each row's plate or run, as a position in `batch_names`. No two sites share one.
        confounded: The outcome differs between a site's batches, so a fold keeps each whole.
    """

    markers: Floats
    names: tuple[str, ...]
    outcome: Outcome
    site: Ints
    site_names: tuple[str, ...]
    rows: Ints
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    labels: tuple[str, ...] = ("0", "1")
    patient: Ints | None = None
    arm: Ints | None = None
    inferred: bool = False
    unmerged: Ints | None = None
    weight: Floats | None = None
    beyond: Beyond = field(default_factory=dict)
    batch: Ints | None = None
    batch_names: tuple[str, ...] = ()
    confounded: bool = False
    matched: Ints | None = None

    @classmethod
    def from_arrays(
        cls, markers: Floats, outcome: Outcome, site: Ints | None = None, arm: Ints | None = None
    ) -> "Cohort":
        """A cohort of numeric markers x1, x2, ... at sites lab1, lab2, ..."""
        size, width = markers.shape
        codes = np.zeros(size, dtype=np.int64) if site is None else np.asarray(site, np.int64)
        return cls(
            markers=np.asarray(markers, np.float64),
            names=tuple(f"x{column + 1}" for column in range(width)),
            outcome=outcome,
            site=codes,
            site_names=tuple(f"lab{code + 1}" for code in range(codes.max(initial=0) + 1)),
            rows=np.arange(1, size + 1),
            arm=arm,
        )

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def patients(self) -> Ints:
        """Each row's patient. Without IDs, every row is a patient of its own."""
        return np.arange(len(self)) if self.patient is None else self.patient

    @property
    def weights(self) -> Floats:
        """Each row's weight, which is 1 if there are none."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def patient_count(self) -> int | None:
        """For a report. It is unknown where rows were only inferred to belong together."""
        if self.inferred:
            return None
        return len(np.unique(self.patients))

    @property
    def unit(self) -> str:
        """The noun for the rows that share a number in `patient`."""
        return "sample group" if self.inferred else "patient"

    @property
    def own_site(self) -> Ints:
        """Each row's lab however small it is, for a model that adjusts for the lab."""
        return self.site if self.unmerged is None else self.unmerged

    @property
    def batches(self) -> Ints:
        """Each row's batch. Without any, a site is one."""
        return self.site if self.batch is None else self.batch

    @property
    def blocks(self) -> Ints | None:
        """Any groups that must stay in one fold beside patients: confounded batches, or sets."""
        batches = self.confounded_batches()
        return self.matched if batches is None else batches

    def confounded_batches(self, rows: Ints | Bools | slice = slice(None)) -> Ints | None:
        """These rows' batches, if they have several and folds must keep each whole."""
        return batches if self.confounded and np.ptp(batches := self.batches[rows]) else None

    def batch_label(self, code: int) -> str:
        """For a sentence."""
        site = self.site_labels[self.site[(self.batches == code).argmax()]]
        where = f" at {site}" if len(self.site_names) > 1 else ""
        return f"batch {quoted([self.batch_names[code]])}{where}"

    def marks(self, name: str) -> Marks:
        """Which of a marker's values lay beyond a limit."""
        return self.beyond[name] if name in self.beyond else np.zeros(len(self), np.int8)

    def only_measured(self) -> Floats:
        """The markers, with NaN for each value that awaits a stand-in."""
        values = self.markers.copy() if self.beyond else self.markers
        for name, marks in self.beyond.items():
            values[awaiting(marks), self.position[name]] = np.nan
        return values

    @property
    def family(self) -> str:
        return self.outcome.family

    @property
    def events(self) -> Events:
        """The outcome, for whatever needs cases and controls."""
        if not isinstance(self.outcome, Events):
            raise refusal("What compares cases with controls", self)
        return self.outcome

    @property
    def sites(self) -> Ints:
        """The codes of the sites that have rows."""
        return np.unique(self.site)

    @property
    def site_labels(self) -> tuple[str, ...]:
        """The sites' names for a sentence."""
        return tuple(map(site_label, self.site_names))

    @cached_property
    def position(self) -> Mapping[str, int]:
        """Each marker's column."""
        return _positions(self.names)

    @property
    def numeric(self) -> Bools:
        """Which markers are numbers, not categories."""
        return self._outside(self.levels)

    def measured(self, clinical: Collection[str] = ()) -> Bools:
        """The markers that a lab measures: numeric, and not clinical covariates."""
        return self.numeric & self._outside(clinical)

    def _outside(self, names: Collection[str]) -> Bools:
        outside, position = np.ones(len(self.names), dtype=bool), self.position if names else {}
        outside[[position[name] for name in names if name in position]] = False
        return outside

    def continuous(self, clinical: Collection[str] = ()) -> Bools:
        """The measured markers that a lab's offset can shift, which a binary one is not."""
        return self.measured(clinical) & by_columns(has_three_values, self.markers)

    def take(self, rows: Ints | Bools) -> "Cohort":
        """The given rows. Site codes and categories keep their meaning."""
        return replace(
            self,
            markers=self.markers[rows],
            outcome=self.outcome.take(rows),
            site=self.site[rows],
            rows=self.rows[rows],
            patient=None if self.patient is None else self.patient[rows],
            arm=None if self.arm is None else self.arm[rows],
            unmerged=None if self.unmerged is None else self.unmerged[rows],
            weight=None if self.weight is None else self.weight[rows],
            matched=None if self.matched is None else self.matched[rows],
            beyond={name: marks[rows] for name, marks in self.beyond.items()},
            batch=None if self.batch is None else self.batch[rows],
        )

    def joined(self, later: "Cohort") -> "Cohort":
        """Both cohorts' rows. The later one's sites and patients are new, whatever their names."""
        both, taken = (self, later), set(self.site_names)
        names = (f"{name} (external)" if name in taken else name for name in later.site_names)
        patient, own, weight, matched = None, None, None, None
        if any(part.patient is not None for part in both):
            patient = np.append(self.patients, later.patients + self.patients.max() + 1)
        if any(part.unmerged is not None for part in both):
            own = np.append(self.own_site, later.own_site + self.own_site.max() + 1)
        if any(part.weight is not None for part in both):
            weight = np.append(self.weights, later.weights)
        if self.matched is not None and later.matched is not None:
            matched = np.append(self.matched, later.matched + self.matched.max() + 1)
        names_of = [part.batch_names or part.site_names for part in both]
        batched = any(part.batch is not None for part in both)
        return replace(
            later,  # Its categories start with this one's.
            markers=np.vstack([self.markers, later.markers]),
            outcome=self.outcome.joined(later.outcome),
            site=np.append(self.site, later.site + len(self.site_names)),
            site_names=(*self.site_names, *names),
            rows=np.append(self.rows, later.rows),
            patient=patient,
            inferred=self.inferred or later.inferred,
            unmerged=own,
            weight=weight,
            matched=matched,
            beyond={
                name: np.concatenate([part.marks(name) for part in both])
                for name in {**self.beyond, **later.beyond}
            },
            batch=np.append(self.batches, later.batches + len(names_of[0])) if batched else None,
            batch_names=(*names_of[0], *names_of[1]) if batched else (),
            confounded=self.confounded,
        )

    def select(self, names: tuple[str, ...]) -> "Cohort":
        """The given markers, in the given order."""
        position = self.position
        return replace(
            self,
            markers=self.markers[:, [position[name] for name in names]],
            names=names,
            levels={name: self.levels[name] for name in names if name in self.levels},
            beyond={name: self.beyond[name] for name in names if name in self.beyond},
        )


@lru_cache(maxsize=4)  # Every fold has the same names.
def _positions(names: tuple[str, ...]) -> Mapping[str, int]:
    return {name: column for column, name in enumerate(names)}


def has_three_values(columns: Floats) -> Bools:
    inside = (columns > np.fmin.reduce(columns)) & (columns < np.fmax.reduce(columns))
    return inside.any(axis=0)
