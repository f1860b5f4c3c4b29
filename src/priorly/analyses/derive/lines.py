"""A statement as a derivation sees it: a law with its numbers held as numerals, and sums over its rows as symbols."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import count

from priorly.algebra.calculus import derivative
from priorly.algebra.expression import ONE, ZERO, Expr, Number, Symbol, add, call, head, substitute
from priorly.algebra.letters import Term, simplified, terms_of
from priorly.algebra.operations import TESTS
from priorly.algebra.printing import Aggregate, Numeral
from priorly.algebra.ranges import Range, Ranges
from priorly.algebra.separation import CONSTANT, as_expression, assemble, separate
from priorly.elimination.step import Declined
from priorly.errors import DataError
from priorly.model.built_laws import Bounded, Mixed
from priorly.model.graph import Factor, Parameter, Unknown, unknowns_in
from priorly.model.laws import Categorical, Law, Named
from priorly.model.vector_laws import Dirichlet, Multinomial
from priorly.tables.rows import Rows
from priorly.tables.symbols import Datum, Level, marks_gaps

LONGEST = 150
"""The most terms in a formula that is written out."""
_MOST_EXPANDED = 20
"""Terms in a sum over rows that is multiplied out, which may take a pass over the rows for each."""
_DIGITS = 7
"""A number with no more than these is taken to have been typed."""


class Letter(Datum):
    """A name with no value, which is the same in every row. The root of its square is taken to be itself."""

    __slots__ = ()
    positive = True

    def __init__(self, name: str) -> None:
        super().__init__((name,))


class Members(Symbol):
    """A repeated unknown, within a sum over its groups."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Line:
    factor: Factor
    many: bool
    """Whether it stands for several rows or groups."""
    index: Expr | None
    """That of the unknowns of which each of its rows has its own."""
    margins: Sequence[Expr]
    """The density is zero where one is negative."""
    rows: Rows | None = None
    """If it has values."""
    summaries: Mapping[str, Expr] = field(default_factory=dict)
    group: Expr | None = None
    """The index that is the same in all its rows."""

    @classmethod
    def of(cls, factor: Factor) -> Line:
        index = None if factor.observed else unknowns_in(factor.targets)[0].index
        return cls(factor, factor.rows.count > 1, index, [r.margin for r in factor.restrictions], factor.rows)

    @cached_property
    def law(self) -> Law:
        """With numerals for its arguments, so that a formula shows where each number comes from."""
        law, places = self.factor.law, count()
        if not isinstance(law, Named | Mixed | Bounded | Categorical | Dirichlet | Multinomial):
            return law
        return law.map(lambda argument: _numeral(argument, (self.factor.name, next(places))))

    def within(self, index: Expr | None) -> Line:
        """The rows of one group, which is the first if there are values."""
        if index is None or isinstance(index, Number):
            return self
        if self.rows is None or not isinstance(index, Level) or marks_gaps(index):
            return replace(self, many=self.many and index != self.index, group=index, rows=None, summaries={})
        rows = self.rows.where(call("==", index, 0))
        return replace(self, many=rows.count > 1, rows=rows, group=index)

    def holding(self, name: str) -> Unknown:
        """The unknown of this name, as the statement indexes it."""
        own, *others = (unknown for unknown in self.factor.symbols if unknown.name == name)
        if others:
            raise Declined(f"{self.factor.name} depends on more than one {name} in a row")
        return own

    def varies(self, expr: Expr) -> bool:
        """Whether it may differ from row to row."""
        return any(
            _is_column(symbol)
            or isinstance(symbol, Members)
            or (isinstance(symbol, Unknown) and isinstance(symbol.index, Datum) and symbol.index != self.group)
            for symbol in expr.symbols
        )

    @property
    def n(self) -> Expr:
        subject = next(iter(self.factor.targets[0].symbols), Symbol(self.factor.name))
        return self.aggregate("n", subject) if self.many else ONE

    def total(self, expr: Expr) -> Expr:
        """The sum over the rows, with what is the same in all of them taken outside."""
        if not self.many:
            return simplified(substitute(simplified(expr), self._in_the_row))
        parts = []
        for term in _merged(terms_of(expr)):
            body = term.having(self.varies)
            if head(body) == "+" and any(head(own) == "log" and not self.varies(own) for own in body.args):
                summed = self.total(body)
            else:
                summed = self.n if body == ONE else self.aggregate("sum", body)
            parts.append(Number(term.number) * summed * term.having(lambda factor: not self.varies(factor)))
        return simplified(add(*parts))

    def is_above(self, end: Expr) -> bool:
        """Whether no observed value is below it, as is assumed of letters."""
        with suppress(DataError):
            return self.rows is None or (
                isinstance(end, Number) and self.rows.range(self.factor.targets[0])[0] >= end.value
            )
        return False

    def extreme(self, function: str, expr: Expr) -> Expr:
        """The min or max over the rows."""
        if self.many and self.varies(expr):
            return self.aggregate(function, simplified(expr))
        return replace(self, many=False).total(expr)

    def means_in(self, expr: Expr) -> dict[Expr, Expr]:
        """Each sum of one of its columns, as its n times its mean."""
        sums = [s for s in expr.symbols if isinstance(s, Aggregate) and (s.function, s.owner) == ("sum", self._owner)]
        return {s: self.n * self.aggregate("mean", s.body) for s in sums if not s.body.args}

    def aggregate(self, function: str, body: Expr) -> Aggregate:
        if (key := (function, body)) not in self._aggregates:
            # A sum over the groups is of the name alone, and one over rows is of the group that each belongs to.
            own = [] if self.factor.observed else [u for u in unknowns_in([body]) if u.index == self.index]
            bare = substitute(body, {unknown: Members(unknown.name) for unknown in own})
            self._aggregates[key] = Aggregate(function, bare, self._owner, self._value(function, body))
        return self._aggregates[key]

    @cached_property
    def _aggregates(self) -> dict[tuple[str, Expr], Aggregate]:
        return {}

    @property
    def _owner(self) -> tuple[str, Expr | None]:
        return self.factor.name, self.group

    def _in_the_row(self, node: Expr) -> Expr | None:
        if (not node.args or head(node) in TESTS) and self.varies(node):
            value = self._value("sum", node)
            return None if value is None else Aggregate("", node, self._owner, value)
        return None

    def _value(self, function: str, body: Expr) -> Expr | None:
        if function == "n":
            return self.summaries.get("n") if self.rows is None else Number(self.rows.count)
        if function == "mean":
            total, n = self._value("sum", body), self._value("n", body)
            return self.summaries.get("mean") if total is None or n is None else simplified(total / n)
        body = substitute(body, _number)
        if self.rows is None:
            return self._summarised(body) if function == "sum" else None
        with suppress(DataError):  # A saved fit may lack this sum.
            if all(map(_is_column, body.symbols)):
                total = self.rows.totals([], body)[0] if function == "sum" else None
                return Number(float(self.rows.range(body)[function == "max"] if total is None else total))
            if function == "sum" and self.many and body.size <= _MOST_EXPANDED:
                return self._expanded(self.rows, body)
        return None

    def _expanded(self, rows: Rows, body: Expr) -> Expr | None:
        """The sum of a multiple of letters and unknowns, or of the square of a column less one of those."""
        others = [symbol for symbol in body.symbols if not _is_column(symbol)]
        if any(map(self.varies, others)):
            return None
        squared = head(body) == "^" and body.args[1] == Number(2)
        terms = separate(body.args[0] if squared else body, others, lambda _: None)
        if any(self.varies(as_expression(monomial)) for monomial in terms):
            return None
        if not squared:
            return simplified(add(*(float(rows.totals([], c)[0]) * as_expression(m) for m, c in terms.items())))
        column = terms.pop(CONSTANT, ZERO)
        if not column.symbols or self.varies(rest := assemble(terms)):
            return None
        count, mean, root = rows.moments([], ONE, [column])
        return simplified(float(root.sum() ** 2) + float(count[0]) * (float(mean[0, 0]) + rest) ** 2)

    def _summarised(self, body: Expr) -> Expr | None:
        """The sum of a polynomial of degree two at most."""
        x, given = self.factor.targets[0], self.summaries
        if body == x and "sum" in given:
            return given["sum"]
        if "n" not in given or given.keys().isdisjoint(["sum", "mean"]) or not isinstance(x, Symbol):
            return None
        n, curvature = given["n"], simplified(derivative(simplified(derivative(body, x)), x))
        at_mean = substitute(body, {x: given["mean"] if "mean" in given else given["sum"] / n})
        if self.varies(curvature) or self.varies(at_mean) or (curvature != ZERO and "sd" not in given):
            return None
        return simplified(n * at_mean + curvature / 2 * (n - 1) * given.get("sd", ZERO) ** 2)


