"""A moment that does not exist is infinite or undefined, and one that does is found."""

from math import e, inf, isfinite, isnan, nan, pi, sin, sqrt

import mpmath
import pytest

import priorly

NORMALS = "x, y ~ Normal(0, 1)"
UNKNOWN_SD = "m ~ Flat(); s ~ LogFlat(); log(x) ~ Normal(m, s); x = [2, 3, 7, 4]"


@pytest.mark.parametrize(
    ("model", "question", "expected"),
    [
        ("r ~ Gamma(1, 2)", "E(1 / r)", inf),
        ("r ~ Gamma(1, 2)", "E(r - 1 / r)", -inf),
        ("r ~ Gamma(1.05, 2)", "E(1 / r)", 40),
        ("r ~ Gamma(1.05, 2)", "E(1 / r + r)", 40.525),
        ("r ~ Gamma(2, 2)", "E(1 / r + r)", 3),
        ("r ~ Gamma(2, 2)", "SD(1 / r + r)", inf),
        ("r ~ Gamma(2, 1)", "E(exp(r))", inf),
        ("r ~ Gamma(2, 2)", "E(exp(r))", 4),
        ("r ~ Gamma(0.001, 0.001)", "E(exp(r))", inf),
        ("p ~ Beta(2, 1)", "E(p / (1 - p))", inf),
        (NORMALS, "E(1 / x)", nan),
        (NORMALS, "E(1 / (x - 50))", nan),
        (NORMALS, "E(1 / x^2)", inf),
        (NORMALS, "E(exp(x) + x)", sqrt(e)),
        (NORMALS, "E(exp(x^2 / 4))", sqrt(2)),
        (NORMALS, "E(exp(x^2 / 2))", inf),
        (NORMALS, "E(exp(exp(x / 100)))", inf),
        (NORMALS, "E(x / y)", nan),
        (NORMALS, "E(exp(x * y * 1.1))", inf),
        (NORMALS, "E(1 / (x^2 + y^2))", inf),
        (NORMALS, "E(1 / sqrt(x^2 + y^2))", sqrt(pi / 2)),
        ("a, b ~ Gamma(0.4, 2)", "E(1 / (a + b))", inf),
        ("a, b ~ Gamma(0.8, 2)", "E(1 / (a + b))", 2 / 0.6),
        ("a, b ~ Gamma(3, 2)", "E(1 / (a - b))", nan),
        ("r ~ Gamma(1, 1); x ~ Exponential(r)", "E(next(x))", inf),
        ("s ~ HalfCauchy(1); x ~ Normal(0, s)", "E(next(x))", nan),
        ("a ~ Gamma(2, 1); x ~ Pareto(shape=a, scale=1); x = [2, 3]", "E(next(x))", inf),
        (UNKNOWN_SD, "E(next(x))", inf),
        (UNKNOWN_SD, "E(sum(next(x, n=3)))", inf),
        ("a, b, c ~ Normal(1, 1)", "E(a * b / c)", nan),
        ("a, b, c ~ Gamma(0.2, 1)", "E(a * b / c)", inf),
    ],
)
def test_moments(model, question, expected):
    assert priorly.fit(model).ask(question).value == pytest.approx(expected, rel=1e-8, nan_ok=True)


def test_a_lognormal_with_an_unknown_mean_has_its_moments():
    fit = priorly.fit("m ~ Normal(0, 0.5); x ~ LogNormal(m, 0.5)")
    ends = [fit.ask(f"E({kind}(next(x, n=2)))").value for kind in ("min", "max")]
    assert sum(ends) == pytest.approx(2 * e**0.25, rel=1e-8)
    simulated = fit.ask("E(sum(next(x, n=3)))")
    assert simulated.value == pytest.approx(3 * e**0.25, abs=4 * simulated.error)


def test_a_mean_that_lies_ten_sds_out_is_still_integrated():
    fit = priorly.fit("a ~ Normal(0, 10); y ~ Bernoulli(logistic(a))", {"y": [1, 1, 1, 1]})

    def integral(tilt):
        return mpmath.quad(
            lambda a: mpmath.exp(tilt * a - a * a / 200) / (1 + mpmath.exp(-a)) ** 4, range(-60, 221, 20)
        )

    assert fit.ask("E(exp(a))").value == pytest.approx(float(integral(1) / integral(0)), rel=1e-6)


