"""Sums, maxima and centred cross-products by cell, for rows held in memory."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import quiet

_BLOCK = 4096


class Moments(NamedTuple):
    """For any vector h, the weighted sum of (h · row)² over a cell is weight (h · mean)² + |root h|².

    Centring and taking the triangular root keep the digits that raw cross-products would lose.
    """

    weight: Floats
    """By cell."""
    mean: Floats
    """By cell and column."""
    root: Floats
    """By cell, row and column: upper triangular, or with no rows if no cell has any spread."""


class Spread(NamedTuple):
    """Moments that can be merged with no loss: the mean is `centre + shift`, to more digits than a double holds."""

    weight: Floats
    centre: Floats
    shift: Floats
    root: Floats

    def take(self, cells: Integers | Booleans, columns: Sequence[int]) -> Spread:
        return Spread(self.weight[cells], *(array[cells][..., columns] for array in self[1:]))


def ranked(key: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    """The distinct values in order, and each row's position among them. Small counts need no sorting."""
    small = key.dtype.kind in "iuf" and len(key) and key.min() >= 0 and float(key.max()) < 4 * len(key)
    if small and ((whole := key.astype(np.intp)) == key).all():
        present = np.bincount(whole) > 0
        return present.nonzero()[0].astype(key.dtype), (present.cumsum() - 1)[whole]
    return np.unique(key, return_inverse=True)


class Cells:
    """Rows grouped by the values of some keys, in lexical order."""

    def __init__(self, keys: Sequence[Floats], rows: int) -> None:
        self.cell: Integers = np.zeros(rows, dtype=np.intp)
        self.size = min(rows, 1) if keys else 1
        for key in keys:
            if self.size == rows and self.size > 1:
                break
            distinct, ranks = ranked(key)
            if self.size > 1:
                distinct, ranks = ranked(self.cell * len(distinct) + ranks)
            self.cell, self.size = ranks, len(distinct)
        self.first: Integers = np.full(self.size, rows if keys else 0)
        """The first row of each cell."""
        if keys:
            np.minimum.at(self.first, self.cell, np.arange(rows))
        self.keys = [key[self.first] for key in keys]

    def totals(self, values: Floats) -> Floats:
        if self.size > 1:
            return np.bincount(self.cell, values, self.size).astype(float, copy=False)
        with np.errstate(all="ignore"):
            return np.full(self.size, values.sum(), dtype=float)

    def maxima(self, values: Floats) -> Floats:
        result = np.full((self.size, *values.shape[1:]), -np.inf)
        np.fmax.at(result, self.cell, values)
        return result

    @quiet
    def moments(self, weights: Floats, columns: Sequence[Floats]) -> Moments:
        total = self.totals(weights)
        divisor = np.where(total > 0, total, 1.0)
        plain = bool((weights == 1).all())
        counted = True if plain else weights > 0
        mean = np.zeros((self.size, len(columns)))
        centred = np.zeros((len(columns), len(weights)))
        for j, column in enumerate(columns):
            # The second pass removes the rounding of the first, so a constant column is centred to exactly zero.
            np.copyto(centred[j], column, where=counted)
            for _ in range(2):
                shift = self.totals(centred[j] if plain else centred[j] * weights) / divisor
                centred[j] -= shift if self.size == 1 else shift.take(self.cell)
                mean[:, j] += shift
                if not shift.any():
                    break
        if self.size == len(weights):
            return Moments(total, mean, np.zeros((self.size, 0, len(columns))))
        if not plain:
            centred *= np.sqrt(weights)
        return Moments(total, mean, _root(centred.T)[None] if self.size == 1 else self._roots(centred))

    def pooled(self, parts: Spread) -> Spread:
        """Where each row is itself a set of rows. Their roots need not be triangular."""
        weight, width = parts.weight, parts.centre.shape[1]
        sums = [self.totals(np.where(weight > 0, weight * column, 0.0)) for column in parts.centre.T]
        centre = np.nan_to_num(np.column_stack(sums) / self.totals(weight)[:, None])
        total, shift, between = self.moments(weight, list((parts.centre - centre[self.cell] + parts.shift).T))
        root = between
        if parts.root.any():
            stacked = copy.copy(self)
            owners = np.repeat(np.arange(self.size), between.shape[1]), np.repeat(self.cell, parts.root.shape[1])
            stacked.cell = np.concatenate(owners)
            root = stacked._roots(np.vstack([between.reshape(-1, width), parts.root.reshape(-1, width)]).T.copy())
        mean = centre + shift
        return Spread(total, mean, shift - (mean - centre), root)

    def _roots(self, centred: Floats) -> Floats:
        """Modified Gram-Schmidt, in all cells at once."""
        root = np.zeros((self.size, len(centred), len(centred)))
        for j, column in enumerate(centred):
            root[:, j, j] = np.sqrt(self.totals(column * column))
            if root[:, j, j].any():
                unit = column / np.where(root[:, j, j] > 0, root[:, j, j], 1.0).take(self.cell)
                for k in range(j + 1, len(centred)):
                    root[:, j, k] = self.totals(unit * centred[k])
                    centred[k] -= unit * root[:, j, k].take(self.cell)
        return root


def _root(matrix: Floats) -> Floats:
    """The R of a QR factorisation, from blocks of rows that fit the processor's cache."""
    rows, columns = matrix.shape
    block = max(_BLOCK, 4 * columns)
    if rows > block:
        matrix = np.vstack([np.linalg.qr(matrix[start : start + block], mode="r") for start in range(0, rows, block)])
    root = np.zeros((columns, columns))
    root[: min(rows, columns)] = np.linalg.qr(matrix, mode="r")
    return root
