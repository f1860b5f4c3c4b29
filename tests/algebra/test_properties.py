"""The laws of the algebra, on random expressions, against a separate interpreter in mpmath."""

import math
import operator
from fractions import Fraction
from itertools import pairwise

import mpmath
import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import priorly
from priorly.algebra.calculus import NoDerivative, derivative, direction, divisors, is_stepwise, kinks, zeros
from priorly.algebra.expression import Number, Symbol, call, evaluate, head, substitute, walk
from priorly.algebra.logarithms import log_of
from priorly.algebra.operations import OPERATIONS, Operation
from priorly.algebra.printing import spell
from priorly.algebra.products import exponentiate, tidy
from priorly.algebra.ranges import log_magnitude, range_of
from priorly.algebra.separation import affine_form, assemble, power_form, separate
from priorly.errors import ModelError

mp = mpmath.mp.clone()
mp.dps = 40
T, U, C = Symbol("t"), Symbol("u"), Symbol("c")
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)


def inside(x):
    if not 0 < x < 1:
        raise ArithmeticError
    return x


UNARY = {
    "neg": operator.neg,
    "sqrt": mp.sqrt,
    "abs": abs,
    "exp": mp.exp,
    "log": mp.log,
    "log10": mp.log10,
    "logistic": lambda x: 1 / (1 + mp.exp(-x)),
    "logit": lambda x: mp.log(inside(x) / (1 - x)),
    "Phi": mp.ncdf,
    "probit": lambda x: mp.sqrt(2) * mp.erfinv(2 * inside(x) - 1),
}
BINARY = {"+": operator.add, "*": operator.mul, "/": operator.truediv, "^": operator.pow, "min": min, "max": max}
MEANING = {**UNARY, **BINARY, "<": lambda a, b: mp.mpf(a < b), "where": lambda test, a, b: a if test else b}

constants = st.sampled_from([0, 1, -1, 2, -2, 3, 0.5, -0.5, 1.5])
leaves = st.sampled_from([T, T, T, U, C]) | constants
trees = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.tuples(st.sampled_from(["+", "*", "/"]), inner, inner),
        st.tuples(st.just("^"), inner, constants),
        st.tuples(st.sampled_from(["log", "sqrt", "exp", "neg"]), inner),
        st.tuples(st.sampled_from(list(UNARY)), inner),
        st.tuples(st.sampled_from(list(BINARY)), inner, inner),
        st.tuples(st.just("where"), st.tuples(st.just("<"), leaves, leaves), inner, inner),
    ),
    max_leaves=7,
).filter(lambda tree: isinstance(tree, tuple))
intervals = st.sampled_from([(0, math.inf), (-math.inf, math.inf), (0, 1), (-2, 3), (-math.inf, 0), (1, 4), (-3, -1)])


@st.composite
def settings_of_symbols(draw):
    """A range for each symbol, and an unremarkable value within it."""
    ranges = {symbol: draw(intervals) for symbol in (T, U, C)}
    point = {}
    for shift, (symbol, (lower, upper)) in enumerate(ranges.items(), 1):
        share = (draw(st.integers(0, 9)) + math.sqrt(shift + 0.1) / 2) / 10
        point[symbol] = max(lower, -4) + share * (min(upper, 4) - max(lower, -4))
    return ranges, point


def build(tree):
    if isinstance(tree, tuple):
        return call(tree[0], *map(build, tree[1:]))
    return tree if isinstance(tree, Symbol) else Number(tree)


def meaning(tree, point):
    """The value of a tree; ArithmeticError if any part of it is undefined or of an extreme size."""
    if not isinstance(tree, tuple):
        return mp.mpf(point.get(tree, tree))
    value = MEANING[tree[0]](*(meaning(branch, point) for branch in tree[1:]))
    if not isinstance(value, mp.mpf) or not (value == 0 or 1e-4 < abs(value) < 1e4):
        raise ArithmeticError
    return value


def defined(tree, point):
    try:
        return float(meaning(tree, point))
    except ArithmeticError:
        return assume(False)


def value_of(expr, point):
    return float(evaluate(expr, {symbol: np.float64(x) for symbol, x in point.items()}))


@quick
@given(trees, settings_of_symbols())
def test_simplifying_keeps_the_value(tree, setting):
    assert value_of(build(tree), setting[1]) == pytest.approx(defined(tree, setting[1]), rel=1e-9, abs=1e-10)


@quick
@given(trees, settings_of_symbols())
def test_tidying_keeps_the_value(tree, setting):
    assert value_of(tidy(build(tree)), setting[1]) == pytest.approx(defined(tree, setting[1]), rel=1e-9, abs=1e-10)


