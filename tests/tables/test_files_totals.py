"""A row of totals is known by its arithmetic, and data that add up by chance are left alone."""

import numpy as np
import pytest
from tables.workbooks import ods, xls, xlsx

import priorly
from priorly.errors import DataError
from priorly.tables.files import content, part
from priorly.tables.reading import open_table

DAYS = "g,x\nMon,3\nTue,5\nWed,4\nThu,6\n"
COUNTS = [3, 5, 4, 6]
SHEET = [("g", "x"), ("a", 1.125), ("b", 2.25), ("c", 4), (None, 7.375)]


@pytest.fixture(params=["read", "scanned"])
def column(tmp_path, request, monkeypatch):
    def column(held, totals=None):
        (path := tmp_path / "table").write_bytes(held.encode() if isinstance(held, str) else held)
        table = open_table(path, ["x"], lone="x", totals=totals)
        if request.param == "read":
            return table.read(["x"], []).numbers["x"].tolist()
        monkeypatch.setattr(part, "LARGE_BYTES", 0)
        monkeypatch.setattr(part, "LARGE_ROWS", 0)
        scan = table.scan(["x"], [])
        return [x for (x,) in scan.frame.sort(scan.row).select(scan.numbers["x"]).to_native().fetchall()]

    return column


TOTALS = {
    **{f"called {label}": (f"{DAYS}{label},18\n", COUNTS) for label in ("", "All", "Grand Total", "Yhteensä", "Fri")},
    "first": (DAYS.replace("\n", "\nRazem,18\n", 1), COUNTS),
    "bare": ("3\n5\n4\n6\n18\n", COUNTS),
    "set apart, above a note": (DAYS + "\n,\n,18\nSource: the log,\n", COUNTS),
    "above other summaries": (DAYS + "Somme,18\nMoyenne,4.5\nSD,1.29\n", COUNTS),
    "beneath a mean": (DAYS + "Mean,4.5\n,18\n", COUNTS),
    "sorted among the rows": ("g,x\nOhio,3\nTexas,5\nTotal,18\nUtah,4\nWyoming,6\n", COUNTS),
    "out of date": (DAYS + "Total,12\n", COUNTS),
    "an average that is not theirs": (DAYS + "Average,7\n", COUNTS),
    "means": ("g,x,y\na,31,1.2\nb,55,3.4\nc,42,2.7\nKeskiarvo,42.67,2.43\n", [31, 55, 42]),
    "of two rows": ("g,x\na,10\nb,20\n,30\n", [10, 20]),
    "of years": ("year,x\n2021,10\n2022,20\n2023,30\nRazem,60\n", [10, 20, 30]),
    "shown by other columns": ("x,cost,share\n1,$12.50,23%\n2,$41.10,77%\n3,$53.60,100%\n", [1, 2]),
    "beside a rate": ("g,x,n,rate\na,3,10,0.3\nb,5,21,0.24\nc,4,9,0.44\nd,12,40,0.3\n", [3, 5, 4]),
    "beside row numbers": (",g,x\n0,a,3\n1,b,5\n2,c,4\n3,d,6\n4,,18\n", COUNTS),
    "of rounded terms": ("g,x\na,33.3\nb,33.3\nc,33.3\nd,100.0\n", [33.3] * 3),
    "of rounded whole numbers": ("g,x\na,120\nb,341\nc,95\nd,557\n", [120, 341, 95]),
    "rounded": ("g,x\na,1.26\nb,2.31\nc,3.12\nd,6.7\n", [1.26, 2.31, 3.12]),
    "of both signs": ("g,x\na,-12.5\nb,20.25\nc,-3.1\nd,4.65\n", [-12.5, 20.25, -3.1]),
    "of zeros and ones": ("x\n" + "1\n0\n1\n" * 5 + "10\n", [1, 0, 1] * 5),
    "with gaps": ("g,x,y\na,1,31\nb,2,\nc,2,57\nd,1,n.d.\ne,6,88\n", [1, 2, 2, 1]),
    "with decimal commas": ("g;x\na;950,5\nb;1.200\nc;310\n;2.460,5\n", [950.5, 1200, 310]),
    "with grouped digits": ("g;x;y\na;1;950\nb;1;1.217\nc;2;310\nd;4;2.477\n", [1, 1, 2]),
    "aligned": (DAYS.replace(",", "  ") + "Σ  18\n", COUNTS),
    **{book.__name__: (book(a=SHEET), [1.125, 2.25, 4]) for book in (xlsx, xls, ods)},
}


