"""Logical relations that look back at each other over many steps, as one `Recursion`."""

import graphlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ZERO, Expr, Symbol, call, substitute
from priorly.binding.bugs.frame import Frame, Link
from priorly.binding.bugs.layout import Array, Layout, Statement
from priorly.binding.bugs.terms import Stochastic, Terms, directed_cycle
from priorly.model.graph import Unknown
from priorly.model.recursion import Past, Recursion, Rule
from priorly.notation.bugs.parser import Relation
from priorly.notation.dependence import reached
from priorly.numerics.arrays import Booleans, Integers
from priorly.tables.symbols import Datum, Level

_FEW_STEPS = 12
"""So many are written out, which keeps a sum a sum."""


class _Irregular(Exception):
    """The relations do not step back by fixed lags, or take an unknown for each step."""


class _Scan(NamedTuple):
    recursion: Recursion
    names: Sequence[str]
    positions: Integers
    """Of each cell, by series and then by step."""
    steps: int
    arguments: Mapping[Unknown, Integers]
    """With the group that each series takes."""
    links: Sequence[Link]


def behind(relations: Iterable[Relation], layout: Layout) -> set[str]:
    """The variables on which those in loops rest, through logical relations."""

    def inputs(name: str) -> Iterator[str]:
        return (other for own in layout.relations.get(name, ()) if not own.is_stochastic for other in own.inputs)

    return set(reached((name for own in relations if own.loops for name in own.inputs), inputs))


def time_axis(statements: Sequence[Statement], names: set[str]) -> int | None:
    """The index in which they step away from their own counters, as in x[i, t - 1]."""
    for node in (node for own in statements for node in own.relation.value.within() if node.base in names):
        if axes := [at for at, index in enumerate(node.children[1:]) if index.kind == "chain"]:
            return axes[-1]
    return None


class Scans:
    def __init__(self, layout: Layout, unknowns: Mapping[str, Stochastic]) -> None:
        self._layout, self._unknowns = layout, unknowns
        self._found: dict[str, _Scan | None] = {}

    def __call__(self, terms: Terms, array: Array, cells: Integers, active: Booleans) -> Expr | None:
        if array.name not in self._found:
            members = self._members(array)
            self._found |= dict.fromkeys([array.name, *(own.name for own in members)])
            try:
                self._found |= dict.fromkeys((own.name for own in members), self._scan(members) if members else None)
            except _Irregular:
                return None
        if (scan := self._found[array.name]) is None:
            return None
        frame, positions = terms.frame, scan.positions[cells]
        arguments = []
        for unknown, groups in scan.arguments.items():
            if isinstance(index := unknown.index, Level):
                index = frame.index(index.plate, index.columns, groups[positions // scan.steps], active)
            arguments.append(Unknown(unknown.name, index))
        frame.links += [Link(own.key, own.groups[positions], active & own.active[positions]) for own in scan.links]
        position = frame.known(f"step of {array.name}", positions, active)
        return call(scan.recursion.operations[scan.names.index(array.name)], position, *arguments)

    def _members(self, array: Array) -> list[Array]:
        """The arrays in a circle with it, if they are all logical, of one shape, and long."""

        def inputs(name: str) -> set[str]:
            return behind((own for own in self._layout.relations.get(name, ()) if not own.is_stochastic), self._layout)

        if array.name not in (names := inputs(array.name)):
            return []
        members = [self._layout.arrays[name] for name in sorted(names) if array.name in inputs(name)]
        axis = time_axis([own for member in members for own in member.statements], {own.name for own in members})
        is_regular = all(own.shape == array.shape and own.statements for own in members)
        return members if is_regular and axis is not None and array.shape[axis] > _FEW_STEPS else []

    def _scan(self, members: Sequence[Array]) -> _Scan:
        names, shape = [own.name for own in members], members[0].shape
        axis = time_axis([own for member in members for own in member.statements], set(names)) or 0
        cells = members[0].by_series(axis)
        positions, steps, frame = np.argsort(cells), shape[axis], Frame(len(cells))

        def past(_: Terms, array: Array, taken: Integers, active: Booleans) -> Expr | None:
            if array.name not in names:
                return None
            lags = np.unique((np.arange(len(cells)) - positions[taken])[active])
            if len(lags) > 1 or lags[0] < 0 or (np.flatnonzero(active) % steps < lags[0]).any():
                raise _Irregular
            return Past(names.index(array.name), int(lags[0]))

        usual, starts, indices = {}, {}, [f"index {at}" for at in range(len(shape))]
        for member in members:
            statement = max(member.statements, key=lambda own: own.cells.size)
            own = member.owner[cells] == member.statements.index(statement)
            if statement.relation.is_stochastic or (~own & (np.arange(len(cells)) % steps >= _FEW_STEPS)).any():
                raise _Irregular
            usual[member.name] = Terms(self._layout, self._unknowns, frame, past).defined(member, statement, cells, own)
            first = ~own & member.is_defined[cells]
            terms = Terms(self._layout, self._unknowns, frame, self)
            starts[member.name] = ~own, terms.cells(member, cells, first, member.name, indices) if first.any() else ZERO
        now = {n: [names[s.part] for s in x.symbols if isinstance(s, Past) and not s.lag] for n, x in usual.items()}
        try:
            order = list(graphlib.TopologicalSorter(now).static_order())
        except graphlib.CycleError:
            raise directed_cycle(names[0], members[0].statements[-1]) from None
        arguments: dict[Unknown, Integers] = {}

        def abstracted(node: Expr) -> Expr | None:
            if isinstance(node, Past):
                return Past(order.index(names[node.part]), node.lag)
            if not isinstance(node, Unknown):
                return None
            groups = frame.values[node.index].reshape(-1, steps) if isinstance(node.index, Datum) else np.zeros((1, 1))
            links = [own for own in frame.links if own.key == node.name and isinstance(node.index, Datum)]
            used = np.any([own.active & (own.groups == groups.ravel()) for own in links] or [[True]], axis=0)
            least, most = (np.where(used.reshape(groups.shape), sign * groups, np.inf).min(axis=1) for sign in (1, -1))
            if (least < -most).any():
                raise _Irregular
            arguments.setdefault(node, np.where(least < np.inf, least, 0).astype(np.intp))
            return Symbol("argument", list(arguments).index(node))

        rules = [
            Rule(name, substitute(usual[name], abstracted), [(own.reshape(-1, steps).T, substitute(x, abstracted))])
            for name in order
            for own, x in [starts[name]]
        ]
        if frame.conditions or not any(isinstance(s, Past) and s.lag for own in rules for s in own.usual.symbols):
            raise _Irregular
        if not any(groups.any() for groups, _ in starts.values()):
            raise _Irregular
        columns = {datum: own.reshape(-1, steps).T for datum, own in frame.values.items()}
        holes = [Symbol("argument", at) for at in range(len(arguments))]
        recursion = Recursion(rules, holes, columns, (steps, len(cells) // steps))
        later = [_from_then_on(link, steps) for link in frame.links]
        return _Scan(recursion, order, positions, steps, arguments, later)


def _from_then_on(link: Link, steps: int) -> Link:
    """What a step depends on, all later ones of its series do too."""
    active = link.active.reshape(-1, steps)
    groups = link.groups.reshape(-1, steps)[np.arange(len(active)), active.argmax(axis=1)]
    return Link(link.key, np.repeat(groups, steps), np.maximum.accumulate(active, axis=1).ravel())
