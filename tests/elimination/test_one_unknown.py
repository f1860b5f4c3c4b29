"""Every prior against every likelihood. Whatever the kernels accept must obey three laws.

Bayes' rule holds pointwise, the evidence is the integral of prior × likelihood, and a predictive density is a ratio of
evidences. Densities come from scipy.stats, and integrals from a tanh-sinh rule.
"""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import priorly
from priorly.errors import DataError, ImproperError, MethodError, ModelError

INF = np.inf


class Prior(NamedTuple):
    density: Callable
    edges: tuple[float, ...]
    """The ends of the support, and any jumps between."""
    atom: tuple[float, float] = (0.5, 0)
    """A point and its mass."""
    proper: bool = True


def law(frozen, lower=-INF, upper=INF):
    lower, upper = max(lower, frozen.support()[0]), min(upper, frozen.support()[1])
    mass = frozen.cdf(upper) - frozen.cdf(lower)
    return Prior(lambda t: frozen.pdf(t) / mass, (lower, upper))


def improper(density, lower, upper):
    return Prior(density, (lower, upper), proper=False)


PRIORS = {
    "Beta(2.5, 4)": law(stats.beta(2.5, 4)),
    "Uniform(0, 1)": law(stats.uniform()),
    "Uniform(0.2, 0.7)": law(stats.uniform(0.2, 0.5)),
    "Uniform(0, 9)": law(stats.uniform(0, 9)),
    "Gamma(2.5, 1.5)": law(stats.gamma(2.5, scale=1 / 1.5)),
    "Exponential(0.7)": law(stats.expon(scale=1 / 0.7)),
    "ChiSquared(3)": law(stats.chi2(3)),
    "InverseGamma(3, 2)": law(stats.invgamma(3, scale=2)),
    "Pareto(shape=3, scale=0.5)": law(stats.pareto(3, scale=0.5)),
    "PowerLaw(2, 0, 6)": law(stats.powerlaw(2, scale=6)),
    "Normal(0.5, 2)": law(stats.norm(0.5, 2)),
    "HalfNormal(2)": law(stats.halfnorm(0, 2)),
    "Weibull(2, 1.5)": law(stats.weibull_min(2, scale=1.5)),
    "GeneralisedGamma(3, 2, -2)": law(stats.gengamma(3, -2, scale=2)),
    "LogNormal(0, 1)": law(stats.lognorm(1)),
    "Cauchy(0, 1)": law(stats.cauchy()),
    "Laplace(0, 1)": Prior(stats.laplace.pdf, (-INF, 0, INF)),
    "Truncated(Beta(2, 2), lower=0.6)": law(stats.beta(2, 2), lower=0.6),
    "Truncated(Gamma(2, 1), lower=0.3, upper=5)": law(stats.gamma(2), 0.3, 5),
    "Truncated(Normal(1, 2), lower=0)": law(stats.norm(1, 2), lower=0),
    "0.8 * Beta(20, 70) + 0.2 * Beta(1, 1)": Prior(lambda t: 0.8 * stats.beta.pdf(t, 20, 70) + 0.2, (0, 0.3, 1)),
    "0.3 * Gamma(2, 1) + 0.7 * Exp(3)": Prior(lambda t: 0.3 * t * np.exp(-t) + 2.1 * np.exp(-3 * t), (0, INF)),
    "0.5 * Uniform(0, 0.4) + 0.5 * Uniform(0, 1)": Prior(lambda t: 1.25 * (t < 0.4) + 0.5, (0, 0.4, 1)),
    "0.4 * Point(0.5) + 0.6 * Beta(2, 1)": Prior(lambda t: 1.2 * t, (0, 1), (0.5, 0.4)),
    "0.4 * Point(1) + 0.6 * Exp(1)": Prior(lambda t: 0.6 * np.exp(-t), (0, INF), (1, 0.4)),
    "0.5 * Point(0) + 0.5 * Normal(0, 2)": Prior(lambda t: 0.5 * stats.norm.pdf(t, 0, 2), (-INF, INF), (0, 0.5)),
    "Flat()": improper(np.ones_like, -INF, INF),
    "HalfFlat()": improper(np.ones_like, 0, INF),
    "LogFlat()": improper(lambda t: 1 / t, 0, INF),
    "Gamma(2, 0)": improper(lambda t: t, 0, INF),
    "Beta(0, 0)": improper(lambda t: 1 / (t * (1 - t)), 0, 1),
}
BETAS = [name for name in PRIORS if "Beta" in name or name in ("Uniform(0, 1)", "Uniform(0.2, 0.7)")]
GAMMAS = [name for name in PRIORS if any(word in name for word in ("Gamma(2", "Exp", "Chi", "HalfFlat", "LogFlat"))]
INVERSE_GAMMAS = ["InverseGamma(3, 2)", "LogFlat()"]
NORMALS = ["Flat()", "Uniform(0, 9)", *(name for name in PRIORS if "Normal(" in name and "Log" not in name)]
POWERS = ["Pareto(shape=3, scale=0.5)", "Uniform(0, 9)", "PowerLaw(2, 0, 6)", "InverseGamma(3, 2)", "LogFlat()"]

