"""The statistics of a table, bound to its columns."""

from collections.abc import Sequence

from priorly.algebra.expression import Expr
from priorly.analyses.bootstrap.folding import Folded
from priorly.analyses.bootstrap.function import FunctionSample, Weighted
from priorly.analyses.bootstrap.questions import StatisticQuestion
from priorly.analyses.bootstrap.request import Entry, definitions
from priorly.analyses.bootstrap.sample import Effort, FoldedSample, Sample
from priorly.analyses.bootstrap.solution import Quantity
from priorly.analyses.bootstrap.source import Source
from priorly.analyses.bootstrap.statistics import Statistic, StatisticScope, statistics_in
from priorly.binding.declared import Binding
from priorly.errors import ModelError, PriorlyError, QuestionError
from priorly.model.graph import data_in
from priorly.notation.parser import parse_question
from priorly.notation.syntax import Node
from priorly.posterior.asking import Answer


class Analysis:
    """`quantities` are the expressions and the definitions that hold a statistic, or the results of a function."""

    def __init__(self, request: Sequence[Entry] | Weighted, source: Source, effort: Effort) -> None:
        self._source, self._effort, self.by = source, effort, source.by
        self._entries: Sequence[Entry] = () if callable(request) else request
        self._results: Sequence[Statistic] = ()
        self._samples: dict[frozenset[Statistic], Sample] = {}
        expressions: dict[str, Expr]
        if callable(request):
            self.sample: Sample = FunctionSample(request, source.held, self.by, effort)
            self._results = self.sample.statistics
            expressions = {result.name: result for result in self._results}
        else:
            scope = self._scope([])
            expressions = self._reported(scope)
            self.sample = FoldedSample(Folded(statistics_in(expressions.values()), scope.data, self.by), effort)
        self.quantities = {name: Quantity(name, expr, self.sample) for name, expr in expressions.items()}

    def _scope(self, more: Sequence[Node]) -> StatisticScope:
        defined = definitions(self._entries)
        names = [*(entry.name for entry in defined), *(result.name for result in self._results)]
        data = self._source.data([*(entry.value for entry in self._entries), *more], names)
        scope = StatisticScope(data, self.by)
        scope.bindings.update({result.name: Binding(result) for result in self._results})
        for name, value, _ in defined:
            if name in data.names:
                raise ModelError(f"{name} is a column of the table, so give this another name.", value.place)
            scope.define(name, value)
        return scope

    def _reported(self, scope: StatisticScope) -> dict[str, Expr]:
        reported = {}
        for name, value, target in self._entries:
            expr = scope.scalar(target or value)
            if statistics_in([expr]) or (not target and data_in([expr])):
                reported[name] = scope.quantity(value)
            elif not target:
                raise ModelError(f"{name} does not depend on the rows. Write a statistic such as mean(x).", value.place)
        if not reported:
            raise ModelError("These definitions hold no statistic. Add one, such as mean(x).")
        return reported

    def quantity(self, text: str) -> Quantity:
        """Any expression in statistics, whether or not it was asked for at first."""
        scope = self._scope([node := parse_question(text)])
        expr = scope.quantity(node)
        return Quantity(text, expr, self._sample_for(expr, scope))

    def ask(self, text: str) -> Answer:
        scope = self._scope([node := parse_question(text)])
        try:
            return StatisticQuestion(text, scope, lambda expr: self._sample_for(expr, scope)).reply(node)
        except PriorlyError as error:
            error.place = error.place or node.place
            raise

    def _sample_for(self, expr: Expr, scope: StatisticScope) -> Sample:
        """The first sample if it holds all the statistics; else one of their own, so that they share weights."""
        statistics = statistics_in([expr])
        if all(map(self.sample.holds, statistics)):
            return self.sample
        if self._results:
            raise QuestionError("A question about a function can use only what it returns. Have it return this too.")
        if (key := frozenset(statistics)) not in self._samples:
            self._samples[key] = FoldedSample(Folded(statistics, scope.data, self.by), self._effort)
        return self._samples[key]
