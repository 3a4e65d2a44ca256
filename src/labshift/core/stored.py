"""The base of all that is stored as JSON."""

from pydantic import BaseModel, ConfigDict


class Part(BaseModel):
    """A part of `model.json`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
