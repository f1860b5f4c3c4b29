"""From the spelling of `Ordered` and of the ordinal distributions to their laws."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from priorly.algebra.expression import ZERO, Expr, evaluate
from priorly.binding.implied_priors import BY_USE
from priorly.binding.requirements import Requirements
from priorly.binding.scope import Scope
from priorly.distributions.domain import POSITIVE, REAL
from priorly.errors import ModelError
from priorly.model.built_laws import Bounded, Mixed
from priorly.model.graph import Unknown, data_in, unknowns_in
from priorly.model.laws import Condition, Improper, Law, Named
from priorly.model.ordered import MAX_ORDERED, Ordered, difference, log_chance_of_ascent
from priorly.model.vectors import flatten, rank
from priorly.notation.syntax import Node


def read_ordered(node: Node, read: Callable[[Node], tuple[Law, str]], scope: Scope) -> tuple[Law, str]:
    """The law and its echo, from copies of one distribution or a product of several."""
    copied = node.kind in ("copies", "power")
    count = scope.constant(node.children[1]) if copied else len(node.children) * (node.kind == "tensor")
    if count not in range(2, MAX_ORDERED + 1):
        raise ModelError(
            f"Ordered takes 2 to {MAX_ORDERED} parts, as in Ordered(Normal(0, 5)^4) or "
            "Ordered(Normal(3, 1) ⊗ Normal(10, 1)).",
            node.place,
        )
    laws, texts = zip(*map(read, node.children[:1] if copied else node.children), strict=True)
    for law in laws:
        plain = isinstance(law, Named | Bounded | Mixed | Improper) and law.name not in BY_USE
        if not plain or law.discrete or law.atomic or data_in(law.bounds()):
            raise ModelError(
                f"Ordered cannot be applied to {law.name}: it needs continuous laws, whose bounds hold no data.",
                node.place,
            )
    alike = len(set(texts)) == 1
    if not alike and any(not law.proper or any(expr.symbols for expr in law.expressions) for law in laws):
        raise ModelError(
            "Where the parts of Ordered differ, they must be proper, with plain numbers as arguments. Give them all "
            "one distribution, or write each as the one before plus a positive unknown.",
            node.place,
        )
    spelt = [f"({text})" if isinstance(law, Mixed) else text for law, text in zip(laws, texts, strict=True)]
    text = f"{spelt[0]}^⊗{count:.0f}" if copied else " ⊗ ".join(spelt)
    return ordered(laws * int(count) if copied else laws, alike), f"Ordered({text})"


def ordered(laws: Sequence[Law], is_alike: bool) -> Ordered:
    """Parts that are alike ascend with the chance 1 / n!. Under improper laws any constant will do."""
    if is_alike or not all(law.proper for law in laws):
        return Ordered(laws, is_alike, -math.lgamma(len(laws) + 1))
    return Ordered(laws, False, log_chance_of_ascent([law.realise(partial(evaluate, values={})) for law in laws]))


def read_cutpoints(node: Node, name: str, scope: Scope, required: Requirements) -> Sequence[Expr]:
    """Neighbours that differ as two parts of an `Ordered` do are known to ascend."""
    cutpoints = flatten(value := scope.entries(node))
    if rank(value) > 1 or len(cutpoints) > MAX_ORDERED:
        raise ModelError(f"{name} takes a vector of 1 to {MAX_ORDERED} cutpoints, as in [-1, 0, 2].", node.place)
    for cutpoint in cutpoints:
        required.within(cutpoint, REAL, f"a cutpoint of {name}", node)
    for gap in (difference(b, a) for a, b in pairwise(cutpoints)):
        own = unknowns_in([gap])
        pairs = [(a, b) for a in own for b in own if a.index == b.index and _ascend(a, b, scope)]
        if not any(difference(gap, b - a) == ZERO for a, b in pairs):
            required.add(Condition(gap, POSITIVE, f"each cutpoint of {name} must be above the one before"), node)
    return cutpoints


def _ascend(a: Unknown, b: Unknown, scope: Scope) -> bool:
    return any(a.name in names and b.name in names[names.index(a.name) + 1 :] for names in scope.ascending)
