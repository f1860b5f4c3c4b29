"""Exports, run in JAGS itself, agree with priorly within Monte Carlo error."""

import os
import shutil

import numpy as np
import pytest
from analyses.export_models import CASES, LIMIT, Case, discrepancies, run_jags
from scipy import special, stats

import priorly

pytestmark = pytest.mark.servers


@pytest.fixture(autouse=True)
def _jags():
    if not shutil.which("jags"):
        give_up = pytest.fail if os.environ.get("PRIORLY_TEST_SERVERS") == "required" else pytest.skip
        give_up("JAGS is missing: put jags on PATH")


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "jags" in case.targets])
def test_means_and_sds_agree(name, tmp_path):
    export = CASES[name].export("jags")
    found = discrepancies(CASES[name].fit(), export, run_jags(export, tmp_path))
    assert found
    assert {key: size for key, size in found.items() if not abs(size) < LIMIT} == {}


def test_an_sd_that_is_off_by_a_twentieth_is_noticed(tmp_path):
    export = Case("m ~ Normal(0, 1.05)").export("jags")
    assert discrepancies(Case("m ~ Normal(0, 1)").fit(), export, run_jags(export, tmp_path))["sd of m"] > LIMIT


NEAR_45, NEAR_1 = "a ~ Normal(45, 1)", "a ~ Gamma(400, 400)"


def on_a_grid(prior, log_likelihood):
    """The mean and sd of a, by SciPy's densities."""
    a = np.linspace(*({NEAR_45: (35, 55), NEAR_1: (0.2, 2)}[prior]), 4001)
    log_prior = stats.norm.logpdf(a, 45) if prior == NEAR_45 else stats.gamma.logpdf(a, 400, scale=1 / 400)
    weights = special.softmax(log_prior + log_likelihood(a))
    return weights @ a, np.sqrt(weights @ (a - weights @ a) ** 2)


@pytest.mark.parametrize(
    ("prior", "law", "x", "log_likelihood"),
    [
        (NEAR_45, "Bernoulli(logistic(a))", 0, lambda a: special.log_expit(-a)),
        (NEAR_45, "Bernoulli(1 - logistic(a))", 1, lambda a: special.log_expit(-a)),
        (NEAR_45, "Bernoulli(1 - exp(-a))", 0, lambda a: -a),
        (NEAR_45, "Categorical([logistic(a), 1 - logistic(a)])", 2, lambda a: special.log_expit(-a)),
        (NEAR_45, "NegativeBinomial(2, logistic(a))", 2, lambda a: 2 * special.log_expit(-a)),
        (NEAR_45, "Truncated(Binomial(5, logistic(a)), upper=4)", 3, lambda a: -a),
        (NEAR_45, "Censored(NegativeBinomial(2, logistic(a)), right=x > 1)", 2, lambda a: -2 * a),
        (NEAR_45, "logistic(a) * Normal(0, 1) + (1 - logistic(a)) * Normal(20, 1)", 20, lambda a: -a),
        (NEAR_1, "Binomial(3, Phi(a + 50))", 2, lambda a: special.log_ndtr(-a - 50)),
        (NEAR_1, "Censored(Normal(a, 1), left=x < 0)", -50, lambda a: special.log_ndtr(-a - 50)),
        (NEAR_1, "Censored(Gamma(2.5, a), right=x > 1)", 80, lambda a: stats.gamma.logsf(80 * a, 2.5)),
        (NEAR_1, "Censored(ChiSquared(20 * a), right=x > 1)", 300, lambda a: stats.chi2.logsf(300, 20 * a)),
        (NEAR_1, "Censored(Beta(2, 80 * a), right=x > 0.1)", 0.5, lambda a: stats.beta.logsf(0.5, 2, 80 * a)),
        (NEAR_1, "Censored(Laplace(20 * a, 1), right=x > 1)", 90, lambda a: 20 * a),
        (NEAR_1, "Censored(StudentT(50, 0, a), right=x > 1)", 40, lambda a: stats.t.logsf(40 / a, 50)),
        (NEAR_1, "Censored(Poisson(a), right=x > 1)", 30, lambda a: stats.poisson.logsf(29, a)),
        (NEAR_1, "Censored(Binomial(90, a / 9), right=x > 1)", 60, lambda a: stats.binom.logsf(59, 90, a / 9)),
        (NEAR_1, "Censored(NegativeBinomial(3, a / 3), right=x > 1)", 150, lambda a: stats.nbinom.logsf(149, 3, a / 3)),
    ],
)
def test_a_row_far_in_a_tail(prior, law, x, log_likelihood, tmp_path):
    mean, sd = on_a_grid(prior, log_likelihood)
    found = priorly.mcse(run_jags(priorly.export(f"{prior}; x ~ {law}; x = {x}", to="jags"), tmp_path))
    assert found.mean[0] == pytest.approx(mean, abs=LIMIT * found.error[0])
    assert found.sd[0] == pytest.approx(sd, rel=0.05)


@pytest.mark.parametrize(
    "model",
    [
        "r ~ Truncated(Gamma(2, 1), lower=5); k ~ Poisson(r); k = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0]",
        "r ~ Truncated(Normal(0, 1), lower=12); k ~ Normal(r, 1); k = 2",
        "r ~ Truncated(Poisson(1), lower=30)",
        "r ~ Truncated(Laplace(0, 1), lower=50)",
        "r ~ DiscreteUniform(100, 400); k ~ Censored(Hypergeometric(1000, r, 100), right=k > 1); k = 90",
    ],
)
def test_a_posterior_far_in_a_tail(model, tmp_path):
    export = priorly.export(model, to="jags")
    assert max(map(abs, discrepancies(priorly.fit(model), export, run_jags(export, tmp_path)).values())) < LIMIT


def test_the_words_of_the_script_and_the_language_can_be_names(tmp_path):
    words = "autoadapt forceadapt adapt c structure Dim update monitor coda var dnorm exp pow T I D pi deviance term"
    export = priorly.export("; ".join(f"`{word}` ~ Uniform(0, 1)" for word in words.split()), to="jags")
    assert sorted(priorly.mcse(run_jags(export, tmp_path)).names) == sorted(export.names.values())
