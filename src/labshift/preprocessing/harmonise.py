"""Per-site centring and ComBat. Neither ever sees an outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.expression import Expression, Inexpressible
from labshift.core.stored import Part
from labshift.preprocessing.step import Preprocessing, Saved, Step, each

HARMONISERS = {
    "centre": "Each site's continuous markers were centred on that site's mean",
    "combat": "Each site's continuous markers were harmonised in location and scale by ComBat",
}

_Correction = tuple[Floats, Floats]
"""A site's shift and scale for each marker, in units of the within-site SD."""


class HarmoniserKeys(Part):
    site_mean_and_sd: tuple[float, Annotated[float, Field(gt=0)]] | None = None


@dataclass(frozen=True, eq=False)
class Harmoniser(Step):
    """Moves each site's markers onto the training data's mean and within-site SD.

    Attributes:
        kind: A key of `HARMONISERS`.
        chosen: The markers to harmonise. `mean` and `sd` have one entry for each of them.
        known: The correction of each training site, by its code.
    """

    kind: str
    chosen: Bools
    mean: Floats
    sd: Floats
    known: Mapping[int, _Correction] = field(default_factory=dict)

    @classmethod
    def learn(cls, asked: Preprocessing, cohort: Cohort) -> Self | None:
        if asked.harmonise is None:
            return None
        chosen = asked.shifting(cohort)
        values, site = cohort.markers[:, chosen], cohort.own_site
        by_site = {int(code): values[site == code] for code in np.unique(site)}
        count, mean, total = _moments(values)
        within = sum(_moments(rows)[2] for rows in by_site.values())
        # A marker that is constant within every site has only its overall spread to go by.
        sd = np.sqrt(np.where(within > 1e-12 * total, within, total) / count)
        reference = cls(asked.harmonise, chosen, mean, sd)
        known = {code: reference._correction(rows) for code, rows in by_site.items()}
        return replace(reference, known=known)

    @classmethod
    def restore(cls, model: Saved) -> Self | None:
        if model.harmonise is None:
            return None
        mean, sd = each(model, "site_mean_and_sd", (0.0, 0.0)).T
        return cls(model.harmonise, sd > 0, mean[sd > 0], sd[sd > 0])

    def apply(self, cohort: Cohort, same_sites: bool) -> Cohort:
        """A site not seen in training is corrected from the rows that are given here."""
        markers, site, result = cohort.markers, cohort.own_site, cohort.markers.copy()
        for code in np.unique(site):
            block = np.ix_(site == code, self.chosen)
            seen = same_sites and code in self.known
            shift, scale = self.known[code] if seen else self._correction(markers[block])
            result[block] = self.mean + (markers[block] - self.mean - shift * self.sd) / scale
        return replace(cohort, markers=result)

    def saved(self, column: int) -> dict[str, Any]:
        if not self.chosen[column]:
            return {}
        place = self._places[column]
        return {"site_mean_and_sd": (self.mean[place], self.sd[place])}

    def needs(self, used: Bools) -> Bools:
        """ComBat's prior depends on all the markers."""
        return used | (self.chosen & (self.kind == "combat" and (used & self.chosen).any()))

    def expressed(self, markers: list[Expression]) -> list[Expression]:
        raise Inexpressible("it harmonises each patient's markers with those of the lab's others")

    @cached_property
    def _places(self) -> Ints:
        return self.chosen.cumsum() - 1

    def _correction(self, values: Floats) -> _Correction:
        count, mean, squares = _moments((values - self.mean) / self.sd)
        shift, scale = np.zeros(len(mean)), np.ones(len(mean))
        # One value cannot tell the site from the patient, so it is left as it is.
        usable = count >= 2
        if self.kind == "centre":
            shift[usable] = mean[usable]
        elif usable.any():
            shift[usable], scale[usable] = _shrunk(count[usable], mean[usable], squares[usable])
        return shift, scale


def _moments(values: Floats) -> tuple[Ints, Floats, Floats]:
    """Each column's count, mean and sum of squares about the mean, skipping missing values."""
    count = (~np.isnan(values)).sum(axis=0)
    mean = np.nansum(values, axis=0) / np.maximum(count, 1)
    return count, mean, np.nansum((values - mean) ** 2, axis=0)


def _shrunk(count: Ints, mean: Floats, squares: Floats) -> _Correction:
    """Parametric empirical Bayes (Johnson, Li and Rabinovic, 2007), with priors from moments."""
    variance = squares / (count - 1)
    if len(mean) < 2 or variance.max() < 1e-12:  # No prior can be estimated.
        return mean, np.sqrt(np.where(variance > 1e-12, variance, 1))
    prior_mean, prior_variance = mean.mean(), mean.var(ddof=1)
    shape = 2 + variance.mean() ** 2 / max(variance.var(ddof=1), 1e-12)
    rate = variance.mean() * (shape - 1)
    for _ in range(200):
        weight = count * prior_variance / (count * prior_variance + variance + 1e-300)
        shift = prior_mean + weight * (mean - prior_mean)
        earlier = variance
        variance = (rate + (squares + count * (mean - shift) ** 2) / 2) / (count / 2 + shape - 1)
        if np.allclose(variance, earlier, rtol=1e-10, atol=0):
            break
    return shift, np.sqrt(variance)
