"""Forecasts and interpolation, against dense Normal algebra and the closed forms of autoregressions."""

import pickle

import numpy as np
import pytest
from scipy import stats

import priorly
from priorly.errors import PriorlyError

YEARS = np.delete(np.arange(2001, 2021), [6, 7])
RNG = np.random.default_rng(3)
Y, X = RNG.normal(size=len(YEARS)).cumsum().round(2), RNG.normal(size=len(YEARS)).round(2)
TABLE = {"year": YEARS, "y": Y, "x": X}
LEVEL = "m[2001] ~ Normal(0, 5); m[year] ~ Normal(m[year - 1], 0.7); y ~ Normal(m[year], 0.5)"
AR = "a ~ Normal(0, 1); y ~ Normal(a + 0.6 * y[row - 1], 0.8)"


def conditioned(covariance, seen, values, noise):
    """The mean and the covariance of a centred Normal, given some of its entries with noise."""
    gain = np.linalg.solve(covariance[np.ix_(seen, seen)] + noise**2 * np.eye(len(seen)), covariance[seen]).T
    return gain @ values, covariance - gain @ covariance[seen]


def autoregression(size, slopes, first_sds, sd):
    """The covariance of a series whose first steps are independent."""
    root = np.eye(size) - sum(slope * np.eye(size, k=-lag) for lag, slope in enumerate(slopes, 1))
    root[: len(first_sds)] = np.eye(size)[: len(first_sds)]
    loadings = np.linalg.inv(root) * np.r_[first_sds, np.full(size - len(first_sds), sd)]
    return loadings @ loadings.T


def level(size=60):
    return conditioned(autoregression(size, [1], [5], 0.7), YEARS - 2001, Y, 0.5)


def intercept(residuals, sd=0.8):
    """Its mean and variance under a standard Normal prior."""
    variance = 1 / (1 + len(residuals) / sd**2)
    return variance * residuals.sum() / sd**2, variance


def holds(fit, question, mean, sd, method="exact"):
    for kind, value in (("E", mean), ("SD", sd)):
        answer = fit.ask(f"{kind}({question})")
        assert answer.method == method
        assert answer.value == pytest.approx(value, abs=5 * answer.error + 1e-9)
        assert answer.error < 0.05 * sd + 1e-9


def refusal(fit, question):
    with pytest.raises(PriorlyError) as caught:
        fit.ask(question) if isinstance(question, str) else fit.predict(question)
    return caught.value.message


@pytest.mark.parametrize("year", [2005, 2007, 2021, 2060])
def test_a_local_level_is_interpolated_and_forecast_exactly(year):
    fit, (mean, covariance), at = priorly.fit(LEVEL, TABLE), level(), year - 2001
    holds(fit, f"next(y, year={year})", mean[at], np.sqrt(covariance[at, at] + 0.25))
    for question in (f"expected(y, year={year})", f"m[{year}]", f"next(m, year={year})"):
        holds(fit, question, mean[at], np.sqrt(covariance[at, at]))


def test_calls_in_one_question_share_their_path():
    fit, (mean, covariance) = priorly.fit(LEVEL, TABLE), level()
    weights = np.zeros(60)
    weights[[40, 25, 6]] = 1, -2, 1
    question = "next(y, year=2041) - 2 * m[2026] + expected(y, year=2007)"
    holds(fit, question, weights @ mean, np.sqrt(weights @ covariance @ weights + 0.25))
    rise = fit.ask("P(next(y, year=2031) > next(y, year=2030) + 1)")
    assert rise.value == pytest.approx(stats.norm.sf(1, 0, np.sqrt(0.49 + 0.5)), abs=1e-9)


