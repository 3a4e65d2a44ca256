"""What a saved model holds for adapting it, and once it is adapted: no sample's ID or value."""

from typing import Annotated, Literal

from pydantic import Field

from labshift.core.stored import Part

_Positive = Annotated[float, Field(gt=0)]


class Adaptation(Part):
    """Where the lines came from. `failed` says that the bridge showed the labs not to agree."""

    method: Literal["bridge", "controls"]
    samples: int
    agreement: float | None = None
    failed: bool = False


class ControlMoments(Part):
    """Of the training controls. The SD and the kurtosis are within sites."""

    count: Annotated[int, Field(gt=1)]
    mean: float
    sd: _Positive
    kurtosis: Annotated[float, Field(ge=1)]
    logged: bool = False


class KnownControls(Part):
    """The training controls. `log_odds` is as new controls would score, without overfitting."""

    markers: dict[str, ControlMoments]
    log_odds: ControlMoments
