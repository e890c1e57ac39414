"""Copying a whole campaign into another store.

All that users see is numbered within its campaign, so only the campaign's own key changes.
"""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Table, insert, literal, select

from store.bulk import chunks, insert_rows
from store.campaigns import Transaction, add_campaign
from store.database import Database
from store.errors import StoreError
from store.schema import campaigns, in_utc, measurements, metadata

MEASUREMENTS_AT_ONCE = 2000
OTHERS_AT_ONCE = 20  # A model of many systems takes megabytes.


def copy_into(database: Database, source: Transaction, destination: Database) -> None:
    """In one transaction there, from the one snapshot of `database` that `source` is."""
    tables = [table for table in metadata.sorted_tables if table is not campaigns]
    if unowned := [table.name for table in tables if "campaign_id" not in table.c]:
        raise NotImplementedError(f"Which rows of {unowned[0]} belong to a campaign? Give it a campaign_id.")
    values = _in_utc(source.campaign._asdict())
    del values["id"]
    with destination.transaction(write=True) as connection:
        number = add_campaign(connection, **values)
        if number is None:
            namesake = connection.scalar(select(campaigns.c.uuid).where(campaigns.c.name == values["name"]))
            held = "a copy of campaign" if namesake == values["uuid"] else "another campaign called"
            raise StoreError(
                f"{destination.address} already holds {held} '{values['name']}', which is never overwritten. "
                "Nothing was copied. Choose another store, such as a new file."
            )
        for table in tables:
            with closing(_rows(database, source, table, number)) as parts:
                for rows in parts:
                    _write(connection, table, rows)


def _rows(database: Database, source: Transaction, table: Table, owner: int) -> Generator[Sequence[Any]]:
    """A few at a time, as those of campaign `owner`."""
    columns = [literal(owner).label(c.name) if c.name == "campaign_id" else c for c in table.c]
    query = source.select(table, *columns).order_by(*table.primary_key)
    with database.explaining():  # Else the destination would get the blame.
        yield from chunks(
            source.connection, query, MEASUREMENTS_AT_ONCE if table is measurements else OTHERS_AT_ONCE
        )


def _write(connection: Connection, table: Table, rows: Sequence[Any]) -> None:
    if table is measurements:
        insert_rows(connection, table, table.c.keys(), map(tuple, rows))
    else:
        connection.execute(insert(table), [_in_utc(row._asdict()) for row in rows])


def _in_utc(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: in_utc(value) if isinstance(value, datetime) else value for name, value in row.items()}
