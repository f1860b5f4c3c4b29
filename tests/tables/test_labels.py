"""A label has one meaning, whatever holds the table and wherever the label is written."""

import csv
import datetime
import json
import random
import sqlite3
from collections import Counter
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import priorly
from priorly.tables.cells import as_printed
from priorly.tables.files import part

RATES = "r[g] ~ Gamma(1, 1); k ~ Poisson(r[g])"
ID = 720575940631797754
KINDS = {
    "text": (pa.string(), {"007": "007", "7": "7", "1.10": "1.10", "1.1": "1.1", "É": "É"}),
    "integers": (pa.int64(), {"-3": -3, "2": 2, str(ID): ID, str(ID + 1): ID + 1}),
    "doubles": (pa.float64(), {"2": 2.0, "0.1": 0.1, "0.00001": 1e-5, "100000": 1e5}),
    "singles": (pa.float32(), {"2": 2.0, "0.2": 0.2, "1.1": 1.1}),
    "decimals": (pa.decimal128(38, 2), {s: Decimal(s) for s in (str(ID), str(ID + 1), "1.5", "20")}),
    "truths": (pa.bool_(), {"1": True, "0": False}),
    "dates": (pa.date32(), {f"2024-03-1{day}": datetime.date(2024, 3, 10 + day) for day in range(3)}),
    "durations": (
        pa.duration("ms"),
        {"26:00:00": datetime.timedelta(hours=26), "00:00:01.5": datetime.timedelta(0, 1.5)},
    ),
}
"""Each type with its values, by the text that a clean file has for them."""


