from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from loop import Campaign
from loop.campaign.simulation import drive
from loop.errors import CampaignError, FitError


def statuses(campaign):
    return [request.status for request in campaign.requests()]


def truth_held(verdict):
    return next(outcome["passed"] for outcome in verdict["outcomes"] if outcome["name"] == "'saturating'")


def test_a_campaign_converges_and_any_change_revokes_that(bench):
    campaign = bench.started(proposal={"batch": 10, "budget": 150})
    turns = list(drive(campaign, bench.measure))
    assert (turns[0].proposal.state, turns[0].answered.matched) == ("discriminating", 10)
    assert campaign.status().leader.hypothesis == "saturating"
    for change in (
        lambda: campaign.retract([1], "spilled"),
        lambda: campaign.ingest(bench.measure(pd.DataFrame({"x": [3.0]}))),
        lambda: bench.create(proposal={"batch": 10, "budget": 200}),
    ):
        list(drive(campaign, bench.measure))
        assert (campaign.status().state, campaign.status().done) == ("converged", True)
        change()
        now = campaign.status()
        assert (now.state, now.stale, now.done) == ("confirming", True, False)
    assert campaign.propose().state == "converged"
    confirming = campaign.measurements().query("request == request.max()")["id"]
    assert campaign.retract(confirming, "wrong buffer").requests[0].verdict is None
    assert campaign.propose().state != "converged"


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_wider_range_has_to_be_confirmed_anew(bench):
    campaign = bench.started()
    assert list(drive(campaign, bench.measure))[-1].proposal.state == "converged"
    verdicts = [request.verdict for request in campaign.requests()]
    bench.create(variables={"x": {"range": [0, 200]}})
    proposal = campaign.propose()
    assert (proposal.state, proposal.request.points["x"].max() > 20) == ("confirming", True)
    assert [request.verdict for request in campaign.requests()[:-1]] == verdicts
    assert campaign.requests(last=2) == campaign.requests()[-2:]


def test_a_start_from_no_data(bench):
    campaign = bench.create()
    with pytest.raises(FitError):
        campaign.iterate()
    proposal = campaign.propose()
    assert (proposal.state, proposal.request.purpose, proposal.iteration) == ("needs_data", "start", None)
    answered = campaign.ingest(bench.sheet(proposal.request)).requests[0]
    assert (answered.status, answered.verdict) == ("fulfilled", None)


def test_a_sheet_returned_twice_with_more_cells_filled(bench, tmp_path):
    campaign, path = bench.started(), tmp_path / "runs.csv"
    request = campaign.propose().request
    assert campaign.propose().request == request
    assert campaign.status().iterations == 1
    sheet = bench.sheet(request)
    sheet.loc[0, "x"] = 25.0
    first = campaign.ingest(sheet.assign(y=sheet["y"].where(sheet.index < 2)))
    assert (first.matched, first.skipped, first.requests[0].verdict["rows"]) == (2, 4, 2)
    again = campaign.propose()
    assert (again.request.id, again.is_new, again.request.runs[0].settings) == (
        1,
        False,
        request.runs[0].settings,
    )
    campaign.write_sheet(again.request, path)
    assert pd.read_csv(path)["run"].tolist() == ["R1-03", "R1-04", "R1-05", "R1-06"]
    second = campaign.ingest(sheet)
    assert (second.added, second.duplicates, second.requests[0].status) == (4, 2, "fulfilled")
    assert campaign.propose().request.id == 2


@pytest.mark.parametrize("edit", [{}, {"x": 7.5}, {"remark": "cloudy"}])
def test_edits_to_runs_that_remain_are_not_overwritten(bench, tmp_path, edit):
    campaign, path = bench.started(), tmp_path / "runs.csv"
    sheet = bench.sheet(campaign.propose().request).assign(remark="")
    sheet.loc[2:, "y"] = np.nan
    for column, cell in edit.items():
        sheet.loc[4, column] = cell
    sheet.to_csv(path, index=False, sep=";", decimal=",", float_format="%.5f")
    campaign.ingest(path)
    with pytest.raises(CampaignError, match="edits to run R1-05,") if edit else nullcontext():
        campaign.write_sheet(campaign.propose().request, path)
    assert path.read_text().count("R1-") == (6 if edit else 4)


def test_results_that_were_never_ingested_are_not_overwritten(bench, tmp_path):
    campaign, path = bench.started(), tmp_path / "runs.csv"
    bench.sheet(campaign.propose().request).to_csv(path, index=False)
    campaign.cancel(1)
    with pytest.raises(CampaignError, match="not overwritten"):
        campaign.write_sheet(campaign.propose().request, path)
    late = campaign.ingest(path).requests
    assert [(request.id, request.status, request.verdict["rows"]) for request in late] == [
        (1, "cancelled", 6)
    ]
    campaign.write_sheet(campaign.request(2), path)
    campaign.write_sheet(campaign.request(2), path)
    assert pd.read_csv(path)["run"][0] == "R2-01"


def test_unlabelled_rows_find_their_own_request_and_run(bench):
    campaign = bench.started()
    first, second = campaign.propose().request, campaign.propose(another=True).request
    assert (second.id, campaign.propose().request.id) == (2, 1)
    far = pd.DataFrame({"x": [100.0]})
    result = campaign.ingest(
        bench.measure(pd.concat([second.points, far, first.points[1:]], ignore_index=True))
    )
    assert (result.matched, result.unmatched) == (11, 1)
    assert sum(request.matched for request in campaign.requests()) == 11
    assert sum(len(request.remaining) for request in campaign.requests()) == 1


