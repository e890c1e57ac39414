"""The clock on a job: when its command may go on, and when MLflow is given up."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from loop.tracking.history import Note
from loop.tracking.sender import Job, Reply

PATIENCE_SECONDS = 3.5  # the most that MLflow or a backlog may hold a command
BLOCKED_SECONDS = 1.5  # spent waiting, in all, before MLflow counts as the cause of a delay
HUNG_SECONDS = 25.0  # spent waiting, at a stretch, before the process ends
TICK_SECONDS = 0.05
BUSY_SHARE = 0.02  # of a tick, on the processor


class Watch(threading.Thread):
    """Gives a job's one reply, early if need be.

    A tick without processor time was spent waiting for a server, a database or a lock. Telling that from
    work means that on a slow or busy machine a healthy MLflow still has the run when the command returns.
    """

    def __init__(self, job: Job, answer: Callable[[Reply], None]) -> None:
        super().__init__(daemon=True)
        self._job, self._answer, self._awaited = job, answer, job.awaited
        self._ended = threading.Event()
        self._backlog = False
        self.sending = False  # until then it waits its turn, which has a limit of its own

    def behind(self, backlog: bool) -> None:
        """Says whether all that remains to be sent is older than the command's own work."""
        self._backlog = backlog

    def run(self) -> None:
        history, used, blocked, stretch = self._job.history, time.process_time(), 0.0, 0.0
        while not self._ended.wait(TICK_SECONDS):
            before, used = used, time.process_time()
            waiting = used - before < BUSY_SHARE * TICK_SECONDS
            blocked, stretch = blocked + waiting * TICK_SECONDS, waiting * (stretch + TICK_SECONDS)
            if not self.sending:
                stretch = 0.0
            elif stretch > HUNG_SECONDS:
                self._report(history.failure(f"no answer in {HUNG_SECONDS:g} s"))
                os._exit(1)  # Nothing else interrupts a driver.
            late = time.time() - self._job.asked_at > PATIENCE_SECONDS
            if self._awaited and late and (self._backlog or blocked > BLOCKED_SECONDS):
                cause = "is still catching up" if self._backlog else "is busy, slow or not answering"
                self._reply(Reply(False, f"MLflow at {history.shown} {cause}."))

    def finish(self, problem: str | None) -> None:
        self._ended.set()
        self.join()
        self._report(problem)

    def _report(self, problem: str | None) -> None:
        if self._awaited:
            self._reply(Reply(True, problem))
        elif problem:
            with suppress(OSError):  # The folder may have been deleted meanwhile.
                self._job.history.note(Note.PROBLEM).write_text(problem, "utf-8")

    def _reply(self, reply: Reply) -> None:
        self._awaited = False
        with suppress(OSError):  # The command was killed.
            self._answer(reply)
