"""Dense least squares at many points at once: the triangular R of a QR factorisation, and solving with it.

Arrays are by row, column and point. One that is the same at all points holds just one.
"""

import numpy as np
from scipy.linalg import blas, lapack

from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import quiet

_UNEQUAL = 1e3
"""Rows whose sizes differ by less lose under three digits to Householder's method, in any order."""
_LEAST_KEPT = 1e-3
"""The least share of a column's squares that its pivot keeps. Its reciprocal bounds the loss of digits."""
_MANY_POINTS, NARROW = 100, 12
"""From so many points, and up to so many columns, arithmetic across the points is quicker than LAPACK at each."""
_SAFE_WEIGHT = 1e240
"""Up to this, and down to its reciprocal, weighted squares of data are doubles."""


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


def _cholesky(products: Floats, basis: Floats, slack: float) -> tuple[Floats, Booleans]:
    """R, from cross-products in the basis, which are overwritten; and the points at which it has lost digits.

    The last pivot needs only as many digits as its square has once `slack` is added.
    """
    before, root = products.diagonal().copy(), products
    if narrow := len(basis) <= NARROW:
        for i in range(len(basis) - 1):
            row = root[i, i:]
            row /= np.sqrt(row[0])
            root[i + 1 :, i] = 0
            root[i + 1 :, i + 1 :] -= row[1:, None] * row[1:]
        root[-1, -1] = np.sqrt(np.maximum(root[-1, -1], 0))
    else:
        root = cholesky(products.transpose(2, 0, 1)).transpose(1, 2, 0)
    after = np.square(root.diagonal())
    after[:, -1] = np.minimum(after[:, -1] + slack, before[:, -1])
    kept = (after / before).prod(axis=1) if narrow else (after / before).min(axis=1)
    root = basis.T @ root if narrow else (root.transpose(2, 0, 1) @ basis).transpose(1, 2, 0)
    return root, ~(kept > _LEAST_KEPT)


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
    """Fixed rows, of kinds whose weights differ from point to point. Their cross-products are one matrix product."""

    @quiet
    def __init__(self, rows: Floats, kinds: Integers, typical: Floats) -> None:
        """`typical` holds the weights at one point."""
        self._rows, self._kinds = rows[:, :, None], kinds
        self._basis = triangle(self._rows * np.sqrt(typical[kinds, None]))[:, :, 0]
        upright = _in_basis(self._rows, self._basis)[:, :, 0].T
        self._products = np.zeros((len(typical), *self._basis.shape))
        for block in np.array_split(np.arange(len(rows)), 1 + rows.size * len(self._basis) // 4_000_000):
            np.add.at(self._products, kinds[block], upright[block, :, None] * upright[block, None])

    @quiet
    def triangle(self, weights: Floats, slack: float) -> Floats:
        """For weights by kind and point. The last pivot's square is right to the last digits of itself plus `slack`."""
        products = self._products.reshape(len(weights), -1).T @ weights
        root, lost = _cholesky(products.reshape(*self._basis.shape, -1), self._basis, slack)
        lost |= ~((weights > 1 / _SAFE_WEIGHT) & (weights < _SAFE_WEIGHT)).all(axis=0)
        if lost.any():
            root[:, :, lost] = _householder(self._rows * np.sqrt(weights[:, lost])[self._kinds, None])
        return root


def inverted(upper: Floats) -> Floats:
    if len(upper) <= NARROW:
        return solved(upper, np.eye(len(upper))[:, :, None])
    each = (lapack.dtrtri(own.T, lower=True) for own in upper.transpose(2, 0, 1))
    return np.array([lower.T * np.nan if singular else lower.T for lower, singular in each]).transpose(1, 2, 0)


@quiet
def solved(upper: Floats, right: Floats, transposed: bool = False) -> Floats:
    """The x of upper x = right, or of upper' x = right."""
    size, points = len(upper), upper.shape[2]
    x = np.zeros(np.broadcast_shapes(right.shape, (size, 1, points)))
    if size > NARROW or 1 < points < 4 * size:
        wide = np.broadcast_to(right, x.shape) if points > 1 else right.reshape(size, -1, 1)
        for at in range(points):
            found = blas.dtrsm(1.0, upper[:, :, at].T, wide[:, :, at], lower=True, trans_a=not transposed)
            x[:, :, at if points > 1 else slice(None)] = found if points > 1 else found.reshape(x.shape)
        return x
    for i in range(size) if transposed else reversed(range(size)):
        known = (upper[:i, i], x[:i]) if transposed else (upper[i, i + 1 :], x[i + 1 :])
        x[i] = (right[i] - np.einsum("jp,jkp->kp", *known)) / upper[i, i]
    return x
