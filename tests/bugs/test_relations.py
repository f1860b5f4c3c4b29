"""BUGS models give the posteriors that SciPy, plain loops or the same model in the notation do."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import priorly


def bugs(body, data=None, **options):
    return priorly.fit(f"model {{\n{body}\n}}", data, **options)


def on_a_grid(log_density, lower, upper):
    x = np.linspace(lower, upper, 40_001)[1:-1]
    weights = special.softmax(log_density(x))
    return weights @ x, math.sqrt(weights @ (x - weights @ x) ** 2)


def moments(marginal):
    return marginal.mean, marginal.sd


@pytest.mark.parametrize(
    ("spelt", "law"),
    [
        ("dbern(0.3)", stats.bernoulli(0.3)),
        ("dbeta(2, 5)", stats.beta(2, 5)),
        ("dbin(0.3, 12)", stats.binom(12, 0.3)),
        ("dbinom(0.3, 12)", stats.binom(12, 0.3)),
        ("dbetabin(2, 3, 9)", stats.betabinom(9, 2, 3)),
        ("dchisqr(7)", stats.chi2(7)),
        ("ddexp(1, 4)", stats.laplace(1, 1 / 4)),
        ("dexp(4)", stats.expon(scale=1 / 4)),
        ("df(6, 14)", stats.f(6, 14)),
        ("dgamma(3, 4)", stats.gamma(3, scale=1 / 4)),
        ("dgen.gamma(3, 4, 1.5)", stats.gengamma(3, 1.5, scale=1 / 4)),
        ("dhyper(7, 5, 4, 1)", stats.hypergeom(12, 7, 4)),
        ("dlnorm(1, 4)", stats.lognorm(0.5, scale=math.e)),
        ("dlogis(1, 4)", stats.logistic(1, 1 / 4)),
        ("dnegbin(0.3, 5)", stats.nbinom(5, 0.3)),
        ("dnorm(1, 4)", stats.norm(1, 0.5)),
        ("dpar(7, 2)", stats.pareto(7, scale=2)),
        ("dpois(3)", stats.poisson(3)),
        ("dt(1, 4, 9)", stats.t(9, 1, 0.5)),
        ("dunif(1, 4)", stats.uniform(1, 3)),
        ("dweib(2, 4)", stats.weibull_min(2, scale=0.5)),
        ("dcat(c(1, 1, 2))", stats.rv_discrete(values=([1, 2, 3], [0.25, 0.25, 0.5]))()),
        ("dnorm(1, 4) T(0.5, 3)", stats.truncnorm(-1, 4, 1, 0.5)),
        ("dnorm(1, 4) I(0.5, )", stats.truncnorm(-1, np.inf, 1, 0.5)),
        ("dnorm(1, 4) %_% T(, 2)", stats.truncnorm(-np.inf, 2, 1, 0.5)),
    ],
)
def test_distributions_take_the_parameters_of_bugs(spelt, law):
    assert moments(bugs(f"x ~ {spelt}")["x"]) == pytest.approx((law.mean(), law.std()), rel=1e-8)


@pytest.mark.parametrize(
    ("spelt", "value"),
    [
        ("cloglog(x)", math.log(-math.log(0.7))),
        ("icloglog(x) + ilogit(x) + phi(x)", 1 - math.exp(-math.exp(0.3)) + special.expit(0.3) + special.ndtr(0.3)),
        ("arcsin(x) + 2 * arccos(x) + 4 * arctan(x)", math.asin(0.3) + 2 * math.acos(0.3) + 4 * math.atan(0.3)),
        (
            "sinh(x) + 2 * cosh(x) + 4 * tanh(x) + tan(x)",
            math.sinh(0.3) + 2 * math.cosh(0.3) + 4 * math.tanh(0.3) + math.tan(0.3),
        ),
        ("arcsinh(-x) + arccosh(1 + x) + arctanh(x)", math.asinh(-0.3) + math.acosh(1.3) + math.atanh(0.3)),
        ("logfact(10 * x) + loggam(x)", math.log(6) + math.lgamma(0.3)),
        ("round(9 * x) + 10 * trunc(-9 * x) + 100 * step(x - 0.3) + (24 * x) %/% 2", 3 - 20 + 100 + 3),
        ("-x^2 + 2^-1 + pow(x, 3)", -0.09 + 0.5 + 0.027),
        ("ifelse(x > 1 || !(x < 0.2) && x != 5, 2, 3)", 2),
        ("sum(x * v[]) + prod(v[2:3] + x) + max(v[], x) + min(x, 7)", 2.1 + 1.3 * 2.3 + 4 + 0.3),
        ("mean(v[] * x) + sd(v + x) + length(v)", 0.7 + np.std([4, 1, 2], ddof=1) + 3),
        ("ranked(v[] * x, 2) + rank(v[] * x, 1) + inprod(sort(v * x), v)", 0.6 + 3 + 0.3 * 14),
        ("interp.lin(10 * x, sort(v), v) + interp.lin(x, sort(v), v)", 1.5 + 4),
        (
            "v[1:2] %*% inverse(M * x) %*% v[2:3] + logdet(M * x)",
            np.array([4, 1]) @ np.linalg.solve(np.array([[2, 1], [1, 3]]) * 0.3, [1, 2]) + math.log(0.45),
        ),
        ("inprod(t(W[, 1:2] * x) %*% v[1:2], rep(x, 2))", 0.09 * (4 * 3 + 9)),
        (
            "pnorm(x, 1, 4) + dgamma(x, 2, 3) + qexp(x, 2)",
            stats.norm.cdf(0.3, 1, 0.5) + stats.gamma.pdf(0.3, 2, scale=1 / 3) - math.log(0.7) / 2,
        ),
        ("logdensity.bin(2, x, 5) + cdf.pois(1, x)", stats.binom.logpmf(2, 5, 0.3) + stats.poisson.cdf(1, 0.3)),
    ],
)
@pytest.mark.parametrize("source", ["x <- 0.3", "u ~ dbern(1); x <- 0.3 * u"], ids=["of data", "of unknowns"])
def test_functions(spelt, value, source):
    data = {"v": [4, 1, 2], "M": [[2, 1], [1, 3]], "W": [[1, 2, 3], [4, 5, 6]]}
    fit = bugs(f"{source}; z ~ dnorm({spelt}, 1); y ~ dnorm(z, 1)", data | {"y": 0})
    assert fit["z"].mean == pytest.approx(value / 2, rel=1e-9)


@pytest.mark.parametrize(
    ("link", "inverse"),
    [("logit", special.expit), ("probit", special.ndtr), ("cloglog", lambda a: -np.expm1(-np.exp(a)))],
)
def test_a_link_on_the_left(link, inverse):
    fit = bugs(f"a ~ dnorm(0, 1) {link}(p) <- a r ~ dbin(p, 10)", {"r": 7})
    wanted = on_a_grid(lambda a: stats.binom.logpmf(7, 10, inverse(a)) - a**2 / 2, -6, 3 if link == "cloglog" else 7)
    assert moments(fit["a"]) == pytest.approx(wanted, rel=1e-6)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 4), min_size=2, max_size=5).filter(any), st.integers(0, 99))
def test_ragged_loops_and_missing_cells_give_each_group_its_own_conjugate_posterior(lengths, seed):
    rng = np.random.default_rng(seed)
    y = np.where(rng.random((len(lengths), 4)) < 0.2, np.nan, rng.poisson(3, (len(lengths), 4)))
    fit = bugs(
        "for (i in 1:length(n)) { r[i] ~ dgamma(2, 1) for (j in 1:n[i]) { y[i, j] ~ dpois(r[i]) } }",
        {"y": y, "n": lengths},
    )
    for at, (row, length) in enumerate(zip(y, lengths, strict=True)):
        mean = (2 + np.nansum(row[:length])) / (1 + np.isfinite(row[:length]).sum())
        assert fit[f"r[{at + 1}]"].mean == pytest.approx(mean)
        for gap in np.flatnonzero(np.isnan(row[:length])):
            assert fit[f"y[{at + 1},{gap + 1}]"].mean == pytest.approx(mean, rel=1e-6)


def regression(design, y, precision):
    covariance = np.linalg.inv(design.T @ design + precision * np.eye(design.shape[1]))
    return covariance @ design.T @ y, covariance


@pytest.mark.parametrize(
    "mean",
    [
        "for (i in 1:N) { m[i] <- inprod(X[i, ], b[]) }",
        "for (i in 1:N) { for (j in 1:3) { term[j, i] <- X[i, j] * b[j] } m[i] <- sum(term[, i]) }",
        "m <- X %*% b",
        "m[1:N] <- b[1] * X[, 1] + X[, 2:3] %*% b[2:3]",
        "for (i in 1:9) { m[i] <- X[i, ] %*% b } for (i in 10:N) { m[i] = inprod(b, X[i, 1:3]) }",
    ],
)
def test_a_linear_predictor_stays_one_plate_however_it_is_spelt(mean):
    rng = np.random.default_rng(0)
    design, y = rng.normal(size=(3_000, 3)), rng.normal(size=3_000)
    fit = bugs(
        f"for (j in 1:3) {{ b[j] ~ dnorm(0, 2) }} {mean} for (i in 1:N) y[i] ~ dnorm(m[i], 1)",
        {"X": design, "y": y, "N": 3_000},
    )
    centre, covariance = regression(design, y, 2)
    assert fit.method == "exact"
    assert fit["b"].mean == pytest.approx(centre)
    assert moments(fit["m[17]"]) == pytest.approx(
        (design[16] @ centre, math.sqrt(design[16] @ covariance @ design[16]))
    )


def test_a_corner_constraint_and_partial_sums():
    group, y = np.array([1, 2, 3, 4, 3, 2, 4]), np.array([0.1, 1.2, 1.9, 3.3, 2.2, 0.7, 2.8])
    fit = bugs(
        "d[1] <- 0 for (k in 2:4) { d[k] ~ dnorm(0, 1) } for (i in 1:7) { y[i] ~ dnorm(sum(d[1:g[i]]), 1) }",
        {"g": group, "y": y},
    )
    assert fit["d"].mean == pytest.approx(regression(1.0 * (group[:, None] >= [2, 3, 4]), y, 1)[0])
    assert fit.ask("E(d[1] + d[3])").value == pytest.approx(fit["d[3]"].mean)


def test_panels_of_random_walks_with_time_first():
    y = np.random.default_rng(1).normal(size=(20, 2)).cumsum(axis=0)
    fit = bugs(
        "for (s in 1:2) { m[1, s] ~ dnorm(0, 1) for (t in 2:20) { m[t, s] ~ dnorm(m[t - 1, s], 1) } for "
        "(t in 1:20) { y[t, s] ~ dnorm(m[t, s], 1) } }",
        {"y": y},
    )
    steps = np.tril(np.ones((20, 20)))
    assert fit.method == "exact"
    assert fit["m[7,2]"].mean == pytest.approx((steps @ regression(steps, y[:, 1], 1)[0])[6])


def test_a_walk_of_vectors():
    y = np.random.default_rng(1).normal(size=(6, 2)).cumsum(axis=0)
    body = (
        "m[1, 1:2] ~ dmnorm(zero, U) for (t in 2:6) { m[t, 1:2] ~ dmnorm(m[t - 1, ], U) } for (t in 1:6)"
        " { y[t, ] ~ dmnorm(m[t, ], U) }"
    )
    steps = np.tril(np.ones((6, 6)))
    fit = bugs(body, {"y": y, "zero": [0, 0], "U": np.eye(2)})
    assert fit["m[4,2]"].mean == pytest.approx((steps @ regression(steps, y[:, 1], 1)[0])[3])


def test_a_hidden_chain_is_summed_out():
    y, moves = np.array([[0.1, 2.3, 1.1, 1.8], [2.0, -0.4, 0.3, 1.2]]), np.array([[0.8, 0.2], [0.3, 0.7]])
    body = (
        "for (s in 1:2) { z[s, 1] ~ dcat(P[1, ]) for (t in 2:4) { z[s, t] ~ dcat(P[z[s, t - 1], ]) } for"
        " (t in 1:4) { y[s, t] ~ dnorm(m[z[s, t]], 1) } }"
    )
    fit, paths = bugs(body, {"y": y, "P": moves, "m": [0, 2]}), np.array(list(itertools.product([0, 1], repeat=4)))
    weights = (
        moves[0, paths[:, 0]]
        * moves[paths[:, :-1], paths[:, 1:]].prod(axis=1)
        * stats.norm.pdf(y[1], 2 * paths).prod(axis=1)
    )
    assert fit.method == "exact"
    assert [fit[f"z[2,{t}]"].mean for t in range(1, 5)] == pytest.approx(1 + weights @ paths / weights.sum())


def test_survival_with_recapture():
    body = """p ~ dunif(0, 1)
    for (i in 1:N) { z[i, 1] <- 1
      for (t in 2:4) { z[i, t] ~ dbern(0.7 * z[i, t - 1]); y[i, t] ~ dbern(p * z[i, t]) } }"""
    seen = np.random.default_rng(0).integers(0, 2, (25, 4))
    alive = np.array([[1] * k + [0] * (3 - k) for k in range(4)])

    def log_density(p):
        rows = stats.bernoulli.pmf(seen[:, None, 1:, None], alive[:, :, None] * p).prod(axis=2)
        return np.log(np.array([0.3, 0.21, 0.147, 0.343]) @ rows).sum(axis=0)

    assert moments(bugs(body, {"y": seen, "N": 25})["p"]) == pytest.approx(on_a_grid(log_density, 0, 1), rel=1e-4)


@pytest.mark.parametrize("steps", [6, 300])
def test_a_moving_average_is_a_recursion(steps):
    y = np.random.default_rng(2).normal(size=steps)
    body = (
        "a ~ dunif(-0.9, 0.9) m[1] <- 0 for (t in 2:T) { m[t] <- a * e[t - 1] } for (t in 1:T) { e[t] <-"
        " y[t] - m[t]; y[t] ~ dnorm(m[t], 1) }"
    )

    def log_density(a):
        errors = itertools.accumulate(y[1:], lambda error, value: value - a * error, initial=y[0] + 0 * a)
        return -sum(error**2 for error in errors) / 2

    fit = bugs(body, {"y": y, "T": steps}, monitor="a")
    assert moments(fit["a"]) == pytest.approx(on_a_grid(log_density, -0.9, 0.9), rel=1e-4)


def test_a_recursion_in_the_data_is_computed():
    fit = bugs(
        "s[1] <- 1 for (t in 2:500) { s[t] <- u[t - 1] + t } for (t in 1:500) { u[t] <- s[t] } x ~ dnorm(s[500], 1)"
    )
    assert fit["x"].mean == 500 * 501 / 2


TIMES, LIMITS = [1.2, None, 0.4, None, 2.5], [3, 2, 3, 1.5, 3]


@pytest.mark.parametrize(
    "relation",
    ["t[i] ~ dexp(r) C(c[i], )", "t[i] ~ dexp(r)I(c[i],)", "t[i] ~ dexp(r); over[i] ~ dinterval(t[i], c[i])"],
)
def test_censoring_in_each_spelling(relation):
    fit = bugs(f"r ~ dgamma(4, 1) for (i in 1:5) {{ {relation} }}", {"t": TIMES, "c": LIMITS, "over": [0, 1, 0, 1, 0]})
    assert fit.method == "exact"
    assert fit["r"].mean == pytest.approx(7 / 8.6)
    assert fit["t[2]"].mean == pytest.approx(2 + 8.6 / 6, rel=1e-5)


def test_counts_within_intervals():
    body = "r ~ dgamma(4, 1) for (i in 1:4) { k[i] ~ dpois(r); bin[i] ~ dinterval(k[i], cuts) }"
    fit = bugs(body, {"k": [None, None, None, 4], "bin": [0, 1, 2, 1], "cuts": [2, 5]})

    def log_density(r):
        masses = np.diff([0 * r, stats.poisson.cdf(2, r), stats.poisson.cdf(5, r), 1 + 0 * r], axis=0)
        return np.log(masses).sum(axis=0) + stats.poisson.logpmf(4, r) + stats.gamma.logpdf(r, 4)

    assert moments(fit["r"]) == pytest.approx(on_a_grid(log_density, 0.01, 20), rel=1e-5)


@pytest.mark.parametrize(("letter", "power"), [("T", 0), ("I", 1)])
def test_truncation_is_normalised_and_censoring_is_not(letter, power):
    fit = bugs(f"m ~ dnorm(0, 1); x ~ dnorm(m, 1) {letter}(1, )")
    wanted = on_a_grid(lambda m: power * special.log_ndtr(m - 1) - m**2 / 2, -9, 9)
    assert moments(fit["m"]) == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(
    "body",
    [
        "a[1] ~ dnorm(0, 1) I(, a[2]); a[2] ~ dnorm(0, 1) I(a[1], )",
        "for (k in 1:2) { b[k] ~ dnorm(0, 1) } a[1:2] <- sort(b[])",
        "b ~ dnorm(0, 1); d ~ dnorm(0, 1) I(b, ); a[1] <- b; a[2] <- d",
        "for (k in 1:2) { a[k] ~ dnorm(0, 1) } constraint ~ dbern(step(a[2] - a[1]))",
    ],
)
def test_ordered_nodes_in_each_spelling(body):
    fit = bugs(f"{body}; y ~ dnorm(a[2], 1)", {"y": 1.5, "constraint": 1})
    wanted = on_a_grid(lambda x: special.log_ndtr(x) - x**2 / 2 - (x - 1.5) ** 2 / 2, -9, 9)
    assert moments(fit["a[2]"]) == pytest.approx(wanted, abs=max(4 * fit["a[2]"].error, 1e-5))


@pytest.mark.parametrize(
    "relation",
    [
        "zeros[i] <- 0; zeros[i] ~ dpois(1000 + x[i] - a + exp(a - x[i]))",
        "w[i] <- 1; w[i] ~ dbern(exp(a - x[i] - exp(a - x[i])) / 1000)",
    ],
)
def test_the_zeros_and_ones_tricks(relation):
    x = np.array([0.3, 1.9, 0.8, 1.1])
    fit = bugs(f"a ~ dnorm(0, 1) for (i in 1:4) {{ {relation} }}", {"x": x})
    wanted = on_a_grid(lambda a: stats.gumbel_r.logpdf(x[:, None], a).sum(axis=0) - a**2 / 2, -6, 4)
    assert moments(fit["a"]) == pytest.approx(wanted, rel=1e-6)
    assert fit.log_evidence is None


def test_real_zeros_stay_data():
    fit = bugs("r ~ dgamma(2, 1) for (i in 1:3) { k[i] ~ dpois(2 * r) }", {"k": [0, 0, 0]})
    assert fit.log_evidence.value == pytest.approx(-2 * math.log(7))


def test_a_gap_in_a_multivariate_normal():
    covariance = np.array([[1, 0.6], [0.6, 2]])
    body = "m ~ dnorm(0, 1) for (i in 1:2) { y[i, 1:2] ~ dmnorm(c(m, m), inverse(S)) }"
    fit = bugs(body, {"y": [[1, 2], [0.5, None]], "S": covariance})
    joint = 1 + np.kron(np.eye(2), covariance)
    assert fit["y[2,2]"].mean == pytest.approx(joint[3, :3] @ np.linalg.solve(joint[:3, :3], [1, 2, 0.5]))


def test_a_wishart_has_the_mean_k_over_r():
    fit = bugs(
        "W[1:2, 1:2] ~ dwish(R[, ], 9); S[1:2, 1:2] <- inverse(W[, ])", {"R": (r := np.array([[2, 0.5], [0.5, 1]]))}
    )
    assert fit["W"].mean == pytest.approx(9 * np.linalg.inv(r).ravel(), rel=1e-3)
    assert fit["S[2,1]"].mean == pytest.approx(0.5 / 6, abs=4 * fit["S[2,1]"].error)


def test_weights_of_a_category_are_normalised():
    fit = bugs("a ~ dgamma(2, 1) for (i in 1:3) { k[i] ~ dcat(c(a, 1, 2)) }", {"k": [1, 1, 3]})
    mass = [integrate.quad(lambda a, k=k: a ** (3 + k) * np.exp(-a) / (a + 3) ** 3, 0, np.inf)[0] for k in (0, 1)]
    assert fit["a"].mean == pytest.approx(mass[1] / mass[0], rel=1e-6)


def test_the_rank_of_each_of_many_nodes():
    """Of two exponentials, the one with the rate a is the larger with the chance b / (a + b)."""
    rates = np.arange(1.0, 601)
    body = "for (i in 1:N) { x[i] ~ dexp(a[i]); r[i] <- rank(x[], i) }"
    few = bugs(body, {"a": rates[:3], "N": 3})["r"]
    assert few.mean == pytest.approx(0.5 + (rates[:3] / (rates[:3, None] + rates[:3])).sum(axis=1), abs=0.02)
    assert bugs(body, {"a": rates, "N": 600}, monitor="x")["x[2]"].mean == pytest.approx(0.5)


def test_a_scaled_gamma_gives_the_sd_a_half_t():
    fit = bugs("tau ~ dscaled.gamma(2, 5); s <- 1 / sqrt(tau)", monitor="tau")
    assert fit.ask("P(s < 3)").value == pytest.approx(2 * stats.t.cdf(1.5, 5) - 1)


def test_dialects():
    text = """/* A JAGS comment */ var y[N], w[2]; data { N <- length(x); for (i in 1:N) { y[i] <- 2 * x[i] } }
    model; { for (i in 1:N - 1) y[i] ~ dnorm(my.mean, 1.) ; for (i in 5:1) { w[i] <- 0 } my.mean ~ dflat() }"""
    assert moments(priorly.fit(text, {"x": [1, 2, 9]})["my.mean"]) == pytest.approx((3, 0.5**0.5))


def test_nodes_of_one_array_may_rest_on_each_other_through_a_scalar():
    fit = bugs("half <- v[1] / 2; v[2] <- 3 * half; v[1] ~ dnorm(4, 1)")
    assert moments(fit["v[2]"]) == pytest.approx((6, 1.5))


def test_ones_that_may_be_data_keep_their_chance_below_1():
    fit = bugs("a ~ dunif(0, 1); won ~ dbern(2 * a)", {"won": 1})
    assert fit["a"].mean == pytest.approx(1 / 3, rel=1e-5)
