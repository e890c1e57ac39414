"""Which of a file's sheets and stacked tables hold the campaign's columns, and which are meant."""

from __future__ import annotations

import pandas as pd

from loop.equations.spelling import did_you_mean
from loop.errors import TableError
from loop.tables.grid import COMMENT, MAX_PREAMBLE, Grid, quote
from loop.tables.headers import Column, Header, match_header, mentions
from loop.tables.layout import Table

MAX_TABLES = 1_000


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
