"""The law of a stochastic relation, from its arguments."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from priorly.algebra import matrices
from priorly.algebra.expression import ONE, ZERO, Expr, Number, add, call, head
from priorly.binding.bugs.frame import Frame
from priorly.binding.bugs.layout import Statement
from priorly.binding.bugs.templates import filled
from priorly.binding.bugs.terms import Terms, Turns
from priorly.binding.requirements import Requirements
from priorly.binding.scope import Scope
from priorly.binding.spelling import LawReader
from priorly.errors import ModelError, PriorlyError
from priorly.model.conditions import check
from priorly.model.laws import Law
from priorly.model.vector_laws import MatrixLaw, VectorLaw
from priorly.model.vectors import Nested, flatten, softmax
from priorly.notation.bugs.names import DISTRIBUTIONS, RANKS, VECTOR_LAWS, WITHOUT_MEANING, distribution_named, holes_in
from priorly.notation.bugs.parser import Relation
from priorly.notation.syntax import Node
from priorly.wording import nearest

_EVERYWHERE = ("norm", "t", "logis", "dexp", "flat", "mnorm", "mnorm.vcov")
_COUNTS = ("bern", "betabin", "bin", "cat", "hyper", "interval", "multi", "negbin", "pois")


class Given(NamedTuple):
    """A distribution's name and arguments, and any bounds that truncate it."""

    node: Node
    name: str
    arguments: Sequence[Nested]
    lower: Expr | None = None
    upper: Expr | None = None


def distribution_of(relation: Relation) -> str:
    node = relation.value
    if not node.callee.startswith("d") or (name := distribution_named(node.callee[1:])) is None:
        offer = nearest(node.callee, [f"d{own}" for own in DISTRIBUTIONS])
        refusal = WITHOUT_MEANING.get(node.callee, f"There is no distribution {node.callee} among those read.{offer}")
        raise ModelError(refusal, node.children[0].place)
    if (count := len(_ranks(name))) != len(node.children) - 1:
        letters = "abcd"[:count]
        raise ModelError(
            f"{node.callee} takes {count} argument{'s' * (count != 1)}, not {len(node.children) - 1}: "
            f"{node.callee}({', '.join(letters)}) is {DISTRIBUTIONS[name].format(*letters)}.",
            node.place,
        )
    if len(relation.bounds) > len({own.letter == "T" for own in relation.bounds}):
        raise ModelError("A node is truncated once at most, and censored once at most.", relation.place)
    if relation.bounds and name in VECTOR_LAWS:
        raise ModelError(f"{node.callee} cannot be truncated or censored.", relation.place)
    return name


def refuse_arrow(relation: Relation) -> None:
    """With one argument more, dnorm and the like are functions."""
    node = relation.value
    name = distribution_named(node.callee[1:]) if node.callee.startswith("d") else None
    if name and len(node.operands) == len(_ranks(name)):
        raise ModelError(f"To give {relation.name} a distribution, write ~ in place of <-.", relation.place)


def is_linear(relation: Relation) -> bool:
    return distribution_of(relation) in _EVERYWHERE and not relation.bounds


def is_discrete(relation: Relation) -> bool:
    return distribution_of(relation) in _COUNTS


def _ranks(name: str) -> Sequence[int]:
    return RANKS.get(name, [0] * holes_in(DISTRIBUTIONS[name]))


def number(node: Node, terms: Terms, turns: Turns) -> Expr:
    if (value := turns.statement.values(node)).size != 1 or value.inside is not None:
        raise ModelError(f"{node.source} has {value.size} entries, but one number is needed here.", node.place)
    return terms.term(node, turns)


def given_in(terms: Terms, turns: Turns) -> Given:
    relation = turns.statement.relation
    name, arguments = distribution_of(relation), list[Nested]()
    for node, rank in zip(relation.value.children[1:], _ranks(name), strict=True):
        operand = terms.operand(node, turns)
        if rank == 1 and (len(operand.value.shape) > 1 or operand.value.inside is not None):
            raise ModelError(f"{node.source} must be a vector, as long in each turn as the node is.", node.place)
        if rank:
            arguments.append(tuple(operand.entries()) if rank == 1 else tuple(map(tuple, operand.matrix(node))))
        else:
            arguments.append(number(node, terms, turns))
    ends = next((own[1:] for own in relation.bounds if own.letter == "T"), ())
    return Given(relation.value, name, tuple(arguments), *(number(end, terms, turns) if end else None for end in ends))


def law_of(given: Given, scope: Scope, frame: Frame) -> tuple[Law, Requirements]:
    node, name, arguments, lower, upper = given
    template, arguments, first = DISTRIBUTIONS[name], list(arguments), flatten(tuple(arguments[:1]))
    if name == "cat" and len(set(first)) == 1 and isinstance(first[0], Number) and first[0].value > 0:
        template = f"DiscreteUniform(lower=1, upper={len(first)})"
    elif name in ("cat", "multi"):
        arguments[0] = _normalised(first, node, scope, frame)
    elif name == "wish":
        template = template.replace("inverse({0})", "{0}")
        arguments[0] = tuple(map(tuple, matrices.inverse([flatten(row) for row in arguments[0]])))  # type: ignore[union-attr]
    elif name == "interval":
        template, arguments = "Point(value={0})", [add(*(call(">", first[0], own) for own in flatten(arguments[1])))]
    elif name == "dirch" and ZERO in first:
        raise ModelError("A weight of ddirch is 0. Leave that part out of the range, and define it as 0.", node.place)
    elif name == "hyper" and arguments[3] != ONE:
        raise ModelError("dhyper is read only with the odds ratio 1. Write two dbin in its place.", node.place)
    places = [own.place for own in node.children[1 : len(arguments) + 1]]
    for word, end in (("lower", lower), ("upper", upper)):
        if end is not None:
            template = template if template.startswith("Truncated") else f"Truncated({template})"
            template, arguments = f"{template[:-1]}, {word}={{{len(arguments)}}})", [*arguments, end]
            places.append(node.place)
    spelt, own = filled(template, arguments, scope, [*places, node.place])
    return (reader := LawReader(own)).read(spelt)[0], reader.required


def _normalised(weights: Sequence[Expr], node: Node, scope: Scope, frame: Frame) -> tuple[Expr, ...]:
    """As they are, if they can be proved to sum to 1. Exponentials become a softmax, which does not overflow."""
    is_shared = all(head(own) == "/" and own.args[1] == weights[0].args[1] for own in weights)
    parts = [own.args[0] for own in weights] if is_shared else weights
    logs = [call("log", own) for own in parts if head(own) == "exp" or (isinstance(own, Number) and own.value > 0)]
    if len(logs) == len(parts) and any(own.symbols for own in logs):
        return softmax(logs)
    with suppress(PriorlyError):
        (required := Requirements(scope)).sum_to_one(weights, "weights", node)
        if not any(check(own, frame.rows(), scope.parameters, node.place) for own in required.conditions):
            return tuple(weights)
    if (total := add(*weights)) == ZERO:
        raise ModelError(f"The weights of {node.callee} are all 0.", node.place)
    return tuple(weight / total for weight in weights)


def refuse_misfit(law: Law, statement: Statement) -> None:
    size = law.order**2 if isinstance(law, MatrixLaw) else law.size if isinstance(law, VectorLaw) else 1
    if size != statement.cells.shape[1]:
        relation = statement.relation
        raise ModelError(
            f"{relation.target.source} has {statement.cells.shape[1]} entries, but {relation.value.source} has {size}.",
            relation.place,
        )
