"""Shifts, lack of fit and wild rows, in seeded campaigns."""

from dataclasses import replace

import numpy as np
import pytest

from loop.design.policy import Policy
from loop.design.space import Space, Variable
from loop.design.states import Purpose, State
from tests.design.lab import Lab

# The second can bend to follow a change that comes as the runs move outwards.
FORMS = ("a*x/(b + x)", "a*x^c/(b + x^c)")
CHANGES = {
    "steady": lambda row: (1, 1),
    "jump": lambda row: (1 + 0.15 * (row >= 30), 1),
    "drift": lambda row: (1 + 0.004 * row, 1),
    "parameter": lambda row: (1, 1 + 0.3 * (row >= 30)),
}


def changing_lab(change, seed):
    def law(x, row):
        gain, half = CHANGES[change](row)
        return gain * 10 * x[:, 0] / (2 * half + x[:, 0])

    space = Space((Variable("x", 0.1, 10),))
    return Lab(law, FORMS, space, Policy(seed=seed), sigma=0.0, relative=0.02).start(0.1, 1.5)


def flagged(lab, batches=8):
    for _ in range(batches):
        if (now := lab.plan()).state == State.SHIFT_SUSPECTED or now.ask is None:
            break
        lab.answer(now.ask)
    return now.state == State.SHIFT_SUSPECTED


@pytest.mark.parametrize("change", CHANGES)
def test_a_changing_law_is_flagged_and_a_steady_one_is_not(change):
    count = sum(flagged(changing_lab(change, seed)) for seed in range(20))
    assert count <= 1 if change == "steady" else count >= 18


def line_lab(law=None, seed=0, **options):
    return Lab(law or (lambda x, _: 5 + x[:, 0]), ("a + b*x",), policy=Policy(seed=seed), **options).start(
        0, 10
    )


def test_controls_repeat_old_settings_and_stop_once_they_bear_the_shift_out():
    lab = line_lab(lambda x, row: 5 + x[:, 0] + 2 * (row >= 20))
    last = lab.run()
    controls = [request for request in lab.history if request.purpose == Purpose.CONTROL]
    assert (last.state, last.ask, len(controls)) == (State.SHIFT_SUSPECTED, None, 2)
    assert np.abs(controls[0].points - lab.data.x[: controls[0].rows[0]].T).min(axis=1).max() <= 0.005
    assert "a jump after the first 20 measurements" in last.explanation[1]


def test_a_shift_shows_in_rows_that_nobody_asked_for():
    lab = line_lab(lambda x, row: 5 + x[:, 0] + 0.5 * (row >= 20))
    lab.measure(lab.data.x[:10])
    assert lab.plan().state == State.SHIFT_SUSPECTED


def test_days_that_differ_at_random_are_no_shift_once_they_are_groups():
    def states(seed):
        days = np.random.default_rng(seed).normal(0, 0.4, 8)
        lab = line_lab(lambda x, row: 5 + x[:, 0] + days[row // 20], seed)
        lab.measure(np.tile(lab.data.x, (7, 1)))
        alone = lab.plan().state
        lab.data = replace(lab.data, groups=np.arange(160) // 20)
        return alone, lab.plan().state

    alone, grouped = zip(*map(states, range(6)), strict=True)
    assert alone.count(State.SHIFT_SUSPECTED) >= 3
    assert set(grouped) == {State.CONFIRMING}


@pytest.mark.parametrize("period", [0.037, 0.7, 3.0])
def test_a_sawtooth_never_converges(period):
    for seed in range(3):
        lab = line_lab(lambda x, _: 5 + x[:, 0] + x[:, 0] % period / period, seed, sigma=0.02)
        lab.run(7)
        assert State.CONVERGED not in lab.states
        assert State.NO_ADEQUATE_MODEL in lab.states


def test_a_given_sigma_shows_a_misfit_at_once():
    lab = line_lab(lambda x, _: 5 + x[:, 0] + 0.05 * x[:, 0] ** 2)
    lab.data = replace(lab.data, sigma=np.full(20, 0.1))
    now = lab.plan()
    assert (now.state, now.ask.purpose) == (State.NO_ADEQUATE_MODEL, Purpose.EXPLORE)
    assert "times the given sigma" in now.explanation[0]


@pytest.mark.parametrize(
    "law", [lambda x, _: 5 + x[:, 0] / 3, lambda x, _: np.round(5 + x[:, 0])], ids=["exact", "coarse"]
)
def test_equal_repeats_are_no_lack_of_fit(law):
    lab = line_lab(law, sigma=0.0)
    lab.run(6)
    assert not {State.NO_ADEQUATE_MODEL, State.SHIFT_SUSPECTED} & set(lab.states)


@pytest.mark.parametrize("real", [False, True], ids=["typo", "narrow peak"])
def test_a_wild_row_is_repeated_before_convergence(real):
    lab = line_lab(lambda x, row: 5 + x[:, 0] + 5 * (np.abs(x[:, 0] - 6.5) < 0.03) * (real | (row < 41)))
    lab.start(0, 6).measure(np.array([[6.5]]))
    lab.run(6)
    assert 6.5 in lab.plans[0].ask.points
    assert (State.CONVERGED in lab.states) != real


def test_a_line_never_converges_over_a_bump_far_from_the_start():
    for seed, place in enumerate(np.linspace(3, 9.5, 8)):
        lab = Lab(
            lambda x, _, place=place: 5 + x[:, 0] + 1.5 * np.exp(-2 * (x[:, 0] - place) ** 2),
            ("a + b*x",),
            policy=Policy(seed=seed),
        ).start(0, 1)
        lab.run(6)
        assert State.CONVERGED not in lab.states
