"""Every notation against the evaluator behind `predict`, over a seeded spread of forms."""

import csv
import shutil
import subprocess

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

from loop.equations.equation import Equation
from loop.equations.parser import FUNCTIONS
from loop.equations.printing import write
from loop.equations.symbolic import to_sympy
from loop.equations.typesetting import latex, mathml
from loop.export.formulas import Formula
from tests.export.readers import by_latex, by_mathml, by_numpy, by_spreadsheet, by_sympy

X = np.random.default_rng(0).uniform(0.2, 0.9, (5, 2))
TRAPS = [
    "y - 2*x^a*y^b*(x + y)*3*exp(x)",
    *("-x^2", "-x^2*y", "a - x^2", "a + -x^2", "exp(-x^2)", "(-x)^2", "-(-x^2)", "b^2*x", "x^-y^2", "-2^x"),
    *("x^y^a", "(x^y)^a", "x/y/a", "x/(y/a)", "x - (y - a)", "x^(1/2)*y^(-3/2)", "x^b", "c^x", "x*2*3^y"),
    *(
        "log(x)/10",
        "a*log10(x)/log10(y)",
        "x*(1 + y)^2",
        "pi*x",
        "a*logistic(-x^2)",
        "a",
        "2",
        "abs(b*x + y)",
    ),
    *(f"a*{function}(x*y + 0.1) + b" for function in FUNCTIONS),
]
VALUES = {"a": 1.2345678901234567, "b": -0.75, "c": 3.5e-7}
AWKWARD = ["I", "E", "N", "S", "gamma", "lambda", "lambda_", "np", "exp", "Température", "x_1_2", "T2", "pi"]


def random_text(rng, depth):
    if not depth:
        return rng.choice(["x", "y", "x", "y", "a", "b", "c", "2", "0.5"])
    left, right = random_text(rng, depth - 1), random_text(rng, rng.integers(depth))
    shapes = [f"({left}) {operator} ({right})" for operator in "+-*/^"]
    return rng.choice([*shapes, f"-({left})", f"({left})^2", f"{rng.choice(FUNCTIONS)}({left})"])


def formula_of(text, names=("x", "y")):
    equation = Equation.parse(text, names)
    values = [VALUES[name] for name in equation.parameters]
    return Formula("z", equation, values, write(equation.expression, names, list(map(repr, values))))


def expected(formula, x=X):
    return formula.equation.value(formula.values, x)


@pytest.fixture(scope="module")
def formulas():
    rng = np.random.default_rng(1)
    drawn = [formula_of(random_text(rng, 3)) for _ in range(70)]
    sized = [f for f in drawn if (np.abs(np.log10(np.abs(expected(f)) + 1e-99)) < 4).all()]
    assert len(sized) > 30
    return [*map(formula_of, TRAPS), *sized]


READERS = {
    "numpy": lambda f, x, y: by_numpy(f.numpy(), x, y),
    "sympy": lambda f, x, y: by_sympy(f.sympy(), {"x": x, "y": y}),
    "spreadsheet": lambda f, x, y: by_spreadsheet(f.spreadsheet(), {"A2": x, "B2": y}),
    "latex": lambda f, x, y: by_latex(f.latex().removeprefix("z = "), {"x": x, "y": y}),
    "mathml": lambda f, x, y: by_mathml(mathml(f.display), {"x": x, "y": y}),
}


@pytest.mark.parametrize("notation", READERS)
def test_a_notation_gives_the_evaluators_values(formulas, notation):
    for formula in formulas:
        assert_allclose(READERS[notation](formula, *X.T), expected(formula), 1e-8, err_msg=formula.display)


def test_the_numpy_function_has_the_shape_of_its_inputs_and_is_nan_where_undefined():
    assert by_numpy(formula_of("a").numpy(), [1, 2, 3], 0).shape == (3,)
    assert_allclose(by_numpy(formula_of("sqrt(x)/y").numpy(), [-1, 4, 4], [1, 0, 1]), [np.nan, np.nan, 2])
    assert np.isnan(by_numpy(formula_of("b^0.3*x").numpy(), 1, 1))
    assert by_numpy(formula_of("x^-1").numpy(), 2, 1) == 0.5


