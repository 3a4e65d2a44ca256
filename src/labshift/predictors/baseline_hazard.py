"""What a saved model knows of time: its horizon, and a Cox model's baselines on a grid."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from labshift.core.arrays import Floats
from labshift.core.stored import Part
from labshift.stats.baselines import Baselines
from labshift.stats.log_hazard import log_hazard

FEWEST_FOLLOWED = 5
"""The grid ends while this many training rows are still followed."""


class HazardGrid(Part):
    """For each cause, the cumulative hazard at a score of 0. It is linear between the times."""

    times: Annotated[list[float], Field(min_length=1)]
    hazards: Annotated[list[list[float]], Field(min_length=1, max_length=2)]

    @model_validator(mode="after")
    def _rises(self) -> Self:
        fits = all(len(curve) == len(self.times) for curve in self.hazards)
        if not (fits and (np.diff([self.times, *self.hazards], prepend=0) >= 0).all()):
            raise ValueError("its baseline does not rise with time")
        return self

    @property
    def end(self) -> float:
        return self.times[-1]

    def until(self, horizon: float) -> Baselines:
        times = np.array([*(time for time in self.times if time < horizon), horizon])
        hazards = [np.interp(times, [0, *self.times], [0, *curve]) for curve in self.hazards]
        return Baselines(times, np.array(hazards), np.zeros(len(hazards)))

    def log_hazards(self, scores: Floats, horizon: float) -> Floats:
        """log(−log(1 − risk)) by the horizon. `scores` has a column for each cause."""
        baselines = self.until(horizon)
        if len(self.hazards) == 1:
            return scores[:, 0] + np.log(baselines.hazards[0, -1])
        return log_hazard(baselines.risk(scores.T, horizon))

    def typical(self, horizon: float) -> float:
        """The log hazard of a patient with the training rows' mean scores."""
        return float(self.log_hazards(np.zeros((1, len(self.hazards))), horizon)[0])


class BaselineHazard(Part):
    """Risks are of the event by the `horizon`.

    Attributes:
        column: That of the times in training.
        followed: Roughly how long the training rows were followed, which tells the unit.
        events: The status of the event, as it was given to `--positive`.
        competing: And to `--competing`.
        baseline: A classifier has none, and so knows no other horizon.
    """

    column: str
    horizon: Annotated[float, Field(gt=0)]
    followed: float
    events: str | list[str] | None = None
    competing: str | list[str] | None = None
    baseline: HazardGrid | None = None
