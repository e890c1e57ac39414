"""Storing files of measurements."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from loop.campaign.access import Access, spec_of
from loop.campaign.data import batch_of, with_systems
from loop.campaign.matching import check_systems, match
from loop.campaign.occasions import by_occasion, time_columns
from loop.campaign.properties import check_properties, completed, unheard, with_corrections
from loop.campaign.results import FileReport, Ingestion, Request
from loop.campaign.verdicts import review
from loop.campaign.wording import LISTED, listed
from loop.errors import CampaignError
from loop.spec import Spec
from loop.tables.rows import Rows, read_rows
from store.campaigns import Transaction
from store.duplicates import NEEDED, Comparison, Mask, around, bearing_on, compare, content, spans
from store.measurements import Batch, add_import, list_imports, load, retract
from store.schema import imports

PREVIEW_ROWS = 5


@dataclass(frozen=True)
class Overlap:
    """The user's word on rows that the store may already hold."""

    all_new: bool = False
    skip_known: bool = False
    replaces: int | None = None


def ingest(
    access: Access, sources: Sequence[Any], reading: Mapping[str, Any], overlap: Overlap, dry_run: bool
) -> Ingestion:
    """All the files are stored, or none."""
    if overlap.all_new and (overlap.skip_known or overlap.replaces is not None):
        raise CampaignError("--all-new contradicts --skip-known and --replaces. Give one of them.")
    if overlap.replaces is not None and len(sources) != 1:
        raise CampaignError("--replaces takes one file. Ingest the others separately.")
    with access.read() as transaction:
        spec, spec_id = spec_of(transaction), transaction.campaign.spec_id
    tables = [read_rows(source, spec, **reading) for source in sources]
    with access.write() as transaction:
        if transaction.campaign.spec_id != spec_id:
            raise CampaignError("The spec was edited while the files were being read. Ingest them again.")
        files, before = [], transaction.campaign
        trial = transaction.connection.begin_nested() if dry_run else None
        answered: dict[int, Request] = {}
        for rows in tables:
            report, request_ids = _store(transaction, spec, rows, overlap)
            files.append(report)
            answered |= {request.id: request for request in review(transaction, spec, request_ids)}
        if trial:
            trial.rollback()
            transaction.campaign = before
    counted = ("added", "duplicates", "skipped", "matched", "retracted")
    totals = {name: sum(getattr(report, name) for report in files) for name in counted}
    unmatched = totals["added"] - totals["matched"]
    return Ingestion(
        **totals, unmatched=unmatched, dry_run=dry_run, files=tuple(files), requests=tuple(answered.values())
    )


def _store(
    transaction: Transaction, spec: Spec, rows: Rows, overlap: Overlap
) -> tuple[FileReport, set[float]]:
    """The report on one file, and the requests that gained or lost a row by it."""
    batch = batch_of(rows, spec)
    stored, comparison, on_times = _compared(transaction, spec, rows, batch, overlap)
    known = _known(batch, stored, comparison, overlap)
    if known is None:
        refusal = _refusal(transaction, rows.source, batch, stored, comparison)
        raise CampaignError(" ".join([refusal, *on_times]))
    dropped = stored.take(comparison.dropped)
    new, remarks = _new_rows(transaction, spec, rows, batch, stored, comparison, known)
    new, notes = match(transaction, spec, new, dropped)
    notes += check_systems(transaction, rows.source, new) if spec.systems else []
    twins = stored.columns.iloc[comparison.twins[known & (comparison.twins >= 0)]]
    if withdrawn := twins["id"][twins["retracted_revision"].notna()].tolist():
        notes.append(f"Still retracted: {listed('measurement', withdrawn)}.")

    if len(dropped):
        notes.append(f"Retracted: {listed('measurement', dropped.columns['id'].tolist())}.")
    source = None
    if len(new) or len(dropped):
        extras, repeated = rows.extras[~known], spans(twins["id"].to_numpy())
        source = add_import(
            transaction, rows.source, spec.recorded, new, extras, repeated=repeated, replaces=overlap.replaces
        )
        retract(transaction, dropped.columns["id"].tolist(), f"replaced by import {source.id}")
    report = FileReport(
        source=rows.source,
        import_id=source.id if source else None,
        added=len(new),
        first_measurement=source.first_measurement if source and len(new) else None,
        duplicates=int(known.sum()),
        duplicate_lines=tuple(batch.columns["line"][known][:LISTED].tolist()),
        skipped=rows.skipped,
        filtered=rows.filtered,
        matched=int(new.columns["request_id"].count()),
        retracted=len(dropped),
        notes=(*rows.notes, *on_times, *remarks, *notes),
        preview=with_systems(rows.values, rows.systems, spec)[~known].head(PREVIEW_ROWS).to_dict("records"),
    )
    return report, {
        number for part in (new, dropped) for number in part.columns["request_id"].dropna().unique()
    }


