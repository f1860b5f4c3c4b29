"""A row that was fed before is known again in any file, and new rows are not taken for old ones."""

import datetime
import gzip
import hashlib
import json
import pickle
import shutil
from itertools import islice
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from tables.models import assert_same

import priorly
from priorly.tables.files import part
from priorly.tables.fingerprints import Fingerprint, HashedRows
from priorly.tables.labels import to_labels

MODEL = "m ~ Normal(0, 10); y ~ Normal(m, 1)"
VALUES = {
    "few": lambda rng, n: rng.integers(0, 2, n),
    "counts": lambda rng, n: rng.poisson(4, n),
    "measures": lambda rng, n: rng.normal(size=n),
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(kind, count, first_day=0):
    values = VALUES[kind](np.random.default_rng(first_day), count).tolist()
    return [(datetime.date(2024, 1, 1) + datetime.timedelta(first_day + at), y) for at, y in enumerate(values)]


def write(name, rows, end="\n", dates="%Y-%m-%d"):
    if name.endswith("xlsx"):
        book = openpyxl.Workbook()
        for row in [("day", "y"), *rows]:
            book.active.append(row)
        book.save(name)
    elif name.endswith("parquet"):
        pl.DataFrame(rows, schema=["day", "y"], orient="row").write_parquet(name)
    else:
        text = end.join(["day,y", *(f"{day:{dates}},{y}" for day, y in rows), ""]).encode()
        Path(name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    return name


GROWTHS = {
    "below": lambda old, new: write("log.csv", old + new),
    "on top": lambda old, new: write("log.csv", new + old),
    "other line ends": lambda old, new: write("log.csv", old + new, "\r\n"),
    "on top, with other line ends": lambda old, new: write("log.csv", new + old, "\r\n"),
    "as a spreadsheet": lambda old, new: write("log.xlsx", old + new),
}
MORE_GROWTHS = {
    "other dates": lambda old, new: write("log.csv", old + new, dates="%d/%m/%Y"),
    "compressed": lambda old, new: write("log.csv.gz", new + old),
    "as Parquet, renamed": lambda old, new: write("all.parquet", old + new),
}


@pytest.mark.parametrize(("kind", "count"), [("few", 3), ("counts", 12), ("measures", 200)])
def test_a_file_that_has_grown_is_refused(kind, count):
    old, new = rows_of(kind, count), rows_of(kind, 5, 500)
    priorly.fit(MODEL, write("log.csv", old)).save("fit.json")
    for grown in (GROWTHS | MORE_GROWTHS).values():
        with pytest.raises(priorly.DataError, match=r"already holds from log\.csv.*--again"):
            priorly.update("fit.json", grown(old, new))
    assert priorly.update("fit.json", write("log.csv", new)).to_dict()["rows"]["used"] == count + 5


@pytest.mark.parametrize("large", [False, True])
def test_old_rows_are_found_wherever_they_are(monkeypatch, large):
    monkeypatch.setattr(part, "LARGE_BYTES", 0 if large else part.LARGE_BYTES)
    old, new = rows_of("measures", 200), rows_of("measures", 30, 500)
    priorly.fit(MODEL, [write("a.csv", rows_of("measures", 9, 900)), write("b.csv", old)]).save("fit.json")
    changes = {
        "sorted": sorted(old + new, key=lambda row: row[1]),
        "a moving window": old[100:] + new,
        "at both ends": new[:2] + old + new[2:],
        "a cell corrected": [(old[0][0], 0.5), *old[1:], *new],
    }
    for name, rows in changes.items():
        with pytest.raises(priorly.DataError, match=r"already holds from b\.csv"):
            priorly.update("fit.json", write(f"{name}.csv", rows))


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("count", [1, 4, 100])
def test_new_rows_under_an_old_name_count(kind, count):
    fit = priorly.fit(MODEL, write("today.csv", rows_of(kind, count)))
    for day in range(1, 8):
        fit = fit.update(write("today.csv", rows_of(kind, count * day, 1000 * day)))
    assert fit.to_dict()["rows"]["used"] == count * 29


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: ([*rows[:29], (rows[29][0], "")], rows),
        lambda rows: ([*rows[:29], (rows[29][0], 7)], rows),
        lambda rows: (rows[:30], rows[1:31]),
        lambda rows: (rows[:30], rows[7:37]),
        lambda rows: (rows[:30], rows[::-1]),
        lambda rows: (rows[:30], rows[::2] + rows[1::2]),
        lambda rows: (sorted(rows[:30], key=lambda row: row[1]), sorted(rows, key=lambda row: row[1])),
    ],
    ids=["filled in", "corrected", "rolled a day", "rolled a week", "newest first", "by group", "by value"],
)
@pytest.mark.parametrize(
    ("kind", "name", "dates"),
    [("few", "log.csv", "%Y-%m-%d"), ("counts", "next.csv", "%d/%m/%Y"), ("measures", "next.csv", "%j")],
)
def test_a_month_is_known_again(change, kind, name, dates):
    old, new = change(rows_of(kind, 40, 15))
    priorly.fit(MODEL, write("log.csv", old, dates=dates)).save("fit.json")
    with pytest.raises(priorly.DataError, match="already holds"):
        priorly.update("fit.json", write(name, new, dates=dates))


