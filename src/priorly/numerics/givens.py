"""Sparse least squares made triangular by Givens rotations without square roots (Gentleman 1973).

Two rows (a | y) and (b | z), with variances u and v, say as much as these two, of which one has lost its first column:

    (1 | w (a y / u + b z / v))   with variance w = 1 / (a² / u + b² / v)
    (0 | a z - b y)               with variance a² v + b² u

This keeps its accuracy however unequal the variances are, which normal equations do not: a prior sd of 1e-12 beside
data of size 1 costs no digits. Columns that share no row are cleared together, as one level. That takes the groups of a
hierarchy at once, and a chain of neighbours in a logarithmic number of levels (cyclic reduction).
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from priorly.numerics.arrays import Booleans, Floats, Integers, Value
from priorly.numerics.tape import Numbers, distinct, joined

_LEAST_SHARE, _FEWEST_LINKED = 1 / 6, 30
"""Linked columns are cleared while a level takes this share of them, and so many are left. Else they fill in anyway."""


class SparseRows(NamedTuple):
    """Entries, in any order, and a variance for each row."""

    row: Integers
    column: Integers
    entries: Numbers
    variances: Numbers

    def only(self, chosen: Booleans | Integers) -> SparseRows:
        """Of its entries."""
        return SparseRows(self.row[chosen], self.column[chosen], self.entries[chosen], self.variances)

    def take(self, rows: Integers) -> SparseRows:
        places = np.full(len(self.variances), -1)
        places[rows] = np.arange(len(rows))
        moved = places[self.row]
        return SparseRows(moved, self.column, self.entries, self.variances[rows]).only(moved >= 0)

    def without_zeros(self) -> SparseRows:
        return self if self.entries.constant.all() else self.only(self.entries.constant != 0)

    def merged(self) -> SparseRows:
        """With the entries that share a place added up."""
        first, place = distinct([self.row * (self.column.max(initial=0) + 1) + self.column])
        total, left = self.entries[first], np.delete(np.arange(len(place)), first)
        while left.size:
            own = distinct([place[left]])[0]
            total, left = total + self.entries[left[own]].placed(place[left[own]], len(first)), np.delete(left, own)
        return SparseRows(self.row[first], self.column[first], total, self.variances).without_zeros()


def stacked(parts: Sequence[SparseRows]) -> SparseRows:
    starts = np.cumsum([0, *(len(part.variances) for part in parts)])
    return SparseRows(
        np.concatenate([part.row + start for part, start in zip(parts, starts, strict=False)]),
        np.concatenate([part.column for part in parts]),
        joined([part.entries for part in parts]),
        joined([part.variances for part in parts]),
    )


def adding(groups: Integers, size: int) -> Value:
    """The sparse matrix that adds up the rows of each group."""
    return sparse.csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)), (size, len(groups)))


def links(rows: SparseRows, among: Booleans) -> bool:
    """Whether two of these columns share a row."""
    return bool(np.bincount(rows.row[among[rows.column]]).max(initial=0) > 1)


def independent_columns(rows: SparseRows, among: Booleans) -> Booleans:
    """Many that share no row, or none. Of those that meet, the one in fewest rows is taken (Luby 1986)."""
    if not links(rows, among):
        return among
    row, column = rows.row[inside := among[rows.column]], rows.column[inside]
    priority = np.bincount(column, minlength=len(among)) + np.random.default_rng(0).random(len(among))
    least, chosen = np.full(len(rows.variances), np.inf), among.copy()
    np.minimum.at(least, row, priority[column])
    chosen[column[priority[column] > least[row]]] = False
    return np.asarray(chosen & (among.sum() > _FEWEST_LINKED and chosen.sum() >= _LEAST_SHARE * among.sum()))


class Level:
    """Triangular rows for some columns: x = noise - Σ gain × a later x."""

    def __init__(self, columns: Integers, pivots: Numbers, heads: SparseRows, width: int) -> None:
        self.columns, self.pivots, self.heads, self._width = columns, pivots, heads, width

    @cached_property
    def gains(self) -> SparseRows:
        """By row, with the variance of each noise."""
        heads = self.heads.only(np.argsort(self.heads.row, kind="stable"))
        variances = heads.variances / self.pivots / self.pivots
        return heads._replace(entries=heads.entries / self.pivots[heads.row], variances=variances)

    @cached_property
    def terms(self) -> Terms:
        first, term = distinct([self.gains.row, self.gains.entries.slot])
        owners, places = self.gains.row[first], (term, self.gains.column)
        matrix = sparse.csr_array((self.gains.entries.constant, places), (len(first), self._width))
        starts = np.searchsorted(owners, np.arange(len(self.columns) + 1))
        sums = sparse.csr_array((np.ones(len(first)), np.arange(len(first)), starts), (len(self.columns), len(first)))
        plain = len(first) == len(self.columns) and (np.diff(starts) == 1).all()
        return Terms(matrix, matrix.T, self.gains.entries.slot[first], owners, None if plain else sums)


class Terms(NamedTuple):
    """The gains of a level, as one constant row for each of its rows and each slot in that."""

    matrix: Value
    transposed: Value
    slots: Integers
    owners: Integers
    sums: Value
    """The matrix that adds up the terms of each row, if that is needed."""

    def applied(self, slots: Floats, x: Floats) -> Floats:
        """Σ gain × x, given the value of each term's slot."""
        terms = slots * (self.matrix @ x)
        return np.asarray(terms if self.sums is None else self.sums @ terms)


