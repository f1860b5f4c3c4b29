"""Vector families and finite unknowns, against scipy.stats and sums written out."""

import itertools

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import logsumexp

import priorly


def exact(model, data=None):
    return priorly.fit(model, data, method="exact")


def polya(concentrations, sequence):
    """The probability of a sequence of draws from an urn that gains a ball of each colour drawn, and the final urn."""
    urn, chance = np.array(concentrations, dtype=float), 1.0
    for colour in sequence:
        chance *= urn[colour] / urn.sum()
        urn[colour] += 1
    return chance, urn


@pytest.mark.parametrize(
    ("model", "values", "prior", "labels"),
    [
        ("p ~ Dirichlet([1, 2, 0.5]); y ~ Categorical(p)", [1, 2, 3], [1, 2, 0.5], ["1", "2", "3"]),
        ("p ~ Dirichlet([2, 2, 2]); y ~ Categorical(p)", ["ash", "elm", "oak"], [2, 2, 2], ["ash", "elm", "oak"]),
        (
            'p ~ Dir([1, 2, 0.5]); y ~ Cat(p, labels=["z", "a b", "m"])',
            ["z", "a b", "m"],
            [1, 2, 0.5],
            ["z", "a b", "m"],
        ),
    ],
)
def test_categorical_draws_follow_polyas_urn(model, values, prior, labels):
    sequence = [2, 0, 0, 1, 0, 2]
    fit = exact(model, {"y": [values[k] for k in sequence]})
    chance, urn = polya(prior, sequence)
    assert fit.log_evidence.value == pytest.approx(np.log(chance), abs=1e-12)
    assert [fit["p"][label].sd for label in labels] == pytest.approx(np.sqrt(stats.dirichlet(urn).var()), rel=1e-12)
    assert fit.ask(f"P(next(y) == {values[1]!r})").value == pytest.approx(polya(prior, [*sequence, 1])[0] / chance)


def test_a_label_that_never_occurs_keeps_its_part():
    fit = exact('p ~ Dirichlet([1, 1, 1]); y ~ Categorical(p, labels=["a", "b", "c"]); y = ["c", "a", "c"]')
    assert fit["p"].mean == pytest.approx([2 / 6, 1 / 6, 3 / 6])


def test_multinomial_rows_obey_the_three_laws():
    counts = np.array([[3, 1, 2], [0, 4, 1]])
    fit = exact(
        "p ~ Dirichlet([1, 2, 3]); [a, b, c] ~ Multinomial(n, p)", dict(zip("abcn", [*counts.T, [6, 5]], strict=True))
    )
    points, weights = np.polynomial.legendre.leggauss(20)

    def joint(first):
        """Prior × likelihood, with the other parts integrated out; it is a polynomial."""
        second = (1 - first) * (points + 1) / 2
        p = np.column_stack([np.full(20, first), second, 1 - first - second])
        likelihood = np.prod([stats.multinomial.pmf(row, row.sum(), p) for row in counts], axis=0)
        return (1 - first) / 2 * weights @ (stats.dirichlet.pdf(p.T, [1, 2, 3]) * likelihood)

    evidence = weights @ [joint(x) for x in (points + 1) / 2] / 2
    assert fit.log_evidence.value == pytest.approx(np.log(evidence), abs=1e-10)
    assert fit["p[1]"].pdf(0.3) == pytest.approx(joint(0.3) / evidence, rel=1e-10)


def test_a_multinomial_predictive_is_a_ratio_of_evidences():
    model = "p ~ Dirichlet([1, 2, 3]); y ~ Multinomial(6, p); y = "
    fit, longer = exact(model + "[3, 1, 2]"), exact(model + "[[3, 1, 2], [1, 1, 4]]")
    expected = stats.dirichlet_multinomial.pmf([1, 1, 4], [4, 3, 5], 6)
    assert np.exp(longer.log_evidence.value - fit.log_evidence.value) == pytest.approx(expected, rel=1e-10)
    assert fit.ask("P(next(y)[2] == 1)").value == pytest.approx(stats.betabinom.pmf(1, 6, 3, 9), rel=1e-9)


def test_a_dirichlet_for_each_group():
    fit = exact("p[g] ~ Dirichlet([1, 2]); y ~ Categorical(p[g])", {"g": list("ababa"), "y": [1, 2, 2, 2, 1]})
    (first, urn), (second, other) = polya([1, 2], [0, 1, 0]), polya([1, 2], [1, 1])
    assert fit.log_evidence.value == pytest.approx(np.log(first * second), abs=1e-12)
    assert [fit["p[a,1]"].mean, fit["p[b,2]"].mean] == pytest.approx([urn[0] / urn.sum(), other[1] / other.sum()])


