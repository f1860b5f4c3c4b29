"""Random-walk Metropolis, and the log density that users call, against SciPy and known acceptance rates."""

import math

import numpy as np
import pytest
from scipy import stats

import priorly

COIN = "p ~ Beta(1, 1); y ~ Binomial(20, p); y = 7"


def near(marginal, mean):
    return abs(marginal.mean - mean) < 4 * marginal.error < 0.2 * marginal.sd


def test_a_given_scale_has_the_acceptance_rate_of_theory():
    """On a Normal it is 2 / π × arctan(2 sd / scale) (Gelman, Roberts and Gilks 1996)."""
    fit = priorly.fit("x ~ Normal(3, sd=2)", method="metropolis", scale=8)
    assert fit.method == "metropolis"
    assert fit.diagnostics["acceptance_rate"] == pytest.approx(2 / math.pi * math.atan(0.5), abs=0.015)
    assert near(fit["x"], 3)


def test_steps_in_own_units_respect_a_bound(tmp_path):
    fit = priorly.fit("r ~ Gamma(1, 1); y ~ Poisson(r); y = 0", method="metropolis", scale="r=1")
    assert near(fit["r"], 0.5)
    assert abs(fit.log_evidence.value - math.log(0.5)) < 4 * fit.log_evidence.error < 0.1
    assert "accepted" in fit.summary()
    assert fit.plot("trace").axes[0].lines
    fit.write_draws(tmp_path / "draws.csv")
    draws = np.genfromtxt(tmp_path / "draws.csv", delimiter=",", names=True)["r"]
    assert np.mean(np.diff(draws) != 0) == pytest.approx(fit.diagnostics["acceptance_rate"], abs=0.002)


def test_tuning_finds_scales_and_correlations_of_a_function():
    def density(a, b):
        return -(a**2) / 2 - (b / 1000 - 3 * a - 1) ** 2 / 2

    fit = priorly.fit_density(density, {"a": 0, "b": 0}, method="metropolis")
    assert 0.25 < fit.diagnostics["acceptance_rate"] < 0.45
    assert near(fit["a"], 0)
    assert near(fit["b"], 1000)
    assert abs(fit.log_evidence.value - math.log(2000 * math.pi)) < 4 * fit.log_evidence.error < 0.1


def test_a_bad_scale_is_refused_with_its_draws():
    with pytest.raises(priorly.ConvergenceError, match=r"accepted 0\.\d%.*smaller scale") as caught:
        priorly.fit(COIN, method="metropolis", scale=100)
    assert caught.value.draws["p"].shape[0] == 4


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (COIN, {"scale": 1, "method": None}, "--method metropolis"),
        (COIN, {"scale": -1}, "positive number"),
        (COIN, {"scale": "wide"}, "positive number"),
        (COIN, {"scale": "p=1,q=1"}, "names q, but the unknowns are p"),
        ("a, b ~ N(0, 1); y ~ N(a + b, 1); y = 1", {"scale": {"a": 1}}, "leaves out b"),
        (f"a[row] ~ N(0, 1); y ~ N(a[row], 1); y = {list(range(31))}", {}, "at most 30 unknowns"),
    ],
)
def test_refusals(model, options, words):
    with pytest.raises(priorly.MethodError, match=words):
        priorly.fit(model, **{"method": "metropolis"} | options)


def test_the_log_density_is_prior_times_likelihood():
    y, group = np.array([1.0, 2.5, -1.0]), [0, 0, 1]
    model = "m ~ N(0, 3^2); s ~ Gamma(2, 1); a[g] ~ N(m, 1); y ~ N(a[g], sd=s)"
    fit, rng = priorly.fit(model, {"g": ["A", "A", "B"], "y": y}), np.random.default_rng(0)
    m, s, a = rng.normal(size=20), rng.exponential(size=20), rng.normal(size=(20, 2))
    expected = stats.norm.logpdf(m, 0, 3) + stats.gamma.logpdf(s, 2) + stats.norm.logpdf(a, m[:, None]).sum(axis=1)
    expected += stats.norm.logpdf(y, a[:, group], s[:, None]).sum(axis=1)
    assert fit.log_density(m=m, s=s, a=a) == pytest.approx(expected)
    assert fit.log_density([m[0], s[0], *a[0]]) == pytest.approx(expected[0])
    assert fit.log_density(m=0, s=-1, a=[0, 0]) == -math.inf
    for wrong in ({"m": 0}, [1, 2], {"m": 0, "s": 1, "a": [1, 2, 3]}, "text"):
        with pytest.raises(priorly.QuestionError, match=r"m, s, a \(2 numbers\)"):
            fit.log_density(wrong)


@pytest.mark.parametrize(
    ("model", "point", "expected"),
    [
        ("k ~ Poisson(3); y ~ Bin(k, 0.5); y = 2", 4, stats.poisson.logpmf(4, 3) + stats.binom.logpmf(2, 4, 0.5)),
        ("k ~ Poisson(3); y ~ Bin(k, 0.5); y = 2", 4.5, -math.inf),
        ("t ~ Dir(1, 2, 3)", [0.2, 0.3, 0.5], stats.dirichlet.logpdf([0.2, 0.3, 0.5], [1, 2, 3])),
        ("t ~ Dir(1, 2, 3)", [0.2, 0.3, 0.6], -math.inf),
        ("c ~ Ordered(Normal(0, 1)^2)", [0, 1], math.log(2) + stats.norm.logpdf([0, 1]).sum()),
        ("c ~ Ordered(Normal(0, 1)^2)", [1, 0], -math.inf),
        (
            "t ~ MVN([0, 1], [[2, 1], [1, 2]])",
            [1, 3],
            stats.multivariate_normal.logpdf([1, 3], [0, 1], [[2, 1], [1, 2]]),
        ),
    ],
)
def test_the_log_density_of_counts_and_vectors(model, point, expected):
    assert priorly.fit(model).log_density(point) == pytest.approx(expected)
