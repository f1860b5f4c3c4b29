"""The formula for one unknown in each group, against the data's marginal Normal density in mpmath."""

import itertools

import mpmath
import numpy as np
import pytest

import priorly
from priorly.inference.parts import collapse
from priorly.numerics.triangular import WeightedRows

mp = mpmath.mp.clone()
mp.dps = 120

RNG = np.random.default_rng(11)
GROUP = np.repeat(np.arange(6), [1, 1, 2, 2, 2, 4])
X, NOISE = RNG.normal(size=(2, len(GROUP)))
DOSE = np.where(GROUP == 2, 0.0, RNG.normal(size=len(GROUP)))
SCALES = list(itertools.product([1e-9, 0.03, 1.0, 1e7], repeat=2))


def log_density(y, loading, x, wide, tau, sigma):
    """Of y = loading a[g] + b x + noise, with a[g] ~ Normal(mu, tau) and mu, b ~ Normal(0, wide)."""
    y, loading, x = ([mp.mpf(value) for value in column] for column in (y, loading, x))
    wide, tau, sigma, count = mp.mpf(wide), mp.mpf(tau), mp.mpf(sigma), len(y)
    covariance = mp.matrix(count)
    for i, j in itertools.product(range(count), repeat=2):
        shared = wide**2 + tau**2 * int(GROUP[i] == GROUP[j])
        covariance[i, j] = loading[i] * loading[j] * shared + wide**2 * x[i] * x[j] + sigma**2 * (i == j)
    squares = (mp.matrix(y).T * mp.lu_solve(covariance, y))[0]
    return float(-(squares + mp.log(mp.det(covariance)) + count * mp.log(2 * mp.pi)) / 2)


@pytest.mark.parametrize(
    ("loading", "offset", "wide"), [(np.ones(len(GROUP)), 0, 5), (np.ones(len(GROUP)), 1e4, 1e6), (DOSE, 0, 1e-3)]
)
def test_the_marginal_density_keeps_its_digits_at_any_scales(loading, offset, wide):
    table = {"g": GROUP, "d": loading, "x": X + offset, "y": offset + GROUP / 3 + X + NOISE}
    model = f"""
        mu, b ~ Normal(0, {wide}); tau, sigma ~ Uniform(0, 1e8)
        a[g] ~ Normal(mu, tau); y ~ Normal(d * a[g] + b * x, sigma)
    """
    (collapsed,) = collapse(priorly.fit(model, table, prior=True).posterior.model).parts
    assert collapsed.steps[0]._one_way is not None
    tau, sigma = np.transpose(SCALES)[:, :, None]
    expected = [log_density(table["y"], loading, table["x"], wide, *scales) for scales in SCALES]
    found = collapsed.log_density({"tau": tau, "sigma": sigma}) + 2 * np.log(1e8)
    assert found == pytest.approx(expected, rel=1e-10, abs=1e-10)


def test_many_rows_of_one_kind_give_the_triangle_of_them_all():
    rows, kinds = RNG.normal(3, 1, (200, 3)), np.minimum(np.arange(200), 4)
    weights = np.exp(RNG.normal(0, 4, (5, 30)))
    found = WeightedRows(rows, kinds, np.ones((5, 1))).triangle(weights)
    for at in range(30):
        expected = np.linalg.qr(rows * weights[kinds, at, None], mode="r")
        assert np.abs(found[:, :, at]) == pytest.approx(np.abs(expected), rel=1e-9, abs=1e-11)
