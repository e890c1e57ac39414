"""Whole campaigns among hypotheses, and the requests along the way."""

import re
from dataclasses import replace

import numpy as np
import pytest

from loop.design.policy import Policy
from loop.design.space import Space, Variable
from loop.design.states import Purpose, State
from loop.design.telling import _Duels
from loop.discovery.settings import Hypothesis
from tests.design.lab import LINE, Lab, past

SATURATING = ("a*x/(b + x)", "a*x", "a*(1 - exp(-x/b))", "a*x^b")
NUMERATOR = "(x1*x2^2 - x3/1.7e-5)"
RATE_LAWS = (
    "(K1 + K2*x1 + K3*x2 + K4*x3)^2",
    "(K1 + K2*x1 + K3*x2 + K4*x1*x2)",
    "(x2^2*(K1 + K2*x3 + K3*x2) + K4*x2*x3)",
    "(x2*(K1 + K2*x1 + K3*x3/x2 + K4*x3)^2)",
    "(K1 + K2*x2 + K3*x1*x2 + K4*x3)^2",
)


def saturation(x, _):
    return 10 * x[:, 0] / (4 + x[:, 0])


def straight(x, _):
    return 5 + x[:, 0]


def saturating_lab(**options):
    return Lab(saturation, SATURATING, **options).start(0.05, 0.5)


def rate_lab(seed):
    """Buzzi-Ferraris and Forzatti (1983). The last law is the true one."""

    def rate(x, _):
        x1, x2, x3 = x.T
        return (x1 * x2**2 - x3 / 1.7e-5) / (1704 + 4.25 * x2 + 0.241 * x1 * x2 + 444.6 * x3) ** 2

    space = Space((Variable("x1", 15, 25), Variable("x2", 200, 250), Variable("x3", 5, 10)))
    laws = tuple(Hypothesis(f"law {i}", f"{NUMERATOR} / {law}") for i, law in enumerate(RATE_LAWS, 1))
    lab = Lab(rate, laws, space, Policy(seed=seed), sigma=4e-7**0.5)
    return lab.start([15, 200, 5], [25, 250, 10], 10)


@pytest.mark.parametrize("strategy", ["nearest", "strongest"])
def test_a_campaign_discriminates_confirms_and_converges(strategy):
    lab = saturating_lab(policy=Policy(strategy=strategy))
    last = lab.run()
    assert lab.states[0] == State.DISCRIMINATING
    assert lab.states[-3:] == [State.CONFIRMING, State.CONFIRMING, State.CONVERGED]
    assert (lab.discovery.leader.hypothesis, last.ask) == (SATURATING[0], None)
    assert "only for x from 0 to 10" in last.explanation[1]


def test_nearest_stays_near_and_strongest_does_not():
    near, far = (saturating_lab(policy=Policy(strategy=s)).plan() for s in ("nearest", "strongest"))
    assert 0.15 < near.ask.distance < 0.5 < 0.9 < far.ask.distance
    assert any("the leader predicts" in line and "would rule it out" in line for line in near.explanation)


def test_a_request_freezes_the_leader_first_and_repeats_a_setting():
    lab = saturating_lab()
    ask = lab.plan().ask
    assert ask.models[0].key == lab.discovery.leader.key
    assert len(ask.models) == 1 + lab.discovery.n_rivals
    assert np.abs(ask.points - lab.data.x.T).min() <= 0.005


def test_making_a_request_leaves_the_state_alone_and_moves_the_next_one():
    lab = saturating_lab()
    first = lab.plan()
    lab.history.append(past(first.ask))
    second = lab.plan()
    assert second.state == first.state
    assert len(np.setdiff1d(second.ask.points, first.ask.points)) >= 4


def test_a_form_that_contains_the_leader_does_not_hold_up_convergence():
    lab = Lab(straight, ("a + b*x", "a + b*x + c*x^2")).start(0, 10)
    assert lab.run().state == State.CONVERGED
    assert State.DISCRIMINATING not in lab.states


def test_forms_that_agree_within_the_range_are_undecidable():
    space = Space((Variable("x", 0, 0.5),))
    lab = Lab(lambda x, _: np.sin(x[:, 0]), ("a*sin(x)", "a*tanh(x/1.45)"), space, sigma=0.002).start(0, 0.5)
    last = lab.run()
    assert (last.state, last.ask) == (State.UNDECIDABLE, None)
    assert "times one measurement's noise" in last.explanation[1]
    assert "runs at x = " in last.explanation[1]


def test_max_step_walks_over_the_whole_range_before_converging():
    lab = Lab(straight, ("a + b*x",), replace(LINE, max_step=0.15)).start(0, 1)
    assert lab.run().state == State.CONVERGED
    assert lab.data.x.max() > 8


def test_small_batches_add_up_to_the_confirmations():
    lab = Lab(straight, ("a + b*x",), policy=Policy(batch=2)).start(0, 10)
    assert lab.run(25).state == State.CONVERGED
    assert len(lab.data) >= 20 + 16


@pytest.mark.parametrize("change", ["failed", "loose", "another form", "retracted", "open"])
def test_convergence_needs_two_sharp_passes_by_this_form(change):
    lab = Lab(straight, ("a + b*x",)).start(0, 10)
    assert lab.run().state == State.CONVERGED
    *_, last = lab.history = lab.history[-2:]
    outcome = replace(last.verdict.outcomes[0], passed=change != "failed", sharp=change != "loose")
    lab.history[-1] = replace(
        last,
        verdict=None if change == "retracted" else replace(last.verdict, outcomes=(outcome,)),
        leader_key="other" if change == "another form" else last.leader_key,
        status="open" if change == "open" else last.status,
    )
    assert lab.plan().state == State.CONFIRMING


