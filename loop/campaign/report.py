"""Gathering what a campaign's report shows."""

from __future__ import annotations

from typing import Any

from loop.campaign.access import Access, spec_of
from loop.campaign.models import list_models
from loop.campaign.records import build_record
from loop.campaign.requests import all_requests
from loop.campaign.results import to_json
from loop.campaign.status import status
from loop.campaign.systems import report_systems
from loop.design.states import Purpose
from loop.export.report import MAX_REQUESTS, Findings, write_report
from store.requests import RequestStatus
from store.schema import measurements


def report(access: Access) -> str:
    standing = status(access)
    with access.read() as transaction:
        spec = spec_of(transaction)
        retracted = transaction.last_id(measurements) - transaction.campaign.n_measurements
    requests = all_requests(access, MAX_REQUESTS)
    fitted: dict[str, Any] = {}
    if leader := standing.leader:
        # The region of a request to confirm is all the ranges, and would only tint the plot.
        telling = [r for r in requests if r.status == RequestStatus.OPEN and r.purpose != Purpose.CONFIRM]
        waiting = (request.id for request in telling if request.iteration == leader.iteration)
        fitted["record"] = build_record(access, leader.iteration, next(waiting, None))
        fitted["models"] = to_json(list_models(access, leader.iteration))
        if leader.hidden_properties is not None:
            fitted["systems"] = to_json(report_systems(access, leader.iteration))
    return write_report(Findings(spec, to_json(standing), to_json(requests), retracted, **fitted))
