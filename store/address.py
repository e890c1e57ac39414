"""Where a store is: a path or a SQLAlchemy URL."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from store.errors import StoreError

_EXPECTED = (
    "Give a path such as lab.db, or a URL such as postgresql://user:password@host:5432/name "
    "(write an @ in the password as %40)."
)


@dataclass(frozen=True)
class Address:
    url: URL = field(repr=False)

    @classmethod
    def parse(cls, location: str | os.PathLike[str]) -> Address:
        text = os.fspath(location)
        try:
            url = make_url(text) if "://" in text else URL.create("sqlite", database=text)
        except (ArgumentError, ValueError):
            url = None
        # The text is not repeated in these messages: it may hold a password.
        if url is None or _is_garbled(text, url):
            raise StoreError(f"The database URL cannot be read. {_EXPECTED}")
        backend = url.get_backend_name()
        if backend in ("postgres", "postgresql"):
            return cls(url.set(drivername="postgresql+psycopg"))
        if backend != "sqlite" or url.database in (None, "", ":memory:"):
            raise StoreError(f"The store must be a SQLite file or a Postgres database. {_EXPECTED}")
        return cls(URL.create("sqlite", database=str(Path(str(url.database)).expanduser().resolve())))

    @property
    def path(self) -> Path | None:
        """The SQLite file; None for Postgres."""
        return Path(str(self.url.database)) if self.url.drivername == "sqlite" else None

    def __str__(self) -> str:
        # Without the query too, where libpq also takes a password.
        return str(self.path or self.url.set(drivername="postgresql", query={}).render_as_string())


def _is_garbled(text: str, url: URL) -> bool:
    """Whether a part that is shown in messages may hold some of a password."""
    if "://" not in text:
        return re.search(r"^postgres[\w+]*:|\bpassword\s*=", text, re.IGNORECASE) is not None
    return url.get_backend_name() != "sqlite" and "@" in f"{url.host}{url.database}"
