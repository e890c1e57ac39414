"""Servers that go away, disks that fill up, and stores that cannot be written to."""

import os
import socket
import sqlite3
import sys
import tempfile
import traceback
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import Engine, event

from benchmarks import databases
from benchmarks.bad_days import SPEC, check_whole, dump, readings
from loop import Campaign
from loop.errors import CampaignError
from store import sqlite
from store.campaigns import open_campaign
from store.database import Database
from store.errors import StoreError

NOBODY = 65534


def rows(count, seed=0):
    return readings(count, np.random.default_rng(seed))


def started(db):
    campaign = Campaign.create(SPEC, db)
    campaign.ingest(rows(12))
    return campaign


@contextmanager
def on(name, listener):
    event.listen(Engine, name, listener)
    try:
        yield
    finally:
        event.remove(Engine, name, listener)


@contextmanager
def refused(message):
    with pytest.raises((CampaignError, StoreError), match=message) as caught:
        yield
    assert "hunter2" not in "".join(traceback.format_exception(caught.value, limit=0))


@pytest.mark.usefixtures("postgres")
def test_postgres_restarts_between_calls_and_within_one():
    with databases.running() as server:
        db = server.new_database().replace("eqloop@", "eqloop:hunter2@")
        campaign = started(db)
        server.crash()
        with refused("Check that the server is running"):
            campaign.status()
        server.start()

        def restart(*arguments):
            if len(arguments) == 1 or arguments[2].startswith("INSERT"):
                server.crash()
                server.start()

        with on("before_cursor_execute", restart), refused("connection was lost. This step changed nothing"):
            campaign.ingest(rows(5, seed=1))
        with refused("whole or not at all"), open_campaign(Database(db), "enzyme", write=True):
            restart(None)
        assert campaign.status().measurements == 12
        assert campaign.ingest(rows(5, seed=1)).added == 5
        check_whole(dump(db))


def test_a_server_that_never_answers_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as mute, refused("timeout expired"):
        Database(f"postgresql://lab:hunter2@127.0.0.1:{mute.getsockname()[1]}/x?connect_timeout=2")


def test_a_read_only_postgres_can_be_read(postgres):
    db = postgres.new_database()
    started(db).propose()
    campaign = Campaign.open(f"{db}&options=-c%20default_transaction_read_only%3Don")
    assert (campaign.status().measurements, campaign.propose().request.id) == (12, 1)
    with refused("read-only for you"):
        campaign.ingest(rows(1, seed=1))


def test_a_wait_that_never_ends_is_explained(db, monkeypatch):
    campaign = started(db)
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.05)
    monkeypatch.setattr(sqlite, "LOCK_WAIT_SECONDS", 0.1)
    with open_campaign(Database(db), "enzyme", write=True), refused("it is busy. Another process"):
        campaign.retract([1], "spilled")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_write_that_finds_no_room_changes_nothing(tmp_path):
    import resource

    db, many = str(tmp_path / "lab.db"), rows(60_000, seed=1)
    campaign, limits = started(db), resource.getrlimit(resource.RLIMIT_FSIZE)
    before = dump(db)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with refused("disk has room"):
            campaign.ingest(many)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert dump(db) == before
    assert campaign.ingest(many[:10]).added == 10


@contextmanager
def unprivileged():
    """Root may write anywhere."""
    if os.getuid():
        yield
        return
    os.setresuid(NOBODY, NOBODY, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's users and modes")
@pytest.mark.parametrize(("folder_mode", "file_mode"), [(0o555, 0o666), (0o777, 0o444), (0o555, 0o444)])
def test_a_read_only_store_can_be_read_and_copied(folder_mode, file_mode):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lab #1?.db")
        started(path).propose()
        path.chmod(file_mode)
        path.parent.chmod(folder_mode)
        with unprivileged():
            campaign = Campaign.open(path)
            assert (len(campaign.measurements()), campaign.propose().request.id) == (12, 1)
            with refused("file or its folder cannot be written to"):
                campaign.ingest(pd.DataFrame({"x": [1], "y": [2]}))
        assert os.listdir(folder) == [path.name]


def test_a_reader_without_a_lock_notices_a_writer(tmp_path, monkeypatch):
    campaign = started(tmp_path / "lab.db")
    monkeypatch.setattr(sqlite, "must_be_read_frozen", lambda _: True)
    with refused("changed while it was being read"), open_campaign(Database(tmp_path / "lab.db"), "enzyme"):
        campaign.retract([1], "spilled")


def test_what_is_no_store_is_named_and_left_alone(tmp_path):
    table, other, cut = (tmp_path / name for name in ("results.csv", "other.db", "cut.db"))
    table.write_text("x,y\n" * 100)
    with closing(sqlite3.connect(other)) as connection:
        connection.execute("CREATE TABLE notes (text)")
    started(cut)
    os.truncate(cut, cut.stat().st_size // 2)
    before = [path.read_bytes() for path in (table, other, cut)]
    for path, create, message in (
        (table, True, "not an eqloop store"),
        (other, False, "no eqloop store"),
        (cut, True, "damaged"),
        (tmp_path, True, "that it is a file"),
    ):
        with refused(message):
            Database(path, create=create)
    assert [path.read_bytes() for path in (table, other, cut)] == before


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://lab:hunter2@127.0.0.1:{port}/x",
        "postgresql://lab@127.0.0.1:{port}/x?password=hunter2",
        "postgresql://lab:a@hunter2@127.0.0.1:{port}/x",
        "postgresql://lab:a@127.0.0.1:{port}/hunter2@127.0.0.1:{port}/x",
        "postgresql://lab:hunter2/x",
        "postgresql:/lab:hunter2@127.0.0.1:{port}/x",
        "host=127.0.0.1 port={port} password=hunter2",
        "mysql://lab:hunter2@127.0.0.1:{port}/x",
    ],
)
def test_errors_hold_no_password(url):
    with socket.socket() as reserved, refused("URL"):
        reserved.bind(("127.0.0.1", 0))
        Database(url.format(port=reserved.getsockname()[1]))