def test_a_sheet_that_gains_or_loses_its_labels_is_not_stored_twice(bench):
    campaign = bench.create(id="vial")
    campaign.ingest(bench.first_rows().assign(vial=""))
    sheet = bench.sheet(campaign.propose().request).assign(vial=list("abcdef"))
    assert campaign.ingest(sheet[:2].assign(run="", vial="")).added == 2
    assert campaign.ingest(sheet[:4].assign(vial="")).added == 2
    assert campaign.ingest(sheet).added == 2
    assert campaign.ingest(sheet.assign(vial="")).added == 0
    assert campaign.ingest(sheet.assign(run="", vial="")).added == 0


def test_labels_from_another_campaign_bind_nothing(bench):
    campaign = bench.started()
    result = campaign.ingest(bench.measure(pd.DataFrame({"x": [0.55], "run": ["R1-01"]})))
    assert (result.unmatched, "never asked for run R1-01" in result.files[0].notes[0]) == (1, True)
    assert campaign.ingest(bench.sheet(campaign.propose().request)).matched == 6


def test_a_typo_fails_the_verdict_until_it_is_retracted(bench):
    campaign = bench.started()
    good = bench.sheet(campaign.propose().request)
    verdict = campaign.ingest(good.assign(y=good["y"] + 50 * (good.index == 2))).requests[0].verdict
    assert (truth_held(verdict), verdict["suspect_measurements"]) == (False, [13])
    reopened = campaign.retract([13], "typo").requests[0]
    assert (reopened.status, truth_held(reopened.verdict)) == ("open", True)
    assert [run.label for run in reopened.remaining] == ["R1-03"]
    assert campaign.ingest(good).added == 1
    assert statuses(campaign) == ["fulfilled"]


def test_a_corrected_row_answers_the_same_request(bench):
    campaign = bench.started()
    good = bench.measure(campaign.propose().request.points)
    campaign.ingest(good.assign(y=good["y"] + 50 * (good.index == 2)))
    campaign.propose()
    (corrected,) = campaign.ingest(good, replaces=2).requests
    assert (corrected.id, corrected.matched, truth_held(corrected.verdict)) == (1, 6, True)


def test_closed_and_infeasible_requests(bench):
    campaign = bench.started()
    low, high = campaign.propose().request.region["x"]
    campaign.infeasible(1, "it boils")
    request = campaign.propose().request
    assert not request.points["x"].between(max(low, 5.01), high).any()
    campaign.ingest(bench.sheet(request)[:3])
    campaign.close(2)
    campaign.retract([11], "spilled")
    with pytest.raises(CampaignError, match="is fulfilled, not open"):
        campaign.cancel(2)
    campaign.cancel(1)
    assert statuses(campaign) == ["cancelled", "fulfilled"]


def test_an_edit_supersedes_only_what_it_forbids(bench):
    campaign = bench.started()
    campaign.propose()
    assert bench.create(variables={"x": {"range": [0, 30]}}).setup.superseded == ()
    assert campaign.propose().request.id == 1
    assert bench.create(variables={"x": {"range": [0, 1]}}).setup.superseded == (1,)
    late = bench.sheet(campaign.propose().request)
    assert late["x"].max() <= 1
    assert bench.create(
        variables={"T": {"range": [0, 1], "default": 0}, "x": {"range": [0, 9]}}
    ).setup.superseded == (2,)
    assert truth_held(campaign.ingest(late).requests[0].verdict)
    assert list(campaign.propose().request.points) == ["T", "x"]


def test_a_request_is_superseded_once_other_rows_have_answered_it(bench):
    campaign = bench.started()
    campaign.propose()
    campaign.ingest(bench.measure(pd.DataFrame({"x": [18.0, 19.0, 20.0] * 2})))
    assert campaign.propose().superseded == (1,)
    assert statuses(campaign) == ["superseded", "open"]


def test_a_pool_is_copied_whole_and_never_offered_twice(bench, tmp_path):
    campaign, path = bench.create(), tmp_path / "picked.csv"
    pool = bench.measure(pd.DataFrame({"x": np.linspace(0.1, 20, 20).repeat(2)}))
    pool = pd.concat([bench.first_rows(), pool], ignore_index=True).assign(
        note=lambda t: "n" + t.index.astype(str)
    )
    campaign.ingest(pool[:10])
    requests = [campaign.propose(pool=pool, another=True).request for _ in range(3)]
    for request in requests:
        campaign.write_sheet(request, path)
        assert campaign.ingest(path).matched == 6
    stored = campaign.measurements()
    assert pool.set_index("note")["y"][stored["extras"].str["note"]].tolist() == stored["y"].tolist()
    assert stored["y"].is_unique
    assert campaign.ingest(pool).added == 50 - 28


def test_an_empty_pool_does_not_end_the_campaign(bench):
    campaign, rows = bench.create(), bench.first_rows()
    campaign.ingest(rows)
    assert campaign.propose(pool=rows).done
    assert campaign.propose().request is not None


def test_racing_proposers_get_one_request(bench):
    campaign = bench.started()
    with ThreadPoolExecutor(4) as pool:
        proposals = list(pool.map(lambda _: Campaign.open(bench.db).propose(), range(4)))
    assert [proposal.request.id for proposal in proposals] == [1] * 4
    assert (statuses(campaign), campaign.status().iterations) == (["open"], 1)


def test_rows_that_arrive_during_a_search_leave_it_stale(bench):
    campaign, late = bench.started(), bench.measure(pd.DataFrame({"x": [7.0]}))
    assert campaign.iterate(progress=lambda *_: campaign.ingest(late)).measurements == 10
    assert campaign.status().stale
    assert campaign.propose().iteration.measurements == 11
