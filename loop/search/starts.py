"""Starting values for a form's new constants, drawn from what the data make of their surroundings."""

from __future__ import annotations

import math

import numpy as np

from loop.equations import program as op
from loop.equations.compiling import kernel, pasted
from loop.equations.evaluator import (
    LEFT,
    OPERATION,
    PARENT,
    SLOT,
    VALUE,
    VARIES,
    Floats,
    Tape,
    forward,
)
from loop.fitting.least_squares import SOLVED, Solver


@kernel
def uniform(state: Tape) -> float:
    """A 64-bit linear congruential generator: seeding NumPy's takes as long as a small fit."""
    state[0] = state[0] * 6364136223846793005 + 1442695040888963407
    return ((state[0] >> 11) & (2**53 - 1)) / 2**53


@kernel
def enclosing(tape: Tape, i: int) -> int:
    """The function or bracket whose sum holds the term that ends at instruction i; -1 at the top."""
    i = tape[i, PARENT]
    while i >= 0 and tape[i, OPERATION] == op.ADD:
        i = tape[i, PARENT]
    return tape[i, OPERATION] if i >= 0 else -1


@kernel
def _coefficient(tape: Tape, v: Floats, i: int, n: int, state: Tape) -> float:
    around, constant = enclosing(tape, i), tape[i, OPERATION] == op.CONSTANT
    parent = tape[i, PARENT]
    rest = tape[parent, LEFT] if parent == i + 1 and tape[parent, OPERATION] == op.ADD else -1
    sign, u, choice = 1.0 if uniform(state) < 0.5 else -1.0, uniform(state), uniform(state)
    row = int(uniform(state) * n)
    wave = around == op.SIN or around == op.COS
    if constant and wave:
        return 2 * math.pi * u
    # A function sets the scale of its argument. In a bracket, only the ratio to the other terms counts.
    absolute = not constant and (rest < 0 or (around != op.SIGN and around != op.LOG and around != op.ABS))
    low, high, value = np.inf, -np.inf, 1.0
    for r in range(n):
        size = 1.0 if constant else v[i - 1, r]
        sample = size if absolute or rest < 0 else -v[rest, r] / size
        if abs(sample) < np.inf:
            low, high = min(low, sample), max(high, sample)
            value = sample if r <= row else value
    if not absolute:
        if choice < 0.3:  # the bracket passes through zero at a row
            return value
        if choice < 0.6:  # or just beyond the rows
            edge = low if sign < 0 else high
            return edge + sign * min(high - low, abs(edge) + (low * high <= 0) * (high - low)) * 0.9 * 50**-u
        return -value * 30 ** (u - 0.5)
    if around == op.ASIN:
        return (1 - u * u) / max(abs(low), abs(high))
    if around == op.LOG:
        return 10 ** (u - 0.5) / value
    if wave:
        return (sign if rest >= 0 else 1.0) * (1 + 60 * u * u) / (high - low)
    return sign * 40**u * 0.2 / (high - low if choice < 0.6 else abs(value))


@pasted
def redraw(s: Solver, values: Floats, chosen: Tape, n: int, state: Tape) -> None:
    """Draw the chosen nonlinear values anew, inner ones first."""
    tape, done = s.tape, np.int64(0)
    for i in range(len(tape)):
        slot = tape[i, SLOT]
        if slot < 0 or not chosen[slot] or s.roles[slot] & SOLVED:
            continue
        if tape[i, OPERATION] == op.RAISE_FREE:
            u = uniform(state)
            value = values[slot] + 3 * (u - 0.5) if uniform(state) < 0.6 else 6 * (u - 0.5)
        else:
            forward(tape, s.x, values, s.work, n, VARIES, done, i)
            done = np.int64(i)
            value = _coefficient(tape, s.work[VALUE], i, n, state)
        if 0 < abs(value) < np.inf:
            values[slot] = value
