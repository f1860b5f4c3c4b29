"""Updating in batches, through a file, equals one fit of everything."""

import hashlib
import json
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from subprocess import PIPE, Popen

import polars as pl
import pytest
from click.testing import CliRunner
from tables.models import BY_ROW, MERGEABLE, UNMERGEABLE, assert_same, in_memory, part, table

import priorly
from priorly.cli import commands
from priorly.saved.version_1 import as_version_1_read_it

MODELS = MERGEABLE | BY_ROW
RATE = "r ~ Gamma(1, 1); k ~ Poisson(r)"
RATES = "r[g] ~ Gamma(1, 1); k ~ Poisson(r[g])"
KEPT = sorted(Path(__file__).with_name("saved").glob("version-*/*.json"))
ROWS = json.loads((Path(__file__).with_name("saved") / "rows.json").read_text())


@cache
def of_the_kept_rows(model):
    return priorly.fit(model, ROWS)


def run(*words):
    return CliRunner().invoke(commands.priorly, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def days(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"a.csv": "k\n1\n2\n", "b.csv": "other;K\nx;4\n", "c.csv": "k\n0\n"}.items():
        Path(name).write_text(text)
    assert run("fit", RATE, "a.csv", "--save", "fit.json").exit_code == 0
    return Path("fit.json")


@pytest.mark.parametrize("name", MODELS)
def test_batches_equal_one_fit(tmp_path, name):
    path, columns = tmp_path / "fit.json", table()
    priorly.fit(MODELS[name], part(columns, 0, 150)).save(path)
    priorly.update(path, part(columns, 150, 151))
    priorly.update(path, pl.LazyFrame(part(columns, 151, 400)))
    loaded, expected = priorly.load(path), in_memory(MODELS[name])
    assert_same(loaded, expected)
    assert loaded.explain().splitlines()[:3] == expected.explain().splitlines()[:3]
    assert loaded.to_dict()["observed"] == expected.to_dict()["observed"]


@pytest.mark.parametrize("name", ["exposures", "gamma-poisson", "beta-binomial", "varying intercepts", "crossed"])
def test_a_first_batch_with_one_group(tmp_path, name):
    whole = pl.DataFrame(table()).sort("g", "arm", nulls_last=True)
    priorly.fit(MODELS[name], whole[:9]).save(tmp_path / "fit.json")
    assert_same(priorly.load(tmp_path / "fit.json").update(whole[9:]), in_memory(MODELS[name]))


@pytest.mark.parametrize("name", ["regression", "exposures", "censored", "uniform"])
@pytest.mark.parametrize("cuts", [[399], [30, 31, 57, 90, 91, 140, 200, 201, 310, 388, 389]], ids=len)
def test_any_number_of_batches(name, cuts):
    first, *others = map(partial(part, table()), [0, *cuts], [*cuts, 400])
    fit = priorly.fit(MODELS[name], first)
    for batch in others:
        fit = fit.update(batch)
    assert_same(fit, in_memory(MODELS[name]))


def test_the_file_does_not_grow_with_the_rows(tmp_path):
    for rows in (400, 8_000):
        priorly.fit(MODELS["varying intercepts"], table(rows)).save(tmp_path / f"{rows}.json")
    assert (tmp_path / "8000.json").stat().st_size < 1.2 * (tmp_path / "400.json").stat().st_size


def test_questions_need_no_rows(tmp_path):
    expected = in_memory(MODELS["gamma-poisson"])
    expected.save(tmp_path / "fit.json")
    loaded = priorly.load(tmp_path / "fit.json")
    for question in ['P(r["007"] > r[B10])', 'E(next(k, g="new", t=2))']:
        assert loaded.ask(question).value == pytest.approx(expected.ask(question).value, rel=1e-6)
    with pytest.raises(priorly.DataError, match="statistic of t that the saved fit does not hold"):
        loaded.ask("E(a * sd(t))")


@pytest.mark.parametrize(("name", "words"), [("centred", "reduction"), ("logistic", "of x"), ("cauchy", "of x")])
def test_without_statistics_a_fit_is_updated_but_not_saved(tmp_path, name, words):
    fit = priorly.fit(UNMERGEABLE[name], part(table(), 0, 100)).update(part(table(), 100, 400))
    assert_same(fit, in_memory(UNMERGEABLE[name]))
    with pytest.raises(priorly.ModelError, match=f"cannot be saved.*{words}"):
        fit.save(tmp_path / "fit.json")
    assert not list(tmp_path.iterdir())


def test_a_prior_and_typed_values_can_be_saved(tmp_path):
    priorly.fit(RATE).save(tmp_path / "prior.json")
    assert priorly.update(tmp_path / "prior.json", {"k": [3]})["r"].distribution == "Gamma(shape=4, rate=2)"
    priorly.fit(f"{RATE}; old ~ Poisson(r); old = [5, 5]", {"k": [3]}).save(tmp_path / "both.json")
    assert priorly.update(tmp_path / "both.json", {"k": [1]})["r"].distribution == "Gamma(shape=15, rate=5)"


def test_the_command_writes_back_unless_told_where(days):
    before = days.read_bytes()
    assert "Gamma(shape=8, rate=4)" in run("update", days, "b.csv", "--save", "other.json").output
    assert "Gamma(shape=4, rate=3)" in run("update", days).output
    assert days.read_bytes() == before
    assert "Gamma(shape=8, rate=5)" in run("update", days, "b.csv", "c.csv").output
    assert json.loads(run("update", days, "--json").output)["rows"] == {"used": 4, "skipped": 0}


def test_the_same_file_twice_is_refused(days):
    Path("copy.csv").write_bytes(Path("a.csv").read_bytes())
    assert run("update", days, "b.csv").exit_code == 0
    for name in ("a.csv", "b.csv", "copy.csv", "[bc].csv"):
        result = run("update", days, name)
        assert (result.exit_code, "twice" in result.output) == (2, True)
    assert "Gamma(shape=11, rate=6)" in run("update", days, "copy.csv", "--again").output


def test_the_weights_of_a_saved_fit_go_on(tmp_path):
    priorly.fit(RATE, {"k": [1], "n": [5]}, weights="n").save(path := tmp_path / "fit.json")
    assert priorly.update(path, {"k": [2], "N": [2]})["r"].distribution == "Gamma(shape=10, rate=8)"
    with pytest.raises(priorly.DataError, match="no column n"):
        priorly.update(path, {"k": [2]})
    assert priorly.update(path, {"k": [2]}, weights="")["r"].distribution == "Gamma(shape=12, rate=9)"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["bad.csv"], "k is -1 in row 2"),
        (["b.csv", "--ask", "P(q > 1)"], "q has no"),
        (["b.csv", "--level", "95"], "0.95"),
    ],
)
def test_a_refused_update_changes_nothing(days, words, cause):
    Path("bad.csv").write_text("k\n1\n-1\n")
    before, result = days.read_bytes(), run("update", days, *words)
    assert (result.exit_code, days.read_bytes()) == (2, before)
    assert cause in result.output


