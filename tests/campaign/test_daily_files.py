"""Files that come back day after day: none of their rows may be lost, doubled or needlessly refused."""

import numpy as np
import pandas as pd
import pytest

from loop.errors import CampaignError
from store import duplicates

on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


def rows(*readings, **columns):
    return pd.DataFrame({"x": 1.0, "y": [float(reading) for reading in readings], **columns})


@on_sqlite
def test_a_coarse_instruments_daily_file_and_its_log(bench, tmp_path):
    campaign, path, rng = bench.create(), tmp_path / "results.csv", np.random.default_rng(0)
    days = [
        pd.DataFrame({"Date": f"2027-01-{day:02}", "x": [1, 2, 2], "y": rng.integers(4, 6, 3)})
        for day in range(1, 9)
    ]
    for day in days:
        day.to_csv(path, index=False)
        assert (campaign.ingest(path).added, campaign.ingest(path).added) == (3, 0)
    log = pd.concat([*days, days[0].assign(Date="2027-01-09")])
    assert campaign.ingest(log).added == 3
    stored = campaign.measurements()
    assert stored["y"].tolist() == log["y"].tolist()
    assert stored["extras"].str["Date"].tolist() == log["Date"].tolist()


@on_sqlite
@pytest.mark.parametrize(
    ("header", "first", "second", "added"),
    [
        ("day", "mon", "tue", 2),
        ("Uhr", "10:15", "15:10", 2),
        ("timestamp", "1798900000.25", "1798900060.5", 2),
        ("date", "2027-01-02", "2027-02-01", 2),
        ("date", "2027-01-05", "05/01/2027", 0),
        ("date", "05/01/2027", "1/5/27", 0),
        ("date", "", "2027-01-05", 0),
        ("date", "2027-01-05", "", 0),
        ("time", "12.3456", "12.35", 0),
        ("exported on", "2027-01-05", "2027-01-06", 0),
        ("note", "fine", "checked", 0),
    ],
)
def test_only_another_time_makes_an_equal_reading_new(bench, header, first, second, added):
    campaign = bench.create()
    campaign.ingest(rows(1, 2, **{header: first}))
    assert campaign.ingest(rows(1, 2, **{header: second})).added == added


@on_sqlite
def test_a_file_whose_date_was_corrected_is_not_doubled(bench):
    campaign = bench.create()
    fine, coarse = bench.first_rows(), rows(*range(20, 30))
    campaign.ingest(fine.assign(date="2026-01-05"), coarse.assign(date="2026-01-06"))
    assert campaign.ingest(fine.assign(date="2027-01-05")).duplicates == 10
    for table in (coarse, fine[:1]):
        with pytest.raises(CampaignError, match="but for their 'date'"):
            campaign.ingest(table.assign(date="2027-01-06"))
    assert campaign.ingest(coarse.assign(date="2027-01-06"), all_new=True).added == 10


@pytest.mark.parametrize("looked_up", [0, 100])
def test_a_growing_log_whose_last_row_is_corrected(bench, monkeypatch, looked_up):
    monkeypatch.setattr(duplicates, "LOOKED_UP_ROWS", looked_up)
    campaign = bench.create()
    campaign.ingest(rows(1, 2), rows(1, 2, 30))
    with pytest.raises(CampaignError, match="--replaces 2"):
        campaign.ingest(rows(1, 2, 3, 4))
    campaign.ingest(rows(1, 2, 3, 4), replaces=2)
    campaign.ingest(rows(1, 2, 3, 4, 50))
    campaign.retract([6], "typo")
    assert campaign.ingest(rows(1, 2, 3, 4, 5, 6)).added == 2
    assert campaign.measurements()["y"].tolist() == [1, 2, 3, 4, 5, 6]


@on_sqlite
def test_a_log_whose_ids_are_filled_in_later(bench):
    campaign = bench.create(id="vial")
    campaign.ingest(rows(1, 2, vial=""), rows(7, vial=""))
    assert campaign.ingest(rows(1, 2, 3, vial=["a", "", "c"])).added == 1
    assert campaign.ingest(rows(1, 2, 3, 4, vial=list("abcd"))).added == 1
    assert campaign.ingest(rows(1, 7, vial=["e", "f"])).added == 2


@on_sqlite
@pytest.mark.parametrize("count", [3000, 6000])
def test_a_long_file_saved_again_by_a_spreadsheet_is_a_repeat(bench, tmp_path, count):
    campaign, table = (
        bench.create(),
        pd.DataFrame(np.random.default_rng(0).random((count, 2)), columns=[*"xy"]),
    )
    campaign.ingest(table)
    table.to_csv(tmp_path / "again.csv", index=False, float_format="%.15g")
    assert campaign.ingest(tmp_path / "again.csv").duplicates == count


def test_equal_readings_of_different_runs_are_all_kept(bench):
    campaign = bench.started()
    sheet = bench.sheet(campaign.propose().request).assign(x=20.0, y=6.2)
    for filled in (1, 4, 6):
        campaign.ingest(sheet.assign(y=sheet["y"].where(sheet.index < filled)))
        assert campaign.request(1).matched == filled
    with pytest.raises(CampaignError, match=r"other values for label R1-01.*--replaces 4"):
        campaign.ingest(sheet.assign(y=[6.3, *sheet["y"][1:]]))
    result = campaign.ingest(sheet.assign(y=[6.3, *sheet["y"][1:]]), replaces=4)
    assert (result.added, result.retracted, result.requests[0].status) == (1, 1, "fulfilled")
