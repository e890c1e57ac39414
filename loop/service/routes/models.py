"""Routes on models: iterate, list and predict."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from loop.campaign.results import Iteration, ModelSummary, SystemsReport
from loop.errors import CampaignError
from loop.service import jobs
from loop.service.bodies import Posted, Reading, described
from loop.service.calls import Id, Key, Options, Served, as_json

router = APIRouter(tags=["models"])


class Iterating(Options):
    again: bool = Field(False, description="Search even if nothing has changed. Needs a key.")


class Listing(Options):
    iteration: Id | None = Field(None, description="Those of an earlier iteration.")


class Predicting(Reading):
    model: Id | None = Field(None, description="Another model than the leader, as /models numbers them.")


class Prediction(BaseModel, extra="allow"):
    """Also the row's variables, by their names. Intervals are 95%."""

    value: float | None
    low: float | None
    high: float | None
    prediction_low: float | None
    prediction_high: float | None
    rivals_low: float | None
    rivals_high: float | None
    extrapolated: bool


@router.post("/iterate", response_model=Iteration)
def iterate(service: Served, options: Annotated[Iterating, Query()], key: Key) -> Response:
    """Give the iteration on all that is stored, searching first if there is none."""
    key.require_for(again=options.again)
    access = service.access(options.campaign)
    reply = service.worker.run(jobs.iterate, access, key.receipt("iterate", options), options.again)
    if reply.content is None:
        raise CampaignError("There are too few measurements to fit. POST /propose gives the first runs.")
    service.mirroring.ask(access.name)
    return as_json(reply)


@router.get("/models", response_model=list[ModelSummary])
def models(service: Served, options: Annotated[Listing, Query()]) -> Response:
    """The leader, its rivals and the rest of the front."""
    return as_json(service.campaign(options.campaign).models(options.iteration))


@router.get("/systems", response_model=SystemsReport)
def systems(service: Served, options: Annotated[Listing, Query()]) -> Response:
    """Each system's parameters, what they share, and their laws."""
    return as_json(service.campaign(options.campaign).systems(options.iteration))


@router.post("/predict", response_model=list[Prediction], openapi_extra=described("rows", "given"))
def predict(service: Served, options: Annotated[Predicting, Query()], body: Posted) -> Response:
    """Predict the target at these rows. `given` holds the first measurements of new systems."""
    tables, options = body.unpack(options, "rows", "given")
    rows, given = tables.one("rows"), tables.optional("given")
    return as_json(
        service.campaign(options.campaign).predict(rows, model=options.model, given=given, **options.reading)
    )
