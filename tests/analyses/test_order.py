"""Scores, checks and replicates of rows that have an order."""

import numpy as np
import pytest
from scipy import stats

import priorly
from priorly.errors import ModelError, QuestionError

RNG = np.random.default_rng(3)
Y = np.zeros(41)
for at, noise in enumerate(RNG.normal(size=40)):
    Y[at + 1] = 0.8 * Y[at] + noise
YEARS, SHUFFLE = np.arange(1950, 1991), RNG.permutation(41)
AR = "b ~ Normal(0, 1); y ~ Normal(b * y[year - 1], 1)"
TABLE = {"y": Y[SHUFFLE], "year": YEARS[SHUFFLE]}


def autoregression_ahead():
    x, y = Y[:-1], Y[1:]
    precision, total = 1 + np.cumsum(x * x) - x * x, np.cumsum(x * y) - x * y
    return stats.norm.logpdf(y, x * total / precision, np.sqrt(1 + x * x / precision))[8:]


def test_an_autoregression_is_scored_one_step_ahead():
    review, logs = priorly.fit(AR, TABLE).check(), autoregression_ahead()
    score = review.to_dict()["loo"]
    assert score["value"] == pytest.approx(logs.sum(), abs=1e-9)
    assert score["standard_error"] == pytest.approx(logs.reshape(8, 4).sum(axis=1).std(ddof=1) * 8**0.5)
    assert (score["method"], score["one_step_ahead_in"]) == ("exact", "year")
    assert "one-step-ahead" in review.summary()
    assert "leave-one-out" not in review.summary()


def test_a_local_level_is_scored_as_by_a_kalman_filter():
    mean, variance, logs = 0.0, 9.0, []
    for y in Y:
        logs.append(stats.norm.logpdf(y, mean, np.sqrt(variance + 1)))
        mean, variance = mean + variance / (variance + 1) * (y - mean), variance / (variance + 1) + 0.25
    model = "m[1950] ~ Normal(0, 3); m[year] ~ Normal(m[year - 1], 0.5); y ~ Normal(m[year], 1)"
    findings = priorly.fit(model, TABLE).check().findings
    assert findings.loo.value == pytest.approx(sum(logs[9:]), abs=1e-9)
    assert findings.sensitivity.varied == ["m"]


def test_a_hidden_chain_is_scored_as_by_its_filter():
    law, logs = np.array([0.5, 0.5]), []
    for y in Y:
        joint = law * stats.norm.pdf(y, [-1, 1])
        logs.append(np.log(joint.sum()))
        law = joint / joint.sum() @ [[0.9, 0.1], [0.2, 0.8]]
    model = "z[1] ~ Bernoulli(0.5); z[row] ~ Bernoulli(0.1 + 0.7 * z[row - 1]); y ~ Normal(2 * z[row] - 1, 1)"
    assert priorly.fit(model, {"y": Y}).check().findings.loo.value == pytest.approx(sum(logs[9:]), abs=1e-9)


def test_models_of_different_rows_are_refused_with_a_remedy_that_works():
    plain = "m ~ Normal(0, 1); y ~ Normal(m{}, 1)"
    with pytest.raises(ModelError, match=r"model 2 the term zero \* y\[year - 1\], with zero ~ Point\(0\)"):
        priorly.compare(AR, plain.format(""), data=TABLE)
    _, second = priorly.compare(AR, plain.format(" + zero * y[year - 1]") + "; zero ~ Point(0)", data=TABLE).predictions
    y, count = Y[1:], np.arange(1, 41)
    logs = stats.norm.logpdf(y, (np.cumsum(y) - y) / count, np.sqrt(1 + 1 / count))[8:]
    assert second.difference == pytest.approx(logs.sum() - autoregression_ahead().sum(), abs=1e-9)


