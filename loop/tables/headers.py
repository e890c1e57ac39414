"""Which cell of a header row names which of the campaign's columns."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from loop.equations.spelling import did_you_mean
from loop.errors import TableError
from loop.spec import Spec
from loop.tables.grid import quote
from loop.tables.units import convertible

# Keys of the columns that are neither variable nor target. No variable can be named so.
SIGMA, GROUP, ID, RUN, SYSTEM = "<sigma>", "<group>", "<id>", "<run>", "<system>"
UNSPECIFIED = "<target>"  # the target, where there is no spec yet
LABELS = (GROUP, ID, RUN, SYSTEM)

_NAME_AND_UNIT = (
    re.compile(r"(.+?)\s*[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]"),
    re.compile(r"(.+?)(?:\s*[/,]\s*|\s+in\s+|\s*(?=°))(1|(?![-+\d.,;\s]+$).+)"),
)
_NAME_AND_SUFFIX = re.compile(r"(.+?)(?:(?:_|:? | - )([^\s_,;|]{1,12})|\.\.([^\s.,;|]{1,12})\.)")
_LONGEST = 300  # characters; a longer cell is no header


@dataclass(frozen=True)
class Column:
    """A column that the campaign reads."""

    key: str  # a variable's or the target's name, or one of the keys above
    header: str
    unit: str | None = None
    required: bool = True  # a row that lacks it is not the header


@dataclass(frozen=True)
class Match:
    position: int
    unit: str | None  # as the header states it
    literal: bool  # the spec spells out the whole header, so what looks like a unit may be part of the name


@dataclass(frozen=True)
class Header:
    cells: Sequence[str]
    matches: dict[str, Match] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # where several readings are as good
    missing: list[Column] = field(default_factory=list)  # required, and not found

    def refusal(self, place: str, missing: Sequence[Column] = ()) -> TableError:
        """Says that the header lacks these columns (by default, all the required ones that it lacks)."""
        missing = missing or self.missing
        named = [cell for cell in self.cells if cell]
        taken = {self.cells[match.position] for match in self.matches.values()}
        near = did_you_mean(missing[0].header, [cell[:_LONGEST] for cell in named if cell not in taken])
        shown = ", ".join(map(quote, named[:20])) + (", ..." if len(named) > 20 else "")
        setting = missing[0].key.strip("<>") if missing[0].key in (SIGMA, GROUP, ID) else "column"
        fix = f'Correct the header, or give the right one in the spec as {setting} = "...".'
        return TableError(
            f"{place}: there is no column {' or '.join(quote(column.header) for column in missing)} among "
            f"{shown}.{near} {'Give one of them as --target.' if missing[0].key == UNSPECIFIED else fix}"
        )


def columns_of(spec: Spec, with_target: bool) -> tuple[Column, ...]:
    """The variables first, in order, then any system and its properties, the target, and the rest."""
    target = spec.target
    columns = [
        Column(name, spec.header(name), entry.unit, required=entry.default is None)
        for name, entry in spec.variables.items()
        if name in spec.names
    ]
    if spec.systems and spec.system_name not in spec.properties:
        columns.append(Column(SYSTEM, spec.systems.column, required=False))
    columns += [Column(name, spec.header(name), spec.entry(name).unit, False) for name in spec.properties]
    columns.append(Column(target.name, spec.header(target.name), target.unit, required=with_target))
    for key, header in ((SIGMA, target.sigma), (GROUP, target.group), (ID, spec.id)):
        if isinstance(header, str):
            columns.append(Column(key, header, target.unit if key == SIGMA else None, required=False))
    taken = any(fold(column.header) == "run" for column in columns)
    return (*columns, Column(RUN, "eqloop run" if taken else "run", required=False))


def squeeze(text: str) -> str:
    """Without spaces, a comment mark, or the apostrophe that keeps a cell from being a formula."""
    return re.sub(r"[\s_\ufeff\u200b]+", "", unicodedata.normalize("NFKC", text)).lstrip("#%/'")


def fold(text: str) -> str:
    return squeeze(text).casefold()


def name_and_unit(header: str) -> Iterator[tuple[str, str]]:
    """The ways to read `T (K)`, `T [K]`, `T/K`, `T, K` and `T in K`."""
    header = header.translate(str.maketrans("（）［］\n", "()[] "))
    for pattern in _NAME_AND_UNIT:
        if parts := pattern.fullmatch(header):
            yield parts[1], parts[2].strip().removeprefix("in ")


def stem(header: str) -> str:
    return next(name_and_unit(header), (header,))[0]


@lru_cache(maxsize=4096)
def _spellings(text: str) -> tuple[tuple[str, str | None], ...]:
    return ((squeeze(text), None), *((squeeze(name), unit) for name, unit in name_and_unit(text)))


@lru_cache(maxsize=16)
def _clues(columns: tuple[Column, ...]) -> list[set[str]]:
    return [{fold(stem(column.header)), fold(column.key)} for column in columns if column.required]


def mentions(line: str, columns: tuple[Column, ...]) -> int:
    """A quick upper bound on how many required columns a line names."""
    folded = fold(line)
    return sum(any(clue in folded for clue in clues) for clues in _clues(columns))


def _closeness(cell: str, column: Column, others: set[str]) -> tuple[int, str | None] | None:
    """How far a cell is from naming the column (0: exactly), and the unit that it then states."""
    if cell == column.header:
        return 0, None
    names = [column.header]
    if column.unit:
        names += [name for name, unit in name_and_unit(column.header) if unit == column.unit]
        names.append(column.header + column.unit)  # As in time_s.
    for order, name in enumerate(names):
        wanted = _spellings(name)[0][0]
        for spelling, unit in _spellings(cell):
            is_ratio = unit in others and unit != column.unit and cell.endswith(unit or "")  # As in I/B.
            if wanted and spelling.casefold() == wanted.casefold() and not is_ratio:
                return 1 + 4 * order + 2 * (spelling != wanted) + (unit is not None), unit
    return (100, None) if cell == column.key else None  # As in the points of a request.


def match_header(cells: Sequence[str], columns: tuple[Column, ...]) -> Header:
    """The closest matches are settled first, so that `T` and `t` can both be variables."""
    header = Header(cells)
    names = {column.header for column in columns}
    pairs = [
        (*found, position, column)
        for position, cell in enumerate(cells)
        if 0 < len(cell) <= _LONGEST
        for column in columns
        if (found := _closeness(cell, column, names))
    ]
    owners: dict[int, tuple[int, Column]] = {}
    ranks: dict[str, int] = {}
    for rank, unit, position, column in sorted(pairs, key=lambda pair: pair[0]):
        shareable = column.key in (GROUP, ID)  # A variable may also be what groups the rows.
        if position in owners and not shareable:
            if owners[position][0] == rank and column.key not in header.matches:
                other = owners[position][1]
                header.doubts.append(f"{quote(cells[position])} could be {other.header} or {column.header}")
        elif column.key not in header.matches:
            literal = unit is None and fold(cells[position]) == fold(column.header)
            if literal:
                unit = next(name_and_unit(cells[position]), (None, None))[1]
            header.matches[column.key], ranks[column.key] = Match(position, unit, literal), rank
            if not shareable:
                owners[position] = (rank, column)
        elif ranks[column.key] == rank:
            first = header.matches[column.key].position
            header.doubts.append(
                f"columns {first + 1} ({quote(cells[first])}) and {position + 1} ({quote(cells[position])}) "
                f"could both be {column.header}"
            )
    free = {position: cell for position, cell in enumerate(cells) if position not in owners}
    for column in columns:
        if column.required and column.key not in header.matches:
            if column.unit and len(cells) > 1 and (match := _suffixed(free, column.header, column.unit)):
                header.matches[column.key] = match
            else:
                header.missing.append(column)
    return header


def _suffixed(cells: dict[int, str], name: str, wanted: str) -> Match | None:
    """`time_ms`, `time ms`, or `time..ms.` from R. A last resort, for in `T_wall` the suffix is no unit."""
    suffixes = {
        position: parts[2] or parts[3]
        for position, cell in cells.items()
        if (parts := _NAME_AND_SUFFIX.fullmatch(cell[:_LONGEST])) and fold(parts[1]) == fold(name)
    }
    if sum(len(suffix) == 1 for suffix in suffixes.values()) > 1:  # As in T_A, T_B, T_C.
        return None
    # An inlet is more often meant than inches.
    units = [(i, suffix) for i, suffix in suffixes.items() if suffix != "in" and convertible(suffix, wanted)]
    return Match(*units[0], literal=False) if len(units) == 1 else None
