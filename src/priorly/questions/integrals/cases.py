"""A chain at many points, groups and values of its outer variables, laid out in one row."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr, ndtri_exp

from priorly.algebra.expression import Expr, Symbol, evaluate
from priorly.distributions.base import Distribution
from priorly.model.chain import Chain, Fixed
from priorly.numerics.arrays import Floats, Integers, Value


class Cases:
    """`origin` is the position of each case among the chain's points and groups; `values` holds what varies besides."""

    def __init__(self, chain: Chain, shape: tuple[int, ...], origin: Integers, values: Mapping[Expr, Floats]) -> None:
        self.chain, self.shape, self.origin, self.values = chain, shape, origin, values

    def __len__(self) -> int:
        return len(self.origin)

    def take(self, chosen: Integers) -> Cases:
        return Cases(self.chain, self.shape, self.origin[chosen], {s: v[chosen] for s, v in self.values.items()})

    def repeat(self, times: int) -> Cases:
        return self.take(np.repeat(np.arange(len(self)), times))

    def given(self, symbol: Expr, values: Floats) -> Cases:
        return Cases(self.chain, self.shape, self.origin, {**self.values, symbol: values})

    def _select(self, array: Value) -> Value:
        if np.size(array) == 1:
            return np.broadcast_to(np.reshape(array, ()), len(self))
        return np.broadcast_to(array, self.shape)[np.unravel_index(self.origin, self.shape)]

    def evaluate(self, expr: Expr) -> Floats:
        def look_up(node: Expr) -> Value:
            if node in self.values:
                return self.values[node]
            return self._select(self.chain.constants[node]) if node in self.chain.constants else None

        return np.broadcast_to(evaluate(expr, look_up), len(self))

    def law(self, symbol: Symbol) -> Distribution:
        """The law of a variable in each case. Its parents must have been given."""
        law = self.chain.variables[symbol]
        return law.distribution.map(self._select) if isinstance(law, Fixed) else law.realise(self.evaluate)


def from_score(law: Distribution, z: Floats) -> Floats:
    """The quantiles at Φ(z), each from its nearer tail."""
    return law.either_quantile(ndtr(-np.abs(z)), z > 0)


def to_score(law: Distribution, x: Floats) -> Floats:
    below, above = law.log_cdf(x), law.log_sf(x)
    return np.where(below < above, ndtri_exp(below), -ndtri_exp(above))
