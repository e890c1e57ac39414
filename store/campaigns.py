"""Campaigns, their specs, and the transaction through which all else of a campaign is reached."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, func, insert, select, update

from store.database import Database
from store.errors import MissingError, StoreError
from store.schema import campaigns, specs

Record = Row[*tuple[Any, ...]]
LARGEST_ID = 2**31 - 1


@dataclass
class Transaction:
    """One campaign's part of the store. `campaign` is its row, kept current."""

    connection: Connection
    campaign: Record

    def owns(self, table: Table) -> ColumnElement[bool]:
        return table.c.campaign_id == self.campaign.id

    def select(self, table: Table, *columns: Any) -> Select[*tuple[Any, ...]]:
        return select(*(columns or (table,))).where(self.owns(table))

    def all(self, query: Select[*tuple[Any, ...]]) -> Sequence[Record]:
        return self.connection.execute(query).all()

    def first(self, query: Select[*tuple[Any, ...]]) -> Record | None:
        return self.connection.execute(query.limit(1)).first()

    def get(self, table: Table, number: int) -> Record:
        in_range = 0 < number <= LARGEST_ID
        record = self.first(self.select(table).where(table.c.id == number)) if in_range else None
        if record is None:
            noun, last = table.name.removeprefix("eqloop_"), self.last_id(table)
            known = f"Its {noun} are numbered 1 to {last}." if last else f"It has no {noun} yet."
            raise MissingError(f"Campaign '{self.campaign.name}' has no {noun[:-1]} {number}. {known}")
        return record

    def last_id(self, table: Table) -> int:
        return self.connection.scalar(self.select(table, func.max(table.c.id))) or 0

    def add(self, table: Table, **values: Any) -> int:
        number = self.last_id(table) + 1
        self.connection.execute(insert(table).values(campaign_id=self.campaign.id, id=number, **values))
        return number

    def change(self, table: Table, number: int, **values: Any) -> None:
        self.connection.execute(update(table).where(self.owns(table), table.c.id == number).values(**values))

    def raise_counters(self, **steps: int) -> None:
        """Adds to columns of the campaign's row."""
        raised = {name: campaigns.c[name] + step for name, step in steps.items()}
        query = update(campaigns).where(campaigns.c.id == self.campaign.id).values(raised)
        self.campaign = self.connection.execute(query.returning(campaigns)).one()


@contextmanager
def open_campaign(
    database: Database, name: str, *, write: bool = False, create: bool = False
) -> Iterator[Transaction]:
    """A snapshot of a campaign or, to write, the campaign under its lock."""
    with database.transaction(write=write) as connection:
        if create:
            blank = {"spec_id": 0, "revision": 0, "request_revision": 0, "n_measurements": 0}
            add_campaign(connection, name=name, uuid=str(uuid4()), **blank)
        query = select(campaigns).where(campaigns.c.name == name)
        campaign = connection.execute(query.with_for_update() if write else query).first()
        if campaign is None:
            raise MissingError(f"{database.address} has no campaign '{name}'. Create it with `eqloop init`.")
        yield Transaction(connection, campaign)


def add_campaign(connection: Connection, **values: Any) -> int | None:
    """Its key, or None if the name is taken."""
    dialect = import_module(f"sqlalchemy.dialects.{connection.dialect.name}")
    new = dialect.insert(campaigns).values(**values).on_conflict_do_nothing()
    return connection.scalar(new.returning(campaigns.c.id))


def campaign_names(database: Database) -> Sequence[str]:
    with database.transaction() as connection:
        return connection.scalars(select(campaigns.c.name).order_by(campaigns.c.id)).all()


def choose_campaign(database: Database, name: str | None) -> str:
    """The name given, or that of the store's only campaign."""
    names = campaign_names(database)
    if not names:
        raise MissingError(f"{database.address} holds no campaign. Create one with `eqloop init`.")
    if name in names or (name is None and len(names) == 1):
        return name or names[0]
    fix = f"Choose with --campaign: {', '.join(names)}."
    if name is None:
        raise StoreError(f"{database.address} holds several campaigns. {fix}")
    raise MissingError(f"{database.address} has no campaign '{name}'. {fix}")


def add_spec(transaction: Transaction, content: Any) -> None:
    transaction.raise_counters(revision=1, spec_id=1)
    transaction.add(specs, revision=transaction.campaign.revision, content=content)


def spec_content(transaction: Transaction, spec_id: int | None = None) -> Any:
    return transaction.get(specs, spec_id or transaction.campaign.spec_id).content
