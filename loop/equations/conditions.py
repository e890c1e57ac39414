"""Conditions on rows: a campaign's constraints, and filters on a file."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from loop.equations.parser import Arithmetic, Expression, read_syntax, refusal, variables_in
from loop.equations.spelling import did_you_mean

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# Numbers closer than this share of their size are equal, so that 0.1 + 0.2 <= 0.3 holds.
TOLERANCE = 1e-15

_KEYWORDS = ("and", "or", "not", "in")
_COMPARISONS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"}
_UFUNCS = {"sub": "subtract", "mul": "multiply", "div": "divide", "pow": "power", "neg": "negative"}


class Condition:
    """Comparisons of arithmetic or of text, joined by and, or and not.

    `names` are the columns used, and `text_names` those of them that are compared with text.
    A row on which a comparison is undefined meets neither that comparison nor its negation.
    """

    def __init__(self, text: str, names: Sequence[str]) -> None:
        self.text = text
        self._known = tuple(names)
        self._arithmetic = Arithmetic(text, names)
        self._used: dict[str, set[int]] = {"number": set(), "text": set()}
        self._tree = self._logic(read_syntax(text, _KEYWORDS), negated=False)
        if self._arithmetic.parameters:
            unknown = self._arithmetic.parameters[0]
            hint = did_you_mean(unknown, names) or f" The names are {', '.join(names)}."
            raise refusal(text, f"{unknown} is not a known name.{hint} Text goes in quotes")
        if both := self._used["number"] & self._used["text"]:
            raise refusal(text, f"{names[min(both)]} is used both as a number and as text")
        self.names = tuple(names[i] for i in sorted(self._used["number"] | self._used["text"]))
        self.text_names = tuple(names[i] for i in sorted(self._used["text"]))
        if not self.names:
            raise refusal(text, "it uses no variable or column")

    def __repr__(self) -> str:
        return f"Condition({self.text!r})"

    def holds(self, columns: Mapping[str, Any]) -> NDArray[np.bool_]:
        import numpy as np  # Not above: a spec checks its constraints without loading NumPy.

        def compare(name: str, a: Any, b: Any) -> Any:
            if np.asarray(a).dtype.kind == "f":
                b = np.where(np.isclose(a, b, rtol=TOLERANCE, atol=0), a, b)
                return getattr(operator, name)(a, b) & ~np.isnan(a) & ~np.isnan(b)
            return getattr(operator, name)(a, b)

        def evaluate(node: Expression) -> Any:
            match node:
                case ("num" | "text", value):
                    return value
                case ("var", index):
                    kind = object if index in self._used["text"] else float
                    return np.asarray(columns[self._known[index]], dtype=kind)
                case ("and" | "or" as join, *parts):
                    return reduce(getattr(operator, f"{join}_"), map(evaluate, parts))
                case ("compare", name, a, b):
                    return compare(name, evaluate(a), evaluate(b))
                case ("logistic", a):
                    return 1 / (1 + np.exp(-evaluate(a)))
            function: Callable[..., Any] = getattr(np, _UFUNCS.get(node[0]) or node[0])
            return function(*map(evaluate, node[1:]))

        with np.errstate(all="ignore"):
            return np.asarray(evaluate(self._tree), dtype=bool)

    def _logic(self, node: ast.expr, negated: bool) -> Expression:
        """Negations are pushed down to the comparisons, where undefined values are caught."""
        match node:
            case ast.UnaryOp(op=ast.Not()):
                return self._logic(node.operand, not negated)
            case ast.BoolOp():
                join = "and" if isinstance(node.op, ast.And) != negated else "or"
                return (join, *(self._logic(part, negated) for part in node.values))
            case ast.Compare():
                links = zip(node.ops, pairwise([node.left, *node.comparators]), strict=True)
                return ("or" if negated else "and", *(self._link(op, *ends, negated) for op, ends in links))
        raise refusal(self.text, "a condition needs a comparison, such as x <= 5")

    def _link(self, op: ast.cmpop, left: ast.expr, right: ast.expr, negated: bool) -> Expression:
        if isinstance(op, ast.In | ast.NotIn):
            members = right.elts if isinstance(right, ast.Tuple | ast.List) else [right]
            if not members:
                raise refusal(self.text, "the list after 'in' is empty")
            outside = isinstance(op, ast.NotIn) != negated
            return ("and" if outside else "or", *(self._link(ast.Eq(), left, m, outside) for m in members))
        name = _COMPARISONS[type(op)]
        if negated:
            name = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}[name]
        sides = [self._side(left), self._side(right)]
        kind = "text" if any(side[0] == "text" for side in sides) else "number"
        if kind == "text" and any(side[0] not in ("text", "var", "par") for side in sides):
            raise refusal(self.text, "text can be compared only with a column")
        self._used[kind] |= variables_in(sides[0]) | variables_in(sides[1])
        return ("compare", name, *sides)

    def _side(self, node: ast.expr) -> Expression:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return ("text", node.value)
        return self._arithmetic.build(node)
