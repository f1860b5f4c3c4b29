"""Priors and likelihoods that are given by their formulas."""

import math

import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats

import priorly
from priorly.errors import ImproperError, ModelError
from priorly.numerics.profile import Profile

X = np.array([0.3, 0.8, 0.9, 0.45])
POISSON, BINOMIAL, NORMAL = "y ~ Poisson(t); y = 3", "y ~ Binomial(9, t); y = 3", "y ~ Normal(t, 1); y = 3"


def assert_alike(fit, other, name="t"):
    assert fit.method in ("exact", other.method)
    assert (fit[name].mean, fit[name].sd) == pytest.approx((other[name].mean, other[name].sd), rel=1e-9)
    assert (fit.log_evidence and fit.log_evidence.value) == pytest.approx(
        other.log_evidence and other.log_evidence.value
    )


@pytest.mark.parametrize(
    ("formula", "law", "data"),
    [
        ("t^2 * (1 - t)", "Beta(3, 2)", BINOMIAL),
        ("7", "Beta(1, 1)", BINOMIAL),
        ("1 / sqrt(t * (1 - t))", "Beta(0.5, 0.5)", BINOMIAL),
        ("t * (1 - t), upper=0.5", "Truncated(Beta(2, 2), upper=0.5)", BINOMIAL),
        ("(t - 1)^2", "Beta(1, 3)", BINOMIAL),
        ("5 * t * exp(-t / 2)", "Gamma(2, 0.5)", POISSON),
        ("t^2 / exp(3 * t)", "Gamma(3, 3)", POISSON),
        ("2^(-t)", "Exponential(log(2))", POISSON),
        ("exp(-(t - 3)^2 / 8)", "Normal(3, 2)", NORMAL),
        ("exp(t - t^2 / 2)", "Normal(1, 1)", NORMAL),
        ("exp(-2 / t) / t^4", "InverseGamma(3, 2)", "y ~ Normal(0, var=t); y = [1, 3]"),
        ("t^-4, lower=2", "Pareto(shape=3, scale=2)", "y ~ Uniform(0, t); y = 3"),
        ("4 / t", "LogFlat()", POISSON),
        ("1 / (t * (1 - t))", "Beta(0, 0)", BINOMIAL),
        ("1", "Flat()", NORMAL),
    ],
)
def test_a_kernel_is_its_family(formula, law, data):
    fit = priorly.fit(f"t ~ Density({formula}); {data}")
    assert fit.method == "exact"
    assert_alike(fit, priorly.fit(f"t ~ {law}; {data}"))


@pytest.mark.parametrize(
    ("formula", "law"),
    [
        ("(1 + t^2 / 3)^-2", stats.t(3)),
        ("exp(-abs(t - 2))", stats.laplace(2)),
        ("exp(t) / (1 + exp(t))^2", stats.logistic()),
        ("exp(-log(t)^2 / 2) / t, lower=0", stats.lognorm(1)),
        ("min(t, 3 * (4 - t)), 0, 4", stats.triang(0.75, 0, 4)),
        ("exp(-(t - 1000)^4)", stats.gennorm(4, 1000)),
        ("1 / sqrt(1 - t^2), -1, 1", stats.arcsine(-1, 2)),
        ("exp(-abs(t)) / sqrt(abs(t))", stats.dgamma(0.5)),
        ("(t - 2) * (5 - t), 2, 5", stats.beta(2, 2, 2, 3)),
        ("exp(3 - t), -3, 0", stats.truncexpon(3, -3)),
    ],
)
def test_any_other_formula_is_normalised(formula, law):
    t = priorly.fit(f"t ~ Density({formula})")["t"]
    assert (t.mean, t.sd) == pytest.approx((law.mean(), law.std()), abs=1e-8)
    for p in (1e-4, 0.3, 0.99):
        assert t.quantile(p) == pytest.approx(law.ppf(p), abs=1e-7)
        assert t.cdf(law.ppf(p)) == pytest.approx(p, rel=1e-6)


