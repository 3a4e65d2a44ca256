"""Predictors that already exist: a formula, a saved model, a column of risks or a raw score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.metrics.sample import safe_logit
from labshift.predictors.about import GIVEN_RISK_THRESHOLD, KINDS, About
from labshift.predictors.formula import Formula
from labshift.predictors.saved_model import NumericMarker, SavedModel
from labshift.preprocessing.preparation import Preparation
from labshift.stats.log_hazard import log_hazard

__all__ = ["GIVEN_RISK_THRESHOLD"]
MOST_REFITTED = 100


def Existing(name: str, kind: str, *more: Any, **named: Any) -> About:
    return KINDS[kind](name, *more, **named)


@dataclass(frozen=True, eq=False)
class Predictor:
    """Without a `model`, its values are the column of its name."""

    about: About
    model: Formula | SavedModel | None = None

    @property
    def name(self) -> str:
        return self.about.name

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that it needs."""
        return (self.name,) if self.model is None else self.model.names

    def risk(self, cohort: Cohort) -> Floats:
        """Each row's risk or score, with every site taken as new. No outcome is read."""
        return cohort.markers[:, 0] if self.model is None else self.model.risk(cohort)

    @property
    def threshold(self) -> float | None:
        return self.model and self.model.threshold

    @property
    def harmonises(self) -> bool:
        return getattr(self.model, "harmonise", None) is not None

    @property
    def imputes(self) -> bool:
        return isinstance(self.model, SavedModel)

    def linear_predictor(self, values: Floats, among: Floats) -> Floats:
        model = self.model
        if not self.about.gives_risks:
            return ((values - among.mean()) / (among.std() or 1)).clip(-30, 30)
        hazards = model.horizon if isinstance(model, Formula) else model and model.baseline
        return log_hazard(values) if hazards else safe_logit(values.clip(0, 1))

    def contributions(self, cohort: Cohort) -> dict[str, Floats] | None:
        if isinstance(model := self.model, Formula):
            return model.measured_parts(cohort)
        if model is None or model.later_layers or model.terms or np.size(model.intercept) > 1:
            return None
        gain = np.prod([update.slope for update in model.recalibrations])
        return {
            marker.name: gain * np.ravel(marker.coefficient) * values
            for marker, values in zip(model.markers, model.adjusted(cohort).T, strict=True)
            if isinstance(marker, NumericMarker) and np.any(marker.weights)
        }

    def design(self, cohort: Cohort) -> Floats | None:
        """The columns that have coefficients, where they are known and few enough to refit."""
        if isinstance(model := self.model, Formula):
            columns = model.design(cohort)
        elif model is not None and model.weighted and not model.later_layers:
            columns = Preparation.restore(model).design(cohort, same_sites=False)
        else:
            return None
        return columns if columns.shape[1] <= MOST_REFITTED else None


@dataclass(frozen=True, eq=False)
class Scored:
    """A predictor, a cohort with the markers as it reads them, and its value for each row."""

    predictor: Predictor
    cohort: Cohort
    values: Floats

    @property
    def name(self) -> str:
        return self.predictor.name

    @property
    def about(self) -> About:
        return self.predictor.about

    def linear_predictor(self, values: Floats) -> Floats:
        """These values, or thresholds, on the scale on which the predictor is a sum."""
        return self.predictor.linear_predictor(values, self.values)

    def contributions(self) -> dict[str, Floats]:
        """What each measured marker adds to that sum. If unknown, the sum is the one marker."""
        known = self.predictor.contributions(self.cohort)
        return {self.name: self.linear_predictor(self.values)} if known is None else known

    def take(self, rows: Bools) -> Self:
        return type(self)(self.predictor, self.cohort.take(rows), self.values[rows])

    def among(self, rows: Cohort) -> Self:
        """With the outcomes, sites and patients of the same rows, but its own markers."""
        own = self.cohort
        cohort = replace(rows, markers=own.markers, names=own.names, levels=own.levels)
        return replace(self, cohort=cohort)


def refuse_twice(names: Sequence[str]) -> None:
    for name in (name for place, name in enumerate(names) if name in names[:place]):
        raise InputError(
            f"The model '{name}' is given twice. Rename one, or name each variant in a dict."
        )
