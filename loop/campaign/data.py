"""Measurements on their way between tables, the store and the science."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sqlalchemy import ColumnElement

from loop.campaign.requests import parse_run_label
from loop.fitting.measurements import Floats, Indices, Measurements, Systems
from loop.spec import Spec
from store.campaigns import Record, Transaction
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
    labels: Sequence[str] = (),
) -> Data:
    """The measurements that stand at a revision, by default the latest.

    Systems are numbered as in `labels`, then by their first row, then as the spec names them.
    """
    names, sigma = tuple(names or spec.names), spec.target.sigma
    at = standing(transaction.campaign.revision if revision is None else revision)
    wanted = ["target", "request_id", *identity(spec)]
    wanted += ["sigma"] * isinstance(sigma, str) + ["group_label"] * bool(spec.target.group)
    batch = load(transaction, (*names, *spec.properties), wanted, at, *where)
    columns = batch.columns
    measurements = Measurements(
        names,
        np.ascontiguousarray(batch.settings[:, : len(names)]),
        columns["target"].to_numpy(copy=True),
        _sigmas(columns, sigma),
        pd.factorize(columns["group_label"], use_na_sentinel=False)[0] if spec.target.group else None,
    )
    if spec.systems and spec.system_name:
        numbers, known = numbered(columns["system_label"], labels)
        known = tuple(dict.fromkeys([*known, *spec.systems.names]))
        properties = dict(zip(spec.properties, batch.settings[:, len(names) :].T, strict=True))
        systems = Systems.of(known, numbers, properties)
        measurements = measurements.of_systems(spec.system_name, systems, numbers)
    return Data(measurements, columns["id"].to_numpy(), columns["request_id"].to_numpy())


def identity(spec: Spec) -> list[str]:
    """The columns that tell, with its settings, where a measurement was taken."""
    return ["system_label"] if spec.systems else []


def numbered(systems: Any, known: Sequence[str]) -> tuple[Indices, tuple[str, ...]]:
    """Each system's number, and the labels by number: the known ones, then the others as they come."""
    numbers, labels = pd.factorize(np.concatenate([np.array(known, object), np.array(systems, object)]))
    return numbers[len(known) :], tuple(labels)


def planned_points(runs: Sequence[Record], names: Sequence[str], data: Measurements) -> Floats:
    """Runs as rows of the data's x."""
    points = np.array([[run.settings[name] for name in names] for run in runs], dtype=float)
    if data.systems is None:
        return points
    return np.column_stack([points, numbered([run.system_label for run in runs], data.systems.labels)[0]])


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
        "system_label": labels(rows.systems),
        "id_label": labels(rows.ids),
        "run_label": labels(rows.runs),
    }
    named = columns["run_label"].map(lambda label: parse_run_label(label)[0], na_action="ignore")
    columns["request_id"] = named.astype(float)
    return Batch(
        rows.values.reindex(columns=list(spec.recorded)).to_numpy(dtype=float), pd.DataFrame(columns)
    )


def with_systems(values: pd.DataFrame, labels: Any, spec: Spec) -> pd.DataFrame:
    """The table with each row's system first, unless there are none or a property tells them."""
    if spec.system_name in (None, *spec.properties):
        return values
    return pd.concat([pd.Series(labels, values.index, object, spec.system_name), values], axis="columns")


def beside(values: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """The user's columns, then ours. A variable named like one of ours gets a trailing underscore."""
    return pd.concat([values.rename(columns={name: f"{name}_" for name in ours}), ours], axis="columns")


def _sigmas(stored: pd.DataFrame, sigma: float | str | None) -> Floats | None:
    if isinstance(sigma, float):
        return np.full(len(stored), sigma)
    # An old iteration's spec may name a column that a later edit has let go.
    return stored["sigma"].to_numpy(copy=True) if sigma and stored["sigma"].notna().all() else None
