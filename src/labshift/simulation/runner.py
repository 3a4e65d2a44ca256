"""Rehearse a study, then run it to a count or a Monte Carlo error, reusing what is stored."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, Protocol

import numpy as np
import pandas as pd

from labshift.core.errors import InputError
from labshift.engine.pace import cost_of_fit
from labshift.engine.workers import Workers
from labshift.simulation.factorial import Chunk, Factorial, Replications, Task, with_factors
from labshift.simulation.replicate import is_study_vectorised, is_vectorised, replicate
from labshift.simulation.tally import Tally

DEFAULT_REPLICATIONS = 200
MOST_FOR_A_TARGET = 100_000

_FIRST_LOOK = 100
_VALUES_IN_A_BATCH = 500_000

_BAD_OPTION = ("InputError: ", "InvalidParameterError: ")
_TRIES = 5
_GROUPS_TIMED = 6
_SECONDS_TO_START_PROCESSES = 4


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


def rehearse(study: Factorial, seed: int) -> None:
    """Compile the solvers, and refuse a model's impossible option, which only a fit can tell."""
    smallest = int(np.argmin(_sizes(study)))
    task = Task.of(study, seed, Chunk(smallest, 0, 1))
    for (place, model, _), reason in _compute(task).failures.items():
        if place == 0 and reason.startswith(_BAD_OPTION):
            recipe = task.recipes[model]
            again = _compute(replace(task, chunk=Chunk(smallest, 0, _TRIES), recipes=(recipe,)))
            if all(again.failures.get((0, 0, offset)) == reason for offset in range(_TRIES)):
                raise InputError(f"models.{recipe.name}: {reason.partition(': ')[2]}")


def seconds_a_replication(study: Factorial, seed: int, groups_timed: int = _GROUPS_TIMED) -> float:
    """One replication of the whole grid on one core, from timing groups of different sizes."""
    sizes = _sizes(study)
    by_size = np.argsort(sizes, kind="stable")
    places = np.unique(np.linspace(0, len(sizes) - 1, groups_timed).round().astype(int))
    seconds = [_timed(study, seed, int(group)) for group in by_size[places]]
    return float(np.interp(np.arange(len(sizes)), places, seconds).sum())


def suits_processes(study: Factorial, seed: int, replications: int, workers: Workers) -> bool:
    """Whether Python's lock would hold threads back for longer than processes take to start."""
    if workers.jobs == 1 or workers.is_remote or is_study_vectorised(study):
        return False
    at_least = seconds_a_replication(study, seed, groups_timed=1) * replications
    task = Task.of(study, seed, Chunk(0, 0, 1))
    return at_least > 2 * _SECONDS_TO_START_PROCESSES and workers.can_send(task)


def _timed(study: Factorial, seed: int, group: int) -> float:
    """Double the count until the time is long enough to trust."""
    count = 1
    while True:
        began = perf_counter()
        _compute(Task.of(study, seed, Chunk(group, 0, count)))
        seconds = perf_counter() - began
        if seconds > 0.05:
            return seconds / count
        count *= 2


def _compute(task: Task) -> Replications:
    return Workers().map(replicate, [task], "")[0]


def _sizes(study: Factorial) -> list[int]:
    return [study.scenarios[group.positions[0]].size for group in study.groups]
