"""The secret that every caller shows."""

from __future__ import annotations

import hashlib
import os
import re
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_data_path

from loop.service.errors import ServiceError
from store.address import Address

VARIABLE = "EQLOOP_TOKEN"
SHORTEST = 16


@dataclass(frozen=True)
class Token:
    secret: str = field(repr=False)
    file: Path | None = None  # None if it came from the environment

    def __post_init__(self) -> None:
        if len(self.secret) < SHORTEST or not re.fullmatch(r"[!-~]+", self.secret):
            raise ServiceError(
                f"The token in {self.file or VARIABLE} must be at least {SHORTEST} ASCII characters, "
                "without spaces. Replace it, or remove it to have one made."
            )

    def admits(self, authorization: str) -> bool:
        scheme, _, shown = authorization.partition(" ")
        right = secrets.compare_digest(shown.strip().encode(), self.secret.encode())
        return right and scheme.lower() == "bearer"


def find_token(store: Address, file: Path | None = None) -> Token:
    """That in `file`, else EQLOOP_TOKEN, else that in the store's own file. A missing file is made."""
    given = os.environ.pop(VARIABLE, None)  # Removed, so that no child process inherits it.
    if given and file is None:
        return Token(given.strip())
    # Not beside the store, where it would be committed, synced or shared with the data.
    name = hashlib.sha256(str(store).encode()).hexdigest()[:12]
    file = file or user_data_path("eqloop", appauthor=False) / "tokens" / name
    try:
        if not file.exists():
            _make(file)
        if os.name == "posix" and file.stat().st_mode & 0o077:
            raise ServiceError(f"Other users have access to the token in {file}. Run chmod 600 on it.")
        return Token(file.read_text(errors="replace").strip(), file)
    except OSError as error:
        raise ServiceError(
            f"Cannot use the token file {file}: {error.strerror}. Give --token-file, or set {VARIABLE}."
        ) from None


def _make(file: Path) -> None:
    """The file appears whole and private, and of two services that start at once the first wins."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
        print(secrets.token_urlsafe(32), file=draft, flush=True)
        os.link(draft.name, file)
