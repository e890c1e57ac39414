import io
import json

import pandas as pd
import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from loop import Campaign
from loop.cli.main import main


def test_a_campaign_answers_with_the_commands_json_and_as_openapi_describes(lab, tmp_path):
    described = lab.get("/openapi.json")

    def checked(method, route, content):
        schema = described["paths"][route][method]["responses"]["200"]["content"]["application/json"][
            "schema"
        ]
        Draft202012Validator(schema | {"components": described["components"]}).validate(content)
        return content

    def command(*arguments):
        return json.loads(CliRunner().invoke(main, [*arguments, "--db", lab.db, "--json"]).stdout)

    assert checked("post", "/ingest", lab.ok("/ingest", lab.rows()))["added"] == 10
    assert checked("post", "/iterate", lab.ok("/iterate"))["leader"]["hypothesis"] == "straight"
    assert checked("post", "/propose", lab.ok("/propose"))["is_new"]
    assert lab.ok("/propose") == command("propose")
    for name in ("status", "models", "measurements", "requests"):
        assert checked("get", f"/{name}", lab.get(f"/{name}")) == command(name)
    assert checked("get", "/requests/{number}", lab.get("/requests/1")) == command("requests", "show", "1")
    (tmp_path / "at.csv").write_text("x\n3\n")
    predicted = checked("post", "/predict", lab.ok("/predict", [{"x": 3}]))
    assert predicted == command("predict", str(tmp_path / "at.csv"))
    assert predicted[0]["value"] == pytest.approx(7, abs=0.05)


def test_a_run_sheet_goes_out_and_comes_back(lab):
    reply = lab.post("/propose", format="csv")
    assert reply.headers["Content-Disposition"] == 'attachment; filename="runs-R1.csv"'
    assert reply.content == lab.client.get("/requests/1?format=csv").content
    sheet = pd.read_csv(io.BytesIO(reply.content)).assign(y=lambda runs: 2 * runs["x"] + 1)
    ingested = lab.client.post("/measurements", content=sheet.to_csv(index=False)).json()
    assert (ingested["matched"], ingested["requests"][0]["status"]) == (len(sheet), "fulfilled")


def test_no_sheet_is_due_once_the_budget_is_spent(small_lab):
    small_lab.ok("/init", small_lab.spec(proposal={"budget": 0}))
    assert small_lab.post("/propose", format="csv").status_code == 204


def workbook():
    file = io.BytesIO()
    with pd.ExcelWriter(file) as writer:
        for name, y in (("old", 9.0), ("new", 2.5)):
            pd.DataFrame({"x": [1.5], "y": [y]}).to_excel(writer, sheet_name=name, index=False)
    return file.getvalue()


@pytest.mark.parametrize(
    "call",
    [
        {"json": {"x": 1.5, "y": 2.5}},
        {"json": {"x": [1.5], "y": [2.5]}},
        {"json": {"rows": [{"x": 1.5, "y": 2.5}, {"x": 7, "y": 1}], "where": "x < 2"}},
        {"content": '{"x": 1.5, "y": 2.5}\n{"x": 7, "y": 1}\n', "params": {"where": "x < 2"}},
        {"content": "x;y\n1,5;2,5\n".encode("utf-16")},
        {"content": pd.DataFrame({"x": [1.5], "y": [2.5]}).to_parquet()},
        {"content": workbook(), "params": {"sheet": "new"}},
        {"files": {"file": ("lab.xlsx", workbook())}, "data": {"sheet": "2"}},
    ],
    ids=["row", "columns", "wrapped", "lines", "utf-16", "parquet", "workbook", "form"],
)
def test_a_table_is_read_however_it_is_sent(small_lab, call):
    assert small_lab.client.post("/ingest", **call).json()["added"] == 1
    assert [(row["x"], row["y"]) for row in small_lab.get("/measurements")] == [(1.5, 2.5)]


@pytest.mark.parametrize(
    ("call", "status"),
    [
        ({"json": [{"x": 1, "y": 2}], "params": {"dry_run": True}}, 200),
        ({"content": '{"rows": [{"x": 1, "y": 2}], "dry_run": true}'}, 200),
        ({"content": '{"rows": [{"x": 1, "y": 2, "by": "Zoë"}], "dry_run": true}'.encode("cp1252")}, 200),
        ({"content": '{"rows": [{"x": 1, "y": 2}], "dry_run": true}'.encode("utf-16")}, 200),
        ({"files": {"file": b"x,y\n1,2\n"}, "data": {"dry_run": "true"}}, 200),
        ({"json": [{"x": 1, "y": 2}], "params": {"dryrun": True}}, 422),
        ({"json": {"rows": [{"x": 1, "y": 2}], "dry-run": True}}, 422),
        ({"json": {"data": [{"x": 1, "y": 2}], "dry_run": True}}, 422),
        ({"files": [("file", b"x,y\n1,2\n"), ("file", b"x,y\n3,oops\n")]}, 422),
    ],
)
def test_a_dry_run_a_misspelt_one_and_a_bad_file_store_nothing(small_lab, call, status):
    assert small_lab.client.post("/ingest", **call).status_code == status
    assert small_lab.get("/measurements") == []


def test_requests_end_and_measurements_are_retracted(small_lab):
    lab = small_lab
    for number, (ending, status) in enumerate((("cancel", "cancelled"), ("close", "fulfilled")), 1):
        lab.ok("/propose")
        assert lab.ok(f"/requests/{number}/{ending}")["status"] == status
    lab.ok("/propose")
    assert lab.ok("/requests/3/infeasible", {"why": "it boils"})["status_reason"] == "it boils"
    lab.ok("/ingest", lab.rows(3))
    assert lab.ok("/measurements/retract", {"ids": [2], "why": "typo"})["retracted"] == [2]
    assert [row["id"] for row in lab.get("/measurements")] == [1, 3]
    assert [row["retracted"] for row in lab.get("/measurements", id=[2])] == ["typo"]


