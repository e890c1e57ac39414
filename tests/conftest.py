import os
from pathlib import Path
from uuid import uuid4

import pytest

from benchmarks import databases


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and outside checks beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the public data in ../shared")
    return folder


@pytest.fixture(autouse=True)
def _away_from_the_users_stores(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data-home"))
    monkeypatch.delenv("EQLOOP_DB", raising=False)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="session")
def postgres():
    """A throwaway server."""
    if not databases.programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Postgres: initdb was not found")
    with databases.running() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    """The address of an empty store, on each database in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "eqloop.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def new_store(request, db, tmp_path):
    """Gives another empty store of `db`'s kind on each call."""
    if "://" in db:
        return request.getfixturevalue("postgres").new_database
    return lambda: str(tmp_path / f"{uuid4().hex}.db")
