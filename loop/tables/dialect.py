"""Which line of a text is the header, and what separates its cells. The campaign's column names tell."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence

from loop.errors import TableError
from loop.tables.grid import COMMENT
from loop.tables.headers import Column, Header, match_header, mentions
from loop.tables.limits import MAX_COLUMNS, MAX_PREAMBLE, check_size

SEPARATORS = "\t;,|"
_LONGEST_HEADER = 100_000  # characters
_NUMBER = re.compile(r"[-+−]?[.,]?\d[-+.,\deE]*%?")


def split_line(line: str, separator: str) -> list[str]:
    """Of one line that is no data, without its comment mark."""
    line = re.sub(r"^\s*(?:#+|//|%+ )", "", line)
    return [cell.strip(' \t"') for cell in line.split(None if separator == " " else separator)]


def find_header(source: str, lines: list[str], columns: tuple[Column, ...]) -> tuple[int, str, Header]:
    """A title or a comment may name the columns too, so a plainly separated line is preferred."""
    usable = [i for i, line in enumerate(lines) if line.strip() and len(line) <= _LONGEST_HEADER]
    if not usable:
        check_size(source, longest=max(map(len, lines)))
        raise TableError(f"{source} has no header in its first {MAX_PREAMBLE:,} lines.")
    required = sum(column.required for column in columns)
    # A header with an open quote may go on in the next lines.
    counts = {
        i: mentions(" ".join(lines[i : i + 1 + 9 * (lines[i].count('"') % 2)])[:_LONGEST_HEADER], columns)
        for i in usable
    }
    # Sorting is stable: of the lines that mention the most columns, the first few are tried.
    readings: list[tuple[tuple[int, int, bool, int], str, Header]] = []
    for i in sorted(usable, key=lambda i: -counts[i])[:50]:
        best = min((reading[0][:3] for reading in readings), default=(required + 1,))
        if best == (0, 0, False) or required - counts[i] > best[0] or (readings and not counts[i]):
            break
        wrapped = [lines[i] + "\n", *(line[:1000] + "\n" for line in lines[i + 1 : i + 20])]  # In quotes.
        splits = [(s, next(csv.reader(wrapped, delimiter=s, skipinitialspace=True))) for s in SEPARATORS]
        splits.append((" ", _split_words(lines, i, columns)))
        for separator, cells in splits:
            header = match_header([cell.strip() for cell in cells[: MAX_COLUMNS + 1]], columns)
            doubt = _doubt(lines, i, separator, header.cells)
            readings.append(((len(header.missing), doubt, len(cells) == 1, i), separator, header))
    (*_, line), separator, header = min(readings, key=lambda reading: reading[0])
    if header.missing or _is_detail(header.cells):
        for candidate in (*SEPARATORS, " "):
            if _is_on_its_side([split_line(lines[i], candidate) or [""] for i in usable], columns):
                return 0, candidate, Header([])
    if header.missing:
        raise header.refusal(f"{source}, line {line + 1}")
    return line, separator, header


def has_row_names(lines: list[str], separator: str, n_names: int) -> bool:
    """R gives them no header, and quotes them. A printed data frame has them left of its first header."""
    header, rows = lines[0], [line for line in lines[1:20] if line.strip() and len(line) <= _LONGEST_HEADER]
    quoted = r'"\d+"' if separator == "," else r'"[^"]+"'  # A cell too many may be due to a decimal comma.
    indent = len(header) - len(header.lstrip(" "))

    def is_named(row: str) -> bool:
        cells = next(csv.reader([row.rstrip(" ")], delimiter=separator, skipinitialspace=True))
        is_quoted = header.startswith('"') and re.match(quoted, row) and row.count('"') < 2 * len(cells)
        is_printed = separator == " " and len(row) == len(header) and cells[0] in row[:indent].split()
        return len(cells) == n_names + 1 and bool(cells[-1] and (is_quoted or is_printed))

    return bool(rows) and all(map(is_named, rows))


def _is_on_its_side(rows: list[list[str]], columns: tuple[Column, ...]) -> bool:
    """Whether the names are in the first column, each before as many cells."""
    if any(_NUMBER.fullmatch(row[0]) for row in rows):
        return False
    header = match_header([row[0] for row in rows], columns)
    widths = {len(rows[match.position]) for match in header.matches.values()}
    return not header.missing and len(widths) == 1 and widths != {1}


def _is_detail(cells: Sequence[str]) -> bool:
    """As `Temperature;25` is, which may name a column without being the header."""
    return any(_NUMBER.fullmatch(cell) for cell in cells[:3])


def _doubt(lines: list[str], at: int, separator: str, cells: Sequence[str]) -> int:
    """0 for a line of plainly separated words, with numbers below that are separated alike."""
    is_detail = _is_detail(cells)
    if separator == " ":
        return 2 + (len(cells) != words_below(lines, at)) + 2 * is_detail
    if len(cells) == 1 and len(lines[at].split()) > 1:
        return 3
    below = (split_line(line[:1000], separator) for line in lines[at + 1 : at + 20])
    supported = any((len(row) > 1) == (len(cells) > 1) and any(map(_NUMBER.fullmatch, row)) for row in below)
    return bool(re.match(COMMENT, lines[at].lstrip())) + 3 * is_detail + (not supported)


def _split_words(lines: list[str], at: int, columns: tuple[Column, ...]) -> list[str]:
    """The header of a table aligned with spaces, whose names may have spaces of their own."""
    line = re.sub(rf"^\s*{COMMENT}+", "", lines[at]).strip()
    wide = re.split(r"\s{2,}|\t", line)
    if len(wide) > 1 and len(wide) == words_below(lines, at):
        return [cell.strip('"') for cell in wide]
    known = "|".join(re.escape(column.header) for column in sorted(columns, key=lambda c: -len(c.header)))
    word = rf'"[^"]*"|(?:(?:{known})(?!\S)|[^\s(\[]+)(?:\s*(?:\([^()]*\)|\[[^\[\]]*\]))*(?!\S)|\S+'
    return [cell.strip('"') for cell in re.findall(word, line, re.IGNORECASE)]


def words_below(lines: list[str], at: int) -> int:
    rows = (line for line in lines[at + 1 : at + 20] if re.search(r"(?:^|\s)[-+]?\.?\d\S*(?:\s|$)", line))
    return len(next((row for row in rows if not re.match(COMMENT, row.lstrip())), "").split())
