"""Showing requests, and ending them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from loop.campaign.access import Access
from loop.campaign.results import Request, Run
from loop.design.states import Purpose
from loop.errors import CampaignError
from store.campaigns import Record, Transaction
from store.requests import (
    RequestStatus,
    answered_runs,
    change_request,
    list_requests,
    runs_by_request,
    runs_of,
)
from store.schema import requests

if TYPE_CHECKING:
    from loop.spec import Spec


def run_label(request_id: int, number: int) -> str:
    return f"R{request_id}-{number:02}"


def parse_run_label(label: str) -> tuple[int, int]:
    request_id, number = map(int, re.findall(r"\d+", label))
    return request_id, number


def asks_as(request: Record, spec: Spec) -> bool:
    """Whether the request is in the spec's variables, in any order, and names systems as the spec does."""
    return set(request.variables) == set(spec.names) and request.system_name == spec.system_name


def _settings(request: Record, run: Record) -> dict[str, Any]:
    """Where a property's value tells the system, it stands for the label."""
    return {request.system_name: run.system_label} | run.settings if request.system_name else run.settings


def _describe(request: Record, planned: Sequence[Record], answered: set[tuple[int, int]]) -> Request:
    runs = tuple(
        Run(
            run_label(request.id, run.number),
            _settings(request, run),
            (request.id, run.number) in answered,
            run.pool_row,
        )
        for run in planned
    )
    return Request(
        id=request.id,
        status=RequestStatus(request.status),
        status_reason=request.status_reason,
        purpose=Purpose(request.purpose),
        explanation=tuple(request.explanation),
        iteration=request.iteration_id,
        region={name: (low, high) for name, (low, high) in request.region.items()},
        systems=tuple(dict.fromkeys(run.system_label for run in planned if run.system_label)),
        new_system=request.new_system,
        distance=request.distance,
        runs=runs,
        predictions=request.predictions,
        matched=request.n_matched,
        verdict=request.verdict,
    )


def find_request(transaction: Transaction, request_id: int) -> Request:
    request = transaction.get(requests, request_id)
    return _describe(
        request, runs_of(transaction, request_id), answered_runs(transaction, request_id, request_id)
    )


def all_requests(access: Access, last: int | None = None) -> tuple[Request, ...]:
    """Oldest first. With `last`, only so many of the newest."""
    with access.read() as transaction:
        newest = transaction.last_id(requests)
        after = 0 if last is None else min(max(newest - last, 0), newest)
        runs = runs_by_request(transaction, after + 1, newest)
        answered = answered_runs(transaction, after + 1, newest)
        made = list_requests(transaction, after=after)
    return tuple(_describe(request, runs[request.id], answered) for request in made)


def end_request(access: Access, request_id: int, status: RequestStatus, why: str | None) -> Request:
    """Ends an open request. Cancelling an infeasible one lets its region be asked for again."""
    with access.write() as transaction:
        request = transaction.get(requests, request_id)
        takes_back = (request.status, status) == (RequestStatus.INFEASIBLE, RequestStatus.CANCELLED)
        if request.status != RequestStatus.OPEN and not takes_back:
            raise CampaignError(
                f"Request {request_id} is {request.status}, not open. `eqloop requests` shows which are."
            )
        change_request(transaction, request_id, status=status, status_reason=why)
        return find_request(transaction, request_id)
