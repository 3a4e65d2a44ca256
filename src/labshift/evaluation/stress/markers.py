"""The markers' variance between labs, and how much of it reaches a model's score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort
from labshift.evaluation.risks import Risks
from labshift.metrics.sample import safe_logit
from labshift.pooling.lab_variance import LabVariance, lab_variance
from labshift.preprocessing.transform import transformed
from labshift.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class MarkerShifts:
    """A cohort on the models' scale, which of its markers can shift, and by how much they do."""

    cohort: Cohort
    continuous: Bools
    labs: LabVariance

    @classmethod
    def of(cls, cohort: Cohort, recipe: Recipe) -> "MarkerShifts":
        scaled = transformed(cohort, recipe.transform, recipe.as_given)
        return cls.among(scaled, recipe.shifting(scaled))

    @classmethod
    def among(cls, cohort: Cohort, continuous: Bools) -> "MarkerShifts":
        known, (case, _) = cohort.events.known(), cohort.events.at()
        labs = lab_variance(cohort.markers[known][:, continuous], case[known], cohort.site[known])
        return cls(cohort, continuous, labs)

    def table(self) -> pd.DataFrame:
        """One row a continuous marker, with the largest τ² first."""
        labs, names = self.labs, np.array(self.cohort.names, object)[self.continuous]
        columns = {"tau2": labs.tau2, "lower": labs.lower, "upper": labs.upper}
        table = pd.DataFrame({"marker": names, **columns, "within_sd": np.sqrt(labs.within)})
        return table.sort_values("tau2", ascending=False, kind="stable", ignore_index=True)

    def correlations(self, risks: Risks) -> Floats:
        """Each continuous marker's correlation with the log odds, within a site and class."""
        sample = risks.sample()
        rows = risks.scored[sample.weights > 0]
        cell = 2 * self.cohort.site[rows] + sample.outcome[sample.weights > 0]
        markers = _unit_residuals(self.cohort.markers[np.ix_(rows, self.continuous)], cell)
        return _unit_residuals(safe_logit(risks.risk[rows])[:, None], cell)[:, 0] @ markers

    def tau2(self, risks: Risks) -> float:
        """Average τ², weighting a marker by how much an offset in it moves the model's score.

        For independent markers in a linear model, that is the τ² of the score itself.
        """
        known = np.isfinite(self.labs.tau2)
        count = int(known.sum())
        if not count:
            return np.nan
        chance = 2 * np.log(count) / len(risks.scored)  # The most that noise is likely to reach.
        weights = np.maximum(self.correlations(risks)[known] ** 2 - chance, 0)
        if effects := [fit.effects for fit in risks.fits if fit.effects is not None]:
            # Coefficients come per SD over all rows, and offsets per SD within a site and class.
            columns = np.flatnonzero(self.continuous)[known]
            units = self.labs.within[known] / np.nanvar(self.cohort.markers[:, columns], axis=0)
            weights = np.mean(np.square(effects), axis=0)[columns] * units
        return float(np.average(self.labs.tau2[known], weights=weights + 1e-12))


def _unit_residuals(values: Floats, cell: Ints) -> Floats:
    """Departures from the cell's mean, scaled to length 1. A missing value has none."""
    residuals = np.zeros(values.shape)
    for code in np.unique(cell):
        within = values[cell == code]
        mean = np.nansum(within, axis=0) / np.maximum((~np.isnan(within)).sum(axis=0), 1)
        residuals[cell == code] = np.nan_to_num(within - mean)
    return residuals / np.maximum(np.linalg.norm(residuals, axis=0), 1e-9)