X = np.array([1.0, 2, 0.5, 3, 1.5, 2, 1, 2.5, 2])
COUNTS = np.array([3.0, 0, 1, 4, 2, 2, 1, 5, 3])
TIMES = np.array([1.3, 0.4, 2.2, 0.9, 3.1, 1.7, 0.6, 1.1, 1.4])
SHARES = TIMES / 4


class Likelihood(NamedTuple):
    """The last value of y is held out, to be predicted at the last value of x."""

    y: np.ndarray
    density: Callable
    """Of (y, t, x)."""
    textbook: list[str]
    """Priors that must be accepted."""
    edges: tuple[float, ...] = ()
    """Where it jumps."""


LIKELIHOODS = {
    "Bernoulli(t)": Likelihood(COUNTS % 2, lambda y, t, x: stats.bernoulli.pmf(y, t), BETAS),
    "Binomial(7, t)": Likelihood(COUNTS, lambda y, t, x: stats.binom.pmf(y, 7, t), BETAS),
    "Binomial(4 * x, 1 - t)": Likelihood(COUNTS, lambda y, t, x: stats.binom.pmf(y, 4 * x, 1 - t), BETAS),
    "Binomial(7, t / 9)": Likelihood(COUNTS, lambda y, t, x: stats.binom.pmf(y, 7, t / 9), ["Uniform(0, 9)"], (9,)),
    "Geometric(t)": Likelihood(COUNTS, lambda y, t, x: t * (1 - t) ** y, BETAS),
    "NegativeBinomial(x, t)": Likelihood(COUNTS, lambda y, t, x: stats.nbinom.pmf(y, x, t), BETAS),
    "Poisson(t)": Likelihood(COUNTS, lambda y, t, x: stats.poisson.pmf(y, t), [*GAMMAS, "Uniform(0, 9)"]),
    "Poisson(x * t / 2)": Likelihood(COUNTS, lambda y, t, x: stats.poisson.pmf(y, x * t / 2), GAMMAS),
    "Poisson(t^2)": Likelihood(
        COUNTS, lambda y, t, x: stats.poisson.pmf(y, t**2), ["HalfNormal(2)", "Weibull(2, 1.5)"]
    ),
    "Exponential(t)": Likelihood(TIMES, lambda y, t, x: stats.expon.pdf(y, scale=1 / t), GAMMAS),
    "Exponential(scale=1 / (t * x))": Likelihood(TIMES, lambda y, t, x: stats.expon.pdf(y, scale=1 / (t * x)), GAMMAS),
    "Exponential(mean=t)": Likelihood(TIMES, lambda y, t, x: stats.expon.pdf(y, scale=t), INVERSE_GAMMAS),
    "Gamma(x, t)": Likelihood(TIMES, lambda y, t, x: stats.gamma.pdf(y, x, scale=1 / t), GAMMAS),
    "Gamma(3, scale=2 * t)": Likelihood(TIMES, lambda y, t, x: stats.gamma.pdf(y, 3, scale=2 * t), INVERSE_GAMMAS),
    "InverseGamma(3, t)": Likelihood(TIMES, lambda y, t, x: stats.invgamma.pdf(y, 3, scale=t), GAMMAS),
    "Weibull(1.5, rate=t)": Likelihood(
        TIMES, lambda y, t, x: stats.weibull_min.pdf(y, 1.5, scale=t ** (-2 / 3)), GAMMAS
    ),
    "Weibull(3, t^(1/3))": Likelihood(
        TIMES, lambda y, t, x: stats.weibull_min.pdf(y, 3, scale=np.cbrt(t)), INVERSE_GAMMAS
    ),
    "Weibull(2, t)": Likelihood(
        TIMES, lambda y, t, x: stats.weibull_min.pdf(y, 2, scale=t), ["GeneralisedGamma(3, 2, -2)"]
    ),
    "Pareto(shape=t, scale=0.3)": Likelihood(TIMES, lambda y, t, x: stats.pareto.pdf(y, t, scale=0.3), GAMMAS),
    "Pareto(shape=2, scale=t)": Likelihood(
        TIMES, lambda y, t, x: stats.pareto.pdf(y, 2, scale=t), ["Uniform(0, 9)", "Gamma(2.5, 1.5)"], (0.4,)
    ),
    "Lomax(t, 2)": Likelihood(TIMES, lambda y, t, x: stats.lomax.pdf(y, t, scale=2), GAMMAS),
    "Laplace(1, t)": Likelihood(TIMES, lambda y, t, x: stats.laplace.pdf(y, 1, t), INVERSE_GAMMAS),
    "Uniform(0, t)": Likelihood(TIMES, lambda y, t, x: stats.uniform.pdf(y, 0, t), POWERS, (3.1,)),
    "Uniform(-t, t)": Likelihood(TIMES - 2, lambda y, t, x: stats.uniform.pdf(y, -t, 2 * t), POWERS, (1.6,)),
    "Uniform(t - 2, t + 2)": Likelihood(
        TIMES, lambda y, t, x: stats.uniform.pdf(y, t - 2, 4), ["Normal(0.5, 2)", "Flat()"], (1.1, 2.4)
    ),
    "Normal(t, 2)": Likelihood(TIMES, lambda y, t, x: stats.norm.pdf(y, t, 2), NORMALS),
    "Normal(1 - t * x, var=x)": Likelihood(TIMES, lambda y, t, x: stats.norm.pdf(y, 1 - t * x, np.sqrt(x)), NORMALS),
    "LogNormal(t, 0.8)": Likelihood(TIMES, lambda y, t, x: stats.lognorm.pdf(y, 0.8, scale=np.exp(t)), NORMALS),
    "Normal(1, var=t * x)": Likelihood(TIMES, lambda y, t, x: stats.norm.pdf(y, 1, np.sqrt(t * x)), INVERSE_GAMMAS),
    "Normal(x, precision=t)": Likelihood(TIMES, lambda y, t, x: stats.norm.pdf(y, x, t**-0.5), GAMMAS),
    "Normal(1, t)": Likelihood(
        TIMES, lambda y, t, x: stats.norm.pdf(y, 1, t), ["HalfFlat()", "LogFlat()", "Uniform(0, 9)"]
    ),
    "HalfNormal(var=t)": Likelihood(TIMES, lambda y, t, x: stats.halfnorm.pdf(y, 0, np.sqrt(t)), INVERSE_GAMMAS),
    "Truncated(Exp(t), lower=0.3)": Likelihood(TIMES, lambda y, t, x: stats.expon.pdf(y, 0.3, 1 / t), GAMMAS),
}


