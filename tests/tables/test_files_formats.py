"""Every kind of file, alone or with others, gives the same values whether it is read or scanned."""

import datetime
import gc
import gzip
import hashlib
import io
import math
import os
import subprocess
import sys
import tempfile
from itertools import product

import narwhals as nw
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables.workbooks import ods, xls, xlsx

import priorly
from priorly.errors import DataError
from priorly.tables.files import body, content, part, totals, workspace
from priorly.tables.files.header import find_layout
from priorly.tables.labels import to_labels
from priorly.tables.numerals import read_cell, read_cells
from priorly.tables.reading import open_table

DAY = datetime.date(2024, 3, 10)
CSV = "g,x\n007,1.234\nCafé,\n7,-2\n"
ROWS = [("007", 1.234), ("Café", None), ("7", -2)]
JSON_LINES = '{"g": "007", "x": 1.234}\n\n{"g": "Caf\\u00e9"}\r\n{"x": -2, "g": 7.0}'


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO(), row_group_size=2)
    return file.getvalue()


@pytest.fixture
def save(tmp_path):
    """Save contents as 1, 2 and so on, with no extension to tell their kind."""

    def save(*contents):
        paths = [tmp_path / str(number) for number in range(1, len(contents) + 1)]
        for path, held in zip(paths, contents, strict=True):
            path.write_bytes(held.encode() if isinstance(held, str) else held)
        return paths

    return save


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (directory := tmp_path / "it's [scratch]").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


def is_cleared(scratch):
    """A full collection is slow, and is needed only if a cycle holds the table."""
    if any(scratch.iterdir()):
        gc.collect()
    return not any(scratch.iterdir())


def make_large(monkeypatch):
    monkeypatch.setattr(part, "LARGE_BYTES", 0)
    monkeypatch.setattr(part, "LARGE_ROWS", 0)


def paired(labels, numbers):
    texts = [labels.levels[code] if code >= 0 else None for code in labels.codes]
    return [(text, None if x is None or math.isnan(x) else x) for text, x in zip(texts, numbers, strict=True)]


def read(data, **options):
    columns = open_table(data, ["g", "x", "rate"], **options).read(["x"], ["g"])
    return paired(columns.labels["g"], columns.numbers["x"])


def scanned(data, **options):
    with pytest.MonkeyPatch.context() as monkeypatch:
        make_large(monkeypatch)
        scan = open_table(data, ["g", "x", "rate"], **options).scan(["x"], ["g"])
    gc.collect(0)
    rows = scan.frame.select(scan.row, scan.labels["g"], scan.numbers["x"]).sort(scan.row).to_native().fetchall()
    order, labels, numbers = zip(*rows, strict=True)
    assert order == tuple(range(1, len(rows) + 1))
    return paired(to_labels(labels), numbers)


both_ways = pytest.mark.parametrize("rows_of", [read, scanned])

SAME_TABLE = {
    "text": CSV,
    "gzip": gzip.compress(CSV.encode("utf-16")),
    "json lines": JSON_LINES,
    "json lines with notes": f"```jsonl\n// Visits\n# in March\n{JSON_LINES}\n```\n",
    "gzip of json lines": gzip.compress(JSON_LINES.encode("utf-8-sig")),
    "json array": '[\n {"g": "007",\n "x": 1.234}, {"g": "Café", "x": null}, {"g": 7, "x": "-2"}]',
    "parquet": parquet(X=[0] * 3, s=[{"a": [1]}] * 3, g=["007", "Café", "7"], x=[1.234, None, -2]),
    "parquet of text": parquet(g=["007", "Café", "7"], x=["1.234", "NA", "−2"]),
    "parquet with its own row numbers": parquet(file_row_number=[9] * 3, g=["007", "Café", "7"], x=[1.234, None, -2]),
    "sheet": xlsx(a=[("g", "x"), *ROWS]),
    "xls": xls(notes=[["About"]], a=[("g", "x"), *ROWS]),
    "ods": ods(notes=[["About"]], a=[("g", "x"), *ROWS]),
    "sheet with titles": xlsx(
        notes=[["About"], ["Made in March"]],
        empty=[],
        data=[[], ["Visits"], ["# g x"], [], [None, " g ", None, "x"], *([None, g, None, x] for g, x in ROWS), []],
    ),
}


