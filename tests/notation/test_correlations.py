"""LKJ, and Normal vectors by their sds and correlations."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import priorly
from priorly.algebra.expression import Number, Symbol, evaluate, head, walk
from priorly.errors import ModelError
from priorly.model.chain import Chain
from priorly.model.correlations import LKJ, MAX_CORRELATED, CorrelatedNormal


@pytest.mark.parametrize("eta", [1, 2, 3.5])
def test_the_density_integrates_to_one(eta):
    """Of order 3, the last entry lies within ab ± sqrt((1 - a²)(1 - b²))."""
    nodes, weights = np.polynomial.legendre.leggauss(60)
    nodes, weights = np.sin(np.pi / 2 * nodes), weights * np.pi / 2 * np.cos(np.pi / 2 * nodes)
    a, b, t = np.meshgrid(nodes, nodes, nodes, indexing="ij")
    width, x = np.sqrt((1 - a**2) * (1 - b**2)), [Symbol(name) for name in "abc"]
    density = np.exp(
        evaluate(LKJ(3, Number(eta)).log_density(*x), dict(zip(x, [a, b, a * b + width * t], strict=True)))
    )
    assert np.nan_to_num(density) * width @ weights @ weights @ weights == pytest.approx(1, abs=1e-8)


def test_draws_match_uniform_matrices_that_are_weighted():
    cube = np.triu(np.random.default_rng(0).uniform(-1, 1, (200_000, 4, 4)), 1)
    matrices = cube + cube.transpose(0, 2, 1) + np.eye(4)
    matrices = matrices[np.linalg.eigvalsh(matrices)[:, 0] > 0]
    drawn = priorly.fit("R ~ LKJ(4, eta=2)").draws(40_000)["R"].reshape(40_000, -1)
    entries = matrices[:, *np.triu_indices(4, 1)]
    for statistic in (np.square, lambda r: r[:, 3:4] * r[:, 4:5] * r[:, 5:6]):
        expected = np.average(statistic(entries), axis=0, weights=np.linalg.det(matrices))
        assert statistic(drawn).mean(axis=0) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("order", [2, 3, 5, MAX_CORRELATED])
def test_the_normal_takes_its_factor_from_the_vine(order):
    rng, law, chain = np.random.default_rng(order), LKJ(order, Number(1)), Chain()
    cor = law.as_matrix(law.non_centred(chain))
    x, sd = [Symbol("x", k) for k in range(order)], [Symbol("s", k) for k in range(order)]
    values = {symbol: rng.uniform(0.2, 0.8) for symbol in [*chain.variables, *x, *sd]}
    density = CorrelatedNormal([Number(1)] * order, sd, cor).log_density(*x)
    scales = np.array([values[s] for s in sd])
    covariance = np.array([[evaluate(entry, values) for entry in row] for row in cor]) * np.outer(scales, scales)
    expected = stats.multivariate_normal(np.ones(order), covariance).logpdf([values[own] for own in x])
    assert evaluate(density, values) == pytest.approx(expected, rel=1e-9)
    assert not any(head(node).startswith("entry") for node in walk(density))


def test_a_correlation_next_to_minus_one_keeps_its_digits():
    law, chain = LKJ(2, Number(1)), Chain()
    normal = CorrelatedNormal([Number(0)] * 2, [Number(1)] * 2, law.as_matrix(law.non_centred(chain)))
    found = evaluate(normal.log_density(Number(0), Number(0)), dict.fromkeys(chain.variables, 1e-30))
    assert found == pytest.approx(-np.log(2 * np.pi) - np.log(4e-30) / 2, rel=1e-14)


def test_correlated_slopes_collapse_and_match_the_marginal_normal():
    g, x = np.repeat([0, 1, 2], 3), np.tile([-1.0, 0, 2], 3)
    y = np.array([0.1, 1.2, 3.9, 0.3, -1.1, -2.5, 1.0, 2.2, 4.1])
    model = "R ~ LKJ(2, eta=2); u[g] ~ MVN(0, sd=[1, 2], cor=R); y ~ Normal(u[g][1] + u[g][2] * x, 0.5)"
    fit = priorly.fit(model, {"g": [*"AAABBBCCC"], "x": x, "y": y})

    def joint(r):
        covariance = (g[:, None] == g) * (1 + 2 * r * (x[:, None] + x) + 4 * np.outer(x, x)) + np.eye(9) / 4
        return stats.multivariate_normal(cov=covariance).pdf(y) * (1 - r * r) / special.beta(0.5, 2)

    total, first = (integrate.quad(lambda r, k=k: r**k * joint(r), -1, 1, epsabs=0)[0] for k in (0, 1))
    assert fit.method == "quadrature"
    assert fit.log_evidence.value == pytest.approx(np.log(total), abs=1e-7)
    assert fit["R[1,2]"].mean == pytest.approx(first / total, abs=1e-7)
    assert fit.ask("E(R[2,1])").value == pytest.approx(first / total, abs=1e-7)
    assert "u[A,2]" in fit.to_dict()["parameters"]
    assert fit.ask('SD(next(y, g="new", x=1))').value == pytest.approx((5.25 + 4 * first / total) ** 0.5, abs=1e-6)


def test_known_correlations_give_the_same_as_their_covariance():
    cor, sd = 0.3 + 0.7 * np.eye(4), np.array([1.0, 2, 3, 4])
    forms = [f"sd={sd.tolist()}, cor={cor.round(9).tolist()}", f"cov={(cor * np.outer(sd, sd)).round(9).tolist()}"]
    a, b = (priorly.fit(f"m ~ MVN(1, {form}); y ~ Normal(m[1] + m[4], 1); y = 7") for form in forms)
    assert (a["m[2]"].mean, a.log_evidence.value) == pytest.approx((b["m[2]"].mean, b.log_evidence.value), rel=1e-12)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("R ~ LKJ(1)", "from 2 to 10"),
        ("R ~ LKJ(2.5)", "from 2 to 10"),
        ("R ~ LKJ(11)", "from 2 to 10"),
        ("R ~ LKJ(2, eta=0)", "eta of LKJ must be positive"),
        ("R ~ LKJ(2); u ~ MVN(0, sd=[1, 2, 3], cor=R)", "sd has 3 parts, but the matrix has 2"),
        ("R ~ LKJ(2); u ~ MVN(0, cor=R)", "both sd= and cor="),
        ("R ~ LKJ(2); u ~ MVN(0, cov=R, sd=1, cor=R)", "both sd= and cor="),
        ("R ~ LKJ(2); u ~ MVN(0, sd=[1, -1], cor=R)", "sd of MultivariateNormal must be positive"),
        ("u ~ MVN(0, sd=1, cor=[[2, 1], [1, 2]])", "no correlation matrix"),
        ("S ~ Wishart(3, [[1, 0], [0, 1]]); u ~ MVN(0, sd=1, cor=S)", "no correlation matrix"),
        ("u ~ MVN(0, sd=1, cor=[[1, 0.2], [0.3, 1]])", "symmetric"),
        ("u ~ MVN(0, sd=1, cor=[[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]])", "positive definite"),
        ("r ~ Normal(0, 1); u ~ MVN(0, sd=1, cor=[[1, r], [r, 1]])", "between -1 and 1"),
    ],
)
def test_refusals(model, words):
    with pytest.raises(ModelError, match=words):
        priorly.fit(model)
