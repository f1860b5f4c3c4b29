"""One entry of a BUGS expression, in all the rows of a frame, as an expression in unknowns and columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ZERO, Expr, add, call, substitute
from priorly.binding.bugs.frame import Frame, Link
from priorly.binding.bugs.layout import Array, Layout, Statement
from priorly.binding.bugs.templates import HOLES, OF_VECTORS, formula_of
from priorly.binding.bugs.values import Value, operator_of
from priorly.binding.bugs.vector_functions import Operand, entry_of, picked
from priorly.binding.declared import MAX_TERMS
from priorly.distributions.domain import Domain
from priorly.errors import DataError, ModelError, Place, placed
from priorly.model.graph import Unknown
from priorly.model.laws import Condition
from priorly.model.vectors import MAX_VECTOR, choose, flatten
from priorly.notation.syntax import Node
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.tables.symbols import Plate


class Part(NamedTuple):
    """A repeated or a single unknown, and the dimensions of its array along which it is repeated."""

    key: str
    plate: Plate | None
    axes: Sequence[int]
    is_linear: bool


class Stochastic:
    """For each cell of an array that is an unknown: its part, by position, and its group."""

    def __init__(self, size: int) -> None:
        self.parts: list[Part] = []
        self.part, self.group = np.full(size, -1, dtype=np.int32), np.zeros(size, dtype=np.intp)


class Turns(NamedTuple):
    """For each row of a frame, one of a statement."""

    statement: Statement
    rows: Integers
    active: Booleans

    def of(self, numbers: Floats | Booleans, at: Integers | int = 0) -> Floats:
        return np.broadcast_to(numbers[self.rows if len(numbers) > 1 else 0, at], self.rows.shape).astype(float)

    def within(self, chosen: Booleans) -> Turns:
        return self._replace(active=self.active & chosen)


Scan = Callable[["Terms", Array, Integers, Booleans], Expr | None]
"""Gives the cells of an array that is a long recursion."""


class Terms:
    def __init__(self, layout: Layout, unknowns: Mapping[str, Stochastic], frame: Frame, scan: Scan) -> None:
        self.layout, self.unknowns, self.frame, self._scan = layout, unknowns, frame, scan
        self._defined: dict[tuple[Statement, bytes], Expr | None] = {}
        self._whole: dict[tuple[int, bytes], Sequence[Expr]] = {}
        self._count = 0

    def term(self, node: Node, turns: Turns, at: Integers | int = 0) -> Expr:
        """`at` is a position among its entries. A formula in the data stays one, so that a question can set them."""
        self._count += 1
        if self._count > MAX_TERMS:
            raise ModelError(f"With its vectors and definitions written out, this has over {MAX_TERMS:,} terms.")
        if not turns.active.any():
            return ZERO
        value = turns.statement.values(node)
        at = at if value.size > 1 else 0
        known = turns.of(value.numbers, at)
        is_formula = node.kind in ("group", "chain") or (node.kind == "call" and node.callee not in OF_VECTORS)
        if not np.isnan(own := known[turns.active]).any() and (not is_formula or np.ptp(own) == 0):
            return self.frame.known(_title(node, value, at), known, turns.active)
        with placed(node.place):
            if node.kind in ("name", "index"):
                return self._reference(node, turns, at)
            if node.callee in OF_VECTORS:
                arrays = [self.operand(own, turns) for own in node.children[1:]]
                return entry_of(
                    node, arrays, at, partial(self._position, node, turns), partial(self._once, node, turns)
                )
            operands = [self.term(own, turns, at) for own in node.operands]
            if node.kind == "call":
                return substitute(formula_of(node), dict(zip(HOLES, operands, strict=False)))
            found = operands[0]
            for word, other in zip(node.words, operands[1:], strict=True) if node.kind == "chain" else ():
                found = substitute(operator_of(word), {HOLES[0]: found, HOLES[1]: other})
            return found

    def operand(self, node: Node, turns: Turns) -> Operand:
        value = turns.statement.values(node)

        def inside(at: int) -> Booleans:
            return turns.active if value.inside is None else turns.of(value.inside, at) > 0

        def entries() -> list[Expr]:
            if value.size > MAX_VECTOR:
                raise ModelError(
                    f"{node.source} has {value.size:,} entries; a vector that meets unknowns may have {MAX_VECTOR:,}.",
                    node.place,
                )
            return [self.term(node, turns.within(inside(at)), at) for at in range(value.size)]

        def tests() -> list[Expr]:
            return [
                self.frame.known(f"{node.source} has {at + 1}", inside(at), turns.active) for at in range(value.size)
            ]

        return Operand(value, partial(turns.of, value.numbers), partial(self.term, node, turns), entries, tests)

    def _position(self, node: Node, turns: Turns, at: Integers | int) -> Expr:
        return self.frame.known(f"position in {node.source}", np.broadcast_to(at, turns.rows.shape), turns.active)

    def _once(self, node: Node, turns: Turns, compute: Callable[[], Sequence[Expr]]) -> Sequence[Expr]:
        if (key := (id(node), np.where(turns.active, turns.rows, -1).tobytes())) not in self._whole:
            self._whole[key] = compute()
        return self._whole[key]

    def _reference(self, node: Node, turns: Turns, at: Integers | int) -> Expr:
        array = self.layout.array(node)
        indices = turns.statement.values.indices(node, array.shape)
        places = np.unravel_index(at, [index.size for index in indices]) if indices else ()
        positions = [turns.of(index.numbers, own) - 1 for index, own in zip(indices, places, strict=True)]
        given = node.children[1:] if len(node.children) == len(indices) + 1 else [node] * len(indices)
        names = [own.base or own.source or "entry" for own in given]
        title = _title(node, turns.statement.values(node), at)

        def from_axis(axis: int, cells: Integers) -> Expr:
            """An index that holds unknowns picks among all the cells that it may reach."""
            if axis == len(indices):
                return self.cells(array, cells, turns.active, title, names)
            cells = cells * array.shape[axis]
            if not np.isnan(positions[axis][turns.active]).any():
                return from_axis(axis + 1, cells + np.where(turns.active, positions[axis], 0).astype(np.intp))
            index = self.term(given[axis], turns, places[axis])
            others = tuple(own for own in range(len(indices)) if own != axis)
            reach = np.flatnonzero(array.is_defined.reshape(array.shape).any(axis=others)).tolist() or [0]
            first, last = reach[0], reach[-1]
            if last - first >= MAX_VECTOR:
                raise ModelError(f"An index that holds unknowns may pick among {MAX_VECTOR:,} cells at most.")
            domain = Domain(first + 1, last + 1, True, True, True, f"a whole number from {first + 1} to {last + 1}")
            demand = f"the index {given[axis].source} must be {domain.description}"
            self.frame.conditions.append((Condition(index, domain, demand), given[axis]))
            options = [from_axis(axis + 1, cells + own) for own in range(first, last + 1)]
            return flatten(choose(index - (first + 1), options))[0]

        return from_axis(0, np.zeros(self.frame.count, dtype=np.intp))

    def cells(self, array: Array, cells: Integers, active: Booleans, title: str, names: Sequence[str]) -> Expr:
        """`title` is for a column, and `names` are for the indices. The cells may come from several relations."""
        cells = np.where(active, cells, cells[active.argmax()])
        values, owners = array.values[cells], array.owner[cells].astype(np.intp)
        if (lacking := (owners < 0) & np.isnan(values)).any():
            label = array.label(cells[lacking][0])
            raise DataError(f"{label} is needed here, but it has no value in the data, and no relation defines it.")
        if np.isnan(values).any() and (scanned := self._scan(self, array, cells, active)):
            return scanned
        sources = np.where(np.isin(owners, owners[np.isnan(values)]), owners, -1)
        if stochastic := self.unknowns.get(array.name):
            sources = np.where(stochastic.part[cells] >= 0, -2 - stochastic.part[cells], sources)
            sources[(sources >= 0) & ~np.isnan(values)] = -1
        distinct, choice = np.unique(sources, return_inverse=True)
        options, is_linear = [], True
        for source in distinct.tolist():
            own = active & (sources == source)
            if source == -1:
                options.append(self.frame.known(title, values, own))
            elif source >= 0:
                options.append(self.defined(array, array.statements[source], cells, own))
                is_linear = False
            else:
                part, groups = self.unknowns[array.name].parts[-2 - source], self.unknowns[array.name].group[cells]
                index = (
                    self.frame.index(part.plate, [names[at] for at in part.axes], groups, own) if part.plate else None
                )
                options.append(Unknown(part.key, index))
                self.frame.links.append(Link(part.key, groups, own))
                is_linear &= part.is_linear
        if len(options) == 1:
            return options[0]
        which = self.frame.known(f"relation of {title}", choice, active)
        if is_linear:  # Indicators keep a linear predictor one sum, and cases keep the kernel of a rate.
            return add(*(call("==", which, at) * own for at, own in enumerate(options)))
        return picked(which, options)

    def defined(self, array: Array, statement: Statement, cells: Integers, active: Booleans) -> Expr:
        """Cells that a logical relation defines."""
        entries = np.where(active, array.entry[cells], -1)
        if (key := (statement, entries.tobytes())) not in self._defined:
            self._defined[key] = None
            rows, at = np.divmod(np.where(active, entries, entries.max()), statement.cells.shape[1])
            turns = Turns(statement, rows, active)
            try:
                self._defined[key] = self.term(statement.relation.value, turns, at if np.ptp(at) else int(at[0]))
            except RecursionError:
                raise too_deep(statement.relation.place) from None
        if (found := self._defined[key]) is None:
            raise directed_cycle(array.label(cells[active.argmax()]), statement)
        return found


def directed_cycle(label: str, statement: Statement) -> ModelError:
    return ModelError(
        f"{label} depends on itself, through a directed cycle. Such relations need not make up any joint "
        "distribution. Give each node a distribution in terms of earlier ones only.",
        statement.relation.place,
    )


def too_deep(place: Place | None = None) -> ModelError:
    return ModelError(
        "The logical relations rest on each other too deeply to be written out. A long recursion must step back by "
        "fixed lags, and take no unknown for each step: give such a series the noise itself, as in "
        "x[t] ~ dnorm(x[t - 1], tau).",
        place,
    )


def _title(node: Node, value: Value, at: Integers | int) -> str:
    """A column of a matrix is named as in X[,2]."""
    if not node.base:
        return node.source
    fixed = [own.word if own.kind == "number" else "" for own in node.children[1:]]
    if value.shape and isinstance(at, int | np.integer):
        fixed = ["", str(at + 1)]
    return node.base + f"[{','.join(fixed)}]" * any(fixed)
