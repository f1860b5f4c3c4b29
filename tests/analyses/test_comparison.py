"""Bayes factors, what cannot be compared, and Lindley's table."""

import json
import math

import numpy as np
import pytest
from scipy import integrate, stats

import priorly
from priorly.api.comparing import Comparison
from priorly.errors import ImproperError, ModelError

FAIR = "x ~ Binomial(20, 0.5); x = 15"
BENT = "p ~ Beta(1, 1); x ~ Binomial(20, p); x = 15"
HEADS = "p ~ Beta(8, 2); x ~ Binomial(20, p); x = 15"
EVIDENCES = np.array([stats.binom.pmf(15, 20, 0.5), 1 / 21, stats.betabinom.pmf(15, 20, 8, 2)])
Y = np.array([1.3, 0.4, 2.2, 0.9, 3.1, 1.7, 0.6, 1.1])
X = np.array([1.0, 0, 2, 2, 3, 1, 1, 0])
DATA = {"y": Y, "x": X, "gap": [None, *X[1:]], "hole": [*X[:-1], None], "g": list("abababac")}


@pytest.mark.parametrize("odds", [None, [6, 1, 3]])
def test_probabilities_follow_from_evidences_and_odds(odds):
    models = priorly.compare(FAIR, BENT, HEADS, prior_odds=odds).models
    joint = EVIDENCES * (odds or 1)
    assert [m.log_evidence.value for m in models] == pytest.approx(np.log(EVIDENCES), abs=1e-12)
    assert [m.log_bayes_factor for m in models] == pytest.approx(np.log(EVIDENCES / EVIDENCES.max()), abs=1e-12)
    assert [m.probability for m in models] == pytest.approx(joint / joint.sum(), rel=1e-12)


def test_different_families_on_one_table():
    models = priorly.compare("r ~ Exp(1); y ~ Exp(r)", "m ~ Normal(0, 1); Y ~ LogNormal(m, 1)", data=DATA).models
    exponential = integrate.quad(lambda r: r**8 * np.exp(-r * (1 + Y.sum())), 0, 20, epsabs=0)[0]
    lognormal = stats.multivariate_normal(cov=np.eye(8) + 1).pdf(np.log(Y)) / Y.prod()
    assert models[0].probability == pytest.approx(exponential / (exponential + lognormal), rel=1e-9)


def test_labels_may_be_listed_in_any_order():
    known = 'g ~ Categorical([0.1, 0.4, 0.5], labels=["c", "b", "a"])'
    models = priorly.compare(known, "p ~ Dirichlet([1, 1, 1]); g ~ Categorical(p)", data=DATA).models
    urn = math.factorial(4) * math.factorial(3) * 2 / math.factorial(10)
    assert [m.log_evidence.value for m in models] == pytest.approx(np.log([0.1 * 0.4**3 * 0.5**4, urn]), abs=1e-12)


def test_an_extreme_bayes_factor_stays_in_logs():
    data = "x = 900000"
    result = priorly.compare(f"x ~ Binomial(1e6, 0.5); {data}", f"p ~ Beta(1, 1); x ~ Binomial(1e6, p); {data}")
    expected = stats.binom.logpmf(900000, 10**6, 0.5) + math.log(1e6 + 1)
    null, alternative = json.loads(json.dumps(result.to_dict(), allow_nan=False))["models"]
    assert null["log_probability"] == pytest.approx(expected, rel=1e-12)
    assert (null["probability"], alternative["probability"]) == (0, 1)
    assert f"e{math.floor(expected / math.log(10))}" in result.summary()


