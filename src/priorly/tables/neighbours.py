"""Groups that have neighbours, in time or on a map, and the data that belong to a group and not to a row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from priorly.algebra.expression import Expr, Number
from priorly.numerics.arrays import Floats, Integers
from priorly.tables.clock import Clock
from priorly.tables.labels import Labels, Levels
from priorly.tables.symbols import Datum, Level, Plate


class FullPlate(Plate):
    """One that keeps the groups that have no row, since they link the others."""

    def __init__(self, cells: Mapping[str, Labels]) -> None:
        """`cells` are the labels of the groups, by column."""
        self.cells, (first, *others) = cells, cells.values()
        spelt = (np.array(list(levels), dtype=object)[codes] for codes, levels in cells.values())
        levels = Levels(list(map(",".join, zip(*spelt, strict=True))), Levels.of(first.levels).case) if others else None
        super().__init__(tuple(cells), levels or first.levels)


class Timeline(FullPlate):
    """Every step from a first to a last, for each of some series. The groups are by series, and then by step."""

    def __init__(self, columns: Sequence[str], clock: Clock, steps: range, series: Mapping[str, Labels]) -> None:
        """`series` has the labels of each series, in the columns other than the clock's."""
        self.clock, self.steps = clock, steps
        count = max((len(own.codes) for own in series.values()), default=1)
        spelt = ([levels[at] for at in codes.tolist()] for codes, levels in series.values())
        case = next((Levels.of(own.levels).case for own in series.values()), None)
        self.series = Levels(list(map(",".join, zip(*spelt, strict=True))), case)
        """Their labels, if there are several."""
        self.moment = np.tile(np.arange(len(steps)), count)
        """By group, the position of its step."""
        cells = {name: Labels(np.repeat(codes, len(steps)), levels) for name, (codes, levels) in series.items()}
        cells[clock.column] = Labels(self.moment, Levels(clock.times(np.arange(steps.start, steps.stop))))
        super().__init__({column: cells[column] for column in columns})

    @property
    def axis(self) -> int:
        """The position of time among its columns."""
        return self.columns.index(self.clock.column)

    def moved(self, level: Level, steps: int) -> Neighbour:
        """Forwards; or back, if they are negative."""
        inside = (self.moment + steps >= 0) & (self.moment + steps < len(self.steps))
        return Neighbour(level, self, np.where(inside, np.arange(len(self)) + steps, np.nan), steps=steps)


class Attribute(Datum):
    """A number for each group, or NaN. `source` is what it would be for a new group."""

    __slots__ = ("group", "source", "values")

    def __init__(self, group: Level, values: Floats, source: Expr | None = None) -> None:
        super().__init__(group.columns, group, values.tobytes(), source)
        self.group, self.values, self.source = group, values, source

    def of(self, group: Level) -> Attribute:
        return Attribute(group, self.values, self.source)


class Neighbour(Level):
    """The same for an index: the position in a plate that each group points to, so many `steps` away in time."""

    __slots__ = ("group", "source", "steps", "values")

    def __init__(self, group: Level, plate: Plate, values: Floats, source: Expr | None = None, steps: int = 0) -> None:
        Datum.__init__(self, group.columns, plate, group, values.tobytes(), source, steps)
        self.plate, self.formulas = plate, {}
        self.group, self.values, self.source, self.steps = group, values, source, steps

    def of(self, group: Level) -> Neighbour:
        return Neighbour(group, self.plate, self.values, self.source, self.steps)


OfGroup = Attribute | Neighbour


class Lag(Datum):
    """A datum of the row that is so many `steps` earlier in the column `time`, and agrees in the rest of `index`."""

    __slots__ = ("datum", "index", "steps", "time")

    def __init__(self, datum: Datum, index: tuple[str, ...], time: str, steps: int) -> None:
        super().__init__(tuple(dict.fromkeys([*datum.columns, *index])), datum, index, time, steps)
        self.datum, self.index, self.time, self.steps = datum, index, time, steps
        self.name = f"{datum.name}[{', '.join(own + f' - {steps}' * (own == time) for own in index)}]"


def owner(datum: Expr) -> Expr:
    """The index to whose groups it belongs, or else the datum itself."""
    return owner(datum.group) if isinstance(datum, OfGroup) else datum


def moved_to(datum: Expr, index: Expr) -> Expr:
    """With another index in place of its owner."""
    if not isinstance(datum, OfGroup):
        return index
    if isinstance(group := moved_to(datum.group, index), Level):
        return datum.of(group)
    assert isinstance(group, Number)
    return Number(float(looked_up(datum.values, np.array([group.value]))[0]))


def by_group(datum: Expr, size: int) -> Floats:
    """In each group of its owner."""
    if isinstance(datum, OfGroup):
        return looked_up(datum.values, by_group(datum.group, size))
    return np.arange(size, dtype=float)


def looked_up(values: Floats, positions: Floats | Integers) -> Floats:
    """NaN where a position is that, or negative."""
    return np.append(values, np.nan)[np.where(positions >= 0, positions, -1).astype(np.intp)]
