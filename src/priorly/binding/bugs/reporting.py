"""The nodes under their own names and indices: as quantities of the answer, and as names in a question."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from priorly.algebra.expression import Expr
from priorly.binding.attributes import replacing_data
from priorly.binding.bugs.frame import Frame, Plates
from priorly.binding.bugs.layout import Array
from priorly.binding.bugs.nodes import index_names
from priorly.binding.bugs.terms import Stochastic, Terms
from priorly.binding.declared import Binding
from priorly.binding.scope import Scope
from priorly.errors import ModelError
from priorly.model.graph import Quantity, unknowns_in
from priorly.numerics.arrays import Integers
from priorly.tables.neighbours import Attribute, Neighbour
from priorly.tables.symbols import Column, Level

_FEW_ENTRIES = 100
"""Of a logical node, each of which is then reported by its own formula."""


class Reporter:
    def __init__(self, terms: Callable[[Frame], Terms], plates: Plates) -> None:
        self._terms, self._plates = terms, plates

    def quantities(self, array: Array, stochastic: Stochastic | None) -> list[Quantity]:
        """In the order of their first cells."""
        found = []
        for cells in sorted(_alike(array, stochastic), key=lambda own: own[0]):
            indices = array.indices(cells)
            varying = max(np.flatnonzero(np.ptp(indices, axis=0)).tolist(), default=-1) + 1
            frame, expr = self._at(array, cells, varying)
            if not unknowns_in([expr]) and (undefined := np.isnan(frame.rows().evaluate(expr))).any():
                raise ModelError(
                    f"{array.label(cells[undefined][0])} is undefined, as the logarithm of a "
                    "negative number or 0 / 0 is. Check the data that it rests on.",
                    array.statements[array.owner[cells[0]]].relation.place,
                )
            part = ",".join(map(str, indices[0, varying:]))
            found.append(Quantity(array.name, expr, part, frame.level, frame.rows() if frame.level else None))
        return found

    def _at(self, array: Array, cells: Integers, axes: int) -> tuple[Frame, Expr]:
        """With a group for each cell, labelled by its first indices."""
        owner = array.owner[cells].max()
        names = index_names(array, array.statements[owner] if owner >= 0 else None)
        frame = Frame(len(cells), self._plates.level(names[:axes], array.indices(cells)[:, :axes]) if axes else None)
        return frame, self._terms(frame).cells(array, cells, np.ones(len(cells), dtype=bool), array.name, names)

    def declare(self, array: Array, scope: Scope) -> None:
        """A vector of data is a column. In any other array, all that varies belongs to its cells."""
        if len(array.shape) == 1 and (array.owner < 0).all() and array.values.size:
            scope.data.add(array.name, array.values)
            scope.bindings[array.name] = Binding(Column(array.name))
        elif len(cells := np.flatnonzero(array.is_defined)):
            frame, expr = self._at(array, cells, len(array.shape))
            scope.bindings[array.name] = Binding(replacing_data(partial(_of_cells, frame))(expr), frame.level)


def _of_cells(frame: Frame, datum: Expr) -> Expr:
    if frame.level is None or datum == frame.level:
        return datum
    if isinstance(datum, Level):
        return Neighbour(frame.level, datum.plate, frame.values[datum])
    return Attribute(frame.level, frame.values[datum])


def _alike(array: Array, stochastic: Stochastic | None) -> Iterator[Integers]:
    """The cells that have no known value, in sets that share a formula."""
    for at, statement in enumerate(array.statements):
        cells = statement.cells
        is_own = (array.owner[cells] == at) & np.isnan(array.values[cells])
        sets = zip(cells.T, is_own.T, strict=True) if cells.shape[1] <= _FEW_ENTRIES else [(cells, is_own)]
        for own in (np.sort(own[chosen]) for own, chosen in sets):
            parts = stochastic.part[own] if stochastic else np.zeros(len(own))
            yield from (own[parts == part] for part in np.unique(parts))