@pytest.mark.parametrize(
    "lines",
    [
        lambda rng: ["y", *(rng.random(500) < 0.01).astype(int)],
        lambda rng: ["id,g,y", *(f"{at},{at % 2},{int(rng.random() < 0.02)}" for at in range(500))],
        lambda rng: ["id,g,y", *(f"{at},{at % 2},{int(rng.random() < 0.05 + at % 2 * 0.9)}" for at in range(500))],
        lambda rng: ["g,since,y", *(f"S{at},2020-01-{at % 28 + 1},{rng.poisson(0.03)}" for at in range(200))],
        lambda rng: ["y", *np.sort(rng.poisson(20, 200))],
    ],
    ids=["rare", "rare, with ids", "nearly certain in each group", "shops", "sorted"],
)
@pytest.mark.slow
def test_rows_that_chance_repeats_are_new(lines):
    rng = np.random.default_rng(0)
    texts = ["\n".join(map(str, lines(rng))) for _ in range(12)]
    model = "m[g] ~ Normal(0, 10); y ~ Normal(m[g], 1)" if "g," in texts[0] else MODEL
    fit = None
    for day, text in enumerate(texts):
        for name in ("today.csv", f"day{day}.csv"):
            Path(name).write_text(text)
        fit = fit.update("today.csv") if day else priorly.fit(model, "today.csv")
    assert fit.to_dict()["rows"] == priorly.fit(model, "day*.csv").to_dict()["rows"]


@pytest.mark.parametrize("others", [0, 40])
@pytest.mark.parametrize(("name", "count", "more"), [("jan (1).csv", 2, 0), ("all.csv", 40, 0), ("all.csv", 40, 5)])
def test_files_that_come_together_are_compared(name, count, more, others):
    old = rows_of("counts", count)
    files = [write("jan.csv", old), write(name, old + rows_of("counts", more, 500))]
    files += [write(f"day{day}.csv", rows_of("few", 1, 1000 + day)) for day in range(others)]
    with pytest.raises(priorly.DataError, match=r"jan\.csv.*twice.*join"):
        priorly.fit(MODEL, files)
    fit = priorly.fit(MODEL, {"y": [1]})
    with pytest.raises(priorly.DataError, match=r"jan\.csv.*twice.*--again"):
        fit.update(files)
    assert fit.update(files, again=True).to_dict()["rows"]["used"] == 1 + 2 * count + more + others


def test_dates_tell_where_rare_events_cannot():
    days = [day for day, _ in rows_of("few", 20)]
    fit = priorly.fit(MODEL, write("week.csv", [(day, 0) for day in days[:7] for _ in range(20)]))
    with pytest.raises(priorly.DataError, match="already holds"):
        fit.update(write("week.csv", [(day, 0) for day in days[3:10] for _ in range(20)]))
    following = write("week.csv", [(day, 0) for day in days[6:13] for _ in range(20)])
    assert fit.update(following).to_dict()["rows"]["used"] == 280


def test_a_name_that_the_model_does_not_use_cannot_be_singled_out():
    def fingerprint(name):
        return repr(Fingerprint.of(HashedRows([np.ones(1)], [], {"name": to_labels([name])})))

    alike = filter(fingerprint("Ann Lee").__eq__, (fingerprint(f"patient {at}") for at in range(5000)))
    assert len(list(islice(alike, 2))) == 2


