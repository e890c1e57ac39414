"""Bringing requests up to date with the measurements that answer them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from loop.campaign.data import Data, load_data
from loop.campaign.requests import find_request
from loop.campaign.results import Request
from loop.spec import Spec
from store.campaigns import Record, Transaction
from store.requests import RequestStatus, change_request
from store.schema import measurements, requests

if TYPE_CHECKING:
    from loop.fitting.model import Model


def review(transaction: Transaction, spec: Spec, request_ids: Iterable[float]) -> tuple[Request, ...]:
    """Counts each request's standing rows, and works out its status and verdict afresh."""
    numbers = sorted({int(number) for number in request_ids})
    for number in numbers:
        request = transaction.get(requests, number)
        rows = answering_rows(transaction, spec, request)
        status = _status(request, len(rows.ids), is_latest=number == transaction.last_id(requests))
        change_request(
            transaction, number, status=status, n_matched=len(rows.ids), verdict=_verdict(request, rows)
        )
    return tuple(find_request(transaction, number) for number in numbers)


def answering_rows(
    transaction: Transaction, spec: Spec, request: Record, revision: int | None = None
) -> Data:
    """In the request's own variables, unless an edit has removed one, and with its models' systems."""
    names = request.variables if set(request.variables) <= set(spec.names) else spec.names
    if request.system_name is None and spec.systems:  # It is from before the campaign had systems.
        spec = spec.model_copy(update={"systems": None})
    labels = request.frozen_models[0].get("labels", ()) if request.frozen_models else ()
    answering = measurements.c.request_id == request.id
    return load_data(transaction, spec, answering, revision=revision, names=names, labels=labels)


def models_to_judge(request: Record, rows: Data) -> list[Model]:
    """The frozen models, or none where there is nothing to judge them on."""
    comparable = tuple(request.variables) == rows.measurements.variables
    if not (request.frozen_models and len(rows.ids) and comparable):
        return []
    from loop.systems.model import model_from_json

    return [model_from_json(content) for content in request.frozen_models]


def _status(request: Record, n_rows: int, *, is_latest: bool) -> RequestStatus:
    if request.status == RequestStatus.OPEN and n_rows >= request.n_runs:
        return RequestStatus.FULFILLED
    # A retracted run is asked for again, unless the user closed the request or the campaign has moved on.
    closed = request.status_reason is not None
    if request.status == RequestStatus.FULFILLED and n_rows < request.n_runs and is_latest and not closed:
        return RequestStatus.OPEN
    return RequestStatus(request.status)


def _verdict(request: Record, rows: Data) -> dict[str, Any] | None:
    frozen = models_to_judge(request, rows)
    if not frozen:
        return None
    from loop.design.verdicts import judge

    verdict = judge(frozen, rows.measurements)
    return verdict.to_json() | {"suspect_measurements": [int(rows.ids[row]) for row in verdict.typos]}