@both_ways
@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_kind_gives_the_clean_values(save, rows_of, form):
    assert rows_of(save(SAME_TABLE[form])) == ROWS


@both_ways
@pytest.mark.parametrize(
    "held", [xlsx(a=[("g", "x"), (0.5, 1.234), (3, "2,5")]), '{"g": 0.5, "x": 1.234}\n{"g": 3, "x": "2,5"}'], ids=type
)
@pytest.mark.parametrize("decimal", [None, ","])
def test_a_decimal_mark_applies_to_text_alone(save, rows_of, held, decimal):
    assert rows_of(save(held), decimal=decimal) == [("0.5", 1.234), ("3", 2.5)]


@both_ways
def test_dates_are_labels_and_truths_are_numbers(save, rows_of):
    files = save(
        *(book(a=[("g", "x"), (DAY, True)]) for book in (xlsx, xls, ods)),
        parquet(g=[DAY], x=[False]),
        parquet(g=[datetime.datetime(2024, 3, 10)], x=pa.array([0.5], pa.float32())),
        parquet(g=[DAY], x=[2**24 + 1]),
        '{"g": "2024-03-10", "x": true}',
    )
    assert rows_of(files) == [("2024-03-10", x) for x in (1, 1, 1, 0, 0.5, 2**24 + 1, 1)]


@pytest.mark.parametrize(
    "values",
    [[3.0, 0.1, -0.0, 1e16, math.nan], [True, None], [b"ab"], [datetime.datetime(2024, 3, 10, 1, tzinfo=datetime.UTC)]],
)
def test_parquet_labels_are_spelt_as_those_of_a_frame(save, values):
    columns = {"g": values, "x": [1] * len(values)}
    assert read(save(parquet(**columns))) == read(pa.table(columns))


def test_json_lines_keep_their_order_and_numbers_across_pieces(save, monkeypatch):
    monkeypatch.setattr(content, "BLOCK", 20)
    monkeypatch.setattr(part, "BATCH_CHARACTERS", 1)
    text = "".join(f'{{"g": "a", "x": {x}}}\n' + "\n" * 50 for x in range(4))
    assert scanned(save(text)) == [("a", x) for x in range(4)]
    with pytest.raises(DataError, match="Line 205 "):
        read(save(text + "oops"))


@both_ways
def test_the_last_batch_may_decide_the_decimal_mark(save, monkeypatch, rows_of):
    monkeypatch.setattr(body, "_STRETCH", 1)
    monkeypatch.setattr(part, "BATCH_CHARACTERS", 1)
    monkeypatch.setattr(part, "BATCH_ROWS", 1)
    for last, first in [("2,5", 1200), ("2.5", 1.2)]:
        for held in (f"g;x\nb;1.200\na;7\nb;{last}\n", parquet(g=[*"bab"], x=["1.200", "7", last])):
            assert rows_of(save(held)) == [("b", first), ("a", 7), ("b", 2.5)]
    with pytest.raises(DataError, match=r'row 2 has "1\.5" and row 4 has "2,5"'):
        rows_of(save("g;x\na;1\na;1.5\na;8\na;2,5\n"))


def test_the_quick_check_of_rows_passes_only_what_the_pattern_does():
    regular, _ = body._patterns(find_layout("g,x\na,1\n", ["x"], None, None, None))
    texts = [f"a,1\n{''.join(pieces)}\n" for pieces in product(["a", "", '"b"', " ", '"', "#", ",", "\n"], repeat=4)]
    passed = [text for text in texts if body._is_strict(text, ",", 2)]
    assert 'a,1\n"b",aa\n' in passed
    assert all(map(regular.fullmatch, passed))


