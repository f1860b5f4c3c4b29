"""The triangular R of many sparse rows that fill in, as crossed groups do, from their cross-products.

The first columns are sparse, and the last few dense. Those are replaced by their residuals at a typical point, so that
an offset in them costs no digits. Where it does all the same, the residuals are taken again at that very point (the
corrected semi-normal equations of Björck 1987).
"""

from collections.abc import Iterator

import numpy as np
import scipy
from scipy import sparse

from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.triangular import cholesky, triangle

RIDGE = 1e-14
"""The share by which a sparse column's squares are raised. No pivot then vanishes, but none below this is right."""
_LEAST_KEPT = 1e-6
"""The least share of a dense column's squares that its pivot may keep."""
_ENTRIES_AT_ONCE = 2_000_000


class NormalEquations:
    """Fixed rows, of kinds whose weights differ from point to point, and other rows that are given at each."""

    def __init__(self, fixed: Value, kinds: Integers, split: int, weights: Floats, others: Value) -> None:
        """The columns from `split` on are dense. The weights and the other rows are those of a typical point."""
        self._fixed, self._kinds, self._split, self._width = fixed, kinds, split, fixed.shape[1]
        gram = sum(own.T @ own for own in (rows[:, :split] for rows in self._weighted(weights, others)))
        _, self._shift, self._scale = self._projected(gram.toarray(), weights, others)  # type: ignore[union-attr]
        self._scale[np.diag(~(np.abs(self._scale.diagonal()) > 0))] = 1
        self._products: Value = sparse.csc_array((self._width**2, len(weights)))
        for block in self._blocks(fixed):
            rows = self._in_basis(fixed[block])
            entries = rows.tocoo()
            pairs, pair = np.unique(kinds[block][entries.row] * self._width + entries.col, return_inverse=True)
            found = (sparse.csr_array((entries.data, (pair, entries.row)), (len(pairs), rows.shape[0])) @ rows).tocoo()
            kind, i = (own[found.row] for own in np.divmod(pairs, self._width))
            upper = i <= found.col
            places = (i * self._width + found.col)[upper].astype(np.int32), kind[upper].astype(np.int32)
            self._products = self._products + sparse.csc_array((found.data[upper], places), self._products.shape)
        self.entries = self._products.nnz

    def _blocks(self, rows: Value) -> Iterator[slice]:
        sizes = np.cumsum(np.square(np.diff(rows.indptr) + self._width - self._split, dtype=float))
        edges = np.flatnonzero(np.diff(sizes // (4 * _ENTRIES_AT_ONCE))) + 1
        return map(slice, [0, *edges], [*edges, len(sizes)])

    def _weighted(self, weights: Floats, others: Value) -> Iterator[Value]:
        for block in self._blocks(self._fixed):
            yield sparse.diags_array(np.sqrt(weights[self._kinds[block]])) @ self._fixed[block]
        yield others

    def _residuals(self, rows: Value, shift: Floats) -> Floats:
        return np.asarray(rows @ np.vstack([-shift, np.eye(shift.shape[1])]))

    def _in_basis(self, rows: Value) -> Value:
        residuals = self._residuals(rows, self._shift)
        dense = scipy.linalg.solve_triangular(self._scale, residuals.T, "T", check_finite=False)
        return sparse.hstack([rows[:, : self._split], sparse.csr_array(dense.T)], "csr")

    @quiet
    def _projected(self, gram: Floats, weights: Floats, others: Value) -> tuple[Floats, Floats, Floats]:
        """The R of the sparse columns, the dense ones' regression on them, and the R of what that leaves."""
        gram[np.diag_indices(self._split)] *= 1 + RIDGE
        root, shift = cholesky(gram[None])[0], np.zeros((self._split, self._width - self._split))
        blocks = list(self._weighted(weights, others))
        for _ in range(2):
            pull = sum(rows.T @ self._residuals(rows, shift) for rows in blocks)[: self._split]  # type: ignore[index]
            shift = np.nan_to_num(shift + scipy.linalg.cho_solve((root.T, True), pull, check_finite=False))
        left = np.vstack([triangle(self._residuals(rows, shift)[:, :, None])[:, :, 0] for rows in blocks])
        return root, shift, triangle(left[:, :, None])[:, :, 0]

    @quiet
    def triangle(self, weights: Floats, others: Value) -> Floats:
        """At one point."""
        products, split = (self._products @ weights).reshape(self._width, -1), self._split
        if others.shape[0]:
            rows = self._in_basis(others)
            products += (rows.T @ rows).toarray()
        before = products.diagonal().copy()
        products[np.diag_indices(split)] *= 1 + RIDGE
        root: Floats = cholesky(products[None])[0]
        if not (np.square(root.diagonal()) > _LEAST_KEPT * before)[split:].all():
            gram = (self._products @ weights).reshape(self._width, -1)[:split, :split]
            gram = gram + (others[:, :split].T @ others[:, :split]).toarray()
            leading, shift, left = self._projected(gram, weights, others)
            return np.block([[leading, leading @ shift], [np.zeros_like(shift.T), left]])
        root[:, split:] = root @ np.vstack([self._shift, self._scale])
        return root
