"""Families that count the outcomes of trials with a chance of success `p`."""

from functools import cached_property
from typing import Self

import numpy as np

from priorly.distributions.base import Rearrangement
from priorly.distributions.family import Family
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import quiet, spread
from priorly.numerics.saddle_point import Split


class Trials(Family):
    """A discrete family whose last parameter is p. It can keep the digits of 1 - p, which a p close to 1 loses."""

    discrete = True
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
