"""The unit that a file states for a column, wherever it does."""

from __future__ import annotations

import re
from string import ascii_uppercase

import pandas as pd

from loop.errors import TableError
from loop.tables.grid import COMMENT, quote
from loop.tables.headers import Match, fold, stem
from loop.tables.layout import Table
from loop.tables.numbers import is_empty
from loop.tables.units import bracketed, convertible, is_known, same_spelling

_CAPTION = r"(?:units?|einheit(?:en)?|unités?|unidad(?:es)?)"
_NO_UNIT = (  # in the brackets of a header
    r"(?i)-*|(?:mean|avg|average|meas|measured|obs|observed|actual|set ?(?:point)?|nominal|sample|raw|net|"
    r"corr|corrected|initial|final|total|inlet|outlet)\.?"
)
_LONGEST = 20  # characters in a unit that nothing marks as one


def stated_unit(table: Table, cells: pd.DataFrame, match: Match, wanted: str | None) -> str | None:
    """From the header, a row next to it or a column of units; failing those, from a remark above."""
    position, header = match.position, table.heading(match.position)
    in_header = None if re.fullmatch(_NO_UNIT, match.unit or "") else match.unit
    places = {
        "the row below": table.unit_below(position),
        "the header": in_header,
        "the next column": _unit_beside(table, cells, position, wanted),
        "the row above": next(
            filter(None, (_unit_in(row, table, position, wanted) for row in table.above)), None
        ),
    }
    stated = [(place, unit) for place, unit in places.items() if unit]
    for place, unit in stated[1:]:
        first_place, first = stated[0]
        if not same_spelling(unit, first) and convertible(unit, first):
            raise TableError(
                f"{table.grid.place(table.line, header)}: {place} says {quote(unit)}, but {first_place} "
                f"says {quote(first)}. Correct one of them."
            )
    if in_header and match.literal and not (wanted and _fits(in_header, wanted)):
        stated.remove(("the header", in_header))  # It is part of the name.
    if wanted and not stated:
        _check_unaligned(table, header, wanted)
    found = stated[0][1] if stated else _unit_mentioned(table, stem(header), wanted)
    if wanted:
        found = found or _unit_of_axis(table, position, wanted)
        _check_unchanged(table, cells, position, found or wanted)
    return found


def _check_unchanged(table: Table, cells: pd.DataFrame, position: int, unit: str) -> None:
    """A lone unit between the rows would pass for a remark."""
    words = table.body[position][~table.has_number]
    words = words[(words.index > cells.index.min()) & (words.index < cells.index.max()) & ~is_empty(words)]
    for line, word in words.drop_duplicates().head(20).items():
        if _fits(other := bracketed(word) or word, unit) and not same_spelling(other, unit):
            raise _changed(table.grid.place(line, table.heading(position)), unit, other)


def _changed(place: str, before: str, after: str) -> TableError:
    return TableError(
        f"{place}: the unit changes from {quote(before)} to {quote(after)}. Give all rows in one."
    )


def _fits(text: str, wanted: str | None) -> bool:
    """Whether text that may be anything is a unit of the wanted kind, or of any kind if none is wanted."""
    if not 0 < len(text) <= _LONGEST:
        return False
    return same_spelling(text, wanted) or convertible(text, wanted) if wanted else is_known(text)


def _is_unit(cell: str) -> bool:
    return bool(re.fullmatch(r"\[.*\]|\(.*\)|-+|1", cell)) or _fits(cell, None)


