"""What a SQLite file needs in order to be shared safely, and to be read where nothing can be written."""

from __future__ import annotations

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from store.errors import UnavailableError

LOCK_WAIT_SECONDS = 600
BUSY_SECONDS = 1  # SQLite's own wait, which Ctrl-C cannot interrupt
LOG_INDEX_BYTES = 2**16  # the room that even a reader needs beside the file


def connect(path: Path, *, frozen: bool) -> sqlite3.Connection:
    """A frozen connection takes no lock and writes no file. We say BEGIN ourselves."""
    name = f"{path.as_uri()}?immutable=1" if frozen else path
    return sqlite3.connect(name, timeout=BUSY_SECONDS, isolation_level=None, uri=frozen)


def begin(connection: sqlite3.Connection, *, write: bool) -> None:
    """Waits for its turn, so that nothing later in the transaction has to."""
    if write:
        # The write-ahead log lets readers go on. Some builds do not flush it at a commit unless told to.
        for setting in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            _patiently(connection, f"PRAGMA {setting}")
        _patiently(connection, "BEGIN IMMEDIATE")
    else:
        connection.execute("BEGIN")
        _patiently(connection, "SELECT count(*) FROM sqlite_master")


def is_writable(path: Path) -> bool:
    return all(os.access(place, os.W_OK) for place in (path, path.parent) if os.path.exists(place))


def must_be_read_frozen(path: Path) -> bool:
    """A reader has to create the log's files, unless they are in use or were left with commits in them."""
    can_create = is_writable(path) and shutil.disk_usage(path.parent).free >= LOG_INDEX_BYTES
    log = f"{path}-wal"
    return not can_create and os.path.isfile(path) and not (os.path.exists(log) and os.path.getsize(log))


@contextmanager
def unchanged(path: Path) -> Iterator[None]:
    """Stands in for the lock that a frozen reader cannot take."""
    before = path.stat().st_mtime_ns
    yield
    if path.stat().st_mtime_ns != before:
        raise UnavailableError(f"{path} was changed while it was being read. Run the command again.")


def _patiently(connection: sqlite3.Connection, statement: str) -> None:
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute(statement).fetchall()
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
