"""The Bayesian bootstrap against closed forms, brute-force Dirichlet weights and NumPy's weighted statistics."""

import json
import math
import tracemalloc

import duckdb
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import priorly
from priorly.cli import commands

RNG = np.random.default_rng(8)
X, Z = RNG.normal(size=(2, 24)).round(1)
Y = 1 + 2 * X - Z + RNG.standard_t(4, 24)
ARM = np.array(list("ABB") * 8)
TABLE = {"x": X, "y": Y, "z": Z, "arm": ARM}
DIRICHLET = RNG.dirichlet(np.ones(24), 200_000)


def averages(values, chosen=slice(None)):
    return DIRICHLET[:, chosen] @ values[chosen] / DIRICHLET[:, chosen].sum(axis=1)


def least_squares(w, y, *predictors):
    design = np.column_stack([np.ones(len(y)), *predictors]) * np.sqrt(w)[:, None]
    return np.linalg.lstsq(design, y * np.sqrt(w), rcond=None)[0]


def weighted_quantile(x, q, w):
    return np.quantile(x, q, weights=w, method="inverted_cdf")


REFERENCES = {
    "mean(y)": lambda w, x, y, z: np.average(y, weights=w),
    "median(x)": lambda w, x, y, z: weighted_quantile(x, 0.5, w),
    "quantile(y, 0.8)": lambda w, x, y, z: weighted_quantile(y, 0.8, w),
    "median(y | x > 0)": lambda w, x, y, z: weighted_quantile(y[x > 0], 0.5, w[x > 0]),
    "var(y)": lambda w, x, y, z: np.cov(y, aweights=w, ddof=0),
    "sd(x * z)": lambda w, x, y, z: np.cov(x * z, aweights=w, ddof=0) ** 0.5,
    "cov(x, y)": lambda w, x, y, z: np.cov(x, y, aweights=w, ddof=0)[0, 1],
    "cor(x, y)": lambda w, x, y, z: (c := np.cov(x, y, aweights=w))[0, 1] / np.sqrt(c[0, 0] * c[1, 1]),
    "slope(y, x)": lambda w, x, y, z: least_squares(w, y, x)[1],
    "slope(y, z, x)": lambda w, x, y, z: least_squares(w, y, x, z)[2],
    "intercept(y, x, z)": lambda w, x, y, z: least_squares(w, y, x, z)[0],
}


@pytest.mark.parametrize("by", [(), "arm"])
def test_every_draw_is_numpys_statistic_under_the_same_weights(by):
    """The mean of a row's indicator is its weight."""
    indicators = [f"mean(row == {row})" for row in range(1, 25)]
    draws = priorly.bootstrap("; ".join([*REFERENCES, *indicators]), TABLE, by=by).draws(40)
    draws = {name: own.reshape(40, -1) for name, own in draws.items()}
    for group, rows in enumerate([ARM == "A", ARM == "B"] if by else [ARM != ""]):
        weights = np.column_stack([draws[name][:, group] for name in indicators])[:, rows]
        for name, reference in REFERENCES.items():
            expected = [reference(w, X[rows], Y[rows], Z[rows]) for w in weights]
            assert draws[name][:, group] == pytest.approx(np.array(expected), rel=1e-8, abs=1e-10), name


