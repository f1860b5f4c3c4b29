"""Leave-one-out scores, against fitting again without each row."""

import importlib

import numpy as np
import pytest
from scipy import special, stats

import priorly
from priorly.errors import ImproperError, QuestionError

RNG = np.random.default_rng(3)
X = RNG.normal(size=9)
DATA = {
    "x": X,
    "y": 1 + 2 * X + RNG.normal(size=9),
    "t": RNG.gamma(2, size=9),
    "k": [0, 3, 1, 4, 2, 2, 7, 1, 0],
    "g": list("aaabbbccc"),
    "lost": [0, 0, 1, 0, 0, 1, 0, 0, 0],
}
LINE = "y ~ Normal(a + b * x, s)"


def loo_of(model, data=DATA, **options):
    return priorly.fit(model, data, **options).check().findings.loo


def by_evidences(model):
    """p(row | others) = p(all) / p(others)."""
    whole = priorly.fit(model, DATA).log_evidence.value
    rests = [{name: np.delete(column, at) for name, column in DATA.items()} for at in range(9)]
    return np.array([whole - priorly.fit(model, rest).log_evidence.value for rest in rests])


@pytest.mark.parametrize(
    "model",
    [
        "r ~ Gamma(2, 1); k ~ Poisson(r * t)",
        "r[g] ~ Gamma(2, 1); k ~ Poisson(r[g])",
        "p ~ Beta(1, 2); k ~ Binomial(10, p)",
        "m ~ Normal(0, 3); y ~ Normal(m, t)",
        "v ~ InverseGamma(2, 1); y ~ Normal(1, var=v)",
        "r ~ Gamma(2, 1); t ~ Censored(Exponential(r), right=lost)",
        f"a ~ Normal(0, 5); b ~ Normal(0, 2); s = 1.5; {LINE}",
        "v ~ InverseGamma(2, 1); a ~ Normal(0, var=9 * v); b ~ Normal(0, var=v); y ~ Normal(a + b * x, var=v)",
        "m ~ Normal(0, 3); u[g] ~ Normal(m, 1); y ~ Normal(u[g], 2)",
        "n ~ DiscreteUniform(7, 30); p ~ Beta(1, 1); k ~ Binomial(n, p)",
        "p ~ 0.3 * Beta(1, 9) + 0.7 * Beta(5, 5); k ~ Binomial(10, p)",
        "top ~ Pareto(shape=2, scale=0.1); t ~ Uniform(0, top)",
        "w ~ Dirichlet([2, 2, 2]); g ~ Categorical(w)",
        "k ~ Poisson(2)",
    ],
)
def test_conjugate_scores_are_exact(model):
    loo, logs = loo_of(model), by_evidences(model)
    assert loo.method == "exact"
    assert loo.scores[0].logs == pytest.approx(logs, abs=1e-9)
    assert (loo.value, loo.standard_error) == pytest.approx((logs.sum(), 3 * logs.std(ddof=1)), abs=1e-8)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        ("m ~ Normal(0, 3); s ~ HalfNormal(2); y ~ Normal(m, s)", None),
        ("a ~ Gamma(2, 1); r[g] ~ Gamma(a, 1); k ~ Poisson(r[g])", None),
        ("m ~ Normal(0, 3); y ~ StudentT(4, m, 2)", "importance"),
    ],
)
def test_smoothed_scores_are_close(model, method):
    loo = loo_of(model, method=method)
    assert loo.method == "Pareto-smoothed"
    assert loo.scores[0].logs == pytest.approx(by_evidences(model), abs=0.06)


def test_scores_remain_under_improper_priors():
    design, y = np.column_stack([np.ones(9), X]), DATA["y"]
    expected = []
    for at in range(9):
        rest, row = np.delete(design, at, 0), design[at]
        b, squares, _, _ = np.linalg.lstsq(rest, np.delete(y, at), rcond=None)
        scale = np.sqrt(squares[0] / 6 * (1 + row @ np.linalg.solve(rest.T @ rest, row)))
        expected.append(stats.t.logpdf(y[at], 6, row @ b, scale))
    assert loo_of(f"a ~ Flat(); b ~ Flat(); s ~ LogFlat(); {LINE}").scores[0].logs == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ("m ~ Flat(); s ~ LogFlat(); y ~ Normal(m, s); y = [1, 2]", "improper"),
        ("m ~ Flat(); y ~ Normal(m, 1); y = 1", "improper"),
        ("m ~ Flat(); y ~ Logistic(m, 1); y = 1", "improper"),
        ("m ~ Estimated(); y ~ Normal(m, 1); y = [0, 3, 6]", "seen every row"),
        ("r ~ Gamma(1, 1); y ~ Poisson(r); n(y) = 10; sum(y) = 4", "summaries"),
    ],
)
def test_no_score_is_made_up(model, reason):
    assert reason in loo_of(model, None)


