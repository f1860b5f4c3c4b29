"""The coefficients and the expected responses that pictures of a regression show."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import priorly
from priorly.analyses.curves.averages import Averager
from priorly.analyses.curves.source import Source
from priorly.display.plots.choice import pictures
from priorly.display.plots.sheet import svg
from priorly.tables.symbols import Column


def table(size=120):
    rng = np.random.default_rng(3)
    x, z, f = rng.uniform(1, 3, size), rng.normal(size=size), rng.choice(["a", "b", "c"], size)
    g, n = rng.integers(8, size=size), rng.integers(3, 9, size)
    eta = x * (f == "b") + z - 1 + np.cos(g)
    return {
        "x": x,
        "z": z,
        "f": f,
        "g": g,
        "n": n,
        "income": rng.normal(5e4, 1e4, size),
        "y": 1000 + eta + rng.normal(size=size),
        "count": rng.poisson(n * np.exp(eta / 2)),
        "hits": rng.binomial(n, special.expit(eta)),
        "yes": rng.binomial(1, special.expit(eta)),
        "grade": np.digitize(eta + rng.logistic(size=size), [-1, 1]) + 1,
    }


def picture_of(fit, kind, *names):
    [picture] = pictures(fit._source(()), 0.95, kind, names)
    return picture, {mark.label: mark for mark in picture.marks}


def agrees(fit, question, lower, median, upper):
    """To a fifth of the interval's half-width, which is about four errors of a quantile of 1,000 draws."""
    expected = list(map(fit.ask(question).marginal.quantile, (0.025, 0.5, 0.975)))
    np.testing.assert_allclose([lower, median, upper], expected, rtol=0, atol=0.1 * (expected[2] - expected[0]))


@pytest.mark.parametrize(
    ("model", "curve", "question"),
    [
        ("y ~ poly(x, 2) + z + f", "mean", "expected(y, x={})"),
        ("y ~ x + z + (x || g)", "mean", "expected(y, x={})"),
        ("y ~ x * f + z", "f = a", "expected(y, x={}, f='a')"),
        ("count ~ log(x) + z + offset(log(n)); family = poisson", "mean", "expected(count, x={})"),
        ("hits | trials(n) ~ x + z; family = binomial", "mean", "expected(hits, x={}) / n"),
        ("yes ~ x + z; family = bernoulli", "probability", "expected(yes, x={})"),
        ("grade ~ x + z; family = cumulative", "1", "expected(grade == 1, x={})"),
        ("a, b[f] ~ Normal(0, 2000); y ~ Normal(a + b[f] * x, 1)", "f = a", "expected(y, x={}, f='a')"),
    ],
)
def test_a_curve_is_the_average_of_the_expected_values(model, curve, question):
    fit = priorly.fit(model, table())
    _, marks = picture_of(fit, "regression", "x")
    band = marks.get("95% band") or marks["its 95% band"]
    for at in (0, -1):
        agrees(fit, f"average({question.format(band.x[at])})", band.lower[at], marks[curve].y[at], band.upper[at])


@pytest.mark.parametrize("model", ["y ~ f + z", "m[f], c ~ Normal(0, 2000); y ~ Normal(m[f] + c * z, 1)"])
def test_each_level_has_its_interval_and_its_rows(model):
    fit = priorly.fit(model, data := table())
    picture, marks = picture_of(fit, "regression", "f")
    assert picture.x.ticks == {0: "a", 1: "b", 2: "c"}
    span, dots = marks["95% interval"], marks["data"]
    for at, label in enumerate("abc"):
        agrees(fit, f"average(expected(y, f='{label}'))", span.start[1][at], marks["mean"].y[at], span.end[1][at])
        assert sorted(dots.y[np.round(dots.x) == at]) == sorted(data["y"][data["f"] == label])


def test_an_unknown_number_of_trials_divides_nothing():
    fit = priorly.fit("k ~ DiscreteUniform(8, 12); b ~ Point(0.5); hits ~ Binomial(k, logistic(b * x))", table())
    picture, marks = picture_of(fit, "regression")
    assert picture.y.label == "hits"
    np.testing.assert_allclose(marks["mean"].y, fit["k"].median * special.expit(marks["mean"].x / 2))


def test_levels_keep_their_order_and_those_not_told_apart_are_one():
    frame = pd.DataFrame(table()).astype({"f": pd.CategoricalDtype(["c", "a", "b"])})
    assert picture_of(priorly.fit("y ~ f", frame), "regression")[0].x.tick_labels == ["c", "a", "b"]
    fit = priorly.fit("a, b ~ Flat(); y ~ Normal(a + b * (f == 'b'), 1)", table())
    assert picture_of(fit, "regression")[0].x.tick_labels == ["a, c", "b"]


