import math
import runpy
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def test_rival_hypotheses_converge_on_the_true_mechanism(capsys):
    runpy.run_path(str(EXAMPLES / "rival_hypotheses.py"))
    assert capsys.readouterr().out.splitlines()[-1].startswith("converged: competitive")


def test_puromycin_follows_michaelis_and_menten():
    report = runpy.run_path(str(EXAMPLES / "similar_systems.py"))["report"]
    assert (report.leader.form, report.varying) == ("a*conc/(conc + b)", ("a",))
    treated, untreated = (system.parameters[0] for system in report.systems)
    assert treated.low < 212.7 < treated.high  # Bates and Watts's value
    assert untreated.high < treated.low


def test_a_few_rows_of_a_table_predict_the_rest():
    names = runpy.run_path(str(EXAMPLES / "mine_a_table.py"))
    assert names["status"].measurements <= 120
    assert names["miss"] < 0.015
    assert names["covered"] > 0.9


def test_vessels_share_newtons_law_and_forecasts_cover():
    names = runpy.run_path(str(EXAMPLES / "forecast_a_system.py"))
    assert names["model"].model_.form == "a*exp(b*minutes) + c"
    first, later = names["first"], names["first"][:1].assign(minutes=30.0)
    truth = 21 + 55 * math.exp(-0.05 * 30)
    bands = [
        names["model"].forecast(later, (first, names["readings"](first.minutes, 55, 0.05)))
        for _ in range(100)
    ]
    assert 90 <= sum(band.low[0] < truth < band.high[0] for band in bands) < 100
