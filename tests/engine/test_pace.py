"""The estimate of a run's time, on a clock that the test moves, and the cores that it may use."""

import itertools
import re
import time

import pytest
from made_up import labs, validated

from labshift.engine import pace, workers
from labshift.engine.pace import Pace
from labshift.estimators.kernels import jit


def told(stages, cores=1, expected=True):
    """When each estimate came and when it said that the run would end, and when it did."""
    now, estimates = 0.0, []
    clock = Pace(lambda left: estimates.append((now, now + left)), lambda: now)
    if expected:
        clock.expect(sum(map(len, stages)))
    for tasks in stages:
        clock.begin([1] * len(tasks))
        for seconds in tasks:
            now += seconds / min(cores, len(tasks))
            clock.finished(1, seconds, cores)
    return estimates, now


@pytest.mark.parametrize("cores", [1, 4])
def test_a_long_run_of_short_stages_gets_one_early_estimate(cores):
    ((when, end),), took = told([[2.0] * 8] * 10, cores)
    assert when <= 2 and end == pytest.approx(took)


def test_a_short_run_gets_none_and_a_long_stage_needs_no_announcing():
    assert not told([[1.0] * 5] * 5)[0]
    assert told([[1.0] * 50], expected=False) == ([(1, 50)], 50)


def test_an_estimate_that_proves_far_out_is_corrected():
    estimates, took = told([[2.0] * 10, [30.0] * 10])
    assert len(estimates) == 2 and estimates[1] == (50, took)


def test_compiling_is_not_counted():
    def compile_for(seconds):
        lock = jit.numba.core.compiler_lock.global_compiler_lock
        with lock, lock:
            time.sleep(seconds)

    assert pace.with_seconds(compile_for, 0.2)[1] < 0.1 < pace.with_seconds(time.sleep, 0.2)[1]


def test_validate_counts_all_its_fits_from_the_first(monkeypatch, capsys):
    calls = itertools.count()
    monkeypatch.setattr(
        workers, "with_seconds", lambda work, task: (work(task), 5 * (next(calls) == 0))
    )
    validated(labs(), models="logistic,ridge", quiet=False)
    seconds = re.search(r"has about (\d+) seconds to go", capsys.readouterr().err)[1]
    assert int(seconds) == 5 * (next(calls) - 1)


@pytest.mark.parametrize(
    ("task", "node", "cores"), [("4", "8", 4), ("", "8", 8), ("", "", 16), ("64", "", 16)]
)
def test_slurm_limits_the_cores(monkeypatch, task, node, cores):
    monkeypatch.setattr(workers, "cpu_count", lambda: 16)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", task)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", node)
    assert workers.available_cores() == cores
