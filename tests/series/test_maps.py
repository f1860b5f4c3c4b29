"""ICAR against the pseudo-inverse of a graph's Laplacian; and columns from a second table."""

import html
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import priorly
from priorly.cli.commands import priorly as command

MODEL = "a ~ Normal(0, 2); u[area] ~ ICAR(0.8, borders); y ~ Normal(a + u[area], 0.5)"


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(3, 70), st.integers(1, 6), st.integers(0, 99))
def test_any_map_gives_the_dense_answer(size, reach, seed):
    """It has islands, several connected sets, areas with no row, and pairs that are listed twice."""
    rng = np.random.default_rng(seed)
    first = rng.integers(size, size=3 * size // 2)
    pairs = np.array([[0, *first], [1, *np.minimum(first + rng.integers(reach + 1, size=len(first)), size - 1)]])
    seen = np.array([0, *np.setdiff1d(np.arange(size), pairs), *rng.integers(size, size=size)])
    y, names, links = rng.normal(size=len(seen)), rng.permutation(size) + 100, np.zeros((size, size))
    links[pairs[0], pairs[1]] = links[pairs[1], pairs[0]] = 1
    field = 0.64 * np.linalg.pinv(np.diag(links.sum(axis=1)) - links, rtol=1e-10, hermitian=True)
    total = field[np.ix_(seen, seen)] + 4 + 0.25 * np.eye(len(seen))
    gain = np.linalg.solve(total, field[seen]).T
    tables = {"borders": {"one": names[pairs[0]], "other": names[pairs[1]]}}
    answer = priorly.fit(MODEL, {"area": names[seen], "y": y}, tables=tables).to_dict()
    found = [answer["parameters"][f"u[{name}]"] for name in names]
    assert [own["mean"] for own in found] == pytest.approx(gain @ y, abs=1e-8)
    assert [own["sd"] ** 2 for own in found] == pytest.approx(np.diag(field - gain @ field[seen]), abs=1e-8)
    assert answer["log_evidence"]["value"] == pytest.approx(stats.multivariate_normal(cov=total).logpdf(y))


TABLE = {"area": ["north", "middle", "south", "isle"], "y": [1, 0, 2, 3]}
BORDERS = {"one": ["north", "middle"], "other": ["middle", "south"]}


def test_a_connected_set_sums_to_zero_and_an_island_is_named():
    fit = priorly.fit(MODEL, TABLE, tables={"borders": BORDERS})
    assert fit.ask("SD(u[north] + u[middle] + u[south])").value == pytest.approx(0, abs=1e-7)
    assert (fit["u[isle]"].mean, fit["u[isle]"].sd) == (0, 0)
    assert "u is 0 in isle" in str(fit)


def test_the_command_takes_the_pairs_as_people_save_them(tmp_path):
    (table := tmp_path / "areas.csv").write_text("area,y\nnorth,1\nmiddle,0\nsouth,2\nisle,3\n")
    (pairs := tmp_path / "pairs.csv").write_text("Borders\n\nfrom;to;km\nmiddle;north;3,5\n\nsouth;middle;2\nisle;;\n")
    result = CliRunner().invoke(command, ["fit", MODEL, str(table), "--with", f"borders={pairs}", "--json"])
    expected = priorly.fit(MODEL, TABLE, tables={"borders": BORDERS})["u[south]"].mean
    assert json.loads(result.stdout)["parameters"]["u[south]"]["mean"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        (None, "--with borders=FILE"),
        ({"borders": {"one": ["North", "middle"], "other": ["middle", "south"]}}, "Spell the areas alike"),
        ({"borders": {"one": [1, 2], "other": [2, 3]}}, "Spell the areas alike"),
        ({"borders": {"one": ["north"]}}, "two columns"),
        ({"borders": {"north": ["middle"], "middle": ["south"]}}, "no header"),
    ],
)
def test_neighbours_that_do_not_fit_the_table_are_refused(tables, words):
    with pytest.raises(priorly.PriorlyError, match=words):
        priorly.fit(MODEL, TABLE, tables=tables)


HOMES = {"county": ["B", "A", "C", "A", None, "B"], "y": [1.0, 0.2, 2.5, 0.4, 9.0, 1.3]}
COUNTIES = {"County": ["C", "D", "A", "B"], "uranium": [3, 9, 1, 2], "coast": ["no", "far", "yes", "no"]}
JOINED = {**HOMES, "uranium": [2, 1, 3, 1, None, 2], "coast": ["no", "yes", "no", "yes", None, "no"]}
BY_COUNTY = "g ~ Normal(0, 3); a[county] ~ Normal(g * {}, 1); y ~ Normal(a[county], 1)"


@pytest.mark.parametrize("name", ["uranium", "counties.uranium", "uranium[county]"])
def test_a_second_table_gives_each_group_its_columns(name):
    fit = priorly.fit(BY_COUNTY.format(name), HOMES, tables={"counties": COUNTIES})
    assert fit["g"].mean == pytest.approx(priorly.fit(BY_COUNTY.format("uranium"), JOINED)["g"].mean)


def test_a_formula_takes_labels_from_a_second_table():
    fit = priorly.fit("y ~ coast", HOMES, tables={"counties": COUNTIES})
    assert fit.to_dict()["parameters"] == priorly.fit("y ~ coast", JOINED).to_dict()["parameters"]


@pytest.mark.parametrize(
    ("counties", "words"),
    [
        ({"county": ["A", "B"], "uranium": [1, 2]}, "no row for county C"),
        ({"county": ["A", "B", "C", "A"], "uranium": [1, 2, 3, 4]}, "two rows for county A"),
        ({"name": ["A", "B", "C"], "uranium": [1, 2, 3]}, "shares no column"),
    ],
)
def test_a_second_table_that_cannot_be_matched_is_refused(counties, words):
    with pytest.raises(priorly.DataError, match=words):
        priorly.fit(BY_COUNTY.format("uranium"), HOMES, tables={"counties": counties})


def test_a_report_names_a_second_table_without_its_folder_or_its_rows(tmp_path):
    file, page = tmp_path / "private" / "second.csv", tmp_path / "report.html"
    file.parent.mkdir()
    pd.DataFrame(COUNTIES).to_csv(file, index=False)
    for second, name in ((file, "second.csv"), (COUNTIES, "counties.csv")):
        priorly.fit("y ~ coast; sigma = 1", HOMES, tables={"counties": second}).report(page)
        text = html.unescape(page.read_text(encoding="utf-8"))
        assert f"--with counties={name}" in text
        assert f"tables={{'counties': '{name}'}}" in text
        assert text.count("SHA-256") == (second is file)
        assert "--tables" not in text
        assert str(file.parent) not in text
