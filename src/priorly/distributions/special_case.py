"""Families that are another family with a parameter fixed."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.family import Family
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import quiet


class SpecialCase(Family):
    """A family with its own name and formula, whose numbers come from a more general one."""

    @abstractmethod
    def _generalise(self) -> Family: ...

    @cached_property
    @quiet
    def general(self) -> Family:
        return self._generalise()

    def _log_density(self, x: Floats) -> Value:
        return self.general._log_density(x)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return self.general._log_tail(x, upper)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return self.general._quantile(tail, upper)

    def _moments(self) -> tuple[Value, Value]:
        return self.general._moments()

    def _turning_point(self) -> Value:
        return self.general._turning_point()

    def _tail_indices(self) -> tuple[Value, Value]:
        return self.general._tail_indices()

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return self.general._draw(rng, shape)

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        return self.general._affine(shift, scale)

    def power(self, k: float) -> Distribution | None:
        return self.general.power(k)
