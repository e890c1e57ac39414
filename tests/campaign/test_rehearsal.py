from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from loop import Campaign, EqloopError
from loop.campaign.lab import SIGMA, Law, SimulatedLab
from loop.fitting.noise import Noise
from loop.spec import load_spec

LAW = "10*x/(12 + x)"
QUICK = {"seeds": 1, "rounds": 2, "strategies": ["nearest"]}


@pytest.fixture
def measured(monkeypatch):
    """Every table that a simulated lab gives back."""
    tables, measure = [], SimulatedLab.measure

    def spy(*arguments):
        tables.append(measure(*arguments))
        return tables[-1]

    monkeypatch.setattr(SimulatedLab, "measure", spy)
    return tables


def test_a_rehearsal_finds_the_law_and_leaves_no_trace(bench, tmp_path, measured):
    campaign = bench.started(tracking={"enabled": True})
    before = campaign.status(), campaign.spec, set(tmp_path.iterdir())
    simulation = campaign.simulate(f"y = {LAW}", noise=0.02, seeds=1, rounds=6, plot=tmp_path / "plot.png")
    assert imread(tmp_path / "plot.png").std() > 0
    Path(simulation.plot).unlink()
    assert (campaign.status(), campaign.spec, set(tmp_path.iterdir())) == before
    nearest, strongest, random = simulation.rehearsals
    assert (nearest.state, strongest.state, random.state) == ("converged", "converged", None)
    assert all(r.same_form and r.matched_after <= 12 for r in simulation.rehearsals)
    assert [past.measurements for past in random.rounds] == [0, 6, 12, 18, 24, 30, 36]
    first = np.linspace(0.5, 5.0, 10)
    assert measured[0]["x"].tolist() == first.tolist()
    drawn = pd.concat(measured[-6:])["x"].to_numpy()
    assert random.travel == pytest.approx(np.abs(drawn[:, None] - first).min(axis=1).sum() / 20)


def test_a_law_that_no_hypothesis_has_is_not_matched(bench):
    simulation = bench.started().simulate("3 + sin(x)", noise=0.02, **QUICK)
    assert (simulation.strategies[0].matched, simulation.strategies[0].matched_after) == (0, None)
    assert simulation.rehearsals[0].rounds[-1].error > 10


def test_a_form_that_only_comes_close_is_told_from_the_law(bench):
    (rehearsal,) = bench.started().simulate(f"{LAW} + 0.02*sin(x)", noise=0.2, **QUICK).rehearsals
    assert (rehearsal.matched_after is not None, rehearsal.same_form) == (True, False)


def test_the_noise_comes_from_the_leader_or_the_spec(bench):
    campaign = bench.started()
    with pytest.raises(EqloopError, match="--noise"):
        campaign.simulate(LAW, **QUICK)
    learnt = campaign.iterate().leader.noise
    assert campaign.simulate(LAW, **QUICK).noise == learnt
    assert bench.create(target={"name": "y", "sigma": 0.3}).simulate(LAW, **QUICK).noise == "±0.3"


def test_every_strategy_keeps_to_the_bench_from_no_data(tmp_path, measured):
    spec = {
        "name": "mixture",
        "id": "sample",
        "target": {"name": "y", "column": "Yield", "unit": "g", "sigma": "error", "group": "day"},
        "variables": {
            "a": {"range": [0, 1], "step": 0.25, "column": "Acid", "unit": "mol"},
            "b": {"values": [0.1, 0.5, 0.9]},
            "T": {"range": [20, 30], "controllable": False},
        },
        "hypotheses": [{"name": "linear", "equation": "p*a + q*b + r*T"}],
        "search": {"enabled": False},
        "proposal": {"batch": 8, "constraints": ["a + b <= 1"], "budget": 20},
    }
    campaign = Campaign.create(spec, tmp_path / "lab.db")
    simulation = campaign.simulate("2*a + 3*b + 0.1*T", noise="2%", seeds=1, plot=tmp_path / "plot.png")
    assert [(r.measurements, r.same_form) for r in simulation.rehearsals] == [(20, True)] * 3
    rows = pd.concat(measured)
    assert (rows["a"] + rows["b"]).max() <= 1
    assert set(rows["a"]) <= {0, 0.25, 0.5, 0.75}
    assert set(rows["b"]) == {0.1, 0.5, 0.9}
    assert np.ptp(rows["T"]) > 8
    assert rows[SIGMA].tolist() == pytest.approx(
        (0.04 * rows["a"] + 0.06 * rows["b"] + 0.002 * rows["T"]).tolist()
    )


def test_the_lab_scatters_as_its_noise_says():
    spec = load_spec({"name": "flat", "target": {"name": "y"}, "variables": {"x": {"range": [0, 1]}}})
    law = Law.read("5 + 0*x", spec, Noise("relative", 0.0, 0.1, between=0.64))
    lab = SimulatedLab(law, spec, spec.space(np.empty((0, 1))), seed=0)
    points = pd.DataFrame({"x": np.zeros(20_000)})
    y = lab.measure(points, [str(row // 20) for row in range(20_000)])["y"].to_numpy()
    assert (y.mean(), y.std()) == pytest.approx((5, 0.5), rel=0.05)
    assert y.reshape(-1, 20).var(axis=1, ddof=1).mean() == pytest.approx(0.36 * 0.25, rel=0.05)
