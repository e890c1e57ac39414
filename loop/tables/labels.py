"""Names and labels, where pandas is not loaded: those of systems, and of run sheets."""

import re
import unicodedata
from pathlib import PurePath

from loop.errors import TableError

MISSING = ("NA", "NaN", "nan", "#N/A")  # what R, pandas and spreadsheets write for an empty cell
FORMULA = r"'*[-=+@]"  # how text starts that gets an apostrophe before it in a CSV file
GUARDED = rf"^'({FORMULA})"


def system_label(cell: object) -> str:
    """3, 3.0 and " 3" are one system, but 1.1 and 1.10 are two. Empty where the cell names none."""
    text = unicodedata.normalize("NFC", str(cell)).strip()
    text = re.sub(GUARDED, r"\1", text)
    return "" if text in MISSING else re.sub(r"^(-?\d+)(?:\.0+|,00?)$", r"\1", text)


def number_label(value: float) -> str:
    """The label of a system that goes by the value of its property."""
    return system_label(f"{value + 0.0:.12g}")


def check_sheet_name(path: PurePath) -> None:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".json", ".parquet"):
        raise TableError(f"A run sheet is written as CSV. Name it {path.with_suffix('.csv')}.")
