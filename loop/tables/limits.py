"""How large a table may be. Readers check before they allocate."""

from loop.errors import TableError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
MAX_CELL_LENGTH = 100_000  # characters
MAX_PREAMBLE = 2_000  # lines above the header
MAX_TABLES = 1_000  # stacked in one file or sheet

# Spreadsheets and JSON pass through a Python object for each cell.
MAX_OBJECT_BYTES = 500_000_000
MAX_OBJECT_CELLS = 10_000_000


def check_size(source: str, rows: int = 0, columns: int = 0, size: int = 0, longest: int = 0) -> None:
    check_limit(source, size, MAX_BYTES, "bytes")
    check_limit(source, rows, MAX_ROWS, "rows")
    check_limit(source, columns, MAX_COLUMNS, "columns")
    check_limit(source, rows * columns, MAX_CELLS, "cells")
    check_limit(source, longest, MAX_CELL_LENGTH, "characters in a cell")


def check_objects(source: str, cells: int = 0, size: int = 0) -> None:
    check_limit(source, size, MAX_OBJECT_BYTES, "bytes for a spreadsheet (unpacked) or JSON")
    check_limit(source, cells, MAX_OBJECT_CELLS, "cells for a spreadsheet or JSON")


def check_limit(source: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TableError(f"{source} is over the limit of {limit:,} {what}. Split it, or keep less of it.")