def nodes(edges):
    """A tanh-sinh rule between each two edges, with its ends mapped to infinity where they are."""
    u = np.arange(-3.1, 3.1, 1 / 48)
    share, rest = expit(np.pi * np.sinh(u)), expit(-np.pi * np.sinh(u))
    slope = np.pi * np.cosh(u) * share * rest / 48
    for a, b in pairwise(edges):
        if np.isfinite(b - a):
            yield a + (b - a) * share, (b - a) * slope
        else:
            yield (a + share / rest if b == INF else b - share / rest), slope / rest**2


def integral(prior, function, jumps=()):
    """Of a function of t against the prior. The function is undefined where the model gives no density."""
    inside = [t for t in (0, 1, *jumps) if prior.edges[0] < t < prior.edges[-1]]
    t, weights = np.hstack(list(nodes(sorted({*prior.edges, *inside}))))
    with np.errstate(all="ignore"):
        values = np.append(prior.density(t) * weights, prior.atom[1]) * function(np.append(t, prior.atom[0]))
    return values[np.isfinite(values)].sum()


def product_over(case, rows):
    return lambda t: case.density(case.y[rows, None], t, X[rows, None]).prod(axis=0)


def check_posterior(marginal, prior, likelihood, jumps=()):
    """Bayes' rule at three points, and the mean. Returns the evidence."""
    evidence = integral(prior, likelihood, jumps)
    t = np.array([x for x in map(marginal.quantile, (0.02, 0.6, 0.98)) if not (prior.atom[1] and x == prior.atom[0])])
    assert marginal.pdf(t) == pytest.approx(prior.density(t) * likelihood(t) / evidence, rel=1e-9)
    mean = integral(prior, lambda t: t * likelihood(t), jumps) / evidence
    assert marginal.mean == pytest.approx(mean, abs=1e-9 * marginal.sd)
    return evidence


