from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from store import measurements as stored
from store.campaigns import add_spec, choose_campaign, open_campaign, spec_content
from store.database import Database
from store.errors import StoreError
from store.iterations import add_iteration, latest_iteration, models_of
from store.migrate import stored_version
from store.schema import VERSION, VERSION_TABLE, metadata


def start(db, name="a"):
    database = Database(db, create=True)
    with open_campaign(database, name, write=True, create=True) as transaction:
        add_spec(transaction, {"name": name})
    return database


def add(transaction, settings, variables=("x", "z"), extras=None, **columns):
    batch = stored.Batch(
        np.array(settings), pd.DataFrame({"line": 2, "target": [1.0] * len(settings), **columns})
    )
    return stored.add_import(transaction, "file", variables, batch, pd.DataFrame(extras or {}))


def test_the_migrations_build_the_declared_schema(db):
    with Database(db, create=True).transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        assert stored_version(connection) == VERSION


def test_a_missing_store_is_not_created(db):
    for _ in range(2):
        with pytest.raises(StoreError, match="no eqloop store"):
            Database(db)
    assert not Path(db).exists()


def test_a_store_from_a_newer_version_is_refused(db):
    with Database(db, create=True).transaction(write=True) as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer eqloop"):
        Database(db)


def test_writers_take_turns(db):
    database = start(db)

    def write(number):
        with open_campaign(database, "a", write=True) as transaction:
            add(transaction, [[number, 0.0]] * 3)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(16)))
    with open_campaign(database, "a") as transaction:
        rows = stored.load(transaction, ["x"], [])
        assert (transaction.campaign.revision, transaction.campaign.n_measurements) == (17, 48)
    assert rows.columns["id"].tolist() == list(range(1, 49))
    assert sorted(rows.settings[:, 0]) == sorted(list(range(16)) * 3)


def test_a_reader_keeps_its_snapshot_and_a_failed_write_leaves_nothing(db):
    database = start(db)
    with open_campaign(database, "a") as reader:
        with open_campaign(database, "a", write=True) as writer:
            add(writer, [[1.0, 2.0]])
        assert len(stored.load(reader, ["x"], [])) == 0
    with pytest.raises(StoreError), open_campaign(database, "a", write=True) as writer:
        add(writer, [[1.0, 2.0]] * 2, target=[1.0, np.nan])
    with open_campaign(database, "a") as reader:
        assert (len(stored.list_imports(reader)), reader.campaign.revision) == (1, 2)


def test_numbers_and_text_come_back_exactly(db, monkeypatch):
    monkeypatch.setattr(stored, "WRITTEN_ROWS", 7)
    monkeypatch.setattr(stored, "READ_ROWS", 4)
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(30, 3)) * 10.0 ** rng.integers(-300, 300, (30, 3))
    texts = ["'; DROP TABLE x; --", "a\tb\\N\n", "%s é", '"],["', None] * 6
    with open_campaign(start(db), "a", write=True) as transaction:
        first = add(transaction, numbers[:, :2], extras={"note": texts}, target=numbers[:, 2], id_label=texts)
        add(transaction, [[5.0, 6.0]], variables=("z", "x"))
        rows = stored.load(transaction, ["x", "z"], ["target", "id_label", "extras"])
    assert rows.settings.tolist() == [*numbers[:, :2].tolist(), [6.0, 5.0]]
    assert rows.columns["target"].tolist()[:30] == numbers[:, 2].tolist()
    assert rows.columns["id_label"].tolist()[:30] == texts
    assert stored.extras_of(first, rows.take(np.arange(30)))["note"].tolist() == texts


def test_an_earlier_revision_can_be_read_again(db):
    with open_campaign(start(db), "a", write=True) as transaction:
        add(transaction, [[1.0, 0.0], [2.0, 0.0]])
        transaction.raise_counters(revision=1)
        stored.retract(transaction, [1], "spilled")
        add(transaction, [[3.0, 0.0]])
        seen = [
            stored.load(transaction, ["x"], [], stored.standing(r)).settings[:, 0].tolist() for r in (2, 3, 4)
        ]
        assert transaction.campaign.n_measurements == 2
    assert seen == [[1, 2], [2], [2, 3]]


def test_the_current_iteration_is_on_the_highest_revision(db):
    common = {"spec_id": 1, "seed": 0, "version": "0", "n_measurements": 0, "summary": {}}
    with open_campaign(start(db), "a", write=True) as transaction:
        add_iteration(transaction, [({"rss": np.inf, "size": np.int64(2)}, {})], revision=5, **common)
        add_iteration(transaction, [({}, {})], revision=4, **common)
        assert latest_iteration(transaction).id == 1
        assert [model.summary for model in models_of(transaction, 1)] == [{"rss": None, "size": 2}]


def test_campaigns_share_a_store_and_nothing_else(db):
    assert choose_campaign(start(db, "a"), None) == "a"
    database = start(db, "b")
    with open_campaign(database, "a", write=True) as transaction:
        add(transaction, [[1.0, 2.0]])
    with open_campaign(database, "b") as transaction:
        assert (len(stored.load(transaction, ["x"], [])), spec_content(transaction)) == (0, {"name": "b"})
    with pytest.raises(StoreError, match=r"several campaigns.*a, b"):
        choose_campaign(database, None)
