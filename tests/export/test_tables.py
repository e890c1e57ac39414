import csv
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from loop import Campaign
from loop.export.formats import TABLES
from tests.export.conftest import spec
from tests.export.readers import by_sympy


def read(campaign, table, **choices):
    return pd.read_csv(io.StringIO(campaign.export(table, **choices)))


def check_round_trip(campaign, folder, columns):
    campaign.export(output=folder / "out.csv")
    again = Campaign.create(campaign.spec, folder / "again.db")
    again.ingest(folder / "out.csv")
    assert_frame_equal(again.measurements()[columns], campaign.measurements()[columns], check_exact=True)
    assert campaign.ingest(folder / "out.csv", dry_run=True).added == 0
    return again


def test_measurements_ingest_again_unchanged_and_a_retracted_one_stays_out(single, tmp_path):
    again = check_round_trip(single, tmp_path, ["S", "E"])
    assert again.measurements()["extras"][0].items() >= {"note": "=A1", "line": "north"}.items()
    table, stored = read(single, "measurements"), single.measurements(retracted=True)
    assert table["id"].tolist() == stored["id"].tolist()
    assert table.loc[3, ["retracted", "retracted E"]].tolist() == ["'=spilled <b>", stored["E"][3]]


def test_systems_and_their_properties_ingest_again_unchanged(similar, tmp_path):
    check_round_trip(similar, tmp_path, ["enzyme", "dose", "S", "E"])


def test_converted_units_ids_and_groups_ingest_again_unchanged(db, tmp_path):
    described = spec(
        id="id",
        hypotheses=[],
        search={},
        target={"name": "E", "unit": "V", "sigma": "error (mV)", "group": "request"},
        variables={"S": {"unit": "K", "column": "T (°C)"}, "time": {"column": "t", "unit": "s"}},
    )
    values = np.random.default_rng(0).uniform(1, 2, (3, 4))
    rows = pd.DataFrame(values, columns=["T (°C)", "t", "E", "error (mV)"])
    campaign = Campaign.create(described, db)
    rows = rows.assign(id=["007", "=1+1", "-a"], request=["@home", "b", "b"], S="kept")
    campaign.ingest(rows)
    campaign.ingest(rows.replace({values[1, 2]: 3.0}), replaces=1)  # Its id is now in the table twice.
    check_round_trip(campaign, tmp_path, ["S", "time", "E", "sigma", "group", "label"])


def test_models_and_parameters_are_at_full_precision(single):
    models, parameters = read(single, "models").set_index("id"), read(single, "parameters")
    assert list(models.index) == [model.id for number in (1, 2) for model in single.models(number)]
    for model in single.models():
        assert models.loc[model.id, ["weight", "rss"]].tolist() == [model.weight, model.rss]
        predicted = single.predict(pd.DataFrame({"S": [3.0]}), model=model.id)["value"]
        assert_allclose(by_sympy(models["equation"][model.id].replace("S", "s"), {"s": [3.0]}), predicted)
        own = parameters[parameters["model"] == model.id]
        assert own[["value", "stderr"]].to_numpy().tolist() == [[p.value, p.stderr] for p in model.parameters]
    assert set(read(single, "parameters", model=2)["model"]) == {2}


def test_the_trail_is_that_of_the_requests(single):
    answered, waiting = single.requests()
    requests, runs, verdicts = (read(single, table) for table in ("requests", "runs", "verdicts"))
    assert requests["status"].tolist() == ["fulfilled", "open"]
    assert tuple(requests.loc[1, ["S from", "S to"]]) == waiting.region["S"]
    assert runs[~runs["done"]]["S"].tolist() == waiting.points["S"].tolist()
    assert runs[runs["done"]]["value"].tolist() == answered.predictions[0]["value"]
    assert verdicts["p_value"].tolist() == [outcome["p_value"] for outcome in answered.verdict["outcomes"]]
    iterations = read(single, "iterations")
    assert iterations["measurements"].tolist() == [10, 16]
    assert iterations.loc[1, ["leader", "state"]].tolist() == [single.models()[0].id, single.status().state]


def test_each_system_has_a_row(similar):
    table = read(similar, "systems")
    assert table["V"].tolist() == [system.parameters[0].value for system in similar.systems().systems]
    assert table["dose"].tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("table", TABLES)
def test_no_cell_is_a_formula(single, similar, table):
    for campaign in (similar,) if table == "systems" else (single, similar):
        for row in csv.reader(io.StringIO(campaign.export(table))):
            assert not [cell for cell in row if cell.startswith(("=", "+", "@"))]
            assert all(np.isfinite(float(cell)) for cell in row if cell.startswith("-"))


@pytest.mark.parametrize("table", [table for table in TABLES if table != "systems"])
def test_an_empty_table_has_its_header(empty, table):
    assert read(empty, table).shape[0] == 0
    assert read(empty, table).shape[1] > 3
