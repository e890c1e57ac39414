"""Where the tables are in a grid, and which of their rows are data."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from loop.equations.spelling import did_you_mean
from loop.errors import TableError
from loop.tables.grid import COMMENT, MAX_PREAMBLE, Grid, quote
from loop.tables.headers import LABELS, Column, Header, match_header, mentions
from loop.tables.numbers import is_empty, is_number

MAX_TABLES = 1_000
MAX_UNIT_ROWS = 3

_SPREADSHEET_ERROR = r"#(?:[A-ZÀ-Ü/0]+[!?]|N/?[AVD]\b|#+$)"
_NEAR_NUMBER = r"[-+<>≤≥]?\s?[.,]?\d"
_UNIT = re.compile(r"[\[(].*[\])]|(?:1 ?/|10[\^⁻¹²³⁴-⁹]|1e|[^\d<>≤≥#~=+.,-]).{0,40}(?<![ .,]\d)|-*")


@dataclass(eq=False)
class Table:
    """A header, and all the lines from there to the next one."""

    grid: Grid
    line: int
    header: Header
    body: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    @cached_property
    def numeric(self) -> list[int]:
        """The positions of the variables, the target and sigma."""
        return [match.position for key, match in self.header.matches.items() if key not in LABELS]

    @cached_property
    def has_number(self) -> pd.Series:
        found = pd.Series(False, self.body.index)
        for position in self.numeric:
            found[~found] = is_number(self.body[position][~found]).to_numpy()
        return found

    @cached_property
    def _comments(self) -> pd.Series:
        first = self.body[0]
        marked = first.str.match(COMMENT) & ~first.str.match(_SPREADSHEET_ERROR)
        numbered = first.str.match(r"#\s?\w") & self.has_number
        if self.grid.headed or (0 not in self.numeric and numbered.equals(self.has_number)):
            return marked & ~self.has_number & (not self.grid.headed)  # Samples named #1, #2, ...
        return marked

    @cached_property
    def unit_rows(self) -> pd.DataFrame:
        """The lines of words between the header and the first number."""
        above = self.body[~(self.has_number & ~self._comments).cummax()].head(50)
        rows = {}
        for line, row in above.iterrows():
            if self._comments[line]:
                words = re.sub(f"^{COMMENT}+", "", " ".join(row)).split()
                named = [i for i, cell in enumerate(self.header.cells) if cell]
                spaced = self.grid.separator == " "
                if len(words) != len(named) or not (spaced or (row != "").sum() == len(named)):
                    continue
                row = pd.Series(words, named).reindex(row.index, fill_value="")
            cells = row[self.numeric]
            if not is_empty(cells).all() and all(_UNIT.fullmatch(cell) for cell in cells):
                rows[line] = row
        return pd.DataFrame(rows, self.body.columns).T.head(MAX_UNIT_ROWS if self.has_number.any() else 0)

    def unit_below(self, position: int) -> str | None:
        cells = [cell for cell in self.unit_rows[position] if cell]
        bracketed = [cell[1:-1].strip() for cell in cells if re.fullmatch(r"\[.*\]|\(.*\)", cell)]
        return next((unit for unit in (bracketed or cells)[:1] if unit.strip("-")), None)

    def data(self) -> pd.DataFrame:
        """The body without units, comments, empty rows and lines of text."""
        if self.header.doubts:
            raise TableError(
                f"{self.grid.place(self.line)}: {self.header.doubts[0]}. Rename a column, or give the exact "
                'header in the spec as column = "...".'
            )
        body, has_number = self.body, self.has_number
        wordy = body[~has_number]
        filled = sum(~is_empty(wordy[position]) for position in self.numeric)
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
        kept &= ~self._comments
        remarks = (filled > 0).reindex(body.index, fill_value=False) & ~self._comments & ~units
        if len(lines := body.index[(has_number | remarks) & ~kept]):
            self.notes.append(
                f"Left out {self.grid.name_lines(lines)} of {self.grid.source}: text or comment."
            )
        self._check_widths(body[kept])
        return body[kept]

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
            wrong |= short
        elif short.any() and is_number(rows[last][widths > last]).all():
            wrong |= short & (widths > last).any()
        if wrong.any():
            line = wrong.idxmax()
            fix = "Write an empty cell for each missing value" if widths[line] < expected else "Add a header"
            if self.grid.separator == " ":
                fix = "Write NA for a missing value, and put quotes around text with spaces"
            elif self.grid.separator == "," and widths[line] > expected:
                fix = "Put quotes around a cell that holds a comma, or separate the cells with semicolons"
            raise TableError(
                f"{self.grid.place(line)} has {widths[line]} cells, but the header on line {self.line} has "
                f"{expected}, so its values may be in the wrong columns. {fix}."
            )


def choose_tables(
    grids: list[Grid], columns: tuple[Column, ...], sheet: str | int | None, table: str | int | None
) -> list[Table]:
    """The only table with the campaign's columns, or those that the user chose."""
    chosen = grids if sheet is None else _choose_sheets(grids, sheet)
    headers = [(grid, *_first_header(grid, columns)) for grid in chosen]
    found = [_tables(grid, line, header, columns) for grid, line, header in headers if not header.missing]
    if not found:
        grid, line, header = min(headers, key=lambda entry: (len(entry[2].missing), not entry[2].cells))
        if not any(header.cells):
            raise TableError(f"{grid.source} is empty. It needs a header and at least one row.")
        raise header.refusal(grid.source if grid.headed else grid.place(line))
    found = [tables for tables in found if any(one.has_number.any() for one in tables)] or found[:1]
    if len(found) > 1 and sheet is None:
        names = ", ".join(quote(tables[0].grid.sheet or "") for tables in found)
        raise TableError(
            f"{found[0][0].grid.source} is one of {len(found)} sheets with the campaign's columns: {names}. "
            "Choose with --sheet NAME, or --sheet all."
        )
    return [one for tables in found for one in _choose_stacked(tables, table)]


