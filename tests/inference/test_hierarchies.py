"""Collapsed hierarchies, against dense grids over the hyperparameters with textbook conditionals."""

import numpy as np
import pytest
from inference.dense_grid import DenseGrid, assert_matches, even, gauss_panels, geometric
from mpmath import mp
from scipy import optimize, special, stats

import priorly
from priorly.inference.parts import collapse

# Rubin (1981).
SCHOOLS = {"school": list("ABCDEFGH"), "y": [28, 8, -3, 7, -1, 1, 18, 12], "se": [15, 10, 16, 11, 9, 11, 10, 18]}
TOP = "mu ~ Normal(0, 5); tau ~ HalfCauchy(5); "
CENTRED = TOP + "theta[school] ~ Normal(mu, tau); y ~ Normal(theta[school], se)"
NON_CENTRED = TOP + "z[school] ~ Normal(0, 1); theta[school] = mu + tau * z[school]; y ~ Normal(theta[school], se)"

TRIALS = {"n": [20, 35, 12, 50, 28, 40], "y": [0, 9, 3, 20, 5, 7]}
RATES = "m ~ Beta(1, 1); k ~ LogNormal(2.5, 0.7); p[row] ~ Beta(m * k, (1 - m) * k); y ~ Binomial(n, p[row])"


@pytest.fixture(scope="module")
def schools():
    """The grid over mu and tau, and each school's conditional mean and sd there."""
    y, se = (np.array(SCHOOLS[name], dtype=float)[:, None, None] for name in ("y", "se"))

    def log_joint(mu, tau):
        likelihood = stats.norm.logpdf(y, mu, np.hypot(se, tau)).sum(axis=0)
        return stats.norm.logpdf(mu, 0, 5) + stats.halfcauchy.logpdf(tau, 0, 5) + likelihood

    grid = DenseGrid(log_joint, even(-25, 35), np.union1d(geometric(0.1, 3000, 25), [5]))
    mu, tau = grid.values
    return grid, (y * tau**2 + mu * se**2) / (tau**2 + se**2), tau * se / np.hypot(tau, se)


@pytest.mark.parametrize("model", [CENTRED, NON_CENTRED])
def test_eight_schools_in_either_spelling(model, schools):
    grid, means, sds = schools
    fit = priorly.fit(model, SCHOOLS)
    assert_matches(fit, grid, ["mu", "tau"])
    assert "integrated over tau;" in fit.summary()
    for at, marginal in enumerate(fit["theta"].values()):
        mean, sd = grid.moments(means[at], sds[at] ** 2)
        assert (marginal.mean, marginal.sd) == pytest.approx((mean, sd), abs=1e-6 * sd)
    assert fit["tau"].hpd()[0][0] == 0


def test_questions_about_schools(schools):
    grid, means, sds = schools
    mu, tau = grid.values
    fit = priorly.fit(CENTRED, SCHOOLS)
    # In the reference, a school's law given a tiny tau is narrower than the nodes of mu: ask only of wider laws.
    wide = tau > 5
    answer = fit.ask("P(theta[A] > 10 | tau > 5)")
    assert answer.method == "quadrature"
    assert answer.value == pytest.approx(
        grid.mean(wide * stats.norm.sf(10, means[0], sds[0])) / grid.mean(wide), abs=1e-6
    )
    gap, spread = means[0] - means[2], np.hypot(sds[0], sds[2])
    assert fit.ask("P(theta[A] > theta[C])").value == pytest.approx(grid.mean(special.ndtr(gap / spread)), abs=1e-6)
    upper = grid.mixture_quantile(lambda x: stats.norm.cdf(x, gap, spread), 0.975, 0, 60)
    assert fit.ask("theta[A] - theta[C]").marginal.interval()[1] == pytest.approx(upper, abs=6e-5)
    old = grid.mean(stats.norm.sf(20, means[0], np.hypot(sds[0], 10)))
    new = grid.mean(stats.norm.sf(20, mu, np.hypot(tau, 10)))
    assert fit.ask("P(next(y, school=A, se=10) > 20)").value == pytest.approx(old, abs=1e-6)
    assert fit.ask('P(next(y, school="new", se=10) > 20)').value == pytest.approx(new, abs=1e-6)
    assert np.isnan(fit.ask("E(mu / tau)").value)


@pytest.fixture(scope="module")
def rates():
    n, y = (np.array(TRIALS[name])[:, None, None] for name in "ny")

    def log_joint(m, k):
        return stats.lognorm.logpdf(k, 0.7, 0, np.exp(2.5)) + stats.betabinom.logpmf(y, n, m * k, (1 - m) * k).sum(
            axis=0
        )

    grid = DenseGrid(log_joint, even(0, 1, 10), geometric(0.2, 2000, 10))
    m, k = grid.values
    return grid, [stats.beta(m * k + y[at], (1 - m) * k + n[at] - y[at]) for at in range(len(n))]


