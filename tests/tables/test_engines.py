"""A table that stays in its engine gives the answer of the same table in memory."""

import re

import duckdb
import numpy as np
import polars as pl
import pytest
from tables.models import BY_ROW, MERGEABLE, UNMERGEABLE, assert_same, in_memory, table

import priorly
from priorly.tables import frames
from priorly.tables.summed import engine, query

MODELS = MERGEABLE | UNMERGEABLE
ON_SERVERS = ["gamma-poisson", "nearly collinear", "regression", "varying intercepts", "censored", "logistic"]


@pytest.fixture(params=["duckdb", "polars", "spark", "postgres"])
def lazy(request):
    """Puts a dict of columns into an engine."""
    if request.param in ("spark", "postgres"):
        put = request.getfixturevalue(request.param)
        return lambda columns: put(pl.DataFrame(columns))
    return lambda columns: pl.LazyFrame(columns) if request.param == "polars" else relation(columns)


def relation(columns):
    return duckdb.from_arrow(pl.DataFrame(columns).to_arrow())


@pytest.fixture
def pulled(monkeypatch):
    """The number of rows that each query brings back."""
    sizes = []

    def collect(frame):
        found = frames.collect(frame)
        sizes.append(len(next(iter(found.values()))))
        return found

    monkeypatch.setattr(query, "collect", collect)
    return sizes


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("put", [relation, pl.LazyFrame])
def test_every_kind_of_model(put, name):
    assert_same(priorly.fit(MODELS[name], put(table())), in_memory(MODELS[name]))


@pytest.mark.parametrize("name", ON_SERVERS)
@pytest.mark.parametrize("server", ["spark", "postgres"])
def test_servers_agree_with_memory(request, server, name):
    fit = priorly.fit(MODELS[name], request.getfixturevalue(server)(pl.DataFrame(table())))
    assert_same(fit, in_memory(MODELS[name]))


@pytest.mark.parametrize("name", BY_ROW)
@pytest.mark.parametrize("put", [relation, pl.LazyFrame])
def test_rows_that_have_an_order(put, name):
    assert_same(priorly.fit(BY_ROW[name], put(table())), in_memory(BY_ROW[name]))


@pytest.mark.parametrize("server", ["spark", "postgres"])
def test_rows_that_have_no_order(request, server):
    with pytest.raises(priorly.DataError, match="no order"):
        priorly.fit(BY_ROW["a trend"], request.getfixturevalue(server)(pl.DataFrame(table())))


def test_awkward_names_weights_and_text(lazy):
    columns = {
        'it\'s "a" g.x': ["a", " a ", "NA", None, "b", "b", "c"],
        "^y; --$": [1.5, 2.0, 3.0, 4.0, float("nan"), 0.5, 9.0],
        "flag": ["Yes", "no", "yes", "no", "TRUE", "", "no"],
        "times": [2, 1, 1, 3, 1, 4, 0],
    }
    group = '`it\'s "a" g.x`'
    model = f"m[{group}] ~ Normal(0, 3); `^y; --$` ~ Normal(m[{group}], 1); p ~ Beta(1, 1); flag ~ Bernoulli(p)"
    fit = priorly.fit(model, lazy(columns), weights="times")
    assert fit["p"].distribution == "Beta(a=5, b=5)"
    assert fit["m"].mean == pytest.approx([5 / (3 + 1 / 9), 2 / (4 + 1 / 9)], rel=1e-12)
    assert_same(fit, priorly.fit(model, columns, weights="times"))


