"""Chains about a Gaussian working model, and interpolated likelihoods, against integrals in NumPy and SciPy alone."""

import pickle

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import linalg, special, stats

import priorly
from priorly.errors import ImproperError, MethodError
from priorly.inference.mcmc.diagnosis import diagnose

RNG = np.random.default_rng(5)


def moments(logs, values):
    weights = special.softmax(logs, axis=None)
    mean = (weights * values).sum()
    return mean, np.sqrt((weights * (values - mean) ** 2).sum())


def assert_moments(marginal, mean, sd, reference_error=0.0):
    assert marginal.error < 0.07 * sd
    assert [marginal.mean, marginal.sd] == pytest.approx([mean, sd], abs=4.5 * marginal.error + reference_error * sd)


def assert_evidence(fit, expected, reference_error=0.0):
    assert fit.log_evidence.error < 0.15
    assert fit.log_evidence.value == pytest.approx(expected, abs=4.5 * fit.log_evidence.error + reference_error)


GROUP = np.repeat(np.arange(30), 4)
EFFECT = RNG.normal(0.3, 1.2, 30)[GROUP]
TIMES = RNG.weibull(1.5, 120) * np.exp(-EFFECT / 1.5)
ONE_WAY = {
    "logistic": (
        "Bernoulli(logistic(eta))",
        RNG.binomial(1, special.expit(EFFECT)),
        lambda y, e: stats.bernoulli.logpmf(y, special.expit(e)),
    ),
    "probit": (
        "Bernoulli(Phi(eta))",
        RNG.binomial(1, special.ndtr(EFFECT)),
        lambda y, e: special.log_ndtr((2 * y - 1) * e),
    ),
    "counts": (
        "NegativeBinomial(3, mean=exp(eta))",
        RNG.poisson(np.exp(EFFECT)),
        lambda y, e: stats.nbinom.logpmf(y, 3, 3 / (3 + np.exp(e))),
    ),
    "censored": (
        "Censored(Gamma(2, rate=exp(eta)), right=y == 1)",
        np.minimum(TIMES, 1),
        lambda y, e: np.where(y == 1, np.log1p(np.exp(e)) - np.exp(e), 2 * e + np.log(y) - np.exp(e) * y),
    ),
}
SPELLINGS = {
    "centred": "v[g] ~ Normal(a, s); eta = v[g]",
    "standard": "z[g] ~ Normal(0, 1); v[g] = a + s * z[g]; eta = v[g]",
    "positive": "r[g] ~ LogNormal(a, s); v[g] = log(r[g]); eta = log(r[g])",
}


def on_a_grid(y, log_likelihood):
    """The log posterior of a and s, with each group integrated out on a fine grid; and the first group's moments."""
    a, s, v = np.linspace(-2.5, 3, 56)[:, None], np.linspace(0.04, 5, 63), np.linspace(-14, 14, 1401)
    with np.errstate(divide="ignore"):
        rows = np.exp(log_likelihood(y[:, None], v).reshape(30, 4, -1).sum(axis=1))
    prior = np.exp(-(((v - a[..., None]) / s[:, None]) ** 2) / 2) * ((v[1] - v[0]) / np.sqrt(2 * np.pi) / s[:, None])
    groups = prior @ rows.T
    logs = np.log(groups).sum(axis=2) + stats.norm.logpdf(a, 0, 2) + stats.halfnorm.logpdf(s, 0, 2)
    mean, square = (
        (special.softmax(logs, axis=None) * (prior @ (rows[0] * v**k)) / groups[..., 0]).sum() for k in (1, 2)
    )
    evidence = special.logsumexp(logs) + np.log((a[1, 0] - a[0, 0]) * (s[1] - s[0]))
    return moments(logs, a), moments(logs, s), (mean, np.sqrt(square - mean**2)), evidence


