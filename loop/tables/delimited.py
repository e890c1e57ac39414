"""Text to cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from loop.errors import TableError
from loop.fitting.measurements import Indices
from loop.tables.dialect import find_header, has_row_names, split_line, words_below
from loop.tables.grid import Grid
from loop.tables.headers import Column
from loop.tables.limits import MAX_COLUMNS, MAX_PREAMBLE, check_size

_RAGGED = pa.large_list(pa.large_string())
_EMPTY = pa.scalar("", pa.large_string())
_ROW_NAMES = "row.names"
_BATCH = 4_000_000  # characters that are split at a time, which bounds the working copies


def split_text(source: str, text: str, columns: tuple[Column, ...]) -> Grid:
    """The cells from the first header on."""
    check_size(source, rows=text.count("\n") - 1)
    top = [line[0] for line in islice(re.finditer(r"(?m)^.*$", text), MAX_PREAMBLE + 1)]
    start, separator, header = find_header(source, top, columns)
    at, names = sum(len(line) + 1 for line in top[:start]), list(header.cells)
    if names and has_row_names(top[start:], separator, len(names)):
        names.insert(0, _ROW_NAMES)
        top[start] = _ROW_NAMES + separator + top[start]
        text, at = _ROW_NAMES + separator + text[at:], 0
    batches = _lines(text, at)
    if separator == " ":
        # No-break spaces keep the words of one header together, and a date with its time.
        spelled = " ".join(name.replace(" ", "\xa0") for name in names) or top[start]
        stamped = words_below(top, start) == len(names) + 1
        batches = (_spaced(lines, top[start], spelled, stamped) for lines in batches)
    parts: list[list[pa.Array]] = []  # of each column
    widths, numbers, n_rows = [], [], 0
    for rows, lines in _split(source, batches, start, separator):
        counts = pc.list_value_length(rows).to_numpy()
        n_rows += len(rows)
        check_size(source, n_rows - 2, max(int(counts.max()), len(parts)))
        cells, firsts = pc.utf8_trim_whitespace(rows.flatten()), np.cumsum(counts) - counts
        parts += [[pa.repeat(_EMPTY, n_rows - len(rows))] for _ in range(len(parts), counts.max())]
        for i, part in enumerate(parts):
            part.append(cells.take(pa.array(firsts + i, mask=counts <= i)).fill_null(""))
        widths.append(counts)
        numbers.append(lines)
    index = pd.Index(np.concatenate(numbers))
    joined = {i: pd.array(pa.concat_arrays(parts.pop(0)), dtype="str") for i in range(len(parts))}
    preamble = [split_line(line[:1000], separator) for line in top[:start]]
    width = pd.Series(np.concatenate(widths), index)
    return Grid(source, pd.DataFrame(joined, index), separator, width, preamble=preamble)


def _lines(text: str, at: int) -> Iterator[pa.Array]:
    while at <= len(text):
        end = text.find("\n", at + _BATCH) % (len(text) + 1)  # Not found is -1: the end of the text.
        yield pc.split_pattern(pa.array([text[at:end]], pa.large_string()), "\n").flatten()
        at = end + 1


def _spaced(lines: pa.Array, header: str, spelled: str, stamped: bool) -> pa.Array:
    lines = pc.if_else(pc.equal(lines, header), pa.scalar(spelled, pa.large_string()), lines)
    lines = pc.replace_substring(lines, "\t", " ")
    lines = pc.replace_substring_regex(lines, r'(\d) +# [^"]*$', r"\1")  # a remark after the numbers
    if stamped:
        lines = pc.replace_substring_regex(lines, r"(\d[-/.]\d+[-/.]\d+) (\d\d?:\d\d)", "\\1\xa0\\2")
    return pc.ascii_trim_whitespace(lines)


def _split(
    source: str, batches: Iterator[pa.Array], done: int, separator: str
) -> Iterator[tuple[pa.Array, Indices]]:
    """Batches of rows, with the line that each starts on. Arrow does what it can, far quicker than csv."""
    cell = f'(?:"[^"{separator}]{"+" if separator == " " else "*"}"|[^"{separator}]*)'
    plain = f"^{cell}(?:[{separator}]{cell})*$"  # No quotes, or only needless ones.
    for lines in batches:
        quoted = pc.any(pc.match_substring_regex(lines, '"')).as_py()
        long = pc.utf8_slice_codeunits(
            lines.filter(pc.greater(pc.binary_length(lines), MAX_COLUMNS)), 0, 10**6
        )
        gaps = pc.max(
            pc.count_substring_regex(long, r"\s+" if separator == " " else f"[{separator}]")
        ).as_py()
        check_size(source, columns=(gaps or 0) // (50 if quoted else 1))  # Those in quotes may be text.
        if quoted and not pc.all(pc.match_substring_regex(lines, plain)).as_py():
            rest = (line for batch in chain([lines], batches) for line in batch.to_pylist())
            yield from _unquote(source, rest, done, separator)
            return
        lines = pc.replace_substring(lines, '"', "") if quoted else lines
        rows = pc.ascii_split_whitespace(lines) if separator == " " else pc.split_pattern(lines, separator)
        yield rows, np.arange(len(lines)) + done + 1
        done += len(lines)


def _unquote(
    source: str, lines: Iterator[str], start: int, separator: str
) -> Iterator[tuple[pa.Array, Indices]]:
    """A quoted cell may hold separators, and span lines."""
    span: list[str] = []  # the lines of the row that is being read

    def remembered() -> Iterator[str]:
        for line in lines:
            span.append(line)
            yield line + "\n"

    def records() -> Iterator[tuple[list[str], int]]:
        done, width = start, 0
        try:
            for cells in csv.reader(remembered(), delimiter=separator, skipinitialspace=True):
                width = width or len(cells)
                if len(span) > 1:
                    _check_span(span, separator, width - 1)
                yield cells, done + 1
                done += len(span)
                span.clear()
        except csv.Error:
            check_size(source, longest=len(span[-1]))
            raise TableError(
                f'{source}, line {done + 1}: a quotation mark (") opens a cell that runs on '
                "into the next rows. Close it or remove it."
            ) from None

    def batches() -> Iterator[tuple[pa.Array, Indices]]:
        remaining = records()
        while batch := list(islice(remaining, 500)):  # Small batches spare the garbage collector.
            rows, numbers = zip(*batch, strict=True)
            yield pa.array(rows, _RAGGED), np.array(numbers)

    small = batches()
    while group := list(islice(small, 100)):
        rows, numbers = zip(*group, strict=True)
        yield pa.concat_arrays(list(rows)), np.concatenate(numbers)


def _check_span(span: list[str], separator: str, separators_a_row: int) -> None:
    """A stray quotation mark, or two ditto marks, would swallow rows without a sign."""
    list(csv.reader(span, delimiter=separator, skipinitialspace=True, strict=True))
    if separator != " " and all(line.count(separator) >= separators_a_row for line in span):
        raise csv.Error