def eliminate(rows: SparseRows, chosen: Booleans) -> tuple[Level, SparseRows]:
    """Clear columns that share no row from all but one row each. Also the other rows."""
    leading, columns = chosen[rows.column], np.flatnonzero(chosen)
    groups, pivots, active = (chosen.cumsum() - 1)[rows.column[leading]], rows.entries[leading], rows.row[leading]
    left = [rows.take(np.delete(np.arange(len(rows.variances)), active))]
    rows = rows.only(~leading).take(active)
    while np.bincount(groups).max(initial=0) > 1:
        # Rows whose variances are proportional come first, since their rotation is the same at every point.
        firsts, seconds = _pairs(distinct([groups, rows.variances.slot, pivots.slot])[1])
        firsts, seconds = (firsts, seconds) if firsts.size else _pairs(groups)
        size, merged, cleared = _rotated(pivots[firsts], rows.take(firsts), pivots[seconds], rows.take(seconds))
        idle = np.delete(np.arange(len(groups)), np.concatenate([firsts, seconds]))
        groups, pivots = np.concatenate([groups[firsts], groups[idle]]), joined([size, pivots[idle]])
        rows = stacked([merged, rows.take(idle)]) if idle.size else merged
        left.append(cleared)
    heads = SparseRows(groups[rows.row], rows.column, rows.entries, rows.variances.placed(groups, len(columns), 1.0))
    return Level(columns, pivots.placed(groups, len(columns)), heads, len(chosen)), stacked(left)


def _pairs(groups: Integers) -> tuple[Integers, Integers]:
    order = np.argsort(groups, kind="stable")
    (odd,) = np.nonzero((np.arange(len(order)) - np.searchsorted(groups[order], groups[order])) % 2)
    return order[odd - 1], order[odd]


def _rotated(a: Numbers, upper: SparseRows, b: Numbers, lower: SparseRows) -> tuple[Numbers, SparseRows, SparseRows]:
    """With the larger of a and b scaled to 1, nothing overflows. If both are 0, the rows stay as they are."""
    scale, a, b = _without_common_slot(a, b)
    shared, u, v = _without_common_slot(upper.variances, lower.variances)
    size = a.apply(lambda x, y: abs(x).clip(min=abs(y)), b)
    a = a.apply(lambda x, size: (x + (size == 0)) / (size + (size == 0)), size)
    b = b.apply(lambda x, size: x / (size + (size == 0)), size)
    a_weight, b_weight = a / u, b / v
    w = a.tape.constants(np.ones(len(a))) / (a * a_weight + b * b_weight)
    row, column = np.concatenate([upper.row, lower.row]), np.concatenate([upper.column, lower.column])
    first, place = distinct([row * (column.max(initial=0) + 1) + column])
    row, column, count = row[first], column[first], len(upper.row)
    y, z = upper.entries.placed(place[:count], len(first)), lower.entries.placed(place[count:], len(first))
    merged = SparseRows(row, column, (w * a_weight)[row] * y + (w * b_weight)[row] * z, w * shared)
    cleared = SparseRows(row, column, a[row] * z + b.times(-1)[row] * y, (a * a * v + b * b * u) * shared)
    return size * scale, merged.without_zeros(), cleared.without_zeros()


def _without_common_slot(x: Numbers, y: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """That slot, and what it multiplies. Numbers that are proportional leave constants."""
    common = x.slot * (x.slot == y.slot)
    rests = (Numbers(x.tape, own.constant, own.slot - common) for own in (x, y))
    return Numbers(x.tape, np.ones(len(x)), common), next(rests), next(rests)
