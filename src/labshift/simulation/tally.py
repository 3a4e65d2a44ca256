"""Means with their Monte Carlo errors, gathered as rows arrive, so that memory does not grow."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from labshift.core.arrays import Floats
from labshift.simulation.factorial import Factorial, Replications, stored_name

_MOST_REASONS = 20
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


class Tally:
    """One group's running means, paired differences from the first model, and failures."""

    def __init__(self, study: Factorial, group: int) -> None:
        self._positions = np.array(study.groups[group].positions)
        self._metrics = np.array(study.metrics)
        self._models = np.array([recipe.name for recipe in study.recipes])
        self._roots = np.array([stored_name(metric) != metric for metric in study.metrics])
        shape = (len(self._metrics), len(self._positions), len(self._models))
        self._values = RunningMean(shape)
        self._differences = RunningMean((*shape[:2], shape[2] - 1))
        self._failures = np.zeros(shape[1:], dtype=np.int64)
        self._not_converged = np.zeros(shape[2], dtype=np.int64)
        self._reasons: dict[tuple[int, int], Counter[str]] = {}

    def add(self, rows: Replications) -> None:
        """Take the next replications in order."""
        self._values.add(rows.values)
        with np.errstate(invalid="ignore"):
            self._differences.add(rows.values[:, :, 1:] - rows.values[:, :, :1])
        self._not_converged += (~rows.converged).sum(axis=1)
        for (place, model, _), reason in sorted(rows.failures.items()):
            self._failures[place, model] += 1
            reasons = self._reasons.setdefault((place, model), Counter())
            has_room = reason in reasons or len(reasons) < _MOST_REASONS
            reasons[reason if has_room else "Other reasons"] += 1

    def summary(self) -> pd.DataFrame:
        means = self._values.result()
        estimate, mcse, sd = means.estimate, means.mcse, means.sd
        roots = self._roots
        estimate[roots], mcse[roots] = root_of_mean(estimate[roots], mcse[roots])
        sd[roots] = np.nan
        return self._frame(
            model=self._models,
            metric=self._metrics[:, None, None],
            estimate=estimate,
            mcse=mcse,
            sd=sd,
            replications=means.count.astype(np.int64),
            failures=self._failures,
            not_converged=self._not_converged,
        )

    def contrasts(self) -> pd.DataFrame:
        means = self._differences.result()
        half = stdtrit(means.count - 1, 0.975) * means.mcse
        frame = self._frame(
            model=self._models[1:],
            reference=self._models[:1],
            metric=self._metrics[:, None, None],
            estimate=means.estimate,
            mcse=means.mcse,
            lower=means.estimate - half,
            upper=means.estimate + half,
            replications=means.count.astype(np.int64),
        )
        return frame[~frame["metric"].isin(self._metrics[self._roots])]

    def failures(self) -> pd.DataFrame:
        rows = [
            (self._positions[place] + 1, str(self._models[model]), reason, count)
            for (place, model), reasons in sorted(self._reasons.items())
            for reason, count in sorted(reasons.items())
        ]
        frame = pd.DataFrame(rows, columns=["scenario", "model", "reason", "count"])
        return frame.astype({"scenario": np.int64, "count": np.int64})

    def _frame(self, **columns: Any) -> pd.DataFrame:
        """Arrays that broadcast to (metric, scenario, model), in order of scenario and model."""
        columns = {"scenario": self._positions[:, None] + 1} | columns
        spread = np.broadcast_arrays(*columns.values())
        flat = (np.moveaxis(array, 0, -1).ravel() for array in spread)
        return pd.DataFrame(dict(zip(columns, flat, strict=True)))
