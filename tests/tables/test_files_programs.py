"""What SPSS, Stata, SAS and Qualtrics write gives the values that they show."""

import datetime
import gzip
import math
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from tables.workbooks import xlsx

import priorly
from priorly.errors import DataError
from priorly.tables.files import part
from priorly.tables.labels import to_labels
from priorly.tables.reading import open_table

DAY = datetime.date(2024, 3, 10)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


@pytest.fixture(params=["read", "scanned"])
def both(request, monkeypatch):
    """A column as numbers and one as labels, with None for what is missing."""

    def both(path, number, label):
        table = open_table(path, [number, label])
        if request.param == "read":
            columns = table.read([number], [label])
            numbers, (codes, levels) = columns.numbers[number], columns.labels[label]
        else:
            monkeypatch.setattr(part, "LARGE_BYTES", 0)
            monkeypatch.setattr(part, "LARGE_ROWS", 0)
            scan = table.scan([number], [label])
            rows = scan.frame.sort(scan.row).select(scan.numbers[number], scan.labels[label]).to_native().fetchall()
            numbers, (codes, levels) = [x for x, _ in rows], to_labels([g for _, g in rows])
        return [None if x is None or math.isnan(x) else x for x in numbers], [
            levels[code] if code >= 0 else None for code in codes
        ]

    return both


WRITERS = {
    "sav": pyreadstat.write_sav,
    "zsav": lambda *arguments, **options: pyreadstat.write_sav(*arguments, compress=True, **options),
    "dta": pyreadstat.write_dta,
    "old dta": lambda *arguments, **options: pyreadstat.write_dta(*arguments, version=10, **options),
    "por": pyreadstat.write_por,
    "xpt": pyreadstat.write_xport,
    "old xpt": lambda *arguments: pyreadstat.write_xport(*arguments, file_format_version=5),
}


@pytest.mark.parametrize("form", WRITERS)
def test_numbers_text_and_dates(path, both, form):
    frame = pd.DataFrame({"X": [1.234, None, -2], "G": ["007", "", 'a "b"'], "D": [DAY, DAY, None]})
    WRITERS[form](frame, path)
    assert both(path, "X", "G") == ([1.234, None, -2], ["007", None, 'a "b"'])
    assert both(path, "X", "D")[1] == ["2024-03-10", "2024-03-10", None]
    assert len(open_table(path, ["X"]).read(["X"], []).numbers["X"]) == 3
    with pytest.raises(DataError, match='"2024-03-10" is not a number'):
        both(path, "D", "G")


@pytest.mark.parametrize("form", ["sav", "zsav", "dta", "old dta"])
def test_a_labelled_column_is_codes_or_labels(path, both, form):
    labels = {"g": {1: "Low", 3: "High", 4: "Other", 5: "Other"}}
    WRITERS[form](pd.DataFrame({"g": [3, 2, 1, 4, 5, None]}), path, variable_value_labels=labels)
    assert both(path, "g", "g") == ([3, 2, 1, 4, 5, None], ["High", "2", "Low", "Other (4)", "Other (5)", None])


def test_a_model_takes_labels_for_an_index_and_codes_for_numbers(path):
    frame = pd.DataFrame({"arm": [1, 1, 2], "k": [2, 3, 1]})
    pyreadstat.write_sav(frame, path, variable_value_labels={"arm": {1: "Café", 2: "Drug"}, "k": {1: "Once"}})
    assert priorly.fit("r[arm] ~ Gamma(1, 1); k ~ Poisson(r[arm])", path)["r[Café]"].mean == pytest.approx(2)
    for test in ('arm == "Drug"', "arm == 2"):
        assert priorly.fit(f"p ~ Beta(1, 1); ({test}) ~ Bernoulli(p)", path)["p"].mean == pytest.approx(0.4)


