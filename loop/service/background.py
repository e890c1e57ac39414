"""Iterating when rows arrive, whichever process stored them."""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from loop.campaign.access import Access, as_campaign_error
from loop.errors import EqloopError
from loop.service.jobs import refresh
from loop.service.mirroring import Mirroring
from loop.service.worker import Worker
from store.backlog import backlog
from store.database import Database

POLL_SECONDS = 1.0
QUIET_SECONDS = 0.9  # without new rows, before a burst counts as over: one poll
LONGEST_DELAY_SECONDS = 10.0  # for rows that never stop coming
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 10.0, 3600.0

log = logging.getLogger("eqloop.service")


@dataclass(frozen=True)
class Activity:
    state: Literal["idle", "waiting", "iterating", "failed"]
    error: str | None = None  # why the last iteration failed


@dataclass
class _Turn:
    """A revision that has no iteration yet. Times are those of time.monotonic."""

    revision: int
    due: float  # infinite once it has been dealt with
    latest: float  # beyond which new rows do not put it off
    tried: bool = False
    error: str | None = None
    pause: float = FIRST_RETRY_SECONDS


class Background:
    def __init__(self, database: Database, only: str | None, worker: Worker, mirroring: Mirroring) -> None:
        self._database, self._only, self._worker, self._mirroring = database, only, worker, mirroring
        self._turns: dict[str, _Turn] = {}
        self._iterating: str | None = None
        self._stopping = threading.Event()

    def run(self) -> None:
        """Until `stop`."""
        reported = None
        while not self._stopping.wait(POLL_SECONDS):
            try:
                self.step(time.monotonic)
                reported = None
            except Exception as error:  # The thread outlasts a database that is down.
                if str(error) != reported:
                    log.error("%s", reported := str(error), exc_info=not isinstance(error, EqloopError))

    def stop(self) -> None:
        self._stopping.set()

    def step(self, clock: Callable[[], float]) -> None:
        behind, now = self._behind(), clock()
        self._turns = {name: self._turn(name, revision, now) for name, revision in behind.items()}
        for name, turn in self._turns.items():
            if turn.due <= now:
                self._iterating = name
                turn.error, turn.tried = self._attempt(name), True
                turn.due = clock() + turn.pause if turn.error else math.inf
                turn.pause = min(2 * turn.pause, LONGEST_RETRY_SECONDS)
                self._iterating = None

    def activity(self, name: str) -> Activity:
        if name == self._iterating:
            return Activity("iterating")
        revision, turn = self._behind().get(name), self._turns.get(name)
        if turn and turn.revision == revision and turn.tried:
            return Activity("failed" if turn.error else "idle", turn.error)
        return Activity("idle" if revision is None else "waiting")

    def _behind(self) -> dict[str, int]:
        with as_campaign_error():
            behind = backlog(self._database)
        return {name: revision for name, revision in behind.items() if self._only in (None, name)}

    def _turn(self, name: str, revision: int, now: float) -> _Turn:
        turn = self._turns.get(name)
        if turn and turn.revision == revision:
            return turn
        latest = turn.latest if turn and not turn.tried else now + LONGEST_DELAY_SECONDS
        return _Turn(revision, min(now + QUIET_SECONDS, latest), latest)

    def _attempt(self, name: str) -> str | None:
        """The error, if it failed."""
        try:
            iteration = self._worker.run(refresh, Access(self._database, name))
        except EqloopError as error:
            if not self._stopping.is_set():
                log.error("The iteration of %r failed. %s", name, error)
            return str(error)
        if iteration:
            log.info("Iteration %s of %r: %s", iteration.iteration, name, iteration.leader.display)
            self._mirroring.ask(name)
        return None
