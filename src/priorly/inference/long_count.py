"""The sum over one count that has too many values to list, and a tail that may fall only like a power."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from priorly.algebra.calculus import landmarks
from priorly.algebra.expression import Number
from priorly.distributions.base import Distribution
from priorly.distributions.profiled import Profiled
from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.errors import ImproperError
from priorly.inference.points import Points, Ray
from priorly.model.cells import Values
from priorly.model.graph import Unknown
from priorly.numerics.arrays import Floats
from priorly.numerics.profile import SHORTEST_RUN, Profile

_MOST_ERROR = 1e-7
_NEGLIGIBLE = 1e-30
_RAY = np.array([[1e30], [1e50], [1e70]])


class LongCount(Points):
    """The first values, and then nodes that each stand for many."""

    def __init__(self, collapsed: Collapsed, name: str, cuts: Sequence[float] = ()) -> None:
        def log_density(x: Floats) -> Floats:
            return collapsed.log_density({**collapsed.fixed, name: x.reshape(-1, 1)}).reshape(x.shape)

        lower, upper = collapsed.parameters[name].range
        breaks = sorted({x for x in (*cuts, *_landmarks(collapsed, name)) if lower < x < upper})
        self._collapsed, self._profile = collapsed, Profile(log_density, [lower, *breaks, upper], discrete=True)
        self.log_evidence, self.error, self._name = self._profile.log_total, self._profile.error, name
        if self.log_evidence == math.inf:
            raise ImproperError(
                f"The posterior is improper: its mass does not fall off as {name} goes to inf. Give {name} a prior "
                "that falls faster, or an upper bound, or add data.",
                collapsed.prior(name).place,
            )
        collapsed.refuse_impossible(np.array([self.log_evidence]))
        if not self.error < _MOST_ERROR:
            raise Declined(f"the sum over {name} does not settle; give it an upper bound")
        if self.marginal(name)[0].sf(lower + SHORTEST_RUN - 1) > _NEGLIGIBLE:
            self.lumped = name
        x, weights, cruder = self._profile.rule
        kept = weights > 0
        super().__init__({**collapsed.fixed, name: x[kept, None]}, weights[kept], (cruder - weights)[None, kept])
        if math.isinf(upper):
            runs = np.diff(np.log(_RAY[:, 0]))
            self.rays = [Ray({**collapsed.fixed, name: _RAY}, runs, lambda: self._profile.indices[1])]

    def marginal(self, name: str) -> tuple[Distribution, float]:
        return Profiled([self._profile], np.zeros(1, dtype=np.intp)), 0.0

    def cut(self, cuts: Mapping[str, Sequence[float]]) -> Points | None:
        own = [x for x in cuts.get(self._name, ()) if self._profile.lower + SHORTEST_RUN <= x < self._profile.upper]
        return LongCount(self._collapsed, self._name, own) if own else None

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        return {**self._collapsed.fixed, self._name: self.marginal(self._name)[0].draw(rng, count)}


def _landmarks(collapsed: Collapsed, name: str) -> list[float]:
    """The values at which a formula jumps, bends or may have a narrow bump."""
    count = Unknown(name)
    exprs = [factor.log_density for factor in collapsed.factors]
    roots = [root for expr in exprs for root in landmarks(expr, count, lambda _: None)]
    return [root.value for root in roots if isinstance(root, Number)]
