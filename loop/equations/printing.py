"""Equations as text that SymPy reads."""

from __future__ import annotations

import keyword
import math
import re
from collections.abc import Sequence
from fractions import Fraction

from loop.equations.parser import FUNCTIONS, Expression
from loop.equations.program import literal

_SUM, _PRODUCT, _POWER, _ATOM = range(4)  # how tightly a piece of text binds


def symbol(name: str) -> str:
    """Python cannot read a keyword as a name, nor tell a variable from a function that it is named like."""
    return name + "_" if keyword.iskeyword(name) or name in (*FUNCTIONS, "Abs") else name


def for_sympy(text: str) -> str:
    """A name that is no identifier is written in backticks, as the parser reads it. SymPy needs a call."""
    return re.sub("`([^`]+)`", lambda name: f"Symbol({name[1]!r})", text)


def rounded(value: float, stderr: float) -> str:
    """The value to the second digit of its error, with at least three digits and at most ten."""
    digits = 3
    if value and 0 <= stderr < math.inf:
        known = math.floor(math.log10(abs(value))) - math.floor(math.log10(stderr)) + 2 if stderr else 10
        digits = min(max(known, 3), 10)
    text = f"{value:#.{digits}g}"
    return f"{float(text):.0f}" if "e+0" in text and abs(value) < 1e6 else text.removesuffix(".")


def _number(value: float, *, exponent: bool = False) -> str:
    if value == math.pi:
        return "pi"
    fraction = Fraction(value).limit_denominator(12 if exponent else 1)
    return str(fraction) if float(fraction) == value and abs(value) < 1e15 else repr(value)


def _leaf(text: str) -> tuple[str, int]:
    return text, _PRODUCT if text.startswith("-") or "/" in text else _ATOM


def write(expression: Expression, variables: Sequence[str], parameters: Sequence[str]) -> str:
    """The expression, with each parameter shown as the given text: a name or a number."""

    def operand(node: Expression, binding: int) -> str:
        text, own = piece(node)
        return f"({text})" if own < binding else text

    def piece(node: Expression) -> tuple[str, int]:
        match node:
            case ("num", value):
                return _leaf(_number(value))
            case ("var", index):
                name = variables[index]
                return symbol(name) if name.isidentifier() else f"`{name}`", _ATOM
            case ("par", index):
                return _leaf(symbol(parameters[index]))
            case ("add" | "sub" as name, left, right):
                text = operand(right, _PRODUCT if name == "sub" else _SUM)
                minus = (name == "sub") != text.startswith("-")
                return f"{operand(left, _SUM)} {'-' if minus else '+'} {text.removeprefix('-')}", _SUM
            case ("neg", inner):
                text = operand(inner, _PRODUCT)
                return text[1:] if text.startswith("-") else "-" + text, _PRODUCT
            case ("mul", left, ("div", ("num", 1.0), bottom)):
                return piece(("div", left, bottom))
            case ("mul", left, right):
                text = operand(right, _PRODUCT)
                return f"{operand(left, _PRODUCT)}*{f'({text})' if text[0] == '-' else text}", _PRODUCT
            case ("div", left, right):
                return f"{operand(left, _PRODUCT)}/{operand(right, _POWER)}", _PRODUCT
            case ("pow", base, power):
                fixed = literal(power)
                text, own = piece(power) if fixed is None else _leaf(_number(fixed, exponent=True))
                return f"{operand(base, _ATOM)}**{text if own == _ATOM else f'({text})'}", _POWER
            case ("logistic", inner):
                return piece(("div", ("num", 1.0), ("add", ("num", 1.0), ("exp", ("neg", inner)))))
            case ("log10", inner):
                return piece(("div", ("log", inner), ("log", ("num", 10.0))))
        return f"{'Abs' if node[0] == 'abs' else node[0]}({operand(node[1], _SUM)})", _ATOM

    return piece(expression)[0]
