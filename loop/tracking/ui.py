"""MLflow's UI on a campaign's history."""

from __future__ import annotations

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from loop.tracking.history import History, Note, TrackingError
from loop.tracking.run import VIEW
from loop.tracking.sender import start_child

# MLflow's UI has no login, so only this machine may see it.
HOST = "127.0.0.1"
START_SECONDS = 120
SERVER_SETTINGS = {
    "PYTHONIOENCODING": "utf-8",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",  # Else it is fetched from the internet.
}


@dataclass(frozen=True)
class Ui:
    url: str  # of this campaign's runs
    server: subprocess.Popen[bytes] | None = None  # None where the lab's own server shows them

    def wait(self) -> None:
        """Block for as long as our server runs."""
        if self.server is not None:
            self.server.wait()


@contextmanager
def serve(history: History, port: int = 5000) -> Iterator[Ui]:
    """The UI on a history that was sent, ready for a browser. If the port is taken, a free one is used."""
    if not (history.on_server or history.in_database):
        raise TrackingError(f"The history is at {history.shown}. Open that service's own UI to see it.")
    experiment = history.read(Note.EXPERIMENT)
    page = f"/#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={VIEW}"
    if history.on_server:
        address = urlsplit(history.uri.rstrip("/"))
        yield Ui(address._replace(netloc=address.netloc.rpartition("@")[2]).geturl() + page)
        return
    port = _free_port(port)
    with start_child(
        "loop.tracking.server", [HOST, str(port)], SERVER_SETTINGS, subprocess.DEVNULL
    ) as server:
        assert server.stdin is not None
        server.stdin.write(f"{history.uri}\n{history.artifacts.as_uri()}\n".encode())
        try:
            _await_start(server, port, history)
            yield Ui(f"http://{HOST}:{port}{page}", server)
        finally:
            server.kill()


def _free_port(wanted: int) -> int:
    try:
        listener = socket.create_server((HOST, wanted))
    except OverflowError:
        raise TrackingError(f"There is no port {wanted}. Choose one from 1024 to 65535.") from None
    except OSError:
        listener = socket.create_server((HOST, 0))
    with listener:
        return listener.getsockname()[1]


def _await_start(server: subprocess.Popen[bytes], port: int, history: History) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.1)
    raise TrackingError(
        f"MLflow's UI did not start. To see why, run: mlflow server --backend-store-uri '{history.shown}'"
    )
