"""Which of a file's sheets and stacked tables hold the campaign's columns, and which are meant."""

from __future__ import annotations

from itertools import dropwhile, takewhile

import pandas as pd

from loop.equations.spelling import did_you_mean
from loop.errors import TableError
from loop.tables.grid import COMMENT, Grid, quote
from loop.tables.headers import Column, Header, match_header, mentions
from loop.tables.layout import MAX_UNIT_ROWS, Table, is_unit_row
from loop.tables.limits import MAX_COLUMNS, MAX_PREAMBLE, MAX_TABLES, check_limit
from loop.tables.numbers import is_number


def choose_tables(
    grids: list[Grid], columns: tuple[Column, ...], sheet: str | int | None, table: str | int | None
) -> list[Table]:
    """The only table with the campaign's columns, or those that the user chose."""
    chosen = grids if sheet is None else _choose_sheets(grids, sheet)
    headers = [(grid, *_first_header(grid, columns)) for grid in chosen]
    found = [_tables(grid, line, header, columns) for grid, line, header in headers if not header.missing]
    if not any(map(_has_numbers, found)):
        turned = [_tables(*entry, columns) for grid in chosen if (entry := _on_its_side(grid, columns))]
        found = [*filter(_has_numbers, turned)] or found
    if not found:
        grid, line, header = min(headers, key=lambda entry: (len(entry[2].missing), not entry[2].cells))
        if not any(header.cells):
            raise TableError(f"{grid.source} is empty. It needs a header and at least one row.")
        raise header.refusal(grid.source if grid.headed else grid.place(line))
    found = [*filter(_has_numbers, found)] or found[:1]
    if len(found) > 1 and sheet is None:
        names = ", ".join(quote(tables[0].grid.sheet or "") for tables in found)
        raise TableError(
            f"{found[0][0].grid.source} is one of {len(found)} sheets with the campaign's columns: {names}. "
            "Choose with --sheet NAME, or --sheet all."
        )
    return [one for tables in found for one in _choose_stacked(tables, table)]


def _has_numbers(tables: list[Table]) -> bool:
    return any(table.has_number.any() for table in tables)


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
        # Among rows that miss as much, the header is likelier one of several words than a title.
        if (len(header.missing), _is_lone(header)) < (len(best[1].missing), _is_lone(best[1])) or not any(
            best[1].cells
        ):
            best = line, header
        if not header.missing:
            break
    return best


def _is_lone(header: Header) -> bool:
    return sum(cell[:1].isalpha() for cell in header.cells) < 2


def _on_its_side(grid: Grid, columns: tuple[Column, ...]) -> tuple[Grid, int, Header] | None:
    """A table with a measurement in each column. Numbers below the names belong to some other table."""
    first = next((column for _, column in grid.cells.items() if (column != "").any()), None)
    if grid.headed or first is None or len(first) > MAX_COLUMNS or is_number(first).any():
        return None
    header = match_header(first.tolist(), columns)
    return None if header.missing else (grid.transposed(), first.name + 1, header)


def _tables(grid: Grid, line: int, header: Header, columns: tuple[Column, ...]) -> list[Table]:
    preamble = [*grid.preamble, *grid.cells.loc[: line - 1].to_numpy().tolist()]
    above = [*takewhile(any, dropwhile(lambda row: not any(row), preamble[: -MAX_UNIT_ROWS - 1 : -1]))]
    whole = Table(grid, line, header, grid.cells.loc[line + 1 :], preamble, above)
    if not whole.numeric:
        raise header.refusal(grid.place(line), columns[:1])
    headers = {line: header}
    required = sum(column.required for column in columns)
    wordy = whole.body[~whole.has_number]
    wordy = wordy[((wordy != "").sum(axis=1) >= max(required, 1)) & ~wordy[0].str.match(rf"{COMMENT}\s*$")]
    wordy = wordy[sum(~is_number(column) & (column != "") for _, column in wordy.items()) >= max(required, 1)]
    for at, cells in zip(wordy.index, wordy.to_numpy().tolist(), strict=True):
        if grid.headed or mentions(" ".join(cells), columns) < required:
            continue
        # A remark may mention the columns, but a header has as many cells as the rows below it.
        remark = grid.separator == " " and sum(map(bool, cells)) != len([*filter(None, header.cells)])
        if not remark and not (another := match_header(cells, columns)).missing and another.matches:
            headers[at] = another
        check_limit(grid.source, len(headers), MAX_TABLES, "tables")
    if len(headers) == 1:
        return [whole]
    # A row of words just above a header, such as its units, is no part of the table before.
    starts, aboves = list(headers), [above]
    for start in starts[1:]:
        row = grid.cells.loc[: start - 1].iloc[-1]
        aboves.append([row.tolist()] if row.name not in headers and any(row) and is_unit_row(row) else [])
    ends = [start - len(rows) for start, rows in zip(starts[1:], aboves[1:], strict=True)]
    return [
        Table(grid, start, headers[start], grid.cells.loc[start + 1 : end - 1], preamble, rows)
        for start, end, rows in zip(starts, [*ends, grid.cells.index[-1] + 1], aboves, strict=True)
    ]
