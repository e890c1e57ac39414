"""Exports as six instruments wrote them, against counts and means that were taken independently."""

import json

import numpy as np
import pytest

from loop.errors import TableError
from loop.spec import load_spec
from loop.tables.rows import read_rows

# For each file, a column that has a number in every row.
SETTINGS = {
    "avantes_spectrometer.ttt": "Wave",
    "malvern_rheometer.csv": "Time (sequence)(s)",
    "trios_rheometer.xls": "Step time",
    "cu_xafs_hash_comments.xdi": "energy",
    "chi_impedance.txt": "Freq/Hz",
}


@pytest.fixture
def folder(shared):
    return shared / "data" / "labfiles"


def expected_tables(folder, name):
    return json.loads((folder / "expected.json").read_text(encoding="utf-8"))[name]["tables"]


def spec_for(setting, target, **units):
    return load_spec(
        {
            "name": "lab",
            "target": {"name": "y", "column": target, "unit": units.get("y")},
            "variables": {"x": {"column": setting, "unit": units.get("x")}},
        }
    )


def check(rows, column):
    assert len(rows) == column["numeric_count"], column["name"]
    assert rows.values["y"].mean() == pytest.approx(column["mean"], rel=1e-8), column["name"]


@pytest.mark.parametrize("name", SETTINGS)
def test_every_column_has_its_count_and_mean(folder, name):
    for table in expected_tables(folder, name):
        sheet = table["where"].split('"')[1] if name.endswith(".xls") else None
        for column in table["columns"]:
            if column["numeric_count"] and column["name"] != SETTINGS[name]:
                check(read_rows(folder / name, spec_for(SETTINGS[name], column["name"]), sheet=sheet), column)


def test_stacked_tables_in_utf16(folder):
    path = folder / "antonpaar_rheometer_utf16.csv"
    spec = spec_for("Temps", "Contrainte de Cisaillement", x="s", y="Pa")
    with pytest.raises(TableError, match=r"holds 10 tables.*--table N"):
        read_rows(path, spec)
    tables = expected_tables(folder, path.name)
    for position, first in enumerate(tables[0]["columns"]):
        columns = [table["columns"][position] for table in tables]
        if not any(column["numeric_count"] for column in columns):
            continue
        # The rows of waveforms fill only the last two columns.
        setting = tables[0]["columns"][{1: 2, 13: 14, 14: 13}.get(position, 1)]["name"]
        # A point that failed is numbered "1  (invalide)", and has no time.
        where = "x > 0" if position == 0 else None
        rows = read_rows(
            path, spec_for(setting, first["name"], y=first["unit"][1:-1] or None), table="all", where=where
        )
        starts = [int(table["where"].split()[2].rstrip(",")) for table in tables]
        found = rows.values["y"].groupby(np.searchsorted(starts, rows.lines) - 1).agg(["count", "mean"])
        expected = {i: [c["numeric_count"], c["mean"]] for i, c in enumerate(columns) if c["numeric_count"]}
        assert list(found.index) == list(expected), first["name"]
        np.testing.assert_allclose(found, list(expected.values()), rtol=1e-8, err_msg=first["name"])
    check(read_rows(path, spec, table=3), tables[2]["columns"][3])


@pytest.mark.parametrize(
    ("name", "setting", "target", "unit", "mean"),
    [
        ("malvern_rheometer.csv", "Time (action)", "Temperature", "K", 20.99925797 + 273.15),
        ("malvern_rheometer.csv", "Time (action)", "Shear rate", "1/min", 107.5625487 * 60),
        ("chi_impedance.txt", "Freq", 'Z"', "kohm", -1.656247179),
        ("cu_xafs_hash_comments.xdi", "i0", "energy", "keV", 9.308755203),
        ("avantes_spectrometer.ttt", "Dark", "Wave", "µm", 0.5042267791),
    ],
)
def test_stated_units_are_converted(folder, name, setting, target, unit, mean):
    rows = read_rows(folder / name, spec_for(setting, target, y=unit))
    assert rows.values["y"].mean() == pytest.approx(mean, rel=1e-8)
