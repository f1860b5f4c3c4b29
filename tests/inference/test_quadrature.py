"""Posteriors with no closed form, against dense grids of SciPy's densities."""

import numpy as np
import pytest
from inference.dense_grid import DenseGrid, assert_matches, even, geometric
from inference.hard_models import log_student
from scipy import integrate, special, stats

import priorly

Y = np.array([1.2, -0.4, 3.1, 0.8, 2.2, 1.9, 0.1, 5.6])
WAITS = np.array([2.1, 0.4, 7.5, 3.3, 1.2, 5.0, 9.0, 9.0])
DOSE, DEAD = np.array([-0.86, -0.3, -0.05, 0.73]), np.array([0, 1, 3, 5])
X, COUNTS = np.array([0.0, 1, 2, 3, 4]), np.array([6, 3, 2, 1, 0])
BIOASSAY = "a, b ~ Normal(0, 10); dead ~ Binomial(5, logistic(a + b * dose))"


def total(log_density, data):
    return sum(log_density(*row) for row in zip(*np.atleast_2d(data), strict=True))


def bioassay(a, b):
    likelihood = total(lambda x, y: stats.binom.logpmf(y, 5, special.expit(a + b * x)), [DOSE, DEAD])
    return stats.norm.logpdf(a, 0, 10) + stats.norm.logpdf(b, 0, 10) + likelihood


