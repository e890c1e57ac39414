"""Requests and their runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

from sqlalchemy import insert

from store.campaigns import Record, Transaction
from store.schema import measurements, requests, runs


class RequestStatus(StrEnum):
    OPEN = "open"
    FULFILLED = "fulfilled"
    CANCELLED = "cancelled"
    INFEASIBLE = "infeasible"
    SUPERSEDED = "superseded"


def add_request(transaction: Transaction, planned: Sequence[Mapping[str, Any]], **values: Any) -> int:
    """`planned` holds the columns of each run."""
    number = transaction.add(requests, status=RequestStatus.OPEN, n_runs=len(planned), n_matched=0, **values)
    owner = {"campaign_id": transaction.campaign.id, "request_id": number}
    numbered = [{**owner, "number": position, **run} for position, run in enumerate(planned, 1)]
    transaction.connection.execute(insert(runs), numbered)
    transaction.raise_counters(request_revision=1)
    return number


def change_request(transaction: Transaction, request_id: int, **values: Any) -> None:
    transaction.change(requests, request_id, **values)
    transaction.raise_counters(request_revision=1)


def list_requests(transaction: Transaction, status: RequestStatus | None = None) -> list[Record]:
    """Oldest first, without the bulky frozen models."""
    query = transaction.select(requests, *(column for column in requests.c if column.name != "frozen_models"))
    found = transaction.all(query.where(requests.c.status == status) if status else query)
    return sorted(found, key=lambda request: request.id)


def runs_of(transaction: Transaction, request_id: int) -> Sequence[Record]:
    query = transaction.select(runs).where(runs.c.request_id == request_id)
    return transaction.all(query.order_by(runs.c.number))


def remaining_runs(transaction: Transaction, request_id: int) -> list[Record]:
    """The runs that no standing measurement answers."""
    query = transaction.select(measurements, measurements.c.run_number).where(
        measurements.c.request_id == request_id, measurements.c.retracted_revision.is_(None)
    )
    done = {row.run_number for row in transaction.all(query.distinct())}
    return [run for run in runs_of(transaction, request_id) if run.number not in done]
