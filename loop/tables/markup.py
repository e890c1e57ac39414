"""What the XML of an xlsx or ods file says beside its values, and whether they are few enough to load."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from loop.tables.limits import check_limit, check_objects, check_size

MAX_GROWTH = 200  # of a workbook as it is unpacked. Real ones grow 5 to 50 times
_SMALL = 20_000_000  # bytes to which any workbook may grow
_MOST_PARTS = 1_000_000  # XML elements in one row


@dataclass
class Marks:
    """Of one sheet. Rows and columns count from 0."""

    percentages: list[tuple[int, int]] = field(default_factory=list)
    faults: dict[tuple[int, int], str] = field(default_factory=dict)  # errors, and formulas without a value
    merged: list[tuple[int, int, int]] = field(default_factory=list)  # a column, its first and its last row
    hidden: list[int] = field(default_factory=list)  # rows


def is_percentage(number_format: str) -> bool:
    """A % in quotes or after a backslash is only shown, and does not multiply by 100."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)


def read_marks(source: str, archive: ZipFile) -> dict[str, Marks]:
    """For each sheet, by its name."""
    parts = archive.infolist()
    unpacked, packed = sum(part.file_size for part in parts), sum(part.compress_size for part in parts)
    check_objects(source, size=unpacked)
    if unpacked > _SMALL:
        check_limit(source, unpacked // (packed + 1), MAX_GROWTH, "times its own size when unpacked")
    scan = _Scan(source, archive)
    return scan.ods() if "content.xml" in archive.namelist() else scan.xlsx()


@lru_cache(maxsize=256)
def _local(name: str) -> str:
    """Without the namespace, which differs between the strict and the usual form of a format."""
    return name.rpartition("}")[2]


def _attributes(element: Element) -> dict[str, str]:
    return {_local(name): value for name, value in element.items()}


@lru_cache(maxsize=4096)
def _column(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + ord(letter) - ord("A") + 1, letters[:9].upper(), 0) - 1


def _position(reference: str) -> tuple[int, int]:
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]) - 1, _column(letters)


