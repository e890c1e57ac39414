import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from loop import Campaign, EqloopError
from loop.cli.main import main
from loop.export.formats import TABLES
from tests.export.conftest import measure


def run(campaign, *arguments, code=0):
    store = str(campaign._access.database.address)
    result = CliRunner().invoke(main, ["export", "--db", store, *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_standard_output_holds_the_export_alone(single):
    assert run(single).stdout == single.export("latex") + "\n"
    assert run(single, "-o", "-").stdout == run(single).stdout
    sheet = run(single, "--format", "spreadsheet", "--model", 2)
    assert sheet.stdout == single.export("spreadsheet", model=2) + "\n"
    assert "S in A2" in sheet.stderr
    assert run(single, "--format", "csv", "--table", "runs").stdout == single.export("runs")
    assert json.loads(run(single, "-f", "sympy", "--json").stdout)["content"] == single.export("sympy")


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.tex", "latex"), ("a.py", "numpy"), ("a.CSV", "measurements"), ("verdicts.csv", "verdicts")],
)
def test_the_files_name_tells_the_format_and_an_export_can_be_repeated(single, tmp_path, name, format):
    for _ in range(2):
        assert json.loads(run(single, "-o", tmp_path / name, "--json").stdout)["format"] == format
    assert (tmp_path / name).read_text("utf-8-sig").strip() == single.export(format).strip()


def test_a_folder_gets_every_table(single, similar, tmp_path):
    for campaign, folder, missing in ((single, "one", {"systems"}), (similar, "many", set())):
        run(campaign, "-o", f"{tmp_path / folder}/")
        assert {path.stem for path in (tmp_path / folder).iterdir()} == set(TABLES) - missing
    assert "name a file" in run(single, "-f", "html", "-o", tmp_path, code=1).stderr


@pytest.mark.parametrize("name", ["eqloop.db", "eqloop.db-wal", "link.html", "other.db"])
def test_no_store_is_overwritten(empty, tmp_path, name):
    Campaign.create(empty.spec, tmp_path / "other.db")
    (tmp_path / "link.html").symlink_to(tmp_path / "eqloop.db")
    assert "belongs to a database" in run(empty, "-f", "runs", "-o", tmp_path / name, code=1).stderr
    assert empty.status().measurements == 0


def test_a_labs_file_is_not_overwritten(single, tmp_path):
    (tmp_path / "runs.csv").write_text(filled := "run,S,E\nR2-01,3,2.2\n")
    assert "not overwritten" in run(single, "-o", tmp_path / "runs.csv", code=1).stderr
    assert (tmp_path / "runs.csv").read_text() == filled


def test_a_failed_write_leaves_the_old_file_and_nothing_else(single, tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "law.tex").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(EqloopError, match="No space left"):
        single.export(output=tmp_path / "law.tex")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"law.tex": "old"}


def test_a_copy_in_another_store_exports_the_same_and_goes_on(single, db):
    assert json.loads(run(single, "--to", db, "--json").stdout)["measurements"] == 16
    copy = Campaign.open(db)
    for format in ("numpy", "measurements", "models", "runs", "verdicts", "iterations"):
        assert copy.export(format) == single.export(format)
    assert copy.ingest(measure(copy.propose().request.points, 2)).matched == 6
    assert "takes no other choice" in run(single, "--to", db, "-f", "html", code=2).stderr