@pytest.mark.parametrize(
    ("first", "second", "kind", "words"),
    [
        ("y ~ Exp(1)", "r ~ LogFlat(); y ~ Exp(r)", ImproperError, "Model 2 .* prior of r is improper"),
        ("r ~ Jeffreys(); y ~ Exp(r)", "y ~ Exp(1)", ImproperError, "Model 1 has no evidence"),
        ("y ~ Exp(1)", "r ~ Estimated(); y ~ Exp(r)", ImproperError, "Model 2 has no evidence"),
        ("y ~ Exp(1)", "x ~ Exp(1)", ModelError, "observes y, but model 2 observes x"),
        ("y ~ Exp(1)", "y, x ~ Exp(1)", ModelError, "observes y, x"),
        ("y ~ Exp(1)", "log(y) ~ Normal(0, 1)", ModelError, "LogNormal"),
        ("z = y; z ~ Exp(1)", "z = 2 * y; z ~ Exp(1)", ModelError, "observe"),
        ("y ~ Exp(1)", "y ~ Exp(1 + gap)", ModelError, r"\(8 and 7 rows\)"),
        ("y ~ Exp(1 + hole)", "y ~ Exp(1 + gap)", ModelError, "different rows"),
        ("x ~ Poisson(1)", "x ~ Normal(1, 1)", ModelError, "a probability and the other a density"),
        ("y ~ Exp(1)", "y ~ Censored(Exp(1), right=y > 2)", ModelError, "censored"),
        ("y ~ Censored(Exp(1), right=x == 0)", "y ~ Censored(Exp(1), right=x == 2)", ModelError, "censored"),
        ("x ~ Exp(1)", "x ~ 0.5 * Point(0) + 0.5 * Exp(1)", ModelError, "point masses"),
    ],
)
def test_what_cannot_be_compared(first, second, kind, words):
    with pytest.raises(kind, match=words):
        priorly.compare(first, second, data=DATA)


@pytest.mark.parametrize(
    ("models", "odds", "words"),
    [
        ([FAIR], None, "two or more"),
        ([FAIR, BENT], [1], "2 positive numbers"),
        ([FAIR, BENT], "3:1", "2 positive numbers"),
        ([FAIR, BENT], [1, 0], "2 positive numbers"),
        ([FAIR, BENT], [1, math.nan], "2 positive numbers"),
        ([FAIR, "x ~ Binomial(20, 0.5)"], None, "observes nothing"),
        ([FAIR, "x ~ Binomial(20, 0.5); x = 14"], None, "different rows or values"),
        ([f"x ~ Normal(0, {s}); n(x) = 9; mean(x) = 1; sd(x) = {s}" for s in (1, 2)], None, "different rows or values"),
    ],
)
def test_other_refusals(models, odds, words):
    with pytest.raises(ModelError, match=words):
        priorly.compare(*models, prior_odds=odds)


@pytest.mark.parametrize("rival", ["y ~ Normal(1, 1)", "r ~ Exp(1); y ~ Exp(r)"])
def test_summaries_compare_as_their_rows_do(rival):
    models = [rival, "m ~ Normal(0, 2); y ~ Normal(m, 1)"]
    summaries = f"; n(y) = 8; mean(y) = {Y.mean()}; sd(y) = {Y.std(ddof=1)}"
    expected = priorly.compare(*models, data=DATA).models[0].probability
    assert priorly.compare(*(model + summaries for model in models)).models[0].probability == pytest.approx(expected)


def test_lindleys_table_for_a_normal_mean():
    lindley = priorly.compare("m ~ Normal(1, 2); y ~ Normal(m, 1)", "y ~ Normal(1, 1)", data=DATA).lindley
    assert (lindley.null, lindley.name, lindley.value) == (1, "m", 1)
    assert lindley.p_value == pytest.approx(2 * stats.norm.sf((Y.mean() - 1) * math.sqrt(8)), rel=1e-6)
    assert [row.width for row in lindley.widths] == pytest.approx(2 * 10.0 ** np.arange(-3, 4))
    assert [row.given for row in lindley.widths] == [False] * 3 + [True] + [False] * 3
    for row in lindley.widths:
        null, alternative = stats.norm.logpdf(Y.mean(), 1, np.sqrt([1 / 8, 1 / 8 + row.width**2]))
        assert row.log_bayes_factor == pytest.approx(null - alternative, abs=1e-9)


