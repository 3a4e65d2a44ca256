"""Every command on one real cluster, which is taken apart as the test goes on."""

import sys
import threading
from contextlib import ExitStack, contextmanager
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from made_up import labs, started

import labshift
from labshift import InputError, Study
from labshift.engine import cluster
from labshift.engine.failures import MachineFault
from labshift.engine.serialisation import versions
from labshift.engine.workers import Workers
from labshift.reporting.render.terminal import Commentary

distributed = pytest.importorskip("distributed")

LABS = {"outcome": "y", "site": "lab", "folds": 3, "models": "lasso"}
TALL = labs(size=500, shift=0.3)
TRIAL = labs().assign(arm=np.arange(120) // 2 % 2)
STUDY = Study({"mu": [0.5, 1], "tau2": [0, 1]}, ["lasso", "ridge"], metrics=["accuracy"])
DESIGN = {"labs": 3, "patients": 30, "replications": 10, "model": "logistic"}
COMMANDS = {
    "simulate": partial(labshift.simulate, STUDY, replications=1_000),
    "validate": partial(labshift.validate, TALL, **LABS, bootstrap=10),
    "forecast": partial(labshift.forecast, labs(), **LABS | {"models": "logistic"}),
    "benefit": partial(labshift.benefit, TRIAL, **LABS, treatment="arm", bootstrap=20),
    "plan": partial(labshift.plan, labs(), outcome="y", site="lab", **DESIGN),
}


@cache
def on_one_core(name):
    return COMMANDS[name](jobs=1)


def assert_identical(name, **running):
    result, alone = COMMANDS[name](**running), on_one_core(name)
    assert result.verdict == alone.verdict and result.tables.keys() == alone.tables.keys()
    assert result.record["identity"] == alone.record["identity"]
    for table in alone.tables:
        pd.testing.assert_frame_equal(result.tables[table], alone.tables[table], check_exact=True)


@contextmanager
def once(method, when, action):
    """Act the first time that a run's commentary hears something."""
    acted = []

    def hear(_, *heard):
        if not acted and when(*heard):
            acted.append(action())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Commentary, method, hear)
        yield acted
    assert acted


def first_of_many(label, done, total):
    return done == 1 and total > 5


def test_a_cluster_gives_the_same_results_and_says_what_goes_wrong(tmp_path, monkeypatch):
    card = tmp_path / "scheduler.json"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    local += ("--scheduler-file", card)
    worker = ("dask", "worker", *local, "--nthreads=1", "--no-nanny", "--local-directory", tmp_path)
    with ExitStack() as stack:
        scheduler = stack.enter_context(started("dask", "scheduler", "--port", 0, *local))
        first, second = (stack.enter_context(started(*worker)) for _ in range(2))
        client = distributed.Client(scheduler_file=str(card), timeout=300, set_as_default=False)
        stack.enter_context(client).wait_for_workers(2, timeout=300)
        address = client.scheduler.address

        for name in ("forecast", "benefit", "plan"):
            assert_identical(name, scheduler=client)

        def kill_a_busy_worker():
            busy = sum(map(len, client.processing().values()))
            first.kill()
            return busy

        with once("progress", first_of_many, kill_a_busy_worker) as busy:
            assert_identical("simulate", scheduler=address, out=tmp_path / "out")
        assert busy[0] > 1 and len(client.nthreads()) == 1

        # The last worker takes the data with it, and one that joins later finishes the run.
        sent, submit = [], cluster.ClusterWorkers._submit
        monkeypatch.setattr(
            cluster.ClusterWorkers,
            "_submit",
            lambda self, *call, **how: sent.append(call) or submit(self, *call, **how),
        )
        with (
            once("progress", first_of_many, second.kill),
            once(
                "say",
                lambda said: "no worker" in " ".join(said),
                lambda: stack.enter_context(started(*worker)),
            ),
        ):
            assert_identical("validate", scheduler=address)
        column = TALL["x1"].to_numpy()[-1].tobytes()
        assert sum(column in call[1] for call in sent if call[0] is bytearray) == 1

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(cluster, "versions", lambda: versions() | {"numba": "0.1"})
            with pytest.raises(InputError, match=r"worker has numba .*Install numba 0\.1"):
                COMMANDS["benefit"](scheduler=client)
        with (
            cluster.cluster_workers(client, Workers(), print) as workers,
            pytest.raises(InputError, match="cannot be sent"),
        ):
            workers.map(bool, [threading.Lock()], "")
        client.run(lambda: sys.modules.update({"labshift.engine.serialisation": None}))
        with pytest.raises(InputError, match="Install labshift"):
            COMMANDS["benefit"](scheduler=client)

        client.close()
        with (
            once("progress", lambda *_: True, scheduler.kill),
            pytest.raises(MachineFault, match="scheduler was lost"),
        ):
            COMMANDS["benefit"](scheduler=address)


def test_two_jobs_validate_as_one_does():
    assert_identical("validate", jobs=2)
