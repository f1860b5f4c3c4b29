"""Decisions, against plain integrals and against sums over every outcome."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import integrate, optimize, stats

import priorly
from priorly.cli import commands

ARMS = "p[arm] ~ Beta(1, 1); won ~ Binomial(tried, p[arm])"
TABLE = {"arm": ["A", "B", "C"], "won": [10, 14, 6], "tried": [100, 110, 45]}
LAWS = [stats.beta(1 + won, 1 + tried - won) for won, tried in zip(TABLE["won"], TABLE["tried"], strict=True)]
COIN = "p ~ Beta(1, 1); x ~ Binomial(10, p); x = 6"


def integral(function):
    return integrate.quad(function, 0, 1, points=[0.05, 0.1, 0.15, 0.2, 0.3], epsabs=1e-13, epsrel=1e-12)[0]


def unbeaten(x, at):
    return LAWS[at].pdf(x) * np.prod([law.cdf(x) for other, law in enumerate(LAWS) if other != at])


@pytest.mark.parametrize("common", ["0", "p[A]"])
def test_three_arms_are_integrated(common):
    decision = priorly.decide(ARMS, TABLE, actions=[f"{arm} = 10 * (p[{arm}] - {common})" for arm in "ABC"])
    largest = sum(integral(lambda x, at=at: x * unbeaten(x, at)) for at in range(3))
    assert (decision.best, decision.evpi.method) == ("C", "exact")
    for at, action in enumerate(decision.actions.values()):
        assert action.probability.value == pytest.approx(integral(lambda x, at=at: unbeaten(x, at)), abs=1e-9)
        assert action.regret.value == pytest.approx(10 * (largest - LAWS[at].mean()), abs=1e-9)


@pytest.mark.parametrize(
    "event",
    [
        "p[A] > max(p[B], p[C])",
        "max(p) <= p[A]",
        "p[A] == max(p)",
        "p[B] < p[A] and p[A] > p[C]",
        "min(1 / p[A], 1 / p[B], 1 / p[C]) == 1 / p[A]",
        "-p[A] < min(-p[B], -p[C])",
    ],
)
def test_a_fit_integrates_the_chance_of_being_best(event):
    answer = priorly.fit(ARMS, TABLE).ask(f"P({event})")
    assert answer.method == "exact"
    assert abs(answer.value - integral(lambda x: unbeaten(x, 0))) < answer.error + 1e-13 < 1e-9


def test_a_remote_chance_of_being_best_keeps_its_digits():
    """For Exponentials of rate 1, P(a > t + max(b, c)) is exp(-t) / 3."""
    answer = priorly.fit("a, b, c ~ Exponential(1)").ask("P(a - 100 > max(b, c))")
    assert answer.value == pytest.approx(np.exp(-100) / 3, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("event", "truth"),
    [("a > max(a, b, c)", 0), ("a == max(b, c)", 0), ("a > b and b > c", 1 / 6), ("a + c > max(b + c, d + c)", 1 / 3)],
)
def test_events_that_are_no_contest_are_not_taken_for_one(event, truth):
    answer = priorly.fit("a, b, c, d ~ Gamma(2, 1)").ask(f"P({event})")
    assert abs(answer.value - truth) <= 4 * answer.error


def test_a_sure_thing_competes_with_the_arms():
    decision = priorly.decide(ARMS, TABLE, actions={"A": "p[A]", "B": "p[B]", "C": "p[C]", "sell": 0.16})
    assert decision.best == "sell"
    assert decision.actions["sell"].probability.value == pytest.approx(np.prod([law.cdf(0.16) for law in LAWS]))
    beyond = integrate.quad(lambda x: 1 - np.prod([law.cdf(x) for law in LAWS]), 0.16, 1)[0]
    assert decision.evpi.value == pytest.approx(beyond, rel=1e-8)


def test_shares_of_one_whole_are_not_taken_as_independent():
    decision = priorly.decide("w ~ Dirichlet([1, 1, 1])", actions={k: f"w[{k}]" for k in "123"})
    assert abs(decision.evpi.value - (11 / 18 - 1 / 3)) < 4 * decision.evpi.error < 0.003
    assert "cannot be told from it" in decision.summary()


def test_a_new_observation_is_the_same_for_every_action():
    stocks, k = np.array([2, 4, 6]), np.arange(200)
    decision = priorly.decide(
        "r ~ Gamma(10, 3); y ~ Poisson(r); y = 4", actions=[f"s{s} = 3 * min(next(y), {s}) - {s}" for s in stocks]
    )
    profits, chances = 3 * np.minimum(k, stocks[:, None]) - stocks[:, None], stats.nbinom.pmf(k, 14, 0.8)
    assert [action.value.value for action in decision.actions.values()] == pytest.approx(profits @ chances)
    assert decision.evpi.value == pytest.approx(profits.max(axis=0) @ chances - max(profits @ chances))


def assert_near(estimate, truth):
    assert abs(estimate.value - truth) < 4 * estimate.error < 0.2 * truth


def test_the_value_of_more_trials_in_each_arm():
    two = {name: column[:2] for name, column in TABLE.items()}
    k = np.arange(151)
    chances = [stats.betabinom.pmf(k, 150, *law.args) for law in LAWS[:2]]
    a, b = ((law.args[0] + k) / (sum(law.args) + 150) for law in LAWS[:2])
    truth = chances[0] @ np.maximum(a[:, None], b) @ chances[1] - LAWS[1].mean()
    assert_near(priorly.decide(ARMS, two, actions="A = p[A]; B = p[B]", more=150).evsi, truth)


def test_each_trial_of_a_multinomial_is_an_observation():
    outcomes = np.array([[a, b, 10 - a - b] for a in range(11) for b in range(11 - a)])
    truth = (
        stats.dirichlet_multinomial.pmf(outcomes, [4, 4, 5], 10) @ (outcomes + np.array([4, 4, 5])).max(axis=1) / 23
        - 5 / 13
    )
    model = "w ~ Dirichlet([1, 1, 1]); x ~ Multinomial(10, w); x = [3, 3, 4]"
    assert_near(priorly.decide(model, actions={k: f"w[{k}]" for k in "123"}, more=10).evsi, truth)


@pytest.mark.parametrize(
    ("offset", "unit", "law"),
    [
        (0, 1, "y ~ Normal(m, 2)"),
        (1e9, 1, "y ~ Normal(m, 2)"),
        (1e9, 1, "y ~ Normal(m, s); s ~ Uniform(1.999, 2.001)"),
        (0, 1, "y ~ LogNormal(m, 2)"),
        (10, 1e-8, "y ~ LogNormal(m, 2e-8)"),
        (1e9, 1, "y ~ MVN([m, m], cov=[[7, 1], [1, 7]])"),
    ],
)
def test_the_value_of_more_measurements(offset, unit, law):
    spread = np.sqrt(1 - 1 / (1 + 8 / 4))
    truth = stats.norm(-0.3, spread).expect(lb=0)
    model, actions = f"m ~ Normal({offset}, {unit}); {law}", {"go": f"(m - {offset}) / {unit} - 0.3", "stop": 0}
    assert_near(priorly.decide(model, actions=actions, more="next(y, n=8)").evsi, truth)


def test_the_value_of_observations_that_bound_the_unknown():
    """With a flat prior and one draw y, the mean of t given y is (1 - y) / -log y, and y has density -log y."""
    truth = integrate.quad(lambda y: max(1 - y + 0.6 * np.log(y), 0), 0, 1, limit=200)[0]
    assert_near(
        priorly.decide("t ~ Uniform(0, 1); y ~ Uniform(0, t)", actions="go = t - 0.6; stop = 0", more="next(y)").evsi,
        truth,
    )


@pytest.mark.parametrize(
    ("loss", "function"), [("squared", np.square), ("absolute", abs), ("3:1", lambda miss: max(3 * miss, -miss))]
)
def test_an_estimate_has_the_least_expected_loss(loss, function):
    (found,) = priorly.decide(COIN, estimate="p", loss=loss).bayes_estimates

    def expected(guess):
        return integrate.quad(lambda p: function(p - guess) * stats.beta.pdf(p, 7, 5), 0, 1, points=[guess])[0]

    at = found.estimate.value
    assert found.expected_loss.value == pytest.approx(expected(at))
    assert expected(at - 1e-4) > expected(at) < expected(at + 1e-4)


@pytest.mark.parametrize(
    ("loss", "function"),
    [
        ("(p - a)^2 / (p(1 - p))", lambda p, a: (p - a) ** 2 / (p * (1 - p))),
        ("p_hat / p - log(p_hat / p) - 1", lambda p, a: a / p - np.log(a / p) - 1),
        ("exp(3 * (d - p)) - 3 * (d - p) - 1", lambda p, a: np.exp(3 * (a - p)) - 3 * (a - p) - 1),
        ("abs(p - p̂) > 0.125", lambda p, a: abs(p - a) > 0.125),
    ],
)
def test_a_loss_of_ones_own(loss, function):
    def expected(a):
        return integrate.quad(
            lambda p: function(p, a) * p**6 * (1 - p) ** 4 * 2310, 0, 1, points=[a - 1 / 8, a + 1 / 8]
        )[0]

    best = optimize.minimize_scalar(expected, bounds=(0.2, 0.8), options={"xatol": 1e-9})
    (found,) = priorly.decide(COIN, estimate="p", loss=loss).bayes_estimates
    assert found.estimate.value == pytest.approx(best.x, abs=1e-6)
    assert found.estimate.error < 1e-6
    assert found.expected_loss.value == pytest.approx(best.fun)


def test_a_sampled_estimate_is_within_its_error():
    (found,) = priorly.decide(COIN, estimate="p", loss="(p - a)^2 / p", method="importance").bayes_estimates
    assert abs(found.estimate.value - 1 / stats.beta(7, 5).expect(np.reciprocal)) < 4 * found.estimate.error < 0.01


def test_zero_one_loss_gives_the_mode():
    chance, count = priorly.decide(COIN, estimate=["p", "next(x)"], loss="0-1").bayes_estimates
    masses = stats.betabinom(10, 7, 5).pmf(range(11))
    assert (chance.estimate.value, chance.expected_loss.value) == pytest.approx((0.6, 1))
    assert (count.estimate.value, count.expected_loss.value) == pytest.approx((masses.argmax(), 1 - masses.max()))
    assert "2, 3 are equally probable" in priorly.decide("k ~ Poisson(3)", estimate="k", loss="0-1").summary()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "Give actions"),
        ({"actions": "go = p"}, "Doing nothing"),
        ({"actions": ["p", "stop = 0"]}, "has no ="),
        ({"actions": "go = p; go = 0"}, "Two actions"),
        ({"actions": "go = exp(1 / p); stop = 0"}, "finite expectation|beyond the range"),
        ({"actions": "go = p; stop = 0", "more": 2.5}, "whole number"),
        ({"actions": "go = p; stop = 0", "more": 0}, "whole number"),
        ({"actions": "go = -1e6 * (p > 0.96); stop = -1", "more": 1}, "too rare"),
        ({"actions": "go = p - 1e308; stop = 0", "more": 1}, "larger unit"),
        ({"estimate": "p", "loss": "3:0"}, "no loss"),
        ({"estimate": "p", "loss": "(q - a)^2"}, "lacks a, q"),
        ({"estimate": "p", "loss": "a^2"}, "holds no unknown"),
        ({"estimate": "p", "loss": "a * p"}, "falls without end"),
        ({"estimate": "p", "loss": "p != a"}, "give the loss 0-1"),
        ({"estimate": "1 / p", "loss": "(p - a)^2"}, "no loss for 1 / p"),
        ({"estimate": "p", "more": 5}, "needs actions"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(priorly.PriorlyError, match=words):
        priorly.decide(COIN, **options)


def test_more_rows_with_predictors_must_be_described():
    with pytest.raises(priorly.QuestionError, match=r"next\(y, x=\.\.\., n=5\)"):
        priorly.decide(
            "b ~ Normal(0, 1); y ~ Normal(b * x, 1)", {"x": [1, 2], "y": [1, 1]}, actions="go = b; stop = 0", more=5
        )


def test_the_command_gives_json():
    arguments = ["decide", COIN, "--action", "bet = 2 * p - 1", "--action", "pass = 0", "--estimate", "p", "--json"]
    record = json.loads(CliRunner().invoke(commands.priorly, arguments).output)
    assert (record["best"], record["actions"]["bet"]["value"]) == ("bet", pytest.approx(1 / 6))
    assert record["bayes_estimates"][1]["value"] == pytest.approx(stats.beta.median(7, 5))


def assert_regrets(decision, utilities, weights, tolerance):
    """Against a weighted table of the utilities, by action and state."""
    actions, largest = list(decision.actions.values()), utilities.max(axis=0)
    assert [own.probability.value for own in actions] == pytest.approx((utilities == largest) @ weights, abs=tolerance)
    assert [own.regret.value for own in actions] == pytest.approx((largest - utilities) @ weights, abs=tolerance)


def test_many_orders_for_one_count_are_exact_with_their_ties():
    stocks, k = np.arange(0, 40, 2), np.arange(600)
    actions = {f"s{s}": f"2 * min(next(y), {s}) - {s}" for s in stocks}
    decision = priorly.decide("r ~ Gamma(3, 0.2); y ~ Poisson(r); y = 14", actions=actions)
    assert decision.evpi.method == "exact"
    profits = 2 * np.minimum(k, stocks[:, None]) - stocks[:, None]
    assert_regrets(decision, profits, stats.nbinom.pmf(k, 17, 1.2 / 2.2), 1e-11)


def test_many_guesses_share_the_line_at_their_midpoints():
    guesses, law = np.arange(1, 20) / 20, stats.beta(7, 5)
    decision = priorly.decide(COIN, actions={f"at {guess}": f"1e9 - (p - {guess})^2" for guess in guesses})
    chances = np.diff(law.cdf([0, *guesses[:-1] + 0.025, 1]))
    assert [own.probability.value for own in decision.actions.values()] == pytest.approx(chances, rel=1e-9)
    least = integrate.quad(lambda p: law.pdf(p) * np.square(p - guesses).min(), 0, 1, points=guesses + 0.025)[0]
    assert decision.evpi.value == pytest.approx(law.var() + (law.mean() - 0.6) ** 2 - least, rel=1e-9)


def test_a_narrow_window_and_a_point_mass_are_not_missed_among_many_actions():
    actions = {"window": "9 * (0.3 < p < 0.3000001)", "null": "9 * (p == 0.4)", "up": "p", "down": "1 - p"}
    found = priorly.decide("p ~ 0.25 * Point(0.4) + 0.75 * Uniform(0, 1)", actions=actions).actions
    expected = [0.75e-7, 0.25, 0.375, 0.375 - 0.75e-7]
    assert [own.probability.value for own in found.values()] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("method", [None, "importance"])
def test_many_dependent_actions_are_simulated_together(method):
    """Ten effects that are exchangeable are equally likely to be largest."""
    effects = [f"u{k}" for k in range(10)]
    model = (
        f"s ~ Gamma(3, 2); x ~ Normal(0, s); x = 1; {', '.join(effects)} ~ Normal(0, s); all = {' + '.join(effects)}"
    )
    decision = priorly.decide(model, actions={own: own for own in effects}, method=method)
    for action in decision.actions.values():
        assert abs(action.probability.value - 0.1) < 4 * action.probability.error < 0.03
    largest = integrate.quad(lambda z: 10 * z * stats.norm.pdf(z) * stats.norm.cdf(z) ** 9, -9, 9)[0]
    assert_near(decision.evpi, largest * decision.fit["s"].mean)


def test_an_action_that_is_best_only_between_two_probes():
    """The line passes the parabola within 0.31 ± sqrt(1e-5)."""
    actions = {"line": "0.62 * t - 0.0961 + 0.00001", "parabola": "t^2", "low": "-5", "lower": "-6"}
    chance = priorly.decide("t ~ Normal(0, 1)", actions=actions).actions["line"].probability.value
    assert chance == pytest.approx(np.diff(stats.norm.cdf(0.31 + np.array([-1, 1]) * 1e-5**0.5))[0], rel=1e-8)


@pytest.mark.parametrize("others", [{}, {"c": "-1", "d": "-2"}])
@pytest.mark.parametrize(("rising", "level"), [("0.1 * k + 0.7", "1"), ("0.1 * k", "0.3")])
def test_a_tie_in_decimals_counts_for_both_actions(rising, level, others):
    found = priorly.decide("k ~ DiscreteUniform(1, 6)", actions={"a": rising, "b": level, **others}).actions
    assert [found[name].probability.value for name in "ab"] == pytest.approx([4 / 6, 3 / 6])
