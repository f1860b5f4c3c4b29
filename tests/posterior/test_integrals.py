"""Questions about one or two unknowns are integrated, and agree with known results within their stated errors."""

import math
import re
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import priorly

NORMALS = "x, y ~ Normal(0, 1)"
VAGUE = "a ~ Gamma(0.001, 0.001); b ~ Gamma(0.002, 0.001); v ~ InverseGamma(0.001, 0.001)"
GAMMAS = "a ~ Gamma(3, 2); b ~ Gamma(1.05, 2)"
SHARES = "p ~ Dirichlet([2, 3, 4, 5])"
DICE = "j, k ~ DiscreteUniform(1, 6)"
SPIKE = "p ~ 0.3 * Point(0.5) + 0.7 * Beta(2, 1)"
SAMPLE = [1.2, 3.4, 2.2, 5.0, 4.1]
MEAN_AND_SD = f"mu ~ Flat(); s ~ LogFlat(); y ~ Normal(mu, s); y = {SAMPLE}"
WISHART = "W ~ Wishart(5, [[2, 0.5], [0.5, 1]])"
IMPROPER = "m, k ~ Flat(); s ~ LogFlat(); h ~ HalfFlat(); p ~ Beta(0, 0); g ~ Gamma(0, 1)"
Z = stats.norm


def exceeds(a, b, c, d):
    """P(Beta(c, d) > Beta(a, b)) by the finite sum that holds for a whole c."""
    with mpmath.workdps(40):
        beta = mpmath.beta
        return float(sum(beta(a + i, b + d) / ((d + i) * beta(1 + i, d) * beta(a, b)) for i in range(c)))


