"""When a textbook formula loses its digits, and what to use then."""

import math
from collections.abc import Container

import numpy as np

from priorly.algebra.expression import ZERO, Expr, call
from priorly.algebra.operations import Operation
from priorly.model.built_laws import Bounded, Censored, Mixed
from priorly.model.graph import Factor, is_known, names_in
from priorly.model.laws import Named
from priorly.model.vector_laws import Multinomial, MultivariateNormal
from priorly.numerics.arrays import EPSILON
from priorly.tables.rows import HeldRows

_LARGE_IN_ONE_PASS = 1e3
_LARGE_AT_MANY_POINTS = 1e6
_WORTH_PULLING = 1e9
"""The steady form needs each distinct row, which is costly if they are not in memory."""
_ROWS_FOR_EACH_ENTRY = 10
"""Of a covariance matrix. With more, its factor's entries times the sufficient statistics are the less work."""
_LEAST_LOG_MASS = -1e12
"""A Normal is then cut off a million sds from its mean, and its log density still has four decimals."""
_UNLESS_ROUNDED = Operation(
    "unless_rounded",
    lambda x: np.where(x < _LEAST_LOG_MASS, -np.inf, 0.0),
    jax=lambda jnp, x: jnp.where(x < _LEAST_LOG_MASS, -np.inf, 0.0),
    differential=lambda *_: 0,
)


def _largest_count(factor: Factor) -> float:
    """The size of the numbers whose log-gammas cancel in the formula."""
    law = factor.law
    while isinstance(law, Censored | Bounded):
        law = law.base
    counts = [*factor.targets, *law.expressions] if law.discrete else [*law.expressions[:1]] * (law.name == "Gamma")
    ends = [abs(end) for expr in counts if is_known(expr) for end in factor.rows.range(expr)]
    return max(filter(math.isfinite, ends), default=0.0)


def cancels(factor: Factor, many_points: bool) -> bool:
    """Whether the factor should be summed with `steady_log_density`, which costs more, and not by its formula."""
    has_steady_form = isinstance(factor.law, Named | Mixed | Multinomial) and not factor.summarised
    large = _LARGE_AT_MANY_POINTS if many_points else _LARGE_IN_ONE_PASS
    large = large if isinstance(factor.rows, HeldRows) else _WORTH_PULLING
    return has_steady_form and (factor.long_count or _largest_count(factor) > large)


def prefers_steady(factor: Factor, many_points: bool) -> bool:
    """The same, for a factor of which nothing has been integrated out."""
    law = factor.law
    if isinstance(law, MultivariateNormal):
        few = isinstance(factor.rows, HeldRows) and factor.rows.count <= _ROWS_FOR_EACH_ENTRY * law.size**2
        return few and law.is_numeric
    hierarchical = not factor.observed and len(factor.unknowns) > 1
    return isinstance(law, Named) and (hierarchical or cancels(factor, many_points))


def steady_log_density(factor: Factor) -> Expr:
    """The family's own log density, which is accurate at any size but has no sufficient statistics."""
    if isinstance(factor.law, Multinomial | MultivariateNormal):
        return factor.law.steady_log_density(*factor.targets)
    return factor.law.method("log_density", factor.targets[0])


def unless_rounded(factor: Factor, staying: Container[str]) -> Expr:
    """0, or -inf where the bounds of a prior lie so far in its tail that the density is a difference of roundings."""
    if factor.observed or not isinstance(factor.law, Bounded):
        return ZERO
    names = names_in([normaliser := factor.law.log_normaliser()])
    return call(_UNLESS_ROUNDED, normaliser) if names and all(name in staying for name in names) else ZERO


def rounding(factor: Factor, many_points: bool, of_constants: bool) -> float:
    """A bound on the rounding error in the factor's sum over rows."""
    count = 0.0 if not of_constants or cancels(factor, many_points) else _largest_count(factor)
    return 4 * EPSILON * factor.rows.count * (8 + count * math.log1p(count))
