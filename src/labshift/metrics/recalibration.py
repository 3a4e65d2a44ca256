"""Update a model's risks from a few labelled samples at a new site."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.capability import Capability, refusal
from labshift.metrics.sample import Sample


@dataclass(frozen=True)
class Recalibration(Capability):
    """On the family's link, new = intercept + slope × old. The slope's SE is 0 when it is fixed.

    `Recalibration.of(owner)` is the one that changes nothing. A link of several columns has an
    intercept for each.
    """

    FILE, NAME = "recalibration", "Recalibration"
    REFITS: ClassVar[tuple[str, ...]] = ()
    """What the methods say of how a model is refitted."""

    intercept: Any = 0.0
    slope: float = 1.0
    intercept_se: Any = 0.0
    slope_se: float = 0.0

    @abstractmethod
    def apply(self, risk: Floats) -> Floats: ...

    @classmethod
    @abstractmethod
    def fit(cls, sample: Any, slope: bool = False) -> Self:
        """A local offset or, if asked and the rows can tell it, an intercept and a slope."""

    @classmethod
    def after_offset(cls, site: Any, local: Bools) -> Floats:
        """Every row's log odds after an offset from the `local` rows, however few they are."""
        raise refusal("An offset in log odds", site)

    @classmethod
    def revised(
        cls, known: Any, everyone: Any, held: Bools, columns: Floats, ridge: Floats
    ) -> Floats:
        """The `held` rows' risks after a refit to the others, which are the `known` ones.

        The model's own score stands beside its columns, so the ridge leans toward a recalibration.
        """
        raise refusal("Revising a model's coefficients", known)


def robust_covariance(influences: Floats, patient: Ints | None, fitted: int = 1) -> Floats:
    """The sandwich, clustered by patient. NaN unless the patients outnumber what was `fitted`."""
    if patient is not None:
        influences = pd.DataFrame(influences).groupby(patient).sum().to_numpy()
    count = len(influences)
    return influences.T @ influences * (count / (count - fitted) if count > fitted else np.nan)


def fit_recalibration(sample: Sample, slope: bool = False) -> Recalibration:
    return Recalibration.of(sample).fit(sample, slope)


def local_log_odds(site: Sample, local: Bools) -> Floats:
    return Recalibration.of(site).after_offset(site, local)


def cross_fitted_offsets(site: Sample, fold: Ints) -> Floats:
    """How far each row's log odds move, by the local offset from the rows of the other folds."""
    offsets = np.zeros(len(site))
    for held in (fold == number for number in np.unique(fold)):
        offsets[held] = (local_log_odds(site, ~held) - site.logits)[held]
    return offsets
