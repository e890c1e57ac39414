"""Kills and races, on SQLite and Postgres: python -m benchmarks.bad_days [--kills 200] [--careless]

Each victim is forked from this process, which has done the same work before, so a kill lands in the work and
not in imports. Half are killed by the clock, and half as they reach a chosen statement or commit of a write.
"""

import argparse
import mmap
import os
import signal
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context
from unittest.mock import patch

import numpy as np
import pandas as pd
from sqlalchemy import Engine, NullPool, create_engine, event, inspect, select

from benchmarks.databases import empty_stores
from loop import Campaign
from store.address import Address
from store.database import Database
from store.schema import VERSION_TABLE, metadata
from store.sqlite import BUSY_SECONDS

SPEC = {
    "name": "enzyme",
    "target": {"name": "y", "noise": "constant"},
    "variables": {"x": {"range": [0, 20]}},
    "hypotheses": [{"name": "saturating", "equation": "V*x/(K + x)", "start": {"V": 10, "K": 10}}],
    "search": {"enabled": False},
    "proposal": {"batch": 6},
    "tracking": {"enabled": False},
}
PHASES = ("before a write", "inside a write", "after a write", "acknowledged")
BEFORE, INSIDE, AFTER, ACKNOWLEDGED = range(4)
NEVER_CHANGED = ("specs", "imports", "measurements", "iterations", "models", "assessments", "runs")

Tables = dict[str, list]
forking = get_context("fork")


