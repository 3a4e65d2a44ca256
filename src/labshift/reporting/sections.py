"""A family of outcome's own parts of a report, written from tidy tables."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Protocol

import pandas as pd

from labshift.core.capability import Capability
from labshift.core.claim import Claim
from labshift.core.outcome import Outcome
from labshift.reporting.document import Block
from labshift.training.recipe import Recipe, describe_preparation


class Reported(Protocol):
    """The results of testing some models, of which `lead` comes first and `drawn` are drawn.

    Attributes:
        outcome: Anything that holds the family's settings.
        several: Whether more than one site was tested.
        named_sites: Those that the verdict names.
        cox_weighted: For each test or site, whether a Cox model of censoring gave the weights.
    """

    outcome: Any
    tables: Mapping[str, pd.DataFrame]
    lead: str
    drawn: list[str]
    several: bool
    named_sites: list[str]
    cox_weighted: tuple[bool, ...]

    def rows(self, name: str, **wanted: str) -> pd.DataFrame: ...

    def overall(self, metric: str) -> pd.Series: ...

    def is_score(self, model: str) -> bool: ...


class Sections(Capability):
    """Its captions are in the family's `sentences/validate.toml`.

    Attributes:
        headline: The metric that stands beside the leading one in the first table.
        forests: The metrics of any further forest plots, by the figure's name.
    """

    FILE = "sections"

    headline: ClassVar[str]
    forests: ClassVar[Mapping[str, Sequence[str]]] = {}

    @abstractmethod
    def site_metrics(self, gives_risks: bool) -> Sequence[str]:
        """The columns of the table of each site's results."""

    @abstractmethod
    def outcome_columns(self, run: Reported, sites: pd.DataFrame) -> dict[str, pd.Series]:
        """Those that describe the outcome in the table of the cohorts, worded."""

    @abstractmethod
    def basis(self, run: Reported, column: str, label: str) -> str:
        """What the outcome was taken to be, without a full stop."""

    def measures(self, run: Reported) -> Iterable[Claim]:
        """What follows the verdict's answer."""
        return ()

    def doubts(self, run: Reported) -> Iterable[Claim]:
        """The family's assumptions that the data contradict."""
        return ()

    def performance(self, run: Reported) -> Mapping[str, Iterable[Block]]:
        """Further sections on the models, by their titles."""
        return {}

    def data(self, run: Reported) -> Mapping[str, Iterable[Block]]:
        """Further sections on the cohorts."""
        return {}

    def model_methods(self, recipes: Sequence[Recipe], options: Any) -> list[str]:
        """The models that were trained, if any, and how their markers were prepared."""
        preparation = describe_preparation(recipes) if recipes else ()
        models = (recipe.describe_model() for recipe in recipes)
        return [*models, *self.fitting_methods(recipes, options), *preparation]

    def fitting_methods(self, recipes: Sequence[Recipe], options: Any) -> Iterable[str]:
        return ()

    def weighting_methods(
        self, outcome: Outcome, cox_weighted: Collection[bool], sites: bool, calibration: bool
    ) -> Iterable[str]:
        """How the measures allow for outcomes that were not seen."""
        return ()

    @abstractmethod
    def measure_methods(
        self, run: Reported, curves: str, resampled: bool, sharing: Sequence[str]
    ) -> Iterable[str]:
        """Every measure of a validation.

        Args:
            curves: What calibration was drawn by.
            resampled: Whether optimism was found by the bootstrap.
            sharing: The sentences on how the sites shared their results, if they did.
        """
