"""The columns of a file for which there is no spec yet. Only the target's header is known."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from loop.equations.parser import ALIASES, FUNCTIONS
from loop.errors import TableError
from loop.spec.fields import MAX_TEXT
from loop.tables.choosing import choose_tables
from loop.tables.grid import quote
from loop.tables.headers import UNSPECIFIED, Column, Header, Match, fold, name_and_unit
from loop.tables.labels import GUARDED
from loop.tables.layout import Table
from loop.tables.numbers import NumberReader, is_empty, is_reading
from loop.tables.sources import Source, read_grids
from loop.tables.stated import stated_unit
from loop.tables.summaries import find_summaries
from loop.tables.units import is_known


@dataclass(frozen=True, eq=False)
class Found:
    """A column, in the rows that have a value of the target."""

    header: str  # without its unit, if it is still unlike the others
    unit: str | None
    cells: pd.Series
    numbers: pd.Series  # NaN where a cell has none


@dataclass(frozen=True, eq=False)
class Survey:
    source: str
    target: Found
    others: list[Found]
    options: dict[str, str]  # that reading the same rows again needs


def survey(
    source: Source, target: str, sheet: str | int | None, table: str | int | None, decimal: str | None
) -> Survey:
    """Of all the sheets and stacked tables that have the target, unless some are chosen."""
    columns = (Column(UNSPECIFIED, target.strip()),)
    label, grids = read_grids(source, columns)
    every_sheet = "all" if grids[0].sheet is not None else None
    tables = choose_tables(grids, columns, sheet or every_sheet, table or "all")
    parts = [_columns(one, decimal) for one in tables]
    main = max(parts, key=lambda part: len(part[UNSPECIFIED].cells))
    if main[UNSPECIFIED].cells.empty:
        raise TableError(f"{label} has no numbers under {quote(target)}. Name a column that has some.")

    def joined(key: str) -> Found:
        blanks = [part[UNSPECIFIED].cells.str[:0] for part in parts]
        found = [
            part.get(key) or Found("", None, blank, pd.Series(index=blank.index, dtype=float))
            for part, blank in zip(parts, blanks, strict=True)
        ]
        cells = pd.concat([one.cells for one in found], ignore_index=True)
        numbers = pd.concat([one.numbers for one in found], ignore_index=True)
        unit = main[key].unit or next((one.unit for one in found if one.unit), None)
        return Found(main[key].header, unit, cells, numbers)

    n_sheets = len({one.grid.sheet for one in tables})
    options = {
        "sheet": sheet or (n_sheets > 1 and "all"),
        "table": table or (len(tables) > n_sheets and "all"),
        "decimal": decimal,
    }
    others = [joined(key) for key in main if key != UNSPECIFIED]
    return Survey(
        label, joined(UNSPECIFIED), others, {key: str(value) for key, value in options.items() if value}
    )


def _columns(table: Table, decimal: str | None) -> dict[str, Found]:
    """By their headers, the target apart. One that is there twice can name neither column."""
    target = table.header.matches[UNSPECIFIED].position
    headings = {i: _heading(table, i) for i in range(len(table.header.cells))}
    counts = Counter(headings.values())
    headings = {
        i: text
        for i, text in headings.items()
        if i == target or (counts[text] == 1 and 0 < len(text) <= MAX_TEXT)
    }
    split = {i: _split(text, counts) for i, text in headings.items()}
    measured = table.body[table.has_number]
    numeric = [i for i in headings if i != target and _is_numeric(measured[i])] + [target]
    matches = {headings[i]: Match(i, split[i][1], literal=False) for i in numeric}
    table = replace(table, header=Header(table.header.cells, matches, table.header.doubts))
    cells = table.grid.unmerged(table.data(), [target])
    reader = NumberReader(table.grid, cells, decimal)
    units = {match.position: stated_unit(table, cells, match, None) for match in matches.values()}
    percent = [i for i in numeric if cells[i].str.endswith("%").any()]
    units |= {i: "%" for i in percent if "%" not in (units[i] or "")}
    numbers = pd.DataFrame(
        {i: reader.read(cells[i], headings[i], "%" if i in percent else units[i]) for i in numeric}
    )
    with suppress(TableError):  # The draft is tried on the file, and that reports it.
        filled = [i for i in numeric if i == target or numbers[i].count() >= 0.5 * len(cells)]
        numbers = numbers.drop(find_summaries(table.grid, cells, numbers[filled].to_numpy(), filled, None))
    numbers = (
        numbers.where(numbers.abs() < float("inf")).dropna(subset=[target]).reindex(columns=list(headings))
    )
    stems = Counter(fold(name) for name, _ in split.values())
    found = {}
    for i, (name, _) in split.items():
        header = name if stems[fold(name)] == 1 else headings[i]
        found[UNSPECIFIED if i == target else header] = Found(
            header, units.get(i), cells[i][numbers.index], numbers[i]
        )
    return found


def _heading(table: Table, position: int) -> str:
    text = re.sub(GUARDED, r"\1", table.heading(position))
    return re.sub(r"^(?:#+|//)\s+", "", text) if position == 0 else text


def _split(heading: str, headings: Counter[str]) -> tuple[str, str | None]:
    """The name and unit. `log(m)`, `Time (total)` and a ratio of two columns are names as a whole."""
    for name, unit in name_and_unit(heading):
        is_ratio = unit in headings and heading.endswith(unit)
        is_unit = unit == "-" or "%" in unit or (unit and heading.endswith("]")) or is_known(unit)
        if is_unit and not (is_ratio or name in FUNCTIONS or name in ALIASES):
            return name, unit
    return heading, None


def _is_numeric(cells: pd.Series) -> bool:
    filled = cells[~is_empty(cells)]
    return len(filled) > 0 and is_reading(filled).mean() >= 0.5
