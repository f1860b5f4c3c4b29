"""The syntax tree."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from priorly.errors import Place

SUMMARIES = ("n", "sum", "mean", "sd", "var")
"""By which data may be given in place of their values."""
BUILT_IN = ("pi", "π", "NA", "Inf")
"""The names that need no statement and no column."""


class Node(NamedTuple):
    """A piece of a model or a question.

    `kind` is the name of a rule in the grammar. `words` holds the spelling of a name, number or text, or else the
    operators between the children. The first child of a call, an index or a keyword is the name that it starts with.
    """

    kind: str
    words: tuple[str, ...]
    children: tuple[Node, ...]
    place: Place

    @property
    def word(self) -> str:
        return self.words[0]

    @property
    def callee(self) -> str:
        """The name that a call calls; empty for other nodes."""
        return self.children[0].word if self.kind == "call" else ""

    @property
    def base(self) -> str:
        """The name, with or without an index; empty for other nodes."""
        base = self.children[0] if self.kind == "index" else self
        return base.word if base.kind == "name" else ""

    @property
    def operands(self) -> tuple[Node, ...]:
        """The children, without the name of a function or a keyword."""
        return self.children[1:] if self.kind in ("call", "keyword") else self.children

    @property
    def source(self) -> str:
        """The text as typed, on one line and without comments."""
        quote = self.place.quote
        return " ".join(line.split("#")[0].strip() for line in quote.split("\n")) if "\n" in quote else quote

    @property
    def compact(self) -> str:
        """The text without spaces, by which two spellings are compared."""
        return "".join(self.source.split())

    def rewritten(self, rewrite: Callable[[Node], Node]) -> Node:
        """With each operand replaced."""
        operands = tuple(map(rewrite, self.operands))
        return self._replace(children=self.children[: len(self.children) - len(operands)] + operands)

    def arguments(self) -> tuple[list[Node], list[tuple[Node, Node]]]:
        """The positional arguments of a call, and its keywords with their values."""
        named = [child for child in self.children[1:] if child.kind == "keyword"]
        positional = [child for child in self.children[1:] if child.kind != "keyword"]
        return positional, [(child.children[0], child.children[1]) for child in named]

    def within(self) -> Iterator[Node]:
        """Itself and every node below it, in the order of the text."""
        yield self
        for child in self.children:
            yield from child.within()

    def names(self) -> Iterator[Node]:
        """The names within, apart from those of functions and keywords."""
        if self.kind == "name":
            yield self
        for child in self.operands:
            yield from child.names()


class Statement(NamedTuple):
    """`targets ~ value` or `targets = value`.

    Until a model is made plain, the relation may also be `∝`; `event`, for a bare comparison; or `for`, with a
    subscript and its last value.
    """

    targets: tuple[Node, ...]
    relation: str
    value: Node
    place: Place
    given: tuple[Node, ...] = ()
    """What stands after a bar."""

    @property
    def random(self) -> bool:
        return self.relation == "~"
