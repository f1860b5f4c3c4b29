"""The table of families: for each, parameter sets and an independent reference in mpmath.

A reference takes the parameters and returns (density, lower tail, upper tail), each a function of x. A tail is asked
for only where it is the smaller one.
"""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.dps = 50
HALF = mp.mpf(0.5)
RULE = [(mp.mpf(x + 1) / 2, mp.mpf(w) / 2) for x, w in zip(*np.polynomial.legendre.leggauss(16), strict=True)]


class Row(NamedTuple):
    reference: Callable
    cases: list[tuple[float, ...]]
    """The first is an ordinary law, which SciPy and the textbook formula can also handle."""
    keywords: Mapping[str, Callable] = MappingProxyType({})
    """For each alternative keyword, its value under a law."""


def integral_outwards(log_density, start, step):
    """The integral of a bell-shaped density from `start` until it has died out, in panels that begin at `step`."""
    total, top = 0, log_density(start)
    while log_density(start) > top - 40:
        total += abs(step) * mp.fsum(w * mp.exp(log_density(start + step * x)) for x, w in RULE)
        start, step = start + step, step * 1.5
    return total


def gamma_tail(a, x, upper):
    if a < 500:
        return mp.gammainc(a, x, mp.inf, regularized=True) if upper else mp.gammainc(a, 0, x, regularized=True)
    constant, step = mp.loggamma(a), 2 / (abs(a - x) + mp.sqrt(x))
    return integral_outwards(lambda u: a * u - mp.exp(u) - constant, mp.log(x), step if upper else -step)


def beta_tail(a, b, odds):
    """P(X / (1 - X) <= odds)."""
    if max(a, b) < 500:
        with mp.workdps(400 if odds > 1e20 else 50):
            return mp.betainc(a, b, 0, odds / (1 + odds), regularized=True)
    constant = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)
    step = 1 / (abs(a - b * odds) / (1 + odds) + mp.sqrt((a + b) * odds) / (1 + odds) + 1)
    return integral_outwards(lambda u: a * u - (a + b) * mp.log1p(mp.exp(u)) - constant, mp.log(odds), -step)


def generalised_gamma(shape, scale, power):
    def density(x):
        return abs(power) / x * (x / scale) ** (shape * power) * mp.exp(-((x / scale) ** power)) / mp.gamma(shape)

    return (
        density,
        lambda x: gamma_tail(shape, (x / scale) ** power, power < 0),
        lambda x: gamma_tail(shape, (x / scale) ** power, power > 0),
    )


def beta_prime(a, b, scale):
    return (
        lambda x: (x / scale) ** a / (1 + x / scale) ** (a + b) / mp.beta(a, b) / x,
        lambda x: beta_tail(a, b, x / scale),
        lambda x: beta_tail(b, a, scale / x),
    )


def beta(a, b):
    return (
        lambda x: x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b),
        lambda x: beta_tail(a, b, x / (1 - x)),
        lambda x: beta_tail(b, a, (1 - x) / x),
    )


def symmetric(density, outer_tail, location, scale):
    """A law from its standard density and its upper tail at z >= 0."""

    def lower(z):
        return outer_tail(-z) if z < 0 else 1 - outer_tail(z) if z else HALF

    return (
        lambda x: density((x - location) / scale) / scale,
        lambda x: lower((x - location) / scale),
        lambda x: lower((location - x) / scale),
    )


def student(df, location, scale):
    return symmetric(
        lambda z: (1 + z * z / df) ** (-(df + 1) / 2) / mp.sqrt(df) / mp.beta(df / 2, HALF),
        lambda z: beta_tail(df / 2, HALF, df / z**2) / 2,
        location,
        scale,
    )


def normal(mean, sd):
    return symmetric(mp.npdf, lambda z: mp.ncdf(-z), mean, sd)


def transformed(reference, inverse, slope):
    """The law of an increasing function of a variable, from that function's inverse and the inverse's slope."""
    density, lower, upper = reference
    return lambda x: density(inverse(x)) * slope(x), lambda x: lower(inverse(x)), lambda x: upper(inverse(x))


def by_summing(mass, first, last):
    """A discrete law on a short range. With no last value, the upper tail is a complement at high precision."""

    def lower(x):
        return mp.fsum(mass(mp.mpf(k)) for k in range(int(first), int(x) + 1))

    def upper(x):
        return 1 - lower(x) if last is None else mp.fsum(mass(mp.mpf(k)) for k in range(int(x) + 1, int(last) + 1))

    return mass, lower, upper


