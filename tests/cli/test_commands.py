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
        "measurements retract 1 --why typo; measurements --retracted; status"
    )
    for command in commands.split("; "):
        printed = run(*command.split(), "--db", "my lab.db").stdout
        assert printed.splitlines()[-1].startswith("Next: "), command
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


def test_reading_commands_load_no_heavy_library():
    for command in ("init", "ingest first.csv", "propose"):
        run(*command.split())
    script = """
import sys
from click.testing import CliRunner
from loop.cli.main import main
for command in ("--help", "status", "models", "requests", "requests --json", "propose"):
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
