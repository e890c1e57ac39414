"""Levenberg-Marquardt, compiled, with linear parameters solved exactly at every trial point.

The loss is Σ (weight · (T(y) − T(f)))². T is the identity, or asinh(· / bend), which evens out
noise of variance a² + (b·f)² for bend = a / b, and becomes the logarithm as bend goes to zero.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from loop.equations import program as op
from loop.equations.compiling import allocating, entry, flags, kernel, pasted
from loop.equations.elementary import log
from loop.equations.evaluator import (
    ADJOINT,
    ALL,
    FLAGS,
    LEFT,
    LINEAR,
    OPERATION,
    SLOT,
    VALUE,
    VARIES,
    Floats,
    Tape,
    backward,
    decode,
    forward,
)

# Rows of the `target` array.
Y, EVENED, WEIGHT = range(3)
# How a parameter is stepped. The coefficient of an exponential or free power trades against that
# exponent along a curve, which is straight in the coefficient's logarithm.
PLAIN, SOLVED, GEOMETRIC = flags(0, 1, 2)
YES, NO = flags(True, False)


def make_target(y: Floats, weights: Floats | float, bend: float) -> Floats:
    evened = y if math.isinf(bend) else np.arcsinh(y / bend)
    return np.array(np.broadcast_arrays(y, evened, weights))


class Solver(NamedTuple):
    """One equation, its rows, and the scratch space of its fit."""

    tape: Tape
    x: Floats  # (n_variables, n_rows)
    target: Floats  # (3, n_rows)
    bend: float
    bounds: Floats  # (2, n_parameters)
    roles: Tape  # (n_parameters,) SOLVED and GEOMETRIC flags
    work: Floats
    jacobian: Floats  # (n_parameters, n_rows)
    residual: Floats  # (2, n_rows): the weighted residual, and its slope in f
    normal: Floats  # (3, n_parameters + 1, n_parameters): JᵀJ above Jᵀr, a copy for solved ones, the factor
    step: Floats


@kernel
def _degree(tape: Tape, roles: Tape, degree: Tape) -> int:
    """The equation's degree in the SOLVED parameters; 2 stands for anything but constant or linear."""
    for i in range(len(tape)):
        operation, slot = tape[i, OPERATION], tape[i, SLOT]
        own = roles[slot] & SOLVED if 0 <= slot < len(roles) else 0
        last = degree[i - 1] if operation >= op.SIGN else 0
        left = degree[tape[i, LEFT]] if operation >= op.ADD else 0
        if operation == op.ADD:
            own = max(left, last)
        elif operation <= op.SCALE or operation == op.MULTIPLY:
            own += left + last
        elif operation == op.DIVIDE:
            own = left + 2 * last
        else:
            own = 2 * (own + left + last)
        degree[i] = min(own, 2)
    return degree[len(tape) - 1]


@allocating
def make_solver(code: bytes, x: Floats, target: Floats, bend: float, bounds: Floats) -> Solver:
    k, n = bounds.shape[1], x.shape[1]
    tape = decode(code, k)
    roles, marks = np.empty(k, np.int64), np.empty(len(tape), np.int64)
    for j in range(k):
        roles[j] = PLAIN
    for j in range(k - 1, -1, -1):
        if bounds[0, j] == -np.inf and bounds[1, j] == np.inf:
            roles[j] = SOLVED
            if _degree(tape, roles, marks) > 1:
                roles[j] = PLAIN
    _degree(tape, roles, marks)
    for i in range(len(tape)):
        operation = tape[i, OPERATION]
        if marks[i]:
            tape[i, FLAGS] |= LINEAR
        marks[i] = (operation == op.EXP or operation == op.RAISE_FREE) and tape[i, FLAGS] & VARIES > 0
        if operation == op.MULTIPLY or operation == op.DIVIDE:
            marks[i] = marks[i - 1] | marks[tape[i, LEFT]]
        elif operation == op.SCALE and marks[i - 1] and tape[i, SLOT] < k:
            roles[tape[i, SLOT]] |= GEOMETRIC
    work, normal = np.empty((3, len(tape), n)), np.empty((3, k + 1, k))
    return Solver(
        tape, x, target, bend, bounds, roles, work, np.empty((k, n)), np.empty((2, n)), normal, np.empty(k)
    )


@kernel
def _accumulate(jacobian: Floats, residual: Floats, n: int, roles: Tape, only: int, normal: Floats) -> None:
    """JᵀJ's lower triangle, and Jᵀr below it, for the parameters that have the flags `only`."""
    k = len(roles)
    for i in range(k + 1):
        for j in range(min(i + 1, k)):
            total = 0.0
            if roles[j] & only == only:
                if i == k:
                    for r in range(n):
                        total += residual[0, r] * jacobian[j, r]
                elif roles[i] & only == only:
                    for r in range(n):
                        total += jacobian[i, r] * jacobian[j, r]
            normal[i, j] = total


@kernel
def solve_normal(
    normal: Floats, damping: float, roles: Tape, spared: int, factor: Floats, step: Floats
) -> None:
    """Solve the damped normal equations by Cholesky. A parameter that adds nothing does not move."""
    k = len(step)
    for j in range(k):
        pivot = normal[j, j] * (1 + 1e-15 + (0.0 if roles[j] & spared else damping))
        for m in range(j):
            pivot -= factor[j, m] * factor[j, m]
        usable = 4e-16 * normal[j, j] < pivot < np.inf
        factor[j, j] = 1 / math.sqrt(pivot) if usable else 0.0
        for i in range(j + 1, k + 1):
            total = normal[i, j]
            for m in range(j):
                total -= factor[i, m] * factor[j, m]
            factor[i, j] = total * factor[j, j] if usable else 0.0
    for j in range(k - 1, -1, -1):
        total = factor[k, j]
        for i in range(j + 1, k):
            total -= factor[i, j] * step[i]
        step[j] = total * factor[j, j]


