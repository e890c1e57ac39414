"""The one compiled evaluator: values by a forward pass, the Jacobian by a backward pass.

Instruction i writes row i of `work[VALUE]`. Its last operand is instruction i - 1. Nothing is
protected: where an equation is undefined its value is NaN or infinite.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from loop.equations import program as op
from loop.equations.compiling import allocating, entry, flags, kernel
from loop.equations.elementary import exp, log, sine

Floats = NDArray[np.float64]
Tape = NDArray[np.int64]

# A tape's columns. SLOT is the value that an instruction reads, or -1.
OPERATION, ARGUMENT, SLOT, LEFT, PARENT, FLAGS = range(6)
# Every instruction has ALL. VARIES: it depends on a parameter. LINEAR: on one that is solved exactly.
ALL, VARIES, LINEAR = flags(1, 2, 4)
# The layers of the work array.
VALUE, LOGARITHM, ADJOINT = range(3)

EXPONENTS = np.array(op.EXPONENTS)
# Rows at a time, so that memory does not grow with them. With a power of two, all the rows of a work
# array would compete for the same lines of the processor's cache.
BLOCK = 520
# Nats. A faint pole can absorb any one row's error, whereas a real one gains far more than this.
POLE = 20.0


@allocating
def decode(code: bytes, n_parameters: int) -> Tape:
    length = len(code) // 2
    tape = np.empty((length, 6), np.int64)
    stack = np.empty(length, np.int64)
    depth = unused = 0
    for i in range(length):
        operation, argument = code[2 * i] + 0, code[2 * i + 1] + 0  # widened from bytes
        slot, left, marks = -1, -1, ALL
        if operation == op.CONSTANT or operation == op.SCALE or operation == op.RAISE_FREE:
            slot = argument
            if argument == op.NEXT:
                slot = unused
                unused += 1
            if slot < n_parameters:
                marks |= VARIES
        if operation >= op.SIGN:
            depth -= 1
            tape[i - 1, PARENT] = i
            marks |= tape[i - 1, FLAGS]
        if operation >= op.ADD:
            depth -= 1
            left = stack[depth]
            tape[left, PARENT] = i
            marks |= tape[left, FLAGS]
        stack[depth] = i
        depth += 1
        tape[i, OPERATION], tape[i, ARGUMENT], tape[i, SLOT] = operation, argument, slot
        tape[i, LEFT], tape[i, PARENT], tape[i, FLAGS] = left, -1, marks
    return tape


@kernel
def _rare(operation: int, a: float) -> tuple[float, float]:
    """Value and slope of the functions that need no loop of their own."""
    if operation == op.TANH:
        value = math.tanh(a)
        return value, 1 - value * value
    if operation == op.ASIN:
        return math.asin(a), 1 / math.sqrt(1 - a * a)
    if operation == op.ACOS:
        return math.acos(a), -1 / math.sqrt(1 - a * a)
    if operation == op.ATAN:
        return math.atan(a), 1 / (1 + a * a)
    if operation == op.ABS:
        return abs(a), math.copysign(1.0, a)
    if operation == op.TAN:
        value = math.tan(a)
        return value, 1 + value * value
    if operation == op.SINH:
        return math.sinh(a), math.cosh(a)
    if operation == op.COSH:
        return math.cosh(a), math.sinh(a)
    if operation == op.LOG10:
        return math.log10(a), 1 / (a * math.log(10.0))
    if operation == op.LOGISTIC:
        value = 1 / (1 + math.exp(-a))
        return value, value * (1 - value)
    return np.floor(a), 0.0


@kernel
def forward(
    tape: Tape, x: Floats, values: Floats, work: Floats, n: int, need: int, start: int, stop: int
) -> None:
    """Run those instructions in [start, stop) that have the flag `need`, on the first n columns of x."""
    v, logs = work[VALUE], work[LOGARITHM]
    for i in range(start, stop):
        if not tape[i, FLAGS] & need:
            continue
        operation, argument, a, b = tape[i, OPERATION], tape[i, ARGUMENT], i - 1, tape[i, LEFT]
        c = values[tape[i, SLOT]] if tape[i, SLOT] >= 0 else 1.0
        if operation == op.VARIABLE:
            for r in range(n):
                v[i, r] = x[argument, r]
        elif operation <= op.ONE:
            for r in range(n):
                v[i, r] = c
        elif operation <= op.SCALE:
            if operation == op.SIGN and argument & 1:
                c = -1.0
            for r in range(n):
                v[i, r] = c * v[a, r]
        elif operation == op.ADD:
            for r in range(n):
                v[i, r] = v[b, r] + v[a, r]
        elif operation == op.MULTIPLY:
            for r in range(n):
                v[i, r] = v[b, r] * v[a, r]
        elif operation == op.RAISE:
            c = abs(EXPONENTS[argument])
            whole = int(c)
            if c - whole == 0.5:
                for r in range(n):
                    v[i, r] = math.sqrt(v[a, r])
            elif c != whole:
                for r in range(n):
                    v[i, r] = exp((c - whole) * log(v[a, r]))
            else:
                for r in range(n):
                    v[i, r] = 1.0
            for _ in range(whole):
                for r in range(n):
                    v[i, r] *= v[a, r]
            if EXPONENTS[argument] < 0:
                for r in range(n):
                    v[i, r] = 1 / v[i, r]
        elif operation == op.RAISE_FREE:
            if tape[a, FLAGS] & need:
                for r in range(n):
                    logs[i, r] = log(v[a, r])
            for r in range(n):
                v[i, r] = exp(c * logs[i, r])
        elif operation == op.EXP:
            for r in range(n):
                v[i, r] = exp(v[a, r])
        elif operation == op.LOG:
            for r in range(n):
                v[i, r] = log(v[a, r])
        elif operation == op.SIN or operation == op.COS:
            for r in range(n):
                v[i, r] = sine(v[a, r], 0.5 * (operation == op.COS))
        elif operation == op.DIVIDE:
            for r in range(n):
                v[i, r] = v[b, r] / v[a, r]
        elif operation == op.POWER:
            for r in range(n):
                v[i, r] = v[b, r] ** v[a, r]
        else:
            for r in range(n):
                v[i, r], logs[i, r] = _rare(operation, v[a, r])


@kernel
def backward(tape: Tape, values: Floats, work: Floats, jacobian: Floats, n: int, need: int) -> None:
    """Fill jacobian (n_parameters, rows), each column scaled by the last instruction's adjoint."""
    v, logs, d = work[VALUE], work[LOGARITHM], work[ADJOINT]
    for j in range(len(jacobian)):
        for r in range(n):
            jacobian[j, r] = 0.0
    for i in range(len(tape) - 1, -1, -1):
        if not tape[i, FLAGS] & need:
            continue
        operation, slot, a, b = tape[i, OPERATION], tape[i, SLOT], i - 1, tape[i, LEFT]
        if 0 <= slot < len(jacobian):
            if operation == op.CONSTANT:
                for r in range(n):
                    jacobian[slot, r] += d[i, r]
            elif operation == op.SCALE:
                for r in range(n):
                    jacobian[slot, r] += d[i, r] * v[a, r]
            else:
                for r in range(n):
                    jacobian[slot, r] += d[i, r] * v[i, r] * logs[i, r] if v[i, r] != 0 else 0.0
        if operation <= op.ONE or (b < 0 and not tape[a, FLAGS] & need):
            continue
        c = values[slot] if slot >= 0 else 1.0
        if operation <= op.SCALE:
            if operation == op.SIGN and tape[i, ARGUMENT] & 1:
                c = -1.0
            for r in range(n):
                d[a, r] = c * d[i, r]
        elif operation == op.ADD:
            for r in range(n):
                d[a, r] = d[b, r] = d[i, r]
        elif operation == op.MULTIPLY:
            for r in range(n):
                d[a, r], d[b, r] = d[i, r] * v[b, r], d[i, r] * v[a, r]
        elif operation <= op.RAISE_FREE:
            if operation == op.RAISE:
                c = EXPONENTS[tape[i, ARGUMENT]]
            for r in range(n):
                d[a, r] = d[i, r] * c * v[i, r] / v[a, r] if v[a, r] != 0 else d[i, r] * (c == 1)
        elif operation == op.EXP:
            for r in range(n):
                d[a, r] = d[i, r] * v[i, r]
        elif operation == op.LOG:
            for r in range(n):
                d[a, r] = d[i, r] / v[a, r]
        elif operation == op.SIN or operation == op.COS:
            for r in range(n):
                d[a, r] = d[i, r] * sine(v[a, r], 0.5 + 0.5 * (operation == op.COS))
        elif operation == op.DIVIDE:
            for r in range(n):
                d[b, r] = d[i, r] / v[a, r]
                d[a, r] = -d[b, r] * v[i, r]
        elif operation == op.POWER:
            for r in range(n):
                scaled = d[i, r] * v[i, r]
                d[a, r] = scaled * math.log(v[b, r]) if scaled != 0 else 0.0
                d[b, r] = scaled * v[a, r] / v[b, r] if scaled != 0 else 0.0
        else:
            for r in range(n):
                d[a, r] = d[i, r] * logs[i, r]


