import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from loop.campaign import demo
from loop.cli.main import main

SPEC = """
name = "[b]spring"
[target]
name = "force"
[variables.value]
range = [0, 10]
[[hypotheses]]
name = "[/Hooke]"
equation = "k*value"
[search]
enabled = false
[proposal]
batch = 4
[tracking]
enabled = false
"""


def run(*arguments, code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def ask(*arguments, code=0):
    return json.loads(run(*arguments, "--json", code=code).stdout, parse_constant=pytest.fail)


def measure(table, path):
    noise = np.random.default_rng(len(table)).normal(0, 0.1, len(table))
    table.assign(force=3 * table["value"] + noise).to_csv(path, index=False)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("campaign.toml").write_text(SPEC)
    measure(pd.DataFrame({"value": np.linspace(0.1, 2, 10)}), "first.csv")


def test_the_cycle_in_json(db, monkeypatch):
    monkeypatch.setenv("EQLOOP_DB", db)
    assert ask("init")["created"]
    assert ask("ingest", "first.csv")["unmatched"] == 10
    assert ask("iterate")["leader"]["parameters"][0]["value"] == pytest.approx(3, abs=0.1)
    request = ask("propose", "--csv", "runs.csv")["request"]
    sheet = pd.read_csv("runs.csv")
    assert request["points"] == sheet[["value"]].to_dict("records")
    assert request["predictions"][0]["value"] == pytest.approx((3 * sheet["value"]).tolist(), rel=0.05)
    measure(sheet, "runs.csv")
    assert [ask("ingest", "runs.csv")[key] for key in ("matched", "duplicates")] == [4, 4]
    assert [(r["status"], r["matched"], r["verdict"]["passed"]) for r in ask("requests")] == [
        ("fulfilled", 4, True)
    ]
    assert ask("propose")["request"]["id"] == 2
    status = ask("status")
    assert [status[key] for key in ("measurements", "iterations", "open_requests", "stale")] == [
        14,
        2,
        1,
        False,
    ]
    assert status["leader"] == ask("models")[0]
    first = ask("predict", "first.csv")[0]
    assert (first["value_"], first["extrapolated"]) == (0.1, False)
    assert first["prediction_low"] < first["low"] < first["value"] < first["high"] < first["prediction_high"]
    assert ask("measurements", "retract", "1", "--why", "slipped")["retracted"] == [1]
    listed = ask("measurements")
    assert ([row["id"] for row in listed], listed[0]["request"], listed[-1]["run"]) == (
        [*range(2, 15)],
        None,
        "R1-04",
    )


def test_each_command_ends_with_the_next_step_on_the_same_store():
    commands = (
        "init; status; models; requests; measurements; ingest first.csv; ingest first.csv; iterate; status; "
        "propose; propose --csv runs.csv; requests; requests show 1; requests close 1; propose --another; "
        "requests infeasible 2; requests cancel 2; models; predict first.csv; measurements; "
        "measurements retract 1 --why typo; measurements --retracted; "
        "simulate --law 3*value --seeds 1 --rounds 1; status"
    )
    for command in commands.split("; "):
        printed = run(*command.split(), "--db", "my lab.db").stdout
        assert printed.splitlines()[-1].startswith("Next: "), command
        assert " \n" not in printed, command
        assert "--db 'my lab.db'" in printed.splitlines()[-1]
    assert "[b]spring" in printed
    assert "[/Hooke]" in printed
    assert (
        "would add 10 measurements"
        in run("ingest", "first.csv", "--all-new", "--dry-run", "--db", "my lab.db").stdout
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("status --db other.db", "no eqloop store"),
        ("init missing.toml --db other.db", "Cannot read missing.toml"),
        ("init --db no/such/folder.db", "does not exist"),
        ("status --campaign coil", "no campaign 'coil'"),
        ("ingest missing.csv", "missing.csv"),
        ("ingest first.csv --all-new --skip-known", "contradicts"),
        ("ingest", "Missing argument"),
        ("iterate", "measurements"),
        ("predict first.csv", "no models yet"),
        ("measurements retract 1", "--why"),
        ("requests cancel 7", "no request 7"),
        ("propose --where value<1", "--pool"),
        ("simulate --law 3*value", "--noise 5%"),
        ("simulate --law k*value --noise 1", "every constant as a number"),
        ("simulate --law sqrt(value-5) --noise 1", "undefined at value"),
        ("simulate --law 0*value --noise 1%", "zero over most"),
        ("simulate --law value --noise -5%", "above zero"),
        ("simulate --law value --noise 1 --seeds 0", "seeds"),
        ("simulate --law value --noise 1 --seconds 0", "seconds"),
        ("simulate --law value --noise 1 --strategies neerest", "nearest"),
        ("simulate --law value --noise 1 --plot first.csv", "PNG"),
        ("simulate --law value --noise 1 --plot no/plot.png", "Cannot write"),
    ],
)
def test_a_mistake_is_one_message_and_changes_nothing(command, cause):
    run("init")
    before = ask("status"), sorted(Path().iterdir())
    code = 2 if cause in ("Missing argument", "--why", "--pool") else 1
    result = run(*command.split(), code=code)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert cause in result.stderr
    assert cause in ask(*command.split(), code=code)["error"]
    assert (ask("status"), sorted(Path().iterdir())) == before


def start_springs():
    Path("campaign.toml").write_text(SPEC + '[systems]\ncolumn = "spring"\nproperties = ["turns"]\n')
    rows = pd.DataFrame({"spring": ["[b]1", "2", "3"] * 6, "turns": [1, 2, 3] * 6, "value": range(1, 19)})
    noise = np.random.default_rng(0).normal(0, 0.1, len(rows))
    rows.assign(force=6 / rows["turns"] * rows["value"] + noise).to_csv("first.csv", index=False)


