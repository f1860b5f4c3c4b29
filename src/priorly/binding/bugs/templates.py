"""The entries of the table of names, read as the notation is."""

import re
from collections.abc import Sequence
from functools import cache, reduce

from priorly.algebra.expression import INFINITY, ONE, Expr, Symbol, call
from priorly.binding.declared import Binding
from priorly.binding.roles import Header
from priorly.binding.scope import Scope
from priorly.binding.spelling import LawReader
from priorly.errors import ModelError, Place
from priorly.model.laws import holds
from priorly.model.vectors import Nested
from priorly.notation.bugs.names import DISTRIBUTIONS, FUNCTIONS, RANKS, WITHOUT_MEANING, distribution_named, holes_in
from priorly.notation.parser import parse_question
from priorly.notation.syntax import Node
from priorly.tables.data import Data
from priorly.wording import nearest

HOLES = [Symbol("hole", at) for at in range(5)]
OF_VECTORS = {
    **dict.fromkeys(["sum", "prod", "mean", "sd", "min", "max", "c"], (1, 10_000)),
    **dict.fromkeys(["length", "dim", "t", "inverse", "logdet", "sort"], (1, 1)),
    **dict.fromkeys(["inprod", "inprod2", "%*%", "ranked", "rep"], (2, 2)),
    "rank": (1, 2),
    "interp.lin": (3, 3),
}
"""The functions that take whole arrays, with their least and most arguments."""

_OF_LAW = re.compile(r"(logdensity\.|pdf\.|cdf\.|[dpq])(.+)")


def filled(
    template: str, arguments: Sequence[Nested], scope: Scope, places: Sequence[Place] = ()
) -> tuple[Node, Scope]:
    """The template as a tree, and a scope that fills its holes. `places` are theirs, and then that of the whole."""
    scope = scope.copied()
    scope.bindings, scope.terms = {f"_{at}": Binding(own) for at, own in enumerate(arguments)}, 0

    def moved(node: Node) -> Node:
        at = int(node.word[1:]) if node.kind == "name" and node.word in scope.bindings else -1
        return node._replace(children=tuple(map(moved, node.children)), place=places[at])

    node = _parsed(template)
    return moved(node) if places else node, scope


@cache
def _parsed(template: str) -> Node:
    return parse_question(re.sub(r"\{(\d)\}", r"_\1", template))


def formula_of(node: Node) -> Expr:
    """That of a call of a function that works entry by entry, in terms of `HOLES`."""
    name, given = node.callee, len(node.children) - 1
    if (found := entrywise(name)) is None:
        offer = nearest(name, [*FUNCTIONS, *OF_VECTORS])
        raise ModelError(WITHOUT_MEANING.get(name, f"There is no function {name} in BUGS or JAGS.{offer}"), node.place)
    if (count := found[1]) != given:
        raise ModelError(f"{name} takes {count} argument{'s' * (count > 1)}, not {given}.", node.place)
    return found[0]


@cache
def entrywise(name: str) -> tuple[Expr, int] | None:
    """A formula, and its number of arguments. JAGS has a density, a cdf and a quantile for each distribution."""
    scope = Scope(Data(None), Header(()))
    if name in FUNCTIONS:
        node, scope = filled(FUNCTIONS[name], HOLES, scope)
        return scope.scalar(node), holes_in(FUNCTIONS[name])
    if not (match := _OF_LAW.fullmatch(name)) or not (key := distribution_named(match[2])):
        return None
    if key == "flat" or any(ranks := RANKS.get(key, ())):
        return None
    node, scope = filled(DISTRIBUTIONS[key], HOLES[1:], scope)
    law, x, count = LawReader(scope).read(node)[0], HOLES[0], len(ranks) or holes_in(DISTRIBUTIONS[key])
    if match[1] in ("p", "cdf.", "q"):
        formula = law.method("quantile", x) if match[1] == "q" else call("exp", law.method("log_cdf", x))
    else:
        inside = reduce(lambda a, b: call("and", a, b), map(holds, law.support(x)), ONE)
        formula = call("where", inside, law.log_density(x), -INFINITY)
        formula = formula if match[1] == "logdensity." else call("exp", formula)
    if key == "hyper":  # It has no value under other odds than 1.
        formula = call("where", call("==", HOLES[4], 1), formula, float("nan"))
    return formula, count + 1
