"""Models whose exports are run in JAGS and in Stan, and the measure of their agreement with priorly."""

import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

import priorly
from priorly.analyses.mcse.sources import read_draws

EXAMPLES = Path(__file__).parents[2] / "examples"
LIMIT = 4.5
"""In standard errors. Among 400 honest comparisons, one exceeds it with a chance of 0.003."""


class Case(NamedTuple):
    model: str
    data: object = None
    weights: str | None = None
    targets: tuple[str, ...] = ("jags", "stan")

    def export(self, to):
        return priorly.export(self.model, self.data, to=to, weights=self.weights)

    def fit(self):
        return priorly.fit(self.model, self.data, weights=self.weights)


JAGS, STAN = ("jags",), ("stan",)
TIMES = "t = [0.6, 1.9, 2.4, 0.8, 3.5, 1.2, 2.8, 1.5]"
COUNTS = "k = [0, 3, 1, 0, 7, 2, 0, 4]"
PAIRS = {"u": [1.2, 0.3, 2.2, 1.9, -0.4, 1.1], "v": [2.0, 0.1, 2.9, 1.5, 0.4, 2.2]}
HOSTILE = 'a"; } //'

CASES = {
    "densities that are written out": Case(
        "p ~ Density(1 + p^2, 0, 1); x ~ Density((1 + p * x) / 2, -1, 1); x = [0.3, 0.8, -0.9, 0.6, 0.7]"
    ),
    "eight schools": Case(
        "mu ~ Normal(0, 5); tau ~ HalfCauchy(5); z[school] ~ Normal(0, 1); theta[school] = mu + tau * z[school]\n"
        "effect ~ Normal(theta[school], se)",
        EXAMPLES / "eight-schools.csv",
    ),
    "durations": Case("λ ~ Gamma(2, scale=0.005); hours ~ Exponential(λ); life = 1 / λ", EXAMPLES / "aircondit.csv"),
    "regression": Case(
        f"a, b ~ Normal(0, var=9); s2 ~ InverseGamma(6, 4); log(t) ~ Normal(a + b * center(k), var=s2); {TIMES}\n"
        "k = [0, 3, 1, NA, 7, 2, 0, 4]"
    ),
    "logit and probit": Case(
        "b ~ Normal(0, 2)^2; y ~ Binomial(n, logistic(dot(b, x1..x2))); c ~ Laplace(0, 0.5)\n"
        "w ~ Bernoulli(Phi(c * x1))",
        {"y": [1, 3, 4, 8], "n": [5, 6, 5, 9], "x1": [-1, 0, 1, 2], "x2": [1, -1, 1, 0], "w": [0, 1, 1, 1]},
    ),
    "groups": Case(
        "p[g, h] ~ Beta(2, 3); x ~ Binomial(9, p[g, h]); q[A] ~ Beta(1, 9); q[B] ~ Beta(5, 5); y ~ Binomial(9, q[g])\n"
        "r[row] ~ Gamma(3, 2); z ~ Poisson(r[row] * (1 + (h == 'u') / 2)); gap = q[B] - q[A]",
        {"x": [3, 8, 1, 5], "y": [1, 4, 7, 0], "z": [2, None, 5, 0], "g": list("BABA"), "h": list("uuvu")},
    ),
    "failures": Case(
        f"p ~ Beta(2, 2); k ~ NegativeBinomial(2.5, p); q ~ Uniform(0.1, 0.9); j ~ Geometric(q); j = [4, 1]; {COUNTS}\n"
        "m ~ LogNormal(1, 0.4); l ~ NegativeBinomial(3, mean=m); l = [2, 9, 4]"
    ),
    "priors": Case(
        "a ~ Weibull(1.7, 3); b ~ Pareto(shape=12, scale=2); c ~ HalfNormal(3); d ~ Logistic(1, 2); e ~ ChiSquared(5)\n"
        "f ~ StudentT(12, 1, 3); g ~ Lomax(14, 3); h ~ Truncated(Cauchy(1, 2), lower=-3, upper=9)\n"
        "j ~ GeneralisedGamma(3, 2, 1.5); k ~ BetaPrime(4, 15, 2); l ~ PowerLaw(-1, 1, 5); m ~ Weibull(2, rate=3)"
    ),
    "correlated effects": Case(
        "R ~ LKJ(2, eta=2); s ~ Gamma(20, 10); [u, v] ~ MVN([1, 1.5], sd=[1, s], cor=R)", PAIRS, targets=STAN
    ),
    "given correlations": Case("r ~ Uniform(-1, 1); [u, v] ~ MVN([1, 1.5], sd=[1, 2], cor=[[1, r], [r, 1]])", PAIRS),
    "ordinal": Case(
        "c ~ Ordered(Normal(0, 2)^2); y ~ OrderedLogistic(x, c); b ~ Normal(0, 1); z ~ OrderedProbit(b * x, [-1, 1])\n"
        "a ~ Normal(0, 1); w ~ Categorical(softmax([0, a * x, 1]))",
        {"x": [-1, 0, 1, 2, 0.5], "y": [1, 2, 2, 3, 1], "z": [1, 2, 3, 3, 2], "w": [1, 3, 2, 2, 3]},
    ),
    "intervals": Case(
        "s ~ LogNormal(1, 0.5); lo ~ Censored(Weibull(2, s), upper=hi); r ~ Gamma(4, 1)\n"
        "k ~ Censored(Poisson(r), upper=hi)",
        {"lo": [0, 1, 2, 3, None], "hi": [2, 4, 2, None, 3], "k": [0, 1, 2, 3, None]},
    ),
    "one label, and empty cells": Case(
        "b[A] ~ Normal(1, 0.1); b[g] ~ Normal(0, 2); m ~ Normal(0, 2); x ~ Normal(m, 1); y ~ Normal(b[g] + 2 * x, 1)",
        {"g": list("BACAB"), "x": [1, None, 0.5, 2, None], "y": [2, 3, 0, 5, -1]},
    ),
    "right censoring": Case(
        f"shape ~ Gamma(4, 2); scale ~ LogNormal(1, 0.3); t ~ Censored(Weibull(shape, scale), right=t > 2.5); {TIMES}"
    ),
    "censoring on both sides": Case(
        f"m ~ Normal(0, 100); t ~ Censored(Normal(m, 0.7), left=t < 1, right=t > 2.5); {TIMES}\n"
        f"r ~ Gamma(2, 1); k ~ Censored(Poisson(r), right=k >= 3, left=k == 1); {COUNTS}"
    ),
    "truncation": Case(
        f"m ~ Truncated(Normal(1, 2), lower=0); t ~ Truncated(Normal(m, 1.5), lower=0.5, upper=4); {TIMES}\n"
        "r ~ Gamma(2, 1); k ~ Truncated(Poisson(r), lower=1); k = [1, 1, 3, 2]\n"
        "s ~ Truncated(InverseGamma(2, 3), upper=4); x ~ HalfNormal(sd=s); x = [1, 2.5]"
    ),
    "zero inflation": Case(f"w ~ Beta(2, 2); r ~ Gamma(3, 1); k ~ w * Point(0) + (1 - w) * Poisson(r); {COUNTS}"),
    "mixtures": Case(
        "p ~ 0.7 * Beta(4, 9) + 0.3 * Beta(2, 1); x ~ Binomial(10, p); x = 6; m ~ Normal(1, 1); y = [-1, 0.4, 2, 3]\n"
        "y ~ 0.5 * Normal(m, 1) + 0.3 * Gamma(2, exp(m)) + 0.2 * StudentT(4, m, 3)"
    ),
    "hurdle": Case(
        "w ~ Beta(1, 1); r ~ Gamma(3, 2); y ~ w * Point(0) + (1 - w) * Exponential(r); y = [0, 1.5, 0, 2, 3]"
    ),
    "categories": Case(
        "p ~ Dirichlet([1, 2, 3]); c ~ Categorical(p, labels=['z', 'y', 'x']); c = ['x', 'z', 'z', 'y', 'z']\n"
        "q ~ Dirichlet([2, 2, 2]); k ~ Multinomial(12, q); k = [7, 1, 4]"
    ),
    "vector mean": Case(
        "m ~ MVN([0, 1], precision=[[1, 0.3], [0.3, 0.5]]); [u, v] ~ MVN(m, cov=[[1, 0.6], [0.6, 2]])", PAIRS
    ),
    "covariance": Case("S ~ InverseWishart(12, [[9, 2], [2, 5]]); [u, v] ~ MVN([1, 1], cov=S)", PAIRS),
    "precision": Case("W ~ Wishart(4, [[0.5, 0.1], [0.1, 2]]); [u, v] ~ MVN([1, 1], precision=W)", PAIRS),
    "weights": Case(
        "r[g] ~ Gamma(2, 1); k ~ Censored(Poisson(r[g]), right=k == 4)",
        {"k": [0, 1, 4, 2, 3], "g": list("AAABB"), "times": [5, 3, 2, 0, 6]},
        "times",
    ),
    "restrictions": Case(
        "a ~ Normal(-1, 2); b ~ Normal(0, 1); k ~ Poisson(a + b * x); x = [0, 1, 2, 3]; k = [3, 4, 2, 6]\n"
        "s ~ Normal(0, 1); y ~ Normal(0, 0.5 + s); y = [0.3, -0.8]"
    ),
    "an unknown end": Case(f"top ~ Pareto(shape=4, scale=1); t ~ Uniform(0, top); {TIMES}"),
    "formulas": Case(
        f"a ~ Gamma(6, 2); k ~ BetaBinomial(8, a, 5); {COUNTS}; s ~ Gamma(8, 2); t ~ BetaPrime(2, 3, s); {TIMES}"
    ),
    "awkward names": Case(
        f"model[for] ~ Normal(0, 2); T, in, σ ~ Gamma(9, 3); `{HOSTILE}` ~ Normal(model[for], σ); target = T + in",
        {HOSTILE: [1.0, 2.5, -1.0], "for": [HOSTILE, "*/ \\\n}", HOSTILE]},
    ),
    "several vectors": Case(
        "p[g] ~ Dirichlet([1, 2]); [a, b] ~ Multinomial(n, p[g]); s[g] ~ Uniform(0, top); y ~ Normal(s[g], 1)",
        {"a": [1, 4, 2], "b": [3, 0, 5], "n": [4, 4, 7], "g": list("ABA"), "top": [2, 5, 2], "y": [0.5, 3, 1]},
    ),
    "arithmetic": Case(
        "u ~ Normal(3, 1); v ~ Normal(1, precision=1); high = u > 3\n"
        "c = -u^2 - (v - u) / (2 * u^2 + 1); d = where(high and not v < 0, 1, 2) / 4 + (v > 1 or u < 2) / 2\n"
        "e = min(u, v) * log10(1 + abs(v)) + logit(Phi(v / 3)); y ~ Normal(u - v, 2); y = 1"
    ),
    "extreme units": Case(
        "a ~ Normal(3e-8, 1e-8); b ~ Normal(1e20, 1e20); y ~ Normal(1e8 * a - b / 1e20, 2); y = 1\n"
        "c ~ MVN([0, 1e12], cov=[[1e24, 0], [0, 4e24]]); z ~ Normal(1e6 + (c[1] + c[2]) / 1e12, 1); z = 1000004\n"
        "d ~ 0.5 * Point(0) + 0.5 * Uniform(-1e10, 1e10); w ~ Logistic(d / 1e10, 0.3); w = 0.7",
        targets=JAGS,
    ),
    "large observations": Case(
        "k ~ Lomax(3, 9); s ~ HalfCauchy(3); t ~ Weibull(1 + k, s)\n"
        "t = [6e9, 9e9, 2e9, 8e9, 5e9, 7e9, 4e9, 3e9, 6e9, 5e9]\n"
        "tau ~ HalfCauchy(1); m[row] ~ Normal(0, tau); y ~ Normal(m[row], 1e7)\n"
        "y = [1e8, -2e8, 4e7, 2e8, -1e8, 3e8, 5e7, -8e7, 1e8, -2e8]",
        targets=JAGS,
    ),
    "far tails": Case(
        "k ~ Gamma(4, 0.05); t ~ Censored(Weibull(k, 1e4), left=t < 9850); t = [9900, 10050, 9990, 9800, 10100]\n"
        "m ~ Normal(0, 0.1); u ~ Censored(Normal(m, 1), left=u < 0); u = [1, -8.2]\n"
        "g ~ Normal(0, 0.1); v ~ Censored(Gumbel(g, 1), right=v > 5); v = [1, 38]\n"
        "h ~ Normal(0, 1); z ~ Censored(Logistic(h, 1), left=z < 0); z = [1, -40]\n"
        "top ~ Pareto(shape=6, scale=1); w ~ Uniform(0, top); w = [3, 5]",
        targets=JAGS,
    ),
    "discrete unknowns": Case(
        "n ~ Poisson(12); x ~ Binomial(n, 0.4); x = [9, 14]; c ~ DiscreteUniform(-1, 4); j ~ BetaBinomial(6, 2, 3)\n"
        "y ~ Normal(where(row <= c, 0, 1), 1); y = [0.1, -0.5, 1.4, 0.9]\n"
        "K ~ DiscreteUniform(2, 17); h ~ Hypergeometric(20, K, 5); h = 2; w ~ Normal(j, 2); w = 4",
        targets=JAGS,
    ),
    "spike and slab": Case("m ~ 0.5 * Point(0) + 0.5 * Normal(0, 1); x ~ Normal(m, 1); x = [0.9, 1.4]", targets=JAGS),
    "improper priors": Case(
        f"m ~ Flat(); s ~ LogFlat(); y ~ Normal(m, s); y = {[round(k * 0.37 % 3, 2) for k in range(20)]}\n"
        f"r ~ Jeffreys(); k ~ Poisson(r); {COUNTS}; p ~ Beta(0, 0); x ~ Binomial(10, p); x = 3",
        targets=STAN,
    ),
}


def run_jags(export, folder):
    """Run the exported script as it is, and return the path of its draws."""
    export.write(folder)
    run = subprocess.run(["jags", "run.jags"], cwd=folder, capture_output=True, text=True, timeout=60, check=False)
    assert (folder / "CODAchain1.txt").exists(), run.stdout + run.stderr + export.program
    return folder / "CODAindex.txt"


def discrepancies(fit, export, chains):
    """By name, how many standard errors the mean and the variance of the draws lie from priorly's."""
    draws = read_draws(chains, [], None, None)
    rows = dict(zip(map(_dotted, draws.names), draws.values, strict=True))
    found = {}
    for label, name in export.names.items():
        exact = fit[label]
        z = (rows[_dotted(name)] - exact.mean) / exact.sd
        errors, own = priorly.mcse(np.column_stack([z, z**2 - 1])), exact.error / exact.sd
        found[f"mean of {label}"], found[f"sd of {label}"] = errors.mean / np.hypot(errors.error, [own, 2 * own])
    return found


def _dotted(name):
    """As CmdStan heads its columns."""
    return name.replace("[", ".").replace(",", ".").rstrip("]")
