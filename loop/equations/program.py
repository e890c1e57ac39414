"""Equations as postfix byte code: two bytes an instruction, an operation and its argument."""

from __future__ import annotations

from loop.equations.parser import Expression
from loop.errors import EquationError

# Leaves, then operations on one operand, then on two.
VARIABLE, CONSTANT, ONE = range(3)
SIGN, SCALE, RAISE, RAISE_FREE = range(3, 7)
EXP, LOG, SIN, COS, TANH, ASIN, ATAN, ABS, TAN, SINH, COSH, ACOS, LOG10, LOGISTIC, FLOOR = range(7, 22)
ADD, MULTIPLY, DIVIDE, POWER = range(22, 26)

FUNCTION_CODES = {
    "exp": EXP, "log": LOG, "sin": SIN, "cos": COS, "tanh": TANH, "asin": ASIN, "atan": ATAN, "abs": ABS,
    "tan": TAN, "sinh": SINH, "cosh": COSH, "acos": ACOS, "log10": LOG10, "logistic": LOGISTIC,
    "floor": FLOOR,
}  # fmt: skip
FUNCTION_NAMES = {code: name for name, code in FUNCTION_CODES.items()}

# As the argument of CONSTANT, SCALE or RAISE_FREE: the next unused value. Pieces of code that
# number their values this way can be joined without renumbering.
NEXT = 255

# RAISE's argument indexes this table. SIGN's argument is odd for a minus.
_SIMPLE = (1, 2, 1 / 2, 3, 3 / 2, 4, 1 / 3, 2 / 3, 5, 6, 5 / 2, 1 / 4, 3 / 4, 12)
EXPONENTS = tuple(float(sign * power) for power in _SIMPLE for sign in (1, -1))
EXPONENT_INDEX = {power: index for index, power in enumerate(EXPONENTS)}

_BINARY = {"add": ADD, "mul": MULTIPLY, "div": DIVIDE, "pow": POWER}


def literal(node: Expression) -> float | None:
    """The value of a plain, negated or divided number."""
    if node[0] == "num":
        return node[1]
    if node[0] == "neg" and (value := literal(node[1])) is not None:
        return -value
    if node[0] == "div" and (top := literal(node[1])) is not None and (bottom := literal(node[2])):
        return top / bottom
    return None


def assemble(expression: Expression, n_parameters: int) -> tuple[bytes, tuple[float, ...]]:
    """The code, and the fixed numbers that follow the parameters in its values."""
    numbers: dict[float, int] = {}

    def emit(node: Expression) -> tuple[int, ...]:
        if (number := literal(node)) is not None:
            return CONSTANT, numbers.setdefault(number, n_parameters + len(numbers))
        match node:
            case ("var", index):
                return VARIABLE, index
            case ("par", index):
                return CONSTANT, index
            case ("neg", operand):
                return *emit(operand), SIGN, 1
            case ("sqrt", operand):
                return *emit(operand), RAISE, EXPONENT_INDEX[0.5]
            case ("sub", left, right):
                return *emit(left), *emit(right), SIGN, 1, ADD, 0
            case ("mul", ("par", index), operand):
                return *emit(operand), SCALE, index
            case ("pow", base, ("par", index)):
                return *emit(base), RAISE_FREE, index
            case ("pow", base, power) if (fixed := literal(power)) is not None and fixed in EXPONENT_INDEX:
                return *emit(base), RAISE, EXPONENT_INDEX[fixed]
            case (name, left, right):
                return *emit(left), *emit(right), _BINARY[name], 0
        return *emit(node[1]), FUNCTION_CODES[node[0]], 0

    code = emit(expression)
    if n_parameters + len(numbers) >= NEXT:
        raise EquationError(f"An equation may hold {NEXT - 1} parameters and different numbers. Shorten it.")
    return bytes(code), tuple(numbers)