@pytest.mark.parametrize(
    ("family", "spelling"),
    [*((family, "centred") for family in ONE_WAY), ("logistic", "standard"), ("counts", "positive")],
)
def test_one_grouping(family, spelling):
    law, y, log_likelihood = ONE_WAY[family]
    model = f"a ~ Normal(0, 2); s ~ HalfNormal(2); {SPELLINGS[spelling]}; y ~ {law}"
    fit = priorly.fit(model, {"g": GROUP, "y": y}, method="hmc")
    *expected, evidence = on_a_grid(y, log_likelihood)
    assert fit.diagnostics["ess"] > 1000
    for marginal, (mean, sd) in zip([fit["a"], fit["s"], fit["v"][0]], expected, strict=True):
        assert_moments(marginal, mean, sd)
    assert_evidence(fit, evidence)


ROW, COLUMN, X = np.arange(24) % 4, np.arange(24) // 8, RNG.normal(size=24)
COUNTS = RNG.poisson(np.exp(0.3 * X + 0.3 * (ROW - 1.5)))


def from_the_prior(log_likelihood, count=400_000):
    """Weighted draws of a, b, s, t, a correlation, and the effects of rows and columns."""
    rng = np.random.default_rng(0)
    a, b, s, t = rng.normal(0, 0.4, (4, count))
    z, r = rng.normal(size=(2, count, 4)), 2 * rng.beta(2, 2, count) - 1
    draws = {"a": a, "b": b, "s": np.abs(s), "t": np.abs(t), "r": r, "u": np.abs(s)[:, None] * z[0]}
    draws["v"] = np.abs(t)[:, None] * (r[:, None] * z[0] + np.sqrt(1 - r**2)[:, None] * z[1])
    draws["w"] = np.abs(t)[:, None] * z[1]
    logs = log_likelihood(**{name: own.reshape(count, -1) for name, own in draws.items()}).sum(axis=1)
    assert 1 / np.square(special.softmax(logs)).sum() > 10_000
    return draws, logs


def poisson(eta):
    return COUNTS * eta - np.exp(eta) - special.gammaln(COUNTS + 1)


@pytest.mark.parametrize(
    ("statements", "log_likelihood"),
    [
        (
            "u[i] ~ Normal(0, s); w[j] ~ Normal(0, t); y ~ Poisson(exp(a + b * x + u[i] + w[j]))",
            lambda a, b, u, w, **_: poisson(a + b * X + u[:, ROW] + w[:, COLUMN]),
        ),
        (
            "R ~ LKJ(2, eta=2); e[i] ~ MVN(0, sd=[s, t], cor=R); y ~ Poisson(exp(a + e[i][1] + (b + e[i][2]) * x))",
            lambda a, b, u, v, **_: poisson(a + u[:, ROW] + (b + v[:, ROW]) * X),
        ),
        (
            "u[i] ~ Normal(0, s); w[j] ~ Normal(0, t); p = logistic(b - 1 + w[j])\n"
            "y ~ p * Point(0) + (1 - p) * Poisson(exp(a + u[i]))",
            lambda a, b, u, w, **_: np.log(
                special.expit(b - 1 + w[:, COLUMN]) * (COUNTS == 0)
                + special.expit(1 - b - w[:, COLUMN]) * np.exp(poisson(a + u[:, ROW]))
            ),
        ),
        (
            "u[i] ~ Normal(0, s); w[j] ~ Normal(0, t); y ~ Normal(1 + a + u[i], exp(b + w[j]))",
            lambda a, b, u, w, **_: stats.norm.logpdf(COUNTS, 1 + a + u[:, ROW], np.exp(b + w[:, COLUMN])),
        ),
    ],
    ids=["crossed", "correlated slopes", "zero inflation", "a modelled scale"],
)
def test_several_groupings_and_predictors(statements, log_likelihood):
    table = {"i": ROW, "j": COLUMN, "x": X, "y": COUNTS}
    fit = priorly.fit(f"a, b ~ Normal(0, 0.4); s, t ~ HalfNormal(0.4); {statements}", table, method="hmc")
    draws, logs = from_the_prior(log_likelihood)
    for name in "abst":
        assert_moments(fit[name], *moments(logs, draws[name]), reference_error=0.03)
    assert_moments(fit["e"]["3,1"] if "e" in fit.names else fit["u"][3], *moments(logs, draws["u"][:, 3]), 0.03)
    assert_evidence(fit, special.logsumexp(logs) - np.log(len(logs)), 0.03)


