"""The groups over which unknowns are repeated."""

from collections.abc import Sequence

import numpy as np

from priorly.binding.outline import Declaration
from priorly.binding.plates.full import areas, timeline
from priorly.binding.scope import Scope
from priorly.binding.script import Script
from priorly.errors import DataError, ModelError
from priorly.model.graph import Factor
from priorly.tables.data import Data
from priorly.tables.labels import Levels
from priorly.tables.neighbours import FullPlate
from priorly.tables.symbols import ROW, Level, Plate, RowNumbers

MAX_COPIES = 1_000_000


class Plates:
    def __init__(self, script: Script, data: Data) -> None:
        self._outline, self._header, self._data = script.outline, script.header, data
        self._plates: dict[tuple[tuple[str, ...], int], Plate] = {}
        self._copies: set[Plate] = set()
        self._measure = next(iter(script.columns), None)

    def level(self, declaration: Declaration, scope: Scope, copies: float | None = None) -> Level | None:
        """The index of a repeated declaration."""
        if copies and declaration.groups:
            raise ModelError(f"{declaration.title} can be repeated by an index or by ^, but not by both.")
        if copies and copies > MAX_COPIES:
            raise ModelError(f"An unknown may have at most {MAX_COPIES:,} copies.")
        if not copies and not declaration.groups:
            return None
        columns = tuple(scope.label_column(node) or "" for node in declaration.groups) or (ROW,)
        if "" in columns:
            raise ModelError(
                "An index must be a column of labels, or row.", declaration.groups[columns.index("")].place
            )
        numbered = bool(copies) or self._data.is_row_number(columns[0])
        size = int(copies or self._row_count(declaration, scope)) if numbered else 0
        words = tuple(node.word for node in declaration.groups)
        if (columns, size) not in self._plates and (full := self._full(words, columns, size)):
            self._plates[columns, size] = full
        if (columns, size) not in self._plates:
            levels = RowNumbers(np.arange(size), size) if numbered else self._data.labels(columns).levels
            if not levels:
                raise DataError(f"{', '.join(columns)} has no labels: every cell is empty.")
            self._plates[columns, size] = Plate(columns, levels)
        if copies:
            self._copies.add(self._plates[columns, size])
        return Level(columns, self._plates[columns, size])

    def _full(self, words: tuple[str, ...], columns: tuple[str, ...], size: int) -> Plate | None:
        """If its groups have neighbours."""
        alike = [own for own in self._outline.declarations if words and tuple(n.word for n in own.groups) == words]
        if maps := [own for own in alike if own.value.callee == "ICAR"]:
            return areas(columns, maps, self._data, size)
        if words not in self._outline.times:
            return None
        axis, starts = self._outline.times[words], [start for own in alike for start in self._outline.overrides(own)]
        labels = [own.target.children[axis + 1].word for own in starts if len(own.target.children) == len(words) + 1]
        return timeline(columns, columns[axis], labels, self._data, size)

    def _row_count(self, declaration: Declaration, scope: Scope) -> int:
        """The length of the typed-in lists that the name meets, or else of the table."""
        outline, names = self._outline, set(declaration.names)
        for other in outline.order:
            if not other.random and names.intersection(other.needs):
                names.update(other.names)
        meeting = [d for d in outline.declarations if d is declaration or names.intersection(d.needs)]
        near = {name for other in meeting for name in [*other.names, *other.needs]}
        lists = {
            d.title: len(d.value.children) for d in outline.declarations if not d.random and d.value.kind == "list"
        }
        # A list that is picked from, as a matrix of transitions is, has no value for each row.
        indexed = (node for other in meeting for node in other.value.within() if node.kind == "index")
        picked = {node.base for node in indexed if node.children[1].words != (ROW,)}
        lengths = {length for name, length in lists.items() if name in near - picked}
        if self._measure is not None and (not lengths or any(map(self._header.has, near))):
            return self._data.length(self._measure)
        if len(lengths or set(lists.values())) != 1:
            raise ModelError(
                "The number of rows is not clear here. Give a table, or write the count, as in Beta(1, 1)^8."
            )
        return (lengths or set(lists.values())).pop()

    def drop_idle_groups(self, factors: Sequence[Factor]) -> bool:
        """Leave out groups whose prior lacks a value, and rows that every statement skips. Say if there were any."""
        changed = False
        for key, plate in self._plates.items():
            if isinstance(plate, FullPlate):
                continue
            kept = np.ones(len(plate), dtype=bool)
            reached, observed = np.zeros(len(plate), dtype=bool), False
            for factor in factors:
                for level in factor.data:
                    if isinstance(level, Level) and level.plate is plate:
                        present = np.zeros(len(plate), dtype=bool)
                        present[factor.rows.keys([level])[0].astype(np.intp)] = True
                        if factor.observed:
                            reached, observed = reached | present, True
                        elif getattr(factor.targets[0], "index", None) == level:
                            kept &= present
            if observed and isinstance(plate.levels, RowNumbers) and plate not in self._copies:
                kept &= reached
            if not kept.all():
                if not kept.any():
                    raise DataError(f"Every {', '.join(plate.columns)} lacks a value that its prior needs.")
                levels: Sequence[str] = (
                    RowNumbers(plate.levels.positions[kept], plate.levels.size)
                    if isinstance(plate.levels, RowNumbers)
                    else Levels([plate.levels[at] for at in np.flatnonzero(kept).tolist()], self._data.case)
                )
                self._plates[key], changed = Plate(plate.columns, levels, partial=True), True
        return changed
