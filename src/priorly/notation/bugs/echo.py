"""A BUGS relation, spelt in the notation."""

import re
from collections.abc import Sequence

from priorly.notation.bugs.names import DISTRIBUTIONS, FUNCTIONS, distribution_named
from priorly.notation.bugs.parser import Relation
from priorly.notation.syntax import Node

_RENAMED = {"inprod": "dot", "inprod2": "dot", "%*%": "dot", "length": "n"}
_OPERATORS = {"&&": " and ", "||": " or ", "^": "^"}
_LONG = 200
_HOLE = re.compile(r"\{(\d)\}")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def echo(relation: Relation) -> str:
    loops = ", ".join(f"{loop.counter.word} in {spelt(loop.values)}" for loop in relation.loops)
    comment = f"  # {loops}" if loops else ""
    if not relation.is_stochastic:
        return f"{spelt(relation.target)} = {spelt(relation.value)}{comment}"
    law = spelt_law(relation.value)
    for letter, *ends in relation.bounds:
        if given := [f"{word}={spelt(end)}" for word, end in zip(("lower", "upper"), ends, strict=True) if end]:
            law = f"{'Truncated' if letter == 'T' or law == 'Flat()' else 'Censored'}({', '.join([law, *given])})"
    return f"{spelt(relation.target)} ~ {law}{comment}"


def spelt_law(node: Node) -> str:
    return _filled(DISTRIBUTIONS[distribution_named(node.callee[1:]) or ""], list(map(spelt, node.operands)))


def spelt(node: Node) -> str:
    parts = list(map(spelt, node.children))
    match node.kind:
        case "group":
            return f"({parts[0]})"
        case "range":
            return "..".join(map(_bracketed, parts))
        case "index":
            is_whole = not any(parts[1:])
            return parts[0] if is_whole else f"{parts[0]}[{', '.join(part or '.' for part in parts[1:])}]"
        case "chain":
            loose = [own.kind == "call" and (own.callee != "neg" or node.word == "^") for own in node.children]
            first, *others = (_bracketed(part) if own else part for part, own in zip(parts, loose, strict=True))
            return first + "".join(_OPERATORS.get(w, f" {w} ") + own for w, own in zip(node.words, others, strict=True))
        case "call" if node.callee in FUNCTIONS:
            return _filled(FUNCTIONS[node.callee], parts[1:])
        case "call":
            return f"{_RENAMED.get(node.callee, node.callee)}({', '.join(parts[1:])})"
    return node.word if node.words else ""


def _filled(template: str, arguments: Sequence[str]) -> str:
    """A long argument that the template repeats is given once, since nesting would multiply it."""
    holes = _HOLE.findall(template)

    def argument(hole: re.Match[str]) -> str:
        text, start = arguments[int(hole[1])], hole.start()
        if len(text) > _LONG and holes.count(hole[1]) > 1 and start > template.index(hole[0]):
            return "..."
        is_alone = re.search(r"(\(|, |\w=)$", template[:start]) and template[hole.end() :][:1] in ",)"
        return text if is_alone else _bracketed(text)

    return _HOLE.sub(argument, template)


def _bracketed(text: str) -> str:
    bare, count = text, 1
    while count:
        bare, count = _BRACKETS.subn("", bare)
    return text if re.fullmatch(r"[\w.]*|[\d.]+[eE]-\d+", bare) else f"({text})"
