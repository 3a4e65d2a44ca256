"""The grid that the runner runs, its chunks of replications, and their rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from labshift.core.arrays import Bools, Floats
from labshift.metrics.catalogue import METRICS
from labshift.simulation.kind import Evaluation, Kind
from labshift.simulation.schemes import measures_of, scheme_metric
from labshift.training.recipe import Recipe

Level = bool | int | float | str


class Population(Protocol):
    """Labs and their patients, and how many of them one study holds."""

    @property
    def size(self) -> int:
        """How many numbers one study's data hold."""

    def training_key(self) -> str:
        """Text that is equal for populations whose studies are alike, and so can share a fit."""


@dataclass(frozen=True)
class Group:
    """Scenarios, by position, that differ only at the new lab and so share their fits."""

    key: str
    positions: tuple[int, ...]


@dataclass(eq=False)
class Factorial:
    """Every combination of some factors, with the models to fit and how to score them."""

    kind: Kind
    factors: dict[str, list[Any]]
    scenarios: tuple[Population, ...]
    recipes: tuple[Recipe, ...]
    evaluation: Evaluation

    @property
    def metrics(self) -> tuple[str, ...]:
        """The study's metrics, followed by those that judge each validation scheme."""
        wanted = self.evaluation.metrics
        judging = [
            scheme_metric(scheme, metric, measure)
            for scheme in self.evaluation.schemes
            for metric in wanted
            if metric in METRICS
            for measure in measures_of(scheme)
        ]
        return (*wanted, *judging)

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        positions: dict[str, list[int]] = {}
        for position, scenario in enumerate(self.scenarios):
            positions.setdefault(scenario.training_key(), []).append(position)
        return tuple(Group(key, tuple(places)) for key, places in positions.items())


def scenario_table(study: Factorial) -> pd.DataFrame:
    """The grid, with the best mean accuracy that each scenario allows, where that is known."""
    limits = [study.kind.bayes_limit(scenario) for scenario in study.scenarios]
    frame = pd.DataFrame({"scenario": range(1, len(limits) + 1), "bayes_limit": limits})
    return with_factors(frame, study.factors)


def with_factors(frame: pd.DataFrame, factors: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """The frame with each factor's level, in front, for the number in its `scenario` column."""
    grid = pd.DataFrame(product(*map(plain_levels, factors.values())), columns=list(factors))
    levels = grid.iloc[frame["scenario"] - 1].set_axis(frame.index)
    rest = [name for name in frame.columns if name not in (*factors, "scenario")]
    return pd.concat([levels, frame[[*rest, "scenario"]]], axis=1)


def plain_levels(levels: Sequence[Any]) -> list[Level]:
    """Levels of one type, which JSON, CSV and Parquet all keep as they are."""
    plain = [plain_level(level) for level in levels]
    kinds = {type(level) for level in plain}
    if kinds == {int, float}:
        return [float(level) for level in plain]
    if len(kinds) > 1:
        plain = [str(level) for level in plain]
    if len(set(plain)) < len(plain):
        return [f"{level} ({place})" for place, level in enumerate(plain, start=1)]
    return plain


def plain_level(value: Any) -> Level:
    if isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    text = getattr(value, "__name__", None) or " ".join(str(value).split())
    return type(value).__name__ if " at 0x" in text else text[:60]


class Chunk(NamedTuple):
    """Replications `start` to `stop` − 1, counted from 0, of one group of scenarios."""

    group: int
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


def stored_name(metric: str) -> str:
    """A metric that is the root of a mean is stored, for each replication, as its square."""
    if metric == "accuracy_sd":
        return "accuracy_variance"
    return metric.removesuffix("rmse") + "squared_error" if metric.endswith("_rmse") else metric


@dataclass(frozen=True, eq=False)
class Task:
    """All that a worker needs for one chunk."""

    chunk: Chunk
    seed: int
    key: str
    scenarios: tuple[Any, ...]
    kind: Kind
    recipes: tuple[Recipe, ...]
    evaluation: Evaluation
    columns: tuple[str, ...]

    @classmethod
    def of(cls, study: Factorial, seed: int, chunk: Chunk) -> "Task":
        group = study.groups[chunk.group]
        scenarios = tuple(study.scenarios[position] for position in group.positions)
        columns = tuple(map(stored_name, study.metrics))
        return cls(
            chunk, seed, group.key, scenarios, study.kind, study.recipes, study.evaluation, columns
        )

    def streams(
        self, purpose: str, offset: int | None = None
    ) -> Iterator[tuple[np.random.Generator, int]]:
        """A generator and a seed for the fits, of each replication or of the one at that offset.

        Use each before the next. Making a generator costs a tenth of a thesis replication and holds
        the interpreter's lock, so one generator is given a fresh state from a hash instead.
        """
        numbers = range(self.chunk.start, self.chunk.stop)
        bits = np.random.PCG64(0)
        rng = np.random.Generator(bits)
        for number in numbers if offset is None else [numbers[offset]]:
            digest = blake2b(
                f"{self.seed}\x1f{self.key}\x1f{purpose}\x1f{number}".encode()
            ).digest()
            bits.state = {
                "bit_generator": "PCG64",
                "state": {
                    "state": int.from_bytes(digest[:16]),
                    "inc": int.from_bytes(digest[16:32]) | 1,
                },
                "has_uint32": 0,
                "uinteger": 0,
            }
            yield rng, int.from_bytes(digest[32:36]) // 2


@dataclass(frozen=True, eq=False)
class Replications:
    """A chunk's results.

    Attributes:
        values: Shaped (metric, scenario, model, replication), and NaN where undefined or failed.
        converged: Shaped (model, replication).
        failures: The reason, by (scenario, model, replication), counted within the chunk.
    """

    chunk: Chunk
    values: Floats
    converged: Bools
    failures: dict[tuple[int, int, int], str] = field(default_factory=dict)

    @classmethod
    def empty(cls, task: Task) -> "Replications":
        shape = (len(task.columns), len(task.scenarios), len(task.recipes), task.chunk.size)
        return cls(task.chunk, np.full(shape, np.nan), np.ones(shape[2:], dtype=bool))

    def between(self, start: int, stop: int) -> "Replications":
        first, last = start - self.chunk.start, stop - self.chunk.start
        failures = {
            (scenario, model, offset - first): reason
            for (scenario, model, offset), reason in self.failures.items()
            if first <= offset < last
        }
        chunk = Chunk(self.chunk.group, start, stop)
        return Replications(
            chunk, self.values[..., first:last], self.converged[:, first:last], failures
        )