def check_evidence(fit, prior, evidence):
    assert (fit.log_evidence is not None) == prior.proper
    assert not prior.proper or fit.log_evidence.value == pytest.approx(np.log(evidence), abs=1e-9)


@pytest.mark.parametrize("spelling", LIKELIHOODS)
def test_three_laws(spelling):
    case, accepted = LIKELIHOODS[spelling], []
    for name, prior in PRIORS.items():
        try:
            fit = priorly.fit(f"t ~ {name}; y ~ {spelling}", {"y": case.y[:-1], "x": X[:-1]}, method="exact")
        except (MethodError, ModelError, DataError, ImproperError):
            continue
        accepted.append(name)
        print("prior:", name)
        evidence = check_posterior(fit["t"], prior, product_over(case, slice(-1)), case.edges)
        check_evidence(fit, prior, evidence)
        # A predictive with no name costs an integral, so each likelihood takes a different sample of the priors.
        if name != case.textbook[0] and (len(accepted) + list(LIKELIHOODS).index(spelling)) % 8:
            continue
        new = f"next(y, x={X[-1]})" if re.search(r"\bx\b", spelling) else "next(y)"
        ratio = integral(prior, product_over(case, slice(None)), case.edges) / evidence
        assert fit.ask(f"pdf({new}, {case.y[-1]})").value == pytest.approx(ratio, rel=1e-8)
    assert set(case.textbook) - set(accepted) == set()


def column(values):
    return np.asarray(values, dtype=float)[:, None]


Y, K, OPEN = column(TIMES), column(COUNTS), column(X) == 2


