"""Shifting a predictor that was made elsewhere, which has no folds and no training."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from labshift.commands.forecast.markers import MarkerShifts
from labshift.commands.forecast.shifted import ShiftedRows
from labshift.core.arrays import Floats
from labshift.evaluation.risks import Risks
from labshift.metrics.sample import safe_logit
from labshift.predictors.formula import Formula
from labshift.predictors.predictor import Scored
from labshift.predictors.saved_model import NumericMarker, SavedModel
from labshift.stats.log_hazard import log_hazard


class ShiftedScore(ShiftedRows):
    """Each of its markers is a part of the score, so an offset passes straight to the score."""

    def __init__(self, scored: Scored, risks: Risks, parts: MarkerShifts) -> None:
        score, threshold = (expit(_score(scored, v)) for v in (risks.risk, risks.threshold))
        super().__init__(replace(risks, risk=score, threshold=threshold), parts)
        self._present = ~np.isnan(parts.cohort.markers[np.ix_(self.kept, parts.continuous)])
        self._present &= not harmonises(scored)

    def scores(self, offsets: Floats) -> Floats:
        return self.score + offsets @ self._present.T

    @cached_property
    def _slopes(self) -> Floats:
        return np.ones((1, self._present.shape[1]))


def harmonises(scored: Scored) -> bool:
    model = scored.predictor.model
    return isinstance(model, SavedModel) and model.harmonise is not None


def part_shifts(scored: Scored) -> MarkerShifts:
    """What each marker adds to the score. Where that is not known, the score is the one marker."""
    model, cohort = scored.predictor.model, scored.cohort
    parts = {scored.name: _score(scored, scored.values)}
    if isinstance(model, Formula):
        parts = model.measured_parts(cohort)
    elif model and not (model.later_layers or model.terms) and np.size(model.intercept) == 1:
        gain = np.prod([update.slope for update in model.recalibrations])
        parts = {
            marker.name: gain * np.ravel(marker.coefficient) * values
            for marker, values in zip(model.markers, model.adjusted(cohort).T, strict=True)
            if isinstance(marker, NumericMarker) and np.any(marker.weights)
        }
    markers = np.reshape(list(parts.values()), (-1, len(cohort))).T
    cohort = replace(cohort, markers=markers, names=tuple(parts), levels={})
    return MarkerShifts.among(cohort, cohort.continuous())


def score_tau2(parts: MarkerShifts) -> float:
    """The parts' τ², weighted by their variance."""
    tau2, within = parts.labs.tau2, parts.labs.within
    known = np.isfinite(tau2)
    return float(np.average(tau2[known], weights=within[known] + 1e-12)) if known.any() else np.nan


def _score(scored: Scored, values: Floats) -> Floats:
    """The scale on which the predictor is a sum. A raw score is only standardised."""
    model = scored.predictor.model
    if scored.predictor.about.is_score:
        return ((values - scored.values.mean()) / (scored.values.std() or 1)).clip(-30, 30)
    hazards = model.horizon if isinstance(model, Formula) else model and model.baseline
    return log_hazard(values) if hazards else safe_logit(values.clip(0, 1))
