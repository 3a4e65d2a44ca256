"""Predictors that already exist: a formula, a saved model, a column of risks or a raw score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from labshift.core.arrays import Bools, Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.metrics.target import Target
from labshift.predictors.formula import Formula
from labshift.predictors.saved_model import SavedModel
from labshift.preprocessing.preparation import Preparation

GIVEN_RISK_THRESHOLD = 0.5
"""The default for risks that were made elsewhere, whose training prevalence is unknown."""
MOST_REFITTED = 100


@dataclass(frozen=True)
class Existing:
    """What a report may say of a predictor that was made elsewhere.

    Attributes:
        threshold: A row is positive above it, and a score's is in the score's units. A target is
            to be reached in other rows, where None asks for the best balanced accuracy.
        digest: Of a formula's or a saved model's content.
        threshold_chosen: Whether its makers chose its threshold, which is then no mere default.
    """

    name: str
    kind: Literal["formula", "saved", "risk", "score"]
    threshold: float | Target | None
    description: str
    digest: str = ""
    threshold_chosen: bool = False

    @property
    def is_score(self) -> bool:
        """Its values only rank the patients, and are no probabilities."""
        return self.kind == "score"


@dataclass(frozen=True, eq=False)
class Predictor:
    """Without a `model`, its values are the column of its name."""

    about: Existing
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
