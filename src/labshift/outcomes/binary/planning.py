"""The sizes of studies with a binary outcome."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit, ndtri

from labshift.core.arrays import Floats
from labshift.evaluation.planning import MARGIN, ValidationPlanning
from labshift.metrics.discrimination import expected_variance
from labshift.metrics.sample import Sample
from labshift.metrics.score_model import ScoreModel

_MANY = 1e6


class Prevalence(NamedTuple):
    prevalence: float

    @property
    def share(self) -> float:
        return self.prevalence

    @property
    def largest_r2(self) -> float:
        return 1 - (self.share**self.share * (1 - self.share) ** (1 - self.share)) ** 2

    @property
    def for_overall_risk(self) -> int:
        return math.ceil((1.96 / MARGIN) ** 2 * self.share * (1 - self.share))


class BinaryValidation(ValidationPlanning):
    level = "prevalence"

    def ideal(self, risk: Floats, uniforms: list[Floats], threshold: float, stated: Any) -> Sample:
        return Sample((uniforms[0] < risk).astype(np.int64), risk, threshold)

    def unit_variance(self, metric: str, value: float, worth: float) -> float | None:
        """Newcombe's for the AUC, as Riley has it."""
        if metric != "auc":
            return None
        return expected_variance(value, _MANY / 2, _MANY / 2) * _MANY / 4 / worth


def r2_from_auc(auc: float, prevalence: float) -> float:
    """The Cox-Snell R² of a calibrated score that is normal, with one variance, in each class."""
    distance = math.sqrt(2) * ndtri(min(auc, 0.9999))
    middle, half = logit(prevalence), distance**2 / 2
    model = ScoreModel(*np.array([middle - half, distance, middle + half, distance, prevalence]))
    return 1 - (1 - Prevalence(prevalence).largest_r2) * math.exp(2 * float(model.log_loss()))
