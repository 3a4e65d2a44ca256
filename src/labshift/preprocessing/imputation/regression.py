"""A regression of one marker on a few others, which works with any of them missing."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from labshift.core.arrays import Bools, Floats, Ints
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

    def weights(self, patterns: Bools) -> Floats:
        """For each set of auxiliary variables that are present, the change per SD of each."""
        return _weights(np.array(self.correlations), np.array(self.covariances), patterns)


def _solvable(model: ImputationModel) -> ImputationModel:
    size = len(model.helpers)
    shapes = np.shape(model.correlations), np.shape(model.covariances)
    if size and shapes != ((size, size), (size, len(model.value))):
        raise ValueError("its helpers do not fit together")
    if size:
        np.linalg.cholesky(model.correlations)
    return model


StoredImputationModel = Annotated[ImputationModel, AfterValidator(_solvable)]
"""One that comes from a file, and so must be checked."""


def imputed(models: Sequence[ImputationModel], which: Ints, values: Floats) -> Floats:
    """A row for each row of the auxiliary variables, from that row alone and the model `which`.

    The models have one shape, so that hundreds are worked at once.
    """
    found = np.array([model.value for model in models])[which]
    if not (size := len(models[0].helpers)):
        return found
    scales = [[(part.centre, part.sd) for part in model.helpers] for model in models]
    centre, sd = np.array(scales).transpose(2, 0, 1).take(which, axis=1)
    present = ~np.isnan(values)
    away = np.where(present, (values - centre) / sd, 0).clip(-_FURTHEST, _FURTHEST)
    keys = (which << size) + present @ (1 << np.arange(size))
    _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
    correlations = np.array([model.correlations for model in models])[which[first]]
    covariances = np.array([model.covariances for model in models])[which[first]]
    weights = _weights(correlations, covariances, present[first])
    low, high = np.array([model.limits for model in models]).T[:, which, None]
    found = (found + (away[:, :, None] * weights[pattern]).sum(axis=1)).clip(low, high)
    return found if found.shape[1] == 1 else found / found.sum(axis=1, keepdims=True)


def _weights(correlations: Floats, covariances: Floats, patterns: Bools) -> Floats:
    both = patterns[:, :, None] & patterns[:, None, :]
    system = np.where(both, correlations, np.eye(patterns.shape[1]))
    return np.asarray(np.linalg.solve(system, patterns[:, :, None] * covariances), np.float64)
