from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from loop import Campaign
from loop.errors import CampaignError, SpecError, TableError


def rows(*readings, **columns):
    return pd.DataFrame({"x": 1.0, "y": [float(reading) for reading in readings], **columns})


def counts(result):
    return result.added, result.duplicates, result.retracted


def readings(campaign):
    return campaign.measurements()["y"].tolist()


def test_repeated_grown_and_disjoint_files(bench):
    campaign = bench.create()
    assert counts(campaign.ingest(rows(1, 1, 2))) == (3, 0, 0)
    assert counts(campaign.ingest(rows(2, 1, 1))) == (0, 3, 0)
    assert counts(campaign.ingest(rows(1, 1, 2, 2, 3))) == (2, 3, 0)
    assert counts(campaign.ingest(rows(1, 1, 2, 2, 3, 1))) == (1, 5, 0)
    assert counts(campaign.ingest(rows(1, 1, 2, 2, 3))) == (0, 5, 0)
    assert counts(campaign.ingest(rows(7, 8))) == (2, 0, 0)
    assert counts(campaign.ingest(rows(7, 8, 9, 1, 1, 2, 2, 3, 1))) == (1, 8, 0)
    assert readings(campaign) == [1, 1, 2, 2, 3, 1, 7, 8, 9]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ({"all_new": True}, [1, 2, 3, 1, 2, 4]),
        ({"skip_known": True}, [1, 2, 3, 4]),
        ({"replaces": 1}, [1, 2, 4]),
    ],
)
def test_a_partial_overlap_waits_for_the_users_word(bench, choice, expected):
    campaign = bench.create()
    campaign.ingest(rows(1, 2, 3))
    with pytest.raises(CampaignError, match=r"partly overlaps import 1.*lines 1, 2.*--replaces 1"):
        campaign.ingest(rows(1, 2, 4))
    assert readings(campaign) == [1, 2, 3]
    campaign.ingest(rows(1, 2, 4), **choice)
    assert readings(campaign) == expected
    assert counts(campaign.ingest(rows(1, 2, 4, 5))) == (1, 3, 0)


def test_a_correction_can_be_corrected_and_taken_back(bench):
    campaign = bench.create()
    campaign.ingest(rows(1, 2, 3))
    assert counts(campaign.ingest(rows(1, 2, 4), replaces=1)) == (1, 2, 1)
    assert counts(campaign.ingest(rows(1, 2, 4), replaces=1)) == (0, 3, 0)
    assert counts(campaign.ingest(rows(1, 5, 3), replaces=2)) == (2, 1, 2)
    assert readings(campaign) == [1, 5, 3]
    with pytest.raises(CampaignError, match="no import 9"):
        campaign.ingest(rows(1), replaces=9)


def test_rows_with_an_id_are_known_by_it(bench):
    campaign = bench.create(id="shot")
    campaign.ingest(rows(1, 2, shot=["a", "b"]))
    assert counts(campaign.ingest(rows(2, 1, shot=["b", "c"]))) == (1, 1, 0)
    with pytest.raises(CampaignError, match=r"other values for label a \(measurement 1\)"):
        campaign.ingest(rows(9, shot=["a"]))
    assert counts(campaign.ingest(rows(9, shot=["a"]), skip_known=True)) == (0, 1, 0)
    campaign.retract([1], "typo")
    assert counts(campaign.ingest(rows(9, shot=["a"]))) == (1, 0, 0)
    assert campaign.measurements()[["label", "y"]].to_numpy().tolist() == [["b", 2], ["c", 1], ["a", 9]]


def test_a_retracted_row_does_not_come_back(bench):
    campaign = bench.create()
    campaign.ingest(rows(1, 2, 3))
    campaign.retract([2], "spilled")
    assert counts(campaign.ingest(rows(1, 2, 3, 4))) == (1, 3, 0)
    assert campaign.measurements(retracted=True)["retracted"].tolist() == [None, "spilled", None, None]
    for wrong, message in (([1, 2], "Already retracted"), ([1, 10**30], "no measurement")):
        with pytest.raises(CampaignError, match=message):
            campaign.retract(wrong, "again")
    assert (readings(campaign), campaign.status().measurements) == ([1, 3, 4], 3)
    assert campaign.measurements(last=2)["id"].tolist() == [3, 4]


