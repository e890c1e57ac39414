"""A request's run sheet."""

from __future__ import annotations

import os
from pathlib import Path

from loop.campaign.access import Access, spec_of
from loop.campaign.pool import unclaimed
from loop.campaign.results import Request
from loop.campaign.wording import listed
from loop.errors import CampaignError, TableError
from loop.spec import Spec
from loop.tables.rows import read_rows
from loop.tables.sheets import edited_runs, run_sheet, write_run_sheet
from store.campaigns import Transaction


def write_sheet(access: Access, request: Request, path: str | os.PathLike[str]) -> None:
    with access.read() as transaction:
        spec = spec_of(transaction)
        if os.path.isfile(path) and os.path.getsize(path):
            _check_nothing_is_lost(transaction, spec, request, Path(path))
    write_run_sheet(path, spec, _labels(request), request.points)


def sheet_bytes(access: Access, request: Request) -> bytes:
    with access.read() as transaction:
        spec = spec_of(transaction)
    return run_sheet(spec, _labels(request), request.points)


def _labels(request: Request) -> list[str]:
    return [run.label for run in request.remaining]


def _check_nothing_is_lost(transaction: Transaction, spec: Spec, request: Request, path: Path) -> None:
    if not _is_ingested(transaction, spec, path):
        raise CampaignError(
            f"{path} holds something that has not been ingested, so it was not overwritten. "
            f"Ingest it first, or write the sheet of request {request.id} under another name."
        )
    if edited := edited_runs(path, spec, run_sheet(spec, _labels(request), request.points)):
        raise CampaignError(
            f"{path} has your edits to {listed('run', edited)}, still to be measured, so it was not "
            "overwritten. Go on with that sheet, or write a new one under another name."
        )


def _is_ingested(transaction: Transaction, spec: Spec, path: Path) -> bool:
    """A filled sheet may be the only copy of its results, whichever request it was for."""
    try:
        rows = read_rows(path, spec)
    except TableError:
        return False
    return not unclaimed(transaction, spec, rows, None).any()