def test_shares_count_weighted_rows():
    data = {"f": ["a", "a", "b", "b"], "y": [0, 1, 0, 1], "w": [3, 1, 1, 4]}
    _, marks = picture_of(priorly.fit("y ~ f", data, family="bernoulli", weights="w"), "regression")
    np.testing.assert_allclose(marks["share in the data"].y, [0.25, 0.8])


def test_few_rows_stand_for_many_without_moving_the_band():
    data = table(3_000)
    fit = priorly.fit("a, b, c ~ Normal(0, 3); yes ~ Bernoulli(logistic(a + b * x + c * z))", data)
    source, x = Source(fit.posterior), np.array([1.0, 3.0])
    draws, [factor] = {name: own[:200] for name, own in source.draws.items()}, source.observed
    found = Averager(factor.rows, {Column("x"): x}, draws, work=1).mean(factor.law.expressions[0])
    exact = special.expit(draws["a"] + draws["b"] * x[:, None, None] + draws["c"] * data["z"]).mean(axis=2)
    assert 0 < np.abs(found - exact).max() < 0.1 * exact.std(axis=1).min()


def test_coefficients_are_those_of_least_squares_and_can_all_be_read():
    data = table()
    fit = priorly.fit("a, b, c ~ Flat(); s ~ LogFlat(); y ~ Normal(a + b * z + income * c, s)", data)
    picture, marks = picture_of(fit, "coefficients")
    design = np.column_stack([np.ones(120), data["z"], data["income"]])
    slopes, (squares,), *_ = np.linalg.lstsq(design, data["y"])
    errors = np.sqrt(squares / 117 * np.diag(np.linalg.inv(design.T @ design)))
    assert picture.y.tick_labels == ["a ×0.001", "b", "c ×10000"]
    span = marks["95% interval"]
    expected = np.array(stats.t(117, slopes, errors).interval(0.95)) * [0.001, 1, 10_000]
    np.testing.assert_allclose([span.start[0], span.end[0]], expected, rtol=1e-5)
    assert picture.x.window.lower < 0
    assert (span.end[0] - span.start[0])[1:].min() > 0.1 * picture.x.window.width


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("a, u, v ~ Normal(0, 1); k = u + 0.1 * v; yes ~ Bernoulli(logistic(a + k * z))", "a k"),
        ("a, b_fake, m ~ Normal(0, 1); u[g] ~ Normal(b_fake, 1); z ~ Normal(a - (m + u[g]) * x / 2, 1)", "a m"),
        ("b ~ Normal(0, 1); s ~ Exponential(1); z ~ Normal(b * x, s * n)", "b"),
        ("b ~ Normal(0, 1)^3; z ~ Normal(b[1] + b[2] * x + b[3] * n, 1)", "b[1] b[2] b[3]"),
    ],
)
def test_coefficients_are_found_by_their_place(model, names):
    picture, _ = picture_of(priorly.fit(model, table(), prior=True), "coefficients")
    assert [label.split()[0] for label in picture.y.tick_labels] == names.split()


def test_of_many_coefficients_the_clearest_are_kept():
    columns = np.random.default_rng(0).normal(size=(35, 80))
    data = {f"x{at}": own for at, own in enumerate(columns[1:])} | {"y": columns[0] + 2 * columns[-1]}
    picture, _ = picture_of(priorly.fit("y ~ .; sigma = 1", data), "coefficients")
    assert "30 of 35" in picture.title
    assert picture.y.tick_labels[-1] == "b_x33"


def test_a_formula_starts_with_its_coefficients_and_hides_its_workings():
    found = pictures(priorly.fit("y ~ x + f + (x | g)", table())._source(()), 0.95)
    titles = [picture.title for picture in found]
    assert titles[:3] == ["Coefficients", "y against x", "y against f"]
    assert not [title for title in titles if "centred" in title or "R_g" in title or " b_" in title]


def test_levels_stay_text():
    labels = ["$x^2$", "<script>", "a label that is very long"]
    fit = priorly.fit("y ~ x * f", (data := table()) | {"f": np.resize(labels, len(data["y"]))})
    for name, prefix in (("f", ""), ("x", "f = ")):
        texts = set(ElementTree.fromstring(svg(picture_of(fit, "regression", name)[0])).itertext())
        assert {prefix + label for label in labels} <= texts
