"""Latent series, against dense Normal algebra and numerical integrals."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import priorly

WALK = "m[1901] ~ Normal(0, 5); m[year] ~ Normal(m[year - 1], 0.7); y ~ Normal(m[year], 1.2)"


def autoregression(size, coefficients, start_sd, step_sd):
    """The covariance of a series whose first values are independent."""
    loadings = np.zeros((size, size))
    for t in range(size):
        if t >= len(coefficients):
            loadings[t] = sum(own * loadings[t - k] for k, own in enumerate(coefficients, 1))
        loadings[t, t] = start_sd if t < len(coefficients) else step_sd
    return loadings @ loadings.T


def conditioned(covariance, seen, y, noise):
    """The means, the sds and the log evidence."""
    total = covariance[np.ix_(seen, seen)] + noise**2 * np.eye(len(seen))
    gain = np.linalg.solve(total, covariance[seen]).T
    sds = np.sqrt(np.diag(covariance - gain @ covariance[seen]).clip(0))
    return gain @ y, sds, stats.multivariate_normal(cov=total).logpdf(y)


def moments(fit, name):
    found = [own for label, own in fit.to_dict()["parameters"].items() if label.startswith(f"{name}[")]
    return np.array([own["mean"] for own in found]), np.array([own["sd"] for own in found])


def assert_agrees(fit, name, expected):
    means, sds, evidence = expected
    assert np.array(moments(fit, name)) == pytest.approx(np.array([means, sds]), abs=1e-8)
    assert fit.to_dict()["log_evidence"]["value"] == pytest.approx(evidence, abs=1e-7)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(4, 60), st.lists(st.sampled_from([-0.4, 0.3, 0.6]), min_size=1, max_size=3), st.integers(0, 99))
def test_shuffled_rows_with_gaps_and_repeats_give_the_dense_answer(size, coefficients, seed):
    rng = np.random.default_rng(seed)
    seen = rng.permutation([size - 1, *rng.integers(size, size=size)])
    y, order = rng.normal(size=len(seen)), len(coefficients)
    mean = " + ".join(f"{own} * m[year - {k}]" for k, own in enumerate(coefficients, 1))
    starts = ", ".join(f"m[{1901 + k}]" for k in range(order))
    model = f"{starts} ~ Normal(0, 5); m[year] ~ Normal({mean}, 0.7); y ~ Normal(m[year], 1.2)"
    fit = priorly.fit(model, {"year": 1901 + seen, "y": y})
    assert fit.method == "exact"
    assert_agrees(fit, "m", conditioned(autoregression(size, coefficients, 5, 0.7), seen, y, 1.2))


def test_an_unknown_step_sd_is_integrated_down_to_zero():
    y = np.random.default_rng(1).normal(size=30)
    model = "q ~ HalfNormal(1); m[1] ~ Normal(0, 5); m[row] ~ Normal(m[row - 1], q); y ~ Normal(m[row], 1)"

    def terms(q):
        means, _, evidence = conditioned(autoregression(30, [1], 5, q), np.arange(30), y, 1)
        return np.exp(evidence + 45) * stats.halfnorm.pdf(q) * np.array([1, q, means[-1]])

    total, q, last = integrate.quad_vec(terms, 0, 4, epsrel=1e-10)[0]
    fit = priorly.fit(model, {"y": y})
    assert [fit["q"].mean, fit["m[30]"].mean] == pytest.approx([q / total, last / total], abs=1e-7)
    assert fit.to_dict()["log_evidence"]["value"] == pytest.approx(np.log(total) - 45, abs=1e-6)


def test_a_trend_and_a_season_collapse_together():
    size, y = 40, np.random.default_rng(2).normal(size=40).cumsum()
    model = """
        level[1], slope[1], season[1], season[2], season[3] ~ Normal(0, 3)
        slope[row] ~ Normal(slope[row - 1], 0.1)
        guess[row] = level[row - 1] + slope[row - 1]
        level[row] ~ Normal(guess[row], 0.5)
        season[row] ~ Normal(-season[row - 1] - season[row - 2] - season[row - 3], 0.2)
        y ~ Normal(level[row] + season[row], 1)
    """
    summing = np.tri(size, k=-1)
    level = autoregression(size, [1], 3, 0.5) + summing @ autoregression(size, [1], 3, 0.1) @ summing.T
    season = autoregression(size, [-1, -1, -1], 3, 0.2)
    total = level + season + np.eye(size)
    fit, gain = priorly.fit(model, {"y": y}), np.linalg.solve(total, level).T
    evidence = stats.multivariate_normal(cov=total).logpdf(y)
    assert_agrees(fit, "level", (gain @ y, np.sqrt(np.diag(level - gain @ level)), evidence))
    labels = [label for label in fit.to_dict()["parameters"] if label.startswith("guess")]
    assert labels == [f"guess[{k}]" for k in range(2, size + 1)]


def test_two_series_may_look_back_at_each_other():
    size, y = 20, np.random.default_rng(3).normal(size=20)
    model = """
        a[1], b[1] ~ Normal(0, 1)
        a[row] ~ Normal(0.5 * a[row - 1] + 0.3 * b[row - 1], 1)
        b[row] ~ Normal(0.2 * a[row] - 0.4 * b[row - 1], 1)
        y ~ Normal(b[row], 0.5)
    """
    a, b = np.eye(2 * size).reshape(2, size, -1).copy()
    for t in range(1, size):
        a[t] += 0.5 * a[t - 1] + 0.3 * b[t - 1]
        b[t] += 0.2 * a[t] - 0.4 * b[t - 1]
    both = np.vstack([a, b])
    means, sds, evidence = conditioned(both @ both.T, size + np.arange(size), y, 0.5)
    assert_agrees(priorly.fit(model, {"y": y}), "a", (means[:size], sds[:size], evidence))


@pytest.mark.parametrize(("start", "start_sd"), [("~ Normal(0, 2)", 2), ("= 0", 0)])
def test_one_start_serves_every_series_of_a_panel(start, start_sd):
    rng = np.random.default_rng(4)
    seen = rng.permutation(np.delete(np.arange(36), [0, 7, 23]))
    y = rng.normal(size=len(seen))
    table = {"site": np.array(list("ABC"))[seen // 12], "year": 2001 + seen % 12, "y": y}
    model = f"m[site, 2001] {start}; m[site, year] ~ Normal(0.8 * m[site, year - 1], 0.5); y ~ Normal(m[site, year], 1)"
    covariance = np.kron(np.eye(3), autoregression(12, [0.8], start_sd, 0.5))
    assert_agrees(priorly.fit(model, table), "m", conditioned(covariance, seen, y, 1))


def test_a_flat_start_is_the_limit_of_a_wide_one_and_has_no_evidence():
    y = np.random.default_rng(5).normal(size=25)
    fit = priorly.fit("m[1] ~ Flat(); m[row] ~ Normal(m[row - 1], 1); y ~ Normal(m[row], 1)", {"y": y})
    means = conditioned(autoregression(25, [1], 1e4, 1), np.arange(25), y, 1)[0]
    assert moments(fit, "m")[0] == pytest.approx(means, abs=1e-5)
    assert fit.to_dict()["log_evidence"] is None


def test_the_prior_of_a_series_spreads_as_it_goes():
    fit = priorly.fit(WALK, {"year": [1901, 1930], "y": [1, 2]}, prior=True)
    assert fit["m[1930]"].sd == pytest.approx(np.sqrt(25 + 29 * 0.49))


def test_a_start_may_lie_before_the_table_and_use_its_first_value():
    fit = priorly.fit("m[0] ~ Normal(y[1], 1); m[row] ~ Normal(m[row - 1], 1); y ~ Normal(m[row], 1)", {"y": [4, 7]})
    means = conditioned(autoregression(3, [1], 1, 1), [1, 2], np.array([0, 3]), 1)[0]
    assert moments(fit, "m")[0] == pytest.approx(4 + means)


@pytest.mark.parametrize("law", ["Normal(0.7 * m[row - 1], q)", "StudentT(5, 0.7 * m[row - 1], q)"])
def test_counts_on_a_series_agree_with_a_filter_on_a_grid(law):
    counts, x, qs = np.random.default_rng(6).poisson(3, 24), np.linspace(-4, 4, 161), np.linspace(0.2, 1, 33)
    step = stats.t(5) if "Student" in law else stats.norm
    masses, lasts = [], []
    for q in qs:
        moves, forward = step.pdf((x[:, None] - 0.7 * x) / q) / q * 0.05, stats.norm.pdf(x) * 0.05
        for at, count in enumerate(counts):
            forward = (moves @ forward if at else forward) * stats.poisson.pmf(count, np.exp(x))
        masses.append(forward.sum() / 0.8)
        lasts.append(forward @ x / 0.8)
    total, q, last = integrate.simpson([masses, masses * qs, lasts], x=qs)
    model = f"q ~ Uniform(0.2, 1); m[1] ~ Normal(0, 1); m[row] ~ {law}; k ~ Poisson(exp(m[row]))"
    answer = priorly.fit(model, {"k": counts}).to_dict()
    assert answer["method"] == "hmc"
    for found, expected in ((answer["parameters"]["q"], q / total), (answer["parameters"]["m[24]"], last / total)):
        assert found["mean"] == pytest.approx(expected, abs=4.5 * found["error"])
    assert answer["log_evidence"]["value"] == pytest.approx(np.log(total), abs=4.5 * answer["log_evidence"]["error"])


def test_a_stationary_start_leaves_the_moments_settled():
    rng = np.random.default_rng(1)
    y = rng.normal(size=30).cumsum() + rng.normal(size=30)
    model = """
        q, s ~ HalfNormal(2); phi ~ Uniform(-1, 1)
        m[1] ~ Normal(0, q / sqrt(1 - phi^2)); m[row] ~ Normal(phi * m[row - 1], q); y ~ Normal(m[row], s)
    """
    nodes, weights = np.polynomial.legendre.leggauss(40)
    scales, lags = 2 * (nodes + 1), np.abs(np.subtract.outer(np.arange(30), np.arange(30)))
    priors, phis = weights * stats.halfnorm.pdf(scales, scale=2), np.sin(nodes * np.pi / 2)
    masses = []
    for phi in phis:
        spectrum, axes = np.linalg.eigh(phi**lags / (1 - phi**2))
        variances = scales[:, None, None] ** 2 * spectrum + scales[:, None] ** 2
        masses.append(priors @ np.exp(stats.norm.logpdf(y @ axes, 0, np.sqrt(variances)).sum(axis=2)) @ priors)
    masses = masses * weights * np.cos(nodes * np.pi / 2)
    found = priorly.fit(model, {"y": y}).to_dict()["parameters"]["phi"]
    assert found["mean"] == pytest.approx(masses @ phis / masses.sum(), abs=4.5 * found["error"] + 1e-4)


def test_a_fit_of_a_series_can_be_pickled():
    fit = priorly.fit(WALK, {"year": [1901, 1920, 1903], "y": [1, 2, 0]})
    assert pickle.loads(pickle.dumps(fit)).ask("E(m[1910] - m[1909])").value == fit.ask("E(m[1910] - m[1909])").value


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("m[year] ~ Normal(m[year - 1], 1)", r"as in m\[1901\] ~"),
        ("m[1901] ~ Normal(0, 1); m[year] ~ Normal(m[year - 2], 1)", r"as in m\[1902\] ~"),
        ("m[1901] ~ Normal(0, 1); m[year] ~ Normal(m[year + 1], 1)", "circular"),
        ("m[1901] ~ Normal(0, 1); m[year] ~ Normal(m[year - 1] + m[1904], 1)", "circular"),
        ("m[1901] ~ Normal(m[1903], 1); m[year] ~ Normal(m[year - 1], 1)", "circular"),
        ("m[1901] ~ Normal(0, 1); m[year] ~ Normal(m[year - 0.5], 1)", "whole number"),
        ("m[1901] ~ Normal(0, 1); m[year] ~ Normal(m[year - 1] + x, 1)", r"m\[1903\] needs x"),
        ("m[1901] ~ Poisson(1); m[year] ~ Normal(m[year - 1], 1)", "same kind of values"),
        ("m[1901] ~ Normal(0, 1); m[year] ~ Point(m[year - 1])", "cannot follow Point"),
        ("m[9999999] ~ Normal(0, 1); m[year] ~ Normal(m[year - 1], 1)", "The limit is 1,000,000"),
    ],
)
def test_a_series_that_has_no_meaning_is_refused(model, words):
    with pytest.raises(priorly.PriorlyError, match=words):
        priorly.fit(f"{model}; y ~ Normal(m[year], 1)", {"year": [1901, 1902, 1904], "y": [1, 2, 3], "x": [0, 1, 0]})


@pytest.mark.parametrize("model", [WALK, "b ~ Normal(0, 1); y ~ Normal(b * y[year - 1], 1)"])
def test_what_needs_only_sums_is_refused_by_name(model, tmp_path):
    fit = priorly.fit(model, table := {"year": [1901, 1902, 1903], "y": [1, 2, 0]})
    with pytest.raises(priorly.ModelError, match="cannot be saved or updated"):
        fit.save(tmp_path / "fit.json")
    with pytest.raises(priorly.ModelError, match="cannot be saved or updated"):
        fit.update(table)
    assert not list(tmp_path.glob("*.json"))


def test_a_series_is_explained_by_its_steps_and_is_neither_exported_nor_derived():
    table = {"year": [1901, 1902, 1903], "y": [1, 2, 0]}
    assert "p(m[year] | m[year - 1]) =" in priorly.fit(WALK, table).explain()
    for target in ("stan", "jags"):
        with pytest.raises(priorly.ModelError, match="a series, which cannot be exported"):
            priorly.export(WALK, table, to=target)
    with pytest.raises(priorly.ModelError, match="lags or series"):
        priorly.derive(WALK)