def test_beta_binomial_groups(rates):
    grid, laws = rates
    fit = priorly.fit(RATES, TRIALS)
    assert_matches(fit, grid, ["m", "k"])
    for marginal, law in zip(fit["p"].values(), laws, strict=True):
        mean, sd = grid.moments(law.mean(), law.var())
        assert (marginal.mean, marginal.sd) == pytest.approx((mean, sd), abs=1e-6 * sd)
        assert [grid.mean(law.cdf(end)) for end in marginal.interval()] == pytest.approx([0.025, 0.975], abs=1e-6)
    ((start, end),) = fit["p[4]"].hpd(0.9)
    assert grid.mean(laws[3].cdf(end) - laws[3].cdf(start)) == pytest.approx(0.9, abs=1e-6)
    assert grid.mean(laws[3].pdf(start)) == pytest.approx(grid.mean(laws[3].pdf(end)), rel=1e-5)
    assert fit["p[1]"].hpd()[0][0] == 0


def test_questions_about_two_groups(rates):
    grid, laws = rates
    fit, (m, k) = priorly.fit(RATES, TRIALS), grid.values
    x, weights = (array[:, None, None] for array in gauss_panels(even(0, 1, 8)))

    masses = weights * laws[1].pdf(x)

    def below(shift):
        return grid.mean((masses * laws[3].cdf(x + shift)).sum(axis=0))

    assert fit.ask("P(p[4] < p[2])").value == pytest.approx(below(0), abs=1e-6)
    difference = fit.ask("p[4] - p[2]").marginal
    assert difference.method == "quadrature"
    assert [below(end) for end in difference.interval()] == pytest.approx([0.025, 0.975], abs=1e-6)
    loss = grid.mean((weights * laws[3].cdf(x) * (1 - laws[1].cdf(x))).sum(axis=0))
    assert fit.ask("E(max(p[2] - p[4], 0))").value == pytest.approx(loss, abs=1e-7)
    new = grid.mean(stats.betabinom.cdf(2, 10, m * k, (1 - m) * k))
    assert fit.ask("P(next(y, n=10) <= 2)").value == pytest.approx(new, abs=1e-6)
    assert fit.ask("next(y, n=10)").marginal.cdf(2) == pytest.approx(new, abs=1e-6)


def test_gamma_poisson_groups_with_exposures_and_a_covariate():
    table = {
        "g": list("aabbccd"),
        "y": [3, 1, 0, 2, 14, 9, 4],
        "t": [2, 1, 3, 2.5, 4, 2, 1],
        "x": [0, 1, 0, 1, 0, 1, 1],
    }
    fit = priorly.fit(
        "a ~ Gamma(4, 2); b ~ Normal(0, 1); r[g] ~ Gamma(a, 1); y ~ Poisson(r[g] * t * exp(b * x))", table
    )

    def log_joint(a, b):
        """Each row in turn is negative binomial, given the rows of its group before it."""
        total, state = stats.gamma.logpdf(a, 4, 0, 0.5) + stats.norm.logpdf(b), dict.fromkeys("abcd", (a, 1.0))
        for g, y, t, x in zip(*table.values(), strict=True):
            (shape, rate), exposure = state[g], t * np.exp(b * x)
            total, state[g] = (
                total + stats.nbinom.logpmf(y, shape, rate / (rate + exposure)),
                (shape + y, rate + exposure),
            )
        return total

    assert_matches(fit, DenseGrid(log_joint, even(0, 14), even(-4, 4)), ["a", "b"])


def test_equal_groups_share_their_answer_and_keep_their_places():
    many = {name: np.tile(column, 3) for name, column in TRIALS.items()}
    fit = priorly.fit(RATES, many)
    assert fit["p"].mean[:6] == pytest.approx(fit["p"].mean[12:], rel=1e-12)
    for label in ("2", "10"):
        assert fit[f"p[{label}]"].median == pytest.approx(fit.ask(f"quantile(p[{label}], 0.5)").value, abs=1e-6)


def test_a_concentration_whose_tail_is_tiny_but_heavy():
    """As s goes to 0 the likelihood levels off at the pooled one, so 1 / s² has no mean."""
    fit = priorly.fit(RATES.replace("k ~ LogNormal(2.5, 0.7)", "s ~ HalfNormal(1); k = 1 / s^2"), TRIALS)
    assert fit["k"].mean == np.inf
    assert fit["k"].median == pytest.approx(fit["s"].median ** -2, rel=1e-9)