def crossed(rows, first, second, seed=0):
    rng = np.random.default_rng(seed)
    i, j, x = np.arange(rows) % first, rng.permutation(rows) % second, rng.normal(size=rows)
    return {"i": i, "j": j, "x": x}, 0.3 + 0.5 * x + rng.normal(0, 0.8, first)[i] + rng.normal(0, 0.5, second)[j], rng


CROSSED = "a, b ~ Normal(0, 3); s, t ~ HalfNormal(1); u[i] ~ Normal(0, s); v[j] ~ Normal(0, t)"


@pytest.fixture(scope="module")
def crossed_fit():
    table, eta, rng = crossed(600, 60, 25)
    table["y"] = rng.binomial(1, special.expit(eta))
    return priorly.fit(f"{CROSSED}; y ~ Bernoulli(logistic(a + b * x + u[i] + v[j]))", table), table


def test_crossed_groups_go_to_the_chains_and_everything_works_on_them(crossed_fit, tmp_path):
    fit, table = crossed_fit
    assert fit.method == "hmc"
    draws = fit.to_arviz()["posterior"]
    a, b, u, v = (draws[name].values.reshape(-1, *draws[name].shape[2:]) for name in "abuv")
    chance = special.expit(a + b * 2 + u[:, 3] + v[:, 4]).mean()
    assert fit.ask("P(next(y, x=2, i=3, j=4) == 1)").value == pytest.approx(chance, abs=0.01)
    eta = a[:, None] + b[:, None] * table["x"] + u[:, table["i"]] + v[:, table["j"]]
    held_out = -special.logsumexp(np.logaddexp(0, (1 - 2 * table["y"]) * eta), axis=0) + np.log(len(a))
    assert fit.check().to_dict()["loo"]["value"] == pytest.approx(held_out.sum(), abs=1)
    fit.report(tmp_path / "fit.html")
    assert "Hamiltonian" in (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert pickle.loads(pickle.dumps(fit))["s"].mean == fit["s"].mean


def test_the_same_seed_gives_the_same_digits(crossed_fit):
    fit, table = crossed_fit
    again = priorly.fit(f"{CROSSED}; y ~ Bernoulli(logistic(a + b * x + u[i] + v[j]))", table)
    assert again["u"].mean.tolist() == fit["u"].mean.tolist()


def test_a_scale_of_three_groups_under_a_vague_prior_gets_no_false_sd():
    table, eta, rng = crossed(600, 60, 3)
    table["y"] = rng.poisson(np.exp(eta))
    model = "a ~ Flat(); s ~ HalfNormal(1); t ~ HalfNormal(1000); u[i] ~ Normal(0, s); v[j] ~ Normal(0, t)"
    fit = priorly.fit(f"{model}; y ~ Poisson(exp(a + u[i] + v[j]))", table, method="hmc")
    # The density of t falls as 1 / t² out to 1000, so that its sd is over 15, which 3,000 draws seldom show.
    assert np.isnan(fit["t"].sd) or fit["t"].sd + 3 * fit["t"].error > 15
    assert fit["s"].sd == pytest.approx(0.09, abs=0.04)


@pytest.mark.parametrize(
    ("model", "error", "words"),
    [
        ("u[i] ~ Normal(0, 1); v[j] ~ LogNormal(0, 1); y ~ Bernoulli(logistic(u[i] * v[j]))", MethodError, "multiply"),
        ("s ~ Normal(0, 3); z[i] ~ Normal(0, 1); y ~ Bernoulli(logistic(s * z[i]))", MethodError, "mode"),
        ("m, k ~ Gamma(2, 1); p[i] ~ Beta(m, k); y ~ Bernoulli(p[i])", MethodError, "no Gaussian working model"),
        (
            f"{CROSSED}; c, d ~ Flat(); y ~ Bernoulli(logistic(a + b + (c + d) * x + u[i] + v[j]))",
            ImproperError,
            "improper",
        ),
        ("s ~ LogFlat(); u[i] ~ Normal(0, s); (x > 0) ~ Bernoulli(logistic(u[i]))", ImproperError, "improper"),
    ],
)
def test_what_no_working_model_suits_is_refused(model, error, words):
    table, eta, rng = crossed(1500, 150, 25)
    with pytest.raises(error, match=words):
        priorly.fit(model, table | {"y": rng.binomial(1, special.expit(2 * eta))}, method="hmc")


def test_large_crossed_normal_groups_agree_with_dense_algebra():
    table, eta, rng = crossed(2400, 200, 170)
    y = rng.normal(eta)
    fit = priorly.fit(f"{CROSSED}; y ~ Normal(a + b * x + u[i] + v[j], 1)", table | {"y": y})
    assert any("interpolated" in note for note in fit.to_dict()["notes"])
    design = np.column_stack([np.eye(200)[table["i"]], np.eye(170)[table["j"]], np.ones(2400), table["x"]])
    gram, pull, contrast = design.T @ design, design.T @ y, np.eye(372)[7] - np.eye(372)[205]
    s, t = np.meshgrid(np.linspace(0.55, 1.15, 16), np.linspace(0.3, 0.78, 15))
    logs, means, variances = np.zeros((3, *s.shape))
    for at in np.ndindex(s.shape):
        prior = np.repeat([s[at], t[at], 3], [200, 170, 2]) ** 2
        root = np.linalg.cholesky(gram + np.diag(1 / prior))
        white, gap = linalg.solve_triangular(root, np.column_stack([pull, contrast]), lower=True).T
        log_determinant = np.log(prior * root.diagonal() ** 2).sum()
        logs[at] = (white @ white - y @ y - log_determinant - 2400 * np.log(2 * np.pi)) / 2
        means[at], variances[at] = gap @ white, gap @ gap
    logs += stats.halfnorm.logpdf(s) + stats.halfnorm.logpdf(t)
    assert_moments(fit["s"], *moments(logs, s), reference_error=1e-4)
    assert_moments(fit["t"], *moments(logs, t), reference_error=1e-4)
    mean, between = moments(logs, means)
    assert_moments(fit.ask("u[7] - v[5]").marginal, mean, np.sqrt(between**2 + moments(logs, variances)[0]), 1e-4)
    assert_evidence(fit, special.logsumexp(logs) + np.log((s[0, 1] - s[0, 0]) * (t[1, 0] - t[0, 0])), 1e-4)


def test_a_few_calibrated_draws_give_errors_that_hold():
    table, eta, rng = crossed(300, 30, 10)
    fit = priorly.fit(
        f"{CROSSED}; r ~ HalfNormal(1); y ~ Normal(a + b * x + u[i] + v[j], r)",
        table | {"y": rng.normal(eta)},
        method="importance",
    )
    whole = fit.posterior.parts[0].points
    few = whole.fewer(100)
    for function in (
        lambda s, t, r: s * s / (s * s + r * r / 10),
        lambda s, t, r: np.log(t + r),
        lambda s, t, r: s * t,
    ):
        of_all, of_few = (function(*(own.values[name][:, 0] for name in "str")) for own in (whole, few))
        mean, sd = moments(np.log(whole.weights + 1e-300), of_all)
        error = few.error_of(few.checks @ of_few)
        assert abs(few.weights @ of_few - mean) < 4 * error < 4 * 0.35 * sd / np.sqrt(len(few))


@pytest.mark.parametrize("correlation", [-0.4, 0.0, 0.9])
def test_the_diagnostics_are_those_of_arviz(correlation):
    chains = np.random.default_rng(1).standard_t(4, (4, 2000))
    for at in range(1, 2000):
        chains[:, at] += correlation * chains[:, at - 1]
    chains[0] += 0.2
    found = diagnose(["x"], chains[None])
    assert found.r_hat == pytest.approx(array_stats.rhat(chains), abs=1e-4)
    assert found.bulk_ess == pytest.approx(array_stats.ess(chains, method="bulk"), rel=0.02)
    assert found.tail_ess == pytest.approx(array_stats.ess(chains, method="tail", prob=(0.05, 0.95)), rel=0.02)


@pytest.fixture(scope="module")
def slopes_fit():
    rng, g = np.random.default_rng(2), np.repeat(np.arange(25), 8)
    table = {"g": g, "x": rng.normal(size=200), "y": rng.poisson(np.exp(1 + rng.normal(size=25)[g]))}
    groups = "s ~ HalfNormal(1)^2; R ~ LKJ(2); u[g] ~ MVN(0, sd=s, cor=R)"
    return priorly.fit(f"a ~ Normal(0, 2); {groups}; y ~ Poisson(exp(a + u[g][1] + u[g][2] * x))", table)


def test_each_slope_has_its_own_part_of_a_vector_of_sds(slopes_fit):
    assert slopes_fit.method == "hmc"
    draws = slopes_fit.draws(2000)["u"]
    assert [own.mean for own in slopes_fit["u"].values()] == pytest.approx(draws.mean(axis=0), abs=0.03)
    assert [own.sd for own in slopes_fit["u"].values()] == pytest.approx(draws.std(axis=0), rel=0.1)


def test_a_scale_near_zero_leaves_a_new_count_its_mean(slopes_fit):
    draws, found = slopes_fit.draws(2000), slopes_fit.ask("E(exp(next(u)[2]))")
    assert found.value == pytest.approx(np.exp(draws["s"][:, 1] ** 2 / 2).mean(), abs=0.01)
    rates = np.exp(draws["a"] + draws["u"][:, 0] + draws["u"][:, 25])
    assert slopes_fit.ask("E(next(y, g=0, x=1))").value == pytest.approx(rates.mean(), rel=0.03)


def test_ratings_in_many_cells_agree_with_importance_sampling():
    rng, g = np.random.default_rng(3), np.arange(240) % 8
    x = rng.normal(size=240)
    table = {"g": g, "x": x, "y": 1 + np.digitize(x + rng.normal(size=8)[g] + rng.logistic(size=240), [-1, 0, 1])}
    model = "b, u[g] ~ Normal(0, 1); c ~ Ordered(Normal(0, 2)^3); y ~ OrderedLogistic(b * x + u[g], c)"
    chains, weighted = (priorly.fit(model, table, method=method) for method in ("hmc", "importance"))
    for name in ("b", "c[1]", "c[3]", "u[2]"):
        assert_moments(chains[name], weighted[name].mean, weighted[name].sd, 0.03)
    assert_evidence(chains, weighted.log_evidence.value, 0.03)


def test_a_second_small_grouping_goes_to_the_chains_beside_a_shape():
    rng = np.random.default_rng(0)
    g, h = np.divmod(np.arange(200) // 2, 10)
    y = rng.gamma(3, np.exp(rng.normal(0, 0.6, 10)[g] + rng.normal(0, 0.4, 10)[h]) / 3)
    priors = "a ~ Normal(0, 3); s, t ~ HalfNormal(1); k ~ LogNormal(1, 2); u[g] ~ Normal(0, s); v[h] ~ Normal(0, t)"
    fit = priorly.fit(f"{priors}; y ~ Gamma(k, k / exp(a + u[g] + v[h]))", {"g": g, "h": h, "y": y})
    assert fit.method == "hmc"
    assert abs(fit["k"].mean - 3) < 3 * fit["k"].sd < 1.2
