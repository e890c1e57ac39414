"""Spreadsheets (xlsx, xls, ods) as grids."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

from loop.errors import TableError
from loop.tables.grid import Grid, as_text
from loop.tables.limits import check_objects, check_size
from loop.tables.markup import Marks, is_percentage, read_marks

Sheet = tuple[str, list[list[Any]], Marks]  # its name, rows and marks

_LAST_DAY = 2_900_000  # about the year 9800, where a date's serial number must end


def read_workbook(source: str, raw: bytes) -> list[Grid]:
    try:
        sheets = _zipped_sheets(source, raw) if raw.startswith(b"PK") else _xls_sheets(source, raw)
        grids = [_sheet_grid(source, *sheet) for sheet in sheets]
        if not grids:
            raise ValueError("it has no sheet of cells")
    except (TableError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Damage raises many kinds, and a panic in calamine is no Exception.
        raise TableError(
            f"{source} cannot be opened as a spreadsheet ({str(error)[:200] or 'it is damaged'}). "
            "Save it again, as xlsx or CSV and without a password."
        ) from None
    return grids


def _zipped_sheets(source: str, raw: bytes) -> Iterator[Sheet]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    with ZipFile(io.BytesIO(raw)) as archive:
        marks = read_marks(source, archive)
    if not marks:
        return
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    for entry in book.sheets_metadata:
        if entry.typ == SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(entry.name, load_merged_cells=False)
            yield entry.name, sheet.to_python(skip_empty_area=False), marks[entry.name]


def _xls_sheets(source: str, raw: bytes) -> Iterator[Sheet]:
    """Through xlrd, because calamine does not tell a cell's format."""
    import xlrd.compdoc

    _check_chain(xlrd.compdoc.CompDoc(raw, logfile=io.StringIO(), ignore_workbook_corruption=True))
    book = xlrd.open_workbook(
        file_contents=raw,
        logfile=io.StringIO(),
        formatting_info=True,
        ragged_rows=True,
        on_demand=True,
        ignore_workbook_corruption=True,  # Only of the container, which many exporters write loosely.
    )
    formats = {key for key, entry in book.format_map.items() if is_percentage(entry.format_str or "")}
    styles = {style.xf_index for style in book.xf_list if style.format_key in formats}
    n_cells = 0
    for sheet in book:
        n_cells += sheet.nrows * sheet.ncols
        check_objects(source, n_cells)
        marks = Marks(
            merged=[(left, top, bottom - 1) for top, bottom, left, _ in sheet.merged_cells],
            hidden=[i for i, about in sheet.rowinfo_map.items() if about.hidden],
        )
        rows = [sheet.row_values(i) for i in range(sheet.nrows)]
        for i, row in enumerate(rows):
            for j, cell in enumerate(sheet.row(i)):
                if cell.ctype == xlrd.XL_CELL_ERROR:
                    row[j] = xlrd.error_text_from_code.get(cell.value, "#VALUE!")
                elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                    row[j] = bool(cell.value)
                elif cell.ctype == xlrd.XL_CELL_DATE:
                    row[j] = xlrd.xldate_as_datetime(min(abs(cell.value), _LAST_DAY), book.datemode)
                elif cell.xf_index in styles:
                    marks.percentages.append((i, j))
        check_objects(source, size=sum(len(cell) for row in rows for cell in row if isinstance(cell, str)))
        yield sheet.name, rows, marks


def _check_chain(container: Any) -> None:
    """xlrd would follow a small workbook's sectors round a loop for ever."""
    for stream in container.dirlist:
        if stream.name.lower() in ("workbook", "book") and stream.tot_size < container.min_size_std_stream:
            sector = stream.first_SID
            for _ in container.SSAT:
                sector = container.SSAT[sector] if sector >= 0 else sector
            if sector >= 0:
                raise ValueError("it is damaged")


def _sheet_grid(source: str, name: str, rows: list[list[Any]], marks: Marks) -> Grid:
    # Calamine gives faulty cells as empty, so they may lie beyond its last row and column.
    height = max([len(rows), *(row + 1 for row, _ in marks.faults)])
    width = max([0, *map(len, rows), *(column + 1 for _, column in marks.faults)])
    check_size(source, height, width)
    cells = np.full((height, width), "", dtype=object)
    for i, row in enumerate(rows):
        cells[i, : len(row)] = row
    typed = np.frompyfunc(isinstance, 2, 1)(cells, np.array(str)).astype(bool)
    for i, j in marks.percentages:
        if i < len(cells) and j < cells.shape[1] and type(cells[i, j]) in (int, float):
            cells[i, j] = f"{cells[i, j] * 100:.15g}%"
    for place, fault in marks.faults.items():
        cells[place] = fault
    lines = pd.RangeIndex(1, len(cells) + 1)
    texts = {i: as_text(pd.Series(column, lines, dtype=object)) for i, column in enumerate(cells.T)}
    return Grid(
        f"{source}, sheet '{name}'",
        pd.DataFrame(texts, lines),
        sheet=name,
        typed=pd.DataFrame(typed, lines),
        merged=[(column, first + 1, last + 1) for column, first, last in marks.merged if last > first],
        hidden=[row + 1 for row in marks.hidden],
    )
