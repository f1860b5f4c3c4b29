"""Importance sampling and NUTS against each other, against the deterministic methods, and against plain integrals."""

import math
from contextlib import suppress
from functools import cache

import jax
import numpy as np
import pytest
from inference.dense_grid import even, gauss_panels
from scipy import special, stats

import priorly
from priorly.inference.arithmetic import QUICK
from priorly.model.cells import Runs


def table():
    rng, rows = np.random.default_rng(0), 120
    x, g, h = rng.normal(size=(5, rows)), rng.integers(0, 12, rows), rng.integers(0, 5, rows)
    eta, effects = 0.3 + x[0] - 0.5 * x[1], rng.normal(0, 0.8, 12)[g]
    return {f"x{k + 1}": column for k, column in enumerate(x)} | {
        "g": g,
        "h": h,
        "won": rng.binomial(1, special.expit(eta + effects)),
        "k": rng.poisson(np.exp(eta / 2 + effects)),
        "y": eta + effects + rng.standard_t(5, rows),
        "t": rng.weibull(1.5, rows) * np.exp(eta / 2),
        "cut": rng.binomial(1, 0.2, rows),
        "two": rng.normal(np.where(rng.random(rows) < 0.4, -2.5, 2.5)),
        "apart": 1 * (x[0] > 0),
    }


DATA = table()
FIVE = "b ~ Normal(0, 2)^5; "
MODELS = {
    "beta-binomial": "p ~ Beta(2, 3); s ~ Binomial(20, p); s = 3",
    "normal": "m ~ Normal(0, 10); v ~ InverseGamma(3, 2); y ~ Normal(m, var=v)",
    "dirichlet": "p ~ Dirichlet([1, 2, 1]); c ~ Multinomial(12, p); c = [2, 7, 3]",
    "schools": "mu ~ Normal(0, 5); tau ~ HalfCauchy(5); a[row] ~ Normal(mu, tau); e ~ Normal(a[row], se); "
    "e = [28, 8, -3, 7, -1, 1, 18, 12]; se = [15, 10, 16, 11, 9, 11, 10, 18]",
    "gamma-poisson": "a, b ~ Exponential(0.5); r[g] ~ Gamma(a, b); k ~ Poisson(r[g])",
    "crossed": "s, u ~ HalfNormal(2); b ~ Normal(0, 3); a[g] ~ Normal(0, u); c[h] ~ Normal(0, 1); "
    "y ~ Normal(a[g] + c[h] + b * x1, s)",
    "robust": "a, b ~ Normal(0, 5); s ~ HalfNormal(3); y ~ StudentT(4, a + b * x1, s)",
    "survival": "a, b ~ Normal(0, 2); c ~ Gamma(2, 1); t ~ Censored(Weibull(c, exp(a + b * x1)), right=cut)",
    "ordered mixture": "m1 ~ Normal(0, 4); m2 ~ Truncated(Normal(0, 4), lower=m1); w ~ Beta(2, 2); "
    "two ~ w * Normal(m1, 1) + (1 - w) * Normal(m2, 1)",
    "change point": "c ~ DiscreteUniform(0, 11); a, b ~ Normal(0, 1); k ~ Poisson(exp(a + b * (g > c)))",
    "restricted": "a ~ Normal(1, 2); b ~ Normal(0, 1); k ~ Poisson(a + b * x1)",
    "logistic": FIVE + "won ~ Bernoulli(logistic(dot(b, x1..x5)))",
    "mixed logistic": "mu, b ~ Normal(0, 3); tau ~ HalfNormal(1); a[g] ~ Normal(mu, tau); "
    "won ~ Bernoulli(logistic(a[g] + b * x1))",
}


@cache
def fitted(name, method, seed=0):
    model = MODELS[name]
    return priorly.fit(model, None if " = " in model else DATA, method=method, seed=seed)


def test_a_uniform_prior_on_an_sd_is_sampled_like_a_nearly_uniform_one():
    """Integrating it out would leave a density whose gradient only NumPy could give, far too slowly."""
    fit, other = (
        priorly.fit(f"a[g] ~ Laplace(0, 1); s ~ {prior}; y ~ Normal(a[g], s)", DATA)
        for prior in ("Uniform(0, 9)", "Truncated(Logistic(0, 1e4), lower=0, upper=9)")
    )
    assert fit.method == "importance"
    assert abs(fit["s"].mean - other["s"].mean) < 4 * math.hypot(fit["s"].error, other["s"].error)


