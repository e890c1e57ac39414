"""Requests and their runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

from sqlalchemy import case, func, insert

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


def list_requests(
    transaction: Transaction, status: RequestStatus | None = None, *, after: int = 0
) -> list[Record]:
    """Oldest first, without the bulky frozen models."""
    query = transaction.select(requests, *(column for column in requests.c if column.name != "frozen_models"))
    query = query.where(requests.c.id > after) if after else query
    found = transaction.all(query.where(requests.c.status == status) if status else query)
    return sorted(found, key=lambda request: request.id)


def open_request_ids(transaction: Transaction) -> tuple[int, ...]:
    query = transaction.select(requests, requests.c.id).where(requests.c.status == RequestStatus.OPEN)
    return tuple(sorted(transaction.connection.scalars(query)))


def run_counts(transaction: Transaction) -> dict[int, int]:
    """Each request's number of runs."""
    query = transaction.select(requests, requests.c.id, requests.c.n_runs)
    return {request.id: request.n_runs for request in transaction.all(query)}


def runs_requested(transaction: Transaction) -> int:
    """What counts against the budget: of a request that was given up, only the rows that came."""
    in_full = requests.c.status.in_([RequestStatus.OPEN, RequestStatus.FULFILLED])
    paid = case((in_full, requests.c.n_runs), else_=requests.c.n_matched)
    return transaction.connection.scalar(transaction.select(requests, func.sum(paid))) or 0


def runs_of(transaction: Transaction, request_id: int) -> Sequence[Record]:
    return runs_by_request(transaction, request_id, request_id)[request_id]


def runs_by_request(transaction: Transaction, first: int, last: int) -> Mapping[int, Sequence[Record]]:
    query = transaction.select(runs).where(runs.c.request_id.between(first, last))
    grouped = defaultdict(list)
    for run in transaction.all(query.order_by(runs.c.request_id, runs.c.number)):
        grouped[run.request_id].append(run)
    return grouped


def answered_runs(transaction: Transaction, first: int, last: int) -> set[tuple[int, int]]:
    """The request and number of each run of these requests that a standing measurement answers."""
    query = transaction.select(measurements, measurements.c.request_id, measurements.c.run_number).where(
        measurements.c.request_id.between(first, last),
        measurements.c.run_number.is_not(None),
        measurements.c.retracted_revision.is_(None),
    )
    return {(request_id, number) for request_id, number in transaction.all(query)}


def remaining_runs(transaction: Transaction, request_id: int) -> list[Record]:
    done = answered_runs(transaction, request_id, request_id)
    return [run for run in runs_of(transaction, request_id) if (request_id, run.number) not in done]
