"""Equations and numbers as one line of text: for SymPy and people, or in another language's notation."""

from __future__ import annotations

import keyword
import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from loop.equations.parser import FUNCTIONS, Expression
from loop.equations.program import literal

_SUM, _PRODUCT, _POWER, _ATOM = range(4)  # how tightly a piece of text binds
# Python cannot read a keyword as a name, nor tell a variable from a function that it is named like.
RESERVED = frozenset((*keyword.kwlist, *FUNCTIONS, "Abs"))


@dataclass(frozen=True)
class Notation:
    """A function that is missing is spelled with others: logistic with exp, log10 with log."""

    functions: Mapping[str, str]
    pi: str = "pi"
    power: str = "**"
    tight_minus: bool = False  # -x^2 is read as (-x)^2


PLAIN = Notation({name: name for name in FUNCTIONS if name not in ("logistic", "log10")} | {"abs": "Abs"})


def symbols(variables: Sequence[str], parameters: Sequence[str], reserved: Collection[str] = ()) -> list[str]:
    """What Python calls each variable, then each parameter: a name that is not free gets underscores.

    Whatever is no identifier, such as a number in a parameter's place, stays as it is.
    """
    chosen: list[str] = []
    taken = {*RESERVED, *reserved}
    for names in (variables, parameters):
        for name in names:
            symbol = name
            # Python reads a name in this normal form, in which the micro sign is Greek mu.
            while name.isidentifier() and (
                (read := unicodedata.normalize("NFKC", symbol)) in taken
                or (symbol != name and symbol in names)
            ):
                symbol += "_"
            if name.isidentifier():
                taken.add(read)
            chosen.append(symbol)
    return chosen


def for_sympy(text: str) -> str:
    """A name that is no identifier is written in backticks, as the parser reads it. SymPy needs a call."""
    return re.sub("`([^`]+)`", lambda name: f"Symbol({name[1]!r})", text)


def rounded(value: float, stderr: float, least: int = 3) -> str:
    """The value to the second digit of its error, with at least `least` digits and at most ten."""
    digits = 3
    if value and math.isfinite(value) and 0 <= stderr < math.inf:
        known = math.floor(math.log10(abs(value))) - math.floor(math.log10(stderr)) + 2 if stderr else 10
        digits = min(max(known, least), 10)
    text = f"{value:#.{digits}g}".replace(".e", "e")
    return f"{float(text):.0f}" if "e+0" in text and abs(value) < 1e6 else text.removesuffix(".")


def simple_fraction(value: float, *, exponent: bool = False) -> Fraction | None:
    """The value as a whole number or, for an exponent, a small fraction, if it is exactly that."""
    fraction = Fraction(value).limit_denominator(12 if exponent else 1)
    return fraction if float(fraction) == value and abs(value) < 1e15 else None


def write(expression: Expression, variables: Sequence[str], parameters: Sequence[str]) -> str:
    """Text that SymPy reads, with each parameter shown as the given text: a name or a number."""
    names = symbols(variables, parameters)
    quoted = [name if name.isidentifier() else f"`{name}`" for name in names[: len(variables)]]
    notation = Notation(PLAIN.functions, repr(math.pi)) if "pi" in names else PLAIN
    return spell(expression, quoted, names[len(variables) :], notation)


def spell(
    expression: Expression, variables: Sequence[str], parameters: Sequence[str], notation: Notation
) -> str:
    """The expression, with exactly these texts for its variables and parameters."""

    def number(value: float, *, exponent: bool = False) -> tuple[str, int]:
        fraction = simple_fraction(value, exponent=exponent)
        return _leaf(notation.pi if value == math.pi else repr(value) if fraction is None else str(fraction))

    def operand(node: Expression, binding: int) -> str:
        text, own = piece(node)
        return f"({text})" if own < binding else text

    def piece(node: Expression) -> tuple[str, int]:
        match node:
            case ("num", value):
                return number(value)
            case ("var", index):
                return variables[index], _ATOM
            case ("par", index):
                return _leaf(parameters[index])
            case ("add" | "sub" as name, left, right):
                text = operand(right, _PRODUCT if name == "sub" else _SUM)
                minus = (name == "sub") != text.startswith("-")
                return f"{operand(left, _SUM)} {'-' if minus else '+'} {text.removeprefix('-')}", _SUM
            case ("neg", inner):
                text = operand(inner, _PRODUCT)
                if text.startswith("-"):
                    return text[1:], _PRODUCT
                return (
                    f"-({text})" if notation.tight_minus and notation.power in text else f"-{text}",
                    _PRODUCT,
                )
            case ("mul", left, ("div", ("num", 1.0), bottom)):
                return piece(("div", left, bottom))
            case ("mul", left, right):
                text = operand(right, _PRODUCT)
                return f"{operand(left, _PRODUCT)}*{f'({text})' if text[0] == '-' else text}", _PRODUCT
            case ("div", left, right):
                return f"{operand(left, _PRODUCT)}/{operand(right, _POWER)}", _PRODUCT
            case ("pow", base, power):
                fixed = literal(power)
                text, own = piece(power) if fixed is None else number(fixed, exponent=True)
                return (
                    f"{operand(base, _ATOM)}{notation.power}{text if own == _ATOM else f'({text})'}",
                    _POWER,
                )
            case ("logistic", inner):
                return piece(("div", ("num", 1.0), ("add", ("num", 1.0), ("exp", ("neg", inner)))))
            case ("log10", inner) if "log10" not in notation.functions:
                return piece(("div", ("log", inner), ("log", ("num", 10.0))))
        return f"{notation.functions[node[0]]}({operand(node[1], _SUM)})", _ATOM

    return piece(expression)[0]


def _leaf(text: str) -> tuple[str, int]:
    return text, _PRODUCT if text.startswith("-") or "/" in text else _ATOM
