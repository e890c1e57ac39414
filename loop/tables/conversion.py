"""A table's numbers, from the units that it states to those of the spec."""

from __future__ import annotations

import pandas as pd

from loop.errors import TableError
from loop.tables.grid import quote
from loop.tables.headers import SIGMA, Column
from loop.tables.layout import Table
from loop.tables.stated import stated_unit
from loop.tables.units import UnitError, convert


class Conversion:
    def __init__(self, table: Table, cells: pd.DataFrame, columns: list[Column], target: str) -> None:
        """`columns` are those with numbers. The target comes before its sigma."""
        self.unchecked: dict[str, str] = {}  # units that the file states, where the spec has none
        self._table, self._target = table, target
        self._columns = {column.key: column for column in columns}
        self._stated: dict[str, str | None] = {}
        self._wanted: dict[str, str | None] = {}
        self._percent: dict[str, pd.Series] = {}  # in the columns that have cells such as 12%, which do
        for key, column in self._columns.items():
            match, wanted = table.header.matches[key], column.unit
            if key == SIGMA:
                wanted = wanted or self._stated.get(target)
            stated = stated_unit(table, cells, match, wanted)
            if key == SIGMA and match.unit == "%":
                stated = stated or "%"
            elif match.literal and match.unit and wanted and not stated:
                table.note(f"has {quote(column.header)}, which was taken to be in {wanted} already")
            if (percent := cells[match.position].str.endswith("%")).any():
                self._percent[key] = percent
            self._stated[key], self._wanted[key] = stated, wanted

    def suffix(self, key: str) -> str | None:
        """What may follow the number in a cell."""
        return "%" if key in self._percent else self._stated[key] or self._wanted[key]

    def converted(self, used: pd.DataFrame) -> pd.DataFrame:
        for key in used:
            stated, wanted, header = self._stated[key], self._wanted[key], self._columns[key].header
            if key in self._percent:
                known = "%" in (stated or wanted or "")
                self._check_all_percent(key, used[key], known)
                if not known:
                    stated, wanted = "%", wanted or "1"
            if key == SIGMA and self._target in used:
                target_unit = self._stated[self._target]
                in_percent = self._target in self._percent or "%" in (target_unit, wanted)
                if stated == "%" and not in_percent:
                    used[key] *= used[self._target].abs() / 100
                    self._table.note(f"gives {quote(header)} in %, which was read as a share of the target")
                    continue
                stated = stated or target_unit
            if stated and wanted:
                used[key] = self._convert(key, used[key], stated, wanted)
            elif stated:
                self.unchecked[header] = stated
                self._table.note(f"gives {header} in {quote(stated)}; the spec has no unit to check")
        return used

    def _place(self, key: str, line: int) -> str:
        return self._table.grid.place(line, self._table.heading(self._table.header.matches[key].position))

    def _convert(self, key: str, numbers: pd.Series, stated: str, wanted: str) -> pd.Series:
        values = numbers.to_numpy()
        try:
            converted = convert(values, stated, wanted, difference=key == SIGMA)
        except UnitError as error:
            raise TableError(
                f"{self._place(key, self._table.line)}: {quote(stated)} cannot be converted to the spec's "
                f"{quote(wanted)}: {error}. Correct the unit in the file, or convert the column yourself."
            ) from None
        if converted is not values:
            result = "a plain number" if wanted == "1" else wanted
            self._table.note(
                f"gives {self._columns[key].header} in {stated}, which was converted to {result}"
            )
        return pd.Series(converted, numbers.index)

    def _check_all_percent(self, key: str, numbers: pd.Series, known: bool) -> None:
        """Beside 12%, a plain 0.13 may be either. So may 13, unless the column is `known` to be in %."""
        plain = numbers[~self._percent[key][numbers.index] & (numbers.abs() > 0)]
        if len(plain := plain[plain.abs() <= 1] if known else plain):
            raise TableError(
                f"{self._place(key, plain.index[0])}: {plain.iloc[0]:g} has no % sign, but other cells of "
                "the column have one. Write or format them all alike."
            )
