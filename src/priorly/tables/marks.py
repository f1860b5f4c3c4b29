"""Columns of cells as numbers, and the choice of each column's decimal mark."""

from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorly.errors import DataError
from priorly.numerics.arrays import Booleans, Floats
from priorly.tables.cells import distinct_texts, spell
from priorly.tables.numerals import MARKS, cell_named, excerpt, no_number, read_cell, read_cells

Cells = list[str] | NDArray[Any]
"""Texts, or an array of any values."""


class _Cell(NamedTuple):
    row: int
    """From 0."""
    text: str


class Readings:
    """A column that is read in batches, under each decimal mark that has suited all of its cells so far."""

    def __init__(self, name: str, decimal: str | None) -> None:
        self.name, self.suited = name, [decimal] if decimal else list(MARKS)
        self.faults: dict[str, _Cell] = {}
        """For each of the other marks, the first cell that is no finite number under it."""
        self.differs: _Cell | None = None
        """The first cell whose value depends on the mark."""
        self._rows = 0

    def add(self, cells: Cells) -> dict[str, Floats]:
        """The readings of the next cells, by mark."""

        def first(chosen: Booleans) -> _Cell | None:
            return _Cell(self._rows + (at := int(chosen.argmax())), spell(cells[at])) if chosen.any() else None

        found = _read(cells, self.suited) if self.suited else {}
        self.faults |= {mark: cell for mark, values in found.items() if (cell := first(np.isinf(values)))}
        self.suited = [mark for mark in found if mark not in self.faults]
        if len(self.suited) > 1 and not self.differs and found["."] is not found[","]:
            self.differs = first((found["."] != found[","]) & ~np.isnan(found["."]))
        self._rows += len(cells)
        return {mark: found[mark] for mark in self.suited}

    def refusal(self) -> DataError:
        """Of a column that no mark suits."""
        for row, text in sorted(self.faults.values()):
            if all(np.isinf(read_cell(text, mark)) for mark in self.faults):
                return no_number(self.name, row, text)
        point, comma = (f'row {row + 1} has "{excerpt(text)}"' for row, text in (self.faults[","], self.faults["."]))
        return DataError(f"Column `{self.name}` mixes decimal marks: {point} and {comma}. Write them all one way.")


def choose_marks(columns: Sequence[Readings], usual: str | None) -> list[str]:
    """Where both marks suit a column and give different values, the other columns decide, and failing them `usual`."""
    for column in columns:
        if not column.suited:
            raise column.refusal()
    shown = {column.suited[0] for column in columns if column.faults}

    def choose(column: Readings) -> str:
        if len(column.suited) == 1 or not column.differs:
            return column.suited[0]
        if len(shown) == 1:
            return next(iter(shown))
        row, text = column.differs
        if not shown and usual and usual in text:
            return usual
        raise DataError(
            f"{cell_named(column.name, row, text)} is ambiguous: it is {read_cell(text, '.'):g} with a decimal point "
            f"and {read_cell(text, ','):g} with a decimal comma. Say which with `--decimal .` or `--decimal ,` "
            "(`decimal=` in Python)."
        )

    return list(map(choose, columns))


def _read(cells: Cells, marks: Sequence[str]) -> dict[str, Floats]:
    """A decimal mark applies to text alone: the float 1.234 is never 1234."""
    if isinstance(cells, list):
        if len(marks) > 1 and not any(map("".join(cells).__contains__, marks)):
            return dict.fromkeys(marks, read_cells(cells, "."))
        return {mark: read_cells(cells, mark) for mark in marks}
    if cells.dtype.kind in "biuf":
        return dict.fromkeys(marks, cells.astype(np.float64, copy=False))
    numeric, values = np.zeros(len(cells), dtype=bool), np.empty(len(cells))
    if cells.dtype.kind == "O":
        types = {kind for kind in set(map(type, cells)) if issubclass(kind, Real | Decimal)} - {np.timedelta64}
        numeric = np.fromiter(map(types.__contains__, map(type, cells)), dtype=bool, count=len(cells))
        try:
            values[numeric] = cells[numeric].astype(np.float64)
        except (OverflowError, ValueError):
            values[numeric] = [read_cell(spell(value), ".") for value in cells[numeric]]
    texts, codes = distinct_texts(cells[~numeric])
    readings = {mark: values.copy() for mark in marks}
    for mark, reading in _read(texts, marks).items():
        readings[mark][~numeric] = reading[codes]
    return readings