def test_a_leader_that_is_undefined_in_the_range_never_converges():
    space = Space((Variable("x", 0, 10),))
    lab = Lab(lambda x, _: np.log(np.maximum(x[:, 0], 0.01)), ("a*log(x)",), space).start(1, 10)
    first = lab.plan()
    assert 0 in first.ask.points
    assert "undefined" in " ".join(first.explanation)


def test_a_goal_shows_the_spread_and_draws_runs_towards_it():
    def far_end(goal):
        lab = Lab(straight, ("a + b*x",), policy=Policy(batch=20, goal=goal)).start(0, 10)
        now = lab.plan()
        return np.sum(now.ask.points > 9.5), now.explanation[-1]

    (above, line), (below, _) = far_end({"x": 12.0}), far_end({"x": -2.0})
    assert above >= below + 3
    assert line.startswith("At the goal (x = 12) the leader gives 1")


def test_a_variable_that_cannot_be_set_stays_at_its_recent_value():
    space = Space((Variable("x", 0, 10), Variable("humidity", 0, 10, controllable=False)))
    lab = Lab(straight, ("a + b*x", "a + b*x + c*humidity"), space).start([0, 3], [2, 4])
    ask = lab.plan().ask
    assert ask.points[:, 1] == pytest.approx(np.median(lab.data.x[:, 1]), abs=0.01)
    assert ask.region["humidity"] == (0, 10)


def test_a_large_batch_from_a_pool_has_no_row_twice():
    lab = saturating_lab(policy=Policy(batch=800))
    pool = np.random.default_rng(0).uniform(-1, 10, (5000, 1))
    ask = lab.plan(pool=pool).ask
    assert (ask.purpose, len(set(ask.pool_rows))) == (Purpose.DISCRIMINATE, 800)
    assert (ask.points == pool[ask.pool_rows]).all()
    assert ask.points.min() >= 0


def test_picking_accumulates_the_joint_chi_square():
    rng = np.random.default_rng(0)
    gap, factor = rng.normal(size=(2, 7)), rng.normal(size=(2, 7, 3))
    duels = _Duels(2, 3)
    for run in range(7):
        duels.observe(gap[:, run], factor[:, run])
    joint = [g @ np.linalg.solve(np.eye(7) + f @ f.T, g) for g, f in zip(gap, factor, strict=True)]
    assert duels.evidence == pytest.approx(joint)


def test_rate_laws_that_no_short_campaign_can_part_are_undecidable():
    lab = rate_lab(0)
    last = lab.run()
    assert last.state == State.UNDECIDABLE
    assert {model.hypothesis for model in (lab.discovery.leader, *lab.discovery.rivals)} == {
        "law 1",
        "law 4",
        "law 5",
    }
    assert all("runs where they differ most" in line for line in last.explanation[1:3])


def test_a_budget_is_spent_while_it_can_part_close_forms():
    lab = rate_lab(0)
    lab.run()
    lab.policy = Policy(budget=2000)
    assert lab.plan().state == State.CONFIRMING


def test_the_runs_needed_match_the_best_design_for_a_parabola():
    # A line misses c*x^2 on [0, 10] by 12.5 c at best, at both ends and in the middle (Chebyshev).
    lab = Lab(
        lambda x, _: 5 + x[:, 0] + 0.001 * x[:, 0] ** 2, ("a + b*x", "a + b*x + 0.001*x^2"), noise="constant"
    )
    last = lab.start(0, 10).run()
    runs = int(re.search(r"about ([\d,]+) runs", last.explanation[1])[1].replace(",", ""))
    assert runs == pytest.approx(9 * (lab.discovery.leader.noise.constant / 0.0125) ** 2, rel=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_do_not_change_a_campaign(unit):
    def campaign(unit):
        hypotheses = (Hypothesis("line", "a + b*x"), Hypothesis("root", "a + b*sqrt(x)"))
        space = Space((Variable("x", 0, 10 * unit),))
        lab = Lab(lambda x, _: 5 * unit + x[:, 0], hypotheses, space, sigma=0.1 * unit).start(unit, 2 * unit)
        lab.run()
        return lab.states, lab.history[0].points[:, 0] / unit

    (states, points), (usual_states, usual_points) = campaign(unit), campaign(1.0)
    assert states == usual_states
    assert np.sort(points) == pytest.approx(np.sort(usual_points), abs=0.05)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("variable", "equations", "options"),
    [
        (Variable("x", 0, 10), ("5 + x",), {}),
        (Variable("x", 0, 10), ("a + b*x",), {"sigma": 0.0}),
        (Variable("x", 0, 10), ("a + b*x", "a*x"), {"policy": Policy(batch=1)}),
        (Variable("x", 1, 5, values=(1, 2, 5)), ("a + b*x", "a*x^b"), {}),
        (Variable("x", 0, 10, step=5), ("a + b*x",), {}),
        (Variable("x", 3, 3), ("a + b*x",), {}),
        (Variable("x", 0.1, 10, log=True), ("a + b*x",), {}),
    ],
    ids=["no parameter", "no noise", "batch of one", "three values", "coarse step", "one setting", "log"],
)
def test_an_odd_campaign_converges_too(variable, equations, options):
    lab = Lab(straight, equations, Space((variable,)), **options).start(0, 4)
    assert lab.run(30).state == State.CONVERGED
