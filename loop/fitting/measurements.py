"""Measurements as arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Measurements:
    """Finite rows in the user's units, oldest first."""

    names: tuple[str, ...]
    x: Floats  # (n_rows, n_variables)
    y: Floats  # (n_rows,)
    sigma: Floats | None = None  # (n_rows,) standard deviations that the user gave
    groups: Indices | None = None  # (n_rows,) equal codes mark rows that err together

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices | NDArray[np.bool_] | slice) -> Measurements:
        sigma, groups = (None if column is None else column[rows] for column in (self.sigma, self.groups))
        return Measurements(self.names, self.x[rows], self.y[rows], sigma, groups)  # type: ignore[arg-type]
