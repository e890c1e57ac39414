import datetime
import io
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlwt

from loop.errors import TableError
from loop.spec import load_spec
from loop.tables.rows import read_rows
from loop.tables.sources import Upload

CLEAN = [[300.5, 0.125, 1234.5], [310.0, 0.25, 2.25], [320.25, 1.5, -3.5e-05]]
HEADER = ["T", "conc", "rate"]
CONTENT = {"name": "c", "target": {"name": "rate"}, "variables": {"T": {"unit": "K"}, "conc": {}}}
SPEC = load_spec(CONTENT)
IN_PERCENT = load_spec(CONTENT | {"target": {"name": "rate", "unit": "%"}})


def write_book(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, rows in sheets.items():
            pd.DataFrame(map(pd.Series, rows), dtype=object).to_excel(
                book, sheet_name=name, header=False, index=False, startcol=1
            )
    return path


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_spreadsheets(tmp_path, suffix):
    table = [["Kinetics"], [], HEADER, ["K", "M", "1/s"], CLEAN[0], [310, "0,25", 2.25], CLEAN[2]]
    rows = read_rows(write_book(tmp_path / f"a.{suffix}", about=[["By", "Ann"]], data=table), SPEC)
    assert (rows.values.to_numpy().tolist(), rows.lines.tolist()) == (CLEAN, [5, 6, 7])
    path = write_book(tmp_path / f"b.{suffix}", blank=[], Mon=table, Tue=table[:-1])
    with pytest.raises(TableError, match=r"'Mon', 'Tue'\. Choose with --sheet"):
        read_rows(path, SPEC)
    assert [len(read_rows(path, SPEC, sheet=sheet)) for sheet in ("tue", 2, "all")] == [2, 3, 5]


def test_a_number_left_as_text_in_a_spreadsheet_may_have_two_readings(tmp_path):
    path = write_book(tmp_path / "a.xlsx", data=[HEADER, [1, 2, 1.234], [1, 2, "1.234"]])
    with pytest.raises(TableError, match=r"row 3.*--decimal"):
        read_rows(path, SPEC)
    assert read_rows(path, SPEC, decimal=",").values["rate"].tolist() == [1.234, 1234]


def saved(book):
    content = io.BytesIO()
    book.save(content)
    return Upload("book", content.getvalue())


def xlsx(last, number_format="General", change=lambda sheet: None):
    """The header and one row, whose last cell is given."""
    book = openpyxl.Workbook()
    book.active.append(HEADER)
    book.active.append([1, 2, last])
    book.active["C2"].number_format = number_format
    change(book.active)
    return saved(book)


def xls(last, number_format="General", change=lambda sheet: None):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet", cell_overwrite_ok=True)
    for column, (name, value) in enumerate(zip(HEADER, [1, 2, last], strict=True)):
        sheet.write(0, column, name)
        sheet.write(1, column, value, xlwt.easyxf(num_format_str=number_format if column == 2 else "General"))
    change(sheet)
    return saved(book)


def edited(file, part, old, new):
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(file.content)) as before, zipfile.ZipFile(content, "w") as after:
        assert old.encode() in before.read(part)
        for name in before.namelist():
            after.writestr(name, before.read(name).replace(old.encode(), new.encode()))
    return Upload("book", content.getvalue())


def ods(attributes, text):
    content = io.BytesIO()
    pd.DataFrame([[1, 2, 7]], columns=HEADER).to_excel(content, engine="odf", index=False, sheet_name="Sheet")
    file = Upload("book", content.getvalue())
    xml = zipfile.ZipFile(content).read("content.xml").decode()
    last = xml[xml.rindex("<table:table-cell") : xml.rindex("</table:table-row>")]
    paragraph = f"<text:p>{text}</text:p>" if text else ""
    return edited(file, "content.xml", last, f"<table:table-cell {attributes}>{paragraph}</table:table-cell>")


