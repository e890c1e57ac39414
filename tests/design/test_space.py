import numpy as np
import pytest
from numpy.testing import assert_allclose

from loop.design.candidates import thinned_rows
from loop.design.matching import inside
from loop.design.space import Space, Variable
from loop.equations.conditions import Condition


@pytest.mark.parametrize(
    ("variable", "given", "dialled"),
    [
        (Variable("x", 0, 20), [3.14159, -1, 25], [3.14, 0, 20]),
        (Variable("x", 280, 600), [301.2345], [301.2]),
        (Variable("x", 0.123456789, 4.987654321), [0, 9], [0.124, 4.987]),
        (Variable("x", 1e-6, 1e3, log=True), [1.23456e-5, 0.0, 12.3456], [1.23e-5, 1e-6, 12.3]),
        (Variable("x", 0.25, 1.0, step=0.1), [0.0, 0.31, 0.68, 7], [0.3, 0.3, 0.7, 1.0]),
        (Variable("x", 1, 100, log=True, values=(100, 1, 10)), [3, 4, 40], [1, 10, 100]),
        (Variable("x", 2.5, 2.5), [1.0], [2.5]),
    ],
)
def test_settings_snap_to_what_can_be_dialled(variable, given, dialled):
    assert variable.snap(np.array(given, dtype=float)).tolist() == dialled


def test_allows_checks_ranges_steps_values_and_constraints():
    variables = (Variable("a", 0, 1, step=0.1), Variable("b", 1, 5, values=(1, 2, 5)))
    space = Space(variables, (Condition("a * b <= 2", ("a", "b")),))
    x = np.array([[0.3, 2], [1.1, 1], [0.35, 2], [0.3, 3], [0.5, 5], [0.4, 5]])
    assert space.allows(x).tolist() == [True, False, False, False, False, True]


def test_distance_follows_scale_and_cost_and_ignores_what_cannot_be_set():
    space = Space(
        (
            Variable("a", 1, 100, log=True),
            Variable("b", 0, 4, cost=2),
            Variable("c", 0, 1, controllable=False),
        )
    )
    assert_allclose(space.positions(np.array([[10.0, 1.0, 0.7]])), [[0.5, 0.5, 0.0]])


@pytest.mark.parametrize(
    ("variable", "ends", "held", "not_held"),
    [
        (Variable("x", 0, 10), (2, 3), [1.9, 3.1], [1.5, 3.5]),
        (Variable("x", 0, 10, step=1), (2, 3), [1.6, 3.4], [1, 4]),
        (Variable("x", 1e-3, 1e3, log=True), (0.01, 0.1), [0.009, 0.11], [0.005, 0.2, 0, -1]),
        (Variable("x", 1, 1000, values=(1, 2, 1000)), (2, 2), [2.01], [1, 1000]),
        (Variable("x", 0, 10, controllable=False), (2, 3), [-5, 50], []),
    ],
)
def test_a_region_is_padded_for_rounding(variable, ends, held, not_held):
    x = np.array([*held, *not_held], dtype=float)[:, None]
    assert inside({"x": ends}, Space((variable,)), x).tolist() == [True] * len(held) + [False] * len(not_held)


def test_a_region_says_nothing_of_a_variable_added_later():
    space = Space((Variable("x", 0, 10), Variable("new", 0, 1)))
    assert inside({"x": (2, 3)}, space, np.array([[2.5, 0.9], [5, 0.9]])).tolist() == [True, False]


def test_a_sample_keeps_the_newest_rows_and_does_not_follow_a_period():
    rows = thinned_rows(1_000_000, 2000)
    assert len(np.unique(rows)) == len(rows) <= 2000
    assert set(range(999_500, 1_000_000)) <= set(rows)
    assert len(np.unique(rows[:-500] % 8)) == 8