def mixed_table(rng, rows=60):
    table = {"class": rng.integers(12, size=rows), "rater": rng.integers(4, size=rows), "x": rng.normal(size=rows)}
    table["school"] = table["class"] // 3
    table["y"] = table["x"] + rng.normal(size=12)[table["class"]] + rng.normal(size=rows)
    return table


@pytest.mark.parametrize(
    ("effects", "mean", "first", "second"),
    [
        ("a[class] ~ Normal(0, s); b[rater] ~ Normal(0, t)", "a[class] + b[rater]", "class", "rater"),
        ("a[class] ~ Normal(b[school], s); b[school] ~ Normal(0, t)", "a[class]", "class", "school"),
        ("a[class] ~ Normal(0, s); b[class] ~ Normal(0, t)", "a[class] + b[class] * x", "class", "slope"),
    ],
    ids=["crossed", "nested", "varying slopes"],
)
def test_mixed_models_against_the_dense_covariance(effects, mean, first, second):
    table = mixed_table(np.random.default_rng(1), 30)
    fit = priorly.fit(f"s, t ~ Gamma(3, 3); c ~ Normal(0, 2); {effects}; y ~ Normal({mean} + c * x, 1)", table)
    same = {name: np.equal.outer(table[name], table[name]) for name in ("class", "rater", "school")}
    same["slope"] = same["class"] * np.outer(table["x"], table["x"])

    def covariance(s, t):
        s, t = s[..., None, None], t[..., None, None]
        return np.eye(30) + 4 * np.outer(table["x"], table["x"]) + s**2 * same[first] + t**2 * same[second]

    def log_joint(s, t):
        matrix = covariance(s, t)
        squares = np.linalg.solve(matrix, table["y"]) @ table["y"]
        return (
            stats.gamma.logpdf([s, t], 3, 0, 1 / 3).sum(axis=0)
            - (squares + np.linalg.slogdet(2 * np.pi * matrix)[1]) / 2
        )

    edges = np.array([0, 0.4, 1, 2, 4, 10])
    grid = DenseGrid(log_joint, edges, edges)
    assert_matches(fit, grid, ["s", "t"])
    gain = 4 * np.linalg.solve(covariance(*grid.values), table["x"])
    mean, sd = grid.moments(gain @ table["y"], 4 - 4 * gain @ table["x"])
    assert (fit["c"].mean, fit["c"].sd) == pytest.approx((mean, sd), abs=1e-6 * sd)


def test_many_nested_groups_need_no_dense_matrix():
    rng = np.random.default_rng(2)
    school = np.repeat(np.arange(20_000), 5)
    y = rng.normal(rng.normal(3, 2, 20_000)[school], np.sqrt(2))
    fit = priorly.fit(
        "m ~ Flat(); b[school] ~ Normal(m, 2); a[row] ~ Normal(b[school], 1); y ~ Normal(a[row], 1)",
        {"school": school, "y": y},
    )
    assert fit["m"].mean == pytest.approx(y.mean(), abs=1e-9)
    assert fit["m"].sd == pytest.approx(np.sqrt((4 + 2 / 5) / 20_000), rel=1e-9)
    assert len(fit["a"].mean) == 100_000


def test_a_change_point_beside_a_continuous_unknown():
    y = np.array([0.2, -0.5, 0.4, 0.1, 2.2, 1.1, 2.6, 1.9])
    fit = priorly.fit(
        "c ~ DiscreteUniform(1, 7); a, b ~ Normal(0, 3); s ~ Gamma(3, 3); y ~ Normal(where(row <= c, a, b), s)",
        {"y": y},
    )

    def log_joint(c, s):
        same = np.equal.outer(np.arange(8) < c, np.arange(8) < c)
        normal = [stats.multivariate_normal.logpdf(y, cov=9 * same + sd**2 * np.eye(8)) for sd in s]
        return stats.gamma.logpdf(s, 3, 0, 1 / 3) + normal - np.log(7)

    grids = [DenseGrid(lambda s, c=c: log_joint(c, s), even(0.05, 9, 30)) for c in range(1, 8)]
    logs = [grid.log_evidence for grid in grids]
    assert fit.log_evidence.value == pytest.approx(special.logsumexp(logs), abs=1e-6)
    assert fit["c"].pdf(np.arange(1, 8)) == pytest.approx(special.softmax(logs), abs=1e-6)
    assert fit["s"].mean == pytest.approx(
        special.softmax(logs) @ [grid.mean(grid.values[0]) for grid in grids], abs=1e-7
    )


