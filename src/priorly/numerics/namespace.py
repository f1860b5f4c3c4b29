"""The functions that a density may use, so that one formula serves numbers and symbols alike."""

from typing import Protocol

import numpy as np
from scipy import special

from priorly.numerics.arrays import Value
from priorly.numerics.logarithms import softplus


class Namespace(Protocol):
    """Elementwise functions. `xlogy(a, b)` is a log b and `xlog1py(a, b)` is a log(1 + b), both 0 where a is 0."""

    def log(self, x: Value, /) -> Value: ...
    def log1p(self, x: Value, /) -> Value: ...
    def exp(self, x: Value, /) -> Value: ...
    def expm1(self, x: Value, /) -> Value: ...
    def sqrt(self, x: Value, /) -> Value: ...
    def abs(self, x: Value, /) -> Value: ...
    def square(self, x: Value, /) -> Value: ...
    def gammaln(self, x: Value, /) -> Value: ...
    def xlogy(self, a: Value, b: Value, /) -> Value: ...
    def xlog1py(self, a: Value, b: Value, /) -> Value: ...
    def softplus(self, x: Value, /) -> Value: ...
    def log_ndtr(self, x: Value, /) -> Value: ...


class _NumPy:
    log: Value = np.log
    log1p: Value = np.log1p
    exp: Value = np.exp
    expm1: Value = np.expm1
    sqrt: Value = np.sqrt
    abs: Value = np.abs
    square: Value = np.square
    gammaln: Value = special.gammaln
    log_ndtr: Value = special.log_ndtr
    xlogy: Value = special.xlogy
    xlog1py: Value = special.xlog1py
    softplus: Value = staticmethod(softplus)


class _Interior(_NumPy):
    """For points at which no logarithm is infinite. Each is then taken before it is broadcast, not after."""

    def xlogy(self, a: Value, b: Value, /) -> Value:
        return a * np.log(b)

    def xlog1py(self, a: Value, b: Value, /) -> Value:
        return a * np.log1p(b)


NUMPY: Namespace = _NumPy()
INTERIOR: Namespace = _Interior()