def test_user_defined_missing_values(path, both):
    frame = pd.DataFrame({"x": [1, 99, -8], "g": ["a", "b", "?"]})
    ranges = {"x": [99, {"lo": -9, "hi": -1}], "g": ["?"]}
    pyreadstat.write_sav(frame, path, missing_ranges=ranges, variable_value_labels={"x": {99: "Refused"}})
    assert both(path, "x", "g") == ([1, None, None], ["a", "b", None])
    assert both(path, "x", "x")[1] == ["1", None, None]
    pyreadstat.write_dta(pd.DataFrame({"x": [1, "a"]}), path, missing_user_values={"x": ["a"]})
    assert both(path, "x", "x") == ([1, None], ["1", None])


def test_single_precision_is_the_decimal_that_it_prints_as(path, both):
    pd.DataFrame({"x": np.float32([0.2, 1234.56, 3, 1e-7])}).to_stata(path)
    assert both(path, "x", "x") == ([0.2, 1234.56, 3, 1e-7], ["0.2", "1234.56", "3", "1e-07"])


def test_refusals(path, monkeypatch):
    pyreadstat.write_sav(pd.DataFrame({"x": np.arange(100.0)}), path)
    whole = path.read_bytes()
    for held, message in [
        (whole[:-100], "cannot be read as a file of SPSS"),
        (whole[:100], "cannot be read as a file of SPSS"),
        (bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011"), "cannot be read as a file of SAS"),
        (gzip.compress(whole), "Decompress it first"),
    ]:
        path.write_bytes(held)
        with pytest.raises(DataError, match=message):
            open_table(path, ["x"]).read(["x"], [])
    path.write_bytes(whole)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(DataError, match=r"SPSS, which needs pyreadstat.*\[labelled\]"):
        open_table(path, ["x"])


def test_the_marks_of_missing_values_in_text(path, both):
    path.write_text("x,g\n.,1\n#NULL!,.\n.a,#NULL!\n.Z,.b\n.5,b.csv\n")
    assert both(path, "x", "g") == ([None] * 4 + [0.5], ["1", None, None, None, "b.csv"])


NAMES, WORDING = ["StartDate", "cond", "Q1", "Q2"], ["Start Date", "cond", "Cups,\nper day?", "Will you come again?"]
IDS = ['{"ImportId":"startDate","timeZone":"UTC"}', *(f'{{"ImportId":"QID{at}"}}' for at in range(3))]
ANSWERS = [["2024-01-02", "A", 3, "Agree"], ["2024-01-03", "B", 1, "Why not, then?"]]


def delimited(rows, separator=","):
    return pd.DataFrame(rows).to_csv(sep=separator, header=False, index=False)


EXPORTS = {
    "csv": delimited([NAMES, WORDING, IDS, *ANSWERS]).encode(),
    "tsv": delimited([NAMES, WORDING, IDS, *ANSWERS], "\t").encode("utf-16"),
    "xlsx": xlsx(a=[NAMES, WORDING, *ANSWERS]),
    "without its wording": delimited([NAMES, IDS, *ANSWERS]).encode(),
    "without its ids": delimited([NAMES, WORDING, *ANSWERS]).encode(),
    "without its standard columns": xlsx(a=[row[1:] for row in [NAMES, WORDING, *ANSWERS]]),
    "in another language": delimited([NAMES, ["Startdatum", "cond", "Tassen", "Wieder"], IDS, *ANSWERS]).encode(),
    "cleaned": xlsx(a=[NAMES, *ANSWERS]),
}


@pytest.mark.parametrize("form", EXPORTS)
def test_the_headers_of_qualtrics_are_no_respondents(path, both, form):
    path.write_bytes(EXPORTS[form])
    assert both(path, "Q1", "Q2") == ([3, 1], ["Agree", "Why not, then?"])
    assert both(path, "Q1", "cond")[1] == ["A", "B"]
    assert "Q2" in open_table(path, ["misspelt"]).names


def test_a_respondent_may_ask_a_question(path, both):
    path.write_text("Q1,Q2\n3,Why do you ask?\n")
    assert both(path, "Q1", "Q2") == ([3], ["Why do you ask?"])