def test_a_simulated_mean_that_rests_on_a_few_draws_is_unsettled():
    """The true mean of the first is 2e13, nearly all of it from values that no draw reaches."""
    fit = priorly.fit("a, b, c ~ Logistic(0, 0.01); d, e, f ~ Truncated(Normal(0, 4.5), lower=-90, upper=90)")
    wild = fit.ask("E(exp(d + e + f))")
    assert isnan(wild.value)
    assert "not settled by the draws" in wild.reason
    assert "E(exp(d + e + f)) = unsettled" in fit.summary(asks=[wild.question])
    mild = fit.ask("E(exp(a + b + c))")
    assert mild.value == pytest.approx((0.01 * pi / sin(0.01 * pi)) ** 3, abs=4 * mild.error)


LOG_NORMAL = "m ~ Normal(0, 2); s ~ HalfNormal(2); y ~ LogNormal(m, s); y = [1, 2, 3, 5, 8, 4, 2, 2, 6, 3]"
THINNED = "N ~ Geometric(0.5); x ~ Binomial(N, 0.5); x = 0"


@pytest.mark.parametrize(
    ("model", "question", "expected"),
    [
        ("a ~ Poisson(2)", "E(exp(3 * a))", e ** (2 * (e**3 - 1))),
        ("a ~ Binomial(100, 0.1)", "E(exp(2 * a))", (0.9 + 0.1 * e**2) ** 100),
        ("a ~ Geometric(0.5)", "E(1.9^a)", 10),
        ("a ~ Geometric(0.5)", "E(2^a)", inf),
        ("r ~ Gamma(2, 1); x ~ Poisson(r); x = [3, 5]", "E(1.1^sum(next(x, n=25)))", 6**10),
        (THINNED, "E(3.5^N)", 6),
        (THINNED, "E(5^N)", inf),
        (LOG_NORMAL, "E(exp(s^2 / 2))", inf),
        (LOG_NORMAL, "E(next(y))", inf),
    ],
)
def test_terms_of_negligible_probability_count_where_the_function_makes_up_for_it(model, question, expected):
    assert priorly.fit(model).ask(question).value == pytest.approx(expected, rel=1e-9)


def test_a_function_that_overflows_in_a_lighter_tail_has_a_mean():
    fit = priorly.fit(LOG_NORMAL)
    expected = mpmath.quad(lambda s: mpmath.exp(s * s / 20) * float(fit["s"].pdf(float(s))), [0.1, 0.5, 1, 2, 5])
    assert fit.ask("E(exp(s^2 / 20))").value == pytest.approx(float(expected), rel=1e-4)


@pytest.mark.parametrize(
    ("model", "question", "expected"),
    [
        ("x ~ StudentT(2.0001, 0, 1)", "E(x^2)", 2.0001 / (2.0001 - 2)),
        ("x ~ StudentT(4.001, 0, 1)", "E(x^4)", 3 * 4.001**2 / 2.001 / (4.001 - 4)),
        ("x ~ Cauchy(0, 1)", "E(abs(x)^0.9999)", 1 / sin(pi / 2 * (1 - 0.9999))),
        ("r ~ Gamma(1.0001, 2)", "E(1 / r + r)", 2 / (1.0001 - 1) + 1.0001 / 2),
        ("x ~ Pareto(shape=1.00001, scale=1)", "E(x + log(x))", 1.00001 / (1.00001 - 1) + 1 / 1.00001),
    ],
)
def test_a_moment_near_the_edge_of_existence_is_given(model, question, expected):
    answer = priorly.fit(model).ask(question)
    assert abs(answer.value - expected) <= answer.error + 1e-11 * expected < 1e-6 * expected
    assert answer.reason is None


def test_a_simulated_mean_is_given_where_only_the_sd_is_infinite():
    fit = priorly.fit("a, b, c ~ Pareto(shape=1.8, scale=1); u, v, w ~ StudentT(1.1, 1, 1)")
    largest = fit.ask("max(a, b, c)").marginal
    expected = mpmath.quad(lambda x: 1 - (1 - x**-1.8) ** 3, [1, 10, mpmath.inf]) + 1
    assert largest.mean == pytest.approx(float(expected), abs=4 * largest.error)
    assert (largest.sd, largest.error < 0.2) == (inf, True)
    assert largest.reason.startswith("The sd is infinite")
    assert fit.ask("E(u + v + w)").value == pytest.approx(3)


