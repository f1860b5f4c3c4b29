"""Differential equations, against closed forms and SciPy's solvers."""

import re

import mpmath
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import priorly
from priorly.algebra.expression import ONE, ZERO, Symbol, call
from priorly.model.equations import TIME, State, System
from priorly.numerics.linear_ode import advanced
from priorly.numerics.ode import MAX_STEPS

U, V, W, K = State("u"), State("v"), State("w"), Symbol("k")
TIMES = np.array([4.0, 0.5, 2, 2, 0, 6, 9, 1])
DOSES = np.array([1.0, 1, 1, 3, 3, 3, 1, 3])
TABLE = {"t": TIMES, "dose": DOSES, "c": DOSES * np.exp(-0.3 * TIMES) + np.random.default_rng(0).normal(0, 0.1, 8)}
PRIOR, DECAY = "k ~ LogNormal(-1, 0.5); ", "du/dt = -k * u; u(0) = dose; "


def solved(states, rates, initial, times, k, tolerance=1e-8):
    system = System(states, rates, initial, ZERO, [], [K])
    system.reset(tolerance)
    return np.array([own.compute(times, k[:, None]) for own in system.operations]), system


@pytest.mark.parametrize("tolerance", [1e-5, 1e-9])
def test_predators_and_prey(tolerance):
    k, times = np.random.default_rng(1).uniform(0.3, 2, 4), np.linspace(0, 15, 61)
    found, _ = solved([U, V], [(K - V) * U, (U - 1) * V], [ONE * 2, ONE], times, k, tolerance)
    for at, own in enumerate(k):
        rates = lambda t, y: [(own - y[1]) * y[0], (y[0] - 1) * y[1]]  # noqa: B023, E731
        expected = solve_ivp(rates, (0, 15), [2, 1], "DOP853", times, rtol=1e-13, atol=1e-13).y
        assert found[:, at] == pytest.approx(expected, rel=100 * tolerance)


def test_stiff_and_mild_points_together():
    k, times = 10.0 ** np.arange(-1, 9), np.linspace(0.1, 8, 30)
    (found,), system = solved([U], [K * (call("sin", TIME) - U)], [ZERO], times, k, 1e-7)
    k = k[:, None]
    assert found == pytest.approx(k * (k * np.sin(times) - np.cos(times) + np.exp(-k * times)) / (1 + k**2), abs=2e-6)
    assert system.most_steps < MAX_STEPS / 2


def test_robertsons_reaction():
    times = np.array([0.4, 40, 4000])
    rates = [1e4 * V * W - K * U, K * U - 1e4 * V * W - 3e7 * V * V, 3e7 * V * V]
    found, _ = solved([U, V, W], rates, [ONE, ZERO, ZERO], times, np.array([0.04]))

    def slopes(_, y):
        return [(first := 1e4 * y[1] * y[2] - 0.04 * y[0]), -first - 3e7 * y[1] ** 2, 3e7 * y[1] ** 2]

    expected = solve_ivp(slopes, (0, 4000), [1, 0, 0], "LSODA", times, rtol=1e-11, atol=1e-16).y
    assert found[:, 0] == pytest.approx(expected, rel=1e-6)


def test_a_solution_ends_where_it_blows_up():
    k, times = np.array([0.1, 0.4, 3]), np.array([0.2, 1, 5])
    (found,), _ = solved([U], [K * U * U], [ONE], times, k)
    gap = 1 - k[:, None] * times
    assert found == pytest.approx(np.where(gap > 0, 1 / gap, np.nan), rel=1e-6, nan_ok=True)


def test_an_amount_does_not_jump_over_the_pole_of_its_rate():
    (found,), _ = solved([U], [-U / (K + U)], [ONE], np.array([0.5, 3]), np.array([1e-6, 1e-12]), 1e-5)
    assert found == pytest.approx(np.array([[0.5, 0]] * 2), abs=1e-5)


