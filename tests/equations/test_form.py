from random import Random

import numpy as np
import pytest
from numpy.testing import assert_allclose

from loop.equations import form as nf
from loop.equations.conversion import expression_of, form_of, name_parameters, settle, unpack
from loop.equations.equation import Equation
from loop.equations.evaluator import evaluate
from loop.search.moves import mutate
from loop.search.pieces import Pieces, Vocabulary
from loop.search.readable import readable
from loop.search.rewrites import shortest
from loop.search.sites import Sites

X = np.random.default_rng(0).uniform(0.6, 1.5, (30, 2))
LEAVES = [("var", 0), ("var", 1)]


def normal(text):
    equation = Equation.parse(text, ["x", "y"])
    values = 0.37 + 0.11 * np.arange(len(equation.parameters))
    form = form_of(equation.expression, values, [[nf.variable(0)], [nf.variable(1)]])
    assert_allclose(value(form), equation.value(values, X), rtol=1e-12)
    return form


def value(form, x=X):
    out = np.empty(len(x))
    evaluate(form.code, np.array(form.values), x, out, np.empty((len(x), 0)))
    return out


@pytest.mark.parametrize(
    ("long", "short", "n_parameters"),
    [
        ("g * exp(a * x + b)", "g * exp(a * x)", 2),
        ("exp(a * x) * exp(b * y) * exp(c * x)", "k * exp(a * y + b * x)", 3),
        ("a * (b * x + c) + d * x", "a + b * x", 2),
        ("a * x / (b + c * x)", "v * x / (x + k)", 2),
        ("(a * x)^p * (b * y)^2 * x", "a * y^2 * x^p", 2),
        ("a * log(b * x^2) + c", "a + b * log(x)", 2),
        ("exp(a * log(x) + b)", "a * x^p", 2),
        ("a * cos(w * x + p)", "a * sin(p + x * w)", 3),
    ],
)
def test_redundant_parameters_are_absorbed_into_one_key(long, short, n_parameters):
    assert normal(long).code == normal(short).code
    assert len(normal(long).values) == n_parameters


def test_a_common_factor_is_pulled_out():
    assert shortest(normal("a * x * y^2 + b * x * y + c * x")).size == 3


def random_forms(count):
    functions = frozenset({"exp", "log", "sin", "logistic", "tanh", "asin", "atan", "abs"})
    pieces = Pieces(Vocabulary((0, 1), frozenset({0, 1}), functions, 12), Random(0))
    form = start = normal("a * x")
    while count:
        try:
            child = mutate(pieces, Sites(form))
        except ArithmeticError:
            continue
        if child and child.size <= 12 and (np.abs(value(child)) < 1e6).all():
            yield child
            form, count = child if count % 8 else start, count - 1


def test_every_conversion_of_a_random_form_keeps_its_values():
    for form in random_forms(600):
        again = unpack(form.code, form.values)
        assert (again.code, again.values) == (form.code, form.values)
        expression, values = expression_of(form, LEAVES)
        equation = name_parameters(expression, ["x", "y"], len(values))
        assert len(values) == len(form.values)
        expected, close = value(form), {"rtol": 1e-6, "atol": 1e-8, "err_msg": equation.text}
        assert_allclose(equation.value(values, X), expected, **close)
        assert_allclose(value(readable(form)), expected, **close)
        assert_allclose(value(settle(form, [3.0, 0.2]), X * [3.0, 0.2]), expected, **close)
