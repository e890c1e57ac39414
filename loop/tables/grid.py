"""A file's cells as text, before any of them has a meaning."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from loop.errors import TableError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000
MAX_PREAMBLE = 2_000  # lines above the header

COMMENT = r"(?:#|//|%)"


@dataclass(frozen=True, eq=False)
class Grid:
    source: str  # as messages name it, with the sheet
    cells: pd.DataFrame  # trimmed text, "" where empty; columns count from 0; the index is the line
    separator: str | None = None  # None where numbers were stored as numbers; " " for any white space
    widths: pd.Series | None = None  # the cells that each line of a text file really has
    sheet: str | None = None
    typed: pd.DataFrame | None = None  # in a spreadsheet, the cells that are text and not a stored number
    headed: bool = False  # the first row is known to be the header, and the others to be data

    def place(self, line: int, header: str | None = None) -> str:
        column = "" if header is None else f", column {quote(header)}"
        return f"{self.source}, {self.row_word} {line}{column}"

    @property
    def row_word(self) -> str:
        return "line" if self.separator else "row"

    def name_lines(self, lines: pd.Index) -> str:
        more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
        return f"{self.row_word}{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"


def quote(cell: str) -> str:
    """A user's text, short and without control characters, for a message."""
    return repr(cell if len(cell) <= 60 else cell[:57] + "...")


def check_size(source: str, rows: int = 0, columns: int = 0, size: int = 0) -> None:
    for count, limit, what in (
        (size, MAX_BYTES, "bytes"),
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise TableError(f"{source} is over the limit of {limit:,} {what}. Split it, or keep less of it.")


def as_text(column: pd.Series) -> pd.Series:
    """Cells of any type as trimmed text. A float gets the shortest digits that give it back exactly."""
    if column.dtype.kind in "fiu":
        column = pd.Series(pd.array(pa.array(column).cast(pa.large_string()), dtype="str"))
    elif column.dtype == object:
        column = column.map(_cell_text, na_action="ignore")
    return column.astype("str").fillna("").str.strip()


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
