"""Dense least squares at many points at once: the triangular R of a QR factorisation, and solving with it.

Arrays are by row, column and point. One that is the same at all points holds just one.
"""

from functools import cached_property

import numpy as np
import scipy  # Its linalg loads on first use, which most fits never make.

from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import quiet

_UNEQUAL = 1e3
"""Rows whose sizes differ by less lose under three digits to Householder's method, in any order."""
_LEAST_KEPT = 1e-3
"""The least share of a column's squares that its pivot keeps. Its reciprocal bounds the loss of digits."""
_MOST_PRODUCTS = 4_000_000
"""Numbers in the cross-products of all kinds of fixed rows."""
NARROW = 12
"""Up to so many columns, arithmetic across the points is quicker than LAPACK at each."""
_SAFE_WEIGHT = 1e240
"""Up to this, and down to its reciprocal, weighted squares of data are doubles."""


@quiet
def triangle(rows: Floats) -> Floats:
    """The square R at each point, by Householder's method. Heavy rows go first, or they would swamp the light ones."""
    count, width, points = rows.shape
    result = np.zeros((points, width, width))
    if count and width:
        matrices = rows.transpose(2, 0, 1)
        if not (usable := np.isfinite(rows.sum(axis=(0, 1)))).all():
            matrices = np.where(usable[:, None, None], matrices, 0.0)
        sizes = np.abs(rows[:, : max(width - 1, 1)]).max(axis=1).T
        if not sizes.max() < _UNEQUAL * sizes[:, :width].min():
            # Rows of like size keep their order, in which they may be triangular already.
            orders = np.floor(np.log(sizes.max(axis=1, keepdims=True) / sizes) / np.log(_UNEQUAL**0.5))
            matrices = matrices[np.arange(points)[:, None], np.argsort(orders, axis=1, kind="stable")]
        result[:, : min(count, width)] = np.linalg.qr(matrices, mode="r")
        # With positive pivots it changes smoothly from point to point, which Markov chains rely on to mix.
        result *= np.where(result.diagonal(axis1=1, axis2=2) < 0, -1.0, 1.0)[:, :, None]
        result[~usable] = np.nan
    return result.transpose(1, 2, 0)


@quiet
def cholesky(products: Floats) -> Floats:
    """The R of each matrix, from its upper half, which is overwritten. NaN if any pivot but the last vanishes.

    Here the points come first. NumPy's routine lets other threads run, and SciPy's does not.
    """
    spare = np.where(products[:, -1, -1] > 0, products[:, -1, -1], 1.0)
    products[:, -1, -1] += spare
    try:
        root = np.linalg.cholesky(products.mT).mT
    except np.linalg.LinAlgError:
        products[:, -1, -1] -= spare
        return products * np.nan if len(products) == 1 else np.vstack([cholesky(own[None]) for own in products])
    root[:, -1, -1] = np.sqrt(np.maximum(np.square(root[:, -1, -1]) - spare, 0))
    return np.asarray(root)