def test_a_write_that_fails_leaves_the_old_file(days, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before, files = days.read_bytes(), set(os.listdir())
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in run("update", days, "b.csv").output
    assert (days.read_bytes(), set(os.listdir())) == (before, files)


def test_updates_at_the_same_time_all_count(days):
    script = "import priorly, sys; print(flush=True); input()\n"
    script += "for _ in range(5): priorly.update(sys.argv[1], {'k': [1]})"
    command = [sys.executable, "-c", script, days]
    with ExitStack() as stack:
        others = [stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE)) for _ in range(2)]
        for other in others:
            other.stdout.readline()
        for other in others:
            other.stdin.write(b"\n")
            other.stdin.flush()
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(lambda _: priorly.update(days, {"k": [0]}), range(6)))
    assert priorly.load(days)["r"].distribution == "Gamma(shape=14, rate=19)"


def test_an_updated_fit_or_another_model_is_replaced_only_by_force(days):
    assert run("fit", "k ~ Poisson(r)  # the same\nr~Gamma(1,1)", "c.csv", "--save", days).exit_code == 0
    assert "another model" in run("fit", RATE.replace("1, 1", "2, 1"), "a.csv", "--save", days).output
    assert run("update", days, "b.csv").exit_code == 0
    before, result = days.read_bytes(), run("fit", RATE, "a.csv", "--save", days)
    assert (result.exit_code, days.read_bytes()) == (2, before)
    assert re.search("has been updated.*--force", result.output)
    for _ in range(2):
        assert run("update", days, "a.csv", "--save", "trial.json").exit_code == 0
    assert "has been updated" in run("update", days, "--save", "trial.json").output
    assert run("update", days, "--save", "trial.json", "--force").exit_code == 0
    assert run("fit", RATE, "a.csv", "--save", days, "--force").exit_code == 0
    assert priorly.load(days)["r"].distribution == "Gamma(shape=4, rate=3)"


