"""What a saved model knows of time: its horizon, and a Cox model's baselines on a grid."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from labshift.core.arrays import Floats
from labshift.core.stored import Part
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.stats.baselines import Baselines
from labshift.stats.log_hazard import log_hazard

FEWEST_FOLLOWED = 5
"""The grid ends while this many training rows are still followed."""

_STEPS_TO_HORIZON = (60, 30, 10, 5, 2)
_EVENTS_A_STEP = 3
_MOST_STEPS = 300


class Grid(Part):
    """For each cause, the cumulative hazard at a score of 0. It is linear between the times."""

    times: Annotated[list[float], Field(min_length=1)]
    hazards: Annotated[list[list[float]], Field(min_length=1, max_length=2)]

    @model_validator(mode="after")
    def _rises(self) -> Self:
        fits = all(len(curve) == len(self.times) for curve in self.hazards)
        if not (fits and (np.diff([self.times, *self.hazards], prepend=0) >= 0).all()):
            raise ValueError("its baseline does not rise with time")
        return self

    @classmethod
    def of(cls, baselines: Baselines, outcome: TimeToEvent) -> Self:
        times = _even_times(outcome)
        hazards = np.pad(baselines.hazards, ((0, 0), (1, 0)))
        at_times = hazards[:, baselines.times.searchsorted(times, "right")]
        return cls(times=times.tolist(), hazards=at_times.tolist())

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
    baseline: Grid | None = None


def _even_times(outcome: TimeToEvent) -> Floats:
    """Fractions of the horizon, so no time is a patient's. Fewer events get wider steps."""
    horizon = outcome.horizon
    reach = max(float(np.sort(outcome.time)[-FEWEST_FOLLOWED:][0]) / horizon, 1.0)
    most = min(_MOST_STEPS, outcome.event.sum() / _EVENTS_A_STEP)
    parts = next((parts for parts in _STEPS_TO_HORIZON if parts * reach <= most), 1)
    stride = math.ceil(parts * reach / _MOST_STEPS)
    steps = np.arange(stride, math.floor(parts * reach) + 1, stride)
    # Rounding keeps an event at 0.3 within the step that ends at 3 × 0.1.
    later = [float(f"{horizon * step / parts:.12g}") for step in steps if step != parts]
    return np.unique([*later, horizon])