@pytest.mark.parametrize("size", [1e3, 1e7, 1e12])
def test_large_counts_keep_the_evidence(size):
    """Under a uniform prior every outcome is equally likely."""
    n = int(size)
    two = exact(f"p ~ Beta(1, 1); y ~ Binomial({n}, p); y = {n // 4}")
    three = exact(f"p ~ Dirichlet([1, 1, 1]); y ~ Multinomial({n}, p); y = [{n // 4}, {n // 4}, {n // 2}]")
    assert two.log_evidence.value == pytest.approx(-np.log(n + 1.0), abs=1e-9)
    assert three.log_evidence.value == pytest.approx(-float(mpmath.log(mpmath.binomial(n + 2, 2))), abs=1e-9)


ROWS = np.random.default_rng(3).multivariate_normal([1, -1, 0], [[2, 1, 0], [1, 2, -1], [0, -1, 3]], 7)
TABLE = dict(zip("uvw", ROWS.T, strict=True))
SCALE = np.array([[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 1.5]])
OTHER = np.array([[1, -0.4, 0.2], [-0.4, 3, 0], [0.2, 0, 2]])
CENTRE = np.array([0.5, 0, -1])


@pytest.mark.parametrize(
    "noise", [f"cov={SCALE.tolist()}", f"precision={np.linalg.inv(SCALE).tolist()}"], ids=["cov", "precision"]
)
def test_a_multivariate_mean_with_known_covariance(noise):
    fit = exact(f"m ~ MVN({CENTRE.tolist()}, cov={OTHER.tolist()}); [u, v, w] ~ MVN(m, {noise})", TABLE)
    design = np.tile(np.eye(3), (7, 1))
    marginal = design @ OTHER @ design.T + np.kron(np.eye(7), SCALE)
    gain = OTHER @ design.T @ np.linalg.inv(marginal)
    evidence = stats.multivariate_normal(design @ CENTRE, marginal).logpdf(ROWS.ravel())
    covariance = OTHER - gain @ design @ OTHER
    assert fit.log_evidence.value == pytest.approx(evidence, abs=1e-9)
    assert fit["m"].mean == pytest.approx(CENTRE + gain @ (ROWS - CENTRE).ravel(), abs=1e-11)
    assert fit.ask("SD(m[1] - m[2])").value == pytest.approx(np.sqrt([1, -1, 0] @ covariance @ [1, -1, 0]), rel=1e-10)


def one_row_at_a_time(weight):
    """The evidence as a product of t predictives, and the final df, scale, centre and weight of the centre."""
    df, scale, centre, total = 6, SCALE, CENTRE, 0
    for row in ROWS:
        total += stats.multivariate_t(centre, scale * (1 + 1 / weight) / (df - 2), df - 2).logpdf(row)
        scale = scale + np.outer(row - centre, row - centre) / (1 + 1 / weight)
        df, centre, weight = df + 1, centre + (row - centre) / (weight + 1), weight + 1
    return total, df, scale, centre, weight


ONE_ROW = "x ~ MVN([0, 0, 0], cov=S); x = [1, 5, 1]"
INVERSE_WISHART, WISHART = (
    f"S ~ InverseWishart(6, {SCALE.tolist()})",
    f"Q ~ Wishart(6, {np.linalg.inv(SCALE).tolist()})",
)


