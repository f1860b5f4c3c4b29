"""The mean of an expression over a table's rows, by draw, with some of its data set to each of several points."""

from collections.abc import Mapping

import numpy as np

from priorly.algebra.expression import ONE, Call, Expr, Symbol, add, call, evaluate, head, substitute, walk
from priorly.analyses.curves.observations import Settings, values_at
from priorly.analyses.draws import count_of
from priorly.inference.draws import resampled
from priorly.model.cells import Values
from priorly.model.graph import data_in, unknowns_in
from priorly.numerics.arrays import Floats
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Datum

_AT_ONCE = 200_000
_FEWEST_ROWS, _ROWS_FOR_EACH_UNKNOWN = 100, 5


class Averager:
    """`work` is about how many values of an expression may be computed. Beyond it, some rows stand for all."""

    def __init__(self, rows: HeldRows, points: Settings, draws: Values, work: float) -> None:
        self._rows, self._draws, self._work = rows, draws, work
        self._points = {datum: own[:, None, None] for datum, own in points.items()}
        self._shape = count_of(points), count_of(draws)

    def mean(self, expr: Expr) -> Floats:
        """By point and draw. Sums are taken term by term, so a linear predictor needs few distinct rows."""
        kept = [bool(self._kept(arg)) for arg in expr.args]
        is_product = head(expr) in ("*", "weigh") and not all(kept)
        if any(kept) and (head(expr) in ("+", "neg") or is_product or (head(expr) == "/" and not kept[1])):
            means: dict[Expr, Floats] = {Symbol("mean", at): self.mean(arg) for at, arg in enumerate(expr.args)}
            assert isinstance(expr, Call)
            return np.asarray(evaluate(call(expr.operation, *means), means))
        return np.broadcast_to(self._whole(expr), self._shape)

    def _kept(self, expr: Expr) -> list[Datum]:
        """The data that keep their value in each row."""
        return [datum for datum in data_in([expr]) if datum not in self._points]

    def _is_set(self, expr: Expr) -> bool:
        return any(datum in self._points for datum in data_in([expr]))

    def _whole(self, expr: Expr) -> Floats:
        keys = self._kept(expr)
        cells: Settings = dict(zip(keys, self._rows.keys(keys), strict=True)) if keys else {}
        weights = self._rows.totals(keys, ONE) / self._rows.count if keys else np.ones(1)
        draws = {own.name: self._draws[own.name] for own in unknowns_in([expr])}
        cost = (self._shape[0] if self._is_set(expr) else 1) * (self._shape[1] if draws else 1)
        needed = _ROWS_FOR_EACH_UNKNOWN * sum(own.shape[1] for own in draws.values())
        count = max(int(np.clip(needed, self._work / cost, 4 * self._work / cost)), _FEWEST_ROWS)
        if len(weights) <= count or not draws:
            return self._sum(expr, cells, weights, draws)
        # Some rows give the spread between draws, and all of them give the level, at the unknowns' medians.
        chosen = resampled(weights, count)
        some = {datum: own[chosen] for datum, own in cells.items()}, np.full(count, 1 / count)
        medians = {name: np.quantile(own, [0.5], axis=0, method="lower") for name, own in draws.items()}
        level, rough = self._sum(expr, cells, weights, medians), self._sum(expr, *some, medians)
        drawn = self._sum(expr, *some, draws)
        return drawn * level / rough if (drawn > 0).all() and (level > 0).all() else drawn + level - rough

    def _sum(self, expr: Expr, cells: Settings, weights: Floats, draws: Values) -> Floats:
        count, points = count_of(draws), self._shape[0] if self._is_set(expr) else 1
        outer, inner = self._hoisted(expr)
        total, width = np.zeros((points, count)), min(len(weights), max(_AT_ONCE // points, 1))
        step = max(_AT_ONCE // (points * width), 1)
        for rows in (slice(start, start + width) for start in range(0, len(weights), width)):
            table = {datum: own[rows] for datum, own in cells.items()} | self._points
            for which in np.split(np.arange(count), range(step, count, step)):
                values = values_at((expr,), table, draws, which[:, None])
                values |= {holder: np.asarray(evaluate(own, values)) for holder, own in inner.items()}
                found = np.broadcast_to(evaluate(outer, values), (points, len(which), len(weights[rows])))
                total[:, which] += np.einsum("pdr,r->pd", found, weights[rows])
        return total

    def _hoisted(self, expr: Expr) -> tuple[Expr, Mapping[Expr, Expr]]:
        """With a symbol for the terms of each sum that are the same at every point, so that they are added once."""
        inner: dict[Expr, Expr] = {}
        sums: dict[Expr, Expr] = {}
        for node in walk(expr):
            if head(node) == "+" and self._is_set(node):
                inner[holder := Symbol("terms", len(inner))] = add(*(a for a in node.args if not self._is_set(a)))
                sums[node] = add(*(substitute(arg, sums) for arg in node.args if self._is_set(arg)), holder)
        return substitute(expr, sums), inner
