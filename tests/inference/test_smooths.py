"""Gaussian processes and splines, against dense linear algebra, integrals and mgcv."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import priorly
from priorly.analyses.curves.predictors import predictors
from priorly.analyses.curves.regression import regression
from priorly.analyses.curves.source import Source
from priorly.model.covariances import Covariance, Kernel
from priorly.model.process import grid_error
from priorly.numerics.stencils import ORDER, spacing, stencils
from priorly.numerics.thin_plate import ThinPlate

RNG = np.random.default_rng(5)
X = RNG.permutation(np.append(np.round(RNG.uniform(0, 10, 12), 1), [2.0, 2.0, 7.0]))
Y = np.sin(X) + 0.3 * RNG.standard_normal(len(X))
TABLE = {"x": X, "y": Y}


def squared_exponential(d, sd, length):
    return sd**2 * np.exp(-(d**2) / (2 * length**2))


def matern(d, sd, length, nu):
    """By Bessel's function, as Rasmussen and Williams define it."""
    from scipy import special

    r = np.maximum(np.sqrt(2 * nu) * np.abs(d) / length, 1e-12)
    return sd**2 * 2 ** (1 - nu) / special.gamma(nu) * r**nu * special.kv(nu, r)


def periodic(d, sd, length, period):
    return sd**2 * np.exp(-2 * np.sin(np.pi * d / period) ** 2 / length**2)


def kriged(kernel, new, noise=0.3, x=X, y=Y):
    """The mean and the covariance at new inputs, and the log evidence."""
    new = np.asarray(new, dtype=float)
    whole, cross = kernel(x[:, None], x) + noise**2 * np.eye(len(x)), kernel(new[:, None], x)
    gains = np.linalg.solve(whole, cross.T).T
    return gains @ y, kernel(new[:, None], new) - gains @ cross.T, stats.multivariate_normal(cov=whole).logpdf(y)


def asked(fit, question):
    return fit.ask(question).marginal


def fixed(covariance, table=TABLE, mean="0"):
    return priorly.fit(f"f[x] ~ GP({mean}, {covariance}); y ~ Normal(f[x], 0.3)", table)


KERNELS = {
    "SquaredExponential(1.5, 4)": lambda d: squared_exponential(d, 1.5, 4),
    "Matern32(1.5, 2)": lambda d: matern(d, 1.5, 2, 1.5),
    "Matern52(length=2, sd=1.5)": lambda d: matern(d, 1.5, 2, 2.5),
    "Periodic(1.5, 0.8, 5)": lambda d: periodic(d, 1.5, 0.8, 5),
    "(Periodic(1, 1, 6) + Matern32(0.5, 1)) * SquaredExponential(2, 9) + Matern52(0.2, 1)": lambda d: (
        (periodic(d, 1, 1, 6) + matern(d, 0.5, 1, 1.5)) * squared_exponential(d, 2, 9) + matern(d, 0.2, 1, 2.5)
    ),
}


@pytest.mark.parametrize("covariance", KERNELS)
def test_a_process_is_kriged_within_and_beyond_its_inputs(covariance):
    fit = fixed(covariance)
    mean, cov, evidence = kriged(lambda a, b: KERNELS[covariance](a - b), [2, 3.55, 3.75, 14])
    assert fit.method == "exact"
    assert abs(fit.log_evidence.value - evidence) < fit.log_evidence.error < 1e-7
    questions = ["f[2]", "f[3.55]", "expected(y, x=3.75)", "expected(y, x=14)"]
    assert [asked(fit, own).mean for own in questions] == pytest.approx(mean, abs=1e-7)
    assert [asked(fit, own).sd ** 2 for own in questions] == pytest.approx(cov.diagonal(), abs=1e-7)
    assert asked(fit, "next(y, x=14)").sd ** 2 == pytest.approx(cov[3, 3] + 0.09, abs=1e-7)
    slope = asked(fit, "f[3.55] - expected(y, x=3.75)")
    assert slope.sd**2 == pytest.approx(cov[1, 1] + cov[2, 2] - 2 * cov[1, 2], abs=1e-7)
    assert asked(fit, "average(expected(y)) - f[2] + average(expected(y, x=2))").mean == pytest.approx(
        kriged(lambda a, b: KERNELS[covariance](a - b), X)[0].mean(), abs=1e-7
    )


