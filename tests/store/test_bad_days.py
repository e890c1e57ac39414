"""Small, seeded runs of benchmarks/bad_days.py."""

import numpy as np
import pytest

from benchmarks.bad_days import Killer, crowd, kill, race

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def test_a_killed_command_stores_all_or_nothing(new_store):
    killer = kill(new_store, 8, Killer(np.random.default_rng(0), by_clock=0))
    assert killer.faults == []
    assert sum(times for (_, phase), times in killer.landed.items() if phase == "inside a write") >= 4


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_the_check_finds_writes_that_are_not_atomic(new_store):
    killer = kill(new_store, 3, Killer(np.random.default_rng(0), careless=True, by_clock=0))
    assert "AssertionError: half a schema" in killer.faults


def test_eight_processes_create_ingest_and_propose_at_once(db):
    race(db, np.random.default_rng(0), rounds=1)


def test_readers_go_on_and_writers_wait_during_a_long_ingest(db):
    crowd(db, np.random.default_rng(0), 6000, racers=3)