def test_a_trend_and_a_season_are_forecast_together():
    model = """
        b[2001] ~ Normal(0, 1); b[year] ~ Normal(b[year - 1], 0.1)
        m[2001] ~ Normal(0, 5); m[year] ~ Normal(m[year - 1] + b[year - 1], 0.3)
        s[2001] ~ Normal(0, 1); s[2002] ~ Normal(0, 1); s[year] ~ Normal(-s[year - 1] - s[year - 2], 0.2)
        signal[year] = m[year] + s[year]
        y ~ Normal(signal[year], 0.5)"""
    size = 90
    sums = np.tril(np.ones((size, size)), -1)
    prior = autoregression(size, [1], [5], 0.3) + sums @ autoregression(size, [1], [1], 0.1) @ sums.T
    mean, covariance = conditioned(prior + autoregression(size, [-1, -1], [1, 1], 0.2), YEARS - 2001, Y, 0.5)
    fit = priorly.fit(model, TABLE)
    holds(fit, "signal[2090]", mean[-1], np.sqrt(covariance[-1, -1]))
    holds(fit, "next(y, year=2023)", mean[22], np.sqrt(covariance[22, 22] + 0.25))


def test_an_unknown_slope_is_mixed_over_a_thousand_steps():
    model = "k ~ Bernoulli(0.5); m[2001] ~ Normal(0, 5); m[year] ~ Normal((0.9 + k / 10) * m[year - 1], 0.7)"
    fit = priorly.fit(model + "; y ~ Normal(m[year], 0.5)", TABLE)
    moments, odds = [], []
    for slope in (0.9, 1.0):
        prior, seen = autoregression(20, [slope], [5], 0.7), YEARS - 2001
        mean, covariance = conditioned(prior, seen, Y, 0.5)
        variance = slope**2000 * covariance[-1, -1] + 0.49 * np.sum(slope ** (2 * np.arange(1000)))
        moments.append([centre := slope**1000 * mean[-1], centre**2 + variance])
        odds.append(stats.multivariate_normal.pdf(Y, cov=prior[np.ix_(seen, seen)] + 0.25 * np.eye(len(Y))))
    mean, square = np.average(moments, axis=0, weights=odds)
    holds(fit, "m[3020]", mean, np.sqrt(square - mean**2))


@pytest.mark.parametrize(("start", "variance"), [("~ Normal(0, 2)", 4), ("= 0", 0)])
def test_a_new_series_of_a_panel_runs_from_its_start(start, variance):
    table = {"site": ["A"] * 9 + ["B"] * 9, "year": [*range(2001, 2010)] * 2, "y": Y}
    model = f"m[site, 2001] {start}; m[site, year] ~ Normal(0.5 * m[site, year - 1], 1); y ~ Normal(m[site, year], 1)"
    fit, prior = priorly.fit(model, table), autoregression(12, [0.5], [np.sqrt(variance)], 1)
    mean, covariance = conditioned(prior, np.arange(9), Y[9:], 1)
    holds(fit, "m[B, 2012]", mean[-1], np.sqrt(covariance[-1, -1]))
    holds(fit, 'next(y, site="C", year=2003)', 0, np.sqrt(prior[2, 2] + 1))
    holds(fit, 'next(y, site="C", year=2001)', 0, np.sqrt(variance + 1))
    assert "has no C" in refusal(fit, "m[C, 2012]")


def test_dates_are_stepped_at_their_own_pace():
    months = [f"{2020 + k // 12}-{k % 12 + 1:02}-01" for k in YEARS - 2001]
    fit = priorly.fit(LEVEL.replace("2001", '"2020-01-01"').replace("year", "month"), {"month": months, "y": Y})
    mean, covariance = level()
    holds(fit, 'expected(y, month="2022-03-01")', mean[26], np.sqrt(covariance[26, 26]))
    holds(fit, 'm["2022-03"]', mean[26], np.sqrt(covariance[26, 26]))
    assert fit.predict({"month": ["2022-03-01"]}).to_frame()["mean"][0] == pytest.approx(mean[26])