def test_values_and_slopes_under_jax():
    import jax

    operation = System([U], [-K * U * U], [ONE], ZERO, [ONE], [K]).operations[0]
    lanes, k = (DOSES > 1).astype(int), np.array([[0.2, 0.7]])
    with jax.enable_x64():
        total = jax.value_and_grad(lambda k: operation.jax(jax.numpy, TIMES, k[:, lanes], lanes=lanes).sum())
        value, slope = jax.jit(total)(k)
    expected = 1 / (1 + k[0, lanes] * TIMES)
    assert float(value) == pytest.approx(expected.sum())
    assert np.asarray(slope)[0] == pytest.approx(np.bincount(lanes, -TIMES * expected**2))


def compartments(intake, outflow, exchange):
    return [[-intake, 0, 0], [intake, -outflow - exchange, exchange], [0, exchange, -exchange]]


@pytest.mark.parametrize(
    "matrix",
    [
        [[-0.3]],
        *([[-k, 0], [k, -0.5]] for k in (0, 1e-9, 0.5, 0.5 + 1e-11, 3, 1e12)),
        [[-1e9, 0.25], [1e8, -0.5]],
        [[-0.1, 1], [-4, 0]],
        [[-2, 1], [-1, 0]],
        [[0, 1], [0, 0]],
        *(compartments(*rates) for rates in [(0.5, 0.5, 0), (0.5, 0.25, 0.25), (8, 0.125, 2), (1e12, 0.25, 1)]),
        [[-0.1, 1, 0], [-4, 0, 1], [0, 0, 0.2]],
        (2 * np.eye(6, k=-1) - 2 * np.eye(6)).tolist(),
    ],
    ids=str,
)
def test_a_linear_system_keeps_the_digits_of_each_state(matrix):
    times, first = np.array([0, 1e-6, 0.7, 9, 60]), np.eye(len(matrix))[0] + np.eye(len(matrix))[-1] * matrix[0][-1]
    with mpmath.workdps(60):
        exact = [list(mpmath.expm(mpmath.matrix(matrix) * t) * mpmath.matrix(first)) for t in times.tolist()]
    found = np.transpose(advanced(matrix, first, times))
    assert found == pytest.approx(np.array(exact, dtype=float), rel=1e-11, abs=1e-300)


def test_infusions_into_compartments_take_no_steps():
    """A stop may hold an unknown, and the rates are equal at one point, where the slope must exist too."""
    import jax

    rates = [call("where", call("<", TIME, 4 * K), 2, 0) - K * U, K * U - V / 2]
    k, times = np.array([[0.5], [0.2], [3]]), np.linspace(0, 9, 10)
    exact, stepped = (
        System([U, V], rates, [ONE, ZERO], ZERO, [4 * K], [K], own).operations[1] for own in (True, False)
    )
    assert stepped.cost
    assert not exact.cost
    assert exact.compute(times, k) == pytest.approx(stepped.compute(times, k), rel=1e-8)
    with jax.enable_x64():
        value, slope = jax.jit(jax.value_and_grad(lambda k: exact.jax(jax.numpy, times, k).sum()))(k)
    above, below = (exact.compute(times, k + step).sum(axis=1, keepdims=True) for step in (1e-7, -1e-7))
    assert float(value) == pytest.approx(exact.compute(times, k).sum(), rel=1e-12)
    assert np.asarray(slope) == pytest.approx((above - below) / 2e-7, rel=1e-5)


@pytest.mark.parametrize(
    ("equations", "formula"),
    [
        (DECAY + "m = u(t)", "dose * exp(-k * t)"),
        ("flow = k * g; dg/dt = -flow; g(0) = dose; du/dt = flow; u(0) = 0; m = dose - u(t)", "dose * exp(-k * t)"),
        ("du/dt = where(3 < t < 3.01, 10 * k, 0); u(0) = 0; m = u(t)", "k / 10 * (t > 3)"),
        ("push = k * cos(t); du/dt = push; u(-1) = k; m = u(t)", "k * (1 + sin(t) + sin(1))"),
        ("du/dt = -k * u^2; u(0) = dose; m = u(t)", "dose / (1 + dose * k * t)"),
        ("du/dt = where(3 < t < 3.01, k * t, 0); u(0) = 0; m = u(t)", "0.03005 * k * (t > 3)"),
        ("du/dt = -u; u(0) = dose; m = u(k * t)", "dose * exp(-k * t)"),
    ],
)
def test_an_equation_gives_what_its_solution_does(equations, formula):
    fit = priorly.fit(f"{PRIOR}{equations}; c ~ Normal(m, 0.5)", TABLE)
    exact = priorly.fit(f"{PRIOR}c ~ Normal({formula} + 0 * dose, 0.5)", TABLE)
    assert abs(fit["k"].mean - exact["k"].mean) <= fit["k"].error + exact["k"].error < 1e-5
    assert fit.log_evidence.value == pytest.approx(exact.log_evidence.value, abs=1e-5)


