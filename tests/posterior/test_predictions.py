"""New observations, against SciPy's compound laws and plain simulations."""

import numpy as np
import pytest
from scipy import stats

import priorly

WAITS = "rate ~ Gamma(2, 60); m ~ Exponential(rate); m = [10, 200, 30]"
COUNTS = "r[g] ~ Gamma(2, 1); y ~ Poisson(r[g] * t); gap = r[B] - r[A]; wait[g] = 1 / r[g]; lead[g] = r[g] - r[A]"
TABLE = {"g": ["A", "A", "B", "B", "6-MP"], "y": [1, 0, 3, 4, 2], "t": [1, 2, 1, 2, 3]}
LOGS = np.log([2, 3, 7, 4])
LOGGED = "m ~ Flat(); s ~ LogFlat(); log(x) ~ Normal(m, s); x = [2, 3, 7, 4]"
LOG_PREDICTIVE = stats.t(3, LOGS.mean(), LOGS.std(ddof=1) * np.sqrt(1.25))


@pytest.mark.parametrize(
    ("model", "question", "law"),
    [
        (WAITS, "next(m)", stats.lomax(5, scale=300)),
        (WAITS, "sum(next(m, n=50))", stats.betaprime(50, 5, scale=300)),
        (WAITS, "mean(next(m, n=1e6))", stats.betaprime(1e6, 5, scale=3e-4)),
        (WAITS, "min(next(m, n=4))", stats.lomax(5, scale=75)),
        ("p ~ Beta(2, 3); x ~ Binomial(20, p); x = 7", "next(x)", stats.betabinom(20, 9, 16)),
        ("p ~ Beta(2, 3); x ~ Bernoulli(p); x = [1, 0, 1]", "sum(next(x, n=30))", stats.betabinom(30, 4, 4)),
        ("p ~ Beta(2, 3); x ~ Geometric(p); x = [1, 0, 4]", "sum(next(x, n=3))", stats.betanbinom(3, 5, 8)),
        ("r ~ Gamma(2, 1); x ~ Poisson(r); x = [1, 4]", "sum(next(x, n=7))", stats.nbinom(7, 0.3)),
        ("m ~ Normal(0, 1); x ~ Normal(m, 1); x = 2", "mean(next(x, n=2))", stats.norm(1, 1)),
        ("m ~ Normal(0, 3); t ~ Normal(m, 4); x ~ Normal(t, 12)", "next(x)", stats.norm(0, 13)),
        ("x ~ ChiSquared(3)", "sum(next(x, n=4))", stats.chi2(12)),
        ("x ~ Gamma(3, 2)", "sum(next(x, n=4))", stats.gamma(12, scale=0.5)),
        ("x ~ Binomial(5, 0.3)", "sum(next(x, n=4))", stats.binom(20, 0.3)),
        ("x ~ NegativeBinomial(2, 0.3)", "sum(next(x, n=4))", stats.nbinom(8, 0.3)),
        (LOGGED, "next(log(x))", LOG_PREDICTIVE),
        ("r ~ Gamma(1, 1); x ~ Censored(Exp(r), right=x >= 5); x = [1, 5, 2]", "next(x)", stats.lomax(3, scale=9)),
        ("p ~ Dirichlet([1, 1, 1]); c ~ Multinomial(10, p); c = [2, 3, 5]", "next(c)[1]", stats.betabinom(10, 3, 10)),
    ],
)
def test_predictive_laws(model, question, law):
    marginal = priorly.fit(model).ask(question).marginal
    assert marginal.method == "exact"
    assert marginal.summary()[:5] == pytest.approx(
        (law.mean(), law.std(), law.median(), *law.interval(0.95)), abs=1e-8 * law.std()
    )


def test_a_mean_of_cauchy_draws_is_no_better_than_one():
    marginal = priorly.fit("x ~ Cauchy(1, 2)").ask("mean(next(x, n=1000))").marginal
    assert marginal.method == "exact"
    assert marginal.interval() == pytest.approx(stats.cauchy(1, 2).interval(0.95), rel=1e-12)


def test_a_transformed_observation_is_predicted_on_its_own_scale():
    assert priorly.fit(LOGGED).ask("P(next(x) > 9)").value == pytest.approx(LOG_PREDICTIVE.sf(np.log(9)), rel=1e-9)


def test_the_sampling_distribution_ignores_the_observations():
    answer = priorly.fit(WAITS, prior=True).ask("P(next(m) > 200)")
    assert answer.value == pytest.approx(stats.lomax(2, scale=60).sf(200), rel=1e-9)


def test_equal_calls_are_one_draw():
    fit = priorly.fit(WAITS)
    assert fit.ask("P(next(m) > next(m))").value == 0
    assert fit.ask("E(next(m) * rate)").value == pytest.approx(1, rel=1e-9)


