"""A grid as the points of a posterior."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy.special import softmax

from priorly.distributions.base import Distribution
from priorly.elimination.step import Declined
from priorly.inference.draws import resampled
from priorly.inference.points import Points, Walk
from priorly.inference.quadrature import slices
from priorly.inference.quadrature.grid import Grid
from priorly.inference.quadrature.layout import Cuts
from priorly.inference.tails import rays_of
from priorly.inference.work import SECOND, work_per_point
from priorly.model.cells import Values, take_points
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.gauss import product_rule
from priorly.numerics.logarithms import log_sum

_DEEPER, _MOST_DEEPENINGS = 30, 3
"""How much further down the log density a wider grid reaches, for a function whose mean lies in the tail."""
_FINER_DEEPER, _MOST_HALVINGS = 10, 2
_MOST_WORK_TO_REFINE = SECOND / 2
"""For the density at the nodes of another grid, which then serves every question."""
_BEYOND_THE_FRINGE = 10
"""In a tail that falls like a power, what lies beyond the fringe of a grid is up to this many times what lies on it."""
_WORTH_A_GRID = 20
"""Times the error of the grid. Quantiles are allowed about this much more than means."""
_METROPOLIS_ROUNDS = 3
_GAUSS_ORDERS = {1: (10, 20), 2: (5, 9, 14), 3: (5, 8, 12), 4: (4, 6, 9)}
_LIGHTEST = 1e-9
"""Of the heaviest point. A sublattice leaves out lighter ones, and checks those up to ten times as heavy."""


class GridPoints(Points):
    def __init__(self, grid: Grid, halvings: int = 0, deepenings: int = 0) -> None:
        super().__init__(grid.values, grid.weights, grid.checks)
        self.grid, self.continuous, self._halvings, self._deepenings = grid, grid.target.names, halvings, deepenings
        self.work_of_a_draw = work_per_point(grid.target.collapsed, grid.target.combinations)
        self.work_to_refine = 2**grid.size * len(self) * work_per_point(grid.target.collapsed)
        self._sparse: dict[tuple[int, bool], _GaussRule] = {}
        self._rotations = {0: grid}
        self._marginals: dict[str, tuple[Distribution, float]] = {}
        self.step, self.error = float(grid.lattice.steps.max()), float(grid.aliasing.max())
        self.rays = rays_of(grid.layout.tails, self, grid.lattice.depth)

    def walks(self, names: Collection[str]) -> list[Walk]:
        return self.grid.layout.tails.walks(names)

    def error_of(self, gaps: Floats) -> Floats:
        return np.asarray(np.maximum(super().error_of(gaps), _BEYOND_THE_FRINGE * np.abs(gaps[-1])))

    def is_short(self, gaps: Floats) -> bool:
        return bool((_BEYOND_THE_FRINGE * np.abs(gaps[-1]) > np.abs(gaps[:-1]).max(axis=0)).any())

    def refined(self, growth: float, wider: bool) -> Points | None:
        needed = 2 if wider else 2**self.grid.size
        if needed > growth or self.work_to_refine * needed / 2**self.grid.size > _MOST_WORK_TO_REFINE:
            return None
        if wider:
            return self._wider if self._deepenings < _MOST_DEEPENINGS else None
        return self._finer if self._halvings < _MOST_HALVINGS else None

    @cached_property
    def _finer(self) -> Points | None:
        finer = self.grid.halved(np.ones(self.grid.size, dtype=bool), _FINER_DEEPER)
        return GridPoints(finer, self._halvings + 1, self._deepenings) if finer else None

    @cached_property
    def _wider(self) -> Points | None:
        wider = self.grid.halved(np.zeros(self.grid.size, dtype=bool), _DEEPER)
        return GridPoints(wider, self._halvings, self._deepenings + 1) if wider else None

    def thinned(self, strictly: bool, above: int = 0) -> Points:
        """The first usable Gauss rule of an order above this one; after those, a sublattice."""
        grid = self.grid
        # In one dimension a rule's error is a single term, which may vanish by chance, and a second check costs little.
        strictly |= grid.size == 1
        smooth = not any(len(stretch.knots) for stretch in grid.layout.stretches)
        plain = smooth and grid.target.combinations == len(grid.modes.u) == 1
        for order in _GAUSS_ORDERS[grid.size] if plain else ():
            if above < order and 3 * order**grid.size <= len(self):
                if (order, strictly) not in self._sparse:
                    self._sparse[order, strictly] = _GaussRule(self, order, strictly)
                if self._sparse[order, strictly].usable:
                    return self._sparse[order, strictly]
        return self._sublattice if grid.size > 1 else self

    @cached_property
    def _sublattice(self) -> Points:
        return _Sublattice(self)

    def cut(self, cuts: Cuts) -> Points | None:
        if self.grid.target.coupled:
            return None
        return GridPoints(self.grid.rotated(self.continuous.index(next(iter(cuts))), cuts))

    def _with_first(self, axis: int) -> Grid:
        if axis not in self._rotations:
            self._rotations[axis] = self.grid.rotated(axis)
        return self._rotations[axis]

    def marginal(self, name: str) -> tuple[Distribution, float]:
        """From this grid; or from one with this unknown first, if its bounds move or the lines are too few."""
        if name not in self._marginals:
            axis, grid = self.continuous.index(name), self.grid
            found = [] if grid.target.coupled and axis else [slices.marginal(grid, axis)]
            allowed = _WORTH_A_GRID * max(grid.goal, grid.error)
            if not found or (found[0][1] > allowed and slices.moved_by(grid)[axis].sum() > 1):
                with suppress(*[Declined] * bool(found)):
                    found.append(slices.marginal(self._with_first(axis), 0))
            self._marginals[name] = min(found, key=lambda own: own[1])
        return self._marginals[name]

    def sliced(self, name: str, given: Sequence[str]) -> tuple[Points, Distribution]:
        grid, axis = self.grid, self.continuous.index(name)
        if slices.moved_by(grid)[[own in given and own != name for own in self.continuous], axis].any():
            grid, axis = self._with_first((axis + 1) % grid.size), grid.size - 1
        law, first, line = slices.conditionals(grid, axis, given)
        weights = np.bincount(line, grid.weights).astype(float)
        points = Points(take_points(grid.values, first), weights, slices.checks_across(grid, axis, line))
        points.is_rotated = grid is not self.grid
        points.error = grid.error + slices.error_of_lines(law, weights)
        return points, law

    def _propose(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Integers]:
        """Nodes, moved at random within their cells; their log importance ratios; and the discrete unknowns."""
        grid = self.grid
        chosen = rng.choice(len(grid.masses), count, p=grid.masses)
        places = grid.lattice.first + grid.nodes[:, chosen].T + rng.random((count, grid.size)) - 0.5
        u, log_jacobian = grid.layout.open(places * grid.lattice.steps)
        joint = grid.target.joint(u)
        which = np.argmax(joint + rng.gumbel(size=joint.shape), axis=1) if joint.shape[1] > 1 else 0 * chosen
        return u, log_sum(joint, axis=1) + log_jacobian - np.log(grid.masses[chosen]), which

    def _values_at(self, u: Floats, which: Integers) -> Values:
        return {**take_points(self.grid.target.others, which), **self.grid.target.values(u)}

    def draw(self, count: int, rng: np.random.Generator) -> Values:
        """A few independent Metropolis steps take out the bias of the proposal."""
        u, ratio, which = self._propose(count, rng)
        for _ in range(_METROPOLIS_ROUNDS):
            other, other_ratio, other_which = self._propose(count, rng)
            with np.errstate(invalid="ignore"):
                taken = np.log(rng.random(count)) < other_ratio - ratio
            u[taken], ratio[taken], which[taken] = other[taken], other_ratio[taken], other_which[taken]
        return self._values_at(u, which)

    def resample(self, count: int, rng: np.random.Generator) -> Values:
        u, ratio, which = self._propose(count, rng)
        chosen = resampled(softmax(np.fmax(ratio, -1e300)), count, rng.random())
        return self._values_at(u[chosen], which[chosen])


class _Thinned(Points):
    """Fewer points in place of a grid's."""

    is_thinned = True

    def __init__(self, whole: GridPoints, values: Values, weights: Floats, checks: Floats) -> None:
        super().__init__(values, weights, checks)
        self.continuous, self.rays, self.error, self._whole = whole.continuous, whole.rays, whole.error, whole

    @cached_property
    def far(self) -> Points:
        return self._whole.far

    def _next(self) -> Points:
        return self._whole

    def refined(self, growth: float, wider: bool) -> Points | None:
        rule = self._whole if wider and len(self._whole) <= growth * len(self) else self._next()
        return rule if len(rule) <= growth * len(self) else None

    def marginal(self, name: str) -> tuple[Distribution, float]:
        return self._whole.marginal(name)


