"""The pictures of a series show what the questions answer."""

import numpy as np
import pytest

import priorly
from priorly.display.plots.choice import pictures

YEARS = np.delete(np.arange(2001, 2041), [6, 7])
Y = np.random.default_rng(3).normal(size=len(YEARS)).cumsum()
LEVEL = "m[2001] ~ Normal(0, 5); m[year] ~ Normal(m[year - 1], 0.7); y ~ Normal(m[year], 0.5)"


def drawn(fit, kind=None, names=(), asks=()):
    return pictures(fit._source(asks), 0.95, kind, names)


def marks(picture, label):
    return [mark for mark in picture.marks if mark.label == label]


def agrees(fit, question, band, at):
    """To about four errors of a quantile of 2,000 draws."""
    ends = fit.ask(question).marginal.interval(0.95)
    np.testing.assert_allclose([band.lower[at], band.upper[at]], ends, rtol=0, atol=0.07 * (ends[1] - ends[0]))


def test_a_latent_series_comes_first_and_reaches_as_far_as_the_questions():
    fit = priorly.fit(LEVEL, {"year": YEARS, "y": Y})
    first, *others = drawn(fit, asks=["m[2070]"])
    fitted, forecast = marks(first, "its 95% band")
    assert (first.kind, forecast.x[-1]) == ("series", 2070)
    assert {"series", "forest"}.isdisjoint(other.kind for other in others)
    np.testing.assert_array_equal(marks(first, "data")[0].y, Y)
    agrees(fit, "m[2007]", fitted, 6)
    agrees(fit, "next(y, year=2070)", forecast, -1)
    assert marks(drawn(fit, "series", ["m"])[0], "forecast")[0].x[-1] == 2044


def test_lags_show_the_one_step_fit_and_no_forecast_without_their_predictor():
    fit = priorly.fit("b ~ Normal(0, 1); y ~ Normal(b * y[row - 1] + x, 1)", {"y": Y, "x": np.cos(YEARS)})
    [picture] = drawn(fit, "series")
    agrees(fit, f"next(y, row=10, x={np.cos(YEARS[9])})", marks(picture, "95% of new rows")[0], 9)
    assert not marks(picture, "forecast")


def test_a_panel_shares_its_scale_and_puts_an_asked_series_first():
    table = {"site": np.repeat([*"ABCDEFGH"], 4), "year": [2001, 2002, 2003, 2004] * 8, "y": Y[:32], "se": Y[:32] ** 2}
    fit = priorly.fit(LEVEL.replace("m[", "m[site, ").replace("0.5", "se"), table)
    panel = drawn(fit, "series", asks=["m[H, 2009]"])
    assert [own.title for own in panel] == [f"y along year, site {site} (1 of 8)" for site in "HABCDE"]
    assert len({own.y.window for own in panel}) == 1
    assert marks(panel[0], "forecast of the mean")
    agrees(fit, "m[H, 2009]", marks(panel[0], "its 95% band")[1], -1)


def test_dates_are_on_the_axis_and_the_picture_is_in_the_report(tmp_path):
    fit = priorly.fit(LEVEL.replace("2001", '"2001-07-01"'), {"year": [f"{year}-07-01" for year in YEARS], "y": Y})
    assert "2020" in drawn(fit, "series")[0].x.tick_labels
    fit.report(page := tmp_path / "page.html", asks=['m["2050-07-01"]'])
    assert "The forecast for 2050-07-01" in page.read_text()


def test_a_model_without_a_series_has_no_such_picture():
    with pytest.raises(priorly.PriorlyError, match="needs a lag or a latent series"):
        priorly.fit("a ~ Normal(0, 1); y ~ Normal(a, 1)", {"y": Y}).plot("series")


def test_a_hidden_chain_shows_its_smoothed_probabilities():
    model = "z[1] ~ Bernoulli(0.5); z[row] ~ Bernoulli(0.1 + 0.8 * z[row - 1]); y ~ Normal(z[row], 1)"
    fit = priorly.fit(model, {"y": np.cos(YEARS / 3)})
    [curve] = marks(drawn(fit)[1], "z = 1")
    wanted = [fit.ask(f"P(z[{row}] == 1)").value for row in (1, 9, 38, 40)]
    np.testing.assert_allclose(curve.y[[0, 8, 37, 39]], wanted, atol=0.045)


def test_a_differential_equation_starts_with_its_solution():
    t = np.arange(1.0, 9)
    fit = priorly.fit(
        "k ~ Gamma(2, 4); du/dt = -k * u; u(0) = 1; y ~ Normal(u(t), 0.01)", {"t": t, "y": np.exp(-t / 2)}
    )
    first, *others = drawn(fit)
    [curve] = marks(first, "mean")
    np.testing.assert_allclose(curve.y, np.exp(-curve.x / 2), atol=0.002)
    assert "regression" not in [other.kind for other in others]
