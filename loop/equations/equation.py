"""An equation: a form with named, free parameters."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loop.equations import program
from loop.equations.evaluator import Floats, evaluate, evaluate_each
from loop.equations.parser import Expression, parse_equation
from loop.equations.printing import write


def _count(node: Expression, names: Container[str]) -> int:
    if node[0] in ("add", "sub") and (node[1][0], node[2][0]) == ("var", "num"):
        node = node[1]  # a variable counted from an origin
    operands = () if node[0] in ("num", "par", "var") else node[1:]
    return (node[0] in names) + sum(_count(operand, names) for operand in operands)


def _undivided(node: Expression, power: float = 1.0) -> Expression:
    """With each divisor as a negative power, in which the evaluator looks for poles."""
    match node:
        case ("mul" | "div" as name, left, right):
            return ("mul", _undivided(left, power), _undivided(right, -power if name == "div" else power))
        case ("pow", base, ("num", exponent)):
            return ("pow", _undivided(base), ("num", power * exponent))
        case (name, *operands) if name not in ("num", "par", "var"):
            node = (name, *map(_undivided, operands))
    return node if power > 0 else ("pow", node, ("num", power))


def _tuples(node: Any) -> Any:
    return tuple(map(_tuples, node)) if isinstance(node, list | tuple) else node


@dataclass(frozen=True)
class Equation:
    expression: Expression
    variables: tuple[str, ...]
    parameters: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, variables: Sequence[str]) -> Equation:
        expression, parameters = parse_equation(text, variables)
        return cls(expression, tuple(variables), parameters)

    @cached_property
    def _assembled(self) -> tuple[bytes, tuple[float, ...]]:
        return program.assemble(self.expression, len(self.parameters))

    @property
    def code(self) -> bytes:
        return self._assembled[0]

    @cached_property
    def size(self) -> int:
        """Uses of a variable plus calls of a function."""
        return _count(self.expression, {"var", *program.FUNCTION_CODES})

    @cached_property
    def parts(self) -> int:
        """The size, plus one for each term that is added."""
        return self.size + _count(self.expression, ("add", "sub"))

    @cached_property
    def text(self) -> str:
        return write(self.expression, self.variables, self.parameters)

    def operands(self, values: ArrayLike) -> Floats:
        """Parameter values (..., n_parameters), followed by the fixed numbers that the code reads."""
        values = np.asarray(values, float)
        numbers = self._assembled[1]
        operands = np.empty((*values.shape[:-1], len(self.parameters) + len(numbers)))
        operands[..., : len(self.parameters)] = values
        operands[..., len(self.parameters) :] = numbers
        return operands

    def value(self, values: ArrayLike, x: ArrayLike) -> Floats:
        """The equation at x (n_rows, n_variables); NaN where it is undefined or infinite."""
        return self._evaluate(values, x, 0)[0]

    def linearise(self, values: ArrayLike, x: ArrayLike) -> tuple[Floats, Floats]:
        """The value (n_rows,) and its Jacobian (n_rows, n_parameters)."""
        return self._evaluate(values, x, len(self.parameters))[:2]

    def linearise_each(self, values: Floats, x: Floats, which: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """The same where each row of x has its own row of `values`; quickest if `which` is sorted."""
        out, jacobian = np.empty(len(x)), np.empty((len(x), len(self.parameters)))
        x, which = np.require(x, float, ["C", "W"]), np.require(which, np.intp, ["C", "W"])
        evaluate_each(self.code, self.operands(values), x, which, out, jacobian)
        out[np.isinf(out)] = math.nan
        return out, jacobian

    def contortion(self, values: ArrayLike, x: ArrayLike) -> float:
        """Nats for the cycles and the poles that it has among these rows."""
        return replace(self, expression=_undivided(self.expression))._evaluate(values, x, 0)[2]

    def _evaluate(self, values: ArrayLike, x: ArrayLike, width: int) -> tuple[Floats, Floats, float]:
        x = np.require(x, float, ["C", "W"])
        if x.ndim != 2 or x.shape[1] != len(self.variables):
            raise ValueError(f"Expected points of shape (n, {len(self.variables)}), but got {x.shape}.")
        out, jacobian = np.empty(len(x)), np.empty((len(x), width))
        nats = evaluate(self.code, self.operands(values), x, out, jacobian)
        out[np.isinf(out)] = math.nan
        return out, jacobian, nats

    def to_json(self) -> dict[str, Any]:
        return {"expression": self.expression, "variables": self.variables, "parameters": self.parameters}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Equation:
        return cls(_tuples(stored["expression"]), tuple(stored["variables"]), tuple(stored["parameters"]))