@kernel
def contortion(tape: Tape, work: Floats, n: int) -> float:
    """Nats charged for what a form's text does not show: many cycles, or a pole among the rows."""
    nats = 0.0
    for i in range(1, len(tape)):
        operation = tape[i, OPERATION]
        wave = operation == op.SIN or operation == op.COS
        if wave or (operation == op.RAISE and EXPONENTS[tape[i, ARGUMENT]] < 0):
            low, high = np.inf, -np.inf
            for r in range(n):
                low, high = min(low, work[VALUE, i - 1, r]), max(high, work[VALUE, i - 1, r])
            if wave:
                cycles = (high - low) / (2 * math.pi)
                # With only a few rows a cycle, some frequency fits any data.
                nats += math.log1p(cycles) + min(10 * cycles / n, 1e3)
            elif low < 0 < high:
                nats += POLE
    return nats


@entry
def evaluate(code: bytes, values: Floats, x: Floats, out: Floats, jacobian: Floats) -> float:
    """Fill out (n_rows,) and jacobian (n_rows, n_parameters or 0) at x (n_rows, n_variables).

    Returns the greatest contortion of any block of rows.
    """
    k = jacobian.shape[1]
    tape = decode(code, k)
    last, width = len(tape) - 1, min(len(x), BLOCK)
    work, block, slopes = np.empty((3, len(tape), width)), np.empty((x.shape[1], width)), np.empty((k, width))
    nats = 0.0
    for first in range(0, len(x), BLOCK):
        n = min(BLOCK, len(x) - first)
        for r in range(n):
            work[ADJOINT, last, r] = 1.0
        for i in range(len(tape)):
            if tape[i, OPERATION] == op.VARIABLE:
                for r in range(n):
                    block[tape[i, ARGUMENT], r] = x[first + r, tape[i, ARGUMENT]]
        forward(tape, block, values, work, n, ALL, np.int64(0), len(tape))
        backward(tape, values, work, slopes, n, VARIES)
        nats = max(nats, contortion(tape, work, n))
        for r in range(n):
            out[first + r] = work[VALUE, last, r]
            for j in range(k):
                jacobian[first + r, j] = slopes[j, r]
    return nats


@entry
def evaluate_each(code: bytes, values: Floats, x: Floats, which: Tape, out: Floats, jacobian: Floats) -> None:
    """As evaluate, where row r has the values[which[r]]."""
    start = 0
    for end in range(1, len(x) + 1):
        if end == len(x) or which[end] != which[start]:
            evaluate(code, values[which[start]], x[start:end], out[start:end], jacobian[start:end])
            start = end
