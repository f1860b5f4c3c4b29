"""The marginal of a Gaussian block, by the formula and by rotations, against the data's Normal density in mpmath."""

import itertools

import mpmath
import numpy as np
import pytest

import priorly
from priorly.inference.parts import collapse
from priorly.numerics.triangular import WeightedRows, triangle

mp = mpmath.mp.clone()
mp.dps = 400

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
    tau, sigma = np.transpose(SCALES)[:, :, None]
    expected = [log_density(table["y"], loading, table["x"], wide, *scales) for scales in SCALES]
    found = collapsed.log_density({"tau": tau, "sigma": sigma}) + 2 * np.log(1e8)
    assert found == pytest.approx(expected, rel=1e-10, abs=1e-10)


def test_many_rows_of_one_kind_give_the_triangle_of_them_all():
    rows, kinds = RNG.normal(3, 1, (200, 3)), np.minimum(np.arange(200), 4)
    weights = np.exp(RNG.normal(0, 4, (5, 30)))
    found = WeightedRows(rows, kinds, np.ones((5, 1)), np.zeros((0, 3, 1))).triangle(
        weights**2, np.zeros((0, 3, 30)), 0.0
    )
    for at in range(30):
        expected = np.linalg.qr(rows * weights[kinds, at, None], mode="r")
        assert np.abs(found[:, :, at]) == pytest.approx(np.abs(expected), rel=1e-9, abs=1e-11)


@pytest.mark.parametrize(
    ("effects", "mean", "shared"),
    [
        (
            "u[g] ~ Normal(0, a); v[outer] ~ Normal(0, b)",
            "u[g] + v[outer]",
            lambda i, j: GROUP[i] // 3 == GROUP[j] // 3,
        ),
        ("u[g] ~ Normal(0, a); v[cross] ~ Normal(0, b)", "u[g] + v[cross]", lambda i, j: i % 3 == j % 3),
        (
            "u[g] ~ Normal(0, a); v[g] ~ Normal(0, b)",
            "u[g] + v[g] * d",
            lambda i, j: mp.mpf(DOSE[i]) * DOSE[j] * int(GROUP[i] == GROUP[j]),
        ),
    ],
    ids=["nested", "crossed", "slopes"],
)
def test_rotations_keep_their_digits_at_any_scales(effects, mean, shared):
    count, y = len(GROUP), GROUP / 3 + NOISE
    table = {"g": GROUP, "outer": GROUP // 3, "cross": np.arange(count) % 3, "d": DOSE, "y": y}
    model = f"m ~ Normal(0, 5); a, b, s ~ Uniform(0, 1e90); {effects}; y ~ Normal(m + {mean}, s)"
    (collapsed,) = collapse(priorly.fit(model, table, prior=True).posterior.model).parts
    scales = [*itertools.product([1e-80, 1e-9, 1.0, 1e7], [1e-80, 1e-9, 1.0, 1e7], [1e-3, 1.0, 1e80])]
    expected = []
    for a, b, s in ([mp.mpf(own) ** 2 for own in three] for three in scales):
        covariance = mp.matrix(count)
        for i, j in itertools.product(range(count), repeat=2):
            covariance[i, j] = 25 + a * int(GROUP[i] == GROUP[j]) + b * (1.0 * shared(i, j)) + s * (i == j)
        squares = (mp.matrix(y).T * mp.lu_solve(covariance, list(y)))[0]
        expected.append(float(-(squares + mp.log(mp.det(covariance)) + count * mp.log(2 * mp.pi)) / 2))
    for copies in (1, 5):  # Many points are factored in another way than few.
        values = dict(zip("abs", np.transpose(scales * copies)[:, :, None], strict=True))
        assert collapsed.log_density(values) + 3 * np.log(1e90) == pytest.approx(expected * copies, rel=1e-10)


@pytest.mark.parametrize("spread", [0.1, 3, 30])
def test_many_points_give_the_triangle_of_each(spread):
    rows = RNG.normal(100, 1, (9, 4, 1)) * np.exp(RNG.normal(0, spread, (9, 1, 200)))
    each = np.concatenate([triangle(rows[:, :, at, None]) for at in range(200)], axis=2)
    assert np.abs(triangle(rows).diagonal()) == pytest.approx(np.abs(each.diagonal()), rel=1e-10, abs=0)
