"""A few rows that stand for many."""

from __future__ import annotations

import numpy as np

from loop.fitting.measurements import Floats, Indices
from loop.fitting.patterns import ranks

SPREAD_ROWS = 48


def sample_rows(x: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Up to `count` rows, the newest among them, ordered so that the first few stand for all.

    Every other one of the first rows is the farthest from those before it, so a newly reached
    region is among them however few rows it has.
    """
    n = len(x)
    n_older = max(n - count // 10, 0)
    older = rng.choice(n_older, min(n_older, 5 * count), replace=False)
    rows = rng.permutation(np.concatenate([older, np.arange(n_older, n)]))
    x, spans = x[rows], np.ptp(x[rows], axis=0)
    points = (ranks(x) + (x - x.min(axis=0)) / np.where(spans > 0, spans, 1.0)) / 2
    distances, first = np.full(len(rows), np.inf), []
    for turn in range(min(SPREAD_ROWS, len(rows))):
        first.append(int(distances.argmax() if turn % 2 else (distances >= 0).argmax()))
        # Rounded, so that a change of units does not break ties another way.
        distances = np.minimum(distances, ((points - points[first[-1]]) ** 2).sum(axis=1).round(12))
        distances[first[-1]] = -1.0
    rest = rows[distances >= 0]
    keep = np.sort(np.argsort(rest < n_older, kind="stable")[: count - len(first)])
    return np.concatenate([rows[first], rest[keep]])
