"""Do residuals have a pattern? Where a form is right, a row's residual says nothing of its neighbours'."""

from __future__ import annotations

import math

import numpy as np
from scipy.spatial import KDTree

from loop.fitting.measurements import Floats, Indices

NEIGHBOURS = 4
PATTERN = 3.5  # standard errors of correlation that count as a pattern


def ranks(x: Floats) -> Floats:
    """Each column as ranks in [0, 1), equal for equal values, so that units and skew do not matter."""
    return np.column_stack([np.searchsorted(np.sort(column), column) for column in x.T]) / len(x)


def nearest_rows(x: Floats, count: int = NEIGHBOURS, of: Indices | None = None) -> Indices:
    """(n_rows, count) the other rows that are nearest to each, or to each of some, nearest first."""
    points, count = ranks(x), min(count, len(x) - 1)
    rows = np.arange(len(x)) if of is None else of
    found = KDTree(points).query(points[rows], np.arange(1, count + 2))[1]
    # Among replicates, a row need not come first in its own list.
    others = np.argsort(found == rows[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(found, others, axis=1)


def has_pattern(residuals: Floats, neighbours: Indices) -> bool:
    residuals = np.nan_to_num(residuals, posinf=0.0, neginf=0.0)
    residuals = residuals / (np.abs(residuals).max() or 1.0)
    correlation = residuals @ residuals[neighbours].mean(axis=1) / (residuals @ residuals or 1.0)
    return bool(correlation * math.sqrt(neighbours.size / 2) > PATTERN)


def rows_per_independent_row(x: Floats, residuals: Floats, groups: Indices | None) -> float:
    """1 plus a residual's correlations with its neighbours', summed until they die out.

    Rows that err together count the same way, where that gives more.
    """
    n, power, overlap = len(x), residuals @ residuals, 1.0
    if not power:
        return overlap
    if has_pattern(residuals, nearest_rows(x)):
        rows = np.arange(0, n, 1 + n // 500)
        neighbours = nearest_rows(x, max(n // 8, NEIGHBOURS), rows)
        by_rank = residuals[rows] @ residuals[neighbours] / (residuals[rows] @ residuals[rows] or 1.0)
        overlap += np.cumsum(by_rank).max()
    if groups is not None:
        overlap = max(overlap, (np.bincount(groups, residuals) ** 2).sum() / power)
    return float(overlap)
