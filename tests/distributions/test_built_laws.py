"""Laws made from other laws, each against a closed form or an enumeration."""

import itertools

import numpy as np
import pytest
from distributions.references import beta_tail, mp
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate

from priorly.distributions.affine import Affine, affine
from priorly.distributions.base import Distribution
from priorly.distributions.beta import Beta
from priorly.distributions.binomial import Binomial
from priorly.distributions.catalogue import find_family
from priorly.distributions.cauchy import Cauchy
from priorly.distributions.chi_squared import ChiSquared
from priorly.distributions.compounds import compound
from priorly.distributions.exponential import Exponential
from priorly.distributions.extreme import Extreme, OrderStatistic
from priorly.distributions.finite import Finite, Point
from priorly.distributions.gamma import Gamma
from priorly.distributions.geometric import Geometric
from priorly.distributions.half_cauchy import HalfCauchy
from priorly.distributions.half_normal import HalfNormal
from priorly.distributions.lomax import Lomax
from priorly.distributions.mixture import Mixture
from priorly.distributions.normal import Normal
from priorly.distributions.pareto import Pareto
from priorly.distributions.poisson import Poisson
from priorly.distributions.truncated import Truncated
from priorly.distributions.uniform import Uniform
from priorly.errors import PriorlyError

P = np.array([1e-3, 0.21, 0.52, 0.83, 0.999])


class Minimal(Distribution):
    """A law with only what a subclass must have."""

    def __init__(self, law):
        self.law, self.batch, self.discrete, self.lower, self.upper = law, law.batch, law.discrete, law.lower, law.upper

    def map(self, function):
        return Minimal(self.law.map(function))

    def log_density(self, x):
        return self.law.log_density(x)

    def log_tail(self, x, upper):
        return self.law.log_tail(x, upper)

    mean = property(lambda self: self.law.mean)
    sd = property(lambda self: self.law.sd)


def enumerated(base, function, copies=1):
    """The law of a function of independent copies of a short discrete law; NaN drops an outcome."""
    values, masses = base.point_masses()
    outcomes = np.array([function(each) for each in itertools.product(values, repeat=copies)])
    chances = np.prod(list(itertools.product(masses, repeat=copies)), axis=1)
    return Finite(outcomes, np.where(np.isnan(outcomes), 0, chances))


SPIKES = Finite([0.5, 2.25, -1, 7], [0.1, 0.2, 0.3, 0.4])
SAME = {
    "minimal": (Minimal(Gamma([3, 80], 2)), Gamma([3, 80], 2)),
    "minimal without moments": (Minimal(Cauchy(1, 2)), Cauchy(1, 2)),
    "minimal discrete": (Minimal(Poisson([3.5, 800.5])), Poisson([3.5, 800.5])),
    "half normal": (Truncated(Normal(0, [1, 3]), 0), HalfNormal([1, 3])),
    "half Cauchy": (Truncated(Cauchy(0, 2), 0), HalfCauchy(2)),
    "memoryless far out": (Truncated(Exponential(1), 2000), Affine(Exponential(1), 2000, 1)),
    "memoryless count": (Truncated(Geometric(0.3), 2499.5), affine(Geometric(0.3), 2500, 1)),
    "barely a variance": (Truncated(Pareto(2.01, 1), 5), Pareto(2.01, 5)),
    "barely a mean": (Truncated(Pareto(1.01, 1), 5), Pareto(1.01, 5)),
    "sliver": (Truncated(Normal(0, 1e9), 0, 1), Uniform(0, 1)),
    "truncated count": (
        Truncated(Binomial(9, 0.4), 2, 6),
        enumerated(Binomial(9, 0.4), lambda x: x[0] if 2 <= x[0] <= 6 else np.nan),
    ),
    "truncated atoms": (Truncated(SPIKES, 0.5, 5), Finite([0.5, 2.25], [1, 2])),
    "truncated spike": (
        Truncated(Mixture([Point(0), Normal(0, 1)], [0, 0]), 0),
        Mixture([Point(0), HalfNormal(1)], np.log([2, 1])),
    ),
    "least exponential": (Extreme(Exponential(2), [1, 50], False), Exponential([2, 100])),
    "least heavy": (Extreme(Lomax(0.9, 1), 3, False), Lomax(2.7, 1)),
    "greatest uniform": (Extreme(Uniform(0, 1), 7, True), Beta(7, 1)),
    "third of seven uniforms": (OrderStatistic(Uniform(0, 1), 2, 4), Beta(3, 5)),
    "median of many uniforms": (OrderStatistic(Uniform(0, 1), 50_000, 50_000), Beta(50_001, 50_001)),
    "first of three heavy": (OrderStatistic(Lomax(0.9, 1), 0, 2), Lomax(2.7, 1)),
    "greatest of singular": (Extreme(Beta(0.25, 1), 2, True), Beta(0.5, 1)),
    "greatest count": (Extreme(Binomial(6, 0.4), 3, True), enumerated(Binomial(6, 0.4), max, 3)),
    "least count": (Extreme(Geometric(0.1), 2, False), Geometric(0.19)),
    "least atom": (Extreme(SPIKES, 2, False), enumerated(SPIKES, min, 2)),
    "mirror": (Affine(Beta(2, 5), 1, -1), Beta(5, 2)),
    "mixed signs": (Affine(Normal(1, 2), 3, [-2, 2]), Normal([1, 5], 4)),
    "mirrored count": (Affine(Binomial(9, 0.25), 9, -1), Binomial(9, 0.75)),
    "mirrored atoms": (Affine(SPIKES, 1, -0.3), affine(SPIKES, 1, -0.3)),
    "rescaled count": (Affine(Binomial(9, 0.4), 1, -0.1), enumerated(Binomial(9, 0.4), lambda x: 1 - 0.1 * x[0])),
    "Bernstein": (Mixture([Beta(3, 2), Beta(2, 3)], [5.0, 5.0]), Beta(2, 2)),
    "no weight": (Mixture([Cauchy(0, 1), Gamma(3, 1)], [-np.inf, 0.0]), Gamma(3, 1)),
    "two points": (Mixture([Point(0), Point(1)], np.log([0.7, 0.3])), Binomial(1, 0.3)),
    "tied atoms": (Mixture([SPIKES, Point(7)], [0, 0]), Finite([0.5, 2.25, -1, 7], [0.1, 0.2, 0.3, 1.4])),
}


