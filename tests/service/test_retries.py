from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest

from loop import Campaign
from loop.campaign import retries
from loop.campaign.access import Access
from loop.service import jobs
from store import replies

ROW = [{"x": 1, "y": 3}]


def state(lab):
    return (
        lab.get("/status"),
        lab.get("/measurements", retracted=True),
        lab.get("/requests"),
        lab.get("/spec"),
    )


def test_each_post_changes_nothing_when_retried_without_a_key(lab):
    corrected = [*lab.rows()[1:], {"x": 0, "y": 1.01}]
    after = state(lab)
    for route, body, options, again in (
        ("/init", lab.spec(proposal={"batch": 5}), {}, 200),
        ("/ingest", lab.rows(), {}, 200),
        ("/ingest", corrected, {"replaces": 1}, 200),
        ("/ingest", [*lab.rows()[3:5], *ROW, *ROW], {"skip_known": True}, 200),
        ("/measurements/retract", {"ids": [5], "why": "typo"}, {}, 409),
        ("/iterate", None, {}, 200),
        ("/propose", None, {}, 200),
        ("/requests/1/cancel", None, {}, 409),
    ):
        lab.ok(route, body, **options)
        before, after = after, state(lab)
        assert lab.post(route, body, **options).status_code == again
        assert before != after == state(lab), route


def test_what_acts_anew_each_time_needs_a_key_and_then_acts_once_across_a_restart(lab, lab_on):
    lab.ok("/ingest", lab.rows())
    lab.ok("/propose")
    for route, body, option, count in (
        ("/propose", None, "another", "open_requests"),
        ("/iterate", None, "again", "iterations"),
        ("/ingest", lab.rows(1), "all_new", "measurements"),
    ):
        before = lab.get("/status")[count]
        assert lab.post(route, body, **{option: True}).status_code == 400
        first = lab.post(route, body, route, **{option: True})
        retry = lab_on(lab.db).post(route, body, route, **{option: True})
        assert (retry.json(), retry.headers["Idempotent-Replayed"]) == (first.json(), "true")
        assert "Idempotent-Replayed" not in first.headers
        assert lab.get("/status")[count] == before + 1


def test_an_equal_reading_is_reported_as_a_duplicate_unless_said_to_be_new(lab):
    assert [lab.ok("/ingest", ROW, key)["duplicates"] for key in "ab"] == [0, 1]
    assert [lab.ok("/ingest", ROW, key, all_new=True)["added"] for key in "cd"] == [1, 1]
    assert lab.get("/status")["measurements"] == 3


def test_a_key_serves_one_call_however_it_is_spelt(lab):
    def upload(content):  # Each form has a boundary of its own.
        return lab.client.post("/ingest", files={"file": content}, headers={"Idempotency-Key": "k"})

    assert upload(b"x,y\n1,oops\n").status_code == 422  # A refusal does not use the key up.
    assert upload(b"x,y\n1,3\n").json()["added"] == upload(b"x,y\n1,3\n").json()["added"] == 1
    for other in (upload(b"x,y\n1,4\n"), lab.post("/propose", key="k"), lab.post("/init", lab.spec(), "k")):
        assert (other.status_code, "another call" in other.text) == (422, True)
    assert (len(lab.get("/measurements")), lab.get("/requests")) == (1, [])


def test_a_late_retry_of_an_edit_does_not_undo_the_next(lab):
    first = lab.spec(name="new")
    assert lab.ok("/init", first, "k")["created"]
    lab.ok("/init", first | {"proposal": {"batch": 9}})
    assert lab.ok("/init", first, "k")["created"]
    assert lab.get("/spec", campaign="new")["proposal"]["batch"] == 9


def test_retries_at_the_same_moment_act_once(lab):
    all_past_the_first_look = Barrier(4)

    def act(access):
        all_past_the_first_look.wait(60)
        with access.write() as transaction:
            transaction.raise_counters(revision=1)
            return transaction.campaign.revision

    access, receipt = Access.existing(lab.db, None), retries.Receipt("k", "digest")
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda _: retries.once(access, receipt, act), range(4)))
    assert sorted((reply.content, reply.replayed) for reply in answers) == [(2, False), *[(2, True)] * 3]
    with access.read() as transaction:
        assert transaction.campaign.revision == 2


def test_a_change_is_not_stored_without_its_reply(lab, monkeypatch):
    def crash(*_):
        raise RuntimeError("the power failed")

    lab.ok("/ingest", lab.rows())
    lab.ok("/propose")
    access, before = Access.existing(lab.db, None), state(lab)
    monkeypatch.setattr(retries, "add_reply", crash)
    reply = lab.post("/ingest", ROW, "k", all_new=True)
    assert (reply.status_code, "power" in reply.text) == (500, False)
    with pytest.raises(RuntimeError):
        jobs.propose(access, retries.Receipt("k", "digest"), True, None, {})
    with pytest.raises(RuntimeError):
        jobs.iterate(access, retries.Receipt("k", "digest"), True)
    assert state(lab) == before


def test_old_replies_are_dropped(lab, monkeypatch):
    lab.ok("/ingest", ROW, "old", all_new=True)
    lab.ok("/ingest", ROW, "recent", all_new=True)
    assert "Idempotent-Replayed" in lab.post("/ingest", ROW, "old", all_new=True).headers
    monkeypatch.setattr(replies, "KEPT", timedelta(minutes=-1))
    lab.ok("/ingest", ROW, "new", all_new=True)
    with Access.existing(lab.db, None).read() as transaction:
        assert [bool(replies.find_reply(transaction, key)) for key in ("old", "new")] == [False, True]
    assert Campaign.open(lab.db).status().measurements == 3