def scores(fit, other):
    """The gaps between two answers, in their joint standard errors."""
    ours, theirs = (own.to_dict() for own in (fit, other))
    gaps = {"evidence": (*(own["log_evidence"][key] for key in ("value", "error") for own in (ours, theirs)),)}
    for name, a in ours["parameters"].items():
        b = theirs["parameters"][name]
        gaps |= {f"{name} {key}": (a[key], b[key], a["error"], b["error"]) for key in ("mean", "sd")}
        for side in (0, 1) if a["interval"][0] % 1 else ():
            gaps[f"{name} end {side}"] = (
                *(own["interval"][side] for own in (a, b)),
                a["interval_error"],
                b["interval_error"],
            )
    return {what: (a - b) / math.hypot(*errors) for what, (a, b, *errors) in gaps.items()}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_every_method_agrees_within_its_error(name):
    fits = [fitted(name, method) for method in ("importance", "nuts")]
    assert [fit.method for fit in fits] == ["importance", "nuts"]
    assert fits[0].diagnostics["pareto_k"] < 0.7
    assert fits[0].diagnostics["ess"] > 4000
    assert fits[1].diagnostics["r_hat"] < 1.01
    assert min(fits[1].diagnostics["ess"], fits[1].diagnostics["tail_ess"]) > 1000
    if "logistic" not in name:
        fits.append(fitted(name, None))
        assert fits[-1].method in ("exact", "quadrature")
    for at, fit in enumerate(fits):
        for other in fits[:at]:
            assert {what: z for what, z in scores(fit, other).items() if not abs(z) < 4.5} == {}


@pytest.mark.parametrize("name", ["robust", "schools"])
@pytest.mark.slow
def test_errors_are_neither_too_small_nor_far_too_large(name):
    gaps = [scores(fitted(name, "importance", seed), fitted(name, None)) for seed in range(20)]
    assert 0.6 < np.std([gap["evidence"] for gap in gaps]) < 1.4
    assert 0.4 < np.sqrt(np.mean([np.square(list(gap.values())) for gap in gaps])) < 1.15


def test_the_error_of_a_quantile_does_not_hang_on_the_spacing_of_a_few_draws():
    """Mirrored pairs leave the cdf at the median so small an error that only a handful of draws lie within it."""
    model, exact = "r ~ Gamma(2, 1); k ~ Poisson(r); k = [50, 63]", stats.gamma(115, scale=1 / 3)
    laws = [priorly.fit(model, method="importance", seed=seed)["r"] for seed in range(60)]
    for p in (0.5, 0.025):
        errors = np.array([law.quantile_error(p) for law in laws])
        scatter = np.sqrt(np.mean([(law.quantile(p) - exact.ppf(p)) ** 2 for law in laws]))
        assert errors.min() > 0.6 * scatter
        assert errors.mean() < 1.5 * scatter


def growth_curve():
    """Like the dugongs of the BUGS examples: a straight line fits badly, but is reached by a vast range of a and b."""
    rng, age = np.random.default_rng(2), np.linspace(1, 30, 27)
    return {"age": age, "length": rng.normal(2.65 - 0.87**age, 0.1)}


@pytest.mark.parametrize(
    ("method", "noise"), [("importance", "Normal("), ("nuts", "Normal("), ("importance", "StudentT(30, ")]
)
@pytest.mark.slow
def test_no_sd_is_given_where_a_far_ridge_would_change_it(method, noise):
    model = "a, b ~ Normal(0, {}); g ~ Uniform(0.5, 1); s ~ LogNormal(-2, 1); length ~ {}a - b * g^age, s)"
    fit = priorly.fit(model.format(1000, noise), growth_curve(), method=method)
    assert math.isnan(fit["a"].sd)
    assert math.isnan(fit.ask("SD(a + b)").value)
    assert math.isfinite(fit["g"].sd + fit["s"].sd + fit.ask("SD(a - b)").value)
    if noise == "Normal(":
        true = priorly.fit(model.format(1000, noise), growth_curve())["a"]
        assert true.sd > 2 * fit.draws(1000)["a"].std()
        assert abs(fit["a"].mean - true.mean) < 4 * fit["a"].error < 0.1
    if method == "importance":
        assert math.isfinite(priorly.fit(model.format(2, noise), growth_curve(), method=method)["a"].sd)