def test_a_model_without_order_is_scored_like_its_rival():
    level = "m[1950] ~ Normal(0, 3); m[year] ~ Normal(m[year - 1], 0.5); y ~ Normal(m[year], 1)"
    result = priorly.compare("y ~ Normal(0, 2)", level, data=TABLE)
    assert result.predictions[0].loo.value == pytest.approx(stats.norm.logpdf(Y[9:], 0, 2).sum())
    assert "one-step-ahead score" in result.summary()
    with pytest.raises(QuestionError, match="order the rows differently"):
        priorly.compare(level, level.replace("year", "turn"), data=TABLE | {"turn": YEARS}, loo=True)


def test_residuals_are_checked_in_the_order_of_time():
    def neighbours(model):
        return next(own for own in priorly.fit(model, TABLE).check().findings.checks if own.aspect == "neighbours")

    assert neighbours("s ~ HalfNormal(2); y ~ Normal(-0.1 * y[year - 1], s)").complains
    assert not neighbours(AR).complains


def test_a_lag_takes_the_replicates_own_value():
    pytest.importorskip("xarray")
    new = priorly.fit("b ~ Normal(0.8, 0.001); y ~ Normal(b * y[year - 1], 1)", TABLE).to_arviz()[
        "posterior_predictive"
    ]
    in_time = np.argsort(TABLE["year"][new["y_row"].values - 1])
    paths = new["y"].values.reshape(-1, 40)[:, in_time]
    assert paths.var(axis=0) == pytest.approx(np.cumsum(0.64 ** np.arange(40)), rel=0.12)
    assert np.corrcoef(paths[:, 30], paths[:, 31])[0, 1] == pytest.approx(0.8, abs=0.03)


def test_a_prior_replicate_is_drawn_in_order():
    fit = priorly.fit("y ~ Normal(0.8 * y[year - 1] + m, 1); m ~ Point(0)", TABLE, prior=True)
    answer, weights = fit.ask("SD(sum(y))"), np.cumsum(0.8 ** np.arange(40))
    assert answer.value == pytest.approx(np.linalg.norm(weights), abs=4 * answer.error + 1e-9)


GARCH = "a ~ Uniform(0.5, 2); v[1] = 1; v[row] = a + 0.3 * y[row - 1]^2 + 0.2 * v[row - 1]; y ~ Normal(0, sqrt(v[row]))"


def test_a_recursion_is_scored_one_step_ahead():
    nodes, weights = np.polynomial.legendre.leggauss(80)
    a, v, logs = 1.25 + 0.75 * nodes, 1.0, []
    for y in Y:
        joint = weights / weights.sum() * stats.norm.pdf(y, 0, np.sqrt(v))
        logs.append(np.log(joint.sum()))
        weights, v = joint, a + 0.3 * y**2 + 0.2 * v
    score = priorly.fit(GARCH, {"y": Y}).check().findings.loo
    assert score.value == pytest.approx(sum(logs[9:]), abs=1e-6)
    (stretches,) = score.scores
    assert stretches.logs * stretches.times == pytest.approx(np.reshape(logs[9:], (8, 4)).sum(axis=1), abs=0.07)


def test_a_recursion_of_the_observations_has_no_replicate():
    with pytest.raises(QuestionError, match="v has no value"):
        priorly.fit(GARCH, {"y": Y}, prior=True).ask("P(max(y) > 3)")


def test_an_area_is_predicted_from_the_others():
    y, borders = Y[1:7], {"one": list("abcdea"), "other": list("bcdefd")}
    model = "a ~ Normal(0, 2); u[area] ~ ICAR(0.7, borders); y ~ Normal(a + u[area], 1)"
    fit = priorly.fit(model, {"area": list("abcdef"), "y": y}, tables={"borders": borders})
    pairs = np.eye(6)[[0, 1, 2, 3, 4, 0]] - np.eye(6)[[1, 2, 3, 4, 5, 3]]
    precision = np.linalg.inv(4 + 0.49 * np.linalg.pinv(pairs.T @ pairs) + np.eye(6))
    logs = stats.norm.logpdf(precision @ y / np.diag(precision), 0, np.diag(precision) ** -0.5)
    assert fit.check().findings.loo.value == pytest.approx(logs.sum(), abs=1e-9)
