"""How large an expression is: bounds on it, and the logarithm of its size where the size is beyond the doubles."""

import math
from collections.abc import Callable

import numpy as np

from priorly.algebra.expression import Call, Expr, Number, head, walk
from priorly.algebra.intervals import EVERYTHING as EVERYTHING
from priorly.algebra.intervals import Range as Range
from priorly.algebra.operations import Operation
from priorly.numerics.arrays import Floats, Value

Ranges = Callable[[Expr], Range | None]
"""Gives the range of each symbol, and of any other subexpression that it knows."""

_LOG_OF_ROUNDING = -34.0
_LOG_OF_LARGEST = 700
"""A little below the logarithm of the largest double."""


def range_of(expr: Expr, known: Ranges) -> Range:
    """Bounds on the values of `expr`, where it is defined. They may be too wide, but never too narrow."""
    done: dict[Expr, Range] = {}

    def visit(node: Expr) -> Range:
        if isinstance(node, Number):
            return node.value, node.value
        if node not in done:
            found = known(node)
            if found is None and isinstance(node, Call):
                found = _combine(node.operation, [visit(arg) for arg in node.args])
            lower, upper = found or EVERYTHING
            done[node] = (
                -math.inf if math.isnan(lower) else float(lower),
                math.inf if math.isnan(upper) else float(upper),
            )
        return done[node]

    with np.errstate(all="ignore"):
        return visit(expr)


def _combine(operation: Operation, args: list[Range]) -> Range:
    if not operation.rising:
        return operation.bounds(*args) if operation.bounds else EVERYTHING
    least, most = operation.domain
    lowers, uppers = ([np.float64(min(max(end, least), most)) for end in ends] for ends in zip(*args, strict=True))
    return operation.compute(*lowers), operation.compute(*uppers)


def log_magnitude(expr: Expr, leaf: Callable[[Expr], Floats]) -> tuple[Floats, Floats]:
    """The value, and log |value|. A sum out of range is taken to be as large as its largest term.

    An infinity says nothing where a sum has cancelled to within rounding, as a determinant may, and is then NaN.
    """
    cancelled: Value = False
    values: dict[Expr, Value] = {}
    logs: dict[Expr, Value] = {}
    with np.errstate(all="ignore"):
        for node in walk(expr):
            args = [values[arg] for arg in node.args]
            value = node.operation.compute(*args) if isinstance(node, Call) else leaf(node)
            log = np.log(np.abs(value))
            if isinstance(node, Call) and node.operation.log_magnitude:
                by_rule = node.operation.log_magnitude(args, [logs[arg] for arg in node.args])
                if head(node) == "+":
                    cancelled = cancelled | (log < by_rule + _LOG_OF_ROUNDING)
                    log = np.where(np.isfinite(value) & (by_rule > -_LOG_OF_LARGEST), log, by_rule)
                else:
                    log = np.where(np.abs(log) < _LOG_OF_LARGEST, log, by_rule)
                value = np.where(np.isnan(value) & (log < _LOG_OF_LARGEST), np.exp(log), value)
            values[node], logs[node] = value, log
    return values[expr], np.where(cancelled & (logs[expr] == np.inf), np.nan, logs[expr])