KNOWN = [
    (NORMALS, "SD(x^2)", math.sqrt(2)),
    (NORMALS, "E(max(x, 0))", Z.pdf(0)),
    (NORMALS, "P(max(x, 0) == 0)", 0.5),
    (NORMALS, "pdf(max(x, 0), 1)", Z.pdf(1)),
    (NORMALS, "P(x^2 > 900)", float(mpmath.erfc(30 / mpmath.sqrt(2)))),
    (NORMALS, "P(abs(x) < 1e-12)", special.erf(1e-12 / math.sqrt(2))),
    (NORMALS, "P(x > 31 | x > 30)", Z.sf(31) / Z.sf(30)),
    (NORMALS, "E(x | x > 3)", stats.truncnorm(3, np.inf).mean()),
    (NORMALS, "P(log(x) > 0 | x > 0)", 2 * Z.sf(1)),
    (NORMALS, "E(log(abs(x)))", -(np.euler_gamma + math.log(2)) / 2),
    (NORMALS, "E(abs(x)^-0.5)", 2**-0.25 * special.gamma(0.25) / math.sqrt(math.pi)),
    (NORMALS, "P(x^3 - x > 0)", 0.5),
    (NORMALS, "pdf(x^2, 2)", stats.chi2(1).pdf(2)),
    (NORMALS, "quantile(x^2, 1e-10)", 2 * special.erfinv(1e-10) ** 2),
    (NORMALS, "P(x / y > 3)", stats.cauchy.sf(3)),
    (NORMALS, "quantile(x / y, 0.9)", stats.cauchy.ppf(0.9)),
    (NORMALS, "pdf(x * y, 1)", special.k0(1) / math.pi),
    (NORMALS, "E(max(x, y))", 1 / math.sqrt(math.pi)),
    (NORMALS, "pdf(max(x, y), 1)", stats.skewnorm(1).pdf(1)),
    (NORMALS, "pdf(x^2 + y^2, 1)", stats.chi2(2).pdf(1)),
    (NORMALS, "P(x^2 + y^2 > 200)", math.exp(-100)),
    (NORMALS, "P((x - 1)^2 + (y - 1)^2 < 1e-4)", stats.ncx2(2, 2).cdf(1e-4)),
    (NORMALS, "P(x > 0 | x + y > 0)", 0.75),
    (NORMALS, "E(exp(x * y / 2))", math.sqrt(4 / 3)),
    (VAGUE, "E(log(a))", stats.loggamma(0.001).mean() + math.log(1000)),
    (VAGUE, "SD(log10(a))", stats.loggamma(0.001).std() / math.log(10)),
    (VAGUE, "E(log(v))", -stats.loggamma(0.001).mean() - math.log(1000)),
    (VAGUE, "P(log(a) < -1000)", float(mpmath.gammainc(0.001, 0, mpmath.exp(-1000) / 1000, regularized=True))),
    (VAGUE, "SD(log(a) + log(b))", math.hypot(stats.loggamma(0.001).std(), stats.loggamma(0.002).std())),
    (VAGUE, "E(log(a) - 1000)", stats.loggamma(0.001).mean() + math.log(1000) - 1000),
    (VAGUE, "P(a > 0)", 1.0),
    (VAGUE, "E(exp(-a))", 1001**-0.001),
    (VAGUE, "P(b > a)", stats.beta(0.002, 0.001).sf(0.5)),
    (VAGUE, "E(a / (a + b))", 1 / 3),
    (VAGUE, "P(a + b > 1)", stats.gamma(0.003, scale=1000).sf(1)),
    ("p ~ Beta(0.5, 0.5)", "E(log(1 - p))", -math.log(4)),
    ("p ~ Beta(0.5, 0.5)", "SD(logit(p))", math.pi),
    ("p ~ Beta(3, 1.05)", "E(p / (1 - p))", stats.betaprime(3, 1.05).mean()),
    ("p ~ Beta(1e9, 3)", "SD(p / (1 - p))", stats.betaprime(1e9, 3).std()),
    ("a ~ Beta(0.001, 0.002); b ~ Beta(2, 0.001)", "P(b > a)", exceeds(0.001, 0.002, 2, 0.001)),
    ("a ~ Beta(1e8, 3e8); b ~ Beta(2, 5)", "P(b > a)", exceeds(1e8, 3e8, 2, 5)),
    ("a ~ Beta(1e8, 3e8); b ~ Beta(2, 5)", "P(a > b)", 1 - exceeds(1e8, 3e8, 2, 5)),
    ("a ~ Beta(90, 10); b ~ Beta(10, 90)", "P(b > a)", exceeds(90, 10, 10, 90)),
    ("a ~ Beta(1, 1); b ~ Beta(2, 1)", "E(max(a - b, 0))", 1 / 12),
    (GAMMAS, "E(a / b)", stats.betaprime(3, 1.05).mean()),
    (GAMMAS, "quantile(a + b, 0.3)", stats.gamma(4.05, scale=0.5).ppf(0.3)),
    (SHARES, "P(p[1] > p[2])", stats.beta(2, 3).sf(0.5)),
    (SHARES, "P(p[1] + p[2] > 0.5)", stats.beta(5, 9).sf(0.5)),
    (SHARES, "E(p[1] / p[2])", stats.betaprime(2, 3).mean()),
    ("t ~ Normal(1, 30)", "P(sin(3 * t) > 0.5)", 1 / 3),
    ("t ~ Normal(1, 30)", "P(t - floor(t) < 0.5)", 0.5),
    ("t ~ Gamma(3, 1)", "P(t - floor(t) < 1 / 2)", np.diff(stats.gamma(3).cdf(np.arange(200) / 2))[::2].sum()),
    ("t ~ Uniform(0, 1)", f"E(min({', '.join(f'(t - {2 * k + 1} / 16)^2' for k in range(8))}))", 1 / 12 / 64),
    (DICE, "P(k == 6 | j + k >= 10)", 0.5),
    (DICE, "P(0.1 * k <= 0.3)", 0.5),
    (DICE, "P(j / 10 + k / 10 == 0.3)", 2 / 36),
    (DICE, "E(j / k)", np.mean([j / k for j in range(1, 7) for k in range(1, 7)])),
    (SPIKE, "P(p = 0.5)", 0.3),
    (SPIKE, "E(logit(p))", 0.7),
    (SPIKE, "E(p | p != 0.5)", 2 / 3),
    (MEAN_AND_SD, "P(mu / s > 1)", stats.nct(4, math.sqrt(5)).cdf(np.mean(SAMPLE) / stats.sem(SAMPLE))),
    (WISHART, "SD(W[1,2])", math.sqrt(stats.wishart(5, [[2, 0.5], [0.5, 1]]).var()[0, 1])),
    (IMPROPER, "P(m > 0.5 | abs(m) < 1)", 0.25),
    (IMPROPER, "P(s < 1 | 1e-10 < s < 1e30)", 0.25),
    (IMPROPER, "E(h | h < 4)", 2.0),
    (IMPROPER, "P(p < 0.75 | 0.5 < p < 0.9)", 0.5),
    (IMPROPER, "P(g > 2 | g > 1)", special.exp1(2) / special.exp1(1)),
    (IMPROPER, "P(m > 0 and k > 0 | m^2 + k^2 < 1)", 0.25),
]