@pytest.mark.parametrize("form", TOTALS)
def test_a_total_is_refused_dropped_or_kept(column, form):
    held, data = TOTALS[form]
    with pytest.raises(DataError, match=r"row of totals.*`--totals drop`.*`--totals keep`.*totals="):
        column(held)
    assert column(held, "drop") == data
    assert len(column(held, "keep")) > len(data)


@pytest.mark.parametrize(
    "text",
    [
        *(
            "x\n" + values.replace(" ", "\n")
            for values in (
                *("1 2 3", "3 2 1", "10 20 30", "2 3 5", "1 1 2", "1 3 2", "-1 1 0", "0 1 0 2 3", "1 2 3 6"),
                *(
                    "0 0 0 0",
                    "0 1 0 0 1",
                    "1 0 0 0 0 0 0 1",
                    "17.35 17.35",
                    "4.25 4.25 4.25",
                    "17.35 0.01 17.35",
                    "3 5 4 6 19",
                ),
                *("1 1 2 4 8 16 32", "1 2 4 8 16 32 64 128 256 512", "100 50 25 12.5 6.25 3.13 1.56 0.78 0.39"),
            )
        ),
        "id,x\n-3,7\n2,7\n720575940631797754,7\n720575940631797755,7\n",
        "id,dose,x\n1,10,2\n2,20,4\n3,30,6\n",
        "g,x\na,1\nb,2\n,3\n",
        "g,x\na,0\nb,1\na,0\n,1\n",
        "g,x,y\na,17.35,204\nb,17.35,204\n",
        "g,x,y,z\na,3,1.5,70\nb,5,2.5,64\na,4,1.1,81\nb,12,1.9,77\n",
        "g,x\nPoor,3\nAverage,9\nAbove Average,4\n",
        "a,b,x\n-1,-1,7\n1,-1,9\n-1,1,4\n1,1,8\n0,0,7\n",
        "x,y\n1e308,5e-324\n1e308,5e-324\n1e308,1e-323\n",
    ],
    ids=repr,
)
def test_chance_is_no_total(column, text):
    assert column(text) == column(text, "drop") == column(text, "keep")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g,x\nNorth,31\na,12\nb,19\nSouth,52\nc,45\nd,7\nGrand Total,83\n", "subtotals"),
        ("g,x\na,12\nb,19\n,31\nc,45\nd,7\n,52\n,83\n", "subtotals"),
        ("g,x\nPoor,3\nAverage,9\nGood,4\n", "Row 2, `Average, 9`, .* beneath it could be data"),
        ("g,x\nTotal,3\n", "no rows but"),
    ],
)
def test_nothing_is_dropped_in_doubt(column, text, message):
    with pytest.raises(DataError, match=message):
        column(text, "drop")


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("centre", [0, 5])
def test_the_total_of_a_long_table(column, monkeypatch, first, centre):
    monkeypatch.setattr(content, "BLOCK", 4096)
    data = np.random.default_rng(1).normal(centre + 0.1, 1, 8000).round(2).tolist()
    rows, total = "".join(f"r{at},{x}\n" for at, x in enumerate(data)), f"r,{sum(data):.2f}\n".replace("r", "r00")
    text = "g,x\n" + (total + rows if first else rows + total)
    with pytest.raises(DataError, match="Row 1, " if first else "Row 8001, "):
        column(text)
    assert column(text, "drop") == column("g,x\n" + rows) == data


def test_random_tables_are_told_from_their_totals(tmp_path):
    generator, path = np.random.default_rng(0), tmp_path / "table.csv"

    def refused(rows):
        np.savetxt(path, rows, "%.10g", ",", header=",".join("xyz"[: rows.shape[1]]), comments="")
        try:
            open_table(path, ["x"]).read(["x"], [])
        except DataError:
            return True
        return False

    shapes = zip(generator.integers(3, 12, 300), generator.integers(1, 4, 300), strict=True)
    tables = [generator.poisson(generator.choice([0.5, 2, 10, 200], shape[1]), shape) for shape in shapes]
    assert sum(map(refused, tables)) <= 3
    plain = [rows for rows in tables if len(rows) >= 5 and rows.mean() > 2]
    assert all(refused(np.vstack([rows, rows.sum(axis=0)])) for rows in plain)


def test_a_roster_and_a_chain_are_not_offered_the_option(tmp_path):
    (path := tmp_path / "table.csv").write_text("name,count\nA,3\nB,5\nC,4\nD,6\nRazem,18\n")
    for function in (priorly.pick, priorly.mcse):
        with pytest.raises(DataError, match="row of totals") as refusal:
            function(path) if function is priorly.pick else function(path, parameters=["count"])
        assert "--totals" not in refusal.value.message