@pytest.mark.parametrize("steps", [1, 2, 30, 1000])
def test_an_autoregression_has_its_closed_form(steps):
    fit, (a, variance), powers = priorly.fit(AR, TABLE), intercept(Y[1:] - 0.6 * Y[:-1]), 0.6 ** np.arange(steps)
    sd = np.sqrt(powers.sum() ** 2 * variance + 0.64 * (powers**2).sum())
    holds(fit, f"next(y, row={len(Y) + steps})", a * powers.sum() + 0.6**steps * Y[-1], sd)


def test_lags_are_taken_from_the_table_or_else_shared():
    fit, (a, variance) = priorly.fit(AR, TABLE), intercept(Y[1:] - 0.6 * Y[:-1])
    holds(fit, "next(y)", a + 0.6 * Y[-1], np.sqrt(variance + 0.64))
    holds(fit, "expected(y, row=5)", a + 0.6 * Y[3], np.sqrt(variance))
    holds(fit, "next(y, row=20) - 0.6 * next(y)", a, np.sqrt(variance + 0.64))
    holds(fit, "average(expected(y))", a + 0.6 * Y[:-1].mean(), np.sqrt(variance))


def test_an_unknown_slope_of_a_lag_is_simulated():
    fit = priorly.fit("b ~ Normal(0, 0.3); y ~ Normal(b * y[row - 1], 2)", TABLE)
    precision = 1 / 0.09 + Y[:-1] @ Y[:-1] / 4
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    b = Y[:-1] @ Y[1:] / 4 / precision + nodes / np.sqrt(precision)
    mean = np.average(b**6 * Y[-1], weights=weights)
    square = np.average(b**12 * Y[-1] ** 2 + 4 * sum(b ** (2 * k) for k in range(6)), weights=weights)
    holds(fit, "next(y, row=24)", mean, np.sqrt(square - mean**2), "simulation")


@pytest.mark.parametrize("index", ["year", "row"])
def test_a_panel_of_lags_keeps_its_series_apart(index):
    table = {"site": ["A", "B"] * 9, "year": np.repeat(np.arange(2001, 2010), 2), "y": Y}
    fit = priorly.fit(AR.replace("row - 1", f"site, {index} - 1"), table)
    a, variance = intercept(Y[2:] - 0.6 * Y[:-2])
    means, sd = 1.6 * a + 0.36 * Y[-2:], np.sqrt(1.6**2 * variance + 0.64 * 1.36)
    holds(fit, f'next(y, site="A", {index}={2011 if index == "year" else 20})', means[0], sd)
    found = fit.predict({"site": ["A", "B", "B", "A"], "year": [2010, 2010, 2011, 2011]}).to_frame()
    assert list(found["mean"][2:]) == pytest.approx(means[::-1])
    assert "site C has no rows" in refusal(fit, f'next(y, site="C", {index}=2011)')


def test_a_transformed_or_differenced_observation_is_undone():
    a, variance = intercept(Y[1:] - 0.6 * Y[:-1])
    fit = priorly.fit("a ~ Normal(0, 1); log(z) ~ Normal(a + 0.6 * log(z[row - 1]), 0.8)", {"z": np.exp(Y)})
    holds(fit, "log(next(z, row=20))", 1.6 * a + 0.36 * Y[-1], np.sqrt(1.6**2 * variance + 0.64 * 1.36))
    z = np.r_[0, Y.cumsum()]
    fit = priorly.fit("a ~ Normal(0, 1); d = z - z[row - 1]; d ~ Normal(a + 0.6 * d[row - 1], 0.8)", {"z": z})
    holds(fit, "next(z, row=21)", z[-1] + 2.6 * a + 0.96 * Y[-1], np.sqrt(2.6**2 * variance + 0.64 * (1.6**2 + 1)))