def test_the_explanation_says_what_was_collapsed_and_what_integrated():
    text = priorly.fit(CENTRED, SCHOOLS).explain()
    assert "Integrating out theta, mu" in text
    assert "Integrating over tau numerically" in text
    assert "tau has no closed form" in text


def test_empirical_bayes_for_proportions():
    fit = priorly.fit("a, b ~ Estimated(); p[row] ~ Beta(a, b); y ~ Binomial(n, p[row])", TRIALS)
    n, y = np.array(TRIALS["n"]), np.array(TRIALS["y"])

    def score(v):
        both = special.psi(v.sum()) - special.psi(v.sum() + n)
        return [
            (special.psi(v[0] + y) - special.psi(v[0]) + both).sum(),
            (special.psi(v[1] + n - y) - special.psi(v[1]) + both).sum(),
        ]

    a, b = optimize.fsolve(score, [2.0, 8.0], xtol=1e-13)
    assert fit.estimates == pytest.approx({"a": a, "b": b}, rel=1e-5)
    record = fit.to_dict()
    errors = np.sqrt(np.diag(np.linalg.inv(-optimize.approx_fprime([a, b], score, 1e-6))))
    assert list(record["standard_errors"].values()) == pytest.approx(errors, rel=1e-3)
    assert list(record["shrinkage"].values()) == pytest.approx((a + b) / (a + b + n), rel=1e-5)
    assert fit["p"].mean == pytest.approx((a + y) / (a + b + n), rel=1e-5)
    assert fit.log_evidence is None
    assert "prior was fitted" in fit.summary()
    with pytest.raises(priorly.ImproperError, match="fitted"):
        priorly.compare("a, b ~ Estimated(); p[row] ~ Beta(a, b); y ~ Binomial(n, p[row])", RATES, data=TRIALS)


def test_empirical_bayes_for_means_is_james_and_stein():
    y = np.array([2.0, -3.1, 0.4, 5.2, 1.1, -0.7])
    fit = priorly.fit("m, t ~ Estimated(); a[row] ~ Normal(m, t); y ~ Normal(a[row], 1)", {"y": y})
    assert fit.estimates == pytest.approx({"m": y.mean(), "t": np.sqrt(y.var() - 1)}, rel=1e-5)
    assert list(fit.to_dict()["shrinkage"].values()) == pytest.approx([1 / y.var()] * 6, rel=1e-5)


def test_an_estimate_beside_an_unknown_that_is_integrated():
    fit = priorly.fit(
        "m ~ Estimated(); tau ~ HalfCauchy(5); a[school] ~ Normal(m, tau); y ~ Normal(a[school], se)", SCHOOLS
    )
    y, se = (np.array(SCHOOLS[name])[:, None] for name in ("y", "se"))

    def loss(m):
        def log_joint(tau):
            return stats.halfcauchy.logpdf(tau, 0, 5) + stats.norm.logpdf(y, m, np.hypot(se, tau)).sum(axis=0)

        return -DenseGrid(log_joint, geometric(0.1, 3000)).log_evidence

    assert fit.estimates["m"] == pytest.approx(optimize.minimize_scalar(loss, (0, 10), tol=1e-10).x, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "table", "line"),
    [
        (
            "m, tau ~ Estimated(); a[school] ~ Normal(m, tau); y ~ Normal(a[school], se)",
            SCHOOLS,
            r"tau ~ HalfCauchy\(10\)",
        ),
        ("a, b ~ Estimated(); r[row] ~ Gamma(a, b); y ~ Poisson(r[row])", {"y": [0, 0, 0, 0]}, "(a|b) ~ "),
        ("a, b ~ Estimated(); p[row] ~ Beta(a, b); y ~ Binomial(10, p[row])", {"y": [3, 3, 4, 3]}, "(a|b) ~ "),
    ],
)
def test_an_estimate_on_the_boundary_is_refused_with_a_prior(model, table, line):
    with pytest.raises(priorly.MethodError, match=f"boundary.*{line}"):
        priorly.fit(model, table)


def test_a_funnel_whose_neck_moves_with_an_unknown_that_stays():
    """Bounds that are never reached change nothing, except that mu stays beside tau."""
    plain = priorly.fit(CENTRED, SCHOOLS)
    stays = priorly.fit(
        CENTRED.replace("mu ~ Normal(0, 5)", "mu ~ Truncated(Normal(0, 5), lower=-100, upper=100)"), SCHOOLS
    )
    assert "integrated over mu, tau" in stays.summary()
    for label in "AE":
        found, true = stays["theta"][label].summary(), plain["theta"][label].summary()
        assert found[:5] == pytest.approx(true[:5], abs=1e-5 * true.sd)
        assert stays["theta"][label].hpd()[0] == pytest.approx(plain["theta"][label].hpd()[0], abs=1e-4 * true.sd)