@pytest.mark.parametrize(("built", "known"), SAME.values(), ids=SAME)
def test_two_routes_to_one_law(built, known):
    p = P.reshape((-1,) + (1,) * len(known.batch))
    x = known.quantile(p)
    assert (built.batch, built.discrete) == (known.batch, known.discrete)
    assert_allclose(built.quantile(p), x, rtol=1e-10)
    assert_allclose(built.upper_quantile(p), known.upper_quantile(p), rtol=1e-10)
    assert_allclose(built.log_density(x), known.log_density(x), rtol=0, atol=1e-9)
    assert_allclose([built.cdf(x), built.sf(x)], [known.cdf(x), known.sf(x)], rtol=1e-9)
    assert_allclose(built.cdf(built.just_below(x)), known.cdf(known.just_below(x)), rtol=1e-9)
    assert_allclose([built.mean, built.sd], [known.mean, known.sd], rtol=1e-10)
    assert_array_equal(
        built.cdf(np.reshape([-np.inf, np.inf], (2, *p.shape[1:]))).T, np.broadcast_to([0, 1], (*known.batch, 2))
    )
    draws = built.draw(np.random.default_rng(0), 400)
    assert draws.shape == (400, *known.batch)
    assert np.all(np.abs(np.mean(draws <= x[2], axis=0) - known.cdf(x[2])) < 4.5 * 0.5 / 20)


@pytest.mark.parametrize(
    "case", ["minimal", "minimal discrete", "half normal", "greatest uniform", "least count", "Bernstein", "mirror"]
)
def test_two_routes_to_one_region(case):
    built, known = SAME[case]
    assert_allclose(built.hpd(0.9), known.hpd(0.9), rtol=1e-10)


def test_default_quantile_reaches_far_tails():
    law = Gamma(3, 2)
    assert_allclose(Minimal(law).quantile(1e-300), law.quantile(1e-300), rtol=1e-12)
    assert_allclose(Minimal(law).upper_quantile(1e-300), law.upper_quantile(1e-300), rtol=1e-12)


