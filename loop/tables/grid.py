"""A file's cells as text, before any of them has a meaning."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from loop.fitting.measurements import Indices
from loop.tables.limits import check_size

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
    preamble: Sequence[list[str]] = ()  # the lines of a text file above its header, which `cells` lacks
    merged: Sequence[tuple[int, int, int]] = ()  # cells that span rows: the column, first and last line
    hidden: Sequence[int] = ()  # lines
    sideways: bool = False  # a line here is a column in the file

    def __post_init__(self) -> None:
        lengths = (column.str.len().max() for _, column in self.cells.items() if len(column))
        check_size(self.source, longest=max(lengths, default=0))

    def transposed(self) -> Grid:
        def turned(frame: pd.DataFrame) -> pd.DataFrame:
            return pd.DataFrame(frame.to_numpy().T, frame.columns + 1)

        check_size(self.source, *self.cells.shape[::-1])
        cells, typed = turned(self.cells).astype("str"), None if self.typed is None else turned(self.typed)
        return replace(self, cells=cells, typed=typed, widths=None, merged=(), hidden=(), sideways=True)

    def unmerged(self, rows: pd.DataFrame, single: Collection[int | None]) -> pd.DataFrame:
        """With a merged cell's value in each row that it spans, except in the columns `single`."""
        origins: dict[int, Indices] = defaultdict(lambda: np.arange(len(rows)))
        for position, first, last in self.merged:
            if position in rows and position not in single and first in rows.index:
                start, stop = rows.index.searchsorted([first, last + 1])
                origins[position][start:stop] = start
        rows = rows.copy(deep=False)
        for position, origin in origins.items():
            rows[position] = rows[position].array.take(origin)
        return rows

    def place(self, line: int, header: str | None = None) -> str:
        column = "" if header is None else f", {'row' if self.sideways else 'column'} {quote(header)}"
        return f"{self.source}, {self.row_word} {line}{column}"

    @property
    def row_word(self) -> str:
        return "column" if self.sideways else "line" if self.separator else "row"

    def name_lines(self, lines: pd.Index) -> str:
        more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
        return f"{self.row_word}{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"


def quote(cell: str) -> str:
    """A user's text, short and without control characters, for a message."""
    return repr(cell if len(cell) <= 60 else cell[:57] + "...")


def as_text(column: pd.Series) -> pd.Series:
    """Cells of any type as trimmed text. A float gets the shortest digits that give it back exactly."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype.kind in "fiu":
        column = pd.Series(pd.array(pa.array(column).cast(pa.large_string()), dtype="str"))
    elif column.dtype == object:
        column = column.map(_cell_text, na_action="ignore")
    return column.astype("str").fillna("").str.replace("\0", " ").str.strip()


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
