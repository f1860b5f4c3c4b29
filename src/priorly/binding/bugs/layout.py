"""The arrays of a BUGS model: their shapes, the relation that defines each cell, and the values that are known."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from priorly.binding.bugs.values import Value, Values, cells_of, refuse_large
from priorly.errors import DataError, ModelError, placed
from priorly.notation.bugs.names import VECTOR_LAWS, distribution_named
from priorly.notation.bugs.parser import Program, Relation
from priorly.notation.syntax import Node
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.tables.arrays.limits import MAX_CELLS, MAX_NESTING, too_many_cells
from priorly.wording import nearest

_LEAST_WINDOW = 16
_SLIPS = {
    **{name: f" If it counts a loop, put the relation within for ({name} in 1:N) {{ ... }}." for name in "ij"},
    "Inf": " Leave an open bound empty, as in T(0, ).",
}


class _Circular(ModelError):
    """An array is needed while it is being laid out."""


class Statement:
    """A relation with a row for each turn of its loops. `cells` are those that it defines, by row and entry."""

    cells: Integers
    shape: tuple[int, ...]

    def __init__(self, relation: Relation, counters: Mapping[str, Floats], count: int, known: Callable[[Node], Floats]):
        self.relation, self.counters, self.count, self._known = relation, counters, count, known

    @cached_property
    def values(self) -> Values:
        """For use once all that is known has been worked out."""
        return self.in_rows(slice(None))

    def in_rows(self, rows: Integers | slice) -> Values:
        return Values(self._known, {name: own[rows] for name, own in self.counters.items()})

    def only(self, rows: Booleans) -> Statement:
        return Statement(self.relation, self.in_rows(np.flatnonzero(rows)).counters, int(rows.sum()), self._known)


class Array:
    """Its cells are flattened by rows. For each, `owner` is the position of its statement, or -1."""

    def __init__(self, name: str, values: Floats) -> None:
        self.name, self.shape, self.values = name, values.shape, np.array(values, dtype=float).ravel()
        self.statements: list[Statement] = []
        self.owner = np.full(values.size, -1, dtype=np.int32)
        """A cell may have a stochastic relation as well, if this one gives it a known value."""
        self.entry = np.zeros(values.size, dtype=np.intp)
        """Its position among the flattened `cells` of that statement."""

    def indices(self, cells: Integers) -> Integers:
        """By cell and dimension, from 1."""
        return (
            np.stack(np.unravel_index(cells, self.shape), axis=1) + 1 if self.shape else np.zeros((len(cells), 0), int)
        )

    def label(self, cell: int) -> str:
        return self.name + f"[{','.join(map(str, self.indices(np.array([cell]))[0]))}]" * bool(self.shape)

    def by_series(self, axis: int) -> Integers:
        """The cells, with that axis changing fastest."""
        return np.moveaxis(np.arange(len(self.values)).reshape(self.shape), axis, -1).ravel()

    @property
    def is_defined(self) -> Booleans:
        return np.asarray((self.owner >= 0) | ~np.isnan(self.values))


class Layout:
    """Each array is laid out when it is first needed, since a loop may run to a number that the model computes."""

    def __init__(self, program: Program, data: Mapping[str, Floats], unused: Iterable[str] = ()) -> None:
        """`unused` are the other names in the data."""
        self._data, self._declared, self._unused = data, {node.base: node for node in program.declared}, sorted(unused)
        self.relations: dict[str, list[Relation]] = {}
        for relation in program.relations:
            self.relations.setdefault(relation.name, []).append(relation)
        self.arrays: dict[str, Array] = {}
        self._unshaped: set[str] = set()
        self._cells = 0
        for relation in program.relations:
            self.array(relation.target)
        self._fold([own for array in self.arrays.values() for own in array.statements])
        for name in self.relations:
            self._give_distributions(self.arrays[name])

    def known(self, node: Node) -> Floats:
        """Observed values are known before their relation is laid out, whose loop may run to their length."""
        is_observed = node.base in self._data and any(own.is_stochastic for own in self.relations.get(node.base, ()))
        if is_observed and node.base not in self.arrays:
            return self._data[node.base]
        array = self.array(node)
        return array.values.reshape(array.shape)

    def array(self, node: Node) -> Array:
        if (name := node.base) in self.arrays:
            return self.arrays[name]
        if name in self._unshaped:
            raise _Circular(f"{name} depends on itself, through a directed cycle or its own indices.", node.place)
        if name not in self.relations and name not in self._data:
            offer = _SLIPS.get(name) or nearest(name, [*self.relations, *self._data, *self._unused])
            raise DataError(f"{name} is not in the data, and no relation defines it.{offer}", node.place)
        self._unshaped.add(name)
        try:
            array = self.arrays[name] = self._laid_out(name)
        finally:
            self._unshaped.remove(name)
        with suppress(_Circular):  # It is folded again once every array has its shape.
            self._fold(array.statements)
        return array

    def _laid_out(self, name: str) -> Array:
        statements = [own for relation in self.relations.get(name, []) for own in self._statements(relation)]
        array = Array(name, self._data[name] if name in self._data else np.full(self._shape(name, statements), np.nan))
        if name in self._data and not array.shape and any(own.relation.target.children for own in statements):
            array.shape = (1,)
        for statement in statements:
            with placed(statement.relation.target.place):
                self._place(statement, array)
        return array

    def _statements(self, relation: Relation) -> Iterator[Statement]:
        """One for each shape that the target, or a vector of its distribution, has."""
        counters, count = dict[str, Floats](), 1
        for counter, node in relation.loops:
            rows, turns = self._turns(Values(self.known, counters), node, count)
            counters, count = {**{name: own[rows] for name, own in counters.items()}, counter.word: turns}, len(rows)
            if not count:
                return
        if relation.name in counters:
            raise ModelError(f"{relation.name} counts a loop, so no relation within it can define it.", relation.place)
        statement = Statement(relation, counters, count, self.known)
        values, given = statement.in_rows(slice(None)), relation.target.children[1:]
        indices = [values.whole(own, "an index on the left") for own in given if own.kind != "all"]
        arguments = relation.value.children[1:] if relation.is_stochastic else ()
        indices += [
            values(own) for node in arguments if node.kind == "index" for own in node.children if own.kind == "range"
        ]
        if lengths := [own.lengths for own in indices if own.inside is not None]:
            kinds = np.unique(lengths, axis=1, return_inverse=True)[1].ravel()
            yield from (statement.only(kinds == kind) for kind in range(kinds.max() + 1))
        else:
            yield statement

    def _turns(self, values: Values, node: Node, count: int) -> tuple[Integers, Floats]:
        """For each turn of one more loop: that of the outer ones, and its counter."""
        if node.kind != "range":
            value = values.whole(node, "what a loop runs over")
            refuse_large(count * value.size, node)
            rows, at = np.nonzero(np.broadcast_to(True if value.inside is None else value.inside, (count, value.size)))
            return rows, np.broadcast_to(value.numbers, (count, value.size))[rows, at]
        first, last = (values.whole(end, "the end of a loop") for end in node.children)
        if first.size != 1 or last.size != 1:
            raise ModelError("Each end of a loop is one number, but the data give several.", node.place)
        lengths = np.broadcast_to(np.maximum(last.numbers - first.numbers + 1, 0)[:, 0], count)
        refuse_large(lengths.sum(), node)
        rows = np.repeat(np.arange(count), lengths.astype(np.intp))
        return rows, np.arange(len(rows)) + (first.numbers[:, 0] + lengths - np.cumsum(lengths))[rows]

    def _shape(self, name: str, statements: Sequence[Statement]) -> tuple[int, ...]:
        """As it is declared; or else just large enough. An empty index takes its extent from the right side."""
        if sizes := self._declared.get(name, Node("", (), (), self.relations[name][0].place)).children[1:]:
            if any(own.kind == "all" for own in sizes):
                raise ModelError(f"The declaration of {name} needs a number for each index.", sizes[0].place)
            extents = [[int(Values(self.known, {}).whole(own, "a size").numbers.max(initial=0)) for own in sizes]]
        else:
            extents = [self._extents(statement, False) for statement in statements]
            if len({len(own) for own in extents}) > 1 or not all(map(any, zip(*extents, strict=True))) or [] in extents:
                extents = [self._extents(statement, True) for statement in statements]
        if len({len(own) for own in extents}) > 1 or any(len(own) > MAX_NESTING for own in extents):
            place = statements[-1].relation.target.place if statements else None
            raise ModelError(f"{name} needs equally many indices everywhere, and at most {MAX_NESTING}.", place)
        shape = tuple(max(*own, 0) for own in zip(*extents, strict=True)) if extents else (0,)
        self._cells += math.prod(max(own, 1) for own in shape)
        if self._cells > MAX_CELLS:
            raise too_many_cells(name, self.relations[name][0].target.place)
        return shape

    def _extents(self, statement: Statement, from_the_right: bool) -> list[int]:
        relation, values = statement.relation, statement.in_rows(slice(None))
        indices, right = relation.target.children[1:], list[int]()
        source = next(iter(relation.value.children[1:]), None) if relation.is_stochastic else relation.value
        law = distribution_named(relation.value.callee[1:]) if relation.value.callee.startswith("d") else None
        is_vector = law in VECTOR_LAWS if relation.is_stochastic else not relation.loops or indices
        is_open = not indices or any(own.kind == "all" for own in indices)
        if (
            from_the_right
            and source
            and is_vector
            and is_open
            and relation.name not in {n.word for n in source.names()}
        ):
            right = list(values(source).shape)
        extents = []
        for index in indices:
            extent = 0 if index.kind == "all" else int(values(index).numbers.max(initial=0))
            if index.kind == "all" or values(index).shape:
                taken = right.pop(0) if right else int(from_the_right)
                extent = extent or taken
            extents.append(extent)
        return extents if indices else right

    def _place(self, statement: Statement, array: Array) -> None:
        relation = statement.relation
        indices = statement.in_rows(slice(None)).indices(relation.target, array.shape)
        cells, shape, _ = cells_of(indices, array.shape, relation.target)
        statement.shape = tuple(extent for extent in shape if extent != 1)
        statement.cells = cells = np.broadcast_to(cells, (statement.count, cells.shape[1]))
        if not cells.size:
            return
        array.statements.append(statement)
        if not relation.is_stochastic:
            if (given := ~np.isnan(array.values[cells])).any():
                raise DataError(
                    f"{array.label(cells[given][0])} is in the data, and a relation defines it too. Keep one."
                )
            _own(array, statement, np.ones(cells.shape, dtype=bool))

    def _give_distributions(self, array: Array) -> None:
        """A stochastic relation may observe what a logical one computes from the data."""
        drawn = np.zeros(len(array.values), dtype=int)
        for statement in (own for own in array.statements if own.relation.is_stochastic):
            np.add.at(drawn, statement.cells, 1)
            if drawn.max() > 1:
                raise _twice(array, int(drawn.argmax()), statement)
            _own(array, statement, np.isnan(array.values[statement.cells]))

    def _fold(self, statements: Sequence[Statement]) -> None:
        """Work out all that the data determine. A recursion gains few rows a pass, and so looks at only a few."""
        pending = {own: np.arange(own.count) for own in statements if not own.relation.is_stochastic}
        widths = {own: own.count for own in pending}
        while pending:
            is_settled = True
            for statement, rows in list(pending.items()):
                array, window = self.arrays[statement.relation.name], rows[: widths[statement]]
                window = window[np.isnan(array.values[statement.cells[window]]).any(axis=1)]
                if not len(window) and len(rows) <= widths[statement]:
                    del pending[statement]
                    continue
                cells, gained = statement.cells[window], 0
                if len(window):
                    value = _fitted(statement.in_rows(window)(statement.relation.value), statement)
                    gained = int((np.isnan(array.values[cells]) & ~np.isnan(value)).sum())
                    array.values[cells] = value
                is_settled &= not gained and widths[statement] >= len(rows)
                pending[statement] = np.concatenate([window, rows[widths[statement] :]])
                widths[statement] = max(4 * gained if gained else 4 * widths[statement], _LEAST_WINDOW)
            if is_settled:
                return


def _fitted(value: Value, statement: Statement) -> Floats:
    if value.inside is not None or value.shape not in (statement.shape, ()):
        left, right = (" by ".join(map(str, own)) or "1" for own in (statement.shape, value.shape))
        right = right if value.inside is None else "a changing number of"
        raise ModelError(f"The left side has {left} entries, but the right has {right}.", statement.relation.place)
    return value.numbers


def _own(array: Array, statement: Statement, chosen: Booleans) -> None:
    cells, entries = statement.cells[chosen], np.flatnonzero(chosen)
    is_taken = array.owner[cells] >= 0
    array.owner[cells], array.entry[cells] = array.statements.index(statement), entries
    if (twice := is_taken | (array.entry[cells] != entries)).any():
        raise _twice(array, int(cells[twice][0]), statement)


def _twice(array: Array, cell: int, statement: Statement) -> ModelError:
    return ModelError(
        f"{array.label(cell)} is defined twice. Give it one relation; in a loop, index it by the counter.",
        statement.relation.target.place,
    )
