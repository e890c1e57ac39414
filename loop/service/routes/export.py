"""The route that takes equations, tables or a report away."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from loop.campaign.results import Export
from loop.export.formats import FORMATS, choose_format
from loop.service import jobs
from loop.service.calls import Id, Options, Served, Text, as_file, as_json

router = APIRouter(tags=["export"])


class Exporting(Options):
    format: Text | None = Field(None, description=f"One of {', '.join(FORMATS)}, or csv. Default: latex.")
    table: Text | None = Field(None, description="Which table a CSV holds. Default: measurements.")
    model: Id | None = Field(None, description="Another model than the leader.")
    system: Text | None = Field(None, description="Fill in the parameters of one system.")
    composed: bool = Field(False, description="One equation for all systems, in their known properties.")
    download: bool = Field(False, description="Answer with the file itself, not with JSON.")


@router.get("/export", response_model=Export)
def export(service: Served, options: Annotated[Exporting, Query()]) -> Response:
    """An equation, a table or the report."""
    access, choices = service.access(options.campaign), options.model_dump(exclude={"campaign", "download"})
    name = choose_format(options.format, options.table, None)
    # Drawing the report takes seconds, and Matplotlib's settings are not safe across threads.
    exported = (
        service.worker.run(jobs.export, access, choices) if name == "html" else jobs.export(access, choices)
    )
    if options.download:
        return as_file(exported["content"], FORMATS[name].media_type, name + FORMATS[name].suffix)
    return as_json(exported)
