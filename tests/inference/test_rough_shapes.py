"""Densities whose shape misleads a grid or a search, against sums and draws that know nothing of either."""

import numpy as np
import pytest
from scipy import stats

import priorly
from priorly.binding.binder import bind
from priorly.inference.parts import collapse
from priorly.inference.structure import is_log_concave
from priorly.study import Study
from priorly.tables.reading import Reading


@pytest.mark.parametrize(("sd", "y"), [(2, 0.3), (1.3, -0.4), (3.1, 1.7)])
def test_jumps_that_algebra_cannot_list_count_in_the_error(sd, y):
    fit = priorly.fit(f"t ~ Normal(0, {sd}); y ~ Normal(t - 2 * floor(t), 1); y = {y}")
    nodes, weights = np.polynomial.legendre.leggauss(20)
    t = np.arange(-40, 40)[:, None] + (nodes + 1) / 2
    masses = weights * stats.norm.pdf(t, 0, sd) * stats.norm.pdf(y, t - 2 * np.floor(t))
    assert abs(fit["t"].mean - (masses * t).sum() / masses.sum()) < fit["t"].error < 1e-3


def weighted_mean(values, logs):
    """From draws of the prior, with its standard error."""
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    mean = weights @ values
    return mean, np.linalg.norm(weights * (values - mean))


def test_a_short_latent_series_is_not_searched_for_a_mode_that_it_lacks():
    y, rng = [2, 1, 3, 2, 2, 1], np.random.default_rng(0)
    fit = priorly.fit(
        f"q ~ HalfNormal(0.15); m[1] ~ Normal(0, 1); m[row] ~ Normal(m[row - 1], q); y ~ Poisson(exp(m[row])); y = {y}"
    )
    q = np.abs(rng.normal(0, 0.15, 100_000))
    m = np.cumsum(rng.normal(size=(len(q), 6)) * np.where(np.arange(6), q[:, None], 1), axis=1)
    mean, error = weighted_mean(q, stats.poisson.logpmf(y, np.exp(m)).sum(axis=1))
    assert fit.method == "hmc"
    assert abs(fit["q"].mean - mean) < 4 * np.hypot(error, fit["q"].error)


def test_effects_that_multiply_each_other_need_no_compiling():
    table, rng = (
        {"g": [0, 0, 1, 1, 2, 2], "x": [1, 4] * 3, "y": [1.1, 2.4, 0.6, 1.2, 1.9, 2.2]},
        np.random.default_rng(0),
    )
    model = """
        s, t ~ HalfNormal(0.5); a[g] ~ Normal(2.5, s); b[g] ~ Normal(0, t)
        y ~ Normal(a[g] * x / (x + exp(b[g])), 0.5)
    """
    fit = priorly.fit(model, table, method="hmc")
    s, t = np.abs(rng.normal(0, 0.5, (2, 200_000, 1)))
    a, b = (rng.normal(centre, sd, (len(s), 3)).repeat(2, axis=1) for centre, sd in ((2.5, s), (0, t)))
    logs = stats.norm.logpdf(table["y"], a * table["x"] / (table["x"] + np.exp(b)), 0.5).sum(axis=1)
    for name, values in {"s": s[:, 0], "t": t[:, 0], "a[1]": a[:, 2], "b[1]": b[:, 2]}.items():
        mean, error = weighted_mean(values, logs)
        assert abs(fit[name].mean - mean) < 4 * np.hypot(error, fit[name].error)


@pytest.mark.parametrize(("predictor", "concave"), [("b * x", True), ("sin(3 * b) * x", False)])
def test_ordered_categories_are_log_concave_in_a_linear_predictor(predictor, concave):
    text = f"b, c ~ Normal(0, 9); d ~ HalfNormal(9); y ~ OrderedProbit({predictor}, [c, c + d])"
    (study,) = Study.several([text], {"x": [-1, 0.3, 2, 1], "y": [1, 2, 3, 2]}, Reading())
    (own,) = collapse(bind(study.script, study.data)[0]).parts
    ends = np.random.default_rng(1).uniform([-2, -2, 0], 2, (2, 300, 3))
    points = ({name: at[:, [k]] for k, name in enumerate("bcd")} for at in [*ends, ends.mean(axis=0)])
    first, last, middle = map(own.log_density, points)
    assert is_log_concave(own) == concave == bool((middle >= (first + last) / 2 - 1e-9).all())


