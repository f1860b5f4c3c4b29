"""The rows of one factor or quantity, and the columns and indices that its expressions turn out to need."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeVar

import numpy as np

from priorly.algebra.expression import Expr, Number
from priorly.model.laws import Condition
from priorly.notation.syntax import Node
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Column, Datum, Level, Plate

D = TypeVar("D", bound=Datum)


class Link(NamedTuple):
    """The group of an unknown on which each active row depends."""

    key: str
    groups: Integers
    active: Booleans


class _Spelt(Sequence[str]):
    """Indices as labels, such as 2,4, spelt only when asked for."""

    def __init__(self, indices: Integers) -> None:
        self._indices = indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, at: int | slice) -> str | list[str]:  # type: ignore[override]
        if isinstance(at, slice):
            return [",".join(map(str, own)) for own in self._indices[at].tolist()]
        return ",".join(map(str, self._indices[at].tolist()))


class Plates:
    """Nodes with the same indices share a plate, as a group's intercept and slope do."""

    def __init__(self) -> None:
        self._levels: dict[tuple[tuple[str, ...], bytes], Level] = {}
        self.indices: dict[Plate, Integers] = {}
        """By group and column."""

    def level(self, columns: Sequence[str], indices: Integers) -> Level:
        key = tuple(columns), indices.tobytes()
        if key not in self._levels:
            alike = (
                own.plate for (names, same), own in self._levels.items() if (len(names), same) == (len(columns), key[1])
            )
            self._levels[key] = Level(key[0], next(alike, None) or Plate(key[0], _Spelt(indices)))
            self.indices[self._levels[key].plate] = indices
        return self._levels[key]


class Frame:
    """Where a row is not active, it has the values of one that is, so that every term stays finite."""

    def __init__(self, count: int, level: Level | None = None) -> None:
        """`level` is that of which the rows are the groups."""
        self.count, self.level = count, level
        self.values: dict[Expr, Floats] = {level: np.arange(count, dtype=float)} if level else {}
        self.links: list[Link] = []
        self.conditions: list[tuple[Condition, Node]] = []

    def rows(self) -> HeldRows:
        return HeldRows(self.values, self.count, numbered=self.level is None)

    def known(self, name: str, values: Floats | Booleans | Integers, active: Booleans) -> Expr:
        """A number if the active rows agree, or else a column."""
        own = np.where(active, values, first := float(values[active.argmax()]))
        if (own == first).all() or np.isnan(own).any():
            return Number(Fraction(repr(first)) if np.isfinite(own).all() else float(own.sum()))
        return self.column(name, own)

    def column(self, name: str, values: Floats) -> Column:
        return self._datum(lambda primes: Column(name + primes), values)

    def index(self, plate: Plate, columns: Sequence[str], groups: Integers, active: Booleans) -> Expr:
        """Where a row is not active, it points at its own group, if it has one on this plate."""
        first = int(groups[active.argmax()])
        if ((groups == first) | ~active).all():
            return Number(first)
        is_own = self.level is not None and self.level.plate is plate
        values = np.where(active, groups, np.arange(self.count) if is_own else first).astype(float)
        for datum, own in self.values.items():
            if isinstance(datum, Level) and datum.plate is plate and np.array_equal(own, values):
                return datum
        return self._datum(lambda primes: Level((columns[0] + primes, *columns[1:]), plate), values)

    def _datum(self, named: Callable[[str], D], values: Floats) -> D:
        datum, count = named(""), 1
        while not np.array_equal(self.values.setdefault(datum, values), values):
            datum, count = named(f" ({count + 1})"), count + 1
        return datum
