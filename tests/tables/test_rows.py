import json
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest

from loop.errors import TableError
from loop.spec import load_spec
from loop.tables import delimited
from loop.tables.encoding import decode
from loop.tables.rows import read_rows
from loop.tables.sources import Upload

CLEAN = [[300.5, 0.125, 1234.5], [310.0, 0.25, 2.25], [320.25, 1.5, -3.5e-05]]
FRAME = pd.DataFrame(CLEAN, columns=["T", "conc", "rate"])
BODY = "300.5,0.125,1234.5\n310,0.25,2.25\n320.25,1.5,-3.5e-05\n"
CSV = "T,conc,rate\n" + BODY
GERMAN = CSV.replace(",", ";").replace(".", ",")
CELSIUS = "27.35,0.125,1234.5\n36.85,0.25,2.25\n47.1,1.5,-3.5e-05\n"
SIX = (
    "T,conc,rate\n301,0.11,5.37\n317,0.23,2.91\n322,0.52,8.13\n338,0.31,4.46\n345,0.97,9.72\n351,0.65,1.58\n"
)
SPACED = BODY.replace(",", "  ")


def make_spec(target=None, variables=None, **more):
    variables = variables or {"T": {"unit": "K"}, "conc": {}}
    return load_spec(
        {"name": "c", "target": {"name": "rate", **(target or {})}, "variables": variables, **more}
    )


SPEC = make_spec()


def read(content, spec=SPEC, **options):
    return read_rows(
        Upload("lab.txt", content if isinstance(content, bytes) else content.encode()), spec, **options
    )


def labelled(*last_rows):
    return (
        "id,T,conc,rate\n"
        + "".join(f"s{i},{row}\n" for i, row in enumerate(BODY.split()))
        + "\n".join(last_rows)
    )