def test_a_normalised_formula_gives_the_evidence_and_the_prior_predictive():
    model = f"t ~ Density(1 + t^2); {BINOMIAL}"
    expected = integrate.quad(lambda t: 0.75 * (1 + t * t) * stats.binom.pmf(3, 9, t), 0, 1)[0]
    assert priorly.fit(model).log_evidence.value == pytest.approx(math.log(expected), abs=1e-7)
    assert priorly.fit(model, prior=True).ask("P(y == 3)").value == pytest.approx(expected, rel=1e-7)


def test_a_narrow_bump_on_a_wide_base_is_counted():
    fit, bump = priorly.fit("t ~ Density(1 / (1 + t^2) + exp(-100 * (t - 1000)^2))"), math.sqrt(math.pi) / 10
    assert fit["t"].cdf(900) == pytest.approx(stats.cauchy.cdf(900) * math.pi / (math.pi + bump), rel=1e-8)


def test_a_heavy_tail_has_no_moments():
    t = priorly.fit("t ~ Density((1 + t)^-2.5, lower=0)")["t"]
    assert (t.mean, t.sd) == (pytest.approx(2), math.inf)


@pytest.mark.parametrize(
    "formula", ["t^4 / (1 + t^4)", "exp(t) / (1 + exp(t))", "1 / (1 + abs(t))", "1 / (1 - t^2), -1, 1"]
)
def test_an_infinite_integral_is_an_improper_prior(formula):
    model = priorly.fit(f"t ~ Density({formula})").posterior.model
    assert not model.factors[0].law.proper


def test_each_group_can_have_the_formula():
    data = {"y": [3, 5, 1], "g": list("aba")}
    fit = priorly.fit("t[g] ~ Density(t[g] * exp(-t[g])); y ~ Poisson(t[g])", data)
    assert fit["t[a]"].mean == pytest.approx(6 / 3)


def test_the_hyperprior_of_the_rat_tumours():
    y, n = np.array([0, 1, 2, 5, 9, 4, 3]), np.array([20, 20, 19, 20, 24, 14, 30])
    fit = priorly.fit("p(a, b) ∝ (a + b)^(-5/2); t[row] ~ Beta(a, b); y ~ Binomial(n, t[row])", {"y": y, "n": n})
    mean, total = np.meshgrid(special.expit(np.linspace(-9, 7, 161)), np.exp(np.linspace(-8, 22, 301)))
    a, b = mean * total, (1 - mean) * total
    weights = np.exp(stats.betabinom.logpmf(y, n, a[..., None], b[..., None]).sum(axis=-1)) * a * b * total**-2.5
    assert fit["t[1]"].mean == pytest.approx(np.average(a / (total + 20), weights=weights), rel=1e-4)
    assert fit.log_evidence is None


def test_a_joint_formula_that_is_a_product_gives_independent_priors():
    data = "y ~ Binomial(9, t); y = 3; z ~ Poisson(r); z = 2"
    fit = priorly.fit(f"[t, r] ~ Density(t * r^2 * exp(-r)); {data}")
    assert_alike(fit, priorly.fit(f"t ~ Beta(2, 1); r ~ Gamma(3, 1); {data}"))


def test_a_joint_formula_with_a_finite_integral_is_normalised():
    model = "[a, b] ~ Density(3 * (a + b), lower=0, upper=[1, 2]); y ~ Bernoulli(a); y = 1"
    assert priorly.fit(model).log_evidence.value == pytest.approx(math.log(5 / 9), abs=1e-6)
    assert priorly.fit(model, prior=True)["b"].mean == pytest.approx(11 / 9, abs=1e-6)


