"""A regression of one marker on a few others, which works with any of them missing."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from labshift.core.arrays import Bools, Floats
from labshift.core.stored import Part

MOST_AUXILIARIES = 12
_FURTHEST = 5.0  # in SDs, so that a wild auxiliary variable does bounded harm


class AuxiliaryVariable(Part):
    """A marker, or one category of it as 0 or 1."""

    name: str
    category: str | None = None
    centre: float
    sd: Annotated[float, Field(gt=0)]


class ImputationModel(Part):
    """What stands in for a marker: one number, or the share of each of its categories.

    Attributes:
        value: With every auxiliary variable at its centre, or missing.
        helpers: The auxiliary variables.
        limits: The least and most that is filled in.
        correlations: Of those with each other.
        covariances: Of each of them, in its SDs, with the marker.
    """

    value: Annotated[list[float], Field(min_length=1)]
    limits: tuple[float, float]
    helpers: Annotated[list[AuxiliaryVariable], Field(max_length=MOST_AUXILIARIES)] = Field(
        default=[]
    )
    correlations: list[list[float]] = Field(default=[])
    covariances: list[list[float]] = Field(default=[])

    @model_validator(mode="after")
    def _can_be_solved(self) -> Self:
        size = len(self.helpers)
        shapes = np.shape(self.correlations), np.shape(self.covariances)
        if size and shapes != ((size, size), (size, len(self.value))):
            raise ValueError("its helpers do not fit together")
        if size:
            np.linalg.cholesky(self.correlations)
        return self

    def weights(self, patterns: Bools) -> Floats:
        """For each set of auxiliary variables that are present, the change per SD of each."""
        both = patterns[:, :, None] & patterns[:, None, :]
        system = np.where(both, self.correlations, np.eye(len(self.helpers)))
        return np.linalg.solve(system, patterns[:, :, None] * np.array(self.covariances))

    def of(self, values: Floats) -> Floats:
        """A row for each row of the auxiliary variables, from that row alone."""
        if not self.helpers:
            return np.tile(self.value, (len(values), 1))
        centre, sd = np.transpose([(part.centre, part.sd) for part in self.helpers])
        present = ~np.isnan(values)
        away = np.where(present, (values - centre) / sd, 0).clip(-_FURTHEST, _FURTHEST)
        keys = present @ (1 << np.arange(len(centre)))
        _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
        moves = (away[:, :, None] * self.weights(present[first])[pattern]).sum(axis=1)
        imputed = (self.value + moves).clip(*self.limits)
        return imputed if len(self.value) == 1 else imputed / imputed.sum(axis=1, keepdims=True)