@dataclass(frozen=True)
class Board:
    """The statements of a model, and the ranges of its unknowns."""

    lines: Sequence[Line]
    parameters: Mapping[str, Parameter]
    letters: Mapping[Expr, Range] = field(default_factory=dict)
    """The ranges that their uses give them."""

    @property
    def priors(self) -> list[Line]:
        return [line for line in self.lines if not line.factor.observed and not line.factor.law.estimated]

    def children(self, prior: Line) -> list[Line]:
        """The other statements that hold its unknowns, each for the rows of one group."""
        found, names = [], set(prior.factor.defines)
        for line in (line for line in self.lines if line is not prior):
            own = [u.index for u in line.factor.symbols if u.name in names]
            own = [index for index in own if not isinstance(index, Number) or index == ZERO]
            found += [line.within(own[0])] if own else []
        return [line for line in found if line.rows is None or line.rows.count]

    @property
    def ranges(self) -> Ranges:
        def known(expr: Expr) -> Range | None:
            if isinstance(expr, Numeral):
                return expr.value, expr.value
            return self.parameters[expr.name].range if isinstance(expr, Unknown) else self.letters.get(expr)

        return known


def components(law: Law) -> list[tuple[Expr, Law]]:
    """With their weights. A law that is no mixture has one."""
    return list(zip(law.weights, law.components, strict=True)) if isinstance(law, Mixed) else [(ONE, law)]


