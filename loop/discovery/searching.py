"""From measurements to a search, and from its archive to finalists in the user's units."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from loop.discovery.settings import Settings
from loop.equations.equation import Equation
from loop.equations.form import Sum
from loop.fitting.measurements import Measurements
from loop.fitting.model import Guess
from loop.fitting.noise import bends_for, rounding_of
from loop.fitting.patterns import nearest_rows
from loop.fitting.sampling import sample_rows
from loop.search.columns import Columns, typical
from loop.search.evolution import Evolution
from loop.search.pieces import Vocabulary
from loop.search.problem import Problem
from loop.search.readable import readable
from loop.search.rewrites import has_repeats, shortest
from loop.search.seeds import standard_forms
from loop.search.ties import tied

SEARCH_ROWS = 1000
FINALISTS, FINAL_NATS = 36, 14.0
POLISHED = 16  # of those, how many are checked for shorter spellings and ties


class Search:
    def __init__(self, data: Measurements, settings: Settings, guesses: Sequence[Guess]) -> None:
        self.rows = sample_rows(data.x, SEARCH_ROWS, np.random.default_rng(settings.seed))
        self.data = seen = data.take(self.rows)
        self.columns, self.unit = Columns(data.names, data.x), typical(seen.y)
        y, sigma = seen.y / self.unit, None if seen.sigma is None else seen.sigma / self.unit
        problem = Problem(
            self.columns.table(seen.x),
            y,
            sigma,
            len(data.names),
            self.columns.far,
            rounding_of(data.y) / self.unit,
            nearest_rows(seen.x),
        )
        vocabulary = Vocabulary(
            columns=tuple(self.columns.varying),
            positive=frozenset(index for index in self.columns.varying if self.columns.all[index].positive),
            functions=frozenset(settings.functions),
            max_size=settings.max_size,
            blocks=tuple(form for text in settings.blocks for form in self._block(text)),
        )
        bends = [math.inf, *bends_for(y, 5).tolist()]
        if sigma is not None or settings.noise == "constant":
            bends = bends[:1]
        elif settings.noise != "auto":
            bends = bends[1:]
        self.evolution = Evolution(problem, vocabulary, bends, settings.seed)
        self.evolution.sow(
            form for guess in guesses for form in self.columns.forms(guess.template, guess.values, self.unit)
        )

    def _block(self, text: str) -> list[Sum]:
        """A block's own constants have no start, so they get the size that the scaled columns call for."""
        equation = Equation.parse(text, self.data.names)
        forms = self.columns.forms(equation, np.full(len(equation.parameters), 0.9), 1.0, as_scaled=True)
        return forms[:1]

    def admits(self, guess: Guess) -> bool:
        """Whether an earlier form is within the present settings."""
        forms = self.columns.forms(guess.template, guess.values, self.unit)
        return any(map(self.evolution.vocabulary.allows, forms))

    @property
    def bend(self) -> float:
        return self.evolution.problem.bend * self.unit

    @property
    def outliers(self) -> list[int]:
        return self.rows[list(self.evolution.problem.ignored)].tolist()

    def finalists(self) -> list[Guess]:
        archive, problem, vocabulary = (
            self.evolution.archive,
            self.evolution.problem,
            self.evolution.vocabulary,
        )
        ranked = archive.ranked()
        close = [
            candidate for candidate in ranked[:FINALISTS] if candidate.score < ranked[0].score + FINAL_NATS
        ]
        front = [candidate for candidate in archive.front() if candidate.size <= ranked[0].size + 2]
        unscaled = problem.viewed(x=self.columns.table(self.data.x, scaled=False))
        forms: dict[bytes, Sum] = {}
        for candidate in dict.fromkeys([*close, *front]):
            with suppress(ArithmeticError):
                forms.setdefault((form := self.columns.unscaled(candidate.form)).code, form)
                if candidate in close[:POLISHED]:
                    form = self.columns.unscaled(_simplest(problem, candidate.form))
                    for variant in (form, tied(unscaled, form)):
                        forms.setdefault(variant.code, variant)
        return list(map(self._guess, filter(vocabulary.allows, forms.values())))

    def standards(self) -> list[Guess]:
        """The forms that were not searched for, with every parameter left free."""
        problem, vocabulary = self.evolution.problem, self.evolution.vocabulary
        guesses = []
        for form in filter(vocabulary.allows, standard_forms(vocabulary, problem.n_variables)):
            with suppress(ArithmeticError):
                if fitted := problem.fit(form):
                    guesses.append(self._guess(self.columns.unscaled(fitted.form)))
        return guesses

    def _guess(self, unscaled: Sum) -> Guess:
        problem, plainer = self.evolution.problem, readable(unscaled)
        cost = problem.cost(unscaled)
        form = plainer if self.evolution.vocabulary.allows(plainer) else unscaled
        return Guess(*self.columns.equation(form, self.unit), cost)


def _simplest(problem: Problem, form: Sum) -> Sum:
    """The form without the constants that it can spare, in its shortest spelling."""
    fitted = problem.fit(form)
    if fitted and (snapped := problem.snapped(fitted)) and (simpler := problem.fit(snapped)):
        form = min(simpler, fitted).form
    return shortest(form) if has_repeats(form) else form
