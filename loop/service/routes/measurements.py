"""Routes on measurements: ingest, list and retract."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from loop.campaign.access import Access
from loop.campaign.campaign import Campaign
from loop.campaign.results import Ingestion, Retraction
from loop.campaign.retries import once
from loop.service.bodies import Posted, Reading, described
from loop.service.calls import Id, Key, Options, Served, Strict, Text, as_json

router = APIRouter(tags=["measurements"])


class Ingesting(Reading):
    dry_run: bool = Field(False, description="Show what would be stored, and store nothing.")
    all_new: bool = Field(False, description="Rows that equal stored ones are new readings. Needs a key.")
    skip_known: bool = Field(False, description="Leave out the rows that are stored, and add the rest.")
    replaces: Id | None = Field(None, description="The table corrects that import: retract what changed.")
    source: Text | None = Field(None, description="What to call the table in the store and in messages.")


class Listing(Options):
    id: list[Id] = Field([], description="Only this one. May be repeated.")
    last: Id | None = Field(None, description="Only the newest N.")
    retracted: bool = Field(False, description="Include the retracted ones.")


class Retracting(Strict):
    ids: list[Id]
    why: Text


class Measurement(BaseModel, extra="allow"):
    """Also the variables and the target by their names, and the import, line, request and run."""

    id: int


@router.post("/ingest", response_model=Ingestion, openapi_extra=described("rows"))
@router.post(
    "/measurements", response_model=Ingestion, openapi_extra=described("rows"), name="add_measurements"
)
def ingest(service: Served, options: Annotated[Ingesting, Query()], body: Posted, key: Key) -> Response:
    """Store measurements, all or none, and match them to requests."""
    tables, options = body.unpack(options, "rows")
    sources = [replace(upload, label=options.source or upload.label) for upload in tables.all("rows")]

    def store(access: Access) -> Ingestion:
        return Campaign(access).ingest(*sources, **options.model_dump(exclude={"campaign", "source"}))

    if options.dry_run:
        return as_json(store(service.access(options.campaign)))
    key.require_for(all_new=options.all_new)
    receipt = key.receipt("ingest", options, contents=tables.contents)
    return as_json(once(service.access(options.campaign), receipt, store))


@router.get("/measurements", response_model=list[Measurement])
def measurements(service: Served, options: Annotated[Listing, Query()]) -> Response:
    """The measurements that stand."""
    campaign = service.campaign(options.campaign)
    return as_json(campaign.measurements(ids=options.id, retracted=options.retracted, last=options.last))


@router.post("/measurements/retract", response_model=Retraction)
def retract(service: Served, options: Annotated[Options, Query()], asked: Retracting, key: Key) -> Response:
    """Withdraw measurements. They stay in the store, but no longer count."""
    access, receipt = service.access(options.campaign), key.receipt("retract", asked)
    return as_json(once(access, receipt, lambda holding: Campaign(holding).retract(asked.ids, asked.why)))