def _is_column(symbol: Symbol) -> bool:
    return isinstance(symbol, Datum) and not isinstance(symbol, Letter)


def _merged(terms: list[Term]) -> list[Term]:
    """With two terms that differ only in a test and its opposite as one."""
    for term in terms:
        for test in (factor for factor in term.powers if head(factor) in TESTS):
            rest = {factor: power for factor, power in term.powers.items() if factor != test}
            twin = Term(term.number, {**rest, simplified(call("==", test, 0)): Fraction(1)})
            if twin in terms:
                return _merged([Term(term.number, rest), *(own for own in terms if own not in (term, twin))])
    return terms


def _number(node: Expr) -> Expr | None:
    return Number(node.value) if isinstance(node, Numeral) else node.value if isinstance(node, Aggregate) else None


def _numeral(argument: Expr, place: tuple[str, int]) -> Expr:
    """An sd or a rate that was typed as a variance, a precision or a scale is written in that again."""
    if not isinstance(argument, Number) or argument in (ZERO, ONE) or not math.isfinite(value := argument.value):
        return argument
    forms: list[tuple[int, Callable[[Expr], Expr]]] = [
        (1, lambda x: x),
        (-1, lambda x: 1 / x),
        (2, lambda x: call("sqrt", x)),
        (-2, lambda x: 1 / call("sqrt", x)),
    ]
    for power, form in forms if 1e-100 < value < 1e100 else ():
        if math.isclose(typed := float(f"{value**power:.{_DIGITS}g}"), value**power, rel_tol=1e-14):
            return form(Numeral(typed, place))
    return Numeral(value, place)
