"""Measurements as arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from loop.errors import FitError

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Systems:
    """Similar systems. A system's number is its place in `labels`."""

    labels: tuple[str, ...]
    properties: Mapping[str, Floats] = field(default_factory=dict)  # each (n_systems,), NaN where unknown

    @classmethod
    def of(cls, labels: tuple[str, ...], numbers: Indices, columns: Mapping[str, Floats]) -> Systems:
        """From each row's system and properties. A property may be given in only some of a system's rows."""
        properties = {}
        for name, column in columns.items():
            given = np.isfinite(column)
            properties[name] = values = np.full(len(labels), np.nan)
            values[numbers[given]] = column[given]
            if (clash := given & ~np.isclose(column, values[numbers], rtol=1e-9, atol=0)).any():
                row = int(clash.argmax())
                raise FitError(
                    f"The property {name} is both {column[row]:g} and {values[numbers[row]]:g} in system "
                    f"'{labels[numbers[row]]}'. If it changes within a system, make it a variable."
                )
        return cls(labels, properties)


def label_of(system: object) -> str:
    """A table often turns whole numbers into floats, and system 3.0 is system 3."""
    return (
        str(int(system)) if isinstance(system, float | np.floating) and system.is_integer() else str(system)
    )


@dataclass(frozen=True, eq=False)
class Measurements:
    """Finite rows in the user's units, oldest first.

    With systems, the last of `names` is the systems' column, and the last column of x holds their numbers.
    """

    names: tuple[str, ...]
    x: Floats  # (n_rows, len(names))
    y: Floats  # (n_rows,)
    sigma: Floats | None = None  # (n_rows,) standard deviations that the user gave
    groups: Indices | None = None  # (n_rows,) equal codes mark rows that err together
    systems: Systems | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.names[:-1] if self.systems else self.names

    @property
    def settings(self) -> Floats:
        """(n_rows, n_variables)"""
        return self.x[:, : len(self.variables)]

    @property
    def system(self) -> Indices:
        """Each row's system; without systems, all are 0."""
        return self.x[:, -1].astype(np.intp) if self.systems else np.zeros(len(self), np.intp)

    def of_systems(self, column: str, systems: Systems, numbers: Indices) -> Measurements:
        return replace(
            self, names=(*self.names, column), x=np.column_stack([self.x, numbers]), systems=systems
        )

    def take(self, rows: Indices | NDArray[np.bool_] | slice) -> Measurements:
        sigma = None if self.sigma is None else self.sigma[rows]
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], sigma=sigma, groups=groups)

    def by_system(self) -> list[Indices]:
        """The rows of each system, in the order of their numbers. Some may have none."""
        count = len(self.systems.labels) if self.systems else 1
        ends = np.cumsum(np.bincount(self.system, minlength=count))
        return np.split(np.argsort(self.system, kind="stable"), ends[:-1])
