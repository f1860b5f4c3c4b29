"""The covariance functions of Gaussian processes, as Stan has them, and their sums and products.

With r = distance / length, the correlations are exp(-r² / 2), (1 + √3 r) exp(-√3 r), (1 + √5 r + 5 r² / 3) exp(-√5 r),
and exp(-2 sin²(π distance / period) / length²). Arrays of arguments are by setting and argument.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from priorly.algebra.matrices import numeric_inverse, numeric_root
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.triangular import inverted

JITTER = 1e-12
"""The share by which each variance is raised. A smooth covariance is otherwise singular to within rounding."""
_FAR = 60.0
"""Lengths apart. Beyond, a correlation is nothing, and smaller numbers would only slow the processor."""


def _matern32(xp: Any, r: Value) -> Value:
    return (1 + 3**0.5 * r) * xp.exp(-(3**0.5) * r)


def _matern52(xp: Any, r: Value) -> Value:
    return (1 + r * (5**0.5 + 5 / 3 * r)) * xp.exp(-(5**0.5) * r)


def _squared_exponential(xp: Any, r: Value) -> Value:
    return xp.exp(-xp.minimum(r * r / 2, 2 * _FAR))


_CORRELATIONS: dict[str, Callable[[Any, Value], Value]] = {
    "SquaredExponential": _squared_exponential,
    "Matern32": _matern32,
    "Matern52": _matern52,
    "Periodic": _squared_exponential,
}
ARGUMENTS = {name: ("sd", "length", *["period"] * (name == "Periodic")) for name in _CORRELATIONS}


class Kernel(NamedTuple):
    """One named covariance, with the positions of its arguments. It has a length, and any period, for each input."""

    name: str
    sd: int
    lengths: Sequence[int]
    periods: Sequence[int] = ()

    def correlation(self, xp: Any, arguments: Value, gaps: Value) -> Value:
        scaled = []
        for axis, at in enumerate(self.lengths):
            gap = gaps[..., axis]
            if self.periods:
                gap = 2 * xp.abs(xp.sin(np.pi * gap / arguments[:, self.periods[axis], None, None]))
            scaled.append(xp.minimum(gap / xp.maximum(arguments[:, at, None, None], 1e-150), _FAR))
        r = scaled[0] if len(scaled) == 1 else xp.sqrt(sum(own * own for own in scaled) + 1e-300)
        return _CORRELATIONS[self.name](xp, r)


class Covariance(NamedTuple):
    """A sum of products."""

    terms: Sequence[Sequence[Kernel]]

    @property
    def is_analytic(self) -> bool:
        """Its matrices are then singular but for the jitter."""
        return all(_CORRELATIONS[kernel.name] is _squared_exponential for term in self.terms for kernel in term)

    def _sds(self, arguments: Value) -> list[Value]:
        return [reduce(mul, (arguments[:, kernel.sd] for kernel in term)) for term in self.terms]

    def sd(self, arguments: Value, xp: Any = np) -> Value:
        """Of the process at any one point, by setting."""
        return reduce(xp.hypot, self._sds(arguments))

    @quiet
    def correlations(self, arguments: Value, first: Floats, second: Floats, xp: Any = np) -> Value:
        """By setting and two points. Points are by point and input, and may first be by setting."""
        gaps, total = np.abs(first[..., :, None, :] - second[..., None, :, :]), self.sd(arguments, xp)
        parts = [reduce(mul, (own.correlation(xp, arguments, gaps) for own in term)) for term in self.terms]
        if len(parts) == 1:
            return parts[0]
        return sum(
            own * ((sd / total) ** 2)[:, None, None] for own, sd in zip(parts, self._sds(arguments), strict=True)
        )

    @quiet
    def whitening(self, arguments: Value, points: Floats, xp: Any = np) -> Value:
        """By setting, the lower triangle W for which W' W is the inverse of the correlations."""
        root = numeric_root(xp, self.correlations(arguments, points, points, xp) + JITTER * np.eye(len(points)))
        return inverted(root.T).T if xp is np else numeric_inverse(xp, root)
