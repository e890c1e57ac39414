"""The runs of one request: repeats, telling runs and gap fillers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from loop.design.candidates import Bench, Candidates
from loop.design.gaps import fill_gaps
from loop.design.matching import region_of
from loop.design.requests import Ask
from loop.design.rivals import Contest, Rival
from loop.design.space import Mask
from loop.design.states import Purpose
from loop.design.telling import pick_telling
from loop.fitting.measurements import Floats, Indices


class Batch:
    """A request being filled. Each addition allows for the earlier ones, and for other open requests."""

    def __init__(
        self, bench: Bench, candidates: Candidates, pending: Floats, size: int, rng: np.random.Generator
    ) -> None:
        self._bench, self._candidates, self._pending, self._rng = bench, candidates, pending, rng
        self._free = candidates.offered.copy()
        self.from_pool = bool((candidates.pool_rows >= 0).any()) or not self._free.any()
        if self.from_pool:
            asked = {tuple(point) for point in pending}
            self._free &= [tuple(point) not in asked for point in candidates.x]
            size = min(size, int(self._free.sum()))
        self.size = size
        self.points = pending[:0]
        self._pool_rows: list[int] = []

    @property
    def room(self) -> int:
        return self.size - len(self.points)

    def add_repeats(self, points: Floats) -> int:
        """Settings that the bench permits; none from a pool. Returns how many there was room for."""
        points = points[: 0 if self.from_pool else self.room]
        self.points = np.r_[self.points, points]
        return len(points)

    def add_telling(
        self, contest: Contest, rivals: Sequence[Rival], leader_weight: float, within: Mask, count: int
    ) -> int:
        among = np.flatnonzero(self._free & within)
        planned = np.r_[self._pending, self.points]
        positions = self._candidates.positions[among]
        picks = pick_telling(
            contest,
            rivals,
            leader_weight,
            among,
            positions,
            planned,
            count,
            self._rng,
            from_pool=self.from_pool,
        )
        return self._add(picks)

    def fill_gaps(self, within: Mask) -> int:
        """Use up the room that is left."""
        candidates = self._candidates
        choices = (self._free & within & ~candidates.extreme, self._free & within, self._free)
        needed = self.room if self.from_pool else 1  # Only a pool's rows cannot be repeated.
        among = np.flatnonzero(next((choice for choice in choices if choice.sum() >= needed), self._free))
        distance = candidates.distance[among] if len(self._bench.anchors) else np.full(len(among), np.inf)
        planned = self._bench.space.positions(np.r_[self._pending, self.points])
        rng = self._rng if self.from_pool else None
        return self._add(among[fill_gaps(candidates.positions[among], distance, planned, self.room, rng)])

    def ask(self, purpose: Purpose, contest: Contest | None) -> Ask:
        """In random order, so that a drift during the batch cannot pass for a law."""
        order = self._rng.permutation(len(self.points))
        points = self.points[order]
        models = () if contest is None else (contest.leader, *(rival.model for rival in contest.rivals))
        distance = float(self._bench.distance(points).max())
        pool_rows = np.array(self._pool_rows, dtype=np.intp)[order] if self.from_pool else None
        return Ask(purpose, points, region_of(points, self._bench.space), distance, models, pool_rows)

    def _add(self, picks: Indices) -> int:
        self.points = np.r_[self.points, self._candidates.x[picks]]
        if self.from_pool:
            self._free[picks] = False
            self._pool_rows += self._candidates.pool_rows[picks].tolist()
        return len(picks)
