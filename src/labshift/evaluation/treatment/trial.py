"""A randomised trial's outcomes and design."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from labshift.core.arrays import Bools, Floats, Ints

LARGE_ARM = 10


def summing_matrix(cell: Ints, cells: int) -> csc_array:
    """The matrix that adds rows up by cell. With a line for each marker, a row has several."""
    rows = cell.shape[-1]
    starts = np.arange(rows + 1) * (cell.size // rows)
    return csc_array((np.ones(cell.size), cell.T.ravel(), starts), shape=(cells, rows))


def summed_by(group: Ints, values: Floats, groups: int) -> Floats:
    """Along the last axis."""
    if values.ndim == 1:
        return np.bincount(group, values, groups).astype(np.float64, copy=False)
    sums = summing_matrix(group, groups) @ values.reshape(-1, len(group)).T
    return sums.T.reshape(*values.shape[:-1], groups)


def by_patient(patient: Ints | None, values: Floats) -> Floats:
    """Each patient's sum along the last axis. None says that each row is a patient."""
    return values if patient is None else summed_by(patient, values, patient.max() + 1)


def with_both_arms(group: Ints, arm: Ints) -> Bools:
    """Which rows are in a group, such as a site, that holds treated and untreated patients."""
    treated = np.bincount(group, arm)
    return ((treated > 0) & (treated < np.bincount(group)))[group]


@dataclass(frozen=True, eq=False)
class Censoring:
    """Weights that undo censoring before the horizon, with one entry a row.

    Attributes:
        weight: How many rows it stands for, which is 0 if it was censored before the horizon.
        typical: By arm and outcome, the mean weight that a patient at the row's site would get.
        cox_weighted: For each arm, whether the markers predict its censoring.
    """

    weight: Floats
    typical: Floats
    cox_weighted: tuple[bool, ...] = (False, False)

    def take(self, rows: Ints) -> "Censoring":
        return Censoring(self.weight[rows], self.typical[rows], self.cox_weighted)

    def inflation(self, arm: int, risk: Floats | float) -> Floats:
        """How many times larger a weighted residual's variance is than the binomial one."""
        return risk * self.typical[:, arm, 0] + (1 - risk) * self.typical[:, arm, 1]


@dataclass(frozen=True, eq=False)
class Trial:
    """One entry a row. Every site has both arms.

    Attributes:
        bad: 1 for the outcome that treatment should prevent.
        arm: 1 for treated.
        site: The stratum within which treatment was randomised, numbered from 0.
        patient: Rows that share a number share a patient.
        censoring: None if every outcome is known. Where one is not, `bad` has no weight.
    """

    bad: Ints
    arm: Ints
    site: Ints
    patient: Ints
    censoring: Censoring | None = None

    def __len__(self) -> int:
        return len(self.bad)

    def take(self, rows: Ints) -> "Trial":
        censoring = self.censoring and self.censoring.take(rows)
        return Trial(self.bad[rows], self.arm[rows], self.site[rows], self.patient[rows], censoring)

    @cached_property
    def stands_for(self) -> Floats:
        """Each row's weight for censoring."""
        return np.ones(len(self)) if self.censoring is None else self.censoring.weight

    @cached_property
    def known(self) -> Bools:
        """Which rows have an outcome."""
        return self.stands_for > 0

    def inflation(self, arm: int, risk: Floats | float) -> Floats:
        """What censoring multiplies each row's variance by, were it in this arm at this risk."""
        return np.ones(len(self)) if self.censoring is None else self.censoring.inflation(arm, risk)

    @property
    def has_likelihood(self) -> bool:
        """Whether the rows are independent and unweighted."""
        return self.repeats is None and len(self.sizes) == 1 and self.censoring is None

    @cached_property
    def patients(self) -> int:
        return int(np.count_nonzero(np.bincount(self.patient)))

    @cached_property
    def repeats(self) -> Ints | None:
        """The rows' patients, if any has several rows."""
        return self.patient if self.patients < len(self) else None

    @cached_property
    def stratum(self) -> Ints:
        """One number for each arm at each site."""
        return 2 * self.site + self.arm

    @cached_property
    def sizes(self) -> Ints:
        """Rows by site and arm."""
        return np.bincount(self.stratum, minlength=2 * (self.site.max() + 1)).reshape(-1, 2)

    @property
    def large_sites(self) -> Bools:
        """Which sites have enough rows in each arm to tell their own event rate and variance."""
        return self.sizes.min(axis=1) >= LARGE_ARM

    @property
    def rates(self) -> Floats:
        """The rate of the bad outcome, untreated and treated."""
        return np.bincount(self.arm, self.weights * self.bad) / np.bincount(self.arm, self.weights)

    @cached_property
    def share(self) -> Floats:
        """The share that was treated at each row's site."""
        return (self.sizes[:, 1] / np.maximum(self.sizes.sum(axis=1), 1))[self.site]

    @cached_property
    def balance(self) -> Floats:
        return self.balanced(np.ones((len(self), 1)))[:, 0]

    @cached_property
    def weights(self) -> Floats:
        return self.balance * self.stands_for

    def balanced(self, counts: Floats) -> Floats:
        """Weight each column of row counts so that both arms hold the same mix of sites.

        Otherwise a site that treats more of its patients passes its own event rate off as an
        effect of treatment.
        """
        if len(self.sizes) == 1:
            return counts
        sizes = summing_matrix(self.stratum, self.sizes.size) @ counts
        sizes = sizes.reshape(*self.sizes.shape, -1)
        sizes *= (sizes > 0).all(axis=1, keepdims=True)
        even = sizes.sum(axis=1, keepdims=True) * sizes.sum(axis=0)
        actual = sizes * sizes.sum(axis=(0, 1))
        factor = np.divide(even, actual, out=np.zeros_like(even), where=actual > 0)
        return counts * factor.reshape(self.sizes.size, -1)[self.stratum]

    def resampled(self, resamples: int, rng: np.random.Generator) -> Floats:
        """How often each row occurs in each bootstrap sample of patients, a column a sample."""
        drawn = rng.integers(self.patients, size=(self.patients, resamples))
        slots = (drawn * resamples + np.arange(resamples)).ravel()
        counts = np.bincount(slots, minlength=slots.size).reshape(drawn.shape)
        return counts.astype(np.float64)[np.unique(self.patient, return_inverse=True)[1]]
