"""The best way to the law of an expression in one or two variables."""

import numpy as np

from priorly.algebra.calculus import direction
from priorly.algebra.expression import Expr
from priorly.distributions.base import Distribution
from priorly.distributions.finite import Finite
from priorly.errors import MethodError
from priorly.model.chain import Chain, Fixed
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.questions.integrals.cases import Cases
from priorly.questions.integrals.integrated import Integrated, is_whole
from priorly.questions.moments import Moments, Numerical

_MOST_ATOMS = 2_000_000


def derived_law(expr: Expr, chain: Chain, shape: tuple[int, int], tolerance: float) -> Distribution:
    variables = chain.ancestry([expr])
    laws = [chain.variables[variable] for variable in variables]
    fixed = [law.distribution for law in laws if isinstance(law, Fixed)]
    if len(laws) == len(fixed) == 1 and not fixed[0].discrete and not fixed[0].atoms()[0].size:
        if slope := direction(expr, variables[0], chain.ranges):
            return _Monotone(expr, chain, shape, tolerance, slope > 0)
    elif len(laws) == len(fixed) and all(law.discrete for law in fixed) and not is_whole(expr, chain):
        try:
            return _Listed(Integrated(expr, chain, shape, tolerance), *_values(expr, chain, shape))
        except MethodError:
            pass  # Too many values: their cdf can still be summed.
    return Integrated(expr, chain, shape, tolerance)


class _Monotone(Integrated):
    """A strictly monotone function of one continuous variable: its quantiles are the function of those."""

    def __init__(self, expr: Expr, chain: Chain, shape: tuple[int, ...], tolerance: float, rising: bool) -> None:
        self._rising = rising
        super().__init__(expr, chain, shape, tolerance)

    def _point_at(self, rows: Integers) -> None:
        super()._point_at(rows)
        base = self._base(self._rows)
        ends = [self._forward(end, self._rows) for end in (base.lower, base.upper)][:: 1 if self._rising else -1]
        self.lower, self.upper = np.fmax(self.lower, ends[0]), np.fmin(self.upper, ends[1])

    def _base(self, origin: Integers) -> Distribution:
        return self._cases(origin).law(self.variables[0]).map(lambda array: array.reshape(origin.shape))

    def _forward(self, x: Floats, origin: Integers) -> Floats:
        return self._cases(origin).given(self.variables[0], x.ravel()).evaluate(self.expr).reshape(origin.shape)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        origin, tail, upper = np.broadcast_arrays(self._rows, tail, upper)
        return self._forward(self._base(origin).either_quantile(tail, upper == self._rising), origin)


class _Listed(Numerical, Finite):
    """A function of counts that is not itself a count. The list leaves out tails, which may make its moments."""

    def __init__(self, summed: Integrated, values: Floats, probabilities: Floats) -> None:
        super().__init__(values, probabilities)
        self._summed = summed.map(np.ravel)
        self.cost, self.moment_cost = values.shape[-1], summed.moment_cost

    def moments(self, order: int) -> Moments:
        return self._summed.moments(order).map(lambda column: column[self._rows])


def _values(expr: Expr, chain: Chain, shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """With their probabilities."""
    size = shape[0] * shape[1]
    cases, mass = Cases(chain, shape, np.arange(size), {}), np.ones(size)
    for variable in chain.ancestry([expr]):
        law = cases.law(variable)
        values, probabilities = law.point_masses()
        if values.size > _MOST_ATOMS or not np.isfinite(law.sd).all():
            raise MethodError("too many values")
        cases = cases.repeat(values.shape[1]).given(variable, values.ravel())
        mass = (mass[:, None] * probabilities).ravel()
    values = cases.evaluate(expr)
    if not np.isfinite(values[mass > 0]).all():
        raise MethodError("undefined values")
    return values.reshape(*shape, -1), mass.reshape(*shape, -1)