def binomial(n, p):
    def mass(k):
        return mp.binomial(n, k) * p**k * (1 - p) ** (n - k)

    if n <= 100:
        return by_summing(mass, 0, n)
    return mass, lambda k: beta_tail(n - k, k + 1, (1 - p) / p), lambda k: beta_tail(k + 1, n - k, p / (1 - p))


def negative_binomial(r, p):
    return (
        lambda k: mp.binomial(k + r - 1, k) * p**r * (1 - p) ** k,
        lambda k: beta_tail(r, k + 1, p / (1 - p)),
        lambda k: beta_tail(k + 1, r, (1 - p) / p),
    )


def poisson(rate):
    return (
        lambda k: rate**k * mp.exp(-rate) / mp.factorial(k),
        lambda k: gamma_tail(k + 1, rate, True),
        lambda k: gamma_tail(k + 1, rate, False),
    )


def beta_binomial(n, a, b):
    def mass(k, n=n, a=a, b=b):
        return mp.binomial(n, k) * mp.beta(k + a, n - k + b) / mp.beta(a, b)

    if n <= 300:
        return by_summing(mass, 0, n)

    # With whole a and b, the chance is the a-th smallest of a + b - 1 uniforms, and X <= k if at least a of them lie
    # below the (k + 1)-th smallest of n others.
    def below(k, counts):
        return mp.fsum(mass(j, a + b - 1, k + 1, n - k) for j in counts)

    return mass, lambda k: below(k, range(int(a), int(a + b))), lambda k: below(k, range(int(a)))


def beta_negative_binomial(r, a, b):
    # With whole r, X > k if k + r trials bring fewer than r successes.
    def upper(k):
        with mp.workdps(400):
            return mp.fsum(mp.binomial(k + r, j) * mp.beta(a + j, b + k + r - j) for j in range(int(r))) / mp.beta(a, b)

    def mass(k):
        with mp.workdps(400):
            return mp.binomial(k + r - 1, k) * mp.beta(a + r, b + k) / mp.beta(a, b)

    return mass, lambda k: mp.fsub(1, upper(k), exact=True), upper


def hypergeometric(population, successes, draws):
    def mass(k):
        return (
            mp.binomial(successes, k) * mp.binomial(population - successes, draws - k) / mp.binomial(population, draws)
        )

    return by_summing(mass, max(0, draws + successes - population), min(draws, successes))


def uniform(lower, upper):
    width = upper - lower
    return lambda x: 1 / width, lambda x: (x - lower) / width, lambda x: (upper - x) / width


def power_law(exponent, lower, upper):
    def area(start, end):
        return (end**exponent - start**exponent) / exponent if exponent else mp.log(end / start)

    whole = area(lower, upper)
    return lambda x: x ** (exponent - 1) / whole, lambda x: area(lower, x) / whole, lambda x: area(x, upper) / whole


def spreads(variance):
    return {"var": variance, "precision": lambda law: 1 / variance(law)}