@pytest.mark.parametrize(
    ("model", "columns", "words"),
    [
        ("r ~ Gamma(1, 1); k ~ Poisson(r)", {"k": [1, None, -2, 3]}, "k is -2"),
        ("m ~ Flat(); log(x) ~ Normal(m, 1)", {"x": [1.0, 0.0]}, "x is 0"),
        ("m ~ Flat(); x ~ Normal(m, 1)", {"x": [1.0, float("inf")]}, "infinite"),
        ("m ~ Flat(); x ~ Normal(m, 1)", {"x": ["1", "13oo"]}, '"13oo" is not a number'),
        (
            "a, b, c ~ Flat(); y ~ Normal(a + b * x + c * (x * 0.1 + 3), 1)",
            {"x": [1.1, 2.3, 4, 7], "y": [1, 2, 2, 5]},
            "collinear",
        ),
    ],
)
def test_bad_values_are_refused(lazy, model, columns, words):
    columns = {name: pl.Series(column, strict=False) for name, column in columns.items()}
    with pytest.raises(priorly.PriorlyError, match=re.escape(words)):
        priorly.fit(model, lazy(columns))


@pytest.mark.parametrize("put", [relation, pl.LazyFrame])
def test_a_refusal_gives_the_row(put):
    with pytest.raises(priorly.DataError, match="k is -2 in row 3"):
        priorly.fit("r ~ Gamma(1, 1); k ~ Poisson(r)", put({"k": [1, None, -2, -3]}))
    with pytest.raises(priorly.DataError, match=r"In row 2, the weight w is 0\.5"):
        priorly.fit("r ~ Gamma(1, 1); k ~ Poisson(r)", put({"k": [1, 2], "w": [1.0, 0.5]}), weights="w")


@pytest.mark.parametrize(
    ("name", "most"), [("exposures", 2), ("gamma-poisson", 2), ("varying intercepts", 2), ("centred", 5)]
)
def test_only_a_few_aggregates_come_back(pulled, name, most):
    priorly.fit(MODELS[name], relation(table(20_000))).summary()
    assert 0 < len(pulled) <= most
    assert max(pulled) < 200


def test_a_label_that_the_first_rows_lack(pulled, monkeypatch):
    monkeypatch.setattr(engine, "_SAMPLE", 50)
    model = 'a, b ~ Normal(0, 9); x ~ Normal(a + b * (g == "B2"), 1)'
    assert_same(priorly.fit(model, relation(table())), in_memory(model))
    assert len(pulled) <= 4


def test_identical_rows_are_folded(pulled):
    rng = np.random.default_rng(1)
    columns = {"x": rng.integers(0, 5, 50_000) / 2, "won": rng.random(50_000) < 0.4}
    assert_same(priorly.fit(MODELS["logistic"], relation(columns)), priorly.fit(MODELS["logistic"], columns))
    assert max(pulled) <= 10


def test_too_many_distinct_rows_are_refused_before_they_are_pulled(pulled, monkeypatch):
    monkeypatch.setattr(query, "MAX_PULLED", 1_000)
    monkeypatch.setattr(query, "_PULLED_UNCOUNTED", 100)
    with pytest.raises(priorly.DataError, match=r"each distinct combination of x.* has 1,9\d\d of them"):
        priorly.fit(MODELS["cauchy"], relation({"x": table(2_000)["x"]}))
    assert max(pulled) <= 100


@pytest.mark.parametrize(
    "expression",
    ["log(t) / sqrt(t)", "logistic(40 * x) - logit(t / 99)", "exp(-900 * t) + abs(x)^2.5", "where(x > 0, log10(x), -1)",
     "min(x, t) * max(x, 0)", "(x > 0 and t < 1) + (not x < 1 or t > 2)", "Phi(x) + 1 / t", "(-t)^3"],
)  # fmt: skip
def test_expressions_mean_the_same(expression):
    model = f"b ~ Normal(0, 1); z = {expression}; k ~ Normal(b * z, 1)"
    assert_same(priorly.fit(model, relation(table())), in_memory(model))


