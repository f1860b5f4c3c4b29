"""Summaries and predictions stay within their budget of work, and are still right."""

import numpy as np
import pytest
from scipy import special, stats

import priorly
from priorly.inference.quadrature.grid import Grid
from priorly.questions.solution import Solution

GROUPS = {
    "g": list("AABBCCDD"),
    "x": np.sin(np.arange(8)),
    "y": np.cos(np.arange(8) ** 2),
    "k": [3, 1, 0, 2, 9, 6, 4, 4],
}


def test_a_spike_and_slab_regression_is_a_mixture_of_normals():
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(30, 2)), rng.normal(size=30)
    model = "b1, b2 ~ 0.5 * Normal(0, 0.01) + 0.5 * Normal(0, 1); y ~ Normal(b1 * x1 + b2 * x2, 1)"
    found = priorly.fit(model, {"x1": x[:, 0], "x2": x[:, 1], "y": y})["b1"]
    logs, tails = [], []
    for prior in (np.diag([a, b]) for a in (1e-4, 1) for b in (1e-4, 1)):
        covariance = np.linalg.inv(np.linalg.inv(prior) + x.T @ x)
        logs.append(stats.multivariate_normal(cov=x @ prior @ x.T + np.eye(30)).logpdf(y))
        tails.append(stats.norm.cdf(found.interval(), (covariance @ x.T @ y)[0], covariance[0, 0] ** 0.5))
    assert found.method != "simulation"
    assert special.softmax(logs) @ tails == pytest.approx([0.025, 0.975], abs=1e-6)


def test_a_ratio_of_rates_over_a_change_point():
    y = np.array([4, 5, 3, 4, 1, 2, 0, 1, 1, 0])
    model = "k ~ DiscreteUniform(1, 9); early, late ~ Gamma(1, 1); y ~ Poisson(where(t <= k, early, late))"
    found = priorly.fit(model, {"t": range(1, 11), "y": y}).ask("early / late").marginal
    a, b = 1 + np.cumsum(y)[:-1], 1 + np.arange(1, 10)
    c, d = 2 + y.sum() - a, 12 - b
    weights = special.softmax(special.gammaln(a) - a * np.log(b) + special.gammaln(c) - c * np.log(d))
    tails = [weights @ stats.betaprime.cdf(end * b / d, a, c) for end in found.interval()]
    assert tails == pytest.approx([0.025, 0.975], abs=1e-8)


def test_a_difference_from_one_of_many_groups_takes_three_solutions():
    rng = np.random.default_rng(3)
    wins = rng.binomial(50, 0.3, 60)
    fit = priorly.fit("p[row] ~ Beta(1, 1); y ~ Binomial(50, p[row]); d[row] = p[row] - p[5]", {"y": wins})
    laws = stats.beta(1 + wins, 51 - wins)
    assert len(fit["d"].blocks) == 3
    assert fit["d"].mean == pytest.approx(laws.mean() - laws.mean()[4], abs=1e-10)
    assert fit["d"].sd == pytest.approx(np.sqrt(laws.var() + laws.var()[4]) * (np.arange(60) != 4), abs=1e-10)
    first, (lower, _) = fit["d[1]"], fit["d"].interval()
    exact = fit.ask("quantile(p[1] - p[5], 0.025)").value
    assert first.method == "simulation"
    assert lower[0] == pytest.approx(exact, abs=4 * first.quantile_error(0.025))


def test_the_marginals_of_a_sheared_grid_need_no_other_grid(monkeypatch):
    rng = np.random.default_rng(3)
    x = np.column_stack([np.ones(12), 3 + rng.normal(size=12), rng.normal(size=12)])
    x[:, 2] += x[:, 1]
    y = rng.normal(size=12)
    model, table = "a, b, c ~ Normal(0, 1); y ~ Normal(a + b * u + c * v, 1)", {"u": x[:, 1], "v": x[:, 2], "y": y}
    fit = priorly.fit(model, table, method="quadrature")
    assert fit.posterior.parts[0].points.grid.layout.sheared
    monkeypatch.delattr(Grid, "rotated")
    covariance = np.linalg.inv(np.eye(3) + x.T @ x)
    for name, mean, variance in zip("abc", covariance @ x.T @ y, np.diag(covariance), strict=True):
        for p in (0.001, 0.3, 0.975):
            gap = abs(fit[name].quantile(p) - stats.norm.ppf(p, mean, variance**0.5))
            assert gap <= fit[name].quantile_error(p) < 1e-3 * variance**0.5


