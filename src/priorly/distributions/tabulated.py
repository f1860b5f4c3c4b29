"""A law known by its density on a grid.

Between nodes the log density is a local polynomial. That gives the density at a few Gauss points in each cell, and
the cdf within the cell is the integral of the polynomial through those.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Indexed
from priorly.distributions.moments import weighted_moments
from priorly.distributions.regions import packed
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import clip, floats, quiet, spread
from priorly.numerics.gauss import unit_rule
from priorly.numerics.transforms import Stretch, Transform

STENCIL, _POINTS = 8, 6
"""The nodes of a local polynomial, and the Gauss points in a cell."""
_DEGREES = np.arange(_POINTS + 1.0)
_SLIVER = 2e-7
"""The least mass that a table can vouch for."""
_COMPARED_AT_ONCE = 20_000
"""Up to so many pairs of a quantile and a node, comparing them all is quicker than bisection."""
_INDEX_ERROR = 1e-3
"""Of a tail index. A moment whose order is this close to it counts as infinite."""
_LEVEL = 1e-7
"""Log densities this close count as equal in the search for modes."""


class Table(NamedTuple):
    """The log density of u, by row and node, at t = start, start + step, ... It need not be normalised."""

    transform: Transform
    stretch: Stretch
    start: float
    step: float
    log_density: Floats


@cache
def _gauss() -> tuple[Floats, Floats, Floats]:
    """Points and weights on [0, 1], and the matrix from values there to coefficients of rising powers."""
    nodes, weights = unit_rule(_POINTS)
    return nodes, weights, floats(np.linalg.inv(np.vander(nodes, increasing=True)).T)


@lru_cache(64)
def _stencils(count: int, knots: tuple[int, ...], size: int) -> tuple[Integers, Floats]:
    """By cell: the nodes of its polynomial, which never reach across a knot, and by Gauss point their weights."""
    edges, cells = np.array([-1, *knots, count]), np.arange(count - 1)
    piece = np.searchsorted(edges, cells, side="right") - 1
    first = np.minimum(np.maximum(cells - size // 2 + 1, edges[piece] + 1), edges[piece + 1] - size)
    nodes = np.clip(first, 0, count - size)[:, None] + np.arange(size)
    gaps = (cells[:, None] + _gauss()[0])[:, :, None] - nodes[:, None]
    spacings = (np.subtract.outer(np.arange(size), np.arange(size)) + np.eye(size)).prod(axis=1)
    return nodes, gaps.prod(axis=2, keepdims=True) / gaps / spacings


def _powers(x: Floats) -> Floats:
    return floats(np.vander(np.ravel(x), len(_DEGREES) - 1, increasing=True).reshape(*np.shape(x), len(_DEGREES) - 1))


class Tabulated(Indexed):
    """The support may reach a little beyond the table, to `ends`. Given the mass `outside`, densities are absolute."""

    @quiet
    def __init__(
        self,
        table: Table,
        ends: tuple[Floats, Floats] | None = None,
        outside: tuple[Floats, Floats] | None = None,
        tails: Callable[[], tuple[float, float]] | None = None,
    ) -> None:
        self.table, self._tails = table, tails
        self._ends = (table.transform.lower, table.transform.upper) if ends is None else ends
        self._all, self._cells = np.arange(len(table.log_density)), table.log_density.shape[1] - 1
        self._nodes = table.log_density - (table.log_density.max(axis=1, keepdims=True) if outside is None else 0.0)
        self._logs = self._interpolate(STENCIL)
        """By cell, Gauss point and row, as are the densities of the position within the cell."""
        self._u, log_slope = self._forward(np.add.outer(np.arange(self._cells), _gauss()[0])[..., None], self._all)
        self._densities = np.exp(self._logs + log_slope) * table.step
        below, above = (np.zeros(len(self._all)),) * 2 if outside is None else outside
        masses = np.vstack([below, _gauss()[1] @ self._densities, above])
        self.total: Floats = masses.sum(axis=0)
        self._below = np.cumsum(masses, axis=0)[:-1] / self.total
        self._above = np.cumsum(masses[::-1], axis=0)[-2::-1] / self.total
        self._u_at_nodes = spread(
            self._forward(np.arange(self._cells + 1.0)[:, None], self._all)[0], self._nodes.T.shape
        )
        self._point_at(self._all)

    def _knots(self) -> Floats:
        positions = np.round((self.table.stretch.knots - self.table.start) / self.table.step)
        return floats(positions[(positions >= 0) & (positions <= self._cells)])

    def _interpolate(self, size: int) -> Floats:
        nodes, weights = _stencils(self._cells + 1, tuple(self._knots().astype(int).tolist()), size)
        by_node = np.ascontiguousarray(self._nodes.T)
        # Beside a cliff a polynomial overshoots.
        ceiling = np.maximum(by_node[1:], by_node[:-1])[:, None] + 2
        return np.asarray(np.minimum(weights @ by_node[nodes], ceiling))

    @quiet
    def interpolation_error(self) -> float:
        """From how far the cdf moves under polynomials of lower degree, which are over four times as far off."""
        changes = _gauss()[1] @ (np.expm1(self._interpolate(STENCIL - 2) - self._logs) * self._densities)
        return float(np.abs(np.cumsum(np.where(np.isnan(changes), 0, changes), axis=0) / self.total).max()) / 4

    def outside(self) -> float:
        """The most mass that lies beyond the table, in any row."""
        return float((self._below[0] + self._above[-1]).max())

    def _forward(self, position: Floats, rows: Integers) -> tuple[Floats, Floats]:
        """u and its log slope in t. Positions count nodes from the first, and need not be whole."""
        return self.table.stretch.forward(self.table.start + self.table.step * position, rows)[:2]

    def _locate(self, x: Floats) -> tuple[Integers, Integers, Floats, Floats]:
        """Rows, cells, the way through each cell, and u. A value outside the table is placed at its nearer end."""
        rows = self._rows
        shape = np.broadcast(rows, x).shape
        u = self.table.transform.take(rows).unconstrain(spread(x, shape)).reshape(shape)
        position = (self.table.stretch.inverse(u, rows) - self.table.start) / self.table.step
        inside = clip(position, 0, self._cells)
        cell = np.fmin(inside, self._cells - 1).astype(np.intp)
        return rows, cell, inside - cell, u

    @quiet
    def log_density(self, x: ArrayLike) -> Floats:
        rows, cell, way, u = self._locate(x := floats(x))
        transform, first, last = self.table.transform.take(rows), self._u_at_nodes[0, rows], self._u_at_nodes[-1, rows]
        log_u = np.vecdot(self._logs[cell, :, rows] @ _gauss()[2], _powers(way)) - np.log(self.total[rows])
        # Towards a finite end the density is held at its last value, which is all that an HPD region needs.
        lost = (x < self.lower) | (x > self.upper)
        lost = lost | (not transform.below and u < first) | (not transform.above and u > last)
        return np.where(lost, -np.inf, log_u - transform.log_slope(clip(u, first, last))).reshape(cell.shape)

    def _polynomial(self, rows: Integers, cell: Integers, upper: Booleans) -> tuple[Floats, Floats]:
        """The mass before a cell, and the density within it, both from below or, where `upper`, from above."""
        densities = self._densities[cell, :, rows] / self.total[rows][..., None]
        before = np.where(upper, self._above[cell + 1, rows], self._below[cell, rows])
        return before, np.where(upper[..., None], densities[..., ::-1], densities) @ _gauss()[2]

    @quiet
    def _tail(self, x: Floats, upper: Booleans) -> Floats:
        rows, cell, way, _ = self._locate(x)
        way = np.where(upper, 1 - way, way)
        before, density = self._polynomial(rows, cell, upper)
        tail = before + np.maximum(way * np.vecdot(density / _DEGREES[1:], _powers(way)), 0)
        tail = np.where(x <= self.lower, upper, np.where(x >= self.upper, ~upper, tail))
        return floats(np.minimum(tail, 1.0))

    @quiet
    def log_tail(self, x: Floats, upper: bool) -> Floats:
        return np.log(self._tail(x, np.array(upper)))

    def mass_outside(self, ends: Floats) -> Floats:
        return floats(self._tail(ends, np.array([False, True]).reshape(2, *(1,) * (ends.ndim - 1))).sum(axis=0))

    def _passed(self, nodes: Integers | slice, rows: Integers, tail: Floats, upper: Booleans) -> Booleans:
        """Whether each quantile lies beyond these nodes."""
        return np.asarray(np.where(upper, self._above[nodes, rows] > tail, self._below[nodes, rows] < tail))

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        zeros = np.zeros(np.broadcast_shapes(self.batch, tail.shape, upper.shape), dtype=np.intp)
        rows, tail, upper = self._rows + zeros, tail + zeros, upper + zeros > 0
        if zeros.size * self._cells <= _COMPARED_AT_ONCE:
            cell = self._passed(slice(1, -1), rows, tail, upper).sum(axis=0)
        else:
            cell = zeros
            for bit in reversed(range((self._cells - 1).bit_length())):
                further = np.minimum(cell + (1 << bit), self._cells - 1)
                cell = np.where(self._passed(further, rows, tail, upper), further, cell)
        before, density = self._polynomial(rows, cell, upper)
        way = _invert_integral(density, tail - before)
        x = self.table.transform.take(rows).constrain(
            self._forward(np.where(upper, 1 - way, way) + floats(cell), rows)[0]
        )
        outside = np.where(upper, self._above[-1, rows], self._below[0, rows]) >= tail
        return np.where(outside, np.where(upper, self.upper, self.lower), x.reshape(zeros.shape))

    @cached_property
    @quiet
    def _moments_by_row(self) -> tuple[Floats, Floats]:
        transform = self.table.transform.take(self._all)
        arrays = np.broadcast_arrays(transform.constrain(self._u), self._densities * _gauss()[1][:, None])
        x, masses = (array.reshape(-1, len(self._all)).T for array in arrays)
        mean, sd = weighted_moments(x, masses / masses.sum(axis=1, keepdims=True))
        lower, upper = (
            np.inf if closed or not self._tails else self._tails()[side] - _INDEX_ERROR
            for side, closed in enumerate((transform.below, transform.above))
        )
        mean = mean - (np.inf if lower < 1 else 0.0) + (np.inf if upper < 1 else 0.0)
        return mean, np.where(np.isnan(mean), np.nan, np.inf) if min(lower, upper) < 2 else sd

    @property
    def tail_indices(self) -> tuple[Floats, Floats]:
        if self._tails is None:
            return super().tail_indices
        lower, upper = (np.full(self.batch, index) for index in self._tails())
        return lower, upper

    @quiet
    def hpd(self, level: float, interval: Floats | None = None) -> Floats:
        """Without slivers that hold less than the table can vouch for, as where a density spikes at its very end."""
        region = super().hpd(level, interval)
        if region.shape[-2] == 1:
            return region
        starts, ends = np.moveaxis(region, (-1, -2), (0, 1))
        sliver = np.moveaxis(self.cdf(ends) - self.cdf(starts) < _SLIVER, 0, -1)
        region = np.sort(np.where(sliver[..., None], np.nan, region), axis=-2)
        return region[..., : (~np.isnan(region[..., 0])).sum(axis=-1).max(), :]

    @quiet
    def turning_points(self) -> Floats:
        rows, nodes = self._rows.reshape(-1, 1), np.arange(self._cells + 1.0)
        transform = self.table.transform.take(rows)
        change = np.diff(self._nodes[rows[:, 0]] - transform.log_slope(self._u_at_nodes.T[rows[:, 0]]), axis=1)
        direction = np.where(np.abs(change) > _LEVEL, np.sign(change), 0.0)
        latest = np.maximum.accumulate(np.where(direction != 0, np.arange(self._cells), 0), axis=1)
        turns = direction[:, 1:] * np.take_along_axis(direction, latest[:, :-1], 1) < 0
        shift = np.nan_to_num((change[:, 1:] + change[:, :-1]) / (2 * -np.diff(change, axis=1)))
        vertices = np.where(turns, nodes[1:-1] + np.clip(shift, -1, 1), np.nan)
        positions = packed(np.hstack([vertices, np.tile(self._knots(), (len(rows), 1))]))
        return transform.constrain(self._forward(positions, rows)[0]).reshape(*self.batch, -1)


def _invert_integral(density: Floats, mass: Floats) -> Floats:
    """How far into [0, 1] a polynomial density gathers this mass: Newton's method, kept within a bracket."""
    integral = density / _DEGREES[1:]
    low, high = np.zeros(mass.shape), np.ones(mass.shape)
    # The start is the answer for a density that runs straight from its value at 0.
    start, whole = density[..., 0], integral.sum(axis=-1)
    way = np.fmin(np.fmax(2 * mass / (start + np.sqrt(start * start + 4 * (whole - start) * mass)), 0), 1)
    for _ in range(60):
        powers = _powers(way)
        excess = way * np.vecdot(integral, powers) - mass
        newton = way - excess / np.vecdot(density, powers)
        # After a step this short, what is left is near its square.
        if not (np.abs(newton - way) > 1e-5).any():
            return clip(np.where(np.isnan(newton), way, newton), 0, 1)
        low, high = np.where(excess < 0, way, low), np.where(excess > 0, way, high)
        way, before = np.where((newton >= low) & (newton <= high), newton, (low + high) / 2), way
        if not (np.abs(way - before) > 1e-7).any():
            break
    return floats(way)
