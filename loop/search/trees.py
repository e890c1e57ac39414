"""DEAP's subtree crossover and mutation, which reach forms that the meaningful moves do not."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random
from types import FunctionType
from typing import Any

from deap import gp

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.conversion import expression_of, form_of
from loop.equations.form import Sum
from loop.equations.parser import Expression
from loop.search.pieces import Vocabulary

_ARITIES = dict.fromkeys(("add", "sub", "mul", "div", "pow"), 2) | dict.fromkeys(
    ("neg", "sqrt", *op.FUNCTION_CODES), 1
)
_PRIMITIVES = {name: gp.Primitive(name, [object] * arity, object) for name, arity in _ARITIES.items()}


def _terminal(leaf: Expression) -> gp.Terminal:
    return gp.Terminal(leaf, False, object)


def _operators(rng: Random) -> dict[str, Any]:
    """DEAP's operators, drawing from `rng`.

    They use the global `random`, and seeding that is not enough: other threads draw from it too.
    """
    scope = vars(gp) | {"random": rng}
    for name in ("cxOnePoint", "mutUniform", "genHalfAndHalf", "genGrow", "genFull", "generate"):
        scope[name] = FunctionType(scope[name].__code__, scope, argdefs=scope[name].__defaults__)
    return scope


class Trees:
    def __init__(self, vocabulary: Vocabulary, rng: Random) -> None:
        self._gp = _operators(rng)
        n_columns = max(vocabulary.columns) + 1
        self._leaves = [("var", column) for column in range(n_columns)]
        self._terms = [[nf.variable(column)] for column in range(n_columns)]
        self._set = gp.PrimitiveSet("form", 0)
        names = [
            "add",
            "sub",
            "mul",
            "mul",
            "div",
            *(op.FUNCTION_NAMES[kind] for kind in vocabulary.kinds[:3]),
        ]
        leaves = [*(("var", column) for column in vocabulary.columns), ("num", 0.7)]
        self._set.primitives[object] = [_PRIMITIVES[name] for name in names]
        self._set.terminals[object] = [_terminal(leaf) for leaf in leaves]
        self._set.prims_count, self._set.terms_count = len(names), len(leaves)

    def _tree(self, form: Sum) -> gp.PrimitiveTree:
        expression, values = expression_of(form, self._leaves)

        def nodes(node: Expression) -> Iterator[gp.Primitive | gp.Terminal]:
            if node[0] in _PRIMITIVES:
                yield _PRIMITIVES[node[0]]
                for operand in node[1:]:
                    yield from nodes(operand)
            else:
                yield _terminal(("num", values[node[1]]) if node[0] == "par" else node)

        return gp.PrimitiveTree(nodes(expression))

    def _form(self, tree: gp.PrimitiveTree) -> Sum:
        nodes = iter(tree)

        def expression() -> Expression:
            node = next(nodes)
            return (node.name, *(expression() for _ in range(node.arity))) if node.arity else node.value

        return form_of(expression(), (), self._terms)

    def cross(self, mother: Sum, father: Sum) -> Sum:
        return self._form(self._gp["cxOnePoint"](self._tree(mother), self._tree(father))[0])

    def mutate(self, form: Sum) -> Sum:
        def subtree(pset: gp.PrimitiveSet, type_: type) -> list:
            return self._gp["genHalfAndHalf"](pset, 1, 2, type_)

        return self._form(self._gp["mutUniform"](self._tree(form), subtree, self._set)[0])
