"""Imports and their measurements, written and read a column at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic_core import from_json, to_json
from sqlalchemy import ColumnElement, Update, bindparam, or_, update

from store.bulk import chunks, insert_rows
from store.campaigns import Record, Transaction
from store.equality import lookup_keys
from store.schema import imports, measurements

WRITTEN_ROWS = 20_000  # at a time
READ_ROWS = 500  # at a time: few enough to be freed before the garbage collector looks at them
_NUMBERS = ("target", "sigma", "request_id", "run_number", "retracted_revision")


@dataclass(frozen=True, eq=False)
class Batch:
    """Measurements side by side."""

    settings: NDArray[np.float64]  # (n_rows, n_variables)
    columns: pd.DataFrame  # other columns of the measurements table; NaN or None where empty

    def __len__(self) -> int:
        return len(self.settings)

    def take(self, rows: NDArray[Any]) -> Batch:
        return Batch(self.settings[rows], self.columns.iloc[rows].reset_index(drop=True))

    def narrowed(self, count: int) -> Batch:
        """With only its first settings."""
        return Batch(self.settings[:, :count], self.columns)


def add_import(
    transaction: Transaction,
    source: str,
    variables: Sequence[str],
    batch: Batch,
    extras: pd.DataFrame,
    *,
    repeated: Sequence[Sequence[int]] = (),
    replaces: int | None = None,
) -> Record:
    transaction.raise_counters(revision=1, n_measurements=len(batch))
    first, revision = transaction.last_id(measurements) + 1, transaction.campaign.revision
    number = transaction.add(
        imports,
        revision=revision,
        source=source.encode(errors="replace").decode(),  # A file's name need not be Unicode.
        variables=list(variables),
        extra_columns=[str(name) for name in extras.columns],
        first_measurement=first,
        n_measurements=len(batch),
        repeated=repeated,
        replaces=replaces,
    )
    columns = batch.columns.dropna(axis="columns", how="all").assign(
        campaign_id=transaction.campaign.id,
        id=np.arange(first, first + len(batch)),
        target_key=lookup_keys(batch.columns["target"].to_numpy(dtype=float)),
        import_id=number,
        added_revision=revision,
    )
    for start in range(0, len(batch), WRITTEN_ROWS):
        rows = slice(start, start + WRITTEN_ROWS)
        plain = _plain(Batch(batch.settings[rows], columns.iloc[rows]), extras.iloc[rows])
        insert_rows(transaction.connection, measurements, list(plain), _by_row(plain))
    return transaction.get(imports, number)


def list_imports(transaction: Transaction) -> Sequence[Record]:
    return transaction.all(transaction.select(imports).order_by(imports.c.id))


def standing(revision: int) -> ColumnElement[bool]:
    """True of the measurements that had been added, and not yet retracted, at that revision."""
    retracted = measurements.c.retracted_revision
    return (measurements.c.added_revision <= revision) & or_(retracted.is_(None), retracted > revision)


def load(
    transaction: Transaction, variables: Sequence[str], columns: Sequence[str], *where: ColumnElement[bool]
) -> Batch:
    """Oldest first, with `id` and `import_id` beside the columns asked for."""
    names = ["id", "import_id", *columns]
    layouts = transaction.all(transaction.select(imports, imports.c.id, imports.c.variables))
    stored_names = {layout.id: layout.variables for layout in layouts}
    query = transaction.select(measurements, measurements.c.settings, *(measurements.c[n] for n in names))
    settings = [np.empty((0, len(variables)))]
    parts: dict[str, list[NDArray[Any]]] = {name: [np.empty(0, dtype=_dtype(name))] for name in names}
    for chunk in chunks(transaction.connection, query.where(*where), READ_ROWS):
        texts, *others = zip(*chunk, strict=True)
        for name, column in zip(names, others, strict=True):
            parts[name].append(np.array(column, dtype=_dtype(name)))
        import_ids = parts["import_id"][-1]
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(import_ids)) + 1, len(texts)]):
            layout = stored_names[import_ids[start]]
            block = _cells(texts[start:stop], len(layout), float)
            settings.append(block[:, [layout.index(name) for name in variables]])
    frame = pd.DataFrame(
        {name: pd.Series(np.concatenate(parts.pop(name)), dtype=_dtype(name)) for name in names}
    )
    batch = Batch(np.concatenate(settings), frame)
    return batch if frame["id"].is_monotonic_increasing else batch.take(np.argsort(frame["id"].to_numpy()))


def within(source: Record) -> ColumnElement[bool]:
    """True of the measurements that an import added. Their ids say so without a look at the others."""
    return measurements.c.id.between(
        source.first_measurement, source.first_measurement + source.n_measurements - 1
    )


def spread_over(transaction: Transaction, count: int) -> ColumnElement[bool]:
    """True of up to so many standing measurements, evenly from the first to the last."""
    last = transaction.last_id(measurements)
    ids = np.linspace(1, last, min(count, last)).round().astype(int).tolist()
    return measurements.c.id.in_(ids) & measurements.c.retracted_revision.is_(None)


def extras_of(source: Record, batch: Batch) -> pd.DataFrame:
    """The unused columns of one import's measurements, loaded with `extras`."""
    if not source.extra_columns:
        return pd.DataFrame(index=batch.columns.index)
    cells = _cells(batch.columns["extras"].tolist(), len(source.extra_columns), object)
    return pd.DataFrame(cells, columns=source.extra_columns, dtype=object)


