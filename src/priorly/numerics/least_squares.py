"""A sparse least-squares problem whose rows depend on a point, factored at many points at once.

Blocks of columns are cleared by rotations, level by level, for as long as the rows stay sparse. Columns that link
neighbours give a band. What is left gives a dense triangle. The last columns are right-hand sides: one, or one for each
of several unlinked problems.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from priorly.numerics.arrays import EPSILON, Booleans, Floats, Integers, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.givens import Level, SparseRows, eliminate, independent_columns, links
from priorly.numerics.normal_equations import NormalEquations
from priorly.numerics.tape import Backend, Instruction, Numbers, distinct, joined
from priorly.numerics.triangular import WeightedRows, triangle

if TYPE_CHECKING:
    from priorly.numerics.banded import Band, BandRoot

_SHORTEST_BAND, _MOST_IN_BORDER = 16, 100
"""Columns. A block that is much smaller than the linked one, as the months of a daily series are, joins the border."""
_WIDE, _WIDE_IF_VARYING = 100, 250
"""From so many grouped columns in the dense triangle, its rows are kept sparse."""
_PER_CELL = 100
"""Multiplications that BLAS does in the time of one cell of work."""


class LeastSquares:
    def __init__(
        self,
        rows: SparseRows,
        blocks: Sequence[int],
        sides: int,
        typical: Sequence[Floats],
        on: Backend,
        full: Collection[int] = (),
    ):
        """`blocks` are the sizes of the runs of like columns, largest first. `typical` are the inputs at one point.

        The blocks that are `full` have a dense root, whose cross-products would keep no digits.
        """
        self.rows, self.tape, self.width, self._typical, self._on = rows, rows.entries.tape, sum(blocks), typical, on
        self.levels: list[Level] = []
        left, at = np.ones(self.width + sides, dtype=bool), np.arange(self.width + sides)
        edges = enumerate(pairwise(np.cumsum([0, *(size for size in blocks if size > 1)])))
        groupings = [(start <= at) & (at < end) for which, (start, end) in edges if which not in full]
        self.band: Band | None = None
        for block in groupings:
            if sides == 1 and (left & block).sum() >= _SHORTEST_BAND and links(self.rows, block):
                rows = self._take_band(rows, left, groupings)
            if self.band:
                break
            while (chosen := independent_columns(rows, left & block)).any():
                level, rows = eliminate(rows, chosen)
                self.levels.append(level)
                left &= ~chosen
            if (left & block).any():
                break
        self._apart: Numbers | None = None
        if sides > 1:
            last, rows = eliminate(rows, at >= self.width)
            self._apart = last.pivots * last.pivots / last.heads.variances
        self.dense = np.flatnonzero(left[: self.width])
        """The columns of the dense triangle."""
        grouped = int((self.dense < sum(size for size in blocks if size > 1)).sum())
        rows = rows._replace(column=(left.cumsum() - 1)[rows.column])
        self.remainder = _Remainder(rows, len(self.dense) + 1, 0 if full or self.band else grouped, bool(full))

        # The product of the pivots is that of some constants, and of powers of some slots.
        pivots, variances = ([self.tape.constants(np.ones(0))] for _ in range(2))
        for level in self.levels:
            pivots.append(level.pivots)
            variances.append(level.heads.variances)
        factors = joined([*pivots, *variances])
        powers = np.repeat([1.0, -0.5], len(factors) // 2)
        with np.errstate(divide="ignore"):
            self._log_constant = float(powers @ np.log(np.abs(factors.constant)))
        first, which = distinct([factors.slot])
        self._factors, self._powers = factors[first], np.bincount(which, powers)
        self._wanted = [self._factors, *self.remainder.numbers, *([self._apart] if self._apart else []), *self.rows[2:]]
        self._wanted += self.band.numbers if self.band else []

    def _take_band(self, rows: SparseRows, left: Booleans, groupings: Sequence[Booleans]) -> SparseRows:
        """If it would be narrow. First go the blocks that would only widen it, as noise for each area would."""
        from priorly.numerics.banded import Band, band_order

        for block in groupings:
            uses = np.bincount(rows.column[block[rows.column]])
            if (left & block).sum() == block.sum() and uses.max(initial=0) <= 2 and not links(rows, block):
                level, rows = eliminate(rows, block)
                self.levels.append(level)
                left &= ~block
        blocks = [own for block in groupings if (own := np.flatnonzero(left & block)).size]
        blocks = [own for own in blocks if len(own) > min(len(blocks[0]) / 4, _MOST_IN_BORDER)]
        columns, reach = band_order(rows, blocks)
        if reach > len(columns) / 3:
            return rows
        left[columns] = False
        self.band = Band(rows, columns, reach, np.flatnonzero(left))
        return rows.take(np.zeros(0, dtype=np.intp))

    @cached_property
    def sides(self) -> SparseRows:
        return self.rows.only(self.rows.column >= self.width)

    @cached_property
    def _brief(self) -> list[Instruction]:
        """For the pivots and the residuals."""
        return self.tape.program(self._wanted)

    @cached_property
    def _whole(self) -> list[Instruction]:
        gains = [numbers for level in self.levels for numbers in level.gains[2:]]
        return self.tape.program([*self._wanted, *gains])

    @cached_property
    def cells(self) -> int:
        """The work of the pivots and the residuals at one point."""
        return sum(own.result.stop - own.result.start for own in self._brief) // 2 + (self.band or self.remainder).cells

    @cached_property
    def whole_cells(self) -> int:
        """The same for all that describes each column."""
        entries = self.width + sum(len(level.heads.row) for level in self.levels)
        entries += len(self.band.columns) * self.band.reach * (2 + self.band.reach // 30) if self.band else 0
        return self.cells + entries * (4 + len(self.dense) // (_PER_CELL // 4)) + len(self.dense) ** 2

    @cached_property
    def _typical_slots(self) -> Floats:
        return np.asarray(self.tape.run(self._brief, self._typical, self._on))

    @quiet
    def factor(self, inputs: Sequence[Value], whole: bool, on: Backend, slack: float = 0.0) -> Factored:
        """With the levels' rows only if `whole`. The residuals are right to the last digits of them plus `slack`."""
        slots, xp = self.tape.run(self._whole if whole else self._brief, inputs, on), on.xp
        log_pivots, band = self._log_constant + self._powers @ xp.log(xp.abs(slots[self._factors.slot])), None
        if not self.band:
            root = self.remainder.triangle(slots, lambda: self._typical_slots, on, slack)
        elif xp is np:
            band, root = self.band.factor(slots)
            log_pivots = log_pivots + band.log_pivots
        else:
            root = on.triangle(self.band.dense_rows(slots, xp))
        log_pivots = log_pivots + xp.log(xp.abs(root.diagonal()[:, :-1])).sum(axis=1)
        residuals = self._apart.at(slots).T if self._apart else xp.square(root[-1:, -1]).T
        return Factored(self, slots, band, root, log_pivots, residuals)


