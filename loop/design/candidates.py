"""The feasible settings among which a request chooses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from loop.design import tuning
from loop.design.matching import inside
from loop.design.requests import Region
from loop.design.space import Mask, Space
from loop.errors import DesignError
from loop.fitting.measurements import Floats, Indices

RECENT_ROWS = 20
FURTHEST_OUTING = 0.6  # from the data, for the candidates that are drawn near them


def thinned_rows(n_rows: int, limit: int) -> Indices:
    """The newest rows and an even stride through the rest, which stays much the same as rows are added."""
    if n_rows <= limit:
        return np.arange(n_rows)
    older = n_rows - limit // 4
    stride = 2 ** int(np.ceil(np.log2(older / (limit - limit // 4))))
    # Each row comes from its own stretch, at an irregular place: a file may repeat with the stride's period.
    stretches = np.arange(older // stride)
    return np.r_[stretches * stride + (stretches * 0.618034 % 1 * stride).astype(np.intp), older:n_rows]


class Bench:
    """A space, with what has been measured in it and what has proved infeasible."""

    def __init__(self, space: Space, measured: Floats, infeasible: Sequence[Region]) -> None:
        self.space = space
        self.infeasible = infeasible
        self.cornered = False  # infeasible regions leave so little that the measured span is used too
        # Leaving rows out can only overstate a distance, so max_step stays safe.
        self.anchors = measured[thinned_rows(len(measured), tuning.MAX_ANCHORS)]
        self._tree = KDTree(space.positions(self.anchors))
        middle = space.draw(np.full((1, len(space.variables)), 0.5))
        # What cannot be set is expected to stay as it has lately been.
        self.typical = np.median(measured[-RECENT_ROWS:], axis=0) if len(measured) else middle[0]

    def settle(self, x: Floats) -> Floats:
        """The nearest settings that can be dialled in."""
        space = self.space
        return space.snap(np.where(space.controllable, x, self.typical))

    def distance(self, x: Floats) -> Floats:
        """To the nearest measurement; zero before there is any."""
        return self._tree.query(self.space.positions(x))[0] if len(self.anchors) else np.zeros(len(x))

    def nearest(self, x: Floats) -> Floats:
        return self.anchors[self._tree.query(self.space.positions(x))[1]]

    def avoids_infeasible(self, x: Floats) -> Mask:
        clear = np.ones(len(x), dtype=bool)
        for region in self.infeasible:
            clear &= ~inside(region, self.space, x)
        if self.cornered:
            spanned = (self.anchors.min(axis=0) <= x) & (x <= self.anchors.max(axis=0))
            clear |= spanned[:, self.space.controllable].all(axis=1)
        return clear

    def within_step(self, distance: Floats) -> Mask:
        return distance <= (np.inf if self.space.max_step is None else self.space.max_step)

    def permits(self, x: Floats) -> Mask:
        """Whether a request may ask for these settings."""
        return self.space.allows(x) & self.avoids_infeasible(x) & self.within_step(self.distance(x))


@dataclass(frozen=True, eq=False)
class Candidates:
    """Settings over all the feasible ranges. Only those `offered` may be asked for."""

    x: Floats  # (n_candidates, n_variables)
    positions: Floats
    distance: Floats  # to the nearest measurement
    offered: Mask
    even: Mask  # drawn evenly over the ranges
    extreme: Mask  # pushed to the ends of the ranges: good for telling models apart, poor for filling gaps
    pool_rows: Indices  # -1 for a setting that is not from the pool


def find_candidates(bench: Bench, pool: Floats | None, batch: int, rng: np.random.Generator) -> Candidates:
    space = bench.space
    count = max(tuning.CANDIDATES, batch)
    even = _feasible_draws(bench, count, rng)
    pushed = rng.random(even.shape) < rng.uniform(0.3, 1.3, (len(even), 1))
    ends = bench.settle(np.where(pushed, space.draw(rng.integers(0, 2, even.shape).astype(float)), even))
    extreme = _feasible(bench, ends)
    if pool is None:
        others = _near_data(bench, np.r_[even[::2], extreme[::2]], rng)
        rows = np.full(len(others), -1)
    else:
        rows = np.flatnonzero(space.contains(pool) & bench.avoids_infeasible(pool))
        rows = rng.permutation(rows)[: max(tuning.MAX_POOL, tuning.POOL_CHOICE * batch)]
        others = pool[rows]
    x = np.r_[even, extreme, others]
    kind = np.repeat(["even", "extreme", "other"], [len(even), len(extreme), len(others)])
    distance = bench.distance(x)
    offered = bench.within_step(distance) & ((kind == "other") | (pool is None))
    if pool is None and not offered.any():
        raise DesignError(
            f"No feasible setting lies within max_step = {space.max_step:g} of a measurement. "
            "Raise max_step, or ingest a measurement from within the ranges."
        )
    pool_rows = np.r_[np.full(len(even) + len(extreme), -1), rows]
    return Candidates(x, space.positions(x), distance, offered, kind == "even", kind == "extreme", pool_rows)


def _feasible_draws(bench: Bench, count: int, rng: np.random.Generator) -> Floats:
    """Even draws, more of them where the constraints leave little. Limits apply after rounding."""
    space = bench.space
    n_variables = len(space.variables)
    allowed, drawn = np.empty((0, n_variables)), 0
    while len(allowed) < count and drawn < max(tuning.MAX_DRAWS, count):
        size = max(count, drawn)
        strata = rng.permuted(np.tile(np.arange(size), (n_variables, 1)), axis=1).T  # a Latin hypercube
        x = bench.settle(space.draw((strata + rng.random(strata.shape)) / size))
        allowed, drawn = np.r_[allowed, x[space.allows(x)]], drawn + size
    measured = bench.settle(bench.anchors)
    measured = measured[space.allows(measured)]
    if not len(allowed) and not len(measured):
        limits = "; ".join(constraint.text for constraint in space.constraints)
        raise DesignError(
            f"None of {drawn:,} settings within the ranges and steps meets the constraints ({limits}). "
            "Loosen a constraint, or narrow the ranges to where it can hold."
        )
    allowed = allowed if len(allowed) else measured
    if bench.avoids_infeasible(allowed).mean() < tuning.MIN_FEASIBLE_SHARE and len(bench.anchors):
        bench.cornered = True
        allowed = np.r_[allowed, measured]
    clear = _feasible(bench, allowed)
    if not len(clear):
        raise DesignError(
            "Every setting lies in the region of a request that was marked infeasible. "
            "Ingest measurements from settings that work, or move the ranges."
        )
    return rng.permutation(clear)[:count]


def _feasible(bench: Bench, x: Floats) -> Floats:
    return np.unique(x[bench.space.allows(x) & bench.avoids_infeasible(x)], axis=0)


def _near_data(bench: Bench, targets: Floats, rng: np.random.Generator) -> Floats:
    """Short outings from the data towards the targets. In many variables no even draw is near anything."""
    if not len(bench.anchors):
        return targets[:0]
    space = bench.space
    starts = bench.nearest(targets)
    whole_way = np.linalg.norm(space.positions(targets) - space.positions(starts), axis=1)
    length = min(space.max_step or np.inf, FURTHEST_OUTING) * np.sqrt(rng.random(len(targets)))
    share = (length / np.maximum(whole_way, length + 1e-12))[:, None]
    outings = space.from_shares((1 - share) * space.to_shares(starts) + share * space.to_shares(targets))
    return _feasible(bench, bench.settle(np.r_[outings, starts[: len(starts) // 8 + 1]]))
