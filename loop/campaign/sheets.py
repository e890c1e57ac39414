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
        if not _may_overwrite(transaction, spec, Path(path)):
            raise CampaignError(
                f"{path} holds something that has not been ingested, so it was not overwritten. "
                f"Ingest it first, or write the sheet of request {request.id} under another name."
            )
    labels = [run.label for run in request.remaining]
    if _has_content(Path(path)) and (
        edited := edited_runs(Path(path), spec, run_sheet(spec, labels, request.points))
    ):
        raise CampaignError(
            f"{path} has your edits to {listed('run', edited)}, still to be measured, so it was not "
            "overwritten. Go on with that sheet, or write a new one under another name."
        )
    write_run_sheet(path, spec, labels, request.points)


def sheet_bytes(access: Access, request: Request) -> bytes:
    with access.read() as transaction:
        spec = spec_of(transaction)
    return run_sheet(spec, [run.label for run in request.remaining], request.points)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _may_overwrite(transaction: Transaction, spec: Spec, path: Path) -> bool:
    """A filled sheet may be the only copy of its results, whichever request it was for."""
    if not _has_content(path):
        return True
    try:
        rows = read_rows(path, spec)
    except TableError:
        return False
    return not unclaimed(transaction, spec, rows, None).any()
