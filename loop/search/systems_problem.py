"""The search's rows where they come from similar systems: a form is fitted to each."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np

from loop.equations.form import Sum
from loop.fitting.measurements import Floats
from loop.fitting.scores import few_rows_cost
from loop.search.problem import NOTHING, Candidate, Problem
from loop.search.screening import screen

# Nats a parameter in each further system: between a shared one's, 0, and that of one that varies widely.
PER_SYSTEM = 1.6
STRAY = 2.5  # times the median loss a row, beyond which a system has probably missed its optimum
CALL = 8000  # the work of calling the kernel


@dataclass(eq=False)
class SystemsProblem(Problem):
    """The first system stands for the others: a form's own constants are that system's."""

    ends: tuple[int, ...] = ()  # rows are in order of system, and each system's end here
    slowness: ClassVar[float] = 4.0

    @cached_property
    def _blocks(self) -> list[tuple[Floats, Floats]]:
        spans = pairwise((0, *self.ends))
        return [(self.x[:, start:end].copy(), self.target[:, start:end].copy()) for start, end in spans]

    @cached_property
    def _counts(self) -> Floats:
        return np.diff((0, *self.ends)).astype(float)

    @cached_property
    def _usual_rows(self) -> float:
        return float(np.median(self._counts))

    def _fit_system(
        self, system: int, code: bytes, values: Floats, known: Floats, goal: float, starts: int, seed: int
    ) -> tuple[float, float]:
        x, target = self._blocks[system]
        normal = self._normal if system == 0 else self._spare
        loss, contortion, work = screen(code, values, known, x, target, self.bend, goal, starts, seed, normal)
        self.work += work + CALL
        return loss, contortion

    @cached_property
    def _spare(self) -> Floats:
        return np.empty_like(self._normal)

    def fit(
        self,
        form: Sum,
        parent: Candidate | None = None,
        goal: float = math.inf,
        starts: int = 0,
        seed: int = 0,
    ) -> Candidate | None:
        k, counts = len(form.values), self._counts
        if k > 1 and k > min(self._usual_rows - 1, len(self._normal)):
            return None
        members, losses = np.tile(form.values, (len(counts), 1)), np.zeros(len(counts))
        inherited = parent.members if parent else members[:, :0]
        # A constant that came from the parent starts, in each system, from the parent's value there.
        places = {value: place for place, value in enumerate(parent.values if parent else ())}
        kept = [j for j, value in enumerate(form.values) if value in places]
        sources = [places[form.values[j]] for j in kept]
        shares = counts.cumsum() / counts.sum()
        if parent:
            shares = (shares + np.cumsum(parent.losses) / (parent.loss or 1.0)) / 2
        contortion = 0.0
        for system, values in enumerate(members):
            if system:
                values[:] = members[0]
                values[kept] = inherited[system, sources]
            known = inherited[system] if parent else NOTHING
            # The first systems' losses vary more than the sum's does.
            allowed = goal * min(shares[system] * (1 + 1.5 / (1 + system)), 1.0) - losses.sum()
            tries = starts if not system else 0 if len(kept) == k and not starts else 2
            losses[system], nats = self._fit_system(system, form.code, values, known, allowed, tries, seed)
            if losses[system] == math.inf:
                return None
            contortion = max(contortion, nats)
        self._rescue(form.code, members, losses, seed)
        extra = contortion + (len(counts) - 1) * (
            PER_SYSTEM * k + few_rows_cost(k, max(self._usual_rows, k + 3)) / 2
        )
        candidate = self._candidate(form, members[0], float(losses.sum()), extra)
        # Islands breed from forms below a cost, which should not grow with the systems.
        return candidate._replace(
            cost=candidate.cost - extra + contortion,
            family=(k, *candidate.family),  # so that the archive keeps forms with few parameters
            others=members[1:].tobytes(),
            losses=tuple(losses.tolist()),
        )

    def _rescue(self, code: bytes, members: Floats, losses: Floats, seed: int) -> None:
        """Give the systems that fit much worse than the rest more starts, from the others' values."""
        rates = losses / self._counts
        order = rates.argsort()
        for system in order[:0:-1][:3].tolist():
            if rates[system] < STRAY * rates[order[len(order) // 2]]:
                return
            values = members[order[seed % 2]].copy()
            loss, _ = self._fit_system(system, code, values, NOTHING, losses[system] * 0.95, 4, seed + 1)
            if loss < losses[system]:
                members[system], losses[system] = values, loss

    def predict(self, candidate: Candidate) -> Floats:
        pieces = zip(candidate.members, self._blocks, strict=True)
        return np.concatenate([self._evaluate(candidate.code, values, x) for values, (x, _) in pieces])

    def reweighted(self, candidate: Candidate) -> list[Problem]:
        """With each system weighted by its own scatter, drawn towards the common one."""
        if self.sigma is not None:
            return []
        variances = (np.array(candidate.losses) + 6 * candidate.loss / self.n_rows) / (self._counts + 6)
        if not variances.min() > 0:
            return []
        weights = np.repeat(np.sqrt(np.median(variances) / variances), self._counts.astype(int))
        return [self.viewed(weights=self.weights * weights, charge=1.5 * len(self._counts))]
