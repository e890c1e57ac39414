"""The rows that the search fits, under its present guess at their noise."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from loop.equations.conversion import settle, unpack
from loop.equations.evaluator import evaluate
from loop.equations.form import Sum
from loop.fitting.least_squares import EVENED, WEIGHT, make_target
from loop.fitting.measurements import Floats, Indices
from loop.fitting.outliers import outlier_cost
from loop.fitting.patterns import has_pattern
from loop.fitting.scores import gaussian_misfit, parameter_cost, parameters_cost
from loop.search.cost import form_cost
from loop.search.screening import screen
from loop.search.snapping import invert, snap

MAX_PARAMETERS = 40
NOTHING = np.empty(0)


class Candidate(NamedTuple):
    """A fitted form, small enough to send between processes."""

    score: float  # misfit + cost
    cost: float  # nats for the form and its parameters
    loss: float
    size: int
    code: bytes
    values: tuple[float, ...]
    family: tuple[int, ...]  # the functions and brackets that it is made of
    others: bytes = b""  # with systems: the values in those after the first
    losses: tuple[float, ...] = ()  # and the loss in each

    @property
    def members(self) -> Floats:
        """(n_systems, n_parameters)"""
        return np.append(self.values, np.frombuffer(self.others)).reshape(-1, len(self.values))

    @property
    def form(self) -> Sum:
        return unpack(self.code, self.values)


@dataclass(eq=False)
class Problem:
    x: Floats  # (n_columns, n_rows), in an order such that the first few rows stand for all
    y: Floats
    sigma: Floats | None
    n_variables: int
    far: frozenset[int]  # variables that also have a shifted column
    rounding: Floats | float  # the standard deviation that each reading's last digit implies
    neighbours: Indices  # (n_rows, n_neighbours)
    bend: float = math.inf  # see least_squares
    ignored: tuple[int, ...] = ()  # outliers
    weights: Floats | float = 1.0  # of the rows, where they were learned
    charge: float = 0.0  # nats for learning them

    slowness: ClassVar[float] = 1.0  # how much more work than usual it takes to try as many forms

    def __post_init__(self) -> None:
        self.work = 0.0  # in row-instructions, which stand in for time
        self._normal = np.empty((MAX_PARAMETERS, MAX_PARAMETERS))

    def viewed(self, **changes: object) -> Problem:
        return replace(self, **changes)  # type: ignore[arg-type]

    @property
    def _weights(self) -> Floats | float:
        return self.weights if self.sigma is None else 1 / self.sigma

    @cached_property
    def target(self) -> Floats:
        target = make_target(self.y, self._weights, self.bend)
        target[WEIGHT, list(self.ignored)] = 0.0
        return target

    @cached_property
    def n_rows(self) -> int:
        return len(self.y) - len(self.ignored)

    @cached_property
    def _baseline(self) -> tuple[float, float]:
        """What makes misfits comparable between guesses at the noise, and the least variance."""
        slope = self.target[WEIGHT] / (1.0 if math.isinf(self.bend) else np.hypot(self.bend, self.y))
        nats = -np.log(slope[slope > 0]).sum() + len(self.ignored) * outlier_cost(self.y) + self.charge
        if self.sigma is not None:
            return nats, 1.0
        # Relative noise has a parameter more to choose, and a mixture two.
        nats += 0.0 if math.isinf(self.bend) else 1.0 if self.bend < np.abs(self.y).min() else 2.5
        return nats, max(
            (self.rounding * slope).max() ** 2, 1e-24 * np.mean(self.target[EVENED] ** 2), 1e-200
        )

    def misfit(self, loss: float) -> float:
        return gaussian_misfit(loss, self.n_rows, self._baseline[1]) + self._baseline[0]

    def loss_for(self, nats: float, loss: float) -> float:
        """The loss that is this many nats worse than another."""
        return max(loss, self.n_rows * self._baseline[1]) * math.exp(min(2 * nats / self.n_rows, 50))

    def cost(self, form: Sum) -> float:
        return form_cost(form, self.n_variables, self.far, parameter_cost(self.n_rows))

    def fit(
        self,
        form: Sum,
        parent: Candidate | None = None,
        goal: float = math.inf,
        starts: int = 0,
        seed: int = 0,
    ) -> Candidate | None:
        """None if the form is undefined on the rows, or its loss stays above `goal`.

        `starts` sets how many random starts the constants get that the form does not have from `parent`.
        """
        k = len(form.values)
        if k > min(self.n_rows - 2, MAX_PARAMETERS) and k > 1:
            return None
        values, known = np.array(form.values), np.array(parent.values) if parent else NOTHING
        loss, contortion, work = screen(
            form.code, values, known, self.x, self.target, self.bend, goal, starts, seed, self._normal
        )
        self.work += work
        return None if loss == math.inf else self._candidate(form, values, loss, contortion)

    def refit(self, candidate: Candidate) -> Candidate | None:
        return self.fit(candidate.form, candidate)

    def _candidate(self, form: Sum, values: Floats, loss: float, extra: float) -> Candidate:
        cost = self.cost(form) + extra + parameters_cost(len(values), self.n_rows, form.size)
        family = tuple(sorted(factor.kind for factor in form.factors() if factor.kind))
        return Candidate(
            self.misfit(loss) + cost, cost, loss, form.size, form.code, tuple(values.tolist()), family
        )

    def reweighted(self, candidate: Candidate) -> list[Problem]:
        """Other weights for the rows that the candidate's residuals suggest."""
        return []

    def _variance(self, fitted: Candidate) -> float:
        return max(fitted.loss / max(self.n_rows - len(fitted.values), 1), self._baseline[1])

    def errors(self, fitted: Candidate) -> Floats:
        """The standard errors of the candidate that was fitted last."""
        covariance = np.empty((len(fitted.values),) * 2)
        invert(self._normal, covariance)
        return np.sqrt(np.abs(np.diag(covariance)) * self._variance(fitted))

    def snapped(self, fitted: Candidate, boldness: float = 1.0, most: int = MAX_PARAMETERS) -> Sum | None:
        """The candidate that was fitted last, with the constants that it can spare fixed."""
        values = np.array(fitted.values)
        variance = self._variance(fitted) * boldness
        if not snap(fitted.code, values, self._normal, variance, parameter_cost(self.n_rows), most):
            return None
        return settle(unpack(fitted.code, values.tolist()))

    def predict(self, candidate: Candidate) -> Floats:
        return self._evaluate(candidate.code, np.array(candidate.values), self.x)

    @staticmethod
    def _evaluate(code: bytes, values: Floats, x: Floats) -> Floats:
        out = np.empty(x.shape[1])
        evaluate(code, values, x.T.copy(), out, np.empty((len(out), 0)))
        return out

    def residuals(self, candidate: Candidate) -> Floats:
        """Evened and weighted, for every row, the ignored ones too."""
        return (
            self.target[EVENED] - make_target(self.predict(candidate), 1.0, self.bend)[EVENED]
        ) * self._weights

    def leaves_pattern(self, candidate: Candidate) -> bool:
        residuals = self.residuals(candidate)
        residuals[list(self.ignored)] = 0.0
        return has_pattern(residuals, self.neighbours)
