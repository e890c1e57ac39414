"""Measurements on their way between tables, the store and the science."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement

from loop.campaign.requests import parse_run_label
from loop.fitting.measurements import Floats, Indices, Measurements
from loop.spec import Spec
from store.campaigns import Transaction
from store.measurements import Batch, load, standing

if TYPE_CHECKING:
    from loop.tables.rows import Rows


@dataclass(frozen=True, eq=False)
class Data:
    measurements: Measurements
    ids: Indices  # (n_rows,) rising
    request_ids: Floats  # (n_rows,) NaN where a row matched no request


def load_data(
    transaction: Transaction,
    spec: Spec,
    *where: ColumnElement[bool],
    revision: int | None = None,
    names: Sequence[str] | None = None,
) -> Data:
    """The measurements that stand at a revision, by default the latest."""
    names, sigma = tuple(names or spec.names), spec.target.sigma
    at = standing(transaction.campaign.revision if revision is None else revision)
    batch = load(transaction, names, ["target", "sigma", "group_label", "request_id"], at, *where)
    columns = batch.columns
    measurements = Measurements(
        names,
        np.ascontiguousarray(batch.settings),
        columns["target"].to_numpy(copy=True),
        _sigmas(columns["sigma"], sigma),
        pd.factorize(columns["group_label"], use_na_sentinel=False)[0] if spec.target.group else None,
    )
    return Data(measurements, columns["id"].to_numpy(), columns["request_id"].to_numpy())


def batch_of(rows: Rows, spec: Spec) -> Batch:
    def labels(texts: Any) -> pd.Series:
        texts = [None] * len(rows) if texts is None else np.where(texts == "", None, texts)
        return pd.Series(texts, dtype=object)

    columns = {
        "line": np.asarray(rows.lines),
        "target": rows.values.get(spec.target.name, np.nan),
        # A sigma that the spec gives as a number stays there, so that it can be edited.
        "sigma": rows.sigma if isinstance(spec.target.sigma, str) and rows.sigma is not None else np.nan,
        "group_label": labels(rows.groups),
        "system_label": labels(None),
        "id_label": labels(rows.ids),
        "run_label": labels(rows.runs),
    }
    named = columns["run_label"].map(lambda label: parse_run_label(label)[0], na_action="ignore")
    columns["request_id"] = named.astype(float)
    return Batch(rows.values[list(spec.names)].to_numpy(dtype=float), pd.DataFrame(columns))


def beside(values: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """The user's columns, then ours. A variable named like one of ours gets a trailing underscore."""
    return pd.concat([values.rename(columns={name: f"{name}_" for name in ours}), ours], axis="columns")


def _sigmas(stored: pd.Series, sigma: float | str | None) -> Floats | None:
    if isinstance(sigma, float):
        return np.full(len(stored), sigma)
    # An old iteration's spec may name a column that a later edit has let go.
    return stored.to_numpy(copy=True) if sigma and stored.notna().all() else None
