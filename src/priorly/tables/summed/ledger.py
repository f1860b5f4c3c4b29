"""All the rows that a model has been given, batch by batch, and a record of what it has asked of them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from priorly.algebra.expression import Expr, Symbol
from priorly.errors import DataError
from priorly.tables.data import Data
from priorly.tables.labels import Levels, with_nan
from priorly.tables.rows import Row
from priorly.tables.summed.requests import Label, Request, sources_of
from priorly.tables.summed.statistics import SufficientStatistics, combine
from priorly.tables.symbols import Column

EVERY_ROW = Request(frozenset(), ())


class Batch:
    """Some rows, of which only sufficient statistics are left. Subclasses still have the rows, and can compute more."""

    may_change = False
    """Whether someone else holds the rows."""

    def __init__(self, stored: Iterable[SufficientStatistics] = ()) -> None:
        self.stored = list(stored)

    def knows(self, request: Request) -> bool:
        return any(statistics.serves(request) for statistics in self.stored)

    def answer(self, request: Request) -> SufficientStatistics:
        if not self.knows(request):
            self.fetch([request])
        return min((t for t in self.stored if t.serves(request)), key=lambda t: len(t.counts)).answer(request)

    def fetch(self, requests: Sequence[Request]) -> None:
        """Compute statistics that serve these requests."""
        names = ", ".join(dict.fromkeys(s.name for request in requests for s in sources_of(request.expressions)))
        raise DataError(
            f"This needs a statistic of {names or 'the rows'} that the saved fit does not hold, and its rows are gone. "
            "Fit the model to all the rows at once."
        )

    def example(self, present: frozenset[Symbol], condition: Expr) -> Row | None:
        """The first row in which the condition is true or undefined, if the rows are there to look at."""
        return None


class HeldBatch(Batch):
    """Rows in memory, which follow `offset` earlier ones."""

    def __init__(self, data: Data, size: int, offset: int = 0) -> None:
        counts = data.counts()
        super().__init__([SufficientStatistics(frozenset(), {}, {}, np.ones(size) if counts is None else counts)])
        self._data, self._offset = data, offset

    def fetch(self, requests: Sequence[Request]) -> None:
        (rows,), data = self.stored, self._data
        for symbol in (s for r in requests for s in sources_of([*r.present, *r.expressions]) if s not in rows.keys):
            if isinstance(symbol, Label):
                codes, levels = data.labels((symbol.name,))
                rows.keys[symbol], rows.levels[symbol.name] = with_nan(codes), Levels.of(levels)
            else:
                values = data.values(Column(symbol.name), len(rows.counts))
                rows.keys[symbol] = values + self._offset if data.is_row_number(symbol.name) else values

    def example(self, present: frozenset[Symbol], condition: Expr) -> Row | None:
        (rows,) = self.stored
        self.fetch([Request(present, (condition,))])
        at = int(np.argmax(hits := rows.having(present) & (rows.values(condition) != 0)))
        return Row(at + 1, {s: float(rows.values(s)[at]) for s in condition.symbols}) if hits[at] else None


class Ledger:
    def __init__(self, batches: Sequence[Batch]) -> None:
        self.batches = batches
        self.asked: dict[Request, SufficientStatistics] = {}

    def knows(self, request: Request) -> bool:
        """Whether it can be answered with no pass over a table."""
        return all(batch.knows(request) for batch in self.batches)

    def answer(self, request: Request) -> SufficientStatistics:
        if request not in self.asked:
            self.asked[request] = combine([batch.answer(request) for batch in self.batches], request)
        return self.asked[request]

    def example(self, present: frozenset[Symbol], condition: Expr) -> Row:
        found = (batch.example(present, condition) for batch in reversed(self.batches))
        return next(filter(None, found), Row(None, {}))

    def __len__(self) -> int:
        return round(float(self.answer(EVERY_ROW).counts.sum()))

    def summary(self) -> Batch:
        """All that has been asked, in as few sets of cells as will hold it."""
        stored: dict[Request, SufficientStatistics] = {}
        for request, answer in sorted(self.asked.items(), key=lambda item: -len(item[0].keys)):
            if not any(statistics.serves(request) for statistics in stored.values()):
                empty = SufficientStatistics(answer.present, answer.keys, answer.levels, answer.counts)
                stored.setdefault(request._replace(measure=None), empty).measures |= answer.measures
        return Batch(stored.values())
