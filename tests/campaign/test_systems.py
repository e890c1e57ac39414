"""Campaigns on enzymes that share K, and whose V is 2 + 3 * dose."""

import logging

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import curve_fit

from loop import Campaign
from loop.campaign.results import to_json
from loop.campaign.simulation import drive
from loop.errors import CampaignError, SpecError, TableError

DOSES = {"a": 1.0, "b": 2.0, "c": 3.0, "d": 4.0}
NOISE = 0.02


def law(x, dose):
    return (2 + 3 * dose) * x / (12 + x)


class Enzymes:
    def __init__(self, bench):
        self.bench = bench

    def create(self, **edits):
        return self.bench.create(**{"systems": {"column": "enzyme", "properties": ["dose"]}} | edits)

    def measure(self, points):
        noise = self.bench.rng.normal(0, NOISE, len(points))
        return points.assign(y=law(points["x"], points["dose"]) + noise)

    def rows(self, doses=DOSES, highest=20.0, count=8):
        settings = np.linspace(highest / count, highest, count)
        rows = [(name, dose, x) for name, dose in doses.items() for x in settings]
        return self.measure(pd.DataFrame(rows, columns=["enzyme", "dose", "x"]))

    def started(self, highest=20.0, **edits):
        campaign = self.create(**edits)
        campaign.ingest(self.rows(highest=highest))
        return campaign


@pytest.fixture
def enzymes(bench):
    return Enzymes(bench)


def test_each_systems_values_agree_with_a_joint_fit_by_scipy(enzymes):
    campaign, rows = enzymes.create(), enzymes.rows()
    campaign.ingest(rows)
    campaign.iterate()
    report, numbers = campaign.systems(), pd.factorize(rows["enzyme"])[0]
    values, covariance = curve_fit(
        lambda x, k, *v: np.array(v)[numbers] * x / (k + x), rows["x"], rows["y"], [10] * 5
    )
    assert (report.shared, report.varying, report.hidden_properties) == (("K",), ("V",), 1)
    assert [(s.system, s.measurements, s.properties["dose"]) for s in report.systems] == [
        (name, 8, dose) for name, dose in DOSES.items()
    ]
    heights = [system.parameters[0] for system in report.systems]
    assert [p.value for p in heights] == pytest.approx(values[1:], rel=2e-3)
    assert [p.stderr for p in heights] == pytest.approx(np.sqrt(np.diag(covariance))[1:], rel=0.2)
    assert report.leader.varying["V"] == pytest.approx([heights[0].value, heights[-1].value])
    assert not report.composed
    assert "at least 5 systems" in report.notes[0]
    assert sympy.sympify(report.equation).free_symbols == set(sympy.symbols("V x"))
    criteria = to_json(report)["front"][0]["criteria"]
    assert criteria["L"] == pytest.approx(criteria["L1"] + criteria["L2"])
    assert criteria["L1"] == pytest.approx(report.leader.rss / len(rows), rel=0.1)


def test_spellings_of_a_number_are_one_system_and_part_of_a_rows_identity(enzymes, tmp_path):
    campaign, path = enzymes.create(systems={"column": "enzyme"}), tmp_path / "rows.csv"
    path.write_text('enzyme,x,y\n3,1,1\n3.0,2,2\n" 3",3,3\n1.1,1,1\n1.10,1,1\n')
    campaign.ingest(path)
    assert campaign.measurements()["enzyme"].tolist() == ["3", "3", "3", "1.1", "1.10"]
    assert campaign.ingest(pd.DataFrame({"enzyme": [3.0], "x": [2], "y": [2]})).duplicates == 1
    assert campaign.ingest(pd.DataFrame({"enzyme": [4], "x": [2], "y": [2]})).added == 1
    path.write_text("enzyme,x,y\n3,7,1\n,8,2\n")
    with pytest.raises(TableError, match=r"line 3, column 'enzyme'.*names no system"):
        campaign.ingest(path)
    with pytest.raises(TableError, match="no column 'enzyme'"):
        campaign.ingest(pd.DataFrame({"x": [2], "y": [2]}))


