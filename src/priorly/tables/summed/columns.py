"""The columns of a scan as Narwhals expressions, read by the same rules as cells in memory."""

from __future__ import annotations

import math
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from priorly.algebra.expression import Expr
from priorly.errors import DataError
from priorly.numerics.arrays import Floats
from priorly.tables.cells import is_null, spell
from priorly.tables.frames import collect
from priorly.tables.labels import Levels, refuse_rounded, to_labels, with_nan
from priorly.tables.numerals import MARKS, MISSING, SPACES, no_number, read_cell
from priorly.tables.reading import Reading
from priorly.tables.summed.requests import Label, Present
from priorly.tables.summed.translation import indicator, number, translate
from priorly.tables.symbols import Column, Match
from priorly.tables.table import Scan

_MOST_SPELLINGS = 64
"""Text with more distinct values than this is cast to numbers by the engine, and not looked up."""
_EXACT_DIGITS = 15
"""A longer decimal is rounded twice by an engine's cast, and so may miss the double that its text gives."""


class ScanColumns:
    def __init__(self, scan: Scan, offset: int, reading: Reading) -> None:
        self.scan, self._offset, self._decimal, self._case = scan, offset, reading.decimal, reading.case
        self._schema = scan.frame.collect_schema()
        for name, column in scan.labels.items():
            if self._schema[column] in (nw.Binary, nw.List, nw.Array, nw.Struct):
                raise DataError(f"The column `{name}` holds no plain values. Cast it to text in the table's engine.")
        self._distinct: dict[str, list[Any]] = {}
        self._numbers = {name: f"double{at}" for at, name in enumerate(scan.numbers)}
        doubles = {column: self._read(name) for name, column in self._numbers.items()}
        self.frame = scan.frame.with_columns(**doubles) if doubles else scan.frame
        """On which the expressions are to be evaluated."""

    def expression(self, expr: Expr) -> nw.Expr:
        """Of doubles, with null where a cell is missing."""
        return translate(expr, self._symbol)

    def key(self, expr: Expr) -> nw.Expr:
        """The same, but in the column's own type where that groups its rows faster."""
        if isinstance(expr, Label):
            return self._stored(self.scan.labels[expr.name])
        column = self.scan.numbers.get(expr.name) if isinstance(expr, Column) else None
        return nw.col(column) if column and self._schema[column].is_integer() else self.expression(expr)

    def _stored(self, column: str) -> nw.Expr:
        dtype, text = self._schema[column], nw.col(column).cast(nw.String)
        if dtype == nw.Float32:
            return text.cast(nw.Float64)  # It stands for the decimal that it prints as.
        return text if dtype in (nw.Categorical, nw.Enum) else nw.col(column)

    def decode(self, name: str, values: NDArray[Any], complete: bool) -> tuple[Floats, Levels]:
        """Positions among the levels. If the values are `complete`, they are all that the column holds."""
        if complete:
            self._distinct.setdefault(name, list(dict.fromkeys(values.tolist())))
        codes, levels = to_labels(values).under(self._case)
        refuse_rounded(name, levels)
        return with_nan(codes), Levels.of(levels)

    def _having(self, name: str, label: str | None) -> nw.Expr:
        """Whether a cell spells this label or, for None, a missing one."""
        stored = self.key(Label(name))
        if name not in self._distinct:
            self.decode(name, collect(self.scan.frame.select(value=stored).unique())["value"], True)
        codes, levels = to_labels(values := self._distinct[name]).under(self._case)
        code = -1 if label is None else Levels.of(levels).find(label)
        spellings = [values[at] for at in np.flatnonzero(codes == code).tolist()]
        test = stored.is_null() if label is None else stored.is_null() & ~stored.is_null()
        for spelling in (value for value in spellings if not is_null(value)):
            test = test | (stored.is_nan() if spelling != spelling else stored == spelling)
        return test

    def _symbol(self, symbol: Expr) -> nw.Expr:
        if isinstance(symbol, Present):
            own = symbol.subject
            return indicator(~(self._having(own.name, None) if isinstance(own, Label) else self.key(own).is_null()))
        if isinstance(symbol, Match):
            return nw.when(~self._having(symbol.name, None)).then(indicator(self._having(symbol.name, symbol.label)))
        name = getattr(symbol, "name", "")
        return nw.col(self._numbers[name]) if name in self._numbers else self._row_number()

    def _row_number(self) -> nw.Expr:
        if self.scan.row is None:
            raise DataError(
                "The rows of this table have no order, so they have no numbers. Add a column that tells them apart, "
                "and use it in place of row."
            )
        return nw.col(self.scan.row).cast(nw.Float64) + float(self._offset)

    def _read(self, name: str) -> nw.Expr:
        column = self.scan.numbers[name]
        dtype, stored = self._schema[column], self._stored(column)
        if dtype == nw.Boolean:
            return indicator(stored)
        if dtype == nw.Decimal and getattr(dtype, "precision", math.inf) > _EXACT_DIGITS:  # Narwhals 2.10 has none.
            return stored.cast(nw.String).cast(nw.Float64)
        if dtype.is_numeric():
            return stored.cast(nw.Float64).fill_nan(None) if dtype.is_float() else stored.cast(nw.Float64)
        distinct = collect(self.scan.frame.select(value=stored).unique().head(_MOST_SPELLINGS + 1))["value"]
        texts = list(map(spell, distinct))
        marks = [self._decimal] if self._decimal else MARKS
        readings = [np.array([read_cell(text, mark) for text in texts]) for mark in marks]
        for at in np.flatnonzero(np.isinf(readings).all(axis=0)):
            raise no_number(name, None, texts[at])
        values, *others = [reading for reading in readings if not np.isinf(reading).any()] or [readings[0]] * 2
        commas = any("," in text for text in texts)
        if len(texts) > _MOST_SPELLINGS and (commas or self._decimal == ","):
            raise DataError(
                f"The column `{name}` holds text that is not plain. Cast it to numbers in the table's engine."
            )
        if commas and others:
            raise DataError(
                f"The column `{name}` holds text whose decimal mark is not clear. Say which it is with `--decimal .` "
                "or `--decimal ,` (`decimal=` in Python)."
            )
        if len(texts) <= _MOST_SPELLINGS:
            known = zip(distinct[~np.isnan(values)].tolist(), values[~np.isnan(values)].tolist(), strict=True)
            return nw.coalesce(number(np.nan), *(nw.when(stored == text).then(number(value)) for text, value in known))
        text = stored.str.strip_chars(SPACES)
        return nw.when(~text.is_in(sorted(MISSING))).then(text).cast(nw.Float64).fill_nan(None)
