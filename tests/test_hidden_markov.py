"""Hidden chains against sums over all their paths."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import priorly
from priorly.errors import MethodError
from priorly.numerics import markov

Y = np.array([0.3, -0.4, 2.2, 1.1, 2.9, 0.8, 1.4])
X = np.array([0.5, -1.0, 0.2, 1.5, -0.3, 0.9, 0.0])
STAY = np.array([[0.8, 0.2], [0.3, 0.7]])
THREE = np.array([[0.6, 0.4, 0.0], [0.0, 0.7, 0.3], [0.0, 0.0, 1.0]])
START = "z[1] ~ Categorical([0.4, 0.6]); "
USUAL = "z[row] ~ Categorical(where(z[row - 1] == 1, [0.8, 0.2], [0.3, 0.7])); "
SEEN = "y ~ Normal(z[row], 0.7)"


def usual(z):
    return np.array([0.4, 0.6])[z[:, 0] - 1] * STAY[z[:, :-1] - 1, z[:, 1:] - 1].prod(axis=1)


def seen(mean, y=Y):
    return stats.norm.pdf(y, mean, 0.7).prod(axis=1)


def switches(z, chance):
    return np.where(z == 1, chance, 1 - chance).prod(axis=1)


CHAINS = {
    "plain": (START + USUAL + SEEN, (1, 2), lambda z: usual(z) * seen(z)),
    "fixed start": ("z[1] = 2; " + USUAL + SEEN, (1, 2), lambda z: (z[:, 0] == 2) * usual(z) / 0.6 * seen(z)),
    "one way": (
        "T = [[0.6, 0.4, 0], [0, 0.7, 0.3], [0, 0, 1]]; z[1] ~ Categorical([0.9, 0.1, 0]); "
        "z[row] ~ Categorical(T[z[row - 1]]); " + SEEN,
        (1, 2, 3),
        lambda z: np.array([0.9, 0.1, 0])[z[:, 0] - 1] * THREE[z[:, :-1] - 1, z[:, 1:] - 1].prod(axis=1) * seen(z),
    ),
    "driven": (
        "z[1] ~ Bernoulli(0.5); z[row] ~ Bernoulli(logistic(x + 2 * z[row - 1] - 1)); " + SEEN,
        (0, 1),
        lambda z: 0.5 * switches(z[:, 1:], stats.logistic.cdf(X[1:] + 2 * z[:, :-1] - 1)) * seen(z),
    ),
    "switching autoregression": (
        START + USUAL + "y ~ Normal(z[row] + 0.5 * (y[row - 1] - z[row - 1]), 0.7)",
        (1, 2),
        lambda z: usual(z) * seen(z[:, 1:] + 0.5 * (Y[:-1] - z[:, :-1]), Y[1:]),
    ),
    "second order": (
        "z[1] ~ Bernoulli(0.5); z[2] ~ Bernoulli(0.5); z[row] ~ Bernoulli(0.1 + 0.3 * z[row - 1] + 0.5 * z[row - 2]); "
        + SEEN,
        (0, 1),
        lambda z: 0.25 * switches(z[:, 2:], 0.1 + 0.3 * z[:, 1:-1] + 0.5 * z[:, :-2]) * seen(z),
    ),
}


def paths(values, steps=7):
    return np.array(list(product(values, repeat=steps)))


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_is_the_sum_over_its_paths(name):
    model, values, joint = CHAINS[name]
    fit, z = priorly.fit(model, {"y": Y, "x": X} if name == "driven" else {"y": Y}), paths(values)
    weights = joint(z) / joint(z).sum()
    assert fit.posterior.log_evidence.value == pytest.approx(np.log(joint(z).sum()), abs=1e-11)
    assert [fit[f"z[{t}]"].mean for t in range(1, 8)] == pytest.approx(weights @ z, abs=1e-11)
    for a, b in ((3, 4), (7, 2)):
        assert fit.ask(f"P(z[{a}] == z[{b}])").value == pytest.approx(weights @ (z[:, a - 1] == z[:, b - 1]), abs=1e-9)
    total = fit.ask("P(sum(z == 1) == 3)")
    assert abs(total.value - weights @ ((z == 1).sum(axis=1) == 3)) <= 4 * total.error + 1e-12
    drawn = fit.posterior.draw(20_000, np.random.default_rng(0))["z"][:, 1:]
    assert drawn.T @ drawn / 20_000 == pytest.approx(z[:, 1:].T * weights @ z[:, 1:], abs=0.06)


def test_panels_with_gaps_in_any_order():
    table = {"site": list("babab"), "year": [2004, 2001, 2001, 2003, 2002], "y": Y[:5]}
    model = (START + USUAL + SEEN).replace("z[1]", "z[site, 2001]").replace("[row", "[site, year")
    fit, z = priorly.fit(model, table), paths((1, 2), 4)
    a, b = usual(z) * seen(z[:, [0, 2]], Y[[1, 3]]), usual(z) * seen(z[:, [3, 0, 1]], Y[[0, 2, 4]])
    assert fit.posterior.log_evidence.value == pytest.approx(np.log(a.sum() * b.sum()), abs=1e-11)
    assert fit["z[b,2003]"].mean == pytest.approx(b @ z[:, 2] / b.sum(), abs=1e-11)


def test_a_forecast_goes_on_from_the_last_state():
    fit, weights = priorly.fit(START + USUAL + SEEN, {"y": Y}), usual(z := paths((1, 2))) * seen(z)
    ahead = np.linalg.matrix_power(STAY, 3)[z[:, -1] - 1]
    for question, values in (
        ("E(next(y, row=10))", ahead @ [1, 2]),
        ("P(next(z, row=10) == z[5])", ahead[np.arange(len(z)), z[:, 4] - 1]),
    ):
        answer = fit.ask(question)
        assert abs(answer.value - np.average(values, weights=weights)) <= 4 * answer.error + 1e-9


def test_survival_from_recaptures_is_that_of_cormack_jolly_and_seber():
    table = {"id": [1, 1, 1, 2, 2, 2], "t": [1, 2, 3] * 2, "y": [None, 0, 1, None, 1, 0]}
    model = "phi ~ Beta(1, 1); z[id, 1] = 1; z[id, t] ~ Bernoulli(phi * z[id, t - 1]); y ~ Bernoulli(0.6 * z[id, t])"
    likelihood = np.polynomial.Polynomial([0, 0, 0, 0.4 * 0.6 * 0.6]) * [1, -0.6]
    fit = priorly.fit(model, table)
    assert fit["phi"].mean == pytest.approx((likelihood * [0, 1]).integ()(1) / likelihood.integ()(1), abs=1e-7)


def test_jax_has_the_same_density_and_its_gradient_where_transitions_are_impossible():
    jax = pytest.importorskip("jax")
    from priorly.inference.mcmc.tracing import TRACED

    model = "a, b ~ Beta(1, 1); z[1] = 1; z[row] ~ Bernoulli(a * z[row - 1]); y ~ Bernoulli(b * z[row])"
    collapsed, x = priorly.fit(model, {"y": [1, 0, 1, 0, 0]}).posterior.parts[0].collapsed, np.array([0.6, 0.4])

    def density(at, *on):
        return collapsed.log_density({"a": at[None, :1], "b": at[None, 1:]}, *on)[0]

    with jax.enable_x64(True):
        value, gradient = map(np.asarray, jax.jit(jax.value_and_grad(lambda at: density(at, TRACED)))(x))
    assert value == pytest.approx(density(x), abs=1e-12)
    assert gradient == pytest.approx([(density(x + move) - density(x - move)) / 2e-6 for move in 1e-6 * np.eye(2)])


def test_a_state_picks_its_row_of_an_unknown_matrix():
    start, y = "z[1] = 1; y ~ Normal(z[row], 0.7); ", {"y": Y}
    matrix = priorly.fit(start + "T ~ Dirichlet([2, 1])^2; z[row] ~ Categorical(T[z[row - 1]])", y)
    rows = priorly.fit(start + "p, q ~ Dirichlet([2, 1]); z[row] ~ Categorical(where(z[row - 1] == 1, p, q))", y)
    assert matrix["T[2,1]"].mean == pytest.approx(rows["q[1]"].mean, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("z[1] ~ DiscreteUniform(0, 99); z[row] ~ Binomial(99, (z[row - 1] + 1) / 101); " + SEEN, "over 64"),
        (START + USUAL + (START + USUAL).replace("z[", "w[") + "y ~ Normal(z[row] + w[row], 1)", "one chain of"),
    ],
)
def test_what_cannot_be_summed_is_refused_by_name(model, message):
    with pytest.raises(MethodError, match=message):
        priorly.fit(model, {"y": np.tile(Y, 6)})


def test_a_definition_from_several_steps():
    fit = priorly.fit(
        START + USUAL + SEEN + "; moved[row] = z[row] != z[row - 1]; same[row] = z[row] == z[4]", {"y": Y}
    )
    weights = usual(z := paths((1, 2))) * seen(z)
    for t in range(2, 8):
        assert fit[f"moved[{t}]"].mean == pytest.approx(np.average(z[:, t - 1] != z[:, t - 2], weights=weights))
        assert fit[f"same[{t}]"].mean == pytest.approx(np.average(z[:, t - 1] == z[:, 3], weights=weights))


def test_a_state_that_is_long_out_of_favour_is_not_lost():
    y = np.repeat([2.0, 1.0], [300, 400])
    fit = priorly.fit(
        START + USUAL.replace("0.8, 0.2", "1, 0").replace("0.3, 0.7", "0, 1") + "y ~ Normal(z[row], 0.1)", {"y": y}
    )
    assert fit.posterior.log_evidence.value == pytest.approx(np.log(0.4) + stats.norm.logpdf(y, 1, 0.1).sum())
    assert fit["z[5]"].mean == pytest.approx(1)


@pytest.mark.parametrize("method", [None, "importance"])
def test_an_unknown_is_integrated_with_the_chain(method):
    fit = priorly.fit(START + USUAL + "m ~ Normal(1, 0.3); y ~ Normal(m * z[row], 0.7)", {"y": Y}, method=method)
    z, grid = paths((1, 2)), np.linspace(-1, 3, 201)
    joint = np.array([stats.norm.pdf(m, 1, 0.3) * usual(z) * seen(m * z) for m in grid])
    for question, value in (
        ("E(m)", grid @ joint.sum(axis=1)),
        ("P(z[4] == z[6])", (joint @ (z[:, 3] == z[:, 5])).sum()),
    ):
        answer = fit.ask(question)
        assert abs(answer.value - value / joint.sum()) <= 4 * answer.error + 1e-8


@pytest.mark.parametrize("seed", range(3))
def test_states_that_can_trade_places_are_refused(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(4.0 * np.tile(np.repeat([0, 1], [18, 2]), 15))
    model = (
        "p, q ~ Dirichlet([1, 1]); mu ~ Normal(2, 5)^2; s ~ HalfNormal(2)^2; z[1] ~ Categorical([0.5, 0.5]); "
        "z[row] ~ Categorical(where(z[row - 1] == 1, p, q)); y ~ Normal(mu[z[row]], s[z[row]])"
    )
    with pytest.raises(MethodError, match="trade places"):
        priorly.fit(model, {"y": y})


@pytest.mark.parametrize("seed", range(12))
def test_products_in_pairs_are_those_in_turn(seed):
    rng = np.random.default_rng(seed)
    states, points, count = rng.integers(2, 5), rng.choice([1, 3, 2500]), rng.integers(1, 30)
    steps = rng.random((states, states, points, count))
    products = [np.broadcast_to(np.eye(states), (points, states, states))]
    for step in steps.transpose(3, 2, 0, 1):
        products.append(products[-1] @ step)
    rows = np.array(products)[:, :, :1].transpose(2, 3, 1, 0)
    np.testing.assert_allclose(markov.running(rows[..., :1], steps, markov.product), rows[..., 1:])
    for total in (markov.log_total(np.log(steps)), markov.scaled_log_total(steps)):
        np.testing.assert_allclose(total, np.log(rows[0, ..., -1].sum(axis=0)), atol=1e-12)
    starts, stops = np.sort(rng.integers(0, count + 1, (2, 5)), axis=0)
    found = markov.between(steps, starts, stops).transpose(3, 2, 0, 1)
    np.testing.assert_allclose(np.array(products)[starts] @ found, np.array(products)[stops])
