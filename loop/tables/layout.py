"""Which lines of a table are data, and which are units, comments or remarks."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from loop.errors import TableError
from loop.tables.grid import COMMENT, Grid, quote
from loop.tables.headers import LABELS, Header
from loop.tables.numbers import is_empty, is_number, is_reading
from loop.tables.units import bracketed, is_known

MAX_UNIT_ROWS = 3

_LONGEST_FOOTER = 30  # rows
_SPREADSHEET_ERROR = r"#(?:[A-ZÀ-Ü/0]+[!?]|N/?[AVD]\b|#+$)"
_NAME_ALL = "Give each column a header, also one of row names"
_NEAR_NUMBER = r"[-+<>≤≥]?\s?[.,]?\d"
_UNIT = re.compile(r"[\[(].*[\])]|(?:1 ?/|10[\^⁻¹²³⁴-⁹]|1e|[^\d<>≤≥#~=+.,-]).{0,40}(?<![ .,]\d)|-*|1")


def is_unit_row(cells: Iterable[str]) -> bool:
    return all(_UNIT.fullmatch(cell) for cell in cells)


def _is_prose(cells: Iterable[str]) -> bool:
    words = " ".join(cells).split()
    return all(map(str.isalpha, words)) and max(map(len, words)) > 4 and not any(map(is_known, words))


def selected(rows: pd.DataFrame, mask: NDArray[np.bool_]) -> pd.DataFrame:
    """As a view, where the rows are all together: cells take most of the memory that reading needs."""
    kept = np.flatnonzero(mask)
    return rows.iloc[kept[0] : kept[-1] + 1] if len(kept) and kept[-1] - kept[0] < len(kept) else rows[mask]


@dataclass(eq=False)
class Table:
    """A header, and all the lines from there to the next one."""

    grid: Grid
    line: int
    header: Header
    body: pd.DataFrame
    preamble: Sequence[list[str]] = ()  # the rows above the first header of the file or sheet
    above: Sequence[list[str]] = ()  # the few rows just above this header, the nearest first
    notes: list[str] = field(default_factory=list)

    @cached_property
    def numeric(self) -> list[int]:
        """The positions of the variables, the target and sigma."""
        return [match.position for key, match in self.header.matches.items() if key not in LABELS]

    @cached_property
    def has_number(self) -> pd.Series:
        found = pd.Series(False, self.body.index)
        for position in self.numeric:
            found[~found] = is_reading(self.body[position][~found]).to_numpy()
        if found.sum() > 1:  # In a row of units, 1 is that of a pure number.
            first = set(self.body.loc[found.idxmax(), self.numeric]) - {"", "-"}
            if "1" in first and (words := first - {"1"}) and not is_reading(pd.Series([*words])).any():
                found[found.idxmax()] = not all(is_known(bracketed(word) or word) for word in words)
        return found

    @cached_property
    def _comments(self) -> pd.Series:
        first = self.body[0]
        marked = first.str.match(COMMENT)
        if self.grid.headed or not marked.any():
            return marked & False
        marked &= ~first.str.match(_SPREADSHEET_ERROR)
        numbered = first.str.match(r"#\s?\w") & self.has_number
        if 0 not in self.numeric and numbered.equals(self.has_number):
            return marked & ~self.has_number  # Samples named #1, #2, ...
        if 0 not in self.numeric and not is_number(first).any():  # Among numbers, #2 is a 2 commented out.
            marked &= ~first.str.fullmatch(r"#\d+")
        return marked

    @cached_property
    def _before_numbers(self) -> pd.DataFrame:
        numbers = (self.has_number & ~self._comments).to_numpy()
        return self.body.head(min(numbers.argmax() if numbers.any() else len(numbers), 50))

    @cached_property
    def lead_in(self) -> list[list[str]]:
        """The rows between the header and the first number."""
        return self._before_numbers.to_numpy().tolist()

    @cached_property
    def remarks(self) -> str:
        """What the file says before its numbers, headers apart."""
        gap = " " if self.grid.separator == " " else ", "
        return "\n".join(gap.join(filter(None, row))[:300] for row in (*self.preamble, *self.lead_in))

    @cached_property
    def unit_columns(self) -> list[int]:
        """The positions of the headers that may be those of a column of units."""
        return [i for i, cell in enumerate(self.header.cells) if re.search(r"(?i)uni[td]|einheit", cell)]

    @cached_property
    def unit_rows(self) -> pd.DataFrame:
        """The lines of words between the header and the first number."""
        rows, spaced = {}, self.grid.separator == " "
        named = [i for i, cell in enumerate(self.header.cells) if cell]
        for line, row in self._before_numbers.iterrows():
            if spaced or self._comments[line]:
                words = re.sub(f"^{COMMENT}+" if self._comments[line] else "", "", " ".join(row)).split()
                if spaced and len(words) == len(named):
                    row = pd.Series(words, named).reindex(row.index, fill_value="")
                elif not spaced and (row != "").sum() > 1:
                    row[0] = re.sub(r"^(?:#+|//|%+ )\s*", "", row[0])
                else:
                    continue
            cells = row[self.numeric]
            stands_alone = self._comments[line] or (row[1:] == "").all()
            if not is_empty(cells).all() and is_unit_row(cells) and not (stands_alone and _is_prose(row)):
                rows[line] = row
        return pd.DataFrame(rows, self.body.columns).T.head(MAX_UNIT_ROWS if self.has_number.any() else 0)

    def heading(self, position: int) -> str:
        return self.header.cells[position].replace("\xa0", " ")

    def note(self, remark: str) -> None:
        self.notes.append(f"{self.grid.source} {remark}.")

    def unit_below(self, position: int) -> str | None:
        cells = [cell for cell in self.unit_rows[position] if cell]
        units = [unit for cell in cells if (unit := bracketed(cell))]
        if not units and len(cells) > 1:  # Long names and comments may come with the units.
            units = [*filter(is_known, cells)]
        units = units or cells
        return next((unit for unit in units[:1] if unit.strip("-")), None)

    def data(self) -> pd.DataFrame:
        """The body without units, comments, empty rows and lines of text."""
        if self.header.doubts:
            raise TableError(
                f"{self.grid.place(self.line)}: {self.header.doubts[0]}. Rename a column, or give the exact "
                'header in the spec as column = "...".'
            )
        self._check_separator()
        body, has_number = self.body, self.has_number
        wordy = body[~has_number]
        filled: pd.Series = sum(~is_empty(wordy[position]) for position in self.numeric)
        # One cell of words is a remark. Several, or one that holds a number, are a row to be refused.
        broken = (filled > 1) | (
            sum(wordy[i].str.match(_NEAR_NUMBER) for i in self.numeric) == len(self.numeric)
        )
        if self.grid.headed:
            broken = filled > 0
        elif self.grid.separator == " " and self.grid.widths is not None:
            broken &= self.grid.widths[wordy.index] == self.grid.widths[self.line]
        captions = body[0].str.endswith(":")  # As in "Points:;60", above the next table.
        captions &= not (self.grid.headed or 1 < captions.sum() >= has_number.sum())
        units = body.index.isin(self.unit_rows.index)
        kept = (has_number | broken.reindex(body.index, fill_value=False)) & ~captions & ~units
        kept &= ~self._comments & (body.index < self._footer_start())
        remarks = (filled > 0).reindex(body.index, fill_value=False) & ~self._comments & ~units
        if len(lines := body.index[(has_number | remarks) & ~kept]):
            self.notes.append(
                f"Left out {self.grid.name_lines(lines)} of {self.grid.source}: text or comment."
            )
        rows = selected(body, kept.to_numpy())
        self._check_widths(rows)
        return rows

    def _footer_start(self) -> float:
        """After an empty row, a table may end with details or results: `Operator,Ann` or `slope,2.05`."""
        start = math.inf
        for line, row in self.body.iloc[: -_LONGEST_FOOTER - 1 : -1].iterrows():
            cell = row[min(self.numeric)]
            if not any(row):
                start = line
            elif not re.match(r"[^\W\d_]", cell) or re.fullmatch(r"(?i)n\W?[ad]\W?|nan|null|none|inf", cell):
                break
        return start if self.has_number[self.body.index < start].any() and not self.grid.headed else math.inf

    def _check_separator(self) -> None:
        """A row with another separator lands in one cell, and would pass for a remark."""
        if self.grid.widths is None or self.grid.widths[self.line] == 1:
            return
        lone = self.body[0][self.grid.widths[self.body.index] == 1]
        gap, count = r"[;,|\s]+", max(len(self.numeric), 2)
        row = rf"\S*\d(?:{gap}[-+]?[.\d][-+.\deE]*){{{count - 1}}}(?:{gap}.*)?"
        lone = lone[lone.str.fullmatch(row) & ~lone.str.fullmatch(rf"{COMMENT}.*|[-+]?\d+,\d+")]
        if len(lone):
            raise TableError(
                f"{self.grid.place(lone.index[0])}: {quote(lone.iloc[0])} is not separated as the header on "
                f"line {self.line} is. Use one separator throughout."
            )

    def _check_widths(self, rows: pd.DataFrame) -> None:
        """A separator too many or too few moves values into other columns."""
        if self.grid.widths is None:
            return
        widths, expected = self.grid.widths[rows.index], self.grid.widths[self.line]
        last = max(i for i, cell in enumerate(self.header.cells) if cell)
        wrong = (rows.loc[:, expected:] != "").any(axis=1)
        if self.grid.separator == "," and widths.nunique() > 1:
            wrong |= (widths > expected) & (widths > widths.mode().min())
        # Labels and remarks are often left off the end of a line, but a number is missed.
        short = (widths <= last) & (widths > max(self.numeric))
        if self.grid.separator == " ":
            used = {0, *(match.position for match in self.header.matches.values())}
            spare = min(set(range(last + 1)) - used, default=last)
            wrong |= short | widths.between(spare + 1, last)  # The gap may be there, and not in the target.
        elif short.any() and is_number(rows[last][widths > last]).all():
            wrong |= short & (widths > last).any()
        if wrong.any():
            line = wrong.idxmax()
            fix = "Write an empty cell for each missing value" if widths[line] < expected else _NAME_ALL
            if self.grid.separator == " ":
                fix = "Write NA for a missing value, and put quotes around text with spaces"
            elif self.grid.separator == "," and widths[line] > expected:
                fix = "Put quotes around a cell that holds a comma, or separate the cells with semicolons"
            raise TableError(
                f"{self.grid.place(line)} has {widths[line]} cells, but the header on line {self.line} has "
                f"{expected}, so its values may be in the wrong columns. {fix}."
            )
