"""Least squares for one equation: Levenberg-Marquardt, and a particle swarm for better starts."""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np

from loop.equations.equation import Equation
from loop.fitting.least_squares import descend_each, make_target
from loop.fitting.measurements import Floats

SWARM_ROWS = 120
EXTREME = 1e140  # JᵀJ may leave the range of floats for a parameter this large, or as small
# Clerc and Kennedy's constriction coefficients.
INERTIA, PULL = 0.7298, 1.4962


class _Landscape:
    def __init__(
        self,
        equation: Equation,
        x: Floats,
        y: Floats,
        weights: Floats | float,
        bend: float,
        bounds: Floats | None,
    ) -> None:
        self.equation, self.bend = equation, float(bend)
        self.x, self.target = np.array(x.T, float, order="C"), make_target(y, weights, bend)
        k = len(equation.parameters)
        self.bounds = np.array([[-math.inf] * k, [math.inf] * k] if bounds is None else bounds, float)

    def descend(self, starts: Floats, iterations: int, tolerance: float) -> tuple[Floats, Floats]:
        operands = self.equation.operands(np.clip(starts, *self.bounds))
        losses = descend_each(
            self.equation.code, operands, self.x, self.target, self.bend, self.bounds, iterations, tolerance
        )
        return operands[:, : starts.shape[1]], losses


def minimise(
    equation: Equation,
    start: Floats,
    x: Floats,
    y: Floats,
    weights: Floats | float,
    bend: float = math.inf,
    bounds: Floats | None = None,
    tolerance: float = 1e-13,
) -> tuple[Floats, float]:
    """The nearest optimum and its loss, which is infinite if the equation is undefined at the start."""
    iterations = 40 if tolerance > 1e-12 else 600
    if bounds is None and any(value and not 1 / EXTREME < abs(value) < EXTREME for value in start.tolist()):
        # A linear parameter is solved from zero, and would stay there. A bounded one keeps its start.
        bounds = np.outer([-1, 1], np.full(len(start), np.finfo(float).max))
    values, losses = _Landscape(equation, x, y, weights, bend, bounds).descend(
        start[None], iterations, tolerance
    )
    return values[0], float(losses[0])


def minimise_from(
    equation: Equation,
    starts: Floats,
    x: Floats,
    y: Floats,
    weights: Floats,
    bend: float,
    bounds: Floats | None,
) -> tuple[Floats, float]:
    """The optimum near the most promising of some starts (n_starts, n_parameters), and its loss."""
    rows = slice(None, None, 1 + len(y) // SWARM_ROWS)
    values, losses = _Landscape(equation, x[rows], y[rows], weights[rows], bend, bounds).descend(
        starts, 3, 1e-2
    )
    return minimise(equation, values[losses.argmin()], x, y, weights, bend, bounds, 1e-2 / len(y))


def swarm(
    equation: Equation,
    start: Floats,
    x: Floats,
    y: Floats,
    weights: Floats,
    bend: float,
    bounds: Floats | None,
    rng: np.random.Generator,
    *,
    blind: bool,
) -> Floats:
    """The best values that a particle swarm finds on a sample of the rows, each particle polished a little.

    Particles fly in asinh(value / start), which spans both signs and many decades. `blind` says
    that the start may be far off, even in its units: the swarm is then larger and spread wider.
    """
    rows = rng.permutation(len(y))[: SWARM_ROWS + 10 * len(start)]
    landscape = _Landscape(equation, x[rows], y[rows], weights[rows], bend, bounds)
    particles, rounds = (120, 10) if blind else (12, 4)
    shape = (particles, len(start))
    scale = np.where(start == 0, 1.0, np.abs(start)) / (1e3 if blind else 3)
    spread = rng.choice([0.3, 1.0, 2.5, 5.0] if blind else [0.3, 1.0], (particles, 1))
    signs = np.where(rng.random(shape) < 0.2, -1.0, 1.0)
    values = np.where(start == 0, 1.0, start) * signs * np.exp(spread * rng.normal(size=shape))
    if blind:
        # A constant is often about as large as a variable or the target, or as one over it.
        sizes = np.abs(np.column_stack([x, y])).mean(axis=0)
        guesses = rng.choice(np.append(sizes[sizes > 0], 1.0), shape) ** rng.choice([-1.0, 1.0], shape)
        values[::2] = (signs * guesses * np.exp(rng.normal(size=shape)))[::2]
    values[0] = start
    velocity, best, best_losses = np.zeros(shape), values.copy(), np.full(particles, math.inf)
    for _ in range(rounds):
        values, losses = landscape.descend(np.nan_to_num(values), 4, 1e-3)
        better = losses < best_losses
        best[better], best_losses[better] = values[better], losses[better]
        here, own = np.arcsinh(values / scale), np.arcsinh(best / scale)
        # Each follows the best of its neighbours on a ring, which keeps several basins alive.
        ring = (np.arange(particles)[:, None] + np.arange(-2, 3)) % particles
        leaders = own[ring[np.arange(particles), best_losses[ring].argmin(axis=1)]]
        velocity = INERTIA * velocity + PULL * (
            rng.random(shape) * (own - here) + rng.random(shape) * (leaders - here)
        )
        values = scale * np.sinh(np.clip(here + velocity, -300, 300))
    values, losses = landscape.descend(
        best[np.argsort(best_losses)[: particles // 10]], 200 if blind else 20, 1e-8
    )
    return values[losses.argmin()]


def nearest_twin(
    equation: Equation, values: Floats, start: Floats, x: Floats, weights: Floats, bounds: Floats | None
) -> Floats:
    """Of the values that give the same curve by swapping terms or signs, those nearest to the start.

    In a sum of exponentials, say, only the user's start tells which rate has which name.
    """
    rows, k = slice(None, None, 1 + len(x) // SWARM_ROWS), len(values)
    curve = equation.value(values, x[rows])
    weights = np.minimum(weights[rows], 1e6 / (np.abs(curve).max() or 1.0))  # rounding is no difference
    landscape = _Landscape(equation, x[rows], curve, weights, math.inf, bounds)
    pairs = list(combinations(range(k), 2))
    swaps: list[tuple] = [(pair,) for pair in pairs]
    swaps += [both for both in combinations(pairs, 2) if k <= 10 and len({*both[0], *both[1]}) == 4]
    orders = np.tile(np.arange(k), (len(swaps), 1))
    for order, swap in zip(orders, swaps, strict=True):
        for a, b in swap:
            order[[a, b]] = b, a

    def distance(options: Floats) -> Floats:
        ratios = np.log(np.maximum(np.abs(options), 1e-300) / np.where(start == 0, 1.0, np.abs(start)))
        return (ratios**2 * (start != 0) + 100 * (options * np.sign(start) < 0)).sum(axis=-1)

    while True:
        options, losses = landscape.descend(np.vstack([values * (1 - 2 * np.eye(k)), values[orders]]), 0, 1.0)
        options = options[losses < 1e-3]
        if not len(options) or distance(options).min() > distance(values) - 1e-3:
            return values
        values = options[distance(options).argmin()]
