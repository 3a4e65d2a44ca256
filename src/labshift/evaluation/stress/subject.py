"""One model made ready for a forecast, whether it is trained here or was made elsewhere."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.evaluation.risks import Risks
from labshift.evaluation.schemes import Evaluated
from labshift.evaluation.stress.markers import MarkerShifts
from labshift.evaluation.stress.shifted import ShiftedRows, ShiftedScore
from labshift.predictors.predictor import Scored
from labshift.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Subject:
    """A model's held-out risks, and its rows as other labs would have measured them.

    Attributes:
        markers: Its markers' variance between labs.
        tau2: That of the markers that it leans on; NaN with one site.
        harmonised: Whether it removes a lab's offsets.
        recipe: To train it again with a remedy.
    """

    tested: Evaluated
    markers: MarkerShifts
    rows: ShiftedRows
    tau2: float
    harmonised: bool
    recipe: Recipe | None = None

    @classmethod
    def of_recipe(cls, recipe: Recipe, cohort: Cohort, tested: Evaluated) -> Self:
        for risks in tested.risks.values():
            _refuse_unusable(risks, recipe)
        markers = MarkerShifts.of(cohort, recipe)
        tau2 = markers.tau2(tested.risks["external"]) if len(cohort.sites) > 1 else math.nan
        rows = ShiftedRows(tested.risks["internal"], markers)
        return cls(tested, markers, rows, tau2, recipe.uses_site_markers, recipe)

    @classmethod
    def of_scored(cls, scored: Scored, tested: Evaluated) -> Self:
        """Its markers are what each adds to the score, and their τ² is weighted by variance."""
        added = scored.contributions()
        values = np.reshape(list(added.values()), (-1, len(scored.cohort))).T
        cohort = replace(scored.cohort, markers=values, names=tuple(added), levels={})
        parts = MarkerShifts.among(cohort, cohort.continuous())
        known = np.isfinite(parts.labs.tau2)
        weights = parts.labs.within[known] + 1e-12
        tau2 = np.average(parts.labs.tau2[known], weights=weights) if known.any() else math.nan
        rows = ShiftedScore(scored, tested.risks["external"], parts)
        return cls(tested, parts, rows, float(tau2), scored.predictor.harmonises)

    @property
    def held_out(self) -> Risks:
        """Under its hardest test."""
        return self.tested.risks[self.tested.hardest]

    @property
    def can_shift(self) -> bool:
        return bool(self.markers.continuous.any())


def _refuse_unusable(risks: Risks, recipe: Recipe) -> None:
    if risks.sample().has_both_classes:
        return
    reason = next((fit.failure for fit in risks.fits if fit.failure), "no row is a known control")
    remedy = "Leave out --site to forecast from an assumed --tau2, or choose another model."
    raise InputError(
        f"Too few fits of {recipe.name} worked to forecast from: {reason}. "
        + (remedy if risks.fits[0].split.site is not None else "Choose another model.")
    )
