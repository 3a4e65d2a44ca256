"""What it costs that sites left out in turn share their training rows.

Each site trains the models that score the others, so the sites' errors are correlated. Their mean
then varies more than their scatter shows, and the scatter itself is too small (Nadeau and Bengio,
2003). Both follow from the one correlation, which `evaluation.instability` measures.
"""

from typing import NamedTuple

import numpy as np

from labshift.core.arrays import Floats


class Overlap(NamedTuple):
    """So many sites, with this correlation between any two of their errors."""

    sites: int = 1
    correlation: float = 0.0

    @property
    def mean_inflation(self) -> float:
        """How many times the variance of the sites' mean grows."""
        return 1 + self.sites * self._odds

    @property
    def range_inflation(self) -> float:
        """The same for a new lab's value, whose error is the mean's and the lab's own."""
        return (1 + self._odds + self.mean_inflation / self.sites) / (1 + 1 / self.sites)

    def spread(self, new: Floats) -> Floats:
        """Draws for a new lab, on the last axis, with that much more variance."""
        centre = np.mean(new, axis=-1, keepdims=True)
        return new + (self.range_inflation**0.5 - 1) * (new - centre)

    @property
    def _odds(self) -> float:
        # Their own choice of 1/k is for a model that is all luck, so it is the limit.
        correlation = min(self.correlation, 1 / max(self.sites, 2))
        return correlation / (1 - correlation)
