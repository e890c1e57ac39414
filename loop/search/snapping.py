"""Simplify a fitted form: which constants can be 0, ±1, a simple exponent or a quarter turn?"""

from __future__ import annotations

import math

import numpy as np

from loop.equations import program as op
from loop.equations.compiling import entry
from loop.equations.evaluator import EXPONENTS, LEFT, OPERATION, SLOT, Floats, decode
from loop.search import cost
from loop.search.starts import enclosing

_EXPONENT_COSTS = np.array([cost.EXPONENT[power] for power in op.EXPONENTS])
_FREE, _VARIABLE, _TERM = cost.FREE_EXPONENT + cost.COINCIDENCE / 2, cost.VARIABLE, cost.TERM


@entry
def invert(normal: Floats, covariance: Floats) -> None:
    """Gauss-Jordan, with a faint ridge so that a redundant parameter gets a huge variance."""
    k = len(covariance)
    for i in range(k):
        for j in range(i + 1):
            covariance[i, j] = covariance[j, i] = normal[i, j]
        covariance[i, i] = normal[i, i] * (1 + 1e-11) + 1e-200
    for p in range(k):
        pivot = covariance[p, p]
        covariance[p, p] = 1.0
        for j in range(k):
            covariance[p, j] /= pivot
        for i in range(k):
            if i != p:
                factor = covariance[i, p]
                covariance[i, p] = 0.0
                for j in range(k):
                    covariance[i, j] -= factor * covariance[p, j]


@entry
def snap(
    code: bytes, values: Floats, normal: Floats, variance: float, parameter_cost: float, most: int
) -> int:
    """Fix up to `most` values in place, best first, while each saves more nats than it costs in misfit.

    After each, the others move as the fit's covariance says that they would. Returns the count.
    """
    k = len(values)
    tape, covariance, fixed = decode(code, k), np.empty((k, k)), np.empty(k, np.int64)
    invert(normal, covariance)
    unitless = np.empty(len(tape), np.int64)
    for i in range(len(tape)):
        operation = tape[i, OPERATION]
        unitless[i] = operation == op.CONSTANT or op.EXP <= operation < op.ADD
        if op.SCALE <= operation <= op.RAISE_FREE:
            unitless[i] = unitless[i - 1]
        elif operation == op.MULTIPLY:
            unitless[i] = unitless[i - 1] & unitless[tape[i, LEFT]]
    for j in range(k):
        fixed[j] = False
    for count in range(min(most, k - 1)):
        best, chosen, chosen_value = 0.0, -1, 0.0
        for i in range(len(tape)):
            j, operation = tape[i, SLOT], tape[i, OPERATION]
            if j < 0 or fixed[j]:
                continue
            around, spread = enclosing(tape, i), 2 * variance * max(covariance[j, j], 1e-300)
            for option in range(len(EXPONENTS) + 1 if operation == op.RAISE_FREE else 2):
                if operation == op.RAISE_FREE:
                    value = EXPONENTS[option - 1] if option else 0.0
                    saving = _FREE - _EXPONENT_COSTS[option - 1] if option else _FREE + _VARIABLE
                elif operation == op.CONSTANT and around == op.SIN:
                    value, saving = round(values[j] / (math.pi / 2)) * (math.pi / 2), _TERM
                elif option == 0:
                    value, saving = 0.0, _TERM + _VARIABLE * (operation == op.SCALE)
                elif (
                    unitless[i] and (around == op.SIGN or around == op.LOG) and abs(abs(values[j]) - 1) < 0.3
                ):
                    value, saving = math.copysign(1.0, values[j]), 0.0
                else:
                    continue
                gain = parameter_cost + saving - (values[j] - value) ** 2 / spread
                if gain > best:
                    best, chosen, chosen_value = gain, j, value
        if chosen < 0:
            return count
        fixed[chosen] = True
        shift = chosen_value - values[chosen]
        for i in range(k):
            if not fixed[i] and covariance[chosen, chosen] > 0:
                slope = covariance[i, chosen] / covariance[chosen, chosen]
                values[i] += slope * shift
                for j in range(k):
                    covariance[i, j] -= slope * covariance[chosen, j]
        values[chosen] = chosen_value
    return min(most, k - 1)
