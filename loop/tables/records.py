"""JSON, Parquet and DataFrames as grids: tables that know their own header."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from loop.errors import TableError
from loop.tables.grid import Grid, as_text
from loop.tables.limits import MAX_CELLS, check_limit, check_objects, check_size


def frame_grid(source: str, frame: pd.DataFrame) -> Grid:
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


def parquet_grid(source: str, raw: bytes) -> Grid:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(raw))
        groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
        unpacked = sum(group.total_byte_size for group in groups)
        check_size(source, file.metadata.num_rows, file.metadata.num_columns, unpacked)
        values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
        check_limit(source, values, MAX_CELLS, "cells")  # Lists count by their items.
        # The file holds each distinct text once, so its own figures say little of their total size.
        texts = [column.path for column in file.schema if column.physical_type == "BYTE_ARRAY"]
        encoded = pq.ParquetFile(pa.BufferReader(raw), read_dictionary=texts).read(texts)
        check_size(source, size=sum(_text_size(part) for column in encoded.columns for part in column.chunks))
        return frame_grid(source, file.read().to_pandas(integer_object_nulls=True))
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError, TypeError, LookupError) as error:
        raise TableError(f"{source} is a damaged Parquet file: {error}") from None


def _text_size(cells: pa.Array) -> int:
    if isinstance(cells, pa.DictionaryArray):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    if isinstance(cells, pa.StructArray):
        return sum(map(_text_size, cells.flatten()))
    return _text_size(cells.values) if hasattr(cells, "values") else cells.nbytes


def json_grid(source: str, text: str) -> Grid:
    check_objects(source, text.count(","), len(text))
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, object_pairs_hook=unique_keys)
    documents, end, gap = [], 0, re.compile(r"\s*")
    try:
        while (end := gap.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            document, end = decoder.raw_decode(text, end)
            documents.append(document)
        content = documents[0] if len(documents) == 1 else documents
        units = content.get("units") if isinstance(content, dict) else None
        remarks = [[f"{key}: {unit}"] for key, unit in units.items()] if isinstance(units, dict) else []
        return replace(frame_grid(source, _json_frame(source, content)), preamble=remarks)
    except json.JSONDecodeError as error:
        raise TableError(f"{source}, line {error.lineno}: this is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise TableError(f"{source} is nested too deeply to be a table.") from None
    except (ValueError, TypeError) as error:
        raise TableError(
            f'{source} is not one table: {error}. Write a list of rows: [{{"x": 1, "y": 2}}, ...].'
        ) from None


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        raise ValueError("an object has the same key twice")
    return content


def _json_frame(source: str, content: Any) -> pd.DataFrame:
    """Rows as objects or lists, alone or under a key; or columns as lists or objects; or a single row."""
    match content:
        case {"columns": list(names), "data": [list(), *_] as rows} | [list(names), *rows]:
            if any(not isinstance(row, list) or len(row) != len(names) for row in rows):
                raise ValueError("its rows differ in length")
            return pd.DataFrame(rows, columns=names, dtype=object)
        case list() if content and all(isinstance(row, dict) for row in content):
            _check_sparse(source, content)
            return pd.DataFrame(content, dtype=object)
        case {"0": dict()} | {"1": dict()} if all(map(str.isdigit, content)):
            return _json_frame(source, list(content.values()))
        case dict():
            lists = {key: value for key, value in content.items() if isinstance(value, list)}
            tables = [key for key, rows in lists.items() if rows and isinstance(rows[0], dict | list)]
            if len(tables) > 1:
                raise ValueError(f"there are rows under {' and '.join(map(repr, tables))}")
            if tables:
                return _json_frame(source, content[tables[0]])
            if lists or all(isinstance(value, dict) for value in content.values()):
                columns = {key: value for key, value in content.items() if not isinstance(value, dict)}
                _check_sparse(source, [] if columns else list(content.values()))
                check_size(source, max(map(len, lists.values()), default=0), len(content))
                return pd.DataFrame(columns or content, dtype=object).reset_index(drop=True)
            return pd.DataFrame([content], dtype=object)
    raise ValueError("it holds neither rows nor columns")


def _check_sparse(source: str, objects: list[dict[str, Any]]) -> None:
    """Objects that share few keys make a table far larger than their text."""
    check_objects(source, len(objects) * len({key for entry in objects for key in entry}))
