import pandas as pd
import pytest

from loop.errors import TableError
from loop.spec import load_spec
from loop.tables.rows import read_rows
from loop.tables.sheets import write_run_sheet

CONTENT = {
    "name": "c",
    "id": "shot",
    "target": {"name": "y", "column": "=yield", "sigma": "err", "group": "day"},
    "variables": {"T": {"column": "Température, four", "unit": "K"}, "x": {}},
}
SPEC = load_spec(CONTENT)
LABELS = ["R3-01", "R3-02"]
POINTS = pd.DataFrame({"T": [0.1 + 0.2, 300.0], "x": [-1.5, 1e-9]}, index=[7, 4])


@pytest.fixture
def path(tmp_path):
    write_run_sheet(tmp_path / "runs.csv", SPEC, LABELS, POINTS)
    return tmp_path / "runs.csv"


def filled(path):
    sheet = pd.read_csv(path).assign(**{"Température, four": POINTS["T"].to_numpy()})
    return sheet.assign(**{"'=yield": [2.5, None], "err": [0.1, None], "day": ["Mon", None]})


def test_the_sheet_has_the_labs_headers_and_no_formula(path):
    assert path.read_text("utf-8-sig").splitlines() == [
        'run,"Température, four",x,\'=yield,err,day,shot',
        "R3-01,0.30000000000000004,-1.5,,,,",
        "R3-02,300,1e-9,,,,",
    ]
    assert read_rows(path, SPEC).skipped == 2


@pytest.mark.parametrize(
    "options", [{}, {"sep": ";", "decimal": ",", "encoding": "cp1252"}, {"sep": "\t", "encoding": "utf-16"}]
)
def test_a_sheet_saved_again_comes_back(path, options):
    filled(path).to_csv(path, index=False, **options)
    rows = read_rows(path, SPEC)
    assert rows.values.to_numpy().tolist() == [[0.1 + 0.2, -1.5, 2.5]]
    assert (rows.runs.tolist(), rows.ids.tolist(), rows.skipped, list(rows.extras)) == (
        ["R3-01"],
        [""],
        1,
        [],
    )


def test_what_cannot_be_set_is_left_for_the_lab_and_its_own_run_column_is_kept(path):
    spec = load_spec(CONTENT | {"id": "Run", "variables": {"T": {}, "x": {"controllable": False}}})
    write_run_sheet(path, spec, LABELS, POINTS)
    assert path.read_text().splitlines()[::2] == ["eqloop run,T,x,'=yield,err,day,Run", "R3-02,300,,,,,"]


def test_rows_of_a_pool_are_copied_whole(path):
    write_run_sheet(path, SPEC, LABELS, POINTS.assign(y=[1, 2], err=0.5, note=["=1+1", "ok"]))
    rows = read_rows(path, SPEC)
    assert (rows.values["y"].tolist(), rows.extras["note"].tolist()) == ([1, 2], ["=1+1", "ok"])


@pytest.mark.parametrize(
    "text", ["=1+1", "'=1+1", "@A1", "-x", "+A1", "<b>", 'a "b", c', "'a'", "$x$", "#1", "%"]
)
def test_text_runs_as_no_formula_and_comes_back_unchanged(path, text):
    variables = {"T": {"column": f"{text} T"}, "x": {}}
    spec = load_spec(CONTENT | {"variables": variables, "systems": {"column": "rig"}})
    texts = {"rig": text, "day": text, "shot": [text, text + "b"], f"{text} note": text}
    write_run_sheet(path, spec, LABELS, POINTS.assign(y=[1, 2], err=0.5, **texts))
    cells = pd.read_csv(path, header=None, dtype=str).to_numpy().ravel()
    assert {cell for cell in cells if cell[0] in "=+-@"} == {"-1.5"}
    rows = read_rows(path, spec)
    assert [rows.systems[0], rows.groups[0], rows.ids[0], rows.extras[f"{text} note"][0]] == [text] * 4


@pytest.mark.parametrize(
    ("name", "message"), [("runs.xlsx", "written as CSV"), ("no/runs.csv", "Cannot write")]
)
def test_a_sheet_that_cannot_be_written(tmp_path, name, message):
    with pytest.raises(TableError, match=message):
        write_run_sheet(tmp_path / name, SPEC, LABELS, POINTS)
