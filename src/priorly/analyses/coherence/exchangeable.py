"""De Finetti's theorem for n exchangeable events, known by the probabilities of 0 to n successes."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from math import comb
from typing import NamedTuple

import numpy as np

from priorly.analyses.coherence.moments import distribution, negative_polynomial, next_moment
from priorly.analyses.coherence.outcomes import EVENT, Outcomes, Values
from priorly.analyses.coherence.prices import Interval, Price
from priorly.analyses.coherence.reading import Assessment
from priorly.analyses.coherence.simplex import Exact, Mask, exact
from priorly.errors import MethodError, ModelError
from priorly.notation.syntax import Node

MOST_TRIALS = 40


class Witness(NamedTuple):
    """A payoff for each count. Independent events expect 0 or more from it, whatever their chance."""

    payoffs: list[Fraction]
    expectation: Fraction
    """Under the stated probabilities; negative."""


def read_exchangeable(claims: Sequence[Node]) -> Exchangeable | None:
    claim = next((claim for claim in claims if {"~", "∼"} & set(claim.words)), None)
    if claim is None:
        return None
    name, law = claim.children
    if len(claims) > 1 or name.kind != "name" or law.callee != "Exchangeable":
        raise ModelError(
            "Here ~ stands only in one statement by itself, such as k ~ Exchangeable([1/4, 1/2, 1/4]). "
            "For a model, use priorly fit.",
            claim.place,
        )
    items = law.children[1:]
    items = items[0].children if len(items) == 1 and items[0].kind == "list" else items
    if len(items) < 2:
        raise ModelError("List the probabilities of 0 to n successes, as in Exchangeable([1/4, 1/2, 1/4]).", law.place)
    if len(items) > MOST_TRIALS + 1:
        raise MethodError(f"The limit is {MOST_TRIALS} exchangeable events. Give the counts among fewer.", law.place)
    return Exchangeable(name.word, [Outcomes({}).constant(item) for item in items])


class Exchangeable:
    """One further event adds one free number: the probability that all n + 1 succeed, or the next moment."""

    def __init__(self, name: str, probabilities: Sequence[Fraction]) -> None:
        self.name, self.probabilities, self.n = name, probabilities, len(probabilities) - 1
        self._counts: dict[str, Values] = {name: [Fraction(k) for k in range(self.n + 1)]}
        self.moments = [
            sum((p * comb(k, order) for k, p in enumerate(probabilities)), Fraction(0)) / comb(self.n, order)
            for order in range(self.n + 1)
        ]

    @cached_property
    def witness(self) -> Witness | None:
        """That no mixing distribution exists."""
        polynomial = negative_polynomial(self.moments)
        if polynomial is None:
            return None
        counts = range(self.n + 1)
        payoffs = exact([polynomial @ exact([Fraction(comb(k, j), comb(self.n, j)) for j in counts]) for k in counts])
        payoffs /= abs(payoffs).max()
        return Witness(list(payoffs), (payoffs * self.probabilities).sum())

    @cached_property
    def mixing(self) -> list[tuple[float, float]] | None:
        """The chances of success in one mixing distribution, each with its weight."""
        return None if self.witness else distribution(self.moments)

    @property
    def mixing_error(self) -> float:
        """How far the mixing distribution, in floating point, misses a stated probability."""
        return max(
            abs(sum(w * comb(self.n, k) * t**k * (1 - t) ** (self.n - k) for t, w in self.mixing or ()) - float(p))
            for k, p in enumerate(self.probabilities)
        )

    @cached_property
    def infinite(self) -> Interval | None:
        """The range of the next moment, if the events begin an endless exchangeable sequence."""
        return None if self.witness else next_moment(self.moments)

    @cached_property
    def one_more(self) -> Interval | None:
        """The range of the next moment, if one more event is exchangeable with these."""
        base = self._sequences(Fraction(0))[::-1]
        lower, upper = max(-chance for chance in base[::2]), min(base[1::2])
        return (lower, upper) if lower <= upper else None

    def predictions(self, moment: Interval | None) -> list[Interval | None] | None:
        """The bounds on the next success after each count; None after a count of probability 0."""
        if moment is None:
            return None
        ends = [self._sequences(end)[1:] for end in moment]
        return [
            (min(pair) * comb(self.n, k) / p, max(pair) * comb(self.n, k) / p) if p else None
            for k, (p, *pair) in enumerate(zip(self.probabilities, *ends, strict=True))
        ]

    def assessment(self) -> Assessment:
        outcomes = Outcomes(self._counts)
        count, always = outcomes.named[self.name], np.ones(self.n + 1, dtype=bool)
        prices = [
            Price(f"P({self.name} == {k})", "=", p, exact(count == k), always) for k, p in enumerate(self.probabilities)
        ]
        return Assessment(outcomes, prices)

    def ahead(self) -> Outcomes:
        """Each count, with a success and with a failure after it."""
        return Outcomes(self._counts | {f"next({self.name})": EVENT})

    def bounds(self, payoff: Exact, condition: Mask, moment: Interval) -> Interval:
        """Of a conditional expectation over the outcomes `ahead`. It is monotone in the next moment."""
        values = []
        for chances in map(self._sequences, moment):
            joint = exact([comb(self.n, k) * chances[k + success] for k in range(self.n + 1) for success in (1, 0)])
            total = joint[condition].sum()
            values += [(joint * payoff)[condition].sum() / total] if total else list(map(Fraction, payoff[condition]))
        return min(values), max(values)

    def _sequences(self, moment: Fraction) -> list[Fraction]:
        """The probability of any one sequence of n + 1 events with 0 to n + 1 successes."""
        chances = [moment]
        for k in range(self.n, -1, -1):
            chances.append(self.probabilities[k] / comb(self.n, k) - chances[-1])
        return chances[::-1]
