"""Before the observations, an observed name in a question is its prior predictive."""

import math

import pytest
from scipy import stats

import priorly

COIN = "p ~ Uniform(0, 1); y ~ Binomial(10, p); y = 7"
FLIPS = "p ~ Uniform(0, 1); y ~ Bernoulli(p)"
LINE = "b ~ Normal(1, 2); y ~ Normal(b * x, 1)"
LABELS = "p ~ Dirichlet([1, 3]); y ~ Categorical(p, labels=['a', 'b'])"
PAIR = "m ~ Normal(3, 1)^2; {} ~ MVN(m, cov=[[1, 0.5], [0.5, 1]])"


def assert_near(answer, value):
    assert answer.value == pytest.approx(value, abs=4.5 * answer.error + 1e-9)
    assert answer.error < 0.02


@pytest.mark.parametrize(
    ("model", "table", "question", "value"),
    [
        (COIN, None, "P(y > 5)", 5 / 11),
        (COIN, None, "y", 5),
        (COIN, None, "E(mean(y))", 5),
        (COIN, None, "E(p | y == 2)", 3 / 12),
        (COIN, None, "SD(y - next(y))", math.sqrt(2 * 10 / 6)),
        (COIN + "; share = y / 10; gap = share - p", None, "SD(gap)", math.sqrt(1 / 60)),
        (COIN + "; z ~ Binomial(y, 0.5); z = 1", None, "E(z)", 2.5),
        (COIN + "; z ~ Binomial(y, 0.5); z = 1", None, "P(z > y)", 0),
        (FLIPS + "; y = [1, 1, 1, 1]", None, "P(y == 1)", 0.5),
        (FLIPS + "; y = [1, 1, 1, 1]", None, "P(sum(y) == 4)", 0.2),
        (FLIPS + "; y = [1, 1, 1, 1]", None, "P(y[1] == y[2])", 2 / 3),
        (FLIPS + "; y = [1, 1, 1, 1]", None, "P(sum(y) < y[2])", 0),
        (FLIPS + "; y = [1, 1, NA, 1]", None, "P(sum(y == 0) == 3)", 0.25),
        (FLIPS + "; y = [1, 1, 1, 1]", None, "E(n(y) * p)", 2),
        (FLIPS + "; n(y) = 9; sum(y) = 9", None, "P(mean(y) == 1)", 0.1),
        (FLIPS + "; n(y) = 9; sum(y) = 9", None, "E(sd(y)^2)", 1 / 6),
        (FLIPS, {"Y": [1] * 5000}, "P(sum(y) < 2000)", 2000 / 5001),
        (FLIPS, {"Y": [1, 1, 1]}, "P(min(Y) == 1)", 0.25),
        (FLIPS + "; y = score > 2", {"score": [3, 4]}, "E(sum(y))", 1),
        (LINE, {"x": [1, 2, None, 6], "y": [9, 9, 9, 9]}, "SD(sum(y))", math.sqrt(4 * 81 + 3)),
        (LINE, {"x": [1, 2, 6], "y": [9, 9, 9]}, "SD(mean(y - b * x))", math.sqrt(1 / 3)),
        (LINE, {"x": [1, 2, 6], "y": [9, 9, 9]}, "SD(sum(center(y)))", 0),
        (LINE, {"x": [1, 2, 6], "y": [9, 9, 9]}, "E(b * mean(x))", 3),
        (LINE + "; x = [6, 2]; y = [9, 9]", None, "E(y[1])", 6),
        (LINE + "; x = 2; y = 9", None, "P(y < 0)", stats.norm.cdf(0, 2, math.sqrt(17))),
        (LINE + "; c ~ Normal(5, 1); x ~ Normal(c, 1)", {"x": [1, 2], "y": [9, 9]}, "E(mean(y))", 5),
        ("r[g] ~ Gamma(2, 1); y ~ Poisson(r[g])", {"g": ["a", "a", "b"], "y": [9, 9, 9]}, "SD(sum(y))", 4),
        ("m ~ Normal(0, 3); log(y) ~ Normal(m, 4)", {"y": [9, 9]}, "P(y < 2)", stats.norm.cdf(math.log(2), 0, 5)),
        ("m ~ Normal(1, 3); log(y) ~ Normal(m, 4); y = 9", None, "E(log(y))", 1),
        (LABELS, {"y": ["a", "a"]}, "E(sum(y == 'a'))", 0.5),
        (LABELS.replace("'a', 'b'", "0, 4"), {"y": [0, 0]}, "E(sum(y))", 6),
        (LABELS + "; y = 'a'", None, "P(y == 'b')", 0.75),
        ("p ~ Dirichlet([1, 3]); y ~ Multinomial(8, p); y = [8, 0]", None, "E(y[2])", 6),
        ("p ~ Dirichlet([1, 3]); y ~ Multinomial(8, p); y = [8, 0]", None, "P(max(y) < 4)", 0),
        (PAIR.format("[u, v]"), {"u": [9, 9], "v": [0, 0]}, "SD(u - v)", math.sqrt(3)),
        (PAIR.format("[u, v]") + "; u = 9; v = 0", None, "E(u + v)", 6),
        (PAIR.format("Y") + "; Y = [[9, 0], [9, 0], [9, 0]]", None, "SD(Y[1, 1] - Y[3, 1])", math.sqrt(2)),
    ],
)
def test_the_data_are_not_seen(model, table, question, value):
    assert_near(priorly.fit(model, table, prior=True).ask(question), value)


def test_a_weight_is_so_many_rows():
    fit = priorly.fit(FLIPS, {"y": [1, 0], "w": [3, 1]}, weights="w", prior=True)
    assert_near(fit.ask("P(sum(1 - y) == 0)"), 0.2)


@pytest.mark.parametrize(
    ("model", "table", "question", "words"),
    [
        (LINE, {"x": [1, 2], "y": [9, 9]}, "E(y)", r"next\(y, x=...\)"),
        (LINE, {"x": range(3000), "y": range(3000)}, "E(mean(y))", "limit is 2,000"),
        (FLIPS + "; y = score > 2", {"score": [3, 4]}, "E(mean(score))", "score has no value"),
        ("m ~ Normal(1, 3); log(y) ~ Normal(m, 4); y = 9", None, "E(y)", r"only through log\(y\)"),
        ("m ~ Normal(1, 3); y ~ Normal(m, 4); r[row] = y - m; y = [1, 2]", None, "E(r[1])", "r has no value"),
        (COIN, None, "E(sd(y))", "no sd"),
    ],
)
def test_what_cannot_be_drawn_is_refused(model, table, question, words):
    with pytest.raises(priorly.QuestionError, match=words):
        priorly.fit(model, table, prior=True).ask(question)


def test_after_the_observations_the_name_is_its_data():
    assert priorly.fit(COIN).ask("P(y > 5)").value == 1


def test_a_decision_before_the_observations():
    decision = priorly.decide(COIN, actions={"bet": "y - 6", "pass": 0}, estimate="y", loss="squared", prior=True)
    assert decision.best == "pass"
    assert_near(decision.evpi, (1 + 2 + 3 + 4) / 11)
    assert_near(decision.bayes_estimates[0].estimate, 5)
