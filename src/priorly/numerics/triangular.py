"""Least squares whose unknowns belong to groups: triangular rows for each group, by Givens rotations without square
roots (Gentleman 1973).

Two rows (a | y) and (b | z), with variances u and v, say as much as these two, of which one has lost its first column:

    (1 | w (a y / u + b z / v))   with variance w = 1 / (a² / u + b² / v)
    (0 | a z - b y)               with variance a² v + b² u

This keeps its accuracy however unequal the variances are, which normal equations do not: a prior sd of 1e-12 beside
data of size 1 costs no digits. Arrays are by row, column and point; one that is the same at all points holds just one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorly.numerics.arrays import Booleans, Floats, Integers, Value
from priorly.numerics.elementwise import quiet

_UNEQUAL = 1e3
"""Rows whose sizes differ by less lose under three digits to Householder's method, in any order."""
_LEAST_KEPT = 1e-3
"""The determinant of cross-products scaled to a unit diagonal. Its reciprocal bounds the loss of digits."""
_MANY_POINTS, NARROW = 100, 12
"""From so many points, and up to so many columns, arithmetic across the points is quicker than LAPACK at each."""

Rows = Integers | slice


class Observations(NamedTuple):
    """Rows of a least-squares problem, each with a variance by point."""

    rows: Value
    variances: Value

    def weighted(self, xp: Value = np) -> Value:
        return self.rows / xp.sqrt(self.variances)[:, None]


def stacked(arrays: Sequence[Value], xp: Value = np) -> Value:
    """The rows of all, at as many points as any has."""
    arrays = [array for array in arrays if len(array)] or arrays[:1]
    points = max(array.shape[-1] for array in arrays)
    wide = [own if own.shape[-1] == points else xp.broadcast_to(own, (*own.shape[:-1], points)) for own in arrays]
    return xp.concatenate(wide) if len(wide) > 1 else wide[0]


def together(parts: Sequence[Observations], xp: Value = np) -> Observations:
    return Observations(*(stacked(arrays, xp) for arrays in zip(*parts, strict=True)))


class Sweep:
    """Clears the first `width` columns from all but `width` rows of each group. Every group needs that many rows."""

    def __init__(self, groups: Integers, starts: Integers, size: int, width: int) -> None:
        """Before its column in `starts`, a row is known to be 0."""
        self._columns: list[tuple[Rows, Rows, list[list[Rows]], Rows]] = []
        """For each: the rows that take part, and the others; those that each round pairs, or not; each group's last."""
        for column in range(width):
            order, takes_part = np.lexsort([starts, groups]), starts <= column
            takes_part[order[np.searchsorted(groups[order], np.arange(size))]] = True
            active, spared = np.flatnonzero(takes_part), np.flatnonzero(~takes_part)
            rounds, cleared, groups = [], [groups[spared]], groups[active]
            while len(groups) > size:
                order = np.argsort(groups, kind="stable")
                (odd,) = np.nonzero((np.arange(len(order)) - np.searchsorted(groups[order], groups[order])) % 2)
                firsts, seconds, idle = order[odd - 1], order[odd], np.delete(order, [odd - 1, odd])
                rounds.append([as_slice(rows) for rows in (firsts, seconds, idle)])
                cleared.append(groups[firsts])
                groups = np.concatenate([groups[firsts], groups[idle]])
            self._columns.append((as_slice(active), as_slice(spared), rounds, as_slice(np.argsort(groups))))
            groups = np.concatenate(cleared)
            starts = np.pad(starts[spared], (0, len(groups) - len(spared)))
        self.rest = groups
        """The group of each of the other rows."""

    @quiet
    def __call__(self, given: Observations, whole: bool = True, xp: Value = np) -> tuple[Value, Value, Observations]:
        """The weighted triangular rows of each group, if `whole`; the sum of their log pivots; and the other rows."""
        heads, log_pivots = [], 0.0
        for done, (active, spared, rounds, order) in enumerate(self._columns):
            x, z, v = given.rows[active, 0], given.rows[active, 1:], given.variances[active]
            cleared = [Observations(given.rows[spared, 1:], given.variances[spared])]
            for count, (firsts, seconds, idle) in enumerate(rounds, 1):
                a, b, za, zb, va, vb = (own[rows] for own in (x, z, v) for rows in (firsts, seconds))
                # With the larger of a and b scaled to 1, nothing overflows. If both are 0, the rows stay as they are.
                size = xp.maximum(xp.abs(a), xp.abs(b))
                empty = size == 0
                a, b = (a + empty) / (size + empty), b / (size + empty)
                cleared.append(Observations(a[:, None] * zb - b[:, None] * za, a * a * vb + b * b * va))
                a_weight, b_weight = a / va, b / vb
                variance = 1 / (a * a_weight + b * b_weight)
                x, v = stacked([size, x[idle]], xp), stacked([variance, v[idle]], xp)
                if whole or count < len(rounds):
                    merged = (variance * a_weight)[:, None] * za + (variance * b_weight)[:, None] * zb
                    z = stacked([merged, z[idle]], xp)
            log_pivots = log_pivots + xp.log(xp.abs(x)).sum(axis=0) - xp.log(v).sum(axis=0) / 2
            if whole:
                columns = [xp.zeros((done, len(x), 1)), x[None], z.swapaxes(0, 1)]
                heads.append((stacked(columns, xp) / xp.sqrt(v)).swapaxes(0, 1)[order][None])
            given = together(cleared, xp)
        return stacked(heads, xp).swapaxes(0, 1) if whole else None, log_pivots, given


