"""One step of preparing markers, learned from training rows alone."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

from labshift.core.arrays import Bools
from labshift.core.cohort import Cohort

if TYPE_CHECKING:
    from labshift.predictors.saved_model import SavedModel
    from labshift.training.recipe import Recipe


class Step(ABC):
    """To add one, derive from this and list it in `preprocess.STEPS`."""

    @classmethod
    @abstractmethod
    def learn(cls, recipe: Recipe, cohort: Cohort) -> Self | None:
        """From the training rows as the earlier steps left them. None if the recipe has no use."""

    @classmethod
    @abstractmethod
    def restore(cls, model: SavedModel) -> Self | None:
        """From the keys that `saved` gave each marker."""

    @abstractmethod
    def apply(self, cohort: Cohort, same_sites: bool) -> Cohort:
        """No outcome is read. `same_sites` says that the site codes are those of training."""

    @abstractmethod
    def saved(self, column: int) -> dict[str, Any]:
        """A numeric marker's keys in `model.json`."""

    def needs(self, used: Bools) -> Bools:
        """The markers that a new table must have, for this step to give the `used` ones."""
        return used
