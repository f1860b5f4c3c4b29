"""Questions as books write them, against SciPy's laws, closed forms and numerical integrals."""

import functools
import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import priorly
from priorly.errors import PriorlyError

COIN = "θ ~ Beta(1, 1); y | θ ~ Bin(n, θ); n = 20; y = 7"
BETA = stats.beta(8, 14)
Y = np.array([1.2, 0.3, 2.2, 1.9, 0.8])
NORMAL = f"μ ~ Flat(); σ ~ LogFlat(); y_i ~ N(μ, σ^2); y = {Y.tolist()}"
PREDICTIVE = stats.t(4, Y.mean(), Y.std(ddof=1) * math.sqrt(1.2))
VARIANCE = stats.invgamma(2, scale=2 * Y.var(ddof=1))
SHARES = "θ ~ Dir(2, 3, 4); y ~ Multinomial(10, θ); y = [2, 3, 5]"
COVARIANCE = stats.dirichlet([4, 6, 9]).cov()
LINE = "a, b ~ N(0, 1); y ~ N(a + b * x, 1); x = [1, 2, 4]; y = [1, 1, 3]"
DESIGN = np.array([[1, 1], [1, 2], [1, 4]])
LINE_COVARIANCE = np.linalg.inv(np.eye(2) + DESIGN.T @ DESIGN)
TWO = "p, q ~ Beta(1, 1); x ~ Bin(10, p); z ~ Bin(10, q); x = 3; z = 6"
PRIORS = "a ~ Cauchy(0, 1); b ~ N(0, 1); u ~ Uniform(0, 1); k ~ Poisson(3); j ~ Beta(0.5, 0.5); e ~ Exponential(2)"
fit = functools.cache(priorly.fit)


def correlation(covariance):
    return covariance[0, 1] / math.sqrt(covariance[0, 0] * covariance[1, 1])


def above(function, bound):
    return BETA.expect(function, lb=bound, conditional=True)


def top(density, *bounds):
    return optimize.minimize_scalar(lambda x: -density(x), bounds=bounds, options={"xatol": 1e-10}).x


@pytest.mark.parametrize(
    ("model", "questions", "expected"),
    [
        (COIN, "Pr(θ < 0.5 | y); P(θ < .5 | y = 7); P(θ < .5 | y = 7, n = 20); P(theta < .5 | data)", BETA.cdf(0.5)),
        (COIN, r"E[θ]; E(θ | y); mean(θ); \mathbb{E}[\theta \mid y]; θ | y; p(θ | y)", BETA.mean()),
        (COIN, r"E^π[θ | y]; \mathbb{E}^{\pi}(\theta | \vec{y}); the posterior mean of θ", BETA.mean()),
        (COIN, "sum(θ < 0.5) / length(θ); posterior probability that θ ⩽ 0.5", BETA.cdf(0.5)),
        (COIN, "P(y' ∈ {3, ..., 5})", stats.betabinom(20, 8, 14).pmf([3, 4, 5]).sum()),
        ("θ ~ U(0, 1); Y_i ~ Bern(θ); n = 20; sum(Y_i) = 7", "P(Ỹ = 1 | y_1, ..., y_20)", BETA.mean()),
        (COIN, "Var(θ); var(θ | y); V[θ]", BETA.var()),
        (COIN, "sd(θ); SD(θ | y)", BETA.std()),
        (COIN, "median(θ); quantile(θ | y, 0.5)", BETA.median()),
        (COIN, "mode(θ); mode(θ | y)", 7 / 20),
        (COIN, "p(θ = 0.3 | y)", BETA.pdf(0.3)),
        (
            COIN,
            "P(θ ∈ (0.4, 0.6)); P(|θ - 0.5| < 0.1); P(θ > 0.4, θ < 0.6); P(θ > 0.4 ∩ θ < 0.6)",
            BETA.cdf(0.6) - BETA.cdf(0.4),
        ),
        (COIN, "E(θ(1 - θ))", BETA.expect(lambda x: x * (1 - x))),
        (COIN, "P(ỹ = 3 | y); P(y_new = 3); P(y* = 3)", stats.betabinom(20, 8, 14).pmf(3)),
        (COIN, "P(next(y, n=10) = 3); P(ỹ = 3 | y, n = 10)", stats.betabinom(10, 8, 14).pmf(3)),
        (COIN, "E(sum(next(y, n=10)))", 200 * BETA.mean()),
        (COIN, "Cor(θ, ỹ)", 20 * BETA.std() / stats.betabinom(20, 8, 14).std()),
        (COIN, "Var(θ | θ > 0.3, y)", above(np.square, 0.3) - above(lambda x: x, 0.3) ** 2),
        (COIN, "median(θ | θ > 0.3)", BETA.isf(BETA.sf(0.3) / 2)),
        (TWO, "P(next(x, n=4) = 1); P(next(x, n=4) = 1 | x)", stats.betabinom(4, 4, 8).pmf(1)),
        (TWO, "E(p - q | x, z); E(p - q | data)", -3 / 12),
        (NORMAL, "P(ỹ > 2); P(y_6 > 2 | y_1, ..., y_5); P(y_{n+1} > 2 | y); P(ỹ > 2 | ȳ = 1.28)", PREDICTIVE.sf(2)),
        (NORMAL, "P(μ > ȳ); P(μ > ȳ | y_1, y_2, y_3, y_4, y_5)", 0.5),
        (NORMAL, "median(σ²); median(σ^2 | y)", VARIANCE.median()),
        (NORMAL, "var(y)", Y.var(ddof=1)),
        (SHARES, "Cov(θ_1, θ_2); Cov(θ₁, θ₂ | y); cov(θ[1], θ[2])", COVARIANCE[0, 1]),
        (SHARES, "Cor(θ_1, θ_2); Corr(θ1, θ2)", correlation(COVARIANCE)),
        (SHARES, "E(ỹ_1); E(next(y)[1])", 10 * 4 / 19),
        (SHARES, "E(next(y, n=3)[1])", 3 * 4 / 19),
        (LINE, "Cor(a, b); Cor(a, b | x, y)", correlation(LINE_COVARIANCE)),
        (LINE, "Var(ỹ | x = 3); Var(ỹ | x̃ = 3, y)", 1 + np.array([1, 3]) @ LINE_COVARIANCE @ [1, 3]),
        (PRIORS, "Cor(b, b + u)", math.sqrt(12 / 13)),
    ],
)
def test_each_spelling_has_the_books_answer(model, questions, expected):
    for question in questions.split("; "):
        answer = fit(model).ask(question)
        assert answer.value == pytest.approx(expected, rel=1e-7), question
        assert answer.error < 1e-6, question


