"""Run a study to a count or to a Monte Carlo error, computing only what is not stored."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd

from labshift.engine.pace import cost_of_fit
from labshift.engine.workers import Workers
from labshift.simulation.factorial import Chunk, Factorial, Replications, Task, with_factors
from labshift.simulation.replicate import is_vectorised, replicate
from labshift.simulation.tally import Tally

DEFAULT_REPLICATIONS = 200
MOST_FOR_A_TARGET = 100_000

_FIRST_LOOK = 100
_VALUES_IN_A_BATCH = 500_000


class Store(Protocol):
    """Where rows outlive the run."""

    def chunks(self) -> list[Chunk]: ...
    def read(self, chunk: Chunk) -> Replications: ...
    def write(self, rows: Replications) -> None: ...


@dataclass(frozen=True)
class Extent:
    """How far to run: to `replications`, or until the error is met if that comes first."""

    replications: int
    target_mcse: float | None = None


@dataclass(frozen=True, eq=False)
class Simulated:
    """Tidy results. `replications` is the count that every scenario reached."""

    summary: pd.DataFrame
    contrasts: pd.DataFrame
    failures: pd.DataFrame
    replications: int


@dataclass(frozen=True, eq=False)
class Runner:
    """`processes` suits long work that is mostly Python. No result depends on it, or on chunks.

    `cost` weighs one replication of a scenario, for the estimate of the time.
    """

    study: Factorial
    seed: int
    workers: Workers
    store: Store | None = None
    processes: bool = False
    chunk_size: int | None = None
    label: str = ""
    cost: Callable[[Any], float] = lambda scenario: cost_of_fit(scenario.size)

    def run(self, extent: Extent) -> Simulated:
        tallies = [Tally(self.study, group) for group in range(len(self.study.groups))]
        done = 0
        goal = min(extent.replications, _FIRST_LOOK) if extent.target_mcse else extent.replications
        while True:
            for rows in self._rows(done, goal):
                tallies[rows.chunk.group].add(rows)
            summary = self._joined([tally.summary() for tally in tallies])
            done, goal = goal, _next_goal(extent, goal, worst_error(summary, self.study.metrics[0]))
            if goal == done:
                contrasts = self._joined([tally.contrasts() for tally in tallies])
                failures = self._joined([tally.failures() for tally in tallies])
                return Simulated(summary, contrasts, failures, done)

    def _rows(self, start: int, stop: int) -> Iterator[Replications]:
        """The rows of those replications, in order within each group."""
        stored = set(self.store.chunks()) if self.store else set()
        chunks = [
            chunk
            for group in range(len(self.study.groups))
            for chunk in self._cover(Chunk(group, start, stop), stored)
        ]
        tasks = [Task.of(self.study, self.seed, chunk) for chunk in chunks if chunk not in stored]
        label = self.label or f"Replications {start + 1:,} to {stop:,}"
        costs = [task.chunk.size * self.cost(task.scenarios[0]) for task in tasks]
        computed = self.workers.stream(replicate, tasks, label, self.processes, costs)
        for chunk in chunks:
            if self.store and chunk in stored:
                yield self.store.read(chunk).between(max(start, chunk.start), min(stop, chunk.stop))
                continue
            rows = next(computed)
            if self.store:
                self.store.write(rows)
            yield rows
        next(computed, None)  # Lets the workers finish in good order.

    def _cover(self, wanted: Chunk, stored: set[Chunk]) -> Iterator[Chunk]:
        """The stored chunks that overlap the wanted one, and new chunks for the gaps."""
        group, reached, stop = wanted
        size = self.chunk_size or self._size_for(wanted)
        useful = sorted(chunk for chunk in stored if chunk.group == group and chunk.start < stop)
        for chunk in [*useful, Chunk(group, stop, stop)]:
            for first in range(reached, chunk.start, size):
                yield Chunk(group, first, min(first + size, chunk.start))
            if chunk.size and chunk.stop > reached:
                yield chunk
                reached = chunk.stop

    def _size_for(self, wanted: Chunk) -> int:
        """Large enough to hide a chunk's overhead, and small enough to keep all workers busy."""
        task = Task.of(self.study, self.seed, wanted)
        shared_out = wanted.size * len(self.study.groups) // (6 * self.workers.jobs)
        if is_vectorised(task):
            size = max(64, min(shared_out, 500))
        else:
            size = max(2, min(shared_out, max(10, wanted.size // 40), 200))
        results = len(task.scenarios) * len(task.recipes) * len(task.columns)
        return max(1, min(size, _VALUES_IN_A_BATCH // max(task.scenarios[0].size, results)))

    def _joined(self, frames: list[pd.DataFrame]) -> pd.DataFrame:
        frame = pd.concat(frames).sort_values("scenario", kind="stable", ignore_index=True)
        return with_factors(frame, self.study.factors)


def worst_error(summary: pd.DataFrame, metric: str) -> float:
    """The metric's largest Monte Carlo error over scenarios and models; NaN if none has one."""
    return float(summary.loc[summary["metric"] == metric, "mcse"].max())


def _next_goal(extent: Extent, done: int, worst: float) -> int:
    """The count to look at next. It depends on the results alone, so every run stops alike."""
    if extent.target_mcse is None or not worst > extent.target_mcse:
        return done
    needed = min(done * (worst / extent.target_mcse) ** 2, 10 * done)
    return min(extent.replications, max(done + 100, 100 * math.ceil(needed / 100)))
