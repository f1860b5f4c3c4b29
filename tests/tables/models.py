"""Models of every kind that has sufficient statistics, and a table for them all."""

from functools import cache

import numpy as np
import pytest

import priorly

HIERARCHY = "mu ~ Normal(1e8, 50); tau ~ HalfNormal(2); a[g] ~ Normal(mu, tau); "
MERGEABLE = {
    "exponential": "r ~ Gamma(2, 1); t ~ Exponential(r)",
    "exposures": "r[g] ~ Gamma(2, 1); k ~ Poisson(r[g] * t)",
    "gamma-poisson": "a, b ~ Exponential(0.3); r[g] ~ Gamma(a, b); k ~ Poisson(r[g] * t)",
    "beta-binomial": "m ~ Beta(1, 1); c ~ LogNormal(2, 1); p[g] ~ Beta(m * c, (1 - m) * c); s ~ Binomial(n, p[g])",
    "empirical bayes": "a, b ~ Estimated(); p[g] ~ Beta(a, b); s ~ Binomial(n, p[g])",
    "normal": "m ~ Flat(); v ~ LogFlat(); y ~ Normal(m, var=v)",
    "a scale for each group": "m[g] ~ Flat(); w[g] ~ LogFlat(); y ~ Normal(m[g], w[g])",
    "regression": 'a, b, c ~ Flat(); w ~ LogFlat(); y ~ Normal(a + b * x + c * (arm == "b"), w)',
    "nearly collinear": "a, b, c ~ Flat(); w ~ LogFlat(); x ~ Normal(a + b * year + c * year^2, w)",
    "weighted regression": "a, b ~ Normal(0, 9); x ~ Normal(a + b * log(t), t)",
    "varying intercepts": HIERARCHY + "b ~ Normal(0, 5); w ~ HalfNormal(2); y ~ Normal(a[g] + b * x, w)",
    "crossed": HIERARCHY + "u[arm] ~ Normal(0, 1); y ~ Normal(a[g] + u[arm], 1.5)",
    "a predictor for groups": "b ~ Normal(0, 1); a[g] ~ Normal(b * size, 1); x ~ Normal(a[g], 1)",
    "two labels": "p[g, arm] ~ Beta(1, 1); won ~ Bernoulli(p[g, arm])",
    "a defined label": "long = t > 1; p[long] ~ Beta(1, 1); won ~ Bernoulli(p[long])",
    "named parts": "p[a] ~ Beta(1, 1); p[b] ~ Beta(2, 2); s ~ Binomial(n, p[arm])",
    "categorical": "p ~ Dirichlet([1, 1]); arm ~ Categorical(p)",
    "censored": "r ~ Gamma(1, 1); t ~ Censored(Exponential(r), right=won == 0)",
    "uniform": "top ~ Pareto(shape=2, scale=1); t ~ Uniform(0, top)",
    "gamma": "a, b ~ Exponential(1); t ~ Gamma(a, b)",
    "log-normal": "m ~ Normal(0, 3); w ~ HalfNormal(2); t ~ LogNormal(m, w)",
    "overdispersed": "r, m ~ Exponential(0.1); k ~ NegativeBinomial(r, mean=m)",
    "two statements": "r ~ Gamma(1, 1); k ~ Poisson(r); t ~ Exponential(r)",
    "vector": "V ~ InverseWishart(4, [[1, 0], [0, 1]]); [x, t] ~ MultivariateNormal([0, 1], cov=V)",
}
UNMERGEABLE = {
    "centred": "a, b ~ Flat(); w ~ LogFlat(); y ~ Normal(a + b * center(x) / sd(x), w)",
    "logistic": "a, b ~ Normal(0, 2); won ~ Bernoulli(logistic(a + b * x))",
    "cauchy": "m ~ Normal(0, 5); x ~ Cauchy(m, 1)",
}
BY_ROW = {
    "an unknown for each row": "a ~ Exponential(1); r[row] ~ Gamma(a, 1); k ~ Poisson(r[row])",
    "a trend": "a, b ~ Normal(0, 1); x ~ Normal(a + b * row, 1)",
}


def table(rows=400, seed=0):
    """With a large offset and missing cells. The last group first occurs near the end."""
    rng = np.random.default_rng(seed)
    group = rng.integers(0, 6, rows)
    group[-12:] = 6
    n, t, x = rng.integers(5, 30, rows), rng.gamma(2, 0.5, rows), rng.normal(size=rows)
    columns = {
        "g": np.array(["007", "7", "it's", 'say "b"', "É", "B10", "B2"], dtype=object)[group],
        "arm": rng.choice(np.array(["a", "b"], dtype=object), rows),
        "size": group / 3,
        "year": rng.integers(1990, 2020, rows),
        "t": t,
        "x": x,
        "y": 1e8 + np.round((group / 2 + x + rng.normal(size=rows)) * 1024) / 1024,
        "k": rng.poisson(t * (1 + group)),
        "n": n,
        "s": rng.binomial(n, 0.1 + group / 10),
        "won": rng.random(rows) < 0.6,
    }
    columns = {name: column.tolist() for name, column in columns.items()}
    for name in ("g", "t", "x", "k", "y", "arm"):
        for at in rng.choice(rows - 12, rows // 40):
            columns[name][at] = None
    return columns


@cache
def in_memory(model):
    return priorly.fit(model, table())


def part(columns, start, end):
    return {name: column[start:end] for name, column in columns.items()}


def assert_same(fit, expected):
    """To 1e-9, or for quadrature to the errors that it states. A mean near 1e8 has no digits below 1e-8."""
    assert (fit.method, fit.names) == (expected.method, expected.names)
    assert fit.posterior.model.row_counts() == expected.posterior.model.row_counts()
    assert fit.estimates == pytest.approx(expected.estimates, rel=1e-5)
    accuracy = 1e-9 if fit.method == "exact" and not fit.estimates else 1e-6
    if expected.log_evidence:
        assert fit.log_evidence.value == pytest.approx(expected.log_evidence.value, rel=1e-9, abs=accuracy)
    for name in expected.names:
        ours, theirs = fit[name], expected[name]
        assert not hasattr(theirs, "keys") or list(ours) == list(theirs)
        assert np.all(np.abs(ours.mean - theirs.mean) <= accuracy * theirs.sd + 8 * np.spacing(np.abs(theirs.mean)))
        assert ours.sd == pytest.approx(theirs.sd, rel=accuracy)