@pytest.mark.parametrize("mark", ".,")
def test_cells_are_read_together_as_they_are_alone(mark):
    for cell in map("".join, product([*"7.,-+e_ \f٣a", "", "nan", "NA", "inf"], repeat=3)):
        (found, _), alone = read_cells([cell, ""], mark), read_cell(cell, mark)
        assert repr(float(found)) == repr(alone) or (math.isinf(found) and math.isinf(alone)), cell


def test_a_late_fraction_and_a_late_key_are_kept(save):
    assert read(save('{"x": 2}\n' * 30_000 + '{"x": 2.6, "g": "a"}'))[-2:] == [(None, 2), ("a", 2.6)]


@both_ways
@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ([xlsx(a=[("g", "x"), ("a", 1), ("b", "#DIV/0!")])], 'row 2, the value "#DIV/0!"'),
        ([xlsx(a=[("g", "x"), ("a", DAY)])], '"2024-03-10" is not a number'),
        ([xlsx(a=[[], ("g", "x"), ("a", 1.5), ("b", 1), ("Total", 2.5)])], "Row 3, .* totals"),
        ([xlsx(a=[("g", "x"), ("a", 1)], b=[("g", "x"), ("a", 2)])], "`a`, `b`, and several .*--sheet"),
        ([xlsx(a=[["u"], [1]], b=[["v"], [1]])], "none shows .*--sheet"),
        ([xlsx(a=[])], "empty"),
        ([xls(a=[("g", "x"), ("a", 1)])[:1500]], "cannot be read as a spreadsheet"),
        ([ods(repeats=20_000, a=[("g", "x")])], "cannot be read as a spreadsheet"),
        ([JSON_LINES + '\n{"x": 1'], "Line 5 .* not one whole JSON object"),
        ([JSON_LINES + "\n[1]"], "Line 5 .* not one whole JSON object"),
        (['{"g": 1, "x": 1}\n{"x": 1, "x": 2}'], "Line 2 .* key twice"),
        (['{"g": 1, "x": [1]}'], r'"\[1\]" is not a number'),
        (['{"g": 1, "x": 1e999}'], "infinite"),
        (['[{"g": 1, "x": 1},\n2]'], "Item 2"),
        (['[{"g": 1, "x": 1},\n}'], "line 2"),
        ([parquet(g=[1], x=[DAY])], '"2024-03-10" is not a number'),
        ([parquet(g=[1], x=[1])[:-9]], "cannot be read"),
        ([CSV, "g,y\na,1\n"], "2: The file has no column `x`"),
        ([CSV, "g;x\na;1.200\n"], "2: In column `x`, row 1, .* ambiguous"),
        ([CSV, ""], "2: The file is empty"),
        ([gzip.compress(b"g,x\n" + b"1" * 5_000_000)], "Line 2 is longer"),
        ([CSV.encode() + b"a,1\n" * 300_000 + "é,1\n".encode("cp1252")], "changes part way"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(save, scratch, rows_of, contents, message):
    with pytest.raises(DataError, match=message):
        rows_of(save(*contents))
    assert is_cleared(scratch)


@both_ways
def test_a_gzip_bomb_is_refused_before_anything_is_written(save, monkeypatch, rows_of):
    monkeypatch.setattr(content, "MAX_UNPACKED", 10_000)
    rows = [("a", k * k) for k in range(5_000)]
    assert rows_of(save(gzip.compress("".join(f"{g},{x}\n" for g, x in [("g", "x"), *rows]).encode()))) == rows
    monkeypatch.setattr(workspace.Workspace, "new_path", None)
    with pytest.raises(DataError, match="unpacks to more than 10,000 bytes and 100 times"):
        rows_of(save(gzip.compress(b"g,x\n" + b"a,1\n" * 100_000)))


def test_an_infinite_number_in_parquet_is_refused(save):
    with pytest.raises(DataError, match=r"row 2, .* infinite"):
        read(save(parquet(g=[1, 2], x=[1, math.inf])))


def test_a_sheet_is_chosen_by_name_or_number(save):
    [book, text] = save(xlsx(One=[("g", "x"), ("a", 1)], Two=[("g", "x"), ("a", 2)]), CSV)
    assert [read(book, sheet=sheet)[0][1] for sheet in ("One", "two", 1, "2")] == [1, 2, 1, 2]
    assert len({open_table(book, ["x"], sheet=sheet).files()[0].digest() for sheet in (1, "One", 2)}) == 2
    for data, sheet, message in [(book, 0, "`One`, `Two`"), (text, 1, "not a spreadsheet"), ({"x": [1]}, 1, "Only")]:
        with pytest.raises(DataError, match=message):
            read(data, sheet=sheet)


def test_a_sheet_may_be_a_bare_column(save):
    table = open_table(save(xlsx(a=[["Waiting times"], [], [None, 1.5], [None, 2]])), ["x"], lone="x")
    assert list(table.read(["x"], []).numbers["x"]) == [1.5, 2]


@both_ways
def test_files_are_matched_by_name_in_natural_order(save, tmp_path, rows_of):
    paths = save(
        *(f"g,x\na,{x}\n" for x in range(1, 9)), "Title\n X ;G\n9,5;é\n".encode("cp1252"), parquet(X=[10], g=[1])
    )
    expected = [*(("a", x) for x in range(1, 9)), ("é", 9.5), ("1", 10)]
    assert rows_of(tmp_path / "*") == rows_of(tuple(reversed(paths))) == expected


def test_a_file_is_named_once(save, tmp_path):
    [path] = save(CSV)
    with pytest.raises(DataError, match="named twice"):
        read([path, f"{tmp_path}/./*"])


@pytest.mark.parametrize("form", ["text", "gzip", "parquet", "sheet"])
def test_standard_input(monkeypatch, form):
    held = SAME_TABLE[form] if form != "text" else CSV.encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(held)))
    assert scanned("-") == ROWS


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs named descriptors")
def test_a_pipe_is_read_once():
    reader, writer = os.pipe()
    os.write(writer, CSV.encode())
    os.close(writer)
    table = open_table(path := f"/dev/fd/{reader}", ["x"])
    os.close(reader)
    assert table.read([], ["g"]).labels["g"].levels == ["007", "7", "Café"]
    assert {file.path: file.digest() for file in table.files()} == {path: hashlib.sha256(CSV.encode()).hexdigest()}