ASKEW = "a, b ~ Flat(); y ~ StudentT({}, a + b, 1); z ~ Normal(a - b, 1); y = 1; z = 0"


@pytest.mark.slow
def test_a_heavy_tail_askew_to_the_axes():
    """Along this ridge the weights have a Pareto k of just 0.7, so a seed may rightly be declined."""
    answers = []
    for seed in range(16):
        with suppress(priorly.MethodError):
            answers.append(priorly.fit(ASKEW.format(1.5), method="importance", seed=seed)["a"])
    assert answers
    for heavy in answers:
        assert not math.isfinite(heavy.sd)
        assert abs(heavy.median - 0.5) < 4.5 * heavy.quantile_error(0.5)


def test_a_lighter_tail_askew_to_the_axes_keeps_its_sd():
    light = priorly.fit(ASKEW.format(7), method="importance")["a"]
    assert abs(light.sd - math.sqrt(7 / 5 + 1) / 2) < 4 * light.error
    assert light.error < 0.1 * light.sd


def test_a_separated_dummy_under_a_vague_prior():
    """The data say only that c is above a few, so it is all but HalfNormal."""
    dummy = np.arange(120) < 10
    model = "a, c ~ Normal(0, 1000); b ~ Normal(0, 1000)^4; won ~ Bernoulli(logistic(a + c * d + dot(b, x1..x4)))"
    c = priorly.fit(model, DATA | {"d": 1 * dummy, "won": DATA["won"] | dummy}, method="importance")["c"]
    assert np.abs([c.mean, c.sd] - np.sqrt([2 / np.pi, 1 - 2 / np.pi]) * 1000).max() < 4 * c.error < 60


@pytest.mark.parametrize("size", [1, 7])
def test_quick_sums_of_softplus_survive_overflow(size):
    rng = np.random.default_rng(0)
    groups, x = np.sort(rng.integers(size, size=333)), rng.normal(size=(4, 333)) * [[1], [5], [40], [1e4]]
    expected = [np.bincount(groups, row) for row in np.logaddexp(0, x)]
    with np.errstate(over="ignore"):
        assert QUICK.add_up_softplus(x, Runs.of(groups), size) == pytest.approx(np.array(expected), abs=2e-5, rel=1e-12)


def test_group_effects_against_a_plain_integral():
    wins, trials = np.array([0, 2, 5, 9, 1, 4]), np.array([4, 10, 10, 10, 3, 12])
    model = "mu ~ Normal(0, 2); tau ~ HalfNormal(1); a[row] ~ Normal(mu, tau); s ~ Binomial(n, logistic(a[row]))"
    fit = priorly.fit(model, {"s": wins, "n": trials})
    (mu, of_mu), (tau, of_tau), (z, of_z) = (gauss_panels(even(*ends, 6)) for ends in [(-5, 5), (0, 6), (-7, 7)])
    a = mu[:, None, None] + tau[:, None] * z
    terms = (
        stats.binom.pmf(wins[:, None, None, None], trials[:, None, None, None], special.expit(a))
        * stats.norm.pdf(z)
        * of_z
    )
    joint = terms.sum(axis=3).prod(axis=0) * np.outer(
        stats.norm.pdf(mu, 0, 2) * of_mu, stats.halfnorm.pdf(tau) * of_tau
    )
    first = (terms[0] * a).sum(axis=2) / terms[0].sum(axis=2)
    assert fit.method == "importance"
    assert abs(fit.log_evidence.value - np.log(joint.sum())) < 4 * fit.log_evidence.error < 0.05
    for name, values in {"tau": tau, "a[1]": first}.items():
        assert abs(fit[name].mean - (joint * values).sum() / joint.sum()) < 4 * fit[name].error
        assert fit[name].error < 2 * 0.015 * fit[name].sd  # Twice what the method aims for.


