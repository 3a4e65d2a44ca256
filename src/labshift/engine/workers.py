"""One parallel map for every study."""

import os
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pickle import PicklingError
from typing import Any, NamedTuple, TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky import BrokenProcessPool
from threadpoolctl import ThreadpoolController

from labshift.engine.failures import MachineFault
from labshift.engine.pace import Pace, with_seconds

Task = TypeVar("Task")
Answer = TypeVar("Answer")

Progress = Callable[[str, int, int], None]
"""Hears a label, the number of tasks done, and the number in all."""


def available_cores() -> int:
    """Those of this machine or container, or fewer where Slurm grants them but does not bind."""
    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return max(min(int(granted), cpu_count()), 1) if granted.isdecimal() else cpu_count()


class Stage(NamedTuple):
    """Work, its tasks, and what is made of their answers."""

    work: Callable[[Any], Any]
    tasks: Sequence[Any]
    collect: Callable[[list[Any]], Any]

    def alone(self, workers: "Workers | None" = None, label: str = "") -> Any:
        """Without workers it runs here, as it must inside another task."""
        if workers is None:
            return self.collect([*map(self.work, self.tasks)])
        return workers.together([self], label)[0]


class Workers:
    """The cores that a study may use, and who hears of its progress and its pace."""

    is_remote = False

    def __init__(
        self, jobs: int = 1, progress: Progress | None = None, pace: Pace | None = None
    ) -> None:
        self.jobs, self.progress, self.pace = jobs, progress, pace or Pace()

    @property
    def cores(self) -> int:
        return self.jobs

    def map(
        self,
        work: Callable[[Task], Answer],
        tasks: Sequence[Task],
        label: str,
        processes: bool = False,
        costs: Sequence[float] | None = None,
    ) -> list[Answer]:
        """Every task's answer, in the tasks' order."""
        return list(self.stream(work, tasks, label, processes, costs))

    def together(self, stages: Sequence[Stage], label: str) -> list[Any]:
        """Each stage's result. They share one map, so no core waits for a stage's last task."""
        works = [stage.work for stage in stages]
        tasks = [(place, task) for place, stage in enumerate(stages) for task in stage.tasks]
        answers = iter(self.map(lambda pair: works[pair[0]](pair[1]), tasks, label))
        return [stage.collect([*islice(answers, len(stage.tasks))]) for stage in stages]

    def stream(
        self,
        work: Callable[[Task], Answer],
        tasks: Sequence[Task],
        label: str,
        processes: bool = False,
        costs: Sequence[float] | None = None,
    ) -> Iterator[Answer]:
        """Yield the answers in the tasks' order, as they arrive.

        `work` holds the data that the tasks share, and must change nothing: a cluster runs a copy.
        Threads suit compiled kernels, which release the interpreter's lock, and copy no data.
        Processes take seconds to start, and suit long work that is mostly Python.
        `costs` weigh the tasks for the estimate of the time. By default each costs 1.
        """
        costs = [1] * len(tasks) if costs is None else costs
        self.pace.begin(costs)
        self._report(label, 0, len(tasks))
        # One BLAS thread a task: more would oversubscribe, and change the rounding with `jobs`.
        with ThreadpoolController().limit(limits=1), warnings.catch_warnings():
            # Stopping early is deliberate, and fits report their own convergence.
            warnings.filterwarnings("ignore", module=r"joblib|sklearn")
            try:
                with closing(
                    self._answers(partial(with_seconds, work), tasks, processes)
                ) as answers:
                    for place, (answer, seconds) in enumerate(answers):
                        self.pace.finished(costs[place], seconds, self.cores)
                        self._report(label, place + 1, len(tasks))
                        yield answer
            except BrokenProcessPool as error:
                raise MachineFault(
                    "A worker process was ended, most likely for want of memory. "
                    "Run again with fewer --jobs."
                ) from error

    def _answers(
        self, work: Callable[[Task], Answer], tasks: Sequence[Task], processes: bool
    ) -> Generator[Answer]:
        jobs = max(1, min(self.jobs, len(tasks)))
        return (_in_processes if processes and jobs > 1 else _in_threads)(work, tasks, jobs)

    def can_send(self, value: object) -> bool:
        """Whether other processes can be given this. A user's own object may not travel."""
        try:
            list(_in_processes(bool, [value], self.jobs))
        except (PicklingError, BrokenProcessPool):
            return False
        return True

    def _report(self, label: str, done: int, total: int) -> None:
        if self.progress is not None:
            self.progress(label, done, total)


def _in_threads(
    work: Callable[[Task], Answer], tasks: Sequence[Task], jobs: int
) -> Generator[Answer]:
    openmp = ThreadpoolController().select(user_api="openmp")

    def single_threaded(task: Task) -> Answer:
        with openmp.limit(limits=1):  # OpenMP's limit is per thread.
            return work(task)

    run = Parallel(jobs, backend="threading", return_as="generator")
    return run(delayed(single_threaded)(task) for task in tasks)


def _in_processes(
    work: Callable[[Task], Answer], tasks: Sequence[Task], jobs: int
) -> Generator[Answer]:
    with parallel_config(backend="loky", inner_max_num_threads=1):
        run = Parallel(jobs, return_as="generator", batch_size=1)
        return run(delayed(without_noise)(work, task) for task in tasks)


def without_noise(work: Callable[[Task], Answer], task: Task) -> Answer:
    """Do one task in another process, which does not inherit the filter on warnings."""
    warnings.filterwarnings("ignore", module="sklearn")
    return work(task)