@pytest.mark.parametrize("y", [[3], [1000], [1000, 50, -300, 2]])
def test_a_row_that_alone_informs_an_unknown_is_predicted_from_the_prior(y):
    loo = loo_of("m[row] ~ Cauchy(0, 1); y ~ Normal(m[row], 1)", {"y": y})
    assert loo.value == pytest.approx(np.log(special.voigt_profile(y, 1, 1)).sum(), abs=1e-5)


def by_grid(groups, log_likelihood, log_effect, log_priors, means, spreads):
    """Each row's density given the others, by sums over a grid of the mean, the spread and each group's effect."""
    a, mean, spread = np.linspace(-14, 14, 1401), means[:, None, None], spreads[:, None]
    effect, rows = special.softmax(log_effect(a, mean, spread), axis=2), log_likelihood(a[:, None])
    together = groups[:, None] == groups
    whole, without = (
        np.log(effect @ np.exp(rows @ kept) + 1e-300) for kept in (together, together ^ np.eye(len(groups), dtype=bool))
    )
    joint = whole[:, :, np.unique(groups, return_index=True)[1]].sum(axis=2, keepdims=True) + log_priors(mean, spread)
    return special.logsumexp(joint) - special.logsumexp(joint - whole + without, axis=(0, 1))


SIGNUPS = {
    "page": list("ABCDEF"),
    "n": np.array([1200, 1150, 40, 310, 25, 640]),
    "y": np.array([96, 121, 9, 12, 0, 83]),
}
PAGES = "mu ~ Normal(0, 3); tau ~ HalfNormal(1); a[page] ~ Normal(mu, tau); y ~ Binomial(n, logistic(a[page]))"


@pytest.mark.parametrize("pages", ["ABCDEF", "ABCDAE"])
def test_rows_that_decide_their_groups_are_predicted_without_them(pages):
    expected = by_grid(
        np.array(list(pages)),
        lambda a: stats.binom.logpmf(SIGNUPS["y"], SIGNUPS["n"], special.expit(a)),
        stats.norm.logpdf,
        lambda mu, tau: stats.norm.logpdf(mu, 0, 3) + stats.halfnorm.logpdf(tau),
        np.linspace(-6, 1, 60),
        np.arange(0.025, 4, 0.05),
    )
    loo = loo_of(PAGES, SIGNUPS | {"page": list(pages)}, method="importance")
    assert loo.doubtful
    assert loo.scores[0].logs == pytest.approx(expected, abs=0.1)


@pytest.mark.slow
def test_an_outlying_study_is_predicted_from_the_others():
    y = np.array([0.1, -0.3, 0.4, 0.0, 0.3, -0.1, 3.0])
    expected = by_grid(
        np.arange(7),
        lambda a: stats.norm.logpdf(y, a, 0.2),
        lambda a, m, s: stats.t.logpdf(a, 4, m, s),
        lambda m, s: stats.norm.logpdf(m) + stats.halfnorm.logpdf(s),
        np.linspace(-2, 2.5, 50),
        np.arange(0.02, 3.5, 0.04),
    )
    loo = loo_of("m ~ Normal(0, 1); s ~ HalfNormal(1); a[row] ~ StudentT(4, m, s); y ~ Normal(a[row], 0.2)", {"y": y})
    assert loo.scores[0].logs == pytest.approx(expected, abs=0.1)


def test_an_effect_for_each_row_adds_up_no_flattery():
    rng = np.random.default_rng(5)
    k = rng.poisson(np.exp(rng.normal(1, 0.7, 200)))
    expected = by_grid(
        np.arange(200),
        lambda a: stats.poisson.logpmf(k, np.exp(a)),
        stats.norm.logpdf,
        lambda m, s: stats.norm.logpdf(m) + stats.halfnorm.logpdf(s),
        np.linspace(0.6, 1.4, 12),
        np.linspace(0.4, 1.1, 12),
    )
    loo = loo_of("m ~ Normal(0, 1); s ~ HalfNormal(1); a[row] ~ Normal(m, s); k ~ Poisson(exp(a[row]))", {"k": k})
    assert loo.value == pytest.approx(expected.sum(), abs=0.2)


