"""The way from a use case to its campaign's part of the store."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from loop.errors import CampaignError
from loop.spec import Spec
from store.campaigns import Transaction, campaign_names, choose_campaign, open_campaign, spec_content
from store.database import Database
from store.errors import StoreError

DEFAULT_DB = "eqloop.db"
Location = str | os.PathLike[str] | None

log = logging.getLogger("eqloop")


@dataclass(frozen=True)
class Access:
    database: Database
    name: str

    @classmethod
    def existing(cls, db: Location, name: str | None) -> Access:
        with _as_campaign_error():
            database = Database(_locate(db))
            return cls(database, choose_campaign(database, name))

    @classmethod
    def creating(cls, db: Location, name: str) -> Access:
        with _as_campaign_error():
            return cls(Database(_locate(db), create=True), name)

    def campaign_names(self) -> Sequence[str]:
        with _as_campaign_error():
            return campaign_names(self.database)

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with _as_campaign_error(), open_campaign(self.database, self.name) as transaction:
            yield transaction

    @contextmanager
    def write(self, *, create: bool = False) -> Iterator[Transaction]:
        with (
            _as_campaign_error(),
            open_campaign(self.database, self.name, write=True, create=create) as locked,
        ):
            yield locked


def spec_of(transaction: Transaction, spec_id: int | None = None) -> Spec:
    return Spec.from_json(spec_content(transaction, spec_id))


def _locate(db: Location) -> str | os.PathLike[str]:
    return db or os.environ.get("EQLOOP_DB") or DEFAULT_DB


@contextmanager
def _as_campaign_error() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise CampaignError(str(error)) from None
