"""The one way from measurements to a leader and its rivals."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from loop.discovery.hypotheses import fit_hypotheses
from loop.discovery.knee import tempered
from loop.discovery.property_laws import with_laws
from loop.discovery.ranking import arrange, choose_leader, distinct
from loop.discovery.result import Discovery
from loop.discovery.searching import Search
from loop.discovery.settings import Settings
from loop.equations.equation import Equation
from loop.equations.parser import parse_equation
from loop.errors import FitError
from loop.fitting.fit import Fitter
from loop.fitting.measurements import Measurements
from loop.fitting.model import Model
from loop.fitting.outliers import set_aside
from loop.search.workers import load_kernels, open_workers
from loop.systems.fitter import SystemsFitter
from loop.systems.model import SystemsModel

Progress = Callable[[float, str], None]
LAW_SECONDS, LAW_SIZE = 1.5, 6  # for the law of each varying parameter
SWARMED = 4  # how many of the best finalists also get a particle swarm
FINISHING, FINISHING_SYSTEMS = 0.1, 2.5  # seconds of the cap that are kept for the finalists


def rows_needed(names: Sequence[str], settings: Settings) -> int:
    """Enough for a plane or the smallest hypothesis, with something left to judge the noise by."""
    if settings.enabled:
        return len(names) + 3
    return 1 + min(len(parse_equation(hypothesis.equation, names)[1]) for hypothesis in settings.hypotheses)


def _search(search: Search, settings: Settings, seconds: float, report: Progress) -> bool:
    """Whether it was interrupted."""
    try:
        with open_workers(settings.workers, settings.scheduler) as workers:
            search.evolution.run(workers, seconds, lambda share: report(min(share, 1.0), "Searching"))
    except KeyboardInterrupt:
        return True
    return False


def discover(
    data: Measurements, settings: Settings, *, earlier: Sequence[Model] = (), progress: Progress | None = None
) -> Discovery:
    """`earlier` are the last iteration's models, its leader first. Ctrl-C keeps the best so far."""
    if len(data) < (needed := rows_needed(data.variables, settings)):
        raise FitError(f"Fitting needs at least {needed} measurements, but there are {len(data)}.")
    if settings.criterion == "L" and not data.systems:
        raise FitError("The criterion L ranks forms for similar systems, and there are none. Choose another.")
    report = progress or (lambda share, text: None)
    report(0.0, "Loading the evaluator (the first run compiles it)")
    load_kernels()
    if data.systems:
        Equation.parse("x", ["x"]).linearise_each(np.empty((1, 0)), np.ones((1, 1)), np.zeros(1, np.intp))
    # The matrices are small, and BLAS's spinning threads would take the cores from the islands.
    with _thread_pools().limit(limits=1):
        return _discover(
            data, settings, [m for m in earlier if m.template.variables == data.variables], report
        )


_thread_pools = cache(ThreadpoolController)


def _discover(
    data: Measurements, settings: Settings, earlier: Sequence[Model], report: Progress
) -> Discovery:
    began = time.perf_counter()
    last_leader = earlier[0].key if earlier else None
    fitter = whole = (SystemsFitter if data.systems else Fitter)(data, settings.noise, settings.criterion)
    models = fit_hypotheses(fitter, settings, earlier)
    fits, interrupted, suspected, standards = 0, False, [], []
    if settings.enabled:
        search = Search(data, settings, [*models, *earlier])
        finishing = FINISHING_SYSTEMS if data.systems else FINISHING * (1 + len(fitter.sample) / 500)
        finishing = min(finishing, 0.25 * settings.seconds)
        interrupted = _search(
            search, settings, settings.seconds - finishing - (time.perf_counter() - began), report
        )
        report(1.0, "Fitting the finalists")
        fits, suspected, standards = search.evolution.fits, search.outliers, search.standards()
        if suspected:
            fitter = whole.without(suspected)
            models = fit_hypotheses(fitter, settings, models)
        carried = [model for model in earlier[:1] if not model.hypothesis and search.admits(model)]
        finalists = search.finalists()
        for best in finalists[:1]:
            fitter.adopt_noise(best, search.bend)
        guesses = {guess.template: guess for guess in [*carried, *standards, *finalists]}
        models += filter(None, (fitter.fit(guess, search.bend) for guess in guesses.values()))
    if not models:
        raise FitError("No equation could be fitted. Check the measurements for values near 1e±300.")
    trimmed, outliers = set_aside(whole, min(models, key=lambda model: model.score), suspected)
    if outliers != sorted(suspected):
        fitter, searched = trimmed, [model for model in models if not model.hypothesis]
        models = [*fit_hypotheses(fitter, settings, models), *filter(None, map(fitter.fit, searched))]
    standard = {guess.template.text for guess in standards}
    models = distinct(models, fitter.data, {last_leader, *standard})
    models[:SWARMED] = [
        m if m.hypothesis else fitter.explore(m, settings.seed) or m for m in models[:SWARMED]
    ]
    models.sort(key=lambda model: model.score)
    strict = settings.criterion != "description_length"
    if settings.enabled and not strict:
        models = tempered(fitter, models, standard)
    if outliers:
        models = [replace(m, rss=float(((data.y - m.value(data.x)) ** 2).sum())) for m in models]
    leader = models[0] if strict else choose_leader(models, last_leader, standard)
    if data.systems and isinstance(leader, SystemsModel):
        short = Settings(
            seconds=min(LAW_SECONDS, settings.seconds),
            seed=settings.seed,
            max_size=LAW_SIZE,
            workers=settings.workers,
        )
        place = models.index(leader)
        leader = models[place] = with_laws(leader, data.systems, lambda rows: discover(rows, short).leader)
    return replace(
        arrange(models, leader),
        outliers=tuple(outliers),
        fits=fits,
        seconds=time.perf_counter() - began,
        interrupted=interrupted,
    )
