"""The answers to questions about a posterior."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence

import numpy as np

from priorly.algebra.calculus import kinks
from priorly.algebra.expression import Expr, Number, call, head
from priorly.algebra.operations import TESTS
from priorly.algebra.ranges import EVERYTHING, Range
from priorly.binding.reductions import REDUCTIONS
from priorly.binding.scope import Scope, refuse_undefined
from priorly.errors import ImproperError, PriorlyError, QuestionError
from priorly.inference.points import METHODS, SAMPLERS
from priorly.model.graph import Quantity, data_in
from priorly.notation.parser import parse_question
from priorly.notation.syntax import Node
from priorly.posterior.answer import Answer
from priorly.posterior.forms import Asked, read
from priorly.posterior.given_data import real_conditions
from priorly.posterior.marginal import Block, Estimate, Marginal, reason_for
from priorly.posterior.names import respelt
from priorly.posterior.posterior import Posterior
from priorly.posterior.predictions import QuestionScope
from priorly.posterior.replicates import question_scope
from priorly.questions.conditioned import Conditioned
from priorly.questions.density import density_of
from priorly.questions.mode import Mode, mode_of
from priorly.questions.moments import Moments
from priorly.questions.solution import SIMULATION, UNDEFINED, Solution

_ROUGH = 1e-6
"""Quadrature aims for this in a probability, so with a larger error its nodes do not follow the event."""


def ask(text: str, posterior: Posterior, scope: Scope) -> Answer:
    node = respelt(parse_question(text), scope)
    question = Question(posterior, question_scope(posterior, scope, node))
    try:
        asked = read(node, question.scope, REDUCTIONS)
        asked = asked._replace(conditions=real_conditions(text, asked, posterior, question.scope))
        if asked.kind:
            estimate, marginal = question.answer(asked), None
        else:
            solution = question.law(question.bind(asked.arguments[0]), question.condition(asked))
            label = asked.arguments[0].source if asked.level and not asked.conditions else text
            estimate, marginal = mean_of(solution, with_sd=True), Marginal(Block(lambda: [label], solution, 1))
            question.reason = marginal.reason
    except PriorlyError as error:
        error.place = error.place or node.place
        raise
    notes = tuple(dict.fromkeys(question.scope.predictor.notes))
    return Answer(text, *estimate, marginal, notes, question.scale, question.reason, asked, question.scope.times)


def roughest(*estimates: Estimate) -> str:
    return max((own.method for own in estimates), key=[*METHODS, SIMULATION].index)


def mean_of(solution: Solution, with_sd: bool = False) -> Estimate:
    found = solution.moments(with_sd)
    error = found.error if with_sd and math.isfinite(found.mean[0]) else found.mean_error
    return Estimate(float(found.mean[0]), float(error[0]), found.method)


class Question:
    """Binds the expressions of one question, whose equal calls of `next` are one draw, and solves them."""

    reason: str | None = None
    """Why the moment that was last asked for is not a number."""

    def __init__(self, posterior: Posterior, scope: QuestionScope) -> None:
        self.posterior, self.scope, self.scale = posterior, scope, math.nan

    def bind(self, node: Node) -> Expr:
        expr = self.scope.scalar(node)
        if isinstance(expr, Number) and not math.isfinite(expr.value):
            raise QuestionError(f"{node.source} is not a finite number. Check its arithmetic.", node.place)
        refuse_undefined([expr], node)
        if data := data_in([expr]):
            observed = [factor.name for factor in self.posterior.model.factors if factor.observed]
            advice = (
                f"For a new observation, write next({data[0].name})."
                if data[0].name in observed
                else "Put a number in its place."
            )
            raise QuestionError(
                f"{data[0].name} has a value in each row, so this is not one quantity. {advice}", node.place
            )
        return expr

    def solve(self, expr: Expr) -> Solution:
        return self.posterior.solve(Quantity("", expr))

    def expectation(self, expr: Expr) -> Estimate:
        return self._mean(expr, self.solve(expr))

    def _mean(self, expr: Expr, solution: Solution) -> Estimate:
        """A sum whose mean is not settled may have terms whose means are."""
        found = mean_of(solution)
        if math.isnan(found.error) and head(expr) == "+":
            terms = list(map(self.expectation, expr.args))
            if math.isfinite(total := sum(term.value for term in terms)):
                found = Estimate(total, sum(term.error for term in terms), roughest(*terms))
        self.reason = None if math.isfinite(found.value) else reason_for(solution.moments(False), of_sd=False)
        return found

    def event(self, node: Node) -> Expr:
        expr = self.bind(node)
        if head(expr) in TESTS:
            return expr
        law = self.solve(expr).spread.law
        if not law.discrete or law.lower[0] < 0 or law.upper[0] > 1:
            raise QuestionError(f"{node.source} is not an event. Compare it, as in {node.source} > 0.", node.place)
        return call("==", expr, 1)

    def answer(self, asked: Asked) -> Estimate:
        kind, (first, *others) = asked.kind, asked.arguments
        expr = (self.event if kind == "P" else self.bind)(first)
        condition = self.condition(asked)
        if kind in ("SD", "Var"):
            sd = self._sd(expr, condition)
            return sd if kind == "SD" else _squared(sd)
        if kind in ("Cov", "Cor"):
            return self._association(kind, expr, self.bind(others[0]), condition)
        if condition and kind in ("P", "E"):
            return self._conditional(expr, condition, kind == "P")
        solution = self.law(expr, condition)
        if kind == "P":
            return self._probability(expr, self._resolved(expr, solution))
        if kind == "pdf":
            return Estimate(*density_of(solution, self.scope.constant(others[0])), solution.spread.method)
        self.scale = solution.rough_scale()
        if kind == "E":
            return self._mean(expr, solution)
        at, block = self.scope.constant(others[0]) if others else 0.5, Block(list, solution, 1)
        if math.isnan(value := float(block.quantile(at)[0])):
            raise QuestionError(UNDEFINED)
        if kind == "mode":
            value, error, self.reason, _ = self.mode(solution)
            return Estimate(value, error, solution.spread.method)
        return Estimate(value, float(block.quantile_error(at)[0]), solution.spread.method)

    def mode(self, solution: Solution) -> Mode:
        if not isinstance(solution, Conditioned):
            return mode_of(solution.spread, self._range(solution))
        (lower, upper), (least, most) = self._range(solution.whole), solution.ends or EVERYTHING
        return mode_of(solution.spread, (max(lower, least), min(upper, most)))

    def condition(self, asked: Asked) -> Expr | None:
        return self.event(asked.condition) if asked.condition else None

    def law(self, expr: Expr, condition: Expr | None) -> Solution:
        def moments() -> Moments:
            mean, sd = self._given(expr, condition), self._sd(expr, condition)
            numbers = np.array([mean.value, sd.value, mean.error, sd.error, np.inf])[:, None]
            return Moments._make([*numbers, roughest(mean, sd)])

        if not condition:
            return self.solve(expr)
        self._conditional(condition, condition, True)  # Refuses one that is impossible.
        return Conditioned(self.solve, expr, condition, moments)

    def _range(self, solution: Solution) -> Range:
        return solution.query.range

    def _given(self, expr: Expr, condition: Expr | None) -> Estimate:
        return self._conditional(expr, condition, False) if condition else self.expectation(expr)

    def _sd(self, expr: Expr, condition: Expr | None) -> Estimate:
        if not condition:
            found = self.solve(expr).moments(with_sd=True)
            self.reason = reason_for(found, of_mean=False)
            return Estimate(float(found.sd[0]), float(found.sd_error[0]), found.method)
        if not math.isfinite((mean := self._given(expr, condition)).value):
            return mean._replace(value=abs(mean.value))
        square, error, method = self._given((expr - mean.value) ** 2, condition)
        if not math.isfinite(square):
            self.reason = self.reason and self.reason.replace("The mean", "The sd").split(" (")[0].rstrip(".") + "."
            return Estimate(square, error, method)
        sd = math.sqrt(max(square, 0))
        return Estimate(sd, math.sqrt(sd**2 + error + mean.error**2) - sd, method)

    def _association(self, kind: str, x: Expr, y: Expr, condition: Expr | None) -> Estimate:
        """From the variances of the sum and the difference, in sds, whose errors are then nearly independent."""
        sds, reasons = zip(*((self._sd(own, condition), self.reason) for own in (x, y)), strict=True)
        unit = sds[0].value * sds[1].value
        if not 0 < unit < math.inf:
            return self._degenerate(kind, (x, y), condition, sds, next(filter(None, reasons), None))
        x, y = x / sds[0].value, y / sds[1].value
        plus, minus = (_squared(self._sd(own, condition)) for own in (x + y, x - y))
        method, total = roughest(plus, minus, *sds), plus.value + minus.value
        combined = math.hypot if method in (*SAMPLERS, SIMULATION) else lambda a, b: a + b
        if kind == "Cov":
            self.scale = unit
            return Estimate(unit * (plus.value - minus.value) / 4, unit * combined(plus.error, minus.error) / 4, method)
        error = 2 * combined(minus.value * plus.error, plus.value * minus.error) / total**2
        self.scale, error = 1.0, error + sum(sd.error / sd.value for sd in sds) ** 2 / 2
        return Estimate((plus.value - minus.value) / total, error, method)

    def _degenerate(
        self, kind: str, pair: Sequence[Expr], condition: Expr | None, sds: Sequence[Estimate], reason: str | None
    ) -> Estimate:
        """Where an sd is 0 or no number, there is no correlation, but there may be a covariance."""
        if kind == "Cor":
            self.reason = f"A correlation needs two finite sds above 0. {reason or 'One of these is constant.'}"
            unsettled = any(math.isnan(sd.error) for sd in sds)
            return Estimate(math.nan, math.nan if unsettled else 0.0, roughest(*sds))
        means = [self._given(own, condition) for own in pair]
        if not math.isfinite(means[0].value + means[1].value):
            self.reason = f"A covariance needs two finite means. {reason}"
            return Estimate(math.nan, 0 * (means[0].error + means[1].error), roughest(*means))
        found = self._given((pair[0] - means[0].value) * (pair[1] - means[1].value), condition)
        self.reason = self.reason and self.reason.replace("The mean", "The covariance")
        return Estimate(found.value, found.error + means[0].error * means[1].error, roughest(found, *means))

    def _resolved(self, event: Expr, solution: Solution) -> Estimate:
        """If the laws at the nodes are narrower than their gaps, a window may fall between them and no check show it.

        The checks do show that for each side of the window alone, so it is known no better than its sides are.
        """
        found = mean_of(solution)
        if found.method != METHODS[1] or not solution.query.variables or not solution.query.parts:
            return found
        sides = list(dict.fromkeys(side for symbol in event.symbols for side in kinks(event, symbol)))
        own = [self.expectation(call(">", side, 0)) for side in sides] if len(sides) > 1 else []
        if any(side.method == SIMULATION for side in own):
            drawn = solution.simulated_moments()
            return Estimate(float(drawn.mean[0]), float(drawn.mean_error[0]), SIMULATION)
        return found._replace(error=found.error + sum(side.error for side in own if side.error > _ROUGH))

    def _probability(self, event: Expr, direct: Estimate) -> Estimate:
        """Where nodes cannot follow a tail area, as in a funnel, the cdf of the quantity itself may do better."""
        found = [direct._replace(value=min(direct.value, 1.0))]
        rough = (
            direct.error > _ROUGH and direct.method in (METHODS[1], SIMULATION) and self.posterior.method == METHODS[1]
        )
        if rough and head(event) in ("<", "<=", ">", ">=") and isinstance(bound := event.args[1], Number):
            law, cdf_error, method = self.solve(event.args[0]).spread
            if not law.discrete and not law.atoms()[0].size:
                at = np.array([bound.value])
                tail = law.cdf(at) if head(event)[0] == "<" else law.sf(at)
                found.append(Estimate(float(tail[0]), float(cdf_error(at)[0]), method))
        return min(found, key=lambda estimate: estimate.error)

    def _conditional(self, subject: Expr, condition: Expr, is_event: bool) -> Estimate:
        from priorly.posterior.improper import reweighted

        question = copy.copy(self)
        question.posterior, weight = reweighted(self.posterior, condition)
        weight = call("weigh", condition, weight)
        given = question.expectation(weight)
        if not math.isfinite(given.value):
            raise QuestionError(
                "The condition has infinite measure under the improper prior, or cannot be shown not to. "
                "Bound it on both sides."
            )
        try:
            both, self.reason = question.expectation(call("weigh", subject, weight)), question.reason
        except ImproperError:
            raise QuestionError(
                "The condition has infinite measure: it leaves free an unknown with an improper prior. Bound that too."
            ) from None
        if not given.value > given.error:
            raise QuestionError(
                "The condition has probability 0, or too little to compute with. Widen it; in place of one value, "
                "give an interval."
            )
        value = both.value / given.value
        method = roughest(both, given)
        error = (both.error + abs(value) * given.error) / given.value if math.isfinite(value) else both.error
        if method in SAMPLERS and not is_event and math.isfinite(value):  # The two errors come from the same draws.
            error = min(error, question.expectation(call("weigh", subject - value, weight)).error / given.value)
        return Estimate(min(value, 1.0) if is_event else value, error, method)


def _squared(sd: Estimate) -> Estimate:
    error = (2 * sd.value + sd.error) * sd.error if math.isfinite(sd.value) else sd.error
    return Estimate(sd.value * sd.value, error, sd.method)
