"""Aggregates by cell, from which those of coarser cells follow, and which add up across batches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from priorly.algebra.expression import Expr, Symbol, evaluate
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import quiet
from priorly.tables.aggregates import Cells, Spread
from priorly.tables.labels import Levels, merge_spellings, without_nan
from priorly.tables.summed.requests import Label, Measure, Present, Request, follows, sources_of
from priorly.tables.symbols import Match

Aggregate = Floats | Spread


class SufficientStatistics:
    """Cells of the rows that have every `present` symbol. Rows in memory are such cells too, one for each row."""

    def __init__(
        self,
        present: frozenset[Symbol],
        keys: Mapping[Expr, Floats],
        levels: Mapping[str, Levels],
        counts: Floats,
        measures: Mapping[Measure, Aggregate] | None = None,
    ) -> None:
        """A key that is a `Label` holds positions in its `levels`. Any key is NaN where it is missing."""
        self.present, self.keys, self.levels, self.counts = present, dict(keys), dict(levels), counts
        self.measures = dict(measures or {})
        self._groupings: dict[Request, tuple[Booleans, Cells]] = {}

    def serves(self, request: Request) -> bool:
        flags = map(Present, request.present - self.present)
        if not self.present <= request.present or not all(follows(e, self.keys) for e in (*flags, *request.keys)):
            return False
        measure = request.measure
        return measure is None or bool(self._stored(measure)) or all(follows(e, self.keys) for e in measure.of)

    @quiet
    def answer(self, request: Request) -> SufficientStatistics:
        """With just the cells and the measure asked for."""
        chosen, cells = self._grouping(request._replace(measure=None))
        keys = dict(zip(request.keys, cells.keys, strict=True))
        levels = {key.name: self.levels[key.name] for key in keys if isinstance(key, Label)}
        measures = {request.measure: self._gather(request.measure, chosen, cells)} if request.measure else {}
        return SufficientStatistics(request.present, keys, levels, cells.totals(self.counts[chosen]), measures)

    def values(self, expr: Expr) -> Floats:
        """By cell, for an expression that follows from the keys."""

        def look_up(node: Expr) -> Floats | None:
            if node in self.keys or node.args:
                return self.keys.get(node)
            own = self.keys[next(sources_of([node]))]
            if not isinstance(node, Match):
                return 1.0 - np.isnan(own)
            return np.where(np.isnan(own), np.nan, own == self.levels[node.name].find(node.label))

        return np.broadcast_to(evaluate(expr, look_up), self.counts.shape)

    def having(self, present: frozenset[Symbol]) -> Booleans:
        """The cells that have these symbols. Rows that occur no times still show their labels, but nothing else."""
        chosen = (self.counts > 0) | (not present)
        for symbol in present - self.present:
            chosen &= self.values(Present(symbol)) != 0
        return chosen

    def _grouping(self, request: Request) -> tuple[Booleans, Cells]:
        if request not in self._groupings:
            chosen = self.having(request.present)
            cells = Cells([self.values(key)[chosen] for key in request.keys], int(chosen.sum()))
            self._groupings[request] = chosen, cells
        return self._groupings[request]

    def _stored(self, measure: Measure) -> Measure | None:
        return measure if measure in self.measures else next((m for m in self.measures if m.covers(measure)), None)

    def _gather(self, measure: Measure, chosen: Booleans, cells: Cells) -> Aggregate:
        if stored := self._stored(measure):
            parts = self.measures[stored]
            if isinstance(parts, Spread):
                return cells.pooled(parts.take(chosen, [stored.of.index(expr, 1) - 1 for expr in measure.of[1:]]))
            return merged(cells, parts[chosen])
        first, *others = (self.values(expr)[chosen] for expr in measure.of)
        if measure.kind == "ends":
            return merged(cells, np.column_stack([-first, first, np.isnan(first)]))
        weighted = first * self.counts[chosen]
        if measure.kind == "total":
            return cells.totals(weighted)
        rows = np.column_stack(others)
        return cells.pooled(Spread(weighted, rows, np.zeros((1, 1)), rows[:, None][:, :0]))


def merged(cells: Cells, parts: Floats) -> Floats:
    """Totals are added. Ends, which have a second axis, are maxima."""
    return cells.totals(parts) if parts.ndim == 1 else cells.maxima(parts)


def combine(answers: Sequence[SufficientStatistics], request: Request) -> SufficientStatistics:
    """The answer for all of some batches, from that of each."""
    if len(answers) == 1:
        return answers[0]
    keys, levels = {}, {}
    for key in request.keys:
        parts = [answer.keys[key] for answer in answers]
        if isinstance(key, Label):
            own = [answer.levels[key.name] for answer in answers]
            codes, joint = merge_spellings([level for some in own for level in some], own[-1].case, len(own[0]))
            levels[key.name] = Levels.of(joint)
            places = np.split(codes, np.cumsum([len(some) for some in own])[:-1])
            parts = [np.append(place, np.nan)[without_nan(part)] for part, place in zip(parts, places, strict=True)]
        keys[key] = np.concatenate(parts)
    measures = {m: _stacked([answer.measures[m] for answer in answers]) for m in answers[0].measures}
    counts = np.concatenate([answer.counts for answer in answers])
    return SufficientStatistics(request.present, keys, levels, counts, measures).answer(request)


def _stacked(parts: Sequence[Aggregate]) -> Aggregate:
    spreads = [part for part in parts if isinstance(part, Spread)]
    if not spreads:
        return np.concatenate(parts)
    depth = max(part.root.shape[1] for part in spreads)
    padded = [s._replace(root=np.pad(s.root, [(0, 0), (0, depth - s.root.shape[1]), (0, 0)])) for s in spreads]
    return Spread(*map(np.concatenate, zip(*padded, strict=True)))
