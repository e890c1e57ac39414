"""Listing measurements, and retracting them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from loop.campaign.access import Access, spec_of
from loop.campaign.data import beside, with_systems
from loop.campaign.requests import run_label
from loop.campaign.results import Retraction
from loop.campaign.verdicts import review
from loop.campaign.wording import listed
from loop.errors import CampaignError
from store.campaigns import LARGEST_ID, Transaction
from store.measurements import Batch, extras_of, list_imports, load, retract, standing
from store.schema import measurements

_SHOWN = {
    "import_id": "import",
    "line": "line",
    "request_id": "request",
    "sigma": "sigma",
    "group_label": "group",
    "id_label": "label",
    "retraction_reason": "retracted",
}


def list_measurements(
    access: Access, *, retracted: bool, last: int | None, ids: Sequence[int]
) -> pd.DataFrame:
    with access.read() as transaction:
        spec = spec_of(transaction)
        where = [] if retracted or ids else [standing(transaction.campaign.revision)]
        if ids:
            where.append(measurements.c.id.in_([transaction.get(measurements, number).id for number in ids]))
        if last is not None:
            newest = transaction.select(measurements, measurements.c.id).where(*where)
            skipped = min(max(last, 0), LARGEST_ID)
            earlier = transaction.first(newest.order_by(measurements.c.id.desc()).offset(skipped))
            where.append(measurements.c.id > (earlier.id if earlier else 0))
        wanted = ["target", "system_label", "run_number", "extras", *list(_SHOWN)[1:]]
        batch = load(transaction, spec.recorded, wanted, *where)
        extras = _extras(transaction, batch)
    columns = batch.columns
    values = with_systems(pd.DataFrame(batch.settings, columns=spec.recorded), columns["system_label"], spec)
    values[spec.target.name] = columns["target"]
    paired = columns[["request_id", "run_number"]].dropna().astype(int)
    runs = pd.Series([run_label(*pair) for pair in paired.to_numpy()], index=paired.index, dtype=object)
    about = (
        columns[list(_SHOWN)]
        .astype({"request_id": "Int64"})
        .rename(columns=_SHOWN)
        .assign(run=runs, extras=extras)
    )
    # The variables and the target keep their names; it is our columns that give way, except the id.
    table = beside(values, columns[["id"]])
    table = pd.concat([table, about.rename(columns={name: f"{name}_" for name in table})], axis="columns")
    return table[["id", *table.columns.drop("id")]]


def retract_measurements(access: Access, ids: Sequence[int], why: str) -> Retraction:
    numbers = sorted({int(number) for number in ids})
    if not numbers or not why.strip():
        raise CampaignError(
            'Name the measurements and the reason: eqloop measurements retract 17 --why "typo"'
        )
    with access.write() as transaction:
        rows = [transaction.get(measurements, number) for number in numbers]
        if gone := [row.id for row in rows if row.retracted_revision is not None]:
            raise CampaignError(f"Already retracted: {listed('measurement', gone)}. Nothing was changed.")
        transaction.raise_counters(revision=1)
        retract(transaction, numbers, why)
        answered = [row.request_id for row in rows if row.request_id is not None]
        return Retraction(tuple(numbers), review(transaction, spec_of(transaction), answered))


def _extras(transaction: Transaction, batch: Batch) -> list[dict[str, str]]:
    sources = list_imports(transaction)
    extras: list[dict[str, str]] = []
    for number, rows in batch.columns.groupby("import_id").indices.items():
        cells = extras_of(sources[number - 1], batch.take(np.asarray(rows)))
        extras += cells.to_dict("records") if len(cells.columns) else [{} for _ in rows]
    return extras