def test_a_chain_of_labels_is_forecast_by_its_transitions():
    model = 'k ~ Bernoulli(1); wet = sky == "wet"; wet ~ Bernoulli(where(wet[row - 1], 0.9, 0.3 * k))'
    fit = priorly.fit(model, {"sky": ["dry", "wet", "dry"]})
    wet = np.linalg.matrix_power([[0.7, 0.3], [0.1, 0.9]], 7)[0, 1]
    answer = fit.ask('P(next(sky, row=10) == "wet")')
    assert answer.value == pytest.approx(wet, abs=5 * answer.error)


def test_steps_that_are_not_normal_are_simulated_and_keep_their_tails():
    model = "k ~ Bernoulli(1); y ~ {}(y[row - 1], k)"
    holds(priorly.fit(model.format("Laplace"), TABLE), "next(y, row=68)", Y[-1], 10, "simulation")
    fit = priorly.fit(model.format("Cauchy"), TABLE)
    assert np.isnan(fit.ask("E(next(y, row=68))").value)
    answer = fit.ask(f"P(next(y, row=68) > 50 + {Y[-1]})")
    assert answer.value == pytest.approx(0.25, abs=5 * answer.error)


def test_new_rows_give_later_ones_their_predictors():
    fit = priorly.fit(AR.replace("a + ", "a + x - x[row - 1] / 2 + "), TABLE)
    a, _ = intercept(Y[1:] - 0.6 * Y[:-1] - X[1:] + X[:-1] / 2)
    first = a + 1 - X[-1] / 2 + 0.6 * Y[-1]
    second = a + 3 - 1 / 2 + 0.6 * first
    assert list(fit.predict({"x": [1, 3]}).to_frame()["mean"]) == pytest.approx([first, second])
    assert fit.ask("E(next(y, row=20, x=3) - next(y, x=1))").value == pytest.approx(second - first)
    assert fit.ask("E(average(expected(y, x=1) - expected(y, x=0)))").value == pytest.approx(1)
    assert "needs x at row" in refusal(fit, "next(y, row=25, x=1)")


