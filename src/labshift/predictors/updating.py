"""What the reports of `predict` and `recalibrate` say in each family's own words."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import pandas as pd

from labshift.core.arrays import Floats
from labshift.core.capability import Capability
from labshift.core.claim import Claim
from labshift.core.cohort import Cohort
from labshift.predictors.recalibrating import KeptTarget, Recalibrated
from labshift.predictors.saved_model import SavedModel


class Updating(Capability):
    """Of a saved model or a formula.

    Attributes:
        SCALE: That on which an update is linear.
        EXPECTED_SHARE: What a default threshold is.
        UNSUITED: The options of `recalibrate` that cannot apply, each with the reason.
    """

    FILE = "updating"
    SCALE: ClassVar[str]
    EXPECTED_SHARE: ClassVar[str]
    UNSUITED: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def outcomes(self, cohort: Cohort) -> pd.DataFrame:
        """The columns that carry these rows' outcomes along with their predictions."""

    def in_training(self, model: SavedModel) -> str:
        """A clause to set beside the mean prediction, if the model holds its like."""
        return ""

    @abstractmethod
    def verdict(self, done: Recalibrated) -> Iterator[Claim]:
        """The first two sentences are the answer."""

    @abstractmethod
    def reached(self, kept: KeptTarget) -> str:
        """How the threshold fares in the local samples."""

    @abstractmethod
    def method(self, done: Recalibrated) -> str: ...

    @abstractmethod
    def band(self, change: Any, risk: Floats) -> tuple[Floats, Floats] | None:
        """The 95% interval of these risks once updated, if it is known."""