def test_a_row_of_totals_is_refused_with_the_name_of_its_file():
    Path("b.csv").write_text("day,y\nA,31\nB,52\nC,17\nAll,100\n")
    with pytest.raises(priorly.DataError, match=r"b\.csv: .*--totals"):
        priorly.fit(MODEL, [write("a.csv", rows_of("counts", 2)), "b.csv"])


def test_a_file_that_grows_before_the_fit_is_saved():
    old = rows_of("counts", 40)
    fit = priorly.fit(MODEL, write("log.xlsx", old))
    with pytest.raises(priorly.DataError, match="twice"):
        fit.update(write("log.xlsx", rows_of("counts", 5, 500) + old))


def test_version_1_knows_its_files_by_their_bytes():
    old, new = rows_of("counts", 4), rows_of("counts", 5, 500)
    priorly.fit(MODEL, write("log.csv", old)).save("fit.json")
    content = json.loads(Path("fit.json").read_text())
    content = {key: content[key] for key in content if key not in ("case", "updated", "sha256")}
    content |= {"version": 1, "files": [file[:3] for file in content["files"]]}
    content["sha256"] = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    Path("fit.json").write_text(json.dumps(content))
    for grown in GROWTHS.values():
        with pytest.raises(priorly.DataError, match="twice"):
            priorly.update("fit.json", grown(old, new))
    assert priorly.update("fit.json", write("log.csv", new)).to_dict()["rows"]["used"] == 9


def test_files_are_known_beside_a_second_table():
    Path("sites.csv").write_text("site,hours\nA,2\nB,4\n")
    counts = [("AB"[at % 2], k) for at, k in enumerate(np.random.default_rng(0).poisson(20, 30))]
    for name in ("jan.csv", "jan (1).csv"):
        Path(name).write_text("site,k\n" + "".join(f"{site},{k}\n" for site, k in counts))
    model, tables = "r ~ Gamma(1, 1); k ~ Poisson(r * hours)", {"sites": "sites.csv"}
    with pytest.raises(priorly.DataError, match="count twice"):
        priorly.fit(model, ["jan.csv", "jan (1).csv"], tables=tables)
    pickle.loads(pickle.dumps(priorly.fit(model, "jan.csv", tables=tables))).save("fit.json")
    Path("all.csv").write_text("hours,k\n2,7\n" + "".join(f"{2 + 2 * (site == 'B')},{k}\n" for site, k in counts))
    with pytest.raises(priorly.DataError, match=r"already holds from jan\.csv"):
        priorly.update("fit.json", "all.csv")
    assert priorly.update("fit.json", {"hours": [2], "k": [7]})["r"].mean == pytest.approx(
        (8 + sum(k for _, k in counts)) / 93
    )


def test_a_bugs_fit_of_a_file_can_be_pickled():
    Path("y.csv").write_text("y\n1\n2\n4\n")
    fit = priorly.fit("model { for (i in 1:3) { y[i] ~ dpois(r) }\n r ~ dgamma(1, 1) }", "y.csv")
    assert pickle.loads(pickle.dumps(fit))["r"].mean == pytest.approx(2)


def test_the_fingerprints_and_levels_of_version_2_go_on():
    """It was saved from the formula y ~ arm and log.csv, which had the `old` rows, and is never written again."""
    path = shutil.copy(Path(__file__).with_name("saved") / "version-2-fed.json", "fit.json")
    old = [f"2024-01-{at + 1:02},{'ab'[at % 2]},{at * at % 31 / 4}\n" for at in range(30)]
    new = ["2024-02-01,a,1.5\n", "2024-02-02,b,0.25\n"]
    for name, rows in {"all.csv": new + old, "part.csv": old[10:] + new, "new.csv": new}.items():
        Path(name).write_text("day,arm,y\n" + "".join(rows))
    for name in ("all.csv", "part.csv"):
        with pytest.raises(priorly.DataError, match=r"already holds from log\.csv"):
            priorly.update(path, name)
    with pytest.raises(priorly.DataError, match="fitted with only a, b"):
        priorly.update(path, {"arm": ["c"], "y": [1]})
    assert_same(priorly.update(path, "new.csv"), priorly.fit(json.loads(Path(path).read_text())["model"], "all.csv"))


def test_values_that_are_very_close_have_a_fingerprint():
    Path("a.csv").write_text("y\n0\n1e-320\n5\n9\n2\n")
    priorly.fit(MODEL, "a.csv").save("fit.json")
    assert priorly.load("fit.json")["m"].mean == pytest.approx(16 / 5.01)
