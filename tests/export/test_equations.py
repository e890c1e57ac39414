"""A campaign's exported equations against its own `predict`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from loop import EqloopError
from tests.export.conftest import LABELS
from tests.export.readers import by_latex, by_numpy, by_spreadsheet, by_sympy

POINTS = pd.DataFrame({"S": np.linspace(0.5, 20, 6)})


def check_against(predicted, campaign, inputs, **choices):
    columns, value = {name: inputs[name].to_numpy() for name in inputs}, predicted["value"].to_numpy()
    assert_allclose(by_numpy(campaign.export("numpy", **choices), *columns.values()), value, 1e-12)
    assert_allclose(by_sympy(campaign.export("sympy", **choices), columns), value, 1e-12)
    sheet = campaign.exported("spreadsheet", **choices)
    assert_allclose(
        by_spreadsheet(sheet.content, {sheet.cells[n]: columns[n] for n in columns}), value, 1e-12
    )
    miss = np.abs(by_latex(campaign.export("latex", **choices).removeprefix("E = "), columns) - value)
    assert miss.max() > 0  # It is rounded, but by less than it is uncertain.
    assert (miss < (predicted["high"] - predicted["low"]) / 4).all()


def test_every_model_of_every_iteration_agrees_with_predict(single):
    check_against(single.predict(POINTS), single, POINTS)
    for model in (*single.models(1), *single.models(2)):
        check_against(single.predict(POINTS, model=model.id), single, POINTS, model=model.id)


def test_one_systems_equation_agrees_with_predict(similar):
    for label in LABELS[::2]:
        check_against(similar.predict(POINTS.assign(enzyme=label)), similar, POINTS, system=label)


def test_the_composed_equation_agrees_with_the_forecast_of_a_new_system(similar):
    points = POINTS.assign(dose=2.5)
    check_against(similar.predict(points.assign(enzyme="new")), similar, points, composed=True)


def test_without_a_system_what_varies_is_an_input(similar):
    points = POINTS.assign(enzyme=LABELS)
    value, source = similar.predict(points)["value"], similar.export("numpy")
    heights = [system.parameters[0].value for system in similar.systems().systems]
    assert_allclose(by_numpy(source, points["S"], points["enzyme"]), value, 1e-12)
    assert_allclose(by_sympy(similar.export("sympy"), {"S": points["S"], "V": heights}), value, 1e-12)
    assert_allclose(by_spreadsheet(similar.export("spreadsheet"), {"A2": points["S"], "B2": heights}), value)
    assert by_numpy(source, 1, 3.0) == by_numpy(source, 1, "3")
    with pytest.raises(ValueError, match="no system 'other'"):
        by_numpy(source, 1, "other")


def test_the_numpy_file_runs_without_eqloop(single, tmp_path):
    single.export(output=tmp_path / "law.py")
    script = "import sys, law; assert 'loop' not in sys.modules; print(law.predict(S=4))"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert float(printed) == pytest.approx(single.predict(pd.DataFrame({"S": [4]}))["value"][0], 1e-12)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"format": "latx"}, "Did you mean 'latex'"),
        ({"model": 99}, "no model 99"),
        ({"system": "a"}, "not of similar systems"),
        ({"format": "html", "model": 1}, "Leave it out for html"),
        ({"format": "latex", "table": "runs"}, "--table is for"),
        ({"format": "systems"}, "no similar systems"),
        ({"output": "law.out"}, "does not tell the format"),
        ({"format": "spreadsheet", "output": "law.xlsx"}, "writes no .xlsx"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused(single, choices, message):
    with pytest.raises(EqloopError, match=message):
        single.export(**choices)


def test_there_is_no_equation_before_the_first_iteration(empty):
    with pytest.raises(EqloopError, match="no models yet"):
        empty.export("latex")
