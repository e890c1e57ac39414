import json

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from numpy.testing import assert_allclose

from loop import SymbolicRegressor
from loop.systems.model import model_from_json

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

X = np.linspace(1, 5, 30)
POWER = 2 * X**1.5 * np.random.default_rng(0).normal(1, 0.02, 30)

DECAY = "a * exp(-b * x0)"
HEIGHTS = np.array([2.0, 2.7, 3.1, 4.4, 5.0, 5.9])
SYSTEM, T = np.repeat(np.arange(6), 16), np.tile(np.linspace(0.5, 5, 16), 6)
EXACT = HEIGHTS[SYSTEM] * np.exp(-T / 2)


def fit(x, y, hypothesis=None, **arguments):
    """A hypothesis alone, or else the forms that a search starts from."""
    settings = {"hypotheses": [hypothesis], "search": False} if hypothesis else {"time_limit": 1e-3}
    x = x if isinstance(x, pd.DataFrame) else x[:, None]
    return SymbolicRegressor(n_jobs=1, **settings).fit(x, y, **arguments).model_


@pytest.mark.parametrize("arguments", [{}, {"groups": np.arange(30) % 3}])
def test_a_target_of_zeros_gives_zero(arguments):
    assert fit(X, 0 * X, **arguments).equation == "0.0"


@pytest.mark.parametrize("unit", [1e150, 1e-150])
def test_a_constant_whose_square_overflows_keeps_its_form(unit):
    model = fit(X * unit, POWER)
    assert model.form == "a*x0**(3/2)"
    assert model.values[0] * unit**1.5 == pytest.approx(2, rel=0.02)


def test_a_fit_held_by_a_bound_has_the_noise_that_it_leaves():
    model = fit(X, POWER, {"equation": "a * x0^b", "bounds": {"b": (0, 1)}})
    prediction = model.value(X[:, None])
    assert np.std((POWER - prediction) / model.noise.std(prediction)) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("name", "symbol"), [("exp", "exp_"), ("x-1", "x-1"), ("dose (mg)", "dose (mg)")])
def test_sympy_reads_the_equation_whatever_the_column_is_called(name, symbol):
    model = fit(pd.DataFrame({name: X}), 3 * np.exp(-X / 2), f"a * exp(-b * `{name}`)")
    for expression in (sp.sympify(model.equation), model.sympy()):
        assert float(expression.subs(sp.Symbol(symbol), 2)) == pytest.approx(3 / np.e)


@pytest.mark.parametrize(
    ("hypothesis", "arguments", "message"),
    [
        ({"equation": "a * x0", "starts": {"a": 1}}, {}, "Did you mean 'start'"),
        ({"name": "line"}, {}, "no equation"),
        ({"equation": "a * x0", "bounds": {"a": (2, 1)}}, {}, "low below high"),
        ("a * x0", {"groups": X > 3, "properties": {"x0": X > 3}}, "both a column of X and a property"),
    ],
)
def test_mistakes_are_named(hypothesis, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(X, POWER, hypothesis, **arguments)


@pytest.mark.parametrize(("hypothesis", "sigma"), [(DECAY, None), (DECAY, 1e-10), (None, None)])
def test_systems_without_noise_give_their_exact_values(hypothesis, sigma):
    model = fit(T, EXACT, hypothesis, groups=SYSTEM, sigma=sigma)
    assert model.varying == ("a",)
    assert_allclose(np.abs(model.members), np.c_[HEIGHTS, np.full(6, 0.5)], rtol=1e-7)


def test_the_noise_of_systems_follows_the_targets_unit():
    y = np.random.default_rng(0).normal(EXACT, 0.02)
    assert fit(T, y * 1e-150, DECAY, groups=SYSTEM).noise.constant * 1e150 == pytest.approx(0.02, rel=0.15)


def test_a_hypothesis_without_parameters_fits_systems_and_is_stored():
    y = np.random.default_rng(0).normal(4 * np.exp(-T / 2), 0.02)
    model = fit(T, y, "4 * exp(-x0 / 2)", groups=SYSTEM, error_groups=np.arange(96) % 5)
    band = model_from_json(json.loads(json.dumps(model.to_json()))).predict(np.array([[2.0, 1]]))
    assert band.value == pytest.approx(4 / np.e)
    assert band.prediction_high - band.value == pytest.approx(2 * 0.02, rel=0.2)


def test_systems_of_two_rows_are_pooled_unless_something_is_known_to_be_shared():
    rng = np.random.default_rng(0)
    system, t, heights = np.repeat(np.arange(36), 2), rng.uniform(0, 4, 72), rng.uniform(2, 6, 36)
    y = rng.normal(heights[system] * np.exp(-t / 2), 0.02)
    pooled = fit(t, y, DECAY, groups=system)
    assert pooled.varying == ()
    assert "all are shared" in pooled.notes[0]
    assert all(
        p.low < true < p.high for p, true in zip(pooled.parameters, (heights.mean(), 0.5), strict=True)
    )
    told = fit(t, y, {"equation": DECAY, "shared": ["b"]}, groups=system)
    assert_allclose(told.members[:, 0], heights, rtol=0.1)


def test_the_errors_of_systems_allow_for_rows_that_err_together():
    rng, day = np.random.default_rng(0), np.arange(96) % 16 // 2
    hypothesis = {"equation": DECAY, "shared": ["b"], "start": {"a": 4, "b": 0.5}}
    rates = []
    for _ in range(25):
        y = rng.normal(EXACT, 0.01) + rng.normal(0, 0.03, 8)[day]
        rates.append(fit(T, y, hypothesis, groups=SYSTEM, error_groups=day).parameters[1])
    assert sum(rate.low < 0.5 < rate.high for rate in rates) >= 21
    assert np.mean([rate.stderr for rate in rates]) < 2 * np.std([rate.value for rate in rates])


def test_whole_numbers_that_a_line_meets_exactly_give_that_line():
    x = np.arange(1.0, 11.0)
    model = SymbolicRegressor(time_limit=0.3, n_jobs=1).fit(x[:, None], 2 * x + 1)
    assert model.predict([[1000.0]])[0] == pytest.approx(2001)