@pytest.mark.parametrize(("model", "question", "expected"), KNOWN, ids=[case[1] for case in KNOWN])
def test_known_results(model, question, expected):
    answer = priorly.fit(model, prior=model == IMPROPER).ask(question)
    assert answer.method == "exact"
    assert answer.value == pytest.approx(expected, rel=1e-9, abs=0)
    assert abs(answer.value - expected) <= answer.error + 1e-14 * abs(expected)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-2, 7), st.floats(-2, 7), st.integers(1, 30), st.floats(-2, 3))
def test_one_beta_exceeds_another(log_a, log_b, c, log_d):
    a, b, d = 10**log_a, 10**log_b, 10**log_d
    answer = priorly.fit(f"A ~ Beta({a}, {b}); B ~ Beta({c}, {d})").ask("P(B > A)")
    expected = exceeds(*map(mpmath.mpf, (a, b)), c, mpmath.mpf(d))
    assert answer.value == pytest.approx(expected, rel=1e-8, abs=1e-300)


def test_the_error_of_a_probability_covers_the_rounding_of_a_large_offset():
    fit = priorly.fit("m ~ Flat(); x ~ Normal(m, 0.001); x = [1000000000.001, 1000000000.004]")
    answer = fit.ask("P(m > 1e9 + 0.002)")
    assert abs(answer.value - Z(0.0025, 0.001 / math.sqrt(2)).sf(0.002)) < answer.error < 1e-3


def test_a_combination_of_coefficients_has_the_classical_interval():
    x, y = np.arange(1.0, 8), np.array([1.2, 3.4, 2.2, 5, 4.1, 7, 9])
    fit = priorly.fit("a, b, c ~ Flat(); s ~ LogFlat(); y ~ Normal(a + b * x + c * x^2, s)", {"x": x, "y": y})
    coefficients, covariance = np.polyfit(x, y, 2, cov=True)
    row = np.array([4, 2, 1])
    expected = stats.t(4, row @ coefficients, math.sqrt(row @ covariance @ row)).interval(0.95)
    assert fit.ask("a + 2 * b + 4 * c").marginal.interval() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("model", "expression", "law"),
    [
        (NORMALS, "x^2", stats.chi2(1)),
        (NORMALS, "abs(x)", stats.halfnorm()),
        (NORMALS, "x^2 + y^2", stats.chi2(2)),
        (NORMALS, "max(x, y)", stats.skewnorm(1)),
        (SHARES, "p[1] + p[3]", stats.beta(6, 8)),
        ("r ~ Gamma(2, 1)", "log(r)", stats.loggamma(2)),
        ("p ~ Beta(4, 3)", "p / (1 - p)", stats.betaprime(4, 3)),
    ],
)
def test_whole_summaries(model, expression, law):
    marginal = priorly.fit(model).ask(expression).marginal
    expected = (law.mean(), law.std(), law.median(), *law.interval(0.95))
    assert marginal.summary()[:5] == pytest.approx(expected, abs=1e-8 * law.std())
    assert marginal.cdf(float(law.median())) == pytest.approx(0.5, abs=1e-8)
    ((lower, upper),) = marginal.hpd()
    assert law.cdf(upper) - law.cdf(lower) == pytest.approx(0.95, abs=1e-8)
    assert lower == law.support()[0] or law.pdf(lower) == pytest.approx(law.pdf(upper), rel=1e-6)