class WeightedRows:
    """Fixed rows, of kinds whose weights differ from point to point, and other rows that are given at each.

    In a basis that makes the columns orthonormal at a typical point, the Cholesky factor of the cross-products at
    others seldom loses digits. The points at which it does are left to Householder's method.
    """

    @quiet
    def __init__(self, rows: Floats, kinds: Integers, weights: Floats, others: Floats) -> None:
        """The weights and the other rows are those of the typical point."""
        self._rows, self._kinds, width = rows, kinds, rows.shape[1]
        self._basis = triangle(self._all(weights, others))[:, :, 0]
        self._upright, self._products = solved(self._basis[:, :, None], rows.T[:, :, None], True)[:, :, 0].T, None
        if len(weights) * width**2 <= _MOST_PRODUCTS:
            self._products = np.zeros((len(weights), width, width))
            for block in np.array_split(np.arange(len(rows)), 1 + rows.size * width // _MOST_PRODUCTS):
                np.add.at(self._products, kinds[block], self._upright[block, :, None] * self._upright[block, None])

    @cached_property
    def _inverse(self) -> Floats:
        return inverted(self._basis[:, :, None])[:, :, 0]

    def _all(self, weights: Floats, others: Floats) -> Floats:
        return np.concatenate([self._rows[:, :, None] * np.sqrt(weights)[self._kinds, None], others])

    @quiet
    def triangle(self, weights: Floats, others: Floats, slack: float) -> Floats:
        """For weights by kind and point. The last pivot's square is right to the last digits of itself plus `slack`."""
        width, points = others.shape[1:]
        if self._products is None:
            products = np.array([self._upright.T * own @ self._upright for own in weights[self._kinds].T]).T
        else:
            products = (self._products.reshape(len(weights), width**2).T @ weights).reshape(width, width, points)
        if len(others) and width <= NARROW:
            columns = others.swapaxes(0, 1).copy()
            for j, column in enumerate(columns):
                column -= np.tensordot(self._basis[:j, j], columns[:j], 1)
                column /= self._basis[j, j]
            products += np.einsum("irp,jrp->ijp", columns, columns)
        elif len(others):
            rows = np.ascontiguousarray(others.transpose(2, 0, 1)) @ self._inverse
            products = (rows.mT @ rows + products.transpose(2, 0, 1)).transpose(1, 2, 0)
        root, lost = self._factored(products, slack)
        lost |= ~((weights > 1 / _SAFE_WEIGHT) & (weights < _SAFE_WEIGHT)).all(axis=0)
        if lost.any():
            root[:, :, lost] = triangle(self._all(weights[:, lost], others[:, :, lost]))
        return root

    def _factored(self, root: Floats, slack: float) -> tuple[Floats, Booleans]:
        """R, from cross-products in the basis, which are overwritten; and the points at which it has lost digits."""
        before = root.diagonal().copy()
        if narrow := len(root) <= NARROW:
            for i in range(len(root) - 1):
                row = root[i, i:]
                row /= np.sqrt(row[0])
                root[i + 1 :, i] = 0
                root[i + 1 :, i + 1 :] -= row[1:, None] * row[1:]
            root[-1, -1] = np.sqrt(np.maximum(root[-1, -1], 0))
        else:
            root = cholesky(root.transpose(2, 0, 1)).transpose(1, 2, 0)
        after = np.square(root.diagonal())
        after[:, -1] = np.minimum(after[:, -1] + slack, before[:, -1])
        kept = (after / before).prod(axis=1) if narrow else (after / before).min(axis=1)
        root = self._basis.T @ root if narrow else (root.transpose(2, 0, 1) @ self._basis).transpose(1, 2, 0)
        return root, ~(kept > _LEAST_KEPT) | ~(before.min(axis=1) > 1 / _SAFE_WEIGHT)


def inverted(upper: Floats) -> Floats:
    if len(upper) <= NARROW:
        return solved(upper, np.eye(len(upper))[:, :, None])
    each = (scipy.linalg.lapack.dtrtri(own.T, lower=True) for own in upper.transpose(2, 0, 1))
    return np.array([lower.T * np.nan if singular else lower.T for lower, singular in each]).transpose(1, 2, 0)


@quiet
def solved(upper: Floats, right: Floats, transposed: bool = False) -> Floats:
    """The x of upper x = right, or of upper' x = right."""
    size, points = len(upper), upper.shape[2]
    x = np.zeros(np.broadcast_shapes(right.shape, (size, 1, points)))
    if size > NARROW or 1 < points < 4 * size:
        wide = np.broadcast_to(right, x.shape) if points > 1 else right.reshape(size, -1, 1)
        blas = scipy.linalg.blas
        for at in range(points):
            if wide.shape[1] == 1:
                found = blas.dtrsv(upper[:, :, at].T, wide[:, 0, at], lower=True, trans=not transposed)[:, None]
            else:
                found = blas.dtrsm(1.0, upper[:, :, at].T, wide[:, :, at], lower=True, trans_a=not transposed)
            x[:, :, at if points > 1 else slice(None)] = found if points > 1 else found.reshape(x.shape)
        return x
    for i in range(size) if transposed else reversed(range(size)):
        known = (upper[:i, i], x[:i]) if transposed else (upper[i, i + 1 :], x[i + 1 :])
        x[i] = (right[i] - np.einsum("jp,jkp->kp", *known)) / upper[i, i]
    return x