@pytest.mark.parametrize(
    ("model", "question", "expected"),
    [
        (COIN, "mode(θ / (1 - θ))", top(stats.betaprime(8, 14).pdf, 0, 2)),
        (COIN, "mode(ỹ)", np.argmax(stats.betabinom(20, 8, 14).pmf(range(21)))),
        (COIN, "mode(θ | θ > 0.5)", 0.5),
        (NORMAL, "mode(σ²)", top(VARIANCE.pdf, 0.1, 2)),
        (NORMAL, "mode(σ)", top(lambda s: VARIANCE.pdf(s**2) * s, 0.1, 2)),
        (PRIORS, "mode(exp(b))", math.exp(-1)),
        (PRIORS, "mode(b + e + u)", top(lambda x: -np.diff(stats.exponnorm(0.5).cdf([x, x - 1]))[0], 0, 2)),
        ("m ~ Cauchy(0, 1); y ~ N(m, 1); y = 3", "mode(m)", top(lambda m: stats.norm.pdf(3, m) / (1 + m**2), 0, 4)),
    ],
)
def test_a_mode_is_the_top_of_the_marginal_within_its_error(model, question, expected):
    answer = fit(model).ask(question)
    simulated = answer.method == "simulation"
    assert abs(answer.value - expected) <= answer.error * (3 if simulated else 1) + 1e-7
    assert answer.error < (0.1 if simulated else 1e-3)


@pytest.mark.parametrize(
    ("question", "value", "reason"),
    [
        ("mode(u)", math.nan, "level from 0 to 1"),
        ("mode(k)", 2, "2, 3 are equally probable"),
        ("mode(j)", 0, "0, 1 are equally probable"),
        ("mode(e)", 0, "end of the range"),
        ("mode(max(b, 0))", 0, "point mass, of probability 0.5"),
        ("Var(a)", math.nan, "too heavy"),
        ("Cor(a, b)", math.nan, "two finite sds"),
        ("Cor(b, 1)", math.nan, "constant"),
        ("Cov(a, b)", math.nan, "two finite means"),
    ],
)
def test_what_is_not_one_plain_number_has_a_reason(question, value, reason):
    answer = fit(PRIORS).ask(question)
    assert answer.value == pytest.approx(value, nan_ok=True)
    assert reason in answer.reason