def test_new_rows_are_drawn_jointly():
    new = [3.55, 11, 11.5, 2, 11]
    mean, cov, _ = kriged(lambda a, b: matern(a - b, 1.5, 2, 1.5), new)
    fit = fixed("Matern32(1.5, 2)")
    predicted = fit.predict({"x": new}, expected=True)
    assert predicted.mean == pytest.approx(mean, abs=1e-7)
    assert predicted.sd**2 == pytest.approx(cov.diagonal(), abs=1e-7)
    draws = predicted.draws(20_000)["y"]
    assert np.array_equal(draws[:, 1], draws[:, 4])
    assert np.corrcoef(draws.T) == pytest.approx(cov / np.outer(predicted.sd, predicted.sd), abs=0.03)
    assert draws.std(axis=0) == pytest.approx(predicted.sd, rel=0.03)
    averaged = fit.predict({"x": new, "g": ["a"] * 5}, by="g")
    assert averaged.sd[0] == pytest.approx(np.sqrt(cov.mean() + 0.09 / 5), rel=0.03)


def test_a_mean_and_group_effects_collapse_with_it():
    groups = np.arange(len(X)) % 4
    fit = priorly.fit(
        """a, b ~ Normal(0, 2); length ~ LogNormal(0.5, 0.5); u[g] ~ Normal(0, 0.4)
        f[x] ~ GP(a + b * x, SquaredExponential(1, length)); y ~ Normal(f[x] + u[g], 0.3)""",
        {**TABLE, "g": groups},
    )

    def moments(length):
        def kernel(p, q):
            return 4 + 4 * p * q + squared_exponential(p - q, 1, length)

        whole = kernel(X[:, None], X) + 0.16 * (groups[:, None] == groups) + 0.09 * np.eye(len(X))
        gains = np.linalg.solve(whole, kernel(X, 3.55))
        weight = stats.multivariate_normal(cov=whole).pdf(Y) * stats.lognorm(0.5, scale=np.exp(0.5)).pdf(length)
        mean, variance = gains @ Y, kernel(3.55, 3.55) - gains @ kernel(X, 3.55)
        return weight * np.array([1, length, mean, variance + mean**2])

    total, *sums = integrate.quad_vec(moments, 0.02, 60, epsrel=1e-9)[0]
    length, mean, square = np.array(sums) / total
    assert fit.method == "quadrature"
    assert fit.log_evidence.value == pytest.approx(np.log(total), abs=1e-6)
    assert fit["length"].mean == pytest.approx(length, abs=1e-6)
    assert (asked(fit, "f[3.55]").mean, asked(fit, "f[3.55]").sd) == pytest.approx(
        (mean, (square - mean**2) ** 0.5), abs=1e-6
    )


def test_a_forecast_passes_through_a_process():
    """y less half of the y before it is the process and noise, so a forecast is a weighted sum of both."""
    t, y = np.arange(1.0, len(Y) + 1), Y
    fit = priorly.fit("f[t] ~ GP(0, Matern32(1, 3)); y ~ Normal(y[t - 1] / 2 + f[t], 0.3)", {"t": t, "y": y})
    ahead, weights = np.arange(16, 24), 0.5 ** np.arange(8)[::-1]
    mean, cov, _ = kriged(lambda a, b: matern(a - b, 1, 3, 1.5), ahead, x=t[1:], y=y[1:] - y[:-1] / 2)
    expected = y[-1] / 256 + weights @ mean, np.sqrt(weights @ (cov + 0.09 * np.eye(8)) @ weights)
    last, predicted = asked(fit, "next(y, t=23)"), fit.predict({"t": ahead})
    assert (last.mean, last.sd) == pytest.approx(expected, abs=4 * last.error + 1e-8)
    assert (predicted.mean[-1], predicted.sd[-1]) == pytest.approx(expected, abs=0.05)


