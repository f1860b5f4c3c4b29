"""Arithmetic on numbers that are held as their logarithms."""

import math

import numpy as np

from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import floats, quiet

LOG_TWO = math.log(2)
LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@quiet
def log_complement(log_p: Value) -> Floats:
    """log(1 - p). A p that rounding has carried past 1 counts as 1."""
    log_p = np.minimum(log_p, 0.0)
    return floats(np.where(log_p > -LOG_TWO, np.log(-np.expm1(log_p)), np.log1p(-np.exp(log_p))))


def softplus(x: Value) -> Value:
    """log(1 + e^x). NumPy has vector instructions for these functions, and none for its `logaddexp`."""
    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))


@quiet
def log_difference(log_a: Value, log_b: Value) -> Floats:
    """log(a - b), and -inf where b is not smaller than a."""
    return np.where(log_a == -np.inf, -np.inf, log_a + log_complement(log_b - log_a))


@quiet
def log_sum(log_terms: Value, axis: int = 0, xp: Value = np) -> Floats:
    """The logarithm of the sum along an axis, in the library of arrays `xp`."""
    top = xp.max(log_terms, axis=axis, keepdims=True, initial=-np.inf)
    top = xp.where(xp.isfinite(top), top, 0.0)
    total: Floats = xp.asarray(xp.log(xp.sum(xp.exp(log_terms - top), axis=axis)) + xp.squeeze(top, axis), dtype=float)
    return total


@quiet
def log1p_ratio(a: Value, b: Value) -> Floats:
    """log(1 + a / b), even where the ratio overflows."""
    ratio = a / b
    return floats(np.where(ratio == np.inf, np.log(a) - np.log(b), np.log1p(ratio)))


def log_share(part: Value, rest: Value) -> Floats:
    """log(part / (part + rest)), to full relative precision even when the part is nearly the whole."""
    return -log1p_ratio(rest, part)
