"""Highest-density regions."""

import numpy as np
import pytest
from distributions.references import TABLE, mp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from priorly.distributions.affine import affine
from priorly.distributions.beta import Beta
from priorly.distributions.beta_binomial import BetaBinomial
from priorly.distributions.binomial import Binomial
from priorly.distributions.catalogue import find_family
from priorly.distributions.extreme import Extreme
from priorly.distributions.finite import Finite, Point
from priorly.distributions.gamma import Gamma
from priorly.distributions.mixture import Mixture
from priorly.distributions.normal import Normal
from priorly.distributions.poisson import Poisson
from priorly.distributions.truncated import Truncated
from priorly.distributions.uniform import Uniform


def mix(*terms):
    return Mixture(terms[1::2], np.log(terms[::2]))


def assert_highest(law, level):
    """The region holds the level, and no point outside it is more probable than one inside."""
    region = law.hpd(level)
    first, last = region[~np.isnan(region[:, 0])].T
    mass = np.sum(law.cdf(last) - law.cdf(law.just_below(first)))
    x = np.concatenate([law.quantile(np.linspace(0.001, 0.999, 80)), first - 1, first, last, last + 1])
    inside, heights = np.any((x[:, None] >= first) & (x[:, None] <= last), axis=1), law.log_density(x)
    lowest = heights[inside].min()
    assert lowest >= heights[~inside].max(initial=-np.inf) - 1e-8
    if law.discrete:
        ties = np.unique(x[inside & (heights < lowest + 1e-12)]).size
        assert level - 1e-12 <= mass < level + max(2, ties) * np.exp(lowest)
    else:
        assert mass == pytest.approx(level, abs=1e-10)


@pytest.mark.parametrize("name", TABLE)
@pytest.mark.parametrize("level", [0.3, 0.95])
def test_every_family(name, level):
    assert_highest(find_family(name)(*TABLE[name].cases[0]), level)


@pytest.mark.parametrize(
    "law",
    [
        Binomial(1e12, 0.3),
        BetaBinomial(40, 0.5, 0.7),
        Gamma(1e12, 1),
        Gamma(1.05, 1),
        mix(0.5, Normal(0, 1e-3), 0.3, Normal(100, 1), 0.2, Normal(104, 1)),
        mix(0.3, Point(0), 0.7, Poisson(20)),
        mix(0.5, Poisson(3), 0.5, Poisson(40)),
        mix(0.5, Gamma(0.5, 1), 0.5, Normal(3, 1)),
        mix(0.5, Finite([1, 4, 9], [0.3, 0.3, 0.4]), 0.5, Poisson(6)),
        Truncated(mix(0.5, Beta(10, 30), 0.5, Beta(30, 10)), 0.3, 0.9),
        affine(Poisson(7.5), 3, -1),
        mix(0.5, affine(Poisson(7.5), 3, -1), 0.5, Poisson(12.5)),
    ],
    ids=repr,
)
def test_awkward_laws(law):
    assert_highest(law, 0.9)


@pytest.mark.parametrize("wrap", [lambda law: law, lambda law: mix(0.5, law, 0.5, Point(-1))], ids=["peak", "general"])
def test_ends_match_mpmath(wrap):
    law = Gamma(5, 2)
    first, last = law.hpd(0.9)[0] if wrap(law) is law else wrap(law).hpd(0.95)[1]

    def equations(a, b):
        return 4 * mp.log(b / a) - 2 * (b - a), mp.gammainc(5, 2 * a, 2 * b, regularized=True) - mp.mpf("0.9")

    assert_allclose([first, last], [float(end) for end in mp.findroot(equations, (0.8, 4.2))], rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("law", "expected"),
    [
        (Beta(1, 30), [[0, 1 - 0.1 ** (1 / 30)]]),
        (Beta(30, 1), [[0.1 ** (1 / 30), 1]]),
        (Beta(0.5, 0.5), [[0, np.sin(0.225 * np.pi) ** 2], [np.cos(0.225 * np.pi) ** 2, 1]]),
        (Beta(1, 1), [[0.05, 0.95]]),
        (mix(0.5, Uniform(0, 1), 0.5, Uniform(2, 4)), [[0, 1], [2, 3.6]]),
        (mix(0.8, Beta(1, 3), 0.2, Point(0.9)), [[0, 0.5], [0.9, 0.9]]),
        (mix(0.8, Beta(1, 3), 0.2, Point(0.25)), [[0, 0.5]]),
        (mix(0.05, Beta(1, 3), 0.95, Point(0.25)), [[0.25, 0.25]]),
        (Finite([3, 1, 2, 2, 9, 5], [0.15, 0.2, 0.2, 0.2, 0.2, 0.05]), [[1, 3], [9, 9]]),
        (Finite([0.5, 1.5], [0.5, 0.5]), [[0.5, 0.5], [1.5, 1.5]]),
        (Poisson(0), [[0, 0]]),
    ],
    ids=repr,
)
def test_known_regions(law, expected):
    assert_allclose(law.hpd(0.9), expected, rtol=1e-11, atol=0)


@pytest.mark.parametrize(
    "batch",
    [
        Beta([[0.5], [1], [4]], [0.5, 1, 1.01, 9]),
        Binomial([[0], [10], [500]], [0, 0.5, 0.9, 1]),
        Mixture([Normal([[0], [1], [9]], 1), Normal(0, 1), Point(5)], [0.0, 0.0, [-np.inf, -3, 0, 9]]),
    ],
    ids=repr,
)
def test_a_batch_is_its_members(batch):
    regions = batch.hpd(0.8)
    for index in np.ndindex(3, 4):
        alone = batch[index].hpd(0.8)
        assert_allclose(regions[index][: len(alone)], alone, rtol=1e-9, atol=1e-11)
        assert_array_equal(regions[index][len(alone) :], np.nan)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.floats(-0.5, 8), st.floats(0.3, 8), st.floats(0.05, 0.999))
def test_any_beta(log_a, log_b, level):
    assert_highest(Beta(10**log_a, 10**log_b), level)


@pytest.mark.parametrize("copies", [1, 3, 25])
def test_no_mode_hides_between_the_points_of_the_scan(copies):
    rng, x = np.random.default_rng(0), np.linspace(-6, 6, 48_001)
    for _ in range(30):
        narrow = Normal(rng.uniform(-2, 3), 10 ** rng.uniform(-2.5, 0))
        law = Mixture([Normal(0, 1), narrow], [0, rng.uniform(-9, 0)])
        law = law if copies == 1 else Extreme(law, copies, True)
        logs = law.log_density(x)
        modes = x[1:-1][(logs[1:-1] > logs[2:]) & (logs[1:-1] > logs[:-2])]
        assert np.nanmin(np.abs(modes[:, None] - law.turning_points()), axis=1).max() < 5e-4
