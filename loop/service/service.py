"""The store that is served, with the work that goes on beside the calls."""

from __future__ import annotations

import threading
from contextlib import suppress

from loop.campaign.access import Access, NotFoundError
from loop.campaign.campaign import Campaign
from loop.errors import EqloopError
from loop.service import jobs
from loop.service.background import Background
from loop.service.mirroring import Mirroring
from loop.service.worker import Worker
from store.database import Database


class Service:
    def __init__(self, database: Database, worker: Worker, only: str | None = None) -> None:
        self.database, self.only = database, only
        self.worker, self.mirroring = worker, Mirroring(database)
        self.background = Background(database, only, worker, self.mirroring)

    def start(self) -> None:
        for work in (self._warm_up, self.background.run, self.mirroring.run):
            threading.Thread(target=work, daemon=True).start()

    def _warm_up(self) -> None:
        with suppress(EqloopError):  # The first search will meet the same error, and report it.
            self.worker.run(jobs.warm_up, Access(self.database, ""))

    def access(self, name: str | None) -> Access:
        self.check_served(name)
        return Access.chosen(self.database, self.only or name)

    def campaign(self, name: str | None) -> Campaign:
        return Campaign(self.access(name))

    def check_served(self, name: str | None) -> None:
        if self.only and name not in (None, self.only):
            raise NotFoundError(f"This service is for the campaign '{self.only}' alone.")

    def stop(self) -> None:
        self.background.stop()
        self.worker.stop()
