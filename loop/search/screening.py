"""The search's fit of one form: many starts on a few rows, and all rows only for the promising."""

from __future__ import annotations

import numpy as np

from loop.equations import program as op
from loop.equations.compiling import entry, pasted
from loop.equations.evaluator import OPERATION, SLOT, VARIES, Floats, contortion
from loop.fitting.least_squares import (
    SOLVED,
    YES,
    Solver,
    descend,
    linearise,
    loss_at,
    make_solver,
)
from loop.search.starts import enclosing, redraw, uniform

START_ROWS, SCREEN_ROWS, MIDDLE_ROWS = 32, 48, 200


@pasted
def _best_start(s: Solver, values: Floats, known: Floats, n: int, starts: int, seed: int) -> int:
    """Replace `values` by the best of some random starts, and return how many were tried.

    Values that are among the `known` ones were inherited, and are mostly kept.
    """
    k, tape = len(values), s.tape
    state, fresh, chosen = np.empty(1, np.int64), np.empty(k, np.int64), np.empty(k, np.int64)
    state[0] = seed
    n_fresh = n_nonlinear = waves = 0
    for i in range(len(tape)):
        j = tape[i, SLOT]
        if j >= 0:
            fresh[j] = nonlinear = not s.roles[j] & SOLVED
            for value in known:
                fresh[j] &= value != values[j]
            n_fresh, n_nonlinear = n_fresh + fresh[j], n_nonlinear + nonlinear
            around = enclosing(tape, i)
            waves += fresh[j] and (around == op.SIN or around == op.COS)
    if not n_nonlinear:
        return 0
    starts *= min(1 + n_fresh, 4) + 5 * min(waves, 2)
    inherited, trial, best = values.copy(), values.copy(), np.inf
    for start in range(starts):
        bold = n_fresh == 0 or start % 4 == 3
        for i in range(len(tape)):
            j = tape[i, SLOT]
            if j >= 0:
                exponent = tape[i, OPERATION] == op.RAISE_FREE
                chance = (min(1.5 / n_fresh, 0.7) if exponent else 1.0) if fresh[j] else 0.5 * bold
                trial[j], chosen[j] = inherited[j], uniform(state) < chance
        redraw(s, trial, chosen, n, state)
        loss = loss_at(s, trial, n, VARIES, YES)
        if loss < best:
            best = loss
            for j in range(k):
                values[j] = trial[j]
    return starts


@entry
def screen(
    code: bytes,
    values: Floats,
    known: Floats,
    x: Floats,
    target: Floats,
    bend: float,
    goal: float,
    starts: int,
    seed: int,
    normal: Floats,
) -> tuple[float, float, float]:
    """Fit `values` in place. Returns the loss, the contortion, and the work done in row-instructions.

    A form that will not get below the loss `goal` is given up early, with an infinite loss. For the
    others, JᵀJ's lower triangle is left in `normal`.
    """
    k, n = len(values), x.shape[1]
    bounds = np.empty((2, k))
    for j in range(k):
        bounds[0, j], bounds[1, j] = -np.inf, np.inf
    s = make_solver(code, x, target, bend, bounds)
    few, some = min(n, max(START_ROWS, 3 * k)), min(n, max(SCREEN_ROWS, 6 * k))
    # The goal for the first rows allows for their luck.
    near = goal * some / n * (1.0 if some == n else 1.5)
    other = values.copy()
    loss, evaluations = descend(s, values, some, np.int64(25), 2e-3, near)
    effort = evaluations * some
    tried = _best_start(s, other, known, few, starts, seed)
    if tried:
        other_loss, evaluations = descend(s, other, some, np.int64(25), 2e-3, min(near, loss))
        effort += tried * few + evaluations * some
        if other_loss < loss * 0.999:
            loss = other_loss
            for j in range(k):
                values[j] = other[j]
    if n > 2 * MIDDLE_ROWS > 2 * some and loss <= near * 1.5:
        near = goal * MIDDLE_ROWS / n * 0.85
        loss, evaluations = descend(s, values, np.int64(MIDDLE_ROWS), np.int64(15), 1e-3, near)
        effort += evaluations * MIDDLE_ROWS
    promising = loss <= near * 1.5
    if promising:
        loss, evaluations = descend(s, values, n, np.int64(30), 0.05 / n, goal)
        effort += evaluations * n
    if not (promising and loss <= goal):
        return np.inf, 0.0, effort * (len(s.tape) + k)
    linearise(s, values, n)
    for i in range(k):
        for j in range(i + 1):
            normal[i, j] = s.normal[0, i, j]
    return loss, contortion(s.tape, s.work, n), effort * (len(s.tape) + k)
