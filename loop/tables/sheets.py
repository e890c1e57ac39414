"""Run sheets: a request's runs, as a file for the lab to fill in."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from loop.errors import TableError
from loop.spec import Spec
from loop.tables.grid import as_text
from loop.tables.headers import columns_of
from loop.tables.numbers import is_number


def write_run_sheet(
    path: str | os.PathLike[str], spec: Spec, labels: Sequence[str], points: pd.DataFrame
) -> None:
    """Write a CSV file (tabs for .tsv) with a row a run, and empty cells for what the lab records.

    `points` has the variables, and any system with its properties, by name.
    Whatever else it has, as rows of a pool do, is copied.
    """
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".json", ".parquet"):
        raise TableError(f"A run sheet is written as CSV. Name it {path.with_suffix('.csv')}.")
    *columns, run = columns_of(spec, with_target=True)
    points = points.reset_index(drop=True).rename(columns={column.key: column.header for column in columns})
    if spec.header(spec.target.name) not in points:
        # A planned value left standing would pass for a reading.
        recorded = [spec.header(name) for name in spec.names if not spec.entry(name).controllable]
        points = points.drop(columns=recorded, errors="ignore")
    points = points.rename(columns={run.header: f"{run.header} in the pool"})
    headers = dict.fromkeys([*(column.header for column in columns), *points])
    sheet = pd.DataFrame({run.header: labels, **points.reindex(columns=list(headers)).to_dict("series")})
    sheet = pd.DataFrame({name: _inert(as_text(column)) for name, column in sheet.items()})
    text = sheet.to_csv(
        sep="\t" if path.suffix.lower() == ".tsv" else ",",
        header=list(_inert(as_text(sheet.columns.to_series()))),
        index=False,
        lineterminator="\n",
    )
    try:
        # Excel takes a file without a byte order mark for Windows text.
        path.write_text(text, encoding="ascii" if text.isascii() else "utf-8-sig")
    except OSError as error:
        raise TableError(f"Cannot write the run sheet {path}: {error.strerror}.") from None


def _inert(cells: pd.Series) -> pd.Series:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return cells.mask(cells.str.match(r"[-=+@]") & ~is_number(cells), "'" + cells)