@pytest.mark.parametrize(
    ("prior", "statements", "rows"),
    [
        (
            "Gamma(2.5, 1.5)",
            "y ~ Exp(2 * t); k ~ Poisson(t)",
            lambda t: stats.expon.pdf(Y, 0, 0.5 / t) * stats.poisson.pmf(K, t),
        ),
        (
            "Beta(2.5, 4)",
            "k ~ Geometric(t); 2 * x ~ Binomial(8, t)",
            lambda t: t * (1 - t) ** K * stats.binom.pmf(2 * column(X), 8, t),
        ),
        ("Gamma(2.5, 1.5)", "y ~ Censored(Exp(t), right=x == 2)", lambda t: np.where(OPEN, 1, t) * np.exp(-t * Y)),
        (
            "LogFlat()",
            "y ~ Censored(Weibull(2, t), right=x == 2)",
            lambda t: np.where(OPEN, stats.weibull_min.sf(Y, 2, 0, t), stats.weibull_min.pdf(Y, 2, 0, t)),
        ),
        ("Beta(2.5, 4)", "k ~ Censored(Geometric(t), right=x == 2)", lambda t: np.where(OPEN, 1, t) * (1 - t) ** K),
        (
            "Exponential(0.7)",
            "y ~ Censored(Pareto(shape=t, scale=0.5), right=y < 0.5 or x == 2)",
            lambda t: np.where(OPEN | (Y < 0.5), stats.pareto.sf(Y, t, 0, 0.5), stats.pareto.pdf(Y, t, 0, 0.5)),
        ),
        ("Beta(2.5, 4)", "k > 1 ~ Bernoulli(where(x == 2, t, 1 - t))", lambda t: np.where((K > 1) == OPEN, t, 1 - t)),
        ("Normal(0.5, 2)", "y ~ Normal(where(x == 2, t, 1), 1)", lambda t: stats.norm.pdf(Y, np.where(OPEN, t, 1))),
        ("Beta(2.5, 4)", "1 + (k > 1) ~ Categorical([t, 1 - t])", lambda t: np.where(K > 1, 1 - t, t)),
        ("Beta(2.5, 4)", "k ~ Truncated(Geometric(t), lower=0)", lambda t: t * (1 - t) ** K),
    ],
)
def test_several_likelihoods_cases_and_censoring(prior, statements, rows):
    fit = priorly.fit(f"t ~ {prior}; {statements}", {"y": TIMES, "k": COUNTS, "x": X}, method="exact")
    check_evidence(fit, PRIORS[prior], check_posterior(fit["t"], PRIORS[prior], lambda t: rows(t).prod(axis=0)))


@pytest.mark.parametrize("spelling", LIKELIHOODS)
def test_each_group_is_updated_by_its_own_rows(spelling):
    case, groups = LIKELIHOODS[spelling], np.array(list("baabbabab"))
    grouped = re.sub(r"\bt\b", "t[g]", spelling)
    for name in (case.textbook[0], case.textbook[-1]):
        fit = priorly.fit(f"t[g] ~ {name}; y ~ {grouped}", {"y": case.y, "x": X, "g": groups}, method="exact")
        evidence = 1
        for label in "ab":
            y = case.y[groups == label]
            jumps = [y.min(), np.abs(y).max(), y.max() - 2, y.min() + 2, 9] if case.edges else []
            evidence *= check_posterior(fit["t"][label], PRIORS[name], product_over(case, groups == label), jumps)
        check_evidence(fit, PRIORS[name], evidence)


