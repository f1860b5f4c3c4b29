"""Pareto smoothing, against ArviZ and against tails of known shape."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

from priorly.numerics.pareto import smoothed_weights, tail_shape


@pytest.mark.parametrize("spread", [0.3, 1, 2.5])
def test_smoothing_agrees_with_arviz(spread):
    logs = np.random.default_rng(0).normal(1e4, spread, 4900)
    expected, k = array_stats.psislw(-logs)
    weights, shape = smoothed_weights(logs)
    assert shape == pytest.approx(float(k), abs=1e-6)
    assert weights == pytest.approx(np.exp(expected), rel=1e-6)


@pytest.mark.parametrize("shape", [-0.3, 0, 0.4, 1.2])
def test_the_shape_of_a_known_tail(shape):
    assert tail_shape(stats.genpareto.ppf((np.arange(100_000) + 0.5) / 100_000, shape)) == pytest.approx(
        shape, abs=0.02
    )


def test_equal_weights_have_no_tail_and_one_weight_has_nothing_else():
    assert smoothed_weights(np.zeros(1000))[1] < 0.7 < smoothed_weights(np.array([0.0, *[-np.inf] * 999]))[1]


def test_a_distant_mode_or_a_slab_is_no_heavy_tail():
    rng = np.random.default_rng(0)
    for _ in range(20):
        spike = rng.normal(0, 0.1, 5000)
        assert tail_shape(np.r_[spike, rng.normal(5, 1, 100)]) < 0.5
        assert tail_shape(np.r_[spike - 2, spike + 2, rng.normal(0, 2, 100)]) < 0.5


@pytest.mark.parametrize(("df", "least"), [(1, 0.5), (1.5, 0.4), (2, 0.2)])
def test_a_heavy_tail_is_not_hidden(df, least):
    rng = np.random.default_rng(0)
    shapes = [max(tail_shape(x), tail_shape(-x)) for x in rng.standard_t(df, (200, 5000))]
    assert min(shapes) > least
    assert np.median(shapes) > 0.95 / df