def test_an_overflow_in_an_exact_step_makes_no_spike():
    """Where exp(2 b x) nears the largest double, the integral over a was noise of either sign."""
    rng = np.random.default_rng(0)
    x, y = np.linspace(-2.4, 1.9, 40), 100 * rng.weibull(2, 40)
    model = "a ~ Weibull(2, 0.007); b ~ Normal(0, 0.5); y ~ Weibull(2, 1 / (a * exp(b * x)))"
    (study,) = Study.several([model], {"x": x, "y": y}, Reading())
    (own,) = collapse(bind(study.script, study.data)[0]).parts
    assert own.log_density({"b": np.linspace(100, 400, 30_000)[:, None]}).max() < -10_000


def test_states_in_order_may_have_two_modes():
    """Either state may hold all the rows, which is no exchange of labels."""
    model = """
        p, q ~ Beta(4, 1.5); m ~ Ordered(Normal(0, 3)^2); y ~ Normal(m[z[row]], 1)
        z[1] ~ Categorical([0.5, 0.5]); z[row] ~ Categorical(where(z[row - 1] == 1, [p, 1 - p], [1 - q, q]))
    """
    y = [3.4, 3.8, 3.9, 3.9, 3.5, 3.0, 2.9, 3.2, 3.3, 2.7, 4.3, 2.0, 2.8, 4.6, 2.0, 3.8, 3.0, 2.6, 3.9, 3.6]
    fit, rng = priorly.fit(model, {"y": y}), np.random.default_rng(0)
    stays, m = rng.beta(4, 1.5, (2, 200_000)), np.sort(rng.normal(0, 3, (2, 200_000)), axis=0)
    forward = np.exp(-((y[0] - m) ** 2) / 2)
    for own in y[1:]:
        forward = (forward * stays + (forward * (1 - stays))[::-1]) * np.exp(-((own - m) ** 2) / 2)
    for name, values in zip(("m[1]", "m[2]"), m, strict=True):
        mean, error = weighted_mean(values, np.log(forward.sum(axis=0) + 1e-300))
        assert abs(fit[name].mean - mean) < 4 * np.hypot(error, fit[name].error)


@pytest.mark.parametrize("steps", [3, 25])
def test_a_series_that_is_not_linear_in_its_past(steps):
    """Against a filter on a fine grid."""
    y, x = np.random.default_rng(0).normal(0.5, 1, steps), np.linspace(-12, 12, 801)
    model = "m[1] ~ Normal(0, 2); m[t] ~ Normal(tanh(m[t - 1]), 0.7); y ~ Normal(m[t], 1)"
    fit = priorly.fit(model, {"t": np.arange(1, steps + 1), "y": y})
    moves, masses = stats.norm.pdf(x, np.tanh(x)[:, None], 0.7) * 0.03, stats.norm.pdf(x, 0, 2) * 0.03
    for at, own in enumerate(y):
        masses = (masses @ moves if at else masses) * stats.norm.pdf(own, x)
    last, evidence, errors = fit[f"m[{steps}]"], fit.log_evidence, 1 if fit.method == "quadrature" else 4
    assert abs(last.mean - masses @ x / masses.sum()) < errors * last.error
    assert abs(evidence.value - np.log(masses.sum())) < errors * evidence.error


@pytest.mark.parametrize(
    ("model", "cause"),
    [("y ~ t + offset(t * 1e300)", "larger unit"), ("f[t] ~ GP(1e30, Matern32(2, 3)); y ~ Normal(f[t], 1)", "digits")],
)
def test_numbers_that_doubles_cannot_follow_are_refused(model, cause):
    with pytest.raises(priorly.PriorlyError, match=cause):
        priorly.fit(model, {"t": [1, 2, 3, 4], "y": [1, 2, 1, 0.5]})