def test_questions_at_other_times():
    fit = priorly.fit(PRIOR + "dc/dt = -k * c; c(0) = 2; c ~ Normal(c(t), 1)", TABLE)
    expected = fit.ask("E(2 * exp(-25 * k))").value
    for question in ("E(c(25))", "E(expected(c, t=25))", "E(next(c, t=25))"):
        answer = fit.ask(question)
        assert answer.value == pytest.approx(expected, abs=4 * answer.error + 1e-9)
    for question in ("c(-1)", "next(c, t=-1)"):
        with pytest.raises(priorly.PriorlyError, match="before its first"):
            fit.ask(question)


@pytest.mark.parametrize(("rate", "formula"), [("u", "exp(-k[dose] * t)"), ("u^2 / dose", "1 / (1 + k[dose] * t)")])
def test_a_rate_for_each_subject(rate, formula):
    model = "k[dose] ~ LogNormal(-1, 0.5); {}c ~ Normal({}, 0.1)"
    found = priorly.fit(model.format(f"du/dt = -k[dose] * {rate}; u(0) = dose; ", "u(t)"), TABLE)["k"]
    exact = priorly.fit(model.format("", f"dose * {formula}"), TABLE)["k"]
    assert (np.abs(found.mean - exact.mean) < 4 * (found.error + exact.error)).all()


def test_chaos_is_refused():
    lorenz = "dx/dt = 10 * (y - x); dy/dt = x * (28 - z) - y; dz/dt = x * y - 8 / 3 * z; x(0) = 1; y(0) = 1; z(0) = 1"
    with pytest.raises(priorly.PriorlyError, match="too sensitive"):
        priorly.fit(f"k ~ Normal(0, 1); {lorenz}; c ~ Normal(k * x(25), 1); c = 3")


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("du/dt = -k * u; c ~ Normal(u(t), 1)", "needs a first value"),
        ("du/dt = -k * u; u(0) ~ Normal(0, 1); c ~ Normal(u(t), 1)", "needs a first value"),
        (DECAY + "c ~ Normal(u, 1)", "give the time, as in u(t)"),
        (DECAY + "c ~ Normal(u(t - 1), 1)", "before its first value in row 2"),
        (DECAY + "c ~ Normal(u(t - k), 1)", "may be asked for before"),
        ("du/dt = -k * u(t - 1); u(0) = 1; c ~ Normal(u(t), 1)", "only at the running time"),
        ("du/dt = k * v; dv/dt = u; u(0) = 1; v(1) = 1; c ~ Normal(u(t), 1)", "at one time"),
        ("du/dt = k * (sin(t) > 0); u(0) = 1; c ~ Normal(u(t), 1)", "jumps cannot be found"),
        ("du/dt = k * rain; u(0) = 1; c ~ Normal(u(t), 1)", "rain changes with t"),
    ],
)
def test_a_refusal_names_its_cause(model, words):
    with pytest.raises(priorly.PriorlyError, match=re.escape(words)):
        priorly.fit(PRIOR + model, {**TABLE, "rain": np.cos(TIMES)})


@pytest.mark.parametrize("language", ["stan", "jags"])
def test_an_export_is_refused(language):
    with pytest.raises(priorly.PriorlyError, match="differential equation"):
        priorly.export(PRIOR + DECAY + "c ~ Normal(u(t), 1)", TABLE, to=language)


def test_a_derivation_is_refused():
    with pytest.raises(priorly.PriorlyError, match="differential equation"):
        priorly.derive(PRIOR + DECAY + "c ~ Normal(u(t), 1)")