def test_a_mixture_prior_predicts_a_mixture():
    marginal = priorly.fit("p ~ 0.3 * Point(0.5) + 0.7 * Beta(2, 5); x ~ Binomial(20, p)").ask("next(x)").marginal
    k = np.arange(21)
    masses = 0.3 * stats.binom(20, 0.5).pmf(k) + 0.7 * stats.betabinom(20, 2, 5).pmf(k)
    assert marginal.pdf(k) == pytest.approx(masses, rel=1e-9)
    likeliest = np.argsort(-masses)
    kept = likeliest[: np.searchsorted(np.cumsum(masses[likeliest]), 0.95) + 1]
    assert marginal.hpd() == [(kept.min(), kept.max())]


def test_text_categories_are_predicted_exactly():
    answer = priorly.fit("p ~ Dirichlet([1, 1, 1]); c ~ Categorical(p)", {"c": list("abcaa")}).ask('P(next(c) == "b")')
    assert (answer.value, answer.method) == (pytest.approx(0.25, rel=1e-9), "exact")


def test_a_category_stays_tied_to_its_probabilities():
    fit = priorly.fit("p ~ Dirichlet([1, 1, 1]); c ~ Categorical(p)", {"c": list("abcaa")})
    answer = fit.ask('E(p[a] | next(c) == "a")')
    assert answer.value == pytest.approx(5 / 9, abs=4 * answer.error)


def test_a_simulated_answer_is_seeded_and_within_its_error():
    question = "P(max(next(m, n=3)) - min(next(m, n=3)) > 100)"
    answer, rng = priorly.fit(WAITS).ask(question), np.random.default_rng(1)
    ranges = np.ptp(rng.exponential(size=(3, 2_000_000)), axis=0) / rng.gamma(5, 1 / 300, 2_000_000)
    assert answer.method == "simulation"
    assert answer.value == pytest.approx(np.mean(ranges > 100), abs=4 * answer.error)
    assert answer.value == priorly.fit(WAITS).ask(question).value != priorly.fit(WAITS, seed=1).ask(question).value


@pytest.mark.parametrize(
    ("group", "law"),
    [("A", stats.nbinom(3, 4 / 6)), ('"6-MP"', stats.nbinom(4, 4 / 6)), ('"new"', stats.nbinom(2, 1 / 3))],
)
def test_old_and_new_groups(group, law):
    answer = priorly.fit(COUNTS, TABLE).ask(f"P(next(y, g={group}, t=2) > 3)")
    assert answer.value == pytest.approx(law.sf(3), rel=1e-9)


@pytest.mark.parametrize(
    ("rows", "means"),
    [({"g": ["B", "A", "B"], "t": [1, 2, 3]}, [2.25, 1.5, 6.75]), ({"g": ["A", "Q"], "t": [1, 2]}, [0.75, 4])],
)
def test_predict(rows, means):
    assert priorly.fit(COUNTS, TABLE).predict(rows).mean == pytest.approx(means)


def test_new_observations_keep_their_own_groups():
    k = np.arange(200)
    expected = stats.nbinom(3, 0.8).sf(k) @ stats.nbinom(9, 0.8).pmf(k)
    answer = priorly.fit(COUNTS, TABLE).ask("P(next(y, g=A, t=1) > next(y, g=B, t=1))")
    assert answer.value == pytest.approx(expected, rel=1e-9)


def test_definitions_are_reported_like_parameters():
    fit = priorly.fit(COUNTS, TABLE)
    assert (fit["gap"].mean, fit["gap"].sd) == pytest.approx((1.5, np.sqrt(12) / 4))
    assert fit["wait[A]"].to_scipy().cdf(2) == pytest.approx(stats.invgamma(3, scale=4).cdf(2))
    assert dict(zip(fit["lead"], fit["lead"].mean, strict=True)) == pytest.approx({"6-MP": 0.25, "A": 0, "B": 1.5})
    assert fit["lead[A]"].interval() == (0, 0)
    assert fit['r["6-MP"]'].mean == fit["r"]["6-MP"].mean == 1


def test_draws_are_joint_and_seeded():
    fit = priorly.fit(f"{LOGGED}; z = (m - {LOGS.mean()}) * 2 / s")
    draws = fit.draws(20_000)
    assert draws["z"] == pytest.approx((draws["m"] - LOGS.mean()) * 2 / draws["s"])
    assert stats.kstest(draws["z"], "norm").pvalue > 0.001
    assert np.array_equal(draws["m"], fit.draws(20_000)["m"])
    assert not np.array_equal(draws["m"], fit.draws(20_000, seed=1)["m"])