def test_a_fit_replaces_those_that_it_has_gone_on_from(days):
    first = priorly.load(days).update({"k": [1]})
    second, rival = first.update({"k": [2]}), first.update({"k": [5]})
    first.save(days)
    second.save(days)
    priorly.load(days).update({"k": [3]}).save(days)
    for stale in (rival, first, second):
        with pytest.raises(priorly.DataError, match="has been updated"):
            stale.save(days)
    assert priorly.load(days)["r"].distribution == "Gamma(shape=10, rate=6)"


@pytest.mark.parametrize(
    ("typed", "rows", "name", "posterior"),
    [
        ("p ~ Beta(1, 1); x ~ Binomial(20, p); x = 7", {"x": [3]}, "p", "Beta(a=11, b=31)"),
        ("p ~ Beta(1, 1); x ~ Binomial(n, p); n = 9; x = [7, NA, 1]", {"x": [3]}, "p", "Beta(a=12, b=17)"),
        ("p ~ Beta(1, 1); x ~ Binomial(n, p); n = 9; x = [7, 1]", {"X": [3], "n": [4]}, "p", "Beta(a=12, b=12)"),
        (f"{RATES}; k = [1, 2]; g = ['A', 'B']", {"k": [4, 0], "g": ["B", "C"]}, "r[B]", "Gamma(shape=7, rate=3)"),
        ("p ~ Beta(1, 1); won = s == 'W'; won ~ Bernoulli(p); s = ['W', 'L']", {"s": ["W"]}, "p", "Beta(a=3, b=2)"),
        (f"{RATE}^2; k = [3, 5]", {"k": [4]}, "r", "Gamma(shape=13, rate=4)"),
        (f"{RATE}^4; sum(k) = 10", {"k": [3]}, "r", "Gamma(shape=14, rate=6)"),
        (f"{RATE[:-1]} * t); t = 2; k = [3, 5]", {"k": [4], "T": [100]}, "r", "Gamma(shape=13, rate=7)"),
        (f"{RATE}; n(k) = 4; sum(k) = 10", {"k": [3]}, "r", "Gamma(shape=14, rate=6)"),
        (f"{RATE}; k = [1, 2]; t ~ Exponential(r); t = 5", {"k": [3]}, "r", "Gamma(shape=8, rate=9)"),
    ],
)
def test_typed_observations_are_the_first_rows(tmp_path, typed, rows, name, posterior):
    priorly.fit(typed).save(path := tmp_path / "fit.json")
    assert priorly.fit(typed).update(rows)[name].distribution == posterior
    priorly.update(path, rows)
    assert priorly.load(path)[name].distribution == posterior


def test_typed_observations_are_never_dropped_or_paired_anew():
    with pytest.raises(priorly.DataError, match="no column g"):
        priorly.fit(f"{RATES}; k = [1, 2]; g = ['A', 'B']").update({"k": [1, 1]})
    with pytest.raises(priorly.DataError, match="typed into its model beside a table"):
        priorly.fit(f"{RATE}; old ~ Poisson(r); old = 5", {"k": [3]}).update({"k": [1], "old": [2]})


def test_a_column_never_goes_unread_for_a_typed_number(tmp_path):
    model, path = "p ~ Beta(1, 1); x ~ Binomial(n, p); n = 20", tmp_path / "fit.json"
    with pytest.raises(priorly.DataError, match="has n typed into its model"):
        priorly.fit(f"{model}; x = 7").update({"x": [4]}).update({"x": [5], "n": [10]})
    priorly.fit(model, {"x": [7], "n": [9]}).save(path)  # Here the number was chosen over the column.
    for rows in ({"x": [4], "n": [9]}, {"x": [1]}, {"x": [5], "n": [9]}):
        fit = priorly.update(path, rows)
    assert fit["p"].distribution == "Beta(a=18, b=64)"


