"""The units of a run: a chunk of replications, the task that computes it, and its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.simulation.factorial import Factorial
from labshift.simulation.kind import Evaluation, Kind
from labshift.training.recipe import Recipe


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
