"""The cells of one table as numbers in the spec's units, and as labels."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from loop.equations.conditions import Condition
from loop.errors import TableError
from loop.spec import Spec
from loop.tables.conversion import Conversion
from loop.tables.headers import GROUP, ID, LABELS, RUN, SIGMA, SYSTEM, columns_of
from loop.tables.labels import GUARDED, number_label, system_label
from loop.tables.layout import Table, selected
from loop.tables.numbers import NumberReader, is_empty
from loop.tables.summaries import find_summaries

RUN_LABEL = r"R[0-9]{1,9}-[0-9]{2,9}"


class Reading:
    def __init__(
        self, table: Table, spec: Spec, with_target: bool, with_system: bool, decimal: str | None
    ) -> None:
        self.table, self.with_target = table, with_target
        self.skipped = self.filtered = 0
        self._spec, self._target, self._grid = spec, spec.target.name, table.grid
        self._columns = {column.key: column for column in columns_of(spec, with_target)}
        self._system = spec.system_name if spec.system_name in spec.properties else SYSTEM  # its column's key
        self._with_system = with_system and spec.systems is not None
        matches = table.header.matches
        self._positions = {key: matches[key].position for key in self._columns if key in matches}
        # To repeat a merged reading would make replicates of it.
        single = [self._positions.get(key) for key in (self._target, ID, RUN)]
        self._cells = table.grid.unmerged(table.data(), single)
        self._numbers = NumberReader(table.grid, self._cells, decimal)
        numeric = [self._columns[key] for key in self._positions if key not in LABELS]
        self.units = Conversion(table, self._cells, numeric, self._target)

    def rows(self, where: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The columns that the campaign uses, by their keys, and the others. Both are indexed by line."""
        self._check_columns()
        used = pd.DataFrame({key: self._read(key) for key in self._positions if key not in LABELS})
        used = self.units.converted(self._measured(used, where))
        for name, entry in self._spec.variables.items():
            if name not in used and entry.default is not None:
                used[name] = entry.default
                self.table.note(
                    f"has no column '{self._spec.header(name)}': {name} is its default, {entry.default:g}"
                )
        if where is not None:
            used = self._meeting(where, used)
        self._cells = selected(self._cells, self._cells.index.isin(used.index))
        if len(hidden := used.index.intersection(self._grid.hidden)):
            self.table.note(f"hides {self._grid.name_lines(hidden)}: read like the others")
        self._check_numbers(used)
        used = used.where(np.isfinite(used)).assign(**self._labels())
        if self._spec.systems:
            used[SYSTEM] = self._systems(used)
        taken = [position for key, position in self._positions.items() if key != RUN]
        if RUN in used and used[RUN].notna().equals(self._text(RUN) != ""):  # Else the lab's own numbers.
            taken.append(self._positions[RUN])
        others = {name: position for name, position in self._names().items() if position not in taken}
        return used, pd.DataFrame({name: self._words(i) for name, i in others.items()}, used.index)

    def _words(self, position: int) -> pd.Series:
        """Without the apostrophe that a run sheet puts before text that looks like a formula."""
        cells = self._cells[position]
        if self._grid.headed or not cells.str.startswith("'").any():
            return cells
        return cells.str.replace(GUARDED, r"\1", regex=True)

    def _read(self, key: str) -> pd.Series:
        return self._numbers.read(self._text(key), self._header(key), self.units.suffix(key))

    def _text(self, key: str) -> pd.Series:
        return self._cells[self._positions[key]]

    def _header(self, key: str) -> str:
        return self.table.heading(self._positions[key])

    def _names(self) -> dict[str, int]:
        """A name of its own for each column that has a header or a value."""
        names: dict[str, int] = {}
        for position, cell in enumerate(self.table.header.cells):
            if cell or (self._cells[position] != "").any():
                name = re.sub(GUARDED, r"\1", cell).replace("\xa0", " ") or f"column {position + 1}"
                names[f"{name} (column {position + 1})" if name in names else name] = position
        return names

    def _check_columns(self) -> None:
        needed = (SIGMA, GROUP) if RUN in self._positions else (SIGMA, GROUP, ID)
        keys = [self._system] * self._with_system + list(needed) * self.with_target
        missing = [self._columns[key] for key in keys if key in self._columns.keys() - self._positions.keys()]
        if missing:
            place = self._grid.source if self._grid.headed else self._grid.place(self.table.line)
            raise self.table.header.refusal(place, missing)

    def _measured(self, used: pd.DataFrame, where: str | None) -> pd.DataFrame:
        """Without totals and means, and without the rows that have no target yet."""
        keys = [key for key in used if key not in (SIGMA, *self._spec.properties)]
        positions = [self._positions[key] for key in keys]
        summaries = find_summaries(self._grid, self._cells, used[keys].to_numpy(), positions, where)
        if len(summaries):
            self.table.note(
                f"has a total, mean or the like on {self._grid.name_lines(summaries)}, which was left out"
            )
            used = used.drop(summaries)
        if self.with_target:
            unread = used.index[used[self._target].isna()]
            waiting = unread[is_empty(self._text(self._target)[unread])]
            self.skipped, used = len(waiting), used.drop(waiting)
        return used

    def _meeting(self, where: str, used: pd.DataFrame) -> pd.DataFrame:
        keys = {self._columns[key].header: key for key in self._positions}
        keys |= {key: key for key in used if key != SIGMA}
        positions = self._names() | {name: self._positions.get(key, -1) for name, key in keys.items()}
        condition = Condition(where, list(positions))
        columns, unread = {}, pd.Series(False, used.index)
        for name in condition.names:
            cells = (
                self._cells[positions[name]][used.index] if positions[name] >= 0 else used[name].astype("str")
            )
            if name in condition.text_names:
                columns[name] = cells.str.normalize("NFC")
            else:
                columns[name] = (
                    used[keys[name]] if keys.get(name) in used else self._numbers.read(cells, name, "%")
                )
                unread |= columns[name].isna()
        meets = condition.holds(columns)
        if len(lines := used.index[unread & ~meets]):
            self.table.note(
                f"has no number for --where to compare on {self._grid.name_lines(lines)}: left out"
            )
        self.filtered = int((~meets).sum())
        return used[meets]

    def _check_numbers(self, used: pd.DataFrame) -> None:
        bad = ~np.isfinite(used if self.with_target else used[list(self._spec.names)])
        for name in self._positions.keys() & self._spec.properties:  # Empty where it is not known.
            bad[name] = ~np.isfinite(used[name]) & ~is_empty(self._text(name))
        if bad.any(axis=None):
            line = bad.any(axis=1).idxmax()
            key = bad.loc[line].idxmax()
            refusal = self._numbers.refusal(line, self._header(key), self._text(key)[line])
            others = bad.index[bad.any(axis=1)][1:]
            raise (
                TableError(f"{refusal} See also {self._grid.name_lines(others)}.") if len(others) else refusal
            )
        if self.with_target and SIGMA in used and (used[SIGMA] <= 0).any():
            line = (used[SIGMA] <= 0).idxmax()
            raise TableError(
                f"{self._grid.place(line, self._header(SIGMA))}: sigma is {self._text(SIGMA)[line]}, but it "
                "must come to more than zero. Enter the standard deviation of this reading."
            )

    def _systems(self, used: pd.DataFrame) -> pd.Series:
        if self._system not in self._positions:
            return pd.Series("", used.index, dtype=object)
        by_name = self._system == SYSTEM
        codes, cells = pd.factorize(
            self._text(SYSTEM) if by_name else used[self._system], use_na_sentinel=False
        )
        distinct = np.array([*map(system_label if by_name else number_label, cells)], dtype=object)
        labels = pd.Series(distinct[codes], used.index, dtype=object)
        if self._with_system and len(lines := used.index[labels == ""]):
            others = f" See also {self._grid.name_lines(lines[1:])}." if len(lines) > 1 else ""
            raise TableError(
                f"{self._grid.place(lines[0], self._header(self._system))}: the row names no system. "
                f"Enter the one that it is from.{others}"
            )
        return labels

    def _labels(self) -> dict[str, pd.Series]:
        labels = {}
        for key in self._positions.keys() & {GROUP, ID}:
            words = self._words(self._positions[key]).str.normalize("NFC")
            # A spreadsheet or pandas may save the number 12 as 12.0.
            labels[key] = words.str.replace(r"^(\d+)[.,]0$", r"\1", regex=True)
        if self.with_target and GROUP in labels and len(lines := self._cells.index[labels[GROUP] == ""]):
            self.table.note(
                f"has no {self._spec.target.group} on {self._grid.name_lines(lines)}: taken as one group"
            )
        if RUN in self._positions:
            runs = self._text(RUN).str.upper().str.replace(r"\s*[-‐‑–—−]\s*", "-", regex=True)
            runs = runs.str.replace(r"-([0-9])$", r"-0\1", regex=True)
            if (is_label := runs.str.fullmatch(RUN_LABEL)).any():
                labels[RUN] = runs.where(is_label)
        return labels
