"""Recursions, sin, cos and cumsum, against plain loops and sums over grids."""

import pickle
import re

import numpy as np
import pytest
from scipy import stats

import priorly
from priorly.algebra.expression import Symbol, call
from priorly.algebra.ranges import range_of
from priorly.model import recursion
from priorly.model.recursion import Past, Recursion, Rule

RNG = np.random.default_rng(4)
X, Y = RNG.normal(size=40), 0.4 * np.cumsum(RNG.normal(size=40)) + RNG.normal(size=40)
TABLE = {"x": X, "y": Y}
PRIOR = "a ~ Uniform(0, 1); "
SMOOTHING = PRIOR + "l[1] = 0; l[row] = a * y[row - 1] + (1 - a) * l[row - 1]; y ~ Normal(l[row], 1)"
NODES, WEIGHTS = np.polynomial.legendre.leggauss(200)
A = (NODES + 1) / 2


def looped(first, step, count=40):
    """By step and node."""
    values = [np.broadcast_to(own, A.shape) for own in first]
    for at in range(len(first), count):
        values.append(step(at, values))
    return np.array(values)


def weights(log_likelihoods):
    own = WEIGHTS * np.exp(log_likelihoods.sum(axis=0))
    return own / own.sum()


def smoothed(count=40):
    return looped([0.0], lambda t, past: A * Y[t - 1] + (1 - A) * past[-1], count)


@pytest.mark.parametrize(
    ("statements", "first", "step"),
    [
        ("m[1] = a; m[row] = a * (y[row - 1] - m[row - 1])", [A], lambda t, m: A * (Y[t - 1] - m[-1])),
        ("m[1] = 1; m[2] = m[1] + a; m[row] = x - a * m[row - 2]", [1, 1 + A], lambda t, m: X[t] - A * m[-2]),
        ("m[1] = 0; m[row] = sin(a * m[row - 1]) + x", [0], lambda t, m: np.sin(A * m[-1]) + X[t]),
        ("m[1] = 0; e[row] = y - m[row]; m[row] = a * e[row - 1]", [0], lambda t, m: A * (Y[t - 1] - m[-1])),
        ("z[1] = 0; z[row] = z[row - 1] / 2 + x; m[row] = a * z[row]", [0], lambda t, m: m[-1] / 2 + A * X[t]),
        (
            "z[1] = 0; z[row] = z[row - 1] + a; m[1] = 0; m[row] = cos(z[row]) + m[row - 1] / 2",
            [0],
            lambda t, m: np.cos(A * t) + m[-1] / 2,
        ),
        ("m[row] = cumsum(a * x + 0.1)", [A * X[0] + 0.1], lambda t, m: m[-1] + A * X[t] + 0.1),
    ],
)
def test_a_recursion_is_its_loop(statements, first, step):
    fit, means = priorly.fit(f"{PRIOR}{statements}; y ~ Normal(m[row], 3)", TABLE), looped(first, step)
    own = weights(stats.norm.logpdf(Y[:, None], means, 3))
    assert fit["a"].mean == pytest.approx(own @ A, abs=1e-6)
    assert fit.ask("E(m[17])").value == pytest.approx(own @ means[16], abs=1e-5)


def test_a_variance_is_proved_positive_or_restricted():
    model = PRIOR + "v[1] = 1; v[row] = 1 + a * {} + v[row - 1] / 4; y ~ Normal(0, var=v[row])"
    assert not priorly.fit(model.format("y[row - 1]^2"), TABLE).to_dict()["notes"]
    fit = priorly.fit(model.format("x"), TABLE)
    assert "unless the var of Normal is positive" in fit.to_dict()["notes"][0]
    v = looped([1], lambda t, past: 1 + A * X[t] + past[-1] / 4)
    own = weights(np.where(v > 0, stats.norm.logpdf(Y[:, None], 0, np.sqrt(np.abs(v))), -np.inf))
    assert fit["a"].mean == pytest.approx(own @ A, abs=1e-4)


def test_a_forecast_draws_the_observations_between():
    fit, levels = priorly.fit(SMOOTHING, TABLE), smoothed(41)
    own, new = weights(stats.norm.logpdf(Y[:, None], levels[:40])), fit.ask("next(y, row=45)").marginal
    assert new.mean == pytest.approx(mean := own @ levels[40], abs=1e-5)
    assert new.sd**2 == pytest.approx(own @ (1 + 4 * A**2 + (levels[40] - mean) ** 2), rel=1e-5)


def test_a_forecast_of_a_variance():
    model = PRIOR + "v[1] = 1; v[row] = 1 + a / 4 * y[row - 1]^2 + v[row - 1] / 2; y ~ Normal(0, var=v[row])"
    v = looped([1], lambda t, past: 1 + A / 4 * Y[t - 1] ** 2 + past[-1] / 2, 41)
    own, later = weights(stats.norm.logpdf(Y[:, None], 0, np.sqrt(v[:40]))), v[40]
    for _ in range(4):
        later = 1 + (A / 4 + 1 / 2) * later
    answer = priorly.fit(model, TABLE).ask("E(next(y, row=45)^2)")
    assert answer.value == pytest.approx(own @ later, abs=4 * answer.error + 1e-6)
    assert answer.error < 0.02 * answer.value


