"""Single imputation: what stands in for a missing value."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from labshift.core.arrays import Bools, Floats, Ints, by_columns, read_only
from labshift.core.cohort import Cohort
from labshift.preprocessing.facts import enough_values
from labshift.preprocessing.imputation.auxiliary import ImputationModels
from labshift.preprocessing.imputation.regression import AuxiliaryVariable, ImputationModel, imputed
from labshift.preprocessing.indicators import Indicators
from labshift.preprocessing.step import Preprocessing, Saved, each
from labshift.stats.estimate import column_quantiles

if TYPE_CHECKING:
    from labshift.estimators.kernels.moments import Extent

_GAPS_AT_ONCE = 20_000  # Each may need a matrix of its own.


@dataclass(frozen=True, eq=False)
class Filled:
    """Markers without gaps.

    Attributes:
        cohort: Its numbers are filled in. If none had to be, they are a read-only view.
        shares: For each categorical marker, by position, how far each row is in each category.
        gaps: The cells that were missing.
    """

    cohort: Cohort
    shares: dict[int, Floats]
    gaps: Bools


class Medians:
    """A table's medians. Each is found when first needed, and most markers of a wide table have
    no gap."""

    def __init__(self, markers: Floats, weight: Floats | None) -> None:
        self._medians = partial(_medians, weight=weight)
        self._markers, self._known = markers, np.full(markers.shape[1], np.nan)

    def __getitem__(self, columns: int | Ints | slice) -> Any:
        wanted = np.atleast_1d(np.arange(len(self._known))[columns])
        if len(new := wanted[np.isnan(self._known[wanted])]):
            self._known[new] = by_columns(self._medians, self._markers.take(new, axis=1))
        return self._known[columns]


@dataclass(frozen=True, eq=False)
class SingleImputation:
    """Each row is filled from its own markers. No outcome or other row is read.

    In matched sets only differences within a set count, so there a gap takes its set's mean.

    Attributes:
        fill: Each marker's training median, for want of a model.
        varies: Whether training could learn from a marker. If not, it is held at `fill`.
        categories: The encoding of each categorical marker, by its position.
        models: The regression of each marker on its auxiliary variables, by name.
    """

    names: tuple[str, ...]
    fill: Medians | Floats
    varies: Bools
    categories: Mapping[int, Indicators]
    models: ImputationModels | Mapping[str, ImputationModel]

    @classmethod
    def learn(cls, asked: Preprocessing, cohort: Cohort, extent: "Extent") -> Self:
        markers, (count, least, most, _) = cohort.markers, extent
        # A column of nearly all filled-in values has a tiny SD. Standardising would blow it up,
        # and a site that does measure the marker would get wild risks from a handful of rows.
        varies = (least < most) & enough_values(count, len(markers))
        categories = {
            column: Indicators.learn(
                markers[:, column] if varies[column] else np.zeros(0), cohort.weight
            )
            for column in np.flatnonzero(~cohort.numeric).tolist()
        }
        models = ImputationModels.of(cohort, varies, categories, asked.as_given)
        return cls(cohort.names, Medians(markers, cohort.weight), varies, categories, models)

    @classmethod
    def restore(cls, model: Saved) -> Self:
        names, markers = tuple(marker.name for marker in model.markers), enumerate(model.markers)
        codings = {j: marker.coding for j, marker in markers if hasattr(marker, "coding")}
        models = {marker.name: marker.guess for marker in model.markers if marker.guess}
        return cls(names, each(model, "fill", 0.0), np.ones(len(names), bool), codings, models)

    def lightened(self) -> Self:
        """The same, without the whole training table or the working behind its models."""
        if not isinstance(self.models, ImputationModels):
            return self
        return replace(self, fill=self.fill[:], models=self.models.lightened())

    def apply(self, cohort: Cohort) -> Filled:
        missing = np.isnan(cohort.markers)
        shares = {j: coding.matches(cohort.markers[:, j]) for j, coding in self.categories.items()}
        for column, matches in shares.items():
            missing[:, column] = np.isnan(matches[:, :1]).any(axis=1)
        held = np.array([j for j in np.flatnonzero(~self.varies) if j not in shares], np.int64)
        gaps = np.flatnonzero(missing.any(axis=0) & self.varies).tolist()
        if not gaps and not len(held):
            return Filled(replace(cohort, markers=read_only(cohort.markers)), shares, missing)
        models = self._models(gaps) if cohort.matched is None else {}
        plain = np.array([j for j in gaps if j not in models and j not in shares], np.int64)
        fill = np.full(len(self.names), np.nan)
        fill[plain] = self.fill[plain]
        markers = np.where(missing, fill, cohort.markers)
        markers[:, list(shares)] = cohort.markers[:, list(shares)]
        markers[:, held] = self.fill[held]
        if cohort.matched is not None:
            for column in gaps:
                values = shares.get(column, cohort.markers[:, column, None])
                gap = missing[:, column]
                usual = self.categories[column].shares if column in shares else fill[column]
                means = pd.DataFrame(values).groupby(cohort.matched).transform("mean").to_numpy()
                means = np.where(np.isnan(means), usual, means)
                shares.get(column, markers[:, column, None])[gap] = means[gap]
            return Filled(replace(cohort, markers=markers), shares, missing)
        for column in shares.keys() & gaps - models.keys():
            shares[column][missing[:, column]] = self.categories[column].shares
        for columns in self._batches(models, missing):
            which, rows = np.nonzero(missing[:, columns].T)
            found = from_auxiliaries([models[j] for j in columns], which, cohort, rows, missing)
            if columns[0] in shares:
                shares[columns[0]][rows] = found
            else:
                markers[rows, np.array(columns)[which]] = found[:, 0]
        return Filled(replace(cohort, markers=markers), shares, missing)

    def _models(self, columns: list[int]) -> dict[int, ImputationModel]:
        names, known = [self.names[column] for column in columns], self.models
        found = (
            known.of_each(names) if isinstance(known, ImputationModels) else map(known.get, names)
        )
        return {j: model for j, model in zip(columns, found, strict=True) if model is not None}

    def saved(self, column: int) -> dict[str, Any]:
        """A marker that training could not learn from may have had only one patient's value."""
        return {"fill": self.fill[column] if self.varies[column] else 0.0}

    def auxiliaries_of(self, used: Bools) -> Bools:
        """The markers from which these are filled."""
        models = self._models(np.flatnonzero(used).tolist()).values()
        names = {part.name for model in models for part in model.helpers}
        return np.array([name in names for name in self.names])

    def _batches(
        self, models: Mapping[int, ImputationModel], missing: Bools
    ) -> Iterable[list[int]]:
        """The markers that are filled together: numeric ones whose models have one shape."""
        batches, gaps = defaultdict(list), missing[:, list(models)].sum(axis=0).cumsum()
        for (column, model), part in zip(models.items(), gaps // _GAPS_AT_ONCE, strict=True):
            alone = column if column in self.categories else None
            batches[alone, len(model.helpers), part].append(column)
        return batches.values()


def from_auxiliaries(
    models: Sequence[ImputationModel], which: Ints, cohort: Cohort, rows: Ints, missing: Bools
) -> Floats:
    """What each of these rows is given by its model, of several that have one shape."""
    parts, position = [model.helpers for model in models], cohort.position
    columns = np.array([[position[part.name] for part in own] for own in parts], np.int64)
    block = rows[:, None], columns[which]
    values = cohort.markers[block]
    codes = np.array([[_code(part, cohort) for part in own] for own in parts])[which]
    values = np.where(codes < 0, values, values == codes)
    return imputed(models, which, np.where(missing[block], np.nan, values))


def _code(part: AuxiliaryVariable, cohort: Cohort) -> int:
    return -1 if part.category is None else cohort.levels[part.name].index(part.category)


def _medians(markers: Floats, weight: Floats | None) -> Floats:
    return np.nan_to_num(column_quantiles(markers, [0.5], weight)[0])
