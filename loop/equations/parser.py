"""Users' equations as trees, from an allow-list of syntax. Nothing here is ever evaluated as Python."""

from __future__ import annotations

import ast
import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from typing import Any

from loop.errors import EquationError

# ("num", float), ("var", index), ("par", index), (operator, a, b), ("neg", a) or (function, a)
Expression = tuple[Any, ...]

FUNCTIONS = (
    *("exp", "log", "log10", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("asin", "acos", "atan", "abs", "logistic", "floor"),
)
ALIASES = {"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}
MAX_LENGTH = 2000  # characters
MAX_DEPTH = 100  # operations inside one another; each term of a sum is one more

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"}
_SYMBOLS = {"^": "**", "−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "≠": "!="}
_TOKEN = re.compile(
    r"""(?P<text>'[^']*'|"[^"]*")
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | `(?P<quoted>[^`]+)`
      | (?P<symbol>\*\*|[<>=!]=|[-+*/^(),<>=\[\]−×·≤≥≠])
      | (?P<name>(?:\w|[^\x00-\x7f\s−×·≤≥≠])+)
      | \S""",
    re.VERBOSE,
)


def parse_equation(text: str, variables: Sequence[str]) -> tuple[Expression, tuple[str, ...]]:
    """The tree, and the parameters (all names that are not variables) in order of first appearance."""
    arithmetic = Arithmetic(text, variables)
    return arithmetic.build(read_syntax(text)), tuple(arithmetic.parameters)


def variables_in(expression: Expression) -> set[int]:
    if expression[0] == "var":
        return {expression[1]}
    return set().union(*(variables_in(part) for part in expression[1:] if isinstance(part, tuple)))


def refusal(text: str, cause: str) -> EquationError:
    shown = text if len(text) <= 80 else text[:77] + "..."
    return EquationError(f'Cannot read "{shown}": {cause}.')


def read_syntax(text: str, keywords: Collection[str] = ()) -> ast.expr:
    """Python's syntax tree of the text, in which every word but `keywords` is a name.

    Names and text are hidden from Python's parser, which would refuse `lambda` and respell `µ`.
    """
    if len(text) > MAX_LENGTH:
        raise refusal(text, f"it has {len(text):,} characters, and the limit is {MAX_LENGTH:,}")
    names: list[str] = []
    pieces = []
    for token in _TOKEN.finditer(text):
        word = token.group()
        if token.lastgroup == "text":
            pieces.append(repr(word[1:-1]))
        elif token.lastgroup == "number":
            if not math.isfinite(float(word)):
                raise refusal(text, f"{word} is too large a number")
            pieces.append(repr(float(word)))
        elif word == "=":
            raise refusal(text, "compare with '=='" if keywords else "give only what is to the right of '='")
        elif token.lastgroup == "symbol" or word in keywords:
            pieces.append(_SYMBOLS.get(word, word))
        elif token.lastgroup == "quoted" or word.isidentifier():
            pieces.append(f"_{len(names)}")
            names.append(word.strip("`"))
        else:
            raise refusal(text, f"{word!r} is not allowed. Use names, numbers, + - * / ^ and parentheses")
    if not pieces:
        raise refusal(text, "it is empty")
    too_deep = refusal(text, f"it is nested more than {MAX_DEPTH} deep")
    try:
        tree = ast.parse(" ".join(pieces), mode="eval").body
    except (RecursionError, MemoryError):  # How Python's parser reports a full stack.
        raise too_deep from None
    except SyntaxError as error:
        if "nested" in error.msg:
            raise too_deep from None
        if pieces.count("(") != pieces.count(")"):
            raise refusal(text, "its parentheses do not match") from None
        raise refusal(text, "an operator or a value is missing. Write every product with *") from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        for node in level:
            if isinstance(node, ast.Name):
                node.id = names[int(node.id[1:])]
        level = [part for node in level for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
    if level:
        raise too_deep
    return tree


def _look(name: str) -> str:
    """The same for names that no reader can tell apart, such as the micro sign and Greek mu."""
    return unicodedata.normalize("NFKC", name)


class Arithmetic:
    """Builds expressions from the syntax of one text, and collects their parameters."""

    def __init__(self, text: str, variables: Sequence[str]) -> None:
        self.text = text
        self.parameters: list[str] = []
        self._variables = {spell(name): i for spell in (_look, str) for i, name in enumerate(variables)}

    def build(self, node: ast.expr) -> Expression:
        match node:
            case ast.Constant(value=float(value)):
                return ("num", value)
            case ast.Name(id=name):
                return self._name(name)
            case ast.UnaryOp(op=ast.UAdd()):
                return self.build(node.operand)
            case ast.UnaryOp(op=ast.USub()):
                return ("neg", self.build(node.operand))
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return (_OPERATORS[type(node.op)], self.build(node.left), self.build(node.right))
            case ast.Call(func=ast.Name(id=name)):
                function = self._function(name)
                if len(node.args) != 1 or node.keywords:
                    raise refusal(self.text, f"{name}() takes one argument")
                return (function, self.build(node.args[0]))
            case ast.Call():
                raise refusal(self.text, "a * is missing before a parenthesis")
            case ast.Tuple():
                raise refusal(self.text, "a comma is out of place. Write decimals with a point, as in 0.5")
        raise refusal(self.text, "arithmetic takes only names, numbers, + - * / ^, functions and parentheses")

    def _name(self, name: str) -> Expression:
        index = self._variables.get(name, self._variables.get(_look(name)))
        if index is not None:
            return ("var", index)
        if name in ("pi", "π"):
            return ("num", math.pi)
        if name in FUNCTIONS or name in ALIASES:
            raise refusal(self.text, f"{name} is a function, and needs an argument: {name}(...)")
        if not name.isidentifier():
            raise refusal(self.text, f"there is no variable or column `{name}`")
        if name not in self.parameters:
            self.parameters.append(name)
        return ("par", self.parameters.index(name))

    def _function(self, name: str) -> str:
        function = ALIASES.get(name, name)
        if function in FUNCTIONS:
            return function
        near = get_close_matches(name.lower(), [*FUNCTIONS, *ALIASES], n=1, cutoff=0.7)
        others = f"For a product write {name} * (...). The functions are {', '.join(FUNCTIONS)}"
        raise refusal(self.text, f"{name} is not a function. " + (f"Write {near[0]}" if near else others))