@quick
@given(trees, settings_of_symbols(), st.sampled_from([{T}, {T, U}]))
def test_separation_is_an_identity(tree, setting, chosen):
    ranges, point = setting
    expected = defined(tree, point)
    terms = separate(build(tree), chosen, ranges.get)
    assert value_of(assemble(terms), point) == pytest.approx(expected, rel=1e-9, abs=1e-9)
    for monomial, coefficient in terms.items():
        assert chosen.isdisjoint(coefficient.symbols)
        assert all(not chosen.isdisjoint(atom.symbols) for atom, _ in monomial)


@quick
@given(trees, settings_of_symbols())
def test_a_range_encloses_the_value(tree, setting):
    ranges, point = setting
    value, (lower, upper) = defined(tree, point), range_of(build(tree), ranges.get)
    assert lower - 1e-9 <= value <= upper + 1e-9


@quick
@given(trees, settings_of_symbols())
def test_a_derivative_is_the_limit_of_slopes(tree, setting):
    _, point = setting
    expr, step = build(tree), mp.mpf(10) ** -14
    defined(tree, point)
    assume(T in expr.symbols)
    assume(all(value_of(edge, point) != 0 for edge in kinks(expr, T) + divisors(expr, T)))
    above, below = (meaning(tree, {**point, T: point[T] + sign * step}) for sign in (1, -1))
    slope = float((above - below) / (2 * step))
    assert value_of(derivative(expr, T), point) == pytest.approx(slope, rel=1e-8, abs=1e-8)