def test_proportions_that_may_all_be_equal():
    """Much of the mass has the groups pooled, where each one's law is narrower than the gaps between nodes."""
    table = {"n": [200, 220, 180], "y": [41, 45, 35]}
    fit = priorly.fit(RATES.replace("k ~ LogNormal(2.5, 0.7)", "s ~ HalfNormal(0.1); k = 1 / s^2"), table)
    n, y = (np.array(table[name])[:, None, None] for name in "ny")

    def log_joint(m, s):
        return stats.halfnorm.logpdf(s, 0, 0.1) + stats.betabinom.logpmf(y, n, m / s**2, (1 - m) / s**2).sum(axis=0)

    for end, tail in zip(fit["p[1]"].interval(), (0.025, 0.975), strict=True):
        cuts = [end + side * gap for side in (-1, 1) for gap in np.geomspace(1e-5, 1e-2, 7)]
        grid = DenseGrid(log_joint, even(0.01, 0.8, 40, cuts), np.array([0, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7]))
        m, s = grid.values
        assert grid.mean(stats.beta.cdf(end, m / s**2 + 41, (1 - m) / s**2 + 159)) == pytest.approx(tail, abs=1e-6)


def test_a_variance_that_levels_off_at_its_prior_is_finite():
    """As r goes to 1 the coefficients become collinear, and their variance grows until the prior holds it."""
    x = np.arange(1.0, 13)
    y = 2.6 - 0.8**x + 0.05 * np.cos(5 * x)
    fit = priorly.fit("a, b ~ Normal(0, 1000); r ~ Uniform(0.5, 1); y ~ Normal(a - b * r^x, 0.05)", {"x": x, "y": y})
    assert fit["a"].mean == pytest.approx(2.6, abs=0.1)
    assert np.isfinite(fit["a"].sd)


def test_weibull_rates_collapse_under_an_unknown_shape():
    table = {"g": list("aabbb"), "t": [1.5, 0.4, 3.0, 2.2, 5.1]}
    fit = priorly.fit("k ~ Gamma(3, 2); r[g] ~ Gamma(2, 1); t ~ Weibull(k, rate=r[g])", table)
    assert "integrated over k;" in fit.summary()
    rates, weights = (array[:, None] for array in gauss_panels(geometric(1e-8, 30, 30)))

    def log_joint(k):
        groups = [
            sum(stats.expon.logpdf(t**k, 0, 1 / rates) + np.log(k * t ** (k - 1)) for t in ts)
            for ts in ([1.5, 0.4], [3, 2.2, 5.1])
        ]
        prior = stats.gamma.logpdf(rates, 2) + np.log(weights)
        return stats.gamma.logpdf(k, 3, 0, 0.5) + sum(special.logsumexp(group + prior, axis=0) for group in groups)

    assert_matches(fit, DenseGrid(log_joint, even(0.03, 8)), ["k"])


@pytest.mark.parametrize(("s", "error"), [(1, 1e-11), (1e-2, 1e-9), (1e-4, 1e-5), (1e-8, None), (1e-10, None)])
def test_truncated_groups_have_no_false_mode_far_in_the_tail(s, error):
    """The density and its normaliser cancel. Where no digit is left, the point must count for nothing."""
    y, g, m = np.random.default_rng(0).normal(size=60), np.arange(60) % 6, -3.0
    model = "m ~ Normal(0, 3); s ~ HalfNormal(1); u[g] ~ Truncated(Normal(m, s), lower=0); y ~ Normal(u[g], 1)"
    (collapsed,) = collapse(priorly.fit(model, {"y": y, "g": g}, prior=True).posterior.model).parts
    u = s**2 / 3 * np.arange(1, 7)
    (found,) = collapsed.log_density({"m": np.array([[m]]), "s": np.array([[s]], dtype=float), "u": u[None]})
    with mp.workdps(60):
        groups = mp.fprod(mp.npdf((mp.mpf(own) - m) / s) / s / mp.ncdf(mp.mpf(m) / s) for own in u)
        expected = float(mp.log(2 * mp.npdf(m, 0, 3) * mp.npdf(s) * groups * mp.fprod(map(mp.npdf, y - u[g]))))
    assert found == pytest.approx(expected, abs=error or 1e-3) or (error is None and found == -np.inf)
