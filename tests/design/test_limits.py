"""A request that breaks a limit is a fault. The checks here share no code with Space."""

from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from loop.design.matching import inside
from loop.design.planner import plan
from loop.design.policy import STRATEGIES, Policy
from loop.design.space import Space, Variable
from loop.design.states import Purpose, State
from loop.equations.conditions import Condition
from loop.errors import DesignError
from loop.fitting.measurements import Measurements
from tests.design.lab import LINE, fit, nothing, past

NAMES = ("a", "b", "c")


@st.composite
def variables(draw, name):
    low = draw(st.sampled_from([0.013, 1.0, 273.15]))
    high = low * draw(st.sampled_from([1.5, 10, 1000]))
    kind = draw(st.sampled_from(["free", "step", "values"]))
    return Variable(
        name,
        low,
        high,
        log=draw(st.booleans()),
        step=float(f"{(high - low) / draw(st.sampled_from([3, 40])):.1g}") if kind == "step" else None,
        values=(low, 1.1 * low, (low + high) / 2, high) if kind == "values" else None,
        cost=draw(st.sampled_from([0.5, 1.0, 3.0])),
        controllable=name == "a" or draw(st.sampled_from([True, True, False])),
    )


def positions(space, x):
    columns = []
    for v, column in zip(space.variables, x.T, strict=True):
        scale = np.log if v.log else np.asarray
        columns.append(v.controllable * v.cost * scale(column) / (scale(v.high) - scale(v.low)))
    return np.column_stack(columns)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    st.tuples(*map(variables, NAMES)),
    st.sampled_from([None, 0.6, 1.2]),
    st.sampled_from([None, 0.15, 0.5]),
    st.builds(
        Policy,
        batch=st.sampled_from([1, 3, 10, 25]),
        strategy=st.sampled_from(STRATEGIES),
        budget=st.sampled_from([None, 12, 30]),
        seed=st.integers(0, 99),
    ),
    st.sampled_from(["no data", "few rows", "steady", "jump", "misfit", "typo"]),
    st.sampled_from(["open", "infeasible", "cancelled"]),
)
def test_no_request_breaks_a_limit(dials, ceiling, max_step, policy, story, fate):
    a, b, _ = dials
    constraints = (Condition(f"a / {a.high} + b / {b.high} <= {ceiling}", NAMES),) if ceiling else ()
    space = Space(dials, constraints, max_step)
    rng = np.random.default_rng(policy.seed)
    # Data ignore the limits: they lie off the steps, and partly out of range.
    x = np.tile(space.from_shares(rng.uniform(0, 0.3, (15, 3))) * rng.uniform(0.95, 1, (15, 3)), (2, 1))
    y = 5 + x[:, 0] / x[:, 0].max() + rng.normal(0, 0.05, 30)
    y += {
        "jump": np.arange(30) >= 15,
        "misfit": np.tile(rng.normal(size=15), 2),
        "typo": 9 * np.eye(30)[-1],
    }.get(story, 0)
    data = Measurements(NAMES, x, y).take(slice({"no data": 0, "few rows": 2}.get(story)))
    discovery = fit(data, "p + q*a", "p + q*a^2", "p + q*sqrt(a) + r*b") if len(data) > 2 else None

    history = []
    for _ in range(2):
        try:
            ask = plan(data, discovery, space, policy, history).ask
        except DesignError:
            if history:
                return
            reject()
        spent = sum(len(request.points) for request in history if request.status == "open")
        size = min(policy.batch, (policy.budget or 10**6) - spent)
        if not size:
            assert ask is None
            return
        assert ask.points.shape == (size, 3)
        for v, column in zip(dials, ask.points.T, strict=True):
            assert v.low <= column.min() <= column.max() <= v.high
            assert not v.values or set(column) <= set(v.values)
            assert not v.step or all(Decimal(str(value)) % Decimal(str(v.step)) == 0 for value in column)
            assert v.values or all(float(f"{value:.6g}") == value for value in column)
        if ceiling:
            assert (ask.points[:, 0] / a.high + ask.points[:, 1] / b.high <= ceiling + 1e-12).all()
        if len(data):
            distance = cdist(positions(space, ask.points), positions(space, data.x)).min(axis=1).max()
            assert ask.distance == pytest.approx(distance, abs=1e-9)
            assert distance <= (max_step or np.inf) + 1e-9
        assert inside(ask.region, space, ask.points).all()
        if history and fate == "infeasible":
            span = {
                name: (data.x[:, i].min(), data.x[:, i].max()) for i, name in enumerate(NAMES) if len(data)
            }
            forbidden = inside(history[0].region, space, ask.points)
            assert not (forbidden & ~(inside(span, space, ask.points) & bool(span))).any()
        history.append(past(ask, fate))


