"""The squares of a Gaussian block as rows of one least-squares problem, compressed as far as the data allow.

Groupings that nest are taken largest first. A row touches one group of each, so a nesting takes one column for each of
its unknowns, however many groups it has. Every other unknown is dense: it takes a column for each group.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, Expr
from priorly.algebra.operations import OPERATIONS
from priorly.algebra.ranges import range_of
from priorly.algebra.separation import as_expression
from priorly.elimination.gaussian.squares import Square
from priorly.elimination.step import Declined
from priorly.model.cells import Arithmetic, CellValues, Values, keys_of
from priorly.model.graph import Parameter, Unknown, ranges_in
from priorly.model.sums import split_data
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import TINY
from priorly.numerics.triangular import Observations, Sweep, padding, triangle
from priorly.tables.symbols import Level, Plate

MAX_DENSE = 3_000
"""Their factorisation then takes about a second at each point."""
MAX_ENTRIES = 200_000_000
"""Of a dense unknown's columns: 1.6 GB."""
_NONE = np.iinfo(np.intp).max


class Nesting(NamedTuple):
    plate: Plate
    names: list[str]
    start: int
    """Its first column."""
    parents: Integers
    """The group of the next nesting that holds each group; zeros for the last nesting."""


class Band(NamedTuple):
    """Rows of one square whose finest grouping is the same nesting, or none."""

    nesting: int
    groups: Integers
    cell: Integers
    """The cell of each row, in which its functions are evaluated."""
    cells: CellValues
    precision: Expr
    entries: list[tuple[int, Floats, Expr]]
    """A first column, data by row and column, and the function of unknowns that multiplies them."""

    def at(self, values: Values, start: int, end: int, on: Arithmetic) -> Observations:
        """Its columns from `start` to `end`."""

        def by_row(expr: Expr) -> Floats:
            value = self.cells.evaluate(expr, values, on).T
            return value if len(value) == 1 else value[self.cell]

        weigh, count = on.function(OPERATIONS["weigh"]), len(self.groups)
        terms = [
            (first - start, data[:, :, None] if function == ONE else weigh(data[:, :, None], by_row(function)[:, None]))
            for first, data, function in self.entries
        ]
        rows = on.xp.zeros((count, end - start, max(term.shape[2] for _, term in terms)))
        for first, term in terms:
            rows = on.add_at(rows, np.s_[:, first : first + term.shape[1]], term)
        variances = 1 / on.xp.maximum(by_row(self.precision), TINY)
        return Observations(rows, variances if len(variances) == count else on.xp.repeat(variances, count, axis=0))

    def matrix(self, width: int) -> Floats:
        """The data alone, by row and column."""
        rows = np.zeros((len(self.groups), width))
        for start, data, _ in self.entries:
            rows[:, start : start + data.shape[1]] += data
        return rows

    @property
    def starts(self) -> Integers:
        """By row, the first column that may not be 0."""
        firsts = [
            np.where(data.any(axis=1), start + (data != 0).argmax(axis=1), _NONE) for start, data, _ in self.entries
        ]
        return np.asarray(np.min(firsts, axis=0))

    def merged(self) -> Band:
        """With the columns that share a function as one entry, unless that would pad them with many zeros."""
        entries = []
        for function in dict.fromkeys(function for _, _, function in self.entries):
            own = [entry for entry in self.entries if entry[2] == function]
            first, end = min(start for start, _, _ in own), max(start + data.shape[1] for start, data, _ in own)
            if end - first > 8 + 2 * sum(data.shape[1] for _, data, _ in own):
                entries += own
                continue
            block = np.zeros((len(self.groups), end - first))
            for start, data, _ in own:
                block[:, start - first : start - first + data.shape[1]] += data
            entries.append((first, block, function))
        return self._replace(entries=entries)


