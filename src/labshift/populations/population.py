"""What the simulator and a plan need of a population of labs."""

from typing import NamedTuple, Protocol

from labshift.core.errors import counted


class Size(NamedTuple):
    """So many labs, of so many patients each."""

    labs: int
    patients: int

    @property
    def total(self) -> int:
        return self.labs * self.patients

    def __str__(self) -> str:
        return f"{counted(self.labs, 'lab')} of {self.patients:,} patients"


class Population(Protocol):
    """Labs and their patients, and how many of them one study holds."""

    @property
    def size(self) -> int:
        """How many numbers one study's data hold."""

    def training_key(self) -> str:
        """Text that is equal for populations whose studies are alike, and so can share a fit."""
