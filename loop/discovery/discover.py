"""The one way from measurements to a leader and its rivals."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from loop.discovery.ranking import arrange, choose_leader, distinct
from loop.discovery.result import Discovery
from loop.discovery.searching import Search
from loop.discovery.settings import Hypothesis, Settings
from loop.equations.equation import Equation
from loop.equations.parser import parse_equation
from loop.errors import FitError
from loop.fitting.fit import Fitter, set_aside
from loop.fitting.measurements import Measurements
from loop.fitting.model import Guess, Model
from loop.search.workers import load_kernels, open_workers

Progress = Callable[[float, str], None]
SWARMED = 4  # how many of the best finalists also get a particle swarm
FINISHING = 0.15  # seconds of the cap, at most, that are kept for the finalists


def rows_needed(names: Sequence[str], settings: Settings) -> int:
    """Enough for a plane or the smallest hypothesis, with something left to judge the noise by."""
    if settings.enabled:
        return len(names) + 3
    return 1 + min(len(parse_equation(hypothesis.equation, names)[1]) for hypothesis in settings.hypotheses)


def _guess(hypothesis: Hypothesis, names: Sequence[str]) -> Guess:
    equation = Equation.parse(hypothesis.equation, names)
    limits = [hypothesis.bounds.get(name, (-math.inf, math.inf)) for name in equation.parameters]
    bounds = np.array(limits, float).reshape(-1, 2).T.copy()
    # Unequal starts keep twin terms, as in a sum of exponentials, from moving as one.
    usual = [1 + 0.1 * index for index in range(len(limits))]
    usual = [u if low < u < high else (low + high) / 2 if high - low < math.inf else
             low + abs(low) + 1 if low > -math.inf else high - abs(high) - 1
             for u, (low, high) in zip(usual, limits, strict=True)]  # fmt: skip
    start = [
        hypothesis.start.get(name, value) for name, value in zip(equation.parameters, usual, strict=True)
    ]
    return Guess(
        equation, np.array(start, float), 0.0, hypothesis.name, bounds if hypothesis.bounds else None
    )


def _fit_hypotheses(fitter: Fitter, settings: Settings, earlier: Sequence[Model]) -> list[Model]:
    models = []
    for hypothesis in settings.hypotheses:
        guess = _guess(hypothesis, fitter.data.names)
        if len(guess.values) >= len(fitter.data):
            continue
        fits = [fitter.explore(guess, settings.seed)]
        fits += [
            fitter.fit(replace(guess, values=old.values)) for old in earlier if old.template == guess.template
        ]
        if not any(fits):
            raise FitError(
                f"The hypothesis '{hypothesis.name}' is undefined on some measurements for every value tried. "
                "Check its equation, or give its parameters a start or bounds."
            )
        models.append(min(filter(None, fits), key=lambda model: round(model.misfit_nats, 1)))
    return models


def discover(
    data: Measurements, settings: Settings, *, earlier: Sequence[Model] = (), progress: Progress | None = None
) -> Discovery:
    """`earlier` are the last iteration's models, its leader first. Ctrl-C keeps the best so far."""
    if len(data) < (needed := rows_needed(data.names, settings)):
        raise FitError(f"Fitting needs at least {needed} measurements, but there are {len(data)}.")
    report = progress or (lambda share, text: None)
    report(0.0, "Loading the evaluator (the first run compiles it)")
    load_kernels()
    began = time.perf_counter()
    earlier = [model for model in earlier if model.template.variables == data.names]
    last_leader = earlier[0].key if earlier else None
    fitter = Fitter(data, settings.noise, settings.criterion)
    models = _fit_hypotheses(fitter, settings, earlier)
    guesses: list[Guess] = []
    fits, interrupted, bend, outliers = 0, False, None, []
    if settings.enabled:
        search = Search(data, settings, [*models, *earlier])
        seconds = settings.seconds - min(FINISHING, 0.15 * settings.seconds) - (time.perf_counter() - began)
        try:
            with open_workers(settings.workers, settings.scheduler) as workers:
                search.evolution.run(workers, seconds, lambda share: report(min(share, 1.0), "Searching"))
        except KeyboardInterrupt:
            interrupted = True
        report(1.0, "Fitting the finalists")
        guesses = list({guess.template: guess for guess in reversed(list(search.finalists()))}.values())
        fits, bend, outliers = search.evolution.fits, search.bend, search.outliers
        guesses += [m for m in earlier[:1] if not m.hypothesis and search.admits(m)]
    rows = np.delete(np.arange(len(data)), outliers)
    if outliers:
        fitter = Fitter(data.take(rows), settings.noise, settings.criterion)
        models = _fit_hypotheses(fitter, settings, models)
    models += filter(None, (fitter.fit(guess, bend) for guess in guesses))
    if not models:
        raise FitError("No equation could be fitted. Check the measurements for values near 1e±300.")
    models = distinct(models, fitter.data, last_leader)
    trimmed, _, more = set_aside(fitter, models[0])
    if more:
        fitter, outliers = trimmed, [*outliers, *rows[more].tolist()]
        models = list(filter(None, map(fitter.fit, models)))
    models[:SWARMED] = [
        m if m.hypothesis else fitter.explore(m, settings.seed) or m for m in models[:SWARMED]
    ]
    if outliers:
        models = [replace(m, rss=float(((data.y - m.value(data.x)) ** 2).sum())) for m in models]
    models = distinct(models, fitter.data, last_leader)
    leader = choose_leader(models, last_leader, strict=settings.criterion != "description_length")
    return replace(
        arrange(models, leader),
        outliers=tuple(sorted(outliers)),
        fits=fits,
        seconds=time.perf_counter() - began,
        interrupted=interrupted,
    )