def rearrange(
    transaction: Transaction, source: Record, variables: Sequence[str], batch: Batch, extras: pd.DataFrame
) -> None:
    """Gives the columns of an import's measurements, named by `id`, the roles that a new spec assigns."""
    transaction.change(imports, source.id, variables=list(variables), extra_columns=list(extras.columns))
    columns = _plain(batch, extras)
    columns["number"] = columns.pop("id")
    rows = [dict(zip(columns, row, strict=True)) for row in _by_row(columns)]
    transaction.connection.execute(_update(transaction, measurements.c.id == bindparam("number")), rows)


def retract(transaction: Transaction, ids: Sequence[int], reason: str) -> None:
    """Retracts standing measurements at the current revision, which the caller has raised."""
    values = {"retracted_revision": transaction.campaign.revision, "retraction_reason": reason}
    for start in range(0, len(ids), WRITTEN_ROWS):
        named = measurements.c.id.in_(ids[start : start + WRITTEN_ROWS])
        transaction.connection.execute(_update(transaction, named).values(values))
    transaction.raise_counters(n_measurements=-len(ids))


def _update(transaction: Transaction, which: ColumnElement[bool]) -> Update:
    return update(measurements).where(transaction.owns(measurements), which)


def _dtype(name: str) -> type:
    return int if name in ("id", "import_id", "line") else float if name in _NUMBERS else object


def _plain(batch: Batch, extras: pd.DataFrame) -> dict[str, list[Any]]:
    """Python values, since the drivers take no NumPy scalars and disagree about NaN."""
    whole = {name: "Int64" for name in ("request_id", "run_number") if name in batch.columns}
    plain = {
        str(name): column.to_numpy(dtype=object, na_value=None).tolist()
        for name, column in batch.columns.astype(whole).items()
    }
    if len(extras.columns):
        plain["extras"] = _json_rows(extras.to_numpy(dtype=object, na_value=None))
    return plain | {"settings": _json_rows(batch.settings)}


def _json_rows(cells: NDArray[Any]) -> list[str]:
    """Written in one call, then cut at line breaks, which JSON's strings cannot hold."""
    rows = list(zip(*cells.T.tolist(), strict=True))  # Lists would keep the garbage collector busy.
    text = to_json(rows, indent=0, inf_nan_mode="null").decode()
    return text[2:-2].replace("],\n[", "]\0[").replace("\n", "").split("\0")


def _cells(texts: Iterable[str], width: int, dtype: type) -> NDArray[Any]:
    """The inverse of `_json_rows`, by way of one flat list."""
    flat = from_json(f"[{','.join([text[1:-1] for text in texts])}]")
    return np.array(flat, dtype=dtype).reshape(-1, width)


def _by_row(columns: dict[str, list[Any]]) -> Iterator[tuple[Any, ...]]:
    return zip(*columns.values(), strict=True)