def measure(points: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return points.assign(y=10 * points["x"] / (12 + points["x"]) + rng.normal(0, 0.02, len(points)))


def readings(count: int, rng: np.random.Generator) -> pd.DataFrame:
    return measure(pd.DataFrame({"x": rng.uniform(0.5, 5, count)}), rng)


def dump(db: str) -> Tables:
    """Every table, read without the store's own code. Empty if there is no schema at all."""
    engine = create_engine(Address.parse(db).url, poolclass=NullPool)
    with engine.connect() as connection:
        if engine.name == "postgresql":
            connection.execution_options(isolation_level="REPEATABLE READ")
        else:
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok", "a damaged file"
        if not (present := set(inspect(connection).get_table_names())):
            return {}
        assert present == {VERSION_TABLE, *metadata.tables}, "half a schema"
        return {
            name.removeprefix("eqloop_"): connection.execute(select(table).order_by(*table.primary_key)).all()
            for name, table in metadata.tables.items()
        }


def check_whole(tables: Tables) -> None:
    """For a store of one campaign, with no retractions."""
    (campaign,), rows, requests = tables["campaigns"], tables["measurements"], tables["requests"]
    assert campaign.n_measurements == len(rows), "a wrong count of measurements"
    assert campaign.revision == len(tables["specs"]) + len(tables["imports"]), "a wrong revision"
    assert Counter(r.import_id for r in rows) == {i.id: i.n_measurements for i in tables["imports"]}, (
        "half an import"
    )
    assert {m.iteration_id for m in tables["models"]} == {i.id for i in tables["iterations"]}, "no models"
    assert Counter(r.request_id for r in tables["runs"]) == {r.id: r.n_runs for r in requests}, "no runs"
    matched = Counter(row.request_id for row in rows)
    assert all(r.n_matched == matched[r.id] for r in requests), "a request behind its rows"
    assert sum(r.status == "open" for r in requests) <= 1, "two open requests"


@contextmanager
def watching(on_phase: Callable[[int], None], on_step: Callable[[], None], careless: bool) -> Iterator[None]:
    """Reports each write's phases and steps. A careless write commits before each statement."""
    transaction, writing = Database.transaction, False

    @contextmanager
    def watched(database: Database, *, write: bool = False) -> Iterator:
        nonlocal writing
        with transaction(database, write=write) as connection:
            if writing := write:
                on_phase(INSIDE)
            yield connection
            if write:
                on_step()
        if write:
            writing = False
            on_phase(AFTER)
            on_step()

    def before_statement(connection, *_) -> None:
        if writing:
            if careless:
                connection.connection.driver_connection.commit()
            on_step()

    event.listen(Engine, "before_cursor_execute", before_statement)
    try:
        with patch.object(Database, "transaction", watched):
            yield
    finally:
        event.remove(Engine, "before_cursor_execute", before_statement)


@dataclass
class Killer:
    rng: np.random.Generator
    careless: bool = False
    by_clock: float = 0.5  # the share of kills
    lengths: dict[str, tuple[float, int]] = field(default_factory=dict)  # of an unharmed run: seconds, steps
    landed: Counter = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    def run(self, name: str, work: Callable[[], object]) -> bool:
        """Whether the work was acknowledged. The first run of a name is only measured."""
        seconds, steps = self.lengths.get(name, (None, 0))
        by_clock = self.rng.random() < self.by_clock
        fatal_step = self.rng.integers(1, steps + 1) if steps and not by_clock else None
        shared = memoryview(mmap.mmap(-1, 8)).cast("i")  # the phase, and the steps taken

        def step() -> None:
            shared[1] += 1
            if shared[1] == fatal_step:
                os.kill(os.getpid(), signal.SIGKILL)

        def victim() -> None:
            with watching(partial(shared.__setitem__, 0), step, self.careless):
                work()
            shared[0] = ACKNOWLEDGED
            if seconds and by_clock:
                signal.pause()
            elif seconds:
                os.kill(os.getpid(), signal.SIGKILL)

        process, start = forking.Process(target=victim), time.perf_counter()
        process.start()
        if seconds and by_clock:
            time.sleep(self.rng.uniform(0, 1.1 * seconds))
            process.kill()
        process.join()
        assert process.exitcode == (-signal.SIGKILL if seconds else 0), "it failed before it was killed"
        if seconds:
            self.landed[name, PHASES[shared[0]]] += 1
        else:
            self.lengths[name] = time.perf_counter() - start, shared[1]
        return shared[0] == ACKNOWLEDGED

    def strike(self, db: str, name: str, work: Callable[[], object], table: str, gain: int) -> None:
        """The work adds `gain` rows to the table. Killed, it must have added all of them or none."""
        before = dump(db)
        acknowledged = self.run(name, work)
        after = dump(db)
        check_whole(after)
        assert all(after[t][: len(before[t])] == before[t] for t in NEVER_CHANGED), "earlier rows were lost"
        gained = len(after[table]) - len(before[table])
        assert gained == gain or not acknowledged, f"acknowledged {table} were lost"
        assert gained in (0, gain), f"some {table} were stored, and others not"
        work()
        check_whole(again := dump(db))
        expected = gained + gain if name == "iterate" else gain  # Each iterate is a new one.
        assert len(again[table]) - len(before[table]) == expected, f"the retry lost or doubled {table}"

    def play(self, db: str) -> Iterator[None]:
        """A campaign in which every command is killed once. Yields after each."""
        acknowledged = self.run("migration", lambda: Database(db, create=True))
        assert dump(db) or not acknowledged, "an acknowledged schema was lost"
        campaign = Campaign.create(SPEC, db)
        campaign.ingest(readings(12, self.rng))
        yield
        self.strike(db, "propose", campaign.propose, "requests", 1)
        yield
        request = campaign.propose().request
        sheet = measure(request.points, self.rng).assign(run=[run.label for run in request.runs])
        files = sheet, readings(300, self.rng)
        self.strike(db, "ingest", lambda: campaign.ingest(*files), "measurements", sum(map(len, files)))
        yield
        self.strike(db, "iterate", campaign.iterate, "iterations", 1)
        yield


def kill(new_store: Callable[[], str], count: int, killer: Killer) -> Killer:
    Database(new_store(), create=True)
    for _ in range(2):  # Once to warm this process, and once to measure.
        killer.lengths.clear()
        list(killer.play(new_store()))
    while killer.landed.total() < count:
        try:
            for _ in killer.play(new_store()):
                if killer.landed.total() >= count:
                    break
        except Exception:
            killer.faults.append(traceback.format_exc().strip().splitlines()[-1])
            if len(killer.faults) >= count:
                break
    return killer


def together(works: list[Callable[[], object]]) -> None:
    """Each in a process of its own, all from the same moment."""
    barrier = forking.Barrier(len(works))
    processes = [forking.Process(target=lambda work=work: (barrier.wait(), work())) for work in works]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert not any(process.exitcode for process in processes), "a process failed: see its traceback"


def check_rows(db: str, files: list[pd.DataFrame]) -> None:
    stored = Campaign.open(db).measurements()["y"].to_numpy()
    assert np.array_equal(np.sort(stored), np.sort(pd.concat(files)["y"])), "rows were lost or doubled"


def race(db: str, rng: np.random.Generator, rounds: int, racers: int = 8) -> None:
    """All create the store, then ingest a file that they share and files of their own, and propose."""
    common, own = readings(12, rng), [[readings(3, rng) for _ in range(rounds)] for _ in range(racers)]

    def work(files: list[pd.DataFrame]) -> None:
        campaign = Campaign.create(SPEC, db)
        for rows in files:
            campaign.ingest(common, rows)
            campaign.propose()
            assert campaign.status().open_requests <= 1

    together([partial(work, files) for files in own])
    check_whole(dump(db))
    check_rows(db, [common, *(rows for files in own for rows in files)])
    campaign = Campaign.open(db)
    assert (campaign.propose().request.id,) == campaign.status().open_request_ids


def crowd(db: str, rng: np.random.Generator, n_rows: int, racers: int = 8) -> None:
    """All read, propose and ingest while one long ingest holds the lock."""
    first, long, own = readings(12, rng), readings(n_rows, rng), [readings(1, rng) for _ in range(racers)]
    campaign, locked, have_read = Campaign.create(SPEC, db), forking.Event(), forking.Barrier(racers + 1)
    campaign.ingest(first)
    campaign.propose()

    def pause(_connection, _cursor, statement: str, *_) -> None:
        if statement.startswith("INSERT") and not locked.is_set():
            locked.set()
            have_read.wait(60)  # A reader that waited for the lock would never come.
            time.sleep(1.5 * BUSY_SECONDS)

    def hold() -> None:
        event.listen(Engine, "before_cursor_execute", pause)
        campaign.ingest(long)

    def work(rows: pd.DataFrame) -> None:
        assert locked.wait(600)
        assert (campaign.status().measurements, campaign.propose().request.id) == (len(first), 1)
        have_read.wait(60)
        campaign.ingest(rows)

    together([hold, *(partial(work, rows) for rows in own)])
    check_rows(db, [first, long, *own])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["sqlite", "postgres"], action="append")
    parser.add_argument("--kills", type=int, default=200, help="on each backend")
    parser.add_argument("--races", type=int, default=3, help="of eight processes, each on a new store")
    parser.add_argument("--long-ingest", type=int, default=1_000_000, metavar="ROWS", help="0 for none")
    parser.add_argument("--careless", action="store_true", help="commit every statement: faults must show")
    parser.add_argument("--seed", type=int, default=0)
    options, failed = parser.parse_args(), False
    for backend in options.backend or ["sqlite", "postgres"]:
        rng = np.random.default_rng(options.seed)
        with empty_stores(backend) as new_store:
            killer = kill(new_store, options.kills, Killer(rng, options.careless))
            print(f"{backend}: {killer.landed.total()} kills, {len(killer.faults)} faults")
            table = {phase: {name: killer.landed[name, phase] for name in killer.lengths} for phase in PHASES}
            print(pd.DataFrame(table).to_string())
            for fault, times in Counter(killer.faults).most_common():
                print(f"  {times} x {fault}")
            failed |= bool(killer.faults)
            for _ in range(options.races):
                race(new_store(), rng, rounds=2)
                print("8 processes at once: every row once, one open request, no error", flush=True)
            if options.long_ingest:
                crowd(new_store(), rng, options.long_ingest)
                print(f"8 processes beside an ingest of {options.long_ingest:,} rows: the same", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
