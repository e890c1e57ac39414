"""From measurements to a search, and from its archive to finalists in the user's units."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate

import numpy as np

from loop.discovery.settings import Settings
from loop.equations.conversion import name_parameters, unpack
from loop.equations.equation import Equation
from loop.equations.form import Sum
from loop.fitting.measurements import Indices, Measurements
from loop.fitting.model import Guess
from loop.fitting.noise import bends_for
from loop.fitting.patterns import nearest_rows
from loop.fitting.rounding import Rounding
from loop.fitting.sampling import sample_rows
from loop.search.columns import Columns, typical
from loop.search.evolution import Evolution
from loop.search.pieces import Vocabulary
from loop.search.problem import Candidate, Problem
from loop.search.readable import readable
from loop.search.rewrites import has_repeats, shortest
from loop.search.seeds import standard_forms
from loop.search.sites import Sites
from loop.search.systems_problem import SystemsProblem
from loop.search.ties import tied

SEARCH_ROWS, SEARCH_SYSTEMS = 1000, 12
FEWEST_ROWS, ENOUGH_ROWS = 6, 30  # in a system
FINALISTS, FINAL_NATS = 36, 14.0
SHORT = 5  # with systems, a few forms below this size and parameter count are always finalists
POLISHED = 16  # of those, how many are checked for shorter spellings and ties


def _rows_seen(data: Measurements, rng: np.random.Generator) -> list[Indices]:
    """For each system that the search sees, its rows. Those with most rows are seen, the clearest first."""
    systems = sorted(filter(len, data.by_system()), key=lambda rows: -min(len(rows), ENOUGH_ROWS))
    if len(systems) > SEARCH_SYSTEMS:
        full = max(SEARCH_SYSTEMS, sum(len(rows) >= ENOUGH_ROWS for rows in systems))
        systems = [systems[index] for index in rng.choice(full, SEARCH_SYSTEMS, replace=False)]
    longest = max(map(len, systems))
    systems = [rows for rows in systems if len(rows) >= min(longest, FEWEST_ROWS)]
    systems.sort(key=lambda rows: -min(len(rows), ENOUGH_ROWS) * float(np.ptp(data.y[rows])))
    count = max(SEARCH_ROWS // len(systems), 120)
    return [rows[sample_rows(data.settings[rows], count, rng)] for rows in systems]


class Search:
    def __init__(self, data: Measurements, settings: Settings, guesses: Sequence[Guess]) -> None:
        systems = _rows_seen(data, np.random.default_rng(settings.seed))
        self.rows = np.concatenate(systems)
        self.data = seen = data.take(self.rows)
        self.columns, self.unit = Columns(data.variables, data.settings), typical(seen.y)
        self.units = [settings.units.get(data.variables[column.variable], "") for column in self.columns.all]
        y, sigma = seen.y / self.unit, None if seen.sigma is None else seen.sigma / self.unit
        ends = tuple(accumulate(map(len, systems)))
        kind = partial(SystemsProblem, ends=ends) if len(systems) > 1 else Problem
        problem = kind(
            self.columns.table(seen.x),
            y,
            sigma,
            len(data.variables),
            self.columns.far,
            Rounding.of(data.y, settings.noise).at(seen.y) / self.unit,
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
        equation = Equation.parse(text, self.data.variables)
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
        """The search's best comes first."""
        archive, problem = self.evolution.archive, self.evolution.problem
        ranked = archive.ranked()
        if isinstance(problem, SystemsProblem):
            # Sharing a parameter can save many nats, which the search does not count.
            close, polished = ranked[: FINALISTS // 2], POLISHED // 4
        else:
            close, polished = (
                [c for c in ranked[:FINALISTS] if c.score < ranked[0].score + FINAL_NATS],
                POLISHED,
            )
        front = [candidate for candidate in archive.front() if candidate.size <= ranked[0].size + 2]
        if isinstance(problem, SystemsProblem):
            for k in range(2, min(len(ranked[0].values), SHORT)):
                front += [c for c in ranked if len(c.values) == k and c.size <= SHORT][:4]
        unscaled = problem.viewed(x=self.columns.table(self.data.x, scaled=False))
        finalists = []
        for candidate in dict.fromkeys([*close, *front]):
            with suppress(ArithmeticError):
                finalists.append(self._unscaled(candidate))
                if candidate in close[:polished]:
                    finalists.append(forms := self._unscaled(_simplest(problem, candidate)))
                    if shorter := tied(unscaled, forms[0], self.units):
                        finalists.append(_members(shorter))
        distinct = {forms[0].code: forms for forms in finalists}
        return [
            self._guess(forms) for forms in distinct.values() if self.evolution.vocabulary.allows(forms[0])
        ]

    def standards(self) -> list[Guess]:
        """The forms that were not searched for, with every parameter left free."""
        problem, vocabulary = self.evolution.problem, self.evolution.vocabulary
        guesses = []
        for form in filter(vocabulary.allows, standard_forms(vocabulary, problem.n_variables)):
            with suppress(ArithmeticError):
                if fitted := problem.fit(form, starts=3):
                    guesses.append(self._guess(self._unscaled(fitted)))
        # A target of zeros is fitted by coefficients of zero, which leave no form.
        return guesses or [Guess(name_parameters(("par", 0), self.data.variables, 1), np.zeros(1))]

    def _unscaled(self, candidate: Candidate) -> list[Sum]:
        return list(map(self.columns.unscaled, _members(candidate)))

    def _guess(self, forms: list[Sum]) -> Guess:
        """From a form in the user's units, as fitted to each system that the search saw."""
        cost, plainer = self.evolution.problem.cost(forms[0]), list(map(readable, forms))
        if self.evolution.vocabulary.allows(plainer[0]) and len({form.code for form in plainer}) == 1:
            forms = plainer
        (template, values), *others = (self.columns.equation(form, self.unit) for form in forms)
        starts = np.array([values, *(theirs for equation, theirs in others if equation == template)])
        return Guess(template, values, cost, starts=starts)


def _members(candidate: Candidate) -> list[Sum]:
    return [unpack(candidate.code, values) for values in candidate.members.tolist()]


def _with_a_term_less(problem: Problem, candidate: Candidate) -> Iterator[Candidate]:
    """A term such as the 1 in 1 / (exp(u) - 1) has no constant that could be found to vanish."""
    for site in Sites(candidate.form).terms:
        with suppress(ArithmeticError):
            if len(site.home.terms) > 1 and (fitted := problem.fit(site.put(), candidate)):
                yield fitted


def _simplest(problem: Problem, candidate: Candidate) -> Candidate:
    """The candidate without the constants and terms that it can spare, in its shortest spelling."""
    fitted = problem.refit(candidate)
    if fitted and (snapped := problem.snapped(fitted)) and (simpler := problem.fit(snapped, fitted)):
        candidate = min(simpler, candidate)
    while (shorter := min(_with_a_term_less(problem, candidate), default=candidate)).score < candidate.score:
        candidate = shorter
    form = candidate.form
    if has_repeats(form) and (short := shortest(form)) is not form:
        return problem.fit(short, candidate) or candidate
    return candidate
