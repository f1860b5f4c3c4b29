"""From BUGS text to relations, each with the loops that it stands in."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lark import Token, Tree, UnexpectedCharacters, UnexpectedToken

from priorly.errors import NotationError, Place
from priorly.notation.bugs.names import LINKS
from priorly.notation.editing import place_of
from priorly.notation.parser import MAX_CHARACTERS, MAX_NESTING, MAX_STATEMENTS, parser_of
from priorly.notation.syntax import Node

_SPELLINGS = {"−": "-", "–": "-", "**": "^", "&": "&&", "|": "||"}
_CHAINS = ("either", "both", "comparison", "sum", "product", "power")
_SLIPS = {
    r"\b(if ?\(.*|else\s*)\{$": "BUGS has no if. Write ifelse(test, a, b), or a loop for each case.",
    r"\) *[TCI] *(\([^(),]*\)|\[[^\[\]]*\]\s*\S+)$": "Bounds read T(0, ), T(, 1) or T(0, 1).",
    r"[(,]\s*[\w.]+\s*=$": "BUGS takes arguments by position, without their names.",
    r"(?m)(^|[;{])\s*\w+\([^~\n]*\)\s*~\Z": "Left of ~ stands one node. Define z <- log(y), say, and write z ~.",
    r"~\s*([\w.]+(\[[^~]*\])?\s*|[\w.]+\([^~]*\)\s*)?([-+*/]|[\d.]+)$": (
        "Right of ~ stands one distribution. Give a formula a name with <-, as in mu <- a + b; y ~ dnorm(mu, tau)."
    ),
    r"(?<![\w.])[\d.]+[^\W\d][\w.]*$": "Write * for a product.",
}
"""By the text that ends with what the grammar did not expect."""


class Loop(NamedTuple):
    counter: Node
    values: Node


class Bounds(NamedTuple):
    """T truncates. C and I censor."""

    letter: str
    lower: Node | None
    upper: Node | None


class Relation(NamedTuple):
    """A link on the left has been moved to the right, as its inverse."""

    target: Node
    value: Node
    is_stochastic: bool
    loops: tuple[Loop, ...]
    bounds: tuple[Bounds, ...]
    place: Place

    @property
    def name(self) -> str:
        return self.target.base

    @property
    def inputs(self) -> set[str]:
        """The names on its right side."""
        ends = (end for own in self.bounds for end in (own.lower, own.upper) if end)
        return {name.word for node in (self.value, *ends) for name in node.names()}


class Program(NamedTuple):
    declared: tuple[Node, ...]
    relations: tuple[Relation, ...]
    names: frozenset[str]
    """Of all variables."""
    indexed: frozenset[str]
    """Of those that have an index somewhere."""
    notes: tuple[str, ...]


def parse_bugs(text: str) -> Program:
    """Every operator becomes a `call`, or a `chain` of them from left to right. An empty index is of the kind `all`."""
    if len(text) > MAX_CHARACTERS:
        raise NotationError(f"The model has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}. Use loops.")
    try:
        tree = parser_of(Path(__file__).with_name("grammar.lark"), "contextual", ("program",)).parse(text)
    except UnexpectedCharacters as error:
        at = error.pos_in_stream or 0
        raise NotationError(f"The character {error.char} cannot stand here in BUGS.", Place(text, at, at + 1)) from None
    except UnexpectedToken as error:
        raise _unexpected(error, text) from None
    declared: list[Node] = []
    relations: list[Relation] = []
    for block in (program := _node(tree, text, 0)).children:
        if block.kind == "declarations":
            declared += block.children
            continue
        for relation in _relations(block.children, ()):
            if relation.is_stochastic and block.kind == "data":
                raise NotationError(
                    "A data block that draws random numbers would make the answer a matter of chance. Give those "
                    "values as data.",
                    relation.place,
                )
            relations.append(relation)
    if len(relations) > MAX_STATEMENTS:
        raise NotationError(f"The model has {len(relations):,} relations; the limit is {MAX_STATEMENTS:,}. Use loops.")
    notes, nodes = [], list(program.within())
    for span in filter(_is_doubtful, nodes):
        bracketed = ":".join(f"({end.source})" if end.kind == "chain" else end.source for end in span.children)
        if len(program.children) > 1:
            raise NotationError(
                f"JAGS would take the range first, and BUGS last. Add brackets: {bracketed}.", span.place
            )
        notes.append(f"{span.source} is read as BUGS reads it, as {bracketed}. JAGS would take the range first.")
    names = frozenset(name.word for name in program.names())
    indexed = frozenset(node.base for node in nodes if node.kind == "index")
    return Program(tuple(declared), tuple(relations), names, indexed, tuple(notes))


def _is_doubtful(node: Node) -> bool:
    """A range with arithmetic at an end. In 1:K - 1, the other reading would start from 0."""
    if node.kind != "range" or not any(end.kind == "chain" and end.word != "^" for end in node.children):
        return False
    return node.children[0].words != ("1",) or set(node.children[1].words) != {"-"}


def _unexpected(error: UnexpectedToken, text: str) -> NotationError:
    token, place = error.token, place_of(error.token, text)
    if token.type == "$END":
        return NotationError("The model ends too soon. A brace or a bracket may still be open.", place)
    before = text[: place.start]
    recent = before[-200:] + token
    if "$END" in error.expected or (before.rstrip().endswith("}") and before.count("{") == before.count("}")):
        advice = "The model has ended. Put the data in a file of their own; initial values are not needed."
    elif "//" in text[place.start - 1 : place.start + 2]:
        advice = "A comment begins with #."
    elif slips := [advice for pattern, advice in _SLIPS.items() if re.search(pattern, recent)]:
        advice = slips[0]
    elif "RPAR" in error.expected and before.count("(") > before.count(")"):
        advice = "A comma, an operator or a ) may be missing."
    else:
        advice = "A relation reads x ~ dnorm(mu, tau) or y <- a + b, and a loop for (i in 1:N) { ... }."
    return NotationError(f"Did not expect {token} here. {advice}", place)


def _node(tree: Tree[Token], text: str, depth: int) -> Node:
    kind, words, children = str(tree.data), [], []
    ends: list[int] = []
    for child in tree.children:
        if isinstance(child, Tree):
            if depth > MAX_NESTING:
                raise NotationError(f"This is nested more than {MAX_NESTING} deep. Give parts of it names.")
            if child.data == "slot" and not child.children:
                children.append(Node("all", (), (), Place(text, ends[-1], ends[-1])))
                continue
            children.append(_node(child, text, depth + 1))
            ends += children[-1].place[1:]
        else:
            words.append(_SPELLINGS.get(child, str(child)))
            ends += place_of(child, text)[1:]
    place = Place(text, ends[0], ends[-1])
    if kind == "slot" or (kind == "prefix" and words == ["+"]):
        return children[0]
    if kind == "prefix":
        return _call("neg" if words == ["-"] else "!", place, children[0])
    if kind == "special":
        found = children[0]
        for word, right in zip(words, children[1:], strict=True):
            found = _call(word, place, found, right)._replace(place=place._replace(end=right.place.end))
        return found if len(words) < MAX_NESTING else _node(tree, text, MAX_NESTING + 1)
    return Node("chain" if kind in _CHAINS else kind, tuple(words), tuple(children), place)


def _call(name: str, place: Place, *arguments: Node) -> Node:
    return Node("call", (), (Node("name", (name,), (), place), *arguments), place)


def _relations(statements: tuple[Node, ...], loops: tuple[Loop, ...]) -> Iterator[Relation]:
    for statement in statements:
        target, value, *rest = statement.children
        if statement.kind == "loop":
            yield from _relations(tuple(rest), (*loops, Loop(target, value)))
        elif statement.kind == "stochastic":
            yield Relation(target, value, True, loops, tuple(_bounds(own, value) for own in rest), statement.place)
        elif target.kind != "call":
            yield Relation(target, value, False, loops, (), statement.place)
        elif target.callee in LINKS and [own.kind in ("name", "index") for own in target.children[1:]] == [True]:
            inverse = _call(LINKS[target.callee], value.place, value)
            yield Relation(target.children[1], inverse, False, loops, (), statement.place)
        else:
            raise NotationError(f"Left of <- stands one node, or its {', '.join(LINKS)}.", target.place)


def _bounds(node: Node, law: Node) -> Bounds:
    """A flat prior has no constant to change, so that to truncate it is to censor it."""
    lower, upper = (None if end.kind == "all" else end for end in node.children)
    return Bounds("I" if law.callee == "dflat" else node.word[0], lower, upper)