@pytest.mark.parametrize(
    ("model", "method", "name"),
    [
        ("r[g] ~ Gamma(2, 1); k ~ Poisson(r[g] * exp(x))", None, "k"),
        ("m, b ~ Normal(0, 5); s, t ~ HalfNormal(2); u[g] ~ Normal(m, t); y ~ Normal(u[g] + b * x, s)", None, "y"),
        ("m, b ~ Normal(0, 5); t ~ HalfNormal(2); u[g] ~ Normal(m, t); y ~ Normal(u[g] + b * x, 1)", "importance", "y"),
    ],
)
def test_many_rows_in_known_and_new_groups_are_predicted_together(model, method, name):
    fit, rng = priorly.fit(model, GROUPS, method=method), np.random.default_rng(0)
    rows = {"g": ["Z", "B", *rng.choice(list("ABCDXYZ"), 1498).tolist()], "x": rng.normal(size=1500).round(3)}
    found = fit.predict(rows)
    assert len(found.blocks) == 2
    assert list(found) == [str(row) for row in range(1, 1501)]
    for row in (0, 1, 1499):
        own, alone = found[row + 1], fit.ask(f"next({name}, g={rows['g'][row]}, x={rows['x'][row]})").marginal
        assert found.mean[row] == pytest.approx(alone.mean, abs=4 * (own.error + alone.error))
        errors = own.quantile_error(0.975) + alone.quantile_error(0.975)
        assert found.interval()[1][row] == pytest.approx(alone.quantile(0.975), abs=4 * errors)


def test_two_indices_into_one_set_of_groups():
    table = {"home": ["A", "B"], "away": ["B", "A"], "d": [1, -1]}
    fit = priorly.fit("s[home] ~ Normal(0, 1); d ~ Normal(s[home] - s[away], 1)", table)
    found = fit.predict({"home": ["A", "A", "X", "X", "X"], "away": ["B", "A", "A", "X", "Y"]})
    assert found.mean == pytest.approx([0.8, 0, -0.4, 0, 0])
    assert found.sd**2 == pytest.approx([1.4, 1, 2.6, 1, 3])


def test_a_branch_that_is_known_in_each_row_is_exact():
    fit = priorly.fit("a, b ~ Gamma(1, 1); k ~ Poisson(where(g == 'A', a, b))", {"g": ["A", "B"], "k": [1, 5]})
    found = fit.predict({"g": ["B", "A"]})
    assert found["1"].method == "exact"
    assert found["1"].cdf(2) == pytest.approx(stats.nbinom(6, 2 / 3).cdf(2), rel=1e-12)
    assert found["2"].cdf(2) == pytest.approx(stats.nbinom(2, 2 / 3).cdf(2), rel=1e-12)


def test_a_smaller_budget_turns_an_integral_into_draws():
    block = priorly.fit("a, b ~ Gamma(3, 1)").ask("a / b").marginal.block
    poor = Solution(block.solution.query, 0, budget=1e5).spread
    assert (block.method, poor.method) == ("exact", "simulation")
    assert poor.law.cdf(2) == pytest.approx(stats.betaprime.cdf(2, 3, 3), abs=4 * poor.cdf_error(np.array([2.0]))[0])


def test_the_weights_of_a_new_draw_from_a_mixture_are_averaged():
    model = "w ~ Dirichlet([1, 1, 1]); y ~ w[1] * Point(0) + w[2] * Point(1) + w[3] * Beta(2, 6)"
    found = priorly.fit(model, {"y": [0, 0, 1, 0.2, 0.5, 0.3, 0.1]}).ask("next(y)").marginal
    assert found.method == "exact"
    assert found.mean == pytest.approx(0.2 + 0.5 / 4)
    assert found.cdf(0.4) == pytest.approx(0.3 + 0.5 * stats.beta.cdf(0.4, 2, 6))


def test_rows_that_pair_groups_of_several_plates_are_solved_together():
    table = {"home": list("ABCAB"), "away": list("BCACA"), "day": list("xyxyy"), "d": [1, -1, 0, 2, 0.5]}
    model = "s[home] ~ Normal(0, 1); v[day] ~ Normal(0, 1); m[row] = s[home] - s[away] + v[day]; d ~ Normal(m[row], 1)"
    found = priorly.fit(model, table)["m"]
    design = np.c_[np.eye(3)[[0, 1, 2, 0, 1]] - np.eye(3)[[1, 2, 0, 2, 0]], np.eye(2)[[0, 1, 0, 1, 1]]]
    covariance = design @ np.linalg.inv(np.eye(5) + design.T @ design) @ design.T
    assert len(found.blocks) == 1
    assert found.mean == pytest.approx(covariance @ table["d"])
    assert found.sd**2 == pytest.approx(np.diag(covariance))
