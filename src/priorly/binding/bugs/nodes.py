"""The stochastic nodes that have no value, gathered into unknowns that are repeated over plates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from priorly.binding.bugs.censoring import Censoring
from priorly.binding.bugs.frame import Plates
from priorly.binding.bugs.laws import distribution_of, is_discrete, is_linear
from priorly.binding.bugs.layout import Array, Layout, Statement
from priorly.binding.bugs.orders import Order, orders_in, statement_of
from priorly.binding.bugs.scans import behind, time_axis
from priorly.binding.bugs.terms import Part, Stochastic, Turns
from priorly.errors import DataError, ModelError
from priorly.notation.bugs.names import VECTOR_LAWS
from priorly.numerics.arrays import Integers
from priorly.tables.symbols import Level

_MOST_STARTS = 20
"""Relations that make up one series. With more, each has an unknown of its own."""


@dataclass(eq=False)
class Nodes:
    """Those of one prior. `cells` are by group and part, and each of the `turns` is active in some of the groups."""

    name: str
    array: Array
    cells: Integers
    level: Level | None
    keys: Sequence[str]
    turns: Sequence[Turns]
    """None, for the gaps in a vector that is partly observed."""
    order: Order | None = None
    """If its parts ascend. Each then has one of the `turns`."""


def index_names(array: Array, statement: Statement | None = None) -> list[str]:
    given = statement.relation.target.children[1:] if statement else ()
    names = [own.base for own in given]
    names = names if len(names) == len(array.shape) else [""] * len(array.shape)
    return [name if name and name not in names[:at] else f"index {at + 1}" for at, name in enumerate(names)]


class Unknowns:
    def __init__(self, layout: Layout, censoring: Censoring, plates: Plates) -> None:
        self._layout, self._censoring, self._plates = layout, censoring, plates
        self.nodes: list[Nodes] = []
        self.of_array: dict[str, Stochastic] = {}
        self._names: set[str] = set()
        self.orders: dict[str, Order] = {}
        """By the name of each array in one."""
        for order in orders_in(layout):
            self._add_ordered(order)
        for name in (name for name in layout.relations if name not in self.orders):
            self._gather(layout.arrays[name])

    def _add_ordered(self, order: Order) -> None:
        keys, turns = [self.fresh(f"{order.name}[{at + 1}]") for at in range(len(order.cells))], []
        for key, (array, cell) in zip(keys, order.cells, strict=True):
            found = self.of_array.setdefault(array.name, Stochastic(len(array.values)))
            found.part[cell], self.orders[array.name] = len(found.parts), order
            found.parts.append(Part(key, None, (), True))
            turns.append(Turns(statement_of(array, cell), array.entry[[cell]], np.ones(1, dtype=bool)))
        self.nodes.append(Nodes(self.fresh(order.name), array, np.array([[cell]]), None, keys, turns, order))

    def fresh(self, name: str) -> str:
        while name in self._names:
            name += "'"
        self._names.add(name)
        return name

    def _gather(self, array: Array) -> None:
        groups: list[tuple[Statement, Integers]] = []
        for statement in (own for own in array.statements if own.relation.is_stochastic):
            relation, missing = statement.relation, np.isnan(array.values[statement.cells])
            if (name := distribution_of(relation)) not in VECTOR_LAWS and statement.shape:
                raise ModelError(
                    f"{relation.value.callee} is for one number, so each node needs a turn of a loop, as in "
                    f"for (i in 1:N) {{ {array.name}[i] ~ ... }}.",
                    relation.target.place,
                )
            if name in VECTOR_LAWS and len(statement.shape) != 1 + (name == "wish"):
                kind = "square matrix" if name == "wish" else "vector of two or more"
                raise ModelError(
                    f"{relation.value.callee} is for a {kind}. Give the range, as in x[1:3].", relation.target.place
                )
            if len(gaps := statement.cells[missing & ~missing.all(axis=1, keepdims=True)]):
                if not name.startswith("mnorm"):
                    raise DataError(
                        f"{array.label(gaps[0])} is NA, but others of its vector are not. Give all or none.",
                        relation.target.place,
                    )
                self._add(array, np.sort(gaps)[:, None], [], statement, f"missing {array.name}")
            kinds = np.where(missing.all(axis=1), self._censoring.limits(statement).kinds, -1)
            groups += [(statement, np.flatnonzero(kinds == kind)) for kind in np.unique(kinds[kinds >= 0])]
        series = self._series(array, groups)
        for own in [groups] if series is not None else [[group] for group in groups]:
            cells = np.concatenate([statement.cells[rows] for statement, rows in own])
            order = np.argsort(cells[:, 0] if series is None else array.by_series(series).argsort()[cells[:, 0]])
            owners = np.repeat(np.arange(len(own)), [len(rows) for _, rows in own])[order]
            every = np.concatenate([rows for _, rows in own])[order]
            turns = [Turns(s, np.where(owners == at, every, rows[0]), owners == at) for at, (s, rows) in enumerate(own)]
            turns.sort(key=lambda own: -own.active.sum())
            main = turns[0].statement
            part = array.label(cells[0, 0]) if cells.size == 1 else main.relation.target.compact
            name = array.name if len(groups) == len(own) else part
            is_imputed = not np.isnan(array.values[main.cells]).all()
            self._add(array, cells[order], turns, main, f"missing {name}" if is_imputed else name)

    def _series(self, array: Array, groups: Sequence[tuple[Statement, Integers]]) -> int | None:
        """Its axis of time, if it looks back at itself. Its first steps then belong to the same unknown."""
        relations = [statement.relation for statement, _ in groups]
        names = behind(relations, self._layout)
        is_alike = len(set(map(is_discrete, relations))) == 1 and all(own.cells.shape[1] == 1 for own, _ in groups)
        if array.name not in names or not is_alike or not array.shape or len(groups) > _MOST_STARTS:
            return None
        between = [
            own for name in sorted(names) if name in self._layout.arrays for own in self._layout.arrays[name].statements
        ]
        axis = time_axis(between, {array.name})
        return len(array.shape) - 1 if axis is None else axis

    def _add(self, array: Array, cells: Integers, turns: Sequence[Turns], statement: Statement, name: str) -> None:
        indices, name = array.indices(cells[:, 0]), self.fresh(name)
        axes = np.flatnonzero(np.ptp(indices, axis=0)).tolist()
        columns = [index_names(array, statement)[axis] for axis in axes]
        level = self._plates.level(columns, indices[:, axes]) if axes else None
        part_of, order = np.arange(cells.shape[1]), statement.shape[0] if len(statement.shape) == 2 and turns else 0
        if order:
            if statement.shape[1] != order:
                raise ModelError("dwish is for a square matrix.", statement.relation.target.place)
            upper = np.zeros((order, order), dtype=np.intp)
            upper[np.triu_indices(order)] = np.arange(order * (order + 1) // 2)
            part_of = np.maximum(upper, upper.T).ravel()
        spans = np.flatnonzero(np.ptp(array.indices(cells[0]), axis=0))
        parts = array.indices(cells[0, np.unique(part_of, return_index=True)[1]])[:, spans].tolist()
        keys = [self.fresh(f"{name}[{','.join(map(str, own))}]") for own in parts] if len(spans) else [name]
        found = self.of_array.setdefault(array.name, Stochastic(len(array.values)))
        found.part[cells], found.group[cells] = len(found.parts) + part_of, np.arange(len(cells))[:, None]
        linear = all(is_linear(own.statement.relation) for own in turns)
        found.parts += [Part(key, level.plate if level else None, axes, linear) for key in keys]
        self.nodes.append(Nodes(name, array, cells, level, keys, turns))
