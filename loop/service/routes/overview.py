"""Routes on the campaign as a whole."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from loop.campaign.access import Access, as_campaign_error, log
from loop.campaign.results import Setup, Status
from loop.campaign.retries import once
from loop.service.background import Activity
from loop.service.bodies import Posted, Reading, described
from loop.service.calls import Key, Options, Served, Text, as_json
from loop.service.errors import ServiceError
from loop.service.specs import apply_spec, read_spec, without_addresses
from loop.spec import Spec
from loop.spec.draft import Draft, draft_spec
from store.campaigns import campaign_names

router = APIRouter(tags=["campaign"])

_SPEC_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {
                "schema": {"$ref": "#/components/schemas/Spec"},
                "example": {"name": "decay", "target": {"name": "y"}, "variables": {"x": {"range": [0, 10]}}},
            },
            "application/toml": {"schema": {"type": "string"}},
        },
    }
}


class Drafting(Reading):
    campaign: Text | None = Field(None, description="The name that the spec gives it.")
    target: Text = Field("", description="The header of the column to find an equation for. Required.")


@router.get("/status", response_model=Status)
def status(service: Served, options: Annotated[Options, Query()]) -> Response:
    """Where the campaign stands."""
    campaign = service.campaign(options.campaign)
    now = campaign.status()
    if now.stale and (error := service.background.activity(campaign.name).error):
        log.warning("The last iteration failed. %s", error)
    return as_json(now)


@router.post("/init", response_model=Setup, openapi_extra=_SPEC_BODY)
@router.put("/spec", response_model=Setup, openapi_extra=_SPEC_BODY, name="edit_spec")
def init(service: Served, options: Annotated[Options, Query()], body: Posted, key: Key) -> Response:
    """Create the campaign that the spec names, or apply edits to it."""
    spec = read_spec(body.raw if body.form is None else body.unpack(options, "spec")[0].one("spec").content)
    if options.campaign not in (None, spec.name):
        raise ServiceError(f"The spec names the campaign '{spec.name}'. Change that, or leave out ?campaign.")
    service.check_served(spec.name)
    access, receipt = Access(service.database, spec.name), key.receipt("init", spec.to_json())
    return as_json(once(access, receipt, lambda holding: apply_spec(holding, spec)))


@router.post("/draft", response_model=Draft, openapi_extra=described("rows"))
def draft(options: Annotated[Drafting, Query()], body: Posted) -> Response:
    """Draft a spec from a table of measurements, as `init --from` does. Nothing is stored."""
    tables, options = body.unpack(options, "rows")
    if not options.target:
        raise ServiceError("Add ?target= with the header of the column to find an equation for.")
    return as_json(draft_spec(tables.one("rows"), options.target, options.campaign, **options.reading))


@router.get("/spec", response_model=Spec)
def spec(service: Served, options: Annotated[Options, Query()]) -> Response:
    """The spec, without tracking.uri and search.scheduler."""
    return as_json(without_addresses(service.campaign(options.campaign).spec))


@router.get("/background", response_model=Activity)
def background(service: Served, options: Annotated[Options, Query()]) -> Response:
    """Whether an iteration is waiting, running or has failed."""
    return as_json(service.background.activity(service.access(options.campaign).name))


@router.get("/campaigns", response_model=list[str])
def campaigns(service: Served) -> Response:
    """The names of the campaigns that are served."""
    with as_campaign_error():
        return as_json([name for name in campaign_names(service.database) if service.only in (None, name)])