@pytest.mark.parametrize(
    ("text", "draws", "method"),
    [
        ("mean(x)", averages(X), "exact"),
        ("3 + mean(y) - 2 * mean(x)", 3 + averages(Y - 2 * X), "exact"),
        ('mean(y | arm == "B") - mean(y | arm == "A")', averages(Y, ARM == "B") - averages(Y, ARM == "A"), "exact"),
        ('mean(y | arm == "B") - mean(x) / 0.5', averages(Y, ARM == "B") - 2 * averages(X), "exact"),
        ("mean(y | z < 0.5) - mean(y | z > -0.5)", averages(Y, Z < 0.5) - averages(Y, Z > -0.5), "simulation"),
        ("mean(y) / mean(x + 9)", averages(Y) / averages(X + 9), "simulation"),
        ("1 - 3 * mean(x > 0.3)", 1 - 3 * averages(X > 0.3), "exact"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_means_agree_with_dirichlet_weights(text, draws, method):
    found = priorly.bootstrap(text, TABLE, replicates=40_000).to_dict()["parameters"][text]
    assert found["moments_method"] == method
    tolerance = 4 * (found["error"] + draws.std() / len(draws) ** 0.5)
    assert (found["mean"], found["sd"]) == pytest.approx((draws.mean(), draws.std()), abs=tolerance)
    tolerance = 5 * found["interval_error"] + 0.03 * draws.std()
    assert found["interval"] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=tolerance)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.integers(-5, 5), min_size=1, max_size=40), st.floats(0.02, 0.98), st.sampled_from([0, 1e9]))
def test_exact_answers_for_any_column(values, q, offset):
    """A quantile is the order statistic of rank 1 + Binomial(n - 1, q), since the weights are uniform spacings."""
    x, n = np.sort(values) / 4, len(values)
    distinct, counts = np.unique(x, return_counts=True)
    for table, weights in [({"x": x + offset}, None), ({"x": distinct + offset, "n": counts}, "n")]:
        result = priorly.bootstrap(f"m = mean(x); q = quantile(x, {q!r})", table, weights=weights)
        assert result["m"].mean == pytest.approx(offset + x.mean(), rel=3e-16, abs=1e-14)
        assert result["m"].sd ** 2 == pytest.approx(
            x @ np.atleast_2d(stats.dirichlet.cov(np.ones(n))) @ x, rel=1e-10, abs=1e-14
        )
        expected = stats.binom.cdf(np.cumsum(counts) - 1, n - 1, q)
        assert result["q"].cdf(distinct + offset) == pytest.approx(expected, rel=1e-9)
        assert result["q"].method == "exact"


def test_questions():
    result = priorly.bootstrap("m = mean(y); z2 = z^2", TABLE, replicates=40_000)
    means, positive = averages(Y), int((X > 0).sum())
    for question, expected in {
        "P(m > 1)": np.mean(means > 1),
        "P(m > 1 | mean(x) > 0)": np.mean(means[averages(X) > 0] > 1),
        "E(m | mean(z2) > 1)": np.mean(means[averages(Z**2) > 1]),
        "quantile(m, 0.1)": np.quantile(means, 0.1),
    }.items():
        answer = result.ask(question)
        assert 0 < answer.error < 0.02
        assert answer.value == pytest.approx(expected, abs=5 * answer.error), question
    for question, expected in {
        "P(0.99 < mean(x > 0))": stats.beta.sf(0.99, positive, 24 - positive),
        "P(median(x) > 0)": stats.beta.sf(0.5, positive, 24 - positive),
        "E(m)": Y.mean(),
        "quantile(y, 0.3)": stats.binom.pmf(np.arange(24), 23, 0.3) @ np.sort(Y),
    }.items():
        answer = result.ask(question)
        assert (answer.value, answer.method) == (pytest.approx(expected, rel=1e-9, abs=0), "exact")


def test_the_stated_error_is_the_scatter_among_seeds():
    runs = [priorly.bootstrap("s = sd(y)", TABLE, replicates=2000, seed=seed)["s"] for seed in range(40)]
    assert np.std([run.mean for run in runs]) == pytest.approx(np.mean([run.error for run in runs]), rel=0.35)
    assert priorly.bootstrap("s = sd(y)", TABLE, replicates=2000)["s"].summary() == runs[0].summary()


def test_groups_are_independent_and_can_be_picked():
    result = priorly.bootstrap("m = mean(y); gap = m[B] - m[A]; m - m[A]", TABLE, by="arm", replicates=20_000)
    assert result["m"].mean == pytest.approx([Y[ARM == "A"].mean(), Y[ARM == "B"].mean()])
    assert result["gap"].sd == pytest.approx((averages(Y, ARM == "B") - averages(Y, ARM == "A")).std(), rel=0.01)
    assert result["m[B]"].sd == pytest.approx(averages(Y, ARM == "B").std(), rel=0.01)
    assert result["m - m[A]"]["A"].sd == 0
    assert abs(np.corrcoef(result.draws(20_000)["m"].T)[0, 1]) < 0.03