def _unit_in(row: list[str], table: Table, position: int, wanted: str | None) -> str | None:
    """A row above may as well hold a title, names of groups of columns, or a detail such as `Batch, C`."""
    row = [re.sub(rf"(?i)^{_CAPTION}: +", "", cell) for cell in row]
    filled = [cell for cell in row if cell]
    if table.grid.separator == " " and len(filled) != sum(map(bool, table.header.cells)):
        return None
    if position >= len(row) or not row[position] or any(re.fullmatch(r"[-+\d.,]{2,}|[02-9]", c) for c in row):
        return None
    if len(filled) > 1 and ascii_uppercase.startswith("".join(filled)):  # A spreadsheet's column letters.
        return None
    cell = row[position]
    unit = bracketed(cell) or cell
    others = [other for other in filled if not re.fullmatch(rf"(?i){_CAPTION}:?", other)]
    if len(filled) == 1 or cell == table.header.cells[position]:
        return unit if (wanted or unit != cell) and _fits(unit, wanted) else None
    if all(len(other) <= _LONGEST for other in others) and all(map(_is_unit, others)):
        return unit if unit.strip("-") else None
    is_name = re.fullmatch(r"[^\W\d]|[A-Z][a-z]{2,}", cell)  # as Pascal may be
    is_detail = is_name and filled[1:] == [cell] and len(others) == 2
    return unit if not is_detail and (wanted or unit != cell) and _fits(unit, wanted) else None


def _unit_beside(table: Table, cells: pd.DataFrame, position: int, wanted: str | None) -> str | None:
    """A column `unit` to the right of the numbers, or one such as `T unit` anywhere."""
    own = re.escape(fold(stem(table.header.cells[position])))
    for i in table.unit_columns:
        named = rf"(?:{own}\W?){'?' * (i == position + 1)}{_CAPTION}"
        if re.fullmatch(named, fold(table.header.cells[i])):
            distinct = cells[i][cells[position] != ""].drop_duplicates().head(20)
            units = distinct[[_fits(unit, wanted) for unit in distinct]]
            if len(units) > 1 and (wanted or convertible(*units.iloc[:2])):
                raise _changed(table.grid.place(units.index[1], table.heading(i)), *units.iloc[:2])
            return units.iloc[0] if len(units) == 1 else None
    return None


def _check_unaligned(table: Table, header: str, wanted: str) -> None:
    """Among spaces an empty cell cannot be seen, so a short row of units has no known columns."""
    n_columns = sum(map(bool, table.header.cells))
    for row in (*table.above[:1], *table.lead_in) if table.grid.separator == " " else ():
        words = re.sub(f"^{COMMENT}+", "", " ".join(row)).split()
        units = [bracketed(word) or word for word in words]
        if not 0 < len(words) != n_columns or any(same_spelling(unit, wanted) for unit in units):
            continue
        fitting = [unit for unit in units[:50] if _fits(unit, wanted)]
        if fitting and 2 * sum(map(_is_unit, words[:50])) >= len(words):
            raise TableError(
                f"{table.grid.place(table.line, header)}: a row of units has {quote(fitting[0])}, but not "
                "one word for each column. Write - where a column has no unit, and no space within a unit."
            )


def _unit_of_axis(table: Table, position: int, wanted: str) -> str | None:
    """Instruments call the first column x and the others y: `Horizontal Units,ms`, `Y_Unit_Label,mV,V`."""
    axis = "y|vertical" if position else "x|horizontal"
    found = re.search(rf"(?im)^\W*(?:{axis})[ _]?units?(?:_label)?[:=, ]+(.+)", table.remarks)
    units = found[1].split(", ") if found else []
    units = units if len(units) == 1 else units[max(position - 1, 0) :]
    return units[0] if units and _fits(units[0], wanted) else None


def _unit_mentioned(table: Table, name: str, wanted: str | None) -> str | None:
    """As in `# Column 1: energy eV` or `Rate against T (°C)`, but not `Room T (°C)` or `T (°C): 21`."""
    spelled = re.escape(re.sub(rf"^{COMMENT}+\s*", "", name))
    mention = (
        rf"(?m)(?:^|[#%/:;,(]|\b(?:and|vs\.?|versus|against))[ \t]*(?{'i' * (len(name) > 2)}:{spelled})"
        rf"(?: (?i:{_CAPTION}))?(?:[ :=,]+(?:in )?|(?=[(\[]))"
        r"(\([^()\n]+\)|\[[^\]\n]+\]|[^\s,;()]+)(?= *(?:$|[,;)]|and |vs))(?![ ,;]*[-+\d])"
    )
    found = [bracketed(text) or text for text in re.findall(mention, table.remarks)[:20]]
    return next((unit for unit in found if (wanted or len(unit) > 1) and _fits(unit, wanted)), None)