def test_the_rows_of_predict_share_their_path():
    fit, (mean, covariance) = priorly.fit(LEVEL, TABLE), level(385)
    rows = {"year": np.arange(2021, 2386), "half": np.arange(365) // 183}
    found = (predictions := fit.predict(rows)).to_frame()
    assert (abs(found["mean"] - mean[20:]) < 5 * found["error"]).all()
    assert (abs(found["sd"] - np.sqrt(np.diag(covariance)[20:] + 0.25)) < 5 * found["error"]).all()
    assert np.diff(predictions.draws(200)["y"]).std() == pytest.approx(np.sqrt(0.49 + 0.5), rel=0.02)
    halves = fit.predict(rows, by="half", expected=True).to_frame()
    assert halves["sd"][0] == pytest.approx(np.sqrt(covariance[20:203, 20:203].mean()), abs=5 * halves["error"][0])


@pytest.mark.parametrize(
    ("model", "question", "words"),
    [
        (LEVEL, "next(y, year=1990)", "starts at 2001"),
        (LEVEL, "next(y)", "depends on year"),
        (LEVEL, "next(y, year=2021.5)", "whole numbers"),
        (LEVEL, "next(y, year=99999)", "at most 50,000 steps"),
        (LEVEL, {"x": [1]}, "In new row 1: A new y depends on year"),
        (AR, "next(y, row=1)", "starts at row 1"),
    ],
)
def test_what_cannot_be_forecast_is_refused_by_name(model, question, words):
    assert words in refusal(priorly.fit(model, TABLE), question)


def test_a_map_has_its_own_areas_and_no_new_one():
    borders = {"from": ["A", "B", "C"], "to": ["B", "C", "D"]}
    model = "u[area] ~ ICAR(1, borders); y ~ Normal(u[area], 1)"
    fit = priorly.fit(model, {"area": ["A", "B", "C"], "y": Y[:3]}, tables={"borders": borders})
    differences = np.diff(np.eye(4), axis=0)
    mean, covariance = conditioned(np.linalg.pinv(differences.T @ differences), np.arange(3), Y[:3], 1)
    holds(fit, 'next(y, area="D")', mean[3], np.sqrt(covariance[3, 3] + 1))
    assert list(fit.predict({"area": ["D", "B"]}).to_frame()["mean"]) == pytest.approx(mean[[3, 1]])
    for question in ('next(y, area="E")', {"area": ["A", "E"]}):
        assert "the map has no area E" in refusal(fit, question)


def test_a_second_table_is_looked_up_for_new_rows():
    sites = {"site": ["A", "B", "C"], "height": [1, 2, 5]}
    table = {"site": ["A", "B"] * 9, "y": Y}
    fit = priorly.fit("b ~ Normal(0, 1); y ~ Normal(b * height, 1)", table, tables={"sites": sites})
    b = np.tile([1, 2], 9) @ Y / 46
    holds(fit, 'expected(y, site="C")', 5 * b, 5 / np.sqrt(46))
    assert list(fit.predict({"site": ["C", "A"]}).to_frame()["mean"]) == pytest.approx([5 * b, b])
    assert "no height for new row 2" in refusal(fit, {"site": ["A", "Z"]})


def test_a_second_table_gives_the_steps_between_their_predictors():
    plan = {"year": np.arange(2001, 2031), "x": np.arange(30) % 3}
    table = {"year": np.arange(2001, 2019), "y": Y}
    fit = priorly.fit(LEVEL.replace("- 1],", "- 1] + x,"), table, tables={"plan": plan})
    holds(fit, "m[2030] - m[2020]", plan["x"][20:].sum(), 0.7 * np.sqrt(10))


def test_a_forecast_that_may_explode_has_no_settled_mean():
    fit = priorly.fit("b ~ Normal(1, 0.05); y ~ Normal(b * y[row - 1], 5)", TABLE)
    assert np.isnan(fit.ask("E(next(y, row=1018))").value)


def test_a_long_forecast_is_pickled_and_asked_again():
    fit = priorly.fit(LEVEL, TABLE)
    before = fit.ask("next(y, year=3020)").value
    assert pickle.loads(pickle.dumps(fit)).ask("E(m[2030])").value == pytest.approx(before)


def test_rows_at_the_end_of_the_table_give_their_predictors():
    fit = priorly.fit(AR.replace("a + ", "a + x + "), {"y": [*Y[:-2], None, None], "x": X})
    a, _ = intercept(Y[1:-2] - 0.6 * Y[:-3] - X[1:-2])
    answer = fit.ask("next(y, row=18)")
    assert answer.value == pytest.approx(a + X[-1] + 0.6 * (a + X[-2] + 0.6 * Y[-3]))
    assert not answer.notes


@pytest.mark.parametrize("seed", range(8))
def test_any_sum_of_steps_of_a_random_autoregression_is_exact(seed):
    rng = np.random.default_rng(seed)
    (first, second), weights = rng.uniform(-0.6, 0.6, 2).round(2), np.zeros(80)
    weights[rng.choice(80, 5, replace=False)] = rng.normal(size=5).round(2)
    model = "m[2001] ~ Normal(0, 2); m[2002] ~ Normal(0, 3); y ~ Normal(m[year], 0.5); m[year] ~ Normal({}, 0.7)"
    fit = priorly.fit(model.format(f"({first}) * m[year - 1] + ({second}) * m[year - 2]"), TABLE)
    mean, covariance = conditioned(autoregression(80, [first, second], [2, 3], 0.7), YEARS - 2001, Y, 0.5)
    question = " + ".join(f"({weights[at]}) * next(y, year={2001 + at})" for at in np.flatnonzero(weights))
    holds(fit, question, weights @ mean, np.sqrt(weights @ covariance @ weights + 0.25 * weights @ weights))
