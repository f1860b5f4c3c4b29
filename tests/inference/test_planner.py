"""The choice of a method by its work, and what importance sampling gives in place of a grid."""

import numpy as np
import pytest
from scipy import special, stats

import priorly
from priorly.elimination.step import Declined
from priorly.inference import importance, mcmc
from priorly.inference.mcmc import latent
from priorly.inference.quadrature import grid

RNG = np.random.default_rng(0)
DATA = {"x": RNG.normal(size=400), "z": RNG.normal(size=400), "y": RNG.standard_t(5, 400)}


def test_a_slow_grid_gives_way_to_sampling():
    fit = priorly.fit("a, b, c ~ Normal(0, 5); s ~ HalfNormal(2); y ~ StudentT(4, a + b * x + c * z, s)", DATA)
    assert fit.method == "importance"
    assert "would take longer than sampling" in " ".join(fit.explain().split())


@pytest.fixture
def small_budget(monkeypatch):
    """It admits the usual grid in two dimensions, but this posterior's funnel outgrows that."""
    monkeypatch.setattr(grid, "_BUDGET", 0)
    monkeypatch.setattr(grid, "_AS_QUICK_AS_SAMPLING", 2_000)
    return "s ~ LogNormal(0, 1.5); b ~ Logistic(0, s); k ~ Binomial(5, logistic(b)); k = 2"


def test_a_grid_that_outgrows_its_budget_is_given_up_unless_it_is_forced(small_budget):
    sampled, forced = (priorly.fit(small_budget, method=method) for method in (None, "quadrature"))
    assert (sampled.method, forced.method) == ("importance", "quadrature")
    assert abs(sampled["b"].mean - forced["b"].mean) < 4 * sampled["b"].error


@pytest.mark.parametrize("refusal", [Declined, priorly.MethodError])
def test_it_is_taken_up_again_if_the_samplers_fail(small_budget, refusal, monkeypatch):
    def refuse(*_, **__):
        raise refusal("no")

    for engine in (importance, latent, mcmc):
        monkeypatch.setattr(engine, "solve", refuse)
    assert priorly.fit(small_budget).to_dict() == priorly.fit(small_budget, method="quadrature").to_dict()


def test_several_unknowns_keep_their_digits_and_their_errors_cover():
    """A Poisson rate for each of six cells, written so that no rule sees them apart. Each is a log-gamma."""
    counts = np.array([12, 30, 7, 55, 21, 9])
    data = {f"x{k + 1}": column for k, column in enumerate(np.eye(6))} | {"k": counts}
    exact, scores = stats.loggamma(counts), {"mean": [], "sd": [], 0.025: [], 0.5: [], 0.975: []}
    errors = []
    for seed in range(8):
        fit = priorly.fit("b ~ Flat()^6; k ~ Poisson(exp(dot(b, x1..x6)))", data, seed=seed)
        for k in range(6):
            law = fit[f"b[{k + 1}]"]
            errors.append(law.error / law.sd)
            scores["mean"].append((law.mean - exact.mean()[k]) / law.error)
            scores["sd"].append((law.sd - exact.std()[k]) / law.error)
            for p in (0.025, 0.5, 0.975):
                scores[p].append((law.quantile(p) - exact.ppf(p)[k]) / law.quantile_error(p))
    assert np.mean(errors) < 0.5 / 20_000**0.5  # Half that of as many independent draws.
    for own in scores.values():
        assert 0.4 < np.sqrt(np.mean(np.square(own))) < 1.3


def test_many_modes_are_weighed():
    y = 4 + np.arange(5) / 10
    parts = (f"t{k} ~ Normal(0.5, 2); y{k} ~ Normal(t{k}^2, s); y{k} = {y[k]}" for k in range(5))
    fit = priorly.fit("s ~ LogNormal(-2.3, 0.2); " + "; ".join(parts))
    log_s, t = np.linspace(-3.5, -1.1, 25), np.linspace(-3, 3, 1201)
    terms = stats.norm.pdf(t, 0.5, 2) * stats.norm.pdf(y[:, None, None], t**2, np.exp(log_s)[:, None]) * 0.005
    joint = stats.norm.pdf(log_s, -2.3, 0.2) * 0.1 * terms.sum(axis=2).prod(axis=0)
    positive, expected = fit.ask("P(t0 > 0)"), terms[0][:, t > 0].sum(axis=1) / terms[0].sum(axis=1)
    assert abs(positive.value - joint @ expected / joint.sum()) < 4 * positive.error < 0.02
    assert abs(fit.log_evidence.value - np.log(joint.sum())) < 4 * fit.log_evidence.error
    assert fit.diagnostics["ess"] > 0.3 * fit.diagnostics["draws"]


def test_a_thin_tail_is_found_and_counts_towards_the_sd():
    """Where the two components merge, the noise is twice as large. That region holds a hundredth of the mass."""
    y = np.r_[stats.norm.ppf((np.arange(24) + 0.5) / 24), 3.6 + stats.norm.ppf((np.arange(16) + 0.5) / 16)]
    model = "m ~ Normal(0, 100); gap ~ Uniform(0, 100); s ~ LogNormal(0, 3); "
    model += "y ~ 0.6 * Normal(m, s) + 0.4 * Normal(m + gap, s)"
    law = priorly.fit(model, {"y": y}, method="importance")["s"]
    m, gap, s = np.ix_(np.linspace(-2, 3, 60), np.linspace(0.05, 6.95, 70), np.exp(np.linspace(-0.7, 1.4, 50)))
    logs = sum(np.log(0.6 * stats.norm.pdf(x, m, s) + 0.4 * stats.norm.pdf(x, m + gap, s)) for x in y)
    masses = special.softmax(logs + stats.norm.logpdf(np.log(s), 0, 3))
    assert abs(law.sd - np.sqrt((masses * s**2).sum() - (masses * s).sum() ** 2)) < 4 * law.error < 0.06 * law.sd


def test_a_point_prior_needs_no_conjugate_likelihood():
    fit = priorly.fit("m ~ Point(1.5); y ~ Gumbel(m, 2); y = [1, 4]")
    assert (fit["m"].mean, fit["m"].sd) == (1.5, 0)
    assert fit.log_evidence.value == pytest.approx(stats.gumbel_r(1.5, 2).logpdf([1, 4]).sum())
