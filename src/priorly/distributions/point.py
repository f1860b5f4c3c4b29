"""Point(value): all the mass on one number."""

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Distribution, written
from priorly.distributions.finite import Finite
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import floats, quiet


class Point(Finite):
    """A known value. Like any `Finite` law, it is `discrete` if the value is whole, and lists its atom either way."""

    def __init__(self, value: ArrayLike) -> None:
        values = floats(value).flatten()
        self._below = np.zeros((len(values), 1)) + np.arange(2)
        self._above, self._moments = 1 - self._below, (values, np.where(np.isfinite(values), 0.0, np.abs(values)))
        self._hold(values[:, None], self._below[:, 1:], np.shape(value))

    @property
    def value(self) -> Floats:
        return self.lower

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        return Point(shift + scale * self.value)

    @quiet
    def power(self, k: float) -> Distribution | None:
        result = self.value**k
        return Point(result) if np.all(np.isfinite(result)) else None

    def summed(self, n: ArrayLike) -> Distribution | None:
        return Point(self.value * floats(n))

    def describe(self) -> str | None:
        return None if self.batch else f"Point({written(self.value)})"
