"""Connections and transactions: the only place that commits, rolls back or meets a driver's error."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, Engine, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError

from store.address import Address
from store.errors import StoreError
from store.migrate import stored_version, upgrade
from store.schema import VERSION

LOCK_WAIT_SECONDS = 300
CONNECT_SECONDS = 5


class Database:
    """An open store with a current schema. It holds no connection between transactions."""

    def __init__(self, location: str | os.PathLike[str], *, create: bool = False) -> None:
        self.address = Address.parse(location)
        path = self.address.path
        missing = f"There is no eqloop store at {self.address}. Run `eqloop init`, or name another with --db."
        if path and not create and not path.exists():
            raise StoreError(missing)
        if path and not path.parent.is_dir():
            raise StoreError(f"The folder {path.parent} does not exist. Create it, or choose another --db.")
        self._engine = _engine(self.address)
        with self.transaction() as connection:
            version = stored_version(connection)
        if version is None and not create:
            raise StoreError(missing)
        if version != VERSION:
            with self.transaction(write=True) as connection:
                upgrade(connection)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """A reader sees one snapshot. A writer sees the latest commit, and should take a lock first."""
        try:
            with self._engine.connect() as connection:
                if self.address.path is None:
                    connection.execution_options(
                        isolation_level="READ COMMITTED" if write else "REPEATABLE READ"
                    )
                with connection.begin():
                    if self.address.path:
                        if write:
                            _use_write_ahead_log(connection)
                        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield connection
        except (DBAPIError, self._engine.dialect.loaded_dbapi.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            check = (
                "that it is an eqloop store, that it can be written to and that the disk has room"
                if self.address.path
                else "that the server is running, that the database exists and that the URL is right"
            )
            # No chaining: the driver's traceback holds the connection's arguments.
            raise StoreError(f"Cannot use the database {self.address}: {cause}. Check {check}.") from None


def _engine(address: Address) -> Engine:
    arguments: dict[str, Any]
    if address.path:
        arguments = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}  # We say BEGIN ourselves.
    else:
        arguments = {"connect_timeout": CONNECT_SECONDS, "client_encoding": "utf8"}
    try:
        engine = create_engine(
            address.url,
            poolclass=NullPool,
            connect_args={key: value for key, value in arguments.items() if key not in address.url.query},
            json_serializer=_strict_json,
            json_deserializer=from_json,
        )
    except ImportError:
        raise StoreError("Postgres needs a driver. Install it: pip install 'eqloop[postgres]'") from None
    if address.path:
        event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA foreign_keys = ON"))
    return engine


def _use_write_ahead_log(connection: Connection) -> None:
    """Lets readers go on during a write. SQLite's busy timeout does not cover this switch."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
            return
        except DBAPIError as error:
            busy = getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            if not busy or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _strict_json(value: Any) -> str:
    return to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()
