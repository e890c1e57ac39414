"""Connections and transactions: the only place that commits, rolls back or meets a driver's error."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import URL, Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from store import sqlite
from store.address import Address
from store.errors import MissingError, StoreError, UnavailableError
from store.failures import Stage, explain, read_only
from store.migrate import stored_version, upgrade
from store.schema import VERSION

# Unless the URL says otherwise. The keepalives notice within a minute that the server's machine has gone.
POSTGRES_SETTINGS = {
    "connect_timeout": 5,
    "client_encoding": "utf8",
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 45_000,
}


class Database:
    """An open store with a current schema. It holds no connection between transactions."""

    def __init__(self, location: str | os.PathLike[str], *, create: bool = False) -> None:
        self.address = Address.parse(location)
        path = self.address.path
        missing = f"There is no eqloop store at {self.address}. Run `eqloop init`, or name another with --db."
        if path and not create and not os.path.exists(path):
            raise MissingError(missing)
        if path and not os.path.isdir(path.parent):
            raise StoreError(f"The folder {path.parent} does not exist. Create it, or choose another --db.")
        version = None
        if path is None or os.path.exists(path):
            with self.transaction() as connection:
                version = stored_version(connection)
        if version is None and not create:
            raise MissingError(missing)
        if version != VERSION:
            with self.transaction(write=True) as connection:
                upgrade(connection)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """A reader sees one snapshot. A writer sees the latest commit, and should take a lock first."""
        path = self.address.path
        if path and write and not sqlite.is_writable(path):
            raise UnavailableError(read_only(self.address))
        frozen = path if path and not write and sqlite.must_be_read_frozen(path) else None
        engine = _engine(self.address.url, path, frozen is not None)
        with ExitStack() as stack:
            stack.enter_context(self.explaining())
            if frozen:
                stack.enter_context(sqlite.unchanged(frozen))
            with self.explaining(Stage.CONNECTING):
                connection = stack.enter_context(engine.connect())
            _begin(connection, write)
            yield connection
            with self.explaining(Stage.COMMITTING if write else Stage.WORKING):
                connection.commit()

    @contextmanager
    def explaining(self, stage: Stage = Stage.WORKING) -> Iterator[None]:
        """Takes a driver's error for this database's."""
        driver = _engine(self.address.url, self.address.path, False).dialect.loaded_dbapi
        try:
            yield
        except (DBAPIError, driver.Error) as error:
            # No chaining: the driver's traceback holds the connection's arguments.
            raise UnavailableError(explain(self.address, getattr(error, "orig", error), stage)) from None


@lru_cache(maxsize=16)  # An engine keeps its compiled statements, and no connection.
def _engine(url: URL, path: Path | None, frozen: bool) -> Engine:
    how: dict[str, Any]
    if path:
        how = {"creator": partial(sqlite.connect, path, frozen=frozen)}
    else:
        how = {
            "connect_args": {key: value for key, value in POSTGRES_SETTINGS.items() if key not in url.query}
        }
    try:
        return create_engine(
            url, poolclass=NullPool, json_serializer=_strict_json, json_deserializer=from_json, **how
        )
    except ImportError:
        raise StoreError("Postgres needs a driver. Install it: pip install 'eqloop[postgres]'") from None


def _begin(connection: Connection, write: bool) -> None:
    if connection.dialect.name == "sqlite":
        driver: Any = connection.connection.driver_connection
        connection.begin()
        sqlite.begin(driver, write=write)
        return
    connection.execution_options(isolation_level="READ COMMITTED" if write else "REPEATABLE READ")
    # A server that is set to print fewer digits would round the measurements.
    connection.exec_driver_sql(
        f"SET LOCAL extra_float_digits = 3; SET LOCAL lock_timeout = '{sqlite.LOCK_WAIT_SECONDS}s'"
    )


def _strict_json(value: Any) -> str:
    return to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()