@pytest.mark.parametrize("prior", ["Beta(1, 1)", "Beta(30, 10)"])
def test_a_wide_enough_prior_on_a_probability_favours_the_null(prior):
    rows = priorly.compare(FAIR, BENT.replace("Beta(1, 1)", prior)).lindley.widths
    for row in rows:
        a, b = (float(part.split("=")[1]) for part in row.prior.rstrip(")").split(","))
        assert row.log_bayes_factor == pytest.approx(np.log(EVIDENCES[0] / stats.betabinom.pmf(15, 20, a, b)), abs=1e-7)
    assert rows[-1].log_bayes_factor > 0


def chi_squared(statistic):
    return stats.chi2.sf(statistic, 1)


G_TEST = stats.power_divergence([15, 5], lambda_="log-likelihood").pvalue


@pytest.mark.parametrize("prior", ["Beta(1, 1)", "Beta(300, 200)", "Uniform(0.4, 0.6)", "Uniform(0.5, 1)"])
def test_the_p_value_does_not_depend_on_the_prior(prior):
    assert priorly.compare(FAIR, BENT.replace("Beta(1, 1)", prior)).lindley.p_value == pytest.approx(G_TEST, rel=1e-6)


@pytest.mark.parametrize(
    ("null", "alternative", "expected"),
    [
        (
            "x ~ Poisson(2)",
            "r ~ Gamma(2, 1); x ~ Poisson(r)",
            chi_squared(2 * (stats.poisson.logpmf(X, X.mean()) - stats.poisson.logpmf(X, 2)).sum()),
        ),
        (
            "v ~ InvGamma(2, 2); y ~ Normal(1, var=v)",
            "v ~ InvGamma(2, 2); m ~ Normal(1, 3); y ~ Normal(m, var=v)",
            chi_squared(8 * np.log1p(stats.ttest_1samp(Y, 1).statistic ** 2 / 7)),
        ),
        (
            "v ~ InvGamma(2, 2); y ~ Normal(0, var=v)",
            "v ~ InvGamma(2, 2); m ~ Normal(0, var=4 * v); y ~ Normal(m, var=v)",
            chi_squared(8 * np.log1p(stats.ttest_1samp(Y, 0).statistic ** 2 / 7)),
        ),
        (
            "v ~ InvGamma(2, 2); a ~ Normal(0, var=v); y ~ Normal(a, var=v)",
            "v ~ InvGamma(2, 2); a, b ~ Normal(0, var=v); y ~ Normal(a + b * x, var=v)",
            chi_squared(-8 * np.log1p(-(stats.pearsonr(X, Y).statistic ** 2))),
        ),
        (
            "a ~ Normal(0, 3); y ~ Normal(a, 1)",
            "a, b ~ Normal(0, 3); y ~ Normal(a + b * x, 1)",
            chi_squared(8 * Y.var() * stats.pearsonr(X, Y).statistic ** 2),
        ),
    ],
)
def test_the_p_value_maximises_over_other_unknowns(null, alternative, expected):
    result = priorly.compare(null, alternative, data=DATA)
    assert result.lindley.p_value == pytest.approx(expected, rel=1e-6)
    (given,) = [row for row in result.lindley.widths if row.given]
    assert given.log_bayes_factor == pytest.approx(
        result.models[0].log_bayes_factor - result.models[1].log_bayes_factor
    )
    assert len(result.lindley.widths) == 7


def test_a_prior_in_units_of_the_sd_is_widened_in_those_units():
    null = "v ~ InvGamma(2, 2); y ~ Normal(0, var=v)"
    alternative = "v ~ InvGamma(2, 2); m ~ Normal(0, var={} * v); y ~ Normal(m, var=v)"
    row = priorly.compare(null, alternative.format(4), data=DATA).lindley.widths[4]
    evidences = [stats.multivariate_t(shape=np.eye(8) + g, df=4).logpdf(Y) for g in (0, 400)]
    assert row.log_bayes_factor == pytest.approx(evidences[0] - evidences[1], abs=1e-9)


