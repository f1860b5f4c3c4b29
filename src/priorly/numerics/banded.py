"""Columns that link only neighbours, as those of a series or a map do: a banded R, at a cost linear in their number.

It is Cholesky's factor of their cross-products. Where those have lost digits, as when a step's sd is tiny beside the
noise, it comes from Householder's method, one panel after another. The other columns are a dense border.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from priorly.numerics.arrays import EPSILON, Booleans, Floats, Integers, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.givens import SparseRows, adding
from priorly.numerics.triangular import inverted, triangle

_MOST_ROUNDING = 2e-10
"""For each column. That of the cross-products is multiplied by the column's variance inflation factor."""
_PANELS = 12, 36
"""Columns in a front: for many points, and for so few that Python's calls count."""
_NARROW_ENOUGH = 6
"""A band that is no wider is not worth the search for a better order."""


def band_order(rows: SparseRows, blocks: Sequence[Integers]) -> tuple[Integers, int]:
    """The columns of these blocks, and the bandwidth. They are interleaved, or else in Cuthill and McKee's order."""
    columns = np.concatenate(blocks)
    orders = [columns[np.argsort(np.concatenate([np.arange(len(own)) / len(own) for own in blocks]), kind="stable")]]
    if _spans(rows, orders[0]) > _NARROW_ENOUGH:
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        pattern = sparse.csc_array((np.ones(len(rows.row)), (rows.row, rows.column)))[:, columns]
        orders.append(columns[reverse_cuthill_mckee(sparse.csr_matrix(pattern.T @ pattern), symmetric_mode=True)])
    return min(((order, _spans(rows, order)) for order in orders), key=lambda found: found[1])


def _places(rows: SparseRows, columns: Integers) -> Integers:
    """Of each entry among the columns, or -1."""
    places = np.full(max(rows.column.max(initial=0), columns.max(initial=0)) + 1, -1)
    places[columns] = np.arange(len(columns))
    return places[rows.column]


def _ends(rows: SparseRows, columns: Integers) -> tuple[Integers, Integers]:
    """The first and the last of them in each row."""
    place = _places(rows, columns)
    first, last = np.full(len(rows.variances), len(columns)), np.full(len(rows.variances), -1)
    np.minimum.at(first, rows.row[place >= 0], place[place >= 0])
    np.maximum.at(last, rows.row, place)
    return first, last


def _spans(rows: SparseRows, columns: Integers) -> int:
    first, last = _ends(rows, columns)
    return int((last - first).max(initial=1))


def pairs_within(groups: Integers) -> tuple[Integers, Integers]:
    """Of ascending groups: each position with itself, and with each later one of its group."""
    counts = np.searchsorted(groups, groups, "right") - np.arange(len(groups))
    first = np.repeat(np.arange(len(groups)), counts)
    return first, first + np.arange(len(first)) - (counts.cumsum() - counts)[first]


