"""The noise of similar systems: one shape for all, and a scale of its own for each where they differ."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from loop.fitting import noise as noises
from loop.fitting.measurements import Floats, Indices


class Scatter(NamedTuple):
    kind: str
    bend: float
    scales: Floats  # (n_systems,) times hypot(1, prediction / bend)
    typical: float
    charge: float  # nats


def _scales(squares: Floats, dof: Floats, floor: float) -> tuple[Floats, float, float]:
    """Each system's variance, drawn towards the common one as far as they are alike (Smyth 2004)."""
    pooled = max(squares.sum() / max(dof.sum(), 1.0), floor)
    usable = (dof >= 2) & (squares > 0)
    if usable.sum() > 1:
        halves = dof[usable] / 2
        logs = np.log(squares[usable] / dof[usable]) - digamma(halves) + np.log(halves)
        chance = polygamma(1, halves).mean()
        excess = logs.var(ddof=1) - chance
        if excess > 3 * chance * math.sqrt(2 / (usable.sum() - 1)):
            weight, typical = 2 / excess, math.exp(logs.mean())
            variances = np.maximum((squares + weight * typical) / (dof + weight), floor)
            return variances, pooled, float(0.5 * np.log1p(dof / weight).sum())
    return np.full(len(dof), pooled), pooled, 0.0


def learn_scatter(
    prediction: Floats,
    residual: Floats,
    system: Indices,
    dof: Floats,
    shapes: list[tuple[str, float]],
    rounding: float,
    least: Floats,
) -> Scatter:
    """The likeliest of some shapes, each a kind and a bend.

    `dof` (n_systems,) is what their fits left, and `least` (n_rows,) the noise that each row is granted.
    """
    options = []
    unit = max(np.abs(residual).max(), rounding)
    informative = dof[system] > 0
    for kind, bend in shapes:
        shape = np.hypot(1.0, prediction / bend)
        squares = np.bincount(system, (residual / unit / shape) ** 2 * informative, len(dof)).astype(float)
        floor = max(rounding / shape.min(), (least / shape).max()) / unit
        variances, pooled, charge = _scales(squares, dof, max(floor, 1e-150) ** 2)
        # Rows count by the share of them that the fit has left free.
        shares = (dof / np.maximum(np.bincount(system, minlength=len(dof)), 1))[system]
        nats = 0.5 * (dof @ np.log(variances) + (squares / variances).sum()) + shares @ np.log(shape)
        charge += noises.CHARGE[kind]
        scatter = Scatter(kind, bend, unit * np.sqrt(variances), unit * math.sqrt(pooled), charge)
        options.append((nats + charge, scatter))
    return min(options, key=lambda option: option[0])[1]
