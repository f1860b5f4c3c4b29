"""The common questions, about statistics."""

import math
from collections.abc import Callable

import numpy as np

from priorly.algebra.expression import Expr, Number, call, head
from priorly.analyses.bootstrap.sample import Sample
from priorly.analyses.bootstrap.solution import EXACT, BootstrapSolution, Quantity
from priorly.analyses.bootstrap.statistics import StatisticScope, statistics_in
from priorly.errors import QuestionError
from priorly.model.graph import data_in
from priorly.notation.syntax import Node
from priorly.posterior.asking import ARGUMENTS, Answer, Question, mean_of
from priorly.posterior.marginal import Estimate, Marginal, reason_for
from priorly.questions.solution import SIMULATION

_FEWEST_KEPT = 30


class StatisticQuestion(Question):
    def __init__(self, text: str, scope: StatisticScope, sample_for: Callable[[Expr], Sample]) -> None:
        self._text, self._scope, self._sample_for, self.scale = text, scope, sample_for, math.nan
        self.scope = scope  # type: ignore[assignment]

    def reply(self, node: Node) -> Answer:
        if node.callee in ARGUMENTS and not self._is_statistic(node):
            return Answer(self._text, *self.answer(node), scale=self.scale, reason=self.reason)
        (block,) = self._quantity(self.bind(node)).blocks()
        return Answer(self._text, *mean_of(block.solved, with_sd=True), Marginal(block), reason=block.reason(0))

    def _is_statistic(self, node: Node) -> bool:
        """A quantile of a column is a statistic; that of a statistic is a question."""
        if node.callee != "quantile" or len(node.children) < 2:
            return False
        subject = node.children[1]
        return subject.kind == "given" or bool(data_in([self._scope.scalar(subject)]))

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