@pytest.mark.parametrize(
    ("model", "weight"),
    [
        (f"{INVERSE_WISHART}; m = c; [u, v, w] ~ MVN(m, cov=S)", np.inf),
        (f"{WISHART}; m = c; [u, v, w] ~ MVN(m, precision=Q)", np.inf),
        (f"{INVERSE_WISHART}; m ~ MVN(c, cov=S / 2); [u, v, w] ~ MVN(m, cov=S)", 2),
        (f"{WISHART}; m ~ MVN(c, precision=2 * Q); [u, v, w] ~ MVN(m, precision=Q)", 2),
    ],
    ids=["inverse-Wishart", "Wishart", "normal-inverse-Wishart", "normal-Wishart"],
)
def test_an_unknown_covariance(model, weight):
    fit = exact(f"c = {CENTRE.tolist()}; {model}", TABLE)
    evidence, df, scale, centre, weight = one_row_at_a_time(weight)
    assert fit.log_evidence.value == pytest.approx(evidence, abs=1e-9)
    name, law = (
        ("S", stats.invwishart(df, scale)) if "S" in fit.names else ("Q", stats.wishart(df, np.linalg.inv(scale)))
    )
    upper = np.triu_indices(3)
    assert fit[name].mean == pytest.approx(law.mean()[upper], rel=1e-9)
    assert fit[name].sd == pytest.approx(np.sqrt(law.var()[upper]), rel=1e-9)
    predictive = stats.t(df - 2, centre[1], np.sqrt(scale[1, 1] * (1 + 1 / weight) / (df - 2)))
    assert fit.ask("P(next(v) > 1)").value == pytest.approx(predictive.sf(1), rel=1e-8)
    if np.isfinite(weight):
        marginal = stats.t(df - 2, centre[2], np.sqrt(scale[2, 2] / weight / (df - 2)))
        assert fit["m[3]"].interval() == pytest.approx(marginal.interval(0.95), rel=1e-9)


@pytest.mark.parametrize(("df", "mean"), [(2.5, np.nan), (3, np.nan), (4, 1.0), (5, 0.5)])
def test_a_covariance_has_moments_below_its_tail_index(df, mean):
    entry = priorly.fit(f"S ~ InverseWishart({df}, [[1, 0, 0], [0, 1, 0], [0, 0, 1]]); {ONE_ROW}")["S[1,3]"]
    assert [entry.mean, entry.sd] == pytest.approx([mean, np.inf if df > 3 else np.nan], nan_ok=True)
    assert f"tail index {(df - 1) / 2:g}" in entry.reason


def test_a_sampled_mean_leaves_a_covariance_its_heavy_tails():
    model = "S ~ InverseWishart(3, [[1, 0], [0, 1]]); a ~ Normal(0, 1); x ~ MVN([a, 0], cov=S); x = [1, 2]"
    entries = priorly.fit(model, method="importance")["S"]
    assert np.isfinite(entries.mean).all()
    assert np.isinf(entries.sd).all()
    assert "tail index 1.5" in entries["1,2"].reason


@pytest.mark.parametrize("method", [None, "importance"])
@pytest.mark.parametrize(("prior", "role"), [(INVERSE_WISHART, "cov=S"), (WISHART, "precision=Q")], ids=["S", "Q"])
def test_the_entries_of_a_matrix_are_averaged_over_an_unknown_mean(prior, role, method):
    fit = priorly.fit(f"{prior}; a ~ Normal(0, 2); [u, v, w] ~ MVN([a, 2 * a, 0], {role})", TABLE, method=method)
    grid, df = np.linspace(-8, 8, 321), 6 + len(ROWS)
    scales = np.array([SCALE + (ROWS - [a, 2 * a, 0]).T @ (ROWS - [a, 2 * a, 0]) for a in grid])
    weights = stats.norm(0, 2).pdf(grid) * np.linalg.det(scales) ** (-df / 2)
    laws = [stats.invwishart(df, own) if "S" in role else stats.wishart(df, np.linalg.inv(own)) for own in scales]
    mean, square = np.average([(law.mean(), law.var() + law.mean() ** 2) for law in laws], axis=0, weights=weights)
    found, upper = fit[prior[0]], np.triu_indices(3)
    slack = found.error * (4 if method == "importance" else 1)
    assert (np.abs(found.mean - mean[upper]) < slack).all()
    assert (np.abs(found.sd - np.sqrt(square - mean**2)[upper]) < slack).all()


def test_a_flat_mean_beside_an_unknown_covariance():
    fit = exact(f"{INVERSE_WISHART}; a, b, c ~ Flat(); [u, v, w] ~ MVN([a, b, c], cov=S)", TABLE)
    scale = SCALE + 6 * np.cov(ROWS.T)
    assert fit["S"].mean == pytest.approx(stats.invwishart(12, scale).mean()[np.triu_indices(3)], rel=1e-9)
    assert fit["b"].interval() == pytest.approx(
        stats.t(10, ROWS[:, 1].mean(), np.sqrt(scale[1, 1] / 70)).interval(0.95)
    )


K = np.arange(400)
COUNTS = np.array([4, 5, 3, 1, 0, 1])