FORMULA = 'table:formula="of:=[.A2]/0"'
FAULTS = {
    "xlsx error": lambda: xlsx("#DIV/0!"),
    "xlsx formula": lambda: xlsx("=A2*B2"),
    "xlsx formula left at 0": lambda: edited(xlsx("=A2"), "xl/worksheets/sheet1.xml", "<v />", "<v>0</v>"),
    "xls error": lambda: xls(1, change=lambda sheet: sheet.row(1).set_cell_error(2, "#DIV/0!")),
    "ods error": lambda: ods(f'{FORMULA} office:value-type="string" office:string-value=""', "#DIV/0!"),
    "ods error stored as 0": lambda: ods(f'{FORMULA} office:value-type="float" office:value="0"', "#DIV/0!"),
    "ods formula": lambda: ods(FORMULA, ""),
}


@pytest.mark.parametrize("name", FAULTS)
def test_an_error_or_uncalculated_formula_is_neither_empty_nor_zero(name):
    with pytest.raises(TableError, match=r"sheet 'Sheet', row 2, column 'rate'.*formula or error"):
        read_rows(FAULTS[name](), SPEC)


def test_a_calculated_formula_is_its_value():
    file = edited(xlsx("=A2*B2"), "xl/worksheets/sheet1.xml", "<v />", "<v>2</v>")
    assert read_rows(file, SPEC).values["rate"].tolist() == [2]


PERCENTAGES = {
    "xlsx": lambda: xlsx(0.12345, "0%"),
    "xlsx, custom": lambda: xlsx(0.12345, "0.0 %;[Red]-0.0 %"),
    "xls": lambda: xls(0.12345, "0.00%"),
    "ods": lambda: ods('office:value-type="percentage" office:value="0.12345"', "12%"),
}


@pytest.mark.parametrize("name", PERCENTAGES)
def test_a_cell_formatted_as_a_percentage(name):
    assert [read_rows(PERCENTAGES[name](), spec).values["rate"][0] for spec in (IN_PERCENT, SPEC)] == [
        12.345,
        0.12345,
    ]


@pytest.mark.parametrize("write", [xlsx, xls])
def test_a_percent_sign_that_is_only_shown_scales_nothing(write):
    assert read_rows(write(12.5, '0.0"%"'), IN_PERCENT).values["rate"][0] == 12.5


@pytest.mark.parametrize("write", [xlsx, xls])
def test_a_number_that_became_a_date_is_refused(write):
    with pytest.raises(TableError, match="is a date or a time"):
        read_rows(write(datetime.date(2024, 5, 1), "yyyy-mm-dd"), SPEC)


def test_a_merged_setting_holds_for_its_rows_and_hidden_rows_are_told():
    def change(sheet):
        sheet.append([None, 3, 8])
        sheet.append([None, 4, None])
        sheet.merge_cells("A2:A4")
        sheet.merge_cells("C3:C4")
        sheet.row_dimensions[3].hidden = True

    rows = read_rows(xlsx(7, change=change), SPEC)
    assert (rows.values.to_numpy().tolist(), rows.skipped) == ([[1, 2, 7], [1, 3, 8]], 1)
    assert "hides row 3" in rows.notes[0]


def test_a_table_on_its_side(tmp_path):
    path = write_book(tmp_path / "a.xlsx", data=[["Kinetics"], *zip(HEADER, *CLEAN, strict=True)])
    assert read_rows(path, SPEC).values.to_numpy().tolist() == CLEAN


def test_an_xls_whose_sectors_form_a_loop():
    content = bytearray(xls(7).content)
    entry = content.index("Workbook".encode("utf-16-le"))
    content[entry + 120 : entry + 124] = (100).to_bytes(4, "little")  # Small enough for the short sectors,
    content[entry - 12 : entry - 4] = (4).to_bytes(4, "little") + (512).to_bytes(
        4, "little"
    )  # which are now in sector 4,
    content[60:68] = (3).to_bytes(4, "little") + (1).to_bytes(4, "little")  # linked by a sector of zeros.
    with pytest.raises(TableError, match="it is damaged"):
        read_rows(Upload("book", bytes(content)), SPEC)


def test_formatting_far_from_the_table_is_no_obstacle():
    file = xlsx(7, change=lambda sheet: setattr(sheet["XFD1048576"], "number_format", "0%"))
    assert len(read_rows(file, SPEC)) == 1
