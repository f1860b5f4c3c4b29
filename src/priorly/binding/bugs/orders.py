"""The two ways in which BUGS makes nodes ascend. Either is one `Ordered` unknown, with no wall and no mirrored mode."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from priorly.binding.bugs.laws import distribution_of, is_discrete
from priorly.binding.bugs.layout import Array, Layout, Statement
from priorly.binding.bugs.values import cells_of
from priorly.model.ordered import MAX_ORDERED
from priorly.notation.bugs.names import VECTOR_LAWS
from priorly.notation.syntax import Node
from priorly.numerics.arrays import Integers


class Order(NamedTuple):
    name: str
    cells: Sequence[tuple[Array, int]]
    is_sorted: bool
    """If so, its cells now hold the sorted values, and are no longer the nodes that bear their names."""


def orders_in(layout: Layout) -> Iterator[Order]:
    for name in layout.relations:
        array = layout.arrays[name]
        if _bounds_each_other(array, layout):
            yield Order(name, [(array, cell) for cell in range(len(array.values))], False)
        for statement in array.statements:
            if cells := _sorted_by(statement, layout):
                statement.relation = statement.relation._replace(value=statement.relation.value.children[1])
                yield Order(name, cells, True)


def statement_of(array: Array, cell: int) -> Statement:
    return array.statements[int(array.owner[cell])]


def _is_free(array: Array) -> bool:
    """Whether it is made of continuous unknowns, one to a relation's row."""
    relations = [own.relation for own in array.statements]
    is_plain = all(
        own.is_stochastic and not is_discrete(own) and distribution_of(own) not in VECTOR_LAWS for own in relations
    )
    return is_plain and bool(((array.owner >= 0) & np.isnan(array.values)).all())


def _picked(node: Node, statement: Statement, array: Array) -> Integers:
    return cells_of(statement.values.indices(node, array.shape), array.shape, node)[0]


def _bounds_each_other(array: Array, layout: Layout) -> bool:
    """As in a[2] ~ dnorm(0, 0.01) I(a[1], a[3]): all is known, but for bounds that are the neighbours."""
    if len(array.shape) != 1 or not 2 <= len(array.values) <= MAX_ORDERED or not _is_free(array):
        return False
    linked = set[int]()
    for statement in array.statements:
        relation, cells = statement.relation, statement.cells
        if any(np.isnan(statement.values(own).numbers).any() for own in relation.value.children[1:]):
            return False
        for letter, lower, upper in relation.bounds:
            for step, end in ((-1, lower), (1, upper)):
                if end and np.isnan(statement.values(end).numbers).any():
                    is_own = letter != "T" and end.kind == "index" and layout.array(end) is array
                    if not is_own or (_picked(end, statement, array) != cells + step).any():
                        return False
                    linked.update(np.minimum(cells, cells + step).ravel().tolist())
    return len(linked) == len(array.values) - 1


def _sorted_by(statement: Statement, layout: Layout) -> list[tuple[Array, int]]:
    """As in b[1:K] <- sort(b0[]), if all b0 have one distribution, and nothing else rests on them."""
    relation = statement.relation
    if relation.is_stochastic or relation.value.callee != "sort" or statement.count > 1:
        return []
    inner = relation.value.children[1]
    nodes = inner.children[1:] if inner.callee == "c" else [inner]
    if any(not own.base or own.source in statement.counters for own in nodes):
        return []
    arrays = list(map(layout.array, nodes))
    cells = [
        (own, cell)
        for node, own in zip(nodes, arrays, strict=True)
        for cell in _picked(node, statement, own)[0].tolist()
    ]
    is_whole = len(set(cells)) == len(cells) == sum(len(own.values) for own in set(arrays))
    if not (is_whole and 2 <= len(cells) <= MAX_ORDERED and all(map(_is_free, arrays))):
        return []
    laws = [statement_of(*own).relation for own in cells]
    spelt = {"".join(own.place.text[own.value.place.start : own.place.end].split()) for own in laws}
    used = {
        name for own in layout.relations.values() for other in own if other is not relation for name in other.inputs
    }
    is_alike = len(spelt) == 1 and not any(loop.counter.word in own.inputs for own in laws for loop in own.loops)
    is_plain = all(bounds.letter == "T" for own in laws for bounds in own.bounds)
    return cells if is_alike and is_plain and used.isdisjoint(own.name for own in arrays) else []
