"""Ordered vectors, ordinal outcomes and softmax."""

import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats

import priorly
from priorly.algebra.calculus import derivative
from priorly.algebra.expression import Number, Symbol, evaluate
from priorly.distributions.beta import Beta
from priorly.distributions.exponential import Exponential
from priorly.distributions.normal import Normal
from priorly.distributions.uniform import Uniform
from priorly.errors import PriorlyError
from priorly.model.ordered import Ordinal, log_chance_of_ascent


@pytest.mark.parametrize(
    ("laws", "chance"),
    [
        ([Normal(3, 1), Normal(10, 1)], stats.norm.cdf(7 / 2**0.5)),
        ([Normal(5, 1), Normal(0, 0.01)], stats.norm.cdf(-5 / 1.0001**0.5)),
        ([Normal(0, 1)] * 6, 1 / 720),
        ([Exponential(1), Exponential(2), Exponential(4)], 1 / 7 * 2 / 6),
        ([Uniform(0, 2), Uniform(1, 3)], 7 / 8),
        ([Beta(0.5, 1), Beta(0.2, 1)], 2 / 7),
    ],
)
def test_the_chance_of_ascent(laws, chance):
    assert log_chance_of_ascent(laws) == pytest.approx(np.log(chance), abs=1e-8)


@pytest.mark.parametrize(
    ("law", "means"),
    [
        ("Normal(1, 2)^3", 1 + 3 / np.pi**0.5 * np.array([-1, 0, 1])),
        ("Uniform(0, 1)^3", [0.25, 0.5, 0.75]),
        ("Exponential(1)^3", np.cumsum([1 / 3, 1 / 2, 1])),
        ("Exponential(1) ⊗ Exponential(2)", [1 / 3, 1 / 3 + 1 / 2]),
        ("Uniform(0, 2) ⊗ Uniform(1, 3)", [19 / 21, 44 / 21]),
    ],
)
def test_the_prior_has_the_means_of_order_statistics(law, means):
    fit = priorly.fit(f"c ~ Ordered({law})")
    for part, mean in enumerate(means, 1):
        answer = fit.ask(f"E(c[{part}])")
        assert answer.value == pytest.approx(mean, abs=4 * answer.error + 1e-9)
        assert answer.error < 0.01
    assert (np.diff(fit.draws(200)["c"], axis=1) > 0).all()


@pytest.mark.parametrize(
    ("text", "first", "second", "ends"),
    [
        ("Normal(0, 2)^2", stats.norm(0, 2), stats.norm(0, 2), (-14, 14)),
        ("Normal(1, 1) ⊗ Normal(0, 2)", stats.norm(1, 1), stats.norm(0, 2), (-14, 14)),
        ("Gamma(2, 2)^2", stats.gamma(2, scale=0.5), stats.gamma(2, scale=0.5), (0, 20)),
        ("Beta(2, 3)^2", stats.beta(2, 3), stats.beta(2, 3), (0, 1)),
    ],
)
def test_a_posterior_and_its_evidence(text, first, second, ends):
    nodes, weights = np.polynomial.legendre.leggauss(200)
    a = ends[0] + np.ptp(ends) * (nodes[:, None] + 1) / 2
    b = a + (ends[1] - a) * (nodes + 1) / 2
    prior = np.outer(weights, weights) * (ends[1] - a) * first.pdf(a) * second.pdf(b)
    joint = prior * stats.norm.pdf(1, a) * stats.norm.pdf(0.5, b)
    fit = priorly.fit(f"c ~ Ordered({text}); x ~ Normal(c[1], 1); y ~ Normal(c[2], 1); x = 1; y = 0.5")
    assert fit.log_evidence.value == pytest.approx(np.log(joint.sum() / prior.sum()), abs=1e-6)
    assert fit["c[2]"].mean == pytest.approx((b * joint).sum() / joint.sum(), abs=1e-6)
    assert str(fit.explain())