@pytest.mark.parametrize(
    ("expression", "region"),
    [
        ("max(x, 0)", [(0, Z.ppf(0.95))]),
        ("where(x > 0, x + 1, x - 1)", [(-1 - Z.ppf(0.975), -1), (1, 1 + Z.ppf(0.975))]),
        ("min(max(x, -1), 1)", [(-1, -1), (Z.ppf(Z.cdf(-1) + 0.025), Z.ppf(Z.cdf(1) - 0.025)), (1, 1)]),
        ("x - x", [(0, 0)]),
    ],
)
def test_regions_with_atoms_and_holes(expression, region):
    assert np.array(priorly.fit(NORMALS).ask(expression).marginal.hpd()) == pytest.approx(np.array(region), abs=1e-7)


def test_the_region_of_a_reciprocal_leaves_out_the_middle():
    def density(t):
        return Z.pdf(1 / t) / t**2

    left, (lower, upper) = priorly.fit(NORMALS).ask("1 / x").marginal.hpd()
    assert left == pytest.approx((-upper, -lower))
    assert density(lower) == pytest.approx(density(upper), rel=1e-7)
    assert 2 * integrate.quad(density, lower, upper)[0] == pytest.approx(0.95, abs=1e-8)


def test_a_difference_of_rates_with_an_infinite_density():
    a, b = stats.beta(0.5, 20.5), stats.beta(3.5, 17.5)

    def average(function, at):
        return integrate.tanhsinh(lambda u: function(a.ppf(u) + at), a.cdf(max(-at, 0)), 1, atol=1e-10).integral

    ((lower, upper),) = priorly.fit("a ~ Beta(0.5, 20.5); b ~ Beta(3.5, 17.5)").ask("b - a").marginal.hpd()
    assert average(b.cdf, upper) - average(b.cdf, lower) == pytest.approx(0.95, abs=1e-8)
    assert average(b.pdf, upper) == pytest.approx(average(b.pdf, lower), rel=1e-6)


def test_a_density_may_be_infinite_at_its_end():
    assert priorly.fit(NORMALS).ask("pdf(x^2, 0)").value == math.inf


def test_a_blend_over_two_independent_counts_keeps_the_digits_of_a_closed_form():
    model = "m, n ~ Poisson(2); x ~ Normal(m, 1); y ~ Normal(n, 1); x = 1; y = 3"
    counts = np.arange(40)
    first, second = (stats.poisson.pmf(counts, 2) * stats.norm.pdf(seen, counts) for seen in (1, 3))
    weights = np.convolve(first, second) / first.sum() / second.sum()
    median = priorly.fit(model).ask("quantile(next(x) + n, 0.5)").value
    assert weights @ stats.norm.cdf(median, np.arange(len(weights))) == pytest.approx(0.5, abs=1e-11)


@pytest.mark.parametrize("test", ["<", "<=", "==", "!=", ">=", ">"])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("0.1 * k", "0.3"),
        ("0.3", "0.1 * k"),
        ("0.1 * k - 0.3", "0"),
        ("0.1 * k", "0.3 * j"),
        ("0.7 - 0.1 * j", "0.1 * k"),
    ],
)
def test_counts_tie_as_their_decimals_do(left, test, right):
    event = f"{left} {test} {right}"
    exactly = re.sub(r"0\.(\d)", r"Fraction(\1, 10)", event)
    share = np.mean([eval(exactly, {"Fraction": Fraction, "j": j, "k": k}) for j in range(1, 7) for k in range(1, 7)])
    assert priorly.fit("j, k ~ DiscreteUniform(1, 6)").ask(f"P({event})").value == pytest.approx(share, abs=1e-12)