class Design:
    def __init__(self, names: Sequence[str], squares: Sequence[Square], parameters: Mapping[str, Parameter]) -> None:
        self._parameters = parameters
        self.nestings = _nestings(names, squares, parameters)
        self.columns: dict[str, int] = {name: t.start + k for t in self.nestings for k, name in enumerate(t.names)}
        self.dense_start = self.width = len(self.columns)
        for name in names:
            if name not in self.columns:
                self.columns[name], self.width = self.width, self.width + parameters[name].size
        if self.width - self.dense_start > MAX_DENSE:
            raise Declined(f"apart from the largest grouping, the Gaussian unknowns number over {MAX_DENSE:,}")
        self.bands = [band.merged() for square in squares for band in self._bands(square)]

    def nesting_of(self, name: str) -> int:
        """Dense unknowns come after the last nesting."""
        return next((k for k, nesting in enumerate(self.nestings) if name in nesting.names), len(self.nestings))

    def _weights(self, square: Square) -> list[tuple[Expr, Expr]]:
        """The precision as a sum of data times functions, none of them negative."""
        rows = square.factor.rows
        terms, ranges = split_data(square.precision, rows, self._parameters), ranges_in(self._parameters, rows)
        pairs = [(c, as_expression(m)) if rows.range(c)[1] > 0 else (-c, -as_expression(m)) for m, c in terms.items()]
        signed = all(rows.range(c)[0] >= 0 and (len(pairs) == 1 or range_of(f, ranges)[0] >= 0) for c, f in pairs)
        return pairs if signed else [(ONE, square.precision)]

    def _bands(self, square: Square) -> Iterator[Band]:
        rows, last = square.factor.rows, len(self.nestings)
        slopes: list[tuple[Unknown | None, Expr]] = [*square.slopes.items(), (None, -square.intercept)]
        slopes.sort(key=lambda slope: self.nesting_of(slope[0].name) if slope[0] else last)
        columns = [
            (unknown, data, as_expression(monomial))
            for unknown, slope in slopes
            for monomial, data in split_data(slope, rows, self._parameters).items()
        ]
        if not columns:
            return
        sparse = [unknown for unknown, _, _ in columns if unknown and self.nesting_of(unknown.name) < last]
        nesting = self.nesting_of(sparse[0].name) if sparse else last
        for weight, precision in self._weights(square):
            functions = [precision, *(function for _, _, function in columns)]
            keys = keys_of([*square.slopes, *functions])
            cells = CellValues(dict(zip(keys, rows.keys(keys), strict=True)))
            total, mean, root = rows.moments(keys, weight, [data for _, data, _ in columns])
            stacked = np.concatenate([(np.sqrt(total)[:, None] * mean)[:, None], root], axis=1)
            cell, within = np.nonzero(stacked.any(axis=2))
            blocks = [
                self._spread(u, column, cells, cell)
                for (u, _, _), column in zip(columns, stacked[cell, within].T, strict=True)
            ]
            groups = cells.positions(sparse[0].index)[cell] if sparse and sparse[0].index else np.zeros_like(cell)
            starts = [self.columns[unknown.name] if unknown else self.width for unknown, _, _ in columns]
            band = Band(nesting, groups, cell, cells, precision, list(zip(starts, blocks, functions[1:], strict=True)))
            yield from [band] if keys_of(functions) else self._compressed(band._replace(cell=np.zeros_like(cell)))

    def _spread(self, unknown: Unknown | None, column: Floats, cells: CellValues, cell: Integers) -> Floats:
        """A column of data, or one for each group of a dense unknown."""
        if unknown is None or unknown.index is None or self.nesting_of(unknown.name) < len(self.nestings):
            return column[:, None]
        size, positions = self._parameters[unknown.name].size, cells.positions(unknown.index)
        if len(column) * size > MAX_ENTRIES:
            raise Declined(f"the groups of {unknown.name} cross too many others")
        block = np.zeros((len(column), size))
        block[np.arange(len(column)), positions if len(positions) == 1 else positions[cell]] = column
        return block

    def _nesting_at(self, column: int) -> int:
        return sum(column >= nesting.start + len(nesting.names) for nesting in self.nestings)

    def _compressed(self, band: Band) -> Iterator[Band]:
        """Rotate rows that share their functions, until each group has one for each of its entries. The others pass to
        the next nesting, and at last become a triangle."""
        grouped = band.nesting < len(self.nestings)
        own = grouped * sum(self._nesting_at(start) == band.nesting for start, _, _ in band.entries)
        matrix = np.hstack([data for _, data, _ in band.entries])[:, :, None]
        edges = np.cumsum([0, *(data.shape[1] for _, data, _ in band.entries)])

        def rebuilt(nesting: int, groups: Integers, rows: Floats, skip: int) -> Band:
            blocks = zip(band.entries[skip:], np.hsplit(rows[:, :, 0], edges[skip + 1 : -1] - skip), strict=True)
            entries = [(start, data, function) for (start, _, function), data in blocks]
            return band._replace(nesting=nesting, groups=groups, cell=np.zeros_like(groups), entries=entries)

        if np.bincount(band.groups).max(initial=0) <= (own or matrix.shape[1]):
            yield band
        elif not grouped:
            yield rebuilt(band.nesting, band.groups[: matrix.shape[1]], triangle(matrix), 0)
        else:
            size = len(self.nestings[band.nesting].plate)
            groups = np.concatenate([band.groups, empty := padding(band.groups, size, own)])
            padded = Observations(np.pad(matrix, [(0, len(empty)), (0, 0), (0, 0)]), np.ones((len(groups), 1)))
            heads, _, others = (sweep := Sweep(groups, np.zeros_like(groups), size, own))(padded)
            yield rebuilt(band.nesting, np.repeat(np.arange(size), own), heads.reshape(size * own, -1, 1), 0)
            if (used := others.rows.any(axis=(1, 2))).any():
                groups, outer = sweep.rest[used], self._nesting_at(band.entries[own][0])
                for nesting in self.nestings[band.nesting : outer]:
                    groups = nesting.parents[groups]
                yield from self._compressed(rebuilt(outer, groups, others.weighted()[used], own))


