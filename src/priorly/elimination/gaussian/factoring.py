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
from priorly.model.cells import Values, keys_of
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.numerics.triangular import Sweep, WeightedRows, padding, triangle

_MOST_BANDS, _MOST_COLUMNS = 3, 12
_SAFE_WEIGHT = 1e120
"""Up to this weight, and down to its reciprocal, the squares of weighted data are doubles."""


class Factored(NamedTuple):
    heads: list[Floats]
    """For each tier and then the dense unknowns, the triangular rows by group, row, column and point."""
    log_pivots: Floats
    """Their sum, by point."""
    residuals: Floats
    """The sum of squares at the mode, by point and, if the scale has groups, by group."""
    sizes: list[Floats]
    """The largest entry of each column, by point. Rotations give one array for each of the heads."""


class Rotations:
    def __init__(self, design: Design) -> None:
        self._design = design
        rows = sum(len(band.groups) for band in design.bands)
        spare = sum(len(nesting.plate) * len(nesting.names) for nesting in design.nestings)
        carried = max(rows - spare, 0) * len(design.nestings)
        self.cells = 3 * (max(rows, spare) + carried + design.width) * (design.width + 1)

    @cached_property
    def _sweeps(self) -> list[tuple[Sweep, Integers]]:
        """For each tier, its rotations and the group of each of its rows."""
        sweeps, carried = [], np.zeros(0, dtype=np.intp)
        for k, nesting in enumerate(self._design.nestings):
            groups = np.concatenate([carried, *(band.groups for band in self._design.bands if band.nesting == k)])
            groups = np.concatenate([groups, padding(groups, len(nesting.plate), len(nesting.names))])
            sweeps.append((sweep := Sweep(groups, len(nesting.plate), len(nesting.names)), groups))
            carried = nesting.parents[groups[sweep.rest]]
        return sweeps

    @quiet
    def factor(self, values: Values, points: int, measured: bool, apart: int = 1) -> Factored:
        """Sizes are given only if `measured`. With `apart` groups, each has its own residuals."""
        design = self._design
        heads, sizes, rows = [], [], np.zeros((0, design.width + 1, points))
        for k in range(len(design.nestings) + 1):
            bands, at = [band for band in design.bands if band.nesting == k], len(rows)
            start = design.nestings[k].start if k < len(design.nestings) else design.dense_start
            count = (
                len(self._sweeps[k][1]) if k < len(design.nestings) else at + sum(len(band.groups) for band in bands)
            )
            rows, carried = np.zeros((count, *rows.shape[1:])), rows
            rows[:at] = carried
            for band in bands:
                band.fill(rows[at : at + len(band.groups)], start, values)
                at += len(band.groups)
            sizes += [np.abs(rows).max(axis=0, initial=0)] if measured else []
            if k < len(design.nestings):
                head, rows = self._sweeps[k][0](rows)
                heads.append(head)
        if apart > 1:
            (sweep, groups), residuals = self._sweeps[-1], np.zeros((apart, points))
            np.add.at(residuals, groups[sweep.rest], np.square(rows[: len(sweep.rest), -1]))
            heads.append(np.zeros((1, 0, 1, points)))
        else:
            root = triangle(rows)
            heads, residuals = [*heads, root[None, :-1]], np.square(root[-1:, -1])
        return Factored(heads, sum(map(_log_pivots, heads), np.zeros(points)), residuals.T, sizes)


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
        self._dense = WeightedRows(np.vstack(rows), np.concatenate(kinds), self._spread(self._weights(typical, 1))[1])
        self.room = self._dense.rows.size
        self._largest = np.array([np.abs(matrix).max(axis=0, initial=0) for matrix in matrices])

    @staticmethod
    def suits(design: Design) -> bool:
        plain = all(
            not keys_of([band.precision]) and all(function == ONE for _, _, function in band.entries)
            for band in design.bands
        )
        grouped = sum(band.nesting == 0 for band in design.bands)
        single = len(design.nestings) == design.dense_start == 1
        return plain and single and 1 < grouped <= _MOST_BANDS and design.width <= _MOST_COLUMNS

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
        log_pivots = self._counts @ np.log(pivots) + _log_pivots(root[None, :-1])
        return Factored(heads, log_pivots, np.square(root[-1:, -1]).T, sizes)


def _log_pivots(head: Floats) -> Floats:
    return np.asarray(np.log(np.abs(head.diagonal(0, 1, 2))).sum(axis=(0, 2)))
