import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loop.equations.conditions import Condition
from loop.equations.parser import parse_equation
from loop.errors import EquationError

X, A, B = ("var", 0), ("par", 0), ("par", 1)


@pytest.mark.parametrize(
    ("text", "tree", "parameters"),
    [
        ("b * x^a + b", ("add", ("mul", A, ("pow", X, B)), A), ("b", "a")),
        ("-x^2", ("neg", ("pow", X, ("num", 2))), ()),
        ("x ** a^-b", ("pow", X, ("pow", A, ("neg", B))), ("a", "b")),
        ("ln(x)\n / arctan(pi)", ("div", ("log", X), ("atan", ("num", math.pi))), ()),
        ("lambda × x − 1.5e-3", ("sub", ("mul", A, X), ("num", 0.0015)), ("lambda",)),
        ("None * µ", ("mul", A, B), ("None", "µ")),
        ("_1 + _0", ("add", A, B), ("_1", "_0")),
    ],
)
def test_trees(text, tree, parameters):
    assert parse_equation(text, ["x"]) == (tree, parameters)


@pytest.mark.parametrize("name", ["pi", "I", "E", "lambda", "in", "gamma", "Température", "exp", "ℓ"])
def test_any_identifier_can_be_a_variable(name):
    assert parse_equation(f"exp({name})", ["x", name]) == (("exp", ("var", 1)), ())


def test_a_name_that_looks_like_a_variable_is_that_variable():
    assert parse_equation("\N{MICRO SIGN}", ["\N{GREEK SMALL LETTER MU}"]) == (X, ())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ", "empty"),
        ("y = a * x", "right of '='"),
        ("2x", r"product with \*"),
        ("2(x + 1)", r"\* is missing"),
        ("a(x + 1)", r"a \* \(...\)"),
        ("Exp(x)", "Write exp"),
        ("log(x, 2)", "one argument"),
        ("0,5 * x", "decimals with a point"),
        ("sin * x", "needs an argument"),
        ("a * x²", "'x²' is not allowed"),
        ("(x + 1", "parentheses do not match"),
        ("x < 1", "arithmetic takes only"),
        ("x.real", "not allowed"),
        ("x[0]", "arithmetic takes only"),
        ("open('f')", "not a function"),
        ("1e999", "too large"),
        ("x+" * 1000 + "x", "the limit is 2,000"),
        ("(" * 900 + "x" + ")" * 900, "nested"),
        ("-" * 1900 + "x", "nested"),
        ("x^" * 101 + "x", "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(EquationError, match=message):
        parse_equation(text, ["x"])


COLUMNS = {"x": np.array([-1.0, 0.1, 2.0, 3.0]), "the lab": ["A", "B", "a^b", "A"]}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("0 < x <= 2", [1, 2]),
        ("not 0 < x ≤ 2", [0, 3]),
        ("x + 0.2 <= 0.3", [0, 1]),
        ("x in (2, -1)", [0, 2]),
        ("`the lab` not in ('A', \"B\")", [2]),
        ("`the lab` in ('a^b') or not (x < 3 and x != 0)", [2, 3]),
        ("log(x) < 1", [1, 2]),
        ("not log(x) < 1", [3]),
        ("sqrt(x) != 0", [1, 2, 3]),
        ("logistic(x) > 0.5 and floor(abs(x)) < 3", [1, 2]),
    ],
)
def test_conditions(text, rows):
    assert np.flatnonzero(Condition(text, list(COLUMNS)).holds(COLUMNS)).tolist() == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x + 1", "needs a comparison"),
        ("x = 1", "=="),
        ("X < 1", "Did you mean 'x'"),
        ("`the lab` == JET", "Text goes in quotes"),
        ("`no lab` == 'A'", "no variable or column"),
        ("1 < 2", "uses no variable"),
        ("x + 1 == 'A'", "only with a column"),
        ("x > 1 or x == 'A'", "both as a number and as text"),
    ],
)
def test_refused_conditions(text, message):
    with pytest.raises(EquationError, match=message):
        Condition(text, list(COLUMNS))


SUMS = st.recursive(
    st.sampled_from(["x", "2.5", "0.5"]),
    lambda part: (
        st.builds("{} {} {}".format, part, st.sampled_from("+-*/^"), part)
        | st.builds("{}({})".format, st.sampled_from(["", "-", "sin", "tanh"]), part)
    ),
    max_leaves=6,
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(SUMS)
def test_arithmetic_agrees_with_python(text):
    try:
        value = float(eval(text.replace("^", "**"), {"x": 1.25, "sin": math.sin, "tanh": math.tanh}))
    except (ArithmeticError, TypeError):
        return
    close = Condition(f"abs({text} - {value!r}) <= 1e-9 * (x + abs({value!r}))", ["x"])
    assert close.holds({"x": np.array([1.25])}).all()
