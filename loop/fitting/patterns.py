"""Do residuals have a pattern? Where a form is right, a row's residual says nothing of its neighbours'."""

from __future__ import annotations

import math

import numpy as np

from loop.fitting.measurements import Floats, Indices

NEIGHBOURS = 4


def ranks(x: Floats) -> Floats:
    """Each column as ranks in [0, 1), equal for equal values, so that units and skew do not matter."""
    return np.column_stack([np.searchsorted(np.sort(column), column) for column in x.T]) / len(x)


def nearest_rows(x: Floats) -> Indices:
    """(n_rows, NEIGHBOURS) the rows nearest to each, for up to a few thousand rows."""
    points = ranks(x)
    squares = (points**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * points @ points.T
    np.fill_diagonal(distances, np.inf)
    count = max(min(NEIGHBOURS, len(x) - 1), 1)
    return np.argpartition(distances, count - 1, axis=1)[:, :count]


def neighbour_correlation(residuals: Floats, neighbours: Indices) -> float:
    residuals = np.nan_to_num(residuals, posinf=0.0, neginf=0.0)
    residuals = residuals / (np.abs(residuals).max() or 1.0)
    return float(residuals @ residuals[neighbours].mean(axis=1) / (residuals @ residuals or 1.0))


def pattern_strength(residuals: Floats, neighbours: Indices) -> float:
    """The correlation between neighbours, in standard errors."""
    return neighbour_correlation(residuals, neighbours) * math.sqrt(neighbours.size / 2)