def _nestings(names: Sequence[str], squares: Sequence[Square], parameters: Mapping[str, Parameter]) -> list[Nesting]:
    plates = dict.fromkeys(plate for name in names if (plate := parameters[name].plate) is not None)
    nestings: list[Nesting] = []
    for plate in sorted(plates, key=len, reverse=True):
        own = [name for name in names if parameters[name].plate is plate]
        indices = [{unknown.index for unknown in square.slopes if unknown.name in own} for square in squares]
        if any(len(found) > 1 or not all(isinstance(index, Level) for index in found) for found in indices):
            continue
        if nestings:
            parents = _parents(nestings, own, squares)
            if parents is None:
                continue
            nestings[-1] = nestings[-1]._replace(parents=parents)
        nestings.append(
            Nesting(plate, own, sum(len(nesting.names) for nesting in nestings), np.zeros(len(plate), dtype=np.intp))
        )
    return nestings


def _parents(nestings: Sequence[Nesting], names: Sequence[str], squares: Sequence[Square]) -> Integers | None:
    """The one group of these unknowns that each group of the last nesting meets, if none meets two."""
    pairs = [np.zeros((2, 0), dtype=np.intp)]
    for square in squares:
        outer = [unknown.index for unknown in square.slopes if unknown.name in names and unknown.index]
        inner = [
            (k, u.index)
            for k, nesting in enumerate(nestings)
            for u in square.slopes
            if u.name in nesting.names and u.index
        ]
        if outer and inner:
            children, parents = (key.astype(np.intp) for key in square.factor.rows.keys([inner[0][1], outer[0]]))
            for nesting in nestings[inner[0][0] : -1]:
                children = nesting.parents[children]
            pairs.append(np.array([children, parents]))
    children, parents = np.hstack(pairs)
    found = np.zeros(len(nestings[-1].plate), dtype=np.intp)
    found[children] = parents
    return found if (found[children] == parents).all() else None
