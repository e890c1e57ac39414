"""Showing requests, and ending them."""

from __future__ import annotations

import re
from typing import Any

from loop.campaign.access import Access
from loop.campaign.results import Request, Run
from loop.design.states import Purpose
from loop.errors import CampaignError
from loop.spec import Spec
from store.campaigns import Record, Transaction
from store.requests import RequestStatus, change_request, list_requests, remaining_runs, runs_of
from store.schema import requests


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


def describe_request(transaction: Transaction, request: Record) -> Request:
    remaining = {run.number for run in remaining_runs(transaction, request.id)}
    planned = runs_of(transaction, request.id)
    runs = tuple(
        Run(
            run_label(request.id, run.number),
            _settings(request, run),
            run.number not in remaining,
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
    return describe_request(transaction, transaction.get(requests, request_id))


def all_requests(access: Access) -> tuple[Request, ...]:
    with access.read() as transaction:
        return tuple(describe_request(transaction, request) for request in list_requests(transaction))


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
