"""Stores as each released schema wrote them must open whole, and go on. Never edit one of those dumps.

To add the present schema's, run `python tests/store/test_formats.py`.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from loop import Campaign
from store.schema import VERSION

FOLDER = Path(__file__).with_name("formats")
COMMON = {
    "target": {"name": "y", "noise": "constant"},
    "variables": {"x": {"range": [0, 20], "unit": "mM"}},
    "hypotheses": [{"equation": "V*x/(K + x)"}, {"equation": "a*(1 - exp(-x/t))"}],
    "search": {"enabled": False},
    "proposal": {"batch": 4},
    "tracking": {"enabled": False},
}
SPECS = [COMMON | {"name": "one"}, COMMON | {"name": "several", "systems": {"column": "enzyme"}}]
HEIGHTS = {"a": 10.0, "b": 14.0, "c": 19.0}


def law(points):
    return points["enzyme"].map(HEIGHTS) * points["x"] / (12 + points["x"])


def measured(points, seed):
    points = points if "enzyme" in points else points.assign(enzyme="a")
    return points.assign(y=law(points) + np.random.default_rng(seed).normal(0, 0.01, len(points)))


def first_rows(name):
    enzymes = list(HEIGHTS) if name == "several" else ["a"] * 3
    return measured(pd.DataFrame({"x": np.tile(np.arange(1.0, 7), 3), "enzyme": np.repeat(enzymes, 6)}), 0)


def write_dump():
    with tempfile.TemporaryDirectory() as folder:
        for spec in SPECS:
            campaign = Campaign.create(spec, db := f"{folder}/lab.db")
            campaign.ingest(first_rows(spec["name"]))
            campaign.retract([3], "a bubble")
            campaign.ingest(measured(campaign.propose().request.points, 1))
            campaign.propose()
        with closing(sqlite3.connect(db)) as store, open(FOLDER / f"{VERSION}.sql", "x") as dump:
            dump.writelines(f"{statement}\n" for statement in store.iterdump())


def test_the_present_schema_has_its_dump():
    assert (FOLDER / f"{VERSION}.sql").exists()


@pytest.mark.parametrize("name", ["one", "several"])
@pytest.mark.parametrize("dump", sorted(FOLDER.glob("*.sql")), ids=lambda dump: dump.stem)
def test_a_released_store_opens_whole_and_goes_on(dump, name, db, tmp_path):
    with closing(sqlite3.connect(old := tmp_path / "old.db")) as store:
        store.executescript(dump.read_text())
    Campaign.open(old, name).copy_to(db)
    campaign = Campaign.open(db)

    status, (answered, waiting) = campaign.status(), campaign.requests()
    assert (status.measurements, status.iterations, status.leader.form) == (21, 2, "V*x/(K + x)")
    assert (answered.status, answered.verdict["rows"], waiting.status) == ("fulfilled", 4, "open")
    stored = campaign.measurements(retracted=True)
    assert stored["retracted"].dropna().to_dict() == {2: "a bubble"}
    np.testing.assert_array_equal(stored["y"][:18], first_rows(name)["y"])
    points = pd.DataFrame({"x": [2.0, 15.0], "enzyme": "a"})
    np.testing.assert_allclose(campaign.predict(points)["value"], law(points), rtol=0.01)

    assert campaign.ingest(first_rows(name)).duplicates == 18
    (judged,) = campaign.ingest(measured(waiting.points, 2)).requests
    assert judged.verdict["passed"]
    assert campaign.iterate().iteration == 3


if __name__ == "__main__":
    write_dump()
