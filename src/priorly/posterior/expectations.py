"""`expected(...)` and `average(...)` in a question."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from priorly.algebra.expression import ONE, Expr, Number, add, substitute
from priorly.errors import PriorlyError, QuestionError
from priorly.model.graph import Factor, data_in, is_known
from priorly.model.process import Weight, knots_of
from priorly.model.vectors import Nested, apply, flatten
from priorly.notation.syntax import Node
from priorly.posterior.forecaster import Forecaster
from priorly.posterior.history import Row
from priorly.posterior.predictions import QuestionScope
from priorly.posterior.predictor import Predictor, Setting, datum_of, with_datum
from priorly.questions.new_draws import Draw, process_at
from priorly.tables.neighbours import Lag, OfGroup
from priorly.tables.symbols import Column, Level, Match
from priorly.wording import listing


class ExpectationScope(QuestionScope):
    _averaged: list[Factor] | None = None
    """Within `average`, the statements whose rows it is over."""

    def _call(self, node: Node, vector: bool) -> Nested:
        if node.callee == "average":
            return self._average(node, vector)
        if node.callee == "expected":
            positional, named = node.arguments()
            if len(positional) != 1:
                raise QuestionError("expected takes one observed name, then keywords, as in expected(y, dose=2).")
            return self._expected(positional[0], [Node("keyword", (), pair, node.place) for pair in named], vector)
        if node.callee == "next" and self._averaged is not None and not self._is_expecting:
            raise QuestionError("average takes expected(...), not next(...). For new rows, use predict with --by.")
        return super()._call(node, vector)

    def _index(self, node: Node, vector: bool) -> Nested:
        return self._between(*node.children) or super()._index(node, vector)

    def _between(self, base: Node, *labels: Node) -> Expr | None:
        """A GP or a spline, or what is defined from one, at numbers that no row has."""
        value, level, _ = self.bindings.get(base.word if base.kind == "name" else "", (None, None, False))
        inputs = self.inputs.get(level.name, ()) if level else ()
        if not (level and isinstance(value, Expr) and len(inputs) == len(labels)):
            return None
        if level.plate.labels.find(",".join(label.source for label in labels)) >= 0:
            return None
        try:
            numbers: list[Expr] = [Number(self.constant(label)) for label in labels]
        except PriorlyError:
            return None
        given = dict(zip(inputs, numbers, strict=True))

        def replace(node: Expr) -> Expr | None:
            if (knots := knots_of(datum_of(node))) and knots.inputs == tuple(inputs):
                return node.source if isinstance(node, Weight) else process_at(knots, numbers)
            return given.get(node)

        return None if data_in([found := substitute(value, replace)]) else found

    @property
    def _is_expecting(self) -> bool:
        return self.predictor.function == "expected"

    def _expected(self, subject: Node, settings: Sequence[Node], vector: bool) -> Nested:
        """The subject is read as a function of `next`, whose noise is then integrated out."""
        from priorly.posterior.conditional_means import conditional_mean

        moved = {own: column for own in settings if (column := self._moved(own))}
        names: list[Factor] = []
        drawn = self._with_next(subject, [own for own in settings if own not in moved], names, True)
        if not names:
            observed = listing([factor.name for factor in self.predictor.model.factors if factor.observed])
            raise QuestionError(f"expected needs something observed: {observed}. For a posterior mean, ask E(...).")
        outer = self.predictor
        if isinstance(outer, Forecaster):
            self.predictor = (Forecaster if self._averaged is None else _OwnTimes)(outer.model, self.data).within(outer)
        else:
            self.predictor = (Predictor if self._averaged is None else _OwnRows)(outer.model, self.data.case)
        self.predictor.function, self.predictor.notes = "expected", outer.notes
        try:
            value = self._bind(drawn, vector) if vector or subject.kind != "name" else self.scalar(drawn)
        except _PartlySet as unset:
            return self._by_label(unset.column, subject, settings, vector)
        finally:
            self.predictor = outer
        if self._averaged is not None:
            self._averaged += names
        draws = [s for own in flatten(value) for s in own.symbols if isinstance(s, Draw)]
        draws = [draw for draw in draws if draw.name in [factor.name for factor in names]]
        for draw in draws:
            self.predictor.vouch_for_mean(next(f for f in names if f.name == draw.name), draw in flatten(value))
        value = apply(partial(conditional_mean, draws=draws), value)
        for setting, column in moved.items():
            if any(datum != column and column.name in self.data.behind(datum) for datum in data_in(flatten(value))):
                raise QuestionError(f"{column.name} is not a plain number here, so give it one value.", setting.place)
            if not any(column in factor.data for factor in names):
                raise QuestionError(f"A new {names[0].name} does not depend on a column {column.name}.", setting.place)
        shifts: dict[Expr, Expr] = {column: self.scalar(own.children[1]) for own, column in moved.items()}
        return apply(lambda entry: substitute(entry, shifts), value)

    def _moved(self, setting: Node) -> Column | None:
        """The column that is given a value of its own in each row, as by x=x + 1."""
        name, given = setting.children
        if self._averaged is None or given.kind in ("text", "number"):
            return None
        if given.kind == "name" and not (self.is_bound(given) or self.header.has(given.word)):
            return None
        return Column(self.header.find(name.word) or name.word) if data_in([self.scalar(given)]) else None

    def _with_next(self, node: Node, settings: Sequence[Node], found: list[Factor], is_whole: bool = False) -> Node:
        """Each observed name within is put in a call of `next`, and its statement among those `found`.

        A column that is set has that value wherever it stands, as in expected(claims / years, years=2).
        """
        subject, *own = node.children[1:] if node.callee == "next" else (node,)
        with suppress(QuestionError):
            if (factor := self.target(subject)[0]).observed or is_whole:
                found.append(factor)
                return Node("call", (), (Node("name", ("next",), (), node.place), subject, *own, *settings), node.place)
        for name, given in (setting.children for setting in settings):
            if node.kind == "name" and node.word == name.word:
                return given
        return node.rewritten(lambda child: self._with_next(child, settings, found))

    def _by_label(self, column: str, subject: Node, settings: Sequence[Node], vector: bool) -> Nested:
        """Where an index holds a column that is set and one that is not, each label of the second has its term."""
        if self.data.is_row_number(column):
            raise QuestionError("This sets the series but not the row. Set both, or neither.")
        terms = []
        for label in self.data.labels((column,)).levels:
            pair = Node("name", (column,), (), subject.place), Node("text", (label,), (), subject.place)
            value = self._expected(subject, [*settings, Node("keyword", (), pair, subject.place)], vector)
            terms.append(apply(Match(column, label).__mul__, value))
        return apply(add, *terms)

    def _average(self, node: Node, vector: bool) -> Nested:
        from priorly.posterior.averages import weighted_mean

        positional, named = node.arguments()
        if len(positional) != 1 or [keyword.word for keyword, _ in named] not in ([], ["weights"]):
            raise QuestionError("average takes one expression, and may take weights=, as in average(expected(y)).")
        outer, factors = (self._averaged, self.has_rows), list[Factor]()
        self._averaged, self.has_rows = factors, True
        try:
            value = self._bind(positional[0], vector and positional[0].callee == "expected")
            weight = self.scalar(named[0][1]) if named else ONE
        finally:
            self._averaged, self.has_rows = outer
        if not is_known(weight):
            raise QuestionError("Weights must come from the table's columns, not from unknowns.")
        for draw in (s for own in flatten(value) for s in own.symbols if isinstance(s, Draw)):
            if data := data_in(draw.law.expressions):
                raise QuestionError(f"A new {draw.name} depends on {data[0].name}, so give expected a value for it.")
        used = [datum for factor in factors for datum in factor.data]
        if not (symbols := [*used, *data_in([*flatten(value), weight])]):
            raise QuestionError(f"{positional[0].source} is the same in every row, so it needs no average.")
        alone = factors and set(symbols) <= set(factors[0].data)
        rows = factors[0].rows if alone else self.data.rows(symbols)
        if factors and rows.count < min(factor.rows.count for factor in factors):
            self.predictor.notes.append(f"The average is over the {rows.count:,.0f} rows that have all its columns.")
        return apply(lambda entry: weighted_mean(entry, weight, rows, self.predictor.model.parameters), value)


class _PartlySet(Exception):
    def __init__(self, column: str) -> None:
        self.column = column


class _OwnRows(Predictor):
    """A column that is not set keeps its value in each row."""

    def _replace(self, node: Expr, factor: Factor, setting: Setting) -> Expr | None:
        datum = datum_of(node)
        columns = () if datum is None else datum.index if isinstance(datum, Lag) else datum.columns
        if knots := knots_of(datum):
            columns = tuple(dict.fromkeys(column for own in self.inputs(knots.inputs) for column in own.columns))
            if 0 < len(setting.keys() & columns) < len(columns):
                raise QuestionError(f"A GP takes {listing(columns)} together. Set all of them, or none.")
        if not (unset := [own for own in columns if own not in setting]):
            return super()._replace(node, factor, setting)
        if isinstance(datum, OfGroup) and datum.source and not isinstance(datum.source, Lag | OfGroup):
            given = [own for source in self.inputs([datum.source]) for own in source.columns]
            if given and set(given) <= setting.keys() - set(columns):
                return super()._replace(with_datum(node, datum.source), factor, setting)
        formulas = datum.formulas if isinstance(datum, Level) else {}
        for name in (name for name in unset if name in formulas):
            given = [column for own in self.inputs([formulas[name]]) for column in own.columns]
            if not setting.keys().isdisjoint(given):
                raise QuestionError(f"The index {name} is computed from {listing(given)}. Set all of them, or none.")
        if len(unset) < len(columns):
            raise _PartlySet(unset[0])
        return node


class _OwnTimes(_OwnRows, Forecaster):
    """So does its time, and with that its lags."""

    def _next_row(self) -> Setting:
        return {}

    def _replace(self, node: Expr, factor: Factor, setting: Setting) -> Expr | None:
        if isinstance(setting, Row):
            return self._whole.at(node, factor, setting)
        return super()._replace(node, factor, setting)
