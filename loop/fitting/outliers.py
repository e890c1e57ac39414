"""Gross outliers: lone rows that are cheaper to describe as slips than to explain."""

from __future__ import annotations

import math

import numpy as np

from loop.fitting.fit import Fitter
from loop.fitting.measurements import Floats, Measurements
from loop.fitting.model import Guess, Model

MIN_ROWS = 14  # with fewer, a slip cannot be told from a wrong form
SURPRISE = 6.0  # nats, beyond saying which row it is and what it reads
GROSS, ODD = 8.0, 4.0  # in standard deviations


def outlier_cost(y: Floats) -> float:
    """Nats to describe one row as anywhere in the target's span."""
    return math.log(float(np.ptp(y)) or 1.0) + math.log(len(y)) + SURPRISE


def suspects(x: Floats, residuals: Floats) -> list[int]:
    """Rows worth trying to leave out, worst first: at most one in 40, given evenly scaled residuals.

    A row whose nearest neighbour strays the same way is part of a feature, not a slip.
    """
    if len(x) < MIN_ROWS:
        return []
    residuals = np.nan_to_num(residuals - np.nanmedian(residuals), nan=0.0)
    z = residuals / (1.4826 * np.median(np.abs(residuals)) or 1e-300)
    worst = np.argsort(-np.abs(z))[: min(1 + len(x) // 40, 50)]
    spans = np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), 1.0)
    found = []
    for rank, row in enumerate(worst):
        if abs(z[row]) < (GROSS if rank else ODD):
            break
        distances = (((x - x[row]) / spans) ** 2).sum(axis=1)
        distances[row] = np.inf
        neighbour = z[distances.argmin()] * np.sign(z[row])
        if neighbour < max(ODD, 0.25 * abs(z[row])):
            found.append(int(row))
    return found


def _bent_to(model: Model, data: Measurements) -> list[int]:
    """The row that a fit passes through whatever it reads, as with a pole on a slip, if there is one."""
    if data.systems:
        return []  # A system of few rows is passed through by right.
    prediction, error = model.uncertainty(data.x)
    leverage = np.nan_to_num(
        (error / (model.noise.std(prediction) if data.sigma is None else data.sigma)) ** 2
    )
    return [int(leverage.argmax())] if len(data) >= MIN_ROWS and leverage.max() > 0.98 else []


def set_aside(whole: Fitter, model: Model, suspected: list[int]) -> tuple[Fitter, list[int]]:
    """The rows that are gross outliers to a model that was fitted without the suspected ones."""
    data, fitter = whole.data, whole
    outliers: list[int] = []
    best = whole.fit(model) if suspected else model
    nats = best.misfit_nats if best else math.inf
    for attempt in range(3):
        found = sorted(suspects(data.x, model.standardised(data)))
        start: Guess = model
        if not found and not attempt and (found := _bent_to(model, data)):
            start = Guess(model.template, model.values, model.cost, model.hypothesis, model.bounds)
        if not found or found == outliers or len(data) - len(found) - len(model.values) < 8:
            break
        trimmed = whole.without(found)
        refitted = trimmed.explore(start, 0)
        if refitted is None or (total := refitted.misfit_nats + len(found) * outlier_cost(data.y)) >= nats:
            break
        if np.abs(refitted.standardised(data)[found]).min() < GROSS:
            break
        fitter, model, outliers, nats = trimmed, refitted, found, total
    return fitter, outliers