def test_a_typed_vector_is_never_read_as_rows():
    parts = "p ~ Dirichlet([1, 1, 1]); {} ~ Multinomial(10, p); "
    with pytest.raises(priorly.DataError, match="a name for each part"):
        priorly.fit(parts.format("x") + "x = [2, 3, 5]").update({"x": [4, 4, 2]})
    fit = priorly.fit(parts.format("[a, b, c]") + "a = 2; b = 3; c = 5").update({"a": [4], "b": [4], "c": [2]})
    assert fit["p"].mean == pytest.approx([7 / 23, 8 / 23, 8 / 23])
    pair = "m ~ MVN([0, 0], cov=C); [x, z] ~ MVN(m, cov=C); C = [[1, 0], [0, 1]]; x = [1, 2]; z = [10, 20]"
    with pytest.raises(priorly.DataError, match="a name for each part"):
        priorly.fit(as_version_1_read_it(pair)).update({"x": [1], "z": [1]})


@pytest.mark.parametrize(("old", "new"), [("0.50", "0.5"), ("007", "7"), ("Drug", "2"), ("2", "Drug")])
def test_a_label_is_not_split_between_sources(days, old, new):
    Path("a.csv").write_text(f"g,k\n{old},3\n")
    Path("b.csv").write_text(f"g,k\n{new},5\n")
    Path("c.csv").write_text(f"g,k\n{new},5\n{old},\n")
    priorly.fit(RATES, "a.csv").save(days, force=True)
    for fit in (
        lambda rows: priorly.load(days).update(rows),
        lambda rows: priorly.fit(f"r ~ Gamma(1, 1); k ~ Poisson(r * (1 + (g == '{old}')))", "a.csv").update(rows),
        lambda rows: priorly.fit(RATES, ["a.csv", rows]),
    ):
        with pytest.raises(priorly.DataError, match=f"label {new}, .*known.* {old}"):
            fit("b.csv")
        found = fit("c.csv")["r"]
    assert {label: r.mean for label, r in found.items()} == {old: 2, new: 3}
    with pytest.raises(priorly.QuestionError, match=f"no group {new}.*{old}"):
        priorly.load(days).predict({"g": [new]})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2024-01-01 00:00:00", datetime(2024, 1, 1)),
        ("2024-01-01T00:00:00.000000", "2024-01-01"),
        ("2024-01-01T12:30+01:00", datetime(2024, 1, 1, 11, 30)),
        ("-0.0", 0),
    ],
)
def test_a_moment_or_a_zero_is_one_label_however_it_is_written(old, new):
    fit = priorly.fit(RATES, {"g": [old], "k": [3]}).update({"g": [new], "k": [5]})
    assert [r.mean for r in fit["r"].values()] == [3]


def test_labels_are_looked_up_as_they_were_read():
    assert priorly.fit(RATES, {"g": ["North"], "k": [3]}, case="ignore")["r[north]"].mean == 2
    fit = priorly.fit("r ~ Gamma(1, 1); k ~ Poisson(r * (1 + (g == 'A')))", {"g": ["A", "B"], "k": [3, 1]})
    with pytest.raises(priorly.QuestionError, match=r"compared with a text\. It has A, B"):
        fit.ask('E(next(k, g="new"))')


def test_the_choice_about_case_goes_on(tmp_path):
    model = "a, b ~ Normal(0, 1); y ~ Normal(a + b * (g == 'late'), 1)"
    first, more = {"g": ["late", "early"], "y": [3, 1]}, {"g": ["Late", "EARLY"], "y": [4, 0]}
    priorly.fit(model, first).save(path := tmp_path / "fit.json")
    with pytest.raises(priorly.DataError, match="letter case"):
        priorly.update(path, more)
    priorly.update(path, more, case="ignore")
    with pytest.raises(priorly.DataError, match="cannot change"):
        priorly.update(path, more, case="keep")
    expected = priorly.fit(model, {"g": ["late", "early"] * 3, "y": [3, 1, 4, 0, 4, 0]})
    assert_same(priorly.update(path, more), expected)


