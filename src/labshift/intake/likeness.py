"""How alike the rows of a group are, beyond what chance, site and outcome make them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy

from labshift.core.arrays import Floats, Ints

_MOST_MARKERS, _LEAST_MARKERS, _MOST_CELLS = 200, 10, 2_000_000


@dataclass(frozen=True)
class Likeness:
    """The agreement of rows within groups.

    Attributes:
        within: The correlation between two rows of a group.
        beside: That between rows of neighbouring groups. Two people aged 60 are about as alike as
            one of 60 and one of 61, whereas patient 60 tells nothing of patient 61.
        evidence: Roughly, minus the logarithm of the chance of such agreement among strangers.
    """

    within: float = 0.0
    beside: float = 0.0
    evidence: float = 0.0

    @property
    def excess(self) -> float:
        return self.within - max(self.beside, 0.0)


class Groups:
    """Rows grouped by a code, in the order of the codes. A row of code -1 is in no group."""

    def __init__(self, codes: Ints) -> None:
        rows = np.flatnonzero(codes >= 0)
        _, member, self.sizes = np.unique(codes[rows], return_inverse=True, return_counts=True)
        self.sum = scipy.sparse.csr_array(
            (np.ones(len(rows)), (member, rows)), (len(self.sizes), len(codes))
        )
        self.repeated = self.sizes > 1
        self.repeated_rows = int(self.sizes[self.repeated].sum())

    @cached_property
    def usual_size(self) -> float:
        """The size of the middle row's group, among rows that have company."""
        sizes = self.sizes[self.repeated]
        return float(np.median(sizes.repeat(sizes))) if len(sizes) else 1.0

    def mean(self, values: Floats) -> Floats:
        return ((self.sum @ values).T / self.sizes).T

    def agreement(self, residuals: Floats) -> tuple[Floats, float, float]:
        """Each repeated group's products of pairs, and the correlations within and beside."""
        sums, squares = self.sum @ residuals, self.sum @ np.vecdot(residuals, residuals)
        sizes, total = self.sizes[self.repeated], squares[self.repeated].sum()
        products = (np.vecdot(sums, sums) - squares)[self.repeated] / (sizes - 1)
        if total < 1e-9 or len(self.sizes) < 2:
            return products, 0.0, 0.0
        means = sums / self.sizes[:, None]
        steps = np.vecdot(means[1:], means[:-1])
        beside = (np.r_[steps[0], steps] + np.r_[steps, steps[-1]]) / 2
        return products, products.sum() / total, beside[self.repeated] @ sizes / total


@dataclass(frozen=True, eq=False)
class Profile:
    """What rows are compared by.

    Attributes:
        residuals: Standardised ranks of some markers, less their means by site and outcome.
        columns: Those markers' positions in the cohort.
        outcome: 1 or 0, and 0 throughout where it is not known.
        prevalence: That of each row's site.
    """

    residuals: Floats
    columns: Ints
    outcome: Floats
    prevalence: Floats

    @classmethod
    def of(cls, markers: Floats, outcome: Ints, site: Ints) -> "Profile":
        varied = np.flatnonzero(np.fmax.reduce(markers) > np.fmin.reduce(markers))
        most = int(np.clip(_MOST_CELLS // len(markers), _LEAST_MARKERS, _MOST_MARKERS))
        columns = varied[np.linspace(0, len(varied) - 1, min(most, len(varied))).astype(int)]
        case = (outcome == 1).astype(float)
        ranks = pd.DataFrame(markers[:, columns]).rank()
        centred = (ranks - ranks.groupby(2 * site + case).transform("mean")).fillna(0).to_numpy()
        # Clipped, or two rows that share a rare species would pass for one patient.
        residuals = np.clip(centred / np.maximum(centred.std(axis=0), 1e-9), -3, 3, order="C")
        prevalence = pd.Series(case).groupby(site).transform("mean").to_numpy()
        return cls(residuals, columns, case, prevalence)

    def merged(self, groups: Groups) -> "Profile":
        """One row for each group."""
        outcome, prevalence = groups.mean(self.outcome).round(), groups.mean(self.prevalence)
        return Profile(groups.mean(self.residuals), self.columns, outcome, prevalence)

    def in_outcome(self, groups: Groups) -> Likeness:
        _, within, beside = groups.agreement((self.outcome - self.prevalence)[:, None])
        chance = np.where(self.outcome == 1, self.prevalence, 1 - self.prevalence).clip(1e-9)
        sizes = groups.sizes[groups.repeated]
        events, logged = (
            (groups.sum @ values)[groups.repeated] for values in (self.outcome, np.log(chance))
        )
        # The likelihood ratio if a share of the groups had one outcome for all their rows.
        as_one = np.where((events == 0) | (events == sizes), logged / sizes - logged, -np.inf)
        ratios = (
            np.logaddexp(np.log(share) + as_one, np.log(1 - share)).sum() for share in (0.3, 0.95)
        )
        return Likeness(within, beside, max(ratios))

    def in_markers(self, groups: Groups, without: int = -1) -> Likeness:
        """The likeness in all markers but the one at position `without`, which made the groups."""
        residuals = self.residuals * (self.columns != without)
        products, within, beside = groups.agreement(residuals)
        if len(products) < 2 or within <= max(beside, 0):
            return Likeness(within, beside)
        sizes = groups.sizes[groups.repeated]
        pair_variance = ((residuals.T @ residuals / len(residuals)) ** 2).sum()
        error = np.sqrt(pair_variance * (2 * sizes / (sizes - 1)).sum())
        # One group proves nothing: it may be the rows at a detection limit.
        z = max(products.sum() - products.max(), 0) * (1 - max(beside, 0) / within) / error
        return Likeness(within, beside, z**2 / 2)


def are_strangers(profile: Profile, ids: Ints, places: Ints) -> bool:
    """Whether rows with one ID at different places are evidently different people.

    In doubt they are not, since to join strangers costs a little precision and to part a
    patient's rows is a leak.
    """
    profile, people, place = across_places(profile, ids, places)
    reused = people.sum.T @ people.repeated
    # A count that restarts reuses nearly all the IDs of the smaller places.
    restarts = (np.bincount(place, reused) > 0.6 * np.bincount(place)).any()
    if not restarts or (people.sizes * (people.sizes - 1)).sum() / 2 < 10:
        return False
    outcome, markers = profile.in_outcome(people), profile.in_markers(people)
    # Where every site numbers its cases first, equal numbers agree, but so do their neighbours.
    same_outcome = outcome.excess >= 0.25 and (outcome.within >= 0.9 or outcome.evidence >= 4)
    return not same_outcome and markers.evidence < 4 and markers.excess < 0.25


def across_places(profile: Profile, ids: Ints, places: Ints) -> tuple[Profile, Groups, Ints]:
    """One row for each ID at each place: their profile, their grouping by ID, and their places."""
    count = places.max() + 1
    visit = np.where(ids < 0, -1, ids * count + places)
    person, place = np.divmod(np.unique(visit[visit >= 0]), count)
    return profile.merged(Groups(visit)), Groups(person), place
