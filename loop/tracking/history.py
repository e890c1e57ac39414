"""Where a campaign's MLflow history is kept."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from platformdirs import user_data_path

from loop.errors import EqloopError

if TYPE_CHECKING:
    from loop.spec import Spec

# In an address: a password, a token in place of the user, or either in the query.
SECRET = re.compile(
    r"://[^/:]*:(.+)@|^https?://([^/:]+)@|[?&]\w*(?:password|pwd|token|secret|key)=([^&]+)", re.IGNORECASE
)
SECRET_VARIABLES = ("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD", "DATABRICKS_TOKEN", "PGPASSWORD")
MAX_CAUSE = 200  # characters


class TrackingError(EqloopError):
    """MLflow cannot be reached, or refused what it was sent."""


class Note(StrEnum):
    """The small files that a campaign keeps in its history's folder."""

    LOCK = "lock"  # held while a process sends
    QUEUE = "queue"  # held while one waits for that lock: a second need not
    LOADING = "loading"  # held while one loads MLflow ahead of its job
    SENT = "sent"  # marks what was last sent in full
    PROBLEM = "problem"  # one that no command has shown yet
    EXPERIMENT = "experiment"  # its id


@dataclass(frozen=True)
class History:
    uri: str = field(repr=False)  # it may hold a password
    campaign: str
    suffix: str  # keeps namesakes apart
    folder: Path  # holds the notes, and the database and artifacts that no server keeps

    @property
    def experiment(self) -> str:
        return f"{self.campaign} ({self.suffix})"

    @property
    def shown(self) -> str:
        return self.redact(self.uri)

    @property
    def on_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def in_database(self) -> bool:
        return self.uri.startswith(("sqlite", "postgresql", "mysql", "mssql"))

    @property
    def is_default(self) -> bool:
        return self.uri == default_uri(self.folder)

    @property
    def artifacts(self) -> Path:
        return self.folder / "artifacts"

    def note(self, kind: Note) -> Path:
        return self.folder / f"{self.suffix}.{kind}"

    def read(self, kind: Note) -> str | None:
        try:
            return self.note(kind).read_text("utf-8")
        except OSError:
            return None

    def mark(self, stamps: Mapping[str, str]) -> str:
        return digest(f"{self.shown} {stamps}")

    def holds(self, stamps: Mapping[str, str]) -> bool:
        """Whether all that was sent and, as far as can be told without asking MLflow, is still there."""
        lost = self.is_default and not (database_file(self.folder).exists() and self.artifacts.exists())
        return not lost and self.read(Note.SENT) == self.mark(stamps)

    def failure(self, cause: str) -> str:
        line = self.redact(cause).splitlines()[0][:MAX_CAUSE].rstrip(".")
        cure = f" If that lasts, delete {self.folder}: it is rebuilt." if self.is_default else ""
        return f"MLflow at {self.shown} failed: {line}.{cure}"

    def redact(self, text: str) -> str:
        """The text without any password or token that reaches MLflow."""
        secrets = [match[match.lastindex or 0] for match in SECRET.finditer(self.uri)]
        secrets += filter(None, map(os.environ.get, SECRET_VARIABLES))
        for secret in secrets:
            text = text.replace(secret, "***").replace(unquote(secret), "***")
        return text


def locate(spec: Spec, campaign_uuid: str, store_file: Path | None) -> History:
    """The spec's address, else MLFLOW_TRACKING_URI, else a database beside the store.

    A store on a server has no file to be beside, so its history goes in the user's data folder.
    """
    if store_file is None:
        folder = user_data_path("eqloop", appauthor=False) / "mlflow" / digest(campaign_uuid)
    else:
        folder = store_file.resolve().with_name(f"{store_file.stem}-mlflow")
    uri = spec.tracking.uri or os.environ.get("MLFLOW_TRACKING_URI")
    return History(uri or default_uri(folder), spec.name, digest(campaign_uuid)[:6], folder)


def database_file(folder: Path) -> Path:
    return folder / "mlflow.db"


def default_uri(folder: Path) -> str:
    # SQLAlchemy unquotes the path, and ends it at a question mark.
    path = database_file(folder).as_posix().replace("%", "%25").replace("?", "%3F")
    return f"sqlite:///{path}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
