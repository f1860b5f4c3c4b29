"""What the names of a model have been declared to be."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from priorly.algebra.expression import Expr
from priorly.binding.outline import Outline
from priorly.binding.roles import Header
from priorly.errors import ModelError
from priorly.model.graph import Parameter, data_in, is_known
from priorly.model.vectors import Nested
from priorly.notation.syntax import Node
from priorly.tables.data import Data
from priorly.tables.symbols import Column, Level

if TYPE_CHECKING:
    from priorly.model.equations import System

MAX_TERMS = 200_000
MAX_DEPTH = 100
"""Of a model or a question with its vectors written out, since a short text can stand for a vast one."""


class Binding(NamedTuple):
    """What a declared name stands for."""

    value: Nested
    level: Level | None = None
    """For a repeated name, the index in terms of which `value` is written."""
    copies: bool = False
    """Whether it was repeated by `^n`, and so is a vector that needs no index."""


class Declared(ABC):
    has_rows = True
    """Whether a name in an index may be a column. In a question it is always a label."""

    def __init__(self, data: Data, header: Header, outline: Outline | None = None) -> None:
        self.data, self.header, self.outline = data, header, outline or Outline((), header.has)
        self.bindings: dict[str, Binding] = {}
        self.parameters: dict[str, Parameter] = {}
        self.definitions: dict[str, Node] = {}
        """Definitions without an index, which are bound anew for each use as a vector."""
        self.part_labels: dict[str, Sequence[str]] = {}
        """The labels of a vector's parts, where a Categorical gave it some."""
        self.value_labels: dict[str, dict[str, Expr]] = {}
        """For each unknown whose values have labels, the value of each label."""
        self.simplices: list[list[str]] = []
        """The names of the parts of each Dirichlet unknown."""
        self.ascending: list[list[str]] = []
        """The same for each Ordered one."""
        self.inputs: dict[str, Sequence[Expr]] = {}
        """For the index of a GP or a spline, by its name, the numbers that it stands for."""
        self.summaries: dict[str, Mapping[str, float]] = {}
        self.running: Mapping[str, Expr] = {}
        """Within a differential equation, the time and the states."""
        self.systems: dict[tuple[Expr, ...], System] = {}
        """Such equations by their rates and first values, so that their states share one solution."""
        self.terms = self._depth = 0

    @abstractmethod
    def scalar(self, node: Node) -> Expr: ...

    @abstractmethod
    def vector(self, node: Node) -> Nested: ...

    @abstractmethod
    def running_with(self, running: Mapping[str, Expr]) -> Declared:
        """One in which the right side of a differential equation is read."""

    def spelt_out(self, node: Node) -> Node:
        """What a name was defined as, through any other names; else the node itself."""
        while node.kind == "name" and node.word in self.definitions:
            node = self.definitions[node.word]
        return node

    def label_column(self, node: Node) -> str | None:
        """The column of labels that a name stands for, if it stands for one."""
        name = node.word if node.kind == "name" else ""
        if name in self.definitions:
            value = self.scalar(node)
            if isinstance(value, Column):
                return value.name
            if not is_known(value) or not value.symbols:
                return None
            self.data.derive(name, value, data_in([value]))
            return name
        if not name or (name in self.bindings and not isinstance(self.bindings[name].value, Column)):
            return None
        return self.header.find(name, node.place) or (name if name == "row" else None)

    def is_bound(self, node: Node) -> bool:
        """Whether it is an expression or a declared name, and so no bare label."""
        return node.kind != "name" or node.word in self.bindings or node.word in self.definitions

    def declared_parts(self, name: str) -> dict[str, Expr]:
        """The parts of a name that were declared one by one, as `p[A]` and `p[B]`."""
        keys = [key for key in [*self.bindings, *self.definitions] if key.startswith(f"{name}[")]
        parts = {
            key[len(name) + 1 : -1]: self.bindings[key].value
            if key in self.bindings
            else self.scalar(Node("name", (key,), (), self.definitions[key].place))
            for key in sorted(keys, key=lambda key: (len(key), key))
        }
        self._spend(len(parts))
        return {label: part for label, part in parts.items() if isinstance(part, Expr)}

    def _spend(self, terms: int) -> None:
        self.terms += terms
        if self.terms > MAX_TERMS or self._depth > MAX_DEPTH:
            raise ModelError(
                f"With its vectors written out, this exceeds the limit of {MAX_TERMS:,} terms or {MAX_DEPTH} levels of "
                "nesting. Put the data in a table, and write one statement for all groups, as in theta[group]."
            )
