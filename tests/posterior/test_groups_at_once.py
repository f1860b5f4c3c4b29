"""Questions and definitions that take all the groups of an unknown: the largest, the least and ranks."""

import numpy as np
import pytest
from scipy import integrate, stats

import priorly
from priorly.distributions.beta import Beta

RATES = "p[row] ~ Beta(1, 1); y ~ Binomial(n, p[row])"
MEANS = "m ~ Normal(0, 1); p[row] ~ Normal(m, 1); y ~ Normal(p[row], 1)"


def trials(groups):
    rng = np.random.default_rng(1)
    n = rng.integers(20, 2000, groups)
    y = rng.binomial(n, rng.beta(12, 30, groups))
    order = np.argsort(-y / n)
    return {"y": y[order], "n": n[order]}, stats.beta(1 + y[order, None], 1 + (n - y)[order, None])


def chances(laws, tail):
    x = np.linspace(0.02, 0.9, 1501)
    tails = np.maximum(tail(x), 1e-300)
    return integrate.trapezoid(laws.pdf(x) * (tails.prod(axis=0) / tails), x)


def test_the_largest_and_the_least_of_many_rates_are_integrated():
    table, laws = trials(100)
    fit, best, worst = (
        priorly.fit(f"{RATES}; best[row] = p[row] == max(p)", table),
        chances(laws, laws.cdf),
        chances(laws, laws.sf),
    )
    for question, truth in (("P(p[2] == max(p))", best[1]), ("P(p[99] <= min(p))", worst[98])):
        answer = fit.ask(question)
        assert answer.method == "exact"
        assert answer.value == pytest.approx(truth, rel=1e-8)
    assert fit["best[1]"].method == "exact"
    assert fit["best"].mean == pytest.approx(best, abs=1e-9)


def test_the_work_of_a_contest_grows_as_the_groups_do(monkeypatch):
    counts, log_cdf = [], Beta.log_cdf
    monkeypatch.setattr(Beta, "log_cdf", lambda law, x: counts.append((found := log_cdf(law, x)).size) or found)

    def evaluations(groups):
        counts.clear()
        priorly.fit(RATES, trials(groups)[0]).ask("P(p[1] == max(p))")
        return sum(counts)

    assert 0 < evaluations(300) < 20 * evaluations(30)


def test_ranks_of_groups_that_share_a_mean():
    y = np.linspace(3, -3, 80)
    fit = priorly.fit(f"{MEANS}; best[row] = p[row] == max(p)", {"y": y})
    covariance = np.linalg.inv(np.linalg.inv(np.eye(80) + 1) + np.eye(80))
    mean, sd = covariance @ y, np.sqrt(2 * (covariance[0, 0] - covariance[0, 1]))
    rank = fit.ask("E(sum(p >= p[10]))")
    assert rank.value == pytest.approx(0.5 + stats.norm.cdf(mean, mean[9], sd).sum(), abs=4 * rank.error)
    # The shared part of their noise changes no comparison.
    x, laws = np.linspace(-4, 7, 500), stats.norm(mean[:, None], sd / 2**0.5)
    best = integrate.trapezoid(laws.pdf(x) / laws.cdf(x) * laws.cdf(x).prod(axis=0), x)
    asked = fit.ask("P(p[1] == max(p))")
    assert asked.value == pytest.approx(best[0], abs=4 * asked.error)
    assert fit["best"].mean == pytest.approx(best, abs=4 * fit["best"].error.max())


def test_a_reduction_within_another():
    fit = priorly.fit("p[row] ~ Normal(0, 1); y ~ Normal(p[row], 1)", {"y": [0, 0, 0]})
    answer = fit.ask("E(sum(p > mean(p)))")
    assert answer.value == pytest.approx(1.5, abs=4 * answer.error)
    assert fit.ask("SD(sum(p * [1, 2, 2]))").value == pytest.approx(4.5**0.5)


def test_rates_that_underflow_do_not_tie_for_the_least():
    model = "b ~ Gamma(2, 2); r[row] ~ Gamma(0.001, b); y ~ Poisson(r[row])"
    answer = priorly.fit(model, {"y": np.zeros(40)}).ask("P(r[1] == min(r))")
    assert answer.value == pytest.approx(1 / 40, abs=4 * answer.error)


def test_too_many_groups_are_refused():
    with pytest.raises(priorly.PriorlyError, match="the limit is 10,000"):
        priorly.fit(RATES, trials(10_001)[0]).ask("P(p[1] == max(p))")


def test_a_reduction_follows_the_settings_around_it():
    table = {"g": list("abab"), "x": [1, 2, 3, 4], "y": [1, 2, 3, 4]}
    fit = priorly.fit("p[g] ~ Gamma(2, 1); y ~ Poisson(p[g] * x)", table)
    low, high = (f'expected(y + sum(p * x), g="a", x={x})' for x in (1, 5))
    assert fit.ask(f"E({high} - {low})").value == pytest.approx(4 * (2 * 6 / 5 + 8 / 7))


def test_deviations_of_many_normals_from_their_mean_stay_exact():
    y = np.linspace(-2, 5, 90)
    d = priorly.fit("a[row] ~ Normal(0, 1); y ~ Normal(a[row], 1); d[row] = a[row] - mean(a)", {"y": y})["d"]
    assert d.mean == pytest.approx((y - y.mean()) / 2, abs=1e-12)
    assert d.sd == pytest.approx(np.full(90, (89 / 180) ** 0.5))
