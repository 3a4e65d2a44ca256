"""Saved models of a continuous outcome."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.finding import Finding
from labshift.core.stored import Part
from labshift.metrics.sample import Predicted
from labshift.outcomes.continuous.outcome import values_of
from labshift.outcomes.continuous.ranges import FEWEST, Errors
from labshift.predictors.applicability.inputs import ModelInputs, figure
from labshift.predictors.applicability.rows import MOST_UNKNOWN, unknown_share
from labshift.predictors.saved_model import SavedModel
from labshift.predictors.without_cases import SavingWithoutCases
from labshift.stats.outcome_scale import POWERS, OutcomeScale
from labshift.training.responses import NumberFit
from labshift.training.trained import Trained

_LOGISTIC_SD = np.pi / np.sqrt(3)
_OTHER_UNITS = 2.0  # pounds to kilograms is about the smallest factor in common use


class Response(Part):
    """A model's `response`. Its first three are those of an `OutcomeScale`.

    Attributes:
        mean: The training rows' mean outcome.
        error_sd: That of the held-out errors, on the scale of the score.
    """

    power: float = 1.0
    smearing: float = 0.0
    top: float = 0.0
    mean: float
    error_sd: Annotated[float, Field(gt=0)] = 1.0
    errors: Errors | None = None

    @field_validator("power")
    @classmethod
    def _is_known(cls, power: float) -> float:
        if power not in POWERS:
            raise ValueError("its power is unknown")
        return power

    @property
    def scale(self) -> OutcomeScale:
        return OutcomeScale(self.power, self.smearing, self.top)


def response_of(model: SavedModel) -> Response:
    return Response.model_validate(model.response)


def _with(model: SavedModel, **changes: Any) -> SavedModel:
    response = response_of(model).model_copy(update=changes)
    return model.model_copy(update={"response": response.model_dump(exclude_defaults=True)})


class ContinuousModel(SavingWithoutCases):
    def completed(self, keys: dict[str, Any], trained: Trained, cohort: Cohort) -> dict[str, Any]:
        assert isinstance(trained.fit, NumberFit)
        response = Response(**asdict(trained.fit.scale), mean=trained.default_threshold)
        return keys | {"response": response.model_dump(exclude_defaults=True)}

    def finished(
        self, model: SavedModel, cohort: Cohort, held_out: Callable[[], Floats]
    ) -> SavedModel:
        predicted = held_out()
        scored = np.isfinite(predicted)
        if model.profile:
            # Rows with too many gaps get no prediction, so their errors are no guide.
            inputs = ModelInputs(model, cohort.select(model.names))
            served = scored & (unknown_share(inputs, model.profile) <= MOST_UNKNOWN)
            scored = served if served.sum() >= FEWEST else scored
        rows, predicted = cohort.take(scored), predicted[scored]
        if not scored.any():
            raise InputError(
                "The model could not be fitted without any of its sites, so there are no errors "
                "from which to give a patient's range. Add rows, or leave out --site."
            )
        value, scale = values_of(rows), response_of(model).scale
        errors = Errors.learn(value, predicted, rows.site, rows.patients, rows.weights)
        both = np.array([value, predicted])
        both = scale.forward(both if scale.power == 1 else both.clip(value.min()))
        sd = np.sqrt(np.average((both[0] - both[1]) ** 2, weights=rows.weights))
        return _with(
            model, errors=errors, error_sd=max(float(sd), 1e-9 * float(both[0].std()) or 1e-9)
        )

    def outputs(self, model: SavedModel) -> int:
        response_of(model)
        return 1

    def in_log_odds(self, model: SavedModel) -> float:
        """A logistic regression is a linear one whose errors have this SD."""
        return _LOGISTIC_SD / response_of(model).error_sd

    def on_link(self, model: SavedModel, score: Floats) -> Floats:
        return response_of(model).scale.mean(score)

    def risk(self, score: Floats) -> Floats:
        return score

    def columns(self, model: SavedModel, risk: Floats) -> dict[str, Any]:
        errors = response_of(model).errors
        lower, upper = errors.around(risk) if errors else (np.nan * risk,) * 2
        return {"prediction": risk, "lower": lower, "upper": upper}

    def check_update(self, sample: Predicted) -> list[Finding]:
        means = np.average([sample.outcome, sample.risk], axis=1, weights=sample.weights)
        if min(sample.outcome.min(), *means) <= 0 or means.max() < _OTHER_UNITS * means.min():
            return []
        seen, expected = map(figure, means)
        fault = f"The outcome averages {seen} here, where the model expects {expected}."
        remedy = "If its units differ from those of training, convert it and recalibrate again."
        return [Finding("outcome_differs", fault, remedy, urgent=True)]

    def updated(self, model: SavedModel, cohort: Cohort) -> SavedModel:
        """Enough local patients show this lab's own errors, which lack the other labs' biases."""
        if len(np.unique(cohort.patients)) < FEWEST:
            return model
        value, before = values_of(cohort), response_of(model).errors
        errors = Errors.learn(
            value, model.risk(cohort), cohort.site, cohort.patients, cohort.weights
        )
        floor = errors.floor if before and before.floor is not None else None
        return _with(model, errors=errors.model_copy(update={"local": True, "floor": floor}))
