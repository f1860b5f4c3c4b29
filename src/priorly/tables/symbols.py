"""The symbols that stand for data in expressions, and the groups that they range over."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from priorly.algebra.expression import Expr, Symbol
from priorly.errors import DataError
from priorly.numerics.arrays import Integers
from priorly.tables.labels import Levels

ROW = "row"
POSITION = "row\N{NUMERO SIGN}"
"""The number of a row, where a column has taken the name row."""


class Plate:
    """The groups for which an unknown is repeated: the labels found in some columns."""

    def __init__(self, columns: tuple[str, ...], levels: Sequence[str], partial: bool = False) -> None:
        self.columns, self.levels = columns, levels
        self.partial = partial
        """Whether some groups were left out, because all their rows are skipped."""

    def __len__(self) -> int:
        return len(self.levels)

    @cached_property
    def labels(self) -> Levels:
        return Levels.of(self.levels)


class Datum(Symbol):
    """Something known in each row."""

    __slots__ = ("columns",)
    known = True

    def __init__(self, columns: tuple[str, ...], *identity: object) -> None:
        super().__init__(", ".join(columns), *identity)
        self.columns = columns


class Column(Datum):
    """The number in a column."""

    __slots__ = ()

    def __init__(self, name: str) -> None:
        super().__init__((name,))


class Filled(Column):
    """The same, or 0 where the cell is empty, so that no row is skipped for it."""

    __slots__ = ()


class Missing(Column):
    """1 where the cell is empty, else 0."""

    __slots__ = ()


class Match(Datum):
    """1 where a column holds this label, else 0."""

    __slots__ = ("label",)

    def __init__(self, name: str, label: str) -> None:
        super().__init__((name,), label)
        self.label = label


class Level(Datum):
    """The position, in a plate, of the label that some columns spell."""

    __slots__ = ("formulas", "plate")

    def __init__(self, columns: tuple[str, ...], plate: Plate, formulas: Mapping[str, Expr] | None = None) -> None:
        """`formulas` are those of the columns that are written in the index itself, as k + 1 is."""
        super().__init__(columns, plate)
        self.plate, self.formulas = plate, formulas or {}


class RowNumbers(Sequence[str]):
    """The labels "1", "2", ... of some among `size` rows, spelt only when asked for."""

    def __init__(self, positions: Integers, size: int) -> None:
        self.positions, self.size = positions, size

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, at: int | slice) -> str | list[str]:  # type: ignore[override]
        return (
            list(map(str, (self.positions[at] + 1).tolist())) if isinstance(at, slice) else str(self.positions[at] + 1)
        )

    def codes(self, size: int) -> Integers:
        if size != self.size:
            raise DataError(f"An unknown with {self.size} copies meets {size} rows. They must be equally many.")
        codes = np.full(size, -1)
        codes[self.positions] = np.arange(len(self))
        return codes


class Gaps(RowNumbers):
    """The rows in which a cell is imputed. Those that have the cell point at the first, and give it a weight of 0."""

    def __init__(self, positions: Integers, size: int, skipped: Integers, key: Expr) -> None:
        """`key` is the number of a row that lacks the cell, and 0 in the others, which can so be summed together."""
        super().__init__(positions, size)
        self._skipped, self.key = skipped, key

    def codes(self, size: int) -> Integers:
        codes = np.maximum(super().codes(size), 0)
        codes[self._skipped] = -1
        return codes


def marks_gaps(datum: Datum) -> bool:
    """Whether it only says which cells are imputed."""
    return isinstance(datum, Missing) or (isinstance(datum, Level) and isinstance(datum.plate.levels, Gaps))