@pytest.mark.parametrize(
    ("model", "values", "keys", "complete"),
    [
        ("t ~ Gamma(2, 1); y ~ Exp(t)", TIMES, ["sum"], True),
        ("t ~ Gamma(2, 1); y ~ Poisson(t)", COUNTS, ["mean"], False),
        ("t ~ Gamma(2, 1); y ~ Gamma(3, t)", TIMES, ["mean"], False),
        ("t ~ Beta(2, 1); y ~ Geometric(t)", COUNTS, ["sum"], True),
        ("t ~ Beta(2, 1); y ~ Binomial(5000, t)", 900 * COUNTS, ["sum"], False),
        ("t ~ Normal(0, 1); y ~ Normal(t, 2)", TIMES, ["mean"], False),
        ("t ~ Normal(0, 1); y ~ Normal(t, 2)", TIMES, ["mean", "sd"], True),
        ("t ~ Gamma(2, 1); y ~ Weibull(2, rate=t)", TIMES**4, ["mean", "sd"], False),
        ("t ~ Gamma(2, 1); y ~ Exp(t)", TIMES**4, ["mean", "sd"], True),
        ("t ~ InverseGamma(2, 1); y ~ HalfNormal(var=t)", TIMES**4, ["mean", "sd"], True),
        ("t ~ InverseGamma(2, 1); m ~ Normal(0, var=t); y ~ Normal(m, var=t)", TIMES, ["sum", "sd"], True),
    ],
)
def test_sufficient_summaries_stand_in_for_the_rows(model, values, keys, complete):
    summaries = {"n": len(values), "sum": values.sum(), "mean": values.mean(), "sd": values.std(ddof=1)}
    fit = priorly.fit(model + "".join(f"; {key}(y) = {summaries[key]}" for key in ["n", *keys]))
    whole = priorly.fit(model, {"y": values})
    assert fit["t"].interval() == pytest.approx(whole["t"].interval(), rel=1e-12)
    assert (fit.log_evidence is not None) == complete
    assert not complete or fit.log_evidence.value == pytest.approx(whole.log_evidence.value, abs=1e-10)


@pytest.mark.parametrize(
    "model",
    [
        "t ~ Normal(0, 1); y ~ Normal(t + exp(t), 1)",
        "t ~ Normal(0, 1); y ~ Normal(t^2, 1)",
        "t ~ Normal(0, 1); y ~ Normal(abs(t), 1)",
        "t ~ Normal(0, 1); y ~ Normal(sqrt(t^2), 1)",
        "t ~ Normal(0, 1); y ~ Normal(max(t, x), 1)",
        "t ~ Normal(0, 1); y ~ Normal(where(t > 0, t, 2 * t), 1)",
        "t ~ Normal(0, 1); y ~ Normal(t, exp(t))",
        "t ~ Normal(0, 1); y ~ Censored(Normal(t, 1), right=x == 2)",
        "t ~ Normal(0, 1); y ~ Truncated(Normal(t, 1), lower=0)",
        "t ~ Normal(0, 1); y ~ StudentT(4, t, 1)",
        "t ~ Normal(0, 1); k ~ Poisson(exp(t))",
        "t, u ~ Normal(0, 1); y ~ Normal(t * u, 1)",
        "t ~ Normal(0, 1); v ~ InverseGamma(2, 2); y ~ Normal(t, var=v)",
        "t ~ Gamma(2, 1); k ~ Poisson(t + 1)",
        "t ~ Gamma(2, 1); k ~ Poisson(t + x)",
        "t ~ Gamma(2, 1); k ~ Poisson(t^x)",
        "t ~ Gamma(2, 1); y ~ Exp(scale=t)",
        "t ~ Gamma(2, 1); y ~ Gamma(t, 1)",
        "t ~ Gamma(2, 1); y ~ Weibull(t, 1)",
        "t ~ Gamma(2, 1); y ~ Normal(t, 1)",
        "t ~ Gamma(2, 1); y ~ Censored(Exp(t), left=x == 2)",
        "t ~ Gamma(2, 1); y ~ Truncated(Exp(t), upper=9)",
        "t ~ Gamma(2, 1); y ~ 0.5 * Exp(t) + 0.5 * Exp(1)",
        "t ~ InverseGamma(2, 1); y ~ Normal(0, sd=t)",
        "t ~ InverseGamma(2, 1); y ~ Normal(0, var=t + 1)",
        "t ~ Beta(2, 2); k ~ Poisson(t)",
        "t ~ Beta(2, 2); k ~ Binomial(9, t / 2)",
        "t ~ Beta(2, 2); k ~ Binomial(9, t^2)",
        "t ~ Beta(2, 2); k ~ Binomial(9, 0.9 * t + 0.05 * (1 - t))",
        "t ~ Dirichlet([1, 1, 1]); k ~ Binomial(9, t[1] + t[2] / 2)",
    ],
)
def test_what_has_no_kernel_is_declined(model):
    with pytest.raises(MethodError, match="no closed form"):
        priorly.fit(model, {"y": TIMES, "k": COUNTS, "x": X}, method="exact")


