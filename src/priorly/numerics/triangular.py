"""Least squares whose unknowns belong to groups: triangular rows for each group, by Givens rotations.

Rotations keep their accuracy however unequal the weights of the rows are, which normal equations do not: a prior sd of
1e-12 beside data of size 1 costs no digits. Arrays are by row, column and point.
"""

import numpy as np

from priorly.numerics.arrays import Floats, Integers

_UNEQUAL = 1e3
_LEAST_KEPT = 1e-3
"""The determinant of cross-products scaled to a unit diagonal. Its reciprocal bounds the loss of digits."""


class Sweep:
    """Clears the first `width` columns from all but `width` rows of each group. Every group needs that many rows."""

    def __init__(self, groups: Integers, size: int, width: int) -> None:
        self._rounds: list[tuple[int, Integers | slice, Integers | slice]] = []
        self.heads = np.zeros((size, width), dtype=np.intp)
        """The rows that end up triangular, by group."""
        free, left = np.argsort(groups, kind="stable"), np.ones(len(groups), dtype=bool)
        for column in range(width):
            active = free
            while len(active) > size:
                rank = np.arange(len(active)) - np.searchsorted(groups[active], groups[active])
                seconds = np.flatnonzero(rank % 2)
                self._rounds.append((column, _as_slice(active[seconds - 1]), _as_slice(active[seconds])))
                active = active[rank % 2 == 0]
            self.heads[:, column] = active
            left[active] = False
            free = free[left[free]]
        self.rest = free
        """The other rows, in the order of their groups."""
        self._width = width

    def __call__(self, rows: Floats) -> tuple[Floats, Floats]:
        """The triangular rows of each group, and the other rows without the cleared columns. Overwrites its input."""
        for column, firsts, seconds in self._rounds:
            a, b = rows[firsts, column:], rows[seconds, column:]
            length = np.sqrt(np.square(a[:, :1]) + np.square(b[:, :1]))
            if not 1e-150 < length.min() <= length.max() < 1e150:
                length = np.hypot(a[:, :1], b[:, :1])
            empty = length == 0
            cosine, sine = (a[:, :1] + empty) / (length + empty), b[:, :1] / (length + empty)
            rows[firsts, column:], rows[seconds, column + 1 :] = (
                cosine * a + sine * b,
                cosine * b[:, 1:] - sine * a[:, 1:],
            )
            rows[seconds, column] = 0
        return rows[self.heads], rows[_as_slice(self.rest), self._width :]


def _as_slice(positions: Integers) -> Integers | slice:
    """Neighbouring rows can be reached without copying them."""
    adjacent = len(positions) and (positions[1:] - positions[:-1] == 1).all()
    return slice(positions[0], positions[-1] + 1) if adjacent else positions


def padding(groups: Integers, size: int, width: int) -> Integers:
    """The groups of the empty rows that give each group `width` rows."""
    return np.repeat(np.arange(size), np.maximum(width - np.bincount(groups, minlength=size), 0))


def triangle(rows: Floats) -> Floats:
    """The square R of a QR factorisation at each point. Heavy rows go first, or they would swamp the light ones."""
    count, width, points = rows.shape
    result = np.zeros((points, width, width))
    if count and width:
        stacked = rows.transpose(2, 0, 1)
        if not (usable := np.isfinite(rows.sum(axis=(0, 1)))).all():
            stacked = np.where(usable[:, None, None], stacked, 0.0)
        sizes = np.abs(rows[:, : max(width - 1, 1)]).max(axis=1).T
        if not sizes.max() < _UNEQUAL * sizes[:, :width].min():
            stacked = stacked[np.arange(points)[:, None], np.argsort(-sizes, axis=1)]
        result[:, : min(count, width)] = np.linalg.qr(stacked, mode="r")
        result[~usable] = np.nan
    return result.transpose(1, 2, 0)


class WeightedRows:
    """Fixed rows, of kinds whose weights differ from point to point.

    In a basis that makes the columns orthonormal at typical weights, the cross-products at other weights are one
    matrix product, and their Cholesky factor seldom loses digits. At points where it does, the rows are factored.
    """

    def __init__(self, rows: Floats, kinds: Integers, typical: Floats) -> None:
        """`typical` holds the weights at one point."""
        width, counts = rows.shape[1], np.bincount(kinds)
        if (crowded := np.flatnonzero(counts > 8 * width)).size:
            members, few = np.split(rows[np.argsort(kinds)], np.cumsum(counts)), counts[kinds] <= 8 * width
            rows = np.vstack([rows[few], *(triangle(members[kind][:, :, None])[:, :, 0] for kind in crowded)])
            kinds = np.concatenate([kinds[few], np.repeat(crowded, width)])
        self.rows, self._kinds = rows, kinds
        self._basis = triangle(rows[:, :, None] * typical[kinds, None])[:, :, 0]
        upright = back_substitute(self._basis.T[::-1, ::-1, None], rows.T[::-1, :, None])[::-1, :, 0].T
        self._products = np.zeros((len(typical), width, width))
        np.add.at(self._products, kinds, upright[:, :, None] * upright[:, None])

    def triangle(self, weights: Floats) -> Floats:
        """By row, column and point, for weights by kind and point."""
        width = len(self._basis)
        root = (self._products.reshape(len(weights), -1).T @ np.square(weights)).reshape(width, width, -1)
        before = root.diagonal().copy()
        for i in range(width - 1):
            row = root[i, i:]
            row /= np.sqrt(row[0])
            root[i + 1 :, i] = 0
            root[i + 1 :, i + 1 :] -= row[1:, None] * row[1:]
        root[-1, -1] = np.sqrt(np.maximum(root[-1, -1], 0))
        after = np.square(root.diagonal())
        after[:, -1] = np.minimum(after[:, -1] + 1, before[:, -1])  # The sum of squares is only ever added to others.
        kept = (after / before).prod(axis=1)
        root = self._basis.T @ root
        if not kept.min() > _LEAST_KEPT:
            lost = ~(kept > _LEAST_KEPT)
            root[:, :, lost] = triangle(self.rows[:, :, None] * weights[:, lost][self._kinds, None])
        return root


def back_substitute(upper: Floats, right: Floats) -> Floats:
    """Solve upper x = right, for arrays (..., row, column, point)."""
    x = np.zeros(np.broadcast_shapes(right.shape, upper[..., :1, :].shape))
    for i in reversed(range(upper.shape[-3])):
        known = np.einsum("...jp,...jkp->...kp", upper[..., i, i + 1 :, :], x[..., i + 1 :, :, :])
        x[..., i, :, :] = (right[..., i, :, :] - known) / upper[..., i, i, None, :]
    return x
