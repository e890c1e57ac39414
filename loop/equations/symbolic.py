"""The bridge to SymPy. Expressions are built node by node, so no text is ever evaluated."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping

import sympy as sp

from loop.equations.equation import Equation
from loop.equations.parser import Expression
from loop.equations.printing import simple_fraction, symbols
from loop.equations.program import literal

_OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": operator.pow,
    "neg": operator.neg,
    "abs": sp.Abs,
    "log10": lambda inner: sp.log(inner, 10),
    "logistic": lambda inner: 1 / (1 + sp.exp(-inner)),
}


def to_sympy(equation: Equation, values: Mapping[str, float]) -> sp.Expr:
    """The equation with these parameters filled in; the others stay symbols."""
    names = symbols(equation.variables, equation.parameters)

    def number(value: float, *, exponent: bool = False) -> sp.Expr:
        if (fraction := simple_fraction(value, exponent=exponent)) is not None:
            return sp.Rational(fraction.numerator, fraction.denominator)
        return sp.pi if value == math.pi else sp.Float(value, 17)

    def build(node: Expression) -> sp.Expr:
        match node:
            case ("num", value):
                return number(value)
            case ("var", index):
                return sp.Symbol(names[index])
            case ("par", index):
                name, symbol = equation.parameters[index], names[len(equation.variables) + index]
                return sp.Float(values[name], 17) if name in values else sp.Symbol(symbol)
            case ("pow", base, power) if (fixed := literal(power)) is not None:
                return build(base) ** number(fixed, exponent=True)
        return (_OPERATIONS.get(node[0]) or getattr(sp, node[0]))(*map(build, node[1:]))

    return build(equation.expression)
