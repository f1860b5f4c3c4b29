"""Models whose probability or rate rounds to an end of its domain, against sums in many digits."""

import mpmath
import numpy as np
import pytest

import priorly

mp = mpmath.mp.clone()
mp.dps = 450


def logistic(a):
    return 1 / (1 + mp.exp(-a))


def binomial(n, p):
    return lambda k: mp.binomial(n, k) * p**k * (1 - p) ** (n - k)


def negative(r, p):
    return lambda k: mp.binomial(r + k - 1, k) * p**r * (1 - p) ** k


def poisson(rate):
    return lambda k: rate**k * mp.exp(-rate) / mp.factorial(k)


def mass(law, values):
    return mp.fsum(map(law, values))


def truncated(law, x, values):
    return law(x) / mass(law, values)


CASES = [
    (45, "Truncated(Binomial(5, logistic(a)), upper=4)", 4, lambda a: truncated(binomial(5, logistic(a)), 4, range(5))),
    (
        800,
        "Truncated(Binomial(5, logistic(a)), upper=4)",
        3,
        lambda a: truncated(binomial(5, logistic(a)), 3, range(5)),
    ),
    (12, "Truncated(Binomial(5, Phi(a)), upper=3)", 3, lambda a: truncated(binomial(5, mp.ncdf(a)), 3, range(4))),
    (
        45,
        "Truncated(Binomial(5, 1 - logistic(a)), lower=1)",
        1,
        lambda a: truncated(binomial(5, logistic(-a)), 1, range(1, 6)),
    ),
    (
        -45,
        "Truncated(Binomial(5, 1 - exp(-exp(a))), lower=1)",
        2,
        lambda a: truncated(binomial(5, 1 - mp.exp(-mp.exp(a))), 2, range(1, 6)),
    ),
    (45, "Truncated(Geometric(logistic(a)), 1, 3)", 2, lambda a: truncated(negative(1, logistic(a)), 2, [1, 2, 3])),
    (-800, "Truncated(Poisson(2 * exp(a)), lower=1)", 1, lambda a: truncated(poisson(2 * mp.exp(a)), 1, [1, 2, 3])),
    (45, "Censored(Binomial(5, logistic(a)), left=x < 4)", 3, lambda a: mass(binomial(5, logistic(a)), range(4))),
    (45, "Censored(NegBin(2, logistic(a)), right=x > 1)", 2, lambda a: mass(negative(2, logistic(a)), range(2, 6))),
    (45, "Binomial(10000000, logistic(a))", 9999999, lambda a: binomial(10**7, logistic(a))(10**7 - 1)),
    (-45, "NegBin(2, mean=exp(a))", 1, lambda a: negative(2, 2 / (2 + mp.exp(a)))(1)),
    (-45, "Bernoulli(exp(-exp(a)))", 0, lambda a: 1 - mp.exp(-mp.exp(a))),
    (45, "Bernoulli(0.25 + 0.75 * logistic(a))", 0, lambda a: 0.75 * logistic(-a)),
    (45, "Bernoulli(logistic(a) * logistic(a + 1))", 0, lambda a: 1 - logistic(a) * logistic(a + 1)),
    (-45, "Bernoulli(1 - (1 - logistic(a))^8)", 1, lambda a: 1 - logistic(-a) ** 8),
    (-45, "Bernoulli(1 / (1 + exp(a)))", 0, logistic),
    (45, "Bernoulli(exp(a) / (1 + exp(a)))", 0, lambda a: logistic(-a)),
    (
        45,
        "Truncated(logistic(a) * Point(0) + (1 - logistic(a)) * Poisson(2), 1, 3)",
        2,
        lambda a: truncated(poisson(mp.mpf(2)), 2, [1, 2, 3]),
    ),
]


@pytest.mark.parametrize(("centre", "law", "x", "likelihood"), CASES, ids=[case[1] for case in CASES])
def test_the_law_sees_the_digits_that_its_argument_loses(centre, law, x, likelihood):
    z, weights = np.polynomial.hermite_e.hermegauss(24)
    terms = [likelihood(centre + mp.mpf(at)) * weight for at, weight in zip(z, weights / weights.sum(), strict=True)]
    fit = priorly.fit(f"a ~ Normal({centre}, 1); x ~ {law}; x = {x}")
    assert fit["a"].mean == pytest.approx(centre + float(mp.fdot(terms, z) / mp.fsum(terms)), abs=1e-7)
    assert fit.log_evidence.value == pytest.approx(float(mp.log(mp.fsum(terms))), abs=1e-7)


def test_so_does_a_prediction():
    fit = priorly.fit("a ~ Normal(45, 1); x ~ Truncated(Binomial(5, logistic(a)), upper=4); x = 4")
    assert fit.ask("P(next(x) == 4)").value == pytest.approx(1, abs=1e-9)
