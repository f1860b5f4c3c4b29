"""The logarithm of a rising factorial, and sums over many equal arguments."""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln

from priorly.numerics.arrays import Floats

_STIRLING = 1e3


def log_rising(a: Floats, k: Floats) -> Floats:
    """log Γ(a + k) - log Γ(a), which keeps its digits however large a is."""
    total = a + k
    result: Floats = gammaln(total) - gammaln(a)
    if (a > _STIRLING).any():
        series = (1 / total - 1 / a) / 12 - (total**-3 - a**-3) / 360
        by_stirling = (a - 0.5) * np.log1p(k / a) - k + k * np.log(total) + series
        result = np.where((a > _STIRLING) & (total > _STIRLING), by_stirling, result)
    return result


class SufficientStatistics:
    """The distinct values in a row, each with its total weight."""

    def __init__(self, values: Floats, weights: Floats) -> None:
        self.values, position = np.unique(values, return_inverse=True)
        self.weights = np.bincount(position.ravel(), np.broadcast_to(weights, values.shape).ravel())

    def total(self, function: Callable[[Floats], Floats]) -> Floats:
        """The weighted sum of a function whose values lie along the last axis."""
        return function(self.values) @ self.weights
