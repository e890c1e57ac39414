"""Past each limit a file is refused by name, in a process that has little memory to spare."""

import io
import json
import os
import subprocess
import sys
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")

SCRIPT = """
import json, resource, sys
from loop.errors import EqloopError
from loop.spec import load_spec
from loop.tables.rows import read_rows

spec = load_spec({"name": "c", "target": {"name": "y"}, "variables": {"x": {}}})
answers = {"fine": [len(read_rows(path, spec)) for path in sys.argv[1:3]]}
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 400_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[3:]:
    try:
        answers[path] = str(load_spec(path) if path.endswith(".toml") else len(read_rows(path, spec)))
    except EqloopError as error:
        answers[path] = str(error)
print(json.dumps(answers))
"""
FRAME = pd.DataFrame({"x": [1], "y": [2]})
SHEET = "xl/worksheets/sheet1.xml"


def book(engine, part=None, old="", new="", **added):
    before, after = io.BytesIO(), io.BytesIO()
    FRAME.to_excel(before, engine=engine, index=False)
    with zipfile.ZipFile(before) as source, zipfile.ZipFile(after, "w", zipfile.ZIP_DEFLATED) as target:
        parts = {name: source.read(name).decode() for name in source.namelist()}
        if part:
            parts[part] = parts[part].replace(old, new + old)
        for name, text in (parts | added).items():
            target.writestr(name, text)
    return after.getvalue()


def parquet(column):
    content = io.BytesIO()
    pq.write_table(pa.table({"x": column}), content, store_schema=False, dictionary_pagesize_limit=1 << 20)
    return content.getvalue()


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(pa.repeat(0, count), [text])


ODS_BLOCK = (
    '<table:table-row table:number-rows-repeated="1000000"><table:table-cell office:value-type="float" '
    'office:value="1" table:number-columns-repeated="40"/></table:table-row>'
)
SHARED = {"xl/sharedStrings.xml": f"<sst>{'<si><t>' + 'a' * 90_000 + '</t></si>'}</sst>"}
FILES = {
    "rows.csv": (lambda: b"x,y\n" + b"1,2\n" * 5_000_002, "5,000,000 rows"),
    "columns.csv": (lambda: b"x,y\n1,2" + b"," * 30_000_000, "2,000 columns"),
    "quoted_columns.csv": (lambda: b'x,y\n"1",2' + b"," * 30_000_000, "2,000 columns"),
    "cells.csv": (lambda: b"x,y" + b"," * 1990 + b"\n1,2" * 30_000, "50,000,000 cells"),
    "cell.csv": (lambda: b"x,y,z\n1,2," + b"a" * 100_001, "100,000 characters in a cell"),
    "quoted_cell.csv": (lambda: b'x,y,z\n1,2,"a,' + b"a" * 200_000 + b'"', "100,000 characters in a cell"),
    "tables.csv": (lambda: b"x,y\n1,2\n" * 1001, "1,000 tables"),
    "cells.json": (lambda: b"[" + b"{}," * 10_000_001 + b"{}]", "10,000,000 cells"),
    "sparse.json": (lambda: json.dumps([{i: 1} for i in range(9000)]).encode(), "10,000,000 cells"),
    "deep.json": (lambda: b"[" * 1_000_000, "nested too deeply"),
    "far.xlsx": (
        lambda: book("openpyxl", SHEET, "</sheetData>", '<row r="900000"><c r="AX900000"><v>1</v></c></row>'),
        "10,000,000 cells",
    ),
    "packed.xlsx": (lambda: book("openpyxl", SHEET, "</sheetData>", " " * 30_000_000), "200 times"),
    "texts.xlsx": (
        lambda: book("openpyxl", SHEET, "</sheetData>", '<row><c t="s"><v>0</v></c></row>' * 9000, **SHARED),
        "500,000,000 bytes",
    ),
    "repeats.ods": (lambda: book("odf", "content.xml", "</table:table>", ODS_BLOCK), "10,000,000 cells"),
    "rows.parquet": (lambda: parquet(pa.repeat(True, 5_000_001)), "5,000,000 rows"),
    "texts.parquet": (lambda: parquet(repeated("a" * 50_000, 30_000)), "1,000,000,000 bytes"),
    "deep.toml": (lambda: b"a = " + b"[" * 100_000, "nested too deeply"),
    "key.toml": (lambda: b"a." * 400_000 + b"a = 1", "nested too deeply"),
}
SPARSE = {"large.csv": "1,000,000,000 bytes", "large.toml": "1,000,000 bytes"}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (content, _) in FILES.items():
        (folder / name).write_bytes(content())
    for name in SPARSE:
        (folder / name).touch()
        os.truncate(folder / name, 20_000_000_000)
    (folder / "fine.xlsx").write_bytes(book("openpyxl"))
    FRAME.to_parquet(folder / "fine.parquet")
    command = [sys.executable, "-c", SCRIPT, "fine.xlsx", "fine.parquet", "-", *FILES, *SPARSE]
    # Arrow's own allocator reserves a gigabyte of addresses ahead, which would hide what is used.
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    done = subprocess.run(
        command, cwd=folder, env=environment, input="x,y\n1,2", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for path in folder.iterdir():
        path.unlink()
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", [*FILES, *SPARSE])
def test_the_refusal_names_the_limit(answers, name):
    assert (SPARSE.get(name) or FILES[name][1]) in answers[name]


def test_small_files_and_pipes_are_read_under_the_cap(answers):
    assert (answers["fine"], answers["-"]) == ([1, 1], "1")