class Band:
    """The rows that no level has taken. The last of the `border` is the right-hand side."""

    def __init__(self, rows: SparseRows, columns: Integers, reach: int, border: Integers) -> None:
        self.columns, self.reach, self.border, size = columns, reach, border, len(columns)
        first = _ends(rows, columns)[0]
        used = np.unique(rows.row)
        rows = rows.take(order := used[np.argsort(first[used], kind="stable")])
        self._first = first[order]
        inner = rows.only(_places(rows, columns) >= 0)
        inner = inner.only(np.lexsort((_places(inner, columns), inner.row)))
        outer = rows.only(_places(rows, border) >= 0)
        self._inner, self._outer, self._count = inner, outer, len(order)
        self._place, self._side = _places(inner, columns), _places(outer, border)
        self._pairs = a, b = pairs_within(inner.row)
        self._entries, entry = np.unique(self._place[a] * reach + self._place[b], return_inverse=True)
        self._to_entry = adding(entry, len(self._entries))
        self._to_row, self._to_column = adding(inner.row, self._count), adding(self._place, size)
        self._probes = np.column_stack([np.ones(size), np.random.default_rng(0).choice([-1.0, 1.0], size)])
        self.numbers = [inner.entries, outer.entries, rows.variances]

    @property
    def cells(self) -> int:
        width, reach = len(self.border), self.reach
        by_column = 8 + reach * (reach / 60 + (width + 2) / 4) + 3 * width
        by_entry = len(self._pairs[0]) / 2 + len(self._place) * width
        return int(len(self.columns) * by_column + by_entry + self._count * width * (1 + width / 30))

    @quiet
    def factor(self, slots: Floats) -> tuple[BandRoot, Floats]:
        """With the triangle of the border."""
        size, points, sds = len(self.columns), slots.shape[1], np.sqrt(self._inner.variances.at(slots))
        inner = self._inner.entries.at(slots) / sds[self._inner.row]
        outer = np.zeros((self._count, len(self.border), points))
        outer[self._outer.row, self._side] = self._outer.entries.at(slots) / sds[self._outer.row]
        upper = np.zeros((points, size * (self.reach + 1)))
        upper[:, self._entries] = (self._to_entry @ (inner[self._pairs[0]] * inner[self._pairs[1]])).T
        root = BandRoot(upper.reshape(points, size, -1))
        probes, failed = self._probes[:, :, None] * np.sqrt(root.upper[:, :, 0].T[:, None]), root.factor_in_place()
        halves = root.solved(np.hstack([probes, self._product(inner, outer, True)]), transposed=True)
        # Hutchinson's estimate of the trace of the inverse, when the diagonal is scaled to 1.
        squares, root.shift = np.square(halves).sum(axis=0), root.solved(halves[:, 2:])
        root.rounding = 4 * EPSILON * np.maximum(squares[0] / size, squares[1])
        lost, left = failed | ~(root.rounding < size * _MOST_ROUNDING), outer - self._product(inner, root.shift)
        if (root.rounding * np.sqrt(squares[2:].max(axis=0)) > size * _MOST_ROUNDING)[~lost].any():
            # The data have a large offset. One more step corrects the semi-normal equations (Björck 1987).
            root.shift = root.shift + root.solved(root.solved(self._product(inner, left, True), transposed=True))
            left = outer - self._product(inner, root.shift)
        corner, usable = triangle(left), np.isfinite(inner.sum(axis=0) + outer.sum(axis=(0, 1)))
        if (lost := lost & usable).any():
            own, corner[:, :, lost] = self._by_panels(inner[:, lost], outer[:, :, lost])
            root.upper[lost], root.shift[:, :, lost], root.rounding[lost] = own.upper, own.shift, 0
        corner[:, :, ~usable] = np.nan
        return root, corner

    def _product(self, inner: Floats, vectors: Floats, transposed: bool = False) -> Floats:
        """Of the band's entries, or their transpose, and some vectors at each point."""
        sums, taken = (self._to_column, self._inner.row) if transposed else (self._to_row, self._place)
        terms = (inner[:, None] * vectors[taken]).reshape(len(inner), -1)
        return np.asarray(sums @ terms).reshape(-1, *vectors.shape[1:])

    def _by_panels(self, inner: Floats, outer: Floats) -> tuple[BandRoot, Floats]:
        """A front has a panel of columns, those that its rows reach, and the border."""
        size, reach, (_, width, points) = len(self.columns), self.reach, outer.shape
        panel = max(reach, int(np.clip(_PANELS[1] / points ** (1 / 3), *_PANELS)))
        starts = np.arange(0, size + panel, panel)
        rows = np.searchsorted(self._first, starts.clip(max=size))
        entries, carried = np.searchsorted(self._inner.row, rows), np.zeros((points, reach + width, reach + width))
        upper, gains = np.empty((points, starts[-1], reach + 1)), np.empty((points, starts[-1], width))
        diagonal, held, outer = np.arange(panel)[:, None], reach + width, outer.transpose(2, 0, 1)
        for at, start in enumerate(starts[:-1].tolist()):
            own, new = slice(*entries[at : at + 2]), slice(*rows[at : at + 2])
            leading = np.concatenate([np.arange(reach), np.full(width, panel + reach), self._first[new] - start])
            front = np.zeros((points, len(leading), panel + held))
            front[:, :held, :reach], front[:, :held, -width:] = carried[:, :, :reach], carried[:, :, reach:]
            front[:, held + self._inner.row[own] - new.start, self._place[own] - start] = inner[own].T
            front[:, held:, -width:] = outer[:, new]
            found = _reflected(front, leading, panel + reach)
            upper[:, start : start + panel] = found[:, diagonal, diagonal + np.arange(reach + 1)]
            gains[:, start : start + panel], carried = found[:, :panel, -width:], found[:, panel:, panel:]
        root = BandRoot(np.ascontiguousarray(upper[:, :size]))
        root.shift = root.solved(gains[:, :size].transpose(1, 2, 0))
        # Beyond the last column, a reflection leaves its row as it is.
        left = [gains[:, size:], carried[:, :, reach:], outer[:, rows[-1] :]]
        return root, triangle(np.concatenate(left, axis=1).transpose(1, 2, 0))

    def dense_rows(self, slots: Value, xp: Value) -> Value:
        """Its columns and then the border, for an arithmetic that has no banded routine."""
        size, count = len(self.columns), self._count
        width = size + len(self.border)
        inner = self._inner.entries.placed(self._inner.row * width + self._place, count * width)
        outer = self._outer.entries.placed(self._outer.row * width + size + self._side, count * width)
        rows = (inner.at(slots) + outer.at(slots)).reshape(count, width, -1)
        return rows / xp.sqrt(self._inner.variances.at(slots))[:, None]


def _reflected(front: Floats, leading: Integers, columns: int) -> Floats:
    """Its R, by point, row and column, given where each row starts.

    Light rows keep their digits only if each pivot is the heaviest row that starts in its column, or a row of zeros.
    """
    points, count, width = front.shape
    sizes = np.where(leading == np.arange(columns)[:, None], np.abs(front[:, np.arange(count), leading])[:, None], -1)
    every, heaviest, has_pivot = np.arange(points)[:, None], sizes.argmax(axis=2), np.isin(np.arange(columns), leading)
    rows = np.zeros((points, width + count, width))
    rows[:, width:], rows[:, :columns] = front, front[every, heaviest] * has_pivot[:, None]
    rows[every, width + heaviest[:, has_pivot]] = 0
    return np.asarray(np.linalg.qr(rows, mode="r"))


