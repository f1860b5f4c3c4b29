"""What the passes need to know of the names in a model that is not yet plain."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from priorly.notation.dependence import reached
from priorly.notation.syntax import SUMMARIES, Node, Statement

_BARE = re.compile(r"[^\W\d][\w\u0300-\u036f]*(\.\w+)*|(b|sd|cor|r|R)_[\w.]+(:[^\W\d][\w.]*)+")
"""The names that the grammar reads without backticks."""
_SUBSCRIPTED = re.compile(r"(.+?)(?:_(ij|i|j)|(ᵢⱼ|ᵢ|ⱼ))(²?)")


class Draft:
    def __init__(self, statements: Sequence[Statement], is_column: Callable[[str], bool]) -> None:
        self.statements, self.is_column, self.text = statements, is_column, statements[0].place.text
        self.targets = [(target, s) for s in statements if s.relation in ("~", "=") for target in s.targets]
        self.laws: dict[str, Statement] = {}
        self.definitions: dict[str, Statement] = {}
        self.summarised: set[str] = set()
        for target, statement in self.targets:
            if not statement.random and target.callee in SUMMARIES:
                self.summarised.update(words(target))
            for part in target.children if target.kind in ("tuple", "list") else [target]:
                if name := part.base:
                    (self.laws if statement.random else self.definitions)[name] = statement

    @cached_property
    def nodes(self) -> list[Node]:
        """All but the numbers, and the names of functions and keywords."""
        return [node for s in self.statements for part in (*s.targets, *s.given, s.value) for node in _walk(part)]

    @cached_property
    def on_the_left(self) -> set[str]:
        return {word for statement in self.statements for target in statement.targets for word in words(target)}

    @cached_property
    def used(self) -> set[str]:
        return {word for s in self.statements if s.relation != "event" for word in words(s.value)}

    def declares(self, name: str) -> bool:
        return name in self.laws or name in self.definitions

    def knows(self, name: str) -> bool:
        return name in self.on_the_left or self.is_column(name)

    def has_values(self, name: str) -> bool:
        """Or is defined, maybe from unknowns."""
        return name in self.definitions or name in self.summarised or self.is_column(name)

    def is_unknown(self, name: str) -> bool:
        return name in self.laws and not self.has_values(name)

    def behind(self, names: Iterable[str], through_laws: bool = False) -> list[str]:
        """These names, and all that their definitions use."""
        sources = (self.definitions, self.laws) if through_laws else (self.definitions,)
        return reached(names, lambda name: (word for own in sources if name in own for word in words(own[name].value)))

    def unknowns_in(self, *nodes: Node) -> list[str]:
        return list(filter(self.is_unknown, self.behind(word for node in nodes for word in words(node))))


def words(node: Node) -> list[str]:
    return list(dict.fromkeys(name.word for name in node.names()))


def split_subscript(name: str) -> tuple[str, str]:
    if found := _SUBSCRIPTED.fullmatch(name):
        return found[1] + found[4], found[2] or found[3].replace("ᵢ", "i").replace("ⱼ", "j")
    return name, ""


def spelt(name: str) -> str:
    return name if _BARE.fullmatch(name) else f"`{name}`"


def bracketed(text: str) -> str:
    """So that it can be an operand."""
    return text if re.fullmatch(r"[\w.]+|`[^`]+`|\w*\([^()]*\)", text) else f"({text})"


def _walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += [child for child in reversed(node.operands) if child.kind != "number"]
