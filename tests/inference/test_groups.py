"""Groups whose conditionals are far from Normal, against sums over dense grids."""

import numpy as np
import pytest
from scipy import special, stats

import priorly


def agrees(fit, log_prior, log_terms, t, group):
    """`log_prior` is by node of the other unknowns, and `log_terms` by group, that node, and node `t` of the group."""
    by_group = special.logsumexp(log_terms, axis=2)
    logs = log_prior + by_group.sum(axis=0)
    masses = special.softmax(logs)[:, None] * np.exp(log_terms[group] - by_group[group, :, None])
    law, mean = fit[f"t[{group + 1}]"], (masses * t).sum()
    sd = np.sqrt((masses * (t - mean) ** 2).sum())
    assert fit.method == "importance"
    assert abs(fit.log_evidence.value - special.logsumexp(logs)) < 4 * fit.log_evidence.error + 1e-3 < 0.06
    assert max(abs(law.mean - mean), abs(law.sd - sd)) < 4 * law.error < 0.2 * sd


S, T = np.exp(np.linspace(-1.5, 1.5, 41))[:, None], np.linspace(-12, 12, 4801)
LOG_PRIOR = stats.norm.logpdf(np.log(S[:, 0]), 0, 0.25) + np.log(3 / 40)
ROWS = np.array([[0.3, 0.4, 0.2], [-1.0, -1.1, -0.8], [0.9, 0.7, 1.0], [0.1, 0.0, -0.2], [-1.5, 2.0, 0.4]])
COUNTS = np.array([[21], [19], [22], [20], [36]])
CONDITIONALS = {
    "an outlier under a heavy-tailed prior": (
        "StudentT(4, 0, 0.1 * s)", "Normal(t[g], se)", np.array([[0.1], [-0.1], [0.0], [0.2], [6.5]]),
        lambda: stats.t.logpdf(T, 4, 0, 0.1 * S), lambda y: stats.norm.logpdf(y, T, 1.2),
    ),
    "an outlying count, which has no residual": (
        "StudentT(3, 0, 0.05 * s)", "Binomial(40, logistic(t[g]))", COUNTS,
        lambda: stats.t.logpdf(T, 3, 0, 0.05 * S), lambda y: stats.binom.logpmf(y, 40, special.expit(T)),
    ),
    "rows that conflict": (
        "Normal(0, 2 * s)", "StudentT(2, t[g], 0.05)", ROWS,
        lambda: stats.norm.logpdf(T, 0, 2 * S), lambda y: stats.t.logpdf(y, 2, T, 0.05),
    ),
    "narrow modes on a plateau": (
        "Normal(0, 2 * s)", "0.5 * Normal(t[g], 0.02) + 0.5 * Normal(0, 10)", ROWS,
        lambda: stats.norm.logpdf(T, 0, 2 * S),
        lambda y: np.log(stats.norm.pdf(y, T, 0.02) / 2 + stats.norm.pdf(y, 0, 10) / 2),
    ),
    "either sign": (
        "Normal(0.5, 2 * s)", "Normal(t[g]^2, 0.2)", COUNTS / 5,
        lambda: stats.norm.logpdf(T, 0.5, 2 * S), lambda y: stats.norm.logpdf(y, T**2, 0.2),
    ),
    "either sign, with no residual": (
        "Normal(0.5, 2 * s)", "Poisson(0.1 + 10 * t[g]^2)", COUNTS,
        lambda: stats.norm.logpdf(T, 0.5, 2 * S), lambda y: stats.poisson.logpmf(y, 0.1 + 10 * T**2),
    ),
    "a spike and a slab": (
        "0.8 * Normal(0, 0.01) + 0.2 * Normal(0, 2 * s)", "Logistic(t[g], 0.3)", ROWS[:, :1],
        lambda: np.log(0.8 * stats.norm.pdf(T, 0, 0.01) + 0.2 * stats.norm.pdf(T, 0, 2 * S)),
        lambda y: stats.logistic.logpdf(y, T, 0.3),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CONDITIONALS)
@pytest.mark.slow
def test_every_mode_of_a_group_counts(name):
    prior, likelihood, rows, log_prior, log_likelihood = CONDITIONALS[name]
    data = {"g": np.repeat(np.arange(1, 6), rows.shape[1]), "y": rows.ravel(), "se": np.full(rows.size, 1.2)}
    fit = priorly.fit(f"s ~ LogNormal(0, 0.25); t[g] ~ {prior}; y ~ {likelihood}", data)
    terms = log_prior() + log_likelihood(rows[..., None]).sum(axis=1)[:, None] + np.log(T[1] - T[0])
    agrees(fit, LOG_PRIOR, terms, T, 4)


@pytest.mark.parametrize("wins", [[0, 0, 25, 0, 25], [0, 0, 0, 0, 4], [3, 14], [9, 9, 10]])
def test_few_groups_and_groups_of_all_0_or_all_1(wins):
    model = "m ~ Normal(0, 2); s ~ LogNormal(1, 1); t[row] ~ Normal(m, s); k ~ Binomial(25, logistic(t[row]))"
    m, log_s = (own.reshape(-1, 1) for own in np.meshgrid(np.linspace(-10, 10, 81), np.linspace(-4, 7, 45)))
    # The nodes are densest where the likelihood bends, and each has the prior's mass between its edges.
    nodes = np.sinh(np.linspace(-10, 10, 2001))
    t, edges = nodes[1::2], nodes[::2]
    with np.errstate(divide="ignore"):
        terms = np.log(np.diff(special.ndtr((edges - m) / np.exp(log_s))) + 1e-300)
        terms = terms + stats.binom.logpmf(np.array(wins)[:, None, None], 25, special.expit(t))
    log_prior = stats.norm.logpdf(m, 0, 2) + stats.norm.logpdf(log_s, 1, 1) + np.log(0.25**2)
    agrees(priorly.fit(model, {"k": wins}), log_prior[:, 0], terms, t, len(wins) - 1)


@pytest.mark.parametrize("method", [None, "importance"])
def test_rounded_values_with_a_latent_value_for_each_row(method):
    y, m = np.array([10, 10, 12, 11, 9, 10]), np.linspace(-5, 25, 601)[:, None]
    s = np.exp(np.arange(-2, 3, 0.01) + 0.005)
    masses = np.prod([stats.norm.cdf(x + 0.5, m, s) - stats.norm.cdf(x - 0.5, m, s) for x in y], axis=0)
    model = "m ~ Flat(); s ~ LogFlat(); z[row] ~ Normal(m, s); y ~ Uniform(z[row] - 0.5, z[row] + 0.5)"
    narrow = priorly.fit(model, {"y": y}, method=method).ask("P(s < 1)")
    assert abs(narrow.value - masses[:, s < 1].sum() / masses.sum()) < 4 * narrow.error < 0.02


@pytest.mark.parametrize(
    ("prior", "family", "y"),
    [("LogFlat()", "LogNormal", [10, 10, 12, 11, 9, 8]), ("HalfNormal(1)", "Normal", [3, 3, 3])],
)
def test_a_scale_is_not_misjudged_where_the_latent_values_are_equal(prior, family, y):
    model = f"m ~ Normal(2, 1); s ~ {prior}; z[row] ~ {family}(m, s); y ~ Uniform(z[row] - 0.5, z[row] + 0.5)"
    m, s = np.linspace(-3, 7, 2001)[:, None] + 0.0025, np.exp(np.linspace(-9, 3, 121))
    ends = np.array(y)[:, None] + [-0.5, 0.5]
    masses = stats.norm.pdf(m, 2, 1) * (stats.halfnorm.pdf(s) * s if family == "Normal" else 1)
    for lower, upper in ends if family == "Normal" else np.log(ends):
        masses = masses * (stats.norm.cdf(upper, m, s) - stats.norm.cdf(lower, m, s))
    law = priorly.fit(model, {"y": y})["s"]
    assert abs(law.mean - (masses * s).sum() / masses.sum()) < 4 * law.error < 0.1 * law.mean