def test_several_inputs_and_a_defined_one():
    z = np.cos(3 * X)
    fit = priorly.fit("f[x, z] ~ GP(0, Matern52(1, [2, 0.5])); y ~ Normal(f[x, z], 0.3)", {**TABLE, "z": z})
    points = np.vstack([np.column_stack([X, z]), [3, 0.2]]) / [2, 0.5]
    cov = matern(np.linalg.norm(points[:, None] - points, axis=2), 1, 1, 2.5)
    mean = cov[-1, :-1] @ np.linalg.solve(cov[:-1, :-1] + 0.09 * np.eye(len(X)), Y)
    assert [asked(fit, own).mean for own in ("f[3, 0.2]", "expected(y, x=3, z=0.2)")] == pytest.approx([mean] * 2)
    fit = priorly.fit("t = sqrt(x); f[t] ~ GP(0, Matern52(1, 1)); y ~ Normal(f[t], 0.3)", TABLE)
    (mean,), _, _ = kriged(lambda a, b: matern(a - b, 1, 1, 2.5), [1.5], x=np.sqrt(X))
    questions = "f[1.5]", "expected(y, x=2.25)", "average(expected(y, x=2.25))"
    assert [asked(fit, own).mean for own in questions] == pytest.approx([mean] * 3)


def test_spellings_of_one_number_are_one_input(tmp_path):
    (path := tmp_path / "points.csv").write_text("x,y\n2,1\n-1,0.5\n2.0,2\n3,\n,4\n")
    fit = fixed("SquaredExponential(1, 2)", path)
    mean, cov, _ = kriged(lambda a, b: squared_exponential(a - b, 1, 2), [-1, 2, 3], x=np.r_[2, -1, 2], y=[1, 0.5, 2])
    assert fit["f"].mean == pytest.approx(mean)
    assert fit["f"].sd == pytest.approx(np.sqrt(cov.diagonal()))


@pytest.mark.parametrize("name", ["SquaredExponential", "Matern52"])
def test_a_grid_is_within_its_stated_error(name):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, 450)
    y, new = np.sin(x) + 0.3 * rng.standard_normal(len(x)), [x.min(), 5.05, 10.5]
    fit = fixed(f"{name}(1.5, 4)", {"x": x, "y": y})
    kernel = KERNELS["SquaredExponential(1.5, 4)"] if name[0] == "S" else lambda d: matern(d, 1.5, 4, 2.5)
    mean, cov, evidence = kriged(lambda a, b: kernel(a - b), new, x=x, y=y)
    assert "interpolated between" in str(fit)
    assert abs(fit.log_evidence.value - evidence) < fit.log_evidence.error < 1e-2
    for at, own in enumerate(
        [fit["f"][next(iter(fit["f"]))], asked(fit, "f[5.05]"), asked(fit, "expected(y, x=10.5)")]
    ):
        assert max(abs(own.mean - mean[at]), abs(own.sd - cov[at, at] ** 0.5)) < own.error < 1e-2 * own.sd