def test_a_property_has_one_value_in_a_system_until_its_import_is_corrected(enzymes):
    campaign, rows = enzymes.create(), enzymes.rows({"a": 1.0})
    with pytest.raises(CampaignError, match=r"line 4: the property dose of system 'a' is 9, but .* line 1"):
        campaign.ingest(rows.assign(dose=rows["dose"].mask(rows.index == 3, 9)))
    campaign.ingest(rows.assign(dose=rows["dose"].where(rows.index == 2)))
    for contradicting in (enzymes.rows({"a": 2.0}), rows.assign(dose=2.0)):
        with pytest.raises(CampaignError, match="is 2, but it is 1 in measurement 3 of import 1"):
            campaign.ingest(contradicting)
    with pytest.raises(CampaignError, match=r"no column 'dose'.*system b"):
        campaign.ingest(enzymes.rows({"b": 2.0}).drop(columns="dose"))
    assert campaign.ingest(rows.drop(columns="dose")).duplicates == 8
    assert campaign.ingest(enzymes.rows({"a": 1.0}).drop(columns="dose")).added == 8
    corrected = campaign.ingest(rows.assign(dose=2.0), replaces=1)
    assert (corrected.added, corrected.retracted) == (8, 8)
    assert set(campaign.measurements()["dose"].dropna()) == {2.0}


def test_edits_fill_systems_and_properties_from_the_kept_columns(enzymes):
    campaign = enzymes.bench.create()
    campaign.ingest(enzymes.rows().assign(clock=range(32), batch="one"))
    request = campaign.propose().request
    with pytest.raises(CampaignError, match=r"under \[systems\]"):
        campaign.systems()
    assert enzymes.create(systems={"column": "enzyme"}).setup.superseded == (request.id,)
    for systems, reason in (
        ({"column": "enzyme", "properties": ["clock"]}, "measurement 2: the property clock"),
        ({"column": "enzyme", "properties": ["mass"]}, "No stored row has a value in a column 'mass'"),
        ({"column": "batch"}, "systems.column cannot change"),
        (None, "systems.column cannot change"),
    ):
        with pytest.raises(SpecError, match=reason):
            enzymes.create(systems=systems)
    late = enzymes.measure(request.points.assign(enzyme="a", dose=1.0, run=[r.label for r in request.runs]))
    assert campaign.ingest(late).requests[0].verdict["rows"] == 6
    enzymes.create()
    assert campaign.propose().request.systems
    assert {system.system: system.properties["dose"] for system in campaign.systems().systems} == DOSES


def test_rows_match_only_runs_of_their_own_system(enzymes, tmp_path):
    campaign, path = enzymes.started(highest=3.0), tmp_path / "runs.csv"
    request = campaign.propose().request
    points = request.points
    assert list(points) == ["enzyme", "x", "dose"]
    assert points["dose"].tolist() == points["enzyme"].map(DOSES).tolist()
    assert list(request.region) == ["x"]
    campaign.write_sheet(request, path)
    pd.testing.assert_frame_equal(pd.read_csv(path)[list(points)], points, check_dtype=False)
    assert campaign.ingest(enzymes.measure(points.assign(enzyme="z", dose=5.0))).matched == 0
    assert campaign.ingest(enzymes.measure(points)[::-1]).matched == len(points)
    rows = campaign.measurements().dropna(subset="run").set_index("run")
    for run in request.runs:
        assert rows.loc[run.label, ["enzyme", "x"]].tolist() == [run.settings["enzyme"], run.settings["x"]]


def test_a_verdict_follows_labels_when_a_retraction_renumbers_the_systems(enzymes):
    campaign = enzymes.started()
    request = campaign.propose().request
    campaign.retract(range(1, 9), "enzyme a was spoilt")
    sheet = request.points.assign(run=[run.label for run in request.runs])
    sheet[["enzyme", "dose"]] = [("d", 4.0), ("b", 2.0), ("c", 3.0)] * 2
    verdict = campaign.ingest(enzymes.measure(sheet)).requests[0].verdict
    assert verdict["passed"]
    assert verdict["outcomes"][0]["sharp"]
    campaign.iterate()
    assert [system.system for system in campaign.systems().systems] == ["b", "c", "d"]


def test_a_new_system_is_forecast_from_its_first_rows(enzymes, caplog):
    campaign = enzymes.started()
    campaign.iterate()
    new = {"p": 1.5, "q": 3.5}
    first = enzymes.rows(new, highest=6.0, count=4).drop(columns="dose")
    asked = pd.DataFrame({"enzyme": ["q", "b", "p", "z"], "x": 18.0})
    with caplog.at_level(logging.WARNING, "eqloop"):
        table = campaign.predict(asked, given=first)
    assert "no measurements of system z" in caplog.text
    assert table["basis"].tolist() == ["given", "fitted", "given", "population"]
    assert table["extrapolated"].tolist() == [True, False, True, True]
    assert table["value"][:3].tolist() == pytest.approx(law(18.0, np.array([3.5, 2.0, 1.5])), rel=0.02)
    assert table["prediction_low"][3] < law(18.0, 1.0) < law(18.0, 4.0) < table["prediction_high"][3]
    assert ((table["rivals_low"] <= table["value"]) & (table["value"] <= table["rivals_high"])).all()
    nameless = campaign.predict(asked[["x"]], given=first[first["enzyme"] == "q"].drop(columns="enzyme"))
    assert nameless["value"].tolist() == pytest.approx([table["value"][0]] * 4)
    assert campaign.status().measurements == 32
    with pytest.raises(CampaignError, match="has to name its own"):
        campaign.predict(asked[["x"]], given=first)
    with pytest.raises(CampaignError, match="dose of system 'b' is 7, but it is 2"):
        campaign.predict(asked.assign(dose=7.0))