def test_a_panel_in_any_order_and_of_unequal_lengths():
    site, year = np.repeat(["A", "B"], [25, 15]), np.concatenate([np.arange(25), np.arange(15)]) + 2001
    order = np.random.default_rng(0).permutation(40)
    table = {name: own[order] for name, own in {**TABLE, "site": site, "year": year}.items()}
    model = "m[site, 2001] = x; m[site, year] = x + a * m[site, year - 1]; y ~ Normal(m[site, year], 3)"
    fit, means = priorly.fit(PRIOR + model, table), looped([X[0]], lambda t, m: X[t] + A * m[-1] * (t != 25))
    own = weights(stats.norm.logpdf(Y[:, None], means, 3))
    assert len(fit["m"]) == 40
    assert fit["m"]["B,2004"].mean == pytest.approx(own @ means[28], abs=1e-6)
    assert fit.ask("expected(y, site='B', year=2016, x=1)").value == pytest.approx(own @ (1 + A * means[39]), abs=1e-6)


@pytest.mark.parametrize("groups", [np.repeat([1, 2], 20), np.tile([1, 2], 20)])
def test_unknowns_by_series_and_by_season(groups):
    is_panel = bool(groups[1] == 1)
    index = "g, " * is_panel
    model = (
        f"b[g] ~ Normal(0, 1); m[{index}1] = 0; m[{index}t] = b[g] + m[{index}t - 1] / 2; y ~ Normal(m[{index}t], 1)"
    )
    times, design = np.arange(40) % (20 if is_panel else 40) + 1, np.zeros((40, 2))
    for at in np.flatnonzero(times > 1):
        design[at] = design[at - 1] / 2 + np.eye(2)[groups[at] - 1]
    found = priorly.fit(model, {"y": Y, "g": groups, "t": times})["b"]
    expected = np.linalg.solve(design.T @ design + np.eye(2), design.T @ Y)
    assert (np.abs(found.mean - expected) < 4 * found.error + 1e-9).all()


@pytest.mark.parametrize("seed", range(6))
def test_chunks_lanes_and_jax_give_what_one_loop_does(seed, monkeypatch):
    import jax

    rng, b, x = np.random.default_rng(seed), Symbol("b"), Symbol("x")
    steps, lag, points = int(rng.integers(60, 300)), int(rng.integers(1, 4)), [1, 7, 300][seed % 3]
    column, slopes = rng.normal(size=(steps, 2)), rng.uniform(-0.6, 0.6, (points, 2))
    starts = [(np.arange(steps)[:, None] < [lag, lag], b + x)]
    rules = [Rule("u", x + b * Past(1, lag), starts), Rule("v", Past(0, 0) - b * x / 4 * Past(1, 1), starts)]
    u, v = np.zeros((2, steps, points, 2))
    for t, own in enumerate(column):
        u[t] = slopes + own if t < lag else own + slopes * v[t - lag]
        v[t] = slopes + own if t < lag else u[t] - slopes * own / 4 * v[t - 1]
    cells = rng.integers(2 * steps, size=50)
    series, moment = np.divmod(cells, steps)
    operation, expected = Recursion(rules, [b], {x: column}, (steps, 2)).operations[1], v[moment, :, series].T
    assert operation.compute(cells, slopes[:, series]) == pytest.approx(expected, abs=1e-12)
    monkeypatch.setattr(recursion, "_AT_ONCE", 50 * steps)
    assert operation.compute(cells, slopes[:, series]) == pytest.approx(expected, abs=1e-12)
    if seed == 1:
        with jax.enable_x64():
            assert np.asarray(operation.under_jax()(cells, slopes[:, series])) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_the_range_of_a_wave(name):
    for ends in np.sort(np.random.default_rng(0).normal(0, 3, (200, 2))):
        values = getattr(np, name)(np.linspace(*ends, 5000))
        found = range_of(call(name, x := Symbol("x")), {x: tuple(ends)}.get)
        assert found == pytest.approx((values.min(), values.max()), abs=1e-4)


def test_the_mean_of_a_cosine_and_the_sums_along_a_vector():
    fit = priorly.fit("m ~ Normal(1, 0.5); w = cumsum([m, 2, m])")
    assert fit.ask("E(cos(m))").value == pytest.approx(np.cos(1) * np.exp(-0.125))
    assert fit["w"].mean == pytest.approx([1, 3, 4])


def test_a_fit_is_pickled():
    fit = priorly.fit(SMOOTHING, TABLE)
    assert pickle.loads(pickle.dumps(fit)).ask("E(l[9])").value == fit.ask("E(l[9])").value


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("m[row] = a * m[row - 1]", "as in m[1] = 0"),
        ("m[1] = 0; m[row] = a * m[row - 2]", "as in m[2] = 0"),
        ("m[1] = 0; m[row] = a * m[row - 1] + gap", "m[21] needs gap"),
        ("m[1] = 0; m[row] = a * m[row - 99]", "further back"),
        ("m[1] = 0; e[row] ~ Normal(0, 1); m[row] = a * m[row - 1] + e[row]", "an unknown for each step"),
        ("m[1] = 0; e = y - m[row]; m[row] = a * e[row - 1]", "define it as e[row]"),
        ("m[row] = a * cumsum(gap)", "lacks a value in row 21"),
        ("m[row] = cumsum(exp(a * x))", "write a recursion"),
    ],
)
def test_a_refusal_names_its_cause(model, words):
    table = {**TABLE, "gap": np.where(np.arange(40) == 20, np.nan, X)}
    with pytest.raises(priorly.PriorlyError, match=re.escape(words)):
        priorly.fit(f"{PRIOR}{model}; y ~ Normal(m[row], 1)", table)


@pytest.mark.parametrize("language", ["stan", "jags"])
def test_an_export_is_refused(language):
    with pytest.raises(priorly.PriorlyError, match="recursion"):
        priorly.export(SMOOTHING, TABLE, to=language)
