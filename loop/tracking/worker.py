"""A process of its own for MLflow.

MLflow is set up through the environment, reconfigures loggers on import, prints on stdout, and can
block for minutes. In a child process none of that touches the user's program, and a call that
hangs can be ended. The child lasts as long as its parent, so MLflow is imported once.
"""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from loop.tracking.history import History, TrackingError

PATIENCE_SECONDS = 3  # for a server to answer; MLFLOW_HTTP_REQUEST_TIMEOUT overrides it
WORK_SECONDS = 120  # for a whole call, which may import MLflow and create its tables
MLFLOW_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",
    # A retried call could create a run twice, and the next command sends what is missing anyway.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    # A pooled connection would go on writing to a database file that has been deleted.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
}


def patience() -> float:
    return float(os.environ.get("MLFLOW_HTTP_REQUEST_TIMEOUT", PATIENCE_SECONDS))


class Worker:
    """The parent's end. It starts the child when first needed, and again after any failure."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._surroundings: object = None

    def call(self, history: History, method: str, *arguments: object) -> Any:
        """Call a method of `Writer` on this history, or "reach" to see that its server answers."""
        with self._lock:
            try:
                child = self._start()
                failure, result = _exchange(child, (history, method, arguments))
            except (OSError, EOFError, pickle.UnpicklingError):
                self.stop()
                failure, result = "the process that writes to it ended without an answer", None
            except BaseException:  # After Ctrl-C, the next call would read this one's answer.
                self.stop()
                raise
        if failure:
            raise TrackingError(f"MLflow at {history.shown} failed: {failure}")
        return result

    def stop(self) -> None:
        if self._child is not None:
            child, self._child = self._child, None
            with suppress(OSError), child:  # Leaving the block closes the pipes and reaps the child.
                child.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        # Credentials come from the environment and a URI may be relative, so the child keeps up with both.
        surroundings = (os.getcwd(), {key: value for key, value in os.environ.items() if "MLFLOW" in key})
        if self._child is None or self._child.poll() is not None or surroundings != self._surroundings:
            self.stop()
            defaults = {"MLFLOW_HTTP_REQUEST_TIMEOUT": str(PATIENCE_SECONDS)}
            self._surroundings = surroundings
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "loop.tracking.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**defaults, **os.environ, **MLFLOW_SETTINGS, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        return self._child


def _exchange(child: subprocess.Popen[bytes], message: object) -> tuple[str | None, Any]:
    assert child.stdin is not None
    assert child.stdout is not None
    watchdog = threading.Timer(WORK_SECONDS, child.kill)
    watchdog.start()
    try:
        pickle.dump(message, child.stdin)
        child.stdin.flush()
        return pickle.load(child.stdout)
    finally:
        watchdog.cancel()


def _reach(history: History) -> None:
    """Find out that a server is dead without the seconds that importing MLflow takes."""
    if history.on_server:
        import requests

        # A certificate that is refused here is MLflow's to judge: it has settings of its own for that.
        with suppress(requests.exceptions.SSLError):
            requests.get(f"{history.uri.rstrip('/')}/health", timeout=patience(), allow_redirects=False)
    elif history.in_database and not history.uri.startswith("sqlite"):
        from sqlalchemy import NullPool, create_engine

        limit = "timeout" if history.uri.startswith("mssql") else "connect_timeout"
        engine = create_engine(history.uri, poolclass=NullPool, connect_args={limit: int(patience())})
        engine.connect().close()


def _answer(history: History, method: str, arguments: tuple[object, ...]) -> tuple[str | None, Any]:
    try:
        if method == "reach":
            _reach(history)
            return None, None
        from loop.tracking.writer import opened

        with opened(history) as writer:
            return None, getattr(writer, method)(*arguments)
    except Exception as error:  # Drivers, plugins and MLflow share no narrower base class.
        return history.redact(_root_cause(error)).splitlines()[0][:200], None


def _root_cause(error: BaseException) -> str:
    """The innermost message, such as "Connection refused", without the libraries that wrap it."""
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    return str(error).strip() or type(error).__name__


def _serve() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with suppress(EOFError):
        while True:
            pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


worker = Worker()
atexit.register(worker.stop)

if __name__ == "__main__":
    _serve()