def test_awkward_names_stay_apart_from_each_other_and_from_the_notations_own():
    names = [*AWKWARD, "µ", "μ"]  # the micro sign, and Greek mu
    text = " + ".join(f"{place + 1}*{name}^a" for place, name in enumerate(names)) + " + π*exp(np)"
    formula, x = formula_of(text, names), np.random.default_rng(2).uniform(1, 2, (4, len(names)))
    symbols = [{"lambda": "lambda__", "exp": "exp_", "μ": "μ_"}.get(name, name) for name in names]
    assert_allclose(by_numpy(formula.numpy(), *x.T), expected(formula, x))
    assert_allclose(by_sympy(formula.sympy(), dict(zip(symbols, x.T, strict=True))), expected(formula, x))
    cells = dict(zip(formula.cells.values(), x.T, strict=True))
    assert_allclose(by_spreadsheet(formula.spreadsheet(), cells), expected(formula, x))


def test_a_keyword_and_its_spelling_with_an_underscore_are_two_symbols():
    equation = Equation.parse("lambda - lambda_ + if*if_", ["lambda", "lambda_", "if"])
    assert equation.text == "lambda__ - lambda_ + if_*if__"
    assert to_sympy(equation, {}) == sympy.sympify(equation.text)


def test_a_variable_may_be_named_like_a_constant_of_a_composed_law():
    formula = Formula("z", Equation(("mul", ("par", 0), ("var", 0)), ("p0",), ("p0",)), [2.5], "2.5*p0")
    assert formula.sympy() == "2.5*p0"
    assert by_numpy(formula.numpy(), 4) == 10


def test_cells_go_on_past_column_z():
    names = [f"x{place}" for place in range(30)]
    assert formula_of("x25 + x26*x29", names).spreadsheet() == "=Z2 + AA2*AD2"


@pytest.mark.parametrize(
    ("text", "typeset"),
    [
        ("9.980*S/(12.0 + S)", r"\frac{9.980\,S}{12.0 + S}"),
        ("1.50e-07*x**(3/2)", r"1.50 \times 10^{-7}\,x^{3/2}"),
        ("gamma*lambda_*µ*ΔT", r"\gamma\,\lambda\,\mu\,{\Delta}{T}"),
        ("lambda__ - lambda_", r"\mathit{lambda\_\_} - \mathit{lambda\_}"),
        ("x1 + x_1 + x_1_2 + k_cat", r"\mathit{x1} + \mathit{x\_1} + x_{1,2} + k_{\mathrm{cat}}"),
        ("Température*`50% of $`", r"\textit{Température}\,\textit{50\% of \$}"),
        ("Vapour_pressure", r"\mathit{Vapour\_pressure}"),
        ("2.0*log(x)/log(10)", r"2.0\,\log_{10}\left(x\right)"),
    ],
)
def test_latex_is_as_a_paper_would_have_it(text, typeset):
    assert latex(text) == typeset


def test_a_columns_name_is_text_in_mathml():
    assert "<b>" not in mathml("2*`<b>`")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_pdflatex_sets_every_equation_with_no_package(formulas, tmp_path):
    named = formula_of(" + ".join(f"{name}^2" for name in [*AWKWARD, "µ_α", "_a"]), [*AWKWARD, "µ_α", "_a"])
    equations = [*(formula.latex() for formula in (*formulas, named)), latex(r"`a%$#&{^~\ <b>`**2", "ΔG_0")]
    body = "\n".join(rf"\[ {equation} \]" for equation in equations)
    document = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-800:]


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_computes_the_same_values(formulas, tmp_path):
    with (tmp_path / "sheet.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["x", "y"], [*X[0], *(formula.spreadsheet() for formula in formulas)]])
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "csv", "--outdir", "out", "sheet.csv"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    computed = np.loadtxt(tmp_path / "out" / "sheet.csv", delimiter=",", skiprows=1)[2:]
    assert_allclose(computed, [expected(formula)[0] for formula in formulas], 1e-8)
