"""One spelling for each system's label."""

import re
import unicodedata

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
