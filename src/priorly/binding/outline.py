"""Statements sorted out by their spelling alone: what each one declares, and in what order they can be bound."""

from __future__ import annotations

import graphlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from priorly.errors import ModelError, Place
from priorly.notation.dependence import components
from priorly.notation.syntax import SUMMARIES, Node, Statement

SMOOTHS = ("GP", "Spline")
SQUARES = "sum of squares"
Graph = dict[int, list[int]]


class Declaration(NamedTuple):
    """One target of a statement, with what it is given."""

    target: Node
    names: tuple[str, ...]
    """The names that it declares: none if the target is an expression, several if it is a list."""
    groups: tuple[Node, ...]
    """The columns in its index."""
    random: bool
    value: Node
    place: Place
    needs: tuple[str, ...]
    """The names that it uses. A censoring condition or a Density may hold its own names, which do not count."""
    lags: tuple[str, ...] = ()
    """Those of them at which it only looks back, as in m[year - 1]."""

    @property
    def title(self) -> str:
        return self.names[0] if len(self.names) == 1 else self.target.source

    @property
    def law(self) -> Node:
        """What stands right of `~`, without its number of copies."""
        copied = self.value.kind in ("copies", "power") and self.value.children[0].kind in ("call", "sum")
        return self.value.children[0] if copied else self.value

    @property
    def spelling(self) -> str:
        """The target as the notation would spell it. The parts of a product have no text of their own."""
        base, *index = self.target.children if self.target.kind == "index" else (self.target,)
        unwritten = index and base.place == self.target.place
        return f"{base.source}[{index[0].word}]" if unwritten else self.target.source