CASES = {
    "skew and correlation": (BIOASSAY, {"dose": DOSE, "dead": DEAD}, "a b", bioassay, [even(-8, 16), even(-8, 70)]),
    "mass at a boundary": (
        "r ~ HalfCauchy(1); y ~ Poisson(r)",
        {"y": [0, 0, 0]},
        "r",
        lambda r: stats.halfcauchy.logpdf(r) - 3 * r,
        [even(0, 15)],
    ),
    "kinks at the data": (
        "m ~ Normal(0, 10); s ~ LogNormal(0, 1); y ~ Laplace(m, s)",
        {"y": Y},
        "m s",
        lambda m, s: (
            stats.norm.logpdf(m, 0, 10) + stats.lognorm.logpdf(s, 1) + total(lambda y: stats.laplace.logpdf(y, m, s), Y)
        ),
        [even(-40, 40, 40, Y), geometric(0.05, 200)],
    ),
    "a kink in the prior": (
        "m ~ Laplace(1, 0.5); y ~ Normal(m, 3)",
        {"y": Y},
        "m",
        lambda m: stats.laplace.logpdf(m, 1, 0.5) + total(lambda y: stats.norm.logpdf(y, m, 3), Y),
        [even(-9, 11, 40)],
    ),
    "jumps at a continuous change point": (
        "c ~ Uniform(-1, 5); y ~ Poisson(where(x < c, 4, 1))",
        {"x": X, "y": COUNTS},
        "c",
        lambda c: -np.log(6) + total(lambda x, y: stats.poisson.logpmf(y, np.where(x < c, 4, 1)), [X, COUNTS]),
        [even(-1, 5, 6)],
    ),
    "separate peaks": (
        "m ~ Normal(0, 1000); y ~ StudentT(5, m, 0.1)",
        {"y": [-400.0, -399.9, 550.0, 550.2]},
        "m",
        lambda m: (
            stats.norm.logpdf(m, 0, 1000) + total(lambda y: stats.t.logpdf(y, 5, m, 0.1), [-400, -399.9, 550, 550.2])
        ),
        [np.sort([c + side * d for c in (-400, 550) for side in (-1, 1) for d in np.geomspace(0.01, 3000, 60)])],
    ),
    "mirror images": (
        "a ~ Normal(0.5, 3); b ~ Normal(0, 3); u ~ Normal(a * b, 0.3); v ~ Normal(a^2, 0.5)",
        {"u": [6.0], "v": [9.0]},
        "a b",
        lambda a, b: (
            stats.norm.logpdf(a, 0.5, 3)
            + stats.norm.logpdf(b, 0, 3)
            + stats.norm.logpdf(6, a * b, 0.3)
            + stats.norm.logpdf(9, a * a, 0.5)
        ),
        [even(-4, 4, 60), even(-4, 4, 60)],
    ),
    "censored lifetimes": (
        "k, s ~ LogNormal(1, 1); t ~ Censored(Weibull(k, s), right=t >= 9)",
        {"t": WAITS},
        "k s",
        lambda k, s: (
            stats.lognorm.logpdf([k, s], 1, 0, np.e).sum(axis=0)
            + total(lambda t: stats.weibull_min.logpdf(t, k, 0, s) if t < 9 else -((t / s) ** k), WAITS)
        ),
        [geometric(0.02, 12), geometric(0.01, 1e4, 60)],
    ),
    "left-censored values": (
        "m ~ Normal(0, 5); y ~ Censored(Normal(m, 2), left=y <= 0.8)",
        {"y": np.maximum(Y, 0.8)},
        "m",
        lambda m: (
            stats.norm.logpdf(m, 0, 5)
            + 3 * stats.norm.logcdf(0.8, m, 2)
            + total(lambda y: stats.norm.logpdf(y, m, 2), Y[Y > 0.8])
        ),
        [even(-8, 10)],
    ),
    "a truncated likelihood": (
        "r ~ Gamma(2, 1); y ~ Truncated(Poisson(r), lower=1)",
        {"y": [1, 1, 2, 1, 4]},
        "r",
        lambda r: (
            stats.gamma.logpdf(r, 2)
            + total(lambda y: stats.poisson.logpmf(y, r) - np.log(-np.expm1(-r)), [1, 1, 2, 1, 4])
        ),
        [even(0, 12)],
    ),
    "a zero-inflated likelihood": (
        "w ~ Beta(1, 1); r ~ Gamma(2, 1); y ~ w * Point(0) + (1 - w) * Poisson(r)",
        {"y": [0, 0, 0, 3, 5, 0, 2]},
        "w r",
        lambda w, r: (
            stats.gamma.logpdf(r, 2)
            + total(lambda y: np.log(w * (y == 0) + (1 - w) * stats.poisson.pmf(y, r)), [0, 0, 0, 3, 5, 0, 2])
        ),
        [even(0, 1, 10), even(0, 16)],
    ),
    "a mixture likelihood": (
        "m ~ Normal(0, 5); y ~ 0.9 * Normal(m, 1) + 0.1 * Normal(m, 5)",
        {"y": Y},
        "m",
        lambda m: (
            stats.norm.logpdf(m, 0, 5)
            + total(lambda y: np.log(0.9 * stats.norm.pdf(y, m, 1) + 0.1 * stats.norm.pdf(y, m, 5)), Y)
        ),
        [even(-15, 18, 80)],
    ),
    "an unknown shape": (
        "r ~ LogNormal(1, 1); m ~ LogNormal(1, 1); y ~ NegativeBinomial(r, mean=m)",
        {"y": COUNTS},
        "r m",
        lambda r, m: (
            stats.lognorm.logpdf([r, m], 1, 0, np.e).sum(axis=0)
            + total(lambda y: stats.nbinom.logpmf(y, r, r / (r + m)), COUNTS)
        ),
        [geometric(1e-3, 5e4, 50), geometric(1e-2, 1e4, 50)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_hard_shapes(case):
    model, table, names, log_joint, edges = CASES[case]
    assert_matches(priorly.fit(model, table), DenseGrid(log_joint, *edges), names.split())


def test_an_edge_of_the_support_that_joins_two_unknowns():
    fit = priorly.fit("a ~ HalfNormal(10); b ~ Normal(0, 3); y ~ Poisson(a + b * x)", {"x": X, "y": COUNTS})

    def log_joint(a, last):
        b = (last - a) / 4
        rates = total(lambda x, y: stats.poisson.logpmf(y, a + b * x), [X, COUNTS])
        return stats.halfnorm.logpdf(a, 0, 10) + stats.norm.logpdf(b, 0, 3) + rates - np.log(4)

    grid = DenseGrid(log_joint, even(0, 22), even(0, 14))
    assert_matches(fit, grid, ["a"])
    mean, sd = grid.moments((grid.values[1] - grid.values[0]) / 4)
    assert (fit["b"].mean, fit["b"].sd) == pytest.approx((mean, sd), abs=1e-6 * sd)
    assert fit.ask("P(a + 4 * b < 0.5)").value == pytest.approx(grid.cdf(1, 0.5), abs=1e-6)
    assert any("zero unless the rate of Poisson" in note for note in fit.to_dict()["notes"])


def test_both_ends_of_a_uniform():
    fit = priorly.fit("a, b ~ Normal(0, 5); y ~ Uniform(a, b)", {"y": Y})
    grid = DenseGrid(
        lambda a, b: stats.norm.logpdf([a, b], 0, 5).sum(axis=0) - 8 * np.log(b - a),
        even(-35, -0.4, 60),
        even(5.6, 40, 60),
    )
    assert_matches(fit, grid, ["a", "b"])
    assert fit["a"].hpd()[0][1] == -0.4
    assert fit["b"].hpd()[0][0] == 5.6


def test_a_prior_whose_bound_is_unknown():
    fit = priorly.fit("top ~ Gamma(3, 1); m ~ Uniform(0, top); y ~ Cauchy(m, 1)", {"y": Y[:3]})
    grid = DenseGrid(
        lambda top, share: stats.gamma.logpdf(top, 3) + total(lambda y: stats.cauchy.logpdf(y, top * share), Y[:3]),
        even(0, 36),
        even(0, 1, 40),
    )
    assert_matches(fit, grid, ["top"])
    mean, sd = grid.moments(grid.values[0] * grid.values[1])
    assert (fit["m"].mean, fit["m"].sd) == pytest.approx((mean, sd), abs=1e-6 * sd)
    assert fit["m"].method == "quadrature"


def test_three_dimensions():
    fit = priorly.fit("m ~ Normal(0, 5); s ~ Gamma(4, 2); nu ~ Gamma(8, 1); y ~ StudentT(nu, m, s)", {"y": Y})
    grid = DenseGrid(
        lambda m, s, nu: (
            stats.norm.logpdf(m, 0, 5)
            + stats.gamma.logpdf(s, 4, 0, 0.5)
            + stats.gamma.logpdf(nu, 8)
            + total(lambda y: log_student(nu, y - m, s), Y)
        ),
        np.array([-20, -6, -2, 0, 1, 2, 3, 5, 9, 22]),
        np.array([0, 0.4, 0.8, 1.5, 3, 6, 16]),
        np.array([0, 1, 3, 8, 18, 45]),
    )
    assert_matches(fit, grid, ["m", "s", "nu"])


def test_four_dimensions_agree_with_the_closed_form():
    rng = np.random.default_rng(0)
    table = {"x": rng.normal(3, 1, 30), "z": rng.normal(size=30), "y": rng.normal(size=30)}
    model = "a, b, c ~ Flat(); s ~ LogFlat(); y ~ Normal(a + b * x + c * z, s)"
    exact, forced = priorly.fit(model, table), priorly.fit(model, table, method="quadrature")
    assert (exact.method, forced.method) == ("exact", "quadrature")
    for name in "abcs":
        assert abs(forced[name].mean - exact[name].mean) <= forced[name].error <= 1e-4 * exact[name].sd
        assert forced[name].interval() == pytest.approx(exact[name].interval(), abs=1e-3 * exact[name].sd)


def test_five_dimensions_are_declined():
    model = "a, b, c, d, e ~ Normal(0, 1); y ~ Poisson(exp(a + b * x + c * x^2 + d * sqrt(x) + e * log(1 + x)))"
    with pytest.raises(priorly.MethodError, match="at most 4 continuous unknowns, and 5 stay"):
        priorly.fit(model, {"x": X, "y": COUNTS}, method="quadrature")


def test_independent_parts_are_solved_apart():
    table = {"g": list("aabbcc") * 2, "t": [*WAITS, 1.0, 2.5, 3.5, 0.7]}
    together = priorly.fit("k[g], s[g] ~ LogNormal(0, 1); t ~ Weibull(k[g], s[g])", table)
    evidence = 0.0
    for label in "abc":
        own = [t for g, t in zip(*table.values(), strict=True) if g == label]
        alone = priorly.fit("k, s ~ LogNormal(0, 1); t ~ Weibull(k, s)", {"t": own})
        assert together[f"k[{label}]"].interval() == pytest.approx(alone["k"].interval(), rel=1e-6)
        evidence += alone.log_evidence.value
    assert together.log_evidence.value == pytest.approx(evidence, abs=1e-6)
    assert together.ask("P(s[a] > s[b])").method == "quadrature"
    assert together.draws(5)["k"].shape == (5, 3)


def test_questions_about_unknowns_that_stay():
    fit = priorly.fit(BIOASSAY, {"dose": DOSE, "dead": DEAD})
    grid = DenseGrid(bioassay, even(-8, 16), even(-8, 70))
    a, b = grid.values
    assert fit.ask("P(b < 5)").value == pytest.approx(grid.cdf(1, 5), abs=1e-6)
    assert fit.ask("E(a * b)").value == pytest.approx(grid.mean(a * b), abs=1e-5)
    deaths = grid.mean(stats.binom.sf(3, 5, special.expit(a + 0.1 * b)))
    assert fit.ask("P(next(dead, dose=0.1) > 3)").value == pytest.approx(deaths, abs=1e-6)
    turned = DenseGrid(lambda logit, b: bioassay(logit + 0.2 * b, b), even(-14, 12), even(-8, 70))
    answer = fit.ask("P(a - 0.2 * b < 0)")
    assert answer.method == "quadrature"
    assert answer.value == pytest.approx(turned.cdf(0, 0), abs=1e-6)
    lower, upper = fit.ask("logistic(a - 0.2 * b)").marginal.interval(0.9)
    assert [turned.cdf(0, special.logit(end)) for end in (lower, upper)] == pytest.approx([0.05, 0.95], abs=2e-6)
    ((start, end),) = fit["b"].hpd(0.9)
    assert grid.cdf(1, end) - grid.cdf(1, start) == pytest.approx(0.9, abs=1e-6)
    heights = [grid.cdf(1, x + 1e-3) - grid.cdf(1, x - 1e-3) for x in (start, end)]
    assert heights[0] == pytest.approx(heights[1], rel=1e-4)


def test_draws_are_not_nodes():
    fit = priorly.fit(BIOASSAY, {"dose": DOSE, "dead": DEAD})
    draws = fit.draws(40_000)
    for name in "ab":
        assert len(np.unique(draws[name])) == 40_000
        assert stats.kstest(draws[name], fit[name].cdf).pvalue > 0.01


def test_two_peaks_give_two_intervals_and_a_note():
    fit = priorly.fit("m ~ Normal(0, 100); y ~ StudentT(4, m, 1)", {"y": [-40, -39.5, 55, 55.8]})
    (a, b), (c, d) = fit["m"].hpd()
    assert a < -40 < b < 0 < c < 55 < d
    assert "has 2 modes" in fit.summary()


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_change_nothing(unit):
    def fit(k):
        return priorly.fit(
            f"m ~ Normal({100 * k}, {50 * k}); s ~ HalfCauchy({k}); y ~ Logistic(m, s)", {"y": (Y + 100) * k}
        )

    for name in "ms":
        assert np.array(fit(unit)[name].interval()) / unit == pytest.approx(fit(1)[name].interval(), abs=1e-5)


def test_a_large_offset_changes_nothing():
    near, far = (priorly.fit("m ~ Flat(); s ~ LogNormal(0, 1); y ~ Cauchy(m, s)", {"y": Y + k}) for k in (0, 1e7))
    assert far["m"].mean - 1e7 == pytest.approx(near["m"].mean, abs=1e-6)


IMPROPER = {
    "separated outcomes": (
        "a, b ~ Flat(); x = [-2, -1, 1, 2]; y = [0, 0, 1, 1]; y ~ Bernoulli(logistic(a + b * x))",
        "a|b",
    ),
    "a tie between separated outcomes": (
        "a, b ~ Flat(); x = [-1, 0, 0, 1]; y = [0, 0, 1, 1]; y ~ Bernoulli(logistic(a + b * x))",
        "b",
    ),
    "no success": ("a ~ Flat(); y = [0, 0, 0]; y ~ Bernoulli(logistic(a))", "a"),
    "an unknown without effect": ("a ~ Flat(); x = [0, 0]; y = [1, 3]; y ~ Poisson(exp(a * x))", "a"),
    "only a sum is known": ("a, b ~ Flat(); y = [1, 3, 2]; y ~ Poisson(exp(a + b))", "a|b"),
    "a level tail far below the peak": (
        "r ~ HalfFlat(); y = [0, 40, 0, 1, 90, 2]; y ~ NegativeBinomial(r, mean=20)",
        "r",
    ),
    "degrees of freedom": ("nu ~ HalfFlat(); y = [1, 30, -50]; y ~ StudentT(nu, 0, 1)", "nu"),
    "one value for two unknowns": ("m ~ Flat(); s ~ LogFlat(); y = 3; y ~ Cauchy(m, s)", "s|m"),
    "two groups": ("m ~ Flat(); tau ~ HalfFlat(); t[row] ~ Normal(m, tau); y = [1, 9]; y ~ Normal(t[row], 1)", "tau"),
    "a flat prior on a concentration": (
        "m ~ Beta(1, 1); k ~ HalfFlat(); p[row] ~ Beta(m * k, (1 - m) * k); y = [1, 19, 3]; y ~ Binomial(20, p[row])",
        "k",
    ),
    "tied values under a proper prior": ("m ~ Normal(0, 1); s ~ HalfNormal(1); y = [1, 1, 1]; y ~ Normal(m, s)", "s"),
}


@pytest.mark.parametrize("case", IMPROPER)
def test_an_improper_posterior_is_refused(case):
    model, name = IMPROPER[case]
    with pytest.raises(priorly.ImproperError, match=rf"improper.* as ({name}) goes"):
        priorly.fit(model)


@pytest.mark.parametrize(("groups", "mean_exists", "sd_exists"), [(3, False, False), (4, True, False), (5, True, True)])
def test_moments_of_a_heavy_tail(groups, mean_exists, sd_exists):
    """The density of tau falls like tau^(1 - groups), and the variance of m is about tau² / groups."""
    fit = priorly.fit("m ~ Flat(); tau ~ HalfFlat(); t[row] ~ Normal(m, tau); y ~ Normal(t[row], 1)", {"y": Y[:groups]})
    spread = groups * Y[:groups].var()
    grid = DenseGrid(
        lambda tau: (1 - groups) / 2 * np.log1p(tau**2) - spread / 2 / (1 + tau**2), geometric(0.1, 1e12, 80)
    )
    mean, sd = grid.moments(grid.values[0])
    assert fit["tau"].mean == (pytest.approx(mean, rel=1e-6) if mean_exists else np.inf)
    assert fit["tau"].sd == (pytest.approx(sd, rel=1e-6) if sd_exists else np.inf)
    assert np.isfinite(fit["m"].sd) == sd_exists
    assert np.isnan(fit["m"].mean) != mean_exists
    assert np.isfinite(fit["t"].sd).all()
    assert grid.cdf(0, fit["tau"].quantile(0.975)) == pytest.approx(0.975, abs=1e-6)
    assert fit.ask("E(1 / tau)").value == np.inf
    assert fit.ask("E(max(tau, 1)^4)").value == np.inf


def test_a_mean_with_two_heavy_tails_is_undefined():
    marginal = priorly.fit("m ~ Flat(); y = 3; y ~ Cauchy(m, 2)")["m"]
    assert np.isnan(marginal.mean)
    assert marginal.interval(0.5) == pytest.approx((1, 5), abs=1e-5)


def test_a_truncated_likelihood_whose_mass_underflows_in_a_tail():
    m = np.linspace(-9, 9, 2001)
    p = 1 / (1 + np.exp(-m))
    weights = stats.norm.pdf(m) * stats.binom.pmf(3, 9, p) / stats.binom.sf(1, 9, p)
    fit = priorly.fit("m ~ Normal(0, 1); k ~ Truncated(Binomial(9, logistic(m)), lower=2); k = 3")
    assert fit["m"].mean == pytest.approx(m @ weights / weights.sum(), abs=1e-6)


@pytest.mark.parametrize(
    ("question", "reach"), [("P(abs(m / s) < 0.01)", lambda s: 0.01 * s), ("P(abs(m * s) < 0.01)", lambda s: 0.01 / s)]
)
def test_an_event_narrower_than_the_gaps_between_nodes_is_found(question, reach):
    y = np.array([-0.8, -0.3, 0.4, 1.1, 0.1, -0.5, 0.8, 1.6, 0.3, 2.5])
    answer = priorly.fit("m ~ Normal(0, 5); s ~ HalfNormal(2); y ~ Gumbel(m, s)", {"y": y}).ask(question)

    def density(m, s):
        z = (y - m) / s
        return np.exp(-z.sum() - np.exp(-z).sum() - m * m / 50 - s * s / 8) / s**10

    whole = integrate.dblquad(density, 0.1, 9, -6, 6, epsabs=1e-18)[0]
    part = integrate.dblquad(density, 0.1, 9, lambda s: -reach(s), reach, epsabs=1e-18)[0]
    assert answer.value == pytest.approx(part / whole, abs=2e-6)


def test_a_product_of_two_locations_is_followed_through_zero():
    """Bounds that are never reached keep both on the grid; the product of standard Normals has the density K0 / π."""
    model = "a, b ~ Truncated(Normal(0, 1), lower=-30, upper=30); y ~ Logistic(1e-9 * (a + b), 1); y = 0"
    answer = priorly.fit(model).ask("P(abs(a * b) < 0.001)")
    assert answer.value == pytest.approx(2 * integrate.quad(special.k0, 0, 0.001)[0] / np.pi, abs=2e-6)


def test_ties_are_blamed_before_a_flat_prior_that_does_no_harm():
    model = "mu ~ Flat(); tau, s ~ HalfCauchy(1); a[g] ~ Normal(mu, tau); y ~ Normal(a[g], s)"
    with pytest.raises(priorly.PriorlyError, match=r"as s goes to 0.*tied"):
        priorly.fit(model, {"g": [1, 1, 2, 2, 3, 3, 4, 4], "y": [1, 1, 3, 3, 2, 2, 5, 5]})


def test_a_heavy_tail_beside_a_discrete_unknown():
    def moment(order):
        def joint(s, k):
            return stats.bernoulli.pmf(k, 0.3) * stats.halfcauchy.pdf(s) * stats.norm.pdf([1.5, 3], 2 * k, s).prod()

        return sum(integrate.quad(lambda s, k=k: s**order * joint(s, k), 0, np.inf)[0] for k in (0, 1))

    s = priorly.fit("k ~ Bernoulli(0.3); s ~ HalfCauchy(1); y ~ Normal(2 * k, s); y = [1.5, 3]")["s"]
    assert [s.mean, s.mean**2 + s.sd**2] == pytest.approx([moment(1) / moment(0), moment(2) / moment(0)], rel=1e-6)
