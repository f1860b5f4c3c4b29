"""A one-to-one function on the left, as in logit(p) = a + b * x or 1/σ^2 ~ Gamma(1, 1), solved for its name."""

import re
from collections.abc import Iterator

from priorly.errors import NotationError
from priorly.notation.blackboard.draft import Draft, bracketed, spelt, words
from priorly.notation.editing import Edit, after
from priorly.notation.syntax import SUMMARIES, Node, Statement

_INVERSES = {
    "log": "exp({})",
    "exp": "log({})",
    "logit": "logistic({})",
    "logistic": "logit({})",
    "probit": "Phi({})",
    "Phi": "probit({})",
    "log10": "10^({})",
    "sqrt": "({})^2",
}


def inverses(draft: Draft) -> Iterator[Edit]:
    """A name with values stays as it is left of ~, where its function is what is observed."""
    for whole, statement in draft.targets:
        for target in whole.children if whole.kind == "list" and statement.random else [whole]:
            if target.base or target.kind in ("list", "tuple") or target.callee in SUMMARIES:
                continue
            free = [name for name in _subjects(target) if not draft.declares(name.base)]
            free = [name for name in free if not draft.has_values(name.base)] or free * (not statement.random)
            if len({name.source for name in free}) != 1 or free[0].base == "row":
                continue
            if not statement.random and len(statement.targets) == 1:
                yield statement.place, f"{free[0].source} = {_solved(target, free[0], statement.value.source)}"
            elif statement.random and (free[0].base in draft.used or len(draft.statements) == 1):
                yield from _renamed(target, free[0], statement)


def _subjects(node: Node) -> Iterator[Node]:
    """The names within, each with its index."""
    if node.base:
        yield node
    else:
        for child in node.operands:
            yield from _subjects(child)


def _renamed(target: Node, subject: Node, statement: Statement) -> Iterator[Edit]:
    """The function becomes an unknown of its own, which is named after it."""
    base, written = subject.base, _compact(target)
    index = subject.source.strip("() ")[len(subject.children[0].source) :] if subject.kind == "index" else ""
    name = spelt(re.sub(r"\^2(?![\d.])", "²", written.replace(index.replace(" ", ""), "").replace("`", ""))) + index
    inverse = _solved(target, subject, name)
    yield target.place, name
    yield after(statement.place), f"; {spelt(base)}{index} = {inverse}"
    for node in statement.value.within() if statement.value.callee == "Density" else ():
        if _compact(node).strip("()") == written.strip("()"):
            yield node.place, name
        elif node.base == base:
            yield node.place, bracketed(inverse)


def _compact(node: Node) -> str:
    return node.compact.replace("**", "^")


def _solved(node: Node, subject: Node, value: str) -> str:
    """The subject, where the node equals the value. An even power gives the positive root."""
    name, whole = subject.base, node
    while not node.base:
        inner = node.children[node.kind == "call" :]
        holding = [at for at, child in enumerate(inner) if name in words(child)]
        own = subject.source.strip("() ")
        if _compact(node).strip("()") == f"{own}/(1-{own}".replace(" ", ""):
            if found := re.fullmatch(r"exp(\(.*\))", value):
                return f"logistic{found[1]}"
            return f"{bracketed(value)} / (1 + {bracketed(value)})"
        if len(holding) != 1 or (inverse := _inverse(node, holding[0], value)) is None:
            raise NotationError(
                f"{whole.source} cannot be solved for {name}. Define {name} by itself, as in {name} = exp(a).",
                whole.place,
            )
        node, value = inner[holding[0]], inverse
    return value


def _inverse(node: Node, at: int, value: str) -> str | None:
    """The value of one operand."""
    others, operand = [bracketed(child.source) for child in node.children], bracketed(value)
    if node.kind == "call":
        return _INVERSES[node.callee].format(value) if node.callee in _INVERSES and len(others) == 2 else None
    if node.kind == "signed":
        return f"-{operand}" if node.word == "-" else value
    if node.kind == "power":
        if at:
            return f"log({value}) / log({node.children[0].source})"
        roots = {"2": f"sqrt({value})", "-2": f"1 / sqrt({value})", "-1": f"1 / {operand}"}
        return roots.get(_compact(node.children[1]).strip("()").replace("−", "-"), f"{operand}^(1 / {others[1]})")
    if node.kind not in ("sum", "product"):
        return None
    same, opposite = "+-" if node.kind == "sum" else "*/"
    signs = [same, *node.words]
    rest = [(sign, other) for k, (sign, other) in enumerate(zip(signs, others, strict=True)) if k != at]
    if signs[at] == same:
        return " ".join([operand, *(f"{opposite if sign == same else same} {other}" for sign, other in rest)])
    return " ".join([rest[0][1], *(f"{sign} {other}" for sign, other in rest[1:]), opposite, operand])


def roots(draft: Draft) -> Iterator[Edit]:
    """Beside an unknown σ² stands σ."""
    for target, statement in draft.targets:
        name = target.base
        wanted = name[:-1] in draft.used or (draft.is_unknown(name) and not name[:-1].endswith("]"))
        if name.endswith("²") and spelt(name) == name and wanted and not draft.knows(name[:-1]):
            is_positive = not statement.random or statement.value.callee not in ("Normal", "N", "Flat")
            if is_positive and target.source.startswith(name):
                yield after(statement.place), f"; {name[:-1]}{target.source[len(name) :]} = sqrt({target.source})"
