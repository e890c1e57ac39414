import os
import signal
import socket

import numpy as np
import pytest
from distributed import Client, LocalCluster

from loop.discovery.discover import discover
from loop.discovery.settings import Settings
from loop.errors import FitError
from loop.fitting.measurements import Measurements

X = np.random.default_rng(0).uniform(0.1, 9, (100, 1))
DATA = Measurements(("s",), X, np.random.default_rng(1).normal(7 * X[:, 0] / (1.7 + X[:, 0]), 0.02))


def test_a_cluster_that_loses_a_worker_midway_gives_the_local_answer():
    local = discover(DATA, Settings(seconds=120, workers=1))
    with (
        LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        victim, survivor = client.run(os.getpid).items()
        turns = []

        def kill_on_the_third_turn(share, text):
            turns.append(text)
            if turns.count("Searching") == 3 and text == "Searching":
                os.kill(victim[1], signal.SIGKILL)

        settings = Settings(seconds=120, scheduler=cluster.scheduler_address)
        remote = discover(DATA, settings, progress=kill_on_the_third_turn)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count, workers=[survivor[0]])
    assert turns.count("Searching") > 3
    assert executed[survivor[0]] > 3
    assert remote.fits == local.fits
    assert [model.equation for model in remote.models] == [model.equation for model in local.models]


def test_a_scheduler_that_is_not_there_gets_a_clear_message(monkeypatch):
    monkeypatch.setattr("loop.search.workers.CLUSTER_SECONDS", 0.2)
    with socket.socket() as reserved, pytest.raises(FitError, match="does not answer"):  # noqa: PT012
        reserved.bind(("127.0.0.1", 0))
        discover(DATA, Settings(scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}"))