def test_one_system_is_said_to_be_too_few_for_a_forecast(enzymes, caplog):
    campaign = enzymes.create()
    campaign.ingest(enzymes.rows({"a": 1.0}))
    campaign.iterate()
    campaign.predict(pd.DataFrame({"enzyme": ["a"], "x": 5.0}))
    assert not caplog.text
    campaign.predict(pd.DataFrame({"enzyme": ["b"], "x": 5.0}))
    assert "not known how systems differ" in caplog.text


def test_a_campaign_from_named_systems_and_no_data_converges_on_the_true_hypothesis(enzymes):
    campaign = enzymes.create(
        systems={"column": "enzyme", "names": list(DOSES)}, proposal={"batch": 12, "budget": 240}
    )

    def lab(points):
        return enzymes.measure(points.assign(dose=points["enzyme"].map(DOSES)))

    turns = list(drive(campaign, lab))
    assert (turns[0].proposal.state, turns[-1].proposal.state) == ("needs_data", "converged")
    assert campaign.status().leader.hypothesis == "saturating"
    heights = {system.system: system.parameters[0].value for system in campaign.systems().systems}
    assert heights == pytest.approx({name: 2 + 3 * dose for name, dose in DOSES.items()}, rel=0.02)


def test_rivals_that_agree_in_a_narrow_start_are_told_apart(enzymes):
    campaign = enzymes.started(highest=3.0, proposal={"batch": 12, "budget": 240})
    turns = list(drive(campaign, enzymes.measure))
    assert (turns[0].proposal.state, turns[-1].proposal.state) == ("discriminating", "converged")
    assert campaign.status().leader.hypothesis == "saturating"
    outcomes = [outcome for turn in turns[:-1] for outcome in turn.answered.verdict["outcomes"]]
    assert any(outcome["name"] == "'relaxing'" and not outcome["passed"] for outcome in outcomes)


def test_a_property_that_can_be_chosen_is_asked_for_and_its_law_predicts(enzymes):
    variables = {"x": {"range": [0, 20]}, "dose": {"range": [1, 7], "step": 1}}
    campaign = enzymes.started(variables=variables, search={"enabled": False, "seconds": 0.3, "workers": 1})
    request = campaign.propose().request
    assert request.systems == (request.new_system,)
    (dose,) = set(request.points["dose"])
    assert dose in (5, 6, 7)
    # The lab leaves out the property, and the run labels too.
    result = campaign.ingest(enzymes.measure(request.points).drop(columns="dose"))
    assert result.requests[0].status == "fulfilled"
    assert campaign.measurements()["dose"].iloc[-1] == dose
    following = campaign.propose().request
    report = campaign.systems()
    assert report.composed
    composed = sympy.sympify(report.equation)
    assert float(composed.subs({"x": 10, "dose": 2.5})) == pytest.approx(law(10, 2.5), rel=0.02)
    table = campaign.predict(pd.DataFrame({"x": 10.0, "dose": [2.5, 9.0]}))
    assert table["basis"].tolist() == ["properties"] * 2
    assert table["extrapolated"].tolist() == [False, True]
    assert table["value"][0] == pytest.approx(law(10, 2.5), rel=0.02)
    assert following.new_system not in (None, request.new_system)
    variables["dose"]["range"] = [1, 4]
    assert enzymes.create(variables=variables).setup.superseded == (following.id,)


def test_systems_may_go_by_the_value_of_their_property(enzymes, tmp_path):
    rows = enzymes.rows().rename(columns={"dose": "Dose given"})
    enzymes.create(systems={"column": "Dose given"}).ingest(rows)
    variables = {"x": {"range": [0, 20]}, "dose": {"values": [1, 2, 3, 4, 4.5], "column": "Dose given"}}
    campaign = enzymes.create(systems={"column": "Dose given", "properties": ["dose"]}, variables=variables)
    request, path = campaign.propose().request, tmp_path / "runs.csv"
    assert [system.system for system in campaign.systems().systems] == ["1", "2", "3", "4"]
    assert request.new_system == "4.5"
    campaign.write_sheet(request, path)
    assert list(pd.read_csv(path)) == ["run", "x", "Dose given", "y"]
    assert campaign.ingest(enzymes.measure(request.points)).matched == 6
    enzymes.create(systems={"column": "Dose given"})
    assert campaign.measurements()["Dose given"].unique().tolist() == ["1", "2", "3", "4", "4.5"]


