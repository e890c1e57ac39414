"""Text to floats, with a decimal point or a decimal comma, and never by a guess."""

from __future__ import annotations

import re
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from loop.errors import TableError
from loop.tables.grid import Grid, quote

_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_PLAIN = rf"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}"
_EMPTY = r"(?i)|na|n/a|n\.a\.|nan|null|none|<na>|[–—]|:?[-=_]+:?"
_SPACES = " \xa0\u202f\u2009'’"
_LOOSE = rf"[-+−–‐‑]?[0-9.,{_SPACES}]*[0-9][.,]?(?:[eEdD][-+−]?[0-9]+)?"
_TWO_WAYS = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_FULL_WIDTH = r"[０-９．，－＋]+"
_OTHER_MARK = {".": ",", ",": "."}


def is_empty(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(_EMPTY)


def is_number(cells: pd.Series) -> pd.Series:
    """Whether each cell looks like a number, in any convention."""
    return cells.str.fullmatch(_LOOSE)


def is_reading(cells: pd.Series) -> pd.Series:
    """Whether each cell looks like a number, or a percentage."""
    return cells.str.fullmatch(f"{_LOOSE}(?:[{_SPACES}]?%)?")


def _grouped(mark: str) -> str:
    return rf"[-+]?[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACES}][0-9]{{3}})+(?:[{mark}][0-9]*)?"


def _plain(mark: str) -> str:
    return _PLAIN.replace(r"\.", f"[{mark}]")


def _fits(cells: pd.Series, mark: str) -> pd.Series:
    return cells.str.fullmatch(_plain(mark) + "|" + _grouped(mark))


def _has_thousands(cells: pd.Series, mark: str) -> bool:
    """Whether some cell can be read only with the other mark between its thousands."""
    other = cells[cells.str.contains(_OTHER_MARK[mark], regex=False)]
    return bool((_fits(other, mark) & ~other.str.fullmatch(_TWO_WAYS)).any())


def _floats(cells: pd.Series) -> np.ndarray:
    """Arrow rounds correctly, so a float that was written in full comes back exactly."""
    return pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _marks_shown(cells: pd.Series) -> set[str]:
    """The decimal marks that some cell proves to be in use."""
    point, comma = _fits(cells, "."), _fits(cells, ",")
    return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}


