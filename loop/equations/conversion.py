"""Between normal forms, their byte code, and expression trees."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import count

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.equation import Equation
from loop.equations.form import Factor, NoFormError, Sum, Term
from loop.equations.parser import Expression

_ONE = ("num", 1.0)
_LETTERS = "abcdfghkmpqrsuvw"  # without those that read as a number, a function or a constant


def unpack(code: bytes, values: Sequence[float]) -> Sum:
    """The form that has this code, with new values, exactly as it was built."""
    stack: list[list] = []  # each entry: the factors of an unfinished term, or the terms of a sum
    unused = iter(values)
    for operation, argument in zip(code[::2], code[1::2], strict=True):
        if operation == op.VARIABLE:
            stack.append([Factor(operation, argument)])
        elif operation == op.CONSTANT:
            stack.append([Term(next(unused))])
        elif operation == op.ONE:
            stack.append([])
        elif operation == op.SCALE:
            stack[-1] = [Term(next(unused), tuple(stack[-1]))]
        elif operation == op.SIGN and argument // 2 <= nf.EXACT:
            stack[-1] = [Term(-1.0 if argument & 1 else 1.0, tuple(stack[-1]), argument // 2)]
        elif operation in (op.RAISE, op.RAISE_FREE):
            base, free = stack[-1][0], operation == op.RAISE_FREE
            stack[-1] = [
                Factor(base.kind, base.inner, next(unused) if free else op.EXPONENTS[argument], free)
            ]
        elif operation >= op.ADD:
            last = stack.pop()
            stack[-1] += last
        else:
            stack[-1] = [Factor(nf.GROUP if operation == op.SIGN else operation, Sum(stack[-1]))]
    return Sum(stack[0])


def settle(form: Sum, scales: Sequence[float] | None = None) -> Sum:
    """The form normalised anew: a value that is exactly 0, ±1 or a simple exponent becomes fixed.

    With `scales`, each variable x is first replaced by x / scale.
    """

    def terms(inner: Sum, top: bool) -> Iterator[Term]:
        for term in inner.terms:
            if not term.coefficient:
                continue
            claimed = not top and not term.pin and abs(term.coefficient) == 1
            if claimed or (
                term.pin == nf.GAUGE and any(not t.pin and abs(t.coefficient) == 1 for t in inner.terms)
            ):
                pin = nf.EXACT
            else:
                pin = term.pin
            yield nf.times(Term(term.coefficient, (), pin), *map(factor_of, term.factors))

    def factor_of(factor: Factor) -> Term:
        if factor.kind == op.VARIABLE:
            scale = scales[factor.inner] ** -factor.power if scales else 1.0
            return Term(scale, nf.with_power(factor, factor.power).factors)
        return nf.call(factor.kind, list(terms(factor.inner, False)) or [Term(1e-300)], factor.power)

    return nf.total(terms(form, True))


def form_of(node: Expression, values: Sequence[float], variables: Sequence[Sequence[Term]]) -> Sum:
    """The normal form of a tree, with each variable replaced by the given terms."""

    def terms(node: Expression) -> list[Term]:
        if (number := op.literal(node)) is not None:
            return [Term(number)]
        match node:
            case ("var", index):
                return list(variables[index])
            case ("par", index):
                return [Term(float(values[index]))]
            case ("add", left, right):
                return terms(left) + terms(right)
            case ("sub", left, right):
                return terms(left) + terms(("neg", right))
            case ("neg", operand):
                return [Term(-term.coefficient, term.factors) for term in terms(operand)]
            case ("mul", left, right):
                return [nf.times(nf.group(terms(left)), nf.group(terms(right)))]
            case ("div", left, right):
                return [nf.times(nf.group(terms(left)), nf.group(terms(right), -1.0))]
            case ("pow", base, power):
                exponent = nf.group(terms(power))
                if exponent.factors:
                    return terms(("exp", ("mul", power, ("log", base))))
                return [nf.group(terms(base), exponent.coefficient, op.literal(power) is None)]
            case ("sqrt", operand):
                return [nf.group(terms(operand), 0.5)]
            case ("logistic", operand):
                return terms(("div", _ONE, ("add", _ONE, ("exp", ("neg", operand)))))
            case ("log10", operand):
                return terms(("div", ("log", operand), ("num", math.log(10))))
            case ("tan", operand):
                return terms(("div", ("sin", operand), ("cos", operand)))
            case ("sinh" | "cosh" as name, operand):
                halves = ("add" if name == "cosh" else "sub", ("exp", operand), ("exp", ("neg", operand)))
                return terms(("div", halves, ("num", 2.0)))
            case ("acos", operand):
                return terms(("sub", ("num", math.pi / 2), ("asin", operand)))
        if op.FUNCTION_CODES[node[0]] not in nf.FUNCTIONS:
            raise NoFormError
        return [nf.call(op.FUNCTION_CODES[node[0]], terms(node[1]))]

    return nf.total(terms(node))


def expression_of(form: Sum, variables: Sequence[Expression]) -> tuple[Expression, list[float]]:
    """The form as a tree written the way people write it, and its parameters in reading order."""
    values: list[float] = []

    def parameter(value: float) -> Expression:
        values.append(value)
        return ("par", len(values) - 1)

    def joined(parts: list[Expression]) -> Expression:
        return reduce(lambda left, right: ("mul", left, right), parts) if parts else _ONE

    def factor_of(factor: Factor, power: float) -> Expression:
        base = variables[factor.inner] if factor.kind == op.VARIABLE else sum_of(factor.inner)
        if factor.kind not in (op.VARIABLE, nf.GROUP):
            base = (op.FUNCTION_NAMES[factor.kind], base)
        if factor.free:
            return ("pow", base, parameter(power))
        return base if power == 1 else ("sqrt", base) if power == 0.5 else ("pow", base, ("num", power))

    def term_of(term: Term) -> Expression:
        factors = sorted(term.factors, key=lambda factor: factor.kind != op.VARIABLE)
        above = [] if term.pin else [parameter(term.coefficient)]
        above += [factor_of(f, f.power) for f in factors if f.free or f.power > 0]
        below = [factor_of(f, -f.power) for f in factors if not f.free and f.power < 0]
        return ("div", joined(above), joined(below)) if below else joined(above)

    def sum_of(inner: Sum) -> Expression:
        # 1 + c·u, x + c and c·u − 1
        first, *rest = sorted(
            inner.terms,
            key=lambda t: (bool(t.pin) and t.coefficient < 0, not t.pin, bool(t.pin and t.factors)),
        )
        tree = ("neg", term_of(first)) if first.pin and first.coefficient < 0 else term_of(first)
        for term in rest:
            tree = ("sub" if term.pin and term.coefficient < 0 else "add", tree, term_of(term))
        return tree

    return sum_of(form), values


def name_parameters(expression: Expression, variables: Sequence[str], n_parameters: int) -> Equation:
    """The equation, with letters for parameters that cannot be taken for a variable."""
    taken = {name.lower() for name in variables}
    names = (f"{letter}{lap or ''}" for lap in count() for letter in _LETTERS)
    unused = (name for name in names if name not in taken)
    return Equation(expression, tuple(variables), tuple(next(unused) for _ in range(n_parameters)))
