"""Arithmetic that is off by about 1e-7 for each row, which is far below the error of any sampler, and much faster."""

from collections.abc import Callable

import numpy as np

from priorly.algebra.operations import Operation
from priorly.model.cells import PREDICTOR, Arithmetic, Runs
from priorly.numerics.arrays import Floats, Value

_FOLDS = 16


class _Quick(Arithmetic):
    def function(self, operation: Operation) -> Callable[..., Value]:
        return _predictor if operation is PREDICTOR else operation.compute

    def add_up_softplus(self, x: Value, runs: Runs, size: int) -> Value:
        """From products of 1 + e^x in single precision. A point at which one overflows is left to double precision."""
        factors = np.empty((len(x), runs.length + -runs.length % _FOLDS), dtype=np.float32)
        factors[:, : runs.length], factors[:, runs.length :] = x, -np.inf
        np.add(np.exp(factors, out=factors), 1, out=factors)
        if size == 1:
            # Any factors may go together, and whole rows of them multiply faster than neighbours do.
            sums = np.log(factors.reshape(len(x), _FOLDS, -1).prod(axis=1)).sum(axis=1, keepdims=True, dtype=float)
        else:
            logs = np.log(np.multiply.reduceat(factors, runs.short, axis=1), dtype=float)
            sums = self.add_up(logs, runs.shortened, size)
        if (large := np.flatnonzero(np.isinf(sums).any(axis=1))).size:
            sums[large] = super().add_up_softplus(x[large], runs, size)
        return sums


def _predictor(matrix: Floats, *slopes: Floats) -> Floats:
    columns = np.empty((len(slopes), max(map(len, slopes)), 1))
    for at, slope in enumerate(slopes):
        columns[at] = slope
    return columns[:, :, 0].T @ matrix


QUICK = _Quick()
