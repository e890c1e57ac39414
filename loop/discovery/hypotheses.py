"""The user's own equations, fitted."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from loop.discovery.settings import Hypothesis, Settings
from loop.equations.equation import Equation
from loop.errors import FitError
from loop.fitting.fit import Fitter
from loop.fitting.model import Guess, Model
from loop.systems.model import SystemsModel


def _usual_start(index: int, low: float, high: float) -> float:
    """Near 1, but unequal: that keeps twin terms, as in a sum of exponentials, from moving as one."""
    if low < (start := 1 + 0.1 * index) < high:
        return start
    if high - low < math.inf:
        return (low + high) / 2
    return low + abs(low) + 1 if high == math.inf else high - abs(high) - 1


def _guess(hypothesis: Hypothesis, names: Sequence[str]) -> Guess:
    equation = Equation.parse(hypothesis.equation, names)
    hypothesis.check(equation.parameters)
    limits = [hypothesis.bounds.get(name, (-math.inf, math.inf)) for name in equation.parameters]
    bounds = np.array(limits, float).reshape(-1, 2).T.copy()
    usual = [_usual_start(index, *span) for index, span in enumerate(limits)]
    start = [
        hypothesis.start.get(name, value) for name, value in zip(equation.parameters, usual, strict=True)
    ]
    return Guess(
        equation,
        np.array(start, float),
        0.0,
        hypothesis.name,
        bounds if hypothesis.bounds else None,
        tuple(hypothesis.shared),
    )


def _resumed(guess: Guess, model: Model) -> Guess:
    members = model.members if isinstance(model, SystemsModel) else None
    return replace(guess, values=model.values, starts=members)


def fit_hypotheses(fitter: Fitter, settings: Settings, earlier: Sequence[Model]) -> list[Model]:
    models = []
    for hypothesis in settings.hypotheses:
        guess = _guess(hypothesis, fitter.data.variables)
        if len(guess.values) >= len(fitter.data):
            continue
        fits = [fitter.explore(guess, settings.seed)]
        fits += [fitter.fit(_resumed(guess, old)) for old in earlier if old.template == guess.template]
        if not any(fits):
            raise FitError(
                f"The hypothesis '{hypothesis.name}' is undefined on some rows for every value tried. "
                "Check its equation, or give its parameters a start or bounds."
            )
        models.append(min(filter(None, fits), key=lambda model: round(model.misfit_nats, 1)))
    return models
