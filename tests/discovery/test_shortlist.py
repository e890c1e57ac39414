import numpy as np
import pytest

from loop.discovery.discover import discover
from loop.discovery.settings import Settings
from loop.fitting.fit import Fitter
from loop.fitting.measurements import Measurements, Systems
from loop.systems.fitter import SystemsFitter


@pytest.mark.parametrize("n_systems", [1, 120])
def test_the_law_leads_where_few_finalists_can_see_all_rows(monkeypatch, n_systems):
    for fitter in (Fitter, SystemsFitter):
        monkeypatch.setattr(fitter, "affordable", 4)
    monkeypatch.setattr("loop.fitting.fit.TRIAL_ROWS", 500)
    rng = np.random.default_rng(0)
    t, system = rng.uniform(0.1, 5, 2400), np.arange(2400) % n_systems
    heights = rng.uniform(1, 3, n_systems)
    y = rng.normal(heights[system] * t * np.exp(-0.7 * t), 0.01)
    data = Measurements(("t",), t[:, None], y)
    if n_systems > 1:
        data = data.of_systems("s", Systems(tuple(map(str, range(n_systems)))), system)
    found = discover(data, Settings(seconds=120, workers=1))
    assert found.leader.form == "a*t*exp(b*t)"
    assert len(found.models) <= 4
    assert {model.n_rows for model in found.models} == {2400}
    assert found.leader.values[1] == pytest.approx(-0.7, abs=0.002)
    assert np.array_equal(data.system, system)