def test_truncation_to_a_mass_below_the_smallest_double():
    law = Truncated(Beta(11, 1991), 0.5)
    mass, first = (beta_tail(mp.mpf(1991), mp.mpf(11 + k), mp.one) * mp.rf(11, k) / mp.rf(2002, k) for k in range(2))
    assert law.log_mass == pytest.approx(float(mp.log(mass)), abs=1e-10)
    assert law.mean == pytest.approx(float(first / mass), abs=1e-10 * law.sd)
    tail = beta_tail(mp.mpf(1991), mp.mpf(11), 1 / mp.mpf(law.median.item()) - 1)
    assert float(tail / mass) == pytest.approx(0.5, abs=1e-10)
    moments = [
        mp.quad(lambda x, k=k: (x - 0.5) ** k * x**10 * (2 - 2 * x) ** 1990, [0.5, 0.502, 0.51, 0.55]) for k in range(3)
    ]
    assert law.sd == pytest.approx(float(mp.sqrt(moments[2] / moments[0] - (moments[1] / moments[0]) ** 2)), rel=1e-10)


def test_truncation_of_a_heavy_tail_to_a_wide_interval():
    law, mass = Truncated(Cauchy(0, 1), 0, 1e9), np.arctan(1e9)
    mean = np.log1p(1e18) / 2 / mass
    assert_allclose([law.mean, law.sd], [mean, np.sqrt(1e9 / mass - 1 - mean**2)], rtol=1e-10)


def test_moments_that_do_not_exist():
    assert_array_equal([Truncated(Cauchy(0, 1), upper=0).mean, Truncated(Cauchy(0, 1), upper=0).sd], [-np.inf, np.inf])
    assert Mixture([HalfCauchy(1), Normal(0, 1)], [-2000.0, 0.0]).mean == np.inf
    assert np.isnan(Mixture([HalfCauchy(1), affine(HalfCauchy(1), 0, -1)], [0.0, 0.0]).sd)


def test_quantiles_at_atoms_and_holes():
    spike = Mixture([Point(0), Normal(0, 1)], np.log([0.4, 0.6]))
    assert_array_equal(spike.quantile([0.31, 0.5, 0.7]), 0)
    assert_allclose(spike.quantile(0.15), Normal(0, 1).quantile(0.25), rtol=1e-13)
    assert Mixture([Uniform(0, 1), Uniform(2, 4)], [0.0, 0.0]).median == pytest.approx(1, abs=1e-14)
    assert_array_equal(Binomial(2, 0.5).quantile([0.25, 0.75]), [0, 1])
    assert_array_equal(affine(Binomial(2, 0.5), 0, -1).quantile([0.25, 0.75]), [-2, -1])


def test_a_scale_of_zero_leaves_a_point():
    law = affine(Normal(1, 2), 3, [0, 2])
    assert_allclose([law.mean, law.sd, law.median, law.cdf(3)], [[3, 5], [0, 4], [3, 5], [1, Normal(5, 4).cdf(3)]])
    assert affine(Normal(1, 2), 3, 0).describe() == "Point(3)"


def test_a_million_atoms():
    values = np.random.default_rng(0).permutation(1_000_000)
    law = Finite(values, 1.0)
    assert_array_equal(law.quantile([0.1, 0.5]), [99_999, 499_999])
    assert law.sf(999_998) == pytest.approx(1e-6, rel=1e-12)


def test_a_batch_of_finite_laws():
    law = Finite([[[1, 2, 3]], [[6, 5, 5]]], [[0.2, 0.3, 0.5], [0, 0.5, 0.5]])
    assert_allclose(law.mean, [[2.3, 2.5], [5.2, 5]])
    assert_array_equal([law.lower, law.upper], [[[1, 2], [5, 5]], [[3, 3], [6, 5]]])
    assert_allclose(law.flattened().cdf([2, 2, 5, 5]), [0.5, 0.5, 0.8, 1])
    assert_array_equal(law.median, [[2, 2], [5, 5]])


def test_names():
    assert Truncated(Beta(11, 1991), 0.5, 1).describe() == "Truncated(Beta(a=11, b=1991), lower=0.5)"
    assert Mixture([Beta(2, 7), Point(0.5)], np.log([4, 1])).describe() == "0.8 * Beta(a=2, b=7) + 0.2 * Point(0.5)"
    assert affine(Gamma(3, 1), 1, -2).describe() == "1 - 2 * Gamma(shape=3, rate=1)"
    assert affine(affine(Gamma(3, 1), 1, 2), -1, 1).describe() == "Gamma(shape=3, rate=0.5)"
    assert affine(Gamma(3, 1), 1, 2).to_scipy().mean() == pytest.approx(7)
    with pytest.raises(PriorlyError, match="SciPy has no counterpart"):
        Extreme(Normal(0, 1), 2, True).to_scipy()


