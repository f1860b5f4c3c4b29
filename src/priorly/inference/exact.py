"""The engine for a model in which everything collapses, or only discrete unknowns stay."""

import math
from contextlib import suppress

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.inference.enumeration import enumerate_values
from priorly.inference.points import Part, Points
from priorly.model.cells import take_points
from priorly.numerics.logarithms import log_sum

_REACHES = (1e-30, 1e-100, 1e-300)


def solve(collapsed: Collapsed, rng: np.random.Generator) -> Part:
    for name in collapsed.free:
        if not collapsed.parameters[name].discrete:
            raise Declined(f"{name} has no closed form: {collapsed.obstacles[name]}")
    if len(collapsed.free) == 1 and _is_long(name := collapsed.free[0], collapsed):
        from priorly.inference.long_count import LongCount

        if not collapsed.prior(name).long_count:
            factors, parameters = collapsed.source
            collapsed = Collapsed([own._replace(long_count=name in own.unknowns) for own in factors], parameters)
        summed = LongCount(collapsed, name)
        return Part(collapsed, summed, "exact", summed.log_evidence, summed.error + collapsed.rounding(summed.heaviest))
    for reach in _REACHES:
        points = _Listed(collapsed, reach)
        if np.abs(points.checks).sum() < 1e-22 * len(points):
            error = collapsed.rounding(points.heaviest)
            apart = error - collapsed.rounding(points.heaviest, of_constants=False) if len(points) == 1 else 0.0
            return Part(collapsed, points, "exact", points.log_evidence, error, constant_error=apart)
    raise Declined(
        f"the data push {points.unbounded[0]} far beyond its prior; give it a prior that allows larger values"
    )


def _is_long(name: str, collapsed: Collapsed) -> bool:
    """Whether a count has too many values to list, or no prior of its own to say where a list may stop."""
    own = collapsed.parameters[name]
    endless = -math.inf < own.range[0] < own.range[1] == math.inf and not collapsed.fixed
    return not own.plate and (collapsed.prior(name).long_count or (endless and collapsed.known_prior(name) is None))


class _Listed(Points):
    """Every combination of values. Where a count's list is cut off, its last value stands for all that follow."""

    def __init__(self, collapsed: Collapsed, reach: float) -> None:
        self._collapsed, self._reach = collapsed, reach
        values = enumerate_values(collapsed.free, collapsed, reach)
        log_joint = collapsed.log_density(values)
        collapsed.refuse_impossible(log_joint)
        self.log_evidence = float(log_sum(log_joint))
        weights = np.exp(log_joint - self.log_evidence)
        self.unbounded = [name for name in collapsed.free if math.isinf(collapsed.parameters[name].range[1])]
        last = [values[name][:, 0] == values[name].max() for name in self.unbounded]
        kept = np.flatnonzero(weights > 0)
        checks = np.reshape([-len(kept) * (weights * own)[kept] for own in last], (len(last), len(kept)))
        super().__init__(take_points(values, kept), weights[kept] / weights[kept].sum(), checks)
        self.is_exact = True

    def refined(self, growth: float, wider: bool) -> Points | None:
        if self.unbounded and self._reach > _REACHES[-1]:
            with suppress(Declined):
                return _Listed(self._collapsed, _REACHES[-1])
        return None
