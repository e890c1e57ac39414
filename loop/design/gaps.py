"""Where nothing has been measured."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from loop.design import tuning
from loop.design.candidates import Candidates
from loop.fitting.measurements import Floats, Indices


def fill_gaps(
    positions: Floats, distance: Floats, planned: Floats, count: int, rng: np.random.Generator | None = None
) -> Indices:
    """`count` of the positions, each the furthest from the data, the planned runs and the earlier picks.

    `distance` is each position's from the data. With `rng`, a pick is drawn in proportion to its squared
    gap instead (k-means++ seeding), because the furthest rows of a real table are its oddities.
    Nothing is picked twice until everything has been picked once.
    """
    if len(planned):
        distance = np.minimum(distance, KDTree(planned).query(positions)[0])
    squared = np.minimum(distance, 1e100) ** 2 + 1e-100
    columns = np.ascontiguousarray(positions.T)
    picks = np.empty(min(count, len(positions)), dtype=np.intp)
    for turn in range(len(picks)):
        if rng is None:
            pick = squared.argmax()
        else:
            ladder = squared.cumsum()
            pick = ladder.searchsorted(ladder[-1] * (1 - rng.random()))
        picks[turn] = pick
        steps = columns - columns[:, pick, None]
        np.minimum(squared, np.einsum("vn,vn->n", steps, steps) + 1e-100, out=squared)
        squared[pick] = 0.0
    return np.resize(picks, count)


def covered(candidates: Candidates, *, within_reach: bool = False) -> bool:
    """Whether the data leave no wider gap than a few random runs would. That scales with the variables."""
    even = candidates.positions[candidates.even]
    # A short list of settings must still be visited nearly everywhere.
    sampled = np.array_split(even, max(len(even) // tuning.COVERAGE_POINTS, 1))[:8]
    usual = np.median([KDTree(sample).query(even)[0].max() for sample in sampled])
    widest = candidates.distance[candidates.even & (candidates.offered | (not within_reach))].max(initial=0.0)
    return bool(widest <= max(tuning.COVERAGE_SLACK * usual, tuning.SAME_SETTING))
