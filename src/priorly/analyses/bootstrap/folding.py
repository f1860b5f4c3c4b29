"""The rows that some statistics use, with those that all of them see alike folded into one; and sums over them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Expr, evaluate
from priorly.analyses.bootstrap.source import DistinctRows
from priorly.analyses.bootstrap.statistics import Statistic
from priorly.errors import DataError
from priorly.model.graph import data_in
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.tables.aggregates import Cells
from priorly.tables.data import Data
from priorly.tables.symbols import Column, Datum
from priorly.tables.table import Labels


class Selection:
    """The `rows` of one statistic, as positions among the folded rows, in order of `group`. No group is empty.

    Arrays of values are by column and row; weights are by draw and row.
    """

    def __init__(self, rows: Integers, group: Integers, counts: Floats, values: Floats) -> None:
        self.rows, self.group, self.counts, self.values = rows, group, counts, values
        self.starts = np.flatnonzero(np.diff(group, prepend=-1))
        self.ends = np.append(self.starts[1:], len(rows))
        self.sizes = self.totals(counts)
        self._taken = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows

    def own(self, weights: Floats) -> Floats:
        return weights[:, self._taken]

    def totals(self, terms: Floats) -> Floats:
        return np.add.reduceat(terms, self.starts, axis=-1)

    def sums(self, weights: Floats, columns: Floats) -> Floats:
        """By column, draw and group."""
        if len(self.starts) == 1:
            return np.stack([weights @ column for column in columns])[..., None]
        return np.stack([self.totals(weights * column) for column in columns])

    @cached_property
    def centre(self) -> tuple[Floats, Floats]:
        """The mean by column and group, as a value near it and the rest. That of a constant column has no rest."""
        first = self.values[:, self.starts]
        near = first + self._average(self.values - first[:, self.group])
        return near, self._average(self.values - near[:, self.group])

    @cached_property
    def centred(self) -> Floats:
        near, rest = self.centre
        return self.values - near[:, self.group] - rest[:, self.group]

    def norm(self, columns: Floats) -> Floats:
        """The root mean square by group, which does not overflow."""
        largest = np.maximum.reduceat(np.abs(columns), self.starts, axis=-1)
        unit = np.where(largest > 0, largest, 1.0)
        return np.asarray(unit * np.sqrt(self._average(np.square(columns / unit[..., self.group]))))

    def _average(self, columns: Floats) -> Floats:
        return self.totals(columns * self.counts) / self.sizes


class Usage(NamedTuple):
    used: int
    skipped: int
    """For an empty cell. A row that fails a condition is neither used nor skipped."""


def groups_of(data: Data, by: tuple[str, ...], size: int) -> Labels:
    """Without groups, all rows are in one that has no label."""
    groups = data.labels(by) if by else Labels(np.zeros(size, dtype=np.intp), [""])
    if len(groups.codes) != size:
        raise DataError(f"{by[0]} has {len(groups.codes):,} values, but the statistic has {size:,}.")
    return groups


def in_group(label: str) -> str:
    return f" in the group {label}" if label else ""


class Folded:
    """`counts` are the shapes of the Gamma weights, and `levels` the groups that have rows."""

    def __init__(self, statistics: Sequence[Statistic], data: Data, by: tuple[str, ...]) -> None:
        symbols = data_in(expr for s in statistics for expr in (*s.columns, s.condition))
        data.rows(symbols)  # Refuses lists of different lengths.
        named = [symbol.name for symbol in symbols if not data.is_row_number(symbol.name)]
        if not named:
            raise DataError(f"{statistics[0].name} uses no column of the table.")
        size = data.length(named[0])
        self._data, self._groups = data, groups_of(data, by, size)
        self._values: dict[Expr, Floats] = {symbol: data.values(symbol, size) for symbol in symbols}
        given = data.counts() if data.meets_table(symbols) else None
        self._times = times = np.ones(size) if given is None else given

        complete = [self._complete(statistic) for statistic in statistics]
        chosen = [self._chosen(*pair) for pair in zip(statistics, complete, strict=True)]
        self.usages = {s.name: self._usage(*masks) for s, *masks in zip(statistics, chosen, complete, strict=True)}
        self.usage = self._usage(used := np.logical_or.reduce(chosen), np.logical_or.reduce(complete))
        keys = [
            np.where(own, self._finite(expr, own, statistic), np.inf)[used]
            for statistic, own in zip(statistics, chosen, strict=True)
            for expr in statistic.columns
        ]
        cells = Cells([self._groups.codes[used].astype(float), *keys], int(used.sum()))
        self.counts = cells.totals(times[used])
        present, group = np.unique(cells.keys[0], return_inverse=True)
        self.levels = [self._groups.levels[int(code)] for code in present]
        folded = iter(cells.keys[1:])
        self.selections = {s: self._select(s, group, np.array([next(folded) for _ in s.columns])) for s in statistics}

    def _complete(self, statistic: Statistic) -> Booleans:
        gaps = [np.isnan(self._values[symbol]) for symbol in data_in([*statistic.columns, statistic.condition])]
        return np.asarray((self._times > 0) & (self._groups.codes >= 0) & ~np.logical_or.reduce(gaps))

    def _chosen(self, statistic: Statistic, complete: Booleans) -> Booleans:
        if statistic.group is not None:
            complete = complete & (self._groups.codes == self._groups.levels.index(statistic.group))
        chosen: Booleans = complete & (self._finite(statistic.condition, complete, statistic) != 0)
        if not chosen.any():
            reason = "none meets its condition" if complete.any() else "none has a value in each of its columns"
            raise DataError(f"{statistic.name} has no rows: {reason}.")
        return chosen

    def _usage(self, chosen: Booleans, complete: Booleans) -> Usage:
        return Usage(round(self._times[chosen].sum()), round(self._times[~complete].sum()))

    def _finite(self, expr: Expr, rows: Booleans, statistic: Statistic) -> Floats:
        column = np.broadcast_to(evaluate(expr, self._values), rows.shape)
        if (bad := rows & ~np.isfinite(column)).any():
            at = int(np.argmax(bad))
            row = "a row" if isinstance(self._data.table, DistinctRows) else f"row {at + 1}"
            numbers: list[Datum] = [symbol for symbol in data_in([expr]) if isinstance(symbol, Column)]
            cells = "".join(f", where {symbol.name} is {self._values[symbol][at]:.15g}" for symbol in numbers[:3])
            raise DataError(
                f"{statistic.name} meets a value that is undefined or infinite in {row}{cells}. "
                "Leave such rows out with a condition, as in mean(log(x) | x > 0)."
            )
        return column

    def _select(self, statistic: Statistic, group: Integers, values: Floats) -> Selection:
        rows = np.flatnonzero(np.isfinite(values[0]))
        if statistic.group is not None:
            group = np.zeros_like(group)
        elif not (present := np.bincount(group[rows], minlength=len(self.levels))).all():
            raise DataError(
                f"{statistic.name} has no rows{in_group(self.levels[int(np.argmin(present))])}. "
                "Ask for it apart from the other statistics, and that group is left out."
            )
        if statistic.kind == "quantile":
            rows = rows[np.lexsort((values[0, rows], group[rows]))]
        return Selection(rows, group[rows], self.counts[rows], np.ascontiguousarray(values[:, rows]))
