"""Narrow modes, many modes, and tails that only seem heavy, against dense grids and closed forms."""

import math

import numpy as np
import pytest
from scipy import integrate, special, stats

import priorly
from priorly.inference import modes
from priorly.inference.log_density import LogDensity
from priorly.inference.tempering import temper


def moments(x, logs):
    weights = special.softmax(logs)
    return (mean := weights @ x), math.sqrt(weights @ (x - mean) ** 2)


@pytest.mark.parametrize("place", [17.3, 88.1])
def test_a_narrow_line_beside_a_broad_hump(place):
    x, rng = np.linspace(0, 100, 201), np.random.default_rng(1)
    y = np.exp(-(((x - 45) / 12) ** 2) / 2) + 12 * np.exp(-(((x - place) / 0.4) ** 2) / 2) + rng.normal(size=201)
    model = "c ~ Uniform(0, 100); h ~ Normal(0, 10); w ~ LogNormal(1, 1); y ~ Normal(h * exp(-((x - c) / w)^2 / 2), 1)"
    c, log_w = np.meshgrid(place + np.linspace(-0.6, 0.6, 121), np.linspace(-3.5, 0.5, 161))
    shape = np.exp(-(((x - c.reshape(-1, 1)) / np.exp(log_w.reshape(-1, 1))) ** 2) / 2)
    precision = np.square(shape).sum(axis=1) + 0.01
    logs = (shape @ y) ** 2 / precision / 2 - np.log(precision) / 2 - (log_w.ravel() - 1) ** 2 / 2
    found = priorly.fit(model, {"x": x, "y": y})["c"]
    assert (found.mean, found.sd) == pytest.approx(moments(c.ravel(), logs), abs=1e-5)


def test_narrow_modes_on_the_flank_of_a_wide_one():
    y = np.array([7.02, 7.0, -31, 44])
    fit = priorly.fit(f"m ~ Normal(0, 50); y ~ 0.5 * Normal(3 * m + 1, 0.02) + 0.5 * Normal(0, 40); y = {y.tolist()}")
    m = np.arange(-400, 400, 0.002)
    rows = np.logaddexp(stats.norm.logpdf(y[:, None], 3 * m + 1, 0.02), stats.norm.logpdf(y[:, None], 0, 40))
    logs = (rows - math.log(2)).sum(axis=0) + stats.norm.logpdf(m, 0, 50)
    assert (fit["m"].mean, fit["m"].sd) == pytest.approx(moments(m, logs), abs=1e-5)
    assert fit.log_evidence.value == pytest.approx(special.logsumexp(logs) + math.log(0.002), abs=1e-6)


def squares(count):
    each = (f"t{k} ~ Normal(0.5, 2); y{k} ~ Normal(t{k}^2, s); y{k} = 4" for k in range(count))
    return "; ".join(["s ~ LogNormal(-2.3, 0.2)", *each])


def test_every_combination_of_signs_counts_or_the_model_is_refused():
    fit = priorly.fit(squares(5))
    assert "32 modes" in fit.summary()
    chance = fit.ask("P(t4 > 0)")
    assert chance.value == pytest.approx(special.expit(0.5), abs=4 * chance.error + 1e-3)
    with pytest.raises(priorly.MethodError, match="over 200 separate modes"):
        priorly.fit(squares(9))


def test_tempering_gives_the_evidence():
    fit = priorly.fit("m ~ Normal(0, 10); s ~ HalfNormal(3); y ~ Cauchy(m, s); y = [1, 2.5, 4, 3, -9]")
    density = LogDensity(fit.posterior.parts[0].collapsed)
    assert temper(density, np.zeros(2))[0] == pytest.approx(fit.log_evidence.value, abs=0.4)


def test_mass_that_the_modes_lack_is_refused(monkeypatch):
    """Newton's method is kept to its first start, so that only tempering sees the mode at -2000."""

    def wide(x):
        return np.logaddexp(-(x**2) / 2, 12 - (x + 2000) ** 2 / 2)

    monkeypatch.setattr(modes, "scattered", lambda density, *_: density.guesses)
    monkeypatch.setattr(modes, "_with_more", lambda _, known, __: known)
    monkeypatch.setattr(modes, "temper", lambda density, _: temper(density, np.array([-1000.0])))
    with pytest.raises(priorly.MethodError, match="tempering gives"):
        priorly.fit_density(wide, 0.0)


@pytest.mark.parametrize("prior", ["StudentT(3, 0, 2.5)", "Cauchy(0, 1)", "Flat()"])
@pytest.mark.parametrize("seed", range(6))
def test_a_poisson_trend_has_all_its_moments(prior, seed):
    table = {"year": np.arange(2000, 2025), "k": np.random.default_rng(seed).poisson(50, 25)}
    slope = priorly.fit(f"a, b ~ {prior}; k ~ Poisson(exp(a + b * center(year)))", table)["b"]
    assert slope.sd == pytest.approx((table["k"].sum() * table["year"].var()) ** -0.5, rel=0.01)


@pytest.mark.parametrize("observed", ["Poisson(exp(eta))", "Binomial(60, logistic(eta))", "NB(9, mean=exp(eta))"])
def test_centring_the_years_changes_nothing(observed):
    year = np.arange(1990, 2025)
    table = {"year": year, "k": np.random.default_rng(0).poisson(np.exp(3 - 0.003 * (year - 2007) ** 2))}
    raw, centred = (
        priorly.fit(f"a, b, c ~ Flat(); eta = a + b * {x} + c * {x}^2; k ~ {observed}", table)["c"]
        for x in ("year", "(year - 2007)")
    )
    assert (raw.mean, raw.sd) == pytest.approx((centred.mean, centred.sd), abs=1e-5 * centred.sd)


