"""A batch of rows that stays in its engine. Requests are gathered into as few GROUP BY queries as will serve them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from priorly.algebra.expression import Expr, Symbol, call
from priorly.numerics.arrays import Floats
from priorly.progress import stage
from priorly.tables.data import MAX_WEIGHT, Data, no_count
from priorly.tables.frames import collect
from priorly.tables.labels import Labels, without_nan
from priorly.tables.reading import Reading
from priorly.tables.rows import Row
from priorly.tables.summed.columns import ScanColumns
from priorly.tables.summed.cross_products import cross_products
from priorly.tables.summed.ledger import Batch, HeldBatch
from priorly.tables.summed.passes import plan_passes
from priorly.tables.summed.query import Grouping, doubles
from priorly.tables.summed.requests import Label, Measure, Present, Request, sources_of
from priorly.tables.summed.statistics import Aggregate, SufficientStatistics
from priorly.tables.summed.translation import is_translatable, may_be_infinite, number
from priorly.tables.symbols import Column
from priorly.tables.table import Scan, Table, no_rows

_SAMPLE = 2_000
_FLAGS_IN_A_KEY = 30


class EngineBatch(Batch):
    may_change = True

    def __init__(self, table: Table, scan: Scan, reading: Reading, offset: int = 0) -> None:
        """Its rows follow `offset` earlier ones."""
        super().__init__()
        self._table, self._reading, self._weights, self._offset = table, reading, reading.weights, offset
        self._columns = ScanColumns(scan, offset, reading)
        self._never_missing: set[Symbol] = set()

    def sample(self) -> HeldBatch:
        """The first rows, as far as they can be had."""
        scan, data = self._columns.scan, Data(None, case=self._reading.case)
        symbols = [*map(Column, scan.numbers), *map(Label, scan.labels)]
        found = collect(
            self._columns.frame.head(_SAMPLE).select(**{f"v{k}": self._columns.key(s) for k, s in enumerate(symbols)})
        )
        if not len(found["v0"]):
            raise no_rows()
        for symbol, values in zip(symbols, found.values(), strict=True):
            if isinstance(symbol, Label):
                codes, levels = self._columns.decode(symbol.name, values, False)
                data.add(symbol.name, None, Labels(without_nan(codes), levels))
            else:
                data.add(symbol.name, doubles(values))
        return HeldBatch(data, len(found["v0"]))

    def fetch(self, requests: Sequence[Request]) -> None:
        self._reach(sources_of(expr for request in requests for expr in (*request.present, *request.expressions)))
        passes = plan_passes(requests)
        with stage("summing the table") as progress:
            for done, (keys, measures) in enumerate(passes):
                progress.done = done / len(passes)
                self.stored.append(self._statistics(keys, measures))

    def _reach(self, symbols: Iterable[Symbol]) -> None:
        """Widen the scan to these columns."""
        scan, own = self._columns.scan, [symbol for symbol in symbols if symbol.name in self._table.names]
        numbers = list(dict.fromkeys([*scan.numbers, *(s.name for s in own if isinstance(s, Column))]))
        labels = list(dict.fromkeys([*scan.labels, *(s.name for s in own if isinstance(s, Label))]))
        if len(numbers + labels) > len([*scan.numbers, *scan.labels]) and (wider := self._table.scan(numbers, labels)):
            self._columns = ScanColumns(wider, self._offset, self._reading)

    def _statistics(self, keys: Sequence[Expr], measures: Sequence[Measure]) -> SufficientStatistics:
        columns, scan = self._columns, self._columns.scan
        symbols = [symbol for symbol in (*map(Column, scan.numbers), *map(Label, scan.labels)) if symbol not in keys]
        flags: list[Expr] = [Present(symbol) for symbol in symbols if symbol not in self._never_missing]
        weight = Column(self._weights) if self._weights else None
        flags += [call("where", Present(weight), call(">", weight, 0), 0)] if weight else []
        # Rows are also told apart by which cells they lack, so that one pass serves every statement.
        chunks = [flags[start : start + _FLAGS_IN_A_KEY] for start in range(0, len(flags), _FLAGS_IN_A_KEY)]
        masks = [
            nw.sum_horizontal(columns.expression(f).cast(nw.Int32) * 2**k for k, f in enumerate(own)) for own in chunks
        ]
        grouping = Grouping(columns.frame, [*map(columns.key, keys), *masks], keys)
        times = columns.expression(weight) if weight else None
        if weight and not self.stored:
            measures = [*measures, Measure("ends", (_is_no_count(weight),))]
        found, counts, aggregates = self._run(grouping, measures, times)
        if weight and not self.stored and np.any(np.asarray(aggregates[measures[-1]])[:, 1] > 0):
            row = self.example(frozenset(), _is_no_count(weight)) or Row(None, {})
            raise no_count(weight.name, row.number, row.values.get(weight, np.nan))
        statistics = SufficientStatistics(frozenset(), {}, {}, counts, aggregates)
        for key, values in zip(keys, found, strict=False):
            if isinstance(key, Label):
                statistics.keys[key], statistics.levels[key.name] = columns.decode(key.name, values, True)
            else:
                statistics.keys[key] = doubles(values)
        for own, mask in zip(chunks, found[len(keys) :], strict=True):
            statistics.keys |= {flag: doubles(mask) // 2**k % 2 for k, flag in enumerate(own)}
        statistics.keys |= {Present(s): np.ones(len(counts)) for s in symbols if s in self._never_missing}
        known = [*symbols, *(key for key in keys if isinstance(key, Column | Label))]
        self._never_missing.update(symbol for symbol in known if statistics.values(Present(symbol)).all())
        return statistics

    def _run(
        self, grouping: Grouping, measures: Sequence[Measure], times: nw.Expr | None
    ) -> tuple[list[NDArray[Any]], Floats, dict[Measure, Aggregate]]:
        """The keys, counts and measures of the cells."""
        values: dict[str, nw.Expr] = {} if times is None else {"times": times}
        wanted = {"rows": nw.len(), "count": nw.len() if times is None else nw.col("times").sum()}
        plain = [(f"m{k}", measure) for k, measure in enumerate(measures) if measure.kind != "moments"]
        for name, (kind, (expr,)) in plain:
            own = self._columns.expression(expr)
            values[name] = own * times if kind == "total" and times is not None else own
            if may_be_infinite(expr):
                wanted[f"{name}_defined"] = nw.col(name).count()
            if kind == "total":
                wanted[name] = nw.col(name).sum()
            else:
                wanted |= {f"{name}_least": nw.col(name).min(), f"{name}_most": nw.col(name).max()}
        keys, found = grouping.run(values, wanted)
        aggregates: dict[Measure, Aggregate] = {}
        for name, measure in plain:
            undefined = found.get(f"{name}_defined", found["rows"]) < found["rows"]
            if measure.kind == "total":
                aggregates[measure] = np.where(undefined, np.nan, found[name])
            else:
                ends = np.column_stack([-found[f"{name}_least"], found[f"{name}_most"], undefined])
                aggregates[measure] = np.where(np.isnan(ends), -np.inf, ends)
        for measure in (measure for measure in measures if measure.kind == "moments"):
            weight, *others = (
                nw.when(own.abs() < number(np.inf)).then(own) if may_be_infinite(expr) else own
                for expr, own in zip(measure.of, map(self._columns.expression, measure.of), strict=True)
            )
            aggregates[measure] = cross_products(grouping, weight if times is None else weight * times, others)
        return keys, np.nan_to_num(found["count"]), aggregates

    def example(self, present: frozenset[Symbol], condition: Expr) -> Row | None:
        columns, scan = self._columns, self._columns.scan
        if not is_translatable(condition):
            return None
        frame, hit = columns.frame, columns.expression(condition)
        shown = [symbol for symbol in condition.symbols if isinstance(symbol, Column)]
        for flag in [
            *map(Present, present),
            *([call(">", Column(self._weights), 0)] if self._weights and present else []),
        ]:
            frame = frame.filter(columns.expression(flag) != 0)
        frame = frame.filter(hit.is_null() | (hit != 0))
        values = {f"v{k}": columns.expression(symbol) for k, symbol in enumerate(shown)}
        frame = (
            frame.select(**values, row=nw.col(scan.row)).sort("row") if scan.row else frame.select(**values, hit=hit)
        )
        row = {name: doubles(column) for name, column in collect(frame.head(1)).items()}
        if not len(next(iter(row.values()))):
            return None
        position = int(row["row"][0]) if scan.row else None
        return Row(position, {symbol: float(row[name][0]) for name, symbol in zip(values, shown, strict=True)})


def _is_no_count(weight: Column) -> Expr:
    wrong = call("or", call("!=", call("abs", call("floor", weight)), weight), call(">", weight, MAX_WEIGHT))
    return call("where", Present(weight), wrong, 1)
