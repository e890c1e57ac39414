"""Having MLflow shown what the store holds, after a commit. MLflow's troubles are never a command's."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loop.campaign.access import Access, log, spec_of
from loop.campaign.stamps import stamps_of
from loop.tracking.history import History, Note, TrackingError, locate
from loop.tracking.locks import locked
from loop.tracking.sender import Job, Reply, Sender
from store.campaigns import Transaction
from store.iterations import latest_iteration
from store.schema import iterations

IMPORTS = ("loop.tracking.mirror", "loop.campaign.records", "loop.tracking.content")
DATABASE_IMPORTS = ("mlflow.store.tracking.sqlalchemy_store",)
MEANWHILE = "Sending goes on in the background."
LATER = "The store has everything, and MLflow will be sent it later."

_sender = Sender("loop.campaign.sending")


@contextmanager
def mirroring(access: Access, *, searching: bool = False) -> Iterator[None]:
    """Mirrors what the block stores, and waits for that if it is an iteration.

    If the block is `searching`, or the last iteration is out of date, MLflow is loaded meanwhile.
    """
    with access.read() as transaction:
        campaign, history = transaction.campaign, _history(access, transaction)
        enabled = spec_of(transaction).tracking.enabled
        before, last = transaction.last_id(iterations), latest_iteration(transaction)
    stale = last is None or last.revision != campaign.revision
    if enabled and campaign.n_measurements and (searching or stale):
        _sender.warm_up(history, IMPORTS + DATABASE_IMPORTS * history.in_database)
    yield
    if enabled:
        mirror(access, since=before)


def mirror(access: Access, *, since: int | None = None) -> None:
    """Has what is new or was missed sent. It waits only if there is an iteration after number `since`."""
    with access.read() as transaction:
        if not spec_of(transaction).tracking.enabled:
            return
        history, stamps = _history(access, transaction), stamps_of(transaction)
    if not stamps or history.holds(stamps):
        return
    if since is not None and len(stamps) > since:
        reply = _run(access, history, awaited=True)
    else:
        reply = Reply(finished=False) if _is_queued(history) else _run(access, history, awaited=False)
    if (kept := history.read(Note.PROBLEM)) and not reply.finished:
        log.warning("Earlier, %s %s", kept, LATER)
    with suppress(OSError):
        history.note(Note.PROBLEM).unlink()
    if reply.problem:
        log.warning("%s %s", reply.problem, LATER if reply.finished else MEANWHILE)


def verified_history(access: Access) -> History:
    """The history, with every run checked and what is lacking sent, or on its way."""
    with access.read() as transaction:
        history = _history(access, transaction)
    reply = _run(access, history, awaited=True, verify=True)
    if reply.problem and (reply.finished or history.read(Note.EXPERIMENT) is None):
        raise TrackingError(reply.problem)
    if reply.problem:
        log.warning("%s %s", reply.problem, MEANWHILE)
    return history


def _history(access: Access, transaction: Transaction) -> History:
    return locate(spec_of(transaction), transaction.campaign.uuid, access.database.address.path)


def _run(access: Access, history: History, *, awaited: bool, verify: bool = False) -> Reply:
    address = access.database.address
    db = str(address.path or address.url.render_as_string(hide_password=False))
    return _sender.run(Job(history, db, access.name, awaited, verify))


def _is_queued(history: History) -> bool:
    with suppress(sqlite3.Error), locked(history.note(Note.QUEUE), 0) as free:
        return not free
    return False
