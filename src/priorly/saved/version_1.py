"""Format version 1 as the current one, with its model respelt so that it gives the answers that it gave then."""

from collections.abc import Iterator
from typing import Any

from priorly.binding.outline import Outline
from priorly.binding.spreads import doubt, positional_spread
from priorly.distributions.catalogue import find_family
from priorly.notation.parser import parse_model
from priorly.notation.syntax import Node
from priorly.tables.labels import Levels

Insertion = tuple[int, str]
"""A position in the text, and what goes there."""


def from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept labels apart that differ by case. It does not tell whether a fit has been updated."""
    model = as_version_1_read_it(str(content["model"]))
    columns = [levels for statistics in content["statistics"] for levels in statistics["levels"].values()]
    typed = [text for statement in parse_model(model) for text in _texts(statement.value)]
    return content | {
        "model": model,
        "case": "keep" if any(Levels(levels).twins for levels in [*columns, typed]) else None,
        "files": [[*file, None] for file in content["files"]],
        "updated": bool(content["statistics"]),
    }


def _texts(node: Node) -> Iterator[str]:
    if node.kind == "text":
        yield node.word
    for child in node.children:
        yield from _texts(child)


def as_version_1_read_it(text: str) -> str:
    """Only insertions are made, and only where today's reading could differ.

    >>> as_version_1_read_it("m ~ Normal(0, 2^2); y ~ Normal(m, 1)")
    'm ~ Normal(0, sd=2^2); y ~ Normal(m, 1)'
    """
    outline = Outline(parse_model(text), lambda _: False)
    insertions: set[Insertion] = set()
    for declaration in (declaration for declaration in outline.declarations if declaration.random):
        insertions.update(_in_law(declaration.value, outline))
        target = declaration.target
        if target.kind in ("list", "tuple") and any(_is_typed_vector(part, outline) for part in target.children):
            # Each typed list was one observation, as the rows of a matrix still are.
            insertions.add((target.place.start, "1 * "))
    for at, inserted in sorted(insertions, reverse=True):
        text = text[:at] + inserted + text[at:]
    return text


def _in_law(node: Node, outline: Outline) -> Iterator[Insertion]:
    """A spread by position was the sd or the scale, however it was written. Labels were never values."""
    family = find_family(node.callee) if node.callee else None
    if family and (spread := positional_spread(family, node)) and doubt(family, spread, outline):
        yield spread.place.start, f"{[*family.parameters][-1]}="
    if node.kind == "keyword" and node.children[0].word == "labels":
        for label in (label for label in node.children[1].children if label.kind == "number"):
            start = label.place.start + label.place.quote.index(label.word)
            yield from ((start, '"'), (start + len(label.word), '"'))
    for child in node.children:
        yield from _in_law(child, outline)


def _is_typed_vector(node: Node, outline: Outline) -> bool:
    """Whether it is computed from a typed list, entry by entry."""
    pending, seen = [node], set()
    while pending:
        node = pending.pop()
        if node.kind in ("list", "tuple"):
            return True
        if node.kind != "name":
            pending += node.children[node.kind == "call" :]
        elif node.word not in seen:
            seen.add(node.word)
            pending += [declaration.value for declaration in outline.declaring(node) if not declaration.random]
    return False
