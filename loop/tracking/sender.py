"""The process that writes to MLflow, as the command that starts it sees it.

MLflow is set up through the environment, reconfigures loggers on import, prints on stdout, and can
block for minutes. In a child process none of that touches the user's program. A child that is done
is kept for the next job, so MLflow is imported once. One that is not is left to finish and exit.
"""

from __future__ import annotations

import atexit
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from loop.tracking.history import History, Note

MLFLOW_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",
    # A retried call could create a run twice, and the next command sends what is missing anyway.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    # A pooled connection would go on writing to a database file that has been deleted.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
    # Else a model is logged with the working directory's pyproject.toml and uv.lock, which may hold tokens.
    "MLFLOW_UV_AUTO_DETECT": "false",
}
STARTING_SECONDS = 2  # in which a burst of calls starts no second child
DEFAULTS = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "15", "OMP_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Job:
    """It travels by pipe: other users could read the addresses on a command line."""

    history: History
    db: str = field(repr=False)
    campaign: str
    awaited: bool
    verify: bool = False  # check every run, and not only the latest
    asked_at: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Reply:
    finished: bool  # False: the child goes on alone
    problem: str | None = None


class Sender:
    """Runs jobs in children that execute `module`. Threads never wait for each other's jobs."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._lock = threading.Lock()
        self._idle: tuple[object, subprocess.Popen[bytes]] | None = None  # with its surroundings
        self._left: dict[
            History, tuple[threading.Thread, float]
        ] = {}  # the last child's reaper, and since when
        atexit.register(self._keep, None)

    def warm_up(self, history: History, imports: Sequence[str]) -> None:
        """Lets a child import these modules while the caller does something else."""
        with suppress(OSError):  # `run` will report it.
            history.folder.mkdir(parents=True, exist_ok=True)
            self._keep(self._take([str(history.note(Note.LOADING)), *imports]))

    def run(self, job: Job) -> Reply:
        reaper, since = self._left.get(job.history, (None, 0.0))
        if not job.awaited and reaper and reaper.is_alive() and time.monotonic() - since < STARTING_SECONDS:
            return Reply(finished=False)  # That child has yet to read the store.
        child, reply = None, Reply(finished=False)
        try:
            child = self._take()
            assert child.stdin is not None
            assert child.stdout is not None
            child.stdin.write(pickle.dumps(job))
            if job.awaited:
                reply = pickle.load(child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            return Reply(True, job.history.failure("the process that writes to it ended without an answer"))
        finally:
            if child and reply.finished:
                self._keep(child)
            elif child:
                self._left[job.history] = _let_go(child), -math.inf if job.awaited else time.monotonic()
        return reply

    def _take(self, arguments: Sequence[str] = ()) -> subprocess.Popen[bytes]:
        with self._lock:
            idle, self._idle = self._idle, None
        if idle and idle[0] == _surroundings() and idle[1].poll() is None:
            return idle[1]
        if idle:
            _let_go(idle[1])
        return start_child(self._module, arguments, {}, subprocess.PIPE)

    def _keep(self, child: subprocess.Popen[bytes] | None) -> None:
        idle = (_surroundings(), child) if child else None
        with self._lock:
            spare, self._idle = self._idle, idle
        if spare:
            with spare[1]:
                spare[1].kill()


def start_child(
    module: str, arguments: Sequence[str], settings: Mapping[str, str], stdout: int
) -> subprocess.Popen[bytes]:
    """A process in which to import MLflow. A signal to the terminal's processes does not reach it."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=subprocess.DEVNULL,
        env={
            **DEFAULTS,
            **os.environ,
            **MLFLOW_SETTINGS,
            **settings,
            "PYTHONPATH": os.pathsep.join(sys.path),
        },
        start_new_session=True,
    )


def _surroundings() -> object:
    """What a child inherits and needs: credentials come from the environment, and a URI may be relative."""
    settings = {name: value for name, value in os.environ.items() if "MLFLOW" in name}
    return os.getpid(), os.stat(os.curdir).st_ino, settings


def _let_go(child: subprocess.Popen[bytes]) -> threading.Thread:
    """With its input closed, the child exits once its job is done. The thread reaps it."""
    reaper = threading.Thread(target=child.communicate, daemon=True)
    reaper.start()
    return reaper
