"""Text to cells. The campaign's column names tell which line is the header, and what separates its cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from loop.errors import TableError
from loop.tables.grid import COMMENT, MAX_COLUMNS, MAX_PREAMBLE, Grid, check_size
from loop.tables.headers import Column, Header, match_header, mentions

SEPARATORS = "\t;,|"
_RAGGED = pa.large_list(pa.large_string())
_LONGEST_HEADER = 100_000  # characters


def split_text(source: str, text: str, columns: tuple[Column, ...]) -> Grid:
    """The cells from the first header on."""
    check_size(source, rows=text.count("\n"))
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    start, separator, header = _find_header(source, lines[: MAX_PREAMBLE + 1].to_pylist(), columns)
    lines = lines[start:]
    if separator == " ":
        # No-break spaces keep the words of one header together.
        spelled = " ".join(cell.replace(" ", "\xa0") for cell in header.cells)
        lines = pc.if_else(pc.equal(lines, lines[0]), pa.scalar(spelled, pa.large_string()), lines)
        lines = pc.ascii_trim_whitespace(pc.replace_substring(lines, "\t", " "))
    if '"' in text:
        batches = list(_unquote(source, lines, start, separator))
        rows = pa.concat_arrays([batch for batch, _ in batches])
        numbers = np.concatenate([numbers for _, numbers in batches])
    else:
        rows = pc.ascii_split_whitespace(lines) if separator == " " else pc.split_pattern(lines, separator)
        numbers = np.arange(len(lines)) + start + 1
    widths = pc.list_value_length(rows).to_numpy()
    check_size(source, len(rows), int(widths.max()))
    cells, firsts = pc.utf8_trim_whitespace(rows.flatten()), np.cumsum(widths) - widths
    padded = {
        i: pd.array(cells.take(pa.array(firsts + i, mask=widths <= i)).fill_null(""), dtype="str")
        for i in range(widths.max())
    }
    return Grid(source, pd.DataFrame(padded, index=numbers), separator, pd.Series(widths, index=numbers))


def _find_header(source: str, lines: list[str], columns: tuple[Column, ...]) -> tuple[int, str, Header]:
    """A title or a comment may name the columns too, so a plainly separated line is preferred."""
    usable = [i for i, line in enumerate(lines) if line.strip() and len(line) <= _LONGEST_HEADER]
    if not usable:
        raise TableError(f"{source} has no header in its first {MAX_PREAMBLE:,} lines.")
    counts = {i: mentions(lines[i], columns) for i in usable}
    # Sorting is stable: of the lines that mention the most columns, the first few are tried.
    likely = sorted(usable, key=lambda i: -counts[i])[:50]
    readings = []
    for i in likely:
        wrapped = [lines[i] + "\n", *(line[:1000] + "\n" for line in lines[i + 1 : i + 20])]  # In quotes.
        splits = [(s, next(csv.reader(wrapped, delimiter=s, skipinitialspace=True))) for s in SEPARATORS]
        splits.append((" ", _split_words(lines, i, columns)))
        for separator, cells in splits:
            header = match_header([cell.strip() for cell in cells[: MAX_COLUMNS + 1]], columns)
            commented = bool(re.match(COMMENT, lines[i].lstrip()))
            if separator == " ":
                doubt = 2 + (len(cells) != _words_below(lines, i))
            else:
                doubt = int(commented) if len(cells) > 1 or len(lines[i].split()) == 1 else 3
            readings.append(((len(header.missing), doubt, len(cells) == 1, i), separator, header))
        if min(reading[0] for reading in readings)[:3] == (0, 0, False):
            break
    (*_, line), separator, header = min(readings, key=lambda reading: reading[0])
    if header.missing:
        raise header.refusal(f"{source}, line {line + 1}")
    return line, separator, header


def _split_words(lines: list[str], at: int, columns: tuple[Column, ...]) -> list[str]:
    """The header of a table aligned with spaces, whose names may have spaces of their own."""
    line = re.sub(rf"^\s*{COMMENT}+", "", lines[at]).strip()
    wide = re.split(r"\s{2,}|\t", line)
    if len(wide) > 1 and len(wide) == _words_below(lines, at):
        return [cell.strip('"') for cell in wide]
    known = "|".join(re.escape(column.header) for column in sorted(columns, key=lambda c: -len(c.header)))
    word = rf'"[^"]*"|(?:(?:{known})(?!\S)|[^\s(\[]+)(?:\s*(?:\([^()]*\)|\[[^\[\]]*\]))*(?!\S)|\S+'
    return [cell.strip('"') for cell in re.findall(word, line, re.IGNORECASE)]


def _words_below(lines: list[str], at: int) -> int:
    rows = (line for line in lines[at + 1 : at + 20] if re.search(r"(?:^|\s)[-+]?\.?\d\S*(?:\s|$)", line))
    return len(next((row for row in rows if not re.match(COMMENT, row.lstrip())), "").split())


def _unquote(
    source: str, lines: pa.Array, start: int, separator: str
) -> Iterator[tuple[pa.Array, list[int]]]:
    """Batches of rows, with the line that each starts on: a quoted cell may span lines."""
    texts = lines.to_pylist()
    reader = csv.reader((text + "\n" for text in texts), delimiter=separator, skipinitialspace=True)

    def records() -> Iterator[tuple[list[str], int]]:
        done = width = 0
        try:
            for cells in reader:
                width = width or len(cells)
                if reader.line_num > done + 1:
                    _check_span(texts[done : reader.line_num], separator, width - 1)
                yield cells, start + done + 1
                done = reader.line_num
        except csv.Error:
            raise TableError(
                f'{source}, line {start + done + 1}: a quotation mark (") opens a cell that runs on '
                "into the next rows. Close it or remove it."
            ) from None

    remaining = records()
    while batch := list(islice(remaining, 500)):  # Small batches spare the garbage collector.
        rows, numbers = zip(*batch, strict=True)
        yield pa.array(rows, _RAGGED), list(numbers)


def _check_span(span: list[str], separator: str, separators_a_row: int) -> None:
    """A stray quotation mark, or two ditto marks, would swallow rows without a sign."""
    list(csv.reader(span, delimiter=separator, skipinitialspace=True, strict=True))
    if separator != " " and all(line.count(separator) >= separators_a_row for line in span):
        raise csv.Error
