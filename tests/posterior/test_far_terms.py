"""Moments that are made far beyond any draw or node: of one row, of an average, and of a table of new rows."""

from functools import cache
from math import inf, isfinite, isnan

import numpy as np
import pytest
from scipy import integrate, stats

import priorly

FLAT = "a, b ~ Flat(); s ~ {}; log(p) ~ Normal(a + b * x, s)"
PROPER = "a, b ~ Normal(0, 10); s ~ {}; p ~ LogNormal(a + b * x, s)"
RATIO = "average(expected(p, x=x + 1)) / average(expected(p))"
NEW = {"x": [0, 1, -1, 0.5], "g": ["A", "A", "B", "B"]}


def prices(rows):
    rng = np.random.default_rng(1)
    x = rng.normal(size=rows).round(2)
    return {"x": x, "p": np.exp(1 + x / 2 + 0.4 * rng.normal(size=rows)), "g": np.resize(list("ABCDEF"), rows)}


@cache
def fitted(model, rows=40, method=None):
    return priorly.fit(model, prices(rows), method=method)


@pytest.mark.parametrize(
    ("model", "rows", "method"),
    [
        (PROPER.format("Exponential(1)"), 40, None),
        (PROPER.format("Exponential(1)"), 40, "importance"),
        (PROPER.format("HalfCauchy(1)"), 3000, None),
        (PROPER.format("HalfCauchy(1)"), 3000, "importance"),
        (FLAT.format("HalfNormal(1.1)"), 3000, None),
        (FLAT.format("HalfNormal(1)"), 40, None),  # Only by the spread of a + b x, which grows with s.
        (FLAT.format("LogFlat()"), 40, None),
        ("log(p) ~ x", 40, None),
        ("log(p) ~ x + (1 | g)", 40, None),
    ],
)
def test_an_average_has_no_mean_where_its_rows_have_none(model, rows, method):
    """The posterior of s falls more slowly than exp(s² / 2) rises."""
    fit = fitted(model, rows, method)
    answer = fit.ask("E(average(expected(p)))")
    assert answer.value == inf
    assert "upper tail is too heavy" in answer.reason
    for options in ({"expected": True}, {}, {"expected": True, "by": "g"}, {"by": "g"}):
        assert (fit.predict(NEW, name="p", **options).mean == inf).all()


def test_the_median_stays_and_a_difference_has_two_heavy_tails():
    fit = fitted(PROPER.format("Exponential(1)"))
    assert fit.ask("average(expected(p))").marginal.median == pytest.approx(prices(40)["p"].mean(), rel=0.05)
    answer = fit.ask("E(average(expected(p, x=x + 1) - expected(p)))")
    assert isnan(answer.value)
    assert "undefined" in answer.reason


def test_a_ratio_of_averages_has_the_moments_of_what_is_left():
    """It is exp(b), which has no mean under a Student's t."""
    assert fitted(FLAT.format("LogFlat()")).ask(f"E({RATIO})").value == inf
    fit = fitted(PROPER.format("Exponential(1)"))
    answer = fit.ask(f"E({RATIO})")
    assert answer.value == pytest.approx(fit.ask("E(exp(b))").value, abs=5 * answer.error)


@pytest.mark.parametrize("method", [None, "importance"])
@pytest.mark.parametrize(("scale", "has_sd"), [(0.3, True), (0.8, False)])
def test_moments_that_exist_are_given(scale, has_sd, method):
    """Against the integral over s of the rows' LogNormal means. The k-th moment needs about k scale² < 1."""
    data = prices(40)
    design = np.c_[np.ones(40), data["x"]]
    centre, (squares,), *_ = np.linalg.lstsq(design, np.log(data["p"]))
    leverage = np.diag(design @ np.linalg.pinv(design))
    s = np.linspace(0.1, 2, 2001)
    density = s**-38 * np.exp(-squares / 2 / s**2) * stats.halfnorm.pdf(s, scale=scale)
    means = np.exp(design @ centre + np.outer(s**2, 1 + leverage) / 2).mean(axis=1)
    fit = fitted(FLAT.format(f"HalfNormal({scale})"), 40, method)
    answer = fit.ask("E(average(expected(p)))")
    expected = integrate.simpson(means * density) / integrate.simpson(density)
    assert answer.value == pytest.approx(expected, abs=5 * answer.error)
    assert answer.error < 0.01
    sd = fit.ask("SD(average(expected(p)))").value
    assert isfinite(sd) if has_sd else sd == inf


def test_a_moment_that_is_made_at_the_end_of_a_wide_prior_is_not_taken_from_the_bulk():
    """At s = 10, exp(2 s²) outweighs the fall of the posterior by some e^80."""
    fit = fitted(PROPER.format("Uniform(0, 10)"))
    assert isfinite(fit.ask("E(next(p, x=1))").value)
    assert "not settled" in fit.ask("SD(next(p, x=1))").reason


def test_a_count_in_a_new_group_has_no_mean():
    rng = np.random.default_rng(0)
    data = {"g": np.arange(60) % 12, "y": rng.poisson(np.exp(1 + 0.5 * rng.normal(size=12))[np.arange(60) % 12])}
    fit = priorly.fit("a ~ Normal(0, 2); t ~ Exponential(1); u[g] ~ Normal(0, t); y ~ Poisson(exp(a + u[g]))", data)
    assert fit.ask('E(next(y, g="new"))').value == inf
    assert fit.ask('E(expected(y, g="new"))').value == inf
    assert fit.ask("E(average(expected(y)))").value == pytest.approx(data["y"].mean(), rel=0.02)


def test_an_average_over_the_rows_of_a_new_group_is_answered_under_a_sampler():
    data = prices(40)
    fit = priorly.fit("y ~ x + (1 | g)", {**data, "y": data["p"].round()}, family="poisson", method="importance")
    assert fit.ask('E(average(expected(y, g="new")))').value == inf


def test_each_label_is_judged_by_all_its_own_rows():
    """A row at x = 0 leaves b Exponential(1), so E exp(b x) = 1 / (1 - x) for x < 1."""
    fit = priorly.fit("b ~ Exponential(1); y ~ Normal(exp(b * x), 1)", {"x": [0.0], "y": [1.0]})
    found = fit.predict({"x": [0, 0.2, 0, 2], "g": list("AABB")}, expected=True, by="g")
    assert found.mean == pytest.approx([(1 + 1 / 0.8) / 2, inf], rel=0.01)


def test_a_list_of_rows_is_a_table():
    rows = [{"x": x, "p": p} for x, p in zip(*(prices(40)[name] for name in "xp"), strict=True)]
    fit, by_column = priorly.fit("log(p) ~ x", [*rows, {"x": 1}]), fitted("log(p) ~ x")
    assert fit.predict([{"x": 1}, {"x": 2}]).mean == pytest.approx(by_column.predict({"x": [1, 2]}).mean, rel=1e-3)
    with pytest.raises(priorly.DataError, match="x is empty in new row 2"):
        fit.predict([{"x": 1}, {"z": 2}])
    with pytest.raises(priorly.DataError, match="Row 2 is not a mapping"):
        fit.predict([{"x": 1}, 2])
