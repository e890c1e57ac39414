"""What the MLflow history costs a command, on good days and bad. Linux only.

    python benchmarks/history.py [--backlog 30] [--kills 10]

It starts a real `mlflow server`, behind a relay that can refuse, stay silent or be slow. It fails if a
command does, or if the history does not end with each iteration once and whole.
"""

from __future__ import annotations

import argparse
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd

from loop import Campaign
from loop.tracking.run import STAMP_TAG
from loop.tracking.sender import MLFLOW_SETTINGS
from loop.tracking.ui import HOST, SERVER_SETTINGS

SPEC = {
    "name": "enzyme",
    "target": {"name": "y"},
    "variables": {"x": {"range": [0, 20]}},
    "hypotheses": [
        {"name": "saturating", "equation": "V*x/(K + x)"},
        {"name": "relaxing", "equation": "a*(1 - exp(-x/t))"},
    ],
    "search": {"enabled": False},
}


class Relay:
    """Passes connections to a port. `delay` holds back each call: None for ever."""

    def __init__(self, port: int) -> None:
        self._port, self.delay = port, 0.0
        self._held: list[socket.socket] = []
        self._listener = socket.socket()
        self._listener.bind((HOST, 0))  # Until it listens, it refuses.
        self.uri = f"http://{HOST}:{self._listener.getsockname()[1]}"

    def open(self) -> None:
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            near = self._listener.accept()[0]
            if self.delay is None:
                self._held.append(near)
                continue
            far = socket.create_connection((HOST, self._port))
            for ends in ((near, far, True), (far, near, False)):
                threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket, slowed: bool) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 20):
                if slowed and b" HTTP/1.1\r\n" in data:
                    time.sleep(self.delay or 0)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@contextmanager
def mlflow_server(folder: Path) -> Iterator[int]:
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    command = f"-m mlflow server --host {HOST} --port {port} --workers 1 --backend-store-uri sqlite:///lab.db"
    with subprocess.Popen(
        [sys.executable, *command.split()],
        cwd=folder,
        env=os.environ | SERVER_SETTINGS,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection((HOST, port)):
                    break
                time.sleep(0.2)
            yield port
        finally:
            server.terminate()


class Lab:
    def __init__(self, db: Path, **tracking: object) -> None:
        self.db, self.campaign = db, Campaign.create(SPEC | {"tracking": tracking}, db)
        x = np.linspace(0.5, 5, 30)
        noise = np.random.default_rng(0).normal(0, 0.05, len(x))
        self.campaign.ingest(pd.DataFrame({"x": x, "y": 10 * x / (12 + x) + noise}))

    def start(self, command: str) -> subprocess.Popen[bytes]:
        arguments = [Path(sys.executable).with_name("eqloop"), *command.split(), "--db", self.db]
        return subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def time(self, what: str, command: str = "iterate") -> None:
        began = time.perf_counter()
        assert self.start(command).wait() == 0, what
        print(f"{what:44}{command:20}{time.perf_counter() - began:6.2f} s", flush=True)

    def check(self, uri: str, patience: float = 120) -> None:
        """Waits until MLflow holds every iteration, once and whole, and the leader loads."""
        import mlflow

        client, began = mlflow.MlflowClient(uri), time.perf_counter()
        count = self.campaign.status().iterations
        wanted = sorted(["summary", *(f"iteration {number + 1}" for number in range(count))])
        while True:
            runs = client.search_runs(
                [experiment.experiment_id for experiment in client.search_experiments()]
            )
            stamps = {run.info.run_name: run.data.tags.get(STAMP_TAG) for run in runs}
            if (
                sorted(stamps) == wanted
                and all(stamps.values())
                and stamps["summary"].startswith(f"{count} ")
            ):
                break
            assert time.perf_counter() - began <= patience, f"incomplete: {stamps}"
            time.sleep(1)
        assert len(runs) == len(wanted), "a run is doubled"
        print(f"{f'  complete, with {count} iterations, after':64}{time.perf_counter() - began:6.2f} s")
        last = next(run for run in runs if run.info.run_name == f"iteration {count}")
        rows = pd.DataFrame({"x": [1, 10]})
        values = mlflow.pyfunc.load_model(client.download_artifacts(last.info.run_id, "model")).predict(rows)
        np.testing.assert_allclose(values, self.campaign.predict(rows)["value"], rtol=1e-12)


def kill_while_sending(lab: Lab, seconds: float) -> None:
    """Kills a command and its sending process, that long after the iteration is stored."""
    before, command = lab.campaign.status().iterations, lab.start("iterate")
    while lab.campaign.status().iterations == before:
        time.sleep(0.02)
    time.sleep(seconds)
    for pid in Path(f"/proc/{command.pid}/task/{command.pid}/children").read_text().split():
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)
    command.kill()
    command.wait()


def beside_the_store(folder: Path, kills: int) -> None:
    Lab(folder / "untracked.db", enabled=False).time("tracking off")
    lab, file = Lab(folder / "own.db"), folder / "own-mlflow" / "mlflow.db"
    lab.time("own database, first")
    lab.check(f"sqlite:///{file}", patience=0)
    lab.time("own database")
    lab.time("own database, a new request", "propose")
    lab.time("own database, a second request", "propose --another")
    with closing(sqlite3.connect(file, timeout=60)) as other:
        other.execute("BEGIN EXCLUSIVE")
        lab.time("locked")
    lab.check(f"sqlite:///{file}")
    for seconds in np.linspace(0.2, 2.5, kills):
        kill_while_sending(lab, seconds)
    lab.time(f"after {kills} kills")
    lab.check(f"sqlite:///{file}")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lab.time, ["eight at once"] * 8))
    lab.check(f"sqlite:///{file}")


def on_a_server(folder: Path, port: int, backlog: int) -> None:
    relay, direct = Relay(port), f"http://{HOST}:{port}"
    lab = Lab(folder / "served.db", enabled=False)
    for _ in range(backlog):
        lab.campaign.iterate()
    Campaign.create(SPEC | {"tracking": {"uri": relay.uri}}, lab.db)
    lab.time("server refuses")
    relay.delay = None
    relay.open()
    lab.time("server is silent")
    lab.time("server is silent", "propose")
    relay.delay = 0.0
    lab.time("server is back")
    lab.check(direct, patience=60 + 5 * backlog)
    lab.time("server is healthy")
    lab.check(direct, patience=0)
    relay.delay = 1.0
    lab.time("server takes 1 s a call")
    lab.check(direct)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backlog", type=int, default=30, help="iterations that the server has missed")
    parser.add_argument("--kills", type=int, default=10)
    options = parser.parse_args()
    os.environ.update(MLFLOW_SETTINGS, MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false")
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as scratch:
        beside_the_store(Path(scratch), options.kills)
        with mlflow_server(Path(scratch)) as port:
            on_a_server(Path(scratch), port, options.backlog)


if __name__ == "__main__":
    main()
