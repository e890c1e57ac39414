import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pandas as pd

from loop import Campaign
from loop.errors import FitError


class Searches:
    """Stands in for the worker, and notes the times at which an iteration was asked of it."""

    def __init__(self, lab, error=None):
        self.lab, self.error, self.times, self.now = lab, error, [], 0.0
        lab.service.background._worker = self

    def run(self, _job, _access):
        self.times.append(self.now)
        if self.error:
            raise self.error

    def poll(self, seconds):
        for self.now in seconds:
            self.lab.service.background.step(lambda: self.now)


def test_rows_from_another_process_are_iterated_on_once(lab):
    assert lab.get("/background")["state"] == "idle"
    Campaign.open(lab.db).ingest(pd.DataFrame(lab.rows()))
    assert lab.get("/background")["state"] == "waiting"
    for second in range(4):
        lab.service.background.step(lambda second=second: second)
    status = lab.get("/status")
    assert (status["iterations"], status["stale"], status["open_requests"]) == (1, False, 0)
    assert lab.get("/background")["state"] == "idle"


def test_a_burst_is_one_iteration_and_a_stream_does_not_put_it_off_for_ever(small_lab):
    searches, rows = Searches(small_lab), small_lab.rows(16)
    for second, row in enumerate(rows[:3]):
        small_lab.ok("/ingest", [row])
        searches.poll([second])
    searches.poll(range(3, 20))
    assert searches.times == [3]
    for second, row in enumerate(rows[3:], 20):
        small_lab.ok("/ingest", [row])
        searches.poll([second])
    assert searches.times == [3, 30]


def test_a_failing_iteration_is_reported_and_retried_ever_more_rarely(small_lab):
    searches = Searches(small_lab, FitError("Nothing fits."))
    small_lab.ok("/ingest", small_lab.rows())
    searches.poll(range(100))
    assert searches.times == [1, 11, 31, 71]
    assert small_lab.get("/background") == {"state": "failed", "error": "Nothing fits."}
    assert "Nothing fits." in json.loads(small_lab.client.get("/status").headers["Eqloop-Notes"])[0]
    small_lab.ok("/ingest", [{"x": 9, "y": 19}])
    searches.poll([100, 101])
    assert searches.times[-1] == 101


def test_during_an_iteration_reads_and_ingests_go_on_and_a_proposal_waits_for_it(lab, worker, monkeypatch):
    exchange, begun, may_end = worker._exchange, Event(), Event()

    def held_up(message):
        begun.set()
        assert may_end.wait(60)
        return exchange(message)

    monkeypatch.setattr(worker, "_exchange", held_up)
    lab.ok("/ingest", lab.rows())
    lab.service.background.step(lambda: 0)
    with ThreadPoolExecutor(2) as threads:
        iterating = threads.submit(lab.service.background.step, lambda: 1)
        assert begun.wait(60)
        proposing = threads.submit(lab.ok, "/propose")
        assert lab.get("/background")["state"] == "iterating"
        assert lab.ok("/ingest", [{"x": 9, "y": 19}])["added"] == 1
        assert (lab.get("/status")["iterations"], proposing.done()) == (0, False)
        may_end.set()
    iterating.result()
    assert proposing.result()["iteration"]["iteration"] == lab.get("/status")["iterations"] == 1