@pytest.mark.parametrize(
    ("question", "level"),
    [("interval(θ | y, 0.5)", 0.5), ("a 90% credible interval for θ", 0.9), ("PI(θ)", 0.89), ("HDI of θ", 0.95)],
)
def test_an_interval_has_the_level_that_is_asked_for(question, level):
    assert fit(COIN).to_dict(asks=[question])["asks"][question]["interval"] == pytest.approx(BETA.interval(level))
    assert f"{level:.0%} interval" in str(fit(COIN).summary(asks=[question])).splitlines()[-2]


def test_several_quantiles_are_several_questions():
    answers = fit(COIN).to_dict(asks=["quantile(θ, probs = c(0.1, 0.9))"])["asks"]
    assert [own["value"] for own in answers.values()] == pytest.approx(BETA.ppf([0.1, 0.9]))


@pytest.mark.parametrize("seed", range(5))
def test_summaries_of_random_gammas(seed):
    shape, other, rate = np.exp(np.random.default_rng(seed).uniform([0.1, -1, -8], [6, 6, 8]))
    own, law = priorly.fit(f"a ~ Gamma({shape}, {rate}); b ~ Gamma({other}, {rate})"), stats.gamma(shape, 0, 1 / rate)
    answers = [own.ask(q).value for q in ("mode(a)", "median(a)", "Var(a)", "Cov(a, a + b)", "Cor(a, a + b)")]
    expected = [(shape - 1) / rate, law.median(), law.var(), law.var(), math.sqrt(shape / (shape + other))]
    assert answers == pytest.approx(expected, rel=1e-7)


def test_the_error_of_a_sampled_correlation_is_its_scatter():
    answers = [priorly.fit(LINE, method="importance", seed=seed).ask("Cor(a, b)") for seed in range(12)]
    scores = [(own.value - correlation(LINE_COVARIANCE)) / own.error for own in answers]
    assert 0.2 < np.sqrt(np.mean(np.square(scores))) < 1.8


def test_before_the_observations_a_condition_on_them_is_a_real_one():
    prior = priorly.fit(COIN, prior=True)
    assert prior.ask("E(θ | y = 3)").value == pytest.approx(4 / 22)
    with pytest.raises(PriorlyError, match="Omit --prior"):
        prior.ask("E(θ | data)")


def test_next_sets_a_constant_behind_a_definition():
    own = priorly.fit("r ~ Gamma(2, 1); t = 3; m = r * t; y ~ Poisson(m); y = 4")
    expected = integrate.quad(lambda r: math.exp(-r / 2) * stats.gamma.pdf(r, 6, scale=1 / 4), 0, np.inf)[0]
    assert own.ask("P(next(y, t=0.5) = 0)").value == pytest.approx(expected)
    assert own.ask("E(next(y))").value == pytest.approx(4.5)


def test_a_name_of_the_model_wins():
    own = priorly.fit("y_new = V[A] / 2; V[g] ~ Beta(1, 1); y ~ Bin(4, V[g])", {"g": ["A", "B"], "y": [4, 0]})
    assert [own.ask(q).value for q in ("E(y_new)", "V[A]", "E[V_B]")] == pytest.approx([5 / 12, 5 / 6, 1 / 6])


@pytest.mark.parametrize(
    ("model", "question", "advice"),
    [
        (COIN, "P(θ < 0.5 | y = 8)", "in which y is 7"),
        (COIN, "P(θ < 0.5 | y < 3)", "contradicts the data"),
        (COIN, "E(θ*)", "no new one. Write θ"),
        (COIN, "MAP(θ)", r"Ask mode\(x\)"),
        (COIN, "Cor(θ)", r"Write Cor\(x, y\)"),
        (COIN, "E[θ] / 2", "each part separately"),
        (COIN, "sqrt(Var(θ))", "each part separately"),
        (COIN, "median(θ | θ > 2)", "probability 0"),
        (COIN, "next(y, n=2.5)", "whole number"),
        (NORMAL, "E(μ | y_1)", r"Write \| data"),
        (NORMAL, "E(μ | y_1, ..., y_3)", r"Write \| data"),
        (TWO, "P(p > q | x)", "all of x, z"),
        (TWO, "E(next(z) | x)", "all of z"),
        (SHARES, "E(θ_4)", "It has 1, 2, 3"),
    ],
)
def test_a_refusal_says_what_to_type(model, question, advice):
    with pytest.raises(PriorlyError, match=advice):
        fit(model).ask(question)


def test_the_report_puts_them_in_words(tmp_path):
    fit(COIN).report(tmp_path / "r.html", asks=["Var(θ | y)", "mode(θ)", "Cor(θ, ỹ)", "E[θ | θ > 0.3]", "θ | θ > 0.3"])
    page = (tmp_path / "r.html").read_text()
    assert all(words in page for words in ("The variance of", "most probable value", "correlation of", "given that"))
