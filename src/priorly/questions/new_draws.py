"""New draws that a question speaks of, and unknowns that no observation depends on."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial

import numpy as np

from priorly.algebra.expression import Expr, Number, Symbol, evaluate, substitute
from priorly.distributions.base import Distribution
from priorly.errors import ImproperError, QuestionError
from priorly.model.chain import Chain
from priorly.model.graph import Factor, Pick, Unknown, is_group_test, picked, unknowns_in
from priorly.model.laws import Evaluator, Law, Rewriter
from priorly.model.process import Between, Knots, together
from priorly.numerics.arrays import Floats, Integers
from priorly.tables.rows import Rows
from priorly.tables.symbols import Datum

_MOST_TOGETHER = 30


class Draw(Symbol):
    """A part of a new draw from a law. Those with equal keys are parts of the same draw."""

    __slots__ = ("key", "law", "part")

    def __init__(self, name: str, key: Hashable, law: Law, part: int = 0) -> None:
        # A rewritten law must make a different symbol, or `substitute` would keep the old one.
        super().__init__(name, key, part, law.expressions)
        self.key, self.law, self.part = (name, key), law, part


class ByRow(Datum):
    """What is known in each of some new rows."""

    __slots__ = ("values",)

    def __init__(self, datum: Datum, values: Floats) -> None:
        super().__init__(datum.columns, values.tobytes())
        self.values = values


class Extremum(Law):
    """The least or the greatest of several draws that share their arguments."""

    def __init__(self, base: Law, count: int, largest: bool) -> None:
        self.base, self.count, self.largest = base, count, largest
        self.name, self.expressions, self.discrete = base.name, base.expressions, base.discrete

    def log_density(self, *x: Expr) -> Expr:
        return self.method("log_density", x[0])

    def map(self, rewrite: Rewriter) -> Law:
        return Extremum(self.base.map(rewrite), self.count, self.largest)

    def realise(self, value: Evaluator) -> Distribution:
        from priorly.distributions.extreme import Extreme

        return Extreme(self.base.realise(value), self.count, self.largest)

    def bounds(self) -> tuple[Expr, Expr]:
        return self.base.bounds()


def at_groups(expr: Expr, level: Expr | None, rows: Rows | None, groups: Integers, chain: Chain) -> Expr:
    """An expression at some groups, one row each, with `Pick` for its indices and constants for its data."""

    def column(datum: Expr) -> Floats:
        if isinstance(datum, Number):
            return np.full(len(groups), datum.value)
        if isinstance(datum, ByRow):
            return datum.values[groups]
        assert rows is not None
        assert level is not None
        return groups.astype(float) if datum == level else rows.totals([level], datum)[groups]

    def replace(node: Expr) -> Expr | None:
        if isinstance(node, Unknown) and node.index is not None and not isinstance(node.index, Pick):
            return Unknown(node.name, Pick(column(node.index).astype(np.intp)))
        if is_group_test(node) and np.ptp(others := 1.0 * (column(node.args[0]) != column(node.args[1]))) == 0:
            return Number(others[0])
        if isinstance(node, Draw):
            return Draw(*node.key, node.law.map(lambda argument: substitute(argument, replace)), node.part)
        return chain.constant(column(node)[None]) if isinstance(node, Datum) else None

    return substitute(expr, replace)


def expand_draws(expr: Expr, restate: Callable[[Law], Law], chain: Chain) -> Expr:
    """Turn new draws into variables of the chain."""
    while draws := [s for s in _symbols(expr, chain) if isinstance(s, Draw) and not isinstance(s.law, Between)]:
        # A draw that others depend on waits for them, so that all its parts are asked for together.
        waiting = {ancestor.key for draw in draws for ancestor in _ancestors(draw)}
        by_key: dict[Hashable, list[Draw]] = {}
        for draw in draws:
            if draw.key not in waiting:
                by_key.setdefault(draw.key, []).append(draw)
        replacements: dict[Expr, Expr] = {}
        for parts in by_key.values():
            law = restate(parts[0].law)
            replacements |= dict(zip(parts, _represent(law, [part.part for part in parts], chain), strict=True))
        (expr,) = chain.substitute([expr], replacements)
    return expr


def process_at(knots: Knots, inputs: Sequence[Expr]) -> Expr:
    if all(isinstance(own, Number) for own in inputs):
        for at in np.flatnonzero((knots.points == [evaluate(own, {}) for own in inputs]).all(axis=1)).tolist():
            return knots.values[at]
    return Draw(knots.name, tuple(inputs), Between(knots, [*knots.arguments, *inputs, *knots.values]))


def processes_in(expressions: Iterable[Expr]) -> dict[Expr, Between]:
    """The values of Gaussian processes between their knots."""
    draws = (symbol for expr in expressions for symbol in expr.symbols if isinstance(symbol, Draw))
    return {draw: draw.law for draw in draws if isinstance(draw.law, Between)}


def expand_processes(expr: Expr, chain: Chain) -> Expr:
    """They come after all that may hold them, so that the values of each are drawn together."""
    draws = processes_in(chain.inputs([expr]))
    for knots in dict.fromkeys(law.knots for law in draws.values()):
        laws = {draw: law for draw, law in draws.items() if law.knots is knots}
        if len(laws) > _MOST_TOGETHER:
            raise QuestionError(
                f"A question may take a GP at {_MOST_TOGETHER} new inputs. For more, use predict with --by or --out."
            )
        (expr,) = chain.substitute([expr], dict(zip(laws, together(list(laws.values()), chain), strict=True)))
    return expr


def expand_unseen(expr: Expr, unseen: Sequence[Factor], chain: Chain) -> Expr:
    """The same for unknowns whose law is still their prior."""
    for factor in reversed(unseen):
        names, level = factor.defines, unknowns_in(factor.targets)[0].index
        used = [s for s in _symbols(expr, chain) if isinstance(s, Unknown) and s.name in names]
        replacements: dict[Expr, Expr] = {}
        for index in dict.fromkeys(unknown.index for unknown in used):
            own = [unknown for unknown in used if unknown.index == index]
            law = factor.law.map(partial(at_groups, level=level, rows=factor.rows, groups=picked(index), chain=chain))
            replacements |= dict(zip(own, _represent(law, [names.index(u.name) for u in own], chain), strict=True))
        (expr,) = chain.substitute([expr], replacements)
    return expr


def _symbols(expr: Expr, chain: Chain) -> list[Symbol]:
    return list(dict.fromkeys(symbol for part in chain.inputs([expr]) for symbol in part.symbols))


def _ancestors(draw: Draw) -> list[Draw]:
    parents = [s for expr in draw.law.expressions for s in expr.symbols if isinstance(s, Draw)]
    return [*parents, *(ancestor for parent in parents for ancestor in _ancestors(parent))]


def _represent(law: Law, parts: Sequence[int], chain: Chain) -> list[Expr]:
    if not law.proper:
        raise ImproperError(f"The prior {law.name} is improper, so it gives no probabilities or moments without data.")
    return law.represent(parts, chain)