def test_counts_go_through_the_working_model():
    x, k = np.array([0.0, 1, 2.5, 3]), np.array([1, 0, 4, 7])
    fit = priorly.fit(
        "l ~ Gamma(8, 4); f[x] ~ GP(0.5, SquaredExponential(1, l)); k ~ Poisson(exp(f[x]))",
        {"x": x, "k": k},
        method="hmc",
    )
    rng, every = np.random.default_rng(0), np.append(x, 1.7)
    lengths = rng.gamma(8, 1 / 4, 200_000)
    roots = np.linalg.cholesky(
        squared_exponential(every[:, None] - every, 1, lengths[:, None, None]) + 1e-10 * np.eye(5)
    )
    f = 0.5 + (roots @ rng.standard_normal((len(lengths), 5, 1)))[:, :, 0]
    weights = stats.poisson(np.exp(f[:, :4])).pmf(k).prod(axis=1)
    for answer, draws in [(fit["l"], lengths), (asked(fit, "f[3]"), f[:, 3]), (asked(fit, "f[1.7]"), f[:, 4])]:
        assert answer.mean == pytest.approx(np.average(draws, weights=weights), abs=4 * answer.error + 0.01)
        assert answer.sd == pytest.approx(np.cov(draws, aweights=weights) ** 0.5, rel=0.08)
    assert fit.log_evidence.value == pytest.approx(np.log(weights.mean()), abs=0.06)


def test_a_period_is_found_among_its_local_modes():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 40, 40).round(2)
    table = {"x": x, "k": rng.poisson(np.exp(1.5 + np.sin(2 * np.pi * x / 3.3)))}
    fit = priorly.fit("p ~ Uniform(2, 6); f[x] ~ GP(1.5, Periodic(1, 1.5, p)); k ~ Poisson(exp(f[x]))", table)
    assert abs(fit["p"].mean - 3.3) < 3 * fit["p"].sd < 0.1


@given(st.integers(0, 1_000), st.integers(24, 64))
@settings(max_examples=20, derandomize=True, deadline=None)
def test_the_error_of_a_grid_bounds_that_at_each_point(seed, count):
    x, covariance = np.random.default_rng(seed).uniform(-3, 9, 15), Covariance([[Kernel("Matern52", 0, [1])]])
    grid, first, weights = stencils(x, count)
    bound = grid_error(covariance, np.array([[1.0, 2.0]]), spacing(x, count))[0]
    for own, start, row in zip(x, first, weights, strict=True):
        nodes, row = np.append(grid[start : start + ORDER], own), np.append(row, -1)
        assert row @ matern(nodes[:, None] - nodes, 1, 2, 2.5) @ row < bound**2 * (1 + 1e-6) + 1e-13


@given(st.integers(0, 1_000), st.integers(3, 12))
@settings(max_examples=20, derandomize=True, deadline=None)
def test_the_curves_of_a_spline_are_orthogonal_in_roughness_and_straight_outside(seed, k):
    x = np.sort(np.random.default_rng(seed).uniform(5, 9, 30))
    basis, fine = ThinPlate(x, np.ones(30), k), np.linspace(3, 11, 4_001)
    bends = np.diff(basis(fine), 2)
    roughness = bends @ bends.T
    assert roughness / roughness[0, 0] == pytest.approx(np.eye(k - 2), abs=2e-3)
    assert basis(x) @ np.vander(x, 2) == pytest.approx(0, abs=1e-7)
    assert np.square(basis(x)).sum(axis=0).mean() == pytest.approx(1)


def test_the_picture_of_a_process_has_its_band_between_the_rows():
    source = Source(fixed("Matern32(1.5, 1)").posterior)
    (factor,) = source.observed
    found = regression(source, factor, predictors(source.model, factor)[0], 0.9)
    mean, cov, _ = kriged(lambda a, b: matern(a - b, 1.5, 1, 1.5), found.x)
    sd = np.sqrt(cov.diagonal())
    assert np.abs((found.series[0].centre - mean) / sd - [[-1.645], [0], [1.645]]).max() < 0.13


