"""The squares of a Gaussian block as rows of one least-squares problem, compressed as far as the data allow.

Groupings that nest form tiers, largest first. A row touches one group of a tier, so a tier takes one column for each
of its unknowns, however many groups it has. Every other unknown is dense: it takes a column for each group.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, Expr
from priorly.algebra.operations import weigh
from priorly.algebra.ranges import range_of
from priorly.algebra.separation import as_expression
from priorly.elimination.gaussian.squares import Square
from priorly.elimination.step import Declined
from priorly.model.cells import CellValues, Values, keys_of
from priorly.model.graph import Parameter, Unknown, ranges_in
from priorly.model.sums import split_data
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.triangular import Sweep, padding, triangle
from priorly.tables.symbols import Level, Plate

MAX_DENSE = 3_000
MAX_ENTRIES = 200_000_000


class Nesting(NamedTuple):
    plate: Plate
    names: list[str]
    start: int
    """Its first column."""
    parents: Integers
    """The group of the next tier that holds each group; zeros for the last tier."""


class Band(NamedTuple):
    """Rows of one square whose finest grouping is the same tier, or none."""

    nesting: int
    groups: Integers
    cell: Integers
    """The cell of each row, in which its functions are evaluated."""
    cells: CellValues
    precision: Expr
    entries: list[tuple[int, Floats, Expr]]
    """A first column, data by row and column, and the function of unknowns that multiplies them."""

    def fill(self, rows: Floats, offset: int, values: Values) -> None:
        def by_row(expr: Expr) -> Floats:
            value = self.cells.evaluate(expr, values).T
            return (value if len(value) == 1 else value[self.cell])[:, None, :]

        weight = np.sqrt(by_row(self.precision))
        for start, data, function in self.entries:
            factor = weight if function == ONE else by_row(function) * weight
            columns = rows[:, start - offset : start - offset + data.shape[1]]
            columns += data[:, :, None] * factor if np.isfinite(factor).all() else weigh(data[:, :, None], factor)

    def matrix(self, width: int) -> Floats:
        """The data alone, by row and column."""
        rows = np.zeros((len(self.groups), width))
        for start, data, _ in self.entries:
            rows[:, start : start + data.shape[1]] += data
        return rows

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
        self.nestings = _tiers(names, squares, parameters)
        self.columns: dict[str, int] = {name: t.start + k for t in self.nestings for k, name in enumerate(t.names)}
        self.dense_start = self.width = len(self.columns)
        for name in names:
            if name not in self.columns:
                self.columns[name], self.width = self.width, self.width + parameters[name].size
        if self.width - self.dense_start > MAX_DENSE:
            raise Declined(f"apart from the largest grouping, the Gaussian unknowns number over {MAX_DENSE:,}")
        self.bands = [band.merged() for square in squares for band in self._bands(square)]

    def tier_of(self, name: str) -> int:
        """Dense unknowns come after the last tier."""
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
        slopes.sort(key=lambda slope: self.tier_of(slope[0].name) if slope[0] else last)
        columns = [
            (unknown, data, as_expression(monomial))
            for unknown, slope in slopes
            for monomial, data in split_data(slope, rows, self._parameters).items()
        ]
        if not columns:
            return
        sparse = [unknown for unknown, _, _ in columns if unknown and self.tier_of(unknown.name) < last]
        nesting = self.tier_of(sparse[0].name) if sparse else last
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
            yield from [band] if keys_of(functions) else self._compressed(band, len(sparse))

    def _spread(self, unknown: Unknown | None, column: Floats, cells: CellValues, cell: Integers) -> Floats:
        """A column of data, or one for each group of a dense unknown."""
        if unknown is None or unknown.index is None or self.tier_of(unknown.name) < len(self.nestings):
            return column[:, None]
        size, positions = self._parameters[unknown.name].size, cells.positions(unknown.index)
        if len(column) * size > MAX_ENTRIES:
            raise Declined(f"the groups of {unknown.name} cross too many others")
        block = np.zeros((len(column), size))
        block[np.arange(len(column)), positions if len(positions) == 1 else positions[cell]] = column
        return block

    def _compressed(self, band: Band, sparse: int) -> Iterator[Band]:
        """Rotate rows that share their functions, until each group has `sparse` of them and the rest are a triangle."""
        if len(band.groups) <= 1 or (sparse and np.bincount(band.groups).max() <= sparse):
            yield band._replace(cell=np.zeros_like(band.cell))
            return
        matrix = np.hstack([data for _, data, _ in band.entries])[:, :, None]
        edges = np.cumsum([data.shape[1] for _, data, _ in band.entries])[:-1]

        def rebuilt(nesting: int, groups: Integers, rows: Floats, skip: int) -> Band:
            blocks = zip(band.entries, np.hsplit(rows, edges), strict=True)
            entries = [(start, data, function) for (start, _, function), data in blocks][skip:]
            return band._replace(nesting=nesting, groups=groups, cell=np.zeros_like(groups), entries=entries)

        if sparse:
            size = len(self.nestings[band.nesting].plate)
            groups = np.concatenate([band.groups, padding(band.groups, size, sparse)])
            padded = np.concatenate([matrix, np.zeros((len(groups) - len(matrix), *matrix.shape[1:]))])
            heads, matrix = Sweep(groups, size, sparse)(padded)
            yield rebuilt(band.nesting, np.repeat(np.arange(size), sparse), heads.reshape(size * sparse, -1), 0)
        rest = triangle(matrix)[:, :, 0] if len(matrix) > matrix.shape[1] else matrix[:, :, 0]
        if rest.any():
            whole = np.hstack([np.zeros((len(rest), sparse)), rest])
            yield rebuilt(len(self.nestings), np.zeros(len(rest), dtype=np.intp), whole, sparse)


def _tiers(names: Sequence[str], squares: Sequence[Square], parameters: Mapping[str, Parameter]) -> list[Nesting]:
    plates = dict.fromkeys(plate for name in names if (plate := parameters[name].plate) is not None)
    nestings: list[Nesting] = []
    for plate in sorted(plates, key=len, reverse=True):
        own = [name for name in names if parameters[name].plate is plate]
        indices = [{unknown.index for unknown in square.slopes if unknown.name in own} for square in squares]
        if any(len(found) > 1 or not all(isinstance(index, Level) for index in found) for found in indices):
            continue
        if nestings:
            parents = _nesting(nestings, own, squares)
            if parents is None:
                continue
            nestings[-1] = nestings[-1]._replace(parents=parents)
        nestings.append(
            Nesting(plate, own, sum(len(nesting.names) for nesting in nestings), np.zeros(len(plate), dtype=np.intp))
        )
    return nestings


def _nesting(nestings: Sequence[Nesting], names: Sequence[str], squares: Sequence[Square]) -> Integers | None:
    """The one group of these unknowns that each group of the last tier meets, if none meets two."""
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