@pytest.mark.parametrize(
    ("formula", "law"),
    [
        ("t * x^(t - 1), 0, 1", "Beta(t, 1)"),
        ("t^2 * x * exp(-t * x), lower=0", "Gamma(2, t)"),
        ("exp(-(x - t)^2 / 2) / sqrt(2 * pi)", "Normal(t, 1)"),
        ("1 / t, 0, t", "Uniform(0, t)"),
        ("t * x^(t - 1) * exp(-x^t), lower=0", "Weibull(t, 1)"),
        ("1 / (pi * (1 + (x - t)^2))", "Cauchy(t, 1)"),
    ],
)
def test_a_likelihood_by_its_formula(formula, law):
    assert_alike(*(priorly.fit(f"t ~ Gamma(2, 1); x ~ {own}", {"x": X}) for own in (f"Density({formula})", law)))


def test_a_formula_that_sums_to_one_is_of_counts():
    fit = priorly.fit("t ~ Beta(4, 1); f(x | t) = t * (1 - t)^x, x >= 0; x = [3, 8, 0]")
    assert fit["t"].mean == pytest.approx(7 / 19)
    with pytest.raises(priorly.PriorlyError, match="cannot be integrated at the extremes"):
        fit.ask("P(next(x) == 0)")


def test_a_formula_of_no_family_predicts():
    fit = priorly.fit("t ~ Uniform(-1, 1); x ~ Density((1 + t * x) / 2, -1, 1)", {"x": X})
    assert fit.ask("E(next(x))").value == pytest.approx(fit["t"].mean / 3)


