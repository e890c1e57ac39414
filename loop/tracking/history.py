"""Where a campaign's MLflow history is kept."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from platformdirs import user_data_path

from loop.errors import EqloopError

if TYPE_CHECKING:
    from loop.spec import Spec

PASSWORD = re.compile(r"://[^/:]*:(.+)@|[?&](?:password|pwd)=([^&]+)", re.IGNORECASE)


class TrackingError(EqloopError):
    """MLflow cannot be reached, or refused what it was sent."""


@dataclass(frozen=True)
class History:
    uri: str = field(repr=False)  # it may hold a password
    experiment: str
    folder: Path  # holds the writers' lock, and the database and artifacts that no server keeps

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

    def redact(self, text: str) -> str:
        """The text without the password of this history's address."""
        for match in PASSWORD.finditer(self.uri):
            password = match[1] or match[2]
            text = text.replace(password, "***").replace(unquote(password), "***")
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
    # The suffix keeps namesakes apart. MLflow fixes an experiment's artifact path for good, so a
    # folder that was moved or copied needs a new experiment, which the mirror then fills.
    suffix = digest(campaign_uuid if uri else f"{campaign_uuid} {folder}")[:6]
    return History(uri or default_uri(folder), f"{spec.name} ({suffix})", folder)


def database_file(folder: Path) -> Path:
    return folder / "mlflow.db"


def default_uri(folder: Path) -> str:
    # SQLAlchemy unquotes the path, and ends it at a question mark.
    path = database_file(folder).as_posix().replace("%", "%25").replace("?", "%3F")
    return f"sqlite:///{path}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