def sources(arrow, texts, folder):
    """The same table in everything that can hold it. `texts` are its rows as a person would type them."""
    with open(folder / "t.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([arrow.column_names, *texts])
    records = [dict(zip(arrow.column_names, row, strict=True)) for row in texts]
    (folder / "t.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    book = openpyxl.Workbook()
    for row in [arrow.column_names, *texts]:
        book.active.append(row)
    book.save(folder / "t.xlsx")
    pq.write_table(arrow, folder / "t.parquet")
    pandas = arrow.to_pandas(types_mapper=pd.ArrowDtype)
    yield from [arrow, pandas, pl.from_arrow(arrow), pl.from_arrow(arrow).lazy(), duckdb.from_arrow(arrow)]
    yield from ({name: table[name] for name in arrow.column_names} for table in (arrow, pandas, pl.from_arrow(arrow)))
    paths = [folder / f"t.{ending}" for ending in ("csv", "jsonl", "xlsx", "parquet")]
    yield from paths
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(part, "LARGE_BYTES", 0)
        patch.setattr(part, "LARGE_ROWS", 0)
        yield from paths


@pytest.mark.parametrize("kind", KINDS)
def test_one_table_through_every_source_gives_one_answer(tmp_path, kind):
    (dtype, values), rng = KINDS[kind], random.Random(kind)
    rows = [(label, "u", 7) for label in [*values, None]]
    rows += [(rng.choice([*values, None]), rng.choice("uv"), rng.randrange(10)) for _ in range(12)]
    chosen = rng.choice(list(values))
    g, h, k = zip(*rows, strict=True)
    arrow = pa.table({"g": pa.array(list(map(values.get, g)), dtype), "h": h, "k": k})
    model = f'r[g, h] ~ Gamma(1, 1); k ~ Poisson(r[g, h] * (1 + (g == "{chosen}")))'
    sums, counts = Counter(), Counter(row[:2] for row in rows if row[0])
    for label, other, count in rows:
        sums[label, other] += count
    means = {cell: (1 + sums[cell]) / (1 + n * (1 + (cell[0] == chosen))) for cell, n in counts.items()}
    for source in sources(arrow, rows, tmp_path):
        fit = priorly.fit(model, source)
        assert sorted(fit["r"].mean) == pytest.approx(sorted(means.values())), source
        new, wanted = 2 * means[chosen, "u"], f'"{chosen}"'
        assert fit.ask(f"E(r[{wanted}, u])").value == pytest.approx(new / 2), source
        assert fit.ask(f"E(next(k, g={wanted}, h=u))").value == pytest.approx(new), source
        assert fit.predict({"g": pa.array([values[chosen]], dtype), "h": ["u"]}).mean == pytest.approx([new]), source


@pytest.mark.parametrize("dtype", [pa.float32(), pa.float64(), pa.decimal128(38, 20)])
def test_a_cell_equals_the_decimal_that_it_prints_as(tmp_path, dtype):
    texts = [("0.2", 1), ("0.7", 0), ("0.2", 1), ("123456.7", 1)]
    arrow = pa.table({"dose": pa.array([text for text, _ in texts]).cast(dtype), "k": [k for _, k in texts]})
    for source in sources(arrow, texts, tmp_path):
        fit = priorly.fit("p, q ~ Beta(1, 1); k ~ Bernoulli(where(dose == 0.2 or dose == 123456.7, p, q))", source)
        assert fit["p"].distribution == "Beta(a=4, b=1)", source


def test_singles_are_widened_as_they_print():
    bits = np.random.default_rng(0).integers(0, 2**32, 50_000, dtype=np.uint32).view(np.float32)
    singles = np.concatenate([bits, np.arange(-2000, 2000, dtype=np.float32) / np.float32(100)])
    np.testing.assert_array_equal(as_printed(singles), [float(str(value)) for value in singles])


def test_durations_and_periods_are_no_numbers(tmp_path):
    arrow = pa.table({"wait": pa.array([3600, 90], pa.duration("s"))})
    for source in sources(arrow, [("01:00:00",), ("00:01:30",)], tmp_path):
        with pytest.raises(priorly.DataError, match=r"`wait`.*duration"):
            priorly.fit("r ~ Gamma(1, 1); wait ~ Exponential(r)", source)
    frame = pd.DataFrame({"month": pd.period_range("2020-01", periods=2, freq="M"), "k": [1, 2]})
    frame.to_parquet(path := tmp_path / "periods.parquet")
    stored = pa.table(frame)
    for source in (path, stored, pl.read_parquet(path), pl.scan_parquet(path), {"month": stored[0], "k": [1, 2]}):
        with pytest.raises(priorly.DataError, match=r"`month`.*Periods"):
            priorly.fit("r ~ Gamma(1, 1); k ~ Poisson(r * month)", source)
    assert list(priorly.fit(RATES.replace("[g]", "[month]"), frame)["r"]) == ["2020-01", "2020-02"]


@pytest.mark.parametrize("kind", ["HUGEINT", "UHUGEINT", "DECIMAL(18, 0)"])
def test_long_identifiers_in_duckdb(kind):
    rows = duckdb.sql(f"SELECT ({ID} + i)::{kind} AS g, i AS k FROM range(3) t(i)")
    fit = priorly.fit(f"r[g] ~ Gamma(1, 1); k ~ Poisson(r[g] * (1 + (g == {ID + 2})))", rows)
    assert fit["r"].mean == pytest.approx([1 / 2, 2 / 2, 3 / 3])
    assert fit.ask(f"E(next(k, g={ID + 1}))").value == pytest.approx(1)


@pytest.mark.parametrize(
    "labels", [[float(ID), float(ID + 1)], ["7.20576E+17", "7.20576E+17"], pd.Series([ID, None, ID + 1]).dropna()]
)
def test_identifiers_that_have_been_rounded_are_refused(labels):
    for holder in (dict, pl.LazyFrame):
        with pytest.raises(priorly.DataError, match="rounded"):
            priorly.fit(RATES, holder({"g": list(labels), "k": [1, 2]}))


def test_a_number_in_next_is_a_label_as_spelt():
    fit = priorly.fit(RATES, {"g": ["1.1", "1.10", "0.50", "-2.0"], "k": [1, 3, 5, 7]})
    assert [fit.ask(f"E(next(k, g={g}))").value for g in ("1.1", "1.10", "-2", "9")] == pytest.approx([1, 2, 4, 1])
    assert fit.ask("P(next(k, g=1.1) == next(k, g=1.10))").value < 0.5
    assert fit.ask("P(next(k, g=-2) == next(k, g='-2.00'))").value == 1
    for ask in (lambda: fit.ask("next(k, g=0.5)"), lambda: fit.predict({"g": [0.5]})):
        with pytest.raises(priorly.QuestionError, match=r"Did you mean 0\.50"):
            ask()


def test_a_column_may_be_both_a_label_and_a_number():
    fit = priorly.fit("r[g] ~ Gamma(1, 1); k ~ Poisson(r[g] * g)", {"g": ["1.50", "3"], "k": [4, 0]})
    assert fit.ask("E(next(k, g=1.50))").value == pytest.approx(3)
    assert fit.predict({"g": ["1.50", "8"]}).mean == pytest.approx([3, 8])


def test_two_indices_follow_the_same_rule():
    model = "r[g, h] ~ Gamma(1, 1); k ~ Poisson(r[g, h])"
    fit = priorly.fit(model, {"g": ["a"] * 30, "h": [f"{at}.0" for at in range(30)], "k": range(30)})
    assert fit.predict({"g": ["a"] * 30, "h": range(30)}).mean == pytest.approx((1 + np.arange(30)) / 2)
    assert fit["r[a,2]"].mean == fit["r"]["a,2.00"].mean == fit.ask("E(r[a, 2])").value == 1.5
    with pytest.raises(priorly.DataError, match="both be called a,b,c"):
        priorly.fit(model, {"g": ["a,b", "a"], "h": ["c", "b,c"], "k": [1, 2]})


def test_an_unseen_label_is_not_the_reference_level():
    table = {"g": ["A", "B"], "k": [1, 5]}
    fit = priorly.fit("a, b ~ Gamma(1, 1); k ~ Poisson(where(g == 'A', a, b))", table)
    mixed = priorly.fit("r[g] ~ Gamma(1, 1); k ~ Poisson(r[g] * (1 + (g == 'A')))", table)
    for model, label in [(fit, "a"), (fit, "C"), (fit, "new"), (mixed, "C")]:
        with pytest.raises(priorly.PriorlyError, match=f"no {label}.*It has A, B"):
            model.ask(f'E(next(k, g="{label}"))')
        with pytest.raises(priorly.PriorlyError, match=f"no {label}.*It has A, B"):
            model.predict({"g": ["A", label]})
    new = fit.predict({"g": ["B", "A"]})
    assert (abs(new.mean - [3, 1]) <= 4 * new.error + 1e-12).all()
    assert mixed.ask('E(next(k, g="new"))').value == pytest.approx(1)


def test_letter_case_needs_a_choice(tmp_path):
    texts = [("north", 1), ("North", 2), ("NORTH", 4), ("South", 0)]
    arrow = pa.table(dict(zip("gk", zip(*texts, strict=True), strict=True)))
    compared = "p ~ Beta(1, 1); (g == 'nOrth') ~ Bernoulli(p); r ~ Gamma(1, 1); k ~ Poisson(r * (1 + (g == 'north')))"
    for source in sources(arrow, texts, tmp_path):
        with pytest.raises(priorly.DataError, match=r'"NORTH" and "North".*--case ignore.*--case keep'):
            priorly.fit(RATES, source)
        assert priorly.fit(RATES, source, case="keep")["r"].mean == pytest.approx([2.5, 1.5, 1, 0.5])
        fit = priorly.fit(RATES, source, case="ignore")
        assert {label: r.mean for label, r in fit["r"].items()} == {"North": 2, "South": 0.5}
        assert fit.ask("E(next(k, g=SOUTH) + r[north])").value == pytest.approx(2.5)
        assert fit.predict({"g": ["south", "NORTH"]}).mean == pytest.approx([0.5, 2])
        fit = priorly.fit(compared, source, case="ignore")
        assert (fit["p"].distribution, fit["r"].distribution) == ("Beta(a=4, b=2)", "Gamma(shape=8, rate=8)")


def test_letter_case_everywhere_else():
    table = {"g": ["a", "A", "b"], "k": [1, 2, 4]}
    typed = f"{RATES}; g = ['a', 'A', 'b']; k = [1, 2, 4]"
    calls = [
        lambda **case: priorly.fit(typed, **case)["r"].mean[0] * 3 / 4,
        lambda **case: priorly.fit("r[A], r[B] ~ Gamma(1, 1); k ~ Poisson(r[g])", table, **case)["r[A]"].mean * 3 / 4,
        lambda **case: (
            priorly.fit("p ~ Dirichlet([1, 2]); g ~ Cat(p, labels=['a', 'B'])", table, **case)["p"].mean[0] * 2
        ),
        lambda **case: (
            priorly.bootstrap("mean(k)", {n: c * 2 for n, c in table.items()}, by="g", **case)["mean(k)"].mean[0] / 1.5
        ),
        lambda **case: len(priorly.export(RATES, table, to="stan", **case).groups["r"]) / 2,
        lambda **case: sum(model.probability for model in priorly.compare(RATES, RATES, data=table, **case).models),
    ]
    for call in calls:
        with pytest.raises(priorly.DataError, match="letter case"):
            call()
        assert call(case="ignore") == pytest.approx(1)
    with pytest.raises(priorly.DataError, match="'keep' or 'ignore'"):
        priorly.fit(RATES, table, case="lower")


@pytest.mark.filterwarnings("ignore")  # Ibis warns of its own dependencies.
def test_sqlite_is_read_by_the_rules_for_cells(tmp_path):
    backend = pytest.importorskip("ibis.backends.sqlite")
    with (database := sqlite3.connect(tmp_path / "t.db")):
        database.execute("CREATE TABLE t (g TEXT, k INTEGER, x REAL, typed TEXT, stray REAL)")
        rows = [("ab"[at % 2], at % 3, at + 0.5, str(at) if at < 99 else "l00", at or "?") for at in range(100)]
        database.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", rows)
    database.close()
    connection = backend.Backend().connect(tmp_path / "t.db")
    table = connection.table("t")
    assert priorly.fit("r ~ Gamma(1, 1); x ~ Exponential(r)", table)["r"].distribution == "Gamma(shape=101, rate=5001)"
    assert priorly.fit(RATES, table)["r"].mean == pytest.approx([51 / 51, 50 / 51])
    for column in ("typed", "stray"):
        with pytest.raises(priorly.DataError):
            priorly.fit(f"m ~ Normal(0, 1); {column} ~ Normal(m, 1)", table)
    connection.disconnect()


def test_the_missing_values_of_stata_are_labels_among_file_endings():
    assert list(priorly.fit(RATES, {"g": [".c", ".py", "."], "k": [1, 2, 3]})["r"]) == [".c", ".py"]
    assert list(priorly.fit(RATES, {"g": [".c", "yes", "."], "k": [1, 2, 3]})["r"]) == ["yes"]


def test_unknown_labels_keep_their_meaning():
    fit = priorly.fit("a ~ Cat([.9, .1], labels=['x', 'y']); b ~ Cat([.2, .3, .5], labels=['y', 'x', 'z'])")
    assert fit.ask("P(a == b)").value == pytest.approx(0.9 * 0.3 + 0.1 * 0.2)
    assert fit.ask("P(next(b) == 'x')").value == pytest.approx(0.3)
    with pytest.raises(priorly.PriorlyError, match="different labels"):
        fit.ask("P(a < b)")
    assert priorly.fit("die ~ Cat([.25, .75], labels=[4, 6])").ask("E(next(die))").value == pytest.approx(5.5)
    noisy = (
        "c[row] ~ Cat([.5, .5], labels=['ill', 'well']); M = [[.9, .1], [.2, .8]]; y ~ Cat(M[c[row]]); y = [1, 2, 1]"
    )
    fit = priorly.fit(noisy)
    assert [fit.ask(f"P({c} == 'ill')").value for c in ("c[1]", "next(c)")] == pytest.approx([9 / 11, 0.5])
