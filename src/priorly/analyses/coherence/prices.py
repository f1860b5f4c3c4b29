"""Prices as bets, and de Finetti's theorems on them: a probability that agrees or a Dutch book, and further bounds.

One probability says nothing about a price whose condition it gives no chance. Such prices are checked again, among
themselves and on their conditions alone, so that what agrees with all prices is a sequence of layers.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from priorly.analyses.coherence.simplex import Exact, Mask, exact, integers, minimise

RELATIONS = {"=": 0, ">=": 1, ">": 1, "<=": -1, "<": -1}
"""Whether each offers to buy (1), to sell (-1), or both (0)."""
FEE = Fraction(1, 100)
"""What a strict inequality pays for each unit of its bet. A book exists for one fee only if it does for any."""
Interval = tuple[Fraction, Fraction]


class Price(NamedTuple):
    """The expectation of `payoff`, given the `condition`, stands in this `relation` to `value`."""

    subject: str
    relation: str
    value: Fraction
    payoff: Exact
    condition: Mask

    @property
    def side(self) -> int:
        return RELATIONS[self.relation]

    @property
    def strict(self) -> bool:
        return self.relation in "<>"

    def gain(self) -> tuple[Exact, int]:
        """Of buying one unit, in each outcome, over one denominator. The bet is off where the condition fails."""
        payoff, scale = integers(self.payoff)
        gain = payoff * self.value.denominator - self.value.numerator * scale
        return np.where(self.condition, gain, 0), scale * self.value.denominator

    def under(self, layers: Sequence[Exact]) -> Fraction:
        """The expectation in the first layer that gives the condition a chance."""
        layer = next(layer for layer in layers if layer[self.condition].any())
        held = self.condition & (layer != 0)
        return Fraction(layer[held] @ self.payoff[held], layer[held].sum())


def in_play(prices: Sequence[Price]) -> Mask:
    """The outcomes in which some bet stands."""
    return np.asarray(np.any([price.condition for price in prices], axis=0))


def _constraints(prices: Sequence[Price], outcomes: Mask, total: Exact) -> tuple[Exact, Exact]:
    """Rows of integers, and their denominators: the expected gain of each price, then `total`.

    There is a column for each outcome, then for the slack of each inequality.
    """
    gains, scales = zip(*(price.gain() for price in prices), (total, 1), strict=True)
    slacks = exact(np.diag([*(-price.side for price in prices), 0])) * np.array(scales, dtype=object)
    return np.hstack([np.array(gains)[:, outcomes], slacks[:, (slacks != 0).any(axis=0)]]), np.array(scales, object)


class Book(NamedTuple):
    stakes: Exact
    """The units bought at each price; negative if sold."""
    losses: Exact
    """In each outcome. Positive wherever a bet stands."""


class Layer(NamedTuple):
    chances: Exact
    possible: Mask
    """The outcomes that the strict inequalities leave."""


def check(prices: Sequence[Price]) -> list[Exact] | Book:
    layers: list[Exact] = []
    waiting = list(range(len(prices)))
    while waiting:
        active = [prices[at] for at in waiting]
        found = _find_layer(active, in_play(active))
        if not isinstance(found, Layer):
            stakes = exact([0] * len(prices))
            stakes[waiting] = found / abs(found).max()
            return Book(stakes, _losses(prices, stakes))
        layers.append(found.chances)
        waiting = [at for at in waiting if not found.chances[prices[at].condition].any()]
    return layers


def placed(prices: Sequence[Price], stakes: Exact) -> list[tuple[Price, Fraction]]:
    """The bets that have a stake."""
    return [(price, stake) for price, stake in zip(prices, stakes, strict=True) if stake]


def _losses(prices: Sequence[Price], stakes: Exact) -> Exact:
    bets = placed(prices, stakes)
    terms = [(price.gain(), -stake) for price, stake in bets]
    terms += [((exact(price.condition), 1), abs(stake) * FEE) for price, stake in bets if price.strict]
    weights, scale = integers(exact([Fraction(weight, scale) for (_, scale), weight in terms]))
    total = sum((w * gain for w, ((gain, _), _) in zip(weights, terms, strict=True)), exact(prices[0].condition) * 0)
    return exact([Fraction(loss, scale) for loss in total])


def _find_layer(prices: Sequence[Price], outcomes: Mask) -> Layer | Exact:
    """A probability on these outcomes that agrees with the prices, or else stakes that lose in all of them."""
    if not outcomes.any():
        return exact([0] * len(prices))
    rounds = []
    while outcomes.any():
        chances, stakes = _least_violation(prices, outcomes)
        if not stakes.any():
            return Layer(chances, outcomes)
        # These stakes never gain. A strict inequality then forbids any chance where they lose.
        loss = _losses(prices, stakes)
        rounds.append((stakes, loss, outcomes & (loss > 0)))
        outcomes = outcomes & (loss <= 0)
    total = rounds.pop()[0]
    for stakes, loss, losing in reversed(rounds):
        total = total + stakes * max(0, math.floor((-_losses(prices, total)[losing] / loss[losing]).max()) + 1)
    return total


def _least_violation(prices: Sequence[Price], outcomes: Mask) -> tuple[Exact, Exact]:
    """The chances that violate the prices least. The duals are the stakes of at most 1 with the greatest sure loss.

    The weights of the outcomes add up to 1 or more, so a strict inequality can be asked to hold by a margin of 1.
    """
    rows, scales = _constraints(prices, outcomes, exact(outcomes))
    signs = exact([*(price.side or 1 for price in prices), 1])
    unit = np.diag(scales)
    violations = np.hstack([unit[:, :-1], -unit[:, :-1]])
    cost = exact([0] * (rows.shape[1] + 1) + [1] * violations.shape[1])
    margins = [int(price.strict and price.condition[outcomes].any()) for price in prices]
    rows[signs < 0] *= -1
    optimum = minimise(cost, np.hstack([rows, -unit[:, -1:], violations]), list(scales * [*margins, 1]))
    assert optimum
    chances = exact([0] * len(outcomes))
    chances[outcomes] = optimum.point[: outcomes.sum()]
    chances[chances != 0] /= chances.sum()
    return chances, (optimum.duals * signs * scales)[:-1] * bool(optimum.value)


def bounds(prices: Sequence[Price], payoff: Exact, condition: Mask) -> Interval:
    """Of the expectation of `payoff` given `condition`, under coherent prices.

    By de Finetti's fundamental theorem, the further prices that stay coherent form an interval. Prices that a layer
    can settle while it gives the condition no chance do not bind it.
    """
    while prices and isinstance(layer := _find_layer(prices, in_play(prices) & ~condition), Layer):
        prices = [price for price in prices if not layer.chances[price.condition].any()]
    outcomes = in_play(prices) | condition if prices else condition
    if any(price.strict for price in prices):
        layer = _find_layer(prices, outcomes)
        assert isinstance(layer, Layer)
        outcomes = layer.possible
    rows, _ = _constraints(prices, outcomes, exact(condition))
    cost = exact([0] * rows.shape[1])
    cost[: outcomes.sum()] = np.where(condition, payoff, 0)[outcomes]
    lowest, highest = (minimise(sign * cost, rows, [0] * len(prices) + [1]) for sign in (1, -1))
    assert lowest
    assert highest
    return lowest.value, -highest.value