def test_a_start_from_nothing_fills_the_space_in_random_order():
    started = plan(nothing(LINE), None, LINE, Policy(batch=10), [])
    x = started.ask.points[:, 0]
    assert (started.state, started.ask.purpose, started.ask.models) == (State.NEEDS_DATA, Purpose.START, ())
    assert np.diff(np.r_[0, np.sort(x), 10]).max() < 2
    assert x.tolist() not in (sorted(x), sorted(x, reverse=True))


def test_the_seed_decides_the_request():
    first, again, other = (plan(nothing(LINE), None, LINE, Policy(seed=s), []).ask.points for s in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_a_second_request_allows_for_the_open_one():
    first = plan(nothing(LINE), None, LINE, Policy(batch=5), []).ask
    second = plan(nothing(LINE), None, LINE, Policy(batch=5), [past(first)]).ask
    assert pdist(np.r_[first.points, second.points]).min() > 0.4


def test_the_budget_counts_what_is_open_or_was_measured():
    policy = Policy(batch=10, budget=14)
    first = plan(nothing(LINE), None, LINE, policy, []).ask
    second = plan(nothing(LINE), None, LINE, policy, [past(first)]).ask
    assert len(second.points) == 4
    spent = plan(nothing(LINE), None, LINE, policy, [past(first), past(second)])
    assert spent.ask is None
    assert "budget of 14 measurements is spent" in spent.explanation[-1]
    assert len(plan(nothing(LINE), None, LINE, policy, [past(first, "cancelled")]).ask.points) == 10


def test_an_infeasible_region_is_avoided_until_nothing_else_is_left():
    data = Measurements(("x",), np.array([[1.0], [2.0]]), np.array([1.0, 2.0]))
    first = plan(data, None, LINE, Policy(), []).ask
    upper, whole = (replace(past(first, "infeasible"), region={"x": (low, 10.0)}) for low in (4.0, 0.0))
    assert 3 < plan(data, None, LINE, Policy(), [upper]).ask.points.max() < 4
    cornered = plan(data, None, LINE, Policy(), [whole])
    assert np.abs(cornered.ask.points - 1.5).max() <= 0.5
    assert "span measured so far" in cornered.explanation[-1]
    with pytest.raises(DesignError, match="marked infeasible"):
        plan(nothing(LINE), None, LINE, Policy(), [whole])


def test_a_mixture_on_steps_sums_to_one():
    space = Space(tuple(Variable(name, 0, 1, step=0.05) for name in NAMES), (Condition("a+b+c == 1", NAMES),))
    points = plan(nothing(space), None, space, Policy(batch=12), []).ask.points
    assert np.round(points.sum(axis=1), 12).tolist() == [1] * 12
    assert len(np.unique(points, axis=0)) == 12


def test_limits_that_nothing_meets_are_named():
    with pytest.raises(DesignError, match="x > 11"):
        plan(nothing(LINE), None, replace(LINE, constraints=(Condition("x > 11", ["x"]),)), Policy(), [])
    far = Measurements(("x",), np.array([[30.0]]), np.array([1.0]))
    with pytest.raises(DesignError, match="max_step"):
        plan(far, None, replace(LINE, max_step=0.1), Policy(), [])


def test_a_pool_gives_each_of_its_feasible_rows_once():
    pool = np.array([[1.234567], [11.0], [5.0], [5.0], [9.0]])
    ask = plan(nothing(LINE), None, LINE, Policy(), [], pool=pool).ask
    assert sorted(ask.pool_rows) == [0, 2, 3, 4]
    assert (ask.points == pool[ask.pool_rows]).all()
    for used_up in (
        plan(nothing(LINE), None, LINE, Policy(), h, pool=p) for h, p in (([past(ask)], pool), ([], pool[:0]))
    ):
        assert used_up.ask is None
        assert "No row is left" in used_up.explanation[-1]
