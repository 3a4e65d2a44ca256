"""Random draws for many seeds at once, so that a batch of fits and a single fit agree."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from labshift.core.arrays import Floats

FOLD_STREAM, WEIGHT_STREAM = 1, 2
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def seed_of(random_state: int | np.random.RandomState | np.random.Generator | None) -> int:
    """One integer for any of the forms that `random_state` takes."""
    if isinstance(random_state, Integral):
        return int(random_state) % 2**64
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    return int(check_random_state(random_state).randint(2**31 - 1))


def uniform_draws(seeds: ArrayLike, count: int, stream: int) -> Floats:
    """A row of draws strictly between 0 and 1 for each seed, by SplitMix64."""
    starts = _mix(_mix(np.array(seeds, np.uint64, ndmin=1)) + np.uint64(stream))
    bits = _mix(starts[:, None] + _GOLDEN * np.arange(1, count + 1, dtype=np.uint64))
    return ((bits >> np.uint64(14)) + 0.5) * 2.0**-50


def _mix(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
