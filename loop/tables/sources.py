"""Files of every format, and DataFrames, as grids. The content tells the format, not the file's name."""

from __future__ import annotations

import json
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from loop.errors import TableError
from loop.tables.delimited import split_text
from loop.tables.encoding import decode
from loop.tables.grid import MAX_BYTES, Grid, as_text, check_size
from loop.tables.headers import Column


@dataclass(frozen=True)
class Upload:
    """A file's content, in any format. Its label names it in messages, and is never opened."""

    label: str
    content: bytes = field(repr=False)


Source: TypeAlias = str | os.PathLike[str] | Upload | pd.DataFrame


def read_grids(source: Source, columns: tuple[Column, ...]) -> tuple[str, list[Grid]]:
    """The source's label, and a grid for each of its sheets."""
    if isinstance(source, pd.DataFrame):
        return "DataFrame", [_frame_grid("DataFrame", source)]
    if not isinstance(source, str | os.PathLike | Upload):
        raise TableError(f"Give a file's path or a pandas DataFrame, not a {type(source).__name__}.")
    file = source if isinstance(source, Upload) else _read_file(os.fspath(source))
    label, raw = file.label, file.content
    check_size(label, size=len(raw))
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from loop.tables.workbooks import read_workbook

        return label, read_workbook(label, raw)
    if raw.startswith(b"PAR1"):
        return label, [_parquet_grid(label, raw)]
    text = decode(raw)
    if text is None:
        raise TableError(
            f"{label} is not a spreadsheet, Parquet, or text in UTF-8, UTF-16 or Windows-1252. "
            "If it is compressed, unpack it; otherwise save it as CSV in UTF-8."
        )
    if not text.strip():
        raise TableError(f"{label} is empty. It needs a header and at least one row.")
    if re.match(r'\s*(?:\{\s*["}]|\[\s*[{\[\]])', text) or label.lower().endswith((".json", ".jsonl")):
        return label, [_json_grid(label, text)]
    return label, [split_text(label, text, columns)]


def _read_file(path: str) -> Upload:
    label = "standard input" if path == "-" else path
    try:
        if path == "-":
            raw = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(path).expanduser().open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                check_size(label, size=size)
                raw = file.read(size or MAX_BYTES + 1)  # A pipe has no size.
    except OSError as error:
        raise TableError(f"Cannot read {label}: {error.strerror}.") from None
    return Upload(label, raw)


def _frame_grid(source: str, frame: pd.DataFrame) -> Grid:
    check_size(source, *frame.shape)
    index = frame.index
    if (any(index.names) or index.inferred_type in ("string", "mixed-integer")) and not any(
        name in frame.columns for name in index.names
    ):
        frame = frame.reset_index(allow_duplicates=True)
    cells = {
        i: pd.concat([pd.Series([str(name).strip()], dtype="str"), as_text(column)], ignore_index=True)
        for i, (name, column) in enumerate(frame.items())
    }
    return Grid(source, pd.DataFrame(cells), headed=True)


def _parquet_grid(source: str, raw: bytes) -> Grid:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(raw))
        unpacked = sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups))
        check_size(source, file.metadata.num_rows, file.metadata.num_columns, unpacked)
        return _frame_grid(source, file.read().to_pandas(integer_object_nulls=True))
    except (pa.ArrowException, OSError) as error:
        raise TableError(f"{source} is a damaged Parquet file: {error}") from None


def _json_grid(source: str, text: str) -> Grid:
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, object_pairs_hook=_unique_keys)
    documents, end, gap = [], 0, re.compile(r"\s*")
    try:
        while (end := gap.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            document, end = decoder.raw_decode(text, end)
            documents.append(document)
        return _frame_grid(source, _json_frame(documents[0] if len(documents) == 1 else documents))
    except json.JSONDecodeError as error:
        raise TableError(f"{source}, line {error.lineno}: this is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise TableError(f"{source} is nested too deeply to be a table.") from None
    except (ValueError, TypeError) as error:
        raise TableError(
            f'{source} is not one table: {error}. Write a list of rows: [{{"x": 1, "y": 2}}, ...].'
        ) from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        raise ValueError("an object has the same key twice")
    return content


def _json_frame(content: Any) -> pd.DataFrame:
    """Rows as objects or lists, alone or under a key; or columns as lists or objects; or a single row."""
    match content:
        case {"columns": list(names), "data": [list(), *_] as rows} | [list(names), *rows]:
            if any(not isinstance(row, list) or len(row) != len(names) for row in rows):
                raise ValueError("its rows differ in length")
            return pd.DataFrame(rows, columns=names, dtype=object)
        case list() if content and all(isinstance(row, dict) for row in content):
            check_size("The JSON", len(content), len({key for row in content for key in row}))
            return pd.DataFrame(content, dtype=object)
        case dict():
            lists = {key: value for key, value in content.items() if isinstance(value, list)}
            tables = [key for key, rows in lists.items() if rows and isinstance(rows[0], dict | list)]
            if len(tables) > 1:
                raise ValueError(f"there are rows under {' and '.join(map(repr, tables))}")
            if tables:
                return _json_frame(content[tables[0]])
            if lists or all(isinstance(value, dict) for value in content.values()):
                columns = {key: value for key, value in content.items() if not isinstance(value, dict)}
                return pd.DataFrame(columns or content, dtype=object).reset_index(drop=True)
            return pd.DataFrame([content], dtype=object)
    raise ValueError("it holds neither rows nor columns")
