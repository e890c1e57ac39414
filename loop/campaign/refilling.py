"""Reading an import's stored cells as a new spec would have read its file. No cell is lost."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from loop.campaign.data import batch_of
from loop.errors import SpecError, TableError
from loop.spec import Spec
from loop.tables.rows import read_rows
from store.campaigns import Record, Transaction
from store.measurements import Batch, extras_of, load, rearrange, within

ROLES = ["sigma", "group_label", "id_label", "system_label"]
SINGLED_OUT_ROWS = 100  # Of more retracted rows than this, one unreadable cell leaves all without values.

Part = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]  # values, roles and other cells, by measurement


def roles_of(spec: Spec) -> dict[str, str]:
    """The header behind each of a measurement's optional columns."""
    headers = {"sigma": spec.target.sigma, "group_label": spec.target.group, "id_label": spec.id}
    if spec.systems:
        headers["system_label"] = spec.systems.column
    return {column: header for column, header in headers.items() if isinstance(header, str)}


def refill(transaction: Transaction, source: Record, old: Spec, new: Spec) -> None:
    stored = load(
        transaction, source.variables, ["target", "extras", "retracted_revision", *ROLES], within(source)
    )
    settings, kept = pd.DataFrame(stored.settings, columns=source.variables), extras_of(source, stored)
    columns = dict(kept.items())
    columns |= {header: stored.columns[column] for column, header in roles_of(old).items()}
    columns |= {new.header(name): settings[name] for name in new.recorded if name in settings}
    columns[new.header(new.target.name)] = stored.columns["target"]
    about = stored.columns.set_index("id")
    cells = pd.DataFrame(columns).set_axis(about.index)
    try:
        parts = list(_parts(cells, kept.set_axis(about.index), about, new))
    except TableError as error:
        raise SpecError(
            f"The edit cannot be applied to import {source.id} ({source.source}). {error} A new variable "
            "that older rows lack needs a default under its [variables.NAME]. A measurement with a wrong "
            "cell can be retracted, and ingested again after the edit."
        ) from None
    values, roles, extras = (pd.concat(tables).sort_index() for tables in zip(*parts, strict=True))
    added = values.reindex(columns=[name for name in new.recorded if name not in settings])
    settings = pd.concat([settings, added.reset_index(drop=True)], axis="columns")
    batch = Batch(settings.to_numpy(dtype=float), roles.reset_index())
    rearrange(transaction, source, list(settings), batch, extras.astype(object).fillna(""))


def _parts(cells: pd.DataFrame, kept: pd.DataFrame, about: pd.DataFrame, spec: Spec) -> Iterator[Part]:
    """All rows at once if they can be read so. Else an empty cell takes its variable's default."""
    try:
        yield _read(cells, spec)
        return
    except TableError as error:
        refusal = error
    retracted, empty = about["retracted_revision"].notna(), kept.isna() | (kept == "")
    ids = []
    for _, rows in cells.groupby([retracted, *(column for _, column in empty.items())]):
        filled = rows.drop(columns=kept.columns[empty.loc[rows.index[0]].to_numpy(bool)])
        if retracted[rows.index[0]]:
            yield from _retracted_parts(filled, kept, about, spec)
        else:
            yield (part := _read_or_locate(filled, spec))
            ids.append(part[1]["id_label"].dropna())
    if ids and pd.concat(ids).duplicated().any():
        raise refusal


def _retracted_parts(
    cells: pd.DataFrame, kept: pd.DataFrame, about: pd.DataFrame, spec: Spec
) -> Iterator[Part]:
    """A row that no longer counts stands in the way of no edit: it keeps its cells, and gets no values."""
    try:
        yield _read(cells, spec)
    except TableError:
        if 1 < len(cells) <= SINGLED_OUT_ROWS:
            for half in _halves(cells):
                yield from _retracted_parts(half, kept, about, spec)
        else:
            yield cells[[]], about.loc[cells.index, ROLES], kept.loc[cells.index]


def _read_or_locate(cells: pd.DataFrame, spec: Spec) -> Part:
    """The error names the first measurement that cannot be read."""
    try:
        return _read(cells, spec)
    except TableError as error:
        if len(cells) == 1:
            raise TableError(f"Measurement {cells.index[0]}, read as {error}") from None
        for half in _halves(cells):
            _read_or_locate(half, spec)
        raise


def _read(cells: pd.DataFrame, spec: Spec) -> Part:
    rows = read_rows(cells.reset_index(drop=True), spec)
    if len(rows) != len(cells):
        raise TableError("Some of its measurements would be left out.")
    values, roles, extras = rows.values, batch_of(rows, spec).columns[ROLES], rows.extras
    return values.set_axis(cells.index), roles.set_axis(cells.index), extras.set_axis(cells.index)


def _halves(cells: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    return cells.iloc[: len(cells) // 2], cells.iloc[len(cells) // 2 :]
