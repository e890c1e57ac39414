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
from loop.discovery.shortlist import shortlist
from loop.equations.equation import Equation
from loop.equations.parser import parse_equation
from loop.errors import FitError
from loop.fitting.fit import Fitter
from loop.fitting.measurements import Measurements
from loop.fitting.model import Guess, Model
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
    report(0.0, "Loading the evaluator")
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
    fitter = whole = (SystemsFitter if data.systems else Fitter)(data, settings.noise, settings.criterion)
    models = fit_hypotheses(fitter, settings, earlier)
    fits, interrupted, suspected, standard = 0, False, [], set[str]()
    if settings.enabled:
        search = Search(data, settings, [*models, *earlier])
        finishing = FINISHING_SYSTEMS if data.systems else FINISHING * (1 + len(fitter.sample) / 500)
        left = settings.seconds - min(finishing, 0.25 * settings.seconds) - (time.perf_counter() - began)
        interrupted = _search(search, settings, left, report)
        report(1.0, "Fitting the finalists")
        fits, suspected = search.evolution.fits, search.outliers
        if suspected:
            fitter = whole.without(suspected)
            models = fit_hypotheses(fitter, settings, models)
        found, standard = _fit_finalists(fitter, search, earlier)
        models += found
    if not models:
        raise FitError("No equation could be fitted. Check the measurements for values near 1e±300.")
    trimmed, outliers = set_aside(whole, min(models, key=lambda model: model.score), suspected)
    if outliers != sorted(suspected):
        fitter, searched = trimmed, [model for model in models if not model.hypothesis]
        models = [*fit_hypotheses(fitter, settings, models), *filter(None, map(fitter.fit, searched))]
    result = _ranked(fitter, models, settings, earlier[0].key if earlier else None, standard)
    models = list(map(fitter.completed, result.models))
    if outliers:
        models = [replace(m, rss=float(((data.y - m.value(data.x)) ** 2).sum())) for m in models]
    if data.systems and isinstance(models[0], SystemsModel):
        seconds = min(LAW_SECONDS, settings.seconds)
        short = Settings(seconds=seconds, seed=settings.seed, max_size=LAW_SIZE, workers=settings.workers)
        models[0] = with_laws(models[0], data.systems, lambda rows: discover(rows, short).leader)
    return replace(
        result,
        models=tuple(models),
        outliers=tuple(outliers),
        fits=fits,
        seconds=time.perf_counter() - began,
        interrupted=interrupted,
    )


def _fit_finalists(fitter: Fitter, search: Search, earlier: Sequence[Model]) -> tuple[list[Model], set[str]]:
    """The models, and the keys of the standard forms among them."""
    standards, finalists = search.standards(), search.finalists()
    carried = [model for model in earlier[:1] if not model.hypothesis and search.admits(model)]
    for best in finalists[:1]:
        fitter.adopt_noise(best, search.bend)
    guesses: dict[Equation, Guess] = {}
    for guess in (*carried, *standards, *finalists):
        # Two forms may be written alike once made readable. The equation costs what the cheaper does.
        cost = min(guess.cost, guesses.get(guess.template, guess).cost)
        guesses[guess.template] = replace(guess, cost=cost)
    standard = {guess.template.text for guess in standards}
    chosen = shortlist(fitter, list(guesses.values()), search.bend, standard)
    return [model for guess in chosen if (model := fitter.fit(guess, search.bend))], standard


def _ranked(
    fitter: Fitter, models: Sequence[Model], settings: Settings, last_leader: str | None, standard: set[str]
) -> Discovery:
    ranked = distinct(models, fitter.data, {last_leader, *standard})
    for place, model in enumerate(ranked[: min(SWARMED, fitter.affordable // 8)]):
        if not model.hypothesis:
            ranked[place] = fitter.explore(model, settings.seed) or model
    ranked.sort(key=lambda model: model.score)
    if settings.criterion != "description_length":
        return arrange(ranked, ranked[0])
    if settings.enabled:
        ranked = tempered(fitter, ranked, standard)
    return arrange(ranked, choose_leader(ranked, last_leader, standard))
