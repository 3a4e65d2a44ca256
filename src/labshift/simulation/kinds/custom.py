"""Scenarios whose data come from the user's own function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.engine.fingerprint import fingerprint
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.simulation import schemes
from labshift.simulation.fitted import Scorable, mean_over_labs, sampled_by_site
from labshift.simulation.kind import Evaluation, Examiner, Kind
from labshift.simulation.kinds.labs import RECOVERY_METRICS, VALIDATION_METRICS, fit_and_validate
from labshift.training.recipe import Recipe

_STORY = "The training and validation data came from the study's own generating function."
_SHAPE = (
    "generate must return (training, validation), each as (X, y) or (X, y, site), where X has "
    "a row of numbers for each patient and y is 0 or 1"
)


@dataclass(frozen=True, eq=False)
class CustomScenario:
    generate: Callable[..., Any]
    settings: Mapping[str, Any]
    size: int = 1

    def training_key(self) -> str:
        return fingerprint(dict(self.settings))

    def draw(self, rng: np.random.Generator) -> tuple[Cohort, Cohort]:
        parts = self.generate(rng, **self.settings)
        try:
            training, validation = (_cohort(*part) for part in parts)
        except (TypeError, ValueError) as error:
            raise InputError(f"{_SHAPE}.") from error
        if training.names != validation.names:
            raise InputError(
                "generate must give training and validation the same number of markers."
            )
        return training, validation


@dataclass(frozen=True, eq=False, kw_only=True)
class _WithValidation(Scorable):
    validation: Cohort


def _cohort(markers: Any, outcome: Any, site: Any = None) -> Cohort:
    markers, outcome = np.asarray(markers, np.float64), np.asarray(outcome)
    codes = np.zeros(len(outcome), np.int64) if site is None else pd.factorize(np.asarray(site))[0]
    same_rows = outcome.shape == codes.shape == markers.shape[:1]
    if not (same_rows and np.isin(outcome, (0, 1)).all() and codes.min() == 0):
        raise ValueError(_SHAPE)
    return binary_cohort(markers, outcome, codes)


def _fit(
    recipe: Recipe, data: tuple[Cohort, Cohort], evaluation: Evaluation, seed: int
) -> _WithValidation:
    fitted = fit_and_validate(recipe, data[0], evaluation, seed)
    return _WithValidation(**vars(fitted), validation=data[1])


def _examiner(_: CustomScenario, evaluation: Evaluation, __: np.random.Generator) -> Examiner:
    def score(fitted: _WithValidation) -> dict[str, float]:
        metrics = fitted.scorable([*evaluation.metrics, "accuracy"])
        # Only the trained model can fill in the missing values that a user's data may have.
        by_risk = Scorable(trained=fitted.trained)
        by_lab = sampled_by_site(by_risk, fitted.validation, metrics, evaluation.threshold)
        values = mean_over_labs(by_lab)
        if fitted.selected is not None:
            values["selected"] = float(fitted.selected.sum())
        return values | schemes.judged(fitted.reported, values, by_lab)

    return score


CUSTOM = Kind(
    scenario=CustomScenario,
    metrics=VALIDATION_METRICS | {"selected": RECOVERY_METRICS["selected"]},
    default_metrics=("accuracy", "sensitivity", "specificity", "auc"),
    story=lambda _: _STORY,
    draw=CustomScenario.draw,
    fit=_fit,
    examiner=_examiner,
    evaluation_story=lambda _: "Each site of the generated validation data counted as a new lab.",
    judges_schemes=True,
)
