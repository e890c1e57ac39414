"""One island's turn: breed from the archive for a fixed amount of work."""

from __future__ import annotations

import math
import random
import time
import zlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from deap import base, tools
from numpy.typing import NDArray

from loop.equations.form import Sum
from loop.search.archive import Archive
from loop.search.moves import invent, mutate
from loop.search.pieces import Pieces, Vocabulary
from loop.search.problem import Candidate, Problem
from loop.search.rewrites import has_repeats, shortest
from loop.search.sites import Sites
from loop.search.trees import Trees

PARENTS = 14
SIMPLE = 20.0  # nats of cost within which any island may breed from a form
CHILDREN = 110  # a generation
RETRY = 0.08  # the chance that a form seen before is fitted again, from other constants
FIT_OVERHEAD = 40_000  # the work of making a form, in the units of fitting one
FATIGUE = 80  # children after which a parent starts to give way to less tried ones


@dataclass(frozen=True)
class Voyage:
    """All that an island needs. The same voyage always gives the same harvest, given the time."""

    problem: Problem
    vocabulary: Vocabulary
    candidates: list[Candidate]
    tries: Counter[bytes]
    seen: NDArray[np.uint32]  # checksums of the forms fitted so far
    seed: int
    reach: tuple[float, float]  # the costliest parent: in nats, and as a multiple of the best form's cost
    work: float
    deadline: float  # by the wall clock, which other processes share


@dataclass
class Harvest:
    candidates: list[Candidate] = field(default_factory=list)
    tries: Counter[bytes] = field(default_factory=Counter)
    seen: list[int] = field(default_factory=list)
    fits: int = 0


class _Fitness(base.Fitness):
    weights = (-1.0, -1.0)


class _Parent:
    def __init__(self, candidate: Candidate, badness: float) -> None:
        self.candidate, self.fitness = candidate, _Fitness((badness, candidate.cost))


class Island:
    def __init__(self, voyage: Voyage) -> None:
        self.voyage, self.problem, self.vocabulary = voyage, voyage.problem.viewed(), voyage.vocabulary
        self.rng = random.Random(voyage.seed)
        self.pieces, self.trees = Pieces(voyage.vocabulary, self.rng), Trees(voyage.vocabulary, self.rng)
        self.archive = Archive(voyage.candidates, voyage.tries)
        self.seen = set(voyage.seen.tolist())
        self.constant = min(voyage.candidates, key=lambda candidate: candidate.size)
        self.harvest = Harvest()
        self._sites: dict[Candidate, Sites] = {}

    def run(self) -> Harvest:
        problem, deadline = self.problem, self.voyage.deadline
        while problem.work < self.voyage.work and time.time() < deadline:
            self.archive.prune()
            self.best, self.bars = self.archive.best, self.archive.bars(self.vocabulary.max_size)
            parents = self._select()
            for _ in range(CHILDREN):
                if problem.work >= self.voyage.work or time.time() > deadline:
                    break
                # The better of two, so that the best forms breed most.
                parent = parents[min(self.rng.randrange(len(parents)), self.rng.randrange(len(parents)))]
                self._breed(parent, self.rng.choice(parents))
        self.archive.prune()
        given = set(self.voyage.candidates)
        self.harvest.candidates = [c for c in self.archive.candidates.values() if c not in given]
        return self.harvest

    def _select(self) -> list[Candidate]:
        """NSGA-II on score and cost. A parent's score wears as it breeds, so the search moves on."""
        best, tries, rng = self.best, self.archive.tries, self.rng
        scale = 0.1 * self.problem.n_rows + 3
        limit = min(max(self.voyage.reach[1] * best.cost, SIMPLE), self.voyage.reach[0])
        population = [
            _Parent(c, math.log1p((c.score - best.score) / scale) + math.log1p(tries[c.code] / FATIGUE) * 0.5)
            for c in self.archive.candidates.values()
            if not c.size or (c.cost <= limit and (c is best or rng.random() < 0.6))
        ]
        chosen = tools.selNSGA2(population, PARENTS, nd="log")
        return [parent.candidate for parent in sorted(chosen, key=lambda parent: parent.fitness.values)]

    def _breed(self, parent: Candidate, mate: Candidate) -> None:
        if parent not in self._sites:
            self._sites[parent] = Sites(parent.form)
        sites = self._sites[parent]
        self.archive.tries[parent.code] += 1
        self.harvest.tries[parent.code] += 1
        self.problem.work += FIT_OVERHEAD / 2
        try:
            choice = self.rng.random()
            if choice < 0.04:
                child: Sum | None = self.trees.cross(sites.form, mate.form)
            elif choice < 0.06:
                child = self.trees.mutate(sites.form)
            elif choice < 0.14:
                child, parent = invent(self.pieces, sites), self.constant
            else:
                child = mutate(self.pieces, sites)
                if child is not None and choice > 0.8:
                    child = mutate(self.pieces, Sites(child))
            if child is not None:
                self._try(child, parent)
        except ArithmeticError:
            return

    def _note(self, checksum: int) -> None:
        if checksum not in self.seen:
            self.seen.add(checksum)
            self.harvest.seen.append(checksum)

    def _fit(self, form: Sum, parent: Candidate, goal: float, starts: int) -> Candidate | None:
        self.harvest.fits += 1
        self.problem.work += FIT_OVERHEAD / 2
        self._note(zlib.crc32(form.code))
        fitted = self.problem.fit(form, parent, goal, starts, self.rng.getrandbits(62))
        if fitted is not None:
            self.problem.work += FIT_OVERHEAD / 2
            if self.vocabulary.allows(form):
                self.archive.add(fitted)
        return fitted

    def _try(self, form: Sum, parent: Candidate) -> None:
        if not self.vocabulary.allows(form):
            return
        checksum = zlib.crc32(form.code)
        if len(form.code) < len(parent.code) and parent.score < self.best.score + 10:
            # Cut from one of the best, a form starts from far better constants than it may have had before.
            checksum = zlib.crc32(parent.code, checksum)
        if checksum in self.seen and self.rng.random() > RETRY:
            return
        self._note(checksum)
        goal, better = self.bars[form.size], self.problem.loss_for(-3, parent.loss)
        if form.size >= parent.size > 0:
            if len(form.values) > len(parent.values) + 2:
                goal = max(goal, better)  # With so much to spare, it may be worth keeping once simplified.
            goal = min(goal, parent.loss * (4 if form.size == parent.size else 2))
        fitted = self._fit(form, parent, goal, starts=3)
        if fitted and (fitted.loss < better or fitted.score < self.best.score + 15):
            self._simplify(fitted)

    def _simplify(self, fitted: Candidate) -> None:
        """Fix what constants the form can spare and pull out common factors, while that helps."""
        problem = self.problem
        for _ in range(4):
            boldness = 1.0 if self.rng.random() < 0.5 else 30 ** self.rng.random()
            form = problem.snapped(fitted, boldness, self.rng.choice((2, 40, 40, 40))) or fitted.form
            problem.work += FIT_OVERHEAD
            if has_repeats(form) and fitted.loss < 1.5 * self.best.loss:
                form = shortest(form)
                problem.work += FIT_OVERHEAD * 4
            known = self.archive.candidates.get(form.code)
            if form.code == fitted.code or (known is not None and known.score < fitted.score):
                return
            simpler = self._fit(form, fitted, math.inf, starts=0)
            if simpler is None or simpler.score > fitted.score + 2:
                return
            fitted = simpler


def explore(voyage: Voyage) -> Harvest:
    return Island(voyage).run()