class Factored:
    """Arrays have the points along their last axis, but for the residuals, which are by point and right-hand side."""

    def __init__(
        self,
        problem: LeastSquares,
        slots: Value,
        band: BandRoot | None,
        root: Value,
        log_pivots: Value,
        residuals: Value,
    ) -> None:
        self.problem, self.slots, self.band, self.root = problem, slots, band, root
        self.log_pivots, self.residuals = log_pivots, residuals

    @quiet
    def weighted(self, rows: SparseRows, xp: Value = np) -> Value:
        """The entries of some of the problem's rows, over their sds."""
        return rows.entries.at(self.slots) / xp.sqrt(rows.variances[rows.row].at(self.slots))

    def largest_side(self, xp: Value = np) -> Value:
        """The largest weighted entry of the right-hand sides, by point."""
        return xp.abs(self.weighted(self.problem.sides, xp)).max(axis=0, initial=0)

    @property
    @quiet
    def rounding(self) -> float:
        """Of the log pivots at the first point, where they come from cross-products."""
        if self.band:
            return float(self.band.rounding[0])
        root = self.root[: self.problem.remainder.split, : self.problem.remainder.split, 0]
        return float(64 * EPSILON * (np.einsum("ij,ij->j", root, root) / np.square(root.diagonal())).sum())


