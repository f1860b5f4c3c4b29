"""The least-squares problem of a Gaussian block, made triangular at many points at once.

Rotations serve any design. One with a single unknown for each group has a formula, which is ten times as quick.
"""

from __future__ import annotations

from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE
from priorly.elimination.gaussian.design import Design
from priorly.model.cells import NUMPY, Arithmetic, Runs, Values, keys_of
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.triangular import NARROW, Observations, Sweep, WeightedRows, padding, stacked, together

_MOST_BANDS = 3
"""Of the formula, which leaves a row for each pair of them."""
_COLUMNS_PER_PASS = 100
"""LAPACK updates an entry for this many columns in about the time that NumPy takes to compute a cell."""
_SAFE_WEIGHT = 1e120
"""Up to this weight, and down to its reciprocal, the squares of weighted data are doubles."""


class Factored(NamedTuple):
    heads: list[Floats]
    """For each nesting and then the dense unknowns, the triangular rows by group, row, column and point."""
    log_pivots: Floats
    """Their sum, by point."""
    residuals: Floats
    """The sum of squares at the mode, by point and, if the scale has groups, by group."""
    sizes: list[Floats]
    """The largest entry of each column, by point. Rotations give one array for each of the heads."""


class Rotations:
    """Each nesting's unknowns are cleared from all but a few rows of each group. The others belong to the next."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._bands = [[band for band in design.bands if band.nesting == k] for k in range(len(design.nestings) + 1)]
        self.cells, rows = 0, 0
        for nesting, bands in zip(design.nestings, self._bands, strict=False):
            spare = len(nesting.plate) * len(nesting.names)
            rows = max(rows + sum(len(band.groups) for band in bands), spare)
            self.cells += rows * len(nesting.names) * (design.width + 1 - nesting.start)
            rows -= spare
        rows, width = rows + sum(len(band.groups) for band in self._bands[-1]), design.width + 1 - design.dense_start
        self.cells += max(rows, width) * width * (1 + width // _COLUMNS_PER_PASS)

    @cached_property
    def _sweeps(self) -> list[tuple[Sweep, int]]:
        """For each nesting, its rotations and how many empty rows they need."""
        sweeps, carried = [], np.zeros(0, dtype=np.intp)
        for nesting, bands in zip(self._design.nestings, self._bands, strict=False):
            groups = np.concatenate([carried, *(band.groups for band in bands)])
            empty = padding(groups, *(shape := (len(nesting.plate), len(nesting.names))))
            starts = [
                np.zeros_like(carried),
                *(band.starts - nesting.start for band in bands),
                np.full_like(empty, shape[1]),
            ]
            sweep = Sweep(np.concatenate([groups, empty]), np.concatenate(starts), *shape)
            sweeps.append((sweep, len(empty)))
            carried = nesting.parents[sweep.rest]
        return sweeps

    @quiet
    def factor(self, values: Values, whole: bool, on: Arithmetic = NUMPY, apart: int = 1) -> Factored:
        """With heads and sizes only if `whole`. With `apart` groups, each has its own residuals."""
        design, xp, end = self._design, on.xp, self._design.width + 1
        heads, sizes, log_pivots = [], [], xp.zeros(1)
        carried: list[Observations] = []
        for nesting, bands, (sweep, empty) in zip(design.nestings, self._bands, self._sweeps, strict=False):
            blank = Observations(np.zeros((empty, end - nesting.start, 1)), np.ones((empty, 1)))
            given = together([*carried, *(band.at(values, nesting.start, end, on) for band in bands), blank], xp)
            sizes += [xp.abs(given.weighted(xp)).max(axis=0)] if whole else []
            head, own, rest = sweep(given, whole, xp)
            heads.append(head)
            log_pivots, carried = log_pivots + own, [rest]
        dense = [*carried, *(band.at(values, design.dense_start, end, on) for band in self._bands[-1])]
        rows = stacked([np.zeros((0, end - design.dense_start, 1)), *(part.weighted(xp) for part in dense)], xp)
        if apart > 1:
            order = np.argsort(groups := self._sweeps[-1][0].rest)
            root, residuals = np.zeros((1, 1, 1)), on.add_up(xp.square(rows[order, 0]).T, Runs.of(groups[order]), apart)
        else:
            root = on.triangle(rows)
            log_pivots, residuals = log_pivots + _log_pivots(root, xp), xp.square(root[-1:, -1]).T
        if not whole:
            return Factored([], log_pivots, residuals, [])
        heads, sizes = [*heads, root[None, :-1]], [*sizes, xp.abs(rows).max(axis=0, initial=0)]
        points = max(head.shape[-1] for head in heads)
        heads, sizes = (
            [xp.broadcast_to(own, (*own.shape[:-1], points)) for own in arrays] for arrays in (heads, sizes)
        )
        return Factored(heads, log_pivots, residuals, sizes)


class OneWay:
    """Each band is fixed rows times a weight w, and gives each group at most one row, w (d | z).

    With h² = Σ w² d² over its bands, a group's triangular row is (h | Σ w² d z / h). By Lagrange's identity, what each
    pair of bands leaves to the dense unknowns is the row (w w' / h) (d z' - d' z), whose direction is fixed. Groups
    with the same d, as those of one size are, share h: they are of one kind.
    """

    @quiet
    def __init__(self, design: Design, typical: Values) -> None:
        self._bands, (nesting,) = sorted(design.bands, key=lambda band: band.nesting), design.nestings
        grouped = [band for band in self._bands if band.nesting == 0]
        matrices = [band.matrix(design.width + 1) for band in self._bands]
        self._rows = np.zeros((len(nesting.plate), design.width + 1, len(grouped)))
        """By group, column and band."""
        self._kind = np.zeros(len(nesting.plate), dtype=np.intp)
        for at, band in enumerate(grouped):
            self._rows[band.groups, :, at] = matrices[at]
            self._rows[:, :, at] *= np.where(self._rows[:, :1, at] < 0, -1, 1)
            own = np.unique(self._rows[:, 0, at], return_inverse=True)[1]
            self._kind = self._kind * len(own) + own
        _, first, self._kind, self._counts = np.unique(self._kind, True, True, True)
        self._squares, self._pairs = np.square(self._rows[first, 0]), list(combinations(range(len(grouped)), 2))
        d, z = self._rows[:, :1], self._rows[:, 1:]
        rows = [d[..., a] * z[..., b] - d[..., b] * z[..., a] for a, b in self._pairs]
        kinds = [self._kind + at * len(first) for at in range(len(rows))]
        for at, matrix in enumerate(matrices[len(grouped) :]):
            rows.append(matrix[:, 1:])
            kinds.append(np.full(len(matrix), len(self._pairs) * len(first) + at))
        weights = self._spread(self._weights(typical, 1))[1]
        self._dense = WeightedRows(np.vstack(rows), np.concatenate(kinds), weights)
        self.cells = design.width**2 + len(weights) * (1 + design.width**2 // _COLUMNS_PER_PASS)
        self.numbers = self._dense.rows.size
        """The most that it holds for a point."""
        self._largest = np.array([np.abs(matrix).max(axis=0, initial=0) for matrix in matrices])

    @staticmethod
    def suits(design: Design) -> bool:
        plain = all(
            not keys_of([band.precision]) and all(function == ONE for _, _, function in band.entries)
            for band in design.bands
        )
        grouped = sum(band.nesting == 0 for band in design.bands)
        single = len(design.nestings) == design.dense_start == 1
        return plain and single and 1 < grouped <= _MOST_BANDS and design.width <= NARROW

    def _weights(self, values: Values, points: int) -> Floats:
        """By band and point."""
        precisions = np.empty((len(self._bands), points))
        for row, band in zip(precisions, self._bands, strict=True):
            row[:] = band.cells.evaluate(band.precision, values)[:, 0]
        return np.sqrt(precisions)

    def _spread(self, weights: Floats) -> tuple[Floats, Floats]:
        """h by kind, and the weight of each kind of row that is left, both by point."""
        count = self._squares.shape[1]
        pivots = np.sqrt(self._squares @ np.square(weights[:count]))
        return pivots, np.concatenate([*(weights[a] * weights[b] / pivots for a, b in self._pairs), weights[count:]])

    @quiet
    def factor(self, values: Values, points: int, whole: bool) -> Factored | None:
        """With heads and sizes only if `whole`. None if a weight is too far out for the formula."""
        weights = self._weights(values, points)
        if not 1 / _SAFE_WEIGHT < weights.min() <= weights.max() < _SAFE_WEIGHT:
            return None
        pivots, left = self._spread(weights)
        root, heads, sizes = self._dense.triangle(left), [], []
        if whole:
            sums = (self._rows[:, :1] * self._rows) @ np.square(weights[: self._rows.shape[2]])
            heads = [(sums / pivots[self._kind, None])[:, None], root[None, :-1]]
            sizes = [(self._largest[:, :, None] * weights[:, None]).max(axis=0)]
        log_pivots = self._counts @ np.log(pivots) + _log_pivots(root)
        return Factored(heads, log_pivots, np.square(root[-1:, -1]).T, sizes)


def _log_pivots(root: Value, xp: Value = np) -> Value:
    return xp.log(xp.abs(root.diagonal()[:, :-1])).sum(axis=1)
