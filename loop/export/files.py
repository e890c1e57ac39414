"""Writing an export to disk: whole or not at all, and never over a store or a lab's file."""

from __future__ import annotations

import codecs
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

from loop.errors import CampaignError

_SQLITE = b"SQLite format 3\0"
_LAB_FILES = (".csv", ".dat", ".toml")


def write_files(contents: Mapping[Path, str], store: Path | None) -> None:
    """All are checked before any is written. `store` is the campaign's own database file."""
    for path, content in contents.items():
        _check(path, content, store)
    for path, content in contents.items():
        _write(path, content.removesuffix("\n") + "\n")


def _check(path: Path, content: str, store: Path | None) -> None:
    """Refuses to replace what may be the only copy of a measurement."""
    database = Path(re.sub("-(wal|shm|journal)$", "", os.path.realpath(path)))
    # The store is not looked into: closing a file would drop this process's locks on it.
    if database == store or _start(database).startswith(_SQLITE):
        raise CampaignError(f"{path} belongs to a database, so it was not overwritten. Choose another name.")
    header, first = (text.splitlines()[:1] for text in (content[:4096].encode()[:1000], _start(path)[:1000]))
    if path.suffix.lower() in _LAB_FILES and first and first != header:
        raise CampaignError(
            f"{path} exists and is no earlier export of this, so it was not overwritten. "
            "Choose another name, or delete it first."
        )


def _write(path: Path, content: str) -> None:
    # Excel takes a file without a byte order mark for Windows text.
    marked = path.suffix.lower() == ".csv" and not content.isascii()
    encoded = content.encode("utf-8-sig" if marked else "utf-8")
    home = Path(os.path.realpath(path))
    draft = home.with_name(f".{uuid4().hex}.part")
    try:
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced by a file.
            path.write_bytes(encoded)
            return
        home.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(encoded)
            if home.exists():
                shutil.copymode(home, draft)
            draft.replace(home)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise CampaignError(f"Cannot write {path}: {error.strerror}.") from None


def _start(path: Path) -> bytes:
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(4096).removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise CampaignError(f"Cannot write {path}: {error.strerror}.") from None
