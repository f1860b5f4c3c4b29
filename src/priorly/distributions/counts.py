"""What families of counts share: a chance of success, and tails that are sums of probabilities."""

from functools import cached_property
from typing import Self

import numpy as np

from priorly.distributions.base import Rearrangement
from priorly.distributions.family import Family
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import quiet, spread
from priorly.numerics.logarithms import log_complement
from priorly.numerics.long_sums import log_long_sum
from priorly.numerics.saddle_point import Split

_SHORT = 100
_LEAST_COMPLEMENT = 0.1
"""A smaller tail is summed itself, since as a complement it would lose the digits that settle a tie in a quantile."""
_LEAST_REST = 1e-3
"""A tail that leaves less is a complement, since as a sum its logarithm would not keep ten digits."""


class Trials(Family):
    """A discrete family whose last parameter is p. It can keep the digits of 1 - p, which a p close to 1 loses."""

    link = "logistic"

    p: Floats

    @classmethod
    def from_split(cls, split: Split, *others: Value) -> Self:
        """The law with p = split.x, and the parameters before p given by `others`."""
        law = cls(*others, split.x)
        law.split = split
        return law

    @classmethod
    @quiet
    def from_link(cls, eta: Value, *others: Value) -> Self:
        return cls.from_split(Split.from_odds(np.exp(eta), eta), *others)

    @cached_property
    def split(self) -> Split:
        return Split.at(self.p)

    def map(self, function: Rearrangement) -> Self:
        law = super().map(function)
        law.split = Split(*(function(spread(part, self.batch)) for part in self.split))
        return law


def log_tail_by_summing(law: Family, x: Floats, upper: bool, power_law: Value = np.inf) -> Floats:
    """For a family with no special function for it. An unbounded law follows its tail index from `power_law` on."""
    shape = np.broadcast_shapes(law.batch, x.shape)
    flat = law.flattened(shape)
    x, last = spread(x, shape).ravel(), np.minimum(flat.upper, spread(np.minimum(power_law, 1e307), shape).ravel())
    last = np.maximum(np.ceil(last), x + 1)
    # The side away from the mean is usually the smaller, but a short one costs far less than an endless one.
    above = (x >= flat.mean) & (np.isfinite(flat.upper) | (x > _SHORT))
    log_side = _log_side(flat, x, above, last)
    wrong = np.flatnonzero(log_side > np.log1p(-np.where(above == upper, _LEAST_REST, _LEAST_COMPLEMENT)))
    if wrong.size:
        above[wrong] = ~above[wrong]
        log_side[wrong] = _log_side(flat[wrong], x[wrong], above[wrong], last[wrong])
    return np.where(np.isnan(x), np.nan, np.where(above == upper, log_side, log_complement(log_side))).reshape(shape)


def _log_side(law: Family, x: Floats, above: Booleans, end: Floats) -> Floats:
    first, last = np.where(above, x + 1, law.lower), np.where(above, end, x)
    turn = np.minimum(np.fmax(law.turning_points()[:, 0], first - 1), last)
    halves = log_long_sum(
        lambda k, which: law.subset(which % x.size).log_density(k), np.append(first, turn + 1), np.append(turn, last)
    )
    total: Floats = np.logaddexp(halves[: x.size], halves[x.size :])
    unfinished = above & (end < law.upper)
    if unfinished.any():
        remainder = law.log_density(end) + np.log(end) - np.log(law.tail_indices[1])
        total = np.where(unfinished, np.logaddexp(total, remainder), total)
    return total