def test_a_pool_offers_known_and_new_systems(enzymes):
    campaign, known = enzymes.create(), enzymes.rows()
    campaign.ingest(known)
    pool = pd.concat([known, enzymes.rows({"e": 5.0}, count=2), enzymes.rows({"b": 2.0}, count=2)])
    request = campaign.propose(pool=pool).request
    assert sorted(request.points[["enzyme", "dose"]].to_numpy().tolist()) == [["b", 2]] * 2 + [["e", 5]] * 2
    assert campaign.ingest(request.points).matched == 4


def test_a_rehearsal_gives_each_system_the_law_at_its_properties(enzymes):
    truth, options = "(2 + 3*dose) * x / (12 + x)", {"noise": NOISE, "seeds": 1, "rounds": 3}
    with pytest.raises(CampaignError, match="Ingest a row of each"):
        enzymes.create().simulate(truth, **options)
    campaign = enzymes.started(highest=3.0, proposal={"batch": 12})
    simulation = campaign.simulate(truth, strategies=["strongest", "random"], **options)
    for rehearsal in simulation.rehearsals:
        assert (rehearsal.rounds[0].matches, rehearsal.rounds[-1].matches) == (False, True)
        assert rehearsal.same_form
        assert rehearsal.rounds[-1].leader.startswith("V*x/")
    campaign.ingest(enzymes.rows({"e": 5.0}).assign(dose=np.nan))
    with pytest.raises(CampaignError, match="dose, which is not known for system 'e'"):
        campaign.simulate(truth, **options)


def test_a_hypothesis_can_share_a_parameter_and_be_ranked_by_the_published_metric(enzymes):
    hypotheses = [{"name": "one height", "equation": "V*x/(K + x)", "start": {"V": 10}, "shared": ["V"]}]
    campaign = enzymes.started(hypotheses=hypotheses, search={"enabled": False, "criterion": "L"})
    leader = campaign.iterate().leader
    assert list(leader.varying) == ["K"]
    assert leader.criteria["L"] > 0


def test_labels_that_look_like_formulas_survive_a_run_sheet(enzymes, tmp_path):
    names, path = ["=1+1", "-x", "a, b"], tmp_path / "runs.csv"
    campaign = enzymes.create(systems={"column": "enzyme", "names": names}, proposal={"batch": 12})
    request = campaign.propose().request
    campaign.write_sheet(request, path)
    sheet = pd.read_csv(path)
    assert set(sheet["enzyme"]) == {"'=1+1", "'-x", "a, b"}
    sheet.assign(y=range(12)).drop(columns="run").to_csv(path, index=False)
    assert campaign.ingest(path).matched == 12
    assert set(campaign.measurements()["enzyme"]) == set(names)


@pytest.mark.parametrize(
    ("edits", "reason"),
    [
        ({"search": {"criterion": "L"}}, r"Add \[systems\]"),
        ({"hypotheses": [{"name": "h", "equation": "a*x", "shared": ["a"]}]}, r"Add \[systems\]"),
        ({"systems": {"column": "x"}}, "is also a variable"),
        ({"systems": {"properties": ["G"]}}, "systems.column is missing"),
        ({"systems": {"column": "s", "properties": ["x"]}}, "every variable is a property"),
        ({"systems": {"column": "s", "properties": ["K"]}}, "uses the property K"),
        ({"systems": {"column": "s", "names": [3, "3.0"]}}, "'3' twice"),
        (
            {"systems": {"column": "s", "properties": ["G"]}, "proposal": {"constraints": ["G < x"]}},
            "property",
        ),
    ],
)
@pytest.mark.parametrize("db", ["unused.db"])
def test_a_spec_that_misuses_systems_is_refused(bench, edits, reason):
    with pytest.raises(SpecError, match=reason):
        Campaign.create(bench.spec(**edits), bench.db)


def test_a_run_under_a_mistyped_system_is_refused(enzymes):
    campaign = enzymes.started(highest=5.0)
    request = campaign.propose().request
    sheet = enzymes.measure(request.points).assign(run=[run.label for run in request.runs])[:1]
    with pytest.raises(CampaignError, match=r"R1-01 was asked of system '[a-d]', not 'aa', which is new"):
        campaign.ingest(sheet.assign(enzyme="aa"))
    other = next(name for name in DOSES if name != sheet["enzyme"][0])
    (report,) = campaign.ingest(sheet.assign(enzyme=other, dose=DOSES[other])).files
    assert report.matched == 1
    assert report.notes[-1].endswith(f"not '{other}'. It was stored as written.")