@pytest.mark.parametrize(("method", "rows"), [("importance", 7), ("metropolis", 3)])
def test_the_row_of_the_given_prior_is_the_comparison_itself_whatever_the_seed(method, rows):
    null, rival = "y ~ StudentT(4, 1, 1)", "m ~ Normal(1, 3); y ~ StudentT(4, m, 1)"
    fits = [priorly.fit(null, DATA), priorly.fit(rival, DATA, method=method, seed=5)]
    result = Comparison([fit.posterior for fit in fits], None)
    (given,) = [row for row in result.lindley.widths if row.given]
    first, second = (model.log_evidence for model in result.models)
    assert (given.log_bayes_factor, given.error) == (first.value - second.value, first.error + second.error)
    assert len(result.lindley.widths) == rows


def test_a_prior_too_narrow_for_doubles_is_not_widened():
    rows = priorly.compare("x ~ Poisson(2)", "r ~ Gamma(2, 1e308); x ~ Poisson(r)", data=DATA).lindley.widths
    assert [row.given for row in rows] == [True]


def test_no_p_value_where_the_unknown_moves_the_support():
    result = priorly.compare("y ~ Uniform(0, 4)", "t ~ Pareto(shape=1, scale=1); y ~ Uniform(0, t)", data=DATA)
    assert result.to_dict()["lindley"]["p_value"] is None
    assert "No p-value" in result.summary()


@pytest.mark.parametrize("models", [(BENT, HEADS), (FAIR, BENT, HEADS), (FAIR, "r ~ Exp(1); x ~ Poisson(r); x = 15")])
def test_no_table_without_a_point_null(models):
    assert priorly.compare(*models).lindley is None


def log_bayes_factor(first, second, **options):
    """For the second."""
    models = priorly.compare(first, second, **options).models
    return models[1].log_bayes_factor - models[0].log_bayes_factor


@pytest.mark.parametrize(
    ("null", "rival", "values"),
    [
        ("y ~ Normal(0, 2)", "m ~ Normal(0, 1); y ~ Normal(m, 2)", Y),
        ("y ~ Poisson(2)", "r ~ Gamma(2, 1); y ~ Poisson(r)", X),
        ("y ~ Binomial(3, 0.5)", "p ~ Beta(2, 3); y ~ Binomial(3, p)", X),
        ("r ~ Exp(1); y ~ Gamma(3, r)", "r ~ LogNormal(0, 1); y ~ Gamma(3, r)", Y),
    ],
)
def test_what_shared_summaries_leave_open_cancels(null, rival, values):
    summaries = f"; n(y) = 8; sum(y) = {values.sum()}"
    expected = log_bayes_factor(null, rival, data={"y": values})
    assert log_bayes_factor(null + summaries, rival + summaries) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("prior", ["LogFlat()", "Jeffreys()", "Gamma(0, 0)"])
def test_the_default_t_test_is_a_ratio_of_t_densities(prior):
    null, rival = f"s ~ {prior}; y ~ Normal(0, s)", "s ~ LogFlat(); e ~ Cauchy(0, 0.7); y ~ Normal(e * s, s)"
    t = stats.ttest_1samp(Y, 0).statistic
    mixed = integrate.quad(lambda e: stats.nct.pdf(t, 7, e * 8**0.5) * stats.cauchy.pdf(e, 0, 0.7), -3, 8)[0]
    posteriors = [priorly.fit(model, data={"y": Y}).posterior for model in (null, rival)]
    result = Comparison(posteriors, None)
    assert -result.models[0].log_bayes_factor == pytest.approx(math.log(mixed / stats.t.pdf(t, 7)), abs=1e-5)
    assert result.cancelled == ["the improper prior of s"]


