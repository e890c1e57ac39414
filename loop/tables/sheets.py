"""Run sheets: a request's runs, as a file for the lab to fill in."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from loop.errors import TableError
from loop.spec import Spec
from loop.tables.choosing import choose_tables
from loop.tables.grid import as_text
from loop.tables.headers import RUN, columns_of
from loop.tables.labels import FORMULA, check_sheet_name
from loop.tables.numbers import is_empty, is_number
from loop.tables.sources import Source, Upload, read_grids


def write_run_sheet(
    path: str | os.PathLike[str], spec: Spec, labels: Sequence[str], points: pd.DataFrame
) -> None:
    """As CSV, or with tabs if the name ends in .tsv."""
    path = Path(path)
    check_sheet_name(path)
    try:
        path.write_bytes(run_sheet(spec, labels, points, "\t" if path.suffix.lower() == ".tsv" else ","))
    except OSError as error:
        raise TableError(f"Cannot write the run sheet {path}: {error.strerror}.") from None


def run_sheet(spec: Spec, labels: Sequence[str], points: pd.DataFrame, separator: str = ",") -> bytes:
    """A row a run, with empty cells for what the lab records.

    `points` has the variables, and any system with its properties, by name.
    Whatever else it has, as rows of a pool do, is copied.
    """
    *columns, run = columns_of(spec, with_target=True)
    points = points.reset_index(drop=True).rename(columns={column.key: column.header for column in columns})
    if spec.header(spec.target.name) not in points:
        # A planned value left standing would pass for a reading.
        recorded = [spec.header(name) for name in spec.names if not spec.entry(name).controllable]
        points = points.drop(columns=recorded, errors="ignore")
    points = points.rename(columns={run.header: f"{run.header} in the pool"})
    headers = dict.fromkeys([*(column.header for column in columns), *points])
    sheet = pd.DataFrame({run.header: labels, **points.reindex(columns=list(headers)).to_dict("series")})
    text = csv_text(sheet, separator)
    # Excel takes a file without a byte order mark for Windows text.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def edited_runs(path: Path, spec: Spec, fresh: bytes) -> list[str]:
    """The runs of a fresh sheet in which the file has other cells, such as a true setting or a remark."""
    theirs, ours = (_unmeasured(source, spec) for source in (path, Upload("", fresh)))
    return [
        label
        for label, cells in theirs.items()
        if label in ours and any(not _is_kept(cell, ours[label].get(key, "")) for key, cell in cells.items())
    ]


def _unmeasured(source: Source, spec: Spec) -> dict[str, dict[str, str]]:
    """The cells of each run that has no reading, by their headers."""
    columns = columns_of(spec, with_target=True)
    table = choose_tables(read_grids(source, columns)[1], columns, None, None)[0]
    matches, headers = table.header.matches, dict(enumerate(table.header.cells))
    if RUN not in matches:
        return {}
    headers |= {match.position: key for key, match in matches.items()}
    waiting = table.body[is_empty(table.body[matches[spec.target.name].position])]
    rows = waiting.rename(columns=lambda place: headers.get(place) or place).to_dict("records")
    return {row[RUN]: row for row in rows}


def _is_kept(cell: str, fresh: str) -> bool:
    """A spreadsheet may have saved a number in another way."""
    try:
        return math.isclose(float(cell.replace(",", ".")), float(fresh), rel_tol=1e-9)
    except ValueError:
        return cell.lstrip("'") in ("", fresh.lstrip("'"))


def csv_text(table: pd.DataFrame, separator: str = ",") -> str:
    """Numbers in full, and text trimmed, so that no tab or line end can hide the start of a formula."""
    table = table.reset_index(drop=True)
    cells = pd.DataFrame({i: _inert(column) for i, (_, column) in enumerate(table.items())})
    headers = list(_inert(table.columns.to_series()))
    return cells.to_csv(sep=separator, header=headers, index=False, lineterminator="\n")


def _inert(column: pd.Series) -> pd.Series:
    """An apostrophe keeps a spreadsheet from running text as a formula. The reader takes it off again."""
    cells = as_text(column)
    if column.dtype.kind in "fiu":
        return cells
    return cells.mask(cells.str.match(FORMULA) & ~is_number(cells), "'" + cells)