@pytest.mark.parametrize("method", ["importance", "nuts"])
@pytest.mark.parametrize(
    "question",
    ["P(a[1] > a[2])", "P(tau < 1 and mu > 4)", "E(a[1] | tau > 3)", "SD(a[1] - a[3])", "quantile(a[7], 0.9)",
     "pdf(mu, 4)", 'P(next(e, row="new", se=10) > 45)', "E(max(a))"],
)  # fmt: skip
def test_questions(method, question):
    answer, expected = fitted("schools", method).ask(question), fitted("schools", None).ask(question)
    assert answer.method == method
    assert abs(answer.value - expected.value) < 4 * math.hypot(answer.error, expected.error)
    assert 0 < answer.error < 0.25 * abs(expected.value)


def test_a_far_tail_comes_from_the_exact_conditionals():
    question = "P(mu > 25)"
    answer, expected = (fitted("schools", method).ask(question) for method in ("importance", None))
    assert expected.value < 1e-7
    assert abs(answer.value - expected.value) < 4 * answer.error < expected.value


def test_independent_parts_are_joined():
    model = "c ~ Normal(0, 1)^5; cut ~ Bernoulli(Phi(dot(c, x1..x5))); p ~ Beta(1, 1); apart ~ Bernoulli(p); "
    fit = priorly.fit(model + MODELS["logistic"], DATA)
    total = fit.ask("b[1] + c[1] + p")
    parts = [fit[name] for name in ("b[1]", "c[1]", "p")]
    assert total.value == pytest.approx(sum(part.mean for part in parts), abs=4 * total.error)
    assert total.marginal.sd == pytest.approx(math.hypot(*(part.sd for part in parts)), abs=4 * total.error)
    assert (fit["p"].method, fit.method) == ("exact", "importance")


def test_predictions_and_draws():
    fit, row = fitted("logistic", None), {f"x{k}": [0.5] for k in range(1, 6)}
    chances = special.expit(fit.draws(20_000)["b"].sum(axis=1) / 2)
    assert fit.predict(row).mean == pytest.approx([chances.mean()], abs=0.003)


@pytest.mark.parametrize("method", ["importance", "nuts"])
def test_the_seed_settles_the_answer(method):
    again = priorly.fit(MODELS["beta-binomial"], method=method)
    assert again.to_dict() == fitted("beta-binomial", method).to_dict()
    assert method == "nuts" or again["p"].mean != fitted("beta-binomial", method, 1)["p"].mean


def test_the_callers_settings_of_jax_are_left_alone():
    assert fitted("beta-binomial", "nuts").method == "nuts"
    assert jax.numpy.ones(1).dtype == np.float32


def test_units_and_offsets_do_not_matter():
    model = "a ~ Flat(); b ~ Flat()^4; s ~ LogFlat(); y ~ StudentT(4, a + dot(b, x1..x4), s)"
    plain = priorly.fit(model, DATA)
    for unit, offset in [(1e-8, 0), (1e8, 0), (1, 1e8)]:
        fit = priorly.fit(model, DATA | {"y": DATA["y"] * unit + offset})
        assert (fit["a"].mean - offset) / unit == pytest.approx(plain["a"].mean, abs=6 * plain["a"].error)
        assert fit["s"].mean / unit == pytest.approx(plain["s"].mean, abs=6 * plain["s"].error)


def test_separate_modes_are_weighed():
    model = "a ~ Normal(0.5, 2); b ~ Normal(0, 2); y ~ StudentT(4, a^2 * x1 + b * x2, 1)"
    fit, expected = priorly.fit(model, DATA, method="importance"), priorly.fit(model, DATA)
    assert fit.ask("P(a > 0)").value == pytest.approx(expected.ask("P(a > 0)").value, abs=0.03)
    assert "2 modes" in fit.summary()
    assert len(fit["a"].hpd()) == 2


def test_models_are_compared_by_any_method():
    models = [MODELS["mixed logistic"], MODELS["logistic"], "p ~ Beta(1, 1); won ~ Bernoulli(p)"]
    first, second, _ = priorly.compare(*models, data=DATA).models
    expected = fitted("mixed logistic", "nuts").log_evidence.value - fitted("logistic", "nuts").log_evidence.value
    assert first.log_bayes_factor - second.log_bayes_factor == pytest.approx(expected, abs=0.06)


def test_moments_that_do_not_exist():
    fit = priorly.fit(
        "a ~ Cauchy(0, 1); b ~ Normal(0, 1); s = [1, 1, 1]; s ~ Bernoulli(logistic(a + b))", method="nuts"
    )
    assert (fit["a"].mean, fit["a"].sd, math.isfinite(fit["a"].median)) == (math.inf, math.inf, True)
    assert math.isnan(fit.ask("E(1 / b)").value)
    assert math.isfinite(fit.ask("E(exp(b))").value)