def test_a_prior_given_another_unknown():
    models = (f"r ~ Gamma(3, 1); t ~ {law}; {POISSON}" for law in ("Density(r * exp(-r * t))", "Exponential(r)"))
    assert_alike(*map(priorly.fit, models))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("t ~ Density(t * (1 - t))", "negative at t = "),
        ("t ~ Density((t - 0.5)^2 - 1e-6, 0, 1)", "negative at t = 0.5"),
        ("t ~ Density(sqrt(t) * exp(-t^2))", "undefined at t = -"),
        ("t ~ Density(-1)", "must be positive"),
        ("t ~ Density(t > 2, 0, 1)", "0 everywhere"),
        ("t ~ Density(1 / (t * log(t)^2), lower=2)", "too slowly"),
        ("t ~ Density(t, 2, 1)", "no values"),
        ("t ~ Density(t, lower=Inf)", "no values"),
        ("t ~ Density(t, lower=0, above=0)", "only one of"),
        ("t ~ Density()", "takes a formula"),
        (f"t ~ Density(t, 0, 2); {BINOMIAL}", "between 0 and 1"),
        ("t ~ Truncated(Density(t), 0, 1)", "must stand alone"),
        ("[a, b] ~ Density(a - b, 0, 1)", "negative at a = .*, b = "),
        ("c ~ Exp(1); [a, b] ~ Density(a + b + c, 0, 1)", "cannot hold c"),
        ("x ~ Density(x, 0, 1); x = 0.5", "comes to 0.5"),
        ("t ~ Exp(1); x ~ Density(x^(t - 1), 0, 1); x = 0.5", "whole normalising constant"),
        ("t ~ Exp(1); x ~ Density(t * exp(-t * x)); x = 0.5", "comes to infinity"),
        ("t ~ Normal(0, 1); x ~ Density(t^2 * x * exp(-t * x), lower=0); x = 0.5", "comes to infinity"),
        ("t ~ Flat(); x ~ Density(exp(-abs(x - t)) / 2, -500, 500); x = 0.5", "whatever the unknowns"),
        ("t ~ Exp(1); x ~ Density(where(t < 9e9, 1, 2), 0, 1); x = 0.5", "jumps or bends"),
        ("r ~ Exp(1); t ~ Density(exp(-r * t)); y ~ Poisson(t); y = 1", "whatever the unknowns"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(ModelError, match=message):
        priorly.fit(model)


@pytest.mark.parametrize("x", [0, 1.5])
def test_values_outside_the_bounds_are_refused(x):
    with pytest.raises(priorly.DataError, match="must be"):
        priorly.fit(f"t ~ Exp(1); x ~ Density(t * x^(t - 1), 0, 1); x = {x}")


# Whole numbers


@pytest.mark.parametrize("prior", ["p(N) ∝ 1/N", "N ~ LogFlat()"])
@pytest.mark.parametrize("y", [1, 203, 10**9])
def test_the_cable_cars(prior, y):
    fit = priorly.fit(f"{prior}; y ~ DiscreteUniform(1, N); y = {y}")
    total, median = mpmath.zeta(2, y), fit["N"].median
    assert mpmath.zeta(2, median + 1) <= total / 2 * (1 + 1e-11) < mpmath.zeta(2, median)
    assert (fit.method, fit["N"].mean) == ("exact", math.inf)
    assert fit.ask(f"P(N > {50_001 * y})").value == pytest.approx(
        float(mpmath.zeta(2, 50_001 * y + 1) / total), rel=1e-10
    )
    assert fit.ask("E(1 / N)").value == pytest.approx(float(mpmath.zeta(3, y) / total), rel=1e-9)


@pytest.mark.parametrize("rows", [2, 3, 6])
def test_each_tank_makes_another_moment_finite(rows):
    n = priorly.fit("N ~ LogFlat(); y ~ DiscreteUniform(1, N)", {"y": [60, *range(1, rows)]})["N"]
    mean, square = (special.zeta(rows + 1 - k, 60) / special.zeta(rows + 1, 60) for k in (1, 2))
    assert (n.mean, n.sd) == pytest.approx((mean, math.sqrt(square - mean**2)), rel=1e-10)


@pytest.mark.parametrize(
    "model",
    ["N ~ Flat(); y ~ DiscreteUniform(1, N); y = 9", "N ~ Flat(); p ~ Beta(1, 1); y ~ Binomial(N, p); y = [9, 12]"],
)
def test_a_sum_that_is_infinite_is_refused(model):
    with pytest.raises(ImproperError, match="as N goes to inf"):
        priorly.fit(model)


@pytest.mark.parametrize("y", [20, 3_000_000])
def test_trials_with_a_known_chance_are_negative_binomial(y):
    n, law = priorly.fit(f"N ~ LogFlat(); y ~ Binomial(N, 0.3); y = {y}")["N"], stats.nbinom(y, 0.3, loc=y)
    assert (n.mean, n.sd, n.quantile(0.975)) == pytest.approx((law.mean(), law.std(), law.ppf(0.975)), rel=1e-9)


def test_trials_with_an_unknown_chance_are_beta_negative_binomial():
    fit = priorly.fit("N ~ LogFlat(); p ~ Beta(1.5, 2); y ~ Binomial(N, p); y = 20")
    law = stats.betanbinom(20, 1.5, 2, loc=20)
    assert (fit["N"].mean, fit["N"].sd) == (pytest.approx(law.mean(), rel=1e-9), math.inf)
    assert fit["N"].cdf(5_000) == pytest.approx(law.cdf(5_000), rel=1e-10)
    assert (fit["p"].mean, fit["p"].median) == pytest.approx((1.5 / 3.5, stats.beta.median(1.5, 2)), rel=1e-7)
    assert fit.ask("E(1 / p^2)").value == math.inf
    assert stats.kstest(fit.draws(2000)["p"], stats.beta(1.5, 2).cdf).pvalue > 1e-3


def test_a_formula_with_a_finite_sum_is_proper():
    fit = priorly.fit("p(N) ∝ 1 / N^2; y ~ DiscreteUniform(1, N); y = 203")
    assert fit.log_evidence.value == pytest.approx(math.log(special.zeta(3, 203) / special.zeta(2)), rel=1e-12)


@pytest.mark.parametrize(
    ("prior", "last"),
    [
        ("p(N) ∝ 1/N, N < 9", 8),
        ("p(N) ∝ 1/N, 0 < N <= 9", 9),
        ("N ~ LogFlat(); N < 9", 8),
        ("N ~ LogFlat(); N <= 9", 9),
    ],
)
def test_a_strict_bound_leaves_its_value_out(prior, last):
    n = np.arange(4.0, last + 1)
    fit = priorly.fit(f"{prior}; y ~ DiscreteUniform(1, N); y = 4")
    assert fit["N"].mean == pytest.approx(np.average(n, weights=n**-2))


def test_the_next_tank():
    fit, total = priorly.fit("N ~ LogFlat(); y ~ DiscreteUniform(1, N); y = [203, 100, 30]"), special.zeta(4, 203)
    assert fit.ask("P(next(y) == 3000)").value == pytest.approx(special.zeta(5, 3000) / total, rel=1e-9)
    x = fit.ask("next(y)").marginal.quantile(0.975) + np.array([0, 1])
    beyond = (special.zeta(4, x) - (x - 1) * special.zeta(5, x)) / total
    assert beyond[1] <= 0.025 < beyond[0]
    assert fit.ask("log(N)").marginal.median == pytest.approx(math.log(fit["N"].median), abs=0.01)


def test_a_count_whose_prior_depends_on_another():
    fit, k = priorly.fit("k ~ Binomial(3, 0.5); N ~ Poisson(3 * k + 1); y ~ Binomial(N, 0.5); y = 2"), np.arange(4)
    thinned = stats.binom.pmf(k, 3, 0.5) * stats.poisson.pmf(2, 1.5 * k + 0.5)
    assert fit.log_evidence.value == pytest.approx(math.log(thinned.sum()), rel=1e-12)
    assert fit["N"].mean == pytest.approx(2 + np.average(1.5 * k + 0.5, weights=thinned), rel=1e-12)


@pytest.mark.parametrize(("rate", "y"), [(0.1, 5), (1e-6, 500_000)])
def test_a_thinned_count_with_an_unknown_rate(rate, y):
    fit = priorly.fit(f"t ~ Gamma(2, {rate}); N ~ Poisson(t); y ~ Binomial(N, 0.3); y = {y}")
    law = stats.gamma(2 + y, scale=1 / (rate + 0.3))
    assert (fit["t"].mean, fit["t"].sd) == pytest.approx((law.mean(), law.std()), rel=1e-8)
    assert fit.log_evidence.value == pytest.approx(stats.nbinom.logpmf(y, 2, rate / (rate + 0.3)), rel=1e-9)


@pytest.mark.parametrize(("rate", "first", "second"), [(1, 1, 4), (0.001, 1000, 4000)])
def test_an_event_of_two_values_of_a_count_with_no_bound(rate, first, second):
    fit = priorly.fit(f"t ~ Gamma(2, {rate}); y ~ Poisson(t); y == {first} or y == {second}")
    chances = stats.nbinom.pmf([first, second], 2, rate / (rate + 1))
    assert fit.log_evidence.value == pytest.approx(math.log(chances.sum()), rel=1e-10)
    assert fit["t"].mean == pytest.approx((2 + np.average([first, second], weights=chances)) / (rate + 1), rel=1e-10)
    assert np.ravel(fit["y"].hpd(0.95)).tolist() == [first, first, second, second]


def test_partial_sums_within_long_runs():
    profile, x = (
        Profile(lambda k: -1.5 * np.log(k), [1, math.inf], discrete=True),
        np.array([1, 700, 1025, 1e5 + 7, 3e11]),
    )
    tails = special.zeta(1.5, x + 1) / special.zeta(1.5)
    assert np.exp(profile.log_tail(x, x > 0)) == pytest.approx(tails, rel=1e-12)
    assert profile.quantile(tails[:-1], x[:-1] > 0).tolist() == x[:-1].tolist()
