"""A grid as the points of a posterior."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from priorly.distributions.base import Distribution
from priorly.inference.points import Points
from priorly.inference.quadrature import slices
from priorly.inference.quadrature.grid import Grid
from priorly.inference.tails import rays_of
from priorly.model.cells import Values, take_points
from priorly.numerics.arrays import Floats
from priorly.numerics.cubature import product_rule
from priorly.numerics.logarithms import log_sum

_DEEPER = (10, 100)
"""How much further down the log density each refinement reaches, for a function whose mean lies in the tail."""
_MOST_WORK_TO_REFINE = 2e7
_METROPOLIS_ROUNDS = 3
_GAUSS_ORDERS = {1: (10, 20), 2: (5, 9, 14), 3: (5, 8, 12), 4: (4, 6, 9)}


class GridPoints(Points):
    def __init__(self, grid: Grid, refinements: int = 0) -> None:
        super().__init__(grid.values, grid.weights, grid.checks)
        self.grid, self.continuous, self._refinements = grid, grid.target.names, refinements
        self._rotations = {0: grid}
        self._marginals: dict[str, tuple[Distribution, float]] = {}
        self.step = float(grid.lattice.steps.max())
        self.rays = rays_of(grid.layout.tails, self, grid.lattice.depth)

    def refined(self) -> Points | None:
        return self._finer

    @cached_property
    def _finer(self) -> Points | None:
        grid = self.grid
        if self._refinements == len(_DEEPER) or len(self) * grid.target.collapsed.cells > _MOST_WORK_TO_REFINE:
            return None
        finer = grid.halved(np.ones(grid.size, dtype=bool), _DEEPER[self._refinements if grid.size < 3 else 0])
        return GridPoints(finer, self._refinements + 1) if finer else None

    def thinned(self) -> Points:
        return self._thinned

    @cached_property
    def _thinned(self) -> Points:
        grid = self.grid
        plain = grid.target.combinations == len(grid.modes.u) == 1 and not any(
            len(s.knots) for s in grid.layout.stretches
        )
        return _Thinned.first_of(_GAUSS_ORDERS[grid.size] if plain else (), self)

    def cut(self, cuts: Mapping[str, Sequence[float]]) -> Points | None:
        if self.grid.target.coupled:
            return None
        return GridPoints(self.grid.rotated(self.continuous.index(next(iter(cuts))), cuts))

    def _with_first(self, axis: int) -> Grid:
        if axis not in self._rotations:
            self._rotations[axis] = self.grid.rotated(axis)
        return self._rotations[axis]

    def marginal(self, name: str) -> tuple[Distribution, float]:
        if name not in self._marginals:
            axis, grid = self.continuous.index(name), self.grid
            if grid.is_ordered:
                grid = self._rotations.get(axis) or grid.rotated(axis, checked_here=True)
            self._marginals[name] = slices.marginal(grid, grid.target.names.index(name))
        return self._marginals[name]

    def sliced(self, name: str) -> tuple[Points, Distribution]:
        grid = (
            self._with_first((self.continuous.index(name) + 1) % self.grid.size) if self.grid.is_ordered else self.grid
        )
        axis = grid.target.names.index(name)
        law, first, line = slices.conditionals(grid, axis)
        across = [grid.checks[axes - 1] for axes in range(1, 2**grid.size) if not axes >> axis & 1]
        checks = np.array([np.bincount(line, check) for check in across], dtype=float).reshape(-1, len(first))
        return Points(take_points(grid.values, first), np.bincount(line, grid.weights).astype(float), checks), law

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        """A node, moved at random within its cell; then a few Metropolis steps take out the bias of that."""
        grid, target, nodes = self.grid, self.grid.target, self.grid.t

        def propose() -> tuple[Floats, Floats, Floats]:
            chosen = rng.choice(len(nodes), count, p=grid.masses)
            u, log_jacobian = grid.layout.open(
                nodes[chosen] + grid.lattice.steps * (rng.random((count, grid.size)) - 0.5)
            )
            joint = target.joint(u)
            which = np.argmax(joint + rng.gumbel(size=joint.shape), axis=1) if joint.shape[1] > 1 else np.zeros(count)
            return u, log_sum(joint, axis=1) + log_jacobian - np.log(grid.masses[chosen]), which

        u, ratio, which = propose()
        for _ in range(_METROPOLIS_ROUNDS):
            other, other_ratio, other_which = propose()
            with np.errstate(invalid="ignore"):
                taken = np.log(rng.random(count)) < other_ratio - ratio
            u[taken], ratio[taken], which[taken] = other[taken], other_ratio[taken], other_which[taken]
        return {**take_points(target.others, which.astype(np.intp)), **target.values(u)}


class _Thinned(Points):
    """A small Gauss rule for the grid's weights, checked by the rule of one order less."""

    def __init__(self, whole: GridPoints, orders: Sequence[int]) -> None:
        grid = whole.grid
        axes, masses = grid.lattice.axes, np.zeros(grid.lattice.logs.shape)
        masses[tuple(grid.nodes)] = grid.masses
        (nodes, weights), (others, cruder) = (product_rule(axes, masses, orders[0] - k) for k in (0, 1))
        values = {**grid.target.others, **grid.target.values(grid.layout.open(np.vstack([nodes, others]))[0])}
        # A weight that comes out negative is dropped, which the check then counts as error.
        positive = np.maximum(weights, 0) / np.maximum(weights, 0).sum()
        super().__init__(values, np.concatenate([positive, 0 * cruder]), np.concatenate([-positive, cruder])[None])
        self.continuous, self.rays, self._whole, self._later = whole.continuous, whole.rays, whole, orders[1:]
        self.usable = weights.min() > -1e-6

    @classmethod
    def first_of(cls, orders: Sequence[int], whole: GridPoints) -> Points:
        if not orders or 3 * orders[0] ** whole.grid.size > len(whole):
            return whole
        return rule if (rule := cls(whole, orders)).usable else cls.first_of(orders[1:], whole)

    @cached_property
    def _next(self) -> Points:
        return self.first_of(self._later, self._whole)

    @cached_property
    def far(self) -> Points:
        return self._whole.far

    def refined(self) -> Points | None:
        return self._next

    def marginal(self, name: str) -> tuple[Distribution, float]:
        return self._whole.marginal(name)