def test_only_a_saved_fit_is_overwritten(days):
    assert "is no saved fit" in run("fit", RATE, "a.csv", "--save", "a.csv").output
    assert Path("a.csv").read_text() == "k\n1\n2\n"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace("2.0", "3.0"), "damaged"),
        (lambda text: text.replace('"version": 2', '"version": "x"'), "damaged"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "version 3.*Upgrade"),
        (lambda text: '["priorly fit", ' + "[" * 100_000, "damaged"),
        (lambda text: "k\n1\n", "no saved fit"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(days, change, words):
    days.write_text(change(days.read_text()))
    with pytest.raises(priorly.DataError, match=words):
        priorly.load(days)


@pytest.mark.parametrize(
    "change",
    [
        lambda fit: fit["statistics"][0]["counts"].__setitem__(0, -1),
        lambda fit: next(own for own in fit["statistics"] if own["levels"])["levels"]["arm"].pop(),
        lambda fit: next(own for own in fit["statistics"] if own["levels"])["levels"]["arm"].append("c"),
        lambda fit: fit["files"][0][3][3].append(0.5),
    ],
    ids=["a count", "a label too few", "a label too many", "a fingerprint"],
)
def test_a_checksum_does_not_vouch_for_impossible_values(tmp_path, change):
    content = json.loads((Path(__file__).with_name("saved") / "version-2-fed.json").read_text())
    del content["sha256"]
    change(content)
    checksum = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    (path := tmp_path / "fit.json").write_text(json.dumps(content | {"sha256": checksum}))
    with pytest.raises(priorly.DataError, match="damaged"):
        priorly.load(path)


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_files_of_every_format_version_go_on(path):
    """Each was saved from the first 80 of the rows, and is never written again."""
    model = json.loads(path.read_text())["model"]
    fit = priorly.load(path)
    assert fit.explain()
    assert_same(fit.update(part(ROWS, 80, 120)), of_the_kept_rows(model))


def test_every_kind_of_model_has_a_file_of_the_current_version():
    from priorly.saved.files import VERSION

    kept = {json.loads(path.read_text())["model"] for path in KEPT if path.parent.name == f"version-{VERSION}"}
    assert kept >= set(MODELS.values())


def test_version_1_keeps_labels_that_are_read_differently_now(tmp_path):
    """It was saved from g = North, north, ., 1e+05, 100000 with k = 1, 3, 5, 7, 9."""
    path = shutil.copy(Path(__file__).with_name("saved") / "version-1-labels.json", tmp_path)
    before = {".": 3, "1e+05": 4, "100000": 5, "North": 1, "north": 2}
    assert {label: r.mean for label, r in priorly.load(path)["r"].items()} == before
    with pytest.raises(priorly.DataError, match="has been updated"):
        priorly.fit(RATES, {"g": ["A"], "k": [1]}).save(path)
    priorly.update(path, {"g": ["north", "."], "k": [5, 8]})
    after = priorly.load(path)["r"]
    assert [after[label].mean for label in (".", "North", "north")] == [3, 1, 3]
    after = priorly.update(path, {"g": [100000], "k": [2]})["r"]
    assert [after[label].mean for label in ("1e+05", "100000")] == [4, 4]


def test_the_decimal_mark_goes_on(days):
    Path("a.csv").write_text("k\n1.200\n")
    Path("b.csv").write_text("k\n1.400\n")
    priorly.fit(RATE, "a.csv", decimal=",").save(days)
    assert priorly.update(days, "b.csv")["r"].distribution == "Gamma(shape=2601, rate=3)"


@pytest.mark.parametrize(
    "spellings",
    [
        [["True", "False"], ["TRUE", "FALSE"], [True, False]],
        [[1, 2], ["1.0", "2.0"], [1.0, 2.0]],
        [[Decimal("1.50"), Decimal("0.00")], [1.5, 0.0], ["1.5", "0"]],
    ],
)
def test_a_group_is_the_same_however_a_program_wrote_it(tmp_path, spellings):
    model = f'r[g] ~ Gamma(1, 1); k ~ Poisson(r[g] * (1 + (g == "{spellings[2][0]}")))'
    paths = [tmp_path / f"{at}.parquet" for at in range(3)]
    for path, labels in zip(paths, spellings, strict=True):
        pl.DataFrame({"g": labels, "k": [1, 2]}).write_parquet(path)
    updated = priorly.fit(model, paths[0]).update(pl.scan_parquet(paths[1])).update(paths[2])
    for fit in (updated, priorly.fit(model, paths)):
        assert sorted(fit["r"].mean) == pytest.approx([4 / 7, 7 / 4])
