"""Means over replications with their Monte Carlo errors, gathered as a stream."""

from dataclasses import dataclass

import numpy as np

from labshift.core.arrays import Floats

_BLOCK = 100


@dataclass(frozen=True, eq=False)
class MonteCarloMean:
    """For each quantity: how many replications defined it, its mean, and its sum of squares."""

    count: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, values: Floats) -> "MonteCarloMean":
        """From values whose last axis is the replication. One that is not finite is left out."""
        values = np.ascontiguousarray(values)  # So that the order of the sums never changes.
        defined = np.isfinite(values)
        count = defined.sum(axis=-1).astype(np.float64)
        mean = np.where(defined, values, 0).sum(axis=-1) / np.maximum(count, 1)
        deviations = np.where(defined, values - mean[..., None], 0)
        return cls(count, mean, (deviations * deviations).sum(axis=-1))

    def merged(self, other: "MonteCarloMean") -> "MonteCarloMean":
        """Chan, Golub and LeVeque's update."""
        count, gap = self.count + other.count, other.mean - self.mean
        share = other.count / np.maximum(count, 1)
        squares = self.squares + other.squares + gap * gap * self.count * share
        return MonteCarloMean(count, self.mean + gap * share, squares)

    @property
    def estimate(self) -> Floats:
        return np.where(self.count > 0, self.mean, np.nan)

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.squares / np.where(self.count > 1, self.count - 1, np.nan))

    @property
    def mcse(self) -> Floats:
        return self.sd / np.sqrt(np.maximum(self.count, 1))


class RunningMean:
    """Takes replications in order, in pieces of any size, and gives the same bits regardless."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._waiting = np.empty((*shape, 0))
        self._merged = MonteCarloMean.of(self._waiting)

    def add(self, values: Floats) -> None:
        waiting = np.concatenate([self._waiting, values], axis=-1)
        whole = waiting.shape[-1] // _BLOCK * _BLOCK
        for start in range(0, whole, _BLOCK):
            self._merged = self._merged.merged(
                MonteCarloMean.of(waiting[..., start : start + _BLOCK])
            )
        self._waiting = waiting[..., whole:].copy()

    def result(self) -> MonteCarloMean:
        return self._merged.merged(MonteCarloMean.of(self._waiting))


def root_of_mean(mean: Floats, mcse: Floats) -> tuple[Floats, Floats]:
    """The root of a mean of squares, with its error by the delta method."""
    root = np.sqrt(np.maximum(mean, 0))
    # Near zero the delta method has no bound, but the root cannot err by more than √mcse.
    bound = np.maximum(2 * root, np.sqrt(mcse))
    return root, mcse / np.where(bound == 0, 1, bound)