def test_similar_systems_through_the_commands():
    start_springs()
    run("init")
    run("ingest", "first.csv")
    assert "no models yet" in ask("systems", code=1)["error"]
    assert list(ask("propose")["request"]["points"][0]) == ["spring", "value", "turns"]
    report = ask("systems")
    assert (report["shared"], report["varying"], report["equation"]) == ([], ["k"], "k*value")
    stiffness = {system["system"]: system["parameters"][0]["value"] for system in report["systems"]}
    assert stiffness == pytest.approx({"[b]1": 6, "2": 3, "3": 2}, abs=0.02)
    assert "[b]1" in run("systems").stdout
    assert "varies from" in run("models").stdout
    assert ask("measurements")[0]["spring"] == "[b]1"
    Path("new.csv").write_text("spring,value,force\n4,1,4.0\n4,2,8.1\n4,3,11.9\n")
    Path("later.csv").write_text("spring,value\n4,10\n")
    assert ask("predict", "later.csv", "--given", "new.csv")[0]["value"] == pytest.approx(40, abs=0.5)
    assert "typical system" in run("predict", "later.csv").stderr


def test_reading_commands_load_no_heavy_library():
    start_springs()
    for command in ("init", "ingest first.csv", "propose"):
        run(*command.split())
    script = """
import sys
from click.testing import CliRunner
from loop.cli.main import main
for command in ("--help", "status", "models", "systems", "requests", "requests --json", "propose"):
    assert CliRunner().invoke(main, command).exit_code == 0
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "numba", "sympy", "pandas", "pint", "mlflow", "alembic"} & set(loaded.split())


def test_the_demo_keeps_to_a_folder_of_its_own(monkeypatch):
    monkeypatch.setattr(
        demo, "SPEC", demo.SPEC.replace("seconds = 3", "seconds = 0.3\nworkers = 1").replace("400", "20")
    )
    Path("eqloop-demo").mkdir()
    result = ask("demo", "--no-tracking")
    assert (result["folder"], result["measurements"], result["done"]) == ("eqloop-demo-2", 120, True)
    assert ask("status", "--db", "eqloop-demo-2/eqloop.db")["leader"] == result["leader"]
    assert not list(Path("eqloop-demo").iterdir())
    assert not Path("eqloop.db").exists()


def test_models_are_rounded_and_only_the_first_dozen_shown():
    powers = "".join(f'[[hypotheses]]\nname = "p{i}"\nequation = "k*value^1.00{i}"\n' for i in range(10, 24))
    Path("campaign.toml").write_text(SPEC + powers)
    for command in ("init", "ingest first.csv", "iterate"):
        run(*command.split())
    found, printed = ask("models"), run("models").stdout
    assert (len(found), printed.count("*value")) == (15, 2 + 12)
    assert run("models", "--all").stdout.count("*value") == 2 + 15
    k = found[0]["parameters"][0]
    assert 0.01 < k["stderr"] < 0.1
    (row,) = (line.split() for line in printed.splitlines() if line.startswith("k "))
    assert list(map(float, row[1:])) == [round(k[key], 3) for key in ("value", "stderr", "low", "high")]


def test_a_bench_with_limits_is_told_what_to_record_and_what_is_spent():
    spec = SPEC.replace('name = "force"', 'name = "force"\ncolumn = "F {}"\nsigma = "error"')
    spec = spec.replace("batch = 4", "batch = 4\nbudget = 10")
    Path("campaign.toml").write_text(spec + "[variables.T]\nrange = [20, 30]\ncontrollable = false\n")
    run("init")
    printed = run("propose", "--csv", "runs.csv").stdout
    empty = pd.read_csv("runs.csv").isna().all()
    assert set(printed.split("to fill in: ")[1].split(".")[0].split(", ")) == set(empty.index[empty])
    assert "T (expected)" in printed
    assert "Also open: request 1" in run("propose", "--another").stdout
    assert "8 of 10 requested" in run("status").stdout
    assert "eqloop requests cancel 2" in run("requests", "infeasible", "2").stdout
    assert ask("status")["requested"] == 4


def test_a_pool_says_when_an_open_request_comes_first():
    run("init")
    run("propose")
    pd.DataFrame({"value": range(10)}).to_csv("pool.csv", index=False)
    assert "not from a pool" in run("propose", "--pool", "pool.csv").stderr
    run("requests", "cancel", "1")
    assert not run("propose", "--pool", "pool.csv", "--csv", "runs.csv").stderr
    measure(pd.read_csv("runs.csv"), "runs.csv")
    assert "Next: eqloop propose --pool" in run("ingest", "runs.csv").stdout


def test_predict_takes_one_setting_and_writes_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("campaign.toml").write_text(SPEC)
    run("init")
    measure(pd.DataFrame({"value": np.linspace(1, 9, 9)}), "rows.csv")
    run("ingest", "rows.csv")
    assert "eqloop iterate" in run("models").stdout
    run("iterate")
    (predicted,) = ask("predict", "value=4")
    assert predicted["value"] == pytest.approx(12, abs=0.1)
    run("predict", "rows.csv", "--csv", "out.csv")
    assert pd.read_csv("out.csv")["value"][3] == pytest.approx(predicted["value"], rel=1e-14)
    assert "not overwritten" in ask("predict", "rows.csv", "-o", "rows.csv", code=1)["error"]
    assert "eqloop measurements" in ask("measurements", "retract", "R1-09", "--why", "typo", code=2)["error"]