def test_runs_are_picked_from_a_pool(small_lab):
    pool = [{"x": x + 0.25, "vial": f"v{x}"} for x in range(20)]
    small_lab.ok("/propose")
    assert "not from a pool" in small_lab.post("/propose", pool).headers["Eqloop-Notes"]
    small_lab.ok("/requests/1/cancel")
    runs = small_lab.ok("/propose", {"pool": pool})["request"]["runs"]
    assert runs
    assert all({**run["settings"], "vial": run["pool_row"]["vial"]} in pool for run in runs)


def test_a_new_system_is_forecast_from_its_given_rows(small_lab):
    lab = small_lab
    hypotheses = [{"name": "straight", "equation": "a*x + b"}]
    lab.ok("/init", lab.spec(name="rigs", systems={"column": "rig"}, hypotheses=hypotheses))

    def rig(slope):
        return [row | {"rig": f"rig {slope}", "y": row["y"] + slope * row["x"]} for row in lab.rows()]

    lab.ok("/ingest", [*rig(0), *rig(1), *rig(3)], campaign="rigs")
    lab.ok("/iterate", campaign="rigs")
    assert lab.get("/systems", campaign="rigs")["varying"] == ["a"]
    asked = {"rows": [{"rig": "rig 2", "x": 10}], "given": rig(2)}
    assert lab.ok("/predict", asked, campaign="rigs")[0]["value"] == pytest.approx(41, abs=0.2)
    assert lab.get("/campaigns") == ["line", "rigs"]
    assert "several campaigns" in lab.client.get("/status").json()["error"]
    lab.service.only = "rigs"
    assert (lab.get("/campaigns"), lab.get("/status")["campaign"]) == (["rigs"], "rigs")
    assert (
        lab.post("/init", lab.spec()).status_code == lab.post("/propose", campaign="line").status_code == 404
    )


def test_a_spec_is_taken_as_toml_and_edited_as_json(small_lab):
    toml = 'name = "other"\n[target]\nname = "y"\n[variables.x]\nrange = [0, 1]\n'
    assert small_lab.client.post("/init", content=toml).json()["campaigns"] == ["line", "other"]
    spec = small_lab.get("/spec", campaign="other")
    assert not small_lab.client.put("/spec", json=spec).json()["edited"]
    assert small_lab.client.put("/spec", json=spec | {"proposal": {"batch": 3}}).json()["edited"]
    assert Campaign.open(small_lab.db, "other").spec.proposal.batch == 3


def test_a_drafted_spec_starts_a_campaign(small_lab):
    draft = small_lab.ok("/draft", small_lab.rows(), target="y", campaign="drafted")
    assert (draft["variables"], small_lab.get("/campaigns")) == (["x"], ["line"])
    assert small_lab.client.post("/init", content=draft["text"]).json()["campaign"] == "drafted"


def test_notes_reach_the_caller_as_one_line_of_ascii(small_lab):
    small_lab.ok("/ingest", small_lab.rows())
    small_lab.ok("/iterate")
    reply = small_lab.client.post("/predict", files={"file": ("é.csv", b"x (cm)\n1\n")})
    assert reply.headers["Eqloop-Notes"].isascii()
    assert json.loads(reply.headers["Eqloop-Notes"])[0].startswith("é.csv")
    assert "Eqloop-Notes" not in small_lab.client.get("/models").headers


@pytest.mark.parametrize(
    ("method", "route", "body", "status", "words"),
    [
        ("GET", "/nowhere", None, 404, "/docs"),
        ("GET", "/propose", None, 405, "/docs"),
        ("GET", "/status?campaign=other", None, 404, "no campaign 'other'"),
        ("GET", "/requests/99999999999999999999", None, 404, "no request"),
        ("GET", "/measurements?last=0", None, 422, "last"),
        ("GET", "/systems", None, 409, "no similar systems"),
        ("POST", "/iterate", None, 409, "too few"),
        ("POST", "/ingest", None, 422, "no rows"),
        ("POST", "/ingest", [{"x": 1, "y": "<0.01"}], 422, "<0.01"),
        ("POST", "/propose?sheet=2", None, 422, "pool"),
        ("POST", "/init", {"name": "other"}, 422, "target is missing"),
        ("POST", "/measurements/retract", None, 422, "JSON object"),
        ("POST", "/measurements/retract", {"ids": [1], "why": "\0"}, 422, "why"),
    ],
)
def test_a_mistake_gets_one_message_and_a_fitting_status(small_lab, method, route, body, status, words):
    reply = small_lab.client.request(method, route, json=body)
    assert (reply.status_code, list(reply.json())) == (status, ["error"])
    assert words in reply.json()["error"]


def test_exports_come_as_json_or_as_the_file(small_lab):
    small_lab.ok("/ingest", small_lab.rows())
    small_lab.ok("/iterate")
    assert small_lab.get("/export", format="sympy")["content"] == Campaign.open(small_lab.db).export("sympy")
    table = small_lab.client.get("/export?format=csv&download=true")
    assert table.headers["Content-Disposition"] == 'attachment; filename="measurements.csv"'
    assert pd.read_csv(io.BytesIO(table.content))[["x", "y"]].to_dict("records") == small_lab.rows()
    assert "<html" in small_lab.client.get("/export?format=html&download=true").text
    for option in ("output", "to"):
        assert small_lab.client.get("/export", params={option: f"{small_lab.db}.tex"}).status_code == 422
