"""Shifted lattices against integrals that are known."""

import numpy as np
import pytest
from scipy import special, stats

from priorly.numerics.quasi_random import shifted_lattices


@pytest.mark.parametrize(("count", "size"), [(1, 3), (2, 1), (30, 22), (128, 5), (501, 40)])
def test_every_point_is_uniform_and_every_axis_is_stratified(count, size):
    points = shifted_lattices(200, count, size, np.random.default_rng(count))
    assert points.shape == (200, count, size)
    assert 0 < points.min() < points.max() < 1
    assert stats.kstest(points[:, 0].ravel(), "uniform").pvalue > 1e-3
    assert np.allclose(np.diff(np.sort(points, axis=1), axis=1), 1 / count)


@pytest.mark.parametrize(("size", "gain"), [(3, 4), (10, 3), (60, 2)])
def test_a_smooth_integral_is_unbiased_and_closer_than_by_independent_draws(size, gain):
    """The mean of a lognormal whose logarithm has the sd 1/2."""
    z = special.ndtri(shifted_lattices(200, 500, size, np.random.default_rng(0)))
    means, law = np.exp(z.sum(axis=2) / 2 / size**0.5).mean(axis=1), stats.lognorm(0.5)
    assert abs(means.mean() - law.mean()) < 4 * stats.sem(means)
    assert means.std() < law.std() / 500**0.5 / gain