def test_too_many_atoms_are_refused():
    with pytest.raises(PriorlyError, match="too many values"):
        affine(Poisson(1e15), 0, 0.5).atoms()


@pytest.mark.parametrize(
    ("child", "known", "parameter", "law", "expected"),
    [
        ("Exponential", {}, "rate", Gamma(5, 2), "Lomax"),
        ("Exponential", {}, "rate", ChiSquared(6), "Lomax"),
        ("Gamma", {"shape": 3}, "rate", Gamma(5, 2), "BetaPrime"),
        ("InverseGamma", {"shape": 3}, "scale", Gamma(5, 2), "BetaPrime"),
        ("Poisson", {}, "rate", Exponential(0.3), "NegativeBinomial"),
        ("Bernoulli", {}, "p", Beta(5, 2), "Bernoulli"),
        ("Binomial", {"n": 9}, "p", Uniform(0, 1), "BetaBinomial"),
        ("Geometric", {}, "p", Beta(5, 2), "BetaNegativeBinomial"),
        ("NegativeBinomial", {"r": 2.5}, "p", Beta(5, 2), "BetaNegativeBinomial"),
        ("Normal", {"sd": 2}, "mean", Normal(1, 3), "Normal"),
        ("LogNormal", {"sd": 2}, "mean", Normal(1, 3), "LogNormal"),
        ("Normal", {"mean": 2}, "sd", Gamma(4, 3).power(-0.5), "StudentT"),
    ],
)
def test_a_compound_is_the_average_over_its_parameter(child, known, parameter, law, expected):
    family = find_family(child)
    predictive = compound(family, known, parameter, law)
    x = predictive.quantile(0.8)

    def integrand(t):
        return np.exp(family(**known, **{parameter: t}).log_density(x) + law.log_density(t))

    average = integrate.fixed_quad(integrand, law.quantile(1e-15), law.upper_quantile(1e-15), n=1000)[0]
    assert predictive.name == expected
    assert np.exp(predictive.log_density(x)) == pytest.approx(average, rel=1e-9)


def test_a_compound_keeps_a_chance_that_rounds_to_one():
    assert compound(find_family("Poisson"), {}, "rate", Gamma(2, 1e20))[()].sf(0) == pytest.approx(
        2e-20, rel=1e-12, abs=0
    )
    assert compound(find_family("Bernoulli"), {}, "p", Beta(1e20, 1)).cdf(0) == pytest.approx(1e-20, rel=1e-12, abs=0)


def test_other_compounds_have_no_name():
    assert compound(find_family("Binomial"), {"n": 3}, "p", Uniform(0, 0.5)) is None
    assert compound(find_family("Normal"), {"mean": 0}, "sd", Gamma(2, 1).power(-1)) is None


@pytest.mark.parametrize(
    ("name", "arguments", "density"),
    [
        ("Gamma", (2.5, 3), lambda x: x**1.5 * mp.exp(-3 * x)),
        ("Weibull", (3, 2), lambda x: x**2 * mp.exp(-((x / 2) ** 3))),
        ("Weibull", (0.5, 0.01), lambda x: mp.exp(-mp.sqrt(100 * x)) / mp.sqrt(x)),
        ("LogNormal", (0.5, 0.7), lambda x: mp.exp(-(((mp.log(x) - 0.5) / 0.7) ** 2) / 2) / x),
    ],
)
@pytest.mark.parametrize("ends", [(0.3, np.inf), (1, 1.001), (0, 0.5), (7, np.inf), (60, np.inf)])
def test_moments_of_truncated_lifetimes(name, arguments, density, ends):
    stops = [ends[0], *(x for step in (1e-3, 0.01, 0.1, 1, 10, 100, 1e3) if (x := ends[0] + step) < ends[1]), ends[1]]
    unit = density(mp.mpf(ends[0] or ends[1]))
    with mp.workdps(17):  # Moments about the lower end do not cancel.
        mass, first, second = (mp.quad(lambda x, k=k: (x - ends[0]) ** k * density(x) / unit, stops) for k in range(3))
    law, excess = Truncated(find_family(name)(*arguments), *ends), first / mass
    assert_allclose([law.mean, law.sd], [float(ends[0] + excess), float(mp.sqrt(second / mass - excess**2))], 1e-9)