def test_a_slab_that_is_switched_off_keeps_no_moment_away():
    found = priorly.fit("e ~ 0.7 * Point(0) + 0.3 * Cauchy(0, 2); y ~ Normal(e, 1); y = 3")["e"]
    slab = [
        integrate.quad(lambda e, k=k: e**k * stats.cauchy.pdf(e, 0, 2) * stats.norm.pdf(3, e), -9, 15)[0]
        for k in range(3)
    ]
    mean, square = 0.3 * np.array(slab[1:]) / (0.3 * slab[0] + 0.7 * stats.norm.pdf(3))
    assert (found.mean, found.sd) == pytest.approx((mean, math.sqrt(square - mean**2)), abs=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        "m ~ Normal(0, 10); s ~ HalfNormal(2); n ~ Gamma(2, 0.1); y ~ StudentT(n, m, s)",
        "a, b ~ Normal(0, 5); s, t ~ HalfNormal(3); w ~ Beta(2, 2); y ~ w * Normal(a, s) + (1 - w) * Normal(b, t)",
    ],
)
def test_a_scale_that_collapses_on_ties_is_named(model):
    with pytest.raises(priorly.ImproperError, match="goes to 0, since 15 values of y are tied"):
        priorly.fit(model, {"y": [1] * 15 + np.linspace(-4.05, 6, 15).tolist()})


def test_a_spike_with_no_weight_gets_a_note():
    y = np.round(stats.norm.ppf(np.arange(0.5, 80) / 80) * 8)
    fit = priorly.fit("m ~ Normal(0, 10); s ~ HalfNormal(20); n ~ Gamma(2, 0.1); y ~ StudentT(n, m, s)", {"y": y})
    assert fit["m"].mean == pytest.approx(0, abs=1e-5)
    assert "endless spike" in fit.summary()


def test_a_density_that_overflows_far_out_is_not_improper():
    def explosive(x, y):
        return -(x**2 + y**2) / 2 if abs(x) < 30 else math.inf if x > 0 else math.nan

    assert priorly.fit_density(explosive, {"x": 0, "y": 0})["x"].sd == pytest.approx(1, abs=1e-5)


def test_a_negative_binomial_may_come_as_near_to_a_poisson_as_it_likes():
    """With v below 1e-8, r / (r + m) rounds to 1, while the counts are Poisson to eight digits."""
    y = np.random.default_rng(0).poisson(3e7, 12)
    found = priorly.fit("m ~ LogFlat(); v ~ HalfNormal(1e-9); y ~ NegativeBinomial(1 / v^2, mean=m)", {"y": y})["m"]
    assert (found.mean, found.sd) == pytest.approx((y.mean(), math.sqrt(y.sum()) / 12), abs=0.02)


def test_a_far_ridge_is_walked_among_many_unknowns():
    """As the rate goes to 1, `top` and `gap` run off together, as far as their priors let them. Under the Normal
    that the StudentT nearly is, they collapse, and one integral gives the sd that this ridge makes."""
    age = np.array([1, 1.5, 2.5, 4, 5, 7, 8, 9, 10, 12, 13, 15, 17, 22, 29, 31])
    length = (2.65 - 0.97 * 0.87**age + np.random.default_rng(1).normal(0, 0.1, 16)).round(2)
    curve = "top, gap ~ Normal(0, 1000); rate ~ Uniform(0.5, 1); L ~ StudentT(1e5, top - gap * rate^age, 0.1)"
    curve += f"; age = {age.tolist()}; L = {length.tolist()}"
    rng = np.random.default_rng(0)
    table = {f"x{k}": rng.normal(size=200) for k in range(1, 61)} | {"k": rng.poisson(3, 200)}
    many = priorly.fit(f"{curve}; b ~ Normal(0, 0.1)^60; k ~ Poisson(3 * exp(dot(b, x1..x60) + 1e-9 * rate))", table)
    alone, top = priorly.fit(curve.replace("StudentT(1e5, ", "Normal("))["top"], many["top"]
    assert alone.sd > 3 * (alone.quantile(0.84) - alone.median)
    assert math.isnan(top.sd) or abs(top.sd - alone.sd) < 4 * top.error


@pytest.mark.parametrize("slope", ["LogNormal(0, 1)", "Normal(0, 5)"])
def test_a_line_through_every_point_is_refused_though_its_spike_is_level(slope):
    """With one row more than coefficients, the mass in each unit of log s is the same all the way down."""
    model = f"y ~ Normal(a + b * x, s); a ~ Normal(178, 20); b ~ {slope}; s ~ Exponential(1); x = [1, -3, 4]"
    with pytest.raises(priorly.ImproperError, match="s goes to 0"):
        priorly.fit(f"{model}; y = [151, 139, 160]")
    assert priorly.fit(f"{model}; y = [151, 139, 161]")["s"].median > 0.1


@pytest.mark.parametrize("method", ["importance", "hmc"])
@pytest.mark.parametrize(("prior", "has_mean"), [("HalfNormal(1)", False), ("Gamma(6, 6)", True)])
def test_a_sampled_scale_that_may_vanish_leaves_its_precision_no_mean(prior, has_mean, method):
    """The likelihood stays positive as s goes to 0, so the prior decides whether the integral of 1 / s^2 converges."""
    data = {"y": [1, 0, 1, 1, 0, 0, 1, 1, 1, 0] * 4, "g": np.arange(40) % 8}
    model = f"a ~ Normal(0, 2); s ~ {prior}; u[g] ~ Normal(0, s); y ~ Bernoulli(logistic(a + u[g])); tau = 1 / s^2"
    fit = priorly.fit(model, data, method=method)
    assert (fit["tau"].mean < np.inf) == has_mean
    assert np.isfinite(fit.ask("SD(log(s))").value)