TABLE = {
    "Bernoulli": Row(lambda p: binomial(1, p), [(0.3,), (1e-200,)]),
    "Beta": Row(
        beta, [(2.5, 7), (0.5, 0.5), (1e-3, 2), (1, 30), (1000, 20157), (3, 1e9), (3, 1e12), (1e12, 3e12), (9e4, 1e9)]
    ),
    "BetaBinomial": Row(beta_binomial, [(20, 2.5, 4), (200, 0.3, 0.6), (300, 1e12, 2e12), (1e12, 3, 5), (1e7, 40, 2)]),
    "BetaNegativeBinomial": Row(beta_negative_binomial, [(3, 6.5, 2.5), (1, 0.5, 0.5), (4, 300, 1e7)]),
    "BetaPrime": Row(beta_prime, [(2.5, 6, 3), (0.01, 0.02, 1), (1e9, 3, 1e-5)]),
    "Binomial": Row(binomial, [(20, 0.3), (2000, 0.999), (1e12, 0.25), (1e12, 1e-11)]),
    "Cauchy": Row(lambda location, scale: student(mp.one, location, scale), [(1, 2)]),
    "ChiSquared": Row(lambda df: generalised_gamma(df / 2, 2, 1), [(5,), (1,)]),
    "DiscreteUniform": Row(lambda lower, upper: uniform(lower - 1, upper), [(-2, 9), (1, 1e12)]),
    "Exponential": Row(
        lambda rate: generalised_gamma(1, 1 / rate, 1),
        [(2.5,), (1e-12,)],
        {"mean": lambda law: law.mean, "scale": lambda law: law.sd},
    ),
    "Gamma": Row(
        lambda shape, rate: generalised_gamma(shape, 1 / rate, 1),
        [(52, 6698), (1e-3, 3), (0.4, 1e-9), (999, 1), (1001, 1), (1e7, 2), (1e12, 4)],
        {"scale": lambda law: law.sd**2 / law.mean},
    ),
    "GeneralisedGamma": Row(generalised_gamma, [(3, 2, 1.5), (6, 2, -2), (1e-3, 1, 40), (0.3, 5, -0.5), (1e6, 1, -2)]),
    "Geometric": Row(lambda p: negative_binomial(mp.one, p), [(0.2,), (1e-9,)]),
    "Gumbel": Row(
        lambda location, scale: (
            lambda x: mp.exp((location - x) / scale - mp.exp((location - x) / scale)) / scale,
            lambda x: mp.exp(-mp.exp((location - x) / scale)),
            lambda x: -mp.expm1(-mp.exp((location - x) / scale)),
        ),
        [(1, 2), (0, 1e-9)],
    ),
    "HalfCauchy": Row(
        lambda scale: transformed(beta_prime(HALF, HALF, scale**2), lambda x: x * x, lambda x: 2 * x), [(2.5,)]
    ),
    "HalfNormal": Row(
        lambda sd: generalised_gamma(HALF, sd * mp.sqrt(2), 2), [(2.5,)], spreads(lambda law: law.mean**2 + law.sd**2)
    ),
    "Hypergeometric": Row(hypergeometric, [(50, 20, 12), (30, 25, 20), (1e12, 3e11, 200)]),
    "InverseGamma": Row(
        lambda shape, scale: generalised_gamma(shape, scale, -1), [(6, 3), (1e-3, 1e-3), (1.5, 1), (1e9, 1)]
    ),
    "Laplace": Row(
        lambda *placed: symmetric(lambda z: mp.exp(-abs(z)) / 2, lambda z: mp.exp(-z) / 2, *placed),
        [(1, 2)],
        {"rate": lambda law: law.log_density(8) - law.log_density(9)},
    ),
    "LogNormal": Row(
        lambda *log: transformed(normal(*log), mp.log, lambda x: 1 / x),
        [(1, 0.5), (-3, 4), (0, 1e-5)],
        spreads(lambda law: 2 * np.log(law.mean / law.median)),
    ),
    "Logistic": Row(
        lambda *placed: symmetric(lambda z: mp.sech(z / 2) ** 2 / 4, lambda z: mp.sigmoid(-z), *placed), [(1, 2)]
    ),
    "Lomax": Row(lambda shape, scale: beta_prime(mp.one, shape, scale), [(6, 3), (0.7, 1), (1e12, 1e10)]),
    "NegativeBinomial": Row(
        negative_binomial, [(3.5, 0.4), (1e-3, 0.01), (1e12, 0.5), (5, 1e-9)], {"mean": lambda law: law.mean}
    ),
    "Normal": Row(normal, [(1, 2), (0, 1e-200)], spreads(lambda law: law.sd**2)),
    "Pareto": Row(
        lambda shape, scale: transformed(beta_prime(mp.one, shape, scale), lambda x: x - scale, lambda x: 1),
        [(6, 3), (1.5, 10)],
    ),
    "Poisson": Row(poisson, [(4.2,), (1e-9,), (1e7,), (1e12,)], {"mean": lambda law: law.mean}),
    "PowerLaw": Row(power_law, [(-2.5, 1, 4), (3, 0, 2), (0, 1, 100), (1e-9, 2, 3), (-1e4, 5, 9), (1e4, 1, 2)]),
    "ScaledInverseChiSquared": Row(
        lambda df, squared: generalised_gamma(df / 2, df * squared / 2, -1),
        [(12, 0.5), (3, 4), (1e9, 2)],
        {"scale": lambda law: np.sqrt(law.mean * (law.df - 2) / law.df)},
    ),
    "StudentT": Row(student, [(7, 1, 2), (0.3, 0, 1), (2, 0, 1), (1e12, 0, 1)]),
    "Uniform": Row(uniform, [(-1, 3)]),
    "Weibull": Row(
        lambda shape, scale: generalised_gamma(1, scale, shape),
        [(1.7, 3), (0.2, 1), (1e4, 2)],
        {"rate": lambda law: -law.log_sf(1)},
    ),
}
