"""Files of every format, and DataFrames, as grids. The content tells the format, not the file's name."""

from __future__ import annotations

import io
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeAlias

import pandas as pd

from loop.errors import TableError
from loop.tables.delimited import split_text
from loop.tables.encoding import decode
from loop.tables.grid import Grid
from loop.tables.headers import Column
from loop.tables.limits import check_size
from loop.tables.records import frame_grid, json_grid, parquet_grid


@dataclass(frozen=True)
class Upload:
    """A file's content, in any format. Its label names it in messages, and is never opened."""

    label: str
    content: bytes = field(repr=False)


Source: TypeAlias = str | os.PathLike[str] | Upload | pd.DataFrame


def load(source: Source) -> Upload | pd.DataFrame:
    """In memory, where it can be read more than once."""
    if isinstance(source, Upload | pd.DataFrame):
        return source
    if not isinstance(source, str | os.PathLike):
        raise TableError(f"Give a file's path or a pandas DataFrame, not a {type(source).__name__}.")
    path = os.fspath(source)
    label = "standard input" if path == "-" else path
    try:
        if path == "-":
            return _read(label, sys.stdin.buffer)
        with Path(os.path.expanduser(path)).open("rb") as file:
            check_size(label, size=os.fstat(file.fileno()).st_size)
            return _read(label, file)
    except OSError as error:
        raise TableError(f"Cannot read {label}: {error.strerror}.") from None
    except ValueError:
        raise TableError(f"{path!r} is not a possible name of a file.") from None


def _read(label: str, file: BinaryIO) -> Upload:
    """Piece by piece, because a pipe does not tell its size."""
    content = io.BytesIO()
    while piece := file.read(1 << 22):
        content.write(piece)
        check_size(label, size=content.tell())
    return Upload(label, content.getvalue())


def read_grids(source: Source, columns: tuple[Column, ...]) -> tuple[str, list[Grid]]:
    """The source's label, and a grid for each of its sheets."""
    file = load(source)
    if isinstance(file, pd.DataFrame):
        return "DataFrame", [frame_grid("DataFrame", file)]
    label, raw = file.label, file.content
    check_size(label, size=len(raw))
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from loop.tables.workbooks import read_workbook

        return label, read_workbook(label, raw)
    if raw.startswith(b"PAR1"):
        return label, [parquet_grid(label, raw)]
    text = decode(raw)
    if text is None or "\0" in text[:8]:
        raise TableError(
            f"{label} is not a spreadsheet, Parquet, or text in UTF-8, UTF-16 or Windows-1252. "
            "If it is compressed, unpack it; otherwise save it as CSV in UTF-8."
        )
    text = text.replace("\0", " ")  # Loggers pad with it.
    if not text or text.isspace():
        raise TableError(f"{label} is empty. It needs a header and at least one row.")
    if re.match(r'\s*(?:\{\s*["}]|\[\s*[{\[\]])', text) or label.lower().endswith((".json", ".jsonl")):
        return label, [json_grid(label, text)]
    return label, [split_text(label, text, columns)]