def test_what_importance_sampling_declines_goes_on_to_the_chains():
    model = "v ~ Normal(0, 3); a[g] ~ Normal(0, exp(v / 2)); b[g] ~ Normal(0, 1); "
    model += "won ~ Bernoulli(logistic(a[g] + b[g] * x1))"
    with pytest.raises(priorly.MethodError, match="over 121 unknowns"):
        priorly.fit(model, DATA | {"g": np.arange(120) // 2}, method="importance")
    fit = priorly.fit(model, DATA | {"g": np.arange(120) // 2})
    assert fit.method == "hmc"
    assert "passed over" in fit.explain()


def test_nuts_centres_where_the_data_are_strong():
    rng = np.random.default_rng(1)
    counts = {"s": rng.binomial(10**6, special.expit(rng.normal(0, 1, 8))), "n": [10**6] * 8}
    model = "mu ~ Normal(0, 2); tau ~ HalfNormal(2); a[row] ~ Normal(mu, tau); s ~ Binomial(n, logistic(a[row]))"
    fit = priorly.fit(model, counts, method="nuts")
    assert fit.to_arviz()["sample_stats"]["n_steps"].mean() < 16
    assert {what: z for what, z in scores(fit, priorly.fit(model, counts)).items() if not abs(z) < 4.5} == {}


@pytest.mark.parametrize("method", [None, "nuts"])
@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("b ~ Flat()^5; apart ~ Bernoulli(logistic(dot(b, x1..x5)))", "b"),
        ("a ~ Flat(); b ~ Flat()^4; won ~ Bernoulli(logistic(a * (x1 + x2) + dot(b, x1..x4)))", "a|b"),
        ("tau ~ LogFlat(); mu ~ Normal(0, 1); a[g] ~ Normal(mu, tau); k ~ Poisson(exp(a[g]))", "tau"),
        (FIVE + "nu ~ HalfFlat(); y ~ StudentT(nu, dot(b, x1..x5), 1)", "nu"),
    ],
)
def test_an_improper_posterior_is_refused(method, model, name):
    with pytest.raises(priorly.ImproperError, match=f"as ({name}) goes"):
        priorly.fit(model, DATA, method=method)


@pytest.mark.parametrize("method", [None, "nuts"])
@pytest.mark.parametrize(
    "likelihood",
    [
        "a, b ~ Normal(0, 5); w ~ Beta(2, 2); two ~ w * Normal(a, s) + (1 - w) * Normal(b, u)",
        "m ~ Normal(0, 5)^2; w ~ Dirichlet([2, 2]); z[row] ~ Categorical(w); "
        "two ~ Normal(m[z[row]], where(z[row] == 1, s, u))",
    ],
)
def test_exchangeable_components_are_not_averaged(method, likelihood):
    with pytest.raises(priorly.MethodError, match=r"trade places.*in order"):
        priorly.fit(f"s, u ~ HalfNormal(2); {likelihood}", DATA, method=method)


def test_estimates_are_not_simulated():
    with pytest.raises(priorly.MethodError, match="give tau a prior"):
        priorly.fit("tau ~ Estimated(); a[g] ~ Normal(0, tau); k ~ Poisson(exp(a[g]))", DATA)


@pytest.mark.parametrize("typed", [False, True])
def test_probabilities_may_be_shares_of_one_total(typed):
    data = {"x": [-1.0, 0, 1, 2], "z": [1, 3, 2, 2]}
    values = "".join(f"; {name} = {column}" for name, column in data.items()) * typed
    model = "a ~ Normal(0, 1); e = exp(a * x); z ~ Categorical([1 / (2 + e), e / (2 + e), {} / (2 + e)])" + values
    a = np.linspace(-9, 9, 2001)
    weights = stats.norm.pdf(a) * np.exp(3 * a) / np.prod([2 + np.exp(a * x) for x in data["x"]], axis=0)
    assert priorly.fit(model.format(1), None if typed else data)["a"].mean == pytest.approx(a @ weights / weights.sum())
    with pytest.raises(priorly.ModelError, match="sum to 1"):
        priorly.fit(model.format(2), None if typed else data)
