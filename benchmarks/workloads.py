"""The models and made-up tables that the benchmark times."""

import numpy as np
from scipy.special import expit

_GROUPED = "mu ~ Normal(0, 5); tau ~ HalfNormal(2); a[g] ~ Normal(mu, tau); b ~ Normal(0, 5)^3"


def durations():
    waits = np.random.default_rng(0).standard_exponential(50)
    return "rate ~ Gamma(2, 60); y ~ Exponential(rate)", {"y": 6638 * waits / waits.sum()}


def schools():
    """Rubin's (1981) eight schools."""
    effects, errors = [28.0, 8, -3, 7, -1, 1, 18, 12], [15.0, 10, 16, 11, 9, 11, 10, 18]
    model = "mu ~ Normal(0, 5); tau ~ HalfCauchy(5); theta[row] ~ Normal(mu, tau); y ~ Normal(theta[row], s)"
    return model, {"y": np.array(effects), "s": np.array(errors)}


def _trials(groups):
    rng = np.random.default_rng(0)
    trials = rng.integers(20, 500, groups, endpoint=True)
    return {"n": trials, "y": rng.binomial(trials, rng.beta(12.5, 37.5, groups))}


def separate_rates(groups=100_000):
    return "theta[row] ~ Beta(1, 1); y ~ Binomial(n, theta[row])", _trials(groups)


def rates(groups=1_000):
    priors = "m ~ Beta(1, 1); k ~ LogNormal(3, 2); theta[row] ~ Beta(m * k, (1 - m) * k)"
    return f"{priors}; y ~ Binomial(n, theta[row])", _trials(groups)


def _numbered(matrix):
    return {f"x{k + 1}": matrix[:, k].copy() for k in range(matrix.shape[1])}


def _grouped(rows, groups):
    rng = np.random.default_rng(0)
    table = {"g": rng.integers(groups, size=rows)} | _numbered(rng.standard_normal((rows, 3)))
    slopes = 0.5 * table["x1"] - table["x2"] + 0.25 * table["x3"]
    return table, rng.normal(1, 0.7, groups)[table["g"]] + slopes, rng


def mixed(rows=5_000, groups=100):
    table, predictor, rng = _grouped(rows, groups)
    table["y"] = rng.normal(predictor)
    return f"{_GROUPED}; sigma ~ HalfNormal(2); y ~ Normal(a[g] + dot(b, x1..x3), sigma)", table


def logistic(rows=5_000, predictors=20):
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((rows, predictors))
    table = _numbered(matrix) | {"y": rng.binomial(1, expit(matrix @ rng.normal(0, 0.5, predictors)))}
    return f"b ~ Normal(0, 2.5)^{predictors}; y ~ Bernoulli(logistic(dot(b, x1..x{predictors})))", table


def mixed_logistic(rows=5_000, groups=100):
    table, predictor, rng = _grouped(rows, groups)
    table["y"] = rng.binomial(1, expit(predictor))
    return f"{_GROUPED}; y ~ Bernoulli(logistic(a[g] + dot(b, x1..x3)))", table


def crossed(rows=1_000_000, first=50_000, second=1_000):
    rng = np.random.default_rng(0)
    table = {"i": rng.integers(first, size=rows), "j": rng.integers(second, size=rows), "x": rng.standard_normal(rows)}
    effects = rng.normal(0, 0.7, first)[table["i"]] + rng.normal(0, 0.4, second)[table["j"]]
    table["y"] = rng.normal(1 + 0.5 * table["x"] + effects)
    priors = "a, b ~ Normal(0, 5); s, t, sigma ~ HalfNormal(2); u[i] ~ Normal(0, s); v[j] ~ Normal(0, t)"
    return f"{priors}; y ~ Normal(a + b * x + u[i] + v[j], sigma)", table


def regression(rows=1_000_000, predictors=20):
    rng = np.random.default_rng(4)
    table = {f"x{k + 1}": rng.standard_normal(rows) for k in range(predictors)}
    table["y"] = rng.normal(3 + sum(column / (k + 1) for k, column in enumerate(table.values())))
    priors = f"a ~ Flat(); b ~ Flat()^{predictors}; sigma ~ LogFlat()"
    return f"{priors}; y ~ Normal(a + dot(b, x1..x{predictors}), sigma)", table


def level(steps):
    rng = np.random.default_rng(2)
    return {"y": 1000 + rng.normal(0, 40, steps).cumsum() + rng.normal(0, 120, steps)}
