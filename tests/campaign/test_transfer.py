import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from sqlalchemy import Column, Engine, Integer, Table, event, insert

from benchmarks.bad_days import dump
from loop import Campaign
from loop.campaign.access import Access
from loop.campaign.transfer import copy_campaign
from loop.errors import CampaignError
from store import copying
from store.schema import metadata, replies


@pytest.fixture
def elsewhere(db, postgres, tmp_path):
    """An empty store of the other kind."""
    return str(tmp_path / "other.db") if "://" in db else postgres.new_database()


def copy(source, destination):
    return copy_campaign(Access.existing(source, "enzyme"), destination)


def owned(db):
    """The campaign's rows in every table, without the key that it has in this store."""

    def plain(name, value):
        return value.replace(tzinfo=value.tzinfo or UTC) if name == "created_at" else value

    tables = dump(db)
    key = next(campaign.id for campaign in tables["campaigns"] if campaign.name == "enzyme")
    owners = {table: "id" if table == "campaigns" else "campaign_id" for table in tables}
    return {
        table: [
            {name: plain(name, value) for name, value in row._asdict().items() if name != owners[table]}
            for row in rows
            if getattr(row, owners[table]) == key
        ]
        for table, rows in tables.items()
    }


def test_a_campaign_moves_whole_and_back_and_goes_on(bench, elsewhere, new_store, monkeypatch):
    monkeypatch.setattr(copying, "MEASUREMENTS_AT_ONCE", 4)
    monkeypatch.setattr(copying, "OTHERS_AT_ONCE", 2)
    first = bench.first_rows().assign(note=["a\tb\\N\n", "'; --", "%s é", "", '"],["'] * 2)
    campaign = bench.create()
    campaign.ingest(first)
    campaign.retract([3], "spilled")
    campaign.ingest(bench.sheet(campaign.propose().request))
    bench.create(proposal={"batch": 5})
    sheet = bench.sheet(campaign.propose().request)
    campaign.ingest(sheet[:2])
    with Access.existing(bench.db, None).write() as transaction:
        reply = {"campaign_id": transaction.campaign.id, "key": "k", "digest": "d", "content": {"added": 2}}
        transaction.connection.execute(insert(replies).values(reply))
    neighbour = Campaign.create(bench.spec(name="neighbour"), elsewhere)
    neighbour.ingest(first[:4])
    original, back = owned(bench.db), new_store()
    assert all(original.values())

    assert (copy(bench.db, elsewhere).measurements, copy(elsewhere, back).requests) == (17, 2)
    assert owned(bench.db) == owned(elsewhere) == owned(back) == original
    assert abs(original["specs"][0]["created_at"] - datetime.now(UTC)) < timedelta(hours=1)

    moved = Campaign.open(elsewhere, "enzyme")
    assert (moved.status(), moved.requests()) == (campaign.status(), campaign.requests())
    pd.testing.assert_frame_equal(moved.measurements(retracted=True), campaign.measurements(retracted=True))
    result = moved.ingest(first, sheet)
    assert (result.added, result.duplicates, result.files[1].import_id) == (3, 12, 4)
    assert moved.propose().request.runs[0].label == "R3-01"
    assert Campaign.create(bench.spec(name="third"), elsewhere).setup.created
    assert len(neighbour.measurements()) == 4


def test_a_campaign_is_never_overwritten(bench, elsewhere):
    bench.started()
    Campaign.create(bench.spec(), elsewhere)
    for destination, message in ((elsewhere, "another campaign called"), (bench.db, "a copy of campaign")):
        before = dump(destination)
        with pytest.raises(CampaignError, match=message):
            copy(bench.db, destination)
        assert dump(destination) == before


def test_a_copy_that_fails_leaves_nothing_and_blames_the_right_store(bench, new_store):
    bench.started().propose()
    destination = new_store()

    def spoil(_connection, _cursor, statement, parameters, *_):
        return statement.replace("FROM eqloop_runs", "FROM eqloop_gone"), parameters

    event.listen(Engine, "before_cursor_execute", spoil, retval=True)
    try:
        with pytest.raises(CampaignError) as caught:
            copy(bench.db, destination)
    finally:
        event.remove(Engine, "before_cursor_execute", spoil)
    assert bench.db.partition("?")[0] in str(caught.value)
    assert not any(dump(destination).values())


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_table_that_belongs_to_no_campaign_stops_the_copy(bench, new_store):
    bench.create()
    stray = Table("eqloop_stray", metadata, Column("id", Integer))
    try:
        with pytest.raises(NotImplementedError, match="eqloop_stray"):
            copy(bench.db, new_store())
    finally:
        metadata.remove(stray)


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_shared_mlflow_gets_no_run_twice(bench, elsewhere, tmp_path):
    path = tmp_path / "lab-mlflow.db"

    def runs():
        with closing(sqlite3.connect(path)) as connection:
            return set(connection.execute("SELECT experiment_id, run_uuid FROM runs"))

    bench.started(tracking={"uri": f"sqlite:///{path}"}).iterate()
    before = runs()
    copy(bench.db, elsewhere)
    Campaign.open(elsewhere).iterate()
    assert before < runs()
    assert (len(runs() - before), len({experiment for experiment, _ in runs()})) == (1, 1)
