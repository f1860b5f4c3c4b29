"""The logarithm of a rising factorial, and sums over many equal arguments."""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln

from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import patch

_STIRLING = 1e3


def log_rising(a: Floats, k: Floats) -> Floats:
    """log Γ(a + k) - log Γ(a), which keeps its digits however large a is."""
    result: Floats = gammaln(a + k) - gammaln(a)
    return patch(result, (a > _STIRLING) & (a + k > _STIRLING), _by_stirling, a, k) if (a > _STIRLING).any() else result


def _by_stirling(a: Floats, k: Floats) -> Floats:
    total = a + k
    series = (1 / 12 - 1 / total / total / 360) / total - (1 / 12 - 1 / a / a / 360) / a
    return (a - 0.5) * np.log1p(k / a) - k + k * np.log(total) + series


class SufficientStatistics:
    """The distinct values in a row, each with its total weight."""

    def __init__(self, values: Floats, weights: Floats) -> None:
        self.values, position = np.unique(values, return_inverse=True)
        self.weights = np.bincount(position.ravel(), np.broadcast_to(weights, values.shape).ravel())

    def total(self, function: Callable[[Floats], Floats]) -> Floats:
        """The weighted sum of a function whose values lie along the last axis."""
        return function(self.values) @ self.weights