def test_thousands_of_groups():
    values = np.random.default_rng(0).normal(size=(3000, 3))
    table = {"g": np.repeat(np.arange(3000), 3), "v": values.ravel()}
    result = priorly.bootstrap("mean(v); median(v)", table, by="g")
    assert result["mean(v)"].mean == pytest.approx(values.mean(axis=1))
    assert result["median(v)"].median == pytest.approx(np.median(values, axis=1))
    assert "and 2,992 more of mean(v)" in result.summary()


def test_an_offset_loses_no_digits():
    text = 'sd(y); cor(x, y); slope(y, x, z); gap = mean(y | arm == "B") - mean(y | arm == "A")'
    far = {"x": X + 1e9, "y": Y + 1e9, "z": Z - 1e9, "arm": ARM}
    near = {"x": far["x"] - 1e9, "y": far["y"] - 1e9, "z": far["z"] + 1e9, "arm": ARM}
    first, second = priorly.bootstrap(text, far), priorly.bootstrap(text, near)
    for name in first.names[:3]:
        assert first.draws(20)[name] == pytest.approx(second.draws(20)[name], rel=1e-12)
    assert (first["gap"].mean, first["gap"].sd) == pytest.approx((second["gap"].mean, second["gap"].sd), rel=1e-12)


def test_memory_does_not_grow_with_draws_times_rows():
    result = priorly.bootstrap("mean(x); median(x)", {"x": np.arange(20_000.0)})
    tracemalloc.start()
    result.draws(2000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000 * 2000 / 4


def test_a_slope_with_many_predictors_takes_fewer_draws_by_default():
    table = {f"x{k}": column for k, column in enumerate(np.random.default_rng(0).normal(size=(41, 500)))}
    few, many = (priorly.bootstrap(f"slope(x0, x1..x{k})", table)._analysis.sample.replicates for k in (2, 40))
    assert (few, many) == (137_000, 10_000)


def test_huge_counts_are_folded():
    result = priorly.bootstrap("m = mean(x)", {"x": [0, 1, 2], "n": [1e12, 2e12, 1e12]}, weights="n", replicates=4000)
    assert result.draws(4000)["m"].std() == pytest.approx((0.5 / 4e12) ** 0.5, rel=0.05)


def test_each_statistic_skips_its_own_empty_cells():
    table = {"a": [1, 2, None, 6, None], "b": [None, 1, 2, 3, None]}
    record = priorly.bootstrap("mean(a); cov(a, b)", table, replicates=1000).to_dict()
    assert record["rows"] == {"used": 3, "skipped": 2}
    assert record["observed"]["cov(a, b)"] == {"used": 2, "skipped": 3}
    assert record["parameters"]["mean(a)"]["mean"] == pytest.approx(3)


def test_a_table_in_an_engine_gives_the_answer_of_one_in_memory():
    relation = duckdb.sql(
        "SELECT nullif(i % 7, 3) AS v, ['a', 'b', NULL][1 + i % 3] AS g, i % 4 AS n, i % 5 AS u FROM range(500) t(i)"
    )
    held = dict(zip(relation.columns, map(list, zip(*relation.fetchall(), strict=True)), strict=True))
    text, asks = 'mean(v); median(v); sd(v | g == "a" or v > 0)', ["E(mean(u)[a])"]
    records = [
        priorly.bootstrap(text, table, by="g", weights="n", replicates=1000).to_dict(asks=asks)
        for table in (relation, held)
    ]
    assert records[0] == records[1]


def test_one_row_and_constant_columns():
    for column in ([0.1], [0.1] * 7):
        result = priorly.bootstrap("mean(x); median(x); sd(x)", {"x": column}, replicates=1000)
        assert [(*result[name].interval(), result[name].sd) for name in result] == [(0.1, 0.1, 0)] * 2 + [(0, 0, 0)]


@pytest.mark.parametrize("text", ["mean(y) / mean(x)", f"1 / mean(y >= {Y.max()})"])
def test_a_ratio_without_moments_reports_none(text):
    result = priorly.bootstrap(text, TABLE, replicates=20_000)
    assert math.isnan(result[text].mean)
    assert math.isfinite(result[text].median)
    assert "too near 0" in result.summary()


def test_a_python_function():
    def line(data, w):
        return {"b": least_squares(w, data["y"], data["x"]), "share": w @ (data["arm"] == "A")}

    table = {name: [*column, None if name == "x" else column[0]] for name, column in TABLE.items()}
    result = priorly.bootstrap(line, table, replicates=4000)
    slope = priorly.bootstrap("slope(y, x)", TABLE, replicates=40_000)["slope(y, x)"]
    assert result.to_dict()["rows"] == {"used": 24, "skipped": 1}
    assert result["b[2]"].sd == pytest.approx(slope.sd, abs=4 * result["b[2]"].error)
    answer = result.ask("P(share > 0.4)")
    assert answer.value == pytest.approx(stats.beta.sf(0.4, 8, 16), abs=4 * answer.error)
    grouped = priorly.bootstrap(lambda data, w: w @ data["y"], TABLE, by="arm")
    assert grouped.ask("E(statistic[B])").value == pytest.approx(Y[ARM == "B"].mean(), abs=0.05)
    with pytest.raises(priorly.ModelError, match="must return a number"):
        priorly.bootstrap(lambda data, w: "text", TABLE)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("", {}, "no statistic"),
        ("y", {}, "value in each row"),
        ("men(y)", {}, "Did you mean mean"),
        ("cor(x)", {}, r"Write cor\(x, y\)"),
        ("mean(y - mean(y))", {}, "changes with the weights"),
        ("mean(1 / (row - 2) + y)", {}, "in row 2"),
        ("log(mean(x))", {}, "undefined or infinite in"),
        ("log(median(x))", {}, "undefined or infinite in"),
        ("cor(x, y > 99)", {}, "both vary"),
        ("slope(y, x, z, x - 3 * z)", {}, "combination of the others"),
        ("slope(y, x + 1e9, 0.3 * x)", {}, "combination of the others"),
        ("slope(y, 0.3 * x, x + 1e9)", {}, "combination of the others"),
        ("mean(y | x > 99)", {}, "none meets its condition"),
        ('mean(y); mean(y | arm == "B")', {"by": "arm"}, "no rows in the group A"),
        ("mean(y)[A]", {}, "no groups to pick"),
        ("mean(y)", {"by": "ram"}, "column ram"),
        ("mean(y)", {"replicates": 10}, "at least 1,000"),
        ("a = b; b = a", {}, "in terms of itself"),
        ("y = mean(x)", {}, "is a column"),
        ("p ~ Beta(1, 1)", {}, "use fit"),
    ],
)
def test_refusals(text, options, words):
    with pytest.raises(priorly.PriorlyError, match=words):
        priorly.bootstrap(text, TABLE, **{"replicates": 1000, **options}).summary()


def test_the_command(tmp_path):
    (path := tmp_path / "t.csv").write_text("g;v\n\x1b[2J;1,5\n\x1b[2J;2,5\nb;5\n")
    arguments = ["bootstrap", "mean( v )", str(path), "--by", "g", "--decimal", ",", "--level", "0.5"]
    assert "\x1b" not in CliRunner().invoke(commands.priorly, arguments, catch_exceptions=False, color=True).output
    record = json.loads(CliRunner().invoke(commands.priorly, [*arguments, "--json"]).output)
    assert record["parameters"]["mean( v )[\x1b[2J]"]["interval"] == pytest.approx([1.75, 2.25])
