"""The statistics of a table, bound to its columns, and the common questions about them."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from priorly.algebra.expression import Expr, Number, call, head
from priorly.algebra.ranges import EVERYTHING, Range
from priorly.analyses.bootstrap.folding import Folded
from priorly.analyses.bootstrap.function import FunctionSample, Weighted
from priorly.analyses.bootstrap.sample import Effort, FoldedSample, Sample
from priorly.analyses.bootstrap.solution import EXACT, BootstrapSolution, Quantity
from priorly.analyses.bootstrap.source import Source
from priorly.analyses.bootstrap.statistics import (
    SPELLINGS,
    Entry,
    Statistic,
    StatisticScope,
    definitions,
    statistics_in,
)
from priorly.binding.declared import Binding
from priorly.errors import ModelError, QuestionError, placed
from priorly.model.graph import data_in
from priorly.notation.parser import parse_question
from priorly.notation.syntax import Node
from priorly.posterior.answer import Answer
from priorly.posterior.asking import Question, mean_of
from priorly.posterior.forms import read
from priorly.posterior.marginal import Block, Estimate, Marginal, reason_for
from priorly.questions.solution import SIMULATION

_FEWEST_KEPT = 30
"""Draws that must meet a condition."""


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
        with placed(node.place):
            return _StatisticQuestion(text, scope, lambda expr: self._sample_for(expr, scope)).reply(node)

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


class _StatisticQuestion(Question):
    def __init__(self, text: str, scope: StatisticScope, sample_for: Callable[[Expr], Sample]) -> None:
        self._text, self._scope, self._sample_for, self.scale = text, scope, sample_for, math.nan
        self.scope = scope  # type: ignore[assignment]

    def reply(self, node: Node) -> Answer:
        """The mean or a quantile of a column is a statistic; that of a statistic is a question."""
        asked = read(node, self._scope, SPELLINGS)
        of_data = {"data", *self._scope.data.names}
        asked = asked._replace(conditions=tuple(own for own in asked.conditions if own.source not in of_data))
        if asked.kind:
            return Answer(self._text, *self.answer(asked), scale=self.scale, reason=self.reason, asked=asked)
        expr, condition = self.bind(asked.arguments[0]), self.condition(asked)
        block = Block(lambda: [self._text], self.law(expr, condition), 1)
        estimate = mean_of(block.solved, with_sd=True)
        return Answer(self._text, *estimate, Marginal(block), reason=block.reason(0), asked=asked)

    def _range(self, solution: object) -> Range:
        return EVERYTHING

    def bind(self, node: Node) -> Expr:
        expr = self._scope.quantity(node)
        if isinstance(expr, Number) and not math.isfinite(expr.value):
            raise QuestionError(f"{node.source} is not a finite number. Check its arithmetic.", node.place)
        if self._scope.by and (each := [s for s in statistics_in([expr]) if s.group is None]):
            example = f"{each[0].name}[{self._scope.data.labels(self._scope.by).levels[0]}]"
            raise QuestionError(f"There is one {each[0].name} for each group. Pick one, as in {example}.", node.place)
        return expr

    def _quantity(self, expr: Expr) -> Quantity:
        return Quantity(self._text, expr, self._sample_for(expr))

    def solve(self, expr: Expr) -> BootstrapSolution:
        return BootstrapSolution(self._quantity(expr), slice(0, 1))

    def _probability(self, event: Expr, direct: Estimate) -> Estimate:
        """A tail area of a law that is known needs no draws."""
        if direct.method == SIMULATION and head(event) in ("<", "<=", ">", ">="):
            subject, bound = event.args
            below = head(event)[0] == "<"
            subject, bound, below = (bound, subject, not below) if not subject.symbols else (subject, bound, below)
            if isinstance(bound, Number) and (law := self.solve(subject).exact_law):
                at = law.just_below(bound.value) if below != head(event).endswith("=") else bound.value
                value = float((law.cdf(at) if below else law.sf(at))[0])
                return Estimate(value, 1e-12 * min(value, 1 - value), EXACT)
        return direct._replace(value=min(direct.value, 1.0))

    def _conditional(self, subject: Expr, condition: Expr, is_event: bool) -> Estimate:
        both = self.solve(weighed := call("weigh", subject, condition))
        given = self.solve(condition)
        if both.exact_law and given.exact_law and (chance := mean_of(given).value) > 0:
            value = mean_of(both).value / chance
            return Estimate(min(value, 1.0) if is_event else value, 1e-12 * abs(value), EXACT)
        sample = self._sample_for(call("and", subject, condition))
        values, met = np.broadcast_arrays(
            *(Quantity(self._text, expr, sample).draws(sample.drawn, slice(0, 1))[0] for expr in (weighed, condition))
        )
        if len(kept := values[met != 0]) < _FEWEST_KEPT:
            raise QuestionError(
                f"The condition holds in only {len(kept)} of {sample.replicates:,} draws. Widen it, or draw more."
            )
        if math.isnan(mean_of(both).value):
            self.reason = reason_for(both.moments(False), of_sd=False)
            return Estimate(math.nan, math.nan, SIMULATION)
        error = math.hypot(kept.std(ddof=1) / math.sqrt(len(kept)), is_event / len(kept))
        return Estimate(float(kept.mean()), error, SIMULATION)
