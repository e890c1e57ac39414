"""A table whose rows a request may pick from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from loop.campaign.access import Access, log
from loop.campaign.data import batch_of, identity
from loop.campaign.requests import asks_as
from loop.fitting.measurements import Floats, Indices
from loop.spec import Spec
from loop.tables.rows import Rows, read_rows
from store.campaigns import Transaction
from store.duplicates import bearing_on, row_codes
from store.equality import pair_up
from store.measurements import Batch, load
from store.requests import RequestStatus, list_requests, remaining_runs


@dataclass(frozen=True, eq=False)
class Pool:
    x: Floats  # (n_rows, n_variables): with the systems, all that the planner sees
    systems: NDArray[Any] | None
    others: pd.DataFrame  # the rest of each row

    def cells(self, rows: Indices) -> list[dict[str, Any]]:
        return self.others.iloc[rows].to_dict("records") or [{} for _ in rows]


def read_pool(access: Access, spec: Spec, source: Any, reading: Mapping[str, Any]) -> Pool:
    """The rows that are neither ingested nor waiting in an open request."""
    rows = read_rows(source, spec, with_target=False, **reading)
    for note in rows.notes:
        log.warning("%s", note)
    with access.read() as transaction:
        free = unclaimed(transaction, spec, rows, RequestStatus.OPEN)
    others = rows.values.drop(columns=list(spec.names))
    copied = {*map(spec.header, spec.recorded), spec.system_name}
    for header, column in (
        (spec.target.sigma, rows.sigma),
        (spec.target.group, rows.groups),
        (spec.id, rows.ids),
    ):
        if isinstance(header, str) and column is not None and header not in copied:
            others[header] = column
    others = pd.concat([others, rows.extras.drop(columns=others.columns, errors="ignore")], axis="columns")
    systems = None if rows.systems is None else rows.systems[free]
    return Pool(rows.values[list(spec.names)].to_numpy(dtype=float)[free], systems, others[free])


def unclaimed(
    transaction: Transaction, spec: Spec, rows: Rows, status: RequestStatus | None
) -> NDArray[np.bool_]:
    """Which rows are no stored measurement, and no run still to do in a request of that status (None: any).

    A row's target serves only to tell it from its replicates.
    """
    offered, place = batch_of(rows, spec).narrowed(len(spec.names)), identity(spec)
    untargeted = offered.columns["target"].isna().to_numpy()
    relevant = [] if untargeted.any() else [bearing_on(offered)]
    stored = load(transaction, spec.names, ["target", "id_label", "system_label"], *relevant)
    runs = [
        run
        for request in list_requests(transaction, status)
        if asks_as(request, spec)
        for run in remaining_runs(transaction, request.id)
    ]
    planned = np.array([[run.settings[name] for name in spec.names] for run in runs], dtype=float)
    copied = np.array([(run.pool_row or {}).get(spec.target.name) for run in runs], dtype=float)
    systems = pd.Series([*stored.columns["system_label"], *(run.system_label for run in runs)], dtype=object)
    held = Batch(
        np.concatenate([stored.settings, planned.reshape(-1, len(spec.names))]),
        pd.DataFrame({"target": np.concatenate([stored.columns["target"], copied]), "system_label": systems}),
    )
    exact = pair_up(*row_codes(offered, held, ["target", *place]))
    free = (exact < 0) & ~offered.columns["id_label"].isin(stored.columns["id_label"].dropna()).to_numpy()
    blank, (mine, theirs) = free & untargeted, row_codes(offered, held, place)
    free[blank] = pair_up(mine[blank], np.delete(theirs, exact[exact >= 0])) < 0
    return free
