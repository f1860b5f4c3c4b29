"""Arithmetic that is off by about 1e-7 for each row, which is far below the error of any sampler, and much faster."""

from collections.abc import Callable

import numpy as np

from priorly.algebra.operations import Operation
from priorly.model.cells import PREDICTOR, Arithmetic, Runs
from priorly.numerics.arrays import Floats, Value

_FOLDS = 16


class _Quick(Arithmetic):
    def function(self, operation: Operation) -> Callable[..., Value]:
        return _predictor if operation is PREDICTOR else _VECTORISED.get(operation.name, operation.compute)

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


def _logistic(x: Floats) -> Floats:
    work = np.exp(work := np.atleast_1d(-x), out=work)
    return np.reciprocal(np.add(work, 1, out=work), out=work)


def _softplus(x: Floats) -> Floats:
    work = np.exp(work := np.atleast_1d(np.copysign(x, -1)), out=work)
    return np.asarray(np.add(np.log1p(work, out=work), np.maximum(x, 0), out=work))


def _logaddexp(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.maximum(a, b) + np.log1p(np.exp(np.fmin(-np.abs(a - b), 0))))


_VECTORISED: dict[str, Callable[..., Value]] = {"logistic": _logistic, "softplus": _softplus, "logaddexp": _logaddexp}
"""NumPy's and SciPy's own take one number at a time, and are five to ten times slower than exp and log1p."""

QUICK = _Quick()