def test_a_sampled_prediction_has_a_mean_without_a_variance():
    model = "m ~ Normal(0, 1); y ~ StudentT(1.2, m, 1); y = [0.5, 1, 2]"
    exact, sampled = priorly.fit(model)["m"].mean, priorly.fit(model, method="importance").ask("next(y)")
    assert sampled.value == pytest.approx(exact, abs=4 * sampled.error)
    assert sampled.marginal.sd == inf


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("x ~ Cauchy(0, 1)", "The mean is undefined: both tails are too heavy (tail index 1,"),
        (
            "y ~ Gamma(0.5, 1); x = -sqrt(1 + y^-2)",
            "The mean is infinite: the lower tail is too heavy (tail index 0.5,",
        ),
        ("x ~ StudentT(1.5, 0, 1)", "The sd is infinite: a tail is too heavy (tail index 1.5,"),
    ],
)
def test_a_missing_moment_says_why(model, words):
    fit = priorly.fit(model)
    assert fit["x"].reason.startswith(words)
    assert fit.to_dict()["parameters"]["x"]["reason"] == fit["x"].reason == fit.ask("x").reason
    assert f"x: {words}" in fit.summary()
    assert "reason" in fit.to_dict(asks=["SD(x)"])["asks"]["SD(x)"]


def test_a_variance_that_rests_on_a_slow_tail_is_within_its_error():
    """The precision has the posterior Gamma(2.2, 1.5), and the grid was laid for it, not for its reciprocal."""
    model = "t ~ Gamma(1.2, 0.5); y ~ Normal(0, precision=t); y = [1, -1]; v = 1 / t"
    found = priorly.fit(model, method="quadrature")["v"]
    assert abs(found.sd - 1.5 / 1.2 / sqrt(0.2)) <= found.error < 0.01


RIDGE = "a, b ~ StudentT(3, 0, 1); y ~ Normal(a - b, 1); y = [1]"


@pytest.mark.parametrize("question", ["E(abs(a * b)^3.5)", "E(min(abs(a), abs(b))^8)"])
def test_a_moment_that_is_infinite_along_a_ridge(question):
    """Along a = b the density falls like the eighth power, so the seventh moment is the first that is infinite."""
    assert priorly.fit(RIDGE).ask(question).value == inf


def test_draws_do_not_settle_a_moment_that_is_infinite_along_a_ridge():
    assert not isfinite(priorly.fit(RIDGE, method="importance").ask("E(a^4 * b^4)").value)


@pytest.mark.parametrize("method", ["quadrature", "importance"])
def test_a_moment_that_is_infinite_only_along_a_diagonal(method):
    """The likelihood tends to 1 where a = b grows, and 2 a b - (a² + b²) / 2 is then a²."""
    fit = priorly.fit("a, b ~ Normal(0, 1); y ~ Bernoulli(logistic(a + b * x)); y = [1, 1]; x = [1, 2]", method=method)
    assert fit.ask("E(exp(2 * a * b))").value == inf
    assert isfinite(fit.ask("E(exp(a * b / 5))").value)


@pytest.mark.parametrize(
    ("model", "method", "quantity"),
    [
        ("a ~ Normal(0, 1); y ~ StudentT(5, a, 1); y = [1, 2]", "importance", "a"),
        ("a ~ Normal(0, 1); y ~ StudentT(5, a, 1); y = [1, 2]", "quadrature", "a"),
        ("a, b ~ Gamma(2, 1)", None, "a * b"),
        ("a, b, c ~ Gamma(2, 1)", None, "a + b * c"),
    ],
)
def test_an_sd_whose_square_is_beyond_the_doubles(model, method, quantity):
    fit = priorly.fit(model, method=method)
    for scale in (1e-200, 1e200):
        expected = scale * fit.ask(f"SD({quantity})").value
        assert fit.ask(f"SD(({quantity}) * {scale})").value == pytest.approx(expected, rel=1e-9, abs=0)
