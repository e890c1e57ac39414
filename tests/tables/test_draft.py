import json
import tomllib

import pytest
from click.testing import CliRunner

from loop.cli.main import main
from loop.errors import TableError
from loop.spec import parse_spec
from loop.spec.draft import draft_spec
from loop.tables.rows import read_rows
from loop.tables.sources import Upload

LAB = """Kinetics
Rate;fast

Sample;Rig;Bath temp. (°C);conc/mM;pH;Gap;Rate [1/s];Rate SD;2nd pass
s1;A;20;0,01;7;1;1,5;0,1;3
s2;A;30;0,1;7;;2,5;0,1;4
s3;B;40;1;7;2;3,5;0,2;6
s4;B;55,5;10;7;3;4,5;0,2;5
s5;B;99;99;7;3;;;5
Total;;;;;;12;;
"""


def drafted(text, target, **options):
    file = Upload("data/lab.csv", text.encode())
    draft = draft_spec(file, target, **options)
    return draft, tomllib.loads(draft.text), file


def test_a_draft_has_the_columns_units_and_ranges():
    draft, content, _ = drafted(LAB, "rate")
    assert content == {
        "name": "lab",
        "target": {"name": "Rate", "unit": "1/s"},
        "variables": {
            "Bath_temp": {"column": "Bath temp.", "unit": "°C", "range": [20, 55.5]},
            "conc": {"unit": "mM", "range": [0.01, 10], "scale": "log"},
            "x_2nd_pass": {"column": "2nd pass", "range": [3, 6]},
        },
    }
    assert draft.problem is None
    assert "1 of the 4 rows has no number:\n# [variables.Gap]" in draft.text
    assert "same in every row:\n# [variables.pH]" in draft.text


def test_the_suggestions_work_once_uncommented():
    draft, _, file = drafted(LAB, "Rate [1/s]")
    text = draft.text
    for start in ("id =", "sigma =", "group =", "[systems]", 'column = "Rig"'):
        text = text.replace(f"# {start}", start)
    rows = read_rows(file, parse_spec("draft", text.encode()))
    assert (rows.ids[0], rows.sigma[0], rows.groups[0], rows.systems[3]) == ("s1", 0.1, "A", "B")


@pytest.mark.parametrize(
    "header",
    ["=1+1", "<b>", 'a "b"\\', "$x$", "x\n[search]\nseed = 1", "lambda", "温度", "m²", "%", "y y", "log(m)"],
)
def test_any_header_stays_text(header):
    cell = header.replace('"', '""')
    draft, content, file = drafted(f'"{cell}","{cell} b",y_y2\n1,5,2\n3,5,4\n', "y_y2")
    ((name, entry),) = content["variables"].items()
    assert (list(content), entry.get("column", name)) == (["name", "target", "variables"], header)
    assert read_rows(file, parse_spec("draft", draft.text.encode())).values[name].tolist() == [1, 3]


@pytest.mark.parametrize(
    "text",
    [
        "T,y\n°C,\n1,5\n2,7\n",
        "°C,V\nT,y\n1,5\n2,7\n",
        "y = 3\nT (°C)  y\n1  5\n2  7\n",
        "y,25\nT (°C);y\n1;5\n2;7\n",
        "T (°C),1,2\ny,5,7\n",
        '[{"T (°C)": 1, "y": 5}, {"T (°C)": 2, "y": 7}]',
    ],
)
def test_the_target_alone_finds_the_table(text):
    draft, content, _ = drafted(text, "y")
    assert (content["variables"], draft.problem) == ({"T": {"unit": "°C", "range": [1, 2]}}, None)


def test_what_ingest_would_refuse_is_told():
    draft, content, _ = drafted("x,y\n1,2\n2,<0.01\n3,4\n", "y")
    assert "line 3" in draft.problem
    assert content["variables"] == {"x": {"range": [1, 3]}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,yield\n1,2", "Did you mean 'yield'"),
        ("x,yeild\n1,a", "no numbers"),
        ("x,yeild\na,1", "nothing can"),
    ],
)
def test_a_file_that_gives_no_draft(text, message):
    with pytest.raises(TableError, match=message):
        drafted(text, "yeild")


@pytest.mark.parametrize(
    ("path", "target", "count", "variable", "unit"),
    [
        ("labfiles/antonpaar_rheometer_utf16.csv", "Couple", 446, "Temps", "s"),
        ("labfiles/avantes_spectrometer.ttt", "Transmittance", 1453, "Wave", "nm"),
        ("labfiles/chi_impedance.txt", "Phase", 73, "Z_double_prime", "ohm"),
        ("labfiles/cu_xafs_hash_comments.xdi", "mutrans", 408, "energy", "eV"),
        ("labfiles/malvern_rheometer.csv", "Shear stress", 556, "Shear_rate", "s-¹"),
        ("labfiles/trios_rheometer.xls", "Viscosity", 82, "Temperature", "°C"),
        ("systems/Theoph.csv", "conc", 132, "Time", None),
    ],
)
def test_a_real_export_is_read_by_its_draft(shared, path, target, count, variable, unit):
    draft = draft_spec(shared / "data" / path, target)
    spec = parse_spec("draft", draft.text.encode())
    assert len(read_rows(shared / "data" / path, spec, **draft.options)) == count
    assert spec.variables[variable].unit == unit


def test_from_a_file_to_stored_measurements(tmp_path, monkeypatch):
    def run(*arguments):
        return json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "lab.csv").write_text(LAB, encoding="cp1252")
    assert "--target" in run("init", "--from", "lab.csv")["error"]
    assert run("init", "--from", "lab.csv", "--target", "rate")["variables"][0] == "Bath_temp"
    text = (tmp_path / "campaign.toml").read_bytes()
    assert "exists" in run("init", "--from", "lab.csv", "--target", "pH")["error"]
    assert (tmp_path / "campaign.toml").read_bytes() == text
    assert run("init")["created"]
    assert run("ingest", "lab.csv")["added"] == 4
