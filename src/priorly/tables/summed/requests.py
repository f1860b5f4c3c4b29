"""Aggregates by name. They speak of columns and labels, and so mean the same in every batch of rows."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Iterator
from typing import Literal, NamedTuple

from priorly.algebra.expression import ONE, Expr, Number, Symbol, call, head
from priorly.tables.symbols import Match


class Label(Symbol):
    """The label in a column. It can only be a key."""

    __slots__ = ()


class Present(Symbol):
    """1 where a `Column` or a `Label` is not missing, else 0."""

    __slots__ = ("subject",)

    def __init__(self, subject: Symbol) -> None:
        super().__init__(subject.name, subject)
        self.subject = subject


class Measure(NamedTuple):
    """By cell: the total of one expression; its ends; or, with the first as the weight, the moments of the others.

    The ends are three maxima: of minus the expression, of itself, and of whether it is undefined.
    """

    kind: Literal["total", "ends", "moments"]
    of: tuple[Expr, ...]

    def covers(self, other: Measure) -> bool:
        return (self.kind, self.of[0]) == (other.kind, other.of[0]) and set(other.of[1:]) <= set(self.of[1:])


class Request(NamedTuple):
    """The count, and perhaps a measure, in each cell of the rows that have every `present` symbol."""

    present: frozenset[Symbol]
    keys: tuple[Expr, ...]
    measure: Measure | None = None

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return *self.keys, *(self.measure.of if self.measure else ())


def sources_of(expressions: Iterable[Expr]) -> Iterator[Symbol]:
    """The `Column` and `Label` symbols that the expressions are computed from."""
    for symbol in (symbol for expr in expressions for symbol in expr.symbols):
        if isinstance(symbol, Present):
            yield symbol.subject
        else:
            yield Label(symbol.name) if isinstance(symbol, Match) else symbol


def follows(expr: Expr, keys: Container[Expr]) -> bool:
    """Whether the expression is constant wherever the keys are."""
    if expr in keys or isinstance(expr, Number):
        return True
    return all(follows(arg, keys) for arg in expr.args) if expr.args else next(sources_of([expr])) in keys


def scaled(expr: Expr) -> tuple[float, Expr]:
    """A number and a core whose product is the expression, so that -y, y / 2 and y share their aggregates."""
    if isinstance(expr, Number):
        return expr.value, ONE
    if head(expr) == "neg":
        factor, core = scaled(expr.args[0])
        return -factor, core
    if head(expr) in ("*", "weigh", "/"):
        (a, first), (b, last) = map(scaled, expr.args)
        if b and math.isfinite(a * b):
            return a / b if head(expr) == "/" else a * b, call(head(expr), first, last)
    return 1.0, expr
