"""A moment that does not exist is infinite or undefined, and one that does is found."""

from math import e, inf, isnan, nan, pi, sin, sqrt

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


def test_a_simulated_mean_that_rests_on_a_few_draws_is_undefined():
    """The true mean of the first is 2e13, nearly all of it from values that no draw reaches."""
    fit = priorly.fit("a, b, c ~ Logistic(0, 0.01); d, e, f ~ Truncated(Normal(0, 4.5), lower=-90, upper=90)")
    assert isnan(fit.ask("E(exp(d + e + f))").value)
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