class BandRoot:
    """x = R⁻¹ z - shift × the border. Vectors are by column and point."""

    shift: Floats
    """By column, column of the border, and point."""
    rounding: Floats
    """Of the log pivots, by point."""

    def __init__(self, upper: Floats) -> None:
        """By point, row, and distance from the diagonal. The points so make one long band, as LAPACK stores it."""
        self.upper = upper

    def factor_in_place(self) -> Booleans:
        """From cross-products. The points at which they are not positive definite get the identity."""
        points, size, width = self.upper.shape
        failed, at = ~np.isfinite(self.upper[:, :, 0].sum(axis=1)), 0
        self.upper[failed] = np.eye(1, width)
        while at < points and (info := lapack.dpbtrf(self.upper[at:].reshape(-1, width).T, True, overwrite_ab=True)[1]):
            at += (info - 1) // size
            failed[at], self.upper[at], at = True, np.eye(1, width), at + 1
            # LAPACK works in blocks, and may have begun on the next point.
            failed[at : at + 1], self.upper[at : at + 1], at = True, np.eye(1, width), at + 1
        return np.asarray(failed)

    @property
    def log_pivots(self) -> Floats:
        return np.asarray(np.log(np.abs(self.upper[:, :, 0])).sum(axis=1))

    def solved(self, right: Floats, transposed: bool = False) -> Floats:
        """R⁻¹ or R⁻ᵀ times some vectors, by column, vector and point."""
        (points, size, width), trans = self.upper.shape, "N" if transposed else "T"
        right = np.broadcast_to(right, np.broadcast_shapes(right.shape, (1, 1, points)))
        stacked = np.ascontiguousarray(right.transpose(1, 2, 0)).reshape(-1, points * size)

        def solution(upper: Floats, vectors: Floats) -> Floats:
            x, singular = lapack.dtbtrs(upper.reshape(-1, width).T, vectors.T, "L", trans)
            return np.asarray(x.T * np.nan if singular else x.T)

        x = solution(self.upper, stacked)
        if points > 1 and not np.isfinite(x.sum()):  # A NaN has spread from one point to the others.
            x = np.hstack(list(map(solution, self.upper, np.hsplit(stacked, points))))
        return x.reshape(right.shape[1], -1, size).transpose(2, 0, 1)

    def times(self, x: Floats) -> Floats:
        padded = np.vstack([x, np.zeros((self.upper.shape[2] - 1, x.shape[1]))])
        windows = np.lib.stride_tricks.sliding_window_view(padded, self.upper.shape[2], axis=0)
        return np.asarray(np.einsum("pjd,jpd->jp", self.upper, windows))

    def adopt(self, other: BandRoot, points: Booleans) -> None:
        self.upper[points], self.shift[:, :, points] = other.upper[points], other.shift[:, :, points]

    @cached_property
    @quiet
    def inverse(self) -> Floats:
        """The entries of (RᵀR)⁻¹ within the band, laid out as R's are, by Takahashi's equations in blocks."""
        points, size, width = self.upper.shape
        reach = width - 1
        rows = np.concatenate([self.upper, np.broadcast_to(np.eye(1, width), (points, -size % reach, width))], axis=1)
        within = np.arange(reach)[:, None]
        blocks = np.zeros((rows.size // (reach * width), reach, 2 * reach))
        blocks[:, within, within + np.arange(width)] = rows.reshape(-1, reach, width)
        roots = inverted(blocks[:, :, :reach].transpose(1, 2, 0)).transpose(2, 0, 1)
        gains = (-roots @ blocks[:, :, reach:]).reshape(points, -1, reach, reach).swapaxes(0, 1)
        own = _recurrence((roots @ roots.mT).reshape(points, -1, reach, reach).swapaxes(0, 1), gains)
        both = np.concatenate([own, gains @ np.concatenate([own[1:], 0 * own[:1]])], axis=3).swapaxes(0, 1)
        return np.asarray(both[:, :, within, within + np.arange(width)].reshape(points, -1, width)[:, :size])


def _recurrence(terms: Floats, gains: Floats) -> Floats:
    """S[k] = term[k] + gain[k] S[k + 1] gain[k]ᵀ, with nothing after the last, by odd-even reduction."""
    if (count := len(terms)) == 1:
        return terms
    pairs, even, odd = count // 2, slice(0, None, 2), slice(1, None, 2)
    first, joined_terms, joined_gains = gains[even][:pairs], terms[even].copy(), gains[even].copy()
    joined_terms[:pairs] += first @ terms[odd] @ first.mT
    joined_gains[:pairs] = first @ gains[odd]
    found = terms.copy()
    found[even] = _recurrence(joined_terms, joined_gains)
    later = gains[odd][: count - pairs - 1]
    found[odd][: len(later)] += later @ found[2::2] @ later.mT
    return found
