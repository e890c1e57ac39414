"""The best candidates so far: many a size, and of many families."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable

from loop.search.problem import Candidate

PER_FAMILY, PER_SIZE = 3, 24


class Archive:
    def __init__(self, candidates: Iterable[Candidate] = (), tries: Counter[bytes] | None = None) -> None:
        self.candidates: dict[bytes, Candidate] = {}
        self.tries: Counter[bytes] = Counter(tries)  # children bred from each
        for candidate in candidates:
            self.add(candidate)

    def add(self, candidate: Candidate) -> bool:
        known = self.candidates.get(candidate.code)
        if known is not None and known.score <= candidate.score + 1e-3:
            return False
        if known is not None and known.score > candidate.score + 3:
            self.tries.pop(candidate.code, None)  # a new optimum is as good as a new form
        self.candidates[candidate.code] = candidate
        return True

    @property
    def best(self) -> Candidate:
        return min(self.candidates.values())

    def ranked(self) -> list[Candidate]:
        return sorted(self.candidates.values())

    def front(self) -> list[Candidate]:
        """The best of each size, smallest first."""
        best = {candidate.size: candidate for candidate in reversed(self.ranked())}
        return [best[size] for size in sorted(best)]

    def prune(self) -> None:
        ranked = self.ranked()
        families: Counter[tuple] = Counter()
        sizes: Counter[int] = Counter()
        self.candidates = {}
        for rank, candidate in enumerate(ranked):
            family = (candidate.size, candidate.family)
            rival = rank < 60 and candidate.score < ranked[0].score + 12
            if rival or (families[family] < PER_FAMILY and sizes[candidate.size] < PER_SIZE):
                self.candidates[candidate.code] = candidate
                families[family] += 1
                sizes[candidate.size] += 1
        self.tries = Counter({code: count for code, count in self.tries.items() if code in self.candidates})

    def bars(self, max_size: int) -> list[float]:
        """For each size, the loss that a new form has to beat to be worth keeping."""
        losses: dict[int, list[float]] = {}
        for candidate in self.candidates.values():
            losses.setdefault(candidate.size, []).append(candidate.loss)
        bars, bar = [], math.inf
        for size in range(max_size + 1):
            if len(found := losses.get(size, ())) >= PER_SIZE // 2:
                bar = min(bar, sorted(found)[min(len(found), PER_SIZE) - 1])
            bars.append(bar)
        return bars
