"""The law of a strictly monotone function of one continuous variable: its quantiles are the function of those."""

from __future__ import annotations

import numpy as np

from priorly.algebra.expression import Expr
from priorly.distributions.base import Distribution
from priorly.model.chain import Chain
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.questions.integrals.integrated import Integrated


class Monotone(Integrated):
    def __init__(self, expr: Expr, chain: Chain, shape: tuple[int, ...], tolerance: float, rising: bool) -> None:
        self._rising = rising
        super().__init__(expr, chain, shape, tolerance)

    def _point_at(self, origin: Integers) -> None:
        super()._point_at(origin)
        base = self._base(self._origin)
        ends = [self._forward(end, self._origin) for end in (base.lower, base.upper)][:: 1 if self._rising else -1]
        self.lower, self.upper = np.fmax(self.lower, ends[0]), np.fmin(self.upper, ends[1])

    def _base(self, origin: Integers) -> Distribution:
        return self._cases(origin).law(self.variables[0]).map(lambda array: array.reshape(origin.shape))

    def _forward(self, x: Floats, origin: Integers) -> Floats:
        return self._cases(origin).given(self.variables[0], x.ravel()).evaluate(self.expr).reshape(origin.shape)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        origin, tail, upper = np.broadcast_arrays(self._origin, tail, upper)
        return self._forward(self._base(origin).either_quantile(tail, upper == self._rising), origin)
