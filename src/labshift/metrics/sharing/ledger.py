"""The sets of rows whose counts a site has given out, and whether one more would give away few."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import scipy

from labshift.core.arrays import Bools, Floats, Ints
from labshift.metrics.sample import Sample

FEWEST = 5
"""The least number of patients that a count, or the difference of two, may stand for."""

_NOTHING = 1e-10
_STAND_IN = 2


def patients_in(rows: Bools, patient: Ints | None) -> int:
    return int(np.count_nonzero(rows)) if patient is None else len(np.unique(patient[rows]))


def classes_of(sample: Sample) -> tuple[Bools, Bools]:
    """Cases and controls. A row that was censored by the horizon is neither."""
    known = sample.weights > 0
    return known & sample.case, known & ~sample.case


def has_enough(sample: Sample, among: Bools | None = None) -> bool:
    """Whether there are `FEWEST` cases and as many controls."""
    members = (rows if among is None else rows & among for rows in classes_of(sample))
    return all(patients_in(rows, sample.patient) >= FEWEST for rows in members)


class Ledger:
    """Each set is counted within each class. The whole, and the `exempt` sets, are known already.

    Any two sets must differ by none of a class or by `FEWEST` of it, and so must each from the
    other's complement. Nor may any sum or difference of more sets leave fewer, unless the exempt
    ones do so by themselves.
    """

    def __init__(
        self, classes: Sequence[Bools], patient: Ints | None, exempt: Iterable[Bools] = ()
    ) -> None:
        self._classes, self._patient = classes, patient
        self._sets = [np.ones_like(classes[0]), *exempt]
        self._exempt = len(self._sets)

    def allows(self, *sets: Bools) -> bool:
        close = (
            0 < patients_in(part & members, self._patient) < FEWEST
            for place, rows in enumerate(sets)
            for other in (*self._sets, *sets[:place])
            for part in (rows != other, rows == other)
            for members in self._classes
        )
        return not any(close) and not any(self._isolates(sets, rows) for rows in self._classes)

    def admit(self, *sets: Bools) -> bool:
        """Enter all of the sets, or none."""
        if allowed := self.allows(*sets):
            self._sets += sets
        return allowed

    def _isolates(self, sets: Sequence[Bools], members: Bools) -> bool:
        """Whether the counts fix the number in some few of the cells that the sets cut out."""
        if not members.any():
            return False
        inside = np.array([rows[members] for rows in (*self._sets, *sets)])
        keys = np.ascontiguousarray(np.packbits(inside, axis=0).T)
        _, first, cell = np.unique(keys.view(f"V{keys.shape[1]}")[:, 0], True, True)
        free, leverage = _freedom(inside[:, first])
        free_before, _ = _freedom(inside[: self._exempt, first])
        patient = None if self._patient is None else self._patient[members]

        def is_few(cells: Iterable[int]) -> bool:
            return patients_in(np.isin(cell, list(cells)), patient) < FEWEST

        # Each of k cells whose total is fixed has a leverage of 1/k or more.
        suspects = [c for c in np.flatnonzero(leverage > 1 / FEWEST).tolist() if is_few([c])]
        halves = [half for count in range(3) for half in combinations(suspects, count)]
        moves = np.array([[free[list(half)].sum()] for half in halves])
        opposite = scipy.spatial.KDTree(moves).query_ball_point(-moves, _NOTHING)
        unions = {
            frozenset(a + halves[b])
            for a, found in zip(halves, opposite, strict=True)
            for b in found
        }
        return any(
            abs(free[cells].sum()) < _NOTHING < abs(free_before[cells].sum()) and is_few(cells)
            for cells in map(list, unions)
        )


def shared_groups(
    sample: Sample, codes: Ints, calls: Sequence[Bools], ledger: Ledger
) -> tuple[list[int], bool]:
    """The subgroups that may be described, and whether their two-by-two tables may go with them.

    The site's totals less the shared groups describe the rest, so the rest must be safe too. It
    takes in the smallest groups until it is.
    """
    censored = Ledger([sample.weights == 0], sample.patient)

    def parts(groups: Sequence[int]) -> list[Bools]:
        return [*(codes == group for group in groups), ~np.isin(codes, groups)]

    def is_safe(rows: Bools) -> bool:
        return not rows.any() or (has_enough(sample, rows) and censored.allows(rows))

    def is_told(group: int) -> bool:
        rows = codes == group
        return is_safe(rows) and has_enough(sample.take(rows)) and ledger.allows(rows)

    groups = [group for group in np.unique(codes[codes >= 0]).tolist() if is_told(group)]
    groups.sort(key=lambda group: -np.count_nonzero(codes == group))
    while groups and not (is_safe(parts(groups)[-1]) and ledger.admit(*parts(groups))):
        groups.pop()
    cells = [part & call for part in parts(groups) for call in calls]
    rest = [part & ~call for part in parts(groups) for call in calls]
    return sorted(groups), bool(groups) and ledger.admit(*cells, *rest)


def blurred(model: Sample, reference: Sample) -> Sample:
    """The reference with as many positive calls in each class, but some of them swapped.

    Each model's own table fixes all but one number of their cross-table in a class, and the
    variance of a paired difference gives that one away. So a cell that is under `FEWEST` comes to
    hold the same whatever it held.
    """
    mine, theirs = model.called, reference.called
    for members in classes_of(model):
        both, only_mine, only_theirs, neither = (
            np.flatnonzero(members & (mine == a) & (theirs == b))
            for a, b in ((True, True), (True, False), (False, True), (False, False))
        )
        more = _more_to_disagree(*map(len, (both, neither, only_mine, only_theirs)))
        for rows in (both, neither) if more > 0 else (only_mine, only_theirs):
            theirs[rows[: abs(more)]] ^= True
    return replace(reference, threshold=np.where(theirs, -np.inf, np.inf))


def _more_to_disagree(both: int, neither: int, one: int, other: int) -> int:
    """By how many each of the two cells of disagreement grows, while the other two shrink."""
    agree, disagree = min(both, neither), min(one, other)
    room = agree + disagree
    if not disagree and room > 1 and not 0 < max(one, other) < FEWEST:
        return 0  # One model's calls lie within the other's, which adds no count to their tables.
    if disagree < FEWEST or (agree < FEWEST and room < FEWEST + _STAND_IN):
        return min(_STAND_IN, room) - disagree
    return agree - _STAND_IN if agree < FEWEST else 0


def _freedom(sets: Bools) -> tuple[Floats, Floats]:
    """An arbitrary change in the cells' counts that alters no set's, and each cell's leverage.

    A total of cells that the change leaves alone follows from the sets' counts.
    """
    basis = scipy.linalg.orth(sets.T.astype(np.float64))
    change = np.random.default_rng(0).normal(size=len(basis))
    return change - basis @ (change @ basis), (basis**2).sum(axis=1)
