"""Keeping each system's properties the same in all of its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from loop.campaign.wording import listed
from loop.errors import CampaignError
from loop.spec import Spec
from loop.tables.grid import quote
from loop.tables.rows import Rows
from store.campaigns import Transaction
from store.duplicates import Comparison
from store.measurements import Batch
from store.requests import list_requests, runs_of

SAME = 1e-10  # relative; a spreadsheet that saves a file again keeps 15 digits


def properties_of(batch: Batch, spec: Spec) -> pd.DataFrame:
    """A row a measurement, indexed by its system."""
    systems = pd.Index(batch.columns["system_label"], dtype=object)
    return pd.DataFrame(batch.settings[:, len(spec.names) :], systems, list(spec.properties))


def first_clash(table: pd.DataFrame) -> tuple[int, int, str] | None:
    """The first row whose property differs from an earlier row's of its system, that row, and the reason."""
    expected = table.groupby(level=0).transform("first").to_numpy(dtype=float)
    values = table.to_numpy(dtype=float)
    clashes = np.argwhere(~np.isnan(values) & ~np.isclose(values, expected, rtol=SAME, atol=0))
    if not len(clashes):
        return None
    row, place = clashes[0].tolist()
    earlier = int(((table.index == table.index[row]) & ~np.isnan(values[:, place])).argmax())
    reason = (
        f"the property {table.columns[place]} of system {quote(table.index[row])} is "
        f"{values[row, place]:.12g}, but it is {expected[row, place]:.12g}"
    )
    return row, earlier, reason


def with_corrections(comparison: Comparison, batch: Batch, stored: Batch, spec: Spec) -> Comparison:
    """In a file that replaces an import, a row with other properties replaces its twin."""
    rows = np.flatnonzero(comparison.twins >= 0)
    twins, count = comparison.twins[rows], len(spec.names)
    new, old = batch.settings[rows, count:], stored.settings[twins, count:]
    differs = (~np.isnan(new) & ~np.isclose(new, old, rtol=SAME, atol=0)).any(axis=1)
    differs &= stored.columns["retracted_revision"].isna().to_numpy()[twins]
    left = comparison.twins.copy()
    left[rows[differs]] = -1
    return replace(comparison, twins=left, dropped=np.r_[comparison.dropped, twins[differs]])


def check_properties(source: str, batch: Batch, standing: Batch, spec: Spec) -> None:
    """Refuses a file in which a property differs within a system, or from what is stored."""
    clash = first_clash(pd.concat([properties_of(standing, spec), properties_of(batch, spec)]))
    if clash is None:
        return
    (row, earlier, reason), lines = clash, batch.columns["line"].to_numpy()
    fix = "Correct the file"
    if earlier < len(standing):
        number, origin = standing.columns[["id", "import_id"]].iloc[earlier]
        place = f"in measurement {number} of import {origin}"
        fix = f"Correct the file, or correct that import with --replaces {origin}"
    else:
        place = f"on line {lines[earlier - len(standing)]}"
    raise CampaignError(
        f"{source}, line {lines[row - len(standing)]}: {reason} {place}. Nothing was stored. {fix}. "
        "What changes within a system is a variable, not a property."
    )


def completed(
    transaction: Transaction, rows: Rows, batch: Batch, standing: Batch, spec: Spec
) -> tuple[Batch, list[str]]:
    """The new rows, where a system made to order has its planned properties unless told others; and notes."""
    table, settings, notes = properties_of(batch, spec), batch.settings.copy(), []
    known = pd.concat([properties_of(standing, spec), table]).groupby(level=0).first().reindex(table.index)
    runs = [runs_of(transaction, asked.id)[0] for asked in list_requests(transaction) if asked.new_system]
    for place, name in enumerate(spec.properties, len(spec.names)):
        unknown = known[name].isna().to_numpy()
        ordered = {run.system_label: run.settings.get(name) for run in runs}
        settings[unknown, place] = [ordered.get(label) for label in table.index[unknown]]
        lacking = unknown & np.isnan(settings[:, place])
        if len(planned := table.index[unknown & ~lacking].unique()):
            notes.append(f"{name} was taken to be as requested in {listed('system', list(planned))}.")
        if not lacking.any():
            continue
        systems = listed("system", list(table.index[lacking].unique()))
        if name not in rows.values:
            raise CampaignError(
                f"{rows.source} has no column {quote(spec.header(name))}, and that property is not known for "
                f"{systems}. Nothing was stored. Add the column, with empty cells where nobody knows it."
            )
        notes.append(f"{name} is not known for {systems}, which its laws will leave out.")
    return Batch(settings, batch.columns), notes


def unheard(repeats: Batch, kept: Sequence[Batch], spec: Spec) -> list[str]:
    """A note where only rows that are left out as duplicates tell a property."""
    table = properties_of(repeats, spec)
    known = pd.concat([properties_of(batch, spec) for batch in kept]).groupby(level=0).first()
    news = (table.notna().to_numpy() & known.reindex(table.index).isna().to_numpy()).any(axis=1)
    if not news.any():
        return []
    systems = listed("system", list(table.index[news].unique()))
    return [f"Duplicates bring new properties of {systems}. To store them, ingest with --replaces IMPORT."]
