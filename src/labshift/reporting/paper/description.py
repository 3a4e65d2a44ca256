"""What a family of outcome supplies so that a report can describe its data."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

from labshift.core.arrays import Bools, Ints
from labshift.core.cohort import Cohort
from labshift.core.reading import Reading
from labshift.intake.checks.quality import Check, SiteOutcomes
from labshift.reporting.document import Figure, ShownTable


class Description(SiteOutcomes):
    GUIDELINES: ClassVar[tuple[str, ...]] = ()
    """Those that apply beside TRIPOD's."""

    @abstractmethod
    def definition(self, reading: Reading, labels: tuple[str, str], trial: bool) -> Iterable[str]:
        """Sentences for the methods."""

    @abstractmethod
    def classes(self, cohort: Cohort) -> dict[str, Bools]:
        """The rows by their outcome. Every row is in one class, and the last is the remainder."""

    def characteristics(self, cohort: Cohort, groups: Sequence[Ints]) -> Iterable[list[str]]:
        """Lines for that table beside the classes' counts: a label, and a cell for each group."""
        return ()

    def summary(self, cohort: Cohort) -> Iterable[str]:
        """Sentences for the results, beside the classes' counts."""
        return ()

    @abstractmethod
    def site_table(self, check: Check, cohort: Cohort, name: str, most: int) -> ShownTable:
        """Of the `most` largest sites."""

    def site_figures(self, check: Check, cohort: Cohort) -> Iterable[Figure]:
        return ()
