"""Before the observations, an observed name in a question stands for a replicate: a draw from its prior predictive."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from priorly.algebra.expression import ONE, Expr, Number, call, evaluate, substitute
from priorly.binding.indexing import label_position
from priorly.binding.reductions import of_vector
from priorly.binding.scope import Scope
from priorly.binding.spelling import LawReader
from priorly.errors import PriorlyError, QuestionError
from priorly.model.graph import Factor, Model, Unknown, data_in
from priorly.model.laws import Law
from priorly.model.vector_laws import VectorLaw
from priorly.model.vectors import MAX_VECTOR, Nested, apply, flatten, rank
from priorly.notation.syntax import Node
from priorly.posterior.forecaster import Forecaster
from priorly.posterior.over_groups import GroupsScope
from priorly.posterior.posterior import Posterior
from priorly.posterior.predictions import QuestionScope, repeated
from priorly.posterior.predictor import uncensored
from priorly.questions.new_draws import Draw
from priorly.tables.neighbours import Lag
from priorly.tables.symbols import ROW, Column, Datum, Level


def question_scope(posterior: Posterior, scope: Scope, question: Node) -> QuestionScope:
    return (PriorScope if posterior.is_prior else GroupsScope)(posterior.model, scope, question)


class _Row(NamedTuple):
    key: Hashable
    data: Mapping[Expr, float]


_ANY_ROW = _Row("any", {})


class PriorScope(GroupsScope):
    """An observed name is first bound to the targets of its statement, which are columns.

    They become draws once their row is known: in a reduction or a vector, each of the table's rows in turn.
    """

    def __init__(self, model: Model, scope: Scope, question: Node) -> None:
        super().__init__(model, scope, question)
        self._observed = {factor.name: factor for factor in model.factors if factor.observed}
        self._owners = {target: factor for factor in self._observed.values() for target in factor.targets}
        self._columns = {column for datum in data_in(self._owners) for column in datum.columns}
        self._statements = {d.title: d for d in self.outline.order if d.random and d.title in self._observed}
        self._targets: dict[str, Nested] = {}
        self._sources: set[str] = set(self._columns)
        """The names that hold observed values."""
        for title, declaration in self._statements.items():
            factor = self._observed[title]
            values = tuple(map(factor.law.value_of, factor.targets))
            self._targets[title] = values if isinstance(factor.law, VectorLaw) else values[0]
            if len(declaration.names) > 1:
                self._targets |= dict(zip(declaration.names, factor.targets, strict=False))
            if any(datum.name.startswith(title) for datum in data_in(factor.targets)):  # Typed in, as numbers.
                self._sources |= self._typed_behind(declaration.target)
        self._derived = {*self._sources, *self._targets}
        """Those, and the definitions that use them."""
        for declaration in self.outline.order:
            if not declaration.random and any(map(self._is_derived, declaration.needs)):
                self._derived |= {name.partition("[")[0] for name in declaration.names}
        self._mentions = list(self._mentions_in(question))
        self._laws: dict[str, Law] = {}
        self._vectors = {}
        self._has_lags = any(isinstance(own, Lag) for factor in self._observed.values() for own in factor.data)
        self._before: dict[tuple[Expr, Lag], list[_Row | None]] = {}

    def _typed_behind(self, target: Node) -> set[str]:
        """The typed-in values from which an observed expression was computed."""
        found, pending = set(), [target]
        while pending:
            for name in pending.pop().names():
                if name.word in self.definitions and name.word not in found:
                    found.add(name.word)
                    pending.append(self.definitions[name.word])
        return found

    def _is_derived(self, name: str) -> bool:
        return name in self._derived or (not self.outline.declares(name) and self.header.find(name) in self._columns)

    def _mentions_in(self, node: Node) -> Iterator[Node]:
        if node.kind == "name" and self._is_derived(node.word):
            yield node
        if node.callee not in ("next", "expected", "n"):
            for child in node.children[node.kind == "call" :]:
                yield from self._mentions_in(child)

    def _bind(self, node: Node, vector: bool) -> Nested:
        value = super()._bind(node, vector)
        if self._depth:
            return value
        value = apply(lambda entry: self._drawn(entry, _ANY_ROW), value)
        if isinstance(self.predictor, Forecaster):
            self.predictor.path.complete(flatten(value))
        return value

    def _dispatch(self, node: Node, vector: bool) -> Nested:
        name = node.word if node.kind == "name" else node.source
        if name in self._targets and node.callee != "next":  # Within `expected`, that call has its subject's text.
            return self._as_typed(node, self._targets[name], vector)
        if node.kind == "index" and (base := node.children[0]).kind == "name":
            grouped = base.word in self.bindings and self.bindings[base.word].level is not None
            if grouped and base.word in self._derived:
                raise _hidden(base.word, "is defined for each group from observed values")
        if node.kind != "name" or not self._is_derived(name):
            return super()._dispatch(node, vector)
        if name in self.definitions and name not in self._sources:
            return self._bind(self.definitions[name], vector)
        if not self.outline.declares(name) or name in self._sources:
            try:
                return self._as_typed(node, self.target(node)[1], vector)
            except QuestionError:
                raise _hidden(name, f"is observed only through {self._observed_through(name)}") from None
        if name in self.bindings:
            raise _hidden(name, "is defined for each group from observed values")
        return super()._dispatch(node, vector)

    def _observed_through(self, name: str) -> str:
        titles = [title for title, d in self._statements.items() if name in self._typed_behind(d.target) | {*d.needs}]
        return " and ".join(titles or self._statements)

    def _as_typed(self, node: Node, value: Nested, vector: bool) -> Nested:
        """Where a vector is wanted, values that were typed as a list of rows give a list of draws."""
        if node.kind != "name" or node.word not in self.definitions or not (vector or rank(value)):
            return value
        typed = self._model_scope.vector(node)
        if isinstance(typed, Expr) or rank(typed) == rank(value):
            return value
        if len(rows := self._rows(flatten(value))) != len(typed):
            raise _hidden(node.word, "has rows that its statement skips")
        return tuple(apply(partial(self._drawn, row=row), value) for row in rows)

    def _match(self, node: Node, text: Node) -> Expr:
        """A replicate may have a label that the data lack."""
        column = self.label_column(node)
        for target in self._owners:
            if isinstance(level := data_in([target])[0], Level) and level.name == column:
                return call("==", target, 1 + label_position(text, level.plate, level.name))
        return super()._match(node, text)

    def _call(self, node: Node, vector: bool) -> Nested:
        if node.callee == "average" and (seen := next(self._mentions_in(node), None)):
            raise QuestionError(
                f"Before the observations, {seen.word} has no values to average. Ask average(expected({seen.word})), "
                f"or mean({seen.word}) for a replicate."
            )
        if node.callee == "center" and len(node.children) == 2 and any(self._mentions_in(node)):
            mean = self._reduce("mean", node.children[1])
            return apply(lambda entry: entry - mean, self._bind(node.children[1], vector))
        return super()._call(node, vector)

    def _reduce(self, name: str, argument: Node) -> Expr:
        if not any(self._mentions_in(argument)):
            return super()._reduce(name, argument)
        if name == "n":
            return self._model_scope._reduce(name, argument)
        self._depth += 1  # So that the targets stay as they are.
        try:
            value = self.scalar(argument)
        except PriorlyError:
            return of_vector(name, flatten(self.vector(argument)))
        finally:
            self._depth -= 1
        if value in self._owners and self._mentions == [argument] and (whole := self._at_once(name, value)):
            return whole
        factors = self._factors_behind([value])
        rows = self._rows([value]) if any(self._count(factor) > 1 for factor in factors) else [_ANY_ROW]
        if name in ("sd", "var") and len(rows) == 1:
            raise QuestionError(f"{argument.source} has one value, and so no {name}. Ask SD({argument.source}).")
        return of_vector(name, [self._drawn(value, row) for row in rows])

    def _at_once(self, name: str, target: Expr) -> Expr | None:
        """The sum or an extreme of rows that are alike is one variable, however many they are."""
        factor, kind = self._owners[target], "sum" if name == "mean" else name
        count, law = self._count(factor), self._law(factor)
        if kind in ("sd", "var") or count == 1 or data_in(law.expressions) or not (whole := repeated(law, count, kind)):
            return None
        return Draw(factor.name, ("replicate", kind), whole) / (count if name == "mean" else 1)

    def _count(self, factor: Factor) -> int:
        return round(self.summaries[factor.name]["n"] if factor.name in self.summaries else factor.rows.count)

    def _law(self, factor: Factor) -> Law:
        """With the targets of other statements in place of their values, if it uses any."""
        if factor.name not in self._laws:
            statement, law = self._statements[factor.name], factor.law
            self._laws[factor.name] = uncensored(law)
            if any(self._is_derived(name.word) for name in statement.law.names()):
                had_rows, self.has_rows, self._depth = self.has_rows, True, self._depth + 1
                try:
                    self._laws[factor.name] = uncensored(LawReader(self).read(statement.law)[0])
                finally:
                    self.has_rows, self._depth = had_rows, self._depth - 1
        return self._laws[factor.name]

    def _factors_behind(self, expressions: Sequence[Expr]) -> list[Factor]:
        """The observed statements that the expressions draw on, directly or through their laws."""
        found, columns = [], {column for datum in data_in(expressions) for column in datum.columns}
        for factor in reversed(self._observed.values()):
            if any(columns.intersection(datum.columns) for datum in data_in(factor.targets)):
                found.append(factor)
                columns |= {column for datum in data_in(self._law(factor).expressions) for column in datum.columns}
        return found

    def _rows(self, expressions: Sequence[Expr]) -> list[_Row]:
        """Those in which the expressions have a value, each as often as it occurs."""
        factors = self._factors_behind(expressions)
        many = [factor for factor in factors if self._count(factor) > 1] or factors
        count = max(map(self._count, many))
        if count > MAX_VECTOR:
            raise QuestionError(
                f"This needs each of the {count:,} rows of {many[0].name} to be simulated; the limit is {MAX_VECTOR:,}."
            )
        if all(factor.name in self.summaries for factor in many):
            return [_Row((row + 1, 0), {}) for row in range(count)]
        single = data_in(target for factor in factors if factor not in many for target in factor.targets)
        data = [datum for datum in [*data_in(expressions), *(d for f in many for d in f.data)] if datum not in single]
        keys = list(dict.fromkeys([Column(ROW), *data]))
        rows = self.data.rows(keys)
        cells = zip(*(column.tolist() for column in rows.keys(keys)), strict=True)
        return [
            _Row((cell[0], copy), dict(zip(keys, cell, strict=True)))
            for cell, times in zip(cells, rows.totals(keys, ONE).tolist(), strict=True)
            for copy in range(round(times))
        ]

    def _drawn(self, expr: Expr, row: _Row) -> Expr:
        """The expression in one row of the replicate."""

        def replace(node: Expr) -> Expr | None:
            if node in self._owners:
                return self._draw(node, row)
            if row.data and (earlier := self._earlier(node, row)):
                return earlier
            datum = node.index if isinstance(node, Unknown) else node
            if not isinstance(datum, Datum):
                return None
            if self._columns.isdisjoint([*datum.columns, *self.data.behind(datum)]):
                known = Number(row.data[datum]) if datum in row.data else None
                return Unknown(node.name, known) if known and isinstance(node, Unknown) else known
            if node + 1 in self._owners:  # A label's position, which its Categorical counts from 1.
                return self._draw(node + 1, row) - 1
            raise _hidden(datum.name, "is observed, but is used here in a way that its statement does not draw")

        return substitute(expr, replace)

    def _earlier(self, node: Expr, row: _Row) -> Expr | None:
        """If this is a lag of what a statement draws: the replicate's own, unless that row is only conditioned on."""
        lags = [own for own in node.symbols if isinstance(own, Lag)]
        if len(lags) < len(node.symbols) or len({(own.index, own.time, own.steps) for own in lags}) != 1:
            return None
        if (target := substitute(node, {lag: lag.datum for lag in lags})) not in self._owners:
            return None
        if not isinstance(forecaster := self.predictor, Forecaster) or not self.data.is_row_number(ROW):
            return None
        if (key := (target, lags[0])) not in self._before:
            drawn = {own.data[Column(ROW)]: own for own in self._rows([target])}
            self._before[key] = [drawn.get(at + 1) for at in self.data.earlier_rows(lags[0], forecaster.history.size)]
        before = self._before[key][int(row.data[Column(ROW)]) - 1]
        return self._draw(target, before) if before else Number(float(evaluate(node, row.data)))

    def _draw(self, target: Expr, row: _Row) -> Expr:
        factor = self._owners[target]
        if self._count(factor) == 1:
            (row,) = self._rows([target])
        if row.data and isinstance(self.predictor, Forecaster) and self._has_lags:
            rule, part = partial(self._law_in, factor, row), factor.targets.index(target)
            return self.predictor.path.step(factor.name, ("replicate", row.key), rule, len(factor.targets))[part]
        return Draw(factor.name, ("replicate", row.key), self._law_in(factor, row), factor.targets.index(target))

    def _law_in(self, factor: Factor, row: _Row) -> Law:
        law = self._law(factor).map(lambda expr: self._drawn(expr, row))
        if data := data_in(law.expressions):
            wanted = ", ".join(f"{column}=..." for column in self.predictor.needs(factor))
            raise QuestionError(
                f"The distribution of {factor.name} varies with {data[0].name}, so this is not one quantity. "
                f"For one row, write next({factor.name}, {wanted}); for all, such as mean({factor.name})."
            )
        return law


def _hidden(name: str, reason: str) -> QuestionError:
    return QuestionError(
        f"Before the observations, {name} has no value: it {reason}. Ask about what stands left of ~, "
        "or write a number in its place."
    )
