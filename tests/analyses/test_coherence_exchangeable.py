"""Exchangeable events, against urns, Laplace's rule, and mixtures that are built for the purpose."""

from fractions import Fraction
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import priorly


def exchangeable(probabilities):
    return priorly.coherence(f"k ~ Exchangeable([{', '.join(map(str, probabilities))}])")


def mixture(n, chances):
    return [sum(comb(n, k) * t**k * (1 - t) ** (n - k) for t in chances) / len(chances) for k in range(n + 1)]


def urn(red, black, n):
    return [Fraction(comb(red, k) * comb(black, n - k), comb(red + black, n)) for k in range(n + 1)]


def verify(probabilities):
    """Whether a mixing distribution exists, once it or the witness has been checked."""
    record, n = exchangeable(probabilities).to_dict()["exchangeable"], len(probabilities) - 1
    counts, stated = np.arange(n + 1), np.array(probabilities, dtype=float)
    if record["mixing"]:
        found = sum(point["weight"] * stats.binom.pmf(counts, n, point["chance"]) for point in record["mixing"])
        assert found == pytest.approx(stated, abs=1e-12)
        return True
    payoffs = np.array(record["witness"]["payoffs"])
    assert record["witness"]["expectation"] == pytest.approx(stated @ payoffs)
    assert record["witness"]["expectation"] < 0
    assert (stats.binom.pmf(counts, n, np.linspace(0, 1, 501)[:, None]) @ payoffs).min() > -1e-14
    return False


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 4), min_size=2, max_size=7).filter(any))
def test_any_counts_have_a_mixing_distribution_or_a_witness(weights):
    verify([Fraction(weight, sum(weights)) for weight in weights])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 8), st.lists(st.fractions(0, 1, max_denominator=6), min_size=1, max_size=4))
def test_a_mixture_is_recognised_and_predicts_within_the_bounds(n, chances):
    assert verify(mixture(n, chances))
    answer = exchangeable(mixture(n, chances)).ask(f"P(next(k) and k == {n})")
    truth = mixture(n + 1, chances)[-1]
    assert answer.exact[0] <= answer.infinite[0] <= truth <= answer.infinite[1] <= answer.exact[1]


def test_a_fair_coin_is_the_only_mixture_with_its_counts_and_a_trace_less_spread_has_none():
    assert exchangeable(["1/4", "1/2", "1/4"]).ask("P(next(k) | k == 2)").infinite == (0.5, 0.5)
    assert exchangeable(["1/4 - 1e-30", "1/2 + 2e-30", "1/4 - 1e-30"]).to_dict()["exchangeable"]["mixing"] is None


def test_a_coin_with_its_high_moments_disturbed_is_no_mixture():
    assert not verify(
        [p + Fraction(d, 100) for p, d in zip(mixture(4, [Fraction(1, 2)]), [-1, 3, -3, 1, 0], strict=True)]
    )


@pytest.mark.parametrize("n", [2, 7, 40])
def test_even_counts_give_the_rule_of_laplace_and_the_points_of_legendre(n):
    record = exchangeable([Fraction(1, n + 1)] * (n + 1)).to_dict()["exchangeable"]
    for k, (lower, upper) in enumerate(record["infinite"]):
        assert lower <= (k + 1) / (n + 2) <= upper
    points, _ = np.polynomial.legendre.leggauss(n // 2 + 1)
    assert [point["chance"] for point in record["mixing"]] == pytest.approx((points + 1) / 2)


def test_drawing_without_replacement():
    assert not verify(urn(5, 5, 4))
    assert exchangeable(urn(2, 3, 4)).ask("P(next(k) | k == 1)").exact == (1, 1)
    lower, upper = exchangeable(urn(5, 5, 4)).ask("P(next(k) | k == 3)").exact
    assert lower < Fraction(2, 6) < upper
    with pytest.raises(priorly.QuestionError, match="No further event"):
        exchangeable(urn(2, 2, 4)).ask("P(next(k))")


def test_one_more_event_agrees_with_exchangeability_written_out_as_prices():
    written = priorly.coherence(
        "P(a + b == 0) = 0.2; P(a + b == 1) = 0.5; P(a) = P(b) = P(c); P(a and b) = P(a and c) = P(b and c)"
    )
    counted = exchangeable([0.2, 0.5, 0.3])
    for k, ends in enumerate(counted.to_dict()["exchangeable"]["one_more"]):
        assert counted.ask(f"P(next(k) | k == {k})").exact == written.ask(f"P(c | a + b == {k})").exact
        assert tuple(ends) == written.ask(f"P(c | a + b == {k})").value


def test_probabilities_that_do_not_add_up_meet_a_dutch_book():
    record = exchangeable([0.33, 0.33, 0.33]).to_dict()
    assert not record["coherent"]
    assert [price["exact"] for price in record["prices"]] == ["1/3"] * 3


@pytest.mark.parametrize(("count", "words"), [(1, "List the probabilities"), (42, "limit is 40")])
def test_too_few_and_too_many_counts(count, words):
    with pytest.raises(priorly.PriorlyError, match=words):
        exchangeable([Fraction(1, count)] * count)