class _Remainder:
    """The rows that no level has taken. A fixed one is constants times a weight, and those of a kind share that."""

    def __init__(self, rows: SparseRows, width: int, grouped: int, is_stiff: bool) -> None:
        """The first columns are those of groups. Stiff rows are only ever reflected, by Householder's method."""
        self._is_stiff = is_stiff
        self.width, tape, count = width, rows.entries.tape, len(rows.variances)
        slot = np.full(count, -1)
        slot[rows.row] = rows.entries.slot
        varies = np.bincount(rows.row, rows.entries.slot != slot[rows.row], count) > 0
        chosen = np.flatnonzero(~varies & (slot >= 0))
        self._varying, fixed = rows.take(np.flatnonzero(varies)), rows.take(chosen)
        common = Numbers(tape, np.ones(len(chosen)), slot[chosen])
        weights = common * common / fixed.variances
        first, self._kinds = distinct([weights.slot])
        self._weights = Numbers(tape, np.ones(len(first)), weights.slot[first])
        self._fixed = fixed.entries.constant * np.sqrt(weights.constant)[fixed.row], (fixed.row, fixed.column)
        self.numbers = [self._weights, self._varying.entries, self._varying.variances]
        self.split = grouped * (grouped >= (_WIDE_IF_VARYING if varies.any() else _WIDE))
        """The columns that are kept sparse."""
        self._quick: WeightedRows | NormalEquations | None = None

    @property
    def cells(self) -> int:
        width, kinds, varying = self.width, len(self._weights), len(self._varying.variances)
        if self.split:
            pairs = [np.square(np.bincount(row)).sum() for row in (self._fixed[1][0], self._varying.row)]
            return int(min(pairs[0], kinds * width**2) // 16 + pairs[1] + width**2 * (5 + width // 100) // 15)
        return int(width**2 * (1 + (kinds + 3 * varying + width) / _PER_CELL) + kinds + 2 * varying * width)

    @cached_property
    def _compressed(self) -> tuple[Floats, Integers]:
        """The fixed rows as an array, with a triangle in place of the many of one kind; and their kinds."""
        (values, places), kinds, width = self._fixed, self._kinds, self.width
        crowded = np.bincount(kinds) > 2 * width
        if not crowded.any():
            rows = np.zeros((len(kinds), width))
            rows[places] = values
            return rows, kinds
        matrix, few = sparse.csr_array(self._fixed, (len(kinds), width)), np.flatnonzero(~crowded[kinds])
        members = np.split(np.argsort(kinds, kind="stable"), np.cumsum(np.bincount(kinds)))
        found = [matrix[few].toarray()]
        for kind in np.flatnonzero(crowded):
            blocks = np.array_split(members[kind], 1 + len(members[kind]) // (50 * width + 4_000))
            roots = np.vstack([triangle(matrix[block].toarray()[:, :, None]) for block in blocks])
            found.append((triangle(roots) if len(blocks) > 1 else roots)[:, :, 0])
        return np.vstack(found), np.concatenate([kinds[few], np.repeat(np.flatnonzero(crowded), width)])

    @cached_property
    def _filled(self) -> Numbers:
        """The other rows, with their zeros."""
        rows = self._varying
        return rows.entries.placed(rows.row * self.width + rows.column, len(rows.variances) * self.width)

    def _sparse(self, slots: Floats) -> tuple[Floats, Value]:
        """At one point: the weights, and the other rows."""
        rows = self._varying
        entries = rows.entries.at(slots) / np.sqrt(rows.variances.at(slots))[rows.row]
        others = sparse.csr_array((entries[:, 0], (rows.row, rows.column)), (len(rows.variances), self.width))
        return slots[self._weights.slot, 0], others

    def triangle(self, slots: Value, typical: Value, on: Backend, slack: float) -> Value:
        xp, points = on.xp, slots.shape[1]
        if xp is np and self.split:
            if not isinstance(quick := self._quick, NormalEquations):
                matrix = sparse.csr_array(self._fixed, (len(self._kinds), self.width))
                self._quick = quick = NormalEquations(matrix, self._kinds, self.split, *self._sparse(typical()))
            roots = [quick.triangle(*self._sparse(slots[:, [at]])) for at in range(points)]
            return (roots[0][None] if points == 1 else np.array(roots)).transpose(1, 2, 0)
        (fixed, kinds), (weights, others) = self._compressed, self._dense(slots, xp)
        if xp is np and len(weights) + len(others) > 1 and not self._is_stiff:
            if not isinstance(quick := self._quick, WeightedRows):
                self._quick = quick = WeightedRows(fixed, kinds, *self._dense(typical(), np))
            return quick.triangle(weights, others, slack)
        rows = xp.concatenate([fixed[:, :, None] * xp.sqrt(weights)[kinds, None], others])
        return on.triangle(rows) if len(rows) else xp.zeros((self.width, self.width, points))

    def _dense(self, slots: Value, xp: Value) -> tuple[Value, Value]:
        """The weights by kind and point, and the other rows."""
        if not len(self._varying.row):
            return slots[self._weights.slot], xp.zeros((0, self.width, slots.shape[1]))
        others = self._filled.at(slots).reshape(-1, self.width, slots.shape[1])
        return slots[self._weights.slot], others / xp.sqrt(self._varying.variances.at(slots))[:, None]
