"""The plates whose groups have neighbours: every step of some series, and every area of a map."""

from collections.abc import Sequence

import numpy as np

from priorly.binding.arguments import arguments_of
from priorly.binding.outline import Declaration
from priorly.binding.row_order import refuse_disorder
from priorly.errors import DataError, ModelError
from priorly.notation.syntax import Node
from priorly.numerics.arrays import Integers
from priorly.tables.data import Data
from priorly.tables.labels import Labels, Levels, merge_spellings
from priorly.tables.neighbours import FullPlate, Timeline
from priorly.tables.symbols import Level, Plate
from priorly.wording import listing, nearest

MAX_STEPS = 1_000_000


def timeline(columns: tuple[str, ...], time: str, starts: Sequence[str], data: Data, size: int) -> Timeline:
    """From the least time to the greatest, those of the `starts` included. `size` counts the rows, if they are it."""
    data.require_rows("a series")
    others = tuple(column for column in columns if column != time)
    if others and any(map(data.is_row_number, columns)):
        raise ModelError("Several series need a column of times, as in m[site, year], and cannot step by row.")
    if data.is_row_number(time):
        refuse_disorder(data)
    clock, steps = data.steps(time, size)
    ends = [int(np.nanmin(steps)), int(np.nanmax(steps)), *map(clock.step, starts)]
    codes = data.labels(others).codes if others else np.zeros(len(steps), dtype=np.intp)
    span, count = range(min(ends), max(ends) + 1), int(codes.max()) + 1
    if not 0 < len(span) * count <= MAX_STEPS:
        raise DataError(
            f"From {clock.label(span[0])} to {clock.label(span[-1])}, {time} takes {len(span):,} steps"
            f"{f' of {clock.interval}' if clock.unit else ''}{f' in each of {count:,} series' * bool(others)}. "
            f"The limit is {MAX_STEPS:,} in all. Count the time in a coarser unit."
        )
    first = np.unique(codes, return_index=True)[1][-count:]
    series = {name: Labels(own.codes[first], own.levels) for name in others for own in [data.labels((name,))]}
    plate, placed = Timeline(columns, clock, span, series), (codes >= 0) & ~np.isnan(steps)
    data.place(Level(columns, plate), np.where(placed, codes * len(span) + steps - span.start, -1).astype(np.intp))
    return plate


def icar_arguments(declaration: Declaration) -> tuple[Node, Node]:
    names, example = ("scale", "neighbours"), "ICAR(s, borders)"
    scale, table = arguments_of(declaration.value, names, needed=names, example=example).values()
    if not table.words:
        raise ModelError(f"ICAR takes a scale and the name of a table of neighbours, as in {example}.", table.place)
    return scale, table


def areas(columns: tuple[str, ...], maps: Sequence[Declaration], data: Data, size: int) -> FullPlate:
    """Those of the table, and those that only the pairs of neighbours name."""
    data.require_rows("ICAR")
    if len(columns) > 1:
        raise ModelError("ICAR takes one column of areas, as in u[area] ~ ICAR(s, borders).")
    own = Levels(np.arange(1, size + 1)) if size else Levels.of(data.labels(columns).levels)
    labels = list(own)
    for table in (icar_arguments(declaration)[1] for declaration in maps):
        listed = Levels(list(dict.fromkeys(label for _, levels in _pairs(table, data) for label in levels)), data.case)
        alone = Levels([label for label in own if listed.find(label) < 0], data.case)
        others = [label for label in listed if own.find(label) < 0]
        for label, alike in ((label, alone.look_alike(label)) for label in others):
            if alike or len(alone) == len(own):
                raise DataError(
                    f"{table.word} has the area {label}, but {columns[0]} has {alike or listing(own)}. "
                    "Spell the areas alike in both tables."
                )
        labels += others
    levels = merge_spellings(labels, data.case)
    plate = FullPlate({columns[0]: Labels(np.arange(len(levels.levels)), levels.levels)})
    codes = np.arange(size) if size else data.labels(columns).codes
    data.place(Level(columns, plate), np.append(levels.codes[: len(own)], -1)[codes])
    return plate


def pairs_in(table: Node, plate: Plate, data: Data) -> Integers:
    """By pair, two positions. A row with one empty cell names an area, and no neighbour."""
    ends = [np.array([*map(plate.labels.find, levels), -1])[codes] for codes, levels in _pairs(table, data)]
    return np.asarray(np.transpose(ends)[np.min(ends, axis=0) >= 0])


def _pairs(name: Node, data: Data) -> list[Labels]:
    others = data.table.others() if data.table else {}
    if (table := others.get(name.word)) is None:
        raise ModelError(
            f"There is no table {name.word}.{nearest(name.word, others)} Give the pairs of neighbours with "
            f"--with {name.word}=FILE (`tables=` in Python).",
            name.place,
        )
    if len(table.names) < 2:
        raise DataError(f"{name.word} needs two columns, with a pair of neighbouring areas in each row.")
    found = list(table.read([], table.names[:2]).labels.values())
    if any(Levels.of(levels).find(title) >= 0 for _, levels in found for title in table.names[:2]):
        raise DataError(f"{name.word} has no header: it begins with the areas {listing(table.names[:2])}. Add one.")
    return found