def test_a_dry_run_or_one_bad_file_stores_nothing(bench):
    campaign = bench.create()
    assert counts(campaign.ingest(rows(1, 2), rows(1, 2, 3), dry_run=True)) == (3, 2, 0)
    with pytest.raises(TableError):
        campaign.ingest(rows(1, 2), pd.DataFrame({"x": [1], "y": ["high"]}))
    with pytest.raises(CampaignError):
        campaign.ingest(rows(1, 2), rows(2, 3))
    assert (readings(campaign), campaign.status().stale) == ([], False)


def test_empty_targets_are_counted_and_other_columns_kept(bench):
    campaign = bench.create()
    assert campaign.ingest(rows(np.nan)).skipped == 1
    result = campaign.ingest(rows(1, np.nan, 3, 4, who=["A", "A", "B", "C"]), where="who != 'B'")
    assert (result.added, result.skipped, result.files[0].filtered) == (2, 1, 1)
    assert campaign.measurements()["extras"].tolist() == [{"who": "A"}, {"who": "C"}]


def test_racing_ingests_lose_and_double_nothing(bench):
    bench.create()
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda n: Campaign.open(bench.db).ingest(rows(n % 3)), range(6)))
    assert sum(result.added for result in results) == 3
    assert sorted(readings(Campaign.open(bench.db))) == [0, 1, 2]


def test_a_new_variable_is_filled_from_kept_columns_or_its_default(bench):
    campaign = bench.create()
    campaign.ingest(rows(1, 2, T=["300", "310"]), rows(3))
    with pytest.raises(SpecError, match=r"import 2.*default"):
        bench.create(variables={"T": {}, "x": {}})
    assert campaign.spec.names == ("x",)
    bench.create(variables={"T": {"default": 295}, "x": {}})
    assert campaign.measurements()[["T", "x"]].to_numpy().tolist() == [[300, 1], [310, 1], [295, 1]]
    assert counts(campaign.ingest(rows(1, 2, T=[300, 310]))) == (0, 2, 0)


def test_empty_and_wrong_cells_do_not_block_a_new_variable_for_good(bench):
    campaign, table = (
        bench.create(),
        rows(1, 2, 3, 4, 5, T=["300", "", "warm", "320", "330"], who=[*"AB", "", *"CD"]),
    )
    campaign.ingest(table)
    edit = {"variables": {"x": {}, "T": {"default": 295}}}
    with pytest.raises(SpecError, match=r"Measurement 3.*warm.*can be retracted"):
        bench.create(**edit)
    campaign.retract([3, 4], "no thermometer")
    bench.create(**edit)
    stored = campaign.measurements(retracted=True)
    np.testing.assert_array_equal(stored["T"], [300, 295, np.nan, 320, 330])
    assert (stored["extras"].str["who"].tolist(), stored["extras"][2]["T"]) == (table["who"].tolist(), "warm")
    assert counts(campaign.ingest(table.assign(T=[300, 295, 310, 320, 330]))) == (1, 4, 0)
    bench.create(**edit, id="who")
    assert campaign.measurements()["T"].tolist() == [300, 295, 330, 310]


def test_columns_can_change_roles_and_back_without_loss(bench):
    campaign = bench.create(target={"name": "y", "group": "day"})
    campaign.ingest(rows(1, 2, day=["mon", "tue"], error=[0.1, 1 / 3]))
    bench.create(target={"name": "y", "sigma": "error"})
    assert campaign.measurements()["sigma"].tolist() == [0.1, 1 / 3]
    bench.create(target={"name": "y", "group": "day"})
    table = campaign.measurements()
    assert (table["group"].tolist(), float(table["extras"][1]["error"])) == (["mon", "tue"], 1 / 3)


def test_a_unit_is_fixed_once_there_are_rows(bench):
    bench.create(variables={"x": {}, "T": {"unit": "degC"}})
    assert not bench.create(variables={"x": {}, "T": {"unit": "degC"}}).setup.edited
    bench.create(variables={"x": {}, "T": {"unit": "K"}}).ingest(rows(1, T=[300]))
    bench.create(variables={"x": {}})
    with pytest.raises(SpecError, match="unit cannot change"):
        bench.create(variables={"x": {}, "T": {"unit": "degC"}})
