"""The data of a model, from its table and typed in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from priorly.algebra.expression import Expr
from priorly.errors import DataError
from priorly.numerics.arrays import Floats, Integers
from priorly.tables.cells import spell
from priorly.tables.clock import Clock
from priorly.tables.labels import Labels, Levels, meaning, refuse_rounded, to_labels, with_nan
from priorly.tables.neighbours import Lag, OfGroup, looked_up, owner
from priorly.tables.rows import HeldRows, Rows
from priorly.tables.symbols import POSITION, ROW, Datum, Filled, Level, Match, Missing, RowNumbers
from priorly.tables.table import Table

MAX_WEIGHT = 1e15


def no_count(name: str, row: int | None, value: float) -> DataError:
    where = f"In row {row}, the weight" if row else "The weight"
    return DataError(
        f"{where} {name} is {'empty' if np.isnan(value) else f'{value:.15g}'}. "
        "A weight says how many times its row occurs, so make it a whole number from 0."
    )


class Data:
    """Columns by name. Typed-in lists may differ in length from the table and from each other."""

    def __init__(self, table: Table | None, weights: str | None = None, case: str | None = None) -> None:
        """`weights` is the column that says how many times each row occurs, and `case` is as in `Levels`."""
        self.table, self.weights, self.case = table, weights, case
        self.names: Sequence[str] = table.names if table else ()
        self.typed: set[str] = set()
        self.derived: dict[str, Expr] = {}
        """Functions of the table's columns that serve as labels."""
        self.sources: dict[str, list[str]] = {}
        """For those, and for such functions of typed-in lists, the columns that they use."""
        self.reduced = False
        """Whether a reduction of the table, such as a column's mean, has become part of the model."""
        self._numbers: dict[str, Floats] = {}
        self._labels: dict[str, Labels] = {}
        self._codes: dict[Expr, Integers] = {}
        self._beside: dict[str, dict[tuple[str, ...], float | str]] = {}

    def add(self, name: str, numbers: Floats | None, labels: Labels | None = None) -> None:
        self.typed.add(name)
        if numbers is not None:
            self._numbers[name] = numbers
        if labels is not None:
            self._labels[name] = labels.settled(name, self.case)

    def derive(self, name: str, expr: Expr, symbols: Sequence[Datum]) -> None:
        """Let a function of the data serve as a column of labels."""
        self.sources[name] = [column for symbol in symbols for column in self.behind(symbol)]
        if self.meets_table(symbols) or (self.names and all(map(self.is_row_number, self.sources[name]))):
            self.derived[name] = expr
        else:
            self.typed.add(name)
        self._derive(name, expr, symbols)

    def _derive(self, name: str, expr: Expr, symbols: Sequence[Datum]) -> None:
        beside = [own for own in (*self._numbers, *self._labels) if self.in_table(own) == (name in self.derived)]
        self._labels[name] = to_labels(self._hold(symbols, max(map(self.length, beside), default=1)).column(expr))

    def behind(self, datum: Datum) -> list[str]:
        """The columns that a datum is computed from."""
        return [column for name in datum.columns for column in self.sources.get(name, [name])]

    def meets_table(self, symbols: Iterable[Datum]) -> bool:
        return any(name in self.derived or self.in_table(name) for symbol in symbols for name in symbol.columns)

    def in_table(self, name: str) -> bool:
        return name in self.names and name not in self.typed

    def rows(self, symbols: Iterable[Datum]) -> Rows:
        """The rows in which none of these data is missing. With no data there is one row."""
        return self._hold(symbols)

    def to_reduce(self, symbols: Sequence[Datum]) -> Rows:
        """The same rows, for a number that is frozen into the model."""
        self.reduced |= self.meets_table(symbols)
        return self.rows(symbols)

    def _hold(self, symbols: Iterable[Datum], size: int = 1) -> HeldRows:
        """`size` is the number of rows if nothing else tells it."""
        symbols = list(dict.fromkeys(symbols))
        for level in symbols:
            if isinstance(level, Level | Match) and not self.is_row_number(level.name) and level not in self._codes:
                self.labels(level.columns)
        lengths = {name: self.length(name) for s in symbols for name in s.columns if not self.is_row_number(name)}
        if len(set(lengths.values())) > 1:
            told = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise DataError(f"Lists that meet in a statement need equally many values, but {told}.")
        plates = [s.plate.levels for s in symbols if isinstance(s, Level)]
        sizes = [len(self._codes[own]) for own in map(owner, symbols) if own in self._codes]
        size = [*lengths.values(), *sizes, *(p.size for p in plates if isinstance(p, RowNumbers)), size][0]
        values: dict[Expr, Floats] = {symbol: self.values(symbol, size) for symbol in symbols}
        return HeldRows(values, size, self.counts() if self.meets_table(symbols) else None).having(symbols)

    def counts(self) -> Floats | None:
        """How many times each row occurs, if the table says."""
        if self.weights is None:
            return None
        counts = self.numbers(self.weights)
        if not (valid := (counts >= 0) & (counts <= MAX_WEIGHT) & (counts == np.floor(counts))).all():
            raise no_count(self.weights, int(np.argmin(valid)) + 1, counts[np.argmin(valid)])
        return counts

    def fetch(self, numbers: Iterable[str], labels: Iterable[str]) -> None:
        """Read columns of the table in one pass."""
        numbers = [name for name in dict.fromkeys([*numbers, self.weights]) if name and name not in self._numbers]
        labels = [name for name in dict.fromkeys(labels) if name not in self._labels]
        if self.table is not None and (numbers or labels):
            columns = self.table.read(numbers, labels)
            self._numbers.update(columns.numbers)
            for name, found in columns.labels.items():
                self._take_labels(name, found)

    def _take_labels(self, name: str, labels: Labels) -> None:
        refuse_rounded(name, labels.levels)
        self._labels[name] = labels.settled(name, self.case)

    def numbers(self, name: str) -> Floats:
        if name in self.typed and name not in self._numbers:
            raise DataError(f'{name} holds text, not numbers. Compare it with a label, as in {name} == "yes".')
        self.fetch([name] if name in self.names else [], [])
        if name not in self._numbers:
            raise DataError(f"{name} is known only by summaries, but its values are needed here.")
        return self._numbers[name]

    def labels(self, columns: tuple[str, ...]) -> Labels:
        """The labels of one column, or the combinations that occur in several, joined by commas."""
        for name in self.typed.intersection(columns).difference(self._labels):
            self._take_labels(name, to_labels(self._numbers[name]))
        self.fetch([], columns)
        codes, levels = self._labels[columns[0]]
        for name in columns[1:]:
            more = self._labels[name]
            if len(more.codes) != len(codes):
                raise DataError(f"{columns[0]} has {len(codes)} values, but {name} has {len(more.codes)}.")
            complete = (codes >= 0) & (more.codes >= 0)
            pairs, found = np.unique((codes * len(more.levels) + more.codes)[complete], return_inverse=True)
            joined = [f"{levels[a]},{more.levels[b]}" for a, b in zip(*np.divmod(pairs, len(more.levels)), strict=True)]
            if len(set(joined)) < len(joined):
                [(label, _)] = Counter(joined).most_common(1)
                raise DataError(
                    f"Two combinations of {' and '.join(columns)} would both be called {label}. "
                    "Take the commas out of those labels."
                )
            levels = Levels(joined, self.case)
            codes = np.full(len(codes), -1)
            codes[complete] = found
        return Labels(codes, levels)

    def keys_to(self, columns: Iterable[str]) -> list[str]:
        """The columns by which any of these are looked up in a second table."""
        joins = self.table.joins() if self.table else {}
        return [key for name in columns if name in joins for key in joins[name].keys.values()]

    def looked_up(self, row: Mapping[str, float | str], columns: Iterable[str]) -> dict[str, float | str]:
        """Those of these columns that a new row lacks, and that a second table has for it."""
        found, joins = dict[str, float | str](), self.table.joins() if self.table else {}
        for name in (name for name in columns if name in joins and name not in row):
            if all(key in row for key in joins[name].keys.values()):
                key = tuple(meaning(spell(row[key]), self.case) for key in joins[name].keys.values())
                found |= {name: own[key]} if key in (own := self._cells_beside(name)) else {}
        return found

    def _cells_beside(self, name: str) -> dict[tuple[str, ...], float | str]:
        """By the labels that they are matched by."""
        if name not in self._beside and self.table:
            title, column, keys = self.table.joins()[name]
            read = self.table.others()[title].read([column] * (name in self._numbers), [*keys, column])
            columns = (read.labels[own] for own in [*keys, column])
            *labels, cells = (np.array([*levels, ""], dtype=object)[codes].tolist() for codes, levels in columns)
            values = read.numbers[column].tolist() if read.numbers else cells
            self._beside[name] = {
                tuple(meaning(label, self.case) for label in key): value
                for cell, value, *key in zip(cells, values, *labels, strict=True)
                if cell and value == value
            }
        return self._beside[name]

    def is_row_number(self, name: str) -> bool:
        """Whether the name is `row`, with no column to say otherwise."""
        return name in (ROW, POSITION) and name not in self.typed and name not in self.names

    def length(self, name: str) -> int:
        return len(self._labels[name].codes if name in self._labels else self.numbers(name))

    def values(self, datum: Datum, size: int) -> Floats:
        """The datum in each of `size` rows, NaN where it is missing."""
        if isinstance(datum, OfGroup):
            return looked_up(datum.values, self.values(datum.group, size))
        if isinstance(datum, Lag):
            return looked_up(self.values(datum.datum, size), self.earlier_rows(datum, size))
        if isinstance(datum, Level):
            return with_nan(self._level_codes(datum, size))
        if isinstance(datum, Match):
            codes, levels = self.labels(datum.columns)
            return np.where(codes < 0, np.nan, codes == Levels.of(levels).find(datum.label))
        numbers = np.arange(1.0, size + 1) if self.is_row_number(datum.name) else self.numbers(datum.name)
        if isinstance(datum, Missing):
            return np.isnan(numbers) * 1.0
        return np.where(np.isnan(numbers), 0.0, numbers) if isinstance(datum, Filled) else numbers

    def require_rows(self, subject: str) -> None:
        """Refuse what needs the rows themselves, if they are known only by their sums."""

    def steps(self, column: str, size: int) -> tuple[Clock, Floats]:
        """The time of each row."""
        if self.is_row_number(column):
            return Clock(column), np.arange(1.0, size + 1)
        codes, levels = self.labels((column,))
        if not levels:
            raise DataError(f"{column} has no times: every cell is empty.")
        clock, steps = Clock.of(column, levels)
        return clock, looked_up(steps.astype(float), codes)

    def earlier_rows(self, lag: Lag, size: int) -> Integers:
        """For each row, the one that a lag takes its value from, or -1. By `row`, they are counted within a series."""
        others = tuple(column for column in lag.index if column != lag.time)
        series = self.labels(others).codes if others else np.zeros(size, dtype=np.intp)
        clock, steps = self.steps(lag.time, size)
        order = np.lexsort((steps, series))
        order = order[(series[order] >= 0) & ~np.isnan(steps[order])]
        times = np.arange(len(order)) if self.is_row_number(lag.time) else steps[order]
        keys, earlier = series[order] + 1j * times, np.full(size, -1)
        if (twice := np.flatnonzero(keys[1:] == keys[:-1])).size:
            first, second = np.sort(order[twice[0] : twice[0] + 2]) + 1
            raise DataError(
                f"Rows {first} and {second} both have {lag.time} {clock.label(int(steps[first - 1]))}, so {lag.name} "
                f"has two values. Keep one row for each time, or tell the series apart, as in "
                f"{lag.datum.name}[site, {lag.time} - {lag.steps}]."
            )
        found = np.searchsorted(keys, wanted := keys - 1j * lag.steps).clip(max=len(keys) - 1)
        earlier[order] = np.where(keys[found] == wanted, order[found], -1)
        return earlier

    def place(self, level: Level, codes: Integers) -> None:
        """Give the rows their groups, where those are not spelt as the columns are."""
        self._codes[level] = codes

    def _level_codes(self, level: Level, size: int) -> Integers:
        plate = level.plate
        if level in self._codes:
            return self._codes[level]
        if self.is_row_number(level.name):
            if isinstance(plate.levels, RowNumbers):
                return plate.levels.codes(size)
            labels = Labels(np.arange(size), RowNumbers(np.arange(size), size))
        else:
            labels = self.labels(level.columns)
        if labels.levels is plate.levels:
            return labels.codes
        known = plate.labels if plate.columns else Levels(plate.levels, self.case)
        positions = np.maximum([*map(known.find, labels.levels), -1], -1)
        if level.columns != plate.columns and not plate.partial and (positions[:-1] < 0).any():
            owner = f"of {', '.join(plate.columns)}" if plate.columns else "in the model"
            raise DataError(
                f"{level.name} holds the label {labels.levels[int(np.argmin(positions))]}, which is not among those "
                f"{owner} ({', '.join(plate.levels[:8])}{', ...' * (len(plate) > 8)})."
            )
        if self.is_row_number(level.name):
            return positions[labels.codes]
        return self._codes.setdefault(level, positions[labels.codes])
