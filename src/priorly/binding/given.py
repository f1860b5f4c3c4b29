"""A model whose log density is a function of the user's."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from priorly.algebra.expression import ZERO, Expr, Number, call
from priorly.algebra.operations import Operation
from priorly.algebra.ranges import EVERYTHING, Range
from priorly.binding.binder import bind
from priorly.binding.scope import Scope
from priorly.binding.script import Script
from priorly.errors import ModelError
from priorly.model.graph import Factor, Model, Unknown
from priorly.model.laws import Improper, Law, Rewriter
from priorly.notation.parser import parse_model
from priorly.numerics.arrays import Floats, Value
from priorly.tables.data import Data

Bounds = Mapping[str, tuple[float | None, float | None]]
MAX_UNKNOWNS = 500
_SUBJECT = "the given density"


class _Range(Improper):
    """No prior: the function holds that too, so its integral is what the user has made it."""

    @property
    def has_evidence(self) -> bool:
        return True

    def map(self, rewrite: Rewriter) -> Improper:
        return self


class _Given(Law):
    name = _SUBJECT

    def __init__(self, operation: Operation, *arguments: Expr) -> None:
        self._operation, self.expressions = operation, arguments

    def log_density(self, *x: Expr) -> Expr:
        return call(self._operation, *self.expressions)

    def map(self, rewrite: Rewriter) -> Law:
        return _Given(self._operation, *map(rewrite, self.expressions))


def given_model(
    function: Callable[..., Any], start: Mapping[str, ArrayLike] | ArrayLike, bounds: Bounds
) -> tuple[Model, Scope]:
    """With a mapping to start from, the function takes its names as keywords. Otherwise it takes one value, x."""
    named = isinstance(start, Mapping)
    starts = {
        name: _start(name, value) for name, value in (start if isinstance(start, Mapping) else {"x": start}).items()
    }
    if not 0 < sum(value.size for value in starts.values()) <= MAX_UNKNOWNS:
        raise ModelError(f"A density takes from 1 to {MAX_UNKNOWNS} numbers.")
    ranges = {name: _range(name, starts, bounds) for name in [*bounds, *starts]}
    edges = np.cumsum([value.size for value in starts.values()])[:-1]

    def at(point: Floats) -> float:
        parts = zip(starts.items(), np.split(point.copy(), edges), strict=True)
        values = {name: part if shape.ndim else float(part[0]) for (name, shape), part in parts}
        return float(np.asarray(function(**values) if named else function(values["x"])).item())

    _refuse_bad_start(at, np.concatenate([value.ravel() for value in starts.values()]))
    text = "\n".join(f"`{name}` ~ Flat(){f'^{value.size}' * value.ndim}" for name, value in starts.items())
    model, scope = bind(Script(parse_model(text), ()), Data(None))
    for name, value in starts.items():
        scope.parameters[name] = scope.parameters[name]._replace(range=ranges[name], start=value.ravel().tolist())
    priors = [factor._replace(law=_Range("Flat", ZERO, *ranges[factor.name])) for factor in model.factors]
    unknowns = [
        Unknown(name, Number(k) if value.ndim else None) for name, value in starts.items() for k in range(value.size)
    ]
    law = _Given(Operation(_SUBJECT, partial(_at_each, at)), *unknowns)
    density = Factor(_SUBJECT, (ZERO,), law, scope.data.rows([]), True, priors[0].place)
    echo = f"log p({', '.join(starts)}) = {getattr(function, '__name__', 'function')}({', '.join(starts)})"
    return model._replace(factors=(*priors, density), echo=(echo,)), scope


def _start(name: object, value: ArrayLike) -> Floats:
    if not isinstance(name, str) or not name.isidentifier():
        raise ModelError(f"The name {name!r} cannot be a keyword of a function. Choose one such as rate.")
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError):
        array = np.array(math.nan)
    if array.ndim > 1 or not array.size or not np.isfinite(array).all():
        raise ModelError(f"The start of {name} must be a finite number, or a flat list of them.")
    return array


def _range(name: str, starts: Mapping[str, Floats], bounds: Bounds) -> Range:
    ends = zip(bounds.get(name, EVERYTHING), EVERYTHING, strict=True)
    lower, upper = (widest if own is None else float(own) for own, widest in ends)
    if name not in starts or not ((lower < starts[name]) & (starts[name] < upper)).all():
        raise ModelError(f"{name} needs a start that lies strictly between its bounds, {lower:g} and {upper:g}.")
    return lower, upper


def _refuse_bad_start(at: Callable[[Floats], float], start: Floats) -> None:
    """Whatever the function raises here is its own fault, and reaches the user as it is."""
    if not math.isfinite(at_start := at(start)):
        raise ModelError(f"The log density is {at_start} at the start. Start where it is a finite number.")
    if at(start) != at_start:
        raise ModelError("The log density gave two values at the start. It must not be random.")


def _at_each(at: Callable[[Floats], float], *arguments: Value) -> Floats:
    """Far from the mass, an overflow or the log of a negative number means that the density is zero."""
    points = np.stack(np.broadcast_arrays(*arguments), axis=-1)
    logs = np.full(points.shape[:-1], -np.inf)
    for index in np.ndindex(logs.shape):
        try:
            logs[index] = at(points[index])
        except (ArithmeticError, ValueError):
            continue
    return np.where(logs < np.inf, logs, -np.inf)
