import math
import runpy
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def test_rival_hypotheses_converge_on_the_true_mechanism(capsys):
    runpy.run_path(str(EXAMPLES / "rival_hypotheses.py"))
    assert capsys.readouterr().out.splitlines()[-1].startswith("converged: competitive")


def test_similar_systems_share_newtons_law_and_forecasts_cover():
    names = runpy.run_path(str(EXAMPLES / "similar_systems.py"))
    assert names["model"].model_.form == "a*exp(b*minutes) + c"
    first, later = names["first"], names["first"][:1].assign(minutes=30.0)
    truth = 21 + 55 * math.exp(-0.05 * 30)
    bands = [
        names["model"].forecast(later, (first, names["readings"](first.minutes, 55, 0.05)))
        for _ in range(100)
    ]
    assert 90 <= sum(band.low[0] < truth < band.high[0] for band in bands) < 100