def _choose_sheets(grids: list[Grid], sheet: str | int) -> list[Grid]:
    if grids[0].sheet is None:
        raise TableError(f"{grids[0].source} is not a spreadsheet, so it has no sheets. Leave out --sheet.")
    names = {grid.sheet or "": grid for grid in grids}
    choices = {"all": grids} | {str(number): [grid] for number, grid in enumerate(grids, 1)}
    if not isinstance(sheet, int):
        choices |= {name.strip().casefold(): [grid] for name, grid in names.items()}
    if (key := str(sheet).strip().casefold()) not in choices:
        listed = ", ".join(map(quote, names))
        raise TableError(f"There is no sheet '{sheet}' among {listed}.{did_you_mean(str(sheet), names)}")
    return choices[key]


def _choose_stacked(tables: list[Table], table: str | int | None) -> list[Table]:
    grid = tables[0].grid
    filled = [one for one in tables if one.has_number.any()] or tables[-1:]
    choices = {"all": filled} | {str(number): [one] for number, one in enumerate(tables, 1)}
    if table is None and len(filled) == 1:
        return filled
    if str(table).lower() in choices:
        return choices[str(table).lower()]
    raise TableError(
        f"{grid.source} holds {len(tables)} table{'s' * (len(tables) > 1)} with the campaign's columns, "
        f"starting on {grid.name_lines(pd.Index([one.line for one in tables]))}. "
        f"Choose with --table N (1 to {len(tables)}), or --table all."
    )


def _first_header(grid: Grid, columns: tuple[Column, ...]) -> tuple[int, Header]:
    """The first row that names the columns, else the one that comes closest."""
    top = grid.cells.head(1 if grid.headed or grid.separator else MAX_PREAMBLE + 1)
    rows = dict(zip(top.index, top.to_numpy().tolist(), strict=True))
    best = 1, match_header([], columns)
    for line in sorted(rows, key=lambda line: -mentions(" ".join(rows[line]), columns))[:50]:
        header = match_header(rows[line], columns)
        if len(header.missing) < len(best[1].missing) or not any(best[1].cells):
            best = line, header
        if not header.missing:
            break
    return best


def _tables(grid: Grid, line: int, header: Header, columns: tuple[Column, ...]) -> list[Table]:
    whole = Table(grid, line, header, grid.cells.loc[line + 1 :])
    if not whole.numeric:
        raise header.refusal(grid.place(line), columns[:1])
    headers = {line: header}
    required = sum(column.required for column in columns)
    wordy = whole.body[~whole.has_number]
    wordy = wordy[((wordy != "").sum(axis=1) >= max(required, 1)) & ~wordy[0].str.match(rf"{COMMENT}\s*$")]
    for at, cells in zip(wordy.index, wordy.to_numpy().tolist(), strict=True):
        if grid.headed or mentions(" ".join(cells), columns) < required:
            continue
        # A remark may mention the columns, but a header has as many cells as the rows below it.
        remark = grid.separator == " " and sum(map(bool, cells)) != len([*filter(None, header.cells)])
        if not remark and not (another := match_header(cells, columns)).missing and another.matches:
            headers[at] = another
        if len(headers) > MAX_TABLES:
            raise TableError(f"{grid.source} is over the limit of {MAX_TABLES:,} tables. Split it.")
    if len(headers) == 1:
        return [whole]
    ends = [*list(headers)[1:], grid.cells.index[-1] + 1]
    return [
        Table(grid, start, header, grid.cells.loc[start + 1 : end - 1])
        for (start, header), end in zip(headers.items(), ends, strict=True)
    ]