def test_small_files_are_not_scanned_and_parquet_is_scanned_as_it_is(save, monkeypatch):
    table = open_table(save(parquet(g=[DAY], x=pa.array([1], pa.int8()))), ["x"])
    assert table.scan(["x"], ["g"]) is None
    make_large(monkeypatch)
    scan = table.scan(["x"], ["g"])
    assert scan.frame.collect_schema().dtypes() == [nw.Int8, nw.Date, nw.Int64]


@pytest.mark.parametrize("form", ["text", "gzip", "parquet", "sheet"])
def test_a_small_file_needs_no_working_copy(save, scratch, form):
    table = open_table(save(SAME_TABLE[form]), ["g", "x"])
    assert len(table.read(["x"], ["g"]).numbers["x"]) == 3
    assert not list(scratch.iterdir())


def test_temporary_files_live_as_long_as_the_frame(save, scratch, monkeypatch):
    make_large(monkeypatch)
    frame = open_table(save(CSV), ["x"]).scan(["x"], []).frame
    gc.collect(0)
    assert frame.select(nw.len()).to_native().fetchall() == [(3,)]
    del frame
    assert is_cleared(scratch)


def test_a_fit_that_is_dropped_takes_its_working_copy_along(save, scratch, monkeypatch):
    make_large(monkeypatch)
    assert priorly.fit("m[g] ~ Normal(0, 10); x ~ Normal(m[g], 1)", save(CSV)).summary()
    assert is_cleared(scratch)


