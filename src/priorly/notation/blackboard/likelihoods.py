"""A likelihood by its formula: L(θ) ∝ θ^3 (1 - θ), and p(y | θ) ∝ θ^y exp(-θ)."""

from collections.abc import Iterator

from priorly.errors import NotationError
from priorly.notation.blackboard.draft import Draft, words
from priorly.notation.blackboard.formulas import DENSITIES, split_at_bar
from priorly.notation.blackboard.laws import family_named
from priorly.notation.editing import Edit
from priorly.notation.syntax import Node, Statement

_NAMES = ("L", "l", "ℓ", "lik", "likelihood")


def likelihoods(draft: Draft) -> Iterator[Edit]:
    for statement in (s for s in draft.statements if s.relation in ("=", "∝") and len(s.targets) == 1):
        target, formula = statement.targets[0], statement.value
        if target.callee in _NAMES and not draft.is_column(target.callee):
            if statement.relation == "=" and target.callee in ("l", "ℓ"):
                raise NotationError(
                    f"{target.source} may be a likelihood or its log. Write L(θ) ∝ formula, or L(θ) ∝ exp(formula).",
                    target.place,
                )
        elif target.callee not in DENSITIES or not _is_of_data(statement, draft):
            continue
        name = f"`{target.source.replace('`', '')}`"
        yield statement.place, f"{name} ~ Likelihood({formula.source}); {name} = 1"


def _is_of_data(statement: Statement, draft: Draft) -> bool:
    """Of data that are mentioned nowhere else or, with ∝, that have values."""
    subjects, given = split_at_bar(statement.targets[0].children[1:])
    if not given or family_named(statement.value.callee) or any(own.kind != "name" for own in (*subjects, *given)):
        return False
    unknowns, data = [own.word for own in given if not draft.has_values(own.word)], {own.word for own in subjects}
    if not unknowns or not set(unknowns) <= set(draft.behind(words(statement.value))):
        return False
    if sum(node.kind == "name" and node.word in data for node in draft.nodes) == len(data):
        return statement.relation == "∝" or not any(map(draft.has_values, data))
    if statement.relation != "∝" or not all(map(draft.has_values, data)):
        return False
    if any(s.relation == "event" and not data.isdisjoint(words(s.value)) for s in draft.statements):
        return False
    return all(_is_whole_in(name, statement.value, data) for name in unknowns)


def _is_whole_in(name: str, formula: Node, data: set[str]) -> bool:
    """Whether the ∝ is in the unknown. That of p(y | θ) ∝ exp(-θ y) is in y, and has left out a factor of θ.

    It is if the unknown has a factor without the data, is raised to powers as in θ^y (1 - θ)^(n - y), or only shifts
    the data.
    """
    factors = [own for own in _factors(formula) if name in words(own)]
    raised = [own for own in factors if own.kind == "power" and data.isdisjoint(words(own.children[0]))]
    raised = [own for own in raised if name in words(own.children[0])]
    if len(raised) > 1 or any(data.isdisjoint(words(own)) for own in factors):
        return True
    return bool(factors) and _only_shifts(name, formula, data)


def _factors(node: Node) -> list[Node]:
    return [own for child in node.children for own in _factors(child)] if node.kind == "product" else [node]


def _only_shifts(name: str, node: Node, data: set[str]) -> bool:
    if node.kind == "name":
        return node.word != name and node.word not in data
    if (
        node.kind == "sum"
        and node.words == ("-",)
        and any({own, name} == {c.source for c in node.children} for own in data)
    ):
        return True
    return all(_only_shifts(name, child, data) for child in node.children)
