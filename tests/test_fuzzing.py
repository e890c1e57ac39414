"""Generated input gives a result or an EqloopError. EQLOOP_FUZZ=10 tries ten times as much."""

import io
import json
import os
import zipfile
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import xlwt
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from loop.equations.conditions import Condition
from loop.equations.parser import parse_equation
from loop.errors import EqloopError, TableError
from loop.spec import Spec, load_spec, parse_spec
from loop.spec.draft import draft_spec
from loop.tables.rows import read_rows
from loop.tables.sources import Upload

CONTENT = {
    "name": "c",
    "id": "shot",
    "target": {"name": "rate", "sigma": 1, "unit": "1/s", "group": "day"},
    "variables": {"T": {"unit": "K", "range": [1, 9], "step": 1, "scale": "log"}, "conc": {"values": [1, 2]}},
    "systems": {"column": "rig", "properties": ["area"], "names": ["A"]},
    "hypotheses": [{"name": "h", "equation": "a * T", "start": {"a": 1}, "bounds": {"a": [0, 2]}}],
    "search": {"seed": 1, "blocks": ["exp(T)"], "functions": ["exp"]},
    "proposal": {"batch": 2, "constraints": ["T < conc"], "goal": {"T": 3}},
}
SPEC = load_spec({"name": "c", "target": {"name": "rate"}, "variables": {"T": {"unit": "K"}, "conc": {}}})
TOML = 'name = "c"\n[target]\nname = "y"\n[variables.x]\nrange = [0, 1]\n'
FRAME = pd.DataFrame(
    {"id": [*"abcd"], "T": [300.5, 310, 320, 1], "conc": [0.1, 2, 3, 4], "rate": [7, 8, 9, 5]}
)


def fuzz(examples):
    return settings(
        max_examples=examples * int(os.environ.get("EQLOOP_FUZZ", 1)),
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def pieces(*known, most=12):
    return st.lists(st.sampled_from(known) | st.characters(), max_size=most).map("".join)


def spliced(starts, inserts):
    """One of the valid `starts`, with a few stretches replaced."""

    def splice(content, edits):
        for share, length, insert in edits:
            at = len(content) * share // 1000
            content = content[:at] + insert + content[at + (len(insert) if length is None else length) :]
        return content

    edit = st.tuples(st.integers(0, 1000), st.sampled_from([0, 1, 5, None]), inserts)
    return st.builds(splice, starts, st.lists(edit, min_size=1, max_size=4))


FORMULAS = spliced(
    st.sampled_from(["", "a * x^2", "x < 1 or not x in (1, 2)", "exp(-x) >= `x`", "x != 'a'"]),
    pieces(
        *"x1()[],*-^<.`'\\\0", "**", "==", " in ", " not ", " and ", "exp(", "'a'", "1e999", "(" * 99, most=3
    ),
)


@fuzz(200)
@given(FORMULAS)
def test_equations_and_conditions(text):
    with suppress(EqloopError):
        assert isinstance(parse_equation(text, ["x"])[0], tuple)
    with suppress(EqloopError):
        condition = Condition(text, ["x"])
        assert condition.holds({"x": ["a", "b"] if condition.text_names else np.ones(2)}).shape == (2,)


VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 10**400, 1e308, 5e-324, np.nan, np.inf, "", "T", "rate", "\ud800"])
    | FORMULAS,
    lambda value: st.lists(value, max_size=3) | st.dictionaries(st.sampled_from(["a", "T", "name"]), value),
    max_leaves=4,
)


@fuzz(150)
@given(st.data())
def test_a_spec_with_any_value_anywhere(data):
    content = holder = json.loads(json.dumps(CONTENT))
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not isinstance(holder[key], dict | list) or data.draw(st.integers(0, 4)) == 4:
            break
        holder = holder[key]
    holder[key] = data.draw(VALUES)
    with suppress(EqloopError):
        content = load_spec(content)
    assert isinstance(content, dict) or Spec.from_json(content.to_json()) == content


@fuzz(100)
@given(spliced(st.just(TOML), pieces(*"[]{}=.,\"'\n#x", "inf", "2024-01-01", "9" * 5000, "step = ", most=3)))
def test_any_text_as_a_spec(text):
    with suppress(EqloopError):
        assert parse_spec("spec", text.encode(errors="replace")).variables


def check_rows(content):
    with suppress(EqloopError):
        rows = read_rows(Upload("file", content), SPEC)
        assert np.isfinite(rows.values).all(axis=None)
        assert len(rows.lines) == len(rows.extras) == len(rows)


TABLES = spliced(
    st.sampled_from(
        [
            *(FRAME.to_csv(sep=separator, index=False) for separator in ", "),
            "Title\n;°C;M;\n" + FRAME.to_csv(sep=";", decimal=",", index=False) * 2,
            FRAME.T.to_csv(header=False),
            *(FRAME.to_json(orient=orient) for orient in ("records", "columns", "split")),
        ]
    ),
    pieces(
        *',;\t"\n #-.%1[]{}', "T", "rate", "1,234", "(K)", "Total", "run", "unit", "R1-01", "1e999", most=3
    ),
).map(lambda text: text.encode(errors="replace"))


@fuzz(100)
@given(TABLES)
def test_any_text_as_a_table(content):
    check_rows(content)


@fuzz(30)
@given(TABLES)
def test_a_draft_of_any_table_is_a_valid_spec(content):
    with suppress(TableError):
        assert parse_spec("draft", draft_spec(Upload("file", content), "rate").text.encode()).variables


@cache
def binary(kind):
    content = io.BytesIO()
    if kind == "parquet":
        FRAME.to_parquet(content)
    elif kind == "xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("Sheet")
        for (i, j), cell in np.ndenumerate(np.vstack([FRAME.columns, FRAME])):
            sheet.write(i, j, cell)
        book.save(content)
    else:
        FRAME.to_excel(content, engine=kind, index=False)
    return content.getvalue()


@fuzz(60)
@given(
    spliced(st.sampled_from(["parquet", "xls", "openpyxl"]).map(binary), st.binary(min_size=1, max_size=4))
)
def test_a_damaged_file(content):
    check_rows(content)


@fuzz(40)
@given(st.sampled_from([("openpyxl", "xl/worksheets/sheet1.xml"), ("odf", "content.xml")]), st.data())
def test_a_workbook_with_altered_cells(choice, data):
    engine, part = choice
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(binary(engine))) as before, zipfile.ZipFile(content, "w") as after:
        words = before.read(part).decode().split('"')
        value = data.draw(
            st.sampled_from(["", "0", "-1", "s", "e", "A0", "XFD999999", "9" * 12, "percentage"])
        )
        words[-2 * data.draw(st.integers(1, 40))] = value
        for name in before.namelist():
            after.writestr(name, '"'.join(words) if name == part else before.read(name))
    check_rows(content.getvalue())