class Outline:
    """`is_column` says whether the table has a column for a name."""

    def __init__(self, statements: Sequence[Statement], is_column: Callable[[str], bool]) -> None:
        self.summaries: dict[str, dict[str, Node]] = {}
        self.declarations: list[Declaration] = []
        values = [(t.word, s.value) for s in statements if not s.random for t in s.targets if t.kind == "name"]
        self.defined = {name for name, _ in values}
        self._is_column = is_column
        self._numbers = {name for name, value in values if value.kind == "number"}
        for statement in statements:
            for target in statement.targets:
                if not statement.random and target.kind == "call":
                    self._add_summary(target, statement.value)
                else:
                    self.declarations += self._declare(target, statement.value, statement)
        self._by_name: dict[str, list[Declaration]] = {}
        for declaration in self.declarations:
            for name in declaration.names:
                if any(d.random == declaration.random and name in d.names for d in self._by_name.get(name, [])):
                    given = "a distribution" if declaration.random else "a value"
                    raise ModelError(f"{name} is given {given} twice. Remove one.", declaration.target.place)
                self._by_name.setdefault(name, []).append(declaration)
                if name.endswith("]") and "[" in name:
                    self._by_name.setdefault(name.partition("[")[0], []).append(declaration)
        self.used = {name for declaration in self.declarations for name in declaration.needs}
        self.used |= {n.word for given in self.summaries.values() for node in given.values() for n in node.names()}

    def declares(self, name: str) -> bool:
        return name in self._by_name

    def declaring(self, node: Node) -> list[Declaration]:
        """Those of a name, with or without an index: of the one part that it picks, if that was declared alone."""
        base, *index = node.children if node.kind == "index" else (node,)
        if base.kind != "name":
            return []
        part = f"{base.word}[{','.join(label.word if label.words else '' for label in index)}]"
        return self._declaring([part if part in self._by_name else base.word])

    def overrides(self, declaration: Declaration) -> list[Declaration]:
        """The statements for single labels of its name, as b[A] = 0 is beside b[g] ~ Normal(0, 1)."""
        return [d for d in self._by_name.get(declaration.title, []) if declaration.title not in d.names]

    def is_step(self, node: Node) -> bool:
        """Whether it is a name plus or minus numbers, as year - 1 is."""
        if node.kind != "sum" or not self.is_grouping(first := node.children[0]) or first.word in self._numbers:
            return False
        return all(
            own.kind == "number" or (own.kind == "name" and own.word in self._numbers) for own in node.children[1:]
        )

    @cached_property
    def _nodes(self) -> list[Node]:
        return [node for d in self.declarations for own in (d.target, d.value) for node in own.within()]

    @cached_property
    def steps(self) -> list[tuple[Node, int]]:
        """Each name whose index holds a step, and the position of that."""
        indexed = [node for node in self._nodes if node.kind == "index" and node.base]
        return [(node, at) for node in indexed for at, own in enumerate(node.children[1:]) if self.is_step(own)]

    @cached_property
    def times(self) -> dict[tuple[str, ...], int]:
        """For each index in which a repeated name takes a step of its own, the position of the time."""
        found: dict[tuple[str, ...], int] = {}
        for node, at in self.steps:
            for own in self._declaring([node.base]):
                words = tuple(group.word for group in own.groups)
                is_own = words[at : at + 1] == node.children[at + 1].children[0].words
                if is_own and found.setdefault(words, at) != at:
                    raise ModelError("Only one column of an index can take steps. For a map, use ICAR.", node.place)
        return found

    @property
    def links_rows(self) -> bool:
        """Whether it may, so that its table has to be read and not only summed."""
        stepped = {node.base for node, _ in self.steps}
        return (
            bool(self.times)
            or any(not self.declares(name) or self._is_column(name) or name in self.defined for name in stepped)
            or any(own.value.callee in SMOOTHS for own in self.declarations)
            or any(node.callee == "cumsum" for node in self._nodes)
        )

    @cached_property
    def running(self) -> list[str]:
        """The definitions that have a meaning only within differential equations, each after those that it needs."""
        return [own.title for own in self.order if own.value.kind in ("running", "initial")]

    @cached_property
    def blocks(self) -> list[list[Declaration]]:
        """Each after those that it needs, and otherwise as written. Those in one block look back at each other."""
        every, now = self._graph(lambda d: d.needs), self._graph(lambda d: [n for n in d.needs if n not in d.lags])
        plain = self._sorted(now)  # A circle without a lag is refused.
        if every == now:
            return [[self.declarations[at]] for at in plain]
        return [self._within_block(members, every, now) for members in components(every)]

    def _within_block(self, members: list[int], every: Graph, now: Graph) -> list[Declaration]:
        """A series is bound before its law is read, but a definition has to come before all its uses, if it can."""
        in_time = {at: [own for own in now[at] if own in members] for at in members}
        defined = {
            at: [own for own in every[at] if own in members and not self.declarations[own].random] for at in members
        }
        try:
            order = list(graphlib.TopologicalSorter({at: in_time[at] + defined[at] for at in members}).static_order())
        except graphlib.CycleError:
            order = self._sorted(in_time)
        return [self.declarations[at] for at in order]

    @cached_property
    def order(self) -> list[Declaration]:
        return [declaration for block in self.blocks for declaration in block]

    def looks_back(self, block: Sequence[Declaration]) -> bool:
        """At itself, as a series or a recursion does."""
        return any(own.groups and own.title in other.lags for own in block for other in block)

    def starts_series(self, declaration: Declaration) -> bool:
        """Whether it gives a distribution to a step of one."""
        return declaration.random and id(declaration) in self._starts

    @cached_property
    def _starts(self) -> set[int]:
        series = [own for block in self.blocks if self.looks_back(block) for own in block if own.random and own.groups]
        return {id(start) for own in series for start in self.overrides(own)}

    def _graph(self, needs: Callable[[Declaration], Sequence[str]]) -> Graph:
        """By position, the declarations that each comes after. A column is there before any statement about it."""
        position = {id(declaration): at for at, declaration in enumerate(self.declarations)}
        graph: Graph = {}
        for at, declaration in enumerate(self.declarations):
            before = self.overrides(declaration)
            for name in needs(declaration):
                is_lag = name in declaration.lags and (self._is_column(name) or name in self.defined)
                before += [own for own in self._declaring([name]) if not (is_lag and own.random and not own.groups)]
            if declaration.random:
                summaries = [node for name in declaration.names for node in self.summaries.get(name, {}).values()]
                before += [other for other in self._declaring(declaration.names) if not other.random]
                before += self._declaring(name.word for node in summaries for name in node.names())
            graph[at] = [position[id(other)] for other in before]
        return graph

    def _sorted(self, graph: Graph) -> list[int]:
        try:
            return list(graphlib.TopologicalSorter(graph).static_order())
        except graphlib.CycleError as error:
            circle = [self.declarations[at] for at in reversed(error.args[1])]
            raise ModelError(
                f"The model is circular: {' depends on '.join(declaration.title for declaration in circle)}. "
                "Give one of them a distribution or a value that stands alone, or a new name.",
                circle[0].place,
            ) from None

    def _declaring(self, names: Iterable[str]) -> list[Declaration]:
        return [declaration for name in names for declaration in self._by_name.get(name, [])]

    def _add_summary(self, target: Node, value: Node) -> None:
        subject, key = target.children[-1], target.callee
        if key == "sum" and subject.kind == "power" and subject.children[1].source == "2":
            subject, key = subject.children[0], SQUARES
        if target.callee not in SUMMARIES or len(target.children) != 2 or subject.kind != "name":
            raise ModelError(
                "A definition has a name on its left, or a function of one new name, as in log(m) = a. "
                "Data can be summarised as n(x), sum(x), sum(x^2), mean(x), sd(x) and var(x), for a name x.",
                target.place,
            )
        given = self.summaries.setdefault(subject.word, {})
        if key in given:
            raise ModelError(f"{target.source} is given twice. Remove one.", target.place)
        given[key] = value

    def _declare(self, target: Node, value: Node, statement: Statement) -> Iterator[Declaration]:
        several = target.kind in ("tuple", "list")
        if statement.random and (value.kind == "tensor" or (several and value.kind in ("copies", "power"))):
            yield from self._declare_product(target, value, statement)
            return
        base, index = (target.children[0], target.children[1:]) if target.kind == "index" else (target, ())
        names: tuple[str, ...] = ()
        if several and statement.random and all(child.kind == "name" for child in target.children):
            names = tuple(child.word for child in target.children)
        elif base.kind == "name" and all(self.is_grouping(node) for node in index):
            names = (base.word,)
        elif base.kind == "name" and base.word not in self.defined and all(node.words for node in index):
            names, index = (f"{base.word}[{','.join(node.word for node in index)}]",), ()
        elif not statement.random:
            raise ModelError("Only a name, such as k or theta[group], can stand left of =.", target.place)
        groups, inputs = (index, (value, *index)) if names else ((), (value, target))
        needs = tuple(dict.fromkeys(name for node in inputs for name in _names(node, names)))
        if any(node.callee == "Density" for node in value.within()):
            needs = tuple(name for name in needs if name not in names)
        now = {name for node in inputs for name in _names(node, names, is_lag=self._is_lag)}
        lags = tuple(name for name in needs if name not in now)
        yield Declaration(target, names, groups, statement.random, value, statement.place, needs, lags)

    def _is_lag(self, node: Node) -> bool:
        """Or a column's value in a row that is given by its number."""
        base, *index = node.children
        if base.kind == "name" and self._is_column(base.word) and [own.kind for own in index] == ["number"]:
            return True
        return any(self.is_step(own) and "+" not in own.words for own in index)

    def is_grouping(self, node: Node) -> bool:
        return node.kind == "name" and (node.word == "row" or node.word in self.defined or self._is_column(node.word))

    def _declare_product(self, target: Node, value: Node, statement: Statement) -> Iterator[Declaration]:
        parts = list(target.children)
        if value.kind != "tensor":
            count = value.children[1]
            laws = [value.children[0]] * len(parts) if count.words == (str(len(parts)),) else []
        else:
            laws = list(value.children)
        if target.kind == "name":
            labels = [Node("number", (str(k),), (), target.place) for k in range(1, len(laws) + 1)]
            parts = [Node("index", (), (target, label), target.place) for label in labels]
        elif target.kind not in ("tuple", "list") or len(parts) != len(laws):
            raise ModelError("A product of distributions needs one name for each, as in (p, r) ~ A ⊗ B.", target.place)
        for part, law in zip(parts, laws, strict=True):
            yield from self._declare(part, law, statement)


def _names(
    node: Node, own: tuple[str, ...], censored: bool = False, is_lag: Callable[[Node], bool] = lambda _: False
) -> Iterator[str]:
    """Without those whose index `is_lag`."""
    if node.kind == "keyword" and node.children[0].word in ("right", "left", *["upper"] * censored):
        yield from (name.word for name in node.names() if name.word not in own)
    elif node.kind == "name":
        yield node.word
    elif node.kind == "index" and node.base and f"{node.base}[" in "".join(own):
        yield f"{node.base}[{','.join(child.source for child in node.children[1:])}]"
    else:
        for child in node.children[1:] if node.kind == "index" and is_lag(node) else node.operands:
            yield from _names(child, own, node.callee == "Censored", is_lag)