class NumberReader:
    """Reads the columns of one table, where other cells settle what `1,234` means."""

    def __init__(self, grid: Grid, cells: pd.DataFrame, decimal: str | None) -> None:
        self._grid, self._decimal = grid, decimal
        self._cells = cells
        # Semicolons, and numbers left as text in a spreadsheet, hint that 1.234 may be over a thousand.
        self._point_is_doubtful = grid.separator == ";" or grid.typed is not None

    def read(self, cells: pd.Series, header: str, unit: str | None = None) -> pd.Series:
        """NaN where a cell is no number. The column's own unit may follow a number."""
        doubtful = self._point_is_doubtful or self._decimal == ","
        if mark := self._evident_mark(cells, doubtful):
            filled = cells.mask(cells == "")
            return pd.Series(_floats(filled.str.replace(",", ".") if mark == "," else filled), cells.index)
        if unit:  # One that starts like a number, as 1/s does, must not take a digit with it.
            gap = " " * bool(re.match(r"[-+.,\d]|[eEdD][-+]?\d", unit))
            cells = cells.str.removesuffix(gap + unit).str.rstrip()
        if (wide := cells.str.fullmatch(_FULL_WIDTH)).any():
            cells = cells.mask(wide, cells[wide].str.normalize("NFKC"))
        cells = cells.str.replace("[−–‐‑]", "-", regex=True).str.replace("[dD]", "e", regex=True)
        values = pd.Series(np.nan, cells.index)
        if self._grid.separator is None:  # Stored as numbers, whatever the locale that showed them.
            plain = cells.str.fullmatch(_PLAIN)
            if self._grid.typed is not None and cells.name in self._grid.typed:
                plain &= ~self._grid.typed.loc[cells.index, cells.name]
            values[plain], cells = _floats(cells[plain]), cells.mask(plain, "")
        first = self._decimal or self._mark(cells, header)
        # Where nobody has said which, a cell that fits only the other mark has but one reading.
        for mark in (first,) if self._decimal else (first, _OTHER_MARK[first]):
            fits = _fits(cells, mark)
            bare = cells[fits].str.replace(f"[{_OTHER_MARK[mark]}{_SPACES}]", "", regex=True)
            values.loc[bare.index] = _floats(bare.str.replace(",", "."))
            cells = cells[~fits]
        return values

    def _evident_mark(self, cells: pd.Series, doubtful: bool) -> str | None:
        """The mark of a column that is all in one plain spelling and leaves no doubt, as most are."""
        sample = cells.head(1000)
        shown = {self._decimal} if self._decimal else _marks_shown(sample)
        mark = "," if shown == {","} else "."
        settled = shown == {mark} or not doubtful
        return mark if settled and cells.str.fullmatch("|" + _plain(mark)).all() else None

    @cached_property
    def _typed(self) -> list[pd.Series]:
        """The columns, without the numbers that a spreadsheet stored as such."""
        typed = self._grid.typed
        cells = self._cells if typed is None else self._cells.where(typed, "")
        return [column for _, column in cells.items()]

    def _mark(self, cells: pd.Series, header: str) -> str:
        """The decimal mark by which to read those cells that can be read two ways."""
        two_ways = cells[cells.str.fullmatch(_TWO_WAYS)]
        if two_ways.empty:
            return "."
        used = {mark for mark in ".," if two_ways.str.contains(mark, regex=False).any()}
        shown = _marks_shown(cells)
        if len(shown) == 1:
            (mark,) = shown
            if used == shown or _has_thousands(cells, mark):
                return mark
        elif not shown and len(used) == 1:
            shown = set().union(*map(_marks_shown, self._typed))
            if used == shown or (used == {"."} and not self._point_is_doubtful and shown != {","}):
                return used.pop()
        if len(shown) == 1 and any(_has_thousands(column, *shown) for column in self._typed):
            return shown.pop()
        odd = two_ways[two_ways.str.contains("." if shown == {","} else ",", regex=False)]
        line, cell = next((two_ways if odd.empty else odd).items())
        mark = cell[-4]
        raise TableError(
            f"{self._grid.place(line, header)}: {quote(cell)} could be {cell.replace(',', '.')} (a decimal) "
            f"or {cell.replace(mark, '')}. Choose with --decimal '{mark}' for the first, or "
            f"--decimal '{_OTHER_MARK[mark]}' for the second."
        )

    def refusal(self, line: int, header: str, cell: str) -> TableError:
        if re.fullmatch(_EMPTY, cell):
            cause = f"the cell {f'says {quote(cell)}' if cell else 'is empty'}. Enter the value"
        elif re.fullmatch(r"[<>≤≥]=?\s*[-+.,0-9eE]+", cell):
            cause = f"{quote(cell)} is a limit, not a measurement. Enter a number"
        elif cell.startswith(("#", "=", "Err:")):
            cause = (
                f"{quote(cell)} is a spreadsheet's formula or error, not a number. Recalculate or correct it"
            )
        elif re.match(r"\d{4}-\d\d-\d\d|\d+:\d\d|\d\d?[./]\d\d?[./]\d\d", cell):
            cause = (
                f"{quote(cell)} is a date or a time, not a number. Enter a number, in a cell formatted as one"
            )
        elif self._decimal and re.fullmatch(_LOOSE, cell):
            cause = f"{quote(cell)} is not a finite number with --decimal '{self._decimal}'. Correct it"
        else:
            cause = f"{quote(cell)} is not a finite number. Correct it"
        return TableError(
            f"{self._grid.place(line, header)}: {cause}, or leave the row out by removing it or with --where."
        )
