"""Terms as they are printed: σ², βx, θ(1 - θ), e^x, c(1, 2) and (1, 2)."""

import re
from collections.abc import Iterator

from priorly.algebra.operations import OPERATIONS
from priorly.errors import NotationError
from priorly.notation.blackboard.draft import SUMMARIES, Draft, base_of, split_subscript
from priorly.notation.blackboard.laws import law_nodes
from priorly.notation.editing import Edit, after, before, between
from priorly.notation.syntax import Node

_FUNCTIONS = {*SUMMARIES, "min", "max", "center", "softmax", *(name for name, o in OPERATIONS.items() if o.spoken)}
_SYMBOL = re.compile(r"[A-Za-zΑ-ω](?:_?\d+|_[a-z]|[ᵢⱼ₀-₉]+)?²?")


def arrows(draft: Draft) -> Iterator[Edit]:
    """R's assignment, which parses as a comparison."""
    for event in (statement.value for statement in draft.statements if statement.relation == "event"):
        gap = between(event.children[0].place, event.children[-1].place) if event.words == ("<",) else None
        if gap and (arrow := re.compile(r"<-( ?)").search(draft.text, gap.start, gap.end + 2)):
            place = gap._replace(start=arrow.start(), end=arrow.start() + 2)
            if not arrow[1] and base_of(event.children[0]) in draft.laws:
                raise NotationError("Write = for a value, or < - with a space for a comparison.", place)
            yield place, "="


def products(draft: Draft) -> Iterator[Edit]:
    heads = {id(target) for statement in draft.statements for target in statement.targets}
    laws = {id(node) for statement in draft.statements if statement.random for node in law_nodes(statement.value)}
    for node in draft.nodes:
        if node.kind == "name":
            yield from _unglued(node, draft)
        elif node.kind == "power" and node.children[0].source == "e" and not draft.knows("e"):
            exponent = node.children[1].place
            opening, closing = ("", "") if re.fullmatch(r"\([^()]*\)", exponent.quote) else "()"
            yield from (
                (between(before(node.children[0].place), exponent), f"exp{opening}"),
                (after(exponent), closing),
            )
        elif id(node) in heads or id(node) in laws:
            continue
        elif node.kind == "tuple" or (node.callee == "c" and (len(node.children) > 2 or not draft.knows("c"))):
            items = node.children[node.kind == "call" :] or node.children
            yield between(before(node.place), items[0].place), "["
            yield between(items[-1].place, after(node.place)), "]"
        elif len(node.children) == 2 and node.callee and node.callee not in _FUNCTIONS:
            factor = node.children[0]
            if edits := list(_unglued(factor, draft)) or _is_known(factor.word, draft):
                _refuse_ambiguous(factor, node, "/")
                yield from [*(edits if isinstance(edits, list) else []), (after(factor.place), " * ")]


def _is_known(name: str, draft: Draft) -> bool:
    return draft.knows(name) or draft.knows(split_subscript(name)[0])


def _unglued(node: Node, draft: Draft) -> Iterator[Edit]:
    """A name that means nothing, but whose symbols do. One must be Greek, since a word is more likely a slip."""
    name = node.word
    if name.isascii() or "`" in node.source:
        return
    if name.endswith("²") and _is_square(name, draft):
        factors = [name]
    elif not _is_known(name, draft) and "".join(factors := _SYMBOL.findall(name)) == name and len(factors) > 1:
        if not all(_is_known(own, draft) or _is_square(own, draft) for own in factors):
            return
        _refuse_ambiguous(node, node, "/^")
    else:
        return
    plain = " * ".join(f"{own[:-1]}^2" if _is_square(own, draft) else own for own in factors)
    yield node.place, node.source.replace(name, plain)


def _is_square(name: str, draft: Draft) -> bool:
    """Of something else in the model. Otherwise it is a name like any other."""
    whole = split_subscript(name)[0]
    if not name.endswith("²") or any(draft.declares(own) or draft.is_column(own) for own in (name, whole)):
        return False
    return name in draft.on_the_left or _is_known(name[:-1], draft)


def _refuse_ambiguous(first: Node, node: Node, operators: str) -> None:
    preceding = node.place.text[max(first.place.start - 9, 0) : first.place.start].rstrip()
    if not first.source.startswith("(") and preceding.removesuffix("-").endswith(tuple(operators)):
        raise NotationError(
            f"It is not clear how much of {node.source} belongs to the operator before it. Write * and brackets, as in "
            "1 / (a * b) or (1 / a) * b.",
            node.place,
        )