def test_scaled_bases_for_a_mean_and_its_noise_are_sampled_without_compiling():
    """The priors of the heights are so narrow that a model with them fixed serves as the reference."""
    table = curved(60)
    table |= {f"c{k}": np.cos(k * np.pi * table["x"] / 6) for k in range(1, 7)}
    model = """a ~ Normal(0, 2); u, v ~ Normal(0, 1)^6
    y ~ Normal(a + h * dot(u, c1..c6), exp(-0.5 + t * dot(v, c1..c6)))"""
    ours = priorly.fit(f"h ~ LogNormal(0, 0.01); t ~ LogNormal(-2, 0.01); {model}", table, method="hmc")
    theirs = priorly.fit(f"h = 1; t = exp(-2); {model}", table, method="importance")
    for name in "uv":
        assert (np.abs(ours[name].mean - theirs[name].mean) < 0.15 * theirs[name].sd).all()


def curved(size=150):
    rng = np.random.default_rng(2)
    x, z, g = rng.uniform(0, 6, size), rng.uniform(1, 20, size), np.arange(size) % 6
    eta = np.sin(1.5 * x) + np.log(z) / 2 + (g - 2.5) / 8
    return {"x": x, "z": z, "g": g, "y": eta + 0.3 * rng.standard_normal(size), "k": rng.poisson(np.exp(eta))}


def test_a_formula_fits_again_as_its_echo():
    fit = priorly.fit("y ~ s(log(x), k=7) + z", table := curved())
    again = priorly.fit(fit.to_dict()["model"], table)
    assert again.to_dict()["parameters"] == fit.to_dict()["parameters"]
    assert asked(fit, "s_slogx_1[1] + b_Intercept").mean == asked(again, "s_slogx_1[1] + b_Intercept").mean


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("f[x] ~ GP(0, Matern(1, 1)); y ~ Normal(f[x], 1)", "no covariance"),
        ("f[x] ~ GP(0, Matern32(1, 1) - Matern32(1, 2)); y ~ Normal(f[x], 1)", "no covariance"),
        ("f[x] ~ GP(0, Matern32(1, x)); y ~ Normal(f[x], 1)", "no column"),
        ("f[x] ~ GP(0, Matern32(1, -1)); y ~ Normal(f[x], 1)", "length of Matern32"),
        ("f[x] ~ GP(Matern32(1, 1)); y ~ Normal(f[x], 1)", "takes mean"),
        ("y ~ GP(0, Matern32(1, 1))", "stands alone"),
        ("f[x] ~ GP(0, SquaredExponential(1e5, 9)); y ~ Normal(f[x], 0.001)", "beyond the digits"),
        ("t = x > -1; f[t] ~ GP(0, Matern32(1, 1)); y ~ Normal(f[t], 1)", "one value"),
        ("y ~ s(x, k=40)", "Lower k"),
        ("y ~ s(x, k=2.5)", "whole number"),
        ("y ~ x + s(x)", "holds its line"),
        ("y ~ s(x, by=x)", "A smooth takes"),
        ("y ~ s(x):x", "can only be added"),
    ],
)
def test_mistakes_are_refused(model, message):
    with pytest.raises(priorly.PriorlyError, match=message):
        priorly.fit(model, TABLE)


def test_a_rough_process_of_many_inputs_is_refused():
    x = np.linspace(0, 100, 2_000)
    with pytest.raises(priorly.PriorlyError, match="too rough for a grid"):
        fixed("Matern32(1, 1)", {"x": x, "y": np.sin(x)})


@pytest.mark.parametrize(
    ("law", "name"), [("GP(0, Matern32(1, 1))", "Gaussian process|GP"), ("Spline(1)", "[Ss]pline")]
)
def test_what_needs_sums_or_another_language_is_refused_by_name(law, name, tmp_path):
    fit = priorly.fit(model := f"f[x] ~ {law}; y ~ Normal(f[x], 1)", TABLE)
    for attempt in [
        lambda: fit.save(tmp_path / "fit.json"),
        lambda: fit.update(TABLE),
        *[partial(priorly.export, model, TABLE, to=to) for to in ("stan", "jags") if "GP" in law],
        lambda: priorly.derive(model),
    ]:
        with pytest.raises(priorly.PriorlyError, match=name):
            attempt()
