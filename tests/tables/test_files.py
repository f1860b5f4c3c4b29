"""Files as people save them give the values of a clean one, or a refusal that names the cause."""

import csv
import gzip
import io
import math
import subprocess
import sys
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from priorly.errors import DataError
from priorly.tables.reading import open_table

NAN = math.nan
CLEAN = "place,minutes\nCafé,12.5\nPark,1300.25\nHome,-7.75\n"
ROWS = CLEAN.partition("\n")[2]


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def numbers(path, name="x", decimal=None):
    return open_table(path, [name, "rate"], decimal=decimal).read([name], []).numbers[name]


def spelt(labels):
    return [labels.levels[code] if code >= 0 else None for code in labels.codes]


SAME_TABLE = {
    "clean": CLEAN,
    "no last line feed": CLEAN.rstrip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "comma and tab": CLEAN.replace(",", ",\t"),
    "aligned": " place   minutes\n Café       12.5 \n\n Park\t1300.25\n Home      -7.75\n",
    "write.table": '"place" "minutes"\n"1" "Café" 12.5\n"2" "Park" 1300.25\n"3" "Home" -7.75\n',
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'place,minutes\nCafé,"12,5"\nPark,"1.300,25"\nHome,"-7,75"\n',
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "grouped digits": CLEAN.replace("1300.25", '"1,300.25"'),
    "digits grouped by spaces": CLEAN.replace("1300", "1\u202f300"),
    "unicode minus": CLEAN.replace("-", "−"),
    "padded quotes": '"place" ,  "minutes"\n  "Café",  "12.5" \n"Park" ,1300.25\n Home\u00a0, -7.75\n',
    "titles": "Waiting minutes\nUnits: minutes\n\n" + CLEAN,
    "title that is a name": "minutes\n" + CLEAN,
    "padded title that is a name": "minutes,\n,\n" + CLEAN,
    "title with a comma": "Visits, March\n" + CLEAN,
    "comments": '# place,minutes\n# 5" of rain, "then\nplace,minutes\n#note\n# one, two\n' + ROWS + "# end, of, it\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "many comments": "# setting = 1\n" * 500 + CLEAN,
    "commented header": "# made by savetxt\n# " + CLEAN,
    "empty rows": CLEAN.replace("\n", '\n\n,\n  \n"",""\n,,,\n'),
    "empty columns": "".join(f",{line.replace(',', ',,')},\n" for line in CLEAN.splitlines()),
    "separator after rows": "place,minutes\n" + ROWS.replace("\n", ",\n"),
    "separator after header": "place,minutes,\n" + ROWS,
    "wrapped name": '"a\nnote",place,minutes\n"x\n# y",Café,12.5\n5",Park,1300.25\n,Home,-7.75\n',
    "unused name twice": "a,a,place,minutes\n" + "".join(f"1,2,{row}\n" for row in ROWS.splitlines()),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_saved_form_gives_the_clean_values(save, form):
    table = open_table(save(SAME_TABLE[form]), ["minutes", "place", "rate"])
    columns = table.read(["minutes"], ["place"])
    assert_array_equal(columns.numbers["minutes"], [12.5, 1300.25, -7.75])
    assert spelt(columns.labels["place"]) == ["Café", "Park", "Home"]


@pytest.mark.parametrize(
    ("text", "wanted", "names"),
    [
        ("Title\nPlace, Minutes \nA,1\n", ["minutes"], ["Place", "Minutes"]),
        ("Visits in March,\n,\n" + CLEAN, ["minuts"], ["place", "minutes"]),
        ("place;minutes\nA;1,5\nB;2,5\n", ["minuts"], ["place", "minutes"]),
        ("place minutes\nA 1\nB 2\n", ["minuts"], ["place", "minutes"]),
        ("Visits\nminutes\n1\n2\n", ["minuts"], ["minutes"]),
        ("# x y\n1 2\n3 4\n", ["z"], ["x", "y"]),
        ("group,minutes\na,1\nb,2\n", ["a", "b", "minuts"], ["group", "minutes"]),
        ("first,second\na,b\nb,a\n", ["a", "b", "first"], ["first", "second"]),
        ("Height, cm;Mass, kg\n180,5;75,2\n", ["height"], ["Height, cm", "Mass, kg"]),
        ("wait time\n1\n2\n", ["time"], ["wait time"]),
        ("wait time,x\nvery long,1\n", ["time"], ["wait time", "x"]),
        ("#,x\n1,2\n", ["x"], ["#", "x"]),
        ("x,2019,2020\n1,2,3\n", ["x"], ["x", "2019", "2020"]),
    ],
)
def test_the_most_plausible_header_is_found(save, text, wanted, names):
    assert open_table(save(text), wanted).names == names


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("x\n1\n\nNA\n  \n2\n", None, [1, NAN, 2]),
        ('x\n1\n""\n2\n', None, [1, NAN, 2]),
        ("x,y\n,1\nN/A,1\nnan,1\nNULL,1\n#N/A,1\n3,1\n", None, [NAN] * 5 + [3]),
        ("x\nyes\nNo\nTRUE\nfalse\n", None, [1, 0, 1, 0]),
        ("x\n+1\n.5\n5.\n1E-3\n007\n1'000\n", None, [1, 0.5, 5, 0.001, 7, 1000]),
        ('x\n"12,34,567.5"\n', None, [1234567.5]),
        ("x\n1.200\n2.125\n", None, [1.2, 2.125]),
        ("x\n12,5\n7,75\n3\n", None, [12.5, 7.75, 3]),
        ("x\n1\n2\n3,5\n", ",", [1, 2, 3.5]),
        ("x;y\n1.200;1\n", ".", [1.2]),
        ("x;y\n1.200;1\n", ",", [1200]),
        ("x;y\n1.200;1\n3,5;1\n", None, [1200, 3.5]),
        ("x;y\n1.200;1\n0.125;1\n", None, [1.2, 0.125]),
        ("x\n" + "2\n" * 30_000 + "2.6\n", None, [2] * 30_000 + [2.6]),
        ("kind,x\ntotal,1\npart,2\ntotal,3\n", None, [1, 2, 3]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_numbers(save, text, decimal, expected):
    assert_array_equal(numbers(save(text), decimal=decimal), expected)


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("12.5\n7\n", None, [12.5, 7]),
        ("12.5", None, [12.5]),
        ("NA\n−1\n", None, [NAN, -1]),
        ("yes\nno\n", None, [1, 0]),
        ("```\n1\n2\n```\n", None, [1, 2]),
        ("# weight\n1\n2\n", None, [1, 2]),
        ("Visits, March\n\n1\n2\n", None, [1, 2]),
        ("Waiting times in March\n1\n2\n", None, [1, 2]),
        (";1,5;\n;2;\n", None, [1.5, 2]),
        ("12,5\n7\n", None, [12.5, 7]),
        ("12,5\n7,5\n", ",", [12.5, 7.5]),
        ("1\n" * 30 + "7,5\n", ",", [1] * 30 + [7.5]),
        ("2024\n\nx\n1\n", None, [1]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bare_column_keeps_its_first_number(save, text, decimal, expected):
    table = open_table(save(text), ["x", "rate"], decimal=decimal, lone="x")
    assert_array_equal(table.read(["x"], []).numbers["x"], expected)


@pytest.mark.parametrize("name", ["weight", "body mass", "13oo"])
def test_a_column_with_another_name_is_not_bare(save, name):
    assert open_table(save(f"{name}\n1\n2\n"), ["x"], lone="x").names == [name]


@pytest.mark.parametrize(
    ("text", "message"), [("1,2\n3,4\n", "--decimal"), ("1 200\n3 400\n", "--decimal"), ("1;2\n3;4\n", "no header")]
)
def test_several_columns_are_not_bare(save, text, message):
    with pytest.raises(DataError, match=message):
        open_table(save(text), ["x"], lone="x")


def test_another_column_settles_the_decimal_mark(save):
    columns = open_table(save("x;y\n1.200;2,5\n"), ["x", "y"]).read(["x", "y"], [])
    assert {name: list(values) for name, values in columns.numbers.items()} == {"x": [1200], "y": [2.5]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,1\n\n,\n13oo,1\n", r'`x`, row 2, the value "13oo" is not a number'),
        ("x\n1\n-inf\n", 'row 2, the value "-inf" is infinite'),
        ("x\n1e999\n", "infinite"),
        ("x\n1_000\n", "not a number"),
        ("x\n0x10\n", "not a number"),
        ("x\n1 2\n", "not a number"),
        ("x\n1:30\n", "duration"),
        ("x\n12%\n", "per cent"),
        ("x\n1\n#DIV/0!\n", "#DIV/0!"),
        ("x;y\n5;1\n1.200;1\n", r'row 2, the value "1.200" is ambiguous.*--decimal \..*--decimal ,.*decimal='),
        ('x,y\n"1,200",1\n', "ambiguous"),
        ("x\ty\n1.200\t2,5\n", "ambiguous"),
        ("x;y\n1.5;1\n2,5;1\n", 'mixes decimal marks: row 1 has "1.5" and row 2 has "2,5"'),
        ("x\n1\n2\n3,5\n", "Line 4 .*--decimal"),
        ("x,y\n" + "1,2\n" * 3000 + "1,2,3\n", "Line 3002 .* 3 cells where the header has 2"),
        ("x,y\n1,2\n3\n4,5\n", "Line 3 .* 1 cell where"),
        ("y,x\nA,12,5\nB,7,75\n", "Line 2 .* 3 cells"),
        ("y,x,note\nA,1,\nB,2,\nC,12,5,\n", "Line 4 .* 4 cells"),
        ("y x\nA 1\nNew York 2\n", "Line 3 .* 3 cells"),
        ("y,x\nA,1\n#2,1,5\n", "Line 3 .* 3 cells"),
        ('y,x\nA,1\n"B,2\nC,3\n', "Line 3 .* quote"),
        ("y,x\nA,1\n# 2,5\n", "Line 3 .* a comment or a row"),
        ("y,x\nA,1\nB,2\nTotal,3\n", "Row 3, .* totals"),
        ("y,x\nA,1\nB,2\n\nSummary,\nmean,1.5\nsd,0.7\n", "Row 4, .* means"),
        ("x,y\n1,2\nx,y\n3,4\n", 'row 2, the value "x"'),
        ("x,y,x\n1,2,3\n", "twice, as columns 1 and 3"),
        ("x,y\n\n,\n", "no rows"),
        ("x\n", "no rows"),
        ("1,2\n3,4\n", "no header"),
        ("", "empty"),
        (" \n,,\n", "empty"),
        ("# nothing\n", "empty"),
        (bytes(range(256)), "binary"),
        (b"x\n1\0\n", "binary"),
        (b"PK\x03\x04rest", "spreadsheet"),
        (b"PAR1\x15\x04", "cannot be read"),
        (gzip.compress(b"x\n1\n", mtime=0)[:-5], "cut short"),
        (gzip.compress(b"PAR1\x15\x04", mtime=0), "Decompress it first"),
        ("<html><table>", "HTML"),
        ("x,y\n" + "1,a\n" * 200 + "1," + "a" * 1_000_000, "Line 202 .* limit of 1,000,000"),
        ("x" * 1_000_001, "limit of 1,000,000"),
        ("x" + ",y" * 10_000 + "\n1" + ",1" * 10_000, "limit is 10,000"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals(save, content, message):
    with pytest.raises(DataError, match=message):
        numbers(save(content))


def test_a_given_decimal_mark_is_not_overruled(save):
    with pytest.raises(DataError, match="Try `--decimal ,`"):
        numbers(save("x;y\n1,5;1\n"), decimal=".")
    with pytest.raises(DataError, match="decimal mark must be"):
        numbers(save("x\n1\n"), decimal=";")


def test_labels_keep_their_spelling(save):
    text = 'g,x\n#1,1\n007,2\n 7 ,3\nNA,4\nNa,5\n#ff0,6\n"a, ""b""",7\n,8\nC# minor,9\n'
    labels = open_table(save(text), ["g"]).read([], ["g"]).labels["g"]
    assert spelt(labels) == ["#1", "007", "7", None, "Na", "#ff0", 'a, "b"', None, "C# minor"]


@pytest.mark.parametrize("label", ["−", "€", "m²", "µg/L", "Łódź", "日本"])
def test_symbols_in_utf_8_are_not_taken_for_another_encoding(save, label):
    assert spelt(open_table(save(f"g,x\n{label},1\n"), ["g"]).read([], ["g"]).labels["g"]) == [label]


def test_a_column_is_read_both_ways(save):
    columns = open_table(save("x\n10\n9\nNA\n10\n"), ["x"]).read(["x"], ["x"])
    assert_array_equal(columns.numbers["x"], [10, 9, NAN, 10])
    assert_array_equal(columns.labels["x"].codes, [1, 0, -1, 1])
    assert columns.labels["x"].levels == ["9", "10"]


def test_a_path_is_only_a_local_file(save, tmp_path):
    save("x\n1\n", "a1.csv")
    assert_array_equal(numbers(save("x\n2\n", "a[1].csv")), [2])
    assert_array_equal(numbers(str(save("x\n3\n", "it's.csv.gz"))), [3])
    for path, message in [(tmp_path / "*.tsv", "matches"), (tmp_path / "b.csv", "no file"), (tmp_path, "directory")]:
        with pytest.raises(DataError, match=message):
            numbers(path)


def test_names_are_never_sql(save):
    name = "it's\"; --"
    assert_array_equal(numbers(save(f"{name},y\n1,2\n"), name), [1])


def test_no_file_is_left_behind(save, tmp_path, monkeypatch):
    scratch = tmp_path / "it's [scratch]"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.chdir(scratch)
    assert_array_equal(numbers(save("x\n1\n")), [1])
    with pytest.raises(DataError, match="oops"):
        numbers(save("x\noops\n"))
    assert not list(scratch.iterdir())


def test_reading_imports_no_data_frame_library(save):
    script = """
import contextlib, sys
from priorly.errors import DataError
from priorly.tables.reading import open_table
open_table({"x": [1, "2"]}, ["x"]).read(["x"], ["x"])
table = open_table(sys.argv[1], ["minutes"])
table.read(["minutes"], ["place"])
with contextlib.suppress(DataError):
    table.read(["place"], [])
assert not {"duckdb", "pandas", "polars", "pyarrow", "narwhals"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, save(CLEAN)], check=True)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    rows=st.lists(
        st.tuples(st.text("ab é,;|\t\n\"'#", max_size=6), st.floats(allow_nan=False, allow_infinity=False)),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from(",;|\t "),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    decimal=st.sampled_from(".,"),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator, quoting, decimal):
    rows = [(f"<{label.replace(chr(9), '') if separator == ' ' else label}>", value) for label, value in rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([("g", "x"), *((label, repr(value).replace(".", decimal)) for label, value in rows)])
    path = tmp_path_factory.mktemp("round-trip") / "table.csv"
    path.write_bytes(text.getvalue().encode())
    columns = open_table(path, ["g", "x"], decimal=decimal, totals="keep").read(["x"], ["g"])
    assert list(zip(spelt(columns.labels["g"]), columns.numbers["x"], strict=True)) == rows
