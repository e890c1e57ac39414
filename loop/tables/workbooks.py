"""Spreadsheets (xlsx, xls, ods) as grids."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from functools import reduce

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from loop.errors import TableError
from loop.tables.grid import MAX_CELLS, Grid, as_text, check_size

# A formula that a script wrote, and that no spreadsheet has calculated since.
_UNCALCULATED = rb'<c (r="\w+"(?: s="\d+")?)><f>([^<]*)</f>(?:<v ?/>|<v></v>)'


def read_workbook(source: str, raw: bytes) -> list[Grid]:
    try:
        if raw.startswith(b"PK"):
            raw = _with_errors_as_text(source, raw)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        return [_sheet_grid(source, book, name) for name in names]
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise TableError(
            f"{source} cannot be opened as a spreadsheet ({error}). Save it again, as xlsx or CSV."
        ) from None


def _sheet_grid(source: str, book: CalamineWorkbook, name: str) -> Grid:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    check_size(source, *(sheet.end or (0, 0)))
    cells = pd.DataFrame(sheet.to_python(skip_empty_area=False), dtype=object)
    cells.index += 1
    typed = cells.map(lambda cell: isinstance(cell, str))
    cells = pd.DataFrame({i: as_text(column) for i, column in cells.items()})
    return Grid(f"{source}, sheet '{name}'", cells, sheet=name, typed=typed)


def _with_errors_as_text(source: str, raw: bytes) -> bytes:
    """Calamine gives a cell such as #DIV/0! as empty, which would pass for a run not yet done."""
    rewritten = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(raw)) as old, zipfile.ZipFile(rewritten, "w") as new:
        check_size(source, size=sum(part.file_size for part in old.infolist()))
        for name in dict.fromkeys(old.namelist()):
            part = old.read(name)
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                _check_extent(source, part)
                part = part.replace(b' t="e"', b' t="str"')
                part = re.sub(_UNCALCULATED, rb'<c \1 t="str"><v>=\2</v>', part)
            elif name == "content.xml":
                part = part.replace(b' office:string-value=""', b"")
            new.writestr(name, part)
    return rewritten.getvalue()


def _check_extent(source: str, sheet: bytes) -> None:
    """Calamine allocates the whole rectangle, however empty, so one far cell could exhaust memory."""
    if corner := re.search(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"', sheet[:4000]):
        columns = reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, corner[1], 0)
        if int(corner[2]) * columns > MAX_CELLS:
            check_size(source, int(corner[2]), columns)