SMOOTH = UNARY | {
    "square": lambda x: x * x,
    "floor": mp.floor,
    "expm1": mp.expm1,
    "log1p": mp.log1p,
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "log_Phi": lambda x: mp.log(mp.ncdf(x)),
    "gammaln": mp.loggamma,
    **BINARY,
    "weigh": operator.mul,
    "logaddexp": lambda a, b: mp.log(mp.exp(a) + mp.exp(b)),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_each_operation_has_two_derivatives(name):
    count = 2 if name in (*BINARY, "weigh", "logaddexp") else 1
    expr = call(name, *[T * T, 1 / T][:count])
    for order in (1, 2):
        expr = derivative(expr, T)
        expected = mp.diff(lambda t: SMOOTH[name](*[t * t, 1 / t][:count]), mp.mpf(0.6), order)
        assert value_of(expr, {T: 0.6}) == pytest.approx(float(expected), rel=1e-12, abs=1e-13)


@pytest.mark.parametrize("name", SMOOTH)
def test_each_operation_rises_and_bends_as_it_says(name):
    operation, count = OPERATIONS[name], 2 if name in (*BINARY, "weigh", "logaddexp") else 1
    lower, upper = np.clip(operation.domain, -5, 5)
    a, b = np.random.default_rng(0).uniform(lower, upper, (2, count, 200))
    with np.errstate(all="ignore"):
        chord = (operation.compute(*a) + operation.compute(*b)) / 2 - operation.compute(*(a + b) / 2)
        rise = operation.compute(*np.maximum(a, b)) - operation.compute(*a)
    assert not (operation.curvature * chord < -1e-12).any()
    assert operation.rising == (rise >= 0).all()


def test_an_opaque_operation_has_no_derivative():
    expr = call(Operation("secret", np.tanh), U) * T
    assert value_of(derivative(expr, T), {U: 0.5}) == math.tanh(0.5)
    with pytest.raises(NoDerivative, match="secret"):
        derivative(expr, U)
    assert [name for name, operation in OPERATIONS.items() if not operation.differential] == ["trigamma"]


@quick
@given(trees, settings_of_symbols())
def test_the_zeros_hold_every_crossing(tree, setting):
    """Any point where the expression is not flat solves expression = its value there."""
    ranges, point = setting
    expr, target = build(tree), defined(tree, point)
    assume(abs(defined(tree, {**point, T: point[T] + 1e-6}) - target) > 1e-9)
    candidates = zeros(expr, T, ranges.get, Number(target))
    assume(candidates is not None)
    assert any(value_of(root, point) == pytest.approx(point[T], abs=1e-7) for root in candidates)


@quick
@given(trees, settings_of_symbols())
def test_a_proved_direction_holds(tree, setting):
    ranges, point = setting
    sign = direction(build(tree), T, ranges.get)
    assume(sign)
    grid = np.linspace(max(ranges[T][0], -4), min(ranges[T][1], 4), 8)[1:-1]
    values = [defined(tree, {**point, T: x}) for x in grid]
    assert all(sign * (b - a) >= -1e-12 for a, b in pairwise(values))


@quick
@given(trees, settings_of_symbols())
def test_a_magnitude_is_the_log_of_the_size(tree, setting):
    point = setting[1]
    expected = defined(tree, point)
    _, log = log_magnitude(build(tree), lambda leaf: np.float64(value_of(leaf, point)))
    assert math.exp(log) == pytest.approx(abs(expected), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    ("expr", "expected"),
    [(call("exp", T) * T, 2000 + math.log(2000)), (call("exp", -T) ** 2 / T, -4000 - math.log(2000))],
)
def test_a_magnitude_outlasts_the_doubles(expr, expected):
    _, log = log_magnitude(expr, lambda leaf: np.float64(value_of(leaf, {T: 2000.0})))
    assert log == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(
    "expr",
    [T + call("exp", T), T * T, call("abs", T), call("sqrt", T**2), call("max", T, 0), T * U, 1 / T, (T**2) ** 0.5],
    ids=spell,
)
def test_what_is_not_affine_is_not_taken_to_be(expr):
    assert affine_form(expr, {T, U}, lambda _: None) is None


@pytest.mark.parametrize("expr", [3 * (T - C) / 2, (T * 6 - C * 6) / 4, -(C - T) * 1.5, T + (T - 3 * C) / 2], ids=spell)
def test_every_spelling_of_a_line_has_its_slope(expr):
    intercept, slopes = affine_form(expr, {T}, lambda _: None)
    assert (value_of(intercept, {C: 2}), value_of(slopes[T], {C: 2})) == (-3, 1.5)


def test_a_root_comes_apart_only_where_the_symbol_is_positive():
    expr = call("sqrt", 4 * T**2)
    assert power_form(expr, T, {T: (0, math.inf)}.get) == (Number(2), 1)
    assert power_form(expr, T, {T: (-1, math.inf)}.get) is None


def test_constants_are_exact():
    assert ((Number(1e-300) - 1) + 1).value == 1e-300
    assert Number(Fraction(1, 10)) * 3 == Number(Fraction(3, 10))


def test_kinks_and_poles_are_found():
    expr = call("where", call("<", T, 1), call("abs", T + 2), 1 / (T - 3))
    roots = [
        [value_of(z, {}) for e in found(expr, T) for z in zeros(e, T, lambda _: None)] for found in (kinks, divisors)
    ]
    assert roots == [[1, -2], [3]]
    assert not is_stepwise(expr, T)
    assert is_stepwise(call("where", call("<", T, 1), U, 2) * C, T)


@pytest.mark.parametrize(
    ("question", "expected"),
    [("P(floor(t) == 1)", 2.5 * math.exp(-1) - 5 * math.exp(-2)), ("P(floor(t / 2) <= 1)", 1 - 13 * math.exp(-4))],
)
def test_floor_jumps_at_every_whole_number(question, expected):
    assert priorly.fit("t ~ Gamma(3, 1)").ask(question).value == pytest.approx(expected, abs=1e-12)
    assert not direction(T - call("floor", T), T, lambda _: None)


@pytest.mark.parametrize("formula", [call("sqrt", T**2), (T**4) ** 0.25, ((1 / T) ** 2) ** -0.5], ids=spell)
def test_the_logarithm_of_an_even_root_is_that_of_a_size(formula):
    assert value_of(log_of(formula, lambda _: None), {T: -3.0}) == pytest.approx(math.log(3))


def test_substitution_is_simultaneous():
    assert substitute(T / U, {T: U, U: T}) == U / T


def test_shared_parts_are_visited_once_and_the_size_is_limited():
    expr = T
    for _ in range(15):
        expr = expr * expr
    assert [head(node) for node in walk(expr)] == ["", *"*" * 15]
    with pytest.raises(ModelError, match="exceeds the limit"):
        [expr := expr * expr for _ in range(10)]


@pytest.mark.parametrize(
    ("expr", "text"),
    [
        (T - (U - C), "t - (u - c)"),
        (T / (U * C), "t / (u c)"),
        ((T**2) ** U, "(t^2)^u"),
        ((-T) ** 2, "(-t)^2"),
        (-(T**2), "-t^2"),
        (T * -2, "-2 t"),
        (2 * Number(3) ** T, "2 × 3^t"),
        (T / U * C, "(t / u) c"),
        (T * 1e-20, "1e-20 t"),
    ],
)
def test_printing_keeps_the_order_of_operations(expr, text):
    assert spell(expr) == text


@given(settings_of_symbols())
@settings(quick, max_examples=20)
def test_a_product_is_the_exponential_of_its_log(setting):
    point = {symbol: abs(x) / 5 for symbol, x in setting[1].items()}
    log = C * call("log", T) - (U * T - call("log1p", -T) * 3) - call("gammaln", U) + 2
    t, u, c = point.values()
    expected = t**c * math.exp(2 - u * t) * (1 - t) ** 3 / math.gamma(u)
    assert value_of(exponentiate(log), point) == pytest.approx(expected, rel=1e-10)
