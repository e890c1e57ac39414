"""Which earlier settings a request repeats."""

from __future__ import annotations

import numpy as np

from loop.design import tuning
from loop.design.candidates import Bench
from loop.design.health import Health
from loop.fitting.measurements import Floats, Indices, Measurements

SHORTLIST = 200


def controls_due(requested: int, batch: int, *, in_doubt: bool) -> int:
    """Counted over all the runs requested, so that small batches get their turn."""
    every = tuning.RUNS_A_CONTROL_IN_DOUBT if in_doubt else tuning.RUNS_A_CONTROL
    return min((requested + batch) // every - requested // every, tuning.MAX_CONTROLS)


def repeatable(bench: Bench, data: Measurements, rows: Indices, *, exactly: bool = True) -> Floats:
    """The rows' settings as they can be dialled in, less those that a request may not ask for."""
    x = bench.settle(data.x[rows])
    space = bench.space
    moved = np.linalg.norm((space.to_shares(x) - space.to_shares(data.x[rows])) * space.controllable, axis=1)
    return x[bench.permits(x) & ((moved < tuning.SAME_SETTING) | (not exactly))]


def pick_controls(
    bench: Bench, data: Measurements, health: Health, count: int, rng: np.random.Generator
) -> Floats:
    """Up to `count` different settings: old, well measured, and with a signal well above the noise."""
    if not count:
        return data.x[:0]
    replicates = health.replicates
    _, first, repeats = np.unique(replicates.setting, return_index=True, return_counts=True)
    rows = replicates.rows[first]
    signal = np.abs(health.residuals.value[first])
    merit = (1 + signal) * (1 - rows / len(data)) * np.sqrt(repeats / (repeats + 1))
    # The jitter moves the controls about: a change in one parameter shows only in some places.
    best = np.argsort(-merit * rng.uniform(0.6, 1.0, len(rows)))
    best = best[bench.space.contains(data.x[rows[best]])][: max(SHORTLIST, count)]
    return repeatable(bench, data, rows[best])[:count]


def worst_fitted(bench: Bench, data: Measurements, health: Health, count: int) -> Floats:
    """Up to `count` different settings at which the leader misses most."""
    worst = np.argsort(-np.abs(health.residuals.errors))[:SHORTLIST]
    _, first = np.unique(health.replicates.setting[worst], return_index=True)
    return repeatable(bench, data, health.replicates.rows[worst[np.sort(first)]])[:count]
