"""Keeping MLflow up to date without making a caller or a search wait for it."""

from __future__ import annotations

import logging
import threading

from loop.campaign.access import Access
from loop.campaign.mirror import mirror
from loop.errors import EqloopError
from store.database import Database

log = logging.getLogger("eqloop.service")


class Mirroring:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._names: set[str] = set()
        self._asked = threading.Event()

    def ask(self, name: str) -> None:
        self._names.add(name)
        self._asked.set()

    def run(self) -> None:
        """For as long as the process lasts."""
        while self._asked.wait():
            self._asked.clear()
            while self._names:
                try:
                    # Waiting for the sending process keeps it for the next time, with MLflow loaded.
                    mirror(Access(self._database, self._names.pop()), since=0)
                except Exception as error:  # The next iteration or request sends what was missed.
                    log.error(
                        "MLflow was not updated. %s", error, exc_info=not isinstance(error, EqloopError)
                    )