def test_a_shared_intercept_and_scale_give_zellners_bayes_factor():
    shared, g, spread = "a ~ Flat(); s ~ LogFlat(); ", 8, np.sum((X - X.mean()) ** 2)
    rival = f"b ~ Normal(0, s * {math.sqrt(g / spread)}); y ~ Normal(a + b * x, s)"
    expected = 3 * math.log(1 + g) - 3.5 * math.log(1 + g * (1 - np.corrcoef(X, Y)[0, 1] ** 2))
    assert log_bayes_factor(shared + "y ~ Normal(a, s)", shared + rival, data=DATA) == pytest.approx(expected)


def test_a_shared_improper_prior_agrees_with_savage_and_dickey():
    null, rival = "r ~ LogFlat(); y ~ Poisson(r)", "r ~ LogFlat(); k ~ Gamma(2, 2); y ~ Poisson(r * k^x)"
    y, x = np.array([2, 0, 5, 3]), np.array([0, 0, 1, 1])

    def posterior(k):
        return stats.gamma.pdf(k, 2, scale=0.5) * k**8 / (2 + 2 * k) ** 10

    expected = stats.gamma.pdf(1, 2, scale=0.5) * integrate.quad(posterior, 0, 60, epsabs=0)[0] / posterior(1)
    assert log_bayes_factor(null, rival, data={"y": y, "x": x}) == pytest.approx(math.log(expected), abs=1e-6)


def test_the_invariant_prior_of_a_location_is_shared_between_families():
    first, second = "m ~ Flat(); y ~ Normal(m, 1); y = [0, 3]", "m ~ Flat(); y ~ Cauchy(m, 1); y = [0, 3]"
    expected = stats.cauchy.logpdf(3, 0, 2) - stats.norm.logpdf(3, 0, 2**0.5)
    assert log_bayes_factor(first, second) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ("m ~ Flat(); y ~ Normal(m, 1)", "m ~ Flat(); y ~ Normal(1000 * m, 1)", "uses m in another way"),
        ("m ~ Flat(); y ~ Normal(m, 1)", "a ~ Flat(); y ~ Normal(a, 2)", "has no m"),
        ("m ~ Flat(); y ~ Normal(m, 1)", "m ~ Normal(0, 9); y ~ Normal(m, 1)", "cannot be shown"),
        ("m ~ Flat(); y ~ Normal(m, 1)", "m ~ HalfFlat(); y ~ Normal(m, 1)", "another prior"),
        ("m ~ Flat(); y ~ Normal(m, 1)", "m[g] ~ Flat(); y ~ Normal(m[g], 1)", "gives it"),
        ("s ~ LogFlat(); y ~ Normal(0, s)", "s ~ HalfFlat(); y ~ Normal(0, s)", "another prior"),
        ("s ~ LogFlat(); y ~ Normal(0, s)", "s ~ LogFlat(); y ~ Normal(0, var=s)", "another way"),
        ("s ~ HalfFlat(); y ~ Normal(0, s)", "s ~ HalfFlat(); y ~ Laplace(0, s)", "another way"),
        ("s ~ LogFlat(); y ~ Normal(0, s)", "s ~ LogFlat(); b ~ Flat(); y ~ Normal(b, s)", "Model 2 .* has no b"),
    ],
)
def test_improper_priors_that_differ_give_no_bayes_factor(first, second, reason):
    with pytest.raises(ImproperError, match=reason):
        priorly.compare(first, second, data=DATA)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("y ~ Normal(0, 1)", "y ~ Normal(0, 2)"),
        ("y ~ Poisson(2)", "y ~ Geometric(0.3)"),
        ("y ~ Exp(1)", "y ~ Ga(2, 1)"),
    ],
)
def test_summaries_that_leave_different_terms_open_give_no_bayes_factor(first, second):
    with pytest.raises(ImproperError, match="only by summaries"):
        priorly.compare(*(f"{model}; n(y) = 5; sum(y) = 9" for model in (first, second)))