def test_an_interrupt_leaves_no_file(save, scratch, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    make_large(monkeypatch)
    monkeypatch.setattr(totals._Search, "totals", interrupt)
    table = open_table(save(CSV), ["x"])
    for method in (table.read, table.scan):
        with pytest.raises(KeyboardInterrupt):
            method(["x"], [])
        assert not list(scratch.iterdir())


def test_an_interrupt_of_duckdb_passes_through():
    script = """
import signal, threading
from priorly.tables.files.workspace import Workspace
signal.signal(signal.SIGINT, signal.default_int_handler)
(workspace := Workspace()).query("SET threads = 1")
try:
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    workspace.query("SELECT sum(hash(range)) FROM range(100_000_000_000)")
except KeyboardInterrupt:
    print("interrupted")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60) == "interrupted\n"


def test_the_longest_lines_are_read(save):
    cell = "😀" * 999_980
    paths = save("g,x\n" + f'"{cell}",1\n' * 2, f'{{"g": "{cell}", "x": 1}}\n' * 2)
    assert list(open_table(paths, ["x"], totals="keep").read(["x"], []).numbers["x"]) == [1] * 4


def test_no_data_frame_library_is_needed(save):
    script = """
import sys
class Absent:  # DuckDB 1.4 takes a None in sys.modules for a library that is loaded.
    def find_spec(name, *_):
        if name in ("pandas", "pyarrow", "polars"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
from priorly.tables.files import part
from priorly.tables.reading import open_table
part.LARGE_ROWS = 0
table = open_table(sys.argv[1:], ["x"])
assert len(table.read(["x"], ["g"]).numbers["x"]) == len(table.scan(["x"], ["g"]).frame.to_native().fetchall()) == 6
"""
    subprocess.run([sys.executable, "-c", script, *save(SAME_TABLE["parquet"], JSON_LINES)], check=True)


def outcome(rows_of, path):
    try:
        return rows_of(path)
    except DataError as error:
        return error.message


LINES = ["a;1", "é€;2,5", '"two\nlines";3', "b;", "", ";", "# note", " c ; 1.200", "d;yes"]
FAULTS = ["", "", "", "Total;9", "e;1;2", '"f;1', "g;oops", "h;1.5"]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    lines=st.lists(st.sampled_from(LINES), max_size=30),
    last=st.sampled_from(FAULTS),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
    block=st.sampled_from([4, 8, 20]),
)
def test_streaming_agrees_with_reading(tmp_path_factory, lines, last, ending, encoding, block):
    path = tmp_path_factory.mktemp("streamed") / "table.csv"
    path.write_bytes("\n".join(["Title", "g;x", *lines, last]).replace("\n", ending).encode(encoding))
    whole = outcome(read, path)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(part, "BATCH_CHARACTERS", block)
        monkeypatch.setattr(content, "BLOCK", block)
        monkeypatch.setattr(body, "LOOKAHEAD", 16)
        monkeypatch.setattr(body, "_STRETCH", block)
        assert outcome(scanned, path) == whole


@pytest.mark.parametrize(("value", "form"), [(-1e12, "yyyy-mm-dd"), (1e10, "[h]:mm")])
def test_a_number_that_overflows_as_a_date_is_refused(save, value, form):
    book = openpyxl.load_workbook(io.BytesIO(xlsx(notes=[["About"]], a=[[], ("g", "x"), ("a", 1), ("b", value)])))
    book["a"]["B4"].number_format = form
    book.save(file := io.BytesIO())
    with pytest.raises(DataError, match=r"Row 4 of the sheet `a` .* Format it as a number"):
        read(save(file.getvalue()))