@kernel
def loss_at(s: Solver, values: Floats, n: int, need: int, solving: bool) -> float:
    """The loss on the first n rows. With `solving`, the linear parameters in `values` are solved first."""
    tape, work, target, residual, roles, bend = s.tape, s.work, s.target, s.residual, s.roles, s.bend
    last, first = len(tape) - 1, np.int64(0)
    solving = solving and tape[last, FLAGS] & LINEAR > 0
    if solving:
        for j in range(len(roles)):
            if roles[j] & SOLVED:
                values[j] = 0.0
    forward(tape, s.x, values, work, n, need, first, len(tape))
    if solving:
        for r in range(n):
            weight = target[WEIGHT, r]
            if bend < np.inf:
                weight /= math.sqrt(bend * bend + target[Y, r] ** 2)
            work[ADJOINT, last, r] = weight
            residual[0, r] = weight * (target[Y, r] - work[VALUE, last, r])
        backward(tape, values, work, s.jacobian, n, LINEAR)
        _accumulate(s.jacobian, residual, n, roles, SOLVED, s.normal[1])
        solve_normal(s.normal[1], 0.0, roles, first, s.normal[2], s.step)
        for j in range(len(roles)):
            values[j] += s.step[j]
        forward(tape, s.x, values, work, n, LINEAR, first, len(tape))
    if bend < np.inf:
        for r in range(n):
            z = work[VALUE, last, r] / bend
            root = math.sqrt(1 + z * z)
            residual[0, r] = target[WEIGHT, r] * (target[EVENED, r] - math.copysign(log(abs(z) + root), z))
            residual[1, r] = target[WEIGHT, r] / (bend * root)
    else:
        for r in range(n):
            residual[0, r] = target[WEIGHT, r] * (target[Y, r] - work[VALUE, last, r])
            residual[1, r] = target[WEIGHT, r]
    loss = 0.0
    for r in range(n):
        loss += residual[0, r] * residual[0, r]
    return loss if loss < np.inf else np.inf


@pasted
def linearise(s: Solver, values: Floats, n: int) -> None:
    """Fill s.normal[0] at the values last given to loss_at."""
    for r in range(n):
        s.work[ADJOINT, len(s.tape) - 1, r] = s.residual[1, r]
    backward(s.tape, values, s.work, s.jacobian, n, VARIES)
    _accumulate(s.jacobian, s.residual, n, s.roles, PLAIN, s.normal[0])


@allocating
def descend(
    s: Solver, values: Floats, n: int, iterations: int, tolerance: float, goal: float
) -> tuple[float, int]:
    """Improve `values` in place. Returns the loss, and how many times the equation was evaluated.

    Ends when a step gains less than `tolerance` of the loss, or at its pace will not reach `goal`.
    """
    k, roles, bounds, normal = len(s.roles), s.roles, s.bounds, s.normal[0]
    exact = s.bend == np.inf  # only then are the linear parameters linear in the residual
    trial = values.copy()
    loss = np.inf if exact else loss_at(s, trial, n, ALL, NO)
    solved = loss_at(s, values, n, ALL if exact else VARIES, YES)
    if loss < solved:
        for j in range(k):
            values[j] = trial[j]
        solved = loss_at(s, values, n, VARIES, NO)
    loss, evaluations, damping, geometric = solved, 2, 1e-3, True
    nonlinear = not exact
    for j in range(k):
        nonlinear |= not roles[j] & SOLVED
    if loss == np.inf or not nonlinear:
        return loss, evaluations
    for iteration in range(iterations):
        linearise(s, values, n)
        for j in range(k):
            pull = normal[k, j]
            if (values[j] <= bounds[0, j] and pull < 0) or (values[j] >= bounds[1, j] and pull > 0):
                normal[j, j] = np.inf
        gain = 0.0
        for attempt in range(6 if tolerance > 1e-6 else 24):
            solve_normal(normal, damping, roles, SOLVED, s.normal[2], s.step)
            promised = 0.0
            for j in range(k):
                step = s.step[j]
                if step != 0:
                    promised += step * normal[k, j]
                if geometric and roles[j] & GEOMETRIC and abs(step) < 30 * abs(values[j]):
                    step = values[j] * math.expm1(step / values[j])
                trial[j] = min(max(values[j] + step, bounds[0, j]), bounds[1, j])
            if not promised > 0.01 * tolerance * loss:
                break
            gain = loss - loss_at(s, trial, n, VARIES, exact)
            evaluations += 1
            if gain > 0:
                damping = max(damping * (0.1 if gain > 0.5 * promised else 0.6), 1e-16)
                break
            damping = max(damping * 8, 1e-12)
            if attempt % 2:
                geometric = not geometric
        if not gain > 0:
            break
        loss -= gain
        for j in range(k):
            values[j] = trial[j]
        evaluations += 1
        if gain < tolerance * loss or (iteration >= 3 and loss * (loss / (loss + gain)) ** 12 > goal):
            break
    return loss_at(s, values, n, VARIES, NO), evaluations


@entry
def descend_each(
    code: bytes,
    starts: Floats,
    x: Floats,
    target: Floats,
    bend: float,
    bounds: Floats,
    iterations: int,
    tolerance: float,
) -> Floats:
    """Improve each row of `starts` in place, and return their losses."""
    solver = make_solver(code, x, target, bend, bounds)
    losses = np.empty(len(starts))
    for i in range(len(starts)):
        losses[i] = descend(solver, starts[i], x.shape[1], iterations, tolerance, np.inf)[0]
    return losses
