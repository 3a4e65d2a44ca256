"""Learn from the training rows how each marker is best imputed from the others.

It is regressed on auxiliary variables within each class, and taken midway between the classes.
For normal markers that value is no evidence for either class, so a linear model gives the risk that
it would give if refitted without the marker. The plain conditional mean would count the auxiliary
variables' evidence twice, and make risks too extreme. An outcome without cases has no midway,
and gets that plain mean, which is what a linear regression needs.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np

from labshift.core.arrays import Bools, Floats, Ints, sorted_quantile
from labshift.core.cohort import Cohort
from labshift.preprocessing.facts import case_status
from labshift.preprocessing.imputation.regression import (
    MOST_AUXILIARIES,
    AuxiliaryVariable,
    ImputationModel,
)
from labshift.preprocessing.imputation.within import CLASSES, Within
from labshift.preprocessing.indicators import Indicators

MOST_MARKERS = 300
"""Only so many markers take part, so wide tables cost no more than narrow ones."""

_MOST_CATEGORIES = 30
_FEWEST_ROWS = 20
_ROWS_EACH = 10  # For an auxiliary variable, so far fewer numbers are saved than summarised.
_VALUES_IN_CACHE = 60_000


@dataclass(frozen=True, eq=False)
class ImputationModels:
    """Each is worked out when it is first needed.

    Attributes:
        usable: The markers of `training` that may take part.
        codings: Those of its categorical markers, by name.
        favoured: Markers that take part however wide the table is.
    """

    training: Cohort
    usable: Bools
    codings: Mapping[str, Indicators]
    favoured: Collection[str]
    _made: dict[str, ImputationModel | None] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        usable: Bools,
        categories: Mapping[int, Indicators],
        favoured: Collection[str],
    ) -> Self:
        usable = usable.copy()
        for column, coding in categories.items():
            usable[column] &= len(coding.codes) <= _MOST_CATEGORIES
        codings = {cohort.names[column]: coding for column, coding in categories.items()}
        return cls(cohort, usable, codings, favoured)

    @cached_property
    def cohort(self) -> Cohort:
        """The markers that take part, in the order of their names. Of a wide table, they are the
        favoured ones and those that differ most between the classes."""
        training, columns = self.training, np.flatnonzero(self.usable)
        if len(columns) > MOST_MARKERS:
            from labshift.estimators.kernels.moments import moments  # Predicting needs no compiler.

            cases, groups = case_status(training) == 1, training.outcome.groups()
            sides = [cases] if cases.any() else groups == np.unique(groups)[:, None]
            scores = (moments(training.markers, rows).score for rows in sides)
            strength = np.abs(list(scores)).max(axis=0)
            strength[~training.measured(self.favoured)] = np.inf
            strength = strength.round(9)
            least = np.partition(strength[columns], -MOST_MARKERS)[-MOST_MARKERS]
            strong = columns[strength[columns] >= least]
            names = np.array([training.names[column] for column in strong])
            columns = strong[np.lexsort((names, -strength[strong]))[:MOST_MARKERS]]
        return training.select(tuple(sorted(training.names[column] for column in columns)))

    def lightened(self) -> Self:
        """With only the markers that take part, and the models so far."""
        return replace(self, training=self.cohort, usable=np.ones(len(self.cohort.names), bool))

    def get(self, name: str) -> ImputationModel | None:
        return self.of_each([name])[0]

    def of_each(self, names: Sequence[str]) -> list[ImputationModel | None]:
        """Models of one shape are learned together, since a wide table has hundreds."""
        by_shape = defaultdict(list)
        for name in names:
            if name in self.cohort.position and name not in self._made:
                self._made[name], own = None, self._columns[name]
                if self._seen[own[0]] >= _FEWEST_ROWS:
                    by_shape[len(own), len(self._candidates[name])].append(name)
        for shape, alike in by_shape.items():
            step = max(_VALUES_IN_CACHE // (sum(shape) * len(self.cohort)), 1)
            for first in range(0, len(alike), step):
                self._made.update(self._learn(alike[first : first + step], shape[0]))
        return [self._made.get(name) for name in names]

    @cached_property
    def _labels(self) -> list[tuple[str, str | None]]:
        labels: list[tuple[str, str | None]] = []
        for name in self.cohort.names:
            if coding := self.codings.get(name):
                labels += [(name, self.cohort.levels[name][code]) for code in coding.codes]
            else:
                labels.append((name, None))
        return labels

    @cached_property
    def _columns(self) -> dict[str, Ints]:
        """Each marker's places among the `_labels`."""
        owners = groupby(range(len(self._labels)), lambda place: self._labels[place][0])
        return {name: np.array([*places]) for name, places in owners}

    @cached_property
    def _cells(self) -> tuple[Ints, Ints]:
        """The rows in the order of their sites and classes, and the cell of each."""
        cell = CLASSES * self.cohort.site + case_status(self.cohort)
        order = np.argsort(cell, kind="stable")
        return order, cell[order]

    @cached_property
    def _values(self) -> Floats:
        """By column and row, with the extremes drawn in, so that no patient sways a model or
        shows in it."""
        markers = zip(self.cohort.names, self.cohort.markers.T, strict=True)
        order, blocks = self._cells[0], []
        for name, marker in markers:
            coding = self.codings.get(name)
            blocks.append(coding.matches(marker[order]).T if coding else marker[None, order])
        values = np.concatenate(blocks, out=np.empty((len(self._labels), len(order))))
        ordered, seen = np.sort(values).T, np.count_nonzero(values == values, axis=1)
        tail = np.clip(2.5 / np.maximum(seen - 1, 1), 0.005, 0.5)
        low, high = (sorted_quantile(ordered, share)[:, None] for share in (tail, 1 - tail))
        return np.minimum(np.maximum(values, low, out=values), high, out=values)

    @cached_property
    def _seen(self) -> Ints:
        return np.count_nonzero(~np.isnan(self._values), axis=1)

    @cached_property
    def _within(self) -> Within:
        return Within(self._values, self._cells[1])

    @cached_property
    def _evidence(self) -> Floats:
        """For each pair of columns, their correlation within sites and classes, in its errors."""
        correlations, freedom = self._within.correlations()
        return (np.abs(correlations) * np.sqrt(freedom)).round(9) * (freedom >= _FEWEST_ROWS / 2)

    @cached_property
    def _candidates(self) -> dict[str, Ints]:
        """For each marker, the columns that go with it more than the best unrelated one would."""
        owns = list(self._columns.values())
        firsts = np.array([own[0] for own in owns])
        evidence = np.maximum.reduceat(self._evidence, firsts)
        evidence[np.arange(len(owns)).repeat([*map(len, owns)]), np.concatenate(owns)] = 0
        # Of two categories, the first says no more than the second.
        evidence[:, [own[0] for own in owns if len(own) == 2]] = 0
        evidence *= evidence > max(np.sqrt(2 * np.log(len(self._labels))), 2.5)
        room = np.minimum(self._seen[firsts] // _ROWS_EACH, MOST_AUXILIARIES)
        counts = np.minimum(np.count_nonzero(evidence, axis=1), room)
        ranked = zip(self._columns, np.argsort(-evidence, kind="stable"), counts, strict=True)
        return {name: best[:count] for name, best, count in ranked}

    def _learn(self, names: list[str], width: int) -> Iterator[tuple[str, ImputationModel]]:
        """Each has `width` columns and as many candidates. First axes run over these markers."""
        columns = np.array([[*self._columns[name], *self._candidates[name]] for name in names])
        values, rows = self._values[columns], self._seen[columns[:, :1], None]
        limits = np.c_[np.fmin.reduce(values[:, 0], axis=1), np.fmax.reduce(values[:, 0], axis=1)]
        values += 0 * values[:, :1]  # Only the rows that have the marker count.
        within = Within(values, self._cells[1])
        centre, total, spread = self._moments(within.summaries(), rows[:, 0], columns)
        correlations, freedom = within.correlations()
        correlations = _consistent(np.tanh(_coarse(np.arctanh(correlations * (1 - 1e-12)), rows)))
        freedom, value = freedom.diagonal(axis1=1, axis2=2), centre[:, :width]
        if width > 1:
            value, limits[:] = value.clip(1e-4), (1e-4, 1.0)
            value /= value.sum(axis=1, keepdims=True)
        usable = (spread > 1e-12 * total) & (freedom >= _FEWEST_ROWS / 2)
        usable[:, :width] = False
        explained = (correlations[:, :, :width] ** 2 * usable[..., None]).max(axis=(1, 2))
        least = freedom.min(axis=1, where=usable, initial=np.inf)
        ridge = np.maximum((1 - explained) * usable.sum(axis=1) / least, 0.002)[:, None]
        # What differs between sites is noise in a predictor, as is what few rows cannot tell.
        sd = np.sqrt(np.where(usable, np.maximum(total, spread), 1) * (1 + ridge))
        signal = (np.sqrt(spread) / sd)[..., None]
        among = (correlations * (signal * signal.mT)).round(4)
        among[:, np.eye(columns.shape[1], dtype=bool)] = 1
        across = correlations[:, :, :width] * (signal * np.sqrt(spread[:, None, :width]))
        for k, (name, kept) in enumerate(zip(names, usable, strict=True)):
            parts = zip(
                columns[k, kept], centre[k, kept].tolist(), sd[k, kept].tolist(), strict=True
            )
            model = ImputationModel(
                value=value[k].tolist(),
                limits=tuple(limits[k].tolist()),
                helpers=[self._auxiliary(*part) for part in parts],
                correlations=among[k, kept][:, kept].tolist(),
                covariances=across[k, kept].tolist(),
            )
            yield name, model

    def _auxiliary(self, column: int, centre: float, sd: float) -> AuxiliaryVariable:
        name, category = self._labels[column]
        return AuxiliaryVariable(name=name, category=category, centre=centre, sd=sd)

    @cached_property
    def _overall(self) -> Floats:
        return self._within.summaries()

    def _moments(self, here: Floats, rows: Ints, columns: Ints) -> Floats:
        """Those of the rows that have the marker, which stay right if it is missing at random.

        They move from those of all the rows in whole standard errors. Otherwise two models whose
        rows differ by one patient would, by subtraction, give that patient's values.
        """
        overall = self._overall[:, columns]
        known = (here[1:] > 0) & (overall[1:] > 0)
        ratios = np.divide(here[1:], overall[1:], out=np.ones(known.shape), where=known)
        variances = known * overall[1:] * np.exp(_coarse(np.log(ratios), rows))
        sd = np.sqrt(overall[1])
        moves = _coarse((here[0] - overall[0]) / np.where(sd > 0, sd, np.inf), rows)
        return np.array([overall[0] + sd * moves, *variances])


def _coarse(values: Floats, rows: Ints) -> Floats:
    return np.round(values * np.sqrt(rows)) / np.sqrt(rows)


def _consistent(correlations: Floats) -> Floats:
    """Correlations from different rows may contradict each other. Add noise until they do not."""
    excess = np.maximum(-np.linalg.eigvalsh(correlations)[:, :1, None], 0)
    return correlations / (1 + 2 * excess)
