"""The intrinsic conditional autoregression (Besag 1974): effects that differ little between neighbours on a map.

Each connected set of areas sums to 0. So its areas are put in an order, and the unknowns are the running sums w:
u[i] = w[i] - w[the area before i], which keeps every square sparse. The last sum is 0, and its unknown is idle.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from priorly.algebra.expression import Expr
from priorly.algebra.ranges import EVERYTHING
from priorly.binding.attributes import group_rows
from priorly.binding.declared import Binding
from priorly.binding.linked.series import BoundPrior
from priorly.binding.outline import Declaration
from priorly.binding.plates.full import icar_arguments, pairs_in
from priorly.binding.requirements import Requirements
from priorly.binding.scope import Scope
from priorly.distributions.domain import POSITIVE
from priorly.errors import DataError, ModelError
from priorly.model.graph import Factor, Parameter, Quantity, Unknown, data_in
from priorly.model.linked import Differences
from priorly.numerics.arrays import Integers, Value
from priorly.tables.neighbours import Attribute, Neighbour
from priorly.tables.symbols import Level
from priorly.wording import listing

MAX_NEIGHBOURS = 40
"""Of an area, among those that have more neighbours than it has."""


def bind_icar(declaration: Declaration, level: Level, scope: Scope) -> BoundPrior:
    name, required, (scale, table) = declaration.title, Requirements(scope), icar_arguments(declaration)
    required.within(sd := scope.scalar(scale), POSITIVE, "the scale of ICAR", scale)
    if data_in([sd]) or scope.outline.overrides(declaration):
        raise ModelError("ICAR has one scale for the whole map, and no area has a statement of its own.")
    areas, key = _Map(level, pairs_in(table, level.plate, scope.data)), f"the running sum of {name}"
    law, value = areas.law(key, sd), areas.effect(key)
    scope.parameters[key], scope.bindings[name] = Parameter(level.plate, EVERYTHING, False), Binding(value, level)
    rows = group_rows(level, [*law.expressions, value], scope.data, name)
    return BoundPrior(
        Factor(name, (Unknown(key, level),), law, rows, False, declaration.place),
        required,
        Quantity(name, value, "", level, rows),
        {id(declaration): f"{declaration.spelling} ~ ICAR(scale={scale.source}, neighbours={table.source})"},
        [f"{name} is 0 in {listing(alone)}, with no neighbour in {table.word}."] if (alone := areas.islands) else [],
    )


class _Map:
    def __init__(self, level: Level, pairs: Integers) -> None:
        """A pair may be listed twice, or in both orders."""
        self._level, size = level, len(level.plate)
        self._pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)
        half = sparse.csr_array((np.ones(len(self._pairs)), tuple(self._pairs.T.astype(np.int32))), (size, size))
        self._links: Value = half + half.T
        sets = csgraph.connected_components(self._links, directed=False)[1]
        order = csgraph.reverse_cuthill_mckee(self._links, symmetric_mode=True)
        order, self.sizes = order[np.argsort(sets[order], kind="stable")], np.bincount(sets)
        """Of the connected sets."""
        ends = self.sizes.cumsum()
        self._last, self._before = order[ends - 1], np.empty(size, dtype=np.intp)
        self._before[order] = np.roll(order, 1)
        self._before[order[ends - self.sizes]] = self._last

    @property
    def islands(self) -> list[str]:
        """The areas that have no neighbour."""
        return [self._level.plate.levels[at] for at in np.sort(self._last[self.sizes == 1]).tolist()]

    def effect(self, name: str, areas: Integers | None = None) -> Expr:
        """That of each area, or of another area for each."""
        level, plate = self._level, self._level.plate

        def running_sum(ends: Integers) -> Expr:
            index = level if (ends == np.arange(len(ends))).all() else Neighbour(level, plate, ends.astype(float))
            return Attribute(level, (~np.isin(ends, self._last)).astype(float)) * Unknown(name, index)

        areas = np.arange(len(plate)) if areas is None else areas
        return running_sum(areas) - running_sum(self._before[areas])

    def law(self, name: str, scale: Expr) -> Differences:
        """A pair belongs to the area that has fewer neighbours, so that none has many."""
        size, degrees = len(self._before), self._links.sum(axis=1)
        pairs = np.where((degrees[self._pairs[:, :1]] > degrees[self._pairs[:, 1:]]), self._pairs[:, ::-1], self._pairs)
        owners, others = pairs[np.argsort(pairs[:, 0], kind="stable")].T
        slots = np.arange(len(owners)) - np.searchsorted(owners, owners)
        if slots.max(initial=0) >= MAX_NEIGHBOURS:
            raise DataError(
                f"ICAR takes a map in which few areas have over {MAX_NEIGHBOURS} neighbours. List fewer pairs."
            )
        differences = [
            Attribute(self._level, np.isin(np.arange(size), self._last).astype(float)) * Unknown(name, self._level)
        ]
        for slot in range(slots.max(initial=-1) + 1):
            areas = np.arange(size)
            areas[owners[slots == slot]] = others[slots == slot]
            has_pair = Attribute(self._level, (areas != np.arange(size)).astype(float))
            differences.append(has_pair * (self.effect(name) - self.effect(name, areas)))
        return Differences(scale, differences, self._log_constant() / size)

    def _log_constant(self) -> float:
        """Half the log determinant of the precision of w: for a set of n areas, n² times its spanning trees."""
        kept = np.delete(np.arange(len(self._before)), self._last)
        laplacian = (sparse.diags_array(self._links.sum(axis=1)) - self._links).tocsc()[kept][:, kept]
        log_trees = np.log(np.abs(linalg.splu(laplacian).U.diagonal())).sum() if kept.size else 0.0
        return float(np.log(self.sizes).sum() + log_trees / 2)
