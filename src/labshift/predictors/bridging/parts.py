"""What a saved model holds for adapting it, and once it is adapted: no sample's ID or value."""

from typing import Annotated, Literal

from pydantic import Field

from labshift.core.stored import Part

_Positive = Annotated[float, Field(gt=0)]


class Line(Part):
    """One marker's map: home = intercept + slope × new. A slope of 0 makes the marker missing.

    Attributes:
        log_new: The line takes the logarithm of the new lab's value.
        log_home: It gives the logarithm of the home lab's.
        floor: The least that it gives, where the model is to take a logarithm.
    """

    intercept: float
    slope: float
    log_new: bool = False
    log_home: bool = False
    floor: float | None = None


class Adaptation(Part):
    """Where the lines came from. `failed` says that the bridge showed the labs not to agree."""

    method: Literal["bridge", "controls"]
    samples: int
    agreement: float | None = None
    failed: bool = False


class Moments(Part):
    """Of the training controls. The SD and the kurtosis are within sites."""

    count: Annotated[int, Field(gt=1)]
    mean: float
    sd: _Positive
    kurtosis: Annotated[float, Field(ge=1)]
    logged: bool = False


class KnownControls(Part):
    """The training controls. `log_odds` is as new controls would score, without overfitting."""

    markers: dict[str, Moments]
    log_odds: Moments
