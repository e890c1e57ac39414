"""What can be exported, and how a file's name tells which."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from loop.equations.spelling import require
from loop.errors import CampaignError


@dataclass(frozen=True)
class Format:
    suffix: str
    media_type: str


TABLES = ("measurements", "models", "parameters", "requests", "runs", "verdicts", "iterations", "systems")
EQUATIONS = {
    "latex": Format(".tex", "text/x-tex"),
    "sympy": Format(".txt", "text/plain"),
    "numpy": Format(".py", "text/x-python"),
    "spreadsheet": Format(".txt", "text/plain"),
}
FORMATS = (
    EQUATIONS | {"html": Format(".html", "text/html")} | dict.fromkeys(TABLES, Format(".csv", "text/csv"))
)

_ALIASES = {"tex": "latex", "python": "numpy", "excel": "spreadsheet", "report": "html"}
_BY_SUFFIX = {".tex": "latex", ".py": "numpy", ".html": "html", ".htm": "html", ".csv": "csv"}
# A program that opens a file so named would not find what it expects.
_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".tsv", ".pdf", ".docx", ".png", ".zip")


def choose_format(name: str | None, table: str | None, output: Path | None) -> str:
    """One of FORMATS: the one named, else the one that the file's name tells, else LaTeX."""
    suffix = output.suffix.lower() if output else ""
    if suffix in _NOT_WRITTEN:
        raise CampaignError(
            f"eqloop writes no {suffix} file. End the name in .html, .csv, .tex, .py or .txt."
        )
    if name is None and table is None and output and suffix not in _BY_SUFFIX:
        raise CampaignError(
            f"The name {output} does not tell the format. End it in .html, .csv, .tex or .py, "
            "or give --format."
        )
    name = (name or ("csv" if table else _BY_SUFFIX.get(suffix, "latex"))).lower()
    name = require(_ALIASES.get(name, name), ("csv", *FORMATS), "a format")
    if table is not None and name not in ("csv", require(table, TABLES, "a table")):
        raise CampaignError(f"--table is for --format csv, not {name}. Leave one of them out.")
    if name != "csv":
        return name
    return table or (output.stem if output and output.stem in TABLES else "measurements")
