"""The way from a use case to its campaign's part of the store."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from loop.errors import CampaignError
from store.campaigns import Transaction, campaign_names, choose_campaign, open_campaign, spec_content
from store.database import Database
from store.errors import MissingError, StoreError, UnavailableError

if TYPE_CHECKING:
    from loop.spec import Spec

DEFAULT_DB = "eqloop.db"
Location = str | os.PathLike[str] | None

log = logging.getLogger("eqloop")


class NotFoundError(CampaignError):
    """The campaign, request, model or measurement that was named does not exist."""


class UnreachableError(CampaignError):
    """The database cannot be used at present. Trying again later may succeed."""


@dataclass
class Access:
    database: Database
    name: str

    @classmethod
    def existing(cls, db: Location, name: str | None) -> Access:
        return cls.chosen(open_store(db), name)

    @classmethod
    def chosen(cls, database: Database, name: str | None) -> Access:
        with as_campaign_error():
            return cls(database, choose_campaign(database, name))

    @classmethod
    def creating(cls, db: Location, name: str) -> Access:
        return cls(open_store(db, create=True), name)

    def campaign_names(self) -> Sequence[str]:
        with as_campaign_error():
            return campaign_names(self.database)

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with as_campaign_error(), open_campaign(self.database, self.name) as transaction:
            yield transaction

    @contextmanager
    def write(self, *, create: bool = False) -> Iterator[Transaction]:
        with (
            as_campaign_error(),
            open_campaign(self.database, self.name, write=True, create=create) as locked,
        ):
            yield locked


def open_store(db: Location, *, create: bool = False) -> Database:
    with as_campaign_error():
        return Database(db or os.environ.get("EQLOOP_DB") or DEFAULT_DB, create=create)


def spec_of(transaction: Transaction, spec_id: int | None = None) -> Spec:
    from loop.spec import Spec  # Building its classes would be a fifth of `status`.

    return Spec.from_json(spec_content(transaction, spec_id))


@contextmanager
def as_campaign_error() -> Iterator[None]:
    try:
        yield
    except MissingError as error:
        raise NotFoundError(str(error)) from None
    except UnavailableError as error:
        raise UnreachableError(str(error)) from None
    except StoreError as error:
        raise CampaignError(str(error)) from None
