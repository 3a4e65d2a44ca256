"""Multiple imputation of training rows, by chained equations. New rows never come here.

Each marker is regressed on the others, the sites and the outcome, and a gap then borrows from a
row whose prediction is near its own. Every cycle weights the patients by a Bayesian bootstrap, so
the imputations differ by all that the data leave in doubt.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.preprocessing.imputation.auxiliary import MOST_MARKERS, ImputationModels
from labshift.preprocessing.imputation.donors import donors
from labshift.preprocessing.imputation.normal_equations import NormalEquations
from labshift.preprocessing.preparation import Preparation
from labshift.preprocessing.step import HEAPED
from labshift.preprocessing.terms.asked import factors

BURN_IN, CYCLES_APART = 10, 3
_DONORS_OF_VALUES, _DONORS_OF_RESIDUALS = 10, 40
_ROWS_A_PREDICTOR, _MOST_PREDICTORS = 4, 150
_MATCHED_CATEGORIES = 8


@dataclass(frozen=True, eq=False)
class Imputations:
    """`values` has a row for each imputation, and a column for each of the `cells`."""

    cells: tuple[Ints, Ints]
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    def completed(self, cohort: Cohort) -> Iterator[Cohort]:
        for values in self.values:
            markers = cohort.markers.copy()
            markers[self.cells] = values
            yield replace(cohort, markers=markers)


def impute(
    preparation: Preparation, cohort: Cohort, outcome: Floats, count: int, rng: Generator
) -> Imputations | None:
    """For `adjusted` training rows, with their `outcome` as columns. None if they have no gap."""
    imputer = preparation.imputer
    columns = sorted(np.flatnonzero(imputer.varies).tolist(), key=cohort.names.__getitem__)
    if len(columns) > MOST_MARKERS:
        assert isinstance(imputer.models, ImputationModels)
        columns = [cohort.names.index(name) for name in imputer.models.cohort.names]
    rows, places = np.nonzero(np.isnan(cohort.markers[:, columns]))
    if not len(rows):
        return None
    order, cells = np.argsort(cohort.site, kind="stable"), (rows, np.array(columns)[places])
    chain, values = _Chain(preparation, cohort.take(order), outcome[order], columns, rng), []
    in_chain = np.argsort(order)[rows], cells[1]
    for number in range(count):
        # A lone marker's draws do not depend on those before, unless through its set.
        lone = len(chain.gaps) == 1 and cohort.matched is None
        for _ in range(1 if lone else CYCLES_APART if number else BURN_IN):
            chain.cycle()
        values.append(chain.cohort.markers[in_chain])
    return Imputations(cells, np.array(values))


class _Target(NamedTuple):
    """What stays the same from one draw of a marker to the next.

    Attributes:
        design: The rows of the chain's `predictors` that it is regressed on, and then its own.
        width: How many of those are its own.
        gaps: The rows that lack it.
        pools: Pairs of the rows that may give a value, and the gaps that take one from them.
        donors: How many of the nearest givers a gap chooses among.
        as_seen: Whether it only takes values that were seen, as a category or a heaped marker does.
        least: What no value falls below.
    """

    design: Ints
    width: int
    gaps: Ints
    pools: list[tuple[Ints, Ints]]
    donors: int
    as_seen: bool
    least: float


class _Chain:
    """The cohort as last completed, with its rows in the order of their sites.

    `predictors` has a row for each standardised column: the markers', the terms', the outcome's
    and a constant. `owners` gives the markers behind the first two. Then come those that interact
    with a marker, times the outcome, since what one says of the other differs with the outcome. In
    matched sets, each row so far is repeated as the mean of the set's other members, as in Seaman
    and Keogh (2015).
    """

    def __init__(
        self,
        preparation: Preparation,
        cohort: Cohort,
        outcome: Floats,
        columns: list[int],
        rng: Generator,
    ) -> None:
        self.preparation, self.rng = preparation, rng
        self.cohort = replace(cohort, markers=np.array(cohort.markers, order="F"))
        self.gaps = {j: gap for j in columns if (gap := np.isnan(cohort.markers[:, j])).any()}
        for column, gap in self.gaps.items():
            self.cohort.markers[gap, column] = rng.choice(cohort.markers[~gap, column], gap.sum())
        self.patient = np.unique(cohort.patients, return_inverse=True)[1]
        self.site = np.unique(cohort.site, return_inverse=True)[1]
        terms, blocks = preparation.expansion.terms, [*map(self._block, columns), *self._terms()]
        owners = [{j} for j in columns] + [{*map(cohort.names.index, t.markers)} for t in terms]
        self.owners = [own for own, block in zip(owners, blocks, strict=True) for _ in block.T]
        ends = np.cumsum([0, *(block.shape[1] for block in blocks)])
        self.places = {j: slice(ends[k], ends[k + 1]) for k, j in enumerate(columns)}
        self.term_places = slice(ends[len(columns)], ends[-1])
        blocks.append(outcome)
        self.centre, self.sd = _moments(whole := np.hstack(blocks))
        self.predictors = np.vstack([((whole - self.centre) / self.sd).T, np.ones(len(cohort))])
        self.outcome = self.predictors[ends[-1] : -1].copy()
        self.constant = len(self.predictors) - 1
        partners = {j for own in owners if len(own) > 1 for j in own}
        self.interacting = np.flatnonzero([len(o) == 1 and o <= partners for o in self.owners])
        self.predictors = np.vstack([self.predictors, self._interactions()])
        self.plain = len(self.predictors)
        if cohort.matched is not None:
            means = _mean_of_others(self.predictors, cohort.matched)
            self.predictors = np.vstack([self.predictors, means])
        self.predictors = np.ascontiguousarray(self.predictors)
        self.equations = NormalEquations(self.predictors, self.site)
        self.targets = {column: self._target(column) for column in self.gaps}

    def cycle(self) -> None:
        self.equations.weigh(self.rng.standard_exponential(len(self.site))[self.patient])
        # Equal predictions must not always bring the same donors.
        jitter = 1e-6 * self.rng.random(len(self.site))
        for column, target in self.targets.items():
            predicted = self.equations.predicted(target.design, target.width, target.gaps)
            predicted += jitter
            predicted *= self.sd[target.design[-target.width :], None]
            for givers, takers in target.pools:
                self._draw(column, predicted, givers, takers)
            self._refresh(column)

    def _refresh(self, column: int) -> None:
        """Bring up to date the predictors that depend on this marker."""
        own, gaps = self.places[column], self.targets[column].gaps
        self._replace(own, gaps, self._standard(own, self._block(column, gaps)))
        if self.cohort.names[column] in self.preparation.expansion.markers:
            terms = np.hstack(self._terms())[gaps]
            self._replace(self.term_places, gaps, self._standard(self.term_places, terms))
            interactions = self._interactions()[:, gaps]
            self._replace(slice(self.constant + 1, self.plain), gaps, interactions)

    def _standard(self, places: slice, columns: Floats) -> Floats:
        return ((columns - self.centre[places]) / self.sd[places]).T

    def _replace(self, places: slice, gaps: Ints, values: Floats) -> None:
        self.equations.replace(places, gaps, values)
        if (sets := self.cohort.matched) is not None:
            means = _mean_of_others(self.predictors[places], sets)
            places = slice(self.plain + places.start, self.plain + places.stop)
            self.equations.replace(places, np.arange(len(sets)), means)

    def _interactions(self) -> Floats:
        return (self.predictors[self.interacting, None] * self.outcome).reshape(-1, len(self.site))

    def _block(self, column: int, rows: Ints | slice = slice(None)) -> Floats:
        coding, values = self.preparation.imputer.categories.get(column), self.cohort.markers
        return coding.matches(values[rows, column]) if coding else values[rows, column][:, None]

    def _terms(self) -> list[Floats]:
        expansion, imputer = self.preparation.expansion, self.preparation.imputer
        return [*expansion.blocks(imputer.apply(self.cohort), imputer)] if expansion.terms else []

    def _target(self, column: int) -> _Target:
        cohort, gap, own = self.cohort, self.gaps[column], np.r_[self.places[column]]
        others = np.flatnonzero([column not in owner for owner in self.owners])
        room = min((~gap).sum() // _ROWS_A_PREDICTOR, _MOST_PREDICTORS)
        room = room if cohort.matched is None else room // 2  # Each brings its set's mean.
        if len(others) > room:
            seen = self.predictors[: len(self.owners), ~gap]
            seen -= seen.mean(axis=1, keepdims=True)
            seen /= np.maximum(np.linalg.norm(seen, axis=1, keepdims=True), 1e-9)
            strength = np.abs(seen[others] @ seen[own].T).max(axis=1)
            others = others[np.argsort(-strength.round(9), kind="stable")[:room]]
        partners = {j for owner in self.owners if column in owner for j in owner} - {column}
        interacts = [k in others and self.owners[k] <= partners for k in self.interacting]
        interactions = self.constant + 1 + np.flatnonzero(np.repeat(interacts, len(self.outcome)))
        # Of two categories, one tells all.
        own = own[np.argsort(-self.centre[own])[: 1 if len(own) == 2 else _MATCHED_CATEGORIES]]
        # Under a curved effect, the classes differ in the shape of the marker's distribution.
        curved = any(
            cohort.names[column] in factor.markers and factor.kind != "marker"
            for term in self.preparation.expansion.terms
            for factor in factors(term)
        )
        group, pools = cohort.outcome.groups() if curved else np.zeros(len(gap)), []
        for label in np.unique(group[gap]):
            givers = ~gap & (group == label)
            givers = givers if givers.sum() >= 2 * _DONORS_OF_VALUES else ~gap
            pools.append((np.flatnonzero(givers), np.flatnonzero(gap & (group == label))))
        values = cohort.markers[~gap, column]
        heaped = np.unique(values, return_counts=True)[1].max() >= HEAPED * len(values)
        as_seen = bool(heaped) or column in self.preparation.imputer.categories
        design = np.r_[interactions, others, len(self.owners) : self.constant + 1, own]
        return _Target(
            design if cohort.matched is None else np.r_[self.plain + design, design],
            len(own),
            np.flatnonzero(gap),
            pools,
            _DONORS_OF_VALUES if as_seen else _DONORS_OF_RESIDUALS // (1 + curved),
            as_seen,
            # A marker that was never negative, such as a concentration, stays so.
            values.min() if values.min() >= 0 else -np.inf,
        )

    def _draw(self, column: int, predicted: Floats, givers: Ints, takers: Ints) -> None:
        target, values = self.targets[column], self.cohort.markers[:, column]
        count = min(target.donors, len(givers))
        donor = donors(predicted, givers, takers, self.equations.weights, count, self.rng)
        # Borrowing the donor's residual, not its value, also serves rows that are like no donor.
        moves = 0 if target.as_seen else predicted[0].take(takers) - predicted[0].take(donor)
        values[takers] = np.maximum(values.take(donor) + moves, target.least)


def _mean_of_others(rows: Floats, sets: Ints) -> Floats:
    sums = np.reshape([np.bincount(sets, row)[sets] for row in rows], rows.shape)
    return (sums - rows) / np.maximum(np.bincount(sets)[sets] - 1, 1)


def _moments(columns: Floats) -> tuple[Floats, Floats]:
    return columns.mean(axis=0), np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), 1)
