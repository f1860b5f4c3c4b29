"""The highest-density region of a law that is known only by draws."""

import numpy as np
import pytest
from scipy import optimize, stats

from priorly.questions.sampled import Sampled


@pytest.mark.parametrize(("distance", "level"), [(6, 0.95), (6, 0.5), (2.2, 0.5)])
def test_noise_neither_splits_nor_joins_intervals(distance, level):
    def density(x):
        return stats.norm.pdf(x, distance) + stats.norm.pdf(x, -distance)

    def ends(height):
        return [optimize.brentq(lambda x: density(x) - height, distance, end) for end in (0, 20)]

    def mass(height):
        return sum(np.diff(stats.norm.cdf(ends(height), centre))[0] for centre in (distance, -distance))

    lower, upper = ends(optimize.brentq(lambda height: mass(height) - level, 1.01 * density(0), 0.39))
    for seed in range(30):
        rng = np.random.default_rng(seed)
        (region,) = Sampled(rng.normal(rng.choice([-distance, distance], (1, 5000)))).hpd(level)
        assert region == pytest.approx(np.array([[-upper, -lower], [lower, upper]]), abs=0.5)
        assert np.diff(region).sum() == pytest.approx(2 * (upper - lower), rel=4 * 5000**-0.5 / level**0.5)