def test_models_of_a_lazy_table_are_compared_on_the_same_rows():
    models = ["r ~ Gamma(1, 1); k ~ Poisson(r)", "p ~ Beta(1, 1); k ~ Geometric(p)"]
    ours, theirs = (priorly.compare(*models, data=data).models for data in (relation(table()), table()))
    assert [m.log_probability for m in ours] == pytest.approx([m.log_probability for m in theirs], abs=1e-9)
    with pytest.raises(priorly.ModelError, match="different rows"):
        priorly.compare(models[0], "r ~ Gamma(1, 1); k ~ Poisson(r * t)", data=relation(table()))


def test_an_empty_table_is_refused():
    with pytest.raises(priorly.DataError, match="no rows"):
        priorly.fit(MODELS["exponential"], relation(table()).limit(0))


@pytest.mark.parametrize("put", [relation, pl.LazyFrame])
def test_numbers_stored_as_text(put):
    model, many = "m ~ Flat(); x ~ Normal(m, 1)", [f" {k / 4}" for k in range(101)]
    assert priorly.fit(model, put({"x": [*many, "NA", None]}))["m"].mean == pytest.approx(12.5)
    assert priorly.fit(model, put({"x": ["1,5", "2,5", ""]}))["m"].mean == pytest.approx(2)
    assert priorly.fit(model, put({"x": ["1,500", "2,500"]}), decimal=".")["m"].mean == pytest.approx(2000)
    for texts, words in [
        (["1,500"], "not clear"),
        (["1,5", "2.5"], "not clear"),
        ([*many, "x"], "engine failed|not a number"),
    ]:
        with pytest.raises(priorly.DataError, match=words):
            priorly.fit(model, put({"x": texts}))


@pytest.mark.parametrize("put", [dict, relation])
def test_an_accent_is_one_label_however_it_is_stored(put):
    fit = priorly.fit("p[g] ~ Beta(1, 1); x ~ Bernoulli(p[g])", put({"g": ["\u00c9", "E\u0301"], "x": [1, 1]}))
    assert fit.ask('p["E\u0301"]').marginal.distribution == "Beta(a=3, b=1)"


@pytest.mark.parametrize(
    "model",
    [
        "w ~ Beta(1, 1); x ~ w * Point(0) + (1 - w) * Poisson(3)",
        "a ~ Normal(0, 1); y ~ Normal(a * (max(log(x), 0) + exp(-1 / x) + (log(x) > 0) + logistic(-x^-1)), 1)",
        "r ~ Gamma(1, 1); y ~ Censored(Exponential(r), right=log(x) < 0)",
        "b ~ Normal(0, 2)^3; x ~ Normal(b[y], 1)",
    ],
)
def test_infinities_on_the_way_and_computed_indices(lazy, model):
    columns = {"x": [0, 0, 4, 3], "y": [1, 2, 3, 1]}
    assert_same(priorly.fit(model, lazy(columns)), priorly.fit(model, columns))


@pytest.mark.parametrize("put", [dict, relation])
def test_an_infinite_predictor_is_named(put):
    with pytest.raises(priorly.DataError, match=r"log\(x\) must be a finite number, but x is 0 in row 2"):
        priorly.fit("a ~ Normal(0, 1); y ~ Normal(a * log(x), 1)", put({"x": [3, 0], "y": [1, 2]}))


@pytest.mark.parametrize("count", [1e8, 1e12])
def test_huge_counts_keep_the_posterior_exact(count):
    model, columns = f"r ~ Gamma({count}, 1); k ~ Poisson(r)", {"k": [count] * 30}
    fit, expected = priorly.fit(model, relation(columns)), priorly.fit(model, columns)
    assert fit["r"].error < 1e-8 * fit["r"].sd
    assert abs(fit.log_evidence.value - expected.log_evidence.value) <= fit.log_evidence.error < 1e-3


def test_labels_must_be_plain():
    with pytest.raises(priorly.DataError, match="no plain values"):
        priorly.fit(MODELS["exposures"], duckdb.sql("SELECT [1] AS g, 1 AS k, 1 AS t"))