class _GaussRule(_Thinned):
    """A product of Gauss rules for the grid's weights, checked by that of one order less; or, strictly, by two."""

    is_sparse = True

    def __init__(self, whole: GridPoints, order: int, strictly: bool) -> None:
        grid, self._order, self._strictly = whole.grid, order, strictly
        masses = np.zeros(grid.lattice.logs.shape)
        masses[tuple(grid.nodes)] = grid.masses
        nodes, weights = zip(
            *(product_rule(grid.lattice.axes, masses, order - k) for k in range(2 + strictly)), strict=True
        )
        rules = np.concatenate(weights) * np.repeat(np.eye(len(weights)), [len(own) for own in weights], axis=1)
        # A weight that comes out negative is dropped, which the check then counts as error.
        positive = np.maximum(rules[0], 0) / np.maximum(rules[0], 0).sum()
        values = {**grid.target.others, **grid.target.values(grid.layout.open(np.vstack(nodes))[0])}
        super().__init__(whole, values, positive, rules[1:] - positive)
        self.usable = weights[0].min() > -1e-6

    def _next(self) -> Points:
        return self._whole.thinned(self._strictly, self._order)


class _Sublattice(_Thinned):
    """The nodes whose indices are all even, and those whose indices are all odd. Each set checks the other."""

    def __init__(self, whole: GridPoints) -> None:
        grid, lightness = whole.grid, whole.weights / whole.weights.max() / _LIGHTEST
        odd = (grid.nodes[:, grid.owner] % 2).mean(axis=0)
        kept = np.flatnonzero((odd % 1 == 0) & (lightness > 1))
        weights = whole.weights[kept] / whole.weights[kept].sum()
        checks = np.array([2 * odd[kept] - 1, _BEYOND_THE_FRINGE * (lightness[kept] < 10)]) * weights
        super().__init__(whole, whole.take(kept), weights, checks - checks.sum(axis=1, keepdims=True) * weights)
        self.step, self.error = 2 * whole.step, grid.error
