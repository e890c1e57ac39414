import runpy
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def test_rival_hypotheses_converge_on_the_true_mechanism(capsys):
    runpy.run_path(str(EXAMPLES / "rival_hypotheses.py"))
    assert capsys.readouterr().out.splitlines()[-1].startswith("converged: competitive")


def test_similar_systems_share_newtons_law_and_the_forecast_holds():
    names = runpy.run_path(str(EXAMPLES / "similar_systems.py"))
    assert names["model"].model_.form == "a*exp(b*minutes) + c"
    assert names["band"].low[0] < 33.27 < names["band"].high[0]