def poisson_gamma(counts):
    return integrate.quad(lambda r: stats.poisson.pmf(counts, r).prod() * np.exp(-r), 0, 40, epsabs=0, epsrel=1e-12)[0]


@pytest.mark.parametrize(
    ("model", "joint"),
    [
        (
            "k ~ Bernoulli(0.01); y ~ Bernoulli(where(k, 0.95, 0.05)); y = 1",
            lambda: np.array([0.99 * 0.05, 0.01 * 0.95]),
        ),
        (
            "k ~ DiscreteUniform(1, 99); y ~ DiscreteUniform(1, k); y = [60, 30]",
            lambda: (K >= 60) * (K <= 99) / 99 / np.maximum(K, 1) ** 2,
        ),
        (
            "k ~ DiscreteUniform(0, 50); y ~ Hypergeometric(50, k, 12); y = 5",
            lambda: stats.hypergeom.pmf(5, 50, K[:51], 12) / 51,
        ),
        (
            "k ~ BetaBinomial(50, 2, 3); y ~ Hypergeometric(50, k, 12); y = 5",
            lambda: stats.hypergeom.pmf(5, 50, K[:51], 12) * stats.betabinom.pmf(K[:51], 50, 2, 3),
        ),
        (
            "k ~ DiscreteUniform(1, 300); y ~ Hypergeometric(k, 20, 15); y = 4",
            lambda: np.nan_to_num(stats.hypergeom.pmf(4, K[:301], 20, 15)) / 300,
        ),
        (
            "k ~ Poisson(20); y ~ Binomial(k, 0.3); y = [9, 4]",
            lambda: stats.poisson.pmf(K, 20) * stats.binom.pmf([[9], [4]], K, 0.3).prod(axis=0),
        ),
        (
            "k ~ Poisson(20); p ~ Beta(2, 3); y ~ Binomial(k, p); y = 9",
            lambda: stats.poisson.pmf(K, 20) * stats.betabinom.pmf(9, K, 2, 3),
        ),
        (
            "k ~ Categorical([0.2, 0.3, 0.5]); y ~ Normal([1, 4, 2][k], 1); y = 3",
            lambda: np.array([0, 0.2, 0.3, 0.5]) * stats.norm.pdf(3, [0, 1, 4, 2]),
        ),
        (
            "k ~ 0.5 * Point(0) + 0.5 * Poisson(3); y ~ Binomial(k, 0.5); y = 0",
            lambda: (0.5 * (K == 0) + 0.5 * stats.poisson.pmf(K, 3)) * 0.5**K,
        ),
        (
            f"k ~ DiscreteUniform(0, 6); a, b ~ Exp(1); y ~ Poisson(where(row <= k, a, b)); y = {COUNTS.tolist()}",
            lambda: np.array([poisson_gamma(COUNTS[:k]) * poisson_gamma(COUNTS[k:]) / 7 for k in range(7)]),
        ),
    ],
)
def test_a_finite_unknown_is_summed(model, joint):
    """`joint` gives prior × likelihood at k = 0, 1, ..."""
    fit, joint = exact(model), joint()
    assert fit.log_evidence.value == pytest.approx(np.log(joint.sum()), abs=1e-10)
    assert fit["k"].pdf(K[: len(joint)]) == pytest.approx(joint / joint.sum(), rel=1e-9, abs=1e-25)


def test_a_class_for_each_row():
    y = np.array([-1.0, 0.4, 3.0])
    fit = exact("z[row] ~ Bernoulli(0.3); y ~ Normal(2 * z[row], 1)", {"y": y})
    cases = np.array(list(itertools.product([0, 1], repeat=3)))
    joint = (stats.bernoulli.logpmf(cases, 0.3) + stats.norm.logpdf(y, 2 * cases)).sum(axis=1)
    assert fit.log_evidence.value == pytest.approx(logsumexp(joint), abs=1e-12)
    assert fit["z"].mean == pytest.approx(np.exp(joint - logsumexp(joint)) @ cases, rel=1e-12)


def test_explaining_away():
    fit = exact(
        "rain ~ Bernoulli(0.2); hose ~ Bernoulli(0.1); wet ~ Bernoulli(where(rain or hose, 0.9, 0.05)); wet = 1"
    )
    assert fit.ask("P(rain)").value == pytest.approx(0.2 * 0.9 / (0.28 * 0.9 + 0.72 * 0.05))
    assert fit.ask("P(rain | hose)").value == pytest.approx(0.2)