def test_outliers_that_are_too_many_to_fit_again_get_draws_of_their_own(monkeypatch):
    monkeypatch.setattr(importlib.import_module("priorly.analyses.review.leave_one_out"), "_MOST_REFITS", 4)
    x, y = np.linspace(-1, 1, 12), np.array([2, 60, 1, 45, 3, 0, 70, 2, 55, 1, 90, 4])
    loo = loo_of("a, b ~ Normal(0, 3); y ~ Poisson(exp(a + b * x))", {"x": x, "y": y}, method="importance")
    a, b = np.meshgrid(np.linspace(2, 4.5, 200), np.linspace(-1.5, 1.8, 200))
    rows = stats.poisson.logpmf(y[:, None], np.exp(a.ravel() + b.ravel() * x[:, None]))
    joint = rows.sum(axis=0) - (a**2 + b**2).ravel() / 18
    assert loo.doubtful > 4
    assert loo.scores[0].logs == pytest.approx(special.logsumexp(joint) - special.logsumexp(joint - rows, 1), abs=0.15)


def test_a_model_does_not_win_by_its_doubtful_rows():
    rival = "p[page] ~ Beta(5, 45); y ~ Binomial(n, p[page])"
    pooled, fixed = priorly.compare(PAGES, rival, data=SIGNUPS).predictions
    assert fixed.loo.value == pytest.approx(stats.betabinom.logpmf(SIGNUPS["y"], SIGNUPS["n"], 5, 45).sum())
    assert (pooled.loo.value, fixed.difference) == (pytest.approx(-26.5, abs=0.2), 0)


def test_no_model_is_best_if_doubtful_rows_are_too_many_to_fit_again(monkeypatch):
    module = importlib.import_module("priorly.analyses.review.leave_one_out")
    for limit in ("_MOST_REFITS", "_MOST_SLOW_REFITS"):
        monkeypatch.setattr(module, limit, 1)
    data = {"x": [1, 0, 0, 0], "z": [0, 1, 0, 0], "k": [9, 14, 1, 2]}
    models = ["a, b ~ Normal(0, 3); k ~ Poisson(exp(a * x + b * z))", "r ~ Gamma(2, 1); k ~ Poisson(r)"]
    result = priorly.compare(*models, data=data)
    assert not result.predictions
    assert "2 rows of k weigh too much" in result.summary()
    assert "too many" in loo_of(models[0], data)


def test_a_weight_is_so_many_rows():
    model = "r ~ Gamma(2, 1); k ~ Poisson(r)"
    counted, listed = loo_of(model, {"k": [0, 4], "n": [3, 2]}, weights="n"), loo_of(model, {"k": [0, 0, 0, 4, 4]})
    assert counted[:2] == pytest.approx(listed[:2])


def test_compare_shows_paired_differences():
    models = ["r ~ Gamma(2, 1); k ~ Poisson(r)", "p ~ Beta(1, 1); k ~ Geometric(p)"]
    result, logs = priorly.compare(*models, data=DATA), np.array([by_evidences(model) for model in models])
    gaps = logs - logs[np.argmax(logs.sum(axis=1))]
    assert [own.difference for own in result.predictions] == pytest.approx(gaps.sum(axis=1))
    assert [own["difference_error"] for own in result.to_dict()["loo"]] == pytest.approx(3 * gaps.std(axis=1, ddof=1))
    assert f"{logs[0].sum():.1f} (se" in result.summary()


def test_compare_takes_improper_priors_for_predictions_alone():
    models = ["a ~ Flat(); s ~ LogFlat(); y ~ Normal(a, s)", f"a ~ Flat(); b ~ Flat(); s ~ LogFlat(); {LINE}"]
    with pytest.raises(ImproperError, match="--loo"):
        priorly.compare(*models, data=DATA)
    result = priorly.compare(*models, data=DATA, loo=True)
    assert result.predictions[0].difference < result.predictions[1].difference == 0
    assert "evidence" not in result.summary()
    with pytest.raises(QuestionError, match="odds"):
        priorly.compare(*models, data=DATA, loo=True, prior_odds=[1, 2])