def as_slice(positions: Integers) -> Rows:
    """Neighbouring rows can be reached without copying them."""
    adjacent = len(positions) and (positions[1:] - positions[:-1] == 1).all()
    return slice(positions[0], positions[-1] + 1) if adjacent else positions


def padding(groups: Integers, size: int, width: int) -> Integers:
    """The groups of the empty rows that give each group `width` rows."""
    return np.repeat(np.arange(size), np.maximum(width - np.bincount(groups, minlength=size), 0))


@quiet
def triangle(rows: Floats) -> Floats:
    """The square R of a QR factorisation at each point.

    In a basis that makes the columns orthonormal at one point, the Cholesky factor of the cross-products at others
    seldom loses digits. The points at which it does are left to Householder's method.
    """
    if rows.shape[2] < _MANY_POINTS or rows.shape[1] > NARROW:
        return _householder(rows)
    basis = _householder(rows[:, :, rows.shape[2] // 2, None])[:, :, 0]
    columns = _in_basis(rows, basis)
    root, lost = _cholesky(np.einsum("irp,jrp->ijp", columns, columns), basis, 0.0)
    if lost.any():
        root[:, :, lost] = _householder(rows[:, :, lost])
    return root


def _householder(rows: Floats) -> Floats:
    """Heavy rows go first, or they would swamp the light ones."""
    count, width, points = rows.shape
    result = np.zeros((points, width, width))
    if count and width:
        matrices = rows.transpose(2, 0, 1)
        if not (usable := np.isfinite(rows.sum(axis=(0, 1)))).all():
            matrices = np.where(usable[:, None, None], matrices, 0.0)
        sizes = np.abs(rows[:, : max(width - 1, 1)]).max(axis=1).T
        if not sizes.max() < _UNEQUAL * sizes[:, :width].min():
            matrices = matrices[np.arange(points)[:, None], np.argsort(-sizes, axis=1)]
        result[:, : min(count, width)] = np.linalg.qr(matrices, mode="r")
        result[~usable] = np.nan
    return result.transpose(1, 2, 0)


def _in_basis(rows: Floats, basis: Floats) -> Floats:
    """Rows times the inverse of a triangular matrix, by column, row and point."""
    columns = rows.swapaxes(0, 1).copy()
    for j, column in enumerate(columns):
        column -= np.tensordot(basis[:j, j], columns[:j], 1)
        column /= basis[j, j]
    return columns


def _cholesky(root: Floats, basis: Floats, slack: float) -> tuple[Floats, Booleans]:
    """R, from cross-products in the basis, which are overwritten; and the points at which it has lost digits.

    The last pivot needs only as many digits as its square has once `slack` is added.
    """
    before = root.diagonal().copy()
    for i in range(len(basis) - 1):
        row = root[i, i:]
        row /= np.sqrt(row[0])
        root[i + 1 :, i] = 0
        root[i + 1 :, i + 1 :] -= row[1:, None] * row[1:]
    root[-1, -1] = np.sqrt(np.maximum(root[-1, -1], 0))
    after = np.square(root.diagonal())
    after[:, -1] = np.minimum(after[:, -1] + slack, before[:, -1])
    return basis.T @ root, ~((after / before).prod(axis=1) > _LEAST_KEPT)


class WeightedRows:
    """Fixed rows, of kinds whose weights differ from point to point. Their cross-products are one matrix product."""

    def __init__(self, rows: Floats, kinds: Integers, typical: Floats) -> None:
        """`typical` holds the weights at one point."""
        width, counts = rows.shape[1], np.bincount(kinds)
        if (crowded := np.flatnonzero(counts > 8 * width)).size:
            members, few = np.split(rows[np.argsort(kinds)], np.cumsum(counts)), counts[kinds] <= 8 * width
            rows = np.vstack([rows[few], *(triangle(members[kind][:, :, None])[:, :, 0] for kind in crowded)])
            kinds = np.concatenate([kinds[few], np.repeat(crowded, width)])
        self.rows, self._kinds = rows, kinds
        self._basis = triangle(rows[:, :, None] * typical[kinds, None])[:, :, 0]
        upright = _in_basis(rows[:, :, None], self._basis)[:, :, 0].T
        self._products = np.zeros((len(typical), width, width))
        np.add.at(self._products, kinds, upright[:, :, None] * upright[:, None])

    def triangle(self, weights: Floats) -> Floats:
        """By row, column and point, for weights by kind and point. The sum of squares is only ever added to others."""
        products = self._products.reshape(len(weights), -1).T @ np.square(weights)
        root, lost = _cholesky(products.reshape(*self._basis.shape, -1), self._basis, 1.0)
        if lost.any():
            root[:, :, lost] = _householder(self.rows[:, :, None] * weights[:, lost][self._kinds, None])
        return root


def back_substitute(upper: Floats, right: Floats) -> Floats:
    """Solve upper x = right, for arrays (..., row, column, point)."""
    x = np.zeros(np.broadcast_shapes(right.shape, upper[..., :1, :].shape))
    for i in reversed(range(upper.shape[-3])):
        known = np.einsum("...jp,...jkp->...kp", upper[..., i, i + 1 :, :], x[..., i + 1 :, :, :])
        x[..., i, :, :] = (right[..., i, :, :] - known) / upper[..., i, i, None, :]
    return x