SAME = {
    "tabs": CSV.replace(",", "\t"),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": '"' + GERMAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234"),
    "thousands commas": CSV.replace("1234.5", '"1,234.5"'),
    "typeset minus, Fortran exponent": CSV.replace("-3.5e", "−3.5D"),
    "utf-16": CSV.replace("T,", "T (K),").replace("\n", "\r\n").encode("utf-16"),
    "byte order mark": CSV.encode("utf-8-sig"),
    "windows text": ("Température à l'étuve\r\n" + GERMAN).encode("cp1252"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "case and spaces": " t , CONC,Rate \n" + BODY.replace(",", ", "),
    "title that names the columns": 'Rate against T and conc\n"Bob\nOperator;3;4\n\n' + CSV,
    "comments": "# T, conc, rate\n" + CSV.replace("310", '# 5" pipe\n#305,0.2,9\n\n,,\n310'),
    "commented header": "# from the logger\n# T conc rate\n" + SPACED,
    "commented units": "# T conc rate\n# K M 1/s\n" + SPACED,
    "aligned, with a title": "rate vs T and conc\n\nT (K)  conc  rate [1/s]\n" + SPACED + "End of the file\n",
    "units row": "T,conc,rate\nK,mol/L,1/s\n" + BODY,
    "units in other units": "T [°C],conc,rate\n27.35,0.125,1234.5\n36.85,0.25,2.25\n47.1,1.5,-3.5e-05",
    "units row in other units": "T,conc,rate\n(mK),-,\n3005e2,.125,1234.5\n31e4,.25,2.25\n320250,1.5,-3.5e-5",
    "header wrapped in its cell": '"T\n(K)",conc,rate\n' + BODY,
    "unit after a slash": "T/K,conc,rate\n" + BODY,
    "unit after an underscore": "T_K,conc,rate\n" + BODY,
    "unit in the cells": CSV.replace("310", "310 K"),
    "trailing separators": "T,conc,rate\n" + BODY.replace("\n", ",\n"),
    "markdown": "```\n|T|conc|rate|\n|---|--:|---|\n"
    + "".join(f"|{r}|\n" for r in BODY.replace(",", "|").split()),
    "footer": CSV + "\nExported by LabSoft 2.1\n",
    "samples named with #": labelled().replace("\ns", "\n#"),
    "total in a setting's column": CSV + "Total,,1236.75\n",
    "total of everything": labelled("Total,930.75,1.875,1236.75"),
    "total without a target": labelled("Total,930.75,,"),
    "block of statistics": labelled("", "Mean,310.3,0.625,412.2", "SD,9.9,0.76,712", "Max,320.25,1.5,1234.5"),
    "subtotal": labelled().replace("s2", "Subtotal A,610.5,0.375,1236.75\ns2"),
    "an operator named Max": labelled().replace("s2", "Max"),
    "a quality called average": "T,conc,rate,quality\n" + BODY.replace("2.25", "2.25,average"),
    "remarks left off": "T,conc,rate,note\n" + BODY.replace("2.25", '2.25,"average,\nor so"'),
    "separator line": "sep=;\n" + GERMAN,
    "full-width digits": CSV.replace("310", "３１０"),
    "units above": "°C,,1/s\nT,conc,rate\n" + CELSIUS,
    "units above, one of them": "Kinetics\n[°C],,\nT,conc,rate\n" + CELSIUS,
    "units above, some unknown": "°C,OD600,a.u\nT,conc,rate\n" + CELSIUS,
    "long names above": "Temperature (°C),Substrate,Initial rate\nT,conc,rate\n" + CELSIUS,
    "units two rows above": "Units: °C,M,1/s\nTemperature,Substrate,Speed\nT,conc,rate\n" + CELSIUS,
    "units two rows below": "T,conc,rate\nTemperature,Substrate,Speed\nCelsius,M,1/s\n" + CELSIUS,
    "json with units": json.dumps({"units": {"T": "°C"}, **FRAME.to_dict("list"), "T": [27.35, 36.85, 47.1]}),
    "long names below": "T,conc,rate\nTemperature (°C),Substrate,Initial rate\n" + CELSIUS,
    "units above, among spaces": "# °C M 1/s\n# T conc rate\n" + CELSIUS.replace(",", " "),
    "commented units, one empty": "T,conc,rate\n# °C,,1/s\n" + CELSIUS,
    "unit in a comment": "# Column 1: T in °C\n# by Ann\nT,conc,rate\n" + CELSIUS,
    "unit in the title": "Rate against T (°C)\n\n\nT,conc,rate\n" + CELSIUS,
    "unit in a column": "conc,rate,T,unit\n.125,1234.5,27.35,°C\n.25,2.25,36.85,°C\n1.5,-3.5e-5,47.1,°C",
    "a pure number's unit": "T,conc,rate\n°C,1,1/s\n" + CELSIUS,
    "a unit that is a digit": "T;conc;rate\n[K];[5];[1]\n300,5;0,125;1.234,5\n" + GERMAN.split("\n", 2)[2],
    "details that look like units": "Room T (°C)\nT (°F),70\nBatch,C\nid,T,conc,rate\n"
    + labelled().split("\n", 1)[1],
    "column letters above": "A,B,C,D\nid,conc,T,rate\n"
    "a,.125,300.5,1234.5\nb,.25,310,2.25\nc,1.5,320.25,-3.5e-5",
    "groups above": "Settings,,Results\n" + CSV,
    "on its side": "Kinetics\n" + FRAME.T.to_csv(header=False),
    "on its side, with units": "rate;1/s;1234,5;2,25;-3,5e-5\nT;°C;27,35;36,85;47,1\nconc;;0,125;0,25;1,5\n",
    "percentages before a total": "T,conc,rate,load\n"
    + BODY.replace("\n", ",75%\n", 3).replace("75%", "9%", 2)
    + "Total,,1236.75,",
    "R's row names": '"T" "conc" "rate"\n'
    + "".join(f'"run {i}" {row}\n' for i, row in enumerate(SPACED.splitlines())),
    "R's row names, with commas": '"T","conc","rate"\n' + "".join(f'"7",{row}\n' for row in BODY.split()),
    "a printed data frame": FRAME.to_string(),
    "a remark after the numbers": "T conc rate\n" + SPACED.replace("2.25", "2.25 # 2 bubbles"),
    "a date with its time": "when T conc rate\n"
    + "".join(f"2024-03-01 9:30:00 {row}\n" for row in SPACED.splitlines()),
    "a date and a time": "day hour T conc rate\n"
    + "".join(f"2024-03-01 9:30:00 {row}\n" for row in SPACED.splitlines()),
    "one sample named with #": labelled().replace("s1", "#2"),
    "samples named like summaries": labelled().replace("s0", "Total RNA").replace("s2", "mean field"),
    "a standard": labelled().replace("s1", "Std"),
    "statistics beside the table": "T,conc,rate,,Mean,412\n"
    + BODY.replace("\n", ",,,\n").replace("2.25,,,", "2.25,,Total,1237"),
    "brackets without a unit": "T (sample),conc,rate\n" + BODY,
    "another unit after an underscore": "T_C,conc,rate,T_wall\n" + CELSIUS.replace("\n", ",5\n"),
    "a unit as R spells it": "T..degC.,conc,rate\n" + CELSIUS,
    "the unit of the first axis": "Horizontal Units,°C\nVertical Units,°F\nPoints,3\n\nT,conc,rate\n"
    + CELSIUS,
    "units of channels": "Y_Unit_Label,mV,°C\nX0,0,0\nX_Value,rate,T,conc\n"
    "0,1234.5,27.35,.125\n1,2.25,36.85,.25\n2,-3.5e-5,47.1,1.5",
    "json by index": FRAME.to_json(orient="index"),
    "results below": CSV + ",,\nslope,2.05,\nR2,0.99,1\n\nOperator,Ann,Lee\n",
    "a subheading": "T,conc,rate\nHeating,,\n" + BODY,
    "a comment with a word for each column": "T conc rate\n# first morning run\n" + SPACED,
    "an operator named Celsius": "Operator,Celsius\nid,T,conc,rate\n" + labelled().split("\n", 1)[1],
    "a unit after a space": "T degC,conc,rate\n" + CELSIUS,
    "json rows": FRAME.to_json(orient="records"),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json columns": json.dumps(FRAME.to_dict("list")),
    "json from pandas": FRAME.to_json(),
    "json split": FRAME.to_json(orient="split"),
    "json under a key": json.dumps({"by": "robot", "rows": FRAME.to_dict("records")}),
    "parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name):
    rows = read(SAME[name])
    assert rows.values.to_numpy().tolist() == CLEAN
    assert (list(rows.values), rows.skipped) == (["T", "conc", "rate"], 0)


REFUSED = {
    "": "is empty",
    "T,conc,rate\n": "no rows",
    "T,conc,rat\n1,2,3": r"line 1: there is no column 'rate' among.*Did you mean 'rat'",
    "title\nT;cocn;rate\n1;2;3": r"line 2: there is no column 'conc'",
    BODY: "there is no column",
    "T,conc,rate,Rate,rate\n1,2,3,4,5": "columns 3 .* and 5 .* could both be rate",
    "T,conc,rate (mean),rate (sd)\n1,2,3,4": "could both be rate",
    "T,conc,rate/conc\n1,2,3": "no column 'rate'",
    CSV + "1,2,<0.01": r"line 5, column 'rate': '<0.01' is a limit.*--where",
    CSV + "1,2,#DIV/0!": r"line 5, column 'rate': '#DIV/0!' is a spreadsheet",
    CSV + "#REF!,2,3": r"line 5, column 'T': '#REF!'",
    CSV + "1,2,n.d.\n1,,3": r"line 5.*'n.d.' is not a finite number.*See also line 6",
    CSV + "1,,3": r"line 5, column 'conc': the cell is empty",
    CSV + "1,2,1e999": "not a finite number",
    CSV + "1,2,1.2.3": "not a finite number",
    "T,conc,rate\n5 K,2 M,3 s\n" + BODY: "line 2, column 'conc'",
    "T,conc,rate\nlow,high,none yet\n" + BODY: "'low' is not a known unit",
    'T,conc,rate\n1,2,"1,234"\n1,2,5': r"line 2.*could be 1.234 \(a decimal\) or 1234.*--decimal",
    "T\tconc\trate\n1\t2\t1,234\n1\t2\t0.5": "--decimal",
    "T;conc;rate\n1;0,5;1.234\n1;2;950": "--decimal",
    CSV + "4;5;6": "line 5: '4;5;6' is not separated as the header",
    "T;conc;rate\n" + BODY: "line 2: .* is not separated as the header",
    CSV + "1,2,3,5": "line 5 has 4 cells",
    "T,conc,rate,note\n1,2,3,\n1,5,2,3,\n1,2,4,": "line 3 has 5 cells",
    "T,conc,rate,pH\n1,2,3,7\n1,2,7\n": "line 3 has 3 cells",
    "T conc rate pH\n1 2 3 7\n1 2 7\n": "line 3 has 3 cells",
    'T,conc,rate,note\n1,2,3,"open\n4,5,6,\n': "line 2: a quotation mark",
    'T,conc,rate,note\n1,2,3,ok\n1,2,3,"\n4,5,6,"\n': "line 3: a quotation mark",
    "T (kg),conc,rate\n" + BODY: "'kg' cannot be converted to the spec's 'K'",
    "T (9^9^9^9),conc,rate\n" + BODY: "not a known unit",
    "T (K),conc,rate\n°C,,\n" + BODY: "the header says 'K', but the row below says '°C'",
    CSV + "\n" + CSV: "2 tables .* lines 1, 6. Choose with --table",
    labelled("Mean,1,2,3"): "line 5 is labelled 'Mean'",
    labelled("Mean s0,1,2,3"): "line 5 is labelled 'Mean s0'",
    labelled("Mean control,310,0.63,420"): "line 5 is labelled 'Mean control'",
    labelled("Weighted mean,1,2,3"): "line 5 is labelled 'Weighted mean'",
    CSV + "930.75,1.875,1236.75": "line 5 is the sum of the rows above",
    "T,conc,rate\n1,1,2\n2,1,4\n3,1,7\n4,1,8\n10,4,21": "line 6 is the sum of the rows above",
    "T,conc,rate\n1,1,2\n2,1,4\n3,1,7\n4,1,8\n2.5,1,5.25": "line 6 is the mean of the rows above",
    "T conc pH rate\n1 2 7 3\n1 2 3\n": "line 3 has 3 cells",
    '"id","T","conc","rate"\n"a",1,2,3,5\n': "line 2 has 5 cells",
    "T\tconc\trate\n1\t2\t3\t4\n": "line 2 has 4 cells.*row names",
    "T_B,T_C,conc,rate\n1,2,3,4": "no column 'T' among 'T_B'",
    "T_wall,conc,rate\n" + BODY: "there is no column 'T'",
    CSV + "\nNA,2,3": "line 6, column 'T': the cell says 'NA'",
    CSV + "\nlow,2,3\n4,5,6": "line 6, column 'T': 'low'",
    labelled("Median,310,0.25,2.25"): "line 5 is labelled 'Median'",
    labelled(",930.75,1.875,1236.75"): "line 5 is the sum of the rows above",
    CSV + "\n310.3,0.625,412.2": "line 6 is the mean of the rows above",
    SIX + "1974,2.79,32.17\n360,0.5,3\n": "line 8 is the sum of the rows above",
    SIX + "\n329,0.465,5.36\n19,0.32,3.08\n": "line 9 is the mean of the rows above",
    SIX + "329,0.47,5.362\n": "line 8 is the mean of the rows above",
    SIX.replace("\n", "\n1974,2.79,32.17\n", 1): "line 2 is the sum of the rows below",
    labelled(",930.75,1.875,1236.75", *["s,1,2,3"] * 3): "line 5 is the sum of the rows",
    SIX.replace("\n338", "\n\n338") + "\n1034,1.93,15.76\n": "line 10 is the sum",
    "°C,,\nT (K),conc,rate\n" + BODY: "the row above says '°C', but the header says 'K'",
    "kg,M,1/s\n" + CSV: "'kg' cannot be converted",
    "conc T rate\n°C 1/s\n" + SPACED: "not one word for each column",
    "conc,rate,T,unit\n1,2,3,K\n1,2,3,°C": "line 3, column 'unit': the unit changes from 'K' to '°C'",
    "T,conc,rate\n1,2,12%\n1,3,0.13": "line 3, column 'rate': 0.13 has no % sign",
    CSV + "°C,,\n20,1,1": "line 5, column 'T': the unit changes from 'K' to '°C'",
    "T,conc,rate\n5%,2,3": "'%' cannot be converted",
    CSV + "1,01.05.2024,3": "is a date or a time",
    "T,1,2\nconc,3,4\nrate,5,<6": "column 3, row 'rate': '<6' is a limit",
    "T,1,2\nconc,3\nrate,5,6": "there is no column",
    '[{"T": 1, "conc": 2, "rate": 3, "rate": 4}]': "same key twice",
    '[{"T": 1, "conc": true, "rate": 3}]': "row 1, column 'conc': 'True'",
    '[["T", "conc", "rate"], [1, 2]]': "rows differ in length",
    '[{"T": 1,': "line 1: this is not valid JSON",
    "[" * 100_000: "nested too deeply",
    "PK\x03\x04 cut short": "cannot be opened as a spreadsheet",
    "PAR1 cut short": "damaged Parquet",
}


@pytest.mark.parametrize("content", REFUSED, ids=list(REFUSED.values()))
def test_a_doubtful_file_is_refused_with_the_place_and_cause(content):
    with pytest.raises(TableError, match=REFUSED[content]):
        read(content)


@pytest.mark.parametrize(("decimal", "rate"), [(".", 1234), (",", 1.234)])
def test_the_decimal_mark_can_be_chosen(decimal, rate):
    assert read("T;conc;rate\n1;2;1,234", decimal=decimal).values["rate"][0] == rate


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_short_texts_full_of_symbols_keep_their_encoding(encoding):
    words = ["T (°C)", '"µs"', "#cm²", "±", "€", "Größe", "É", *["ΔT", "−1", "温度"] * (encoding != "cp1252")]
    for text in map(",".join, product(words, repeat=2)):
        assert decode(text.encode(encoding)) == text


def test_other_cells_settle_the_decimal_mark():
    assert read("T;conc;rate\n1;0,5;1,234").values["rate"][0] == 1.234
    assert read('T,conc,rate\n"1,330",2,"2,345.5"').values["T"][0] == 1330
    assert read('T,conc,rate\n1,2,"1,234"\n1,2,"2,345.5"').values["rate"].tolist() == [1234, 2345.5]


@pytest.mark.parametrize(
    "rows",
    [
        "1,1,2\n2,2,4\n3,3,6\n6,6,12",
        "0,0,0.1\n1,1,2.1\n2,2,3.9\n3,3,6.1",
        "1,1,2\n2,2,4\n3,3,6\n4,4,8\n10,10,20",
        "4,1,1\n8,1,2\n20,1,5\n24,1,6\n14,1,3.5",
        "1,1,10\n1,3,14\n3,1,16\n3,3,24\n2,2,16",
        "1,1,2\n1,3,4\n3,1,4\n3,3,6\n2,0,2\n2,4,6\n2,2,4",
    ],
)
def test_exact_series_and_centre_points_are_not_summaries(rows):
    assert len(read("T,conc,rate\n" + rows)) == len(rows.split())


def test_coarse_replicates_in_blocks_are_not_summaries():
    rng = np.random.default_rng(0)
    for _ in range(20):
        readings = rng.integers(51, 54, (6, 5)) / 10
        blocks = ["".join(f"{300 + i},1,{y}\n" for y in block) for i, block in enumerate(readings)]
        assert len(read("T,conc,rate\n" + "\n".join(blocks))) == 30


@pytest.mark.parametrize(
    ("header", "unit", "value"),
    [("x", "%", 12.5), ("x (%)", None, 12.5), ("x", None, 0.125), ("x", "ppm", 125e3)],
)
def test_percentages(header, unit, value):
    rows = read(f"{header};rate\n12,5 %;1\n0;2", make_spec(variables={"x": {"unit": unit}}))
    assert rows.values["x"].tolist() == [value, 0]


def test_batches_of_a_long_text_join_up(monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH", 10)
    rows = read('Title\nT,conc,rate,note\n1,2,3\n4,5,6\n7,8,9,"a"\n2,2,3,"b,\nc"\n3,3,1,d\n')
    assert rows.values["rate"].tolist() == [3, 6, 9, 3, 1]
    assert (rows.lines.tolist(), rows.extras["note"].tolist()) == (
        [3, 4, 5, 6, 8],
        ["", "", "a", "b,\nc", "d"],
    )


def test_thirty_variables():
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(50, 31)), columns=[*(f"x{i}" for i in range(30)), "rate"]
    )
    spec = make_spec(variables={name: {} for name in frame.columns[:-1]})
    np.testing.assert_array_equal(read(frame.to_csv(sep=";", decimal=","), spec).values, frame)


def test_means_of_replicates_and_the_choice_between_them():
    text = "T,conc,rep,rate\n1,2,1,3\n1,2,2,4\n1,2,mean,3.5\n1,2,SD,0.7\n2,2,1,5\n2,2,2,7\n2,2,mean,6\n"
    assert read(text).values["rate"].tolist() == [3, 4, 5, 7]
    assert read(text, where="rep == 'mean'").values["rate"].tolist() == [3.5, 6]
    with pytest.raises(TableError, match="line 4 is labelled 'mean'"):
        read(text.replace("3.5", "4"))


@pytest.mark.parametrize(
    "rows",
    ["a,1,1,2\nb,2,2,4\nTotal RNA,3,3,6\nc,4,4,8", "a,5,1,10.1\nb,5,1,10.3\nc,5,1,10.2\nTotal RNA,5,1,10.2"],
)
def test_a_sample_named_total_is_kept_though_its_numbers_happen_to_fit(rows):
    assert len(read("id,T,conc,rate\n" + rows)) == 4


def test_a_table_of_means_is_data():
    assert len(read(labelled().replace("\ns", "\nmean "))) == 3


def test_what_is_left_out_is_told():
    rows = read(CSV + "1,2,\n3,4,NA\n#5,6,7\nTotal,,9")
    assert (rows.lines.tolist(), rows.skipped) == ([2, 3, 4], 2)
    assert ["line 7" in rows.notes[0], "line 8" in rows.notes[1]] == [True, True]


def test_stacked_tables_keep_their_own_order_and_units():
    text = "T,conc,rate\n1,2,3\n\nPoints:,1,1\nrate,T (°C),conc\n6,4,5\n"
    assert read(text, table=2).values.to_numpy().tolist() == [[277.15, 5, 6]]
    assert read(text, table="all").lines.tolist() == [2, 6]
    text = "K,M,\nT,conc,rate\n1,2,3\n°C,M,\nT,conc,rate\n4,5,6\n"
    assert read(text, table="all").values["T"].tolist() == [1, 277.15]
    with pytest.raises(TableError, match="conc is in 'mM' here, but in 'M'"):
        read("T,conc (M),rate\n1,2,3\nT,conc (mM),rate\n1,2,3", table="all")


def test_names_that_differ_in_case_stay_apart():
    spec = make_spec(variables={"T": {}, "t": {}})
    assert read("t (s),T (K),RATE\n1,2,3", spec).values.iloc[0].to_dict() == {"T": 2, "t": 1, "rate": 3}


def test_headers_with_spaces_in_a_table_of_spaces():
    spec = make_spec(variables={"I": {"column": "Plasma current", "unit": "MA"}})
    rows = read("shot Plasma current (kA) rate\nA1 700 3\n", spec)
    assert rows.values.to_numpy().tolist() == [[0.7, 3]]


@pytest.mark.parametrize(
    ("stated", "wanted", "value"),
    [
        ("s-¹", "1/min", 120),
        ("mPa·s", "Pa.s", 0.002),
        ("10^19 m-3", "cm^-3", 2e13),
        ("deg C", "K", 275.15),
        ("KPa", "kPa", 2),
        ("mTorr", "torr", 0.002),
        ("MOhm", "kohm", 2000),
    ],
)
def test_units_as_labs_spell_them(stated, wanted, value):
    spec = make_spec(variables={"x": {"unit": wanted}})
    assert read(f"x [{stated}],rate\n2,1", spec).values["x"][0] == value


@pytest.mark.parametrize(("stated", "wanted"), [("Hz", "rad/s"), ("rpm", "Hz"), ("MA", "mA")])
def test_treacherous_units_are_refused(stated, wanted):
    with pytest.raises(TableError, match="cannot be converted"):
        read(f"x ({stated}),rate\n2,1", make_spec(variables={"x": {"unit": wanted}}))


@pytest.mark.parametrize(
    ("headers", "sigma"),
    [("rate,err", 9), ("rate (°F),err", 5), ("rate,err (mK)", 0.009), ("rate,err (%)", 4.5)],
)
def test_sigma_is_a_difference_in_the_unit_of_the_target(headers, sigma):
    rows = read(f"T,conc,{headers}\n1,2,50,9", make_spec({"unit": "K", "sigma": "err"}))
    assert rows.sigma == pytest.approx([sigma])


def test_labels_and_extras():
    spec = make_spec({"sigma": 0.5, "group": "day"}, id="shot")
    rows = read("Run,shot,day,T,conc,rate,note\nr3-7,007,Mon,1,2,3,=1+1\n12,8.0,Tue,1,2,3,NA\n", spec)
    assert rows.runs.tolist() == ["R3-07", None]
    assert (rows.ids.tolist(), rows.groups.tolist()) == (["007", "8"], ["Mon", "Tue"])
    assert rows.sigma.tolist() == [0.5, 0.5]
    assert rows.extras.to_dict("list") == {"Run": ["r3-7", "12"], "note": ["=1+1", "NA"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("T,conc,rate,err,shot\n1,2,3,0,a", "line 2, column 'err': sigma is 0"),
        ("T,conc,rate,err,shot\n1,2,3,1,a\n1,2,4,1,a", "line 3: the id 'a' is also that of .*line 2"),
        ("T,conc,rate,shot\n1,2,3,a", "no column 'err'"),
    ],
)
def test_sigma_and_ids_are_checked(content, message):
    with pytest.raises(TableError, match=message):
        read(content, make_spec({"sigma": "err"}, id="shot"))


def test_a_default_fills_a_missing_column():
    rows = read(CSV, make_spec(variables={"T": {}, "pH": {"default": 7}}))
    assert rows.values["pH"].tolist() == [7, 7, 7]
    assert "default" in rows.notes[0]


def test_where_uses_any_column_before_cells_are_checked():
    text = "the lab,T (°C),conc,rate,q\nA,0,2,<1,1\nB,0,2,3,1\nB,50,2,4,1\nC,0,2,5,1\nB,0,2,6,9\n"
    rows = read(text, where="`the lab` not in ('C') and rate != '<1' and 273 < T < 300 and q < 2")
    assert (rows.values["rate"].tolist(), rows.filtered) == ([3], 4)
    with pytest.raises(TableError, match="none of the 5 rows"):
        read(text, where="q > 10")


def test_rows_to_predict_need_no_target():
    spec = make_spec({"sigma": "err", "group": "day"}, {"x": {}})
    assert read("x\n1,5\n2\n", spec, with_target=False).values.to_dict("list") == {"x": [1.5, 2]}
    rows = read("x,rate\n1,\n2,3\n", spec, with_target=False)
    np.testing.assert_array_equal(rows.values, [[1, np.nan], [2, 3]])


def test_data_frames():
    frame = (
        FRAME.astype({"conc": object}).set_index("T").assign(when=pd.Timestamp("2024-03-01"), n=[1, None, 3])
    )
    rows = read_rows(frame, SPEC)
    assert rows.values.to_numpy().tolist() == CLEAN
    assert rows.extras.to_dict("list") == {"when": ["2024-03-01"] * 3, "n": ["1", "", "3"]}
    assert read_rows(FRAME.astype("Sparse[float]"), SPEC).values.to_numpy().tolist() == CLEAN
    assert len(read_rows(pd.concat([FRAME, FRAME.sum().to_frame("Total").T]), SPEC)) == 3
    with pytest.raises(TableError, match="DataFrame, row 2, column 'conc'"):
        read_rows(FRAME.assign(conc=[1, np.nan, 2]), SPEC)


def test_standard_input_and_no_pint_for_equal_units():
    script = (
        "import sys; from loop.spec import load_spec; from loop.tables.rows import read_rows;"
        f"print(len(read_rows('-', load_spec({SPEC.to_json()}))), 'pint' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=b"T (K),conc,rate\n1,2,3", capture_output=True
    )
    assert done.stdout.split() == [b"1", b"False"], done.stderr


def test_floats_come_back_exactly():
    numbers = np.random.default_rng(0).integers(0, 2**64, (3000, 3), dtype=np.uint64).view(float)
    frame = pd.DataFrame(numbers[np.isfinite(numbers).all(axis=1)], columns=FRAME.columns)
    texts = frame.to_csv(), frame.to_csv(sep=";", decimal=","), json.dumps(frame.to_dict("records"))
    for rows in (read_rows(frame, SPEC), *map(read, texts)):
        np.testing.assert_array_equal(rows.values, frame)
