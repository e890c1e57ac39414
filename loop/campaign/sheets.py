"""A request's run sheet."""

from __future__ import annotations

import os
from pathlib import Path

from loop.campaign.access import Access, spec_of
from loop.campaign.pool import unclaimed
from loop.campaign.results import Request
from loop.errors import CampaignError, TableError
from loop.spec import Spec
from loop.tables.rows import read_rows
from loop.tables.sheets import run_sheet, write_run_sheet
from store.campaigns import Transaction


def write_sheet(access: Access, request: Request, path: str | os.PathLike[str]) -> None:
    with access.read() as transaction:
        spec = spec_of(transaction)
        if not _may_overwrite(transaction, spec, Path(path)):
            raise CampaignError(
                f"{path} holds something that has not been ingested, so it was not overwritten. "
                f"Ingest it first, or write the sheet of request {request.id} under another name."
            )
    write_run_sheet(path, spec, [run.label for run in request.remaining], request.points)


def sheet_bytes(access: Access, request: Request) -> bytes:
    with access.read() as transaction:
        spec = spec_of(transaction)
    return run_sheet(spec, [run.label for run in request.remaining], request.points)


def _may_overwrite(transaction: Transaction, spec: Spec, path: Path) -> bool:
    """A filled sheet may be the only copy of its results, whichever request it was for."""
    if not path.is_file() or not path.stat().st_size:
        return True
    try:
        rows = read_rows(path, spec)
    except TableError:
        return False
    return not unclaimed(transaction, spec, rows, None).any()