def test_only_the_inner_parts_of_heavy_tails_have_a_mean():
    fit = priorly.fit("c ~ Ordered(Cauchy(0, 1)^3)")
    assert [fit[f"c[{k}]"].mean for k in (1, 2, 3)] == pytest.approx([-np.inf, 0, np.inf], abs=1e-8)


def test_the_gap_between_two_normals():
    answer = priorly.fit("c ~ Ordered(Normal(0, 1)^2)").ask("P(c[2] - c[1] > 1)")
    assert answer.value == pytest.approx(2 * stats.norm.sf(0.5**0.5), abs=4 * answer.error + 1e-9)


@pytest.mark.parametrize("name", ["OrderedLogistic", "OrderedProbit"])
@pytest.mark.parametrize("eta", [-60, -9, 0.3, 12, 60])
def test_each_category_keeps_its_digits_and_its_slope(name, eta):
    cuts, symbol = [-mpmath.inf, -1, 0.5, 0.515625, 2, mpmath.inf], Symbol("eta")
    cdf = mpmath.ncdf if name == "OrderedProbit" else lambda z: 1 / (1 + mpmath.exp(-z))

    def log_mass(lower, upper):
        """Both laws are symmetric, so no tail need be taken from 1."""
        if lower < 0 < upper:
            return mpmath.log1p(-cdf(lower) - cdf(-upper))
        return mpmath.log(cdf(upper) - cdf(lower) if upper <= 0 else cdf(-lower) - cdf(-upper))

    y, law = Symbol("y"), Ordinal(name, symbol, [Number(c) for c in cuts[1:-1]], None, ())
    for k in range(1, 6):
        with mpmath.workdps(100):
            at, step = mpmath.mpf(eta), mpmath.mpf(10) ** -30
            here, ahead = (log_mass(cuts[k - 1] - e, cuts[k] - e) for e in (at, at + step))
            slope = float((ahead - here) / step)
        density, values = law.log_density(y), {symbol: eta, y: k}
        assert evaluate(density, values) == pytest.approx(float(here), rel=1e-11, abs=1e-300)
        assert evaluate(derivative(density, symbol), values) == pytest.approx(slope, rel=1e-8, abs=1e-14)


@pytest.mark.parametrize(("name", "means"), [("Logistic", special.expit), ("Probit", special.ndtr)])
def test_labels_are_in_the_order_given(name, means):
    x, y = np.array([-1, 0, 1, 2, 0.5]), np.array([0, 1, 2, 2, 0])
    cuts = np.array([-np.inf, -0.5, 1, np.inf])

    def joint(b):
        return stats.norm.pdf(b) * np.prod(means(cuts[y + 1] - b * x) - means(cuts[y] - b * x))

    total = integrate.quad(joint, -9, 9)[0]
    middle = integrate.quad(lambda b: joint(b) * (means(1 - b) - means(-0.5 - b)), -9, 9)[0] / total
    for labels, question in ((["low", "mid", "high"], '== "mid"'), ([-1, 0, 1], "== 0"), ([7, 5, 6], "== 5")):
        model = f"b ~ Normal(0, 1); y ~ Ordered{name}(b * x, [-0.5, 1], labels={labels})"
        fit = priorly.fit(model, {"x": x, "y": [labels[k] for k in y]})
        assert fit.log_evidence.value == pytest.approx(np.log(total), abs=1e-7)
        assert fit.ask(f"P(next(y, x=1) {question})").value == pytest.approx(middle, abs=1e-7)


def test_flat_cutpoints_match_polr():
    """MASS::polr(y ~ x, weights = n) in R gives these. With so many rows, the posterior mean is within 0.002."""
    table = {"x": [0, 0, 0, 1, 1, 1], "y": [1, 2, 3] * 2, "n": [3000, 5000, 2000, 1000, 4500, 4500]}
    fit = priorly.fit("b ~ Flat(); c ~ Ordered(Flat()^2); y ~ OrderedLogistic(b * x, c)", table, weights="n")
    assert [fit[name].mean for name in ("b", "c[1]", "c[2]")] == pytest.approx([1.2447, -0.8746, 1.4276], abs=0.002)
    assert not fit.to_dict()["notes"]


