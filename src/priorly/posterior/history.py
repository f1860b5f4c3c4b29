"""What is known of the row at any time: from the table, from the new rows, or from its series."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.errors import QuestionError
from priorly.numerics.arrays import Floats, Integers
from priorly.posterior.predictor import Numeral, Setting, spelling
from priorly.questions.paths import MAX_STEPS
from priorly.tables.clock import Clock
from priorly.tables.data import Data
from priorly.tables.labels import meaning
from priorly.tables.symbols import Column, Datum

Series = tuple[str, ...]
"""The meaning of its label in each column."""


class Index(NamedTuple):
    """The columns that place a row: its time, and those that tell the series apart."""

    columns: tuple[str, ...]
    time: str

    @property
    def others(self) -> list[str]:
        return [column for column in self.columns if column != self.time]


class Row(dict[str, float | str]):
    """The columns that are known at some time, which `place` spells."""

    place = ""


class History:
    def __init__(self, data: Data, symbols: Iterable[Datum], clocks: Mapping[str, Clock], size: int) -> None:
        """`symbols` are the plain data of the model, and `size` counts the rows of the table."""
        self.data, self._clocks, self.size = data, dict(clocks), size
        uses = [(name, isinstance(datum, Column)) for datum in symbols for name in datum.columns]
        uses = [own for own in uses if not data.is_row_number(own[0]) and data.length(own[0]) == size]
        self.numbers = {name: data.numbers(name) for name, is_number in uses if is_number}
        self.labels = {name: data.labels((name,)) for name, is_number in uses if not is_number}
        self._given: list[Setting] = []
        self._steps: dict[tuple[str, str], int] = {}
        self._times: dict[str, Floats] = {}
        self._spellings: dict[str, dict[int, str]] = {}
        self._tables: dict[Index, dict[Series, dict[int, int]]] = {}
        self._news: dict[Index, dict[tuple[Series, int], list[Setting]]] = {}
        self._orders: dict[tuple[Index, Series], list[int]] = {}
        self._constants: dict[Index, list[str]] = {}
        self._last: dict[tuple[Index, Series, str], float] = {}
        self._listed = size
        """The last row whose series is known."""

    def give(self, settings: Sequence[Setting], in_order: bool = False) -> None:
        """The new rows, before any is looked up. They are `in_order` if they continue the table."""
        self._given, self._news, self._orders = list(settings), {}, {}
        self._listed = self.size + len(settings) * in_order

    def step(self, time: str, value: float | str) -> int:
        if (key := (time, spelling(value))) not in self._steps:
            self._steps[key] = step = self.clock(time).step(key[1])
            if step > np.nanmax(self.times(time)) + MAX_STEPS:
                raise QuestionError(f"A forecast may go at most {MAX_STEPS:,} steps beyond the table's last {time}.")
        return self._steps[key]

    def time(self, time: str, step: int) -> float | str:
        """A date is spelt as the table has it."""
        if not (clock := self.clock(time)).unit:
            return float(step)
        if time not in self._spellings:
            codes, levels = self.data.labels((time,))
            own = zip(self.times(time)[codes >= 0].tolist(), codes[codes >= 0].tolist(), strict=True)
            self._spellings[time] = {int(at): levels[code] for at, code in dict(own).items()}
        label = self._spellings[time].get(step) or self._spellings[time].setdefault(step, clock.label(step))
        self._steps[time, label] = step
        return label

    def clock(self, time: str) -> Clock:
        self.times(time)
        return self._clocks[time]

    def times(self, time: str) -> Floats:
        """The step of each row of the table."""
        if time not in self._times:
            clock, self._times[time] = self.data.steps(time, self.size)
            self._clocks.setdefault(time, clock)
        return self._times[time]

    def key(self, index: Index, setting: Setting) -> tuple[Series, int]:
        series = tuple(meaning(spelling(setting[column]), self.data.case) for column in index.others)
        return series, self.step(index.time, setting[index.time])

    def table(self, index: Index) -> dict[Series, dict[int, int]]:
        """By series and step, the position of a row."""
        if index not in self._tables:
            found, times = self._tables.setdefault(index, {}), self.times(index.time)
            columns = [self.data.labels((column,)) for column in index.others]
            meanings = [[meaning(label, self.data.case) for label in own.levels] for own in columns]
            rows = np.flatnonzero(np.all([~np.isnan(times), *(own.codes >= 0 for own in columns)], axis=0))
            cells = np.array([rows, times[rows], *(own.codes[rows] for own in columns)], dtype=np.intp)
            for row, step, *codes in cells.T.tolist():
                found.setdefault(tuple(map(list.__getitem__, meanings, codes)), {}).setdefault(step, row)
        return self._tables[index]

    def rows_of(self, index: Index, series: Series) -> Integers:
        """All that a series has, in the order of time."""
        times, first = self.times(index.time), next(iter(self.table(index)[series].values()))
        codes = [self.data.labels((column,)).codes for column in index.others]
        rows = np.flatnonzero(np.all([~np.isnan(times), *(own == own[first] for own in codes)], axis=0))
        return rows[np.argsort(times[rows], kind="stable")]

    def _new(self, index: Index) -> dict[tuple[Series, int], list[Setting]]:
        if index not in self._news:
            found = self._news.setdefault(index, {})
            for setting in (own for own in self._given if all(column in own for column in index.columns)):
                found.setdefault(self.key(index, setting), []).append(setting)
        return self._news[index]

    def order(self, index: Index, series: Series) -> list[int]:
        """The steps at which a series has a row."""
        if (index, series) not in self._orders:
            new = [step for own, step in self._new(index) if own == series and self.size < step <= self._listed]
            listed = new if self.data.is_row_number(index.time) else []
            self._orders[index, series] = sorted([*self.table(index).get(series, ()), *listed])
        return self._orders[index, series]

    def last_known(self, index: Index, series: Series, name: str) -> float:
        """The last step at which the table has a value."""
        if (index, series, name) not in self._last:
            rows = self.table(index).get(series, {})
            steps = (step for step in sorted(rows, reverse=True) if self._cells(rows[step], [name]))
            self._last[index, series, name] = next(steps, -np.inf)
        return self._last[index, series, name]

    def moved(self, index: Index, setting: Setting, steps: int) -> Row:
        """The row so many steps on. Back by `row`, they are counted within a series."""
        series, step = self.key(index, setting)
        if index.others and self.data.is_row_number(index.time):
            rows, beyond = self.order(index, series), max(step - 1 - self._listed, 0)
            at = bisect_left(rows, step) + beyond + steps
            step = 0 if at < 0 else rows[at] if at < len(rows) else self._listed + 1 + at - len(rows)
        else:
            step += steps
        kept = {name: setting[name] for name in [*self._constant(index), *index.others] if name in setting}
        return self.row(index, {**kept, index.time: self.time(index.time, step)}, is_new=False)

    def row(self, index: Index, setting: Setting, is_new: bool = True) -> Row:
        """At the time of a setting, whose values win if it `is_new`. Where new rows disagree, nothing is known."""
        (series, step), row = self.key(index, setting), Row(setting)
        rows = self.table(index).get(series, {})
        if step in rows:
            row |= self.cells(index, setting)
        elif rows:
            row |= self._cells(next(iter(rows.values())), self._constant(index))
        given = self._new(index).get((series, step), [])
        for name in dict.fromkeys(name for own in given for name in own):
            values = {own[name] for own in given if name in own}
            row |= {name: values.pop()} if len(values) == 1 else {}
        row |= setting if is_new else {name: setting[name] for name in index.columns}
        row.place = ", ".join(f"{name} {spelling(row[name])}" for name in index.columns)
        return row

    def cells(self, index: Index, setting: Setting) -> Setting:
        """Those of the table's row at this time, if it has one."""
        series, step = self.key(index, setting)
        at = self.table(index).get(series, {}).get(step)
        return {} if at is None else self._cells(at, {**self.numbers, **self.labels})

    def _cells(self, at: int, names: Iterable[str]) -> Setting:
        found: dict[str, float | str] = {}
        for name in names:
            if name in self.labels and (code := self.labels[name].codes[at]) >= 0:
                found[name] = self.labels[name].levels[code]
            if name in self.numbers and not np.isnan(number := float(self.numbers[name][at])):
                found[name] = Numeral.spelt(number, str(found[name])) if name in found else number
        return found

    def _constant(self, index: Index) -> list[str]:
        """The columns that belong to a series, since they have one value in each."""
        if index not in self._constants:
            pairs = [(next(iter(rows.values())), own) for rows in self.table(index).values() for own in rows.values()]
            first, own = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
            columns = {name: 1.0 * labels.codes for name, labels in self.labels.items()} | self.numbers
            is_panel = len(own) > len(self.table(index)) > 1
            self._constants[index] = [name for name, x in columns.items() if is_panel and (x[first] == x[own]).all()]
        return self._constants[index]

    def spelt(self, setting: Setting, columns: Iterable[str]) -> Hashable:
        """Equal for rows that agree in these columns."""
        return tuple((name, meaning(spelling(setting[name]), self.data.case)) for name in columns if name in setting)
