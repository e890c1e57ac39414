"""A driver's error as one message with its cause and its fix."""

from __future__ import annotations

from enum import Enum, auto

from store.address import Address

_FULL = "Free some room on its disk, then run the command again"
_BUSY = "Another process has been writing to it for minutes. Let that finish or end it, then try again"
_READ_ONLY = (
    "It is read-only for you. Get the right to write to it, or copy the campaign with `eqloop export --to`"
)
_UNREACHED = "Check that the server is running, that the database exists and that the URL is right"

# By the start of SQLite's name for the error, or of Postgres's SQLSTATE.
_ADVICE = {
    "SQLITE_BUSY": _BUSY,
    "SQLITE_CANTOPEN": "Check that it is a file that you may use, and that its disk has room",
    "SQLITE_CORRUPT": "The file is damaged. Restore it from a backup",
    "SQLITE_FULL": _FULL,
    "SQLITE_IOERR": "Check that its disk has room and works, then run the command again",
    "SQLITE_NOTADB": "It is not an eqloop store, and was left as it is. Name the store with --db",
    "SQLITE_READONLY": _READ_ONLY,
    "25006": _READ_ONLY,
    "42501": "Ask the database's owner for that right",
    "53100": _FULL,
    "55P03": _BUSY,
}


class Stage(Enum):
    CONNECTING = auto()
    WORKING = auto()
    COMMITTING = auto()


def explain(address: Address, error: BaseException, stage: Stage) -> str:
    connected, committing = stage != Stage.CONNECTING, stage == Stage.COMMITTING
    code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None) or ""
    advice = next((advice for start, advice in _ADVICE.items() if code.startswith(start)), None)
    # The driver itself reports a broken connection, with no code.
    lost = connected and (code.startswith(("08", "57P")) or (not code and "connection" in str(error)))
    if lost:
        outcome = "The change was stored whole or not at all" if committing else "This step changed nothing"
        advice = f"The connection was lost. {outcome}: run the command again once the server is back"
    elif advice is None:
        advice = "This step changed nothing" if connected else _UNREACHED
    cause = "it is busy" if advice == _BUSY else str(error).strip().partition("\n")[0].rstrip(".")
    return f"Cannot use the database {address}: {cause}. {advice}."


def read_only(address: Address) -> str:
    return f"Cannot change {address}: the file or its folder cannot be written to. {_READ_ONLY}."