class _Scan:
    """Calamine allocates each sheet's whole rectangle, and ends the process if it cannot: so count first."""

    def __init__(self, source: str, archive: ZipFile) -> None:
        self._source, self._archive = source, archive
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        self._cells = self._characters = self._height = self._width = 0

    def _elements(self, part: str, *names: str) -> Iterator[Element]:
        """Each is emptied after use, so that the file is never in memory as a whole."""
        if (name := self._names.get(posixpath.normpath(part).lower())) is None:
            return
        held = 0
        with self._archive.open(name) as file:
            for _, element in iterparse(file):
                held += 1
                if _local(element.tag) in names:
                    yield element
                    element.clear()
                    held = 0
                elif held > _MOST_PARTS:
                    check_limit(self._source, held, _MOST_PARTS, "parts in a row")

    def _reach(self, height: int, width: int) -> None:
        self._height, self._width = max(self._height, height), max(self._width, width)
        check_size(self._source, self._height, self._width)
        check_objects(self._source, self._cells + self._height * self._width, self._characters)

    def _end_sheet(self) -> None:
        self._cells += self._height * self._width
        self._height = self._width = 0

    def xlsx(self) -> dict[str, Marks]:
        links = self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        parts = {link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:] for link in links}
        entries = [_attributes(entry) for entry in self._elements("xl/workbook.xml", "sheet", "calcPr")]
        # A script that writes formulas leaves 0 as their value, and asks for this.
        uncalculated = any(entry.get("fullCalcOnLoad") in ("1", "true") for entry in entries)
        lengths = [sum(map(len, text.itertext())) for text in self._elements("xl/sharedStrings.xml", "si")]
        styles = self._percent_styles()
        return {
            entry["name"]: self._xlsx_sheet(parts[entry["id"]], styles, lengths, uncalculated)
            for entry in entries
            if entry.get("id")
        }

    def _percent_styles(self) -> set[str]:
        formats, styles = {"9": "0%", "10": "0.00%"}, []
        for group in self._elements("xl/styles.xml", "numFmts", "cellXfs"):
            if _local(group.tag) == "numFmts":
                formats |= {entry.get("numFmtId", ""): entry.get("formatCode", "") for entry in group}
            else:
                styles = [entry.get("numFmtId", "") for entry in group]
        return {str(i) for i, number in enumerate(styles) if is_percentage(formats.get(number, ""))}

    def _xlsx_sheet(self, part: str, styles: set[str], lengths: list[int], uncalculated: bool) -> Marks:
        marks, row = Marks(), -1
        for element in self._elements(part, "row", "mergeCell"):
            if _local(element.tag) == "mergeCell":
                corners = [_position(corner) for corner in element.get("ref", "").split(":")]
                marks.merged.append((corners[0][1], corners[0][0], corners[-1][0]))
                continue
            row, column, height, width = int(element.get("r", row + 2)) - 1, -1, 0, 0
            check_size(self._source, row)
            if element.get("hidden") in ("1", "true"):
                marks.hidden.append(row)
            for cell in element:
                row, column = _position(cell.attrib["r"]) if "r" in cell.attrib else (row, column + 1)
                if not len(cell):
                    continue
                height, width = max(height, row + 1), max(width, column + 1)
                if cell.get("s", "0") in styles:
                    marks.percentages.append((row, column))
                if cell.get("t") == "s":
                    self._characters += lengths[int(cell.findtext("{*}v") or 0)]
                elif cell.get("t") == "e":
                    marks.faults[row, column] = cell.findtext("{*}v") or "#VALUE!"
                elif _local(cell[0].tag) == "f" and cell.get("t") != "str":
                    value = cell.findtext("{*}v")
                    if not value or (uncalculated and value == "0"):
                        marks.faults[row, column] = f"={cell[0].text or ''}"
            self._reach(height, width)
        self._end_sheet()
        return marks

    def ods(self) -> dict[str, Marks]:
        sheets, marks, row = {}, Marks(), 0
        for element in self._elements("content.xml", "table-row", "table"):
            about = _attributes(element)
            if _local(element.tag) == "table":
                sheets[about.get("name", "")], marks, row = marks, Marks(), 0
                self._end_sheet()
                continue
            rows, column = range(row, row + abs(int(about.get("number-rows-repeated", 1)))), 0
            if about.get("visibility") in ("collapse", "filter"):
                marks.hidden.append(row)
            for cell in element:
                column = self._ods_cell(cell, rows, column, marks)
            row = rows.stop
        return sheets

    def _ods_cell(self, cell: Element, rows: range, column: int, marks: Marks) -> int:
        """Gives the next cell's column: one element may stand for many cells."""
        about = _attributes(cell)
        columns = range(column, column + abs(int(about.get("number-columns-repeated", 1))))
        if not ("value-type" in about or "formula" in about):
            return columns.stop
        text = "".join(word for paragraph in cell.iterfind("{*}p") for word in paragraph.itertext())
        spaces = sum(abs(int(_attributes(run).get("c", 1))) for run in cell.iterfind(".//{*}s"))
        length = len(text) + spaces + len(about.get("string-value", ""))
        self._characters += length * (rows.stop - rows.start) * (columns.stop - column)
        self._reach(rows.stop, columns.stop)
        places = ((i, j) for i in rows for j in columns)
        if "value-type" not in about and not text:
            marks.faults |= dict.fromkeys(places, "=" + about["formula"].partition("=")[2])
        elif about.get("value-type") == "error" or ("formula" in about and text.startswith(("#", "Err:"))):
            marks.faults |= dict.fromkeys(places, text or "#VALUE!")
        elif about.get("value-type") == "percentage":
            marks.percentages += places
        if (span := int(about.get("number-rows-spanned", 1))) > 1:
            marks.merged.append((column, rows.start, rows.start + span - 1))
        return columns.stop