@pytest.mark.parametrize(
    ("statement", "same_as"),
    [
        ("k ~ Poisson(t * x)", "Gamma(0.5, 0)"),
        ("k ~ Binomial(9, t)", "Beta(0.5, 0.5)"),
        ("k ~ Binomial(9, 1 - t)", "Beta(0.5, 0.5)"),
        ("k ~ NegativeBinomial(2, t)", "Beta(0, 0.5)"),
        ("k ~ Poisson(t^2)", "HalfFlat()"),
        ("y ~ Exp(t)", "LogFlat()"),
        ("y ~ Exp(mean=t)", "LogFlat()"),
        ("y ~ Normal(2 * t + x, 1)", "Flat()"),
        ("y ~ Normal(0, t)", "LogFlat()"),
        ("y ~ Normal(0, var=t)", "LogFlat()"),
        ("y ~ Normal(0, precision=t * x)", "LogFlat()"),
        ("m ~ Jeffreys(); y ~ Normal(m, t)", "LogFlat()"),
        ("y ~ Weibull(2, rate=t)", "LogFlat()"),
    ],
)
def test_jeffreys_priors_are_those_of_the_books(statement, same_as):
    data = {"y": TIMES, "k": COUNTS, "x": X}
    fit, expected = (
        priorly.fit(f"t ~ {prior}; {statement}", data, method="exact") for prior in ("Jeffreys()", same_as)
    )
    assert fit["t"].interval() == pytest.approx(expected["t"].interval(), rel=1e-12)


@pytest.mark.parametrize(
    ("model", "culprit"),
    [
        ("t ~ Beta(0, 0); y ~ Binomial(9, t); y = 0", "t goes to 0"),
        ("t ~ Beta(0, 0); y ~ Binomial(9, t); y = 9", "t goes to 1"),
        ("t ~ LogFlat(); y ~ Poisson(t); y = [0, 0]", "t goes to 0"),
        ("t ~ HalfFlat(); y ~ Exp(mean=t); y = 2", "t goes to inf"),
        ("t ~ HalfFlat(); y ~ Uniform(0, t); y = 2", "t goes to inf"),
        ("t ~ LogFlat(); y ~ Normal(1, t); y = [1, 1]", "t goes to 0"),
        ("t ~ LogFlat(); y ~ Censored(Exp(t), right=y > 0); y = [1, 2]", "t goes to 0"),
        ("t ~ Flat(); y ~ Normal(t * x, 1); y = [1, 2]; x = [0, 0]", "t goes to"),
        ('t[g] ~ LogFlat(); y ~ Poisson(t[g]); y = [1, 0]; g = ["a", "b"]', r"t\[b\] goes to 0"),
        ("t ~ Dirichlet([0, 0, 0]); y ~ Multinomial(3, t); y = [1, 0, 2]", r"t\[2\] goes to 0"),
        ("m ~ Flat(); t ~ LogFlat(); y ~ Normal(m, t); y = 1", "t goes to"),
        ("m ~ Flat(); t ~ HalfFlat(); y ~ Normal(m, t); y = [1, 2]", "t goes to inf"),
    ],
)
def test_an_improper_posterior_is_refused_by_name(model, culprit):
    with pytest.raises(ImproperError, match=culprit):
        priorly.fit(model)
