import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

from loop.equations.equation import Equation
from loop.equations.printing import rounded, write
from loop.equations.symbolic import to_sympy

EQUATIONS = [
    "a * exp(-b * x) * cos(c * y + a)",
    "a * x^b / (c + y)^2 - sqrt(x) * y^(-2/3)",
    "log(a + x * y) - tanh(b / x) + asin(c * y / 9) * atan(x - a)",
    "(a + x)^(b * y) - -c / (x - 7) / -y",
    "a * logistic(b * (x - c)) + log10(y) * sinh(x / 3) - cosh(b) * tan(y / 4) + abs(x - c) * acos(y / 5)",
    "a - (b - (c - x)) * sin(pi * y)^2 + 2^-x + (-2)^2 * x^-1.3",
]
VALUES = {"a": 1.3, "b": -0.7, "c": 0.4}
X = np.random.default_rng(0).uniform(0.5, 3.0, (700, 2))


@pytest.mark.parametrize("text", EQUATIONS)
def test_values_and_jacobian_agree_with_sympy(text):
    equation = Equation.parse(text, ["x", "y"])
    functions = {"logistic": lambda u: 1 / (1 + sp.exp(-u)), "log10": lambda u: sp.log(u, 10)}
    symbols = {name: sp.Symbol(name, real=True) for name in "xyabc"}
    oracle = sp.parse_expr(text.replace("^", "**"), functions | symbols)
    value, jacobian = equation.linearise([VALUES[name] for name in equation.parameters], X)
    for ours, expression in zip(
        [value, *jacobian.T], [oracle, *(oracle.diff(symbols[p]) for p in equation.parameters)], strict=True
    ):
        expected = sp.lambdify(list(symbols.values()), expression)(*X.T, *VALUES.values())
        assert_allclose(ours, expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("text", EQUATIONS)
def test_printed_text_and_sympy_give_the_same_values(text):
    equation = Equation.parse(text, ["x", "y"])
    values = [VALUES[name] for name in equation.parameters]
    printed = sp.parse_expr(write(equation.expression, ["x", "y"], list(map(repr, values))))
    for expression in (printed, to_sympy(equation, VALUES)):
        assert_allclose(
            sp.lambdify(sp.symbols("x y"), expression)(*X.T), equation.value(values, X), rtol=1e-10
        )


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("exp", -700, 700), ("log", 0.5, 2), ("log", 0, 1e300), ("sin", -1e6, 1e6), ("cos", -9, 9)],
)
def test_elementary_functions_match_the_c_library(name, low, high):
    edges = [0.0, np.inf, -np.inf, np.nan, 1e-320, 709.9, -745.0, -800.0, -1.0]
    x = np.append(np.random.default_rng(1).uniform(low, high, 20_000), edges)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    expected[np.isinf(expected)] = np.nan
    assert_allclose(Equation.parse(f"{name}(x)", ["x"]).value([], x[:, None]), expected, rtol=1e-15)


def test_nothing_is_protected_but_a_power_of_zero_is_defined():
    x = np.array([[-1.0], [0.0], [4.0]])
    assert_allclose(Equation.parse("sqrt(x) / x", ["x"]).value([], x), [np.nan, np.nan, 0.5])
    value, jacobian = Equation.parse("(k * x)^p", ["x"]).linearise([2.0, 1.5], x)
    assert value[1] == 0
    assert jacobian[1].tolist() == [0, 0]


def test_a_keyword_gets_a_trailing_underscore():
    assert Equation.parse("a * lambda", ["lambda"]).text == "a*lambda_"


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [
        (212.6837, 6.9, "212.7"),
        (1.00002, 0.003, "1.0000"),
        (18512.0, 9e3, "18500"),
        (3.21e9, np.inf, "3.21e+09"),
    ],
)
def test_numbers_are_rounded_to_what_their_errors_support(value, stderr, text):
    assert rounded(value, stderr) == text


@pytest.mark.parametrize("text", ["a / (x - b)", "a * (x - b)^-1", "exp(a / (x * (x - b)^2))"])
def test_a_pole_is_charged_only_among_the_rows(text):
    equation, x = Equation.parse(text, ["x"]), np.linspace(1.0, 5.0, 9)[:, None]
    assert [equation.contortion([0.1, pole], x) for pole in (2.2, 7.0)] == [20, 0]
