"""Narrow events and densities are right within their stated error, wherever they fall between the nodes."""

from functools import cache
from itertools import pairwise
from statistics import NormalDist

import numpy as np
import pytest
from scipy import integrate, stats

import priorly

A, C, DIFFERENCE = NormalDist(0.3, 0.5**0.5), NormalDist(0.4, 0.5**0.5), NormalDist(0, 1)


@cache
def three_on_a_grid():
    """The posterior is known: a and b are like A, and c is like C."""
    table = {"y": [0.6, 0.6, 0.8], "p": [1, 0, 0], "q": [0, 1, 0], "r": [0, 0, 1]}
    return priorly.fit("a, b, c ~ Normal(0, 1); y ~ Normal(a * p + b * q + c * r, 1)", table, method="quadrature")


def integral(function, edges):
    return sum(integrate.quad(function, a, b, epsabs=1e-13)[0] for a, b in pairwise(edges))


def assert_within_error(answer, expected, useful):
    assert abs(answer.value - expected) <= answer.error * (4 if answer.method == "simulation" else 1)
    assert answer.error < useful


def between(law, low, high):
    return law.cdf(high) - law.cdf(low)


@pytest.mark.parametrize(("low", "high"), [(-1.001, -1), (0, 1e-4)])
def test_a_window_on_a_difference_of_groups(low, high):
    model = "m ~ Normal(0, 5); s ~ HalfNormal(2); t[g] ~ Normal(m, s); y ~ Normal(t[g], 1)"
    fit, edges = priorly.fit(model, {"y": [1, 3], "g": ["A", "B"]}), [0, 1e-5, 1e-3, 0.1, 1, 20]

    def weight(s):
        return np.exp(-s * s / 8) * np.prod(
            [NormalDist(0, (2 * s * s + v) ** 0.5).pdf(x) for x, v in ((2, 2), (4, 102))]
        )

    def chance(s):
        share = 2 * s * s / (s * s + 1)
        return between(NormalDist(-share, share**0.5), low, high)

    expected = integral(lambda s: weight(s) * chance(s), edges) / integral(weight, edges)
    assert_within_error(fit.ask(f"P({low} < t[A] - t[B] < {high})"), expected, 1e-8)


def test_a_product_whose_slope_vanishes_along_a_line():
    edges = [-9, -0.1, -1e-3, 0, 1e-3, 0.1, 9]
    window = integral(lambda c: C.pdf(c) * between(DIFFERENCE, 0, 0.001 / abs(c)), edges)
    assert_within_error(three_on_a_grid().ask("P(0 < (a - b) * c < 0.001)"), window, 2e-5)
    density = integral(lambda c: C.pdf(c) * DIFFERENCE.pdf(0.05 / c) / abs(c), edges)
    assert_within_error(three_on_a_grid().ask("pdf((a - b) * c, 0.05)"), density, 1e-3)


@pytest.mark.parametrize(
    ("event", "expected", "useful"),
    [
        ("0.1 < a < 0.101 and 0.2 < b < 0.201", between(A, 0.1, 0.101) * between(A, 0.2, 0.201), 1e-10),
        ("0.1 < a < 0.11 or b > 2", 1 - (1 - between(A, 0.1, 0.11)) * A.cdf(2), 1e-5),
        ("(a - 0.4)^2 + (b - 0.4)^2 < 0.002", stats.ncx2.cdf(0.004, 2, 0.04), 1e-3),
        (
            "abs(a - b - 0.1) < 0.02 and abs(a + b - 0.73) < 0.02",
            between(DIFFERENCE, 0.08, 0.12) * between(stats.norm(0.6, 1), 0.71, 0.75),
            2e-4,
        ),
    ],
)
def test_an_event_between_the_lines_of_a_grid(event, expected, useful):
    assert_within_error(three_on_a_grid().ask(f"P({event})"), expected, useful)


@pytest.mark.parametrize("low", [0.1, 0.17, 0.24])
def test_a_window_on_a_draw_that_is_narrower_than_the_gaps_of_a_grid(low):
    fit = priorly.fit("a ~ Normal(0, 1); y ~ Normal(a, se)", {"y": [0.6], "se": [1]}, method="quadrature")
    assert_within_error(fit.ask(f"P({low} < next(y, se=1e-4) < {low + 0.01})"), between(A, low, low + 0.01), 1e-3)
    assert_within_error(fit.ask(f"pdf(next(y, se=1e-4), {low})"), A.pdf(low), 0.05)
