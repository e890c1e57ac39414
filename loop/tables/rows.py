"""A user's table as the campaign's measurements."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from loop.errors import TableError
from loop.fitting.measurements import Floats, Indices
from loop.spec import Spec
from loop.tables.choosing import choose_tables
from loop.tables.grid import quote
from loop.tables.headers import GROUP, ID, RUN, SIGMA, SYSTEM, columns_of
from loop.tables.reading import Reading
from loop.tables.sources import Source, read_grids


@dataclass(frozen=True, eq=False)
class Rows:
    source: str
    values: pd.DataFrame  # variables, properties and target, by their names and in the units of the spec
    sigma: Floats | None
    groups: NDArray[Any] | None  # text
    systems: NDArray[Any] | None  # text; "" for a row without one, where that is allowed
    ids: NDArray[Any] | None  # text; "" for a row without one, and otherwise unique
    runs: NDArray[Any] | None  # a label such as R3-07, or None
    extras: pd.DataFrame  # the columns that the campaign does not use, as text
    lines: Indices  # in the file; in a DataFrame, Parquet or JSON the rows count from 1
    skipped: int  # rows with an empty target
    filtered: int  # rows that `where` dropped
    notes: tuple[str, ...]  # what the user should be told

    def __len__(self) -> int:
        return len(self.values)


def read_rows(
    source: Source,
    spec: Spec,
    *,
    where: str | None = None,
    sheet: str | int | None = None,
    table: str | int | None = None,
    decimal: str | None = None,
    with_target: bool = True,
    with_system: bool = True,
) -> Rows:
    """Read a file, standard input ("-") or a DataFrame whole, or raise a TableError that names the place.

    `sheet` (a name or number) and `table` (a number) count from 1, and may be "all". Without
    `with_target` no row needs a target or sigma: they are NaN where the file has no number. Without
    `with_system` no row needs to name its system. A property may always be unknown, or lack its column.
    """
    if decimal not in (None, ".", ","):
        raise TableError(f"--decimal must be '.' or ',', not {decimal!r}.")
    columns = columns_of(spec, with_target)
    try:
        label, grids = read_grids(source, columns)
        readings = [
            Reading(one, spec, with_target, with_system, decimal)
            for one in choose_tables(grids, columns, sheet, table)
        ]
        parts = [reading.rows(where) for reading in readings]
    except MemoryError:
        raise TableError(
            "There is not enough memory to read the table. Split it into smaller files."
        ) from None
    _check_units_agree(readings)
    used = pd.concat([used for used, _ in parts], keys=range(len(parts)))
    extras = pd.concat([extras for _, extras in parts], ignore_index=True).fillna("")
    skipped, filtered = sum(r.skipped for r in readings), sum(r.filtered for r in readings)
    if filtered and used.empty:
        raise TableError(f'{label}: none of the {filtered:,} rows meets --where "{where}".')
    if used.empty and not skipped:
        raise TableError(f"{label} has a header but no rows of numbers.")
    if ID in used:
        _check_ids(used[ID].fillna(""), readings)

    def text(key: str) -> NDArray[Any] | None:
        return used[key].to_numpy(object, na_value="") if key in used else None

    sigma = used[SIGMA].to_numpy(float) if SIGMA in used else None
    if isinstance(spec.target.sigma, float):
        sigma = np.full(len(used), spec.target.sigma)
    return Rows(
        source=label,
        values=used[[name for name in (*spec.recorded, spec.target.name) if name in used]].reset_index(
            drop=True
        ),
        sigma=sigma,
        groups=text(GROUP),
        systems=text(SYSTEM),
        ids=text(ID),
        runs=used[RUN].to_numpy(object, na_value=None) if RUN in used else None,
        extras=extras,
        lines=used.index.get_level_values(1).to_numpy(np.intp),
        skipped=skipped,
        filtered=filtered,
        notes=tuple(dict.fromkeys(note for reading in readings for note in reading.table.notes)),
    )


def _check_units_agree(readings: list[Reading]) -> None:
    seen: dict[str, str] = {}
    for reading in readings:
        for name, unit in reading.units.unchecked.items():
            if seen.setdefault(name, unit) != unit:
                raise TableError(
                    f"{reading.table.grid.place(reading.table.line)}: {name} is in {quote(unit)} here, "
                    f"but in {quote(seen[name])} before. Give it a unit in the spec to have it converted."
                )


def _check_ids(ids: pd.Series, readings: list[Reading]) -> None:
    repeated = ids[ids.duplicated() & (ids != "")]
    if len(repeated) and readings[0].with_target:
        places = [
            readings[part].table.grid.place(line) for part, line in ids.index[ids == repeated.iloc[0]][:2]
        ]
        raise TableError(
            f"{places[1]}: the id {quote(repeated.iloc[0])} is also that of {places[0]}. "
            "Give each row its own, or remove id from the spec."
        )
