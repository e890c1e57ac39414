"""The search: islands breed in turns from one archive, until it stops improving or time is up."""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from random import Random

import numpy as np

from loop.equations.form import Sum
from loop.fitting.outliers import suspects
from loop.search.archive import Archive
from loop.search.hints import hinted
from loop.search.island import Voyage
from loop.search.pieces import Vocabulary
from loop.search.problem import Problem
from loop.search.seeds import seed_forms
from loop.search.workers import ISLANDS, Workers

SECOND = 7e8  # about the work that one core does in a second
FIRST_TURN, LONGEST_TURN = 0.016 * SECOND, 0.1 * SECOND  # an island's work in one turn
PATIENCE = 0.4 * SECOND  # the work without a gain after which the simplest of laws is accepted
# The costliest parent on each island: in nats, and as a multiple of the best form's cost. Islands of
# simple parents find the short law behind a long form that already fits.
REACHES = ((58.0, 1.5), (33.0, 0.85), (24.0, 0.65), (43.0, 1.2))


class Evolution:
    def __init__(self, problem: Problem, vocabulary: Vocabulary, bends: Sequence[float], seed: int) -> None:
        """`bends` are the shapes of noise to choose from."""
        self.problem, self.vocabulary, self.bends = problem.viewed(bend=bends[0]), vocabulary, bends
        self.rng = Random(seed)
        self.archive = Archive()
        self.seen = np.empty(0, np.uint32)
        self.fits, self.work = 0, 0.0
        self._guides = [vocabulary] * ISLANDS

    def sow(self, forms: Iterable[Sum]) -> None:
        """Fit the standard forms and these, under the noise that suits the best of them."""
        forms = [*seed_forms(self.vocabulary, self.problem.n_variables), *forms]
        forms = list({form.code: form for form in forms if self.vocabulary.allows(form)}.values())
        sown = []
        for bend in dict.fromkeys((self.bends[0], self.bends[-1])):
            problem, archive = self.problem.viewed(bend=bend), Archive()
            for form in forms:
                self._plant(problem, archive, form)
            sown.append((archive.best.score, bend, problem, archive))
        _, _, self.problem, self.archive = min(sown, key=lambda entry: entry[:2])
        self.seen = np.array([zlib.crc32(form.code) for form in forms], np.uint32)
        self._review_noise()
        self._guides[1:] = [hinted(self.vocabulary, self.problem, self.archive.best)] * (ISLANDS - 1)

    def _plant(self, problem: Problem, archive: Archive, form: Sum) -> None:
        self.fits += 1
        try:
            if fitted := problem.fit(form, starts=3, seed=self.rng.getrandbits(62)):
                archive.add(fitted)
                if (simpler := problem.snapped(fitted)) and (fitted := problem.fit(simpler, fitted)):
                    archive.add(fitted)
        except ArithmeticError:
            return

    def run(self, workers: Workers, seconds: float, report: Callable[[float], None]) -> None:
        began, gained_at, turn = time.time(), 0.0, FIRST_TURN
        patience = self._patience()
        while self.vocabulary.columns and time.time() - began < seconds:
            if self.work - gained_at > patience + 0.5 * gained_at:
                break
            before, candidates = self.archive.best, self.archive.ranked()
            voyages = [
                Voyage(
                    self.problem, guide, candidates, self.archive.tries, self.seen,
                    self.rng.getrandbits(62), reach, turn, began + seconds,
                )
                for guide, reach in zip(self._guides, REACHES, strict=True)
            ]  # fmt: skip
            for harvest in workers.explore(voyages):
                self.fits += harvest.fits
                self.seen = np.append(self.seen, np.array(harvest.seen, np.uint32))
                self.archive.tries.update(harvest.tries)
                for candidate in harvest.candidates:
                    self.archive.add(candidate)
            self.archive.prune()
            self.work += ISLANDS * turn
            turn = min(turn * 1.12, LONGEST_TURN)
            if self.archive.best.score < before.score - 0.5:
                gained_at = self.work
                self._review_noise()
                self._guides[2:] = [hinted(self.vocabulary, self.problem, self.archive.best)] * (ISLANDS - 2)
                patience = self._patience()
            report((time.time() - began) / seconds)

    def _patience(self) -> float:
        """The more parts the best form has, the more forms are as short. A pattern asks for all the time."""
        best = self.archive.best
        form = best.form
        parts: float = sum(len(factor.inner.terms) for factor in form.factors() if factor.kind)
        parts += len(form.terms) - 1 + sum(factor.free for factor in form.factors()) / 2
        uses = [factor.inner for factor in form.factors() if not factor.kind]
        parts += (len(uses) - len(set(uses))) / 2
        return (
            math.inf
            if self.problem.leaves_pattern(best)
            else self.problem.slowness * PATIENCE * 1.6**parts * len(self.vocabulary.columns) ** 0.6
        )

    def _review_noise(self) -> None:
        """Take the noise shape and the outliers that describe the rows best, and rescore if they changed."""
        current, best = self.problem, self.archive.best
        options = [(current.viewed(bend=bend), best) for bend in self.bends if bend != current.bend]
        options += [(problem, best) for problem in current.reweighted(best)]
        # A larger form may bend itself to an outlier, so the smaller ones are asked too.
        smaller = [c for c in self.archive.front() if c.size < best.size][-3:]
        for candidate in (best, *smaller):
            found = tuple(sorted(suspects(current.x.T, current.residuals(candidate))))
            if found != current.ignored:
                bends = {current.bend, self.bends[0], self.bends[-1]}
                options += [(current.viewed(ignored=found, bend=bend), candidate) for bend in sorted(bends)]
        if current.ignored:
            options.append((current.viewed(ignored=()), best))
        score, chosen = best.score - 2, current
        for problem, candidate in options:
            if (fitted := problem.refit(candidate)) and fitted.score < score:
                score, chosen = fitted.score, problem
        if chosen is current:
            return
        rescored = Archive(filter(None, map(chosen.refit, self.archive.ranked())))
        if chosen.ignored != current.ignored:
            # What was tried against other rows deserves another try.
            self.seen = self.seen[:0]
            for form in seed_forms(self.vocabulary, chosen.n_variables):
                self._plant(chosen, rescored, form)
        self.problem, self.archive = chosen, rescored