def _compared(
    transaction: Transaction, spec: Spec, rows: Rows, batch: Batch, overlap: Overlap
) -> tuple[Batch, Comparison, list[str]]:
    """The stored rows that bear on the file, how the two compare, and what to tell the user."""
    sources, count = list_imports(transaction), len(spec.names)
    bearing = bearing_on(batch, *["system_label"] * bool(spec.properties))
    if overlap.replaces is not None:
        bearing |= around(transaction.get(imports, overlap.replaces))
    times = [] if overlap.replaces is not None or overlap.all_new else time_columns(rows.extras)
    stored = load(transaction, spec.recorded, [*NEEDED, "run_number", *["extras"] * bool(times)], bearing)
    # Properties belong to the system, so a row is the same row whether it repeats them or not.
    new, old = batch.narrowed(count), stored.narrowed(count)
    comparison = compare(new, old, sources, overlap.replaces)
    if overlap.replaces is not None:
        return stored, with_corrections(comparison, batch, stored, spec), []
    if times:
        return stored, *by_occasion(comparison, new, rows.extras[times], old, sources)
    return stored, comparison, []


def _new_rows(
    transaction: Transaction,
    spec: Spec,
    rows: Rows,
    batch: Batch,
    stored: Batch,
    comparison: Comparison,
    known: Mask,
) -> tuple[Batch, list[str]]:
    """The rows to store, once their properties agree with those that stand; and what to tell the user."""
    if not (spec.properties and len(batch)):
        return batch.take(~known), []
    stands = stored.columns["retracted_revision"].isna().to_numpy(copy=True)
    stands[comparison.dropped] = False
    standing, repeats = stored.take(stands), known & np.append(stands, False)[comparison.twins]
    check_properties(rows.source, batch.take(~known | repeats), standing, spec)
    new, notes = completed(transaction, rows, batch.take(~known), standing, spec)
    return new, notes + unheard(batch.take(repeats), [standing, new], spec)


def _known(batch: Batch, stored: Batch, comparison: Comparison, overlap: Overlap) -> Mask | None:
    """The rows not to store, or None where only the user can tell."""
    known = comparison.twins >= 0
    if overlap.all_new:  # A labelled row that stands with the very same values is still that row.
        known &= batch.columns[["id_label", "run_label"]].notna().any(axis="columns").to_numpy()
        known[known] = stored.columns["retracted_revision"].isna().to_numpy()[comparison.twins[known]]
    elif overlap.skip_known:
        known[comparison.changed] = True
    elif len(comparison.changed) or len(comparison.overlapping):
        return None
    return known


def _refusal(
    transaction: Transaction, source: str, batch: Batch, stored: Batch, comparison: Comparison
) -> str:
    changed = len(comparison.changed) > 0
    rows = batch.columns.iloc[comparison.changed if changed else comparison.overlapping]
    earlier = stored.columns.iloc[
        comparison.rewritten if changed else comparison.twins[comparison.overlapping]
    ]
    lines, held = listed("line", rows["line"].tolist()), listed("measurement", earlier["id"].tolist())
    origin = listed("import", np.unique(earlier["import_id"]).tolist())
    # Of a growing file, the version to correct is the newest.
    ids = np.unique(earlier["id"])
    newest = next(one.id for one in reversed(list_imports(transaction)) if len(content(one, ids)[0]))
    if changed:
        labels = listed("label", rows["id_label"].fillna(rows["run_label"]).tolist())
        cause = f"{source}, {lines}: {origin} has other values for {labels} ({held})"
        alone = f" To correct just {held}, run `eqloop measurements retract` first, then ingest again."
    else:
        cause = f"{source} partly overlaps {origin}: the values on {lines} are those of {held}"
        alone = ""
    return (
        f"{cause}. Nothing was stored. Say which is meant: --replaces {newest} (this file takes the place of "
        "that import, and rows that it lacks are retracted), --skip-known (keep what is stored, and add the "
        f"rest) or --all-new (these are new readings).{alone}"
    )
