"""A process of its own for searching and planning, which would otherwise hold the server's GIL.

It stays warm between jobs, is replaced if it dies, and ends when its standard input does: the same
whether the server stops it or is killed.
"""

from __future__ import annotations

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar, cast

from loop.campaign.access import Access, log, open_store
from loop.errors import EqloopError
from loop.service.errors import STOPPING, UNEXPECTED, ServiceError
from loop.service.notes import collected_notes

MAX_WAITING = 24  # fewer than the server has threads, so that reads and ingests always get one
ENDING_SECONDS = 5

Result = TypeVar("Result")


class Worker:
    """The server's end. Jobs take turns: a search uses every core."""

    def __init__(self) -> None:
        self._places = threading.Semaphore(MAX_WAITING)
        self._turn, self._lifetime = threading.Lock(), threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def run(self, job: Callable[..., Result], access: Access, *arguments: Any) -> Result:
        """`job(access, *arguments)` in the worker. Its notes are logged here, and its error raised here."""
        if not self._places.acquire(blocking=False):
            raise ServiceError(f"{MAX_WAITING} calls are waiting for a search already. Try again.", 503)
        try:
            db = access.database.address.url.render_as_string(hide_password=False)
            with self._turn:
                result, notes = self._exchange(pickle.dumps((job, db, access.name, arguments)))
        finally:
            self._places.release()
        for note in notes:
            log.warning("%s", note)
        if isinstance(result, EqloopError):
            raise result
        return result

    def start(self) -> subprocess.Popen[bytes]:
        with self._lifetime:
            if self._stopped:
                raise ServiceError(STOPPING, 503)
            if self._child is None or self._child.poll() is not None:
                self._end()
                self._child = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                    start_new_session=True,  # Ctrl-C is for the server: a search would store half its work.
                )
            return self._child

    def stop(self) -> None:
        with self._lifetime:
            self._stopped = True
            self._end()

    def _exchange(self, message: bytes) -> tuple[Any, list[str]]:
        child = self.start()
        try:
            _send(message, cast("IO[bytes]", child.stdin))
            return pickle.load(cast("IO[bytes]", child.stdout))
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            with self._lifetime:
                self._end()
            raise ServiceError(
                "The search process ended without an answer: it was stopped, or ran out of memory. "
                "What was stored is kept. Try again.",
                503,
            ) from None

    def _end(self) -> None:
        if (child := self._child) is not None:
            self._child = None
            with suppress(OSError):
                cast("IO[bytes]", child.stdin).close()
            with suppress(subprocess.TimeoutExpired):
                child.wait(ENDING_SECONDS)
            with suppress(OSError), child:  # Leaving the block closes the pipes and reaps the child.
                child.kill()


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _listen(jobs: queue.SimpleQueue[bytes]) -> None:
    """Passes jobs on still pickled, since unpickling imports modules, which is for the main thread."""
    # Not through sys.stdin: Python cannot end while a thread is reading that.
    with suppress(EOFError, pickle.UnpicklingError), os.fdopen(os.dup(sys.stdin.fileno()), "rb") as pipe:
        while True:
            jobs.put(pickle.load(pipe))
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(ENDING_SECONDS)  # Compiled code and a wait for SQLite's lock hear no signal.
    os._exit(1)


def _answer(job: Callable[..., Any], db: str, name: str, arguments: tuple[Any, ...]) -> Any:
    try:
        return job(Access(open_store(db), name), *arguments)
    except EqloopError as error:
        return error
    except Exception:
        traceback.print_exc()
        return ServiceError(UNEXPECTED, 500)


def _serve() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the search's helpers are stopped too
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(jobs,), daemon=True).start()
    with suppress(BrokenPipeError), answers:
        while True:
            with collected_notes() as notes:
                _send((_answer(*pickle.loads(jobs.get())), notes), answers)


if __name__ == "__main__":
    _serve()
