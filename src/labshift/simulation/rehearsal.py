"""A few replications before the run, to compile the solvers, try the options and take the time."""

from dataclasses import replace
from time import perf_counter

import numpy as np

from labshift.core.errors import InputError
from labshift.engine.workers import Workers
from labshift.simulation.factorial import Chunk, Factorial, Replications, Task
from labshift.simulation.replicate import is_study_vectorised, replicate

_BAD_OPTION = ("InputError: ", "InvalidParameterError: ")
_TRIES = 5
_GROUPS_TIMED = 6
_SECONDS_TO_START_PROCESSES = 4


def rehearse(study: Factorial, seed: int) -> None:
    """Refuse a model's option that is impossible, which only a fit can tell."""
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