def test_softmax_matches_scipy_and_outlasts_overflow():
    x, y = np.array([-1, 0, 900, 2]), np.array([0, 2, 1, 1])

    def joint(b):
        return stats.norm.pdf(b, 2, 0.2) * special.softmax([0 * x, b * x, 1 + 0 * x], axis=0)[y, range(4)].prod()

    model = (
        f"b ~ Normal(2, 0.2); p = softmax([0, b * x, 1]); y ~ Categorical(p); x = {x.tolist()}; y = {(y + 1).tolist()}"
    )
    assert priorly.fit(model).log_evidence.value == pytest.approx(np.log(integrate.quad(joint, 0.1, 4)[0]), abs=1e-7)
    counts = priorly.fit("b ~ Normal(0, 1); y ~ Multinomial(9, softmax([0, b])); y = [2, 7]")
    binomial = priorly.fit("b ~ Normal(0, 1); y ~ Binomial(9, logistic(b)); y = 7")
    assert counts.log_evidence.value == pytest.approx(binomial.log_evidence.value, abs=1e-8)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("c ~ Ordered(Normal(0, 1))", "2 to 50 parts"),
        ("c ~ Ordered(Normal(0, 1)^51)", "2 to 50 parts"),
        ("c ~ Ordered(Poisson(1)^2)", "continuous"),
        ("c ~ Ordered(Normal(20, 1) ⊗ Normal(0, 1))", "almost never ascend"),
        ("m ~ Normal(0, 1); c ~ Ordered(Normal(m, 1) ⊗ Normal(0, 1))", "plain numbers"),
        ("s ~ HalfNormal(1); x ~ Ordered(Normal(0, s)^2); x = [2, 1]", "must ascend"),
        ("b ~ Normal(0, 1); y ~ OrderedLogistic(b, [1, 0]); y = 1", "above the one before"),
        ("b ~ Normal(0, 1); y ~ OrderedLogistic(b, [0, 1]); y = [1, 4]", "from 1 to 3"),
        ("b ~ Normal(0, 1); y ~ OrderedLogistic(b, [0, 1]); y = 4", "at most 3"),
        ("b ~ Normal(0, 1); y ~ OrderedProbit(b, [0, 1]); y = [0, 1, 2]", "labels="),
        ("b ~ Normal(0, 1); y ~ OrderedProbit(b, [0]); y = ['a', 'b']", "labels="),
        ("b ~ Normal(0, 1); y ~ OrderedProbit(b, [0], labels=['a', 'c']); y = ['a', 'b']", "label b"),
        ("b ~ Normal(0, 1); y ~ OrderedProbit(b, [0, 1], labels=['a', 'b']); y = ['a', 'b']", "3 different labels"),
        ("b ~ Normal(0, 1); y ~ OrderedProbit(b); y = 1", "needs its cutpoints"),
        ("b ~ Normal(0, 1); y ~ Categorical(softmax(b)); y = 1", "takes one vector"),
    ],
)
def test_refusals(model, words):
    with pytest.raises(PriorlyError, match=words):
        priorly.fit(model)


@pytest.mark.slow
def test_cutpoints_are_calibrated():
    """With cutpoints from their prior and ratings from those, the truth is uniform within the posterior."""
    rng, ranks = np.random.default_rng(0), []
    for _ in range(40):
        cuts, x = np.sort(rng.normal(0, 2, 2)), rng.normal(size=12)
        y = 1 + np.searchsorted(cuts, x + rng.logistic(size=12))
        fit = priorly.fit("c ~ Ordered(Normal(0, 2)^2); y ~ OrderedLogistic(x, c)", {"x": x, "y": y})
        ranks.append(fit["c[2]"].cdf(cuts[1]))
    assert stats.kstest(ranks, "uniform").pvalue > 0.01
