"""A model with all the rows that it has been given, and how more are added."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

from priorly.engines.intake import batches_of, take_in
from priorly.engines.parts import collapse
from priorly.engines.planner import solve
from priorly.errors import DataError, ModelError
from priorly.model.binding import bind
from priorly.model.roles import Header
from priorly.model.script import Script, lone_column, mentioned_names
from priorly.notation.parser import parse_model
from priorly.tables.data import Data
from priorly.tables.fed import FedFile, fed_files, refuse_repeats
from priorly.tables.sources import open_table
from priorly.tables.table import Table

if TYPE_CHECKING:
    from priorly.analyses.saving import Saved

_MOST_BATCHES = 8
"""Beyond these, batches in memory are replaced by their statistics."""


class Reading(NamedTuple):
    """How a table is to be read."""

    decimal: str | None = None
    sheet: str | int | None = None
    weights: str | None = None

    def open(self, data: object, wanted: Collection[str], lone: str | None) -> Table | None:
        if data is None:
            return None
        names = {*wanted, *([self.weights] if self.weights else [])}
        return open_table(data, names, decimal=self.decimal, sheet=self.sheet, lone=lone)

    def open_for(self, texts: Sequence[str], data: object) -> tuple[Table | None, list[Script]]:
        """The columns that some models name, and each model beside them."""
        parsed = list(map(parse_model, texts))
        lone = {lone_column(statements) for statements in parsed} if data is not None else set()
        wanted = {name for statements in parsed for name in mentioned_names(statements)}
        table = self.open(data, wanted, lone.pop() if len(lone) == 1 else None)
        return table, [Script(statements, table.names if table else ()) for statements in parsed]


class Study(NamedTuple):
    text: str
    script: Script
    data: Data
    reading: Reading
    files: Callable[[], Sequence[FedFile]]

    @classmethod
    def several(cls, texts: Sequence[str], data: object, reading: Reading) -> list[Study]:
        """Models of one table."""
        table, scripts = reading.open_for(texts, data)
        files = cache(partial(fed_files, table))
        taken = [take_in(script, table, reading.weights, reading.decimal) for script in scripts]
        if taken and taken[0].table is not None:
            files()  # A small file is known now, in case it is overwritten before the next update.
        return [cls(*parts, reading, files) for parts in zip(texts, scripts, taken, strict=True)]

    @classmethod
    def resumed(cls, saved: Saved) -> Study:
        from priorly.tables.summed.data import SummedData
        from priorly.tables.summed.ledger import Ledger

        data = SummedData(saved.columns, Ledger([saved.statistics]), saved.weights) if saved.columns else Data(None)
        reading = Reading(saved.decimal, None, saved.weights)
        return cls(saved.model, Script(parse_model(saved.model), saved.columns), data, reading, lambda: saved.files)

    def saved(self) -> Saved:
        """Solve and explain the model once more, and keep what that asks of the rows."""
        from priorly.analyses.saving import Saved, refuse_unmergeable
        from priorly.display.derivation import explain
        from priorly.display.fit import row_records
        from priorly.tables.summed.data import SummedData
        from priorly.tables.summed.ledger import Ledger

        ledger = Ledger(batches_of(self.script, self.data))
        if ledger.batches:
            model, _ = bind(self.script, data := SummedData(self.data.names, ledger, self.data.weights))
            collapse(model)
            refuse_unmergeable(model, data)
            explain(posterior := solve(model), False)
            row_records(posterior)
        return Saved(
            self.text, self.script.columns, self.data.weights, self.reading.decimal, self.files(), ledger.summary()
        )

    def updated(self, rows: object, reading: Reading, again: bool) -> Study:
        from priorly.tables.renamed import RenamedTable

        columns = self.script.columns
        if not self.data.names:
            return Study.several([self.text], rows, reading)[0]
        weights = self.data.weights if reading.weights is None else reading.weights
        reading = reading._replace(weights=weights, decimal=reading.decimal or self.reading.decimal)
        if (table := reading.open(rows, columns, columns[0] if len(columns) == 1 else None)) is None:
            raise DataError("An update needs a table of new rows.")
        header, own = Header(table.names), {}
        for name in [*columns, *([reading.weights] if reading.weights else [])]:
            if (found := header.find(name)) is None:
                advice = "" if name in columns else ' If each new row occurs once, give --weights "".'
                raise DataError(f"The new rows have no column {name}.{header.offer(name)}{advice}")
            own[name] = found
        if not again:
            refuse_repeats(table, self.files())
        files = [*self.files(), *fed_files(table)]
        earlier = batches_of(self.script, self.data)
        if len(earlier) > _MOST_BATCHES or any(batch.may_change for batch in earlier):
            with suppress(ModelError):  # Without sufficient statistics, the rows have to stay.
                earlier = [self.saved().statistics]
        script = Script(parse_model(self.text), list(own))
        data = take_in(script, RenamedTable(table, own), reading.weights, reading.decimal, earlier)
        return Study(self.text, script, data, reading, lambda: files)
