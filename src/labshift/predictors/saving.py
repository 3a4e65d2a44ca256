"""What the family of outcome decides of a formula or a saved model.

The models ask it of their family, so this file cannot name their types.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from labshift.core.arrays import Floats
from labshift.core.capability import FAMILIES, Capability
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.finding import Finding
from labshift.core.names import category_key
from labshift.core.options.reading import FAMILY_OF, Reading
from labshift.metrics.sample import called_positive, safe_logit
from labshift.predictors.about import GIVEN_RISK_THRESHOLD
from labshift.training.trained import Trained

LOW_RISK, HIGH_RISK = "low risk", "high risk"

Options = TypeVar("Options", bound=Reading)


class Saving(Capability):
    """What both kinds of model ask. A family derives one class for each kind."""

    FILE = "saving"

    @abstractmethod
    def risk(self, score: Floats) -> Floats:
        """The inverse of the link."""

    def linear_predictor(self, model: Any, risk: Floats) -> Floats:
        """The risks on the scale on which the model is a sum."""
        return safe_logit(risk.clip(0, 1))

    def labels(self, model: Any) -> tuple[str, ...]:
        """Those that it gives. With cases, for a risk up to the threshold and for one above it."""
        return LOW_RISK, HIGH_RISK

    def columns(self, model: Any, risk: Floats) -> dict[str, Any]:
        """What a patient is told, by the names in `predictions.csv`."""
        threshold = GIVEN_RISK_THRESHOLD if model.threshold is None else model.threshold
        low, high = self.labels(model)
        labels = pd.Series(np.where(called_positive(risk, threshold), high, low))
        return {"risk": risk, "label": labels.mask(np.isnan(risk))}

    def leading(self, model: Any, risk: Floats) -> dict[str, Floats]:
        """The predictions themselves among those `columns`."""
        names = (name for name in self.columns(model, risk) if name != "label")
        return dict(zip(names, risk.reshape(len(risk), -1).T, strict=False))

    def expected(self, risk: Floats) -> Floats:
        """What these predictions expect of `Outcome.columns`."""
        return risk[:, None]

    def refuse_other_kinds(self, model: Any, options: Reading) -> None:
        """`--time` is left to each family, since any risk can be tested at a horizon."""
        others = [name for name in FAMILY_OF if name != "time" and FAMILY_OF[name] != model.family]
        options.refuse(others, f"{model.name} is a model of {FAMILIES[model.family]}")

    @abstractmethod
    def to_apply(self, model: Any, options: Reading) -> Any:
        """The model as `predict` and `recalibrate` were asked for it, or a refusal."""

    def to_test(self, model: Any, options: Options) -> tuple[Any, Options]:
        """The same for a test among other models, with the options that it fills in for them."""
        return model, options

    def reading(self, model: Any, options: Reading) -> Reading:
        """How to read another table's outcomes for it."""
        return options

    def unlabelled_reading(self, model: Any, options: Reading) -> Reading:
        """How to read a table whose rows it is only to score."""
        options.refuse(["entry"], "the model's risks do not depend on the time of entry")
        return options

    def check_units(self, model: Any, cohort: Cohort, risk: Floats) -> None:
        """Refuse outcomes that are in other units than the model's."""

    def check_design(self, model: Any, cohort: Cohort) -> list[Finding]:
        """How these rows answer another question than the model was fitted to."""
        return []

    def check_update(self, sample: Any) -> list[Finding]:
        """Refuse samples from which no recalibration can be made, and give any doubts."""
        return []


class FormulaSaving(Saving):
    @abstractmethod
    def constant(self, formula: Any) -> float:
        """The score when every term is 0."""

    @abstractmethod
    def with_constant(self, constant: float, centre: float) -> dict[str, float]:
        """The keys that give a formula this constant, and if they can, this centre."""


class ModelSaving(Saving):
    def provenance(self, cohort: Cohort, options: Reading) -> dict[str, Any]:
        """The family's own keys, which say how the training outcomes were read."""
        return {}

    def completed(self, keys: dict[str, Any], trained: Trained, cohort: Cohort) -> dict[str, Any]:
        """Those keys, with whatever the model learned beside its layers."""
        return keys

    def finished(self, model: Any, cohort: Cohort, held_out: Callable[[], Floats]) -> Any:
        """With whatever it learns from predictions for its training rows at held-out sites."""
        return model

    def updated(self, model: Any, cohort: Cohort) -> Any:
        """With whatever else it learns from the samples that it was just recalibrated on."""
        return model

    def links(self, model: Any) -> int:
        """How many intercepts an update has."""
        return 1

    def compared(self, model: Any) -> tuple[str, ...]:
        """The labels of the last layer's units, if only the differences between those matter."""
        return ()

    def in_log_odds(self, model: Any) -> float:
        """What a unit of its score is worth, so that one set of limits serves every family."""
        return 1.0

    def refuse_other_labels(self, model: Any, name: str, labels: tuple[str, ...]) -> None:
        """Refuse to test it, under this `name`, on a cohort whose `labels` mean something else."""
        known = self.labels(model)
        if [*map(category_key, known)] == [*map(category_key, reversed(labels))]:
            raise InputError(
                f"{name} predicts '{known[1]}', but here '{labels[1]}' is positive. Give "
                f"--positive {known[1]}."
            )

    def outputs(self, model: Any) -> int:
        """How many units the last layer has."""
        return 1

    def score(self, model: Any, outputs: Floats) -> Floats:
        """What the last layer's units make together."""
        return outputs[:, 0]

    def own_score(self, model: Any, cohort: Cohort) -> Floats:
        """With whatever else than their markers the rows' scores depend on."""
        return model.first_log_odds(cohort)

    def beyond_training(self, model: Any, cohort: Cohort) -> list[str]:
        """For each row, why training cannot vouch for that; or empty text."""
        return [""] * len(cohort)

    def on_link(self, model: Any, score: Floats) -> Floats:
        """That score on the scale of the link, on which updates are made."""
        return score

    def check_labels(self, model: Any, cohort: Cohort, options: Reading) -> None:
        """Refuse a table in which training's codes, as `reading` gave them, mean something else."""
