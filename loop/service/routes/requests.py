"""Routes on requests: propose, list and end."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from loop.campaign.access import Access
from loop.campaign.campaign import Campaign
from loop.campaign.proposal import current_proposal
from loop.campaign.results import Proposal, Request
from loop.campaign.retries import once
from loop.campaign.sheets import sheet_bytes
from loop.service import jobs
from loop.service.bodies import Posted, Reading, described
from loop.service.calls import Id, Key, Options, Served, Strict, Text, as_file, as_json
from loop.service.errors import ServiceError

router = APIRouter(tags=["requests"])

_OR_SHEET: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}


class Showing(Options):
    format: Literal["json", "csv"] = Field("json", description="csv: the runs that remain, to fill in.")


class Proposing(Showing, Reading):
    another: bool = Field(False, description="Make a further request beside the open ones. Needs a key.")


class Listing(Options):
    last: Id | None = Field(None, description="Only the newest N.")


class Ending(Strict):
    why: Text | None = None


@router.post(
    "/propose",
    response_model=Proposal,
    responses=_OR_SHEET | {204: {"description": "A sheet was asked for, but no request is due."}},
    openapi_extra=described("pool", required=False),
)
def propose(service: Served, options: Annotated[Proposing, Query()], body: Posted, key: Key) -> Response:
    """Give the open request or make one, on up-to-date models. A table in the body is a pool to pick from."""
    tables, options = body.unpack(options, "pool")
    access, pool = service.access(options.campaign), tables.optional("pool")
    if pool is None and any(options.reading.values()):
        raise ServiceError("where, sheet, table and decimal say how to read a pool. Send one in the body.")
    key.require_for(another=options.another)
    receipt = key.receipt("propose", options, contents=tables.contents)
    # What needs no planning does not queue behind another campaign's search.
    reply = once(access, receipt, partial(current_proposal, another=options.another, has_pool=bool(pool)))
    if reply.content is None:
        reply = service.worker.run(jobs.propose, access, receipt, options.another, pool, options.reading)
    service.mirroring.ask(access.name)
    if options.format == "json":
        return as_json(reply)
    return (
        Response(status_code=204) if reply.content["done"] else _sheet(access, reply.content["request"]["id"])
    )


@router.get("/requests", response_model=list[Request])
def requests(service: Served, options: Annotated[Listing, Query()]) -> Response:
    """The requests with their verdicts."""
    return as_json(service.campaign(options.campaign).requests(last=options.last))


@router.get("/requests/{number}", response_model=Request, responses=_OR_SHEET)
def show(service: Served, number: int, options: Annotated[Showing, Query()]) -> Response:
    """One request, or its run sheet."""
    access = service.access(options.campaign)
    return _sheet(access, number) if options.format == "csv" else as_json(Campaign(access).request(number))


def _sheet(access: Access, number: int) -> Response:
    sheet = sheet_bytes(access, Campaign(access).request(number))
    return as_file(sheet, "text/csv", f"runs-R{number}.csv")


def _add_ending(name: str, description: str) -> None:
    @router.post(f"/requests/{{number}}/{name}", response_model=Request, name=name, description=description)
    def end(
        service: Served,
        number: int,
        options: Annotated[Options, Query()],
        key: Key,
        asked: Ending | None = None,
    ) -> Response:
        why = asked.why if asked else None
        access, receipt = service.access(options.campaign), key.receipt(name, number, why)
        return as_json(once(access, receipt, lambda holding: getattr(Campaign(holding), name)(number, why)))


_add_ending("cancel", "Withdraw the request. Rows that come late still get a verdict.")
_add_ending("close", "Count the request as fulfilled with the rows that it has.")
_add_ending("infeasible", "End a request that cannot be run, and avoid its region from now on.")
