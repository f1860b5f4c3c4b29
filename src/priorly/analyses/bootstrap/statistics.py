"""Statistics as symbols, the scope in which mean(x) is one, and the expressions and definitions that ask for them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from priorly.algebra.expression import ONE, Expr, Symbol, call, head, substitute
from priorly.algebra.operations import TESTS
from priorly.analyses.definitions import in_order
from priorly.binding.indexing import label_position
from priorly.binding.roles import Header
from priorly.binding.scope import FUNCTIONS, Scope
from priorly.errors import ModelError, NotationError
from priorly.model.graph import data_in
from priorly.model.vectors import Nested
from priorly.notation.parser import parse_assessment
from priorly.notation.syntax import Node
from priorly.posterior.forms import as_equality
from priorly.posterior.marginal import check_level
from priorly.tables.data import Data
from priorly.tables.symbols import Match
from priorly.wording import listing, nearest

SPELLINGS = {
    "mean": "mean(x)",
    "median": "median(x)",
    "quantile": "quantile(x, q)",
    "sd": "sd(x)",
    "var": "var(x)",
    "cov": "cov(x, y)",
    "cor": "cor(x, y)",
    "slope": "slope(y, x, ...)",
    "intercept": "intercept(y, x, ...)",
}


class Statistic(Symbol):
    """A functional of the weighted rows that meet a condition: of all of them, of each group's, or of one `group`'s."""

    __slots__ = ("columns", "condition", "group", "kind", "probability")

    def __init__(
        self,
        text: str,
        kind: str,
        columns: tuple[Expr, ...] = (),
        condition: Expr = ONE,
        probability: float = 0.5,
        group: str | None = None,
    ) -> None:
        super().__init__(kind, columns, condition, probability, group)
        self.name, self.kind, self.columns = text, kind, columns
        self.condition, self.probability, self.group = condition, probability, group

    def within(self, group: str | None) -> Statistic:
        return Statistic(f"{self.name}[{group}]", self.kind, self.columns, self.condition, self.probability, group)


def statistics_in(expressions: Iterable[Expr]) -> list[Statistic]:
    return list(dict.fromkeys(s for expr in expressions for s in expr.symbols if isinstance(s, Statistic)))


class StatisticScope(Scope):
    def __init__(self, data: Data, by: tuple[str, ...]) -> None:
        super().__init__(data, Header(data.names))
        self.by = by

    def quantity(self, node: Node) -> Expr:
        """An expression in statistics alone."""
        expr = self.scalar(node)
        if loose := data_in([expr]):
            raise ModelError(
                f"{loose[0].name} has a value in each row, so this is not one quantity. "
                "Put it within a statistic, such as mean(...).",
                node.place,
            )
        return expr

    def _call(self, node: Node, vector: bool) -> Nested:
        name = node.callee
        if name in SPELLINGS:
            return self._statistic(node)
        if name in FUNCTIONS or name == "dot" or (name in ("min", "max") and len(node.children) > 2):
            return super()._call(node, vector)
        raise ModelError(
            f"The bootstrap has no {name}(...).{nearest(name, [*SPELLINGS, *FUNCTIONS])} "
            f"Its statistics are {listing([*SPELLINGS])}."
        )

    def _statistic(self, node: Node) -> Statistic:
        kind, spelling = node.callee, SPELLINGS[node.callee]
        arguments = [child.children[0] if child.kind == "given" else child for child in node.children[1:]]
        condition = ONE
        for given in (child for child in node.children[1:] if child.kind == "given"):
            test = self._condition(as_equality(given.children[1]))
            condition = test if condition == ONE else call("and", condition, test)
        if regression := "..." in spelling:
            arguments[1:] = [part for a in arguments[1:] for part in (a.children if a.kind == "list" else [a])]
        needed = 1 + ("," in spelling)
        if len(arguments) < needed or (len(arguments) > needed and not regression):
            raise ModelError(f"Write {spelling}.")
        probability = self.constant(arguments.pop()) if kind == "quantile" else 0.5
        check_level(probability)
        columns = tuple(map(self._in_rows, arguments))
        if not data_in([*columns, condition]):
            raise ModelError(f"{node.source} uses no column of the table.")
        return Statistic(node.source, "quantile" if kind == "median" else kind, columns, condition, probability)

    def _in_rows(self, node: Node) -> Expr:
        if inner := statistics_in([expr := self.scalar(node)]):
            raise ModelError(
                f"{inner[0].name} changes with the weights, so it cannot stand within another statistic. "
                "Put a number in its place, or give priorly.bootstrap a Python function.",
                node.place,
            )
        return expr

    def _condition(self, node: Node) -> Expr:
        test = self._in_rows(node)
        if head(test) in TESTS or isinstance(test, Match):
            return test
        raise ModelError('After | comes a comparison of a column, such as x > 0 or arm == "B".', node.place)

    def _index(self, node: Node, vector: bool) -> Nested:
        base, *index = node.children
        if base.kind == "name" and (base.word not in {*self.definitions, *self.bindings}):
            return super()._index(node, vector)
        if not (statistics := statistics_in([expr := self.scalar(base)])):
            return super()._index(node, vector)
        if not self.by:
            raise ModelError(f"{base.source} has no groups to pick from. Give their column with --by.")
        levels: Sequence[str] = self.data.labels(self.by).levels
        label = ",".join(part.word if part.kind in ("name", "text") else part.source for part in index)
        group = levels[label_position(label, levels, ", ".join(self.by))]
        return substitute(expr, {s: s.within(group) for s in statistics if s.group is None})


class Entry(NamedTuple):
    """An expression under its text as typed, or a definition under its name."""

    name: str
    value: Node
    target: Node | None = None


def parse_request(text: str) -> list[Entry]:
    entries = list(map(_entry, parse_assessment(text)))
    if not entries:
        raise NotationError("There is no statistic. Write one such as mean(hours), or several with ; between them.")
    return entries


def definitions(entries: Sequence[Entry]) -> list[Entry]:
    """Each after those that it uses."""
    named: dict[str, Entry] = {}
    for entry in entries:
        if entry.target and named.setdefault(entry.name, entry) is not entry:
            raise ModelError(f"{entry.name} is defined twice. Rename one.", entry.target.place)
    return [named[name] for name in in_order({name: own.value for name, own in named.items()}, "Rename it.")]


def _entry(claim: Node) -> Entry:
    first, *others = claim.children
    if not others:
        return Entry(claim.source, first)
    if claim.word != "=":
        raise ModelError(
            "The bootstrap takes statistics such as mean(x), and no model. For that, use fit.", claim.place
        )
    if len(others) > 1 or first.kind != "name":
        raise ModelError("Only one plain name can be defined, as in gap = mean(x) - mean(y).", first.place)
    return Entry(first.word, others[0], first)
